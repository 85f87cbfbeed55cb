"""Rasters with no product metadata: which files make a scene, and which band is which."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath

import numpy as np

from features.errors import InputError
from features.notes import Note
from features.scenes import names
from features.scenes.files import Header, header
from features.scenes.scene import OWN_MASK, UNDATED, NotAScene, Source, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.survey import stored_sample
from features.sensors import SENTINEL_1
from features.sensors.registry import quality_bands

SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".vrt", ".dat", ".bsq", ".bil")
DATE_TAGS = ("ACQUISITION_DATE", "DATE_ACQUIRED", "ACQUISITION_TIME", "SENSING_TIME", "PRODUCT_START_TIME",
             "DATATAKE_1_DATATAKE_SENSING_START", "DATETIME", "DATE")  # fmt: skip
PREVIEW_WORDS = {"tci", "pvi", "preview", "thumb", "thumbnail", "quicklook", "browse", "visual"}
_EXAMPLE = 'scenes.bands = ["blue", "green", "red", "nir"]'
NAME_THE_BANDS = Note(f"Name them in the config, as in {_EXAMPLE}", f"请在配置中指定波段名，如 {_EXAMPLE}")


class UnnamedBands(NotAScene):
    """A raster that looks like imagery, but does not say which band is which."""


@dataclass
class Stack:
    """The layers of one file, or of sister files of one band each, by band name. `name` is a path, less any suffix."""

    name: PurePosixPath
    layers: dict[str, StoredBand] = field(default_factory=dict)
    named_by_user: bool = False

    @property
    def header(self) -> Header:
        return header(next(iter(self.layers.values())).source)

    @property
    def is_mask(self) -> bool:
        return self.layers.keys() <= quality_bands().keys()

    @property
    def hints(self) -> list[str]:
        """Texts that may name the satellite, the level or the orbit, nearest first."""
        keys = ("PRODUCT", "SPACECRAFT", "PLATFORM", "SENSOR", "SATELLITE", "LEVEL", "PASS", "ORBIT")
        tags = [value for key, value in self.header.tags.items() if any(word in key for word in keys)]
        return [" ".join([self.name.name, *tags]), *reversed(self.name.parts[:-1])]


def time_of(path: PurePosixPath, head: Header, settings: SceneSettings) -> datetime:
    """A raster's time: from its tags, else its name, else its folders unless the config gives a date."""
    tagged = next(filter(None, (names.time_in(head.tags.get(key, "")) for key in DATE_TAGS)), None)
    named = names.time_in(path.name)
    if tagged and not (named and named.date() == tagged.date()):
        return tagged
    if named:
        return named
    if settings.date:
        return UNDATED
    folders = ("/".join(path.parts[start:-1]) for start in reversed(range(len(path.parts) - 1)))
    return next(filter(None, map(names.time_in, folders)), UNDATED)


def _user_band(text: str) -> str:
    name = names.band_name(text) or text
    if not (name.isidentifier() and name.isascii()):
        raise InputError(f"scenes.bands has the name {text!r}. Use letters and digits, starting with a letter.")
    return name


def _user_indices(head: Header, settings: SceneSettings) -> dict[str, int]:
    """The bands of a multi-band file as the config names them, or nothing if the config does not fit the file."""
    count = len(head.dtypes)
    if isinstance(settings.bands, tuple):
        fits = len(settings.bands) in (count, count - (head.colours[-1] == "alpha"))
        pairs = [(name, index) for index, name in enumerate(settings.bands, 1) if fits and name not in ("", "-")]
    else:
        described = {text: index for index, text in enumerate(head.descriptions, 1)}
        pairs = [
            (name, where if isinstance(where, int) else described.get(where, 0))
            for name, where in (settings.bands or {}).items()
        ]
    indices = {_user_band(name): index for name, index in pairs}
    if len(indices) < len(pairs):
        raise InputError("scenes.bands names one band twice. Give each band its own name.")
    return indices if all(1 <= index <= count for index in indices.values()) else {}


def _is_transparency(layer: StoredBand) -> bool:
    return np.isin(stored_sample(layer), (0, 255, 65535)).mean() > 0.9


