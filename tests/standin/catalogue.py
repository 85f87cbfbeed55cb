"""The assets that the stand-in serves."""

import json
from pathlib import Path

import numpy as np
import shapely

from . import embeddings, other_sensors, sentinel2
from .errors import Invalid
from .geometry import Geometry
from .model import INDEX, TIME, Collection, Date, Feature, Image, with_properties
from .projection import LONLAT, Projection, crs_name
from .rasters import Layer, open_layers, stored_bands
from .registry import type_name


def asset_id(name):
    return name.removeprefix("projects/earthengine-public/assets/").removeprefix("projects/earthengine-legacy/assets/")


class Catalogue:
    def __init__(self):
        self.scenes, self.trained = [], {}
        names = (other_sensors.SENTINEL_1, *other_sensors.LANDSAT, embeddings.COLLECTION)
        self.assets = {name: Collection([], images=True) for name in names}

    def add_imagery(self, folder):
        """Serve every scene under a folder, in the collection of its sensor and level."""
        if not Path(folder).is_dir():
            raise NotADirectoryError(folder)
        for path in sorted(Path(folder).rglob("*")):
            scene = other = None
            if path.name in ("MTD_MSIL1C.xml", "MTD_MSIL2A.xml"):
                scene = sentinel2.from_safe(path)
            elif path.name.endswith("_MTL.txt"):
                other = other_sensors.landsat(path)
            elif path.suffix in (".tif", ".tiff"):
                opened = open_layers(path)
                scene = sentinel2.from_geotiff(path, *opened)
                other = other_sensors.sentinel1(path, *opened) or embeddings.embedding(path, opened[0])
            if scene:
                twins = sum(each.level == scene.level and each.index.startswith(scene.index) for each in self.scenes)
                scene.index += f"_{twins}" if twins else ""
                self.scenes.append(scene)
            elif other:
                self._append(*other)
        self.scenes.sort(key=lambda scene: scene.index)

    def set_scenes(self, date=None, *, qa60=None, cloud_score=None):
        """Set the QA60 mode, or whether Cloud Score+ has a match, for the Sentinel-2 scenes of one date or of all."""
        scenes = [scene for scene in self.scenes if date is None or scene.date == str(date)]
        if not scenes or qa60 not in (None, "real", "zero", "masked"):
            raise ValueError(f"no scene on {date}, or an unknown QA60 mode: {qa60}")
        for scene in scenes:
            scene.qa60 = qa60 or scene.qa60
            scene.cloud_score = scene.cloud_score if cloud_score is None else cloud_score

    def add_image(self, name, source, *, crs=None, transform=None, nodata=None, bands=None, collection=False, **extra):
        """Register a raster file, or {band: (height, width) array} with `crs` and a six-number `transform`.

        Masked arrays keep their mask, and `bands` renames. With `collection`, `name` is a collection that gains the
        image. Other keywords become properties, and `date` becomes system:time_start.
        """
        if isinstance(source, dict):
            projection = Projection(crs_name(crs), tuple(transform)[:6])
            layers = {
                band: Layer.of_array(np.ma.getdata(values), projection, ~np.ma.getmaskarray(values))
                for band, values in source.items()
            }
        else:
            layers = open_layers(source)[0]
        named = zip(bands or layers, layers.values(), strict=True)
        stored = {band: layer if nodata is None else layer.without(nodata) for band, layer in named}
        if "date" in extra:
            extra[TIME] = Date.of(str(extra.pop("date"))).millis
        image = Image(stored_bands(stored, int(collection)), extra, next(iter(layers.values())).footprint())
        if collection:
            self._append(name, image)
        else:
            self.assets[name] = with_properties(image, {"system:id": name})

    def add_table(self, name, source):
        """Register a vector file or a GeoDataFrame as a table."""
        import geopandas

        frame = (source if isinstance(source, geopandas.GeoDataFrame) else geopandas.read_file(source)).to_crs(LONLAT)
        rows = json.loads(frame.to_json(na="drop", default=str))["features"]
        self.assets[name] = Collection(
            [
                Feature(
                    shape and Geometry(shapely.force_2d(shape), LONLAT, True), row["properties"] | {INDEX: f"{i:020x}"}
                )
                for i, (shape, row) in enumerate(zip(frame.geometry, rows, strict=True))
            ]
        )

    def _append(self, name, image):
        images = self.assets.setdefault(name, Collection([], images=True)).elements
        index = image.properties.get(INDEX, str(len(images)))
        images.append(with_properties(image, {INDEX: index, "system:id": f"{name}/{index}"}))

    def find(self, name):
        if name in self.assets:
            return self.assets[name]
        if name == sentinel2.CLOUD_SCORE:
            images = list({scene.index: scene.score_image for scene in self.scenes if scene.cloud_score}.values())
        elif name in sentinel2.COLLECTIONS.values():
            images = [scene.image() for scene in self.scenes if sentinel2.COLLECTIONS[scene.level] == name]
        else:
            parent, _, index = name.rpartition("/")
            found = parent and self.find(parent)
            siblings = found.elements if type_name(found) == "ImageCollection" else []
            return next((each for each in siblings if each.properties[INDEX] == index), None)
        images = [with_properties(each, {"system:id": f"{name}/{each.properties[INDEX]}"}) for each in images]
        return Collection(images, images=True)

    def load(self, name, kind):
        asset, label = self.find(asset_id(name)), kind.removeprefix("Feature")
        if asset is None:
            raise Invalid(f"{label} asset '{name}' not found (does not exist or caller does not have access).")
        if type_name(asset) != kind:
            raise Invalid(f"Expected asset '{name}' to be {kind}, found '{type_name(asset)}'.")
        return asset
