"""A rule file as the cropland mask of `run` or `predict`."""

from classify.rules.tree import RuleTree
from features.errors import InputError
from pipeline.cache import key_of
from pipeline.engines.base import Imagery
from pipeline.inputs.columns import listed
from pipeline.inputs.labels import label_key
from pipeline.maps.legend import OUTSIDE, UNOBSERVED
from pipeline.rules.files import read_rules
from pipeline.rules.scenes import SceneLayers

KEPT_BY_DEFAULT = ("cropland", "耕地")


def masked_by_rules(imagery: Imagery) -> Imagery:
    """The imagery with the mask that its config's rule file gives on its own scenes."""
    config = imagery.config
    file = read_rules(config.require("mask"))
    # Land that the rules could not see is kept, so that it counts as unobserved and not as masked.
    kept = [OUTSIDE, UNOBSERVED, *_kept_codes(file.tree, config.map.mask_classes)]
    layers = SceneLayers(file.tree, imagery)
    return imagery.masked_by(layers.classifier(layers.plan), kept, key_of(file.text, kept, layers.recipe))


def _kept_codes(tree: RuleTree, stated: tuple[str, ...]) -> list[int]:
    codes = {label_key(name): tree.code(name) for name in tree.classes}
    names = [label_key(name) for name in stated] or [name for name in KEPT_BY_DEFAULT if name in codes]
    if not names or not set(names) <= set(codes):
        raise InputError(
            f"mask: say which classes of {tree.source} to keep, as in --set map.mask_classes={tree.classes[-1]}. "
            f"It has {listed(tree.classes)}."
        )
    return [codes[name] for name in names]
