"""Simulated tables with the ids and the extra columns that Earth Engine gives sampled pixels."""

import json

import numpy as np
import pandas as pd
import pytest

from pipeline.inputs.featuretable import read_feature_table
from pipeline.inputs.samples import read_samples
from pipeline.inputs.settings import SampleFileSettings

MERGED = ("1_1_", "1_2_", "2_")
IMAGES = ("20180627T104021_20180627T104837_T31TEJ", "20180806T104021_20180806T104340_T31TEJ")
PIXELS = pd.DataFrame(
    [(crop, own, 4 * crop + own, pixel) for crop in range(3) for own in range(4) for pixel in range(6)],
    columns=["crop", "own", "field", "pixel"],
)


def table(**columns):
    bands = np.random.default_rng(0).random((len(PIXELS), 2))
    return pd.DataFrame({**columns, "B4": bands[:, 0], "elevation": bands[:, 1], "landcover": PIXELS["crop"]})


def ids(form):
    return [form(row) for row in PIXELS.itertuples()]


def read(tmp_path, rows, **settings):
    rows.to_csv(tmp_path / "a.csv", index=False)
    return read_feature_table(tmp_path / "a.csv", "landcover", None, SampleFileSettings(**settings))


def are_the_fields(groups):
    return groups.nunique() == len(set(zip(groups, PIXELS["field"], strict=True))) == 12


@pytest.mark.parametrize(
    "columns",
    [
        {"system:index": ids(lambda r: f"{r.field:020x}_{r.pixel}")},
        {"system:index": ids(lambda r: f"{MERGED[r.crop]}{r.own}_{r.pixel}")},
        {"system.index": ids(lambda r: f"{MERGED[r.crop]}{r.own:020x}_{r.pixel}")},
        {"system:index": ids(lambda r: f"{IMAGES[r.pixel % 2]}_{r.field}_{r.pixel // 2}")},
        {"system:index": ids(lambda r: f"2018_06_{10 + r.pixel}_{r.field:020x}")},
        {"random": ids(lambda r: (r.field * 0.618) % 1)},
        {".geo": ids(lambda r: json.dumps({"type": "Point", "coordinates": [3.1, 43 + r.field / 100]}))},
    ],
    ids=["asset", "merged drawings", "merged assets", "each image", "each day's means", "random", "geometry"],
)
def test_a_polygons_rows_are_one_field(tmp_path, columns):
    found = read(tmp_path, table(**columns))
    assert are_the_fields(found.groups) and "one field" in found.notes[0].en
    assert list(found.values) == ["B4", "elevation"]
    assert read(tmp_path, table(**columns), field="").groups.is_unique


@pytest.mark.parametrize(
    "form",
    [
        lambda r: str(r.Index),
        lambda r: f"{r.Index:020x}_0",
        lambda r: f"{MERGED[r.crop]}{r.Index % 24}",
        lambda r: f"{MERGED[r.crop]}{1 + r.own // 2}_{r.Index % 12}",
    ],
    ids=["stratifiedSample", "points", "merged points", "two collections for each class"],
)
def test_points_stay_apart(tmp_path, form):
    found = read(tmp_path, table(**{"system:index": ids(form), ".geo": '{"type":"MultiPoint","coordinates":[]}'}))
    assert found.groups.is_unique and not found.notes


def test_one_feature_for_each_class_is_noted(tmp_path):
    found = read(tmp_path, table(**{"system:index": ids(lambda r: f"{MERGED[r.crop]}0_{r.Index % 24}")}))
    assert found.groups.is_unique and "flatters" in found.notes[0].en


def test_what_a_script_added_is_no_feature(tmp_path):
    draw = np.random.default_rng(0)
    names = ["classification", "classification_1", "cluster", "probability", "random", "system:time_start", "remapped"]
    found = read(tmp_path, table(**{name: draw.integers(0, 3, len(PIXELS)) for name in names}))
    assert list(found.values) == ["B4", "elevation"]


def test_the_same_export_as_geojson_and_as_a_sample_file(tmp_path):
    features = [
        {"id": name, "properties": row, "geometry": {"type": "Point", "coordinates": [3.1, 43 + number / 1e4]}}
        for number, (name, row) in enumerate(
            zip(ids(lambda r: f"{r.field}_{r.pixel}"), table().to_dict("records"), strict=True)
        )
    ]
    (path := tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert are_the_fields(read_feature_table(path, "landcover").groups)
    assert are_the_fields(read_samples(path, "landcover").table["field"])
