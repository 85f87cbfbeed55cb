"""What is known about a scene once it has been found. Frozen and picklable, for threads and workers."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

from odc.geo.geobox import GeoBox
from shapely import Geometry

from features.errors import CropmapError, InputError
from features.notes import Note
from features.redaction import redact
from features.scaling import Scaling
from features.scenes.evidence import Basis, Evidence
from features.sensors import QualityBand, Sensor

UNDATED = datetime(1970, 1, 1)
# Eight-bit pictures and raw counts, whose values are not reflectance.
UNCALIBRATED = "DN"
# The band index of the mask of valid pixels that some files carry beside their bands.
OWN_MASK = 0
IN_ARCHIVE = re.compile(r"(?i)/vsi(?:(zip)|tar)/(?P<archive>.+?\.(?(1)zip|(?:tar|tar\.gz|tgz)))/(?P<member>.+)")
ALPHA = QualityBand("alpha", classes=(0,), marks_cloud=False)
NO_IMAGES = "the product holds no band images", "产品中没有波段影像"
EXCLUDED = Note("scenes.exclude names it", "已由 scenes.exclude 排除")

Spans = list[tuple[date, date]]


def file_stamp(path: Path) -> str:
    """A short text that changes when the file does."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


@dataclass(frozen=True)
class Access:
    """How the files of a catalogue are fetched."""

    timeout: float
    retries: int
    cache: Path | None
    token_url: str | None = None
    first_wait: float = 0.25
    """Seconds before a failed request is tried again. Each later wait is twice as long."""

    @property
    def busy_retries(self) -> int:
        """How often a server that answers with a passing failure is tried again. Rate limits last a minute or more."""
        return self.retries and self.retries + 4


@dataclass(frozen=True)
class Source:
    """A file. `path` is what GDAL opens or, with `access`, an address. `stamp` changes when the file does."""

    path: str
    stamp: str
    access: Access | None = None
    crs: str | None = None
    """The CRS to take in place of the one that the file gives, if it gives any."""

    @classmethod
    def local(cls, path: Path, member: str | None = None) -> "Source":
        """A file on disk, or a `member` of a zip or tar archive."""
        where = str(path.absolute())
        if member:
            where = f"/vsi{'zip' if path.suffix.lower() == '.zip' else 'tar'}/{where}/{member}"
        return cls(where, file_stamp(path))

    @property
    def name(self) -> str:
        """The file as messages show it: an address loses its query, which may hold a token."""
        if self.access:
            return redact(self.path)
        return self.path.removeprefix("/vsizip/").removeprefix("/vsitar/")


@dataclass(frozen=True)
class StoredBand:
    """Band `index` (from 1) of a file. The values in `nodata` are missing, besides the one that the file declares."""

    source: Source
    index: int = 1
    scaling: Scaling = field(default_factory=Scaling)
    nodata: tuple[float, ...] = ()


@dataclass(frozen=True)
class Mask:
    """A cloud mask of a scene: the `rule` that says which values are unusable, and the band that holds them."""

    rule: QualityBand
    layer: StoredBand


@dataclass(frozen=True)
class Alternative:
    """The other scaling that a scene's source is known to deliver under the same label. The pixels may choose it.

    It is `likely` where the label is often wrong, so that less is needed to overrule it.
    """

    scaling: Scaling
    likely: bool = True


