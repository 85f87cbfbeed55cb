"""Small simulated rasters and products."""

import re
import tomllib

import numpy as np
import pytest
import rasterio
from affine import Affine

from features.errors import InputError
from features.scenes import files
from features.scenes.find import find_scenes
from features.scenes.reader import SceneReader
from features.scenes.settings import SceneSettings
from features.sensors import SENTINEL_2

BANDS = SENTINEL_2.bands
ORIGIN = Affine(10, 0, 600_000, 0, -10, 3_550_020)
CROP = dict(zip(BANDS, (400, 700, 450, 1100, 2800, 3400, 3700, 3800, 1900, 1000), strict=True))
LOSSLESS = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}


def fields(shape=(24, 30), seed=0, bands=BANDS):
    """A green crop with noise, as uint16 (bands, rows, columns) in ten-thousandths."""
    noise = np.random.default_rng(seed).integers(-150, 150, (len(bands), *shape))
    return (np.array([CROP[band] for band in bands])[:, None, None] + noise).astype(np.uint16)


def reflectance(stored):
    return stored.astype(np.float32) / np.float32(10_000)


def write(path, pixels, names=None, transform=ORIGIN, crs="EPSG:32650", tags=None, scaling=None, **options):
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    count, height, width = pixels.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        files._pool.close()  # Windows cannot replace a file that is open
    options = {"driver": "GTiff", "dtype": pixels.dtype, "crs": crs, "transform": transform, **options}
    with rasterio.open(path, "w", count=count, height=height, width=width, **options) as file:
        file.write(pixels)
        if names:
            file.descriptions = tuple(names)
        if scaling:
            file.scales, file.offsets = ([value] * count for value in scaling)
        file.update_tags(**(tags or {}))
    return path


def write_safe(folder, stored, day="20220312", baseline="0400", level="2A", strip="030000", metadata=None, **options):
    """A product with B2, B4 and B8 at 10 m and B11 at 20 m. The offset is added if the baseline has one."""
    name = f"S2A_MSIL{level}_{day}T025551_N{baseline}_R032_T50SNA_{day}T{strip}"
    root = folder / f"{name}.SAFE"
    images = root / "GRANULE" / f"L{level}_T50SNA_A000001_{day}T{strip}" / "IMG_DATA"
    offset = 1000 * (baseline >= "0400")
    for band, label, step in (("B2", "B02", 1), ("B4", "B04", 1), ("B8", "B08", 1), ("B11", "B11", 2)):
        pixels = stored[BANDS.index(band), ::step, ::step]
        file = f"R{step}0m/T50SNA_{day}_{label}_{step}0m.jp2" if level == "2A" else f"T50SNA_{day}_{label}.jp2"
        shifted = np.where(pixels > 0, pixels + offset, 0).astype(np.uint16)
        write(images / file, shifted, transform=ORIGIN @ Affine.scale(step), **LOSSLESS, **options)
    if level == "2A":
        classes = np.full(stored[0, ::2, ::2].shape, 4, np.uint8)
        write(images / f"R20m/T50SNA_{day}_SCL_20m.jp2", classes, transform=ORIGIN @ Affine.scale(2), **LOSSLESS)
    tag = "BOA_ADD_OFFSET" if level == "2A" else "RADIO_ADD_OFFSET"
    listed = "".join(f'<{tag} band_id="{at}">-1000</{tag}>' for at in range(13 if offset else 0))
    own = f"<Product><PROCESSING_BASELINE>{baseline[:2]}.{baseline[2:]}</PROCESSING_BASELINE>{listed}</Product>"
    (root / f"MTD_MSIL{level}.xml").write_text(metadata or own, "utf-8")
    return root


def find(imagery, bounds=None, spans=None, asked=(), **settings):
    return find_scenes(str(imagery), SceneSettings(**settings), bounds=bounds, spans=spans, asked=asked)


def only(imagery, **settings):
    (scene,) = find(imagery, **settings).scenes
    return scene


def refusal(imagery, match, **settings):
    """The message with which the imagery is refused."""
    with pytest.raises(InputError, match=match) as error:
        find(imagery, **settings)
    return str(error.value)


def advice(message, *keys):
    """The settings that a message gives for those keys, read as a config would read them."""
    value = r'\{.*?\}|\[.*?\]|"[^"]*"|[\w.-]*\w'
    return {key: tomllib.loads(re.search(rf"scenes\.({key} = (?:{value}))", message)[1])[key] for key in keys}


def reds(found):
    """The median red reflectance of each scene."""
    return [round(float(np.nanmedian(whole(s).band(s.sensor.band_for("red")))), 3) for s in found.scenes]


def whole(scene):
    return SceneReader(scene, scene.grid)
