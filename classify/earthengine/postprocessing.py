"""`classify.postprocessing` on Earth Engine. Each step works on the pixels that are asked for, so pin the results."""

import ee

from classify.earthengine.base import one_hot, position_of_greatest
from classify.postprocessing import MARGIN, PostProcessing


def smoothed(
    post: PostProcessing, probabilities: ee.Image, guides: ee.Image, seen: ee.Image, counts: tuple[int, int]
) -> ee.Image:
    """Class probabilities after the smoothing of `post`, which stops at edges in the `guides`.

    `counts` are the numbers of bands in `probabilities` and in `guides`. `seen` is 1 or 0 everywhere.
    """
    classes, layers = ([f"{letter}{band}" for band in range(count)] for letter, count in zip("pg", counts, strict=True))
    for step in post.steps:
        side, offsets = 2 * step + 1, (-step, 0, step)
        cells = [[int(row % step == column % step == 0) for column in range(side)] for row in range(side)]
        stack = ee.Image.cat([probabilities, guides, seen]).toFloat().rename([*classes, *layers, "seen"])
        # One neighbourhood operation computes its input once, where nine shifted images would each do so.
        around = stack.neighborhoodToBands(ee.Kernel.fixed(side, side, cells, step, step))
        sums, total = ee.Image.constant(0).toFloat(), ee.Image.constant(0).toFloat()
        for place in (f"{x}_{y}" for y in offsets for x in offsets):
            there, chances, counted = (
                around.select([f"{name}_{place}" for name in names]) for names in (layers, classes, ["seen"])
            )
            weight = counted.divide(there.subtract(guides).pow(2).reduce(ee.Reducer.sum()).add(1).pow(2))
            sums, total = chances.multiply(weight).add(sums), total.add(weight)
        probabilities = sums.divide(total).toFloat()
    return probabilities


def without_small_clumps(post: PostProcessing, labels: ee.Image, seen: ee.Image, classes: int) -> ee.Image:
    """`labels`, from 0 to `classes` - 1, with clumps under the minimum mapping unit given to their neighbours."""
    if not post.growth_rounds:
        return labels
    sizes = labels.toInt().updateMask(seen).connectedPixelCount(post.minimum_pixels, True)
    small = sizes.lt(post.minimum_pixels).unmask(0, False)
    is_set = seen.And(small.Not())
    for _ in range(post.growth_rounds):
        votes = one_hot(labels, classes).multiply(is_set).convolve(ee.Kernel.square(1, "pixels", False))
        reached = small.And(is_set.Not()).And(votes.reduce(ee.Reducer.max()).gt(0))
        labels, is_set = labels.where(reached, position_of_greatest(votes)), is_set.Or(reached)
    return labels


def confidence(post: PostProcessing, labels: ee.Image, probabilities: ee.Image, classes: int) -> ee.Image:
    """The chance in per cent, from 1 to 100, that each pixel's label is right. `probabilities` has `classes` bands."""
    assert post.calibration is not None
    slope, intercept = post.calibration
    chance = probabilities.multiply(one_hot(labels, classes)).reduce(ee.Reducer.sum()).clamp(MARGIN, 1 - MARGIN)
    against = chance.divide(chance.multiply(-1).add(1)).log().multiply(-slope).subtract(intercept).exp()
    return ee.Image.constant(100).divide(against.add(1)).add(0.5).floor().clamp(1, 100)
