"""Connected components, with the service's caps on their size."""

from functools import partial

import numpy as np
from skimage.measure import label

from ..compute import evaluate
from ..errors import MAX_COMPONENT_SIZE, NotModelled, require
from ..model import Band, Node
from ..pixeltypes import DOUBLE, INT64, integers
from ..projection import Pixels
from ..registry import algorithm


def _label(band, pixels, connectivity, limit, measure):
    """A window around the pixels, its labels (0 where masked), the pixels' own labels, and their `measure`.

    The margin grows until every component that reaches the edge is already known to be over the limit.
    """
    if not pixels.size:
        return pixels, pixels.cols, pixels.cols, pixels.cols
    margin = 8
    while True:
        left, top = pixels.cols.min() - margin, pixels.rows.min() - margin
        width, height = pixels.cols.max() + margin + 1 - left, pixels.rows.max() + margin + 1 - top
        window = Pixels.window(pixels.projection, left, top, width, height)
        ((values, mask),) = evaluate([band], window)
        codes = np.where(mask, np.unique(values, return_inverse=True)[1] + 1, 0)
        labels = label(codes.reshape(height, width), connectivity=connectivity)
        edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        own = labels[pixels.rows - top, pixels.cols - left]
        sizes = measure(labels.ravel(), window)[own]
        if not (np.isin(own, edge) & (own > 0) & (sizes <= limit)).any():
            return window, labels.ravel(), own, sizes
        margin *= 4


def _lowest(labels, values):
    lowest = np.full(labels.max(initial=0) + 1, INT64.high)
    np.minimum.at(lowest, labels, values)
    return lowest


def _longest_side(labels, window):
    return np.max([1 - _lowest(labels, -each) - _lowest(labels, each) for each in (window.cols, window.rows)], axis=0)


def _margin(limit):
    """A component may stretch its whole size limit from a tile, on any side."""
    return lambda _: (2 * (limit - 1),) * 2


def _check(band, limit):
    require(0 < limit <= MAX_COMPONENT_SIZE, f"maxSize must be between 1 and {MAX_COMPONENT_SIZE}.")
    require(band.type.integer, "Segment size calculation on floating point bands is not supported.")


@algorithm("Image.connectedPixelCount")
def connected_pixel_count(image, limit, eight):
    def run(band, pixels):
        *_, own, sizes = _label(band, pixels, 1 + eight, limit, lambda labels, _: np.bincount(labels))
        return np.minimum(sizes, limit), own > 0

    for band in image.bands:
        _check(band, limit)
    bands = [Band(b.name, integers(0, limit), Node(partial(run, b), reads=[b.node]), b.projection) for b in image.bands]
    return image.computed(bands).reaching(_margin(limit))


@algorithm("Image.connectedComponents")
def connected_components(image, kernel, limit):
    band, offsets = image.first, set(kernel.cells()[0]) - {(0, 0)}
    _check(band, limit)
    if len(offsets) not in (4, 8) or np.abs(list(offsets)).max() > 1 or (0, 1) not in offsets:
        raise NotModelled("connectedness other than a plus or a square of radius 1")

    def run(pixels):
        window, labels, own, sides = _label(band, pixels, len(offsets) // 4, limit, _longest_side)
        return _lowest(labels, (window.rows << 32) + window.cols)[own], (own > 0) & (sides <= limit)

    labels = Band("labels", INT64, Node(run, reads=[band.node]), band.projection)
    return image.with_bands([labels, *image.bands]).reaching(_margin(limit))


@algorithm("Image.reduceConnectedComponents")
def reduce_connected_components(image, reducer, name, limit):
    marker = image.select([name])[0] if name else image.first
    _check(marker, limit)
    if len(reducer.single()) != 1 or not reducer.outputs[0].type:
        raise NotModelled("reduceConnectedComponents without exactly one numeric output")

    def run(band, pixels):
        window, labels, own, sides = _label(marker, pixels, 2, limit, _longest_side)
        ((values, mask),) = evaluate([band], window)
        order, results = np.argsort(labels, kind="stable"), np.full(labels.max(initial=0) + 1, np.nan)
        ends = np.cumsum(np.bincount(labels))
        for each in np.unique(own[(own > 0) & (sides <= limit)]):
            members = order[ends[each - 1] : ends[each]]
            results[each] = reducer.outputs[0].column(values[members], mask[members])
        return results[own], ~np.isnan(results[own])

    return image.computed(
        Band(b.name, DOUBLE, Node(partial(run, b), reads=[b.node, marker.node]), b.projection)
        for b in image.bands
        if b is not marker
    ).reaching(_margin(limit))
