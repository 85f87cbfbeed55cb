"""Scenes from the Sentinel-2 and Landsat items of a STAC catalogue."""

import os
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import shapely

from features.errors import InputError
from features.grid import Bounds, box_meets
from features.notes import Note, joined
from features.parallel import map_threads
from features.redaction import redact
from features.scenes import names, offsets, safe
from features.scenes.catalogue import REQUESTS_AT_ONCE, Document, list_items
from features.scenes.connection import Connection, is_remote
from features.scenes.files import header, with_sidecars
from features.scenes.remote import trim_cache
from features.scenes.scene import Access, Found, Mask, NotAScene, Scene, Source, Spans, StoredBand, in_spans
from features.scenes.settings import SceneSettings
from features.sensors import SensorDefinition
from features.sensors.registry import OTHER, SENSORS

PLANETARY_COMPUTER = "planetarycomputer.microsoft.com"


def _access(settings: SceneSettings) -> Access:
    cache = None
    if settings.cache_gb:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        cache = (settings.cache or home / "cropmap" / "scenes").expanduser().absolute()
        trim_cache(cache, settings.cache_gb)
    return Access(settings.timeout, settings.retries, cache, settings.token_url)


def token_address(item: Document, href: str) -> str | None:
    """Where a file of the Planetary Computer gets its token, which is good for the file's whole container."""
    file = urlsplit(href)
    account, _, domain = (file.hostname or "").partition(".")
    addresses = [item.address, *(link.get("href", "") for link in item.links("root", "self", "collection"))]
    if domain == "blob.core.windows.net" and any(urlsplit(text).hostname == PLANETARY_COMPUTER for text in addresses):
        return f"https://{PLANETARY_COMPUTER}/api/sas/v1/token/{account}/{file.path.split('/')[1]}"
    return None


def _source(item: Document, asset: dict[str, Any], access: Access) -> Source:
    href = item.resolve(asset["href"])
    if not is_remote(href):
        if not Path(href).is_file():
            raise InputError(f"The item {item.content['id']} names {href}, which does not exist. Restore the file.")
        return with_sidecars(Source.local(Path(href)))
    properties = item.content["properties"]
    access = replace(access, token_url=access.token_url or token_address(item, href))
    stamp = asset.get("file:checksum") or properties.get("updated") or properties.get("s2:generation_time")
    # A home-made catalogue may change its files and say nothing, and the cache must not serve the old ones.
    if not stamp and href.startswith("http") and not access.token_url:
        stamp = Connection(access).stamp(href)
    return Source(href, str(stamp), access)


def _assets(item: Document, definition: SensorDefinition) -> dict[str, dict[str, Any]]:
    """The finest asset of each band and mask. Providers call them red, B04 or B04_10m."""
    found = {}
    for key, asset in sorted(item.content["assets"].items(), reverse=True):
        if name := names.band_name(re.sub(r"_\d\dm$", "", key)):
            found[definition.own_name(name) or name] = asset
    return found


def _product_name(item: Document) -> str:
    """The name that ESA gave a Sentinel-2 product, from wherever the item shows it."""
    texts = (item.content["properties"].get("s2:product_uri", ""), item.content["id"])
    hrefs = (asset.get("href", "") for asset in item.content["assets"].values())
    matches = (re.search(r"S2._MSIL\w\w_\d{8}T\d{6}_N\d{4}_", text) for text in (*texts, *hrefs))
    return next((match[0] for match in matches if match), "")


def _time(item: Document) -> datetime:
    properties = item.content["properties"]
    stated = datetime.fromisoformat(properties.get("datetime") or properties["start_datetime"])
    time = stated.astimezone(UTC).replace(tzinfo=None) if stated.tzinfo else stated
    start = names.time_in(_product_name(item))
    return start if start and abs((time - start).total_seconds()) < 3600 else time


def _baseline(item: Document) -> float | None:
    properties = item.content["properties"]
    stated = str(properties.get("s2:processing_baseline") or properties.get("processing:version"))
    return float(stated) if re.fullmatch(r"\d+\.\d+", stated) else names.baseline_in(_product_name(item))


def stated_offset(item: Document, asset: dict[str, Any]) -> float:
    """The offset that is still in the files, by the item's word, in stored units."""
    applied = item.content["properties"].get("earthsearch:boa_offset_applied")
    baseline = _baseline(item)
    # Earth Search's older collection declares the offset even though it has taken it out of nearly all its files.
    if applied or (applied is None and "sentinel-s2-l2a-cogs" in asset["href"]):
        return 0
    if baseline is not None and baseline < safe.FIRST_OFFSET_BASELINE:
        return 0
    bands: dict[str, Any] = next(iter(asset.get("raster:bands") or asset.get("bands") or []), {})
    declared = asset.get("raster:offset", bands.get("raster:offset", bands.get("offset")))
    if declared is not None:
        return round(declared * safe.QUANTIFICATION) if abs(declared) < 1 else declared
    return 0 if baseline is None else safe.OFFSET


