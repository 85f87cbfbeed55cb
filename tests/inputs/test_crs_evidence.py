"""A file's coordinate system comes from the setting, else from what it states, else from its name."""

import json

import geopandas as gpd
import numpy as np
import pytest
import shapely

from features.errors import InputError
from pipeline.inputs import china
from pipeline.inputs.layers import read_boundary, read_placed
from pipeline.inputs.samples import read_samples
from pipeline.inputs.settings import SampleFileSettings
from tests.inputs.builders import kml, write, zipped

WGS = np.array([[118.25, 32.1], [118.3, 32.15], [118.27, 32.14]])
GCJ = china.wgs84_to_gcj02(WGS)
BD = china.gcj02_to_bd09(GCJ)
MIXED = np.array([WGS[0], GCJ[1], BD[2]])
UTM = shapely.get_coordinates(gpd.GeoSeries(shapely.points(WGS), crs=4326).to_crs(32650))


def is_in_place(path, **settings):
    layer = read_placed(path, SampleFileSettings(**settings)).layer.to_crs(4326)
    return np.abs(shapely.get_coordinates(layer.geometry) - WGS).max() < 1e-8


def marks(points, *datums):
    tags = [f"<OvCoordType>{datum}</OvCoordType>" if datum else "" for datum in (datums * 3)[:3] or [""] * 3]
    return "".join(
        f"<Placemark><name>a</name>{tag}<Point><coordinates>{x},{y},0</coordinates></Point></Placemark>"
        for tag, (x, y) in zip(tags, points, strict=True)
    )


def csv(points, header="lon,lat", *cells):
    ends = [f",{cell}" for cell in (cells * 3)[:3]] or [""] * 3
    return f"{header}\n" + "".join(f"{','.join(map(str, row))}{end}\n" for row, end in zip(points, ends, strict=True))


