"""The two ways in which a request gets an image's pixels. Both hold it to the tile cap, and charge for it."""

from .compute import evaluate
from .meter import Work, charge
from .tiles import TILE, check_tile


def on_grid(image, grid, export_tile=None):
    """(values, mask) for each band. An export computes whole tiles, and a download no more than its window."""
    pixels = grid.pixels()
    tile = (export_tile,) * 2 if export_tile else (min(TILE, grid.width), min(TILE, grid.height))
    check_tile(image, pixels, *tile)
    charge(image.bands, Work.on_grid(grid, export_tile or TILE, bool(export_tile)))
    return evaluate(image.bands, pixels)


def at_places(image, pixels, owners, bands=None):
    """The same for the pixels of points or regions, which `owners` tells apart."""
    bands = bands or image.bands
    if pixels.size:
        check_tile(image, pixels)
        charge(bands, Work.at_places(pixels, owners, TILE))
    return evaluate(bands, pixels)
