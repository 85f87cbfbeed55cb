import json
import shutil

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
import rasterio.features
import shapely
from odc.geo.geobox import GeoBox

from features.errors import InputError
from pipeline.areas.estimate import MapView
from pipeline.areas.layerfiles import write_kml
from pipeline.areas.notes import NOT_THE_COUNTY
from pipeline.areas.plan import make_plan
from pipeline.areas.settings import AreaSettings, PlanSettings
from pipeline.areas.stage import AREA_FILES, read_area_inputs, run_area, write_areas
from pipeline.commands.areas import area
from pipeline.config.loading import load_config
from pipeline.inputs.layers import read_layer
from pipeline.maps.legend import MASKED, UNOBSERVED, Legend
from pipeline.maps.mapfile import write_map
from pipeline.maps.tally import tally_block
from pipeline.runfolder import open_run_folder
from tests.areas.county import LEGEND, save_foreign, save_map, utm_grid
from tests.areas.test_tally import box, save_zones

MAPPED_COLUMNS = ["mapped_ha", "mapped_km2", "mapped_mu"]


def cells(path):
    return [cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row if cell.value is not None]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_everything_at_once_twice(county, tmp_path, language):
    design = make_plan(county.map, PlanSettings(size=200), tmp_path).design
    county.label_points(design).to_csv(tmp_path / "sample.csv", index=False)
    zones = save_zones(tmp_path / "z.gpkg", [box(0, 0, 600, 1280), box(600, 0, 1000, 1280)], name=["west", "东"])
    settings = AreaSettings(reference=tmp_path / "sample.csv", zones=zones, parcels=zones)
    result = run_area(county.map.parts[0].path, settings, tmp_path / "a", language)
    run_area(county.map.parts[0].path, settings, tmp_path / "b", language)
    assert [f.path for f in psutil.Process().open_files() if f.path.endswith((".tif", ".gpkg", ".xlsx", ".csv"))] == []
    for name in AREA_FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    areas, by_zone = pd.read_csv(tmp_path / "a/areas.csv", index_col="class"), pd.read_csv(tmp_path / "a/zones.csv")
    assert by_zone.groupby("class").mapped_ha.sum().to_dict() == pytest.approx(areas.mapped_ha.to_dict())
    assert by_zone.zone.unique().tolist() == ["west", "东", "(no zone)"]
    assert areas.estimated_ha.sum() == pytest.approx(result.tables.region_ha)
    assert areas.estimated_mu.tolist() == pytest.approx((areas.estimated_km2 * 1500).tolist())
    sheet = openpyxl.load_workbook(tmp_path / "a/areas.xlsx").worksheets[0]
    assert [cell.value for cell in sheet[4][1:4]] == pytest.approx(
        areas.loc["wheat", ["estimated_ha", "ci95_low_ha", "ci95_high_ha"]].tolist()
    )
    assert sheet["A1"].value.isascii() == (language == "en")
    assert json.loads(json.dumps(result.summary().as_json()))["areas"]["estimate"]["used"] == 200


def test_classes_masked_and_unobserved_add_up(tmp_path):
    codes, grid = np.uint8([[0, 1, 2, MASKED, UNOBSERVED, UNOBSERVED]]).repeat(100, 0), utm_grid(100, 6)
    inputs = read_area_inputs(AreaSettings(zones=save_zones(tmp_path / "z.gpkg", [box(0, 0, 5, 100)], name=["a"])))
    tables = write_areas(tmp_path, inputs, MapView(LEGEND, tally_block(codes, grid, inputs.zones), None)).tables
    assert [tables.region_ha, tables.masked_ha, tables.unobserved_ha] == pytest.approx([5, 1, 2], rel=1e-3)
    assert pd.read_csv(tmp_path / "zones.csv").mapped_ha.sum() == pytest.approx(tables.region_ha, abs=1e-4)


