"""Batch tasks on the service: start one, ask how it stands, and cancel it."""

import time
from collections.abc import Sequence
from typing import Any

import ee

from features.earthengine.client import Client
from features.earthengine.failures import NotFound
from features.errors import ServiceError
from pipeline.console import progress
from pipeline.engines.earthengine import assets
from pipeline.engines.earthengine.ledger import DONE, FAILED, Export

# Slower than the doubling of retries, so that the end of a short task is not noticed late.
POLLING_GROWTH = 1.3


def start(client: Client, export: Export, request: dict[str, Any]) -> None:
    """Send the request under the export's own id, which makes a repeat harmless."""
    send = ee.data.exportTable if export.is_table else ee.data.exportImage
    request = request | {"description": export.task_name}
    try:
        _update(export, client.call(lambda: send(export.request_id, request)))
    except ServiceError:
        # The first attempt may have been accepted, and its repeat refused as a duplicate.
        if not find_by_name(client, export):
            raise


def find_by_name(client: Client, export: Export) -> bool:
    """Look for a task whose confirmation never reached us."""
    for operation in client.call(ee.data.listOperations):
        if operation.get("metadata", {}).get("description") == export.task_name:
            _update(export, operation)
            return True
    return False


def _update(export: Export, operation: dict[str, Any]) -> None:
    metadata = operation.get("metadata", {})
    export.operation, export.state = operation["name"], metadata.get("state", "PENDING")
    export.progress, export.links = metadata.get("progress", 0.0), tuple(metadata.get("destinationUris", ()))
    export.reason = operation.get("error", {}).get("message")
    export.eecu_seconds = metadata.get("batchEecuUsageSeconds")
    if operation.get("done") and export.state not in FAILED:
        export.state = "FAILED" if "error" in operation else DONE


def _refresh(client: Client, export: Export) -> None:
    try:
        if name := export.operation:
            _update(export, client.call(lambda: ee.data.getOperation(name)))
        else:
            find_by_name(client, export)
    except NotFound:
        if export.destination.kind == "asset" and assets.describe(client, export.address):
            export.state = DONE
            return
        export.state, export.reason = "FAILED", "Earth Engine has no record of it, which it keeps only for some days"
        if export.destination.kind != "asset":
            export.reason += f". Look for {export.destination.in_words(export.name, export.is_table)} first"


def follow(client: Client, exports: Sequence[Export], wait: bool) -> None:
    """Ask how each task stands, once or until all that were started have ended or one has failed."""
    waits, shown = client.waits(POLLING_GROWTH), 0.0
    with progress("Waiting for Earth Engine", len(exports) or 1) as advance:
        while True:
            for export in exports:
                if not export.ended:
                    _refresh(client, export)
            if not wait or all(e.ended or not e.operation for e in exports) or any(e.state in FAILED for e in exports):
                return
            done = sum(export.progress for export in exports)
            advance(done - shown)
            shown = done
            time.sleep(next(waits))


def cancel(client: Client, export: Export, wait: bool) -> None:
    """Stop a task unless it has ended. It may still succeed in the moment that this takes."""
    follow(client, [export], wait=False)
    if export.ended:
        return
    if name := export.operation:
        client.call(lambda: ee.data.cancelOperation(name))
        follow(client, [export], wait)
    else:
        export.state = "CANCELLED"
