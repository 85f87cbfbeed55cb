"""Find the scenes over a region, and measure how much of it each one sees clearly."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import ee
import shapely
from odc.geo.geobox import GeoBox

from features.acquisitions import Acquisition
from features.calendar import Span
from features.earthengine import literals
from features.earthengine.client import Client
from features.earthengine.granules import Granule
from features.sensors.definition import Collection
from features.sensors.registry import is_embedding

SURVEY_SIDE = 256
# The scenes of a batch are the bands of one reduction. One reduction each would exceed the limit on concurrent ones.
SCENES_AT_ONCE = 40
LEAST_RADAR_COVER = 0.5
ALL_YEARS = (date(2000, 1, 1), date(2099, 12, 31))


class Surveyor:
    """A survey of the scenes over `region`, which is in the CRS of `grid`. `granules` holds all it has met, by id."""

    def __init__(self, client: Client, grid: GeoBox, region: shapely.Geometry) -> None:
        self.client, self.grid = client, grid
        self.coarse = grid.zoom_out(math.ceil(max(grid.shape) / SURVEY_SIDE))
        # Grown by a pixel's half-diagonal, so that the thinnest region holds some centres.
        pixel = self.coarse.transform.a
        outline = region if region.area > 100 * pixel**2 else region.buffer(0.71 * pixel)
        self.inside = literals.covered_by(literals.polygons([outline.simplify(pixel / 8)], grid))
        self.granules: dict[str, Granule] = {}
        self._shares: dict[str, tuple[float, float]] = {}

    def survey(self, collection: Collection, spans: Sequence[Span]) -> list[Acquisition]:
        """The scenes that see any of the region, in order of time. Radar's are of one orbit direction."""
        spans = [ALL_YEARS] if is_embedding(collection.sensor) else spans
        granules = self.client.whole(lambda _: self._list(collection, spans))
        self.granules |= {granule.id: granule for granule in granules}
        unmeasured = [granule for granule in granules if granule.id not in self._shares]
        for shares in self.client.in_batches("survey", self._measure, unmeasured, SCENES_AT_ONCE):
            self._shares |= shares
        scenes = [
            Acquisition(g.id, g.day, collection.sensor, collection.level, *self._shares[g.id], g.cloud_source)
            for g in granules
            if self._shares[g.id][0] > 0
        ]
        return self._one_direction(scenes) if collection.sensor.radar else scenes

    def _list(self, collection: Collection, spans: Sequence[Span]) -> list[Granule]:
        settings = self.client.settings
        images = self._over_region(collection.id, spans)
        if collection.sensor.radar:
            images = images.filter(ee.Filter.eq("instrumentMode", "IW"))
            for band in collection.stored_names:
                images = images.filter(ee.Filter.listContains("transmitterReceiverPolarisation", band))
            if settings.orbit:
                images = images.filter(ee.Filter.eq("orbitProperties_pass", settings.orbit.upper()))

        def facts(image: ee.Image) -> ee.Feature:
            known = {"index": "system:index", "time": "system:time_start", "orbit": "orbitProperties_pass"}
            crs = image.select(collection.stored_names[0]).projection().crs()
            return ee.Feature(None, {key: image.get(name) for key, name in known.items()} | {"crs": crs})

        rows = [row["properties"] for row in self.client.rows(ee.FeatureCollection(images.map(facts)))]
        granules = [
            Granule(
                collection,
                row["index"],
                datetime.fromtimestamp(row["time"] / 1000, UTC).date(),
                row["crs"],
                orbit=(row.get("orbit") or "").lower() or None,
            )
            for row in rows
        ]
        if granules and collection.cloud_scores:
            indices = self._over_region(collection.cloud_scores, spans).aggregate_array("system:index")
            scored = set(self.client.whole(lambda _: self.client.value(indices)))
            granules = [replace(g, least_score=settings.cloud_score) if g.index in scored else g for g in granules]
        return sorted(granules, key=lambda granule: (granule.day, granule.id))

    def _over_region(self, name: str, spans: Sequence[Span]) -> ee.ImageCollection:
        def between(span: Span) -> ee.Filter:
            return ee.Filter.date(str(span[0]), str(span[1] + timedelta(1)))

        # The plain range lets the catalogue's index narrow the search, which it may not do for a list of windows.
        overall = between((min(start for start, _ in spans), max(end for _, end in spans)))
        images = ee.ImageCollection(name).filter(overall).filterBounds(literals.rectangle(self.grid))
        return images.filter(ee.Filter.Or(*map(between, spans)))

    def _measure(self, granules: list[Granule], tile_scale: int) -> dict[str, tuple[float, float]]:
        bands = {"all": ee.Image.constant(1)}
        for number, granule in enumerate(granules):
            covered = bands[f"covered{number}"] = granule.selected([granule.sensor.key_band]).mask().gt(0)
            bands[f"clear{number}"] = covered.And(granule.clear())
        # Each band is unmasked by itself, or the stack would keep only the ground that all scenes share.
        stack = literals.stacked([band.unmask(0, False).rename(name) for name, band in bands.items()])
        counts = self.client.value(
            stack.updateMask(self.inside).reduceRegion(
                ee.Reducer.sum().unweighted(),
                literals.rectangle(self.coarse),
                **literals.pinned_to(self.coarse),
                maxPixels=10**9,
                tileScale=tile_scale,
            )
        )
        share = {name: (count or 0) / max(counts["all"], 1) for name, count in counts.items()}
        return {granule.id: (share[f"covered{n}"], share[f"clear{n}"]) for n, granule in enumerate(granules)}

    def _one_direction(self, scenes: list[Acquisition]) -> list[Acquisition]:
        """The radar scenes of the orbit direction that covers more.

        A field looks different from the east and from the west. Radar that misses most of the region is dropped.
        """
        cover: dict[str | None, float] = defaultdict(float)
        for scene in scenes:
            cover[self.granules[scene.id].orbit] += scene.clear
        best = max(cover, key=lambda orbit: (cover[orbit], orbit), default=None)
        kept = [s for s in scenes if self.granules[s.id].orbit == best and cover[best] >= LEAST_RADAR_COVER]
        return [replace(scene, sensor=replace(scene.sensor, orbit=best)) for scene in kept]
