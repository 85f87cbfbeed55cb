import json

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from rasterio.features import shapes
from sklearn.metrics import cohen_kappa_score

from features.errors import InputError
from features.local.windows import Block
from pipeline.rules.files import read_rules
from pipeline.rules.holdout import Holdout
from pipeline.rules.photograph import Photograph
from pipeline.rules.reference import read_reference
from tests.rules.town import BUILDING, CRS, OTHER, ROAD, TRANSFORM, write

NAMES = np.array(["", "road", "building", "other"])


def opened(town, path, image=None, **settings):
    config = town.config(image, **settings)
    return read_reference(path, Photograph(config.rules.image, config.rules).grid, read_rules(town.rules).tree, config)


def labels(town, path, image=None, **settings):
    return opened(town, path, image, **settings).read(Block(0, 0, *town.truth.shape))


def polygons(codes, transform=TRANSFORM, names=NAMES):
    found = list(shapes(codes, codes > 0, transform=transform))
    geometries = [shapely.geometry.shape(shape) for shape, _ in found]
    return gpd.GeoDataFrame({"class": [names[int(code)] for _, code in found]}, geometry=geometries, crs=CRS)


def saved(town, frame):
    frame.to_file(town.folder / "labels.gpkg")
    return town.folder / "labels.gpkg"


def test_kappas_agree_with_scikit_learn_where_the_reference_has_data(town):
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(town.truth.shape) < 0.3, rng.integers(0, 4, town.truth.shape), town.truth)
    accuracy = town.run(reference=write(town.folder / "labels.tif", noisy.astype(np.uint8)))["accuracy"]
    truth, mapped = noisy[noisy > 0], town.map[noisy > 0]
    assert accuracy["kappa"] == pytest.approx(cohen_kappa_score(truth, mapped))
    assert accuracy["class_kappa"]["road"] == pytest.approx(cohen_kappa_score(truth == ROAD, mapped == ROAD))
    assert accuracy["matrix"][0][1] == ((mapped == ROAD) & (truth == BUILDING)).sum()


def test_a_mask_of_one_class_does_not_count_roads_as_errors(town):
    mask = 255 * (town.truth == BUILDING).astype(np.uint8)
    accuracy = town.run(reference=write(town.folder / "buildings.tif", mask))["accuracy"]
    assert (accuracy["classes"], accuracy["kappa"]) == (["building", "other"], 1)
    unnamed = write(town.folder / "truth.tif", mask)
    with pytest.raises(InputError, match="Say which is which"):
        labels(town, unnamed)
    assert np.array_equal(labels(town, unnamed, legend="building=255"), np.where(mask, BUILDING, OTHER))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colours_are_named_in_the_legend(town, mode):
    town.truth[:9, :9] = 0
    colours = np.array([(155, 155, 155), (110, 193, 228), (60, 16, 152), (132, 41, 246)], np.uint8)
    path = town.folder / "mask.png"
    Image.fromarray(colours[town.truth]).quantize(4).convert(mode).save(path)
    assert np.array_equal(labels(town, path, legend="road=#6ec1e4,building=3C1098,ignore=9B9B9B"), town.truth)
    with pytest.raises(InputError, match="3C1098"):
        labels(town, path)


def test_a_raster_of_part_of_the_image_at_another_resolution_and_crs(town):
    finer = town.truth[10:60, 20:].repeat(2, 0).repeat(2, 1)
    shifted = "+proj=tmerc +lon_0=117 +k=0.9996 +x_0=0 +datum=WGS84"
    transform = Affine.translation(-500_000, 0) @ TRANSFORM @ Affine.translation(20, 10) @ Affine.scale(0.5)
    expected = np.zeros_like(town.truth)
    expected[10:60, 20:] = np.where(town.truth == BUILDING, BUILDING, OTHER)[10:60, 20:]
    path = write(town.folder / "buildings.tif", (finer == BUILDING).astype(np.uint8), shifted, transform)
    assert np.array_equal(labels(town, path), expected)


