import geopandas as gpd
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from features.errors import InputError
from pipeline.inputs.labels import class_names, class_order, label_key
from pipeline.inputs.samples import read_samples, samples_from_frame
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from tests.inputs.builders import workbook, write


def read(tmp_path, labels, **classes):
    path = write(tmp_path / "a.csv", "lon,lat,label\n" + "".join(f'118.1,32.1,"{label}"\n' for label in labels))
    return read_samples(path, "label", class_settings=ClassSettings(**classes))


@given(
    st.permutations(
        ["Wheat", "Wheat ", "WHEAT", "\u3000wheat\u00a0", "Ｗｈｅａｔ", "wheat.", "\u200b小麦", "小麦\u3000"]
    )
)
def test_spellings_make_one_class_whatever_the_order(cells):
    assert set(class_names(pd.Series(cells), "a.csv")) == {"Wheat", "小麦"}


def test_labels_that_look_like_numbers_or_gaps(tmp_path):
    labels = ["NA", "None", "007", "1.0", "1", "１", "0", "-3", "1.1", "1.10", "水稻（晚）", "=1+1"]
    assert read(tmp_path, labels).table["label"].tolist() == [*labels[:3], "1", "1", "1", *labels[6:]]
    book = workbook(tmp_path / "a.xlsx", data=[["x", "y", "class"], [1, 2, 30.0], [1, 2, "30"], [1, 2, 2001020022]])
    assert read_samples(book).table["label"].tolist() == ["30", "30", "2001020022"]


def test_order_and_keys():
    names = ["b", "10", "plot 10", "A", "2", "-1", "plot 2", "b"]
    assert class_order(names) == ["-1", "2", "10", "A", "b", "plot 2", "plot 10"]
    assert label_key(3.0) == label_key(" 3") == label_key(3) != label_key(30)


def test_rename_merge_and_drop(tmp_path):
    rename = {"小麦": "wheat", "ROAD": "built", "village": "Built", 7: "cloud"}
    samples = read(tmp_path, ["小麦", "Wheat", "road", "village", "7", "pond"], rename=rename, drop=["Cloud", "pond"])
    assert samples.table["label"].tolist() == ["wheat", "wheat", "built", "built"]
    assert samples.rejected["row"].tolist() == [6, 7]
    assert samples.rejected["reason"].map(str).str.contains("classes.drop").all()
    assert samples.notes == []
    assert read(tmp_path, ["a", "b"], rename={"a": "b", "b": "a"}).table["label"].tolist() == ["b", "a"]


def test_a_class_in_the_config_that_the_file_lacks(tmp_path):
    with pytest.raises(InputError, match='Did you mean "rapeseed"'):
        read(tmp_path, ["wheat", "rapeseed"], drop=["rapseed"])
    assert "cotton" in read(tmp_path, ["wheat", "rapeseed"], drop="cotton").notes[0].en
    with pytest.raises(InputError, match=r"No row.*classes\.drop"):
        read(tmp_path, ["wheat"], drop="wheat")


def test_too_many_classes(tmp_path):
    with pytest.raises(InputError, match=r"251 classes .*--label"):
        read(tmp_path, range(251))


def test_the_label_column(tmp_path):
    assert read_samples(write(tmp_path / "a.csv", "x,y,作物\n1,2,小麦\n")).table["label"].tolist() == ["小麦"]
    path = write(tmp_path / "a.csv", "x,y,Crop,class\n1,2,wheat,3\n")
    assert read_samples(path, "crop").table["label"].tolist() == ["wheat"]
    with pytest.raises(InputError, match="could be: class, Crop"):
        read_samples(path)
    with pytest.raises(InputError, match=r'no column "kind".*x, y, Crop, class'):
        read_samples(path, "kind")


def test_each_row_is_kept_or_rejected_with_its_number(tmp_path):
    text = "Survey\nid,lon,lat,label\np1,118.1,32.1,a\np2,,32.1,a\n\np3,118.1,32.1,\n,118.2,32.1,b\np5,?x,32,#N/A\n"
    samples = read_samples(write(tmp_path / "a.csv", text))
    assert samples.read == 5
    assert samples.table[["row", "sample_id"]].to_numpy().tolist() == [[3, "p1"], [7, "7"]]
    assert samples.rejected[["row", "sample_id"]].to_numpy().tolist() == [[4, "p2"], [6, "p3"], [8, "p5"]]
    assert ["coordinates" in reason.en for reason in samples.rejected["reason"]] == [True, False, True]


def test_the_field_column(tmp_path):
    path = write(tmp_path / "a.csv", "x,y,label,Field_ID,farm\n1,2,a,F1,u\n1,2,a,f1 ,v\n1,2,a,n/a,v\n")
    for field, expected in ((None, ["f1", "f1", ""]), ("farm", ["u", "v", "v"]), ("", ["", "", ""])):
        assert read_samples(path, None, SampleFileSettings(field=field)).table["field"].tolist() == expected


def test_a_frame_from_a_notebook():
    shapes = [shapely.Point(118, 32), shapely.LineString([(118, 32), (119, 33)]), None]
    frame = gpd.GeoDataFrame({"class": [5.0, 9.0, None], "geom": shapes}, geometry="geom", index=["a", "a", "b"])
    before = frame.copy()
    samples = samples_from_frame(frame)
    assert samples.table[["row", "label"]].to_numpy().tolist() == [[1, "5"]]
    assert samples.table.crs == 4326
    assert "a line" in samples.rejected["reason"][0].en
    assert frame.equals(before)
    with pytest.raises(InputError, match="no geometries"):
        samples_from_frame(pd.DataFrame({"class": [1]}))
