"""Each product's own flag for snow, by its documented value."""

import numpy as np
import pytest

from tests.scenes.making import LOSSLESS, fields, only, whole, write, write_safe

SNOW = np.zeros((24, 30), bool)
SNOW[4:10, 6:14] = True
S30 = "HLS.S30.T50SNA.2022071T025551.v2.0.{}.tif"


def write_bands(folder, pattern, bands, mask, clear, snow):
    for band, pixels in zip(bands, fields()[[0, 2, 7]], strict=True):
        write(folder / pattern.format(band), pixels)
    write(folder / pattern.format(mask), np.where(SNOW, snow, clear).astype(np.uint16))


@pytest.mark.parametrize(
    ("pattern", "bands", "mask", "clear", "snow"),
    [
        ("S2_20220312_{}.tif", ("B02", "B04", "B8A"), "SCL", 4, 11),
        ("LC08_20220312_{}.tif", ("SR_B2", "SR_B4", "SR_B5"), "QA_PIXEL", 21824, 30048),
        ("LC08_20180312_{}.tif", ("B2", "B4", "B5"), "BQA", 2720, 3744),
        (S30, ("B02", "B04", "B8A"), "Fmask", 0b1110_0000, 0b0101_0000),
    ],
)
def test_snow_is_masked(tmp_path, pattern, bands, mask, clear, snow):
    write_bands(tmp_path, pattern, bands, mask, clear, snow)
    scene = only(tmp_path)
    assert scene.cloud_source == mask
    np.testing.assert_array_equal(whole(scene).cloudy(), SNOW)


def test_an_fmask_of_classes_is_not_read_as_bits(tmp_path):
    write_bands(tmp_path, "S2_20220312_{}.tif", ("B02", "B04", "B8A"), "fmask", 1, 5)
    assert not whole(only(tmp_path)).cloudy().any()


def test_the_third_band_of_msk_classi(tmp_path):
    root = write_safe(tmp_path, fields(), level="1C")
    flags = np.array([0 * SNOW, 0 * SNOW, SNOW], np.uint8)
    write(next(root.glob("GRANULE/*")) / "QI_DATA" / "MSK_CLASSI_B00.jp2", flags, **LOSSLESS)
    np.testing.assert_array_equal(whole(only(root)).cloudy(), SNOW)


def test_a_snow_band_alone_leaves_cloud_to_the_spectral_test(tmp_path):
    pixels = fields()[[0, 2, 7]]
    pixels[:, -2:] = 5000
    write(tmp_path / "S2_20240312.tif", np.vstack([pixels, [SNOW]]), ("B2", "B4", "B8A", "MSK_CLASSI_SNOW_ICE"))
    np.testing.assert_array_equal(whole(only(tmp_path)).cloudy(), SNOW | (pixels[0] == 5000))
