"""A quick look at a scene's pixels when it is found, for what its metadata does not say or says wrongly."""

from dataclasses import replace

import numpy as np
from odc.geo.geobox import GeoBox

from features.errors import InputError
from features.grid import pixel_metres
from features.scenes import clouds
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
IMPOSSIBLE_SHARE = 0.02


def _spread(size: int, block: int, blocks: int) -> np.ndarray:
    """Up to SIDE indices along an axis, lying in at most `blocks` blocks."""
    count = -(-size // block)
    chosen = np.unique(((np.arange(blocks) + 0.5) * count / blocks).astype(int))
    indices = (chosen[:, None] * block + np.arange(block)).ravel()
    indices = indices[indices < size]
    return indices[:: -(-len(indices) // SIDE)]


def _plan(head: Header, grid: GeoBox) -> tuple[GeoBox, tuple[np.ndarray, np.ndarray] | None]:
    """A coarse window where that is cheap to read, else the grid and some (rows, columns) of it."""
    if head.overviews or max(grid.shape) <= 8 * SIDE:
        factor = max(grid.shape) // SIDE
        return grid.zoom_out(factor) if factor > 1 else grid, None
    height, width = head.block
    rows = _spread(grid.height, height, STRIPS if width >= grid.width else TILES_A_SIDE)
    return grid, (rows[:, None], _spread(grid.width, width, TILES_A_SIDE))


def stored_sample(layer: StoredBand) -> np.ndarray:
    """A few thousand of a layer's stored values, spread over the file, without those that it declares missing."""
    # Overviews blend classes into values that the file does not hold.
    head = replace(header(layer.source), overviews=[])
    window, points = _plan(head, head.grid)
    where = place_points(window, head.grid, *points) if points else place(window, head.grid)
    shape = np.broadcast(*points).shape if points else tuple(window.shape)
    band = FileBand(layer.source, None, layer.index, (layer.index,))
    stored = band.read(where, shape, lambda values: values.astype(float), np.nan)
    return stored[np.isfinite(stored) & (stored != head.nodata[layer.index - 1])]


class Survey:
    """The same few thousand pixels of each band of a scene."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._bands: dict[str, np.ndarray] = {}
        window, self._points = _plan(header(scene.key_layer.source), scene.grid)
        self._reader = SceneReader(scene, window)

    def band(self, name: str) -> np.ndarray:
        if name not in self._bands:
            values = self._reader.band_at(name, *self._points) if self._points else self._reader.band(name)
            self._bands[name] = values.ravel()
        return self._bands[name]

    def cloudy(self) -> np.ndarray:
        return (self._reader.cloudy_at(*self._points) if self._points else self._reader.cloudy()).ravel()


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
    seen = np.isfinite(survey.band(scene.sensor.key_band))
    _refuse_other_units(scene, survey, int(seen.sum()))
    usual = clouds.usual_haze_limit(scene.level)
    strict = usual - clouds.OVERCAST_ALLOWANCE
    failing, nearly = (clouds.looks_cloudy(scene, survey.band, limit).sum() for limit in (usual, strict))
    overcast = failing > 0.5 * seen.sum() and nearly > 0.9 * seen.sum()
    return replace(scene, haze_limit=strict if overcast else usual)


def _refuse_other_units(scene: Scene, survey: Survey, seen: int) -> None:
    """Stop if the near infrared is too bright to be reflectance.

    Cloud and snow can reflect more than 1, but they are as bright in the red.
    """
    red, nir = (scene.sensor.band_for(role) for role in ("red", "nir"))
    if red and nir and np.sum(survey.band(nir) > np.maximum(1, 2 * survey.band(red))) > IMPOSSIBLE_SHARE * seen:
        raise InputError(
            f"{scene.id} is too bright to be reflectance times 10,000, so its fields would be taken for cloud. Set "
            "scenes.scale (0.00001526 if 65,535 means 1), or scenes.spectral_test = false if it holds raw counts."
        )
