"""What requests cost, in EECU-hours. README.md says which rates are Google's and which are ours."""

import threading
from collections import Counter
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
import shapely

# Google's: the middle of each published range, for a Sentinel-2 median over 3, 6 and 12 months.
EXPORT_RATES = (0.095, 0.21, 0.315)  # For a million pixels.
POINT_RATES = (0.925, 1.4, 2.7)  # For 1,000 scattered points.
# Ours.
SCENES = (18, 36, 73)  # In those months, at one every five days.
ASSET_RATE, CLASSIFY_RATE = 0.001, 0.005  # For a million pixels.

_payer = ContextVar("payer")


@dataclass(eq=False, kw_only=True)
class Payer:
    """A request or a task, with what it has used."""

    hours: float = 0.0
    classified: int = 0  # Pixels that went through a classifier, counting whole tiles.


class Meter:
    """The total of all requests and tasks."""

    def __init__(self):
        self.hours, self._lock = 0.0, threading.Lock()

    @contextmanager
    def charging(self, payer):
        """Charge what this thread computes to a payer."""
        token = _payer.set(payer)
        try:
            yield
        finally:
            _payer.reset(token)
            with self._lock:
                self.hours += payer.hours


def payer():
    return _payer.get()


@dataclass(frozen=True)
class Work:
    """The tiles that a computation touches."""

    projection: object
    boxes: np.ndarray  # Each tile's outline, in pixels.
    pixels: np.ndarray  # How many of each tile's pixels are computed, or would be without `points`.
    points: np.ndarray | None = None  # For scattered places: how many lie in each tile,
    more: np.ndarray | None = None  # and how many pixels they have besides their first.

    @classmethod
    def on_grid(cls, grid, side, whole):
        """Every tile of a grid. Unless `whole`, those at its edges are cut to it."""
        top, left = (each.ravel() for each in np.mgrid[: grid.height : side, : grid.width : side])
        right, bottom = np.minimum(left + side, grid.width), np.minimum(top + side, grid.height)
        pixels = np.full(len(top), side**2) if whole else (right - left) * (bottom - top)
        return cls(grid.projection, shapely.box(left, top, right, bottom), pixels)

    @classmethod
    def at_places(cls, pixels, owners, side):
        """The tiles that hold pixels, where those of one owner make one place."""
        corners = np.column_stack([pixels.cols, pixels.rows]) // side
        _, first, tile = np.unique((corners[:, 1] << 32) + corners[:, 0], return_index=True, return_inverse=True)
        left, top = corners[first].T * side
        points = np.bincount(np.unique(owners * len(first) + tile) % len(first))
        boxes = shapely.box(left, top, left + side, top + side)
        return cls(pixels.projection, boxes, np.full(len(first), side**2), points, np.bincount(tile) - points)

    def touched(self, geometry):
        """The tiles that share some area with a geometry, as the bits of an integer."""
        shape = geometry.in_pixels(self.projection)
        shapely.prepare(shape)
        inside = shapely.intersects(shape, self.boxes) & ~shapely.touches(shape, self.boxes)
        return int.from_bytes(np.packbits(inside, bitorder="little").tobytes(), "little")

    def flags(self, bits):
        packed = np.frombuffer(bits.to_bytes(len(self.boxes) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=len(self.boxes), bitorder="little").astype(int)


def _needs(roots, work):
    """For each step, the tiles in which it is computed, and its pixels for each one requested."""
    readers, stack = Counter(), list(roots)
    while stack:
        node = stack.pop()
        readers[node] += 1
        if readers[node] == 1:
            stack += node.reads
    readers.subtract(roots)
    needs = dict.fromkeys(roots, ((1 << len(work.boxes)) - 1, 1.0))
    ready, outlines = [node for node in needs if not readers[node]], {}
    while ready:
        node = ready.pop()
        tiles, density = needs[node]
        if outline := node.within or (node.source and node.source.footprint):
            if outline not in outlines:
                outlines[outline] = work.touched(outline)
            tiles &= outlines[outline]
        if node.forces:
            density = (work.projection.scale / node.forces.scale) ** 2
        yield node, tiles, density
        for each in node.reads:
            known = needs.get(each, (0, 0))
            needs[each] = known[0] | tiles, max(known[1], density)
            readers[each] -= 1
            if not readers[each]:
                ready.append(each)


def _rate(scenes, rates):
    """Straight lines from nothing through the published figures, and in proportion beyond the last."""
    return np.interp(scenes, (0, *SCENES), (0, *rates)) * np.maximum(scenes / SCENES[-1], 1)


def charge(bands, work):
    """Charge the current payer for computing bands. An image is read once, however many of its bands are."""
    sources, classified = {}, 0
    for node, tiles, density in _needs([band.node for band in bands], work):
        if node.source:
            known = sources.get(node.source.key, (None, 0, 0))
            sources[node.source.key] = node.source, known[1] | tiles, max(known[2], density)
        elif node.classifies:
            classified += float(work.flags(tiles) @ work.pixels) * density
    scenes, dense, stored = np.zeros((3, len(work.boxes)))
    for source, tiles, density in sources.values():
        read = work.flags(tiles)
        if source.scenes:
            scenes += read * source.scenes
            dense += read * source.scenes * density
        else:
            stored += read * density
    a_pixel = _rate(scenes, EXPORT_RATES) / 1e6 * dense / np.maximum(scenes, 1e-9)
    imagery = a_pixel * work.pixels
    if work.points is not None:
        imagery = np.minimum(imagery, work.points * _rate(scenes, POINT_RATES) / 1e3 + work.more * a_pixel)
    payer().hours += float(imagery.sum() + (ASSET_RATE * stored @ work.pixels + CLASSIFY_RATE * classified) / 1e6)
    payer().classified += round(classified)
