"""Whole commands on public data, scored on fields that they never saw."""

import runpy
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio.features import rasterize
from sklearn.ensemble import RandomForestClassifier

from classify.registry import CLASSIFIERS
from tests.inputs.test_file_forms import table_forms, vector_forms
from tests.pipeline.running import QUICK_FLAGS, ROOT, pixels, summary

PARCELS = "france-herault-2018/reference_data/france_data_2018.shp"
EODATA = "france-herault-2018/eodata"
CAROLINA = "landsat7-north-carolina"
BAVARIA, FRANCE = "crops-bavaria-2018/samples_wide.csv", "crops-france-2023/samples_wide.csv"


class BelowTarget(AssertionError):
    """Kept apart from other failures, so that a known miss cannot hide them."""


@pytest.fixture
def done(cli, tmp_path):
    """Runs a command that must succeed, into tmp_path / "out", and returns its summary."""

    def call(*arguments):
        code, printed = cli(*arguments, "--out", tmp_path / "out")
        assert code == 0, printed
        return summary(tmp_path / "out")

    return call


def thirds(fields, label, draw=0):
    """Each field's fold, dealt in turn within its class."""
    shuffled = fields.sample(frac=1, random_state=draw).sort_values(label, kind="stable")
    return shuffled.assign(fold=np.arange(len(fields)) % 3)


def burnt(fields, values, path):
    with rasterio.open(path) as raster:
        shapes = zip(fields.to_crs(raster.crs).geometry, values, strict=True)
        return rasterize(shapes, raster.shape, transform=raster.transform)


def right_pixels(fields, label, result, path):
    truth = burnt(fields, [result["classes"].get(name, 255) for name in fields[label]], path)
    return (truth == pixels(path))[truth > 0]


def test_the_papers_method_on_herault(data, done, tmp_path):
    parcels = thirds(gpd.read_file(data / PARCELS), "EC_hcat_n")
    right = []
    for fold in range(3):
        parcels[parcels["fold"] != fold].to_file(tmp_path / "training.shp")
        inputs = ["--imagery", data / EODATA, "--samples", tmp_path / "training.shp", "--label", "EC_hcat_n"]
        # The side-by-side comparisons do not change the map, so once is enough.
        alone = ["--set", "selection.compare=[]", "--set", "assessment.compare=[]"] if fold else []
        paper = ["--preset", "paper", "--set", "map.fit_to_region=false"]
        result = done("run", *inputs, "--dates", "2018-04-18,2018-06-27,2018-08-26", *paper, *alone)
        right.append(right_pixels(parcels[parcels["fold"] == fold], "EC_hcat_n", result, tmp_path / "out/map.tif"))
    assert result["features_offered"] == 90
    assert np.concatenate(right).mean() >= 0.72


def days_used(result):
    return {scene["date"] for scene in result["scenes"] if scene["used"]}


def test_herault_without_dates_leaves_out_the_empty_scene(data, done):
    result = done("run", "--imagery", data / EODATA, "--samples", data / PARCELS, "--label", "EC_hcat_n", *QUICK_FLAGS)
    assert len(days_used(result)) == 9
    assert "2018-02-12" not in days_used(result)
    assert result["accuracy"]["kappa"] > 0.4


@pytest.mark.parametrize("imagery", [".", "scenes"], ids=["with masks", "without"])
def test_slovenias_overcast_scenes_are_not_used(data, done, tmp_path, imagery):
    site = data / "slovenia-2015-l1c"
    inputs = ["--imagery", site / imagery, "--samples", site / "labels.gpkg", "--label", "LULC_NAME"]
    result = done("run", *inputs, *QUICK_FLAGS)
    assert days_used(result) == {"2015-07-11", "2015-08-30", "2015-09-09"}
    assert pixels(tmp_path / "out/clear_days.tif").max() == 3
    assert any("spectral test" in note for note in result["notes"]) == (imagery == "scenes")


def flanders_bands(site):
    """Every band of the scenes that SCL calls nearly all clear."""
    clear = []
    for path in sorted(site.glob("scenes/*.tif")):
        with rasterio.open(path) as scene:
            bands = dict(zip(scene.descriptions, scene.read(), strict=True))
        if np.isin(bands.pop("SCL"), (4, 5, 6)).mean() > 0.95:
            clear += bands.values()
    return np.dstack(clear)


def carolina_bands(site):
    return np.dstack([pixels(path).clip(0) for path in sorted(site.glob("lsat7_*.tif"))])


