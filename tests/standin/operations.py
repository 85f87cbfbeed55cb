"""Export tasks. Each runs in a thread of its own as soon as it is accepted."""

import base64
import logging
import threading
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from .errors import ServiceError
from .meter import Payer

FINISHED = ("SUCCEEDED", "FAILED", "CANCELLED")


_last, _clock = datetime.now(UTC), threading.Lock()


def now():
    """A timestamp that is later than any before it, even where the clock is coarse."""
    global _last
    with _clock:
        _last = max(datetime.now(UTC), _last + timedelta(microseconds=1))
        return f"{_last:%Y-%m-%dT%H:%M:%S.%f}Z"


@dataclass(eq=False)
class Operation(Payer):
    name: str
    type: str
    request: dict = field(repr=False)
    state: str = "PENDING"
    error: str | None = None
    results: list = field(default_factory=list)  # The files written, or the asset made.
    progress: float = 0.0
    created: str = field(default_factory=now)
    updated: str = field(default_factory=now)

    def enter(self, state, error=None):
        self.error, self.updated, self.state = error, now(), state

    @property
    def description(self):
        return self.request.get("description", "")

    def describe(self):
        metadata = {
            "@type": "type.googleapis.com/google.earthengine.v1.OperationMetadata",
            "state": self.state,
            "description": self.description,
            "type": self.type,
            "priority": 100,
            "attempt": 1,
            "createTime": self.created,
            "startTime": self.created,
            "updateTime": self.updated,
            # Like any proto3 field, it is left out at zero.
            **({"progress": self.progress} if self.progress else {}),
        }
        reply = {"name": self.name, "metadata": metadata}
        if metadata["state"] in FINISHED:
            metadata |= {"endTime": self.updated, "batchEecuUsageSeconds": self.hours * 3600}
        if metadata["state"] == "SUCCEEDED":
            metadata["destinationUris"] = [self._address()]
            reply |= {"done": True, "response": {"@type": "type.googleapis.com/google.protobuf.Empty"}}
        elif metadata["state"] in FINISHED:
            reply |= {"done": True, "error": {"code": 1 if self.state == "CANCELLED" else 3, "message": self.error}}
        return reply

    def _address(self):
        if "assetExportOptions" in self.request:
            return f"https://code.earthengine.google.com/?asset={self.results[0]}"
        if bucket := self.request["fileExportOptions"].get("cloudStorageDestination"):
            return f"https://console.developers.google.com/storage/browser/{bucket['bucket']}/"
        return "https://drive.google.com/#folders/standin"


class Tasks:
    def __init__(self, meter):
        self.meter, self.operations, self.outcomes = meter, [], []
        self.released = threading.Event()
        self.released.set()
        self._threads, self._lock = [], threading.Lock()

    def start(self, project, kind, request, work):
        """A request id that has been seen gives the operation that it started, whatever became of that."""
        task = request.get("requestId") or base64.b32encode(uuid.uuid4().bytes).decode()[:24]
        name = f"projects/{project}/operations/{task}"
        with self._lock:
            if not any(each.name == name for each in self.operations):
                operation = Operation(name, kind, request)
                self.operations.append(operation)
                outcome = next((each for each in self.outcomes if each.strikes(request)), None)
                self._threads.append(threading.Thread(target=self._run, args=(operation, work, outcome), daemon=True))
                self._threads[-1].start()
        return self.find(name)

    def find(self, name):
        for operation in self.operations:
            if operation.name == name:
                return operation
        raise ServiceError(f'Operation "{name}" not found.', 404)

    def cancel(self, operation):
        with self._lock:
            if operation.state not in FINISHED:
                operation.enter("CANCELLED", "Cancelled.")

    def _run(self, operation, work, outcome):
        with self._lock:
            if operation.state == "PENDING":
                operation.progress = 0.5
                operation.enter("RUNNING")
        self.released.wait()
        if operation.state == "CANCELLED":
            return None
        try:
            if outcome:
                return self._end(operation, outcome.state, outcome.reason)
            with self.meter.charging(operation):
                publish = work()
            self._end(operation, "SUCCEEDED", publish=publish)
        except ServiceError as error:
            self._end(operation, "FAILED", str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("The stand-in failed")
            self._end(operation, "FAILED", f"Stand-in bug: {error!r}")

    def _end(self, operation, state, error=None, publish=list):
        """A task that was cancelled while it worked publishes nothing."""
        with self._lock:
            if operation.state != "CANCELLED":
                operation.results, operation.progress = publish(), 1.0
                operation.enter(state, error)

    def wait(self):
        for thread in list(self._threads):
            thread.join()
