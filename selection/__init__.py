"""Feature selection on plain tables. Names are imported on first use, since numba and scikit-learn load slowly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selection.curve import METHODS, Choice, choose_subset, overlap
    from selection.estimators import CFS, MultiSURF, RandomForestRFE, ReliefF

__all__ = ["CFS", "METHODS", "Choice", "MultiSURF", "RandomForestRFE", "ReliefF", "choose_subset", "overlap"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "curve" if name in ("METHODS", "Choice", "choose_subset", "overlap") else "estimators"
    return getattr(import_module(f"{__name__}.{module}"), name)
