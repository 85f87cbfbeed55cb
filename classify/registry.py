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
    """Its scikit-learn class, as "module:Class" with the module that defines it. It takes `random_state`, and
    `groups` in `fit`."""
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
    earth_engine: str | None = None
    """Its `ImageClassifier`, as "module:Class". None for a classifier that runs only locally."""
    trained_by_service: bool = False
    """Whether Earth Engine trains it. There is then no fitted estimator, only the settings and the training table."""
    same_on_both_engines: bool = False
    """Whether the service, training it again on the same table, makes the map that the local engine does."""
    engine_note: Note | None = None
    """What to tell a user whose model is applied by another engine than the one that trained it."""


def _network(title: Note, optimiser: str | None) -> ClassifierType:
    address, on_images = "classify.neural.network:NetworkClassifier", "classify.earthengine.algebra:ArrayNetwork"
    return ClassifierType(title, address, {"optimiser": optimiser}, earth_engine=on_images)


def _lvq(title: str, optimiser: str | None) -> ClassifierType:
    address, on_images = "classify.neural.lvq:LVQClassifier", "classify.earthengine.algebra:ArrayLVQ"
    return ClassifierType(title, address, {"optimiser": optimiser}, earth_engine=on_images)


CLASSIFIERS = {
    "rf": ClassifierType(
        Note("Random forest", "随机森林"),
        "classify.forest:ForestClassifier",
        earth_engine="classify.earthengine.trained:ServiceForest",
        trained_by_service=True,
    ),
    "svm": ClassifierType(
        Note("Support vector machine", "支持向量机"),
        "classify.svm:SVMClassifier",
        earth_engine="classify.earthengine.trained:ServiceSVM",
        trained_by_service=True,
    ),
    "mdc": ClassifierType(
        Note("Minimum distance", "最小距离"),
        "classify.distance:MinimumDistanceClassifier",
        earth_engine="classify.earthengine.trained:ServiceMinimumDistance",
        trained_by_service=True,
        same_on_both_engines=True,
    ),
    "ml": ClassifierType(
        Note("Maximum likelihood", "最大似然"),
        "classify.gaussian:GaussianClassifier",
        earth_engine="classify.earthengine.algebra:ArrayGaussian",
    ),
    "bp": _network(Note("BP network", "BP 神经网络"), None),
    "ga-bp": _network(Note("GA-BP network", "GA-BP 神经网络"), "ga"),
    "pso-bp": _network(Note("PSO-BP network", "PSO-BP 神经网络"), "pso"),
    "ga-pso-bp": _network(Note("GA-PSO-BP network", "GA-PSO-BP 神经网络"), "ga-pso"),
    "abc-ann": _network(Note("Bee-colony network", "人工蜂群神经网络"), "abc"),
    "lvq": _lvq("LVQ", None),
    "ga-lvq": _lvq("GA-LVQ", "ga"),
    "svm-tree": ClassifierType(
        Note("SVM tree", "SVM 决策树"),
        "classify.svm_tree:SVMTreeClassifier",
        earth_engine="classify.earthengine.algebra:ArraySVMTree",
    ),
    "alexnet": ClassifierType(
        "AlexNet", "classify.neural.alexnet:AlexNetClassifier", selector=None, reads_patches=True
    ),
    "paper": ClassifierType(
        Note("RF-RFE and random forest", "RF-RFE 加随机森林"),
        "classify.paper:PaperClassifier",
        stands_for=("rf-rfe", "rf"),
        earth_engine="classify.earthengine.trained:ServiceSelectedForest",
        trained_by_service=True,
    ),
    "auto": ClassifierType(
        Note("Ensemble", "集成模型"),
        "classify.ensemble:AutoClassifier",
        selector=None,
        # Its smoothing does the work of textures, and its kernel model finds the season's shape for itself.
        features={"textures": (), "season_shape": False},
        smoothed=True,
        earth_engine="classify.earthengine.ensemble:ImageEnsemble",
        engine_note=Note(
            "The model comes from the other engine. Its trees are extra trees locally, and a random forest trained "
            "again on Earth Engine, so the two engines' maps can differ.",
            "模型来自另一引擎。其中的树模型在本地为极端随机树，在 Earth Engine 上为重新训练的随机森林，"
            "两者的结果可能不同。",
        ),
    ),
}
DEFAULT_CLASSIFIER = "auto"


def register_classifier(name: str, entry: ClassifierType) -> None:
    """Add a classifier under `name`, for the settings, saved models and both engines of this process."""
    if CLASSIFIERS.setdefault(name, entry) != entry:
        raise InputError(f"There is already a classifier named {name!r}. Choose another name.")


def classifier_type(name: str) -> ClassifierType:
    """The entry of `CLASSIFIERS`, or an InputError that lists them."""
    if name not in CLASSIFIERS:
        raise InputError(f"There is no classifier named {name!r}. Choose from {', '.join(CLASSIFIERS)}.")
    return CLASSIFIERS[name]


def load_class(address: str) -> Any:
    """The class at a "module:Class" address of `CLASSIFIERS`."""
    module, name = address.split(":")
    return getattr(import_module(module), name)


def image_classifier_class(name: str) -> Any:
    """The `ImageClassifier` subclass that runs a classifier on Earth Engine, or an InputError if it has none."""
    if address := classifier_type(name).earth_engine:
        return load_class(address)
    others = ", ".join(other for other, entry in CLASSIFIERS.items() if entry.earth_engine)
    raise InputError(
        f"classifier: {name} does not run on Earth Engine. Choose from {others}, "
        "or give a folder of scenes or a STAC catalogue as --imagery."
    )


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
