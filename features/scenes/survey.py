"""A quick look at a scene's pixels when it is found, for what its metadata does not say or says wrongly."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from odc.geo.geobox import GeoBox

from features.grid import pixel_metres
from features.scenes import clouds
from features.scenes.evidence import Basis
from features.scenes.files import Header, header
from features.scenes.pixels import FileBand
from features.scenes.placement import place, place_points
from features.scenes.reader import SceneReader
from features.scenes.scene import UNCALIBRATED, Scene, StoredBand

SIDE = 64
# Without overviews, every block that is looked at must be decoded whole.
TILES_A_SIDE = 3
STRIPS = 16
# Finer imagery is flown below the clouds.
MIN_SATELLITE_METRES = 1.5
# Fewer pixels than this show nothing.
MIN_PIXELS = 20


def _spread(size: int, block: int, blocks: int) -> np.ndarray:
    """Up to SIDE indices along an axis, lying in at most `blocks` blocks."""
    count = -(-size // block)
    chosen = np.unique(((np.arange(blocks) + 0.5) * count / blocks).astype(int))
    indices = (chosen[:, None] * block + np.arange(block)).ravel()
    indices = indices[indices < size]
    return indices[:: -(-len(indices) // SIDE)]


def _plan(head: Header, grid: GeoBox, is_remote: bool = False) -> tuple[GeoBox, tuple[np.ndarray, np.ndarray] | None]:
    """A coarse window where that is cheap to read, else the grid and some (rows, columns) of it."""
    # The overviews of JPEG 2000 are spread through the whole file, so one block is less to fetch.
    one_block = is_remote and head.is_jpeg_2000
    if (head.overviews and not one_block) or max(grid.shape) <= 8 * SIDE:
        factor = max(grid.shape) // SIDE
        return grid.zoom_out(factor) if factor > 1 else grid, None
    height, width = head.block
    tiles = 1 if one_block else TILES_A_SIDE
    rows = _spread(grid.height, height, STRIPS if width >= grid.width else tiles)
    return grid, (rows[:, None], _spread(grid.width, width, tiles))


def stored_sample(layer: StoredBand, exact: bool = True) -> np.ndarray:
    """A few thousand of a layer's stored values, spread over the file, without those that it declares missing.

    Unless they must be `exact`, they come from an overview, which blends classes into values that the file lacks.
    """
    head = header(layer.source)
    is_cheap = head.overviews and not (layer.source.access and head.is_jpeg_2000)
    overview = len(head.overviews) - 1 if is_cheap and not exact else None
    head = replace(header(layer.source, overview), overviews=[])
    window, points = _plan(head, head.grid, bool(layer.source.access))
    where = place_points(window, head.grid, *points) if points else place(window, head.grid)
    shape = np.broadcast(*points).shape if points else tuple(window.shape)
    band = FileBand(layer.source, overview, layer.index, (layer.index,))
    stored = band.read(where, shape, lambda values: values.astype(float), np.nan)
    return stored[np.isfinite(stored) & (stored != head.nodata[layer.index - 1])]


class Survey:
    """The same few thousand pixels of each band of a scene: its own, or those that a survey `on` another would take."""

    def __init__(self, scene: Scene, on: Scene | None = None) -> None:
        self.scene = scene
        self._bands: dict[str, np.ndarray] = {}
        on = on or scene
        source = on.key_layer.source
        self._window, self._points = _plan(header(source), on.grid, bool(source.access))
        self._reader = SceneReader(scene, self._window)

    def is_on_pixels_of(self, other: "Survey") -> bool:
        """Whether the two surveys look at the same places."""
        points = zip(self._points or [None] * 2, other._points or [None] * 2, strict=True)
        return self._window == other._window and all(np.array_equal(*pair) for pair in points)  # type: ignore[arg-type]

    def band(self, name: str) -> np.ndarray:
        if name not in self._bands:
            values = self._reader.band_at(name, *self._points) if self._points else self._reader.band(name)
            self._bands[name] = values.ravel()
        return self._bands[name]

    def role(self, role: str) -> np.ndarray:
        """The band that plays `role`, or NaN if there is none, which fails every comparison."""
        sensor = self.scene.sensor
        name = sensor.band_for(role) or (sensor.band_for("nir_narrow") if role == "nir" else None)
        return self.band(name) if name else np.full(self.seen.shape, np.nan, np.float32)

    @cached_property
    def seen(self) -> np.ndarray:
        return np.isfinite(self.band(self.scene.sensor.key_band))

    @cached_property
    def cloudy(self) -> np.ndarray:
        return (self._reader.cloudy_at(*self._points) if self._points else self._reader.cloudy()).ravel()

    @cached_property
    def clear(self) -> np.ndarray:
        return self.seen & ~self.cloudy

    def share(self, pixels: np.ndarray) -> float:
        """The share of the clear pixels that are among `pixels`, or 0 if too few are clear to tell."""
        return float(pixels[self.clear].mean()) if self.clear.sum() >= MIN_PIXELS else 0


def with_spectral_test(scene: Scene) -> Scene:
    """The scene, screened by colour if it has no mask and its bands allow.

    Under a veil of thin cloud the darkest fields pass the usual test. So where half of a scene fails it, and nearly
    all the rest only just passes, the stricter limit is kept.
    """
    has_bands = scene.sensor.band_for("blue") and scene.sensor.band_for("red")
    from_space = pixel_metres(scene.grid) >= MIN_SATELLITE_METRES
    if scene.cloud_source != "none" or scene.level == UNCALIBRATED or not has_bands or not from_space:
        return scene
    survey = Survey(scene)
    seen = survey.seen
    usual = clouds.usual_haze_limit(scene.level)
    strict = usual - clouds.OVERCAST_ALLOWANCE
    failing, nearly = (clouds.looks_cloudy(scene, survey.band, limit).sum() for limit in (usual, strict))
    overcast = failing > 0.5 * seen.sum() and nearly > 0.9 * seen.sum()
    return replace(scene, haze_limit=strict if overcast else usual).decided_by(mask=Basis.PIXELS)
