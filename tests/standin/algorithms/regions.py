"""Sampling and reducing an image over geometries."""

import numpy as np

from ..demand import at_places
from ..errors import require
from ..geometry import Geometry
from ..model import INDEX, Collection, Feature, Row, own_properties
from ..projection import LONLAT, WGS84, Pixels, cell, convert
from ..registry import algorithm
from .grids import chosen


def _projection(image, crs, transform, scale, tile_scale):
    require(0.1 <= tile_scale <= 16, "Valid tileScales are 0.1 to 16.")
    require(image.bands, "Image has no bands.")
    return chosen(crs or image.first.projection, transform, scale)


def _bounded(image, geometry):
    require(geometry or image.footprint, "Provide 'geometry' parameter when aggregating over an unbounded image.")
    return geometry or image.footprint


def _locate(geometries, projection, fractions=False):
    """The geometries' pixels in order, and for each its geometry, its weight and whether its centre is inside."""
    parts, points = [(np.zeros(0, int),) * 3 + (np.zeros(0, np.float32), np.zeros(0, bool))], {}
    for i, geometry in enumerate(geometries):
        if geometry and geometry.point:
            points.setdefault(geometry.crs, []).append((i, *geometry.point))
        elif geometry:
            pixels, weights = geometry.pixels(projection, fractions)
            centred = geometry.cover(pixels) if fractions else weights
            parts.append((np.full(pixels.size, i), pixels.cols, pixels.rows, weights, centred))
    for crs, listed in points.items():
        owners, x, y = np.array(listed, float).T
        cols, rows = map(cell, projection.from_crs(*convert(crs, projection.crs, x, y)))
        parts.append((owners.astype(int), cols, rows, np.ones(len(x), bool), np.ones(len(x), bool)))
    owners, cols, rows, weights, centred = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owners, kind="stable")
    return Pixels(projection, cols[order], rows[order]), owners[order], weights[order], centred[order]


def _records(names, columns):
    """A structured array from (values, present) columns. What is absent becomes null."""
    plain = [values.ndim == 1 and present.all() for values, present in columns]
    kinds = [
        (name, column[0].dtype if flat else object) for name, column, flat in zip(names, columns, plain, strict=True)
    ]
    records = np.empty(len(columns[0][0]), kinds)
    for name, (values, present), flat in zip(names, columns, plain, strict=True):
        if not flat:
            items = values.tolist() if values.ndim == 1 else values
            values = np.fromiter(
                (v if ok else None for v, ok in zip(items, present, strict=True)), object, len(present)
            )
        records[name] = values
    return records


def _sampled(image, pixels, owners, drop, geometries):
    """The positions of the pixels kept, their records, and their centres if asked for."""
    results = at_places(image, pixels, owners)
    keep = np.flatnonzero(np.all([mask > 0 for _, mask in results], axis=0) if drop else pixels.everywhere)
    records = _records(image.names, [(values[keep], mask[keep] > 0) for values, mask in results])
    if not geometries:
        return keep, records, [None] * len(keep)
    lon, lat = (each[keep].tolist() for each in pixels.centres(WGS84))
    return keep, records, [Geometry(point, LONLAT) for point in zip(lon, lat, strict=True)]


@algorithm("Image.sampleRegions")
def sample_regions(image, collection, properties, scale, crs, tile_scale, geometries):
    projection = _projection(image, crs, None, scale, tile_scale)
    require(projection != WGS84, "The default WGS84 projection is invalid for aggregations. Specify a scale or crs.")
    features = collection.elements
    pixels, owners, _, _ = _locate([feature.geometry for feature in features], projection)
    keep, records, centres = _sampled(image, pixels, owners, True, geometries)
    owners = owners[keep]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    rows = []
    for position, (owner, rank) in enumerate(zip(owners.tolist(), ranks.tolist(), strict=True)):
        source = features[owner].properties
        own = (
            own_properties(features[owner]) if properties is None else {k: source[k] for k in properties if k in source}
        )
        own[INDEX] = f"{source.get(INDEX)}_{rank}"
        rows.append(Feature(centres[position], Row(own, records, position)))
    return Collection(rows, {"band_order": image.names})


def _table(image, pixels, owners, drop, geometries):
    _, records, centres = _sampled(image, pixels, owners, drop, geometries)
    rows = [Feature(centre, Row({INDEX: str(i)}, records, i)) for i, centre in enumerate(centres)]
    return Collection(rows, {"band_order": image.names})


def _subset(pixels, positions):
    return Pixels(pixels.projection, pixels.cols[positions], pixels.rows[positions])


def _draw(positions, count, seed):
    return np.sort(np.random.default_rng(abs(seed)).choice(positions, min(count, len(positions)), replace=False))


