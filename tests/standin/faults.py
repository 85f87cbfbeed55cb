"""Failures to inject, in the real service's wording."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .meter import Payer

ERRORS = {
    "429": (429, "Too Many Requests: Request was rejected because the request rate or concurrency limit was exceeded."),
    "500": (500, "An internal error has occurred."),
    "503": (503, "The service is currently unavailable."),
    "timeout": (400, "Computation timed out."),
    "memory": (400, "User memory limit exceeded."),
    "unauthenticated": (
        401,
        "Request is missing required authentication credential. Expected OAuth 2 access token, login cookie or other "
        "valid authentication credential.",
    ),
    "unregistered": (
        403,
        "Project {project} is not registered to use Earth Engine. Visit "
        "https://console.cloud.google.com/earth-engine/configuration?project={project} to register your project.",
    ),
    "disabled": (
        403,
        "Google Earth Engine API has not been used in project {project} before or it is disabled. Enable it by "
        "visiting https://console.developers.google.com/apis/api/earthengine.googleapis.com/overview?project={project} "
        "then retry. If you enabled this API recently, wait a few minutes for the action to propagate to our systems "
        "and retry.",
    ),
    "permission": (
        403,
        "Caller does not have required permission to use project {project}. Grant the caller the "
        "roles/serviceusage.serviceUsageConsumer role, or a custom role with the serviceusage.services.use permission, "
        "by visiting https://console.developers.google.com/iam-admin/iam?project={project} and then retry. "
        "Propagation of the new permission may take a few minutes.",
    ),
    "no-project": (404, "Project 'projects/{project}' not found or deleted."),
}
TASK_REASONS = {"memory": ERRORS["memory"][1], "timeout": ERRORS["timeout"][1]}
# "hang" answers nothing for a while. "lost" does the work, then closes the connection without a reply.
KINDS = (*ERRORS, "hang", "lost")


@dataclass(eq=False)
class Request(Payer):
    """One entry of the request log."""

    method: str  # The endpoint, such as "value:compute".
    size: int  # Bytes in the body.
    body: bytes = b""
    authorized: bool = False  # Whether credentials came with it.
    status: int | None = None  # None until answered, and if the reply was withheld.
    workload_tag: str | None = None
    in_flight: int = 0  # For a computation: how many were running when it came, and itself.

    def __repr__(self):
        return f"Request({self.method}, {self.size} bytes, {self.status})"

    @property
    def tile_scale(self):
        """The largest tileScale or parallelScale in the request."""
        found = re.findall(rb'"(?:tile|parallel)Scale":\s*\{"constantValue":\s*([\d.]+)', self.body)
        return max(map(float, found), default=1)


@dataclass
class Fault:
    endpoint: str
    kind: str
    times: int | None
    after: int
    when: Callable
    seconds: float
    fired: int = 0

    def strikes(self, request):
        aimed = self.endpoint == request.method or (self.endpoint == "*" and request.method != "discovery")
        if not aimed or self.fired == self.times or not self.when(request):
            return False
        if self.after:
            self.after -= 1
            return False
        self.fired += 1
        return True


@dataclass
class TaskFault:
    state: str
    reason: str
    times: int | None
    when: Callable | None
    fired: int = 0

    def strikes(self, request):
        if self.fired == self.times or (self.when and not self.when(request)):
            return False
        self.fired += 1
        return True