@dataclass(frozen=True)
class Scene:
    """One acquisition of one tile.

    `time` is UTC, and for Sentinel-2 the start of the pass, so all tiles of a pass share a `day`. `grid` is that of
    the finest band. `haze_limit` is set where the spectral test stands in for a mask. `version` ranks deliveries of
    one acquisition, and is 0 for a raster with no product metadata. `outline` is the footprint in degrees that a
    catalogue gives. `overruled` is set where a setting takes away an offset that the metadata states.
    """

    id: str
    sensor: Sensor
    level: str
    time: datetime
    grid: GeoBox
    layers: tuple[tuple[str, StoredBand], ...] = field(repr=False)
    masks: tuple[Mask, ...] = field(default=(), repr=False)
    haze_limit: float | None = None
    orbit: str | None = None
    version: float = 0
    outline: Geometry | None = field(default=None, repr=False)
    evidence: Evidence = field(default_factory=Evidence)
    alternative: Alternative | None = None
    overruled: bool = False

    @property
    def day(self) -> date:
        return self.time.date()

    @property
    def dated(self) -> bool:
        """Whether anything told the date. If not, `day` is a placeholder."""
        return self.time != UNDATED

    @property
    def key_layer(self) -> StoredBand:
        return dict(self.layers)[self.sensor.key_band]

    def rescaled(self, scaling: Callable[[StoredBand], Scaling]) -> "Scene":
        """The scene with `scaling(band)` for each band."""
        return replace(self, layers=tuple((name, replace(band, scaling=scaling(band))) for name, band in self.layers))

    def decided_by(self, **bases: Basis) -> "Scene":
        """The scene with other evidence for some of its facts."""
        return replace(self, evidence=replace(self.evidence, **bases))

    @property
    def cloud_source(self) -> str:
        """What screens the scene, such as "SCL", "QA60 and mask file", "spectral test" or "none"."""
        kinds = dict.fromkeys(mask.rule.name for mask in self.masks if mask.rule.marks_cloud)
        return " and ".join(kinds) or ("none" if self.haze_limit is None else "spectral test")

    @property
    def fingerprint(self) -> str:
        """A hash that changes when any file that is read for the scene does, or the way in which it is read."""
        layers = [*(layer for _, layer in self.layers), *(mask.layer for mask in self.masks)]
        facts = (
            [name for name, _ in self.layers],
            [(layer.source.name, layer.source.stamp, layer.index, layer.scaling, layer.nodata) for layer in layers],
            [mask.rule for mask in self.masks],
            self.haze_limit,
            self.time,
            self.key_layer.source.crs,
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Fault:
    """A catalogue's item that cannot be used: why, and the `error` that stops a run which cannot do without it."""

    id: str
    day: date | None
    reason: Note
    error: CropmapError


@dataclass
class Found:
    """The scenes by time then id, what was passed over as (name, reason), and notes for the report.

    `faults` is None for the user's own files, where a fault stops the run since the user can mend it.
    """

    scenes: list[Scene] = field(default_factory=list)
    skipped: list[tuple[str, Note]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    faults: list[Fault] | None = None

    @property
    def optical(self) -> list[Scene]:
        return [scene for scene in self.scenes if not scene.sensor.radar]

    def note(self, en: str, zh: str) -> None:
        self.notes.append(Note(en, zh))

    def drop(self, unwanted: Callable[[Scene], object], reason: Note) -> None:
        """Pass over the scenes that are `unwanted`."""
        self.skipped += [(scene.id, reason) for scene in self.scenes if unwanted(scene)]
        self.scenes = [scene for scene in self.scenes if not unwanted(scene)]

    def reject(self, scenes: list[Scene], reason: Note, message: str) -> None:
        """Stop with `message`, unless the scenes are a few of a catalogue's, which are set aside as faults."""
        if self.faults is None or 2 * len(scenes) > len(self.scenes):
            raise InputError(message)
        self.faults += [Fault(scene.id, scene.day, reason, InputError(message)) for scene in scenes]
        ids = {scene.id for scene in scenes}
        self.scenes = [scene for scene in self.scenes if scene.id not in ids]


class NotAScene(Exception):
    """A file or item is passed over, for the `reason` given."""

    def __init__(self, en: str, zh: str) -> None:
        super().__init__(en)
        self.reason = Note(en, zh)


def unreadable(name: str, cause: object) -> InputError:
    """The error for a file or an archive that cannot be decoded."""
    return InputError(
        f"{name} cannot be read, and may be truncated or corrupt ({cause}). Download it again, or name it in "
        "scenes.exclude."
    )


def in_spans(time: datetime, spans: Spans | None) -> bool:
    """Whether a time is wanted. Both ends of a span count."""
    return not spans or time == UNDATED or any(first <= time.date() <= last for first, last in spans)
