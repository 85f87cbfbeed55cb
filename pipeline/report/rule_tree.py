"""A rule tree as a drawing, and its layers as pictures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from classify.rules.tree import BASE, RuleTree, weight_name
from features.formula import Call, Node, names_in
from features.notes import Note
from pipeline.report.drawing import INK, LINE_HEIGHT, MUTED, RULE, TEXT_SIZE, Drawing, Label, wrapped
from pipeline.report.font import wrap
from pipeline.report.overlays import photograph

QUESTION_WIDTH, CLASS_WIDTH, ARROW, GAP, PADDING = 640, 150, 56, 30, 9
SMALL, INDENT, MOST_DETAILS, MOST_FOLLOWED = 10.5, 12, 18, 6
PICTURE_SIDE = 320
WASH = "#f3f5f6"


@dataclass(frozen=True)
class LayerPicture:
    """A layer in grey. `span` is the values drawn black and white, or None for a condition, true on `share`."""

    name: str
    formula: str | Note
    image: str
    span: tuple[float, float] | None
    share: float


def with_numbers(expression: str, tree: RuleTree) -> str:
    """A formula on one line, with each threshold's value in place of its name."""
    text = " ".join(expression.split())
    return re.sub(r"\b\w+\b(?!\s*(\(|=[^=]))", lambda word: _number(word[0], tree), text)


def _number(name: str, tree: RuleTree) -> str:
    return f"{tree.values[name]:.10g}" if name in tree.file.thresholds else name


def _definitions(tree: RuleTree, node: Node, shown: set[str], depth: int = 1) -> Iterator[tuple[int, str]]:
    """Indented lines that define the layers behind a condition. A score with many clues is not followed further."""
    for name in names_in(node):
        if name in shown or name not in tree.layers or depth > MOST_FOLLOWED:
            continue
        shown.add(name)
        behind = tree.layers[name]
        if name in tree.file.scores:
            weights = {clue: row[name] for clue, row in score_weights(tree).items() if name in row}
            text = f"{weights.pop(BASE, 0):g}" + "".join(f" {w:+g} × {clue}" for clue, w in weights.items())
            behind = Call("add", tuple(weights) if len(weights) <= MOST_FOLLOWED else ())
        else:
            text = with_numbers(tree.file.layers[name], tree)
        lines = wrap(f"{name} = {text}", SMALL, QUESTION_WIDTH - 2 * PADDING - INDENT * (depth + 2))
        yield from ((INDENT * (depth + 2 * bool(row)), line) for row, line in enumerate(lines))
        yield from _definitions(tree, behind, shown, depth + 1)


def draw_tree(tree: RuleTree, colours: dict[str, str]) -> Drawing:
    """The tree as a flow chart. Each rule is a question: yes leads right to its class, and no down to the next."""
    drawing, top = Drawing(QUESTION_WIDTH + ARROW + CLASS_WIDTH + 2, 0), 1.0

    def arrow(x: float, y: float, across: float, down: float) -> None:
        dx, dy, end = 5 * bool(across), 5 * bool(down), (x + across, y + down)
        drawing.line([(x, y), end], MUTED)
        drawing.line([(end[0] - dx - dy, end[1] - dy - dx), end, (end[0] - dx + dy, end[1] - dy + dx)], MUTED)

    def leaf(x: float, middle: float, name: str) -> None:
        lines = wrapped(name, CLASS_WIDTH - 44)
        height = len(lines) * LINE_HEIGHT + 14
        drawing.box(x, middle - height / 2, CLASS_WIDTH, height, "#fff", stroke=INK, rx=14)
        drawing.box(x + 12, middle - 7, 14, 14, colours[name], rx=2)
        drawing.write_lines(x + 34, middle - height / 2 + 18.5, lines)

    shown: set[str] = set()
    for rule, condition in zip(tree.file.rules, tree.conditions, strict=True):
        question = with_numbers(rule.when, tree)
        lines = wrap(f"{rule.name}: {question}" if rule.name else question, TEXT_SIZE, QUESTION_WIDTH - 2 * PADDING, 6)
        details = list(_definitions(tree, condition, shown))[:MOST_DETAILS]
        height = (len(lines) + len(details)) * LINE_HEIGHT + 2 * PADDING
        middle = top + height / 2
        drawing.box(1, top, QUESTION_WIDTH, height, WASH, stroke=RULE, rx=3)
        drawing.write_lines(1 + PADDING, top + PADDING + 11.5, lines)
        for row, (indent, line) in enumerate(details, len(lines)):
            drawing.write(
                Label(1 + PADDING + indent, top + PADDING + 12 + row * LINE_HEIGHT, line, SMALL, colour=MUTED)
            )
        arrow(1 + QUESTION_WIDTH, middle, ARROW, 0)
        arrow(CLASS_WIDTH / 2, top + height, 0, GAP)
        drawing.write(
            Label(QUESTION_WIDTH + ARROW / 2, middle - 6, Note("yes", "是"), 11, "middle", MUTED),
            Label(CLASS_WIDTH / 2 + 9, top + height + GAP / 2 + 3, Note("no", "否"), 11, colour=MUTED),
        )
        leaf(1 + QUESTION_WIDTH + ARROW, middle, rule.assigns)
        top += height + GAP
    last = len(wrapped(tree.file.otherwise, CLASS_WIDTH - 44)) * LINE_HEIGHT + 14
    leaf(1, top + last / 2, tree.file.otherwise)
    drawing.height = top + last + 2
    return drawing


def layer_pictures(tree: RuleTree, images: dict[str, np.ndarray]) -> list[LayerPicture]:
    """A picture of each layer in the file's order, with each score just before the first layer that reads it."""
    order: list[str] = []
    for name in tree.file.layers:
        order += [*(used for used in names_in(tree.layers[name]) if used in tree.file.scores), name]
    return [_picture(tree, name, images[name]) for name in dict.fromkeys([*order, *tree.file.scores])]


def _picture(tree: RuleTree, name: str, image: np.ndarray) -> LayerPicture:
    step = -(-max(image.shape) // PICTURE_SIDE)
    image = image[::step, ::step]
    seen = image[np.isfinite(image)]
    is_condition = bool(((seen == 0) | (seen == 1)).all())
    low, high = (0, 1) if is_condition else np.percentile(seen, (1, 99)).tolist()
    if low == high:
        low, high = float(seen.min()), float(seen.max())
    grey = np.nan_to_num((image.astype(float) - low) / (high - low or 1), nan=0.5).clip(0, 1)
    formula = with_numbers(tree.file.layers[name], tree) if name in tree.file.layers else Note("A score", "得分")
    picture = photograph((grey * 255).astype(np.uint8), lossless=is_condition)
    return LayerPicture(
        name, formula, picture, None if is_condition else (low, high), float(seen.sum() / max(seen.size, 1))
    )


def score_weights(tree: RuleTree) -> dict[str, dict[str, float]]:
    """For the base and each clue that has any weight, its weight in each score that lists it."""
    rows: dict[str, dict[str, float]] = {}
    for name, score in tree.file.scores.items():
        for clue in (BASE, *score.weights):
            if weight := tree.values[weight_name(name, clue)]:
                rows.setdefault(clue, {})[name] = weight
    return rows
