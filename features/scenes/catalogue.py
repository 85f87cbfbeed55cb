"""Listing the items of a STAC API or a static catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from pystac_client import ItemSearch

from features.errors import InputError
from features.grid import Bounds
from features.limits import refuse_past
from features.parallel import map_threads
from features.redaction import redact
from features.scenes.connection import Connection, is_remote, not_stac
from features.scenes.scene import Access, Spans

DEFAULT_COLLECTION = "sentinel-2-l2a"
MAX_DOCUMENTS = 50_000
PAGE_SIZE = 100
REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class Document:
    """Some STAC JSON, and the address or path that its links are relative to."""

    address: str
    content: dict[str, Any]

    def links(self, *relations: str) -> list[dict[str, Any]]:
        return [link for link in self.content.get("links", []) if link.get("rel") in relations]

    def resolve(self, href: str) -> str:
        if not is_remote(self.address):
            return (
                href if is_remote(href) else str((Path(self.address).parent / href.removeprefix("file://")).resolve())
            )
        address = urljoin(self.address, href)
        if not address.startswith(("http://", "https://", "s3://")):
            raise InputError(f"{redact(self.address)} links to {redact(href)}. Only http, https and s3 are read.")
        return address


def _load(address: str, access: Access) -> Document:
    return Document(address, Connection(access).read_json(address))


def _refuse_many(count: int, start: Document) -> None:
    refuse_past(MAX_DOCUMENTS, count, f"or more entries in {redact(start.address)}", "Narrow the region or the dates.")


def _items_of(pages: Iterator[dict[str, Any]], address: str) -> Iterator[Document]:
    """The items on pystac-client's pages. It would follow a link in a circle, and cannot follow a relative one."""
    count, followed = 0, set()
    for content in pages:
        page, count = Document(address, content), count + len(content["features"])
        _refuse_many(count, page)
        yield from (Document(address, feature) for feature in content["features"])
        for link in page.links("next")[:1]:
            if repr(link) in followed:
                return
            followed.add(repr(link))
            address = link["href"] = page.resolve(link["href"])
            link["merge"] = link.get("merge") or "body" not in link


def _joined(spans: Spans) -> Spans:
    """Spans a day wider, since an item's own time may fall just after its pass's day, and joined where they meet."""
    joined: list[tuple[date, date]] = []
    for first, last in sorted(spans):
        last += timedelta(1)
        if joined and first <= joined[-1][1] + timedelta(1):
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined


def _search(
    start: Document, link: dict[str, Any], collection: str, access: Access, bounds: Bounds | None, spans: Spans | None
) -> Iterator[Document]:
    if bounds is None or not spans:
        raise InputError(f"The catalogue {redact(start.address)} needs a --boundary, and --dates or a season.")
    address = start.resolve(link["href"])
    box = [value - 360 * (value > 180) + 360 * (value < -180) for value in map(float, bounds)]
    for first, last in _joined(spans):
        search = ItemSearch(
            address,
            method=link.get("method", "GET"),
            stac_io=Connection(access),
            collections=[collection] if link["rel"] == "search" else None,
            bbox=box,
            datetime=f"{first}/{last}",
            limit=PAGE_SIZE,
        )
        yield from _items_of(search.pages_as_dicts(), address)


def _crawl(start: Document, access: Access) -> Iterator[Document]:
    seen, level = {start.address}, [start]
    while level:
        yield from (document for document in level if document.content.get("type") == "Feature")
        linked = (document.resolve(link["href"]) for document in level for link in document.links("child", "item"))
        addresses = [address for address in dict.fromkeys(linked) if address not in seen]
        seen.update(addresses)
        _refuse_many(len(seen), start)
        level = list(map_threads(lambda address: _load(address, access), addresses, REQUESTS_AT_ONCE))


def list_items(
    address: str, collection: str | None, access: Access, bounds: Bounds | None, spans: Spans | None
) -> Iterator[Document]:
    """The items at `address`. An API is asked only for the place and dates; a static catalogue gives all it has."""
    start = _load(address if is_remote(address) else str(Path(address).expanduser().resolve()), access)
    kind = start.content.get("type")
    if kind == "FeatureCollection":
        return _items_of(Connection(access).get_pages(start.address), start.address)
    if kind != "Feature" and "links" not in start.content:
        raise not_stac(address)
    endpoints = sorted(
        start.links("items" if kind == "Collection" else "search"), key=lambda link: link.get("method") != "POST"
    )
    if endpoints:
        return _search(start, endpoints[0], collection or DEFAULT_COLLECTION, access, bounds, spans)
    if kind == "Collection" and not start.links("child", "item"):
        for link in start.links("root"):
            if (root := start.resolve(link["href"])) != start.address and "conformsTo" in _load(root, access).content:
                return list_items(root, start.content["id"], access, bounds, spans)
    return _crawl(start, access)
