import ee
import numpy as np
import pytest

from tests.standin.helpers import PINNED, ROOT, box, finish, pixels, point, to_asset

pytestmark = [pytest.mark.earthengine, pytest.mark.usefixtures("server")]


@pytest.fixture
def wide(upload):
    """A computed float32 image with so many bands."""
    return lambda count: upload(a=np.float32([[1, 2], [3, 4]])).multiply(ee.Image.constant([1] * count))


def sampled(image, **options):
    return image.sampleRegions(ee.FeatureCollection(point(0, 0)), scale=10, **options).size().getInfo()


def test_the_cap_is_320_floats_or_160_doubles_whatever_the_tile_scale(wide):
    assert sampled(wide(320)) == sampled(wide(160).toDouble()) == 1
    with pytest.raises(ee.EEException, match=r"too large \(321 bands for 65536 pixels = 80.2 MiB > 80.0 MiB\)"):
        sampled(wide(321), tileScale=16)
    with pytest.raises(ee.EEException, match=r"161 bands for 65536 pixels = 80\.5 MiB"):
        sampled(wide(161).toDouble().select(0))


def test_arrays_count_by_their_length(wide):
    column = wide(2).toArray().toArray(1)

    def total(length):
        weights = ee.Image(ee.Array([[0.1, 0.2]] * length))
        return weights.matrixMultiply(column).arrayReduce(ee.Reducer.sum(), [0]).arrayGet([0, 0])

    assert sampled(total(160)) == 1
    with pytest.raises(ee.EEException, match="161 bands for 65536 pixels"):
        sampled(total(161))


@pytest.mark.parametrize(
    ("operation", "side"),
    [
        (lambda image: image.focalMean(1, "square", "pixels", 2), 260),
        (lambda image: image.convolve(ee.Kernel.square(30, "meters")), 262),
        (lambda image: image.neighborhoodToBands(ee.Kernel.square(1)).select(0).toByte().glcmTexture(2), 262),
        (lambda image: image.toByte().connectedPixelCount(5), 264),
    ],
)
def test_neighbourhoods_widen_their_inputs(wide, operation, side):
    with pytest.raises(ee.EEException, match=f"320 bands for {side**2} pixels"):
        sampled(operation(wide(320).select(0)))


def test_blocks_do_not_show_in_the_result(upload):
    """Enough pixels and neighbours to be halved several times, and an edge that makes some masks weights."""
    values = np.random.default_rng(0).random((200, 200))
    image = upload(a=values).toArray().arrayGet([0]).neighborhoodToBands(ee.Kernel.square(1)).select("array_1_0")
    clipped = image.clip(box(-9, -9, 198.5, 209))
    found = pixels(clipped.addBands(clipped.mask().rename("mask")), 199, 200)
    np.testing.assert_array_equal(found["array_1_0"], values[:, 1:])
    assert (found["mask"] == [1] * 198 + [0.5]).all()


def test_a_small_window_is_its_own_tile(wide):
    assert pixels(wide(400), 20, 20).shape == (20, 20)
    with pytest.raises(ee.EEException, match="400 bands for 65536 pixels"):
        pixels(wide(400).select(0), 300, 300)


def test_an_export_fails_until_its_tiles_are_smaller(server, wide):
    assert "400 bands for 65536 pixels" in to_asset(server, wide(400), "wide", 2, 2)["error_message"]
    assert to_asset(server, wide(400), "wide", 2, 2, shardSize=128)["state"] == "COMPLETED"
    for size, state in ((256, "FAILED"), (128, "COMPLETED")):
        task = ee.batch.Export.image.toDrive(wide(400), region=box(0, 0, 2, 2), shardSize=size, **PINNED)
        assert finish(server, task)["state"] == state
    stored = ee.Image(ROOT + "wide")
    assert sampled(stored) == sampled(stored.select(0).add(1)) == 1
    with pytest.raises(ee.EEException, match="400 bands"):
        sampled(stored.toFloat())


def test_an_image_whose_pixels_are_not_used_is_free(wide):
    assert sampled(wide(1).add(wide(400).bandNames().size())) == 1
