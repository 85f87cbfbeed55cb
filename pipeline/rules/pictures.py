"""The images of a rule tree's report."""

import numpy as np
from odc.geo.geobox import GeoBox

from features.local.windows import Block
from pipeline.engines.base import RuleClassifier
from pipeline.maps.previews import RulePictures, preview_step
from pipeline.rules.assessment import RuleLayers, class_codes
from pipeline.rules.reference import Reference

CLOSE_UP_SIDE = 600


def rule_pictures(
    source: RuleLayers, classifier: RuleClassifier, preview: np.ndarray, reference: Reference | None
) -> RulePictures:
    """The whole map, given its `preview`, and one window of it with each of the rules' layers."""
    window = _close_up(source.grid, preview, len(classifier.plan.tree.classes), reference)
    return RulePictures(
        source.true_colour(None),
        preview,
        window,
        source.true_colour(window),
        class_codes(classifier(window)),
        reference.read(window) if reference else None,
        classifier.layers(window),
    )


def _close_up(grid: GeoBox, preview: np.ndarray, classes: int, reference: Reference | None) -> Block:
    """Of a few windows, on the reference if there is one, that where the map's classes are most mixed."""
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
    step = preview_step(grid)

    def variety(window: Block) -> float:
        codes = reference.read(window) if reference else preview[Block(*(n // step for n in window)).slices]
        return float(np.sqrt(np.bincount(codes.ravel(), minlength=classes + 1)[1 : classes + 1]).sum())

    return max(windows, key=variety)
