"""A simulated county to try the product on. It is written as ordinary files, and then mapped like any others."""

import logging
from collections.abc import Mapping
from typing import Any

from features.errors import InputError
from pipeline.cache import key_of
from pipeline.config.schema import Config
from pipeline.demo.county import CLOUD_SHARES, write_county
from pipeline.runfolder import open_run_folder

log = logging.getLogger(__name__)


def with_simulated_county(config: Config, flags: Mapping[str, Any]) -> Config:
    """Write the county under the output folder, unless it is there already, and point the config at it."""
    if any(map(flags.get, ("imagery", "samples", "boundary"))):
        raise InputError("--demo simulates its own imagery and samples. Leave it out to map yours.")
    folder, key = config.require("out") / "simulated-input", key_of()
    with open_run_folder(folder, "demo") as county:
        if not county.holds(key):
            log.info("Simulating a small county in %s", folder)
            write_county(county.staging)
            county.publish(key)
    simulated = {"imagery": str(folder / "scenes"), "samples": str(folder / "samples.csv"), "label": "class"}
    when = {"dates": tuple(map(str, CLOUD_SHARES)), "season": None}
    return config.model_copy(
        update=simulated | when | {"boundary": None, "title": "Simulated county", "simulated": True}
    )
