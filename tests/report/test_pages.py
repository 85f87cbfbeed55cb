import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classify.accuracy import Accuracy
from classify.area_regression import estimate_area_by_regression
from pipeline.areas import tables
from pipeline.areas.estimate import Estimate
from pipeline.areas.notes import WARNINGS
from pipeline.areas.stage import AreaResult
from pipeline.maps.legend import Legend
from pipeline.report import write_area_report, write_comparison_report, write_report
from pipeline.report.matrix import ErrorMatrix
from pipeline.report.wording import amount, as_html, name, number, percent, say
from tests.report import examples


def english(folder, section=None):
    """The words of the page or of one section, as an English reader sees them."""
    page = (folder / "report.html").read_text("utf-8")
    page = re.search(f'<section id="{section}">.*?</section>' if section else "<body>.*</footer>", page, re.DOTALL)[0]
    page = re.sub(r'<(span|text)[^>]* class="zh".*?</\1>|<wbr>', "", page)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def sections(folder):
    return re.findall('<section id="(.*?)"', (folder / "report.html").read_text("utf-8"))


def with_matrix(summary, counts):
    figures = Accuracy.from_matrix(counts, examples.PLAIN).as_dict()
    return examples.changed(summary, accuracy=examples.changed(summary.accuracy, **figures))


def test_the_answer_comes_first_and_without_a_sample_it_is_mapped_area(reports):
    assert sections(reports["run"])[:3] == ["areas", "map", "zones"]
    answer = english(reports["run"], "areas")
    assert "rapeseed 2,000.0 30,000 20.00 wheat 1,000.0 15,000 10.00 other 3,000.0" in answer
    assert "Masked 200.0 3,000 2.00 Unobserved 8.0 120 0.08 Whole region 6,208.0" in answer
    assert answer.startswith("Mapped area") and "cropmap plan" in answer and "95%" not in answer


def test_an_estimate_has_its_interval_and_the_maps_accuracy(tmp_path):
    write_area_report(tmp_path, *examples.area(examples.areas_of(examples.PLAIN, estimated=True)))
    # 45 of wheat's 50 points on its 100 ha were right, so the standard error is 100 √(0.9 × 0.1 / 49) = 4.29 ha.
    assert "wheat 90.0 81.6 to 98.4 1,350 0.90 4.8% 100.0" in english(tmp_path, "areas")
    assert "cropmap plan" not in english(tmp_path)
    assert "wheat 45 100.0% ± 0.0 90.0% ± 8.4" in english(tmp_path, "reference")


def test_a_class_that_the_survey_left_out_has_no_figure_rather_than_zero(tmp_path):
    surveyed = pd.DataFrame({"wheat": np.arange(30.0) % 7})
    table = estimate_area_by_regression(
        surveyed, surveyed * 1.1 + np.arange(30)[:, None] % 2, pd.Series({"wheat": 400}), 100
    )
    legend, tally = Legend.for_classes(["wheat", "forest"]), np.zeros((1, 256))
    tally[0, 1:3] = 4e6, 7e5
    estimate = Estimate("regression", table, None, 30, pd.DataFrame(), ())
    write_area_report(
        tmp_path, *examples.area(AreaResult(legend, tables.area_tables(tally, legend, table), estimate, None, ()))
    )
    assert "forest – – – – 70.0" in english(tmp_path, "areas") and "reference" not in sections(tmp_path)


def test_a_prediction_quotes_no_accuracy(reports):
    assert sections(reports["predict"]) == ["areas", "map", "shift", "quality", "methods"]
    assert "accuracy here is unknown" in english(reports["predict"], "areas")
    shift = english(reports["predict"], "shift")
    assert "Unfamiliar hectares 150.0 Of the classified land 25.0%" in shift and "−1.75 12.5%" in shift


def test_the_matrix_has_map_classes_in_rows(tmp_path):
    summary, *rest = examples.run()
    write_report(tmp_path, with_matrix(summary, [[8, 2, 0], [0, 6, 0], [0, 0, 4]]), *rest)
    shown = english(tmp_path, "accuracy")
    assert "wheat 8 100.0% 80.0% 0.89 rapeseed 8 75.0% 100.0% 0.86" in shown
    assert "wheat 8 2 10 rapeseed 6 6 other 4 4 All 8 8 4 20" in shown
    assert "Too few fields to assess: other." in shown


def test_a_reference_class_that_the_map_lacks_gets_a_row():
    matrix = ErrorMatrix.of_table(pd.DataFrame([[5, 1]], index=["wheat"], columns=["wheat", "barley"]))
    assert matrix.classes == ["wheat", "barley"] and matrix.counts.tolist() == [[5, 1], [0, 0]]


def test_what_a_summary_may_add_is_shown_only_when_present(reports):
    for words in (
        "SIMULATED DATA",
        "PROVISIONAL",
        "spectral test stood in",
        "2022-09-01 to 2022-09-15",
        "Kernel model 75% Earth Engine's random forest 25%",
        "smoothed at strength 2",
        "minimum mapping unit is 5 pixels",
        "117.00000 32.07000 31%",
        "on Earth Engine",
        "being exported as crops.tif",
        "Estimated area",
    ):
        assert words in english(reports["crowded"]) and words not in english(reports["run"])


