"""Classifiers, their accuracy and area estimates. Names load on first use, so that importing this stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from features.kernel_cache import provide_kernel_cache

if TYPE_CHECKING:
    from classify.area import estimate_area
    from classify.registry import make_classifier

__all__ = ["estimate_area", "make_classifier"]

_HOMES = {"estimate_area": "classify.area", "make_classifier": "classify.registry"}

provide_kernel_cache()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
