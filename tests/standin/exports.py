"""What an export task does: write files for Drive and Cloud Storage, or make an asset."""

import csv
import io
import json

import numpy as np
from rasterio import Affine

from .demand import on_grid
from .describe import describe
from .errors import EXPORT_MAX_PIXELS, EXPORT_SCALE, NotModelled, ServiceError
from .model import INDEX, Collection, Feature, Image
from .rasters import Layer, stored_bands
from .registry import type_name
from .render import check_fields, covering, geotiff, read, requested_grid
from .tiles import TILE

TYPE_NAMES = {"uint8": "Byte", "int8": "Int16", "uint16": "UInt16", "uint32": "UInt32"}
PYRAMIDS = ("MEAN", "SAMPLE", "MIN", "MAX", "MODE", "MEDIAN")


def _value(wrapped, default):
    return int(wrapped["value"] if isinstance(wrapped, dict) else wrapped or default)


def check_asset_options(options):
    """What the service refuses before it starts a task."""
    check_fields(options, ("earthEngineDestination", "tileSize", "pyramidingPolicy", "pyramidingPolicyOverrides"))
    for policy in (options.get("pyramidingPolicy", "MEAN"), *options.get("pyramidingPolicyOverrides", {}).values()):
        if policy not in PYRAMIDS:
            raise ServiceError(f"Invalid value at 'asset_export_options.pyramiding_policy': \"{policy}\".")


def _tile(options):
    if (side := _value(options.get("tileSize"), TILE)) < 1:
        raise ServiceError("The tile size must be positive.")
    return side


def _stored_table(collection):
    """A table asset holds only numbers and text, and has an order and ids of its own."""
    rows = []
    for position in np.random.default_rng(0).permutation(len(collection.elements)).tolist():
        feature = collection.elements[position]
        properties = {key: value for key, value in feature.properties.items() if value is not None}
        for key, value in properties.items():
            if not isinstance(value, int | float | str):
                raise ServiceError(f"Unable to encode value '{key}' of a feature: invalid type {type_name(value)}.")
        rows.append(Feature(feature.geometry, properties | {INDEX: f"{len(rows):020x}"}))
    return Collection(rows)


