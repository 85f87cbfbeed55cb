"""Finding the scenes in a folder, an archive or a single file."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path, PurePosixPath

from features.errors import InputError
from features.grid import Bounds, touches
from features.notes import Note
from features.scenes import archives, cubes, embeddings, identity, landsat, listing, names, rasters, safe
from features.scenes.assembly import masks_of, scene_of
from features.scenes.dating import date_stacks
from features.scenes.files import with_sidecars
from features.scenes.listing import Files
from features.scenes.masks import DatedMasks, is_cloud_mask
from features.scenes.scene import EXCLUDED, Found, NotAScene, Scene, Source, Spans, in_spans
from features.scenes.settings import SceneSettings
from features.scenes.stack import Stack, merge_sisters

OUTSIDE = Note("it lies outside the region", "位于制图范围之外")


class FolderSearch:
    """One search of a folder, an archive or a file. `found`, `cloud_masks` and `quality_bands` hold what it met.

    `asked` are the days that the user named, which date a stack of as many that nothing else dates.
    """

    def __init__(
        self, settings: SceneSettings, bounds: Bounds | None, spans: Spans | None, asked: Sequence[date] = ()
    ) -> None:
        self.settings, self.bounds, self.spans, self.asked = settings, bounds, spans, asked
        self.found = Found()
        self.cloud_masks: list[Source] = []
        self.quality_bands: DatedMasks = []
        self.side_files: list[tuple[str, Note]] = []
        self.other_days: set[str] = set()

    def run(self, root: Path, named_masks: list[Source]) -> None:
        root = Path(os.path.normpath(root.absolute()))
        if not root.exists():
            raise InputError(f"The imagery {root} does not exist. Give a folder of scenes, a file or a STAC address.")
        root = listing.meant_by(root)
        files = listing.list_files(root, lambda path: self._has_wanted_name(path.name) and not self._is_excluded(path))
        if root.is_file() and (match := landsat.METADATA.fullmatch(root.name)):
            sisters = (path for path in sorted(root.parent.iterdir()) if path.name[3:].startswith(match[1][3:]))
            endings = (*rasters.SUFFIXES, *listing.METADATA_ENDINGS)
            files = {PurePosixPath(p.name): Source.local(p) for p in sisters if p.name.lower().endswith(endings)}
        elif root.is_file() and not root.name.lower().endswith((*archives.SUFFIXES, ".xml")):
            # A file that the user names may be in any format that GDAL reads.
            self._rasters({PurePosixPath(root.parent.name, root.name): Source.local(root)})
            return
        self._products(listing.take_safe_products(files), safe.read_product)
        self._products(listing.take_landsat_products(files), landsat.read_product)
        masks = {os.path.normpath(source.path) for source in named_masks}
        self._rasters({
            path: source for path, source in files.items()
            if not path.name.lower().endswith(listing.METADATA_ENDINGS) and source.path not in masks
        })  # fmt: skip

    def _is_excluded(self, path: PurePosixPath, time: datetime | None = None) -> bool:
        excluded = self.settings.excludes(str(path), time.date() if time else None)
        if excluded:
            self._skip(path, EXCLUDED)
        return excluded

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
            if not self._has_wanted_name(path.name) or self._is_excluded(path, names.time_in(path.name)):
                continue
            try:
                for scene in read(path.name.removesuffix(".zip"), files):
                    if not touches(scene.grid, self.bounds):
                        self._skip(path, OUTSIDE)
                    elif self._is_wanted(scene.time):
                        self.found.scenes.append(scene)
            except NotAScene as skipped:
                self._skip(path, skipped.reason)

    def _stacks(self, files: Files) -> list[Stack]:
        stacks = []
        for path, source in files.items():
            if self._is_excluded(path):
                continue
            source = replace(with_sidecars(source), crs=self.settings.crs)
            try:
                if path.suffix.lower() in cubes.SUFFIXES:
                    stacks += cubes.read_stacks(path, source, self.settings)
                elif is_cloud_mask(path, source):
                    self.cloud_masks.append(source)
                else:
                    stacks += rasters.read_stacks(path, source, self.settings)
            except NotAScene as reason:
                self._pass_over(path, reason)
        return [stack for stack in merge_sisters(stacks) if not self._is_excluded(stack.shown)]

    def _sensor_overrules(self, stacks: list[Stack]) -> bool:
        """Whether scenes.sensor says what the rasters are. Where some are of that sensor already, it chooses those."""
        satellite = self.settings.sensor
        if not satellite or any(scene.sensor.name == identity.family(satellite) for scene in self.found.scenes):
            return False
        stated = ((stack, identity.as_stated(stack, satellite)) for stack in stacks)
        return not any(own and own == identity.by_own_signs(stack) for stack, own in stated)

    def _rasters(self, files: Files) -> None:
        stacks = self._stacks(files)
        date_stacks(stacks, self.settings, self.asked, self.found)
        overrules = self._sensor_overrules([stack for stack in stacks if stack.bands])
        uses = Counter(stack.shown.name for stack in stacks if stack.bands)
        for stack in stacks:
            path = stack.shown
            try:
                is_wanted = embeddings.are_embedding(stack.bands) or self._is_wanted(stack.time)
                if not is_wanted or self._is_excluded(path, stack.time):
                    continue
                if not touches(stack.header.grid, self.bounds):
                    raise NotAScene(OUTSIDE.en, OUTSIDE.zh)
                if stack.bands:
                    name = path.name if uses[path.name] == 1 else "/".join(path.parts[1:])
                    known = identity.identify(stack, self.settings.sensor, overrules)
                    self.found.scenes.append(scene_of(name, stack, known, self.settings))
                elif not stack.product or not stack.product.images:
                    self.quality_bands += [(stack.time.date(), mask) for mask in masks_of(stack, self.settings)]
            except NotAScene as reason:
                self._pass_over(path, reason)

    def _pass_over(self, path: PurePosixPath, skipped: NotAScene) -> None:
        reason = skipped.reason
        if isinstance(skipped, rasters.SideFile):
            self.side_files.append((path.name, reason))
            return
        self._skip(path, reason)
        if isinstance(skipped, rasters.UnnamedBands):
            self.found.note(f"{path.name} was not used: {reason}.", f"未使用 {path.name}：{reason.zh}。")
