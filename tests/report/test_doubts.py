"""What a reader is told about how far the figures may be off."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropmap.display import as_html, plot_map
from pipeline.areas.doubts import other_land, rounded
from pipeline.areas.notes import WARNINGS
from pipeline.cli.printing import show_map
from pipeline.commands.seasons import compare_seasons
from pipeline.config.schema import Config
from pipeline.report import write_report
from pipeline.results import LikelyArea
from tests.report import examples
from tests.report.test_pages import english


def shown(folder, capsys, summary, areas, pictures):
    """The first screen, the console and Jupyter's display."""
    write_report(folder, summary, areas, pictures)
    show_map(summary)
    html = as_html(summary, pd.DataFrame(summary.areas.classes), None)
    return english(folder, "areas"), " ".join(capsys.readouterr().out.split()), html


def test_ranges_reasons_other_land_and_accuracys_interval_are_shown_everywhere(tmp_path, capsys):
    for text in shown(tmp_path, capsys, *examples.fitted_run(out=tmp_path)):
        for words in ("87 to 112", "confusion with rapeseed", "own judgement", "cropmap plan", "300 ha, or 50%"):
            assert words in text
        assert text.count("95%") == 1 and ("85.0% to 99.5%" in text or "0.850 to 0.995" in text)
        assert "too weak to quote" in text and "confidence" not in text.lower()
    assert "200 (170 to 230), too weak to quote" in (tmp_path / "figures" / "areas.svg").read_text("utf-8")
    assert "Other land Like some sample Unlike every sample" in english(tmp_path, "map")
    assert "do not share: 2022-03-27 (31%)" in english(tmp_path, "quality")
    assert "trained as one more class" in english(tmp_path, "methods")


def test_an_estimate_stands_in_place_of_the_likely_ranges(tmp_path, capsys):
    for text in shown(tmp_path, capsys, *examples.fitted_run(out=tmp_path, estimated=True)):
        assert "90.0" in text and "87 to 112" not in text and "too weak" not in text


def test_a_model_near_chance_says_so_first_and_once(tmp_path, capsys):
    summary, areas, pictures = examples.fitted_run(flags=WARNINGS, out=tmp_path)
    _, console, html = shown(tmp_path, capsys, summary, areas, pictures)
    title = plot_map(summary, np.ones((2, 2), np.uint8), pictures.grid, None).get_title()
    for text in (english(tmp_path), console, html.partition(">")[2], " ".join(title.split())):
        assert text.startswith(WARNINGS["near_chance"].en) and text.count("wrong label column") == 1


def test_seasons_say_which_model_was_near_chance(tmp_path):
    for season, flags in ((2021, ()), (2022, ["near_chance"])):
        summary = examples.changed(examples.fitted_run(flags=flags)[0], season=season)
        (tmp_path / str(season)).mkdir()
        (tmp_path / str(season) / "summary.json").write_text(summary.model_dump_json(), "utf-8")
    compare_seasons([tmp_path], Config(out=tmp_path / "out"))
    page = english(tmp_path / "out")
    assert page.startswith("THE MODEL") and "2022 little better" in page and "2021 little better" not in page


def test_other_land_is_a_row_of_errors_and_one_class_has_no_kappa(tmp_path, capsys):
    summary, *rest = examples.fitted_run(("wheat",), out=tmp_path)
    accuracy = examples.changed(summary.accuracy, matrix=[[90, 0], [10, 0]], producers={"wheat": 0.9, "other": None})
    _, console, _ = shown(tmp_path, capsys, examples.changed(summary, accuracy=accuracy), *rest)
    page = english(tmp_path, "accuracy")
    assert "F1 wheat 100 90.0% – – Error matrix" in page
    assert "Classified as wheat All wheat 90 90 other 10 10 All 100 100" in page
    assert "kappa" not in (page + console).lower() and "one sampled class" in console


@pytest.mark.parametrize("ha", [None, 2.0])
def test_next_to_no_other_land(ha):
    assert other_land(examples.changed(examples.fitted_run()[0], unfamiliar_ha=ha)).en.startswith("Next to no")


@given(st.lists(st.integers(0, 10**9), min_size=3, max_size=3))
def test_rounding_keeps_the_area_in_its_range_and_never_narrows_that(hundredths):
    low, mapped, high = (value / 100 for value in sorted(hundredths))
    likely = LikelyArea(low_ha=low, high_ha=high, reason="gaps", confused_with=None, weak=False)
    area, start, end = rounded(mapped, likely)
    assert start <= low and high <= end and start <= area <= end and (area > 0) == (mapped > 0)
