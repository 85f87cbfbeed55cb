"""A simulated place to run on, and short ways to open an engine or run a job there."""

import json
from datetime import date
from unittest import mock

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine

from features.builder import build_recipe
from features.fitting import fit_recipe
from pipeline.cli import main
from pipeline.commands.run import run
from pipeline.config.loading import load_config
from pipeline.engines.constants import lattice
from pipeline.stages.preparation import prepare

CLASSES = np.array(["wheat", "rapeseed", "water", "forest"])
TODAY = date(2026, 1, 1)
# Few features and no selection or fit to the region, for tests of anything else.
QUICK = {"classifier": "mdc", "selection.method": "none", "features.indices": ["NDVI"], "features.textures": ["var"]}
QUICK |= {"map.fit_to_region": False}


def on_server(server, imagery="COPERNICUS/S2_HARMONIZED"):
    return {"imagery": imagery, "project": "stand-in", "earthengine.url": server.url, "earthengine.first_wait": 0.005}


def opened(flags):
    """The imagery, its schedule, and a recipe that is not yet fitted."""
    imagery = prepare(load_config(flags=flags), TODAY)
    return imagery, imagery.schedule, build_recipe(imagery.schedule.series, imagery.config.features)


def fitted(engine, recipe, levels=32):
    rows, columns = (axis[::3] for axis in lattice(engine))
    return fit_recipe(recipe, engine.sample(recipe, [c.name for c in recipe.composites], rows, columns).values, levels)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def exported(server):
    """The results of the tasks that are not scratch: a file or an asset for each."""
    return [task.results[0] for task in server.operations if "scratch" not in task.request["description"]]


def steps(server):
    """What each task was for, in order: "composites", "points", "classified" or "copy"."""
    names = [task.request["description"].split("_") for task in server.operations]
    return [name[2] if name[1] == "scratch" else "copy" for name in names]


def hectares(summary):
    classes = {row["class"]: row["mapped_ha"] for row in summary["areas"]["classes"]}
    return classes | {key: summary[key] for key in ("region_ha", "masked_ha", "unobserved_ha")}


class Place:
    def __init__(self, folder, simulation, server):
        self.folder, self.simulation, self.server = folder, simulation, server
        self.transform = Affine(*simulation.transform)
        self.outline = shapely.Polygon([(0.2, 0.3), (47.7, 0.1), (47.9, 40.3), (30.1, 47.8), (0.4, 47.6)])
        self.boundary = self.write("boundary.gpkg", [self.outline])
        rows, columns = (np.indices((12, 10)).reshape(2, -1) * 4 + 1)[:, :-12]
        lon, lat = simulation.lonlat(columns, rows)
        self.points = pd.DataFrame({"lon": lon, "lat": lat, "class": CLASSES[simulation.classes[rows, columns]]})
        self.samples = folder / "samples.csv"
        self.points.to_csv(self.samples, index=False)

    def frame(self, shapes, **columns):
        """Shapes given in the scenes' pixels."""
        placed = [shapely.affinity.affine_transform(shape, self.transform.to_shapely()) for shape in shapes]
        return gpd.GeoDataFrame(columns, geometry=placed, crs=self.simulation.crs)

    def write(self, name, /, shapes, **columns):
        self.frame(shapes, **columns).to_file(self.folder / name)
        return self.folder / name

    def flags(self, more=None, local=False):
        engine = {"imagery": str(self.simulation.folder)} if local else on_server(self.server)
        inputs = {"samples": str(self.samples), "label": "class", "boundary": str(self.boundary), "simulated": True}
        return QUICK | engine | inputs | {"dates": list(self.simulation.clouds)} | (more or {})

    def run(self, out, more=None, local=False):
        """Without the report, which takes longer than the rest and is written by the tests of whole commands."""
        with mock.patch("pipeline.report.write_report"):
            return run(load_config(flags=self.flags(more, local) | {"out": str(out)}), TODAY).as_json()

    def arguments(self, more=None, local=False):
        """The same settings for the command line."""
        return [f"--set={key}={json.dumps(value)}" for key, value in self.flags(more, local).items()]


def command(*arguments):
    """Run the command line in this process, and give its exit status."""
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code
