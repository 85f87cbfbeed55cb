import base64
import io
import math
import re
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from PIL import Image

from pipeline.maps.legend import MASKED, Legend
from pipeline.report import font
from pipeline.report.charts import Axis, Bar, draw_bars
from pipeline.report.drawing import svg_file
from pipeline.report.maps import north_bearing
from pipeline.report.overlays import class_overlay, map_overlays
from tests.report import examples

SVG = "{http://www.w3.org/2000/svg}"


def labels(root):
    return [group.get("aria-label") for group in root.iter(f"{SVG}g") if group.get("aria-label")]


def decoded(layer):
    return np.array(Image.open(io.BytesIO(base64.b64decode(layer.image.partition(",")[2]))).convert("RGBA"))


def test_saved_figures_are_valid_and_need_no_font(reports):
    paths = [path for folder in reports.values() for path in folder.glob("figures/*.svg")]
    assert {"map", "areas", "profiles", "convergence", "seasons-1"} <= {path.stem for path in paths}
    for path in paths:
        root = ElementTree.parse(path).getroot()
        assert labels(root) and not list(root.iter(f"{SVG}text")) and not list(root.iter(f"{SVG}script"))


def test_the_saved_map_has_a_whole_legend_north_and_a_true_scale_bar(reports):
    root = ElementTree.parse(reports["crowded"] / "figures" / "map.svg").getroot()
    words = "".join(labels(root))
    assert [name for name in (*examples.FORTY, "已掩膜", "无有效观测") if name not in words] == []
    assert {"N", "500 m"} <= set(labels(root))
    bar = next(box for box in root.iter(f"{SVG}rect") if box.get("height") == "4")
    assert float(bar.get("width")) / float(next(root.iter(f"{SVG}image")).get("width")) == pytest.approx(
        500 / 4000, 2e-3
    )


@pytest.mark.parametrize(("crs", "x", "y"), [("EPSG:32633", 650_000, 7_000_000), ("EPSG:3035", 2_900_000, 2_000_000)])
def test_the_arrow_points_to_true_north(crs, x, y):
    plane = pyproj.Proj(crs)
    factors = plane.get_factors(*plane(x, y, inverse=True))
    expected = math.degrees(math.atan2(factors.dx_dphi, factors.dy_dphi))
    assert abs(expected) > 2
    assert north_bearing(GeoBox((2, 2), Affine(10, 0, x, 0, -10, y), crs)) == pytest.approx(expected, abs=0.15)


def test_classes_of_one_colour_can_still_be_told_apart():
    layer = class_overlay(np.array([[0, 1, 2, MASKED]], np.uint8), Legend(("a", "b"), ("#336699", "#336699")))
    pixels = decoded(layer)[0]
    assert pixels[:, 3].tolist() == [0, 255, 255, 255]
    assert ["#" + bytes(pixel[:3]).hex() for pixel in pixels[1:]] == [key.colour for key in layer.keys]
    assert len({key.colour for key in layer.keys}) == 3


@given(st.integers(0, 255))
def test_every_count_of_clear_days_has_one_key(most):
    days = np.arange(most + 1, dtype=np.uint8)[None]
    layer = map_overlays({"map": np.ones_like(days), "clear_days": days}, Legend(("a",), ("#336699",)))["clear_days"]
    assert [day for key in layer.keys for day in range(key.low, key.high + 1)] == list(range(most + 1))
    assert decoded(layer)[..., 3].all()


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1), st.sampled_from([1e-6, 0.01, 1, 1000]))
def test_an_axis_holds_its_values_with_a_few_distinct_ticks(steps, unit):
    values = np.array(steps) * unit
    axis = Axis.around(values)
    placed = axis.place(values, 0, 1)
    assert placed.min() > -1e-6 and placed.max() < 1 + 1e-6
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 7


@given(st.text(st.sampled_from("ab_ 冬小麦W"), max_size=30))
def test_wrapping_loses_nothing_and_fits(text):
    lines = font.wrap(text, 12, 80, most_lines=30)
    assert "".join(lines) == text and all(font.width_of(line.rstrip(), 12) <= 80 for line in lines)


def test_bars_are_in_proportion():
    drawing = draw_bars([Bar("a", 30, ""), Bar("b", 120, "")], "")
    short, long = (float(re.search(r' width="(.*?)"', shape)[1]) for shape in drawing.shapes if "<rect" in shape)
    assert long == pytest.approx(4 * short)


def test_a_script_that_the_font_lacks_stays_text_and_control_characters_go():
    root = ElementTree.fromstring(
        svg_file([draw_bars([Bar("ข้าว<", 1, ""), Bar("a\0b", 1, "")], "")], 1, "en", None, None)
    )
    assert [text.text for text in root.iter(f"{SVG}text")] == ["ข้าว<"] and "a b" in labels(root)
