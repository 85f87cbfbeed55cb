"""A series on Earth Engine: tiles mosaicked by day, days reduced by their median, and gaps filled along time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import ee

from features.earthengine.granules import Granule
from features.recipe import Period, Series, dated

_DAYS = "clear_days"


def _on_top(images: Sequence[ee.Image]) -> ee.Image:
    """Each pixel from the last image that has it."""
    return ee.ImageCollection(list(images)).mosaic()


def _days(granules: Sequence[Granule], series: Series, period: Period, bands: list[str]) -> list[ee.Image]:
    return [_on_top([granule.values(bands) for granule in tiles]) for tiles in series.days(period, granules)]


class Composites(Protocol):
    """Where a recipe's composites come from."""

    def filled(self, series: Series, bands: list[str]) -> dict[tuple[Period, str], ee.Image]:
        """A float32 image of each of `bands` in each period, masked only where no period is clear."""

    def days(self, series: Series) -> list[ee.Image]:
        """On how many days of each period each pixel was clear."""


@dataclass(frozen=True)
class SceneComposites:
    """Composites that are computed from the scenes, anew in each request."""

    granules: Sequence[Granule]

    def filled(self, series: Series, bands: list[str]) -> dict[tuple[Period, str], ee.Image]:
        images = _filled_series(self.granules, series, bands)
        return {(period, band): image.select(band) for period, image in images.items() for band in bands}

    def days(self, series: Series) -> list[ee.Image]:
        by_period = [_days(self.granules, series, period, [series.sensor.key_band]) for period in series.periods]
        return [ee.ImageCollection(own).count().unmask(0, False) if own else ee.Image.constant(0) for own in by_period]


@dataclass(frozen=True)
class StoredComposites:
    """Composites that are read from an image of `stored_bands`, which costs next to nothing."""

    image: ee.Image

    def filled(self, series: Series, bands: list[str]) -> dict[tuple[Period, str], ee.Image]:
        return {(p, band): self.image.select(_stored_name(series, p, band)) for p in series.periods for band in bands}

    def days(self, series: Series) -> list[ee.Image]:
        return [self.image.select(_stored_name(series, period, _DAYS)).unmask(0, False) for period in series.periods]


def stored_bands(composites: Composites, every: Sequence[Series]) -> list[ee.Image]:
    """All that a recipe of these series can read, as named float32 bands."""
    bands = []
    for series in every:
        days = {(period, _DAYS): image for period, image in zip(series.periods, composites.days(series), strict=True)}
        images = composites.filled(series, list(series.sensor.bands)) | days
        bands += [image.toFloat().rename(_stored_name(series, *key)) for key, image in images.items()]
    return bands


def _stored_name(series: Series, period: Period, band: str) -> str:
    # An asset's band names have only letters, digits and underscores.
    return re.sub(r"\W", "_", f"{series.sensor.name}_{dated(band, period)}", flags=re.ASCII)


def _filled_series(granules: Sequence[Granule], series: Series, bands: list[str]) -> dict[Period, ee.Image]:
    """Each period's float32 image of `bands`, masked only where no period is clear.

    All bands go through each step together, so the expression does not grow with their number.
    """
    seen = {
        period: ee.ImageCollection(days).median().toFloat()
        for period in series.periods
        if (days := _days(granules, series, period, bands))
    }
    origin = series.periods[0].middle
    times = {period: image.multiply(0).add(period.middle - origin).toFloat() for period, image in seen.items()}

    def nearest(periods: list[Period]) -> tuple[ee.Image, ee.Image]:
        return _on_top([seen[p] for p in periods]), _on_top([times[p] for p in periods]).toDouble()

    def filled(period: Period) -> ee.Image:
        before = [other for other in seen if other.middle < period.middle]
        after = [other for other in reversed(seen) if other.middle > period.middle]
        sides = [nearest(periods) for periods in (before, after) if periods]
        choices = [values for values, _ in sides]
        if before and after:
            (earlier, start), (later, end) = sides
            share = start.multiply(-1).add(period.middle - origin).divide(end.subtract(start))
            choices.append(later.toDouble().subtract(earlier).multiply(share).add(earlier).toFloat())
        if period in seen:
            choices.append(seen[period])
        return _on_top(choices or [ee.Image.constant([0] * len(bands)).toFloat().rename(bands).updateMask(0)])

    return {period: filled(period) for period in series.periods}
