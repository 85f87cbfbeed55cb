"""Earth Engine's limits, and what each of its failures means for the user."""

import re

from google.auth.exceptions import RefreshError, TransportError
from googleapiclient.errors import HttpError

from features.errors import CropmapError, InputError, ServiceError

REQUEST_BYTES = 10 * 1024**2
PIXEL_BYTES = 32 * 1024**2
PAGE_SIZE = 1_000
LARGEST_TILE_SCALE = 16
TILE_SIDE = 256
TILE_BYTES = 80 * 1024**2
# So many bands fit in a tile even as float64, which the service may make of any arithmetic.
WIDEST_IMAGE = 128

SIGN_IN = "Run `earthengine authenticate`, or set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file."
UNREACHABLE = (
    "Earth Engine cannot be reached. Check the network, HTTPS_PROXY and earthengine.url, and run again. Without it, "
    "--imagery can be a folder of scenes or a STAC catalogue."
)
_HEAVY = re.compile("memory|timed out|too large|payload size|request size", re.IGNORECASE)
OUT_OF_MEMORY = re.compile("memory|computation is too large|object too large", re.IGNORECASE)
_PROJECT_FAULTS = {
    "not registered": "is not registered for Earth Engine. Register it at "
    "https://console.cloud.google.com/earth-engine",
    "has not been used in project": "has the Earth Engine API turned off. Enable it at "
    "https://console.cloud.google.com/apis/library/earthengine.googleapis.com",
    "permission to use project": "may not be used by this account. Grant it the role Service Usage Consumer there",
    "Permission 'earthengine.": "may not be used by this account. Grant it the role Earth Engine Resource Writer there",
    "not found or deleted": "does not exist. Copy its id, not its name, from the Cloud console",
}


class Passing(ServiceError):
    """A failure after which the same request may succeed in a moment."""


class Busy(Passing):
    """A refusal because the project has as many requests under way as it may."""


class TooHeavy(ServiceError):
    """A failure for lack of memory or time, where a smaller request may succeed."""


class TimedOut(TooHeavy):
    """A failure for lack of time, of which a batch task has more."""


class NotFound(ServiceError):
    """A failure because an asset or a task does not exist, or this account may not see it."""


def explained(error: Exception, project: str) -> CropmapError:
    """The client's exception as one of ours. Only the service's own words are quoted, never a request."""
    if isinstance(error, RefreshError):
        return InputError(f"Google refused the credentials, which may have expired or been revoked. {SIGN_IN}")
    if isinstance(error, OSError | TransportError):
        return Passing(UNREACHABLE)
    # The client raises its own exception while it handles the one that has the status.
    http = next((each for each in (error, error.__context__) if isinstance(each, HttpError)), None)
    status, reason = (http.status_code, http.reason) if http else (0, str(error))
    reason = " ".join(reason.split())[:500].rstrip(".")
    for sign, fault in _PROJECT_FAULTS.items():
        if sign in reason:
            return InputError(f"project: {project} {fault}, or give another --project.")
    if status == 401:
        return InputError(f"Earth Engine did not accept the credentials. {SIGN_IN}")
    if status == 404 or "not found" in reason:
        return NotFound(f"Earth Engine reports: {reason}. Check the id, and that it is shared with this account.")
    if status != 429 and _HEAVY.search(reason):
        return (TimedOut if "timed out" in reason else TooHeavy)(
            f"Earth Engine could not do the work even in small pieces: {reason}. Use fewer features or periods, or a "
            "smaller region, and run again. What is done so far is kept."
        )
    if status == 429 or status >= 500:
        message = f"Earth Engine is busy or failing (HTTP {status}): {reason}. Run again later to go on."
        return Busy(message) if status == 429 else Passing(message)
    return ServiceError(f"Earth Engine refused the request: {reason}.")
