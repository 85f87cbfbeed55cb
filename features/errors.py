"""The ways a job can fail that a user can act on. Each message names the cause and the remedy."""


class CropmapError(Exception):
    """A failure that is shown as one message, with no traceback."""

    exit_status = 1


class InputError(CropmapError, ValueError):
    """A file, row or setting is wrong."""

    exit_status = 2


class ServiceError(CropmapError):
    """A remote service could not be reached, or refused or failed the work."""


class NotEnoughImagery(CropmapError):
    """The season is under way and has too few clear scenes so far. Trying later may succeed."""

    exit_status = 3


class UnderWay(CropmapError):
    """A detached job is waiting for a task on Earth Engine. `cropmap status` carries it on."""

    exit_status = 3
