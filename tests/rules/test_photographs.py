import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from PIL import Image

from features.errors import InputError
from features.local.windows import Block
from pipeline.config.rules import RuleSettings
from pipeline.rules.photograph import COLOURS, Photograph
from tests.rules.town import CRS, TRANSFORM, read, write

WORLD_FILE = "0.5\n0\n0\n-0.5\n500000.25\n3547999.75\n"


def loaded(path, **settings):
    photograph = Photograph(path, RuleSettings(**settings))
    photograph.load()
    patch = photograph.read(Block(0, 0, *photograph.grid.shape), COLOURS)
    return np.array([patch.layers[name] for name in COLOURS]), patch.valid


def picture(town, name, **options):
    Image.fromarray(np.moveaxis(town.rgb, 0, -1)).save(town.folder / name, **options)
    return town.folder / name


@pytest.mark.parametrize(
    "widen",
    [
        lambda rgb: rgb.astype(np.uint16),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: rgb.astype(np.uint16) << 8,
        lambda rgb: np.rint(rgb / 255 * 4095).astype(np.int16),
        lambda rgb: (rgb / 255).astype(np.float32),
    ],
)
def test_any_bit_depth_reads_as_eight(town, widen):
    assert np.array_equal(loaded(write(town.folder / "deep.tif", widen(town.rgb)))[0], town.rgb)


def test_white_can_be_stated(town):
    path = write(town.folder / "dim.png", town.rgb.astype(np.uint16) * 16)
    assert np.array_equal(loaded(path, white=65535)[0], town.rgb // 16)


def test_alpha_and_no_data_but_not_one_dark_band(town):
    seen = np.indices(town.truth.shape)[1] > 30
    rgba = np.concatenate([town.rgb, 255 * seen[None].astype(np.uint8)])
    town.rgb[0, 50, 50] = 0
    for path in (
        write(town.folder / "a.png", rgba),
        write(town.folder / "b.tif", rgba.astype(np.uint16) * 257, photometric="RGB", alpha="YES"),
        write(town.folder / "c.tif", town.rgb * seen, nodata=0),
        write(town.folder / "d.tif", np.where(seen, town.rgb, np.nan)),
    ):
        assert np.array_equal(loaded(path)[1], seen), path.name
    town.run(town.folder / "a.png")
    assert np.array_equal(town.map, town.truth * seen)


def test_grey_palette_and_reordered_bands(town):
    assert np.array_equal(loaded(write(town.folder / "grey.tif", town.rgb[1]))[0], town.rgb[[1, 1, 1]])
    few = Image.open(picture(town, "few.png")).quantize(16)
    few.save(town.folder / "few.png")
    assert np.array_equal(loaded(town.folder / "few.png")[0], np.moveaxis(np.array(few.convert("RGB")), -1, 0))
    with rasterio.open(write(town.folder / "bgr.tif", town.rgb[::-1]), "r+") as file:
        file.descriptions = "Blue", "Green", "Red"
    assert np.array_equal(loaded(town.folder / "bgr.tif")[0], town.rgb)


def test_a_geotiff_gives_true_hectares(town):
    summary = town.run()
    assert np.array_equal(town.map, town.truth)
    assert summary["classes"] == {"road": 1, "building": 2, "other": 3}
    expected = np.bincount(town.truth.ravel())[1:] * (0.5 / 0.9996) ** 2 / 10_000
    assert pd.read_csv(town.out / "areas.csv")["mapped_ha"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_without_a_scale_there_are_no_hectares(town):
    path = picture(town, "plain.jpg", quality=100, subsampling=0)
    assert town.run(path)["region_ha"] is None
    assert list(pd.read_csv(town.out / "areas.csv")) == ["class", "pixels", "share"]
    assert np.array_equal(town.map, town.truth)
    assert town.run(path, pixel_size=2)["region_ha"] == pytest.approx(town.truth.size * 4 / 10_000)


def test_a_world_file_places_the_map_and_a_prj_gives_its_units(town):
    path = picture(town, "placed.png")
    path.with_suffix(".pgw").write_text(WORLD_FILE)
    assert town.run(path)["region_ha"] is None
    with rasterio.open(town.out / "map.tif") as written:
        assert written.transform == TRANSFORM
    assert Photograph(path, RuleSettings(crs=CRS)).pixel_size == pytest.approx((0.5, 0.5), rel=1e-3)
    path.with_suffix(".prj").write_text(pyproj.CRS(CRS).to_wkt("WKT1_ESRI"))
    assert Photograph(path, RuleSettings()).grid.crs.epsg == 32650


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.tif"])
def test_a_cut_file_is_refused_and_earlier_results_stay(town, name):
    town.run()
    path = picture(town, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="damaged or cut short"):
        town.run(path)
    assert np.array_equal(read(town.out / "map.tif"), town.truth)


def test_other_formats_never_reach_gdal(town):
    (town.folder / "a.tif").write_text("<VRTDataset/>")
    with pytest.raises(InputError, match="not a GeoTIFF"):
        town.run(town.folder / "a.tif")
