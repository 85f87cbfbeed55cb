"""The files of a folder or an archive that may be imagery, and which of them make up each product."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from features.errors import InputError
from features.scenes import archives, cubes, landsat, rasters, safe
from features.scenes.scene import Source

Files = dict[PurePosixPath, Source]

METADATA_ENDINGS = (".xml", ".gml", "_mtl.txt", "_mtl.json")


def _walk(root: Path) -> Iterator[Path]:
    visited = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        is_our_output = "summary.json" in files and {"map.tif", "model.skops"} & set(files)
        if (real := here.resolve()) in visited or (is_our_output and here != root):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (here / name for name in sorted(files))


def _is_wanted(path: PurePosixPath, headers: set[str]) -> bool:
    """Whether a file may be imagery or metadata. `headers` are the ENVI headers that there are, in lower case."""
    name = path.name.lower()
    if name.startswith(".") or "__MACOSX" in path.parts:
        return False
    if name.endswith((*rasters.SUFFIXES, *cubes.SUFFIXES, *METADATA_ENDINGS)):
        return True
    stems = (path, path.with_suffix("")) if name.endswith(rasters.ENVI_SUFFIXES) else (path,)
    return any(f"{stem}.hdr".lower() in headers for stem in stems)


def _wanted_of(paths: list[PurePosixPath]) -> set[PurePosixPath]:
    headers = {str(path).lower() for path in paths if path.suffix.lower() == ".hdr"}
    return {path for path in paths if _is_wanted(path, headers)}


def list_files(root: Path, is_wanted: Callable[[PurePosixPath], bool]) -> Files:
    """Files by their path from the root's own name down. An archive that `is_wanted` counts as a folder."""
    paths = _walk(root) if root.is_dir() else [root]
    on_disk = {PurePosixPath(path.relative_to(root.parent).as_posix()): path for path in paths}
    wanted = _wanted_of(list(on_disk))
    files: Files = {}
    for shown, path in on_disk.items():
        is_archive = path.name.lower().endswith(archives.SUFFIXES) and not path.name.startswith(".")
        if not (is_wanted(shown) if is_archive else shown in wanted):
            continue
        if not path.exists():
            raise InputError(f"{path} is a link to a file that is not there. Mend the link, or remove it.")
        if is_archive:
            members = {shown / member: member for member in archives.members(path)}
            files |= {inner: Source.local(path, members[inner]) for inner in sorted(_wanted_of(list(members)))}
        else:
            files[shown] = Source.local(path)
    return files


def meant_by(path: Path) -> Path:
    """The imagery that a user means by naming its metadata: a SAFE or BEAM-DIMAP folder, or an ENVI file."""
    if safe.METADATA.fullmatch(path.name) or path.name == "manifest.safe":
        return path.parent
    suffixes = {".dim": (".data",), ".hdr": ("", ".img", *rasters.ENVI_SUFFIXES)}.get(path.suffix.lower(), ())
    return next((other for suffix in suffixes if (other := path.with_suffix(suffix)).exists()), path)


def take_safe_products(files: Files) -> dict[PurePosixPath, Files]:
    """Move the files of each Sentinel-2 product out of `files`."""
    roots = {path.parent for path in files if safe.METADATA.fullmatch(path.name)}
    roots |= {
        PurePosixPath(*path.parts[: path.parts.index("GRANULE")]) for path in files if "GRANULE" in path.parts[1:]
    }
    products: dict[PurePosixPath, Files] = defaultdict(dict)
    for path in list(files):
        for root in path.parents:
            if root in roots and (root == path.parent or path.parts[len(root.parts)] in ("GRANULE", "DATASTRIP")):
                if root != path.parent or path.suffix == ".xml":
                    products[root][path.relative_to(root)] = files.pop(path)
                break
    return products


def take_landsat_products(files: Files) -> dict[PurePosixPath, Files]:
    """Move the files of each Landsat product out of `files`."""

    def key(path: PurePosixPath) -> str:
        # Before 2012, band 7 of Landsat 7 began L72 and the other files L71.
        return path.name.upper().replace("L72", "L71", 1)

    by_folder = defaultdict(list)
    for path in files:
        by_folder[path.parent].append((key(path), path))
    products: dict[PurePosixPath, Files] = {}
    for path in sorted(files, key=lambda path: path.suffix.lower() != ".txt"):
        # Collection 1's surface reflectance comes with the MTL of the Level 1 that it was made from.
        match = landsat.METADATA.fullmatch(path.name)
        if (
            path in files
            and match
            and not any(name.startswith(f"{match[1].upper()}_SR_BAND") for name, _ in by_folder[path.parent])
        ):
            prefix = key(path)[: len(match[1]) + 1]
            own = [path, *(other for name, other in by_folder[path.parent] if name.startswith(prefix))]
            products[path.parent / match[1]] = {other: files.pop(other) for other in own if other in files}
    return products
