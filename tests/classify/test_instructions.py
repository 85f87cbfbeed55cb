import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="these are x86 processors")
@pytest.mark.parametrize(
    ("name", "features", "expected"),
    [("x86-64", "", "16 lanes in xmm"), ("haswell", "+avx2,+fma", "16 lanes in ymm")],
)
def test_numbas_settings_choose_the_kernels_instructions(name, features, expected):
    settings = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "tests.classify.instructions"]
    found = subprocess.run(command, env=settings, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert found.stdout.startswith(expected), found.stderr
