"""Clear observations from scenes on disk or in a catalogue: tiles mosaicked by day, days reduced by their median."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from odc.geo.geobox import GeoBox

from features.local.timeseries import median_of_clear, overlay_clear
from features.recipe import Period, Series
from features.scenes.reader import SceneReader
from features.scenes.scene import Scene


class SceneObservations:
    """Scenes' clear values on one window, or on the pixels that the (rows, columns) arrays `pick` take from it."""

    def __init__(
        self, scenes: Sequence[Scene], window: GeoBox, pick: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        self.scenes, self.window, self.pick = scenes, window, pick
        height, width = window.shape.yx if pick is None else pick[0].shape
        self.shape = (height, width)
        self._clear_days: dict[tuple[Series, Period], np.ndarray] = {}

    def composite(self, series: Series, period: Period, into: Mapping[str, np.ndarray]) -> None:
        days = self._days(series, period)
        size = self.shape[0] * self.shape[1]
        key_band = series.sensor.key_band
        # The first visit also counts the clear days, while the cloud masks are at hand.
        counting = (series, period) not in self._clear_days
        for band in dict.fromkeys([*into, *([key_band] if counting else [])]):
            direct = len(days) == 1 and band in into
            mosaics = into[band][None] if direct else np.empty((len(days), size), np.float32)
            for tiles, mosaic in zip(days, mosaics, strict=True):
                for number, (reader, cloudy) in enumerate(tiles):
                    overlay_clear(self._band(reader, band), cloudy, mosaic, number == 0)
            if counting and band == key_band:
                self._clear_days[series, period] = (mosaics == mosaics).sum(axis=0, dtype=np.uint16)
            if band in into and not direct:
                median_of_clear(mosaics, into[band])

    def clear_days(self, series: Series) -> np.ndarray:
        """On how many days of the series each pixel was clear."""
        return reduce(np.add, (self.days_in(series, period) for period in series.periods))

    def days_in(self, series: Series, period: Period) -> np.ndarray:
        """On how many days of one period each pixel was clear."""
        if (series, period) not in self._clear_days:
            self.composite(series, period, {})
        return self._clear_days[series, period].reshape(self.shape)

    def _days(self, series: Series, period: Period) -> list[list[tuple[SceneReader, np.ndarray]]]:
        """Each day's tiles with their cloud masks. A tile with nothing clear here is not read any further."""
        days = []
        for tiles in series.days(period, self.scenes):
            readers = [SceneReader(scene, self.window) for scene in tiles]
            masks = [(r, (r.cloudy_at(*self.pick) if self.pick else r.cloudy()).ravel()) for r in readers]
            days.append([(reader, cloudy) for reader, cloudy in masks if not cloudy.all()])
        return [tiles for tiles in days if tiles]

    def _band(self, reader: SceneReader, band: str) -> np.ndarray:
        if band not in reader.scene.sensor.bands:
            return np.full(self.shape[0] * self.shape[1], np.nan, np.float32)
        return (reader.band_at(band, *self.pick) if self.pick else reader.band(band)).ravel()
