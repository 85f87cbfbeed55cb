"""The scene of one STAC item."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import shapely

from features.errors import InputError
from features.notes import joined
from features.scaling import TEN_THOUSANDTHS, Scaling
from features.scenes import calibration, names, offsets, safe
from features.scenes.catalogue import Document
from features.scenes.connection import Connection, is_remote
from features.scenes.evidence import Basis, Evidence, strongest
from features.scenes.files import crs_named, header, with_sidecars
from features.scenes.identity import family
from features.scenes.scene import Access, Alternative, Mask, NotAScene, Scene, Source, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.stack import mask_rules
from features.sensors import SensorDefinition, sensor_named
from features.sensors.definition import numbered
from features.sensors.products import Product, product_named
from features.sensors.registry import OTHER, SENSORS

Asset = dict[str, Any]

PLANETARY_COMPUTER = "planetarycomputer.microsoft.com"
# Its storage accounts for Sentinel-2 and Landsat, for items that were saved without their links.
PLANETARY_ACCOUNTS = ("sentinel2l2a01", "landsateuwest")
OFFSET_FLAG = "earthsearch:boa_offset_applied"


def token_address(item: Document, href: str) -> str | None:
    """Where a file of the Planetary Computer gets its token, which is good for the file's whole container."""
    file = urlsplit(href)
    account, _, domain = (file.hostname or "").partition(".")
    addresses = [item.address, *(link.get("href", "") for link in item.links("root", "self", "collection"))]
    is_linked = any(urlsplit(text).hostname == PLANETARY_COMPUTER for text in addresses)
    if domain == "blob.core.windows.net" and (is_linked or account in PLANETARY_ACCOUNTS):
        return f"https://{PLANETARY_COMPUTER}/api/sas/v1/token/{account}/{file.path.split('/')[1]}"
    return None


def _source(item: Document, asset: Asset, access: Access) -> Source:
    href = item.resolve(asset["href"])
    if not is_remote(href):
        if not Path(href).is_file():
            raise InputError(f"The item {item.content['id']} names {href}, which does not exist. Restore the file.")
        return with_sidecars(Source.local(Path(href)))
    properties = item.content["properties"]
    access = replace(access, token_url=access.token_url or token_address(item, href))
    if access.token_url and "sig" in parse_qs(urlsplit(href).query):
        # An item that was saved after signing holds a signature that lasts about an hour.
        href = href.partition("?")[0]
    stamp = asset.get("file:checksum") or properties.get("updated") or properties.get("s2:generation_time")
    # A home-made catalogue may change its files and say nothing, and the cache must not serve the old ones.
    if not stamp and href.startswith("http") and not access.token_url:
        stamp = Connection(access).stamp(href)
    return Source(href, str(stamp), access)


def _assets(item: Document, definition: SensorDefinition, about: str) -> dict[str, Asset]:
    """The best asset of each band and mask. Providers call them red, B04, B04_10m or, in a second format, red-jp2."""
    assets, found = item.content["assets"], {}
    for key in sorted(assets, key=lambda key: (key.endswith("-jp2"), key), reverse=True):
        if name := names.band_name(re.sub(r"(_\d\dm|-jp2)$", "", key)):
            found[name] = assets[key]
    by_number = definition.recognise(sorted(numbered(found)), [], about) if numbered(found) else None
    return {(by_number or {}).get(name) or definition.own_name(name) or name: asset for name, asset in found.items()}


def _product_name(item: Document) -> str:
    """The name that ESA gave a Sentinel-2 product, from wherever the item shows it."""
    texts = (item.content["properties"].get("s2:product_uri", ""), item.content["id"])
    hrefs = (asset.get("href", "") for asset in item.content["assets"].values())
    matches = (re.search(r"S2._MSIL\w\w_\d{8}T\d{6}_N\d{4}_", text) for text in (*texts, *hrefs))
    return next((match[0] for match in matches if match), "")


def item_time(item: Document) -> datetime:
    """The time of an item in UTC, which for Sentinel-2 is that of the pass."""
    properties = item.content["properties"]
    stated = datetime.fromisoformat(properties.get("datetime") or properties["start_datetime"])
    time = stated.astimezone(UTC).replace(tzinfo=None) if stated.tzinfo else stated
    start = names.time_in(_product_name(item))
    return start if start and abs((time - start).total_seconds()) < 3600 else time


def _baseline(item: Document) -> float | None:
    properties = item.content["properties"]
    stated = str(properties.get("s2:processing_baseline") or properties.get("processing:version"))
    return float(stated) if re.fullmatch(r"\d+\.\d+", stated) else names.baseline_in(_product_name(item))


def item_outline(item: Document) -> shapely.Geometry | None:
    """The footprint of an item in degrees, if it gives one."""
    geometry = item.content.get("geometry")
    return shapely.make_valid(shapely.geometry.shape(geometry)) if geometry else None


def _declared(asset: Asset, key: str) -> float | None:
    """An asset's scale or offset, wherever the versions of STAC put it."""
    band: Asset = next(iter(asset.get("raster:bands") or asset.get("bands") or []), {})
    return asset.get(f"raster:{key}", band.get(f"raster:{key}", band.get(key)))


def _sentinel_offset(item: Document, asset: Asset) -> float | None:
    """The offset that is still in a Sentinel-2 file, in stored units, where the item knows better than the asset."""
    applied, baseline = item.content["properties"].get(OFFSET_FLAG), _baseline(item)
    # Earth Search's older collection declares the offset even though it has taken it out of nearly all its GeoTIFFs.
    is_removed = applied or (applied is None and "sentinel-s2-l2a-cogs" in asset["href"])
    if is_removed and not urlsplit(asset["href"]).path.endswith(".jp2"):
        return 0
    if baseline is not None and (baseline < safe.FIRST_OFFSET_BASELINE or _declared(asset, "offset") is None):
        return safe.baseline_offset(baseline)
    return None


