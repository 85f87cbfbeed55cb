"""How kernels are compiled.

None of them allocates, so they do without numba's reference counting, which is slow to run and to compile.
A helper is called from kernels only, and is cached as part of them. numba watches only a kernel's own file,
so after editing lanes.py or splits.py delete the __pycache__ here and in classify/kernels.
"""

from typing import Any

from numba import njit

from features.kernel_cache import provide_kernel_cache

provide_kernel_cache()


def _compiler(**options: Any) -> Any:
    shared: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    return njit(**(options | shared))


kernel = _compiler(cache=True)
helper = _compiler(no_cpython_wrapper=True)
inlined = _compiler(no_cpython_wrapper=True, forceinline=True)
# Free to add in any order, which lets a float sum use SIMD.
summing_helper = _compiler(no_cpython_wrapper=True, fastmath={"reassoc"})
