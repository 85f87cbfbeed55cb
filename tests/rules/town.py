"""A simulated town to photograph, and a short way to run the command on it."""

import warnings

import numpy as np
import rasterio
from affine import Affine

from pipeline.commands.rules import rules
from pipeline.config.loading import load_config

CRS, TRANSFORM = "EPSG:32650", Affine(0.5, 0, 500_000, 0, -0.5, 3_548_000)
ROAD, BUILDING, OTHER = 1, 2, 3
RULES = """
[thresholds]
bright = { value = %d, range = [0, 255] }  # roofs are pale
dim = { value = 70, range = [0, 255] }

[layers]
roof = "clumps(red > bright, min=4)"

[[rules]]
class = "road"
when = "green < dim"

[[rules]]
class = "building"
when = "roof"
"""


def simulate(height=96, width=120):
    """uint8 (3, height, width), and the classes that `RULES % 170` finds exactly."""
    rng, (y, x) = np.random.default_rng(0), np.indices((height, width))
    truth = np.select([y % 24 < 3, (y % 12 > 5) & (x % 10 > 4)], [ROAD, BUILDING], OTHER).astype(np.uint8)
    colours = np.array([(0, 0, 0), (50, 50, 55), (200, 190, 180), (120, 140, 90)])
    return np.moveaxis(colours[truth] + rng.integers(-9, 10, (height, width, 3)), -1, 0).astype(np.uint8), truth


def write(path, bands, crs=CRS, transform=TRANSFORM, **options):
    bands = bands if bands.ndim == 3 else bands[None]
    count, height, width = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", None, width, height, count, crs, transform, bands.dtype, **options) as file,
    ):
        file.write(bands)
    return path


def read(path):
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        return file.read(1)


class Town:
    def __init__(self, folder):
        self.folder, self.out, self.rules = folder, folder / "out", folder / "town.toml"
        self.rgb, self.truth = simulate()
        self.image = write(folder / "photo.tif", self.rgb)
        self.rules.write_text(RULES % 170)

    def config(self, image=None, reference=None, **settings):
        flags = {"rules.image": image or self.image, "areas.reference": reference, "out": self.out}
        return load_config(flags=flags | {f"rules.{key}": value for key, value in settings.items()})

    def run(self, image=None, reference=None, tree=None, **settings):
        return rules(tree or self.rules, self.config(image, reference, **settings)).as_json()

    @property
    def map(self):
        return read(self.out / "map.tif")
