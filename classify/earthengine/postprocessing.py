"""`classify.postprocessing` on Earth Engine. Each step works on the pixels that are asked for, so pin the results."""

from functools import reduce

import ee

from classify.earthengine.base import one_hot, position_of_greatest
from classify.postprocessing import MARGIN, PostProcessing
from features.earthengine.client import slices
from features.earthengine.failures import WIDEST_IMAGE
from features.earthengine.literals import stacked

# Each class becomes nine bands.
CLASSES_AT_ONCE = WIDEST_IMAGE // 9


def smoothed(
    post: PostProcessing, probabilities: ee.Image, guides: ee.Image, seen: ee.Image, counts: tuple[int, int]
) -> ee.Image:
    """Class probabilities after the smoothing of `post`, which stops at edges in the `guides`.

    `counts` are the numbers of bands in `probabilities` and in `guides`. `seen` is 1 or 0 everywhere.
    """
    classes, layers = ([f"{letter}{band}" for band in range(count)] for letter, count in zip("pg", counts, strict=True))
    edges, groups = ee.Image.cat([guides, seen]).toFloat().rename([*layers, "seen"]), slices(classes, CLASSES_AT_ONCE)
    probabilities = probabilities.toFloat().rename(classes)
    parts = [probabilities.select(names) for names in groups]
    for step in post.steps:
        side, offsets = 2 * step + 1, (-step, 0, step)
        cells = [[int(row % step == column % step == 0) for column in range(side)] for row in range(side)]
        kernel, weights = ee.Kernel.fixed(side, side, cells, step, step), {}
        # One neighbourhood operation computes its input once, where nine shifted images would each do so.
        around = edges.neighborhoodToBands(kernel)
        for place in (f"{x}_{y}" for y in offsets for x in offsets):
            distance = _at(around, layers, place).subtract(guides).pow(2).reduce(ee.Reducer.sum())
            weights[place] = _at(around, ["seen"], place).divide(distance.add(1).pow(2))
        parts = [_mean(part.neighborhoodToBands(kernel), own, weights) for part, own in zip(parts, groups, strict=True)]
    return stacked(parts)


def _at(around: ee.Image, names: list[str], place: str) -> ee.Image:
    return around.select([f"{name}_{place}" for name in names])


def _mean(around: ee.Image, names: list[str], weights: dict[str, ee.Image]) -> ee.Image:
    terms = [_at(around, names, place).multiply(weight) for place, weight in weights.items()]
    return reduce(ee.Image.add, terms).divide(reduce(ee.Image.add, weights.values())).toFloat().rename(names)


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
