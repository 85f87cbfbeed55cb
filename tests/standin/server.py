"""The server on loopback, and the handle through which tests steer it."""

import json
import logging
import re
import tempfile
import threading
from contextlib import nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from .assets import Assets
from .catalogue import Catalogue
from .errors import MAX_REQUEST_BYTES, ServiceError
from .exports import Exporter
from .faults import ERRORS, KINDS, TASK_REASONS, Fault, Request, TaskFault
from .meter import Meter
from .operations import Tasks
from .service import ROUTES, Service, discovery, route
from .slots import COMPUTING, Slots


class StandIn:
    """A stand-in for Earth Engine that serves the scenes under the `imagery` folders while it is open.

    Drive exports land in `drive` and Cloud Storage exports in `buckets`/BUCKET. Both default to temporary folders.
    """

    def __init__(self, imagery=(), drive=None, buckets=None, port=0):
        self.catalogue = Catalogue()
        self.add_imagery, self.set_scenes = self.catalogue.add_imagery, self.catalogue.set_scenes
        self.add_image, self.add_table = self.catalogue.add_image, self.catalogue.add_table
        for folder in [imagery] if isinstance(imagery, str | Path) else imagery:
            self.add_imagery(folder)
        self._scratch = tempfile.TemporaryDirectory(prefix="standin-")
        self.drive = Path(drive or Path(self._scratch.name, "drive"))
        self.buckets = Path(buckets or Path(self._scratch.name, "buckets"))
        self.requests, self.faults = [], []
        self.meter, self._assets, self._slots = Meter(), Assets(self.catalogue), Slots()
        self._tasks, self.exporter = Tasks(self.meter), Exporter(self._assets, self.drive, self.buckets)
        self.operations = self._tasks.operations
        self._service = Service(self.catalogue, self._assets, self._tasks, self.exporter)
        self._port, self._lock, self._closing = port, threading.Lock(), threading.Event()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._http.standin = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.reset()
        self._http.shutdown()
        self._http.server_close()
        self._scratch.cleanup()

    def connect(self, project="stand-in"):
        """Point the real client at this server, and keep it from asking the internet about deprecated assets."""
        import ee

        ee.Reset()
        ee.deprecation.deprecated_assets["none"] = None
        ee.Initialize(credentials=None, url=self.url, project=project)

    def count(self, *endpoints):
        """How many requests have come to these endpoints, or to all."""
        return sum(not endpoints or request.method in endpoints for request in self.requests)

    def fail(self, endpoint, kind, times=1, *, after=0, below_tile_scale=None, above_bytes=0, when=None, seconds=30):
        """Fail `times` requests (None: all) to an endpoint ("*": all but discovery), once `after` have gone through.

        Only requests count that have a tileScale below `below_tile_scale`, a body above `above_bytes` and a true
        `when(request)`. The fault that is returned counts its strikes in `fired`.
        """
        if str(kind) not in KINDS or endpoint not in ("*", "discovery", *ROUTES):
            raise ValueError(f"kinds are {KINDS} and endpoints are {list(ROUTES)}")

        def applies(request):
            coarse = below_tile_scale is None or request.tile_scale < below_tile_scale
            return coarse and (not above_bytes or request.size > above_bytes) and (when is None or when(request))

        self.faults.append(Fault(endpoint, str(kind), times, after, applies, seconds))
        return self.faults[-1]

    def deny(self, kind):
        """Refuse every call: "unregistered", "disabled", "permission", "no-project" or "unauthenticated"."""
        return self.fail("*", kind, None)

    def restrict(self, slots=1, seconds=0, pause=0.02):
        """Run only `slots` computations at once, and give the rest 429. Someone else holds one for `seconds`.

        Each computation takes `pause` seconds more, so that those sent together do meet.
        """
        self._slots.restrict(slots, seconds, pause)

    @property
    def most_in_flight(self):
        """The most computations asked for at once, refused ones included, since `restrict` or `reset`."""
        return self._slots.most

    def fail_task(self, reason="Internal error.", state="FAILED", times=1, when=None):
        """End the next `times` exports (None: all) as "FAILED" or "CANCELLED", with this reason and no output.

        "memory" and "timeout" stand for the service's words. Only exports count that have a true `when(request)`,
        which gets the request's JSON. The fault that is returned counts its strikes in `fired`.
        """
        self._tasks.outcomes.append(TaskFault(state, TASK_REASONS.get(reason, reason), times, when))
        return self._tasks.outcomes[-1]

    def assets(self):
        """The ids of the images and tables that exports made and that still exist."""
        return sorted(self._assets.exported)

    def hold_tasks(self):
        """Keep new exports RUNNING until `release_tasks`."""
        self._tasks.released.clear()

    def release_tasks(self):
        """Let held exports go on, and wait until every export has ended."""
        self._tasks.released.set()
        self._tasks.wait()

    def reset(self):
        """Forget all but the catalogue and the files written, so that one server can serve many tests."""
        for operation in self.operations:
            self._tasks.cancel(operation)
        self.release_tasks()
        for entries in (self.faults, self.requests, self.operations, self._tasks.outcomes):
            entries.clear()
        self._assets.reset()
        self._slots.reset()
        self.meter.hours = 0.0

    def respond(self, verb, address, body, authorized):
        """(status, JSON or bytes), or None to close the connection without a reply."""
        parts = urlsplit(address)
        endpoint, project, path = route(verb, unquote(parts.path))
        request, query = Request(endpoint, len(body), body, authorized), dict(parse_qsl(parts.query))
        tag = re.search(rb'"workloadTag":\s*"([^"]*)"', body)
        request.workload_tag = tag[1].decode() if tag else query.get("workloadTag")
        with self._lock:
            self.requests.append(request)
            fault = next((each for each in self.faults if each.strikes(request)), None)
        kind = fault and fault.kind
        if kind == "hang" or self._closing.is_set():
            self._closing.wait(fault.seconds if fault else 0)
            return None
        try:
            if kind in ERRORS:
                raise ServiceError(ERRORS[kind][1].format(project=project), ERRORS[kind][0])
            if len(body) > MAX_REQUEST_BYTES:
                raise ServiceError(f"Request payload size exceeds the limit: {MAX_REQUEST_BYTES} bytes.")
            if endpoint == "discovery":
                status, reply = 200, discovery(self.url)
            else:
                given = json.loads(body, parse_constant=_not_json) if body else {}
                given |= {key: query[key] for key in ("assetId", "workloadTag") if key in query}
                slot = self._slots.taken(request) if endpoint in COMPUTING else nullcontext()
                with slot, self.meter.charging(request):
                    status, reply = 200, self._service.answer(endpoint, project, path, given)
        except ServiceError as error:
            status, reply = error.code, error.body()
        except Exception as error:
            # Not a 500, which the client would retry for half a minute.
            logging.getLogger(__name__).exception("The stand-in failed")
            status, reply = 400, ServiceError(f"Stand-in bug: {error!r}").body()
        if kind == "lost":
            return None
        request.status = status
        return status, reply


def _not_json(token):
    raise ServiceError(f"Invalid JSON payload received. Unexpected token: {token}.")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.standin.respond(self.command, self.path, body, "Authorization" in self.headers)
        if answer is None:
            self.close_connection = True
            return
        status, reply = answer
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        media = {b"{": "application/json", b"\x89": "image/png"}.get(content[:1], "application/octet-stream")
        self.send_response(status)
        self.send_header("Content-Type", media)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def handle(self):
        # A client that has given up is no fault of the server's.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
