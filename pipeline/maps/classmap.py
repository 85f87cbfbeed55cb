"""Read a classified map, in one file or several, as the codes of its legend."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from odc.geo.geobox import GeoBox
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window as FileWindow

from features.errors import InputError
from features.projection import transformer
from pipeline.maps.geodesy import LONLAT
from pipeline.maps.legend import OUTSIDE, Legend

# Wide, so that a file stored in strips is not decoded many times over.
WINDOW_HEIGHT, WINDOW_WIDTH = 512, 8192
UNKNOWN = 253

Window = tuple[int, int, int, int]  # row, column, height, width


def windows(height: int, width: int) -> Iterator[Window]:
    """Pieces that cover an image once, each a comfortable size to read."""
    for row in range(0, height, WINDOW_HEIGHT):
        for col in range(0, width, WINDOW_WIDTH):
            yield row, col, min(WINDOW_HEIGHT, height - row), min(WINDOW_WIDTH, width - col)


@dataclass(frozen=True)
class MapPart:
    """One file, and where it lies on the whole map's grid."""

    path: Path
    window: Window
    nodata: float | None

    def read(self, row: int, col: int, height: int, width: int) -> np.ndarray:
        """The file's own values, with NaN under a mask band."""
        window = FileWindow(col, row, width, height)
        try:
            with rasterio.open(self.path) as image:
                values = image.read(1, window=window)
                if MaskFlags.per_dataset in image.mask_flag_enums[0]:
                    return np.where(image.read_masks(1, window=window), values, np.nan)
                return values
        except RasterioError as error:
            raise InputError(f"{self.path} is damaged or cut short. Copy or download it again.") from error


@dataclass(frozen=True)
class ClassMap:
    """A classified map. It holds no open file, so threads can share it.

    `recode` turns a value in the files into a code of `legend`, or into a working code.
    """

    grid: GeoBox
    legend: Legend
    parts: tuple[MapPart, ...]
    recode: Mapping[int, int]

    def windows(self) -> Iterator[Window]:
        """Windows that cover the map once."""
        return windows(self.grid.height, self.grid.width)

    def read(self, row: int, col: int, height: int, width: int) -> np.ndarray:
        """uint8 codes of shape (height, width). No-data, and whatever lies beyond the files, is `OUTSIDE`."""
        codes = np.zeros((height, width), np.uint8)
        for part in self.parts:
            part_row, part_col, part_height, part_width = part.window
            top, bottom = max(row, part_row), min(row + height, part_row + part_height)
            left, right = max(col, part_col), min(col + width, part_col + part_width)
            if top >= bottom or left >= right:
                continue
            found = self._codes(part, part.read(top - part_row, left - part_col, bottom - top, right - left))
            target = codes[top - row : bottom - row, left - col : right - col]
            if target.any() and ((target != found) & (target != OUTSIDE) & (found != OUTSIDE)).any():
                raise InputError(
                    f"{part.path} overlaps another of the map's files and disagrees with it. "
                    "Give only the files of one map."
                )
            target |= found
        return codes

    def values_at(self, x: np.ndarray, y: np.ndarray, crs: object = LONLAT) -> np.ndarray:
        """The uint8 code under each point, given as longitude and latitude unless `crs` says otherwise."""
        x, y = transformer(crs, self.grid.crs).transform(np.asarray(x, float), np.asarray(y, float))
        with np.errstate(invalid="ignore"):
            cols, rows = np.floor(~self.grid.transform @ (x, y))
        codes = np.zeros(len(rows), np.uint8)
        inside = np.flatnonzero((rows >= 0) & (rows < self.grid.height) & (cols >= 0) & (cols < self.grid.width))
        rows, cols = rows[inside].astype(int), cols[inside].astype(int)
        for group, block, top, left in self.read_around(rows, cols):
            codes[inside[group]] = block[rows[group] - top, cols[group] - left]
        return codes

    def read_around(
        self, rows: np.ndarray, cols: np.ndarray, height: int = 1, width: int = 1
    ) -> Iterator[tuple[np.ndarray, np.ndarray, int, int]]:
        """Read many small windows in few reads.

        Yields the positions of some of the windows, a block of codes that holds them, and its first row and column.
        """
        window_of = rows // WINDOW_HEIGHT * self.grid.width + cols // WINDOW_WIDTH
        order = np.argsort(window_of)
        for group in np.split(order, np.flatnonzero(np.diff(window_of[order])) + 1) if len(order) else ():
            top, left = int(rows[group].min()), int(cols[group].min())
            bottom, right = int(rows[group].max()) + height, int(cols[group].max()) + width
            yield group, self.read(top, left, bottom - top, right - left), top, left

    def _codes(self, part: MapPart, values: np.ndarray) -> np.ndarray:
        recode: dict[float, int] = dict(self.recode.items())
        if part.nodata is not None and not np.isnan(part.nodata):
            recode[part.nodata] = OUTSIDE
        if values.dtype == np.uint8:
            table = bytes(recode.get(value, UNKNOWN) for value in range(256))
            codes = np.frombuffer(values.tobytes().translate(table), np.uint8).reshape(values.shape)
        else:
            known = np.array(sorted(recode), values.dtype if values.dtype.kind == "f" else float)
            place = np.searchsorted(known, values).clip(max=len(known) - 1)
            codes = np.array([recode[value] for value in sorted(recode)], np.uint8)[place]
            codes[known[place] != values] = UNKNOWN
            codes[np.isnan(values)] = OUTSIDE
        if (codes == UNKNOWN).any():
            raise InputError(
                f"{part.path} holds the value {values[codes == UNKNOWN][0]:g}, which is none of its classes "
                f"({', '.join(self.legend.names)}). Name the map's values with the setting class_names."
            )
        return codes
