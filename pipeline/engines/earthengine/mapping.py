"""Deliver a map that lives on Earth Engine: by download, or by export with its areas and previews fetched apart."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import ee
import numpy as np
import pandas as pd
from affine import Affine
from odc.geo.geobox import GeoBox

from features.earthengine import literals
from features.earthengine.failures import TooHeavy
from features.earthengine.reading import read_pixels
from features.local.windows import Block, blocks_of
from features.projection import transformer
from pipeline.areas.notes import WARNINGS
from pipeline.cache import StageCache, key_of
from pipeline.console import progress
from pipeline.engines.base import Mapped, MapRequest, Rasters
from pipeline.engines.earthengine.blocks import ServerBlocks
from pipeline.engines.earthengine.destinations import Destination
from pipeline.engines.earthengine.exports import Exports, Order
from pipeline.engines.earthengine.images import published
from pipeline.engines.earthengine.ledger import DONE
from pipeline.engines.earthengine.tally import ZoneTally, parcel_batches, tally_parcels
from pipeline.engines.local_map import map_locally
from pipeline.maps.geodesy import LONLAT
from pipeline.maps.legend import OUTSIDE
from pipeline.maps.previews import preview_grid, preview_step
from pipeline.maps.rasters import CLASS_MAP, RASTERS
from pipeline.results import MapLocation
from pipeline.runfolder import SAMPLES_FILE

log = logging.getLogger(__name__)

Part = TypeVar("Part")

DOWNLOADED = MapLocation(destination="local", file=CLASS_MAP.file, description="The map is map.tif.", state=DONE)


class Mapper:
    """Does one `MapRequest`. Each tile's result is cached, so a rerun asks only for those that are missing."""

    def __init__(self, request: MapRequest, cache: StageCache) -> None:
        assert isinstance(request.classifier, ServerBlocks)
        self.request, self.cache, self.source = request, cache, request.classifier
        self.client, self.grid, self.images = self.source.client, self.source.grid, self.source.images
        self.side = self.client.settings.tile_size

    def deliver(self, folder: Path, destinations: dict[str, Destination], ledger: Path, version: str | None) -> Mapped:
        """Export or download the map. `version` is the mask's, and the exports are recorded in the file `ledger`."""
        exports = Exports(self.client, ledger)
        orders = {name: self._order(name, to, folder, version) for name, to in destinations.items()}
        exports.start({name: order for name, order in orders.items() if order})
        # An export that fails at once should not be found out only after the areas are tallied.
        exports.follow(wait=False)
        mapped = self._remote() if CLASS_MAP.name in destinations else map_locally(self.request, folder, self.cache)
        followed = exports.follow(self.client.settings.wait)
        locations = {export.layer: export.location() for export in followed}
        location = locations.pop(CLASS_MAP.name, DOWNLOADED)
        location = MapLocation.of(location, also=locations) if locations else location
        return replace(mapped, location=location, finished=all(export.ended for export in followed))

    def _order(self, layer: str, destination: Destination, folder: Path, mask_version: str | None) -> Order | None:
        """The export of a raster or of the samples. None for what this command does not make."""
        # An exported file has no metadata of ours, so its name carries the marks, such as provisional.
        warnings = [tag.lower() for tag in self.request.tags if tag.lower() in WARNINGS]
        name = self.request.name if layer == CLASS_MAP.name else layer
        stem = "_".join([self.client.settings.name, self.request.tags["SEASON"], *warnings, name])
        if layer == "samples" and (folder / SAMPLES_FILE).exists():
            return Order(stem, destination, self._sample_table(folder / SAMPLES_FILE))
        if layer not in self.images:
            return None
        image = self.images[layer]
        if layer == CLASS_MAP.name:
            # An asset keeps these, and the Code Editor draws its legend from them.
            legend = self.request.legend
            colours = [colour.lstrip("#") for colour in legend.colours]
            facts = {"names": list(legend.names), "values": list(legend.codes.values()), "palette": colours}
            image = ee.Image(published(image).set({f"map_class_{key}": value for key, value in facts.items()}))
        request = {
            "expression": image,
            "grid": literals.pixel_grid(self.grid),
            "maxPixels": {"value": str(10**13)},
        }
        return Order(stem, destination, request, RASTERS[layer].nodata, (mask_version,))

    def _sample_table(self, path: Path) -> dict[str, Any]:
        """The features are sampled again on the server, since the table itself may not fit in a request."""
        columns, recipe = ["sample_id", "class", "x", "y"], self.source.evaluator.recipe
        places = pd.read_csv(path, usecols=columns, dtype={"sample_id": str, "class": str}, keep_default_na=False)
        rows = places.round(literals.COORDINATE_DECIMALS)[["x", "y", *columns]].to_numpy().tolist()
        sampled = self.source.evaluator.image(recipe.features).sampleRegions(
            literals.points(rows, columns, self.grid), projection=literals.projection_of(self.grid), tileScale=4
        )
        return {"expression": sampled, "selectors": [*columns, *recipe.features]}

    def _remote(self) -> Mapped:
        request = self.request
        zones = request.zones.in_crs(self.grid.crs) if request.zones else np.array([], object)
        tally, zones_key = ZoneTally(self.client, self.images, zones), key_of(list(zones))
        windows = [self.grid[block.slices] for block in blocks_of(self.grid, 2 * self.side)]
        touched = [window for window in windows if self.source.touches(window)]
        areas, unfamiliar_m2 = tally.total(self._stored("Adding up areas", touched, tally, zones_key))
        return Mapped(areas, self._parcel_tally(), self._previews(), self._codes_at, unfamiliar_m2, DOWNLOADED)

    def _stored(self, what: str, parts: Sequence[Part], work: Callable[[Part], Rasters], *keys: Any) -> list[Rasters]:
        def stored(part: Part) -> Rasters:
            return self.cache.arrays("map", key_of(self.request.key, what, part, *keys), lambda: work(part))

        results = []
        with progress(what, len(parts) or 1) as advance:
            for result in self.client.each(stored, parts):
                results.append(result)
                advance()
        return results

    def _parcel_tally(self) -> np.ndarray | None:
        if not self.request.parcels:
            return None
        shapes, batches = parcel_batches(self.request.parcels, self.grid)
        columns = len(self.request.legend.names) + 2

        def tally(batch: np.ndarray) -> Rasters:
            return {"m2": tally_parcels(self.client, self.images[CLASS_MAP.name], shapes[batch], self.grid, columns)}

        areas = np.zeros((len(shapes) + 1, columns))
        found = self._stored("Classifying parcels", batches, tally, key_of(list(shapes)))
        for batch, part in zip(batches, found, strict=True):
            areas[batch + 1] = part["m2"]
        return areas

    def _previews(self) -> Rasters:
        """Every so many pixels of the map itself. Small tiles keep each forced reprojection within the limit."""
        preview = preview_grid(self.grid)
        step = preview_step(self.grid)
        # With an even step, the preview's centres would lie on the corners of the map's pixels.
        nudge = (step // 2 + 0.5) / step - 0.5
        preview = GeoBox(preview.shape, preview.transform @ Affine.translation(nudge, nudge), preview.crs)
        pinned = {name: image.reproject(literals.projection_of(self.grid)) for name, image in self.images.items()}
        side = max(2 * self.side // step, 1)
        blocks = [block for block in blocks_of(preview, side) if self.source.touches(preview[block.slices])]

        def fetch(block: Block) -> Rasters:
            try:
                return self.source.read(pinned, preview[block.slices], side)
            except TooHeavy:
                if self.source.rough is None:
                    raise
                log.warning("Part of the preview is classified on coarser pixels. The map and the areas are not.")
                return self.source.read(self.source.rough(), preview[block.slices], side)

        previews = {name: np.zeros(preview.shape.yx, np.uint8) for name in self.images}
        for block, layers in zip(blocks, self._stored("Fetching a preview", blocks, fetch, step), strict=True):
            for name, image in layers.items():
                previews[name][block.slices] = image
        return previews

    def _codes_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        x, y = transformer(LONLAT, self.grid.crs).transform(np.asarray(lon, float), np.asarray(lat, float))
        with np.errstate(invalid="ignore"):
            columns, rows = np.floor(~self.grid.transform @ (x, y))
        on_grid = (rows >= 0) & (rows < self.grid.height) & (columns >= 0) & (columns < self.grid.width)

        def read(pixels: tuple[np.ndarray, np.ndarray]) -> Rasters:
            return {"codes": read_pixels(self.client, self.images[CLASS_MAP.name], 1, self.grid, *pixels)[:, 0]}

        codes = np.full(len(rows), OUTSIDE, np.uint8)
        [found] = self._stored("Reading the map at points", [(rows[on_grid], columns[on_grid])], read)
        codes[on_grid] = found["codes"]
        return codes
