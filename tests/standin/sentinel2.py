"""Sentinel-2 scenes as the harmonised collections and Cloud Score+ hold them."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .model import INDEX, TIME, Date, Image
from .projection import LONLAT, convert
from .rasters import Layer, first_layer, open_layers, stored_bands

COLLECTIONS = {"L1C": "COPERNICUS/S2_HARMONIZED", "L2A": "COPERNICUS/S2_SR_HARMONIZED"}
CLOUD_SCORE = "GOOGLE/CLOUD_SCORE_PLUS/V1/S2_HARMONIZED"
SPECTRAL = ("B1", "B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B9", "B10", "B11", "B12")
BANDS = {"L1C": SPECTRAL, "L2A": (*(name for name in SPECTRAL if name != "B10"), "AOT", "WVP", "SCL")}
QA60_GAP = Date.of("2022-01-25"), Date.of("2024-02-29")
OPAQUE, CIRRUS = 1 << 10, 1 << 11
SNOW, SNOW_FROM = "MSK_CLASSI_SNOW_ICE", Date.of("2024-02-01")
CLEAR_SCORE, CLOUDY_SCORE = 0.9, 0.1
SCORE_SCENES = 0.1  # For the meter: a score is one band, where a scene has a dozen.


@dataclass(eq=False)
class Scene:
    """One granule. Tests may set `qa60` to "real", "zero" or "masked", and `cloud_score` to False."""

    level: str
    time: Date
    layers: dict
    tile: str | None = None
    offset: int = 0
    metadata: dict = field(default_factory=dict)
    clouds: Layer | None = None  # QA60's bits, from a mask beside the bands.
    snow: Layer | None = None
    qa60: str | None = None
    cloud_score: bool = True

    def __post_init__(self):
        self.finest = min(self.layers.values(), key=lambda layer: layer.grid.projection.scale)
        self.footprint = self.finest.footprint()
        self.tile = self.tile or mgrs_tile(*self.footprint.in_crs(LONLAT).centroid.coords[0])
        self.qa60 = self.qa60 or ("masked" if QA60_GAP[0] <= self.time < QA60_GAP[1] else "real")
        self.date, self.stamp = f"{self.time.moment:%Y-%m-%d}", f"{self.time.moment:%Y%m%dT%H%M%S}"
        self.index = f"{self.stamp}_{self.stamp}_T{self.tile}"

    @cached_property
    def cloud_bits(self):
        if "QA60" in self.layers:
            return self.layers["QA60"].whole()
        if self.clouds or "SCL" not in self.layers:
            return self.clouds or self.finest.filled(0, "uint16")
        return self.layers["SCL"].then(lambda v, ok: (np.isin(v, (8, 9)) * OPAQUE + (v == 10) * CIRRUS, ok)).whole()

    @cached_property
    def cloudy(self):
        """Whether each of the finest pixels is cloud or shadow, and whether it holds data."""

        def judge(values, valid):
            pixels = self.finest.grid.pixels()
            cloudy = self.cloud_bits.at(pixels)[0] & (OPAQUE | CIRRUS) > 0
            if "SCL" in self.layers:
                cloudy |= np.isin(self.layers["SCL"].at(pixels)[0], (3, 8, 9, 10))
            if self.clouds:
                cloudy |= self.clouds.at(pixels)[0] > 0
            return cloudy.reshape(values.shape), valid & (values != 0)

        return self.finest.then(judge)

    @cached_property
    def harmonised(self):
        def harmonise(values, valid):
            return (values.astype(np.int32) + self.offset).clip(0, 65535).astype(np.uint16), valid

        bands = {}
        for name in BANDS[self.level]:
            dtype = "uint8" if name == "SCL" else "uint16"
            if name in self.layers:
                layer = self.layers[name].without(0).then(harmonise if name in SPECTRAL else lambda *both: both, dtype)
            else:
                layer = self.finest.filled(0, dtype, valid=False)
            bands[name] = layer
        return bands

    @cached_property
    def properties(self):
        cloud = self.metadata.get("CLOUDY_PIXEL_PERCENTAGE")
        if cloud is None:
            cloudy, valid = self.cloudy.load()
            cloud = 100 * float((cloudy & valid).sum() / max(valid.sum(), 1))
        return {
            INDEX: self.index,
            TIME: self.time.millis,
            "system:time_end": self.time.millis,
            "system:footprint": self.footprint.in_lonlat(),
            "MGRS_TILE": self.tile,
            "CLOUDY_PIXEL_PERCENTAGE": cloud,
            "CLOUD_COVERAGE_ASSESSMENT": cloud,
            "SPACECRAFT_NAME": "Sentinel-2A",
            "PROCESSING_BASELINE": "04.00" if self.time >= QA60_GAP[0] else "02.08",
            "PRODUCT_ID": f"S2A_MSI{self.level}_{self.stamp}_N0000_R000_T{self.tile}_{self.stamp}",
        } | self.metadata

    def image(self):
        qa60 = {
            "real": lambda: self.cloud_bits.then(lambda *both: both, "uint16"),
            "zero": lambda: self.finest.filled(0, "uint16"),
            "masked": lambda: self.finest.filled(0, "uint16", valid=False),
        }[self.qa60]()
        bands = self.harmonised | {"QA60": qa60}
        if snow := self.snow or self.layers.get(SNOW):
            bands[SNOW] = snow.whole().then(lambda v, ok: (v, ok & (self.time >= SNOW_FROM)), "uint8")
        return Image(stored_bands(bands, key=self), self.properties, self.footprint)

    @cached_property
    def score_image(self):
        score = self.cloudy.then(lambda cloudy, ok: (np.where(cloudy, CLOUDY_SCORE, CLEAR_SCORE), ok), "float32")
        properties = {INDEX: self.index, TIME: self.time.millis, "MGRS_TILE": self.tile}
        return Image(stored_bands({"cs": score, "cs_cdf": score}, SCORE_SCENES), properties, self.footprint)


def mgrs_tile(lon, lat):
    zone = int((lon + 180) % 360 // 6) + 1
    x, y = convert(LONLAT, f"EPSG:{(32600 if lat >= 0 else 32700) + zone}", lon, lat)
    column = "ABCDEFGHJKLMNPQRSTUVWXYZ"[(zone - 1) % 3 * 8 + int(x // 100_000) - 1]
    row = "ABCDEFGHJKLMNPQRSTUV"[(int(y // 100_000) + (0 if zone % 2 else 5)) % 20]
    return f"{zone:02}{'CDEFGHJKLMNPQRSTUVWXX'[int((lat + 80) // 8)]}{column}{row}"


def band_name(text):
    return re.sub(r"^B0", "B", text.upper())


def acquired(path, tags, layer):
    """The time in a file's name or tags. A bare date is taken at 10:30 local solar time, as the satellites pass."""
    found = re.search(r"((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?:T(\d{6}))?", f"{path.stem} {tags.get('ACQUISITION_DATE')}")
    if not found:
        return None
    day = "-".join(found.groups()[:3])
    if found[4]:
        return Date.of(f"{day}T{found[4]}")
    hours = min(max(10.5 - layer.footprint().in_crs(LONLAT).centroid.x / 15, 0), 23.9)
    return Date(Date.of(day).millis + round(hours * 3600) * 1000)


