"""The report of `cropmap rules`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from features.local.windows import Block
from features.notes import Note
from pipeline.maps.legend import Legend
from pipeline.report.layers import class_layer, photograph
from pipeline.report.matrix import ErrorMatrix
from pipeline.report.page import Page
from pipeline.report.rule_tree import draw_tree, layer_pictures, score_weights
from pipeline.report.wording import hectare_decimals

if TYPE_CHECKING:
    from pipeline.rules.ground import Classifier, Ground, RuleMap
    from pipeline.rules.reference import Reference

CLOSE_UP_SIDE, OVERVIEW_SIDE = 600, 1200


def write_rules_report(
    folder: Path,
    summary: dict[str, Any],
    ground: "Ground",
    classifier: "Classifier",
    mapped: "RuleMap",
    reference: "Reference | None",
    notes: Sequence[Note],
) -> None:
    page, tree, colours = Page(folder, summary), classifier.plan.tree, summary["colours"]
    legend = Legend.for_classes(colours, colours)
    matrix = ErrorMatrix.of(summary["accuracy"]) if reference else None
    page.figure("rule-tree", [draw_tree(tree, colours)])
    page.figure("error-matrix", matrix.draw() if matrix else [])
    step = -(-max(mapped.preview.shape) // OVERVIEW_SIDE)
    window = _close_up(ground, mapped.preview, len(colours), reference)
    page.write(
        "rules.html",
        tree=tree,
        matrix=matrix,
        notes=notes,
        decimals=hectare_decimals(summary["region_ha"] or 0),
        image=photograph(np.ascontiguousarray(ground.true_colour(None)[::step, ::step])),
        map=class_layer(mapped.preview[::step, ::step], legend),
        window=window,
        close_image=photograph(ground.true_colour(window)),
        close_map=class_layer(classifier.classify(window), legend),
        close_reference=class_layer(reference.read(window), legend) if reference else None,
        pictures=layer_pictures(tree, classifier.layers(window)),
        weights=score_weights(tree),
    )


def _close_up(ground: "Ground", preview: np.ndarray, classes: int, reference: "Reference | None") -> Block:
    """Of a few windows, on the reference if there is one, that where the map's classes are most mixed."""
    grid = ground.grid
    height, width = min(CLOSE_UP_SIDE, grid.height), min(CLOSE_UP_SIDE, grid.width)
    places = reference.blocks if reference else [Block(0, 0, grid.height, grid.width)]
    places, shares = places[:: len(places) // 25 + 1], (0.5,) if reference else (0.5, 0.1, 0.3, 0.7, 0.9)
    windows = [
        Block(
            min(max(int(place.row + down * place.height - height / 2), 0), grid.height - height),
            min(max(int(place.column + across * place.width - width / 2), 0), grid.width - width),
            height,
            width,
        )
        for place in places
        for down in shares
        for across in shares
    ]
    step = -(-max(grid.shape) // max(preview.shape))

    def variety(window: Block) -> float:
        codes = reference.read(window) if reference else preview[Block(*(n // step for n in window)).slices]
        return float(np.sqrt(np.bincount(codes.ravel(), minlength=classes + 1)[1 : classes + 1]).sum())

    return max(windows, key=variety)
