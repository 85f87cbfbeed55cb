"""Which form each classifier takes on Earth Engine.

A classifier that is trained locally needs one entry in `FITTED_FORMS`, made from its fitted estimator.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from classify.earthengine import algebra, trained
from classify.earthengine.base import ImageClassifier
from classify.earthengine.ensemble import EnsembleForm
from classify.earthengine.trained import ServerForm
from features.errors import InputError


def _paper_form(settings: Any, values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> ServerForm:
    fitted = settings.fit(values, labels, groups)
    form = trained.forest_form(fitted.forest_, values[:, fitted.subset_], labels)
    form.columns = fitted.subset_.tolist()
    return form


# From an unfitted estimator, which holds the settings, and a table's values, labels and groups.
SERVER_FORMS: dict[str, Callable[[Any, np.ndarray, np.ndarray, np.ndarray], ServerForm]] = {
    "rf": lambda settings, values, labels, _: trained.forest_form(settings, values, labels),
    "svm": lambda settings, values, labels, _: trained.machine_form(settings, values, labels),
    "mdc": lambda settings, values, labels, _: trained.distance_form(settings, values, labels),
    "paper": _paper_form,
}
FITTED_FORMS: dict[str, Callable[..., ImageClassifier]] = {
    "auto": EnsembleForm,
    "ml": algebra.GaussianForm,
    "svm-tree": algebra.MachineTreeForm,
    **dict.fromkeys(("bp", "ga-bp", "pso-bp", "ga-pso-bp", "abc-ann"), algebra.NetworkForm),
    **dict.fromkeys(("lvq", "ga-lvq"), algebra.PrototypeForm),
}


def fitted_form(name: str, estimator: Any, values: np.ndarray, labels: np.ndarray) -> ImageClassifier:
    """`auto` also takes its training table, from which the service grows the trees."""
    return FITTED_FORMS[name](estimator, *((values, labels) if name == "auto" else ()))


def require_form(name: str) -> None:
    if name not in SERVER_FORMS and name not in FITTED_FORMS:
        raise InputError(
            f"classifier: {name} does not run on Earth Engine. Choose from {', '.join(SERVER_FORMS | FITTED_FORMS)}, "
            "or give a folder of scenes or a STAC catalogue as --imagery."
        )