def test_points_with_no_design_give_mapped_areas_only(county, tmp_path):
    (tmp_path / "roadside.csv").write_text("lon,lat,crop\n118.12,32.02,wheat\n118.13,32.03,water\n")
    shutil.copy(county.map.parts[0].path, tmp_path / "map.tif")
    boxed = {"areas": {"notes": [NOT_THE_COUNTY.en]}}
    (tmp_path / "summary.json").write_text(json.dumps({"masked_ha": 12, "unobserved_ha": 3, "simulated": True} | boxed))
    run_area(tmp_path, AreaSettings(reference=tmp_path / "roadside.csv"), tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/areas.csv").columns.tolist()[1:] == [*MAPPED_COLUMNS, "simulated"]
    text = " ".join(str(cell.value) for cell in cells(tmp_path / "out/areas.xlsx"))
    assert all(words in text for words in ("cropmap plan", "no design", "15.0 ha masked", "SIMULATED", "bounding box"))


def test_names_stay_text(tmp_path):
    legend = Legend.for_classes(["=1+1", "</script>", "#N/A", "bell\a"])
    save_map(tmp_path / "map.tif", np.uint8([[1, 1, 2, 3, 4]]), legend=legend)
    zones = save_zones(tmp_path / "z.gpkg", [box(0, 0, 5, 1)], name=["=2+2"])
    run_area(tmp_path / "map.tif", AreaSettings(zones=zones, parcels=zones), tmp_path)
    written = cells(tmp_path / "areas.xlsx")
    assert {"=1+1", "=2+2", "</script>", "#N/A"} <= {cell.value for cell in written}
    assert {cell.data_type for cell in written} == {"s", "n"}
    for name in ("areas.csv", "zones.csv", "parcels.csv"):
        text = (tmp_path / name).read_text("utf-8")
        assert text.count("=") == text.count("'=") > 0
    write_kml(gpd.GeoDataFrame({"id": legend.names[:2]}, geometry=shapely.points([118, 118], 32)), tmp_path / "a.kml")
    assert read_layer(tmp_path / "a.kml")["name"].tolist() == ["=1+1", "</script>"]


def test_parcels(tmp_path):
    codes = np.zeros((10, 20), np.uint8)
    codes[:, :3], codes[:, 3:10] = 1, 2
    save_map(tmp_path / "map.tif", codes)
    shapes = [box(0, 0, 10, 10), box(0, 0, 4, 10), box(8, 0, 15, 10), box(1.6, 1.6, 1.9, 1.9), box(12, 0, 15, 5), None]
    layer = gpd.GeoDataFrame({"FID": [7] * 6, "map_class": "old"}, geometry=shapes, crs=32650).to_crs(4326)
    layer.to_file(tmp_path / "fields.shp")
    run_area(tmp_path / "map.tif", AreaSettings(parcels=tmp_path / "fields.shp"), tmp_path)
    for table in (gpd.read_file(tmp_path / "parcels.gpkg"), pd.read_csv(tmp_path / "parcels.csv")):
        assert table.map_class.fillna("").tolist() == ["rapeseed", "wheat", "rapeseed", "wheat", "", ""]
        assert table.map_share.fillna(0).tolist() == [0.7, 0.75, 1, 0, 0, 0]
        assert table.parcel_ha[:3].tolist() == pytest.approx([1, 0.4, 0.7], rel=1e-3)
        assert table.source_row.tolist() == [1, 2, 3, 4, 5, 6]
        assert (table.map_class_input == "old").all()


def test_an_output_never_replaces_an_input(county, tmp_path):
    parcels = save_zones(tmp_path / "parcels.gpkg", [box(0, 0, 5, 5)])
    with pytest.raises(InputError, match="would be replaced"):
        run_area(county.map.parts[0].path, AreaSettings(parcels=parcels), tmp_path)


def test_real_parcels_get_their_own_class_back(data, tmp_path):

    path = data / "france-herault-2018/reference_data/france_data_2018.shp"
    parcels = gpd.read_file(path).to_crs(32631)
    legend = Legend.for_classes(parcels.EC_hcat_n)
    grid = GeoBox.from_bbox(tuple(parcels.total_bounds), "EPSG:32631", resolution=2)
    shapes = zip(parcels.geometry, parcels.EC_hcat_n.map(legend.codes), strict=True)
    codes = rasterio.features.rasterize(shapes, grid.shape, transform=grid.transform, dtype="uint8")
    save_map(tmp_path / "map.tif", codes, grid, legend)
    result = run_area(tmp_path / "map.tif", AreaSettings(parcels=path), tmp_path).parcels
    found = result.dropna(subset="map_share")
    assert len(found) >= 115
    assert (found.map_class == found.EC_hcat_n).all()
    assert result.classified_ha.sum() == pytest.approx(result.parcel_ha.sum(), rel=5e-3)


@pytest.mark.parametrize(("name", "tags"), [("a.tif", {"PROVISIONAL": "yes"}), ("a_provisional_map_0123abcd.tif", {})])
def test_a_provisional_map_marks_every_table_even_away_from_its_run(tmp_path, name, tags):
    write_map(tmp_path / name, utm_grid(1, 5), [(0, 0, np.uint8([[1, 1, 2, 3, 4]]))], LEGEND, tags)
    zones = save_zones(tmp_path / "z.gpkg", [box(0, 0, 5, 1)], name=["a"])
    assert run_area(tmp_path / name, AreaSettings(zones=zones, parcels=zones), tmp_path).marks["provisional"]
    for table in ("areas.csv", "zones.csv", "parcels.csv"):
        assert pd.read_csv(tmp_path / table)["provisional"].all()


def test_area_twice_into_the_maps_own_folder_keeps_the_classes(tmp_path):
    path = save_foreign(tmp_path / "a.tif", np.uint8([[0, 1, 1, 2, 2, 2]]))
    first, second = (area([path], load_config(flags={"out": str(tmp_path)})) for _ in range(2))
    assert first.areas == second.areas


def test_area_into_a_runs_folder_is_sent_to_one_of_its_own(tmp_path):
    with open_run_folder(tmp_path, "run") as run:
        save_map(run.staging / "map.tif", np.uint8([[1, 2]]))
        (run.staging / "areas.csv").write_text("the run's")
        run.publish()
    with pytest.raises(InputError, match=r"results of `cropmap run`.* --out .*area$"):
        area([tmp_path], load_config(flags={"out": str(tmp_path)}))
    assert (tmp_path / "areas.csv").read_text("utf-8") == "the run's"


def test_reference_labels_are_renamed_and_merged_as_the_runs_samples_were(tmp_path):
    codes = np.uint8([[1, 2, 3]]).repeat(30, 0)
    class_map = save_map(tmp_path / "map.tif", codes, legend=Legend.for_classes(["小麦", "油菜", "非作物"]))
    classes = {"rename": {"canola": "rapeseed"}, "keep": ["wheat|小麦", "rapeseed|油菜"], "other": "非作物"}
    (tmp_path / "summary.json").write_text(json.dumps({"settings": {"classes": classes}}))
    design = make_plan(class_map, PlanSettings(size=45), tmp_path).design
    said = {"小麦": "Wheat", "油菜": "canola", "非作物": "forest"}
    labels = pd.DataFrame({"id": unit.id, "label": said[unit.stratum]} for unit in design.units)
    labels.to_csv(tmp_path / "sample.csv", index=False)
    table = run_area(tmp_path, AreaSettings(reference=tmp_path / "sample.csv"), tmp_path / "out").tables.classes
    assert table["estimated_ha"].tolist() == pytest.approx(table["mapped_ha"].tolist())
