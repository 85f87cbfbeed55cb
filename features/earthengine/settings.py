"""Settings of the Earth Engine engine. Importing this does not import the client."""

from collections.abc import Iterable
from ipaddress import ip_address
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from features.errors import InputError
from features.recipe import Series
from features.settings import Settings


def is_loopback(url: str | None) -> bool:
    """Whether an address is on this machine."""
    host = urlsplit(url or "").hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class EarthEngineSettings(Settings):
    """How Earth Engine is reached, what it reads, and where it puts the map."""

    cloud_score: float = Field(0.6, ge=0, le=1)
    """A Sentinel-2 pixel is clear from this Cloud Score+ value up, unless QA60 or SCL flags it."""
    more_collections: tuple[str, ...] = ()
    """Collections of the same kind to use with `imagery`, such as Landsat 9's beside Landsat 8's."""
    orbit: Literal["ascending", "descending"] | None = None
    """Sentinel-1's orbit direction. By default a model's own, or the one that covers the region more often."""

    wait: bool = True
    """Wait for each task. Otherwise the run ends as soon as one is under way, and `cropmap status` carries it on."""
    composites: Literal["scratch", "keep", "none"] = "scratch"
    """A run stores the season's composites as an asset, so that the scenes are read once, and then removes it. "keep"
    leaves it for the next run in the folder. "none" needs no room for it, and costs several times as much."""
    workload_tag: str = Field("cropmap", pattern=r"^[a-z0-9]([-_a-z0-9]{0,61}[a-z0-9])?$")
    """The label of every request and task in the project's Cloud Monitoring."""
    name: str = Field("cropmap", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$")
    """The start of exported files' names. The season and a short code follow it."""
    folder: str | None = Field(None, pattern=r"^[^\x00-\x1f]{1,200}$")
    """The Drive folder's name ("cropmap"), the folder in the bucket, or the asset folder (the project's own)."""
    bucket: str | None = Field(None, pattern=r"^(gs://)?[a-z0-9][a-z0-9._-]{1,220}/?$")
    """The Cloud Storage bucket for --export gcs."""
    also_export: tuple[str, ...] = ()
    """More of a run's rasters to export, by their files' names without .tif, each as a task of its own. "samples"
    sends the sample table to Drive or the bucket."""

    url: str | None = None
    """Another endpoint. One on loopback is sent no credentials."""
    timeout: float = Field(330, gt=0)
    """Seconds to wait for each answer. The service itself gives up after 300."""
    retries: int = Field(6, ge=0, le=10)
    """How often a request that met a busy or absent service is tried again."""
    first_wait: float = Field(1, gt=0, le=60)
    """Seconds before the first retry, and before the first look at an export. Each later wait is longer."""
    concurrency: int = Field(4, ge=1, le=40)
    """How many requests are under way at once."""
    tile_size: int = Field(1024, ge=16, le=2048)
    """The side in pixels of each piece of a download."""

    def with_orbit_of(self, trained: Iterable[Series]) -> Self:
        """These settings with the orbit direction that a model learned from, unless another was asked for."""
        learned = next((series.sensor.orbit for series in trained if series.sensor.orbit), None)
        return self.model_copy(update={"orbit": self.orbit or learned})

    @field_validator("url")
    @classmethod
    def _safe(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if "@" in parts.netloc or "\\" in url or parts.query or not parts.hostname:
            raise InputError("write it as https://HOST, with no password or token in it.")
        if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
            raise InputError("credentials are sent to it, so it must start with https:// unless it is on loopback.")
        return url.rstrip("/")
