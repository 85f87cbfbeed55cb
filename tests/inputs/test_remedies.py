"""Each remedy that a message suggests is followed, and the file is then read right."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from features.errors import InputError
from pipeline.config.loading import by_county, in_season, load_config
from pipeline.inputs import files, pixels
from pipeline.inputs.featuretable import read_feature_table
from pipeline.inputs.pixels import locate
from pipeline.inputs.samples import read_samples
from pipeline.maps.polygons import read_polygons
from tests.inputs.builders import GRID, dms, kml, placemark, workbook, write, zipped

ROWS = [(118.175, 32.11, "小麦"), (118.19, 32.105, "油菜")]
FRAME = gpd.GeoDataFrame({"crop": ["小麦", "油菜"]}, geometry=shapely.points([row[:2] for row in ROWS]), crs=4326)


def csv(header="lon,lat,crop", form="{0},{1},{2}", rows=ROWS):
    return "\n".join([header, *(form.format(*row) for row in rows), ""])


def projected(code):
    return [(point.x, point.y, crop) for point, crop in zip(FRAME.to_crs(code).geometry, FRAME["crop"], strict=True)]


def located(path, *sets):
    config = load_config(sets=sets)
    return locate(read_samples(path, config.label, config.sample_file, config.classes), GRID, None, config.sample_file)


def assert_right(path, *sets):
    found = located(path, *sets).pixels.sort_values("row")
    assert found["label"].tolist() == ["小麦", "油菜"]
    assert np.abs(found[["x", "y"]].to_numpy() - [row[:2] for row in projected(32650)]).max() <= 5


def assert_refused(path, remedy, *sets):
    with pytest.raises(InputError, match=re.escape(remedy)):
        located(path, *sets)


SWAPPED = ["sample_file.x=lat", "sample_file.y=lon"]
BY_SETTINGS = [
    (csv("u,v,crop"), "sample_file.x and sample_file.y", ["sample_file.x=u", "sample_file.y=v"]),
    (csv("at,crop", '"{0} {1}",{2}'), "or sample_file.geometry", ["sample_file.geometry=at"]),
    (csv("lon,lng,lat,crop", "1,{0},{1},{2}"), "Choose two", ["sample_file.x=lng", "sample_file.y=lat"]),
    (csv("lat,lon,crop"), "right columns", SWAPPED),
    (csv("lon,lat,kind"), "with --label", ["label=kind"]),
    (csv("lon,lat,kind,crop", "{0},{1},{2},"), "with --label", ["label=kind"]),
    (csv("x,y,crop", rows=projected(32650)), '"EPSG:32650"', ["sample_file.crs=EPSG:32650"]),
    (csv("x,y,crop", rows=projected(4527)), '"EPSG:4527"', ["sample_file.crs=EPSG:4527"]),
    (csv("lat,lon,crop", rows=projected(4527)), "easting is then in the y", ["sample_file.crs=4527", *SWAPPED]),
    (csv() + "10,10,rice\n" * 3, "allow_outside = true", ["sample_file.allow_outside=true"]),
]


@pytest.mark.parametrize(("text", "remedy", "sets"), BY_SETTINGS, ids=range(len(BY_SETTINGS)))
def test_a_setting(tmp_path, text, remedy, sets):
    assert_refused(path := write(tmp_path / "a.csv", text), remedy)
    assert_right(path, *sets)


WRONG_SETTINGS = [
    ("label=kind", "Set --label to one of its columns: lon, lat, crop", "label=crop"),
    ("sample_file.crs=Mars", 'a code such as "EPSG:4548"', "sample_file.crs=EPSG:4326"),
    ("sample_file.crs=32650", 'Set sample_file.crs = "EPSG:4326"', "sample_file.crs=EPSG:4326"),
    ("sample_file.encoding=ascii", "Correct or remove", "sample_file.encoding=utf-8"),
    ("sample_file.encoding=chinese-ish", 'such as "utf-8"', "sample_file.encoding=utf-8"),
    ("classes.rename.rapeseed=", "list it in classes.drop", "classes.drop=rapeseed"),
    ("classes.drop=rapseed", 'Did you mean "rapeseed"', "classes.drop=rapeseed"),
    ("sample_file.feild=crop", "Did you mean sample_file.field", "sample_file.field=crop"),
    ("label", "write it as key=value", "label=crop"),
]


@pytest.mark.parametrize(("wrong", "remedy", "right"), WRONG_SETTINGS, ids=[case[0] for case in WRONG_SETTINGS])
def test_a_corrected_setting(tmp_path, wrong, remedy, right):
    assert_refused(path := write(tmp_path / "a.csv", csv() + "118.18,10,rapeseed\n"), remedy, wrong)
    assert_right(path, right)


ANGLES = [(dms(x, "EW"), dms(y, "NS"), crop) for x, y, crop in ROWS]
BY_EDITS = [
    (csv(form="{1},{0},{2}"), "Exchange them in the file", csv()),
    (csv(form="{1},{0},{2}", rows=ANGLES), "Exchange them", csv(rows=ANGLES)),
    (csv(form="-{0},{1},{2}"), "West and south are negative", csv()),
    (csv(rows=[(118.1030, 32.0636, "小麦"), (118.1124, 32.0618, "油菜")]), "as 118°16′30″", csv(rows=ANGLES)),
    (csv("lon,lat,crop,lon", "{0},{1},{2},1"), "Rename or delete one", csv("lon,lat,crop,n", "{0},{1},{2},1")),
    (csv(form='{0},{1},"{2}'), "Close it or remove it", csv(form='{0},{1},"{2}"')),
    (
        csv("n,lon,lat,crop", "a,{0},{1},{2}") + "a,b,,,c\n",
        "quotation marks around",
        csv("n,lon,lat,crop", '"a,b",{0},{1},{2}'),
    ),
    (csv().replace("油", "\0油"), "Line 3 of a.csv has a zero byte", csv()),
    (
        csv("wkt,crop", "SRID=4326;POINT ({0} {1}),{2}").replace("4326", "4490", 1),
        "Export it in one",
        csv("wkt,crop", "SRID=4490;POINT ({0} {1}),{2}"),
    ),
    (
        csv("lon,lat,crop,crs", "{0},{1},{2},WGS 84").replace("WGS 84", "GCJ-02", 1).replace("WGS 84", "?"),
        "Write GCJ-02",
        csv("lon,lat,crop,crs", "{0},{1},{2},WGS 84"),
    ),
]


@pytest.mark.parametrize(("text", "remedy", "edited"), BY_EDITS, ids=range(len(BY_EDITS)))
def test_an_edit(tmp_path, text, remedy, edited):
    assert_refused(write(tmp_path / "a.csv", text), remedy)
    assert_right(write(tmp_path / "a.csv", edited))


def test_allow_outside_is_not_advised_when_no_sample_is_inside(tmp_path):
    with pytest.raises(InputError, match="of one place") as caught:
        located(write(tmp_path / "a.csv", csv(form="10,10,{2}")))
    assert "allow_outside" not in str(caught.value)


def test_choosing_a_sheet_a_layer_a_member_or_a_folder(tmp_path):
    book = workbook(tmp_path / "a.xlsx", old=[("lon", "lat", "crop"), ROWS[0]], new=[("lon", "lat", "crop"), *ROWS])
    assert_refused(book, "sample_file.sheet to one of: old, new")
    assert_right(book, "sample_file.sheet=new")
    FRAME[:1].to_file(tmp_path / "a.gpkg", layer="old")
    FRAME.to_file(tmp_path / "a.gpkg", layer="new")
    archive = zipped(tmp_path / "a.zip", [write(tmp_path / f"{name}.csv", csv()) for name in ("old", "new")])
    for path in (tmp_path / "a.gpkg", zipped(tmp_path / "gpkg.zip", [tmp_path / "a.gpkg"]), archive):
        assert_refused(path, "Set sample_file.layer")
        assert_right(path, "sample_file.layer=new")
    path = write(tmp_path / "a.kml", kml(f"<Folder><name>new</name>{''.join(placemark(*r) for r in ROWS)}</Folder>"))
    assert_refused(path, "to one of: new", "sample_file.layer=old")
    assert_right(path, "sample_file.layer=new")


def test_a_shapefiles_parts_and_encoding(tmp_path):
    FRAME.to_crs(32650).to_file(path := tmp_path / "a.shp", encoding="gbk")
    assert_refused(tmp_path / "a.dbf", "Name a.shp instead")
    for suffix, remedy in ((".shx", "Copy the .shx"), (".dbf", "Copy a.dbf"), (".prj", "save the file with its CRS")):
        moved = path.with_suffix(suffix).rename(tmp_path / "moved")
        assert_refused(path, remedy)
        moved.rename(path.with_suffix(suffix))
        assert_right(path)
    write(tmp_path / "a.cpg", "UTF-8")
    assert_refused(path, 'sample_file.encoding, as "gbk"')
    assert_right(path, "sample_file.encoding=gbk")


def test_an_unusual_encoding(tmp_path):
    assert_refused(path := write(tmp_path / "a.csv", csv(), "utf-32"), "sample_file.encoding")
    assert_right(path, "sample_file.encoding=utf-32")


def test_another_format_or_name(tmp_path):
    FRAME.to_file(tmp_path / "a.gml")
    assert_refused(tmp_path / "a.gml", "Export it as a GeoPackage")
    gpd.read_file(tmp_path / "a.gml").to_file(odd := tmp_path / "a.gpkg")
    assert_refused(odd := odd.rename(tmp_path / "a!.gpkg"), "Rename it")
    assert_refused(tmp_path, "Name the file in it")
    assert_right(odd.rename(tmp_path / "a.gpkg"))
    assert_refused(write(tmp_path / "a.ovobj", "OviO"), "Export it from there as ovkml")
    marks = "".join(placemark(*row) for row in ROWS)
    assert_right(write(tmp_path / "a.ovkml", kml(f"<OvCoordType>CGCS2000</OvCoordType>{marks}")))


def test_limits(tmp_path, monkeypatch):
    path = write(tmp_path / "a.csv", csv() + "".join(f"118.18,32.11,{number}\n" for number in range(249)))
    assert_refused(path, '251 classes in the column "crop" of a.csv')
    assert located(path, "classes.rename.1=2").pixels["label"].tolist() == ["小麦", "油菜"]
    monkeypatch.setattr(pixels, "MAX_SAMPLES", 60)
    FRAME.to_crs(32650).assign(geometry=lambda frame: frame.buffer(60)).to_file(fields := tmp_path / "a.gpkg")
    assert_refused(fields, "Lower sample_file.pixels_per_field")
    assert len(located(fields, "sample_file.pixels_per_field=30").pixels) == 60
    monkeypatch.setattr(files, "MAX_SAMPLES", 2)
    assert_refused(path, "Use a random part")
    assert_right(write(path, csv()))


def test_zones_are_told_their_own_setting(tmp_path):
    path = write(tmp_path / "a.csv", 'name,wkt\neast,"POLYGON ((600000 3550000, 600100 3550000, 600000 3550100))"\n')
    with pytest.raises(InputError, match=r"areas\.zones_file\.crs") as caught:
        read_polygons(path, "zones", load_config().areas.zones_file)
    assert "only to samples" not in str(caught.value)
    assert read_polygons(path, "zones", load_config(sets=["areas.zones_file.crs=32650"]).areas.zones_file).crs == 32650


@pytest.mark.parametrize("suffix", [".csv", ".zip", ".parquet", ".gpkg"])
def test_the_decimal_mark_in_any_format(tmp_path, suffix):
    frame, path = FRAME.assign(B4=["1,234", "2,345"]), tmp_path / f"a{suffix}"
    frame.to_wkt().to_csv(tmp_path / "a.csv", index=False, sep="\t")
    zipped(tmp_path / "a.zip", [tmp_path / "a.csv"])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_file(tmp_path / "a.gpkg")
    with pytest.raises(InputError, match=r"sample_file\.decimal"):
        read_feature_table(path)
    for mark, first in ((",", 1.234), (".", 1234)):
        settings = load_config(flags={"sample_file.decimal": mark}).sample_file
        assert read_feature_table(path, None, None, settings).values["B4"].iloc[0] == first


def test_choosing_features(tmp_path):
    table = pd.DataFrame({"crop": list("aabb"), "B4": [1, 2, 3, "x4"], "B8": [0.5, 0.6, 0.7, 0.9], "area": 0.1})
    table.to_csv(path := tmp_path / "a.csv", index=False)
    for pattern, remedy in ((None, "out with --features"), ("B(", "Try"), ("nir", "Change --features")):
        with pytest.raises(InputError, match=remedy):
            read_feature_table(path, "crop", pattern)
    assert list(read_feature_table(path, "crop", "B8").values) == ["B8"]
    table[["crop", "area"]].to_csv(test := tmp_path / "test.csv", index=False)
    with pytest.raises(InputError, match="Name them with --features"):
        read_feature_table(test, "crop")
    with pytest.raises(InputError, match="out of both with --features"):
        read_feature_table(test, "crop", like=read_feature_table(path, "crop", "B8|area"))
    assert list(read_feature_table(test, "crop", "area", like=read_feature_table(path, "crop", "area")).values) == [
        "area"
    ]


@pytest.mark.parametrize(
    ("wrong", "remedy", "right"),
    [
        ("out = “out”", "straight quotes", 'out = "out"'),
        (r'out = "..\data\out"', "single ones", r"out = '..\data\out'"),
        (r'out = "..\temp\run/out"', "single quotes, or with /", 'out = "../temp/run/out"'),
        ("[map]\nout = 'out'", "Did you mean out", "out = 'out'\r[map]"),
        ("out\0\0\0\1\2", "Save it as UTF-8", "out = 'out'"),
    ],
    ids=range(5),
)
def test_a_config(tmp_path, wrong, remedy, right):
    with pytest.raises(InputError, match=remedy):
        load_config(write(tmp_path / "a.toml", wrong))
    assert load_config(write(tmp_path / "a.toml", right)).out.name.endswith("out")


def test_a_path_that_waits_for_a_county():
    with pytest.raises(InputError, match="give --counties"):
        in_season(load_config(flags={"out": "out/{county}"}))
    [config] = by_county(load_config(flags={"out": "out/{county}", "counties": "east"})).values()
    assert in_season(config)[0].out.name == "east"


def test_rows_that_hold_no_sample(tmp_path):
    text = "```csv\ncrop,lon,lat\n,-,-\n" + csv("", "{2},{0},{1}") + "Total,236.365,64.215\n```\n"
    assert_right(path := write(tmp_path / "a.csv", text))
    assert located(path).rejected["reason"].map(str).tolist() == ["it is a row of totals"]
