"""Sensors, the recipe of features, and its evaluators. Names load on first use, so that importing this stays quick."""

from typing import Any

from features.kernel_cache import provide_kernel_cache

__all__ = ["glcm_texture"]

provide_kernel_cache()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from features.local.texture import glcm_texture

    return glcm_texture
