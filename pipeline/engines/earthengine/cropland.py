"""The cropland mask as an image, from an Earth Engine asset or from a small local file."""

from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

import ee
import numpy as np
import shapely
from odc.geo.geobox import GeoBox
from rasterio.features import shapes as trace

from features.earthengine import literals
from features.earthengine.client import Client
from features.errors import InputError
from features.local.windows import blocks_of
from features.notes import Note
from pipeline.config.places import is_asset_id
from pipeline.engines.earthengine.places import describe_asset, simplified, vertex_count
from pipeline.engines.masks import Polygons, RasterMask, read_mask

MOST_VERTICES = 60_000
TRACED_SIDE = 1024
UPLOAD = "Upload it as an Earth Engine asset and give its id as --mask, or use ESA/WorldCover/v200."


@dataclass(frozen=True, eq=False)
class Cropland:
    """A mask whose `image` is 1 on cropland and 0 elsewhere. `version` changes when its asset is replaced."""

    image: ee.Image
    version: str | None = None
    notes: list[Note] = field(default_factory=list)


def read_cropland(client: Client, place: str, values: tuple[int, ...], grid: GeoBox) -> Cropland:
    if is_asset_id(place):
        asset = describe_asset(client, "mask", place)
        return Cropland(_from_asset(client, place, asset["type"], values, grid), asset.get("updateTime"))
    mask = read_mask(Path(place), values, grid)
    if isinstance(mask, Polygons):
        near = shapely.clip_by_rect(mask.shapes, *grid.pad(2).boundingbox)
        shapes, notes = simplified(near, MOST_VERTICES, grid, Note(f"the mask {place}", f"掩膜 {place} "), UPLOAD)
    else:
        shapes, notes = _traced(mask, grid, place), []
    return Cropland(literals.covered_by(literals.polygons(shapes, grid)), notes=notes)


def _traced(mask: RasterMask, grid: GeoBox, place: str) -> np.ndarray:
    """Polygons along the edges of the grid's own pixels, so that exactly the same ones are cropland."""
    shapes: list[shapely.Geometry] = []
    for block in blocks_of(grid, TRACED_SIDE):
        window = grid[block.slices]
        covered = mask.covers(window)
        outlines = trace(covered.astype(np.uint8), covered, transform=window.transform)
        shapes += [shapely.geometry.shape(outline) for outline, _ in outlines]
        if vertex_count(np.array(shapes, object)) > MOST_VERTICES:
            raise InputError(f"mask: {place} is too detailed to send to Earth Engine with each request. {UPLOAD}")
    return np.array(shapes, object)


def _from_asset(client: Client, name: str, kind: str, values: tuple[int, ...], grid: GeoBox) -> ee.Image:
    region = literals.rectangle(grid)
    if kind == "IMAGE":
        image = ee.Image(name).select([0])
    elif kind in ("TABLE", "IMAGE_COLLECTION"):
        near = (ee.FeatureCollection if kind == "TABLE" else ee.ImageCollection)(name).filterBounds(region)
        if not client.whole(lambda _: client.value(near.limit(1).size())):
            raise InputError(f"mask: no part of {name} touches the region. Check that it is of this place.")
        if kind == "TABLE":
            return literals.covered_by(near)
        image = near.select([0]).mosaic()
    else:
        raise InputError(f"mask: {name} is of the type {kind}. Name an image, an image collection or a table.")
    return reduce(ee.Image.Or, map(image.eq, values or _only_value(client, image, name, grid))).unmask(0, False)


def _only_value(client: Client, image: ee.Image, name: str, grid: GeoBox) -> tuple[float, ...]:
    """The one value besides 0 and no-data that the image has in the region."""
    present = image.updateMask(image.neq(0)).rename("value")
    found = client.whole(
        lambda tile_scale: client.value(
            present.reduceRegion(
                ee.Reducer.minMax(),
                literals.rectangle(grid),
                **literals.pinned_to(grid),
                maxPixels=10**13,
                tileScale=tile_scale,
            )
        )
    )
    low, high = found.get("value_min"), found.get("value_max")
    if low is None or low != high:
        holds = "only 0 in the region" if low is None else f"several values, such as {low:g} and {high:g}"
        raise InputError(f"mask: {name} holds {holds}. Say which are cropland, as in --set map.mask_values=40.")
    return (low,)