@pytest.mark.parametrize(
    ("site", "samples", "label", "clear_bands", "draws"),
    [
        pytest.param(
            *("flanders-2018", "labels_blobs.gpkg", "crop", flanders_bands, 2),
            marks=pytest.mark.xfail(
                raises=BelowTarget, reason="counted by field, a forest on the uncomposited scenes is ahead"
            ),
        ),
        (CAROLINA, "landsat96_polygons.shp", "label", carolina_bands, 1),
    ],
)
def test_the_default_map_is_as_good_as_a_plain_forest(data, done, tmp_path, site, samples, label, clear_bands, draws):
    """Every field is withheld once a draw, and counts the same, since one field holds half of Flanders' pixels."""
    fields, bands = gpd.read_file(data / site / samples), clear_bands(data / site)
    codes = np.append(0, fields[label].factorize()[0] + 1)
    scores = []
    for draw, fold in np.ndindex(draws, 3):
        fields = thirds(fields.sort_index(), label, draw).sort_index()
        fields[fields["fold"] != fold].to_file(tmp_path / "training.gpkg")
        result = done("run", "--imagery", data / site, "--samples", tmp_path / "training.gpkg", "--label", label)
        mapped = pixels(tmp_path / "out/map.tif")
        field = burnt(fields, range(1, len(fields) + 1), tmp_path / "out/map.tif") * (mapped > 0)
        withheld = np.append(False, fields["fold"] == fold)[field]
        training = (field > 0) & ~withheld
        forest = RandomForestClassifier(random_state=0).fit(bands[training], codes[field[training]])
        truth = np.array([0, *(result["classes"].get(name, 255) for name in fields[label])])[field]
        ours, plain = (mapped == truth)[withheld], forest.predict(bands[withheld]) == codes[field[withheld]]
        scores.append(pd.DataFrame({"field": field[withheld], "ours": ours, "plain": plain}))
    by_field = pd.concat(scores).groupby("field").mean().mean()
    assert by_field["ours"] > 0.35
    if by_field["ours"] < by_field["plain"]:
        raise BelowTarget(by_field.to_dict())


def test_heraults_points_give_the_identical_map_from_each_file_form(data, done, tmp_path):
    parcels = gpd.read_file(data / PARCELS)
    points = gpd.GeoDataFrame({"label": "作物" + parcels["EC_hcat_n"]}, geometry=parcels.representative_point())
    maps = {}
    for path in [*table_forms(points, tmp_path), *vector_forms(points, tmp_path)]:
        result = done("run", "--imagery", data / EODATA, "--dates", "2018-04-18", "--samples", path, *QUICK_FLAGS)
        assert result["samples"]["used"] == 120, path.name
        maps[path.name] = (result["classes"], pixels(tmp_path / "out/map.tif").tobytes())
    assert [name for name in maps if maps[name] != maps["utf-8.csv"]] == []


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_north_carolina_is_mapped_with_each_classifier(data, done, tmp_path, classifier):
    """Scored on the polygons from which a few pixels were taken. The commonest class holds a third of them."""
    small = []
    if classifier == "alexnet":
        pytest.importorskip("torch")
        small = ["--set", "parameters.steps=30", "--set", "parameters.patch_size=5"]
    if classifier == "abc-ann":
        small = ["--set", "parameters.search.generations=600"]
    fields = gpd.read_file(data / CAROLINA / "landsat96_polygons.shp")
    inputs = ["--imagery", data / CAROLINA, "--samples", data / CAROLINA / "landsat96_polygons.shp", "--label", "label"]
    quick = ["--set", "selection.method=none", "--set", "sample_file.pixels_per_field=12", *small]
    result = done("run", *inputs, "--classifier", classifier, *quick)
    assert right_pixels(fields, "label", result, tmp_path / "out/map.tif").mean() > 0.55


@pytest.mark.parametrize(
    ("table", "label", "not_features"),
    [(BAVARIA, "label", {"field_id", "lon", "lat", "area_ha", "nc_code"}), (FRANCE, "group", {"ewoc_code", "label"})],
)
def test_select_on_the_crop_tables(data, done, table, label, not_features):
    result = done("select", data / table, "--label", label)
    assert not_features <= set(result["columns"]["ignored"])
    assert all(name.startswith("B") for name in result["columns"]["taken"])
    assert [one["selector"] for one in result["selectors"]] == ["rf-rfe", "relieff", "cfs"]
    assert all(one["accuracy"]["kappa"] > 0.4 for one in result["selectors"])


def compared(tmp_path):
    return pd.read_csv(tmp_path / "out/comparison.csv", index_col="classifier")["overall"]


def test_compare_on_a_table(data, done, tmp_path):
    done("compare", data / BAVARIA, "--label", "label", "--classifiers", "ml,mdc")
    assert compared(tmp_path).between(0.5, 0.95).to_dict() == {"ml": True, "mdc": True}


def test_compare_on_statlogs_own_split(data, done, tmp_path):
    training, test = (data / "statlog-landsat" / name for name in ("sat.trn", "sat.tst"))
    done("compare", training, "--label", "class", "--test", test, "--classifiers", "ml,mdc")
    assert 0.84 <= compared(tmp_path)["ml"] <= 0.9
    assert 0.77 <= compared(tmp_path)["mdc"] <= 0.8


def test_compare_on_a_run(finished, done, tmp_path):
    done("compare", finished, "--classifiers", "rf,mdc")
    assert compared(tmp_path)["rf"] > compared(tmp_path)["mdc"] > 0.4


def test_the_demo_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["run_quanjiao.py", "--demo"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / "scripts/run_quanjiao.py"), run_name="__main__")
    result = summary(tmp_path / "out/simulated")
    assert list(result["classes"]) == ["wheat", "rapeseed", "other"]
    assert 0.7 < result["accuracy"]["overall"] < 0.97
    assert result["simulated"]
    assert "imulated" in (tmp_path / "out/simulated/report.html").read_text("utf-8")
