"""Kernels and the operations that use them. They work in the pixels of the request, unless the image is reprojected."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import MAX_KERNEL_SIDE, NotModelled, require
from ..model import derive
from ..pixeltypes import DOUBLE
from ..projection import WGS84
from ..registry import algorithm, table
from .grids import gather
from .reducers import OUTPUTS

SHAPES = {
    "square": lambda x, y, radius: np.ones_like(x * y),
    "circle": lambda x, y, radius: x * x + y * y <= radius * radius,
    "diamond": lambda x, y, radius: abs(x) + abs(y) <= radius,
    "plus": lambda x, y, radius: (x == 0) | (y == 0),
    "cross": lambda x, y, radius: abs(x) == abs(y),
}


@dataclass(frozen=True)
class Kernel:
    build: Callable  # From the pixel size in metres to (weights, focus x, focus y).

    def cells(self, projection=WGS84):
        """The (dx, dy) offsets with a weight, and those weights as a column."""
        weights, x, y = self.build(projection.scale)
        rows, cols = np.nonzero(weights)
        return tuple(zip((cols - x).tolist(), (rows - y).tolist(), strict=True)), weights[rows, cols][:, None]

    def reach(self, projection, times=1):
        down, across = self.build(projection.scale)[0].shape
        return times * (across - 1), times * (down - 1)


def _kernel(shape, x_radius, y_radius, units, normalize, magnitude):
    require(units in ("pixels", "meters"), "Units must be 'pixels' or 'meters'.")
    require(min(x_radius, y_radius) >= 0, "The radius must not be negative.")

    def build(metres):
        across, down = (radius / (metres if units == "meters" else 1) for radius in (x_radius, y_radius))
        require(2 * max(across, down) < MAX_KERNEL_SIDE, f"Kernel is too large: at most {MAX_KERNEL_SIDE} pixels.")
        y, x = np.mgrid[-int(down) : int(down) + 1, -int(across) : int(across) + 1]
        weights = shape(x, y, across).astype(float)
        return weights * magnitude / (weights.sum() if normalize else 1), int(across), int(down)

    return Kernel(build)


def _round_kernel(shape, radius, *options):
    return _kernel(shape, radius, radius, *options)


@algorithm("Kernel.gaussian")
def gaussian(radius, sigma, *options):
    return _round_kernel(lambda x, y, r: np.exp(-(x * x + y * y) / (2 * (sigma * r / radius) ** 2)), radius, *options)


@algorithm("Kernel.fixed")
def fixed(width, height, rows, x, y, normalize):
    require(rows and len({len(row) for row in rows}) == 1, "The rows of weights must have one length.")
    weights = np.array(rows, float)
    down, across = weights.shape
    require(width in (-1, across) and height in (-1, down), "The weights do not match the kernel's width and height.")
    weights /= weights.sum() if normalize else 1
    return Kernel(lambda _: (weights, across // 2 if x < 0 else x, down // 2 if y < 0 else y))


def windowed(name, kind, band, kernel, function):
    """A band of `function(values, masks, weights, centre mask)`, the first two of shape (kernel cells, pixels)."""
    require(not band.type.dimensions, "Array bands are not supported.")

    def move(pixels):
        offsets, weights = kernel.cells(pixels.projection)
        source, index = pixels.around(((0, 0), *offsets))
        return source, (index, weights)

    def run(plan, source):
        index, weights = plan
        values, mask = function(*gather(index[1:], source), weights, source[1][index[0]])
        return np.where(mask, values, 0).astype(kind.dtype), mask

    return derive(name, kind, run, [band], move)


@algorithm("Image.reduceNeighborhood")
def reduce_neighbourhood(image, reducer, kernel, weighting, skip_masked, optimization):
    require(weighting in ("kernel", "mask", "min"), "inputWeight must be one of 'mask', 'kernel' or 'min'.")
    require(optimization in (None, "boxcar", "window"), "optimization must be 'boxcar' or 'window'.")

    def function(output, values, masks, weights, centre):
        weights = masks if weighting == "mask" else weights * (masks > 0)
        result, present = output.stack(values, np.minimum(weights, masks) if weighting == "min" else weights)
        return result, centre if skip_masked else present | output.always

    def kind(output, band):
        return DOUBLE if output.name == "sum" or not output.type else output.type(band.type)

    return image.computed(
        windowed(f"{band.name}_{output.name}", kind(output, band), band, kernel, partial(function, output))
        for band in image.bands
        for output in reducer.single()
    ).reaching(kernel.reach)


def _focal(output, image, radius, shape, units, iterations, kernel):
    """A focal filter also gives a value to masked pixels that have an unmasked neighbour."""
    if not kernel and shape not in SHAPES:
        raise NotModelled(f"the kernel type '{shape}'")
    kernel = kernel or _round_kernel(SHAPES[shape], radius, units, False, 1)

    def function(values, masks, weights, _):
        return output.stack(values, weights * (masks > 0))

    for _ in range(iterations):
        image = image.with_bands(windowed(b.name, output.type(b.type), b, kernel, function) for b in image.bands)
    return image.reaching(partial(kernel.reach, times=iterations))


@algorithm("Image.convolve")
def convolve(image, kernel):
    def function(values, masks, weights, centre):
        return (np.where(masks, values, 0) * weights).sum(0), centre

    return image.with_bands(windowed(band.name, DOUBLE, band, kernel, function) for band in image.bands).reaching(
        kernel.reach
    )


@algorithm("Image.neighborhoodToBands")
def neighbourhood_to_bands(image, kernel):
    offsets, _ = kernel.cells()

    def shifted(band, i):
        name = f"{band.name}_{offsets[i][0]}_{offsets[i][1]}"
        return derive(
            name, band.type, lambda index, source: gather(index[i], source), [band], lambda p: p.around(offsets)
        )

    return image.computed(shifted(band, i) for band in image.bands for i in range(len(offsets))).reaching(kernel.reach)


table("Kernel.", {name: partial(_round_kernel, shape) for name, shape in SHAPES.items()})
table("Kernel.", {"rectangle": partial(_kernel, SHAPES["square"])})
for _name in ("min", "max", "mean", "median", "mode"):
    table("Image.focal", dict.fromkeys((_name.capitalize(), "_" + _name), partial(_focal, OUTPUTS[_name])))
