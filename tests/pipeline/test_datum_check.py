"""The imagery shows when samples in China are in another datum. The county and the landscapes are simulated."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial import KDTree

from features.errors import InputError
from pipeline.commands.check import check
from pipeline.demo.county import CRS
from pipeline.engines.local import LocalImagery
from pipeline.inputs import china
from pipeline.stages import datum_check
from pipeline.stages.separation import compare_places
from tests.pipeline.running import arguments_for, config_for
from tests.standin import StandIn

WRITE_AS = {
    "WGS 84": np.copy,
    "GCJ-02": china.wgs84_to_gcj02,
    "BD-09": lambda points: china.gcj02_to_bd09(china.wgs84_to_gcj02(points)),
}


def survey(county, path, datum, shuffled=False):
    table = pd.read_csv(county / "samples.csv")
    table[["lon", "lat"]] = WRITE_AS[datum](table[["lon", "lat"]].to_numpy())
    if shuffled:
        table["class"] = np.random.default_rng(0).permutation(table["class"])
    table.to_csv(path, index=False)
    return path


def checked(county, samples, **settings):
    return check(config_for(county, None, samples=samples, **settings))


@pytest.fixture
def calls(monkeypatch):
    """The counts of layers and pixels in each reading of the imagery for another datum."""
    made, sample, layers_at = [], LocalImagery.sample, datum_check._layers_at

    def counted(self, recipe, names, rows, columns):
        made.append((len(names), len(rows)))
        return sample(self, recipe, names, rows, columns)

    def watched(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(LocalImagery, "sample", counted)
            return layers_at(*arguments)

    monkeypatch.setattr(datum_check, "_layers_at", watched)
    return made


@pytest.mark.parametrize(("name", "datum"), [("a.csv", "GCJ-02"), ("gcj02.csv", "WGS 84"), ("gcj02.csv", "BD-09")])
def test_the_datum_is_named_and_setting_it_puts_the_samples_in_place(county, tmp_path, name, datum):
    samples = survey(county, tmp_path / name, datum)
    with pytest.raises(InputError, match=f"(look like|inside when read as) {datum}") as caught:
        checked(county, samples)
    advised = re.search(r'sample_file\.crs = "(.*?)"', str(caught.value))[1]
    mended, right = checked(county, samples, sample_file__crs=advised), checked(county, county / "samples.csv")
    pd.testing.assert_frame_equal(mended.located.pixels, right.located.pixels)


def test_a_run_stops_unless_the_user_insists(county, tmp_path, cli):
    samples = survey(county, tmp_path / "a.csv", "GCJ-02")
    status, printed = cli(*arguments_for(county, tmp_path / "out", "--samples", samples))
    assert status == 2 and 'set it to "WGS 84"' in printed and not (tmp_path / "out/map.tif").exists()
    assert any("look like GCJ-02" in note.en for note in checked(county, samples, sample_file__crs="WGS 84").notes)


def test_samples_that_the_shift_takes_off_the_imagery(county, tmp_path):
    with pytest.raises(InputError, match=r'lie outside .* sample_file\.crs = "BD-09"'):
        checked(county, survey(county, tmp_path / "a.csv", "BD-09"))


def test_good_samples_cost_no_reading_and_poor_ones_a_single_small_one(county, tmp_path, calls):
    checked(county, county / "samples.csv")
    assert calls == []
    notes = checked(county, survey(county, tmp_path / "a.csv", "WGS 84", shuffled=True)).notes
    [(layers, pixels)] = calls
    assert layers <= datum_check.MOST_LAYERS and pixels <= 2 * datum_check.MOST_POINTS
    assert not any("look like" in note.en for note in notes)


def landscape(draw, field_metres):
    """The class and the layers at any places in 8 km by 8 km of fields."""
    centres = draw.uniform(0, 8_000, (int((8_000 / field_metres) ** 2), 2))
    classes, tree = draw.integers(4, size=len(centres)), KDTree(centres)
    looks = 1.5 * draw.normal(size=(4, 10))[classes] + draw.normal(size=(len(centres), 10))
    return lambda places: (classes[tree.query(places)[1]], looks[tree.query(places)[1]])


@pytest.mark.parametrize("field_metres", [80, 400])
def test_moved_points_are_found_and_right_ones_are_not_whatever_their_labels(field_metres):
    for seed in range(10):
        draw = np.random.default_rng(seed)
        at, village = landscape(draw, field_metres), draw.integers(12, size=120)
        places = draw.uniform(0, 8_000, (12, 2))[village] + draw.normal(0, 300, (120, 2))
        (labels, here), (_, there) = at(places), at(places + np.array([-220, 500]))
        assert compare_places(there, here, labels, places).is_clear
        for weak in (labels, draw.permutation(labels), village % 3):
            assert not compare_places(here, there, weak, places).is_clear


@pytest.mark.earthengine
def test_on_earth_engine(county, tmp_path):
    outline = tmp_path / "county.gpkg"
    gpd.GeoSeries([shapely.box(600_000, 3_548_220, 602_400, 3_550_020)], crs=CRS).to_file(outline)
    with StandIn([county / "scenes"]) as server, pytest.raises(InputError, match="look like GCJ-02"):
        checked(
            county,
            survey(county, tmp_path / "a.csv", "GCJ-02"),
            imagery="COPERNICUS/S2_HARMONIZED",
            boundary=outline,
            dates="2022-03-12,2022-04-21",
            project="my-project",
            earthengine__url=server.url,
        )
