"""The report's one typeface, Noto Sans CJK SC, which travels with each page and figure."""

import re
from functools import cache, lru_cache

import uharfbuzz as hb
from noto_cjk_sans_otc import FONT_PATH

SIMPLIFIED_CHINESE_FACE = 2
UNITS_PER_EM = 1000
MISSING_GLYPH = 0
LICENCE_NAME_IDS = (13, 14)


@cache
def _font() -> hb.Font:
    return hb.Font(hb.Face(hb.Blob.from_file_path(str(FONT_PATH)), SIMPLIFIED_CHINESE_FACE))


@lru_cache(maxsize=4096)
def shape(text: str) -> tuple[tuple[tuple[int, int], ...], int]:
    """Each glyph with its distance from the start, and the whole width, in font units."""
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.language = "zh-hans"
    buffer.guess_segment_properties()
    hb.shape(_font(), buffer)
    glyphs, width = [], 0
    for info, position in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True):
        glyphs.append((info.codepoint, width + position.x_offset))
        width += position.x_advance
    return tuple(glyphs), width


def width_of(text: str, size: float) -> float:
    """The width in pixels of `text` at a font size."""
    return shape(text)[1] * size / UNITS_PER_EM


def wrap(text: str, size: float, width: float, most_lines: int = 3) -> list[str]:
    """The lines of `text`, broken after spaces and underscores where possible. An ellipsis ends what is too long."""
    lines = [""]
    for word in re.findall(r"[^ _]*[ _]|[^ _]+", text):
        for piece in [word] if width_of(word, size) <= width else word:
            if width_of((lines[-1] + piece).rstrip(), size) > width:
                if len(lines) == most_lines:
                    return [*lines[:-1], lines[-1][:-2] + "…"]
                lines.append("")
            lines[-1] += piece
    return lines


@cache
def outline(glyph: int) -> str:
    """SVG path data in font units, with y upwards."""
    steps: list[str] = []
    pen = hb.DrawFuncs()
    for letter, register in (
        ("M", pen.set_move_to_func),
        ("L", pen.set_line_to_func),
        ("C", pen.set_cubic_to_func),
        ("Z", pen.set_close_path_func),
    ):
        register(lambda *given, letter=letter: steps.append(letter + " ".join(f"{v:.0f}" for v in given[:-1])))
    _font().draw_glyph(glyph, pen, None)
    return "".join(steps)


def subset(text: str) -> bytes:
    """An OpenType file of the characters in `text` alone."""
    wanted = hb.SubsetInput()
    wanted.unicode_set.update(set(map(ord, set(text))))
    wanted.name_id_set.update(set(LICENCE_NAME_IDS))
    wanted.layout_feature_tag_set.clear()
    wanted.layout_feature_tag_set.add(int.from_bytes(b"kern"))
    wanted.flags = hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.DESUBROUTINIZE
    return hb.subset(_font().face, wanted).blob.data