def geojson(points, crs=None):
    collection = json.loads(gpd.GeoSeries(shapely.points(points)).to_json())
    return json.dumps(collection | ({"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}))


FILES = [
    ("a.ovkml", kml(marks(GCJ, "GCJ02"))),
    ("a.ovkml", kml(marks(WGS, "CGCS2000"))),
    ("a.OVKML", kml(marks(GCJ))),
    ("a.kml", kml(marks(BD, " BD09 "))),
    ("a.kml", kml(marks(MIXED, "WGS84", "GCJ-02", "BD09"))),
    ("a.kml", kml(f"<Folder><OvCoordType>GCJ02</OvCoordType>{marks(GCJ)}</Folder>")),
    ("gcj02.kml", kml(marks(WGS, "CGCS2000", ""))),
    ("a.csv", csv(GCJ, "gcj02_lng,gcj02_lat")),
    ("a.csv", csv(GCJ, "火星经度,火星纬度")),
    ("a.csv", csv(GCJ, "样点经度（腾讯）,样点纬度（腾讯）")),
    ("a.csv", csv(BD, "bd_lon,bd_lat")),
    ("a.csv", csv(np.c_[GCJ, WGS], "lon,lat,wgs84_lon,wgs84_lat")),
    ("a.csv", csv(np.c_[BD, GCJ], "经度(BD-09),纬度(BD-09),经度(GCJ-02),纬度(GCJ-02)")),
    ("a.csv", csv(GCJ, "lon,lat,坐标系", "高德")),
    ("a.csv", csv(MIXED, "lon,lat,coord_type", "GPS", "gcj02", "bd09ll")),
    ("a.csv", csv([UTM[0], WGS[1], UTM[2]], "x,y,epsg", 32650, 4326)),
    ("a.csv", csv(WGS, "lon,lat,Datum", "03.04.2022")),
    ("a.csv", csv(WGS, "lon_wgs84,lat_wgs84,坐标系", "GCJ-02")),
    ("a.csv", "全椒县样点 坐标系：GCJ-02\n" + csv(GCJ)),
    ("a.csv", csv([(f"{mark}{x}", y) for mark, (x, y) in zip(["", "g", "b"], MIXED, strict=True)], "经度,纬度")),
    ("a.csv", "经纬度,n\n" + "".join(f'"g{x},{y}",1\n' for x, y in GCJ)),
    ("a.csv", "wkt_gcj02,n\n" + "".join(f"POINT ({x} {y}),1\n" for x, y in GCJ)),
    ("a.geojson", geojson(GCJ, "GCJ-02")),
    ("样点_GCJ02.csv", csv(GCJ)),
    ("百度坐标.geojson", geojson(BD)),
    ("fields_EPSG32650.csv", csv(UTM, "x,y")),
    ("gcj02_to_wgs84.csv", csv(WGS)),
    ("GCJ02纠偏后.csv", csv(WGS)),
    ("a.csv", csv(WGS, "_bd_plot_longitude,_bd_plot_latitude")),
    ("epsg32650.csv", "EPSG:32650\n" + csv(np.c_[UTM, WGS], "x,y,lon,lat,epsg", 32650)),
    ("高德镇.csv", csv(WGS)),
    ("gcj02.csv", csv(WGS, "lon_wgs84,lat_wgs84")),
    ("gcj02.geojson", geojson(WGS, "urn:ogc:def:crs:OGC:1.3:CRS84")),
]


@pytest.mark.parametrize(("name", "text"), FILES, ids=range(len(FILES)))
def test_each_kind_of_evidence(tmp_path, name, text):
    assert is_in_place(write(tmp_path / name, text))


def test_archives(tmp_path):
    assert is_in_place(zipped(tmp_path / "a.ovkmz", [write(tmp_path / "doc.kml", kml(marks(BD, "BD09")))]))
    assert is_in_place(zipped(tmp_path / "b.ovkmz", [write(tmp_path / "doc.kml", kml(marks(GCJ)))]))
    assert is_in_place(zipped(tmp_path / "gcj02.zip", [write(tmp_path / "bd09.csv", csv(BD))]))


def test_the_setting_overrules_all_else(tmp_path):
    assert is_in_place(write(tmp_path / "bd09.ovkml", kml(marks(WGS, "GCJ02"))), crs="WGS 84")
    assert is_in_place(write(tmp_path / "a.csv", csv(np.c_[GCJ, WGS], "lon,lat,lon_wgs84,lat_wgs84")), crs="GCJ-02")
    gpd.GeoDataFrame(geometry=shapely.points(GCJ), crs=4326).to_crs(32650).to_file(tmp_path / "projected.gpkg")
    assert is_in_place(tmp_path / "projected.gpkg", crs="GCJ-02")


def test_what_was_assumed_is_noted(tmp_path):
    [note] = read_samples(write(tmp_path / "gcj02.csv", csv(GCJ, "lon,lat,crop", "a")), "crop").notes
    assert "read as GCJ-02, going by its title or name" in note.en
    gpd.GeoDataFrame({"crop": list("abc")}, geometry=shapely.points(WGS), crs=4326).to_file(tmp_path / "gcj02.gpkg")
    assert is_in_place(tmp_path / "gcj02.gpkg")
    assert "read as it states" in read_samples(tmp_path / "gcj02.gpkg", "crop").notes[0].en


@pytest.mark.parametrize(("datums", "problem"), [(("GCJ02", ""), "Row 2 .* nothing"), (("XA80",), 'Row 1 .* "XA80"')])
def test_a_row_of_unknown_datum_stops_until_one_is_set(tmp_path, datums, problem):
    path = write(tmp_path / "a.ovkml", kml(marks(GCJ, *datums)))
    with pytest.raises(InputError, match=rf"{problem}.*sample_file\.crs"):
        is_in_place(path)
    assert is_in_place(path, crs="GCJ-02")


def test_a_boundary_is_converted_too(tmp_path):
    ring = " ".join(f"{x},{y}" for x, y in [*GCJ, GCJ[0]])
    line = f"<OvCoordType>GCJ02</OvCoordType><LineString><coordinates>{ring}</coordinates></LineString>"
    outline = read_boundary(write(tmp_path / "a.ovkml", kml(f"<Placemark>{line}</Placemark>")))
    assert list(outline.bounds) == pytest.approx([*WGS.min(axis=0), *WGS.max(axis=0)], abs=1e-8)
