"""A project's own assets: its folders, and what exports have put in them."""

import re
from collections import defaultdict

from .catalogue import asset_id
from .describe import describe
from .errors import ServiceError
from .model import Image, own_properties
from .operations import now
from .registry import type_name

TYPES = {"Image": "IMAGE", "ImageCollection": "IMAGE_COLLECTION", "FeatureCollection": "TABLE"}
ROOT = r"projects/[^/]+/assets|users/[^/]+"


def _id(name):
    return asset_id(name).removesuffix("/")


def _size(asset):
    if isinstance(asset, Image):
        grid = asset.first.node.source.grid
        return grid.width * grid.height * sum(band.type.storage.itemsize for band in asset.bands)
    return 8 * sum(len(each.properties) for each in asset.elements)


class Assets:
    """There is no folder at first. Assets that a test registers in the catalogue need none."""

    def __init__(self, catalogue):
        self.catalogue, self.folders, self.exported = catalogue, set(), set()
        self.updated = defaultdict(now)  # By folder id, or by the asset itself, so that a replacement has its own.

    def describe(self, name):
        key = _id(name)
        if key in self.folders:
            return {"type": "FOLDER", "name": name, "id": key, "updateTime": self.updated[key]}
        if (asset := self.catalogue.find(key)) is None:
            raise ServiceError(f"Asset '{asset_id(name)}' does not exist or doesn't allow this operation.", 404)
        reply = {"type": TYPES[type_name(asset)], "name": name, "id": key}
        reply["updateTime"] = self.updated[self.catalogue.assets.get(key, key)]
        if isinstance(asset, Image):
            reply["bands"] = [{"id": band} for band in asset.names]
        if reply["type"] != "IMAGE_COLLECTION":
            reply["sizeBytes"] = str(_size(asset))
        if properties := own_properties(asset):
            reply["properties"] = describe(properties)
        return reply

    def _children(self, key):
        return sorted(each for each in (*self.folders, *self.catalogue.assets) if each.rpartition("/")[0] == key)

    def listed(self, name):
        if self.describe(name)["type"] != "FOLDER":
            raise ServiceError(f"Asset '{_id(name)}' is not a folder.")
        # A listing has no properties, as in the service's basic view.
        described = map(self.describe, self._children(_id(name)))
        return [{key: each[key] for key in ("type", "name", "id", "updateTime")} for each in described]

    def vacancy(self, name, overwrite=False):
        """The id of a new asset, if one may be made there."""
        key = _id(name)
        if key in self.folders or (key in self.catalogue.assets and not overwrite):
            raise ServiceError(f"Cannot overwrite asset '{key}'.")
        if not re.fullmatch(ROOT, key):
            parent, _, own = key.rpartition("/")
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", own):
                raise ServiceError(f"Invalid asset id '{key}': use at most 100 letters, digits, '_' and '-'.")
            if parent not in self.folders:
                raise ServiceError(f"Asset '{parent}' does not exist or doesn't allow this operation.", 404)
        return key

    def create_folder(self, name):
        self.folders.add(self.vacancy(name))
        return self.describe(name)

    def store(self, key, asset):
        self.updated.pop(self.catalogue.assets.get(key), None)
        self.catalogue.assets[key], self.updated[asset] = asset, now()
        self.exported.add(key)

    def delete(self, name):
        key = self.describe(name)["id"]
        if key in self.folders and self._children(key):
            raise ServiceError(f"Cannot delete asset '{key}': it has children. Delete them first.")
        self._forget(key)

    def _forget(self, key):
        self.updated.pop(self.catalogue.assets.pop(key, key), None)
        self.folders.discard(key)
        self.exported.discard(key)

    def reset(self):
        for key in self.folders | self.exported:
            self._forget(key)
