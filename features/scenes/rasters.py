"""Rasters with no product metadata: which band of a file is which, and of which date."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from features.errors import InputError
from features.notes import Note
from features.scenes import layers, names
from features.scenes.files import Header, header
from features.scenes.layers import Group
from features.scenes.scene import OWN_MASK, NotAScene, Source, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.stack import Stack, mask_rules
from features.scenes.survey import stored_sample
from features.sensors import SENTINEL_1
from features.sensors.definition import numbered
from features.sensors.products import Product, product_named

SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".vrt")
# These are rasters only if an ENVI header lies beside them, as a file with no suffix may be.
ENVI_SUFFIXES = (".dat", ".bsq", ".bil", ".bip", ".envi", ".raw", ".bin")
PREVIEW_WORDS = {"tci", "pvi", "preview", "thumb", "thumbnail", "quicklook", "browse", "visual"}
_EXAMPLE = 'scenes.bands = ["blue", "green", "red", "nir"]'
NAME_THE_BANDS = Note(f"Name them in the config, as in {_EXAMPLE}", f"请在配置中指定波段名，如 {_EXAMPLE}")
NO_CRS = (
    "it has no CRS. Give one in scenes.crs. If it has no coordinates at all, georeference it, or terrain-correct it",
    "没有坐标系。请用 scenes.crs 指定；若完全没有坐标，请先配准或做地形校正",
)


class UnnamedBands(NotAScene):
    """A raster that looks like imagery, but does not say which band is which."""


class SideFile(NotAScene):
    """A file that comes with a scene and is none of its bands, which needs no note."""

    def __init__(self) -> None:
        super().__init__("its name is that of a side file, such as angles or flags", "按名称判断是角度、标志等附属文件")


def bare(path: PurePosixPath) -> PurePosixPath:
    """A path less its suffix. The name of an ENVI file may have dots and no suffix."""
    return path if not re.fullmatch(r"\.(jp2|nc4|h5|[a-z]{2,4})", path.suffix, re.IGNORECASE) else path.with_suffix("")


def user_band(text: str) -> tuple[str, str]:
    """A name in scenes.bands as (its date, if it has one, and its band)."""
    if names.time_in(text) and (parsed := names.split_band(text))[1]:
        return parsed[0], parsed[1]
    name = names.band_name(text) or text
    if not (name.isidentifier() and name.isascii()):
        raise InputError(f"scenes.bands has the name {text!r}. Use letters and digits, starting with a letter.")
    return "", name


def user_groups(head: Header, settings: SceneSettings, may_repeat: bool) -> list[Group]:
    """The bands of a file as the config names them, or nothing if the config does not fit the file.

    A list that `may_repeat` names the bands of one date, in a file that holds several.
    """
    count = len(head.dtypes)
    if not isinstance(settings.bands, tuple):
        described = {text: index for index, text in enumerate(head.descriptions, 1)}
        pairs = [
            (user_band(name)[1], where if isinstance(where, int) else described.get(where, 0))
            for name, where in (settings.bands or {}).items()
        ]
        if len(dict(pairs)) < len(pairs):
            raise InputError("scenes.bands names one band twice. Give each band its own name.")
        return [("", dict(pairs))] if pairs and all(1 <= index <= count for _, index in pairs) else []
    listed = settings.bands
    fits = len(listed) in (count, count - (head.colours[-1] == "alpha"))
    if not fits and not (may_repeat and listed and count % len(listed) == 0):
        return []
    parsed = [("", None) if name in ("", "-") else user_band(name) for name in listed]
    groups = layers.group_by_date(parsed * (1 if fits else count // len(listed)))
    if len({frozenset(bands) for _, bands in groups}) > 1:
        raise InputError("scenes.bands names one band twice. Give each band its own name.")
    return groups


def _is_transparency(layer: StoredBand) -> bool:
    return np.isin(stored_sample(layer), (0, 1, 255, 65535)).mean() > 0.9


def _colour_bands(source: Source, settings: SceneSettings) -> dict[str, int]:
    head = header(source)
    indices = {name: at for at, name in enumerate(head.colours, 1) if name in ("red", "green", "blue", "nir")}
    # GDAL calls the first three bands of any 8-bit file red, green and blue, and a fourth alpha.
    unexplained = len(head.colours) > len(indices) + head.colours.count("alpha")
    if "alpha" in head.colours and not unexplained:
        unexplained = not _is_transparency(StoredBand(source, head.colours.index("alpha") + 1))
    if not unexplained:
        return indices
    if all(head.descriptions) and not settings.bands:
        listed = ", ".join(map(str, head.descriptions[:4]))
        raise NotAScene(
            f"its bands ({listed}) are not known. {NAME_THE_BANDS}", f"无法识别其波段（{listed}）。{NAME_THE_BANDS.zh}"
        )
    en, zh = ("do not match scenes.bands", "与 scenes.bands 不符") if settings.bands else ("have no names", "没有名称")
    count = len(head.dtypes)
    raise UnnamedBands(f"its {count} bands {en}. {NAME_THE_BANDS}", f"其 {count} 个波段{zh}。{NAME_THE_BANDS.zh}")


def _file_band(path: PurePosixPath, settings: SceneSettings) -> tuple[str, str | None, bool]:
    """What a band file shares with its sisters, its band, and whether the config named it."""
    endings = settings.bands.items() if isinstance(settings.bands, dict) else ()
    for name, ending in sorted(endings, key=lambda pair: -len(str(pair[1]))):
        if isinstance(ending, str):
            match = re.fullmatch(rf"(.*){re.escape(ending.lstrip('*'))}(\.\w+)?", path.name, re.IGNORECASE)
            if match:
                return match[1].rstrip("_-. "), user_band(name)[1], True
    return *names.split_band(bare(path).name), False


def _single_band(head: Header, named: str | None, by_user: bool, settings: SceneSettings) -> tuple[list[Group], bool]:
    label, described = layers.parse(head.descriptions[0])
    if not (named or described) and isinstance(settings.bands, tuple) and len(settings.bands) == 1:
        return user_groups(head, settings, False), True
    # Many tools call the only band of a file Band 1, and a role may be another name for the file's number.
    is_telling = described not in (None, "B1") and bool(numbered([str(described)])) == bool(numbered([str(named)]))
    band = described if not named or (is_telling and not by_user) else named
    if not band:
        raise NotAScene(
            "it has one band, with no band name: labels, a mask or an index",
            "只有一个波段且没有波段名，应为标签、掩膜或指数",
        )
    return [(label if names.time_in(label) else "", {band: 1})], by_user


def _multi_band(source: Source, named: str | None, by_user: bool, settings: SceneSettings) -> tuple[list[Group], bool]:
    head = header(source)
    count, texts = len(head.dtypes), [text or "" for text in head.descriptions]
    described = layers.group_by_date(map(layers.parse, texts))
    is_radar = any(bands.keys() & set(SENTINEL_1.bands) for _, bands in described)
    # "Band 1", "Band 2" and so on are what many tools write when they know nothing.
    is_blank = not described or all(re.fullmatch(rf"(?i)b(and)?[ _]?0*{at}", text) for at, text in enumerate(texts, 1))
    has_dates = isinstance(settings.dates, tuple) and len(described) != len(settings.dates)
    may_repeat = has_dates or (is_blank and not (head.colours[0] == "red" and count <= 4))
    if not is_radar and (groups := user_groups(head, settings, may_repeat)):
        return groups, True
    if named and is_blank:
        if count == 2 and _is_transparency(StoredBand(source, 2)):
            return [("", {named: 1, names.DATA_MASK: 2})], by_user
        if by_user or all(map(names.time_in, texts)) or (has_dates and count == len(settings.dates or ())):
            return [(text, {named: index}) for index, text in enumerate(texts, 1)], by_user
    return described or [("", _colour_bands(source, settings))], False


def _product_file(product: Product, path: PurePosixPath, source: Source, settings: SceneSettings) -> Stack:
    """One file of a product whose table says which of its files are bands and masks."""
    stem = bare(path).name
    folder = path.parent.parent if path.parent.name == "MASKS" else path.parent
    stack = Stack(folder / product.scene_name(stem), product=product)
    for pattern, rule in product.masks.items():
        if re.search(pattern, stem, re.IGNORECASE):
            return replace(stack, layers={rule.name: StoredBand(source)})
    ranks = [rank for rank, pattern in enumerate(product.images) if re.search(pattern, stem, re.IGNORECASE)]
    count = len(header(source).dtypes)
    order = next((order for order in product.band_orders if len(order) == count), (names.split_band(stem)[1],))
    if not ranks or not order[0]:
        raise SideFile
    stated = user_groups(header(source), settings, False) if count > 1 else []
    bands = stated[0][1] if stated else {band: index for index, band in enumerate(order, 1) if band and band != "-"}
    return replace(stack, layers={band: StoredBand(source, index) for band, index in bands.items()}, rank=ranks[0])


def _is_laid_out(product: Product, head: Header, stem: str) -> bool:
    """Whether a file is as its product is delivered, and not restacked under the same name."""
    count, is_image = len(head.dtypes), any(re.search(pattern, stem, re.IGNORECASE) for pattern in product.images)
    if is_image:
        return count in [*map(len, product.band_orders)] or (count == 1 and not product.band_orders)
    return bool(product.images) and (count <= 2 or any(re.search(p, stem, re.IGNORECASE) for p in product.masks))


def stacks_of(name: PurePosixPath, groups: list[tuple[str, dict[str, StoredBand]]], by_user: bool) -> list[Stack]:
    """A stack for each date of a file. Radar that shares a file with optical bands gets stacks of its own."""
    stacks = []
    for at, (label, bands) in enumerate(groups):
        stack = Stack(name, bands, by_user, product_named(f"{name.name} {label}"), label, (at, len(groups)))
        radar = {band: layer for band, layer in bands.items() if band in SENTINEL_1.bands}
        if radar and set(stack.bands) - radar.keys():
            stacks.append(replace(stack, name=name.with_name(f"{name.name} radar"), layers=radar))
            stack.layers = {band: layer for band, layer in bands.items() if band not in radar}
        stacks.append(stack)
    return stacks


def read_stacks(path: PurePosixPath, source: Source, settings: SceneSettings) -> list[Stack]:
    """The named layers of one file, date by date."""
    stem = bare(path).name
    if names.words_in(stem) & PREVIEW_WORDS:
        raise NotAScene("it is a preview", "是预览图")
    head = header(source)
    shared, named, by_user = _file_band(path, settings)
    count = len(head.dtypes)
    if count == 1 and not by_user and named and names.is_side_layer(f"{stem} {head.descriptions[0]}"):
        raise SideFile
    if head.crs is None or (source.crs and head.grid.affine.is_identity):
        raise NotAScene(*NO_CRS)
    product = product_named(stem)
    if product and not by_user and _is_laid_out(product, head, stem):
        return [_product_file(product, path, source, settings)]
    groups, by_user = (
        _single_band(head, named, by_user, settings) if count == 1 else _multi_band(source, named, by_user, settings)
    )
    taken = {index for _, indices in groups for index in indices.values()}
    alpha = head.colours.index("alpha") + 1 if "alpha" in head.colours else OWN_MASK
    has_alpha = alpha not in taken and (alpha != OWN_MASK or head.has_own_mask)
    common = {names.DATA_MASK: alpha} if has_alpha else {}
    # A file of one band, with or without a mask, is named after that band and has sisters.
    is_band_file = count == 1 or len(groups[0][1].keys() - mask_rules().keys()) <= 1
    folder = path.parent.parent if is_band_file and re.fullmatch(r"R[126]0m", path.parent.name) else path.parent
    stored = [(label, {b: StoredBand(source, at) for b, at in (common | own).items()}) for label, own in groups]
    return stacks_of(folder / (shared if is_band_file else stem), stored, by_user)
