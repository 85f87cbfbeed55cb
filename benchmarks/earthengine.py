"""The Earth Engine engine on its stand-in: `python -m benchmarks.earthengine [cost|herault]…`.

`cost` meters a run on a simulated county, at Google's published rates, against one export of the season's composites.
`herault` gives the default's accuracy on both engines. Nothing here runs on Earth Engine.
"""

import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ee
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from benchmarks.accuracy import HERAULT, SITES
from benchmarks.harness import DATA
from features.earthengine import literals
from features.earthengine.composites import SceneComposites, stored_bands
from pipeline.commands.run import run
from pipeline.config.loading import load_config
from pipeline.stages.preparation import prepare
from tests.standin import StandIn, simulate_season

PERIOD_DAYS = 15
QUANJIAO_BOX_PIXELS = 25e6
# About as in Quanjiao, where 37% of the box lies outside the county. Corners are in shares of the box.
COUNTY = [(0.0, 0.45), (0.3, 0.1), (0.55, 0.0), (0.9, 0.2), (1.0, 0.6), (0.7, 0.85), (0.45, 1.0), (0.2, 0.8)]


@dataclass(frozen=True)
class Bill:
    """A run's EECU-hours by step, beside those of exporting its composites once, with and without the boundary."""

    hours: dict[str, float]
    export_of_county: float
    export_of_box: float
    largest_request: int
    requests_on_scenes: int
    """How many requests name the imagery, from the first task on."""
    summary: dict[str, Any]


def simulate_job(folder: Path, side: int, periods: int, samples: int, scenes: int) -> dict[str, Any]:
    """Write a simulated season, a county and its samples. Gives the settings of a job on them.

    Each period has so many Sentinel-2 `scenes`, and one of Sentinel-1.
    """
    season = simulate_season(folder / "scenes", count=periods * scenes, days=PERIOD_DAYS // scenes, size=side)
    for number, radar in enumerate(sorted(season.folder.glob("S1_*"))):
        if number % scenes:
            radar.unlink()
    starts = pd.to_datetime(list(season.clouds)[::scenes])
    windows = [f"{start:%Y-%m-%d}/{start + pd.Timedelta(days=PERIOD_DAYS - 1):%Y-%m-%d}" for start in starts]
    county = shapely.Polygon(np.array(COUNTY) * side)
    placed = shapely.affinity.affine_transform(county, Affine(*season.transform).to_shapely())
    gpd.GeoSeries([placed], crs=season.crs).to_file(folder / "county.gpkg")
    rows, columns = np.nonzero(shapely.contains_xy(county, *(np.indices((side, side))[::-1] + 0.5)))
    rows, columns = np.random.default_rng(0).permutation(np.c_[rows, columns])[:samples].T
    lon, lat = season.lonlat(columns, rows)
    table = pd.DataFrame({"lon": lon, "lat": lat, "crop": [f"crop {n}" for n in season.classes[rows, columns]]})
    table.to_csv(folder / "samples.csv", index=False)
    files = {"samples": str(folder / "samples.csv"), "boundary": str(folder / "county.gpkg"), "out": folder / "out"}
    return files | {"label": "crop", "dates": windows, "simulated": True}


def _access(server: StandIn, collection: str) -> dict[str, Any]:
    return {"imagery": collection, "project": "stand-in", "earthengine.url": server.url, "earthengine.first_wait": 0.05}


def bill(server: StandIn, settings: dict[str, Any]) -> Bill:
    """Run a job on a stand-in, and read its meter."""
    config = load_config(flags=settings | _access(server, "COPERNICUS/S2_HARMONIZED"))
    summary, hours = run(config).as_json(), defaultdict(float)
    for task in server.operations:
        name = task.request["description"]
        hours[f"task: {name.split('_')[2] if 'scratch' in name else 'copy'}"] += task.hours
    for request in server.requests:
        kind = "pictures and download" if request.method == "image:computePixels" else "survey"
        hours["samples and folds" if b"sampleRegions" in request.body else kind] += request.hours
    later = dropwhile(lambda request: request.method != "image:export", server.requests)
    on_scenes = sum(b"COPERNICUS" in request.body for request in later)
    largest, imagery = max(request.size for request in server.requests), prepare(config)
    composites = literals.stacked(stored_bands(SceneComposites(imagery.granules), imagery.schedule.series))

    def exported(image: ee.Image) -> float:
        request = {"expression": image, "grid": literals.pixel_grid(imagery.grid), "maxPixels": {"value": "1000000000"}}
        to_drive = {"fileFormat": "GEO_TIFF", "driveDestination": {}, "geoTiffOptions": {"tileSize": {"value": 128}}}
        ee.data.exportImage("", request | {"fileExportOptions": to_drive, "description": "one_export"})
        server.release_tasks()
        return server.operations[-1].hours

    in_county = composites.clip(literals.outline(imagery.region, imagery.grid))
    return Bill(dict(hours), exported(in_county), exported(composites), largest, on_scenes, summary)


def cost(side: int = 750, periods: int = 12, samples: int = 5_000, scenes: int = 3) -> None:
    with TemporaryDirectory() as folder:
        settings, start = simulate_job(Path(folder), side, periods, samples, scenes), time.perf_counter()
        with StandIn([Path(folder) / "scenes"]) as server:
            found = bill(server, settings)
    summary, exports = found.summary, {"county": found.export_of_county, "box": found.export_of_box}
    print(f"Simulated: {side} × {side} pixels, {summary['features_offered']} features, {samples:,} samples\n")
    hours = pd.DataFrame({"metered": found.hours})
    # The survey reads one coarse tile of any region. Every other step is taken to touch all of the county's tiles.
    scale = QUANJIAO_BOX_PIXELS / side**2
    hours["at Quanjiao's size"] = hours["metered"] * np.where(hours.index == "survey", 1, scale)
    hours.loc["the run"] = hours.sum()
    for name, export in exports.items():
        hours.loc[f"one export of the {name}"] = both = np.array([export, export * scale])
        hours.loc[f"the run, in exports of the {name}"] = hours.loc["the run"] / both
    print(hours.round(3))
    print(f"Requests that read the scenes, after the survey: {found.requests_on_scenes}")
    print(f"Largest request {found.largest_request / 1e6:.2f} MB; accuracy {summary['accuracy']['overall']:.3f}")
    print(f"{time.perf_counter() - start:.0f} s, most of it in the stand-in")


def herault() -> None:
    imagery, samples, label = SITES["Hérault"]
    boundary = DATA / HERAULT / "AOI/AOI.geojson"
    settings = {
        "imagery": str(DATA / imagery),
        "samples": str(DATA / samples),
        "label": label,
        "boundary": str(boundary),
    }
    with TemporaryDirectory() as folder, StandIn([DATA / imagery]) as server:
        here = run(load_config(flags=settings | {"out": Path(folder, "here")}))
        dates = [f"{period.start}/{period.end}" for period in here.series[0].periods]
        remote = _access(server, "COPERNICUS/S2_SR_HARMONIZED") | {"dates": dates, "out": Path(folder, "there")}
        there = run(load_config(flags=settings | remote))
    ours, theirs = ({row["class"]: row["mapped_ha"] for row in one.areas.classes} for one in (here, there))
    moved = sum(abs(ours[name] - theirs[name]) for name in ours) / 2 / here.region_ha
    print(f"Hérault: accuracy {here.accuracy.overall:.3f} locally and {there.accuracy.overall:.3f} on the stand-in")
    print(f"{moved:.1%} of the region's hectares are in another class")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("cost", "herault"):
        {"cost": cost, "herault": herault}[name]()
