"""Make the map on this machine or a cluster. Each block is stored as it is finished, so a killed run goes on."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rasterio.errors import NotGeoreferencedWarning
from threadpoolctl import threadpool_limits

from features.local.windows import Block, in_panels
from features.parallel import map_threads
from pipeline.cache import StageCache
from pipeline.console import progress
from pipeline.engines.base import Mapped, MapRequest, Rasters
from pipeline.maps.mapfile import open_map, write_layer, write_map
from pipeline.maps.previews import preview_grid, preview_step, thin_into
from pipeline.maps.rasters import CLASS_MAP, UNFAMILIAR, UNFAMILIARITY, RasterOutput
from pipeline.maps.tally import CODES, tally_block, tally_map
from pipeline.results import MapLocation


def map_locally(request: MapRequest, folder: Path, cache: StageCache) -> Mapped:
    """Write each of the classifier's rasters in `folder`, and tally the map."""
    classifier, grid = request.classifier, request.classifier.grid
    previews = {raster.name: np.zeros(preview_grid(grid).shape.yx, np.uint8) for raster in classifier.rasters}
    step = preview_step(grid)

    def stored(block: Block, classify: Callable[[Block], Rasters] = classifier) -> Rasters:
        return cache.arrays("map", "-".join(map(str, (request.key, *block))), lambda: classify(block))

    def measured(block: Block) -> tuple[np.ndarray | float, ...]:
        rasters, window = stored(block, classify), grid[block.slices]
        for name, image in rasters.items():
            thin_into(previews[name], image, block, step)
        codes, familiarity = rasters[CLASS_MAP.name], rasters.get(UNFAMILIARITY.name)
        return (
            tally_block(codes, window, request.zones) if grid.crs else np.zeros((1, CODES)),
            0.0 if familiarity is None else tally_block(familiarity, window)[0, UNFAMILIAR],
            np.bincount(codes.ravel(), minlength=CODES) if request.count_pixels else 0,
        )

    def write(raster: RasterOutput) -> None:
        pieces = ((block.row, block.column, stored(block)[raster.name]) for block in classifier.blocks)
        if raster == CLASS_MAP:
            write_map(folder / raster.file, grid, pieces, request.legend, request.tags)
        else:
            write_layer(folder / raster.file, grid, pieces, raster.nodata, request.tags)

    totals: list = [0, 0, 0]
    with (
        classifier.workers() as (classify, threads),
        threadpool_limits(1),
        progress("Mapping", len(classifier.blocks)) as advance,
    ):
        for parts in map_threads(measured, in_panels(classifier.blocks), threads):
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
            advance()
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        list(map_threads(write, classifier.rasters, classifier.threads))
    (tally, unfamiliar_m2, pixels), path = totals, folder / CLASS_MAP.file
    return Mapped(
        tally,
        tally_map(open_map(path), request.parcels, len(request.legend.names) + 2) if request.parcels else None,
        previews,
        lambda lon, lat: open_map(path).values_at(lon, lat),
        unfamiliar_m2,
        MapLocation(destination="local", file=path.name),
        pixels if request.count_pixels else None,
    )
