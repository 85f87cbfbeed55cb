import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from features.errors import InputError
from pipeline.csvfile import write_csv
from pipeline.inputs.featuretable import read_feature_table
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from tests.inputs.builders import write


def read(tmp_path, table, *args, **kwargs):
    pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
    return read_feature_table(tmp_path / "a.csv", *args, **kwargs)


def test_bavaria(data):
    path = data / "crops-bavaria-2018/samples_wide.csv"
    table = read_feature_table(path, "label")
    assert set(table.ignored) == {"field_id", "lon", "lat", "area_ha", "nc_code", "nc_name", "label"}
    np.testing.assert_allclose(table.values, pd.read_csv(path).iloc[:, 7:])
    assert read_feature_table(path, "label", "^B[48]_").values.shape == (301, 28)


@pytest.mark.parametrize("label", ["group", "label"])
def test_france_where_group_is_a_class(data, label):
    table = read_feature_table(data / "crops-france-2023/samples_wide.csv", label)
    assert table.values.columns.str.fullmatch(r"B\d+_\d{6}").sum() == table.values.shape[1] == 108
    assert table.ignored["B8A_202301"].en == "empty"
    assert table.groups.is_unique
    assert len(table.values) + len(table.rejected) == table.read == 500


@pytest.mark.parametrize("label", [None, "class", "37"])
def test_statlog(data, label):
    training = read_feature_table(data / "statlog-landsat/sat.trn", label)
    test = read_feature_table(data / "statlog-landsat/sat.tst", label, like=training)
    assert (training.values.shape, test.values.shape) == ((4435, 36), (2000, 36))
    assert set(test.labels) == set("123457")


@pytest.mark.parametrize(("folder", "code"), [("crops-bavaria-2018", "nc_code"), ("crops-france-2023", "ewoc_code")])
def test_real_class_codes_are_known_by_their_values(data, tmp_path, folder, code):
    real = pd.read_csv(data / folder / "samples_wide.csv")
    bands = (
        real.filter(regex="^B4_").round().set_axis(range(real.filter(regex="^B4_").shape[1]), axis=1).add_prefix("v")
    )
    table = read(tmp_path, bands.assign(w=real[code], label=real.get("group", real["label"])))
    assert "recoding" in table.ignored["w"].en
    assert not any("recoding" in str(table.ignored.get(name)) for name in bands)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_real_measurements_are_kept_even_as_integers(tmp_path, load):
    X, y = load(return_X_y=True)
    table = read(tmp_path, pd.DataFrame((X * 100).round()).add_prefix("v").assign(label=y))
    assert table.values.shape[1] == (X.std(axis=0) > 0).sum()


def test_what_is_not_a_feature(tmp_path):
    random = np.random.default_rng(0)
    kind = random.integers(0, 8, 400)
    label = kind // 2
    measured = {"height": random.random(400), "separating": label * 40 + random.integers(0, 30, 400)}
    others = {
        "same": label * 1.5,
        "finer": kind * 7 + 100,
        "coarser": label // 2,
        "counter": random.permutation(400),
        "fixed": 3,
        "blank": np.nan,
        "village": random.choice(["u", "v"], 400),
        **{name: random.random(400) for name in ["X", "centroid_y", "Shape_Area", "经度", "plotID", "面积"]},
    }
    table = read(tmp_path, {**others, **measured, "label": label})
    assert list(table.values) == list(measured)
    assert list(table.ignored) == [*others, "label"]
    assert list(read_feature_table(tmp_path / "a.csv", None, "finer|l$").values) == ["finer"]


def test_beside_a_series_only_spectral_columns_are_taken(tmp_path):
    names = ["B4_20180415", "VH_202303", "NDVI_max", "yield", "rain"]
    table = read(tmp_path, {name: [0.1, 0.4, 0.2] for name in names} | {"label": list("aab")})
    assert list(table.values) == names[:3]


def test_our_own_samples_csv(tmp_path):
    rows = {"sample_id": list("ppqrs"), "class": ["=a", "=a", "=a", "=a", "b"], "group": [0, 0, 1, 1, 2]}
    numbers = {name: [0.5, -0.1, 0.3, 0.9, 0.7] for name in ["x", "y", "B4_20180415", "crop_index_20180415", "slope"]}
    write_csv(pd.DataFrame(rows | numbers), tmp_path / "samples.csv")
    table = read_feature_table(tmp_path / "samples.csv", "class")
    assert list(table.values) == ["B4_20180415", "crop_index_20180415", "slope"]
    assert set(table.labels) == {"=a", "b"}
    assert pd.factorize(table.groups)[0].tolist() == [0, 0, 1, 1, 2]


def test_fields_and_identical_rows_share_a_group_in_any_order(tmp_path):
    rows = pd.DataFrame({"farm": [1, 1, 2, 3, 4], "B4": [0.1, 0.2, 0.3, 0.3, 0.5], "label": list("aabbb")})
    settings = SampleFileSettings(field="farm")
    table = read(tmp_path, rows, file_settings=settings)
    assert list(table.values) == ["B4"]
    assert pd.factorize(table.groups)[0].tolist() == [0, 0, 1, 1, 2]
    assert read(tmp_path, rows[::-1], file_settings=settings).groups.tolist() == table.groups.tolist()[::-1]


def test_gaps_and_rejected_rows(tmp_path):
    text = "label,B4,B8\na,1,NA\na,#DIV/0!,2\nb,-9999,3\nb,inf,4\nb,,\n,5,5\nc,6,6\nTotal,12,20\n"
    table = read_feature_table(write(tmp_path / "a.csv", text), class_settings=ClassSettings(drop="c"), features="B")
    np.testing.assert_array_equal(table.values, [[1, np.nan], [np.nan, 2], [np.nan, 3], [np.nan, 4]])
    assert table.rejected["row"].tolist() == [6, 7, 8, 9]
    assert table.labels.index.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "features", "message"),
    [
        ("label,h\na,1\nb,2\nb,O.5\n", None, 'Row 4 of a.csv has "O.5" in the column "h"'),
        ("label,B4,VH\na,1,(17.2)\nb,2,(12.5)\n", None, 'Row 2 .* column "VH"'),
        ("label,B4,B4\na,1,2\nb,2,3\n", None, 'two columns named "B4"'),
        ("label,lon,lat\na,1,2\nb,2,3\n", None, r"No column.*lon \(a coordinate\)"),
        ("label,B4\na,1\nb,2\n", "^C", "Change --features"),
        ("label,B4\na,1\nb,2\n", "B[", "not a regular expression"),
    ],
)
def test_bad_tables_get_a_message(tmp_path, text, features, message):
    with pytest.raises(InputError, match=message):
        read_feature_table(write(tmp_path / "a.csv", text), "label", features)


def test_a_test_table_takes_the_first_ones_columns_and_spellings(tmp_path):
    training = read_feature_table(write(tmp_path / "a.csv", "label,B4,B8\nWheat,1,2\nrape,3,4\n"))
    test = read_feature_table(write(tmp_path / "b.csv", "b8;B2;B4;Label\n7,5;0;1;WHEAT\n7,5;1;;rice\n"), like=training)
    np.testing.assert_array_equal(test.values[["B4", "B8"]], [[1, 7.5], [np.nan, 7.5]])
    assert (list(test.values), test.labels.tolist()) == (["B4", "B8"], ["Wheat", "rice"])
    with pytest.raises(InputError, match=r"c\.csv lacks columns .*: B8"):
        read_feature_table(write(tmp_path / "c.csv", "label,B4\nWheat,1\n"), like=training)
