"""Listing the items of a STAC API or a static catalogue."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin

from features.errors import InputError
from features.limits import refuse_past
from features.parallel import map_threads
from features.redaction import redact
from features.scenes.archives import read_bytes
from features.scenes.remote import fetch_json
from features.scenes.scene import Access, Bounds, Source, Spans

DEFAULT_COLLECTION = "sentinel-2-l2a"
MAX_DOCUMENTS = 50_000
PAGE_SIZE = 100
REQUESTS_AT_ONCE = 8


def is_remote(address: str) -> bool:
    return "://" in address and not address.startswith("file://")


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


def _load(address: str, access: Access, body: dict[str, Any] | None = None) -> Document:
    if is_remote(address):
        return Document(address, fetch_json(address, access, body))
    if not Path(address).is_file():
        raise InputError(f"The catalogue file {address} does not exist. Check the path.")
    try:
        return Document(address, dict(json.loads(read_bytes(Source.local(Path(address))))))
    except (ValueError, TypeError):
        raise InputError(f"{address} is not a STAC document. Give a catalogue, a collection or an item.") from None


def _refuse_many(count: int, start: Document) -> None:
    refuse_past(MAX_DOCUMENTS, count, f"or more entries in {redact(start.address)}", "Narrow the region or the dates.")


def _pages(page: Document, access: Access, body: dict[str, Any] | None = None) -> Iterator[Document]:
    count, asked = 0, set()
    while features := page.content.get("features"):
        count += len(features)
        _refuse_many(count, page)
        yield from (Document(page.address, feature) for feature in features)
        link = next(iter(page.links("next")), None)
        if link is None or repr(link) in asked:
            return
        asked.add(repr(link))
        if link.get("method") == "POST":
            body = {**(body or {}), **link.get("body", {})} if link.get("merge") or "body" not in link else link["body"]
        page = _load(page.resolve(link["href"]), access, body if link.get("method") == "POST" else None)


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
        query: dict[str, Any] = {"bbox": box, "datetime": f"{first}T00:00:00Z/{last}T23:59:59Z", "limit": PAGE_SIZE}
        if link["rel"] == "search":
            query["collections"] = [collection]
        if link.get("method") == "POST":
            yield from _pages(_load(address, access, query), access, query)
        else:
            flat = {
                key: ",".join(map(str, value)) if isinstance(value, list) else value for key, value in query.items()
            }
            yield from _pages(_load(f"{address}{'&' if '?' in address else '?'}{urlencode(flat)}", access), access)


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
        return _pages(start, access)
    if kind != "Feature" and "links" not in start.content:
        raise InputError(f"{redact(address)} is not a STAC document. Give a catalogue, a collection or an item.")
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
