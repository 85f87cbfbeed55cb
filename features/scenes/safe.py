"""Sentinel-2 products in the SAFE format, of Level 1C and 2A and every baseline."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree import ElementTree

from features.errors import InputError
from features.scaling import Scaling
from features.scenes import names
from features.scenes.archives import read_bytes
from features.scenes.clouds import OUTLINES
from features.scenes.evidence import Basis, Evidence
from features.scenes.files import header, with_sidecars
from features.scenes.scene import NO_IMAGES, Alternative, Mask, NotAScene, Scene, Source, StoredBand
from features.sensors import QualityBand, sentinel2

METADATA = re.compile(r"MTD_MSIL(1C|2A)\.xml|S2._\w{4}_MTD_SAFL(1C|2A)_.*\.xml")
FIRST_OFFSET_BASELINE = 4.0
# Sen2Cor stamps this on what it makes outside ESA, from a product of any baseline.
HOME_MADE_BASELINE = 99.99
OFFSET = -1000
QUANTIFICATION = 10_000
# No data, and saturated.
SPECIAL_VALUES = (0, 65535)

_IMAGE = re.compile(r"(?:^|_)(B\d\d|B8A|SCL)(?:_.*?)??(?:_(\d\d)m)?\.(?:jp2|tiff?)$", re.IGNORECASE)


def baseline_offset(baseline: float | None) -> float:
    """The offset that the products of a processing baseline have."""
    return OFFSET if baseline and FIRST_OFFSET_BASELINE <= baseline < HOME_MADE_BASELINE else 0


def other_offset(offset: float, likely: bool = True) -> Alternative:
    """The reading with the offset if `offset` is none, and without it otherwise."""
    return Alternative(Scaling(0 if offset else OFFSET, QUANTIFICATION), likely)


def _facts(source: Source) -> tuple[dict[str, str], dict[str, float]]:
    """The text of the first element of each name, and each band's offset."""
    try:
        root = ElementTree.fromstring(read_bytes(source))
        texts: dict[str, str] = {}
        offsets = {}
        for element in root.iter():
            texts.setdefault(element.tag, element.text or "")
            if element.tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET"):
                offsets[sentinel2.ALL_BANDS[int(element.attrib["band_id"])]] = float(element.text or "")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source.name} is damaged ({error}). Download the product again.") from None
    return texts, offsets


def _masks(files: dict[PurePosixPath, Source], images: dict[str, Source]) -> tuple[Mask, ...]:
    if "SCL" in images:
        return (Mask(sentinel2.SCL, StoredBand(images["SCL"])),)
    for path, source in files.items():
        if "MSK_CLASSI" in path.name and path.suffix == ".jp2":
            source = with_sidecars(source)
            # Opaque cloud, cirrus and snow.
            return tuple(Mask(QualityBand("MSK_CLASSI"), StoredBand(source, index)) for index in (1, 2, 3))
        if "MSK_CLOUDS" in path.name and path.suffix == ".gml":
            return (Mask(OUTLINES, StoredBand(source)),)
    return ()


def _finest_images(files: dict[PurePosixPath, Source]) -> dict[str, Source]:
    ranked = []
    for path, source in files.items():
        if "IMG_DATA" in path.parts and (match := _IMAGE.search(path.name)):
            ranked.append((int(match[2] or 0), str(names.band_name(match[1])), source))
    return {band: with_sidecars(source) for _, band, source in sorted(ranked, key=lambda entry: -entry[0])}


def read_product(name: str, files: dict[PurePosixPath, Source]) -> list[Scene]:
    """A scene for each tile of the product called `name`. `files` are by their path inside it."""
    metadata = next((path for path in files if METADATA.fullmatch(str(path))), None)
    texts, offsets = _facts(files[metadata]) if metadata else ({}, {})
    name = (texts.get("PRODUCT_URI") or texts.get("PRODUCT_URI_2A") or name).strip().removesuffix(".SAFE")
    time = names.time_in(texts.get("PRODUCT_START_TIME", name))
    stated = re.fullmatch(r"\d+\.\d+", texts.get("PROCESSING_BASELINE", "").strip())
    baseline = float(stated[0]) if stated else names.baseline_in(name)
    if time is None or baseline is None:
        raise InputError(
            f"The product {name} has no MTD_MSIL*.xml that gives its date and offset. Download it again, whole."
        )
    usual_offset = baseline_offset(baseline)
    keys = ("BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
    divisor = next((float(texts[key]) for key in keys if key in texts), QUANTIFICATION)
    level = "L2A" if "L2A" in str(metadata or name) else "L1C"
    basis = Basis.METADATA if metadata else Basis.PRODUCT
    evidence = Evidence(basis, basis, basis, basis, Basis.PRODUCT)
    is_in_doubt = baseline >= FIRST_OFFSET_BASELINE and not offsets
    alternative = other_offset(usual_offset, likely=False) if is_in_doubt else None

    granules: dict[str, dict[PurePosixPath, Source]] = defaultdict(dict)
    for path, source in files.items():
        if path.parts[0] == "GRANULE" and len(path.parts) > 2:
            granules[path.parts[1]][path] = source
    scenes = []
    for granule, own in sorted(granules.items()):
        images = _finest_images(own)
        sensor = sentinel2.DEFINITION.sensor(images.keys() & sentinel2.DEFINITION.bands)
        if not sensor.bands:
            continue
        layers = tuple(
            (band, StoredBand(images[band], 1, Scaling(offsets.get(band, usual_offset), divisor), SPECIAL_VALUES))
            for band in sensor.bands
        )
        grid = header(images[sensor.key_band]).grid
        if grid.crs is None:
            raise InputError(f"{images[sensor.key_band].name} has no georeferencing. Download the product again.")
        scene = Scene(name if len(granules) == 1 else granule, sensor, level, time, grid, layers, _masks(own, images))
        scenes.append(replace(scene, version=baseline, evidence=evidence, alternative=alternative))
    if not scenes:
        raise NotAScene(*NO_IMAGES)
    return scenes
