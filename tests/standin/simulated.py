"""Simulated Sentinel-2 and Sentinel-1 scenes: square fields of a few classes, and one cloud a date."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from .projection import LONLAT, Projection, convert
from .render import geotiff
from .sentinel2 import OPAQUE, SPECTRAL

SOIL = np.array([1300, 1150, 1200, 1400, 1600, 1800, 1950, 2050, 2150, 700, 20, 2700, 2300])
LEAF = np.array([1100, 800, 850, 450, 1100, 2900, 3800, 3900, 4200, 1200, 15, 1700, 800])
FIELD = 8


@dataclass(frozen=True)
class Simulation:
    folder: Path
    crs: str
    transform: tuple
    classes: np.ndarray  # (height, width), from 0.
    clouds: dict  # For each date, where its cloud is.

    def lonlat(self, cols, rows):
        """The centres of pixels."""
        x, y = Projection(self.crs, self.transform).to_crs(np.add(cols, 0.5), np.add(rows, 0.5))
        return convert(self.crs, LONLAT, x, y)


def _cover(truth, classes, step):
    return 0.5 + 0.45 * np.sin(2 * np.pi * truth / classes + 1.3 * step + 0.4)


def _write(folder, prefix, day, bands, dtype, projection):
    layers = [each.astype(dtype) for each in bands.values()]
    content = geotiff(layers, list(bands), projection, compress="none", interleave="band")
    (folder / f"{prefix}_{day.replace('-', '')}.tif").write_bytes(content)


def simulate_scenes(folder, dates=("2022-02-25", "2022-04-11", "2022-05-06"), size=64, level="L1C", classes=4, seed=0):
    """Write S2_LEVEL_DATE.tif for each date, with QA60 (and SCL for L2A), near 118.1 E, 32.06 N."""
    random, folder = np.random.default_rng(seed), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    projection = Projection("EPSG:32650", (10, 0, 603000, 0, -10, 3548400))
    rows, cols = np.mgrid[:size, :size]
    count = -(-size // FIELD)
    truth = random.permutation(np.arange(count**2) % classes).reshape(count, count)[rows // FIELD, cols // FIELD]
    clouds = {}
    for k, day in enumerate(dates):
        cover = _cover(truth, classes, k)[..., None]
        values = (SOIL + (LEAF - SOIL) * cover) * random.normal(1, 0.03, (size, size, len(SPECTRAL)))
        row, col = random.integers(size // 6, size - size // 6, 2)
        cloud = clouds[day] = np.hypot(rows - row, cols - col) < size / 8
        values[cloud] += 5000
        bands = dict(zip(SPECTRAL, np.moveaxis(values, -1, 0), strict=True)) | {"QA60": cloud * OPAQUE}
        if level == "L2A":
            bands["SCL"] = np.where(cloud, 9, 4)
            del bands["B10"]
        _write(folder, f"S2_{level}", day, bands, np.uint16, projection)
    return Simulation(folder, projection.crs, projection.transform, truth, clouds)


def simulate_season(folder, start="2022-01-08", count=12, days=15, radar=True, classes=4, seed=0, **options):
    """`simulate_scenes` on `count` dates, `days` apart, with a Sentinel-1 scene in dB on each."""
    dates = [str(date.fromisoformat(start) + timedelta(days * k)) for k in range(count)]
    simulation = simulate_scenes(folder, dates, classes=classes, seed=seed, **options)
    random = np.random.default_rng([seed, 1])
    for k, day in enumerate(dates if radar else ()):
        cover = _cover(simulation.classes, classes, k)
        speckle = 10 * np.log10(random.gamma(5, 1 / 5, (2, *cover.shape)))
        bands = {"VV": -13 + 4 * cover + speckle[0], "VH": -21 + 7 * cover + speckle[1]}
        _write(simulation.folder, "S1", day, bands, np.float32, Projection(simulation.crs, simulation.transform))
    return simulation
