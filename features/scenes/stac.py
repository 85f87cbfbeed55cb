"""Scenes from the Sentinel-2 and Landsat items of a STAC catalogue."""

import os
from pathlib import Path

import shapely
from pyproj.exceptions import CRSError

from features.errors import CropmapError, InputError
from features.grid import Bounds, box_meets
from features.notes import Note
from features.parallel import map_threads
from features.redaction import redact
from features.scenes.catalogue import REQUESTS_AT_ONCE, Document, list_items
from features.scenes.files import Unavailable
from features.scenes.items import item_outline, item_time, scene_of_item
from features.scenes.remote import trim_cache
from features.scenes.scene import EXCLUDED, Access, Fault, Found, NotAScene, Scene, Spans, in_spans
from features.scenes.settings import SceneSettings

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError, CRSError)


def _access(settings: SceneSettings) -> Access:
    cache = None
    if settings.cache_gb:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        cache = (settings.cache or home / "cropmap" / "scenes").expanduser().absolute()
        trim_cache(cache, settings.cache_gb)
    return Access(settings.timeout, settings.retries, cache, settings.token_url)


def _is_wanted(item: Document, settings: SceneSettings, bounds: Bounds | None, spans: Spans | None) -> bool:
    if settings.collection and item.content.get("collection", settings.collection) != settings.collection:
        return False
    outline = item_outline(item)
    return in_spans(item_time(item), spans) and (not outline or box_meets(outline, bounds))


def _not_valid(address: str, error: Exception) -> InputError:
    return InputError(
        f"{redact(address)} is not valid STAC ({redact(repr(error))}). Give a catalogue, a collection or an item."
    )


def search_catalogue(address: str, settings: SceneSettings, bounds: Bounds | None, spans: Spans | None) -> Found:
    """The scenes of a catalogue, and as `faults` the items that its provider has broken. Only headers are fetched."""
    access = _access(settings)

    def attempt(item: Document) -> Scene | Fault | tuple[str, Note] | None:
        name, day = str(item.content.get("id", "An item")), None
        try:
            if not _is_wanted(item, settings, bounds, spans):
                return None
            if settings.excludes(name, day := item_time(item).date()):
                return name, EXCLUDED
            return scene_of_item(item, access, settings)
        except NotAScene as skipped:
            return name, skipped.reason
        except (Unavailable, InputError) as error:
            cause = str(error).partition(". ")[0].rstrip(".")
            return Fault(name, day, Note(f"its files cannot be had: {cause}", f"无法获取其文件：{cause}"), error)
        except MALFORMED as error:
            return Fault(name, day, Note("it is not valid STAC", "不是有效的 STAC 条目"), _not_valid(address, error))

    try:
        items = list_items(address, settings.collection, access, bounds, spans)
        distinct = {item.content.get("id"): item for item in items}
    except CropmapError:
        raise
    except MALFORMED as error:
        raise _not_valid(address, error) from None
    results = [result for result in map_threads(attempt, distinct.values(), REQUESTS_AT_ONCE) if result]
    found = Found([r for r in results if isinstance(r, Scene)], [r for r in results if isinstance(r, tuple)])
    found.faults = [result for result in results if isinstance(result, Fault)]
    if not results:
        found.note(
            f"{redact(address)} has no scene of this place and these dates. Check scenes.collection too.",
            f"{redact(address)} 中没有该地区、该时段的影像。也请检查 scenes.collection。",
        )
    return found
