"""Failures of the machine, as errors that name the remedy."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from features.errors import CropmapError, InputError


@contextmanager
def named_errors() -> Iterator[None]:
    """A context, or a decorator, in which a missing file, a full disk or a lack of memory is a `CropmapError`."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path and its permissions.") from error
    except MemoryError as error:
        raise CropmapError(
            "Memory ran out. Lower compute.threads or compute.block_size, and run again to go on."
        ) from error
    except OSError as error:
        if error.errno == errno.EROFS:
            raise InputError(f"{error.filename} is on a read-only disk. Choose another place for it.") from error
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise CropmapError(
            "The disk is full. Earlier results are whole. Free some space, and run again to go on."
        ) from error


def explain(error: Exception) -> tuple[str, int]:
    """The message and exit status for a failure."""
    if isinstance(error, CropmapError):
        return str(error), error.exit_status
    if os.environ.get("CROPMAP_DEBUG"):
        raise error
    return f"Unexpected {type(error).__name__}: {error}. Set CROPMAP_DEBUG=1 to see where it happened.", 1
