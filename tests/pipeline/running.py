"""Ways for tests to run the product and read what it wrote."""

import json
import subprocess
import sys
from pathlib import Path

import rasterio

from pipeline.commands.run import run
from pipeline.config.loading import load_config

ROOT = Path(__file__).resolve().parents[2]
CROPMAP = [sys.executable, "-m", "pipeline"]
# Enough of every kind of feature, and quick. test_region.py has the fit to the region.
QUICK = {"classifier": "rf", "selection.method": "none", "parameters.n_estimators": 15, "map.fit_to_region": "false"}
QUICK_FLAGS = [part for key, value in QUICK.items() for part in ("--set", f"{key}={value}")]


def config_for(county, out, **settings):
    """Settings are named with `__` for a dot."""
    flags = {"imagery": county / "scenes", "samples": county / "samples.csv", "out": out, **QUICK}
    return load_config(flags=flags | {key.replace("__", "."): value for key, value in settings.items()})


def run_county(county, out, **settings):
    return run(config_for(county, out, **settings)).as_json()


def arguments_for(county, out, *more):
    inputs = ["--imagery", county / "scenes", "--samples", county / "samples.csv", "--out", out]
    return ["run", *map(str, (*inputs, *QUICK_FLAGS, *more))]


def cropmap(*arguments, **options):
    return subprocess.run([*CROPMAP, *map(str, arguments)], capture_output=True, text=True, **options)


def pixels(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def summary(folder):
    return json.loads((folder / "summary.json").read_text("utf-8"))


def results(folder):
    """Every published file's bytes."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".cropmap" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