def _checked(scene: Scene, item: Document) -> Scene:
    """The scene with the offset that its pixels show, where they plainly contradict the item."""
    layer = scene.key_layer
    baseline = _baseline(item)
    # JPEG 2000 files are ESA's own, and have no overview that is cheap to fetch.
    if layer.source.name.endswith(".jp2") or (baseline is not None and baseline < safe.FIRST_OFFSET_BASELINE):
        return scene
    if layer.scaling.offset:
        is_doubtful = "earthsearch:boa_offset_applied" in item.content["properties"]
        limit = offsets.SOME if is_doubtful else offsets.MANY
        return offsets.with_offset(scene, 0) if offsets.negative_share(scene) > limit else scene
    return offsets.with_offset(scene, safe.OFFSET) if offsets.plainly_has_offset(scene) else scene


def _scene(item: Document, access: Access, settings: SceneSettings) -> Scene:
    content, properties = item.content, item.content["properties"]
    about = f"{content['id']} {content.get('collection')} {properties.get('platform')} {_product_name(item)}"
    definition = next((s for s in SENSORS if s.stac_pattern and re.search(s.stac_pattern, about, re.IGNORECASE)), OTHER)
    assets = _assets(item, definition)
    sensor = definition.sensor(assets.keys() & definition.bands)
    if not sensor.bands:
        known = joined((s.title for s in SENSORS if s.stac_pattern), " or ", " 或 ")
        raise NotAScene(
            f"it is not a {known} item with a file for each band", f"不是各波段分文件存放的 {known.zh} 条目"
        )
    if not (level := definition.item_level(about)):
        title = definition.title
        raise NotAScene(f"{title} Level 1 is read from downloaded products only", f"{title} 一级产品须下载后才能读取")
    time, scaling, version = _time(item), definition.scaling, 1.0
    if offsets.has_baselines(sensor):
        offset, version = settings.offset_on(time.date()), _baseline(item) or 1
        scaling = replace(scaling, offset=stated_offset(item, assets[sensor.key_band]) if offset is None else offset)
    layers = {
        band: StoredBand(_source(item, assets[band], access), 1, scaling, safe.SPECIAL_VALUES) for band in sensor.bands
    }
    rules = [rule for rule in definition.masks if rule.name in assets]
    masks = tuple(Mask(rule, StoredBand(_source(item, assets[rule.name], access))) for rule in rules)
    grid = header(layers[sensor.key_band].source).grid
    if grid.crs is None:
        raise NotAScene("its files have no CRS", "文件没有坐标系")
    # The two halves of a tile on the seam of two datastrips differ in their footprints.
    part = str([round(value, 2) for value in content.get("bbox", [])])
    scene = Scene(content["id"], sensor, level, time, grid, tuple(layers.items()), masks, version=version, part=part)
    if not offsets.has_baselines(sensor):
        return scene
    if settings.offset is None:
        return _checked(scene, item)
    offsets.refuse_negatives(scene, "Remove scenes.offset: the catalogue's own offsets are then used.")
    return scene


def _is_wanted(item: Document, settings: SceneSettings, bounds: Bounds | None, spans: Spans | None) -> bool:
    if settings.collection and item.content.get("collection", settings.collection) != settings.collection:
        return False
    outline = item.content.get("geometry")
    shape = outline and shapely.make_valid(shapely.geometry.shape(outline))
    return in_spans(_time(item), spans) and (not shape or box_meets(shape, bounds))


def search_catalogue(address: str, settings: SceneSettings, bounds: Bounds | None, spans: Spans | None) -> Found:
    """The scenes of a catalogue. Only headers and coarse overviews are fetched."""
    access = _access(settings)

    def attempt(item: Document) -> Scene | tuple[str, Note]:
        try:
            return _scene(item, access, settings)
        except NotAScene as skipped:
            return item.content["id"], skipped.reason

    try:
        items = list_items(address, settings.collection, access, bounds, spans)
        wanted = {item.content["id"]: item for item in items if _is_wanted(item, settings, bounds, spans)}
        results = list(map_threads(attempt, wanted.values(), REQUESTS_AT_ONCE))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{redact(address)} is not valid STAC ({redact(repr(error))}). Give a catalogue, a collection or an item."
        ) from None
    found = Found([r for r in results if isinstance(r, Scene)], [r for r in results if isinstance(r, tuple)])
    if not wanted:
        found.note(
            f"{redact(address)} has no scene of this place and these dates. Check scenes.collection too.",
            f"{redact(address)} 中没有该地区、该时段的影像。也请检查 scenes.collection。",
        )
    return found