def test_every_figure_carries_the_warning(reports):
    page = (reports["crowded"] / "report.html").read_text("utf-8")
    captions = re.findall("<figcaption>.*?</figcaption>", page, re.DOTALL)
    assert len(captions) == page.count("<figure") and all("SIMULATED, PROVISIONAL" in one for one in captions)
    saved = list((reports["crowded"] / "figures").iterdir())
    assert len(saved) == 9 and all("模拟数据，初步结果" in path.read_text("utf-8") for path in saved)


def test_areas_of_a_simulated_map_are_marked_though_the_config_is_silent(tmp_path):
    plain = examples.areas_of(examples.PLAIN)
    write_area_report(tmp_path, *examples.area(AreaResult(**vars(plain) | {"notes": (WARNINGS["simulated"],)})))
    assert "SIMULATED" in english(tmp_path) and "SIMULATED" in (tmp_path / "figures" / "areas.svg").read_text("utf-8")


def test_the_methods_follow_the_settings(tmp_path):
    settings = {"parameters": {"n_estimators": 321}, "assessment": {"scheme": "blocks", "folds": 4}, "seed": 9}
    write_report(tmp_path, *examples.run(mask="ESA/WorldCover/v200", **settings))
    methods = english(tmp_path, "methods")
    for words in ("n_estimators = 321", "seed 9", "4-fold cross-validation on spatial blocks", "ESA/WorldCover/v200"):
        assert words in methods
    assert "18 features were built from B4, B8, NDVI." in methods and "GLCM" not in methods


def test_a_run_with_one_date_no_selector_and_nothing_to_assess(tmp_path):
    summary, *rest = examples.run()
    summary = examples.changed(
        with_matrix(summary, np.zeros((3, 3), int)),
        series=[examples.changed(summary.series[0], periods=summary.series[0].periods[:1])],
        profile={"name": "NDVI", "quartiles": {name: [[0.5]] * 3 for name in examples.PLAIN}},
        selector=None,
        selectors=[],
        classifiers=[],
        importances={"B4_0225": 0.1, "B8_0225": 0.7},
    )
    write_report(tmp_path, summary, *rest)
    assert "classifiers" not in sections(tmp_path) and not (tmp_path / "figures" / "kappa-curves.svg").exists()
    assert "B8_0225 0.700 B4_0225 0.100" in english(tmp_path, "features")
    assert not re.search(r"\b(nan|None)\b", english(tmp_path))


def test_zones_past_the_limit_still_count_in_the_total(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.report.areas.MOST_ZONES", 2)
    write_area_report(tmp_path, *examples.area(examples.areas_of(examples.PLAIN, ("A", "B", "C"))))
    zones = english(tmp_path, "zones")
    assert "The 2 largest" in zones and " C 2,452.0" in zones and " A " not in zones and "region 6,208.0" in zones


def test_a_comparison_says_which_leads_could_be_chance(reports, tmp_path):
    assert "90.0%, by GA-BP network. Its lead over these could be chance: Random forest." in english(reports["compare"])
    write_comparison_report(tmp_path, examples.comparison()[0], None)
    assert "close up" in english(reports["compare"]) and "close up" not in english(tmp_path)


def test_seasons_show_the_change(reports):
    assert "2021 125.0 118.0 ± 12.0 +25.0 +25.0 2022* 150.0 – +25.0 +20.0" in english(reports["seasons"])


def test_the_same_results_give_the_same_files(reports, tmp_path):
    write_report(tmp_path, *examples.crowded_run(language="zh"))
    for path in reports["crowded"].rglob("*.*"):
        assert (tmp_path / path.relative_to(reports["crowded"])).read_bytes() == path.read_bytes()


@given(st.text(st.sampled_from("<>&\"'{}_a麦 /")))
def test_users_text_stays_text(text):
    assert html.unescape(re.sub("</?bdi>|<wbr>", "", str(name(text)))) == text
    shown = str(as_html(say("a {x}", "甲{x}", x=text)))
    assert shown.count("<") == 4 and html.unescape(re.sub("<[^>]*>", "", shown)) == f"a {text}甲{text}"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [(amount(0.004, 1), "<0.1"), (amount(0, 1), "0.0"), (number(-0.001, 1), "0.0"), (percent(float("nan")), "–")],
)
def test_a_little_is_not_nothing_and_a_gap_is_not_zero(shown, expected):
    assert shown == expected


@pytest.mark.parametrize(
    ("kind", "words"), [("run", "关于 wheat 的备注。"), ("run", "与“wheat”冲突"), ("select", "不是数值")]
)
def test_notes_and_reasons_are_shown_in_their_own_chinese(reports, kind, words):
    assert f'lang="zh-Hans">{words}</span>' in (reports[kind] / "report.html").read_text("utf-8")
