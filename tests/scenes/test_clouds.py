from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import rasterio
from affine import Affine

from features.errors import InputError
from features.scenes import offsets, physics
from features.scenes.survey import Survey, with_spectral_test
from tests.scenes.making import BANDS, ORIGIN, fields, find, only, whole, write

PATCH = np.zeros((24, 30), bool)
PATCH[4:10, 6:14] = True


@pytest.fixture(scope="module", params=["flanders-2018", "france-herault-2018"])
def level_2a(request, data):
    return find(data / request.param).scenes


def classes_of(scene):
    layer = scene.masks[0].layer
    with rasterio.open(layer.source.path) as file:
        classes = file.read(layer.index)
    step = round(scene.grid.width / classes.shape[1])
    return classes.repeat(step, 0).repeat(step, 1)[: scene.grid.height, : scene.grid.width]


@pytest.mark.parametrize(
    ("folder", "masks", "source"),
    [("scenes", None, "spectral test"), ("", None, "mask file"), ("scenes", "cloud", "mask file"),
     ("", "cloud/CLM_*.tif", "mask file")],
)  # fmt: skip
def test_slovenia_s_overcast_scenes(data, folder, masks, source):
    root = data / "slovenia-2015-l1c"
    found = find(root / folder, cloud_masks=masks and str(root / masks))
    assert {(scene.level, scene.cloud_source) for scene in found.scenes} == {("L1C", source)}
    shares = [whole(scene).cloudy().mean() for scene in found.scenes]
    np.testing.assert_allclose(shares, [0, 1, 1, 0, 0], atol=0.01)
    assert any("spectral test" in note.en for note in found.notes) == (source == "spectral test")


def test_the_spectral_test_against_scl(level_2a):
    classes = np.concatenate([classes_of(scene).ravel() for scene in level_2a])
    screened = [with_spectral_test(replace(scene, masks=())) for scene in level_2a]
    cloudy = np.concatenate([whole(scene).cloudy().ravel() for scene in screened])
    shares = {code: round(float(cloudy[classes == code].mean()), 4) for code in (4, 5, 8, 9, 10)}
    assert shares[4] < 0.02 and shares[5] < 0.07 and shares[9] > 0.7, shares


def test_real_scenes_show_their_offset_only_when_they_have_one(level_2a):
    def shifted(offset):
        return [Survey(offsets.with_offset(s, offset)) for s in level_2a if whole(s).cloudy().mean() < 0.3]

    assert not any(offsets.plainly_has_offset(Survey(scene)) for scene in level_2a)
    assert not offsets.holding_offset([Survey(replace(scene, masks=())) for scene in level_2a], offsets.SENTINEL_STEP)
    assert np.mean(list(map(offsets.plainly_has_offset, shifted(1000)))) > 0.8
    assert np.mean([physics.wrong_units(survey) == physics.NEGATIVE for survey in shifted(-1000)]) > 0.9


def test_a_clear_level_1c_tile_passes_the_spectral_test(data):
    scene = only(next((data / "safe-products").glob("*_N0206_*")))
    assert whole(with_spectral_test(replace(scene, masks=()))).cloudy().mean() < 0.005


def with_qa60(path, bits, **options):
    pixels = fields()
    pixels[:, PATCH] = 5000
    return only(write(path, np.concatenate([pixels, bits[None].astype("u2")]), [*BANDS, "QA60"], **options))


@pytest.mark.parametrize("nodata", [None, 0])
def test_an_empty_qa60_in_the_gap_is_no_information(tmp_path, nodata):
    scene = with_qa60(tmp_path / "S2_20220312.tif", 0 * PATCH, nodata=nodata)
    assert scene.cloud_source == "spectral test"
    np.testing.assert_array_equal(whole(scene).cloudy(), PATCH)
    assert with_qa60(tmp_path / "S2_20210312.tif", 0 * PATCH, nodata=nodata).cloud_source == "QA60"


@pytest.mark.parametrize("bit", [10, 11])
def test_qa60(tmp_path, bit):
    scene = with_qa60(tmp_path / "S2_20220312.tif", np.where(PATCH[::-1], 1 << bit, 1))
    assert scene.cloud_source == "QA60"
    np.testing.assert_array_equal(whole(scene).cloudy(), PATCH[::-1])


def test_the_spectral_test_can_be_turned_off(tmp_path):
    found = find(write(tmp_path / "S2_20220312.tif", fields() * 0 + 5000, BANDS), spectral_test=False)
    assert not whole(found.scenes[0]).cloudy().any()
    assert "taken to be clear" in found.notes[0].en


@pytest.mark.parametrize(
    ("name", "clear", "cloud", "settings"),
    [("m", 0, 1, {}), ("m", 0, 255, {}), ("SCL", 4, 9, {}), ("m", 1, 4, {"cloud_values": (2, 4)}),
     ("m", 12, 70, {"cloud_threshold": 40})],
)  # fmt: skip
def test_mask_files_are_matched_by_date_on_any_grid(tmp_path, name, clear, cloud, settings):
    for day in ("0225", "0312"):
        write(tmp_path / f"S2_2022{day}.tif", fields(), BANDS)
    mask = np.where(PATCH[::2, ::2], cloud, clear).astype(np.uint8)
    write(tmp_path / "m" / f"{name}_2022-03-12.tif", mask, transform=ORIGIN @ Affine.scale(2))
    found = find(tmp_path, cloud_masks=str(tmp_path / "m"), **settings)
    assert found.scenes[0].cloud_source == "spectral test"
    np.testing.assert_array_equal(whole(found.scenes[1]).cloudy(), PATCH)
    assert "no cloud-mask file for 2022-02-25" in found.notes[0].en


def test_labels_in_a_folder_that_mentions_cloud_are_not_a_mask(tmp_path):
    write(tmp_path / "cloud study" / "labels.tif", PATCH.astype(np.uint8))
    write(tmp_path / "cloud study" / "S2_20220312.tif", fields(), BANDS)
    assert not whole(only(tmp_path)).cloudy().any()


def test_masks_that_cannot_be_used_are_named(tmp_path):
    scene = write(tmp_path / "S2_20220312.tif", fields(), BANDS)
    masks = {"cloud_masks": str(tmp_path / "m")}
    with pytest.raises(InputError, match="no one-band raster"):
        find(scene, **masks)
    write(tmp_path / "m" / "20220101.tif", PATCH.astype(np.uint8))
    with pytest.raises(InputError, match="has the date and place of a scene"):
        find(scene, **masks)
    write(tmp_path / "m" / "20220312.tif", (fields()[0] % 100).astype(np.uint8))
    with pytest.raises(InputError, match=r"20220312\.tif holds values.*cloud_threshold"):
        find(scene, **masks)
    assert only(scene, cloud_threshold=50, **masks).day == date(2022, 3, 12)