class Exporter:
    """Each export does its work, and returns a function that publishes it and gives the paths or the asset's id."""

    file_side = 65536  # An image wider or taller than this arrives as several files.

    def __init__(self, assets, drive, buckets):
        self.assets, self.drive, self.buckets = assets, drive, buckets

    def image(self, image, request):
        if not image.bands:
            raise ServiceError("Can't export an image with no bands.")
        own = image.first.projection
        if "grid" in request:
            grid = requested_grid(image, request["grid"])
        else:
            grid = covering(image, own if image.scaled else own.at_scale(EXPORT_SCALE))
        count, limit = grid.width * grid.height, _value(request.get("maxPixels"), EXPORT_MAX_PIXELS)
        if count > limit:
            raise ServiceError(
                f"Export too large: specified {count} pixels (max: {limit}). "
                "Specify higher maxPixels value if you intend to export a large area."
            )
        if any(band.type.dimensions for band in image.bands):
            raise ServiceError("Cannot export array bands.")
        if "assetExportOptions" not in request:
            return self._geotiffs(image, grid, request)
        options, layers = request["assetExportOptions"], {}
        name = self._vacancy(request)
        if unknown := options.get("pyramidingPolicyOverrides", {}).keys() - set(image.names):
            raise ServiceError(f"The pyramiding policy names a band that the image lacks: '{min(unknown)}'.")
        for band, both in zip(image.bands, on_grid(image, grid, _tile(options)), strict=True):
            values, mask = (each.reshape(grid.height, grid.width) for each in both)
            layers[band.name] = Layer.of_array(values.astype(band.type.storage, copy=False), grid.projection, mask)
        bands = stored_bands(layers, scenes=0)
        asset = Image(bands, {**image.properties, "system:id": name}, bands[0].node.source.footprint)
        return lambda: self._store(request, asset)

    def _geotiffs(self, image, grid, request):
        if request["fileExportOptions"].get("fileFormat") != "GEO_TIFF":
            raise NotModelled("image exports other than GeoTIFF")
        options = request["fileExportOptions"].get("geoTiffOptions", {})
        stored = [band.type.storage.name for band in image.bands]
        types = list(dict.fromkeys(TYPE_NAMES.get(name, name.capitalize()) for name in stored))
        if "Int64" in types:
            raise ServiceError("Pixel type not supported: Type<Long>. Convert the image to a smaller integer type.")
        if len(types) > 1:
            found = f"{types[0]} and {types[1]}"
            raise ServiceError(f"Exported bands must have compatible data types; found inconsistent types: {found}.")
        nodata = options.get("noData", {}).get("floatValue")
        size, shard = options.get("tileDimensions"), _tile(options)
        across, down = (size["width"], size["height"]) if size else (self.file_side, self.file_side)
        if size and (across % shard or down % shard):
            raise ServiceError(f"File dimensions must be a multiple of the shard size ({shard}).")
        blank = nodata if nodata is not None else np.nan if types[0].startswith("Float") else 0
        layers = read(image, grid, lambda _: blank, shard)
        corners = [(row, col) for row in range(0, grid.height, down) for col in range(0, grid.width, across)]
        layout, files = {"driver": "COG"} if options.get("cloudOptimized") else {"tiled": True}, []
        for row, col in corners:
            part = [layer[row : row + down, col : col + across] for layer in layers]
            content = geotiff(part, image.names, grid.projection.then(Affine.translation(col, row)), nodata, **layout)
            files.append((f"-{row:010}-{col:010}.tif" if len(corners) > 1 else ".tif", content))
        return lambda: [self._write(request, *each) for each in files]

    def table(self, collection, request):
        if "assetExportOptions" in request:
            if not all(each.geometry for each in collection.elements):
                raise ServiceError("Unable to export features with null geometry.")
            if not collection.elements:
                raise ServiceError("Table is empty.")
            self._vacancy(request)
            return lambda: self._store(request, _stored_table(collection))
        features, file_format = describe(collection.elements), request["fileExportOptions"].get("fileFormat")
        if file_format == "GEO_JSON":
            return lambda: [
                self._write(
                    request, ".geojson", json.dumps({"type": "FeatureCollection", "features": features}).encode()
                )
            ]
        if file_format != "CSV":
            raise NotModelled(f"table exports as {file_format}")
        # The columns are those of the first feature, unless selectors name them.
        columns = request.get("selectors") or [INDEX, *(features[0]["properties"] if features else ()), ".geo"]
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for each in features:
            shape = json.dumps(each["geometry"] or {"type": "MultiPoint", "coordinates": []}, separators=(",", ":"))
            writer.writerow(each["properties"] | {INDEX: each.get("id"), ".geo": shape})
        return lambda: [self._write(request, ".csv", text.getvalue().encode())]

    def _vacancy(self, request):
        destination = request["assetExportOptions"]["earthEngineDestination"]
        return self.assets.vacancy(destination["name"], destination.get("overwrite"))

    def _store(self, request, asset):
        # Asked again, since the folder may have gone or the name been taken meanwhile.
        self.assets.store(name := self._vacancy(request), asset)
        return [name]

    def _write(self, request, suffix, content):
        options = request["fileExportOptions"]
        drive = "driveDestination" in options
        destination = options["driveDestination" if drive else "cloudStorageDestination"]
        prefix = destination.get("filenamePrefix") or request.get("description", "export")
        if drive:
            # Drive takes a folder by name and keeps files of one name side by side. A slash is just a character.
            root, stem = self.drive, prefix.replace("/", "_")
            folder = root / destination.get("folder", "").replace("/", "_")
            path, copies = folder / f"{stem}{suffix}", 0
            while path.exists():
                copies += 1
                path = folder / f"{stem}{suffix}".replace(path.suffix, f" ({copies}){path.suffix}")
        else:
            root, path = self.buckets, self.buckets / destination["bucket"] / f"{prefix}{suffix}"
        if not path.resolve().is_relative_to(root.resolve()):
            raise ServiceError(f"Invalid destination: '{prefix}'.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path
