import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from classify import make_classifier
from classify.storage import dumps, loads
from features.errors import InputError
from tests.classify.tables import CLASSICAL, blobs

plain_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["file", "__loader__", "__id__", "content", "小麦", 3]), inner)
    ),
    max_leaves=12,
)


def fitted(name):
    X, y = blobs(80)
    return make_classifier(name, seed=2).fit(X, y)


@pytest.mark.parametrize("name", CLASSICAL)
def test_a_stored_classifier_predicts_as_before_and_its_bytes_repeat(name):
    X, y = blobs(80)
    table, labels = pd.DataFrame(X, columns=list("abcde")), pd.Series(["a", "b", "c", "小麦"])[y]
    first, second = (make_classifier(name, seed=2).fit(table, labels) for _ in range(2))
    data = dumps({"classifier": first})
    np.testing.assert_array_equal(loads(data)["classifier"].predict(table), first.predict(table))
    assert data == dumps({"classifier": second}) == dumps(loads(data))
    assert b"sklearn" not in zipfile.ZipFile(io.BytesIO(data)).read("schema.json")


def test_models_stored_by_the_first_release_still_predict():
    """The file holds each classifier, fitted on simulated rows, and what it predicted. Never write it again."""
    stored = loads(Path(__file__).with_name("first_release.skops").read_bytes())
    for name in CLASSICAL:
        np.testing.assert_array_equal(stored["classifiers"][name].predict(stored["pixels"]), stored["classes"][name])


def test_the_first_releases_names_are_replaced_on_loading():
    def schema(data):
        return zipfile.ZipFile(io.BytesIO(data)).read("schema.json").decode()

    old = Path(__file__).with_name("first_release.skops").read_bytes()
    for name in ('"classify.machine"', '"Machine"', '"machine_"', '"machines_"'):
        assert name in schema(old)
        assert name not in schema(dumps(loads(old)))


@given(plain_data)
def test_plain_data_comes_back(value):
    assert loads(dumps({"value": value})) == {"value": value}


@pytest.mark.parametrize("foreign", [print, np.add, DecisionTreeClassifier(), Path("a"), {1}])
def test_other_types_are_neither_written_nor_read(foreign):
    with pytest.raises(TypeError, match="cannot hold"):
        dumps({"classifier": [foreign]})
    with pytest.raises(InputError, match="no part of a cropmap model"):
        loads(skops.io.dumps({"classifier": [foreign]}))


def test_damaged_files_are_named():
    data = dumps({"classifier": fitted("rf")})
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    for damaged in (b"", b"not a model", pickle.dumps({}), data[:middle], flipped):
        with pytest.raises(InputError, match=r"old\.skops is damaged"):
            loads(damaged, "old.skops")


@pytest.mark.parametrize("schema", [[], {}, {"__loader__": "DictNode"}])
def test_other_archives_are_refused(schema):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("schema.json", json.dumps(schema))
    with pytest.raises(InputError, match="not a cropmap model"):
        loads(buffer.getvalue())


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("rf", lambda model: model.trees_.features.put(0, 5)),
        ("rf", lambda model: model.trees_.children.put(0, 0)),
        ("rf", lambda model: model.trees_.children.put(0, -99)),
        ("rf", lambda model: model.trees_.roots.put(0, 10**6)),
        ("rf", lambda model: vars(model).update(n_features_in_=1)),
        ("rf", lambda model: vars(model).update(check_state=None)),
        ("rf", lambda model: vars(model).pop("trees_")),
        ("rf", lambda model: vars(model).pop("classes_")),
        ("paper", lambda model: vars(model).update(subset_=model.subset_[:0])),
        ("svm", lambda model: model.support_vectors_.owners.put(0, 4)),
        ("svm", lambda model: vars(model).update(mean_=model.mean_[:1])),
        ("svm-tree", lambda model: model.children_.put(0, 0)),
        ("ml", lambda model: vars(model).update(whiteners_=model.whiteners_[:1])),
        ("mdc", lambda model: vars(model).update(centres_=model.centres_[:, :1])),
    ],
)
def test_arrays_that_would_mislead_a_kernel_are_refused(name, spoil):
    model = fitted(name)
    spoil(model)
    with pytest.raises(InputError, match="damaged"):
        loads(dumps({"models": [model]}))
