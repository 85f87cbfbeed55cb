"""Calls to Earth Engine: retried while it is busy, and made smaller when they are too heavy."""

import logging
import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import ee
from google.auth.exceptions import GoogleAuthError
from googleapiclient.errors import Error as ApiError

from features.earthengine.failures import LARGEST_TILE_SCALE, PAGE_SIZE, Busy, Passing, TooHeavy, explained
from features.earthengine.settings import EarthEngineSettings
from features.earthengine.signin import Account, initialise
from features.parallel import map_threads

log = logging.getLogger(__name__)

Part = TypeVar("Part")
Result = TypeVar("Result")

LONGEST_WAIT = 60
MOST_SHRINKS = 4
# Someone with no route to the service should hear so in seconds.
RETRIES_AT_SIGN_IN = 2
# Past its quota a project gets HTTP 429 while a slot is held, for up to five minutes. The default waits outlast that.
MORE_RETRIES_WHEN_BUSY = 7


@dataclass
class _Bearable:
    """What the service has been found to bear of one kind of work."""

    size: float = math.inf
    tile_scale: int = 1


class Client:
    """A signed-in connection. Making one proves that the project may compute."""

    def __init__(self, account: Account, settings: EarthEngineSettings) -> None:
        self.account, self.settings = account, settings
        self._restricted, self._turn = False, threading.Lock()
        self._bearable: dict[str, _Bearable] = defaultdict(_Bearable)
        self.call(lambda: initialise(account, settings), min(settings.retries, RETRIES_AT_SIGN_IN))
        self.whole(lambda _: self.value(ee.Number(0).add(1)))

    def waits(self, growth: float = 2) -> Iterator[float]:
        """Seconds that grow, with some scatter so that threads do not return together."""
        wait = self.settings.first_wait
        while True:
            yield wait * random.uniform(0.75, 1.25)
            wait = min(growth * wait, LONGEST_WAIT)

    def call(self, request: Callable[[], Result], retries: int | None = None) -> Result:
        """The answer to `request`, retried while the service is busy. `request` must be safe to repeat.

        From the first HTTP 429 on, requests go one at a time.
        """
        left, waits = self.settings.retries if retries is None else retries, self.waits()
        left_when_busy, has_turn = self.settings.retries + MORE_RETRIES_WHEN_BUSY, False
        with ExitStack() as turn:
            while True:
                if self._restricted and not has_turn:
                    has_turn = turn.enter_context(self._turn)
                try:
                    return request()
                except (ee.EEException, ApiError, GoogleAuthError, OSError) as error:
                    failure = explained(error, self.account.project)
                if isinstance(failure, Busy) and left_when_busy:
                    self._restricted, left_when_busy = True, left_when_busy - 1
                elif isinstance(failure, Passing) and not isinstance(failure, Busy) and left:
                    left -= 1
                else:
                    raise failure
                log.info("Earth Engine is busy or did not answer. Trying again in %.0f s.", wait := next(waits))
                time.sleep(wait)

    def value(self, expression: Any) -> Any:
        return self.call(lambda: ee.data.computeValue(expression))

    def rows(self, table: ee.FeatureCollection) -> Iterator[dict[str, Any]]:
        """Every feature as GeoJSON, a page at a time."""
        request = {"expression": table, "pageSize": PAGE_SIZE}
        while True:
            page = self.call(lambda: ee.data.computeFeatures(request))
            yield from page.get("features", ())
            if not page.get("nextPageToken"):
                return
            request["pageToken"] = page["nextPageToken"]

    def shrinking(
        self,
        kind: str,
        work: Callable[[Part, int], Result],
        part: Part,
        split: Callable[[Part], Sequence[Part]],
        size: Callable[[Any], int] = len,
        shrinks: int = 0,
    ) -> list[Result]:
        """`work(part, tile_scale)` or, where that is too heavy, the same on each of its pieces with smaller tiles.

        All work of one `kind` learns from a failure, so no other part is tried at a size that has failed.
        """
        bearable = self._bearable[kind]
        if size(part) <= bearable.size or shrinks == MOST_SHRINKS:
            try:
                return [work(part, bearable.tile_scale)]
            except TooHeavy:
                if shrinks == MOST_SHRINKS:
                    raise
            log.info("A request was too heavy for Earth Engine. Asking for less at a time.")
            bearable.size = min(bearable.size, math.ceil(size(part) / 2))
            bearable.tile_scale = min(max(bearable.tile_scale, 4 ** (shrinks + 1)), LARGEST_TILE_SCALE)
        return [done for piece in split(part) for done in self.shrinking(kind, work, piece, split, size, shrinks + 1)]

    def whole(self, work: Callable[[int], Result]) -> Result:
        """`work(tile_scale)`, for a request that cannot be divided."""
        for tile_scale in (1, 4):
            with suppress(TooHeavy):
                return work(tile_scale)
        return work(LARGEST_TILE_SCALE)

    def each(self, work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
        """`work` on several parts at once, in order."""
        return map_threads(work, parts, self.settings.concurrency)

    def in_batches(self, kind: str, work: Callable[[Any, int], Result], items: Any, size: int) -> list[Result]:
        """`work(batch, tile_scale)` on slices of a list or an array, in order."""
        done = self.each(lambda batch: self.shrinking(kind, work, batch, quarters), slices(items, size))
        return [result for results in done for result in results]


def slices(items: Any, size: int) -> list[Any]:
    """Consecutive pieces of at most `size` items."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def quarters(items: Any) -> list[Any]:
    """Up to four pieces of nearly equal length."""
    return slices(items, -(-len(items) // 4))