def _multi_band(path: PurePosixPath, source: Source, settings: SceneSettings) -> Stack:
    head = header(source)
    described = [(name, at) for at, text in enumerate(head.descriptions, 1) if (name := names.band_name(text))]
    indices = dict(described)
    by_user = {} if indices.keys() & set(SENTINEL_1.bands) else _user_indices(head, settings)
    if by_user:
        indices = by_user
    elif len(indices) < len(described):
        raise UnnamedBands(
            "several of its bands have one name. Save one file for each date", "有多个波段同名。请每个日期保存一个文件"
        )
    elif not indices:
        indices = {name: at for at, name in enumerate(head.colours, 1) if name in ("red", "green", "blue", "nir")}
        # GDAL calls the first three bands of any 8-bit file red, green and blue, and a fourth alpha.
        unexplained = len(head.colours) > len(indices) + head.colours.count("alpha")
        if "alpha" in head.colours and not unexplained:
            unexplained = not _is_transparency(StoredBand(source, head.colours.index("alpha") + 1))
        if unexplained:
            if all(head.descriptions) and not settings.bands:
                listed = ", ".join(map(str, head.descriptions[:4]))
                raise NotAScene(
                    f"its bands ({listed}) are not known. {NAME_THE_BANDS}",
                    f"无法识别其波段（{listed}）。{NAME_THE_BANDS.zh}",
                )
            en, zh = (
                ("do not match scenes.bands", "与 scenes.bands 不符")
                if settings.bands
                else ("have no names", "没有名称")
            )
            count = len(head.dtypes)
            raise UnnamedBands(
                f"its {count} bands {en}. {NAME_THE_BANDS}", f"其 {count} 个波段{zh}。{NAME_THE_BANDS.zh}"
            )
    layers = {name: StoredBand(source, index) for name, index in indices.items()}
    if "alpha" in head.colours and head.colours.index("alpha") + 1 not in indices.values():
        layers["alpha"] = StoredBand(source, head.colours.index("alpha") + 1)
    elif head.has_own_mask:
        layers["alpha"] = StoredBand(source, OWN_MASK)
    return Stack(path.with_suffix(""), layers, bool(by_user))


def _single_band(path: PurePosixPath, source: Source, settings: SceneSettings) -> Stack:
    endings = settings.bands.items() if isinstance(settings.bands, dict) else ()
    for name, ending in sorted(endings, key=lambda pair: -len(str(pair[1]))):
        if isinstance(ending, str):
            match = re.fullmatch(rf"(.*){re.escape(ending.lstrip('*'))}(\.\w+)?", path.name, re.IGNORECASE)
            if match:
                return Stack(path.parent / match[1].rstrip("_-. "), {_user_band(name): StoredBand(source)}, True)
    shared, band = names.split_band(path.stem)
    band = band or names.band_name(header(source).descriptions[0])
    if not band:
        raise NotAScene(
            "it has one band, with no band name: labels, a mask or an index",
            "只有一个波段且没有波段名，应为标签、掩膜或指数",
        )
    folder = path.parent.parent if re.fullmatch(r"R[126]0m", path.parent.name) else path.parent
    return Stack(folder / shared, {band: StoredBand(source)})


def read_stack(path: PurePosixPath, source: Source, settings: SceneSettings) -> Stack:
    """The named layers of one file."""
    if names.words_in(path.stem) & PREVIEW_WORDS:
        raise NotAScene("it is a preview", "是预览图")
    head = header(source)
    if head.crs is None:
        raise NotAScene(
            "it has no CRS. Georeference it, or terrain-correct it if it is radar",
            "没有坐标系。请先配准；雷达影像请先做地形校正",
        )
    stack = (_multi_band if len(head.dtypes) > 1 else _single_band)(path, source, settings)
    foreign = () if stack.named_by_user else quality_bands().keys() - quality_bands(source.name).keys()
    stack.layers = {name: band for name, band in stack.layers.items() if name not in foreign}
    if foreign and not stack.layers:
        raise NotAScene("it is a mask", "是掩膜文件")
    return stack


def merge_sisters(stacks: list[Stack]) -> list[Stack]:
    """Join the files that hold different bands of one scene. Of a band that comes at two sizes, the finer is kept."""
    groups: dict[PurePosixPath, list[Stack]] = defaultdict(list)
    for stack in stacks:
        name = stack.name
        groups[name.parent / re.sub(r"_[126]0m$", "", name.name)].append(stack)
    merged = []
    for name, group in groups.items():
        layers: dict[str, StoredBand] = {}
        if any(stack.named_by_user for stack in group):
            group = [stack for stack in group if stack.named_by_user or stack.is_mask]
        for stack in sorted(group, key=lambda stack: abs(stack.header.grid.affine.determinant)):
            layers |= {band: layer for band, layer in stack.layers.items() if band not in layers}
        merged.append(Stack(name, layers, any(stack.named_by_user for stack in group)))
    return merged
