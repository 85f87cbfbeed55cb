"""The cap on one tile of any image that a request computes."""

from dataclasses import dataclass, replace
from math import prod

from .compute import evaluate
from .errors import MAX_TILE_BYTES, ServiceError
from .model import Collection, Image
from .projection import Pixels, Projection

TILE = 256
MIB = 1024**2


@dataclass(frozen=True, eq=False)
class Origin:
    """How an image was computed. An image that was only loaded has none."""

    bands: list
    inputs: list  # The origins of the images that it was computed from.
    reach: object  # From a projection to the (columns, rows) that its inputs' tiles gain, or None.
    projection: Projection | None  # The one that it forces on its inputs.


def traced(result, arguments):
    """An algorithm's result, which knows its origin if it is a newly computed image."""
    if not isinstance(result, Image):
        return result
    given = [each for value in arguments for each in (value.elements if isinstance(value, Collection) else [value])]
    images = [each for each in given if isinstance(each, Image)]
    if any(each.bands is result.bands for each in images):
        return result
    # Selecting or renaming keeps the steps of an earlier `reproject`, which is then the one that forces.
    fresh = result.bands and images and images[0].bands and result.first.node.inputs == [images[0].first.node]
    forced = result.first.node.forces if fresh else None
    origin = Origin(result.bands, [each.origin for each in images if each.origin], result.reach, forced)
    return replace(result, origin=origin, reach=None)


def _widest_tiles(root, width, height, projection):
    """For each origin that the root depends on, the largest (width, height) at which it is needed."""
    tiles, stack = {}, [(root, width, height, projection)]
    while stack:
        origin, width, height, projection = stack.pop()
        if width * height > prod(tiles.get(origin, (0,))):
            tiles[origin] = width, height
            across, down = origin.reach(projection) if origin.reach else (0, 0)
            stack += [(each, width + across, height + down, origin.projection or projection) for each in origin.inputs]
    return tiles


def check_tile(image, pixels, width=TILE, height=TILE):
    """Fail if the image, or any that it is computed from, is too large for one tile."""
    if not image.origin or not pixels.size:
        return
    tiles = _widest_tiles(image.origin, width, height, pixels.projection)
    tiles = {origin: tile for origin, tile in tiles.items() if not all(band.node.constant for band in origin.bands)}
    # The length of an array shows only in its values, so one pixel is computed.
    arrays = {band.node: band for origin in tiles for band in origin.bands if band.type.dimensions}
    results = evaluate(arrays.values(), Pixels(pixels.projection, pixels.cols[:1], pixels.rows[:1]))
    lengths = {node: values.size for node, (values, _) in zip(arrays, results, strict=True)}
    for origin, tile in tiles.items():
        size = prod(tile) * sum(lengths.get(band.node, 1) * band.type.storage.itemsize for band in origin.bands)
        if size > MAX_TILE_BYTES:
            count = sum(lengths.get(band.node, 1) for band in origin.bands)
            raise ServiceError(
                f"Output of image computation is too large ({count} bands for {prod(tile)} pixels = "
                f"{size / MIB:.1f} MiB > {MAX_TILE_BYTES / MIB:.1f} MiB).\n"
                "If this is a reduction, try specifying a larger 'tileScale' parameter."
            )
