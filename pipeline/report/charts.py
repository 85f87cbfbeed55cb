"""Two kinds of chart: small panels of lines, which stay legible with any number of classes, and bars."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.report.drawing import ACCENT, INK, LINE_HEIGHT, MUTED, RULE, Drawing, Label, widest, wrapped
from pipeline.report.wording import Words, number

TICK_SIZE = 11
MOST_DOTS = 14
FAINT = "#cdd4d9"
Values = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Axis:
    """A chart's axis: its range, and its ticks as (value, text)."""

    low: float
    high: float
    ticks: Sequence[tuple[float, Words]]
    title: Words = ""

    @classmethod
    def around(cls, values: Values, title: Words = "", whole: bool = False) -> "Axis":
        """An axis between round numbers either side of the finite `values`. `whole` keeps the ticks to integers."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
        step = round_step(max((high - low or abs(high) or 1) / 5, 1 if whole else 0))
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        decimals = max(0, -math.floor(math.log10(step)))
        ticks = [(i * step, number(i * step, decimals)) for i in range(first, last + 1)]
        return cls(first * step, last * step, ticks, title)

    def place(self, values: Values | float, start: float, end: float) -> np.ndarray:
        """Where `values` fall when the axis is drawn from `start` to `end`."""
        return start + (np.asarray(values, float) - self.low) / (self.high - self.low) * (end - start)


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20, … (or their tenths) that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


@dataclass(frozen=True, eq=False)
class Panel:
    """One line with a band or whiskers from `low` to `high`, before faint `others`, each as (x, y)."""

    title: Words
    x_axis: Axis
    y_axis: Axis
    x: Values
    y: Values
    colour: str = ACCENT
    low: Values = ()
    high: Values = ()
    whiskers: bool = False
    others: Sequence[tuple[Values, Values]] = ()
    marked_x: float | None = None
    hollow: Sequence[bool] = ()


def draw_panels(panels: Sequence[Panel], width: float = 250, height: float = 125) -> list[Drawing]:
    """A drawing of each panel, all with their plots at the same place. `height` is that of the plot alone."""
    titles = [wrapped(panel.title, width - 4) for panel in panels]
    top = 12 + LINE_HEIGHT * max(map(len, titles))
    left = widest((text for panel in panels for _, text in panel.y_axis.ticks), TICK_SIZE) + 24
    return [_draw(panel, title, width, left, top, top + height) for panel, title in zip(panels, titles, strict=True)]


def _draw(panel: Panel, title: list[Words], width: float, left: float, top: float, bottom: float) -> Drawing:
    x_axis, y_axis, right = panel.x_axis, panel.y_axis, width - 14
    drawing = Drawing(width, bottom + (38 if x_axis.title else 22))
    drawing.write_lines(0, top - LINE_HEIGHT * len(title) + 1, title)

    def points(x: Values, y: Values) -> np.ndarray:
        placed = np.column_stack([x_axis.place(x, left, right), y_axis.place(y, bottom, top)])
        return placed[np.isfinite(placed).all(axis=1)]

    for value, text in y_axis.ticks:
        y = float(y_axis.place(value, bottom, top))
        drawing.line([(left, y), (right, y)], RULE, 0.7)
        drawing.write(Label(left - 5, y + 4, text, TICK_SIZE, "end", MUTED))
    free = -math.inf
    for value, text in x_axis.ticks:
        x, half = float(x_axis.place(value, left, right)), widest([text], TICK_SIZE) / 2
        drawing.line([(x, bottom), (x, bottom + 4)], MUTED, 0.7)
        if x - half >= free:
            drawing.write(Label(min(x, width - half), bottom + 16, text, TICK_SIZE, "middle", MUTED))
            free = x + half + 5
    drawing.write(
        Label((left + right) / 2, bottom + 32, x_axis.title, TICK_SIZE, "middle", MUTED),
        Label(10, (top + bottom) / 2, y_axis.title, TICK_SIZE, "middle", MUTED, -90),
    )
    for other in panel.others:
        drawing.line(points(*other), FAINT)
    if len(panel.low):
        low, high = points(panel.x, panel.low), points(panel.x, panel.high)
        if panel.whiskers or len(low) == 1:
            for ends in zip(low, high, strict=True):
                drawing.line(ends, INK, 1.2)
        else:
            drawing.line([*low, *high[::-1]], "none", fill=panel.colour, fill_opacity=0.28)
    if panel.marked_x is not None:
        drawing.line(points([panel.marked_x] * 2, [y_axis.low, y_axis.high]), INK, stroke_dasharray="3 3")
    line, dark = points(panel.x, panel.y), darker(panel.colour)
    drawing.line(line, dark, 1.8)
    for i, (x, y) in enumerate(line if len(line) <= MOST_DOTS or panel.whiskers else ()):
        fill = "#fff" if panel.hollow and panel.hollow[i] else dark
        drawing.add("circle", cx=x, cy=y, r=3 if panel.whiskers else 2.2, fill=fill, stroke=dark, stroke_width=1.2)
    return drawing


def darker(colour: str) -> str:
    """A pale class colour, deepened until a thin line of it shows on white."""
    rgb = np.array(list(bytes.fromhex(colour[1:])))
    return "#" + bytes((rgb * min(1, 150 / max(rgb @ (0.3, 0.59, 0.11), 1))).astype(np.uint8)).hex()


class Bar(NamedTuple):
    """One bar of a chart. `text` stands at its end, and `interval` is drawn across it: dashed if it `is_judged`."""

    name: Words
    value: float
    text: Words
    colour: str = ACCENT
    interval: tuple[float, float] | None = None
    is_judged: bool = False


def draw_bars(bars: Sequence[Bar], title: Words, length: float = 300) -> Drawing:
    """A chart of horizontal bars, whose axis is `length` pixels long."""
    names = [wrapped(bar.name, 220) for bar in bars]
    axis = Axis.around([0, *(value for bar in bars for value in (bar.value, *(bar.interval or ())))], title)
    left = widest(line for lines in names for line in lines) + 10
    heights = [LINE_HEIGHT * len(lines) + 7 for lines in names]
    bottom = sum(heights) + 4
    drawing = Drawing(left + length + widest((bar.text for bar in bars), TICK_SIZE) + 14, bottom + 38)

    def at(value: float) -> float:
        return float(axis.place(value, left, left + length))

    for value, text in axis.ticks:
        drawing.line([(at(value), 0), (at(value), bottom)], RULE, 0.7)
        drawing.write(Label(at(value), bottom + 15, text, TICK_SIZE, "middle", MUTED))
    drawing.write(Label(left + length / 2, bottom + 32, title, TICK_SIZE, "middle", MUTED))
    top = 2.0
    for bar, lines, height in zip(bars, names, heights, strict=True):
        middle, (start, end) = top + height / 2, sorted((at(0), at(bar.value)))
        drawing.write_lines(left - 8, top + 15, lines, "end")
        drawing.box(start, middle - 7, end - start, 14, bar.colour)
        if bar.interval:
            low, end = map(at, bar.interval)
            drawing.line(
                [(low, middle), (end, middle)], INK, 1.2, **({"stroke_dasharray": "2 2"} if bar.is_judged else {})
            )
            for x in (low, end):
                drawing.line([(x, middle - 4), (x, middle + 4)], INK, 1.2)
        drawing.write(Label(end + 6, middle + 4, bar.text, TICK_SIZE, colour=MUTED))
        top += height
    return drawing
