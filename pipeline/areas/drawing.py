"""Draw pixels or squares at random from a map, holding one window at a time."""

from collections.abc import Iterator

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from features.parallel import map_threads
from pipeline.maps.classmap import ClassMap, Window
from pipeline.maps.geodesy import pixel_areas
from pipeline.maps.legend import MASKED, OUTSIDE
from pipeline.maps.tally import CODES

CANDIDATES_PER_POINT = 5


def count_pixels(class_map: ClassMap) -> np.ndarray:
    """Pixels of each code in each of the map's windows, shaped (windows, 256)."""

    def count(window: Window) -> np.ndarray:
        return np.sum([np.bincount(row, minlength=CODES) for row in class_map.read(*window)], axis=0)

    return np.array(list(map_threads(count, class_map.windows())))


def draw_pixels(class_map: ClassMap, counts: np.ndarray, sizes: dict[int, int], rng: np.random.Generator) -> np.ndarray:
    """`sizes[code]` distinct pixels of each code, as rows of (code, row, column).

    Every hectare of a class has the same chance, so where pixels differ in area the larger are drawn more often:
    candidates are drawn evenly, then thinned by sequential Poisson sampling.
    """
    ends = counts.cumsum(axis=0)
    ranks = {
        code: np.sort(rng.choice(ends[-1, code], min(ends[-1, code], CANDIDATES_PER_POINT * size), replace=False))
        for code, size in sizes.items()
    }

    def locate(item: tuple[int, Window]) -> list[np.ndarray]:
        place, (row, col, height, width) = item
        starts = ends[place] - counts[place]
        here = {code: r[slice(*np.searchsorted(r, [starts[code], ends[place, code]]))] for code, r in ranks.items()}
        here = {code: found for code, found in here.items() if len(found)}
        if not here:
            return []
        by_code = np.argsort(class_map.read(row, col, height, width), axis=None, kind="stable")
        firsts = counts[place].cumsum() - counts[place]
        flat = {code: by_code[firsts[code] + found - starts[code]] for code, found in here.items()}
        return [np.stack([np.full(len(f), code), row + f // width, col + f % width], 1) for code, f in flat.items()]

    candidates = np.concatenate(
        [part for parts in map_threads(locate, enumerate(class_map.windows())) for part in parts]
    )
    priority = rng.random(len(candidates)) / pixel_areas(class_map.grid, candidates[:, 1], candidates[:, 2])
    candidates = candidates[np.argsort(priority, kind="stable")]
    return np.concatenate([candidates[candidates[:, 0] == code][:size] for code, size in sizes.items()])


def occupied_squares(class_map: ClassMap, height: int, width: int) -> np.ndarray:
    """Which squares of `height` × `width` pixels hold classified land, as a boolean grid."""
    occupied = np.zeros((-(-class_map.grid.height // height), -(-class_map.grid.width // width)), bool)

    def scan(window: Window) -> tuple[tuple, np.ndarray]:
        rows, row_starts = np.unique((window[0] + np.arange(window[2])) // height, return_index=True)
        cols, col_starts = np.unique((window[1] + np.arange(window[3])) // width, return_index=True)
        strips = np.array(
            [strip.any(axis=0) for strip in np.split(_classified(class_map.read(*window)), row_starts[1:])]
        )
        return np.ix_(rows, cols), np.logical_or.reduceat(strips, col_starts, axis=1)

    for place, found in map_threads(scan, class_map.windows()):
        occupied[place] |= found
    return occupied


def read_squares(
    class_map: ClassMap, rows: np.ndarray, cols: np.ndarray, height: int, width: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the position and the codes of each square that starts at `rows` and `cols`. Neighbours share a read."""
    for group, block, top, left in class_map.read_around(rows, cols, height, width):
        for place, row, col in zip(group, rows[group] - top, cols[group] - left, strict=True):
            yield place, block[row : row + height, col : col + width]


def land_outline(codes: np.ndarray, row: int, col: int, grid: GeoBox) -> shapely.Geometry:
    """The outline, in the grid's CRS, of the classified land among `codes`, which start at `row` and `col`."""
    land = _classified(codes)
    if land.all():
        outline = shapely.box(0, 0, land.shape[1], land.shape[0])
    else:
        rows, ends = np.nonzero(np.diff(land, axis=1, prepend=False, append=False))
        outline = shapely.union_all(shapely.box(ends[::2], rows[::2], ends[1::2], rows[::2] + 1)).simplify(0)
    return shapely.transform(outline, lambda x, y: grid.transform @ (x + col, y + row), interleaved=False)


def _classified(codes: np.ndarray) -> np.ndarray:
    return (codes != OUTSIDE) & (codes < MASKED)