def _tile(name):
    return (found := re.search(r"(?:^|_)T(\d\d[A-Z]{3})(?![A-Z])", name)) and found[1]


def from_geotiff(path, layers, tags):
    layers = {band_name(name): layer for name, layer in layers.items() if not re.fullmatch(r"b\d+", name)}
    if not layers.keys() & set(SPECTRAL) or not (time := acquired(path, tags, next(iter(layers.values())))):
        return None
    level = "L1C" if "L1C" in path.name else "L2A" if "L2A" in path.name or "SCL" in layers else "L1C"
    offset = int(float(tags.get("BOA_ADD_OFFSET") or tags.get("RADIO_ADD_OFFSET") or 0))
    masks = [each for up in path.parents[:2] for each in up.glob(f"cloud/*{time.moment:%Y%m%d}*.tif")]
    clouds = first_layer(masks[0]).then(lambda v, ok: ((v > 0) * OPAQUE, ok), "uint16").whole() if masks else None
    return Scene(level, time, layers, _tile(path.stem), offset, clouds=clouds)


def from_safe(metadata_file):
    folder, text = metadata_file.parent, metadata_file.read_text(encoding="utf-8")

    def tag(name):
        return (found := re.search(rf"<{name}(?: [^>]*)?>([^<]+)<", text)) and found[1]

    layers = {}
    # In reverse order of name, so that the finest copy of a band comes last.
    for path in sorted(folder.glob("GRANULE/*/IMG_DATA/**/*.jp2"), reverse=True):
        if found := re.search(r"_(B\d[\dA]|SCL|AOT|WVP)(?:_\d+m)?$", path.stem):
            layers[band_name(found[1])] = path
    if not layers:
        return None
    metadata = {
        "PRODUCT_ID": folder.name.removesuffix(".SAFE"),
        "SPACECRAFT_NAME": tag("SPACECRAFT_NAME"),
        "PROCESSING_BASELINE": tag("PROCESSING_BASELINE"),
        "CLOUDY_PIXEL_PERCENTAGE": (cover := tag("Cloud_Coverage_Assessment")) and float(cover),
    }
    classes = next(folder.glob("GRANULE/*/QI_DATA/MSK_CLASSI_B00.jp2"), None)
    return Scene(
        metadata_file.stem[-3:],
        Date.of(tag("PRODUCT_START_TIME")),
        {name: first_layer(path) for name, path in layers.items()},
        _tile(folder.name),
        int(float(tag("(?:BOA|RADIO)_ADD_OFFSET") or 0)),
        {key: value for key, value in metadata.items() if value is not None},
        *(_clouds_and_snow(classes) if classes else ()),
    )


def _clouds_and_snow(path):
    opaque, cirrus, snow = open_layers(path)[0].values()
    bits = opaque.then(lambda v, ok: (np.where(v, OPAQUE, (cirrus.load()[0] > 0) * CIRRUS), ok), "uint16")
    return bits.whole(), snow
