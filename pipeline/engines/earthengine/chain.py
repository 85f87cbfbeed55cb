"""A job's chain of batch tasks. Each step starts once, and a later command carries on from where the chain stands."""

import hashlib
import json
import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ee
from odc.geo.geobox import GeoBox

from features.earthengine import literals
from features.earthengine.client import Client
from features.earthengine.failures import TILE_BYTES, TILE_SIDE
from features.errors import CropmapError, ServiceError, UnderWay
from pipeline.engines.earthengine import assets, tasks
from pipeline.engines.earthengine.destinations import Destination
from pipeline.engines.earthengine.ledger import (
    COMPOSITES,
    DONE,
    FAILED,
    POINTS,
    SCRATCH,
    SMALLEST_TILE,
    Call,
    Export,
    Ledger,
    raise_failures,
)

log = logging.getLogger(__name__)


def tile_side_for(bands: int, halo: int) -> int:
    """The side of the largest tile that holds so many bands, with their `halo`, even if they are made float64."""
    side = TILE_SIDE
    while side > SMALLEST_TILE and 8 * bands * (side + 2 * halo) ** 2 > TILE_BYTES:
        side //= 2
    return side


@dataclass(frozen=True, eq=False)
class Order:
    """One thing to export. `content` is an image on `grid`, or else a function from a tile scale to a table.

    `versions` tell replaced assets apart. `needs` is called before its task starts, to make what that reads.
    """

    layer: str
    stem: str
    destination: Destination
    content: Any
    grid: GeoBox | None = None
    nodata: int | None = None
    columns: tuple[str, ...] = ()
    tile_side: int = TILE_SIDE
    versions: tuple[str | None, ...] = ()
    needs: Callable[[], object] = tuple

    def request(self, name: str, tile_side: int) -> dict[str, Any]:
        """The REST API's request to export it under `name`."""
        if self.grid is None:
            selectors = {"selectors": list(self.columns)} if self.columns else {}
            return {"expression": self.content(TILE_SIDE // tile_side), **selectors} | self.destination.for_table(name)
        image = self.content.set(assets.MARK, name) if self.layer in SCRATCH else self.content
        # A mean of class codes would be another class.
        pyramids = "MEAN" if self.layer == COMPOSITES else "MODE"
        request = {"expression": image, "grid": literals.pixel_grid(self.grid), "maxPixels": {"value": str(10**13)}}
        return request | self.destination.for_image(name, self.nodata, tile_side, pyramids)

    @cached_property
    def identity(self) -> str:
        """It owes nothing to our source code, so a task outlives an upgrade that leaves its result the same."""
        request = self.request(self.stem, TILE_SIDE)
        request["expression"] = ee.serializer.encode(request["expression"])
        return hashlib.sha256(json.dumps([request, self.versions], sort_keys=True).encode()).hexdigest()


class Chain:
    """The tasks of one `call`, kept in the ledger at `path`. Scratch assets go to `scratch`."""

    def __init__(self, client: Client, path: Path, call: Call, scratch: Destination) -> None:
        self.client, self.path, self.call, self.scratch = client, path, call, scratch
        self.ledger = Ledger.read(path) if path.exists() else Ledger(client.account.project, client.settings.url)
        self.ledger.project, self.ledger.url = client.account.project, client.settings.url
        if self.ledger.unfinished != call:
            self.ledger.current, self.ledger.given_up = [], []
        self._present: set[str] = set()

    def scratch_order(self, layer: str, content: Any, **more: Any) -> Order:
        """The order of a step on the way."""
        return Order(layer, f"{assets.SCRATCH_PREFIX}_{layer}", self.scratch, content, **more)

    def asset_of(self, order: Order) -> str:
        """A scratch order's asset. It is named before it is made, so that later steps can be described at once."""
        return self.scratch.address(self._scratch_name(order), False)

    def _scratch_name(self, order: Order) -> str:
        return f"{order.stem}_{hashlib.sha256((self.ledger.token + order.identity).encode()).hexdigest()[:16]}"

    def has(self, order: Order) -> bool:
        """Whether a scratch order's asset is there to be read."""
        name, earlier = self.asset_of(order), self._tries(order)
        if name not in self._present and earlier and (found := assets.describe(self.client, name)):
            if not assets.is_scratch(name, found):
                raise ServiceError(f"The asset {name} is not the one that cropmap made. Rename it, and run again.")
            self._present.add(name)
        return name in self._present

    def obtain(self, order: Order) -> None:
        """See that a scratch order's asset is there. A detached job ends here while the task is under way."""
        if self.asset_of(order) in self._present and self._is_current(order):
            return
        if self.has(order):
            export = self._adopt(self._tries(order)[-1])
            tasks.follow(self.client, [export], wait=False)
            export.state, export.removed = DONE, False
        else:
            for export in self._tries(order):
                export.removed |= export.state == DONE
            [export] = self.finish([order])
            if not export.ended:
                raise UnderWay(
                    f"{export.description} There are no new results yet. To carry the job on: cropmap status "
                    f'"{self.path.parents[1]}"'
                )
        self._present.add(self.asset_of(order))
        self._save()

    def recall(self, order: Order) -> None:
        """Count the task that once made a scratch order's asset as this job's, whose results rest on it."""
        if done := [export for export in self._tries(order) if export.state == DONE]:
            self._adopt(done[-1])

    def start(self, order: Order) -> Export:
        """Attach to the order's task if it has one that is not known to have failed, and otherwise start it."""
        last = next(reversed(self._tries(order)), None)
        usable = last if last and last.state not in FAILED and not last.removed else None
        if usable and (usable.operation or tasks.find_by_name(self.client, usable)):
            return self._adopt(usable)
        order.needs()
        export = self._adopt(usable or self._new(order, last))
        self._save()
        self._make_way_for(export)
        if order.destination.kind == "asset":
            assets.make_folder(self.client, order.destination.folder)
        log.info("Starting the task %s", export.task_name)
        tasks.start(self.client, export, order.request(export.name, export.tile_side))
        self._save()
        return export

    def finish(self, orders: Sequence[Order]) -> list[Export]:
        """The orders' tasks, at their end unless the job is detached. One that lacks memory goes again, smaller."""
        while True:
            exports = [self.start(order) for order in orders]
            try:
                tasks.follow(self.client, exports, self.client.settings.wait)
            finally:
                self._save()
            raise_failures([export for export in exports if not export.can_go_smaller])
            if not any(export.can_go_smaller for export in exports):
                return exports
            log.info("A task ran out of memory. It goes again with smaller tiles.")

    @property
    def tables_needed(self) -> bool:
        """Whether a request of this job has timed out."""
        return any(export.layer == POINTS for export in self.ledger.latest)

    def table(self, build: Callable[[int], ee.FeatureCollection]) -> ee.FeatureCollection:
        """A table that takes too long for a request, computed by a task."""
        self.obtain(order := self.scratch_order(POINTS, build))
        return ee.FeatureCollection(self.asset_of(order))

    @contextmanager
    def closing(self) -> Iterator[None]:
        """The context in which results are published. If all tasks have ended, what was only scratch is removed."""
        if ended := all(export.ended for export in self.ledger.latest):
            kept = COMPOSITES if self.client.settings.composites == "keep" else None
            for export in self.ledger.exports:
                if not (export.layer == kept and export.request_id in self.ledger.current):
                    discard(self.client, export)
        self._save()
        yield
        if ended:
            self.ledger.unfinished = None
            self.ledger.write(self.path)

    def _tries(self, order: Order) -> list[Export]:
        return [export for export in self.ledger.exports if export.identity == order.identity]

    def _is_current(self, order: Order) -> bool:
        return any(export.identity == order.identity for export in self.ledger.latest)

    def _new(self, order: Order, last: Export | None) -> Export:
        request_id = str(uuid.uuid4())
        # Drive keeps files of one name side by side, so each export has a name of its own.
        name = self._scratch_name(order) if order.layer in SCRATCH else f"{order.stem}_{request_id[:8]}"
        side = last.tile_side // (2 if last.can_go_smaller else 1) if last else order.tile_side
        export = Export(order.layer, order.identity, request_id, name, order.destination, tile_side=side)
        self.ledger.exports.append(export)
        return export

    def _adopt(self, export: Export) -> Export:
        """Make a task one of this job's, in place of any other for the same step."""
        for other in self.ledger.latest:
            if other.identity == export.identity or other.layer == export.layer != POINTS:
                self.ledger.current.remove(other.request_id)
                # One whose asset came and went was an earlier job's.
                if other is not export and not (other.state == DONE and other.removed):
                    self.ledger.given_up.append(other.request_id)
        self.ledger.current.append(export.request_id)
        return export

    def _make_way_for(self, export: Export) -> None:
        """Stop the tasks of earlier settings, which would use up quota for results that nobody is waiting for."""
        for other in self.ledger.exports:
            if other.request_id in self.ledger.current or other.ended:
                continue
            if other.is_scratch:
                discard(self.client, other)
            elif other.layer == export.layer:
                log.warning("The earlier export %s is of other results. `cropmap cancel` stops it.", other.name)

    def _save(self) -> None:
        self.ledger.unfinished = self.call
        self.ledger.write(self.path)


def discard(client: Client, export: Export, wait: bool = False) -> None:
    """Stop a scratch task and remove its asset. Failing at that spoils no result, so it is only a warning."""
    if not export.is_scratch or export.removed:
        return
    try:
        tasks.cancel(client, export, wait)
        if export.state == DONE:
            assets.remove_scratch(client, export.address)
        export.removed = export.ended
    except CropmapError as error:
        log.warning("The scratch asset %s could not be removed. %s", export.address, error)
