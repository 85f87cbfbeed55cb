"""Calls to Earth Engine: retried while it is busy, and made smaller when they are too heavy."""

import logging
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import ee
from google.auth.exceptions import GoogleAuthError
from googleapiclient.errors import Error as ApiError

from features.earthengine.failures import LARGEST_TILE_SCALE, PAGE_SIZE, Passing, TooHeavy, explained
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


class Client:
    """A signed-in connection. Making one proves that the project may compute."""

    def __init__(self, account: Account, settings: EarthEngineSettings) -> None:
        self.account, self.settings = account, settings
        self.call(lambda: initialise(account, settings), min(settings.retries, RETRIES_AT_SIGN_IN))
        self.whole(lambda _: self.value(ee.Number(0).add(1)))

    def waits(self) -> Iterator[float]:
        """Seconds that double, with some scatter so that threads do not return together."""
        wait = self.settings.first_wait
        while True:
            yield wait * random.uniform(0.75, 1.25)
            wait = min(2 * wait, LONGEST_WAIT)

    def call(self, request: Callable[[], Result], retries: int | None = None) -> Result:
        """The answer to `request`, retried while the service is busy. `request` must be safe to repeat."""
        left, waits = self.settings.retries if retries is None else retries, self.waits()
        while True:
            try:
                return request()
            except (ee.EEException, ApiError, GoogleAuthError, OSError) as error:
                failure = explained(error, self.account.project)
            if not (isinstance(failure, Passing) and left):
                raise failure
            left, wait = left - 1, next(waits)
            log.info("Earth Engine is busy or did not answer. Trying again in %.0f s.", wait)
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
        work: Callable[[Part, int], Result],
        part: Part,
        split: Callable[[Part], Sequence[Part]],
        shrinks: int = 0,
    ) -> list[Result]:
        """`work(part, tile_scale)` or, where that is too heavy, the same on each of its pieces with smaller tiles."""
        try:
            return [work(part, min(4**shrinks, LARGEST_TILE_SCALE))]
        except TooHeavy:
            if shrinks == MOST_SHRINKS:
                raise
        log.info("A request was too heavy for Earth Engine. Asking for less at a time.")
        return [result for piece in split(part) for result in self.shrinking(work, piece, split, shrinks + 1)]

    def whole(self, work: Callable[[int], Result]) -> Result:
        """`work(tile_scale)`, for a request that cannot be divided."""
        return self.shrinking(lambda _, tile_scale: work(tile_scale), None, lambda _: [None])[0]

    def each(self, work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
        """`work` on several parts at once, in order."""
        return map_threads(work, parts, self.settings.concurrency)

    def in_batches(self, work: Callable[[Any, int], Result], items: Any, size: int) -> list[Result]:
        """`work(batch, tile_scale)` on slices of a list or an array, in order."""
        done = self.each(lambda batch: self.shrinking(work, batch, quarters), slices(items, size))
        return [result for results in done for result in results]


def slices(items: Any, size: int) -> list[Any]:
    """Consecutive pieces of at most `size` items."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def quarters(items: Any) -> list[Any]:
    """Up to four pieces of nearly equal length."""
    return slices(items, -(-len(items) // 4))
