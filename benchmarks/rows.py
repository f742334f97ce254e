"""The large benchmarks: their data, their work, the other libraries to time, and their checks."""

import importlib
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import data
import gp
import images
import numpy as np
import operations
import searches
import sums
from data import Split
from work import Row, Run, Work, estimator, near, score, timed

# The multiply-adds behind one of Mercer's fitted models.
Count = Callable[[Any, Split], float]


def model(name: str, clock: str, count: Count, **parameters: Any) -> Work:
    """Fits and predicts with an estimator, timing "fit", "predict" or "both"."""

    def work(library: str, split: Split) -> Run:
        fresh = estimator(library, name, **parameters)
        fit, fitted = timed(lambda: fresh.fit(split.X, split.y))
        predict, predicted = timed(lambda: fitted.predict(split.X_test))
        seconds = {"fit": fit, "predict": predict, "both": fit + predict}[clock]
        needed = count(fitted, split) if library == "mercer" else 0.0
        return Run(seconds, score(predicted, split.y_test), needed)

    return work


def product(library: str, split: Split) -> Run:
    """K·v, whose answer is its relative error against float64 on 500 rows."""
    from sklearn.metrics.pairwise import rbf_kernel

    Z, v, X, _ = split

    def in_chunks() -> Any:
        return np.concatenate([rbf_kernel(part, Z, gamma=0.5) @ v for part in np.split(X, 100)])

    if library == "mercer":
        import mercer

        seconds, result = timed(lambda: mercer.kernel_matmul(X, Z, v, kernel="rbf", gamma=0.5))
    else:
        seconds, result = timed(in_chunks)
    Z = Z.astype(np.float64)
    exact = np.array([np.exp(-0.5 * ((Z - x) ** 2).sum(axis=1)) @ v for x in X[::200]])
    error = float(np.linalg.norm(result[::200] - exact) / np.linalg.norm(exact))
    return Run(seconds, error, len(X) * len(Z) * (operations.value(X) + 1))


def mnist_ridge(library: str, split: Split) -> Run:
    """No peer fits in memory, so its time is estimated: n³/3 operations at NumPy's rate."""
    if library == "mercer":
        settings = {"gamma": 0.02, "alpha": 0.01, "memory_limit": "9.5GB"}
        return model("KernelRidgeClassifier", "fit", operations.ridge, **settings)(library, split)
    # A multiply-add is two operations.
    return Run(len(split.X) ** 3 / 3 / (2 * operations.machine_rate()), None)


def with_centers(name: str, linear: str, penalty: dict[str, float], **settings: Any) -> Work:
    """A model with 4,000 centers, against scikit-learn's `Nystroem` before a linear model."""

    def work(library: str, split: Split) -> Run:
        if library == "mercer":
            parameters = {"n_centers": 4000, "random_state": 0, **penalty, **settings}
            return model(name, "both", operations.centers, **parameters)(library, split)
        from sklearn import kernel_approximation, linear_model, pipeline

        gamma = settings["gamma"]
        features = kernel_approximation.Nystroem(gamma=gamma, n_components=4000, random_state=0)
        peer = pipeline.make_pipeline(features, getattr(linear_model, linear)(**penalty))
        # Its default of 100 steps can stop logistic regression short of its own tolerance.
        peer[-1].set_params(max_iter=1000)
        seconds, predicted = timed(lambda: peer.fit(split.X, split.y).predict(split.X_test))
        return Run(seconds, score(predicted, split.y_test))

    return work


def housing_tune(library: str, split: Split) -> Run:
    """A grid search with its refit. The answer is its α, or 0 if its γ is not 0.15."""
    alphas, gammas = np.logspace(-3, 1, 10), [0.05, 0.15, 0.5]
    if library == "mercer":
        settings = {"alphas": alphas, "gammas": gammas, "fit_intercept": False}
        search = estimator(library, "KernelRidgeCV", cv=5, **settings)
    else:
        grid = {"param_grid": {"alpha": alphas, "gamma": gammas}, "cv": 5}
        ridge = estimator(library, RIDGE, kernel="rbf")
        search = estimator(library, "model_selection.GridSearchCV", estimator=ridge, **grid)
    seconds, best = timed(lambda: search.fit(split.X, split.y.astype(np.float32)).best_params_)
    # One Cholesky factorization for each pair of values, though iterating may need less.
    needed = len(alphas) * len(gammas) * len(split.X) ** 3 / 6
    return Run(seconds, best["alpha"] if best["gamma"] == 0.15 else 0.0, needed)


def fit_and_predict(fresh: Any, split: Split) -> Run:
    seconds, predicted = timed(
        lambda: np.asarray(fresh.fit(split.X, split.y).predict(split.X_test))
    )
    return Run(seconds, score(predicted, split.y_test))


def svm_centers(library: str, split: Split) -> Run:
    """The peer "ridge" is flights-nystroem, by the baseline build if there is one."""
    if library == "ridge":
        return flights_nystroem("mercer", split)
    settings = {
        "C": 10,
        "gamma": 0.5,
        "n_centers": 4000,
        "random_state": 0,
        "memory_limit": "750MB",
    }
    return fit_and_predict(estimator(library, SVC, **settings), split)