def test_an_earlier_map_is_read_by_its_class_names(town):
    town.run()
    town.rules.write_text('[classes]\nother = "#000000"\n' + town.rules.read_text("utf-8"))
    assert np.array_equal(labels(town, town.out / "map.tif"), town.truth % 3 + 1)


def test_polygons_in_degrees_with_names_as_people_type_them(town):
    town.truth[:, 70:] = 0
    frame = polygons(town.truth, names=["", " Road", "BUILDINGS", "grass"]).to_crs(4326)
    assert np.array_equal(labels(town, saved(town, frame)), town.truth)
    with pytest.raises(InputError, match='"bulding", and the rules have "building"'):
        labels(town, saved(town, frame.replace("BUILDINGS", "bulding")))


def test_footprints_alone_are_complete_within_their_bounds(town):
    footprints = (town.truth == BUILDING) * np.uint8(BUILDING)
    footprints[:, 60:] = 0
    expected = np.zeros_like(footprints)
    expected[6:, 5:60] = np.where(footprints, BUILDING, OTHER)[6:, 5:60]
    path = saved(town, polygons(footprints))
    assert np.array_equal(labels(town, path), expected)
    with pytest.raises(InputError, match="needs a second class"):
        labels(town, path, complete=False)


@pytest.mark.parametrize("downwards", [1, -1])
def test_pixel_coordinates_on_a_photograph_that_is_not_placed(town, downwards):
    image = write(town.folder / "plain.png", town.rgb, None, None)
    frame = polygons(town.truth, TRANSFORM)
    frame.geometry = frame.affine_transform((Affine.scale(1, downwards) @ ~TRANSFORM).to_shapely())
    (town.folder / "drawn.geojson").write_text(json.dumps(frame.__geo_interface__))
    assert np.array_equal(labels(town, town.folder / "drawn.geojson", image), town.truth)


def test_a_reference_that_does_not_fit_is_refused(town):
    with pytest.raises(InputError, match="labels no pixel"):
        labels(town, saved(town, polygons(town.truth, Affine.translation(9000, 0) @ TRANSFORM)))
    with pytest.raises(InputError, match="same size"):
        labels(town, write(town.folder / "half.png", town.truth[:, :60], None, None))
    with pytest.raises(InputError, match="not a map of classes"):
        labels(town, town.image)


def test_the_holdout_parts_the_reference_and_keeps_small_shapes_whole(town):
    holdout = Holdout(opened(town, saved(town, polygons(town.truth))), 0.3, 0)
    whole = Block(0, 0, *town.truth.shape)
    fitted, withheld = holdout.fitted(whole), holdout.withheld(whole)
    assert np.array_equal(fitted + withheld, town.truth)
    assert all(0.15 < (withheld == code).sum() / (town.truth == code).sum() < 0.45 for code in (1, 2, 3))
    by_house = (withheld == BUILDING).reshape(8, 12, 12, 10).sum(axis=(1, 3))
    assert set(by_house.ravel()) == {0, 30}


@pytest.mark.parametrize("kind", ["palette", "nodata", "float", "colours"])
def test_any_kind_of_raster_can_be_resampled(town, kind):
    part, place = town.truth[10:60, 20:], TRANSFORM @ Affine.translation(20, 10)
    bands = {"float": part.astype(np.float32), "colours": np.array([part] * 3)}.get(kind, part)
    path = write(town.folder / "labels.tif", bands, CRS, place, nodata=9 if kind == "nodata" else None)
    if kind == "palette":
        with rasterio.open(path, "r+") as file:
            file.write_colormap(1, {1: (9, 9, 0), 2: (200, 0, 0), 3: (0, 99, 0)})
    assert np.array_equal(labels(town, path), np.pad(part, ((10, 36), (20, 0))))


def test_codes_that_contradict_the_file_s_name_are_not_guessed(town):
    with pytest.raises(InputError, match="Say which is which"):
        labels(town, write(town.folder / "buildings.tif", np.where(town.truth == BUILDING, 1, 3).astype(np.uint8)))
