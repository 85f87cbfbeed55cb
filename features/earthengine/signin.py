"""Find the user's credentials and project, and point the Earth Engine client at the service."""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import Any

import ee
import google.auth
import httplib2
import requests
from google.auth import compute_engine, impersonated_credentials
from google.auth.exceptions import GoogleAuthError
from google.oauth2 import service_account

from features.earthengine.failures import REQUEST_BYTES, SIGN_IN, UNREACHABLE, TooHeavy
from features.earthengine.settings import EarthEngineSettings, is_loopback
from features.errors import InputError, ServiceError

KEY_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
CONNECT_SECONDS = 15
# The client walks an expression by recursion, several calls deep for each step of a formula.
RECURSION_LIMIT = 10_000


@dataclass(frozen=True)
class Account:
    """A Cloud project, and the credentials to use it with."""

    project: str
    credentials: Any = field(repr=False)

    @property
    def is_service_account(self) -> bool:
        """Whether it surely is one. Colab serves a person's credentials as a virtual machine serves a robot's."""
        if isinstance(self.credentials, compute_engine.Credentials):
            return self.credentials.service_account_email.endswith(".gserviceaccount.com")
        return isinstance(self.credentials, service_account.Credentials | impersonated_credentials.Credentials)


def find_account(project: str | None, settings: EarthEngineSettings) -> Account:
    """The account of the key file that the environment names, else of the stored sign-in. Loopback gets neither."""
    credentials, own_project = (None, None) if is_loopback(settings.url) else _credentials()
    project = project or own_project or getattr(credentials, "quota_project_id", None)
    if not project:
        raise InputError(
            "project is not set. Give --project with the id of a Cloud project that is registered for Earth Engine "
            "(https://console.cloud.google.com/earth-engine)."
        )
    return Account(project, credentials)


def _credentials() -> tuple[Any, str | None]:
    if os.environ.get(KEY_VARIABLE):
        try:
            return google.auth.default(ee.oauth.SCOPES)
        except (GoogleAuthError, OSError, ValueError, AttributeError):
            # The variable often holds the key itself by mistake, so neither it nor the error is quoted.
            raise InputError(
                f"{KEY_VARIABLE} does not name a usable key file. Set it to the path of a service account's JSON "
                "key, or unset it and run `earthengine authenticate`."
            ) from None
    try:
        return ee.data.get_persistent_credentials(), None
    except (ee.EEException, ValueError):
        raise InputError(f"There are no valid Earth Engine credentials. {SIGN_IN}") from None
    except GoogleAuthError:
        raise ServiceError(UNREACHABLE) from None


def initialise(account: Account, settings: EarthEngineSettings) -> None:
    """Point the Earth Engine client at the service, as `account`."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    # Otherwise the credentials of an earlier sign-in would be kept.
    ee.data.reset()
    ee.data.setMaxRetries(0)
    # While this list is empty the client fetches it from the web, with no deadline.
    ee.deprecation.deprecated_assets.setdefault("", None)  # type: ignore[arg-type]
    ee.Initialize(account.credentials, settings.url, http_transport=_Transport(settings), project=account.project)
    ee.data.setDefaultWorkloadTag(settings.workload_tag)


class _Transport:
    """The client's HTTP layer, with a deadline on every call. `ee.data.setDeadline` comes too late for the sign-in."""

    def __init__(self, settings: EarthEngineSettings) -> None:
        self.session = requests.Session()
        self.session.trust_env = not is_loopback(settings.url)
        self.deadlines = min(CONNECT_SECONDS, settings.timeout), settings.timeout

    def request(self, uri: str, method: str = "GET", body: Any = None, headers: Any = None, **_: Any) -> Any:
        if body and (headers or {}).get("content-type") == "application/json":
            # The client puts a space after every comma, which is a fifth of a table of numbers.
            body = json.dumps(json.loads(body), separators=(",", ":"))
        if len(body or "") > REQUEST_BYTES:
            raise TooHeavy(
                f"A request would be {len(body) / 1e6:.1f} MB, and Earth Engine takes 10 MB. Use fewer features or "
                "scenes, or upload the mask as an asset."
            )
        reply = self.session.request(
            method, uri, data=body, headers=headers, timeout=self.deadlines, allow_redirects=False
        )
        return httplib2.Response({**reply.headers, "status": reply.status_code}), reply.content