def dask_cores(library: str, split: Split) -> Run:
    """flights-nystroem on one worker with two threads. The peer is the same fit in memory."""
    if library == "memory":
        return flights_nystroem("mercer", split)
    import dask.array as da
    from distributed import Client, LocalCluster

    import mercer.dask

    X, y = (da.from_array(own, chunks=(50_000, -1)[: own.ndim]) for own in split[:2])
    settings = {"gamma": 0.5, "alpha": 0.03, "n_centers": 4000, "random_state": 0}
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        # No other benchmark times its imports.
        client.run(lambda: importlib.import_module("mercer.dask").__name__)
        warnings.filterwarnings("ignore", "Sending large graph")
        fresh = mercer.dask.KernelRidgeClassifier(**settings)
        return fit_and_predict(fresh, split._replace(X=X, y=y))


def letter_logistic(library: str, split: Split) -> Run:
    """No other library has the exact model, so the peer "direct" is the baseline build's."""
    return fit_and_predict(
        estimator("mercer", "KernelLogisticRegression", C=100, gamma=0.25), split
    )


KNN, RIDGE, SVC = "neighbors.KNeighborsClassifier", "kernel_ridge.KernelRidge", "svm.SVC"
BOTH, SKLEARN = ("intelex", "sklearn"), ("sklearn",)
housing_ridge = model(RIDGE, "both", operations.ridge, kernel="rbf", gamma=0.25, alpha=0.1)
svm = partial(model, clock="fit", count=operations.svm)
mnist_svc = partial(model, SVC, C=10, gamma=0.02)
mnist_logistic = with_centers(
    "KernelLogisticRegression", "LogisticRegression", {"C": 100}, gamma=0.02
)
flights_nystroem = with_centers(
    "KernelRidgeClassifier", "RidgeClassifier", {"alpha": 0.03}, gamma=0.5, memory_limit="750MB"
)


def housing_ridge_32(library: str, split: Split) -> Run:
    return housing_ridge(library, split._replace(y=split.y.astype(np.float32)))


ROWS = {
    "product": Row(data.normal, product, SKLEARN, (0, 1e-5), 15),
    "mnist-knn": Row(
        data.mnist,
        model(KNN, "both", operations.scan, n_neighbors=3, metric="cosine"),
        BOTH,
        near(0.9733, 5e-5),
        3,
    ),
    "flights-knn": Row(
        data.flights, model(KNN, "both", operations.scan, n_neighbors=15), BOTH, near(0.721), 1
    ),
    "housing-ridge": Row(data.housing, housing_ridge_32, SKLEARN, near(0.7714, 1e-4), 8),
    "housing-ridge-64": Row(
        lambda folder: data.housing(folder).to_float64(),
        housing_ridge,
        SKLEARN,
        near(0.7714, 1e-4),
        8,
    ),
    "mnist-ridge": Row(data.mnist, mnist_ridge, ("estimate",), near(0.9876, 3e-4), 5, 10e9),
    "mnist-svc": Row(data.mnist, mnist_svc("fit", operations.svm), BOTH, near(0.9853, 3e-4), 2),
    "mnist-svc-predict": Row(
        data.mnist, mnist_svc("predict", operations.prediction), BOTH, near(0.9853, 3e-4), 1.5
    ),
    "letter-svc": Row(data.letter, svm(SVC, C=10, gamma=0.25), BOTH[::-1], near(0.9755), 5),
    "housing-svr": Row(data.housing, svm("svm.SVR", C=10, gamma=0.25), BOTH, near(0.7721, 2e-4), 2),
    "flights-svc": Row(
        lambda folder: data.flights(folder).head(30_000),
        svm(SVC, C=10, gamma=0.5),
        BOTH,
        near(0.7329),
        2,
    ),
    "sparse-svc": Row(data.wide, svm(SVC, C=1, gamma=0.5), SKLEARN, near(0.912, 0.002), 2),
    "mnist-logistic": Row(data.mnist, mnist_logistic, SKLEARN, (0.982, 1), 3),
    "housing-tune": Row(
        lambda folder: data.housing(folder).head(4000), housing_tune, SKLEARN, near(0.0215), 6
    ),
    "flights-nystroem": Row(data.flights, flights_nystroem, SKLEARN, (0.753, 1), 8, 1e9),
    "letter-logistic": Row(data.letter, letter_logistic, ("direct",), near(0.973, 0.002), 0.9),
    "svm-centers": Row(data.flights, svm_centers, ("ridge",), (0.75, 1), 0.2, 1e9, "KernelDensity"),
    "dask-cores": Row(
        data.flights, dask_cores, ("memory",), (0.753, 1), 0.7, None, "KernelDensity"
    ),
    **searches.ROWS,
    **images.ROWS,
    **sums.ROWS,
    **gp.ROWS,
}
