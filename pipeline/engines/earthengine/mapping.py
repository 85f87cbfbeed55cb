"""Deliver a map from Earth Engine. One task computes it, exports are copies of that, and its rasters come home."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import ee
import pandas as pd

from features.earthengine import literals
from features.earthengine.reading import narrow_parts, sampled
from pipeline.areas.notes import WARNINGS
from pipeline.cache import StageCache
from pipeline.engines.base import Mapped, MapRequest
from pipeline.engines.earthengine.blocks import ServerBlocks
from pipeline.engines.earthengine.chain import Chain, Order, tile_side_for
from pipeline.engines.earthengine.destinations import SAMPLES, Destination
from pipeline.engines.earthengine.images import published
from pipeline.engines.earthengine.ledger import CLASSIFIED, DONE
from pipeline.engines.earthengine.stored import outline_around
from pipeline.engines.local_map import map_locally
from pipeline.maps.legend import OUTSIDE
from pipeline.maps.rasters import CLASS_MAP, RASTERS
from pipeline.results import MapLocation
from pipeline.runfolder import SAMPLES_FILE

DOWNLOADED = MapLocation(destination="local", file=CLASS_MAP.file, description="The map is map.tif.", state=DONE)


class _NotComputed(Exception):
    """A block is neither in the cache nor, as yet, in an asset."""


def _not_computed() -> None:
    raise _NotComputed


class Mapper:
    """Does one `MapRequest`. `version` is that of a mask's asset, which the map's expression does not show."""

    def __init__(self, request: MapRequest, chain: Chain, version: str | None) -> None:
        assert isinstance(request.classifier, ServerBlocks)
        self.request, self.chain, self.source, self.grid = request, chain, request.classifier, request.classifier.grid
        source, outline = self.source, literals.outline(outline_around(self.source.region, self.grid, 0), self.grid)
        self.classified = chain.scratch_order(
            CLASSIFIED,
            ee.Image.cat(list(source.images.values())).clip(outline),
            grid=self.grid,
            tile_side=tile_side_for(source.bands, source.halo),
            versions=(version,),
            needs=source.needs,
        )
        asset = ee.Image(chain.asset_of(self.classified))
        self.images = {name: asset.select(name).unmask(OUTSIDE, False).toUint8() for name in source.images}

    def deliver(self, folder: Path, destinations: dict[str, Destination], cache: StageCache) -> Mapped:
        """Have the map computed, copy it to each of `destinations`, and write its rasters in `folder`."""
        self.chain.recall(self.classified)
        orders = [order for layer, to in destinations.items() if (order := self._copy(layer, to, folder))]
        for order in orders:
            self.chain.start(order)
        try:
            mapped = self._bring_home(folder, cache, _not_computed)
        except _NotComputed:
            self.chain.obtain(self.classified)
            mapped = self._bring_home(folder, cache, tuple)
        exports = self.chain.finish(orders)
        locations = {export.layer: export.location() for export in exports}
        location = locations.pop(CLASS_MAP.name, DOWNLOADED)
        return replace(
            mapped,
            location=MapLocation.of(location, also=locations) if locations else location,
            finished=all(export.ended for export in exports),
            eecu_hours=self.chain.ledger.eecu_hours,
        )

    def _bring_home(self, folder: Path, cache: StageCache, needs: Callable[[], object]) -> Mapped:
        blocks = ServerBlocks(self.source.client, self.source.region, self.source.evaluator, self.images, needs=needs)
        return map_locally(replace(self.request, classifier=blocks), folder, cache)

    def _copy(self, layer: str, destination: Destination, folder: Path) -> Order | None:
        """The export of a raster or of the samples. None for what this command does not make."""
        # An exported file has no metadata of ours, so its name carries the marks, such as provisional.
        warnings = [tag.lower() for tag in self.request.tags if tag.lower() in WARNINGS]
        name = self.request.name if layer == CLASS_MAP.name else layer
        stem = "_".join([self.source.client.settings.name, self.request.tags["SEASON"], *warnings, name])
        if layer == SAMPLES and (folder / SAMPLES_FILE).exists():
            return self._sample_table(stem, destination, folder / SAMPLES_FILE)
        if layer not in self.images:
            return None
        image = self.images[layer]
        if layer == CLASS_MAP.name:
            # An asset keeps these, and the Code Editor draws its legend from them.
            legend = self.request.legend
            colours = [colour.lstrip("#") for colour in legend.colours]
            facts = {"names": list(legend.names), "values": list(legend.codes.values()), "palette": colours}
            image = ee.Image(published(image).set({f"map_class_{key}": value for key, value in facts.items()}))
        needs = partial(self.chain.obtain, self.classified)
        return Order(layer, stem, destination, image, self.grid, RASTERS[layer].nodata, needs=needs)

    def _sample_table(self, stem: str, destination: Destination, path: Path) -> Order:
        """The features are read again on the server, since the table itself may not fit in a request."""
        columns, features = ["sample_id", "class", "x", "y"], self.source.evaluator.recipe.features
        places = pd.read_csv(path, usecols=columns, dtype={"sample_id": str, "class": str}, keep_default_na=False)
        rows = places.round(literals.COORDINATE_DECIMALS)[["x", "y", *columns]].to_numpy().tolist()
        parts = narrow_parts(self.source.evaluator.image(features), len(features))
        table = partial(sampled, parts, literals.points(rows, columns, self.grid), self.grid)
        return Order(SAMPLES, stem, destination, table, columns=(*columns, *features), needs=self.source.needs)
