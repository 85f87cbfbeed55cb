"""The report of `cropmap rules`."""

from pathlib import Path

import numpy as np

from classify.rules.tree import RuleTree
from pipeline.maps.legend import Legend
from pipeline.maps.previews import RulePictures
from pipeline.report.matrix import save_matrix
from pipeline.report.overlays import class_overlay, photograph
from pipeline.report.page import Page
from pipeline.report.rule_tree import draw_tree, layer_pictures, score_weights
from pipeline.report.wording import hectare_decimals
from pipeline.results import RulesSummary

OVERVIEW_SIDE = 1200


def write_rules_report(folder: Path, summary: RulesSummary, tree: RuleTree, pictures: RulePictures) -> None:
    """Write report.html in `folder`, and its figures under figures/."""
    page, legend = Page(folder, summary), Legend.for_classes(summary.colours, summary.colours)
    page.figure("rule-tree", [draw_tree(tree, summary.colours)])
    step = -(-max(pictures.codes.shape) // OVERVIEW_SIDE)
    page.write(
        "rules.html",
        tree=tree,
        matrix=save_matrix(page, summary.accuracy) if summary.reference else None,
        decimals=hectare_decimals(summary.region_ha or 0),
        image=photograph(np.ascontiguousarray(pictures.true_colour[::step, ::step])),
        map=class_overlay(pictures.codes[::step, ::step], legend),
        window=pictures.window,
        close_image=photograph(pictures.close_true_colour),
        close_map=class_overlay(pictures.close_codes, legend),
        close_reference=None if pictures.close_reference is None else class_overlay(pictures.close_reference, legend),
        pictures=layer_pictures(tree, pictures.close_layers),
        weights=score_weights(tree),
    )