def _scaling(
    item: Document, asset: Asset, layer: StoredBand, definition: SensorDefinition, product: Product | None
) -> tuple[Basis, Scaling]:
    """A band's scaling: by the item, else by its file, else as is usual for its product."""
    usual = product.scaling if product else definition.scaling
    scale, offset = _declared(asset, "scale"), _declared(asset, "offset")
    # Many writers fill in a scale of 1 where a file has none.
    scale = None if scale == 1 and not offset else scale
    by_item = None
    if scale or offset:
        is_usual_scale = not scale or abs(scale / usual.scale - 1) < 1e-6
        bias = usual.stored_offset * usual.scale if offset is None and is_usual_scale else offset or 0
        by_item = calibration.declared_scaling(scale or usual.scale, bias)
    is_fraction = not by_item and calibration.holds_fractions(layer)
    basis, scaling = strongest(
        (Basis.METADATA, by_item or calibration.tagged_scaling(layer)),
        (Basis.PRODUCT, None if is_fraction else usual),
        (Basis.PIXELS, Scaling()),
        otherwise=usual,
    )
    known = _sentinel_offset(item, asset) if offsets.has_baselines(definition.sensor()) and not product else None
    return basis, scaling if known is None or scaling.divisor != safe.QUANTIFICATION else replace(scaling, offset=known)


def _alternative(item: Document, scene: Scene, product: Product | None) -> Alternative | None:
    """The other scaling that the files may have, which the pixels may choose."""
    layer, baseline = scene.key_layer, _baseline(item)
    if product or len({band.scaling for _, band in scene.layers}) > 1:
        return None
    if not offsets.has_baselines(scene.sensor):
        return Alternative(TEN_THOUSANDTHS, likely=False) if scene.evidence.scale == Basis.PRODUCT else None
    # JPEG 2000 files are ESA's own.
    if layer.source.name.endswith(".jp2") or (baseline is not None and baseline < safe.FIRST_OFFSET_BASELINE):
        return None
    is_usual = layer.scaling.divisor == safe.QUANTIFICATION
    return safe.other_offset(layer.scaling.offset, OFFSET_FLAG in item.content["properties"]) if is_usual else None


def _in_known_crs(source: Source, item: Document, asset: Asset, settings: SceneSettings) -> Source:
    """The file in the user's CRS, else its own, else the item's. Fetching its header shows that it is there."""
    facts = item.content["properties"] | asset
    stated = (
        facts.get("proj:code") or facts.get("proj:wkt2") or (facts.get("proj:epsg") and f"EPSG:{facts['proj:epsg']}")
    )
    crs = settings.crs or (None if header(source).crs else stated)
    return replace(source, crs=crs_named(crs).wkt) if crs else source


def scene_of_item(item: Document, access: Access, settings: SceneSettings) -> Scene:
    """The scene of an item. Only the headers of its files are fetched."""
    content, properties = item.content, item.content["properties"]
    about = f"{content['id']} {content.get('collection')} {properties.get('platform')} {_product_name(item)}"
    if product := product_named(f"{content['id']} {content.get('collection')}"):
        definition, hint = sensor_named(family(product.satellite)), product.satellite
    else:
        known = (s for s in SENSORS if s.stac_pattern and re.search(s.stac_pattern, about, re.IGNORECASE))
        definition, hint = next(known, OTHER), about
    assets = _assets(item, definition, hint)
    sensor = definition.sensor(assets.keys() & definition.bands)
    if not sensor.bands:
        titles = joined((s.title for s in SENSORS if s.stac_pattern), " or ", " 或 ")
        raise NotAScene(
            f"it is not a {titles} item with a file for each band", f"不是各波段分文件存放的 {titles.zh} 条目"
        )
    if not (level := product.level if product else definition.item_level(about)):
        title = definition.title
        raise NotAScene(f"{title} Level 1 is read from downloaded products only", f"{title} 一级产品须下载后才能读取")

    def stored(name: str) -> StoredBand:
        return StoredBand(_in_known_crs(_source(item, assets[name], access), item, assets[name], settings))

    nodata = (*safe.SPECIAL_VALUES, *((-9999, *product.nodata) if product else ()))
    layers = {band: replace(stored(band), nodata=nodata) for band in sensor.bands}
    scalings = {band: _scaling(item, assets[band], layer, definition, product) for band, layer in layers.items()}
    scaled = tuple((band, replace(layer, scaling=scalings[band][1])) for band, layer in layers.items())
    masks = tuple(Mask(rule, stored(name)) for name, rule in mask_rules(product).items() if name in assets)
    grid = header(layers[sensor.key_band].source).grid
    if grid.crs is None:
        raise NotAScene("its files have no CRS. Give one in scenes.crs", "文件没有坐标系，请用 scenes.crs 指定")
    basis, is_sentinel = scalings[sensor.key_band][0], offsets.has_baselines(sensor)
    evidence = Evidence(scale=basis, offset=Basis.METADATA if is_sentinel and _baseline(item) else basis)
    scene = Scene(content["id"], sensor, level, item_time(item), grid, scaled, masks, evidence=evidence)
    version, alternative = (is_sentinel and _baseline(item)) or 1, _alternative(item, scene, product)
    return replace(scene, version=version, outline=item_outline(item), alternative=alternative)
