"""The named layers that may make one scene, and how those of several files are joined."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath

import numpy as np

from features.errors import InputError
from features.scenes import names
from features.scenes.clouds import MASK_BAND
from features.scenes.evidence import Basis
from features.scenes.files import Header, header
from features.scenes.scene import ALPHA, UNDATED, StoredBand
from features.scenes.survey import stored_sample
from features.sensors import SENTINEL_1, QualityBand
from features.sensors.products import Product
from features.sensors.registry import quality_bands

CLOUD_BAND = QualityBand(MASK_BAND)
_TELLING_TAGS = ("PRODUCT", "SPACECRAFT", "PLATFORM", "SENSOR", "SATELLITE", "LEVEL", "PASS", "ORBIT")


def mask_rules(product: Product | None = None) -> dict[str, QualityBand]:
    """Every band that is a mask and not a measurement, by its name. A product's own meaning of a name wins."""
    own = {rule.name: rule for rule in product.masks.values()} if product else {}
    return {**quality_bands(), names.DATA_MASK: ALPHA, names.CLOUD_MASK: CLOUD_BAND, **own}


@dataclass
class Stack:
    """The layers of one file, of one date in a file, or of sister files, by band name.

    `name` is a path, less any suffix. In a file of several dates, `label` is what the names of this date's bands share,
    and `position` is (which date, of how many). `rank` orders a product's versions of a band, the best first.
    """

    name: PurePosixPath
    layers: dict[str, StoredBand] = field(default_factory=dict)
    named_by_user: bool = False
    product: Product | None = None
    label: str = ""
    position: tuple[int, int] = (0, 1)
    rank: int = 0
    time: datetime = UNDATED
    date_basis: Basis = Basis.ASSUMED

    @property
    def header(self) -> Header:
        """The header of its first band, or of a mask if it has nothing else."""
        return header(self.layers[next(iter(self.bands or self.layers))].source)

    @property
    def masks(self) -> dict[str, QualityBand]:
        return {name: rule for name, rule in mask_rules(self.product).items() if name in self.layers}

    @property
    def bands(self) -> list[str]:
        masks = self.masks
        return [name for name in self.layers if name not in masks]

    @property
    def is_radar(self) -> bool:
        return bool(self.layers.keys() & set(SENTINEL_1.bands))

    @property
    def shown(self) -> PurePosixPath:
        """Its path as users see it: stack#2 is the second date in the file called stack."""
        which, count = self.position
        return self.name if count == 1 else self.name.with_name(f"{self.name.name}#{which + 1}")

    @property
    def hints(self) -> list[tuple[Basis, str]]:
        """Texts that may name the satellite, the level or the orbit, the strongest first."""
        tags = [value for key, value in self.header.tags.items() if any(word in key for word in _TELLING_TAGS)]
        folders = ((Basis.FOLDER, folder) for folder in reversed(self.name.parts[:-1]))
        return [(Basis.METADATA, " ".join([f"{self.label}_", *tags])), (Basis.NAME, self.name.name), *folders]


def _pixel_area(layer: StoredBand) -> float:
    return abs(header(layer.source).grid.affine.determinant)


def _refuse_rivals(band: str, kept: StoredBand, other: StoredBand) -> None:
    if not np.array_equal(stored_sample(kept), stored_sample(other)):
        one, two = (PurePosixPath(layer.source.name.replace("\\", "/")).name for layer in (kept, other))
        raise InputError(
            f"{one} and {two} both claim to be {band} of one scene, and their values differ. Leave one out, as in "
            f'scenes.exclude = ["{two}"].'
        )


def _joined(name: PurePosixPath, group: list[Stack]) -> Stack:
    if any(stack.named_by_user for stack in group):
        group = [stack for stack in group if stack.named_by_user or not stack.bands]
    claims = defaultdict(list)
    for stack in group:
        for band, layer in stack.layers.items():
            claims[band].append(((stack.rank, _pixel_area(layer)), layer))
    layers = {}
    for band, rivals in claims.items():
        best = min(merit for merit, _ in rivals)
        layers[band], *equals = (layer for merit, layer in rivals if merit == best)
        for other in equals if band != names.DATA_MASK else ():
            _refuse_rivals(band, layers[band], other)
    return replace(group[0], name=name, layers=layers, named_by_user=any(stack.named_by_user for stack in group))


def merge_sisters(stacks: list[Stack]) -> list[Stack]:
    """Join the files that hold different bands of one scene. Of a band that comes at two sizes, the finer is kept."""
    groups: dict[tuple, list[Stack]] = defaultdict(list)
    for stack in stacks:
        name = stack.name.parent / re.sub(r"_[126]0m$", "", stack.name.name)
        groups[name, stack.label, stack.position, stack.is_radar].append(stack)
    return [_joined(name, group) for (name, *_), group in groups.items()]
