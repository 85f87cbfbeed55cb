"""Where an export goes, as the REST API and as a person would say it."""

from dataclasses import dataclass
from typing import Any

from features.earthengine.signin import Account
from features.errors import InputError
from pipeline.config.schema import Config
from pipeline.maps.rasters import CLASS_MAP, RASTERS

DRIVE_FOLDER = "cropmap"
# What earthengine.also_export calls the sample table.
SAMPLES = "samples"


@dataclass(frozen=True)
class Destination:
    """A place for exports: a "drive" folder's name, a "gcs" bucket and path, or an "asset" folder."""

    kind: str
    folder: str

    def address(self, name: str, table: bool) -> str:
        """The file's name on Drive, its gs:// address, or the asset's id."""
        if self.kind == "asset":
            return f"{self.folder}/{name}"
        file = name + (".csv" if table else ".tif")
        return file if self.kind == "drive" else f"gs://{self.folder}/{file}"

    def in_words(self, name: str, table: bool) -> str:
        address = self.address(name, table)
        if self.kind == "drive":
            return f'{address} in the Google Drive folder "{self.folder}"'
        return f"the Earth Engine asset {address}" if self.kind == "asset" else f"{address} in Cloud Storage"

    def for_image(self, name: str, nodata: int | None, tile_side: int, pyramids: str) -> dict[str, Any]:
        """The destination's part of a request to export an image."""
        if self.kind == "asset":
            options = self._asset(name) | {"pyramidingPolicy": pyramids, "tileSize": {"value": tile_side}}
            return {"assetExportOptions": options}
        tiff = {"cloudOptimized": True, "tileSize": {"value": tile_side}}
        tiff |= {} if nodata is None else {"noData": {"floatValue": nodata}}
        return {"fileExportOptions": self._file(name) | {"fileFormat": "GEO_TIFF", "geoTiffOptions": tiff}}

    def for_table(self, name: str) -> dict[str, Any]:
        """The destination's part of a request to export a table."""
        if self.kind == "asset":
            return {"assetExportOptions": self._asset(name)}
        return {"fileExportOptions": self._file(name) | {"fileFormat": "CSV"}}

    def _asset(self, name: str) -> dict[str, Any]:
        return {"earthEngineDestination": {"name": f"{self.folder}/{name}"}}

    def _file(self, name: str) -> dict[str, Any]:
        if self.kind == "drive":
            return {"driveDestination": {"folder": self.folder, "filenamePrefix": name}}
        bucket, _, path = self.folder.partition("/")
        return {"cloudStorageDestination": {"bucket": bucket, "filenamePrefix": f"{path}/{name}".lstrip("/")}}


def scratch_folder(config: Config, account: Account) -> Destination:
    """Where scratch assets go: beside an exported asset, where the account can surely write, or to the root."""
    if config.export == "asset":
        return _destination(config, account)
    return Destination("asset", f"projects/{account.project}/assets")


def choose_destinations(config: Config, account: Account) -> dict[str, Destination]:
    """Where each thing is exported to. Rasters that are downloaded are not listed. This makes no request."""
    settings = config.earthengine
    rasters = [CLASS_MAP.name, *(name for name in settings.also_export if name != SAMPLES)]
    if unknown := sorted(set(rasters) - set(RASTERS)):
        raise InputError(
            f"earthengine.also_export: there is no {unknown[0]}. Choose from samples, {', '.join(RASTERS)}."
        )
    chosen = {} if config.export == "download" else dict.fromkeys(rasters, _destination(config, account))
    if SAMPLES in settings.also_export:
        chosen[SAMPLES] = (
            chosen[CLASS_MAP.name] if config.export in ("drive", "gcs") else Destination("drive", DRIVE_FOLDER)
        )
    if account.is_service_account and any(destination.kind == "drive" for destination in chosen.values()):
        raise InputError(
            "export: a service account has no Drive storage of its own. Use --export gcs, asset or download, and "
            "export the samples only with gcs."
        )
    return chosen


def _destination(config: Config, account: Account) -> Destination:
    folder, bucket = (config.earthengine.folder or "").strip("/"), config.earthengine.bucket
    if config.export == "drive":
        if "/" in folder:
            raise InputError("earthengine.folder: Drive finds a folder by its name, not its path. Give the name alone.")
        return Destination("drive", folder or DRIVE_FOLDER)
    if config.export == "asset":
        whole = folder.startswith("projects/")
        return Destination("asset", folder if whole else f"projects/{account.project}/assets/{folder}".rstrip("/"))
    if not bucket:
        raise InputError(
            "earthengine.bucket is not set. Name the bucket for --export gcs: --set earthengine.bucket=ID."
        )
    return Destination("gcs", f"{bucket.removeprefix('gs://').strip('/')}/{folder}".rstrip("/"))
