"""Checks that need nothing of the stand-in, so each runs there and, when a project is named, on the real service.

    CROPMAP_LIVE_PROJECT=my-project pytest -m live

The live run leaves one small file in the Drive folder "cropmap-tests".
"""

import os
from contextlib import suppress

import ee
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import cropmap
from features.earthengine.reading import read_window
from features.errors import UnderWay
from features.projection import transformer
from pipeline.commands.check import check
from pipeline.commands.run import run
from pipeline.config.loading import load_config
from pipeline.engines.earthengine.ledger import Ledger, ledger_path
from pipeline.maps.geodesy import LONLAT
from pipeline.model import load_model
from pipeline.training import Learner, LocalTrainer
from tests.earthengine.place import fitted, hectares, opened

LIVE_PROJECT = os.environ.get("CROPMAP_LIVE_PROJECT")
LIVE = [pytest.mark.live, pytest.mark.skipif(not LIVE_PROJECT, reason="CROPMAP_LIVE_PROJECT names no project")]


@pytest.fixture(
    scope="module", params=[pytest.param("stand-in", marks=pytest.mark.earthengine), pytest.param("live", marks=LIVE)]
)
def flags(request, tmp_path_factory):
    """A small place, whose samples are labelled by their own greenness."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "stand-in":
        flags = request.getfixturevalue("simulated").flags()
    else:
        gpd.GeoSeries([shapely.box(118.090, 32.060, 118.102, 32.070)], crs=LONLAT).to_file(folder / "outline.gpkg")
        flags = {"imagery": "COPERNICUS/S2_HARMONIZED", "project": LIVE_PROJECT, "label": "class"}
        flags |= {"boundary": str(folder / "outline.gpkg"), "dates": ["2022-02-25", "2022-03-12", "2022-04-21"]}
        flags |= {"classifier": "mdc", "selection.method": "none", "features.indices": ["NDVI"]}
    engine, _, recipe = opened(flags)
    rows, columns = (np.indices((10, 10)).reshape(2, -1) + 1) * np.array(engine.grid.shape.yx)[:, None] // 12
    greenness = engine.sample(fitted(engine, recipe), ["NDVI_0225"], rows, columns).values[:, 0]
    lon, lat = transformer(engine.grid.crs, LONLAT).transform(*(engine.grid.transform @ (columns + 0.5, rows + 0.5)))
    labels = pd.qcut(greenness, 3, labels=["bare", "sparse", "green"])
    pd.DataFrame({"lon": lon, "lat": lat, "class": labels}).to_csv(folder / "samples.csv", index=False)
    return flags | {"samples": str(folder / "samples.csv"), "earthengine.folder": "cropmap-tests"}


@pytest.fixture(scope="module")
def downloaded(flags, tmp_path_factory):
    out = tmp_path_factory.mktemp("downloaded")
    return out, run(load_config(flags=flags | {"export": "download", "out": out})).as_json()


def test_the_papers_90_features_and_the_default_classifier_agree_with_the_local_ones(flags):
    paper = {key: value for key, value in flags.items() if not key.startswith("features.")} | {"preset": "paper"}
    checked = check(load_config(flags=paper), parity=True)
    assert (len(checked.parity.differences), checked.parity.disagreeing) == (90, [])
    assert len(checked.parity.classifier) == 3
    assert all("Cloud Score+" in scene.cloud_source for scene in checked.imagery.schedule.used)


def test_a_detached_job_ends_in_the_downloaded_map_and_leaves_no_scratch(flags, downloaded, tmp_path):
    with suppress(UnderWay):
        cropmap.run(**flags, out=tmp_path, detach=True)
    assert [export.state for export in cropmap.status(tmp_path, wait=True)] == ["SUCCEEDED"]
    finished = cropmap.open_run(tmp_path).summary
    assert hectares(finished) == hectares(downloaded[1])
    assert finished["eecu_hours"] > 0
    left = ee.data.listAssets(f"projects/{flags['project']}/assets/")["assets"]
    assert not {export.address for export in Ledger.read(ledger_path(tmp_path)).exports} & {one["name"] for one in left}


@pytest.mark.parametrize("name", ["mdc", "svm", "rf", "ml", "bp", "lvq", "svm-tree"])
def test_a_classifier_gives_the_local_answers(flags, downloaded, name):
    model, engine = load_model(downloaded[0]), opened(flags)[0]
    table = model.trained.table.columns([f for f in model.features if f.startswith(("NDVI", "B4_02"))])
    features, learner = engine.evaluator(model.recipe).image(table.features), Learner(name, 0)
    trained = engine.trainer.train(learner, table)
    both = features.addBands(engine.trainer.image_classifier(trained).labels(features))
    *values, labels = read_window(engine.client, both, len(table.features) + 1, engine.grid)
    local = trained.estimator or LocalTrainer().train(learner, table).estimator
    agreement = np.mean(local.predict(np.reshape(values, (len(values), -1)).T) == labels.ravel())
    assert agreement > {"rf": 0.85, "svm": 0.98}.get(name, 0.999)
