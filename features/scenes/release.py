"""Giving back the files, memory and disk space that reading scenes holds."""

from collections.abc import Iterator
from contextlib import contextmanager

from features.scenes import chunks, clouds, files


def release_scenes() -> None:
    """Close every idle dataset, forget headers and decoded tiles, and remove spill files.

    It is safe at any time and on any thread. A read that is under way elsewhere goes on, and reopens what it needs.
    """
    files.close_datasets()
    chunks.CACHE.clear()
    clouds.cloud_outlines.cache_clear()


@contextmanager
def reading_scenes() -> Iterator[None]:
    """A context, or a decorator, that releases the scenes however it ends. It may nest."""
    try:
        yield
    finally:
        release_scenes()
