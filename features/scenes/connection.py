"""Requests to a catalogue, through pystac-client. It is slow to import, and a folder of scenes never needs it."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pystac import Link
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from requests import RequestException
from requests.adapters import Retry

from features.errors import InputError, ServiceError
from features.redaction import redact
from features.scenes.archives import read_bytes
from features.scenes.scene import Access, Source

RETRY_STATUSES = (408, 429, 500, 502, 503, 504)

# It logs each request with its headers, which may hold a password.
logging.getLogger("pystac_client.stac_api_io").addFilter(lambda _: False)


def is_remote(address: str) -> bool:
    """Whether an address is on a server, and not on disk."""
    return "://" in address and not address.startswith("file://")


def not_stac(address: str) -> InputError:
    """The error for a document that is not STAC."""
    return InputError(f"{redact(address)} is not a STAC document. Give a catalogue, a collection or an item.")


@contextmanager
def _named_errors(address: str) -> Iterator[None]:
    """Raise our own errors in place of the libraries', which quote whole addresses and answers."""
    try:
        yield
    except (APIError, RequestException) as error:
        shown, status, cause = redact(address), getattr(error, "status_code", None), error.__context__ or error
        if status == 404:
            raise InputError(
                f"There is nothing at {shown} (HTTP 404). Check the address and scenes.collection."
            ) from None
        if isinstance(cause, UnicodeError):
            raise not_stac(address) from None
        fault = f"could not be reached ({type(cause).__name__}). Check the address and the network, and run again"
        if status:
            fault = f"answered HTTP {status}. Check your access, or try again later"
        raise ServiceError(f"{shown} {fault}.") from None


class Connection(StacApiIO):
    """pystac-client's reader, with the user's timeout and retries, and errors that name the remedy."""

    def __init__(self, access: Access) -> None:
        retry = Retry(
            access.busy_retries,
            connect=access.retries,
            read=access.retries,
            other=access.retries,
            backoff_factor=access.first_wait,
            status_forcelist=RETRY_STATUSES,
            allowed_methods=None,
            raise_on_status=False,
        )
        super().__init__(timeout=access.timeout, max_retries=retry)

    def read_json(self, source: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The document at an address, a path or a link."""
        address = source.href if isinstance(source, Link) else source
        if is_remote(address):
            with _named_errors(address):
                content = self.read_text(source, *args, **kwargs).encode()
        elif Path(address).is_file():
            content = read_bytes(Source.local(Path(address)))
        else:
            raise InputError(f"The catalogue file {address} does not exist. Check the path.")
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise not_stac(address) from None

    def stamp(self, address: str) -> str:
        """What the server says about a file that would change with it."""
        with _named_errors(address):
            headers = self.session.head(address, timeout=self.timeout, allow_redirects=True).headers
        return " ".join(headers.get(name, "") for name in ("ETag", "Last-Modified", "Content-Length"))
