"""A figure is drawn once. On the page its words are live text in both languages, and in its file they are outlines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from markupsafe import Markup, escape

from features.notes import Language, Note, in_language
from pipeline.maps.text import printable
from pipeline.report import font
from pipeline.report.wording import Words

INK, MUTED, RULE, ACCENT, ALERT = "#1c262d", "#5a6872", "#dde2e5", "#1d6a73", "#a8321c"
TEXT_SIZE, LINE_HEIGHT = 12, 15
MARGIN, STAMP_HEIGHT, STAMP_SIZE = 12, 24, 14
ANCHORS = {"start": 0, "middle": 0.5, "end": 1}


@dataclass(frozen=True)
class Label:
    """Words placed on a drawing. `y` is the baseline, and `turn` is in degrees clockwise about (x, y)."""

    x: float
    y: float
    words: Words
    size: float = TEXT_SIZE
    anchor: str = "start"
    colour: str = INK
    turn: float = 0

    def _placing(self) -> str:
        turned = f" rotate({self.turn:g})" if self.turn else ""
        return f"translate({self.x:.1f} {self.y:.1f}){turned}"

    def _text(self, text: str, more: str) -> str:
        return (
            f'<text transform="{self._placing()}" font-size="{self.size}" text-anchor="{self.anchor}" '
            f'fill="{self.colour}"{more}>{escape(text)}</text>'
        )

    def live(self) -> str:
        """The label as SVG text, in both languages."""
        if isinstance(self.words, Note):
            return self._text(self.words.en, ' class="en"') + self._text(self.words.zh, ' class="zh"')
        return self._text(self.words, "")

    def outlined(self, language: Language, used: set[int]) -> str:
        """The label as glyph outlines, which are added to `used`. A script that the font lacks stays text."""
        text = printable(in_language(self.words, language))
        glyphs, width = font.shape(text)
        if any(glyph == font.MISSING_GLYPH for glyph, _ in glyphs):
            return self._text(text, ' font-family="sans-serif"')
        used.update(glyph for glyph, _ in glyphs)
        scale, start = self.size / font.UNITS_PER_EM, round(-width * ANCHORS[self.anchor])
        uses = "".join(f'<use xlink:href="#g{glyph}" x="{start + x}"/>' for glyph, x in glyphs)
        return (
            f'<g aria-label="{escape(text)}" fill="{self.colour}" '
            f'transform="{self._placing()} scale({scale:g} {-scale:g})">{uses}</g>'
        )


def wrapped(words: Words, width: float, size: float = TEXT_SIZE) -> list[Words]:
    """The lines that `words` takes."""
    if isinstance(words, Note):
        en, zh = (font.wrap(text, size, width) for text in (words.en, words.zh))
        return [Note(*pair) for pair in zip_longest(en, zh, fillvalue="")]
    return list(font.wrap(words, size, width))


def widest(lines: Iterable[Words], size: float = TEXT_SIZE) -> float:
    """The width in pixels of the widest line, in either language."""
    texts = (text for line in lines for text in (in_language(line, "en"), in_language(line, "zh")))
    return max((font.width_of(text, size) for text in texts), default=0)


@dataclass
class Drawing:
    """SVG shapes, with labels above them. Sizes are in CSS pixels."""

    width: float
    height: float
    shapes: list[str] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def add(self, tag: str, **attributes: object) -> None:
        """Add an SVG element. An underscore in an attribute's name stands for a hyphen."""
        values = {key: f"{value:.5g}" if isinstance(value, float) else value for key, value in attributes.items()}
        written = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in values.items())
        self.shapes.append(f"<{tag}{written}/>")

    def box(self, x: float, y: float, width: float, height: float, fill: str, **style: object) -> None:
        """Add a rectangle."""
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **style)

    def line(self, points: Iterable[Sequence[float]], stroke: str, width: float = 1, **style: object) -> None:
        """Add a line through `points`."""
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        style = {"fill": "none", "stroke_linejoin": "round"} | style
        self.add("polyline", points=path, stroke=stroke, stroke_width=width, **style)

    def write(self, *labels: Label) -> None:
        """Add labels."""
        self.labels += labels

    def write_lines(self, x: float, y: float, lines: Sequence[Words], anchor: str = "start") -> None:
        """Add lines of words, the first on the baseline `y`."""
        self.labels += [Label(x, y + i * LINE_HEIGHT, line, anchor=anchor) for i, line in enumerate(lines)]

    def __html__(self) -> Markup:
        content = "".join([*self.shapes, *(label.live() for label in self.labels)])
        return Markup(f'<svg class="drawing" viewBox="0 0 {self.width:.0f} {self.height:.0f}">{content}</svg>')


def svg_file(
    panels: Sequence[Drawing], columns: int, language: Language, stamp: Note | None, legend: Drawing | None
) -> str:
    """Panels in rows, above their legend, as a file that needs no font."""
    width, height = max(panel.width for panel in panels) + MARGIN, max(panel.height for panel in panels) + MARGIN
    top = MARGIN + (STAMP_HEIGHT if stamp else 0)
    placed = [(MARGIN + i % columns * width, top + i // columns * height, panel) for i, panel in enumerate(panels)]
    if legend:
        placed.append((MARGIN, placed[-1][1] + height, legend))
    right = max(MARGIN + widest([stamp or ""], STAMP_SIZE), *(x + panel.width for x, _, panel in placed)) + MARGIN
    bottom = max(y + panel.height for _, y, panel in placed) + MARGIN
    used: set[int] = set()
    parts = [Label(MARGIN, MARGIN + 12, stamp, STAMP_SIZE, colour=ALERT).outlined(language, used)] if stamp else []
    for x, y, panel in placed:
        content = "".join([*panel.shapes, *(label.outlined(language, used) for label in panel.labels)])
        parts.append(f'<g transform="translate({x:.0f} {y:.0f})">{content}</g>')
    glyphs = "".join(f'<path id="g{glyph}" d="{font.outline(glyph)}"/>' for glyph in sorted(used))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{right:.0f}" height="{bottom:.0f}" viewBox="0 0 {right:.0f} {bottom:.0f}">\n'
        f'<defs>{glyphs}</defs>\n<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
