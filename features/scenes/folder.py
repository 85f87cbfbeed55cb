"""Finding the scenes in a folder, an archive or a single file."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath

from features.errors import InputError
from features.grid import Bounds, touches
from features.notes import Note
from features.scenes import archives, embeddings, landsat, names, rasters, safe
from features.scenes.calibration import scene_of
from features.scenes.files import with_sidecars
from features.scenes.masks import is_cloud_mask
from features.scenes.offsets import checked_product, refuse_forgotten_offset
from features.scenes.scene import Found, NotAScene, Scene, Source, Spans, in_spans
from features.scenes.settings import SceneSettings

Files = dict[PurePosixPath, Source]
OUTSIDE = Note("it lies outside the region", "位于制图范围之外")

_RELEVANT = (*rasters.SUFFIXES, ".xml", ".gml", "_mtl.txt", "_mtl.json")
_HEADED = (".dat", ".bsq", ".bil")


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


def _wanted(path: PurePosixPath) -> bool:
    return path.name.lower().endswith(_RELEVANT) and not path.name.startswith(".") and "__MACOSX" not in path.parts


def _list_files(root: Path, is_wanted: Callable[[str], bool]) -> Files:
    """Files by their path from the root's own name down. An archive counts as a folder."""
    files: Files = {}
    for path in _walk(root) if root.is_dir() else [root]:
        shown = PurePosixPath(path.relative_to(root.parent).as_posix())
        is_archive = path.name.lower().endswith(archives.SUFFIXES) and not path.name.startswith(".")
        if (is_archive or _wanted(shown)) and not path.exists():
            raise InputError(f"{path} is a link to a file that is not there. Mend the link, or remove it.")
        if is_archive and not is_wanted(path.name):
            continue
        if is_archive:
            members = [member for member in archives.members(path) if _wanted(shown / member)]
            files |= {shown / member: Source.local(path, member) for member in members}
        elif _wanted(shown):
            headers = (path.with_suffix(".hdr"), path.with_name(f"{path.name}.hdr"))
            if path.suffix.lower() not in _HEADED or any(map(Path.exists, headers)):
                files[shown] = Source.local(path)
    return files


def _take_safe_products(files: Files) -> dict[PurePosixPath, Files]:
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


def _take_landsat_products(files: Files) -> dict[PurePosixPath, Files]:
    def key(path: PurePosixPath) -> str:
        # Before 2012, band 7 of Landsat 7 began L72 and the other files L71.
        return path.name.upper().replace("L72", "L71", 1)

    by_folder = defaultdict(list)
    for path in files:
        by_folder[path.parent].append((key(path), path))
    products: dict[PurePosixPath, Files] = {}
    for path in sorted(files, key=lambda path: path.suffix.lower() != ".txt"):
        if path in files and (match := landsat.METADATA.fullmatch(path.name)):
            prefix = key(path)[: len(match[1]) + 1]
            own = [path, *(other for name, other in by_folder[path.parent] if name.startswith(prefix))]
            products[path.parent / match[1]] = {other: files.pop(other) for other in own if other in files}
    return products


class FolderSearch:
    """One search of a folder, an archive or a file. `found` and `cloud_masks` hold what it met."""

    def __init__(self, settings: SceneSettings, bounds: Bounds | None, spans: Spans | None) -> None:
        self.settings, self.bounds, self.spans = settings, bounds, spans
        self.found = Found()
        self.cloud_masks: list[Source] = []
        self.other_days: set[str] = set()

    def run(self, root: Path, named_masks: list[Source]) -> None:
        root = Path(os.path.normpath(root.absolute()))
        if not root.exists():
            raise InputError(f"The imagery {root} does not exist. Give a folder of scenes, a file or a STAC address.")
        if safe.METADATA.fullmatch(root.name) or root.name == "manifest.safe":
            root = root.parent
        files = _list_files(root, self._has_wanted_name)
        if root.is_file() and (match := landsat.METADATA.fullmatch(root.name)):
            sisters = (path for path in sorted(root.parent.iterdir()) if path.name[3:].startswith(match[1][3:]))
            files = {PurePosixPath(path.name): Source.local(path) for path in sisters}
        elif root.is_file() and not root.name.lower().endswith((*archives.SUFFIXES, ".xml")):
            # A file that the user names may be in any format that GDAL reads.
            self._rasters({PurePosixPath(root.parent.name, root.name): Source.local(root)})
            return
        self._products(_take_safe_products(files), safe.read_product)
        self._products(_take_landsat_products(files), landsat.read_product)
        masks = {os.path.normpath(source.path) for source in named_masks}
        self._rasters({
            path: source for path, source in files.items()
            if path.suffix.lower() in rasters.SUFFIXES and source.path not in masks
        })  # fmt: skip

    def _skip(self, path: PurePosixPath, reason: Note) -> None:
        self.found.skipped.append(("/".join(path.parts[1:]) or path.name, reason))

    def _is_wanted(self, time: datetime | None) -> bool:
        if time and not in_spans(time, self.spans):
            self.other_days.add(str(time.date()))
            return False
        return True

    def _has_wanted_name(self, name: str) -> bool:
        """Whether the date in a product's name is wanted, which spares opening those of other dates."""
        return not re.match(r"S2._MSIL|L[CETO]\d", name) or self._is_wanted(names.time_in(name))

    def _products(self, products: dict[PurePosixPath, Files], read: Callable[[str, Files], list[Scene]]) -> None:
        for path, files in sorted(products.items()):
            if not self._has_wanted_name(path.name):
                continue
            try:
                for scene in read(path.name.removesuffix(".zip"), files):
                    if not touches(scene.grid, self.bounds):
                        self._skip(path, OUTSIDE)
                    elif self._is_wanted(scene.time):
                        self.found.scenes.append(checked_product(scene, self.settings.offset))
            except NotAScene as skipped:
                self._skip(path, skipped.reason)

    def _rasters(self, files: Files) -> None:
        stacks = []
        for path, source in zip(files, map(with_sidecars, files.values()), strict=True):
            try:
                if is_cloud_mask(path, source):
                    self.cloud_masks.append(source)
                else:
                    stacks.append(rasters.read_stack(path, source, self.settings))
            except NotAScene as reason:
                self._pass_over(path, reason)
        scenes = []
        for stack in rasters.merge_sisters(stacks):
            time = rasters.time_of(stack.name, stack.header, self.settings)
            if is_annual := embeddings.are_embedding(stack.layers):
                time = embeddings.year_in(stack.name, self.settings) or time
            try:
                if not (is_annual or self._is_wanted(time)):
                    continue
                if not touches(stack.header.grid, self.bounds):
                    raise NotAScene(OUTSIDE.en, OUTSIDE.zh)
                if stack.is_mask:
                    self.cloud_masks.extend(layer.source for layer in stack.layers.values())
                else:
                    scenes.append(scene_of(stack, time, self.settings))
            except NotAScene as reason:
                self._pass_over(stack.name, reason)
        if self.settings.offset is None:
            refuse_forgotten_offset(scenes)
        uses = Counter(PurePosixPath(scene.id).name for scene in scenes)
        for scene in scenes:
            path = PurePosixPath(scene.id)
            self.found.scenes.append(replace(scene, id=path.name if uses[path.name] == 1 else "/".join(path.parts[1:])))

    def _pass_over(self, path: PurePosixPath, skipped: NotAScene) -> None:
        reason = skipped.reason
        self._skip(path, reason)
        if isinstance(skipped, rasters.UnnamedBands):
            self.found.note(f"{path.name} was not used: {reason}.", f"未使用 {path.name}：{reason.zh}。")
