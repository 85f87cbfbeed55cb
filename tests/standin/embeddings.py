"""The Satellite Embedding collection, from rasters of floats, and simulated tiles for it."""

import re
from pathlib import Path

import numpy as np
from rasterio import Affine

from .model import INDEX, TIME, Date, Image
from .projection import Projection
from .rasters import stored_bands
from .render import geotiff

COLLECTION = "GOOGLE/SATELLITE_EMBEDDING/V1/ANNUAL"
BANDS = [f"A{axis:02}" for axis in range(64)]


def embedding(path, layers):
    """(collection id, image) of a raster with the 64 bands and a year in its name. Its values are doubles."""
    year = re.search(r"(?<!\d)20\d\d(?!\d)", path.stem)
    if list(layers) != BANDS or not year:
        return None
    bands = stored_bands({name: layer.then(lambda *both: both, "float64") for name, layer in layers.items()})
    footprint, end = bands[0].node.source.footprint, Date.of(str(int(year[0]) + 1))
    properties = {INDEX: path.stem, TIME: Date.of(year[0]).millis, "system:time_end": end.millis}
    return COLLECTION, Image(bands, properties | {"system:footprint": footprint.in_lonlat()}, footprint)


def simulate_embeddings(folder, simulation, years=(2021, 2022), tiles=2, seed=0):
    """Write YEAR_TILE.tif: a simulation's classes as noisy unit vectors, in tiles that lie side by side.

    The vectors are drawn at random, and are nothing like the real ones. Gives each year's (64, height, width) values.
    """
    random, folder, values = np.random.default_rng(seed), Path(folder), {}
    folder.mkdir(parents=True, exist_ok=True)
    centres = random.normal(size=(len(BANDS), simulation.classes.max() + 1))
    for year in years:
        vectors = centres[:, simulation.classes] + random.normal(size=(len(BANDS), *simulation.classes.shape))
        values[year] = vectors / np.linalg.norm(vectors, axis=0)
        for tile, cols in enumerate(np.array_split(np.arange(vectors.shape[2]), tiles)):
            projection = Projection(simulation.crs, simulation.transform).then(Affine.translation(cols[0], 0))
            (folder / f"{year}_{tile}.tif").write_bytes(geotiff(list(values[year][:, :, cols]), BANDS, projection))
    return values
