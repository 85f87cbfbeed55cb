"""Real sample tables laid out as square fields in GeoTIFF scenes, so that every class's true area is known.

The values are real and the landscape is simulated: each row of a table becomes one field, at a random place.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from affine import Affine

from features.sensors import SENTINEL_2

CRS, TRANSFORM = "EPSG:32631", Affine(10, 0, 500_000, 0, -10, 5_000_000)
# At most this share of a class's fields is sampled, so that some are always left to find.
MOST_SAMPLED = 0.6


@dataclass(frozen=True, eq=False)
class Table:
    """`values` (fields, dates, bands) are reflectances or indices, and NaN where there is none."""

    values: np.ndarray
    labels: np.ndarray
    days: Sequence[date]
    bands: Sequence[str]

    def of_classes(self, fewest_fields: int) -> "Table":
        """Only the classes that have this many fields."""
        names, counts = np.unique(self.labels, return_counts=True)
        kept = np.isin(self.labels, names[counts >= fewest_fields])
        return Table(self.values[kept], self.labels[kept], self.days, self.bands)


@dataclass(frozen=True, eq=False)
class Place:
    """Scenes and samples on disk. `truth` is each pixel's class name, or "" where there is no field."""

    scenes: Path
    samples: Path
    truth: np.ndarray
    flags: Sequence[str] = ()


def read_series(path: Path, label: str, bands: dict[str, str], scale: float = 1, region: str | None = None) -> Table:
    """A table of BAND_date columns. `bands` gives each band's name in the scenes."""
    frame = pd.read_csv(path)
    frame = frame[frame["region"] == region] if region else frame
    first = next(iter(bands))
    stamps = [name.split("_")[1] for name in frame if name.startswith(f"{first}_") and frame[name].notna().any()]
    values = np.stack([frame[[f"{band}_{stamp}" for band in bands]].to_numpy(float) for stamp in stamps], axis=1)
    days = [date(int(stamp[:4]), int(stamp[4:6]), int(stamp[6:] or 15)) for stamp in stamps]
    seen = np.isfinite(values).any(axis=(1, 2))
    return Table(values[seen] / scale, frame[label].to_numpy(str)[seen], days, list(bands.values()))


def read_table(data: Path, name: str) -> Table:
    """Statlog, Bavaria, France, "Mato Grosso YEAR", or a region of Central Asia and a year."""
    sentinel = {band: band for band in SENTINEL_2.bands}
    if name == "Statlog":
        rows = np.vstack([np.loadtxt(data / "statlog-landsat" / f"sat.{part}") for part in ("trn", "tst")])
        # The nine pixels of a row's neighbourhood stand in for dates.
        days = [date(2020, 4, 1) + timedelta(15 * step) for step in range(9)]
        labels = np.char.add("class ", rows[:, 36].astype(int).astype(str))
        return Table(rows[:, :36].reshape(-1, 9, 4) / 255, labels, days, ["green", "red", "rededge1", "nir"])
    if name == "Bavaria":
        return read_series(data / "crops-bavaria-2018" / "samples_wide.csv", "label", sentinel, 10_000)
    if name == "France":
        del sentinel["B8A"]
        return read_series(data / "crops-france-2023" / "samples_wide.csv", "group", sentinel, 10_000)
    place, year = name.rsplit(" ", 1)
    if place == "Mato Grosso":
        bands = {"BLUE": "blue", "RED": "red", "NIR": "nir", "MIR": "swir2"}
        return read_series(data / "crops-mato-grosso" / f"samples_{year}.csv", "label", bands)
    table = read_series(data / "crops-central-asia" / f"samples_{year}.csv", "label", {"NDVI": "NDVI"}, 1, place)
    # A scene needs bands, so these two are made up to have the table's NDVI.
    bands_of_ndvi = np.concatenate([1 - table.values, 1 + table.values], axis=2) / 4
    return Table(bands_of_ndvi, table.labels, table.days, ["red", "nir"])


def lay_out(
    table: Table, folder: Path, sampled: Sequence[str], count: int, seed: int, side: int = 4, noise: float = 0.0
) -> Place:
    """Write the scenes, truth.tif, and a point in each of `count` fields of each `sampled` class.

    Fields are `side` pixels wide. Their pixels differ by `noise` times each column's standard deviation.
    """
    rng, fields = np.random.default_rng(seed), len(table.labels)
    across = math.ceil(math.sqrt(fields))
    cells = np.full(across * math.ceil(fields / across), -1)
    cells[:fields] = rng.permutation(fields)
    field_at = cells.reshape(-1, across).repeat(side, axis=0).repeat(side, axis=1)

    (folder / "scenes").mkdir(parents=True)
    for day, values in zip(table.days, table.values.swapaxes(0, 1), strict=True):
        image = values[field_at] + rng.normal(0, noise * np.nanstd(values, axis=0), (*field_at.shape, len(table.bands)))
        image[field_at < 0] = np.nan
        _write(folder / "scenes" / f"fields_{day:%Y%m%d}.tif", np.moveaxis(image, 2, 0).astype(np.float32), table.bands)
    names, codes = np.unique(table.labels, return_inverse=True)
    _write(folder / "truth.tif", np.append(codes + 1, 0)[field_at][None].astype(np.uint8), ["|".join(names)])

    members = [np.flatnonzero(table.labels[cells[:fields]] == name) for name in sampled]
    chosen = np.concatenate([rng.choice(own, min(count, int(MOST_SAMPLED * len(own))), False) for own in members])
    rows, columns = np.array(np.divmod(chosen, across)) * side + side // 2 + 0.5
    points = gpd.points_from_xy(*(TRANSFORM @ (columns, rows)))
    gpd.GeoDataFrame({"class": table.labels[cells[chosen]]}, geometry=points, crs=CRS).to_file(folder / "samples.gpkg")
    flags = ["--set", "scenes.spectral_test=false", "--set", "scenes.scale=1"]
    return Place(folder / "scenes", folder / "samples.gpkg", np.append(table.labels, "")[field_at], flags)


def _write(path: Path, bands: np.ndarray, names: Sequence[str]) -> None:
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, CRS, TRANSFORM, bands.dtype) as raster:
        raster.write(bands)
        raster.descriptions = tuple(names)
