"""Signing in to catalogues' files, and keeping what was fetched."""

import hashlib
import logging
import os
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from features.errors import InputError, ServiceError
from features.redaction import redact
from features.scenes.scene import Access, Source

COPERNICUS_ENDPOINT = "eodata.dataspace.copernicus.eu"
TOKEN_MARGIN = 300

_tokens: dict[str, tuple[str, float]] = {}
_token_lock = threading.Lock()


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    return True


# These quote whole addresses when a request is retried or fails.
for _name in ("rasterio._env", "rasterio._err", "rasterio._base", "rasterio._io", "urllib3.connectionpool",
              "urllib3.util.retry"):  # fmt: skip
    logging.getLogger(_name).addFilter(_redact_record)


def _token(address: str, access: Access) -> str:
    with _token_lock:
        if address not in _tokens or _tokens[address][1] < time.time() + TOKEN_MARGIN:
            from features.scenes.connection import Connection

            answer = Connection(access).read_json(address)
            try:
                _tokens[address] = answer["token"], datetime.fromisoformat(answer["msft:expiry"]).timestamp()
            except (KeyError, ValueError):
                raise ServiceError(f"{redact(address)} gave no token. Check scenes.token_url.") from None
        return _tokens[address][0]


def _s3_options(bucket: str) -> dict[str, str]:
    # Left without keys, GDAL would go looking for a cloud machine's metadata service.
    if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        whose = "Copernicus Data Space S3 keys" if bucket == "eodata" else "AWS keys, and may be charged to you"
        raise InputError(
            f"The catalogue's files are in s3://{bucket}, which needs your {whose}. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or use Earth Search's Level-2A collections, which need no account."
        )
    if bucket != "eodata":
        return {}
    return {"AWS_S3_ENDPOINT": os.environ.get("AWS_S3_ENDPOINT", COPERNICUS_ENDPOINT), "AWS_VIRTUAL_HOSTING": "FALSE"}


def locate(source: Source, access: Access) -> tuple[str, dict[str, Any]]:
    """The path that GDAL opens for a remote file, signed if need be, and the options to read it with."""
    options = {
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
        "GDAL_HTTP_CONNECTTIMEOUT": str(max(1, round(access.timeout))),
        "GDAL_HTTP_LOW_SPEED_TIME": str(max(1, round(access.timeout))),
        "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
        # The JPEG 2000 driver's own threads would reopen the file without these options.
        "GDAL_NUM_THREADS": "1",
        # GDAL would remember a failed request, and answer the retry from memory.
        "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",
    }
    address = urlsplit(source.path)
    if address.scheme == "s3":
        return f"/vsis3/{address.netloc}{address.path}", options | _s3_options(address.netloc)
    if access.token_url and not address.query:
        return f"/vsicurl/{source.path}?{_token(access.token_url, access)}", options
    return f"/vsicurl/{source.path}", options


def cache_file(source: Source, what: str) -> Path | None:
    """Where a piece of a remote file is kept, or None if it is not to be."""
    if not (source.access and source.access.cache):
        return None
    return source.access.cache / f"{hashlib.sha256(f'{source.path} {source.stamp} {what}'.encode()).hexdigest()}.piece"


def keep(path: Path, content: bytes) -> None:
    """Write a cache file whole or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".piece", delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path)
    except OSError as error:
        raise InputError(
            f"The cache {path.parent} cannot be written ({error.strerror}). Name another folder in scenes.cache, or "
            "set scenes.cache_gb = 0."
        ) from None


def trim_cache(folder: Path, gigabytes: float) -> None:
    """Delete the oldest pieces until the rest fit. Nothing else in the folder is touched."""
    room = gigabytes * 1e9
    pieces = [(path.stat(), path) for path in folder.glob("*.piece")]
    for status, path in sorted(pieces, key=lambda piece: -piece[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)
