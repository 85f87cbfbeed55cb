"""Asset folders, and the scratch assets that a job leaves in them for a while."""

import logging
import re
from typing import Any

import ee

from features.earthengine.client import Client
from features.earthengine.failures import NotFound
from features.errors import InputError, ServiceError

log = logging.getLogger(__name__)

SCRATCH_PREFIX = "cropmap_scratch"
# The property of a scratch image that holds its own name. One that a user has put in its place lacks it.
MARK = "cropmap_scratch"
_SCRATCH_NAME = re.compile(rf".*/{SCRATCH_PREFIX}_[a-z]+_[0-9a-f]{{16}}")


def describe(client: Client, name: str) -> dict[str, Any] | None:
    """What the service says of an asset, or None if there is none that this account can see."""
    try:
        return client.call(lambda: ee.data.getAsset(name))
    except NotFound:
        return None


def has_folder(client: Client, folder: str) -> bool:
    """Whether an asset folder exists. Any other asset of that name is refused."""
    found = describe(client, _with_slash(folder))
    if found and found["type"] not in ("FOLDER", "IMAGE_COLLECTION"):
        raise InputError(f"earthengine.folder: {folder} is an asset of the type {found['type']}. Name a folder.")
    return found is not None


def make_folder(client: Client, folder: str) -> None:
    """Create an asset folder and those above it, where they are missing. A new project lacks even its root."""
    if has_folder(client, folder):
        return
    if not _is_root(folder):
        make_folder(client, folder.rpartition("/")[0])
    log.info("Creating the asset folder %s", folder)
    try:
        client.call(lambda: ee.data.createFolder(_with_slash(folder)))
    except ServiceError:
        # Another job may have made it meanwhile, or our own first try.
        if not has_folder(client, folder):
            raise


def _is_root(folder: str) -> bool:
    return folder.count("/") <= 2


def _with_slash(folder: str) -> str:
    return f"{folder}/" if _is_root(folder) else folder


def is_scratch(name: str, found: dict[str, Any]) -> bool:
    """Whether the asset that was `found` under `name` is one that cropmap made as scratch."""
    marked = found.get("properties", {}).get(MARK) == name.rpartition("/")[2]
    # The service need not keep the properties of a table, so its name has to do.
    is_table = found["type"] == "TABLE" and f"/{SCRATCH_PREFIX}_points_" in name
    return bool(_SCRATCH_NAME.fullmatch(name)) and (marked or is_table)


def remove_scratch(client: Client, name: str) -> None:
    """Delete a scratch asset. Anything else is left alone, whatever a run folder's record says."""
    if (found := describe(client, name)) and is_scratch(name, found):
        try:
            client.call(lambda: ee.data.deleteAsset(name))
        except NotFound:
            log.debug("%s was already gone.", name)
