"""Kernel PCA against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from mercer import KernelPCA


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "cosine"])
def test_matches_scikit_learn(kernel, container, problem):
    X, _, Q = problem
    ours, theirs = KernelPCA(3, kernel=kernel), decomposition.KernelPCA(3, kernel=kernel)
    assert_allclose(ours.fit_transform(container(X)), theirs.fit_transform(X), atol=1e-9)
    assert_allclose(ours.transform(container(Q)), theirs.transform(Q), atol=1e-9)
    for name in ("eigenvalues_", "eigenvectors_", "gamma_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", lambda x, z: np.minimum(x, z).sum()])
def test_the_inverse_transform_matches_scikit_learn(kernel, problem):
    X, _, Q = problem
    options = {"n_components": 4, "kernel": kernel, "alpha": 100, "fit_inverse_transform": True}
    ours, theirs = KernelPCA(**options).fit(X), decomposition.KernelPCA(**options).fit(X)
    coordinates = theirs.transform(Q)
    assert_allclose(ours.inverse_transform(coordinates), theirs.inverse_transform(coordinates))
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        KernelPCA(4).fit(X).inverse_transform(coordinates)


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 5), ({"n_components": 8}, 8), ({"n_components": 8, "remove_zero_eig": True}, 5)],
    ids=str,
)
def test_components_with_no_variance_are_zero_or_dropped(options, count, problem):
    model = KernelPCA(**options).fit(problem[0])
    coordinates = model.transform(problem[2])
    assert coordinates.shape[1] == len(model.get_feature_names_out()) == count
    assert not coordinates[:, 5:].any()


def test_a_few_components_fit_where_the_matrix_would_not(rng):
    X = rng.normal(size=(1500, 3)) * [3, 2, 1]
    options = {"n_components": 2, "kernel": "rbf", "gamma": 0.05, "random_state": 0}
    ours = KernelPCA(memory_limit=4 * 1500**2, **options).fit(X)
    assert_allclose(ours.eigenvalues_, decomposition.KernelPCA(**options).fit(X).eigenvalues_)


def test_negative_eigenvalues_are_clipped_with_a_warning(rng):
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        model = KernelPCA(kernel="sigmoid", gamma=1, coef0=-1).fit(rng.normal(size=(20, 3)))
    assert (model.eigenvalues_ > 0).all()
