"""Pickles that stand for the files that users have. If one fails, the package must change."""

import dataclasses
import pickle
import runpy
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse
from sklearn.base import clone

import mercer

FOLDER = Path(__file__).parent / "pickles"
FILES = sorted([*FOLDER.glob("*/*.pickle"), *FOLDER.glob("*/*.joblib")])
as_input = runpy.run_path(str(FOLDER / "write.py"))["as_input"]


def load(path):
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def assert_same(found, wanted):
    """Equal but for rounding. A later release may add keys and fields."""
    if dataclasses.is_dataclass(wanted):
        assert_same(vars(found), vars(wanted))
    elif isinstance(wanted, dict):
        for key, value in wanted.items():
            assert_same(found[key], value)
    elif isinstance(wanted, list | tuple):
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair)
    elif sparse.issparse(wanted):
        assert_same(found.toarray(), wanted.toarray())
    elif np.asarray(wanted).dtype.kind == "f":
        assert_allclose(found, wanted, rtol=0, atol=1e-9, strict=True)
    else:
        assert_equal(found, wanted)


@pytest.mark.filterwarnings("ignore:column ")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_each_has_the_answers_and_attributes_that_it_was_pickled_with(path):
    saved = load(path)
    assert saved["answers"]
    assert saved["fitted"]
    for estimator in (saved["estimator"], pickle.loads(pickle.dumps(saved["estimator"]))):
        queries = as_input(estimator, saved["queries"])
        for method, wanted in saved["answers"].items():
            assert_same(getattr(estimator, method)(queries), wanted)
        for name, wanted in saved["fitted"].items():
            assert_same(getattr(estimator, name), wanted)
        assert repr(clone(estimator)) == repr(estimator)


def test_every_estimator_has_a_pickle():
    pickled = {type(load(path)["estimator"]).__name__ for path in FILES}
    assert pickled == {name for name in mercer.__all__ if hasattr(getattr(mercer, name), "fit")}


def test_a_parameter_that_an_old_pickle_lacks_takes_its_default():
    older = mercer.KernelRidge(alpha=3).fit([[0], [1]], [0, 1])
    del older.n_centers
    found = pickle.loads(pickle.dumps(older))
    assert found.get_params() == mercer.KernelRidge(alpha=3).get_params()
