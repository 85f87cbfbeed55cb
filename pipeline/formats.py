"""The version of each thing that users store. A release opens every version up to its own."""

from features.errors import InputError

CONFIG_VERSION = 1
# Version 2 has class weights and other land. Version 1 has neither, and needs no change to be read.
MODEL_VERSION = 2
RULES_VERSION = 1
RUN_FOLDER_VERSION = 1


def check_version(found: object, newest: int, name: object) -> None:
    if not isinstance(found, int) or isinstance(found, bool) or found < 1:
        raise InputError(f"{name} has no valid format version. It should be a whole number, {newest} at most.")
    if found > newest:
        raise InputError(
            f"{name} is in format version {found}, from a newer cropmap. This one reads up to version {newest}. "
            "Upgrade cropmap."
        )
