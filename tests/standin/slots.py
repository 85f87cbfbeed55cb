"""How many computations are in flight, and the limit on them in a project that is past its quota."""

import threading
import time
from contextlib import contextmanager

from .errors import ServiceError
from .faults import ERRORS

COMPUTING = ("value:compute", "table:computeFeatures", "image:computePixels", "thumbnails:getPixels", "maps:tiles")


class Slots:
    def __init__(self):
        self._lock, self._running = threading.Lock(), 0
        self.reset()

    def reset(self):
        self.restrict(float("inf"), 0, 0)

    def restrict(self, slots, seconds, pause):
        self._limit, self._pause, self._free_at, self.most = slots, pause, time.monotonic() + seconds, 0

    @contextmanager
    def taken(self, request):
        """Hold a slot, or fail with 429."""
        with self._lock:
            request.in_flight = self._running + 1
            self.most = max(self.most, request.in_flight)
            if request.in_flight + (time.monotonic() < self._free_at) > self._limit:
                raise ServiceError(ERRORS["429"][1], 429)
            self._running += 1
        try:
            # Not time.sleep, which tests of waiting replace.
            threading.Event().wait(self._pause)
            yield
        finally:
            with self._lock:
                self._running -= 1
