"""Give numba a place for compiled kernels when both the install and the user's home are read-only.

numba tries NUMBA_CACHE_DIR, the module's own folder and the user's cache folder, and raises if none can be written.
"""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path


def provide_kernel_cache() -> None:
    """Point NUMBA_CACHE_DIR at a temporary folder, if numba has nowhere else. Call it before a kernel is defined."""
    # A Windows user can always write to their local application data.
    if sys.platform == "win32":
        return
    in_home = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME", "~/.cache")
    usual = os.environ.get("NUMBA_CACHE_DIR"), f"{Path(__file__).parent}/__pycache__", f"{in_home}/numba"
    if any(_can_write(Path(os.path.expanduser(folder))) for folder in usual if folder):  # noqa: PTH111
        return
    os.environ["NUMBA_CACHE_DIR"] = str(_private_folder(os.getuid()))
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()


def _can_write(folder: Path) -> bool:
    """Whether a folder can be written to, or made."""
    folder = folder.absolute()
    nearest = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _private_folder(user: int) -> Path:
    """A folder that later runs find again. It holds code, so one that others could have written to is passed over."""
    folder = Path(tempfile.gettempdir(), f"cropmap-kernels-{user}")
    if not os.path.lexists(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == user and not found.st_mode & 0o077:
        return folder
    folder = Path(tempfile.mkdtemp(prefix="cropmap-kernels-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