@algorithm("Image.sample")
def sample(image, region, scale, crs, factor, count, seed, drop, tile_scale, geometries):
    require(factor is None or count is None, "Cannot specify both 'factor' and 'numPixels'.")
    pixels, owners, *_ = _locate([_bounded(image, region)], _projection(image, crs, None, scale, tile_scale))
    if factor is not None or count is not None:
        pixels = _subset(pixels, _draw(np.arange(pixels.size), count or round((factor or 0) * pixels.size), seed))
        owners = np.arange(pixels.size)
    return _table(image, pixels, owners, drop, geometries)


@algorithm("Image.stratifiedSample")
def stratified_sample(image, count, name, region, scale, crs, seed, classes, counts, drop, tile_scale, geometries):
    band = image.select([name])[0] if name else image.first
    require(band.type.integer, "The class band must be integer typed.")
    require(len(classes or []) == len(counts or []), "classValues and classPoints must have the same length.")
    pixels, owners, *_ = _locate([_bounded(image, region)], _projection(image, crs, None, scale, tile_scale))
    results = at_places(image, pixels, owners, [band, *(image.bands if drop else [])])
    labels, usable = results[0][0], np.all([mask > 0 for _, mask in results], axis=0)
    wanted = dict(zip(classes or [], counts or [], strict=True))
    drawn = [
        _draw(np.flatnonzero(usable & (labels == k)), wanted.get(k, count), seed) for k in np.unique(labels[usable])
    ]
    positions = np.concatenate([np.zeros(0, int), *drawn])
    return _table(image, _subset(pixels, positions), positions, drop, geometries)


def _weighted(reducer):
    return any(output.weighted for output in reducer.outputs)


def _names(image, reducer, single_band_prefix):
    """The property for each band and output of a reducer with one input."""
    if len(image.bands) == 1 and not single_band_prefix:
        return [output.name for output in reducer.outputs]
    several = len(reducer.outputs) > 1
    return [f"{name}_{output.name}" if several else name for name in image.names for output in reducer.outputs]


def _reduce(reducer, names, results, shares, centred):
    """Weighted reducers count the share of a pixel inside the region, and others the pixels whose centre is."""
    columns = [values for values, _ in results]
    if reducer.inputs > 1:
        need = f"Need {reducer.inputs} bands for the reducer, but the image has {len(columns)}."
        require(len(columns) == reducer.inputs, need)
        inside = shares if _weighted(reducer) else centred
        return reducer.apply(columns, [np.minimum(mask, inside) for _, mask in results])
    values = [
        output.column(column, np.minimum(mask, shares if output.weighted else centred))
        for column, mask in results
        for output in reducer.outputs
    ]
    return dict(zip(names, values, strict=True))


def _check_count(found, limit, name):
    advice = "Ensure that you are not aggregating at a higher resolution than you intended."
    require(found <= limit, f"Too many pixels in the region. Found {found}, but {name} allows only {limit}.\n{advice}")


@algorithm("Image.reduceRegion")
def reduce_region(image, reducer, geometry, scale, crs, transform, best_effort, limit, tile_scale):
    if not image.bands:
        return {}
    projection, geometry = _projection(image, crs, transform, scale, tile_scale), _bounded(image, geometry)

    def count():
        return round(geometry.in_pixels(projection).area) * len(image.bands)

    while best_effort and count() > limit:
        projection = projection.at_scale(projection.scale * 2)
    _check_count(count(), limit, "maxPixels")
    pixels, owners, shares, centred = _locate([geometry], projection, _weighted(reducer))
    return _reduce(reducer, _names(image, reducer, True), at_places(image, pixels, owners), shares, centred)


@algorithm("Image.reduceRegions")
def reduce_regions(image, collection, reducer, scale, crs, transform, tile_scale, limit):
    projection, features = _projection(image, crs, transform, scale, tile_scale), collection.elements
    require(projection != WGS84, "The default WGS84 projection is invalid for aggregations. Specify a scale or crs.")
    pixels, owners, shares, centred = _locate([each.geometry for each in features], projection, _weighted(reducer))
    if limit is not None:
        _check_count(np.bincount(owners).max(initial=0), limit, "maxPixelsPerRegion")
    results, names = at_places(image, pixels, owners), _names(image, reducer, False)
    points = all(each.geometry and each.geometry.point for each in features)
    if points and reducer.inputs == 1 and all(output.type for output in reducer.outputs):
        stacked = [(o, o.stack(values[None], mask[None])) for values, mask in results for o in reducer.outputs]
        records = _records(names, [(values, present | o.always) for o, (values, present) in stacked])
        return Collection([Feature(f.geometry, Row(dict(f.properties), records, i)) for i, f in enumerate(features)])
    ends, rows = np.searchsorted(owners, np.arange(len(features) + 1)), []
    for feature, start, end in zip(features, ends[:-1], ends[1:], strict=True):
        part = [(values[start:end], mask[start:end]) for values, mask in results]
        reduced = _reduce(reducer, names, part, shares[start:end], centred[start:end])
        rows.append(Feature(feature.geometry, {**feature.properties, **reduced}))
    return Collection(rows)
