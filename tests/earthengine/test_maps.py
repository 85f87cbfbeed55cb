"""Whole runs: the map, its areas and its masks are the local engine's."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import cropmap
from features.earthengine.reading import read_window
from features.errors import InputError, ServiceError
from pipeline.areas.settings import AreaSettings
from pipeline.areas.stage import run_area
from pipeline.commands.predict import predict
from pipeline.commands.run import run
from pipeline.config.loading import load_config
from pipeline.engines.earthengine import archive, cropland
from pipeline.engines.earthengine.places import COUNTIES
from pipeline.stages import delivery
from tests.earthengine.place import CLASSES, TODAY, exported, hectares, on_server, opened, read, steps
from tests.standin import StandIn

pytestmark = pytest.mark.earthengine

ONE_CLOUDY_DATE = {"dates": ["2022-02-25"]}


def assert_same_table(one, other):
    pd.testing.assert_frame_equal(pd.read_csv(one), pd.read_csv(other), rtol=1e-6, atol=1e-4)


def test_an_export_has_the_local_map_areas_zones_parcels_and_previews(place, server, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.maps.previews.PREVIEW_SIDE", 24)
    previews = []
    gather = delivery._pictures
    monkeypatch.setattr(delivery, "_pictures", lambda *given: previews.append(given[2].previews) or gather(*given))
    disc = shapely.Point(15.1, 15.2).buffer(11.3)
    zones = place.write("zones.gpkg", [disc, shapely.box(0, 0, 40.2, 48) - disc], name=["east", "west"])
    fields = [shapely.box(2.2, 2.2, 12.2, 9.7), shapely.box(6.2, 5.2, 20.3, 15.1), shapely.box(30.6, 30.6, 30.9, 30.9)]
    parcels = place.write("parcels.gpkg", [*fields, shapely.box(90, 90, 95, 95), shapely.box(40.2, 1.2, 60, 7.1)])
    mask = place.write("mask.gpkg", [shapely.box(-5, -5, 60, 37.2), shapely.box(20.2, 30, 60, 60)])
    more = ONE_CLOUDY_DATE | {"areas.zones": zones, "areas.parcels": parcels, "mask": str(mask)}
    more |= {"earthengine.tile_size": 16}
    remote, local = place.run(tmp_path / "remote", more), place.run(tmp_path / "local", more, local=True)

    assert min(local["masked_ha"], local["unobserved_ha"]) > 0
    assert hectares(remote) == pytest.approx(hectares(local), rel=1e-6)
    for name in ("areas.csv", "zones.csv", "parcels.csv", "samples.csv", "rejected.csv"):
        assert_same_table(tmp_path / "remote" / name, tmp_path / "local" / name)
    np.testing.assert_equal(*previews)
    assert remote["samples"]["read"] == remote["samples"]["used"] + remote["samples"]["rejected"] == len(place.points)
    for name in ("map.tif", "clear_days.tif"):
        np.testing.assert_array_equal(read(tmp_path / "remote" / name), read(tmp_path / "local" / name))

    [file] = exported(server)
    assert (file.parent.name, file.name) == ("cropmap", remote["map"]["file"])
    with rasterio.open(file) as ours, rasterio.open(tmp_path / "local/map.tif") as theirs:
        assert (ours.crs, ours.transform, ours.nodata) == (theirs.crs, theirs.transform, 0)
        np.testing.assert_array_equal(ours.read(), theirs.read())
    fetched = file.rename(tmp_path / "remote" / file.name)
    measured = run_area(fetched, AreaSettings(), tmp_path / "area").tables.classes
    assert (
        dict(zip(measured["class"], measured["mapped_ha"], strict=True)).items()
        >= {name: pytest.approx(hectares(local)[name]) for name in local["classes"]}.items()
    )


def test_a_reference_sample_is_read_from_the_servers_map(place, tmp_path):
    rows, columns = np.random.default_rng(0).integers(-2, 50, (2, 150))
    lon, lat = place.simulation.lonlat(columns, rows)
    truth = CLASSES[place.simulation.classes[rows.clip(0, 47), (columns + 1).clip(0, 47)]]
    pd.DataFrame({"lon": lon, "lat": lat, "label": truth}).to_csv(tmp_path / "reference.csv", index=False)
    more = {"areas.reference": tmp_path / "reference.csv", "areas.sampling": "simple"}
    remote, local = place.run(tmp_path / "remote", more), place.run(tmp_path / "local", more, local=True)
    assert remote["areas"]["estimate"] == pytest.approx(local["areas"]["estimate"])
    assert remote["areas"]["estimate"]["unused"] > 0
    assert_same_table(tmp_path / "remote/areas.csv", tmp_path / "local/areas.csv")


def test_a_download_goes_on_from_its_last_tile(place, server, tmp_path):
    more = {"export": "download", "earthengine.tile_size": 24, "earthengine.concurrency": 1, "earthengine.retries": 0}

    def is_map(request):
        return request.method == "image:computePixels" and b"scratch_classified" in request.body

    server.fail("image:computePixels", "503", None, after=3, when=is_map)
    with pytest.raises(ServiceError, match="HTTP 503"):
        place.run(tmp_path / "remote", more)
    assert not (tmp_path / "remote/map.tif").exists()
    server.faults.clear()
    server.requests.clear()
    summary = place.run(tmp_path / "remote", more)
    assert (sum(map(is_map, server.requests)), summary["map"]["destination"]) == (1, "local")
    assert (steps(server), server.assets()) == (["composites", "classified"], [])
    place.run(tmp_path / "local", local=True)
    for name in ("map.tif", "clear_days.tif"):
        np.testing.assert_array_equal(read(tmp_path / "remote" / name), read(tmp_path / "local" / name))


def test_herault_has_the_same_minimum_distance_map_and_areas(data, tmp_path):
    site = data / "france-herault-2018"
    flags = {"samples": str(site / "reference_data/france_data_2018.shp"), "label": "EC_hcat_n", "classifier": "mdc"}
    flags |= {"boundary": str(site / "AOI/AOI.geojson"), "dates": ["2018-01-28", "2018-04-18", "2018-10-05"]}
    flags |= {"selection.method": "none", "features.textures": ["contrast"], "features.indices": ["NDVI", "CIre"]}
    flags |= {"sample_file.pixels_per_field": 8}
    local = run(load_config(flags=flags | {"imagery": str(site / "eodata"), "out": str(tmp_path / "local")})).as_json()
    with StandIn([site / "eodata"]) as server:
        more = on_server(server, "COPERNICUS/S2_SR_HARMONIZED") | {"out": str(tmp_path / "remote")}
        remote = run(load_config(flags=flags | more)).as_json()
        np.testing.assert_array_equal(read(*exported(server)), read(tmp_path / "local/map.tif"))
    assert hectares(remote) == pytest.approx(hectares(local), rel=1e-6)
    assert remote["accuracy"]["matrix"] == local["accuracy"]["matrix"]


def test_predict_repeats_the_map_and_adopts_a_local_forest(place, server, tmp_path):
    forest = {"classifier": "rf", "parameters.n_estimators": 9}
    place.run(tmp_path / "remote", forest)
    place.run(tmp_path / "local", forest, local=True)

    def applied(model, out, more=None, local=False):
        config = load_config(flags=place.flags(more, local) | {"out": tmp_path / out})
        return predict(tmp_path / model, config, TODAY).as_json()

    again = applied("remote", "again", {"earthengine.also_export": ["unfamiliar", "samples"]})
    first, second, unfamiliar = map(read, exported(server))
    np.testing.assert_array_equal(first, second)
    assert not any("trained again" in note for note in again["notes"])
    here = applied("remote", "here", local=True)
    assert again["unfamiliar_ha"] == pytest.approx(here["unfamiliar_ha"], rel=1e-6) != 0
    np.testing.assert_array_equal(unfamiliar, read(tmp_path / "here/unfamiliar.tif"))
    assert any("trained again on Earth Engine" in note for note in applied("local", "adopted")["notes"])


def test_samples_and_boundary_may_be_assets(place, server):
    points = gpd.GeoDataFrame(place.points, geometry=gpd.points_from_xy(place.points.lon, place.points.lat), crs=4326)
    many = pd.concat([points] * 10, ignore_index=True)
    many.loc[3, "geometry"] = None
    server.add_table("projects/p/assets/samples", many)
    server.add_table("projects/p/assets/outline", place.frame([place.outline]))
    assets = {"samples": "projects/p/assets/samples", "boundary": "projects/p/assets/outline"}
    checked = cropmap.check(**place.flags(assets))
    rejected = checked.located.rejected
    assert rejected.loc[rejected["reason"].map(str).str.contains("missing"), "row"].tolist() == [4]
    assert checked.samples_read == len(many) > 1000
    assert checked.imagery.region.hausdorff_distance(opened(place.flags())[0].region) < 0.01
    with pytest.raises(InputError, match="boundary: projects/p/assets/typo is neither a file nor"):
        opened(place.flags({"boundary": "projects/p/assets/typo"}))


def test_the_county_is_found_by_its_point_and_checked_by_its_area(place, server):
    flags = place.flags({"boundary": None, "place.point": [float(v) for v in place.simulation.lonlat(20, 20)]})
    server.catalogue.assets.pop(COUNTIES, None)
    with pytest.raises(InputError, match="Give --boundary"):
        opened(flags)
    server.add_table(COUNTIES, place.frame([place.outline, shapely.box(60, 0, 90, 48)], shapeName=["Here", "There"]))
    assert "that of Here" in opened(flags | {"place.area_km2": 0.22})[0].notes[0].en
    with pytest.raises(InputError, match=r"not about 1,570\. Give --boundary"):
        opened(flags | {"place.area_km2": 1570})


@pytest.fixture
def land_cover(place, server, tmp_path):
    values = np.where(np.indices((48, 48)).sum(axis=0) % 17 < 9, 40, 10).astype(np.uint8)
    where = {"crs": place.simulation.crs, "transform": place.simulation.transform}
    server.add_image("ESA/Cover/image", {"Map": values}, **where)
    server.add_image("ESA/Cover/collection", {"Map": values}, collection=True, **where)
    server.add_image("ESA/Cover/binary", {"Map": np.ma.masked_equal(values, 10)}, **where)
    with rasterio.open(tmp_path / "cover.tif", "w", "GTiff", 48, 48, 1, where["crs"], place.transform, "uint8") as file:
        file.write(values, 1)
    return values == 40


def masked_in(place, mask, values=()):
    opened_engine = opened(place.flags(ONE_CLOUDY_DATE | {"mask": str(mask), "map.mask_values": values}))[0]
    return read_window(opened_engine.client, opened_engine.mask.image, 1, opened_engine.grid)[0]


def test_masks_of_every_kind(place, server, land_cover, tmp_path):
    for mask in ("ESA/Cover/image", "ESA/Cover/collection", tmp_path / "cover.tif"):
        np.testing.assert_array_equal(masked_in(place, mask, [40, 50]), land_cover)
    np.testing.assert_array_equal(masked_in(place, "ESA/Cover/binary"), land_cover)
    server.add_table("projects/p/assets/fields", place.frame([shapely.box(0.2, 0.2, 10.2, 5.2)]))
    assert masked_in(place, "projects/p/assets/fields").sum() == 50


def test_masks_that_cannot_be_used_say_what_to_do(place, land_cover, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"several values, such as 10 and 40\. .* map.mask_values=40"):
        masked_in(place, "ESA/Cover/collection")
    monkeypatch.setattr(cropland, "MOST_VERTICES", 50)
    with pytest.raises(InputError, match=r"too detailed .* Upload it"):
        masked_in(place, tmp_path / "cover.tif", [40])


def test_an_intricate_boundary_is_simplified_or_refused(place, monkeypatch):
    circle = shapely.Point(24, 24).buffer(22, quad_segs=10_000)
    flags = place.flags(ONE_CLOUDY_DATE | {"boundary": str(place.write("circle.gpkg", [circle]))})
    simplified = opened(flags)[0]
    assert "moved by up to 0.2 m" in simplified.notes[0].en
    assert simplified.region.area == pytest.approx(circle.area * 100, rel=1e-3)
    monkeypatch.setattr(archive, "MOST_BOUNDARY_VERTICES", 6)
    with pytest.raises(InputError, match="even when simplified by half a pixel"):
        opened(flags)
