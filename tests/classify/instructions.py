"""Prints the vector width and the widest x86 registers that a kernel is compiled with, without running it."""

import re

from numba import njit

from classify.kernels.blocks import LANES
from classify.kernels.linear import _weighted_sums

if __name__ == "__main__":
    kernel = njit("f4[:, ::1](f4[:, ::1], f4[::1], f4[:, ::1])")(_weighted_sums.py_func)
    (assembly,) = kernel.inspect_asm().values()
    print(f"{LANES} lanes in {max(re.findall('%([xyz]mm)', assembly))} registers")
