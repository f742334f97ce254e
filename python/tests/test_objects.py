"""Callables that compare strings and other objects, against the same function of their features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import mercer


def counts(word):
    return np.array([list(word).count(letter) for letter in "abcd"], float)


def of_two(x, z):
    return np.exp(-np.square(counts(x) - counts(z)).sum() / 9)


def of_lists(X, Z):
    return np.array([[of_two(x, z) for z in Z] for x in X])


def distance(x, z):
    return np.abs(counts(x) - counts(z)).sum()


RBF = {"kernel": "rbf", "gamma": 1 / 9}
CASES = [
    (mercer.SVC(kernel=of_lists, tol=1e-9), RBF, "decision_function"),
    (mercer.SVR(kernel=of_lists, tol=1e-9), RBF, "predict"),
    (mercer.OneClassSVM(kernel=of_lists, tol=1e-9), RBF, "decision_function"),
    (mercer.KernelRidge(kernel=of_two), RBF, "predict"),
    (mercer.KernelRidgeClassifier(kernel=of_lists), RBF, "decision_function"),
    (
        mercer.KernelRidgeCV(kernel=of_lists, alphas=[1]),
        {"kernel": "rbf", "gammas": [1 / 9]},
        "predict",
    ),
    (mercer.KernelLogisticRegression(kernel=of_lists), RBF, "predict_proba"),
    (mercer.KernelPCA(2, kernel=of_two), RBF, "transform"),
    (mercer.Nystroem(of_two, n_components=5, random_state=0), RBF, "transform"),
    (mercer.KNeighborsRegressor(metric=distance), {"metric": "manhattan"}, "predict"),
    (mercer.KNeighborsClassifier(metric="kernel", kernel=of_lists), RBF, "predict_proba"),
    (
        mercer.LocalOutlierFactor(9, metric=distance, novelty=True),
        {"metric": "l1"},
        "score_samples",
    ),
]


def tokens(words):
    return [list(word) for word in words]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, tokens])
@pytest.mark.parametrize(("model", "named", "method"), CASES, ids=lambda own: type(own).__name__)
def test_words_give_what_their_features_give(model, named, method, container, rng):
    words = ["".join(rng.choice(list("abcd"), rng.integers(3, 12))) for _ in range(36)]
    X = np.array([counts(word) for word in words])
    y = (X[:30, 0] > X[:30, 1]).astype(int)
    fitted = pickle.loads(pickle.dumps(clone(model).fit(container(words[:30]), y)))
    wanted = getattr(clone(model).set_params(**named).fit(X[:30], y), method)(X[30:])
    assert_allclose(getattr(fitted, method)(container(words[30:])), wanted, atol=1e-5)
    assert not hasattr(fitted, "n_features_in_")


def test_a_kernel_matrix_of_words():
    assert_allclose(
        mercer.pairwise_kernels(["ab", "cd"], ["a"], of_two), of_lists(["ab", "cd"], ["a"])
    )


def test_words_need_a_callable_and_a_list():
    with pytest.raises(ValueError, match="could not convert string"):
        mercer.SVC().fit([["ab"], ["cd"]], [0, 1])
    model = mercer.SVC(kernel=of_lists).fit(["ab", "cd"], [0, 1])
    with pytest.raises(ValueError, match="must be a list"):
        model.predict("ab")
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(["ab", "cd"], [0, 1, 1])
