"""What may not change an answer, on drawn problems, for every model and solver."""

import pickle
from functools import cache
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from catalog import (
    AUTOMATIC,
    INNER_PRODUCT,
    MODELS,
    WEIGHTED,
    answers,
    assert_agree,
    each,
    fit,
    problem,
)
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import mercer


class Case(NamedTuple):
    seed: int
    rows: int
    features: int
    dtype: type

    def data(self):
        X, y, Q = problem(self.seed, self.rows, self.features)
        return X.astype(self.dtype), y, Q.astype(self.dtype)

    @property
    def tolerance(self):
        """Small fits go on toward machine precision, and long ones stop at `tol`."""
        return 1e-5 if self.rows < 256 else 1e-2

    def fit(self, name, X, y, weights=None, **parameters):
        return fit(name, X, y, weights, **{"gamma": 1 / self.features} | parameters)


#: Long enough for float32 tiles, shrinking, Lanczos, trees and more than one thread.
LONG = Case(0, 1050, 3, np.float32)
#: From 25 features, distances come from inner products.
CASES = st.builds(
    Case,
    seed=st.integers(0, 2**32 - 1),
    rows=st.integers(40, 70),
    features=st.sampled_from([2, 7, 27]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
#: Those whose long fits are slow, and reach no solver that the others do not.
BRIEF = AUTOMATIC | {"ridge-cv", "ridge-cholesky", "ridge-classifier", "ridge-streamed"}
CENTERS = {name for name, model in MODELS.items() if getattr(model, "n_centers", None)}


def holds(names, brief=BRIEF):
    """Makes a property of a model's name and a case into a test for each of these models."""

    def decorate(check):
        @each(names)
        def test(name):
            count = 1 if name in AUTOMATIC else 3
            drawn = given(CASES)(lambda case: check(name, case))
            drawn = drawn if name in brief else example(LONG)(drawn)
            phases = [Phase.explicit, Phase.generate]
            settings(max_examples=count, derandomize=True, deadline=None, phases=phases)(drawn)()

        return test

    return decorate


@cache
def plain(name, case):
    X, y, Q = case.data()
    model = case.fit(name, X, y, n_jobs=3)
    return model, answers(model, Q)


def undrawn(case):
    """The parameters that leave no choice of centers, which depends on the rows' places."""
    return {"n_centers": 3 * case.rows}


# Random features take new phases, and the automatic model learns by steps that amplify rounding.
@holds(MODELS.keys() - INNER_PRODUCT - AUTOMATIC - {"fourier"})
def test_shifting_the_rows_changes_no_distance_model(name, case):
    X, y, Q = case.data()
    reach = 2**13 if case.dtype == np.float32 else 2**42
    shift = np.random.default_rng(case.seed).integers(-reach, reach, case.features)
    shift = shift.astype(case.dtype)
    found = answers(case.fit(name, X + shift, y), Q + shift)
    assert_agree(found, plain(name, case)[1], case.tolerance)


@holds(MODELS.keys() - AUTOMATIC - {"nystroem"}, BRIEF | CENTERS)
def test_the_order_of_the_rows_changes_nothing(name, case):
    X, y, Q = case.data()
    order = np.random.default_rng(case.seed).permutation(case.rows)
    found, wanted = (case.fit(name, X[at], y[at], **undrawn(case)) for at in (order, slice(None)))
    assert_agree(answers(found, Q), answers(wanted, Q), case.tolerance)


@holds(WEIGHTED - AUTOMATIC, BRIEF | CENTERS)
def test_weights_equal_repeated_rows(name, case):
    X, y, Q = case.data()
    weights = np.random.default_rng(case.seed).choice(4, case.rows, p=[0.25, 0.55, 0.15, 0.05])
    copies = np.repeat(np.arange(case.rows), weights)
    repeated = case.fit(name, X[copies], y[copies], gamma="scale", **undrawn(case))
    X[weights == 0] *= 1e6
    weighted = case.fit(name, X, y, weights, gamma="scale", **undrawn(case))
    assert_agree(answers(weighted, Q), answers(repeated, Q), case.tolerance)


# The automatic model neither centers nor ranks sparse rows.
@holds(MODELS.keys() - AUTOMATIC - {"ridge-streamed"})
def test_sparse_rows_give_what_dense_ones_do(name, case):
    X, y, Q = case.data()
    dense, wanted = plain(name, case)
    model = case.fit(name, sparse.csr_matrix(X), y)
    for found in answers(model, sparse.csr_matrix(Q)), answers(model, Q):
        assert_agree(found, wanted, case.tolerance)
    assert_agree(answers(dense, sparse.csr_matrix(Q)), wanted, 1e-5)


@holds(MODELS)
def test_threads_change_no_bit(name, case):
    X, y, Q = case.data()
    assert_array_equal(answers(case.fit(name, X, y, n_jobs=1), Q), plain(name, case)[1])


@holds(MODELS)
def test_a_query_s_batch_changes_nothing(name, case):
    (model, wanted), Q = plain(name, case), case.data()[2]
    parts = [answers(model, part) for part in np.split(Q, [1, 2, 9])]
    among_many = answers(model, np.tile(Q, (30, 1)))[-len(Q) :]
    for found in np.concatenate(parts), among_many:
        assert_agree(found, wanted, 1e-6 if case.dtype == np.float32 else 1e-11)


@holds(MODELS)
def test_a_file_and_a_pickle_change_no_bit(name, case):
    (model, wanted), Q = plain(name, case), case.data()[2]
    with TemporaryDirectory() as folder:
        model.save(f"{folder}/model.mercer")
        loaded = mercer.load(f"{folder}/model.mercer")
    for copy in loaded, pickle.loads(pickle.dumps(model)):
        assert_array_equal(answers(copy, Q), wanted)
