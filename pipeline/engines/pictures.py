"""The images that the report shows, fetched from either engine."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from odc.geo.geobox import GeoBox

from features.acquisitions import Schedule
from features.local.windows import Block
from features.recipe import Period, Recipe, dated
from features.sensors import Sensor
from features.sensors.registry import is_embedding
from pipeline.engines.base import Imagery
from pipeline.maps.previews import CloseUps
from pipeline.maps.rasters import CLASS_MAP
from pipeline.model import Model

CLOSE_UP_SIDE = 140


def clearest_period(schedule: Schedule) -> Period:
    """The clearest period. Of those that are about equally clear, the one nearest the middle of the season."""
    periods = schedule.series[0].periods
    middle = (periods[0].middle + periods[-1].middle) / 2

    def merit(period: Period) -> tuple[float, float]:
        scenes = [s for s in schedule.used if s.sensor.name == schedule.series[0].sensor.name and period.holds(s.day)]
        return round(min(sum(scene.clear for scene in scenes), 1.0), 1), -abs(period.middle - middle)

    return max(periods, key=merit)


def shown_bands(sensor: Sensor) -> list[str]:
    """Red, green and blue, or the key band for any that the sensor lacks. An embedding shows its first three axes."""
    if is_embedding(sensor):
        return list(sensor.bands * 3)[:3]
    return [sensor.band_for(role) or sensor.key_band for role in ("red", "green", "blue")]


def colour_bands(imagery: Imagery) -> list[str]:
    """The layers that show the clearest period."""
    return [dated(band, clearest_period(imagery.schedule)) for band in shown_bands(imagery.schedule.series[0].sensor)]


def colour_range(sensor: Sensor) -> tuple[float, float]:
    """The values to show as black and as white, where the pixels are not at hand to stretch by."""
    return (-20, 0) if sensor.radar else (-0.3, 0.3) if is_embedding(sensor) else (0.02, 0.3)


def true_colour(imagery: Imagery, recipe: Recipe, window: GeoBox) -> np.ndarray:
    """The clearest period as stretched uint8 RGB. It is grey without colour bands, and white where nothing was seen."""
    names = colour_bands(imagery)
    distinct = list(dict.fromkeys(names))
    bands = imagery.render(replace(recipe, medians={}), distinct, window)
    rgb = np.empty((*window.shape.yx, 3), np.uint8)
    for channel, name in enumerate(names):
        band = bands[distinct.index(name)]
        seen = band[:: len(band) // 200 + 1].ravel()
        low, high = np.percentile(seen[seen == seen], (0.5, 99)) if (seen == seen).any() else (0, 1)
        stretched = np.clip((band - np.float32(low)) / np.float32(high - low or 1), 0, 1)
        rgb[..., channel] = np.nan_to_num(np.sqrt(stretched) * 0.5 + stretched * 0.5, nan=1) * 255
    return rgb


def close_up_block(grid: GeoBox, pixels: pd.DataFrame) -> Block:
    """A small block where the samples are most varied."""
    cells = pixels.groupby([pixels["pixel_row"] // CLOSE_UP_SIDE, pixels["pixel_col"] // CLOSE_UP_SIDE])
    row, column = max(cells[["label", "group"]].nunique().itertuples(), key=lambda cell: cell[1:])[0]
    top = max(min(row * CLOSE_UP_SIDE, grid.height - CLOSE_UP_SIDE), 0)
    left = max(min(column * CLOSE_UP_SIDE, grid.width - CLOSE_UP_SIDE), 0)
    return Block(top, left, min(CLOSE_UP_SIDE, grid.height), min(CLOSE_UP_SIDE, grid.width))


def close_ups(imagery: Imagery, recipe: Recipe, models: Mapping[str, Model], pixels: pd.DataFrame) -> CloseUps:
    """Each model's map of one small window among the samples' `pixels`."""
    block = close_up_block(imagery.grid, pixels)
    maps = {name: imagery.classifier(model)(block)[CLASS_MAP.name] for name, model in models.items()}
    return CloseUps(imagery.grid[block.slices], true_colour(imagery, recipe, imagery.grid[block.slices]), maps)
