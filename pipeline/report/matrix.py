"""An error matrix, laid out for the page's `error_matrix` macro and drawn for its file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup

from features.notes import Note
from pipeline.report.drawing import ACCENT, ALERT, INK, LINE_HEIGHT, MUTED, RULE, Drawing, Label, widest, wrapped
from pipeline.report.page import Page
from pipeline.results import AccuracyFigures

MAP_CLASS, REFERENCE_CLASS = Note("Classified as", "分类结果"), Note("Reference class", "参考类别")
MOST_NAMED_COLUMNS, WIDEST_COLUMN_NAME = 10, 85
MOST_DRAWN = 60


@dataclass(frozen=True, eq=False)
class ErrorMatrix:
    """Counts by map class (rows) and reference class (columns), both in the order of `classes`.

    Other land that nobody sampled is a last row with no column.
    """

    classes: Sequence[str]
    counts: np.ndarray

    @classmethod
    def of(cls, classes: Sequence[str], matrix: object, unsampled: str | None = None) -> "ErrorMatrix":
        """The matrix of a square table of counts, without any class that is in no row or column."""
        counts = np.array(matrix)
        met = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1)).tolist()
        columns = met[:-1] if met and classes[met[-1]] == unsampled else met
        return cls([str(classes[i]) for i in met], counts[np.ix_(met, columns)])

    @classmethod
    def of_table(cls, counts: pd.DataFrame) -> "ErrorMatrix":
        """The matrix of a table whose rows and columns may name different classes."""
        classes = counts.index.union(counts.columns, sort=False)
        return cls.of(classes, counts.reindex(index=classes, columns=classes, fill_value=0))

    @property
    def columns(self) -> Sequence[str]:
        """The reference classes."""
        return self.classes[: self.counts.shape[1]]

    @property
    def is_numbered(self) -> bool:
        """Whether columns go by number, because their names would not fit."""
        return len(self.classes) > MOST_NAMED_COLUMNS or widest(self.classes) > WIDEST_COLUMN_NAME

    @property
    def shades(self) -> np.ndarray:
        """Each cell's opacity, from its share of the reference class, so that a rare class's errors show too."""
        return np.where(self.counts > 0, 0.06 + 0.36 * self.counts / np.maximum(self.counts.sum(axis=0), 1), 0)

    def cells(self) -> list[Markup]:
        """Each row's <td>s. A template would take long over the thousands that many classes make."""

        def cell(count: float, shade: float, right: bool) -> str:
            colour = f"{ACCENT if right else ALERT}{round(shade * 255):02x}"
            return f'<td style="background:{colour}">{count:,.0f}</td>' if count else "<td></td>"

        rows = enumerate(zip(self.counts.tolist(), self.shades.tolist(), strict=True))
        return [Markup("".join(map(cell, *row, (i == j for j in range(len(self.classes)))))) for i, row in rows]

    def draw(self) -> list[Drawing]:
        """One panel, or none for a matrix too large for any sheet of paper."""
        if not 0 < len(self.classes) <= MOST_DRAWN:
            return []
        numbered = self.is_numbered
        names = [wrapped(f"{i}  {name}" if numbered else name, 240) for i, name in enumerate(self.classes, 1)]
        heads = [str(i) for i in range(1, len(self.columns) + 1)] if numbered else self.columns
        left, top = widest(line for lines in names for line in lines) + 30, 42
        width = max(widest([*heads, f"{self.counts.max():,.0f}"]) + 10, 26)
        height = LINE_HEIGHT * max(map(len, names)) + 9
        right, bottom = left + width * len(heads), top + height * len(names)
        drawing = Drawing(right + 24 + 20 * (len(heads) == 1), bottom + 16)
        drawing.write(
            Label((left + right) / 2, 12, REFERENCE_CLASS, anchor="middle", colour=MUTED),
            Label(11, (top + bottom) / 2, MAP_CLASS, anchor="middle", colour=MUTED, turn=-90),
        )
        for i, lines in enumerate(names):
            y = top + i * height
            drawing.line([(22, y), (right, y)], RULE if i else INK, 0.7)
            drawing.write_lines(22, y + (height - LINE_HEIGHT * len(lines)) / 2 + 12, lines)
        drawing.write(
            *(Label(left + (i + 0.5) * width, top - 8, head, anchor="middle") for i, head in enumerate(heads))
        )
        shades = self.shades
        for i, j in np.argwhere(self.counts).tolist():
            x, y = left + j * width, top + i * height
            drawing.box(x, y, width, height, ACCENT if i == j else ALERT, fill_opacity=round(shades[i, j], 2))
            drawing.write(Label(x + width / 2, y + height / 2 + 4, f"{self.counts[i, j]:,.0f}", anchor="middle"))
        drawing.line([(22, bottom), (right, bottom)], INK, 0.7)
        return [drawing]


def save_matrix(page: Page, accuracy: AccuracyFigures, unsampled: str | None = None) -> ErrorMatrix:
    """Save the figure of an assessment's error matrix, and return the matrix for the template."""
    matrix = ErrorMatrix.of(accuracy.classes, accuracy.matrix, unsampled)
    page.figure("error-matrix", matrix.draw())
    return matrix
