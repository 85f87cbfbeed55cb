"""The classifiers by name, each with all that the rest of the product needs to know of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from features.errors import InputError
from features.notes import Note


@dataclass(frozen=True)
class ClassifierType:
    """A kind of classifier. Its code is named by address, so that it is imported only when it is asked for."""

    title: Note | str
    address: str
    """Its scikit-learn class, as "module:Class"."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What sets it apart from others of that class."""
    selector: str | None = "rf-rfe"
    """What chooses its features by default. None for a classifier that weighs or pools them itself."""
    features: Mapping[str, Any] = field(default_factory=dict)
    """Its own defaults for the [features] table."""
    smoothed: bool = False
    """Whether its map is smoothed by default, at a strength chosen by validation."""
    reads_patches: bool = False
    """Whether it takes a square of `patch_size` pixels around each pixel."""
    stands_for: tuple[str, str] | None = None
    """A selector and a classifier that a run uses in its place, so that the selection can be reported."""


_NETWORK = "classify.neural.network:NetworkClassifier"
_LVQ = "classify.neural.lvq:LVQClassifier"

CLASSIFIERS = {
    "rf": ClassifierType(Note("Random forest", "随机森林"), "classify.forest:ForestClassifier"),
    "svm": ClassifierType(Note("Support vector machine", "支持向量机"), "classify.svm:SVMClassifier"),
    "mdc": ClassifierType(Note("Minimum distance", "最小距离"), "classify.distance:MinimumDistanceClassifier"),
    "ml": ClassifierType(Note("Maximum likelihood", "最大似然"), "classify.gaussian:GaussianClassifier"),
    "bp": ClassifierType(Note("BP network", "BP 神经网络"), _NETWORK, {"optimiser": None}),
    "ga-bp": ClassifierType(Note("GA-BP network", "GA-BP 神经网络"), _NETWORK, {"optimiser": "ga"}),
    "pso-bp": ClassifierType(Note("PSO-BP network", "PSO-BP 神经网络"), _NETWORK, {"optimiser": "pso"}),
    "ga-pso-bp": ClassifierType(Note("GA-PSO-BP network", "GA-PSO-BP 神经网络"), _NETWORK, {"optimiser": "ga-pso"}),
    "abc-ann": ClassifierType(Note("Bee-colony network", "人工蜂群神经网络"), _NETWORK, {"optimiser": "abc"}),
    "lvq": ClassifierType("LVQ", _LVQ, {"optimiser": None}),
    "ga-lvq": ClassifierType("GA-LVQ", _LVQ, {"optimiser": "ga"}),
    "svm-tree": ClassifierType(Note("SVM tree", "SVM 决策树"), "classify.svm_tree:SVMTreeClassifier"),
    "alexnet": ClassifierType(
        "AlexNet", "classify.neural.alexnet:AlexNetClassifier", selector=None, reads_patches=True
    ),
    "paper": ClassifierType(
        Note("RF-RFE and random forest", "RF-RFE 加随机森林"),
        "classify.paper:PaperClassifier",
        stands_for=("rf-rfe", "rf"),
    ),
    "auto": ClassifierType(
        Note("Ensemble", "集成模型"),
        "classify.ensemble:AutoClassifier",
        selector=None,
        # Its smoothing does the work of textures, and its kernel model finds the season's shape for itself.
        features={"textures": (), "season_shape": False},
        smoothed=True,
    ),
}
DEFAULT_CLASSIFIER = "auto"


def classifier_type(name: str) -> ClassifierType:
    """The entry of `CLASSIFIERS`, or an InputError that lists them."""
    if name not in CLASSIFIERS:
        raise InputError(f"There is no classifier named {name!r}. Choose from {', '.join(CLASSIFIERS)}.")
    return CLASSIFIERS[name]


def load_class(address: str) -> Any:
    """The class at a "module:Class" address of `CLASSIFIERS`."""
    module, name = address.split(":")
    return getattr(import_module(module), name)


def make_classifier(name: str, seed: int = 0, **params: Any) -> Any:
    """An unfitted scikit-learn classifier whose `fit(X, y, groups=None)` repeats under `seed`.

    `name` is a key of `CLASSIFIERS`, and `params` override the settings of its class.

    >>> make_classifier("mdc").fit([[0.0], [1.0]], ["water", "wheat"]).predict([[0.9]]).tolist()
    ['wheat']
    """
    entry = classifier_type(name)
    kind = load_class(entry.address)
    known = kind().get_params(deep=False)
    if unknown := sorted(set(params) - set(known)):
        raise InputError(f"The classifier {name} has no setting {unknown[0]!r}. Its settings are {', '.join(known)}.")
    return kind(**{"random_state": seed, **entry.settings, **params})
