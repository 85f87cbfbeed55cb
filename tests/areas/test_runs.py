"""`plan` and `area` on the map of a run that has other land, likely ranges or a mark."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from features.errors import InputError
from pipeline.areas.plan import make_plan
from pipeline.areas.settings import AreaSettings, PlanSettings
from pipeline.areas.stage import run_area
from pipeline.cli.printing import show_plan
from pipeline.maps.legend import Legend
from tests.areas.county import save_map


def save_run(folder, names=("wheat", "other"), **summary):
    """A map of 4 ha of the first class and 96 of the second."""
    codes = np.uint8([[1] * 4 + [2] * 96]).repeat(100, 0)
    save_map(folder / "map.tif", codes, legend=Legend.for_classes(names))
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def estimated(folder, first, others):
    """The estimates when the first class's points are labelled `first`, and the rest each of `others` in turn."""
    units = make_plan(folder, PlanSettings(size=60), folder / "plan").design.units
    labels = [others[i % len(others)] if unit.stratum == "other" else first for i, unit in enumerate(units)]
    pd.DataFrame({"id": [unit.id for unit in units], "label": labels}).to_csv(folder / "plan/sample.csv", index=False)
    result = run_area(folder, AreaSettings(reference=folder / "plan/sample.csv"), folder / "out")
    return result.tables.classes["estimated_ha"].tolist()


@pytest.mark.parametrize(
    ("crop", "others"), [("wheat", ["forest", "Others", "其他", "other"]), ("11", ["31", "other"])]
)
def test_what_nobody_sampled_counts_as_other(tmp_path, crop, others):
    assert estimated(save_run(tmp_path, (crop, "other")), crop, others) == pytest.approx([4, 96], rel=0.01)


@pytest.mark.parametrize(("first", "message"), [("whaet", "resembles"), ("小麦", "areas.relabel")])
def test_other_does_not_swallow_a_crop_under_another_spelling(tmp_path, first, message):
    with pytest.raises(InputError, match=message):
        estimated(save_run(tmp_path), first, ["other"])


def test_a_plan_aims_at_the_crop_and_not_at_other_land(tmp_path):
    assert make_plan(save_run(tmp_path), PlanSettings(), tmp_path).classes["expected_precision"][0] <= 0.1


@pytest.mark.parametrize(("recorded_ha", "kept"), [(4, True), (5, False)])
def test_area_keeps_the_runs_ranges_unless_the_map_was_changed(tmp_path, recorded_ha, kept):
    rows = [{"class": "wheat", "mapped_ha": recorded_ha}, {"class": "other", "mapped_ha": 96}]
    doubt = {"reason": "few fields", "confused_with": None}
    likely = {
        "wheat": doubt | {"low_ha": 0.73, "high_ha": 9.1, "weak": True},
        "other": doubt | {"low_ha": 90, "high_ha": 99, "weak": False},
    }
    run_area(save_run(tmp_path, areas={"classes": rows, "likely": likely}), AreaSettings(), tmp_path)
    assert list(pd.read_csv(tmp_path / "areas.csv").get("too_weak", [])) == [True, False] * kept
    wheat = list(openpyxl.load_workbook(tmp_path / "areas.xlsx").active.values)[3]
    assert wheat[4:] == (0, 10, "too weak to quote: few sampled fields") * kept


def test_a_model_near_chance_heads_the_plan_and_the_workbook(tmp_path, capsys):
    save_run(tmp_path, simulated=True, near_chance=True)
    show_plan(make_plan(tmp_path, PlanSettings(), tmp_path).classes.to_dict("records"), tmp_path)
    assert capsys.readouterr().out.startswith("THE MODEL IS LITTLE BETTER THAN CHANCE")
    run_area(tmp_path, AreaSettings(), tmp_path)
    title = openpyxl.load_workbook(tmp_path / "areas.xlsx").active["A1"].value
    assert title == "LITTLE BETTER THAN CHANCE, SIMULATED: Mapped area by class"
