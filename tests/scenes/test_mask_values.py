"""A mask's values are checked before it is trusted."""

import numpy as np
import pytest

from tests.scenes.making import BANDS, advice, fields, only, refusal, whole, write

PATCH = np.zeros((24, 30), bool)
PATCH[4:10, 6:14] = True
CLOUDY = np.where(PATCH, 5000, fields())


def stack(tmp_path, name, mask, scale=lambda values: values):
    pixels = scale(np.concatenate([CLOUDY, mask[None]]).astype(np.float64)).astype(np.float32)
    return write(tmp_path / "a_20210312.tif", pixels, [*BANDS, name])


@pytest.mark.parametrize(
    ("name", "clear", "cloud"),
    [("SCL", 4, 9), ("QA60", 0, 1024), ("Fmask", 64, 66), ("Fmask", 0, 4), ("Fmask", 1, 2), ("CLM", 0, 1)],
)
@pytest.mark.parametrize("divisor", [1, 10_000])
def test_a_mask_that_was_scaled_with_the_bands(tmp_path, name, clear, cloud, divisor):
    scene = only(stack(tmp_path, name, np.where(PATCH, cloud, clear), lambda values: values / divisor))
    assert scene.haze_limit is None
    np.testing.assert_array_equal(whole(scene).cloudy(), PATCH)


@pytest.mark.parametrize(
    ("name", "values"),
    [("SCL", np.where(PATCH, 9, 4) - 1000), ("SCL", (np.where(PATCH, 9, 4) - 1000) / 10_000),
     ("SCL", np.where(PATCH, 8.5, 4.25)), ("QA_PIXEL", np.where(PATCH, 22280, 21824) * 2.75e-5 - 0.2)],
)  # fmt: skip
def test_a_mask_that_was_offset_or_blended(tmp_path, name, values):
    scene = only(stack(tmp_path, name, values))
    assert scene.cloud_source == name
    np.testing.assert_array_equal(whole(scene).cloudy(), PATCH)


def test_an_scl_that_was_rounded_away_says_nothing(tmp_path):
    assert only(stack(tmp_path, "SCL", 0 * PATCH)).cloud_source == "spectral test"


def test_an_scl_that_holds_something_else(tmp_path):
    path = stack(tmp_path, "SCL", fields()[0] // 3)
    scene = only(path, **advice(refusal(path, "not its classes"), "ignore_masks"))
    np.testing.assert_array_equal(whole(scene).cloudy(), PATCH)


@pytest.mark.parametrize("as_file", [True, False])
def test_a_mask_in_which_1_is_clear(tmp_path, as_file):
    if as_file:
        write(tmp_path / "S2_20210312.tif", CLOUDY.astype(np.uint16), BANDS)
        write(tmp_path / "cloud_20210312.tif", (~PATCH).astype(np.uint8))
    else:
        stack(tmp_path, "cloud_mask", ~PATCH)
    message = refusal(tmp_path, "marks the clear ground")
    np.testing.assert_array_equal(whole(only(tmp_path, **advice(message, "cloud_values"))).cloudy(), PATCH)
    np.testing.assert_array_equal(whole(only(tmp_path, **advice(message, "cloud_threshold"))).cloudy(), ~PATCH)
