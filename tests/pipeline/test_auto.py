"""The default run, on a simulated county whose truth is known at every pixel."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy import ndimage

from features.builder import FeatureSettings
from features.local.tables import TableRecipe
from features.local.windows import Block
from pipeline.demo.landscape import CLASSES
from pipeline.engines.local import LocalImagery
from tests.pipeline.running import pixels, run_county

DEFAULT = {"classifier": "auto", "parameters": {"n_estimators": 30}, "map__fit_to_region": True}


@pytest.fixture(scope="module")
def default(county, tmp_path_factory):
    out = tmp_path_factory.mktemp("default")
    run_county(county, out, **DEFAULT)
    return out


def is_right(county, out):
    codes = json.loads((out / "summary.json").read_text("utf-8"))["classes"]
    return np.array([0, *(codes[name] for name in CLASSES)])[pixels(county / "truth.tif")] == pixels(out / "map.tif")


def test_it_makes_fewer_errors_than_a_forest_and_keeps_the_roads(county, default, finished):
    ours, forest = is_right(county, default), is_right(county, finished)
    roads = pixels(county / "truth.tif") == CLASSES.index("road") + 1
    assert json.loads((default / "summary.json").read_text("utf-8"))["smoothing"]["strength"] > 0
    assert (~ours).mean() < 0.7 * (~forest).mean()
    assert ours[roads].mean() > forest[roads].mean() - 0.05


def test_confidence_is_calibrated(county, default):
    right, confidence = is_right(county, default), pixels(default / "confidence.tif") / 100
    for low, high in ((0, 0.7), (0.7, 0.9), (0.9, 1)):
        band = (confidence > low) & (confidence <= high)
        assert right[band].mean() == pytest.approx(confidence[band].mean(), abs=0.1)
    assert right[confidence > 0.9].mean() > right[confidence <= 0.7].mean() + 0.2


def test_the_places_to_sample_next_are_where_the_map_errs(county, default):
    places = pd.read_csv(default / "next_samples.csv")
    with rasterio.open(default / "map.tif") as raster:
        at = rasterio.transform.rowcol(raster.transform, places["x"], places["y"])
    assert len(places) == 30
    # Most errors are mixed pixels along edges, which are no place to sample.
    codes, wrong = pixels(default / "map.tif"), ~is_right(county, default)
    away_from_edges = ndimage.minimum_filter(codes, 3) == ndimage.maximum_filter(codes, 3)
    assert away_from_edges[at].all()
    assert wrong[at].mean() > 3 * wrong[away_from_edges].mean()


def test_a_smoothed_map_does_not_depend_on_blocks_and_predict_repeats_it(county, default, tmp_path, cli):
    run_county(county, tmp_path / "blocks", compute__block_size=50, compute__threads=3, **DEFAULT)
    assert cli("predict", default, "--imagery", county / "scenes", "--out", tmp_path / "predicted")[0] == 0
    for folder in ("blocks", "predicted"):
        for name in ("map.tif", "confidence.tif"):
            assert (pixels(tmp_path / folder / name) == pixels(default / name)).all()


def test_what_is_assessed_is_the_final_map(county, tmp_path, monkeypatch):
    probe, compared = LocalImagery.probe, []

    def checked(engine, probes, options):
        found = probe(engine, probes, options)
        whole_map = engine.classifier(replace(probes[-1].model, postprocessing=options[0]))(
            Block(0, 0, *engine.grid.shape)
        )["map"]
        compared.append((whole_map[probes[-1].rows, probes[-1].columns] - 1, found[-1].labels[0]))
        return found

    monkeypatch.setattr(LocalImagery, "probe", checked)
    summary = run_county(county, tmp_path, map__smoothing=2, map__minimum_pixels=6)
    [(mapped, probed)] = compared
    assert (mapped == probed).all()
    assert np.sum(summary["accuracy"]["matrix"], axis=1).tolist() == np.bincount(mapped, minlength=8).tolist()


def test_the_seasons_shape():
    greenness = {"20220301": 0.2, "20220331": 0.8, "20220430": 0.5}
    table = pd.DataFrame(
        {f"{band}_{day}": [value] for day, ndvi in greenness.items() for band, value in
         (("B2", 0.1), ("B3", 0.3), ("B4", (1 - ndvi) / 2), ("B8", (1 + ndvi) / 2))}
    )  # fmt: skip
    shape = TableRecipe.fit(table, FeatureSettings()).apply(table).iloc[0]
    names = ["NDVI_max", "NDVI_amplitude", "NDVI_peak_day", "NDVI_change_20220430", "flowering"]
    assert shape[names].tolist() == pytest.approx([0.8, 0.6, 30, -0.3, 0.4], abs=1e-6)
