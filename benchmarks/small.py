"""Small problems against scikit-learn: fitting 100 and 1,000 rows, and predicting one row."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import data
import numpy as np
from markdown_table import print_header, print_row
from rows import RIDGE, SVC
from work import estimator, timed

SIZES = (100, 1000)
MIN_ONE_ROW_SPEEDUP = 4
# The features and classes of each kind of data, and how far apart the classes' means are.
KINDS = {"plain": (10, 2, 0.5), "flat": (2, 2, 0.5), "apart": (10, 3, 5.0), "wide": (100, 10, 0.5)}
GRID = {"alpha": [0.01, 0.1, 1.0], "gamma": [0.01, 0.1]}


class Case(NamedTuple):
    """An estimator, by its name in scikit-learn, and what it is fitted to."""

    name: str
    target: str | None
    parameters: dict[str, Any] = {}  # noqa: RUF012
    # For an estimator that scikit-learn lacks, builds its closest match for this many rows.
    peer: Callable[[int], Any] | None = None
    peer_target: str | None = None


def _ridge(_: int) -> Any:
    return estimator("sklearn", RIDGE, kernel="rbf")


def _search(rows: int) -> Any:
    name = "model_selection.GridSearchCV"
    return estimator("sklearn", name, estimator=_ridge(rows), param_grid=GRID)


def _linear_logistic(_: int) -> Any:
    return estimator("sklearn", "linear_model.LogisticRegression")


def _kernel_logistic(rows: int) -> Any:
    """With every row as a center, this is the exact model."""
    features = estimator("sklearn", "kernel_approximation.Nystroem", n_components=rows)
    steps = [("features", features), ("model", _linear_logistic(rows))]
    return estimator("sklearn", "pipeline.Pipeline", steps=steps)


RBF, LINEAR, PCA = {"kernel": "rbf"}, {"kernel": "linear"}, "decomposition.KernelPCA"
CASES = {
    "SVC": Case(SVC, "labels"),
    "SVC, linear": Case(SVC, "labels", LINEAR),
    "NuSVC": Case("svm.NuSVC", "labels"),
    "SVR": Case("svm.SVR", "values"),
    "NuSVR": Case("svm.NuSVR", "values"),
    "OneClassSVM": Case("svm.OneClassSVM", None),
    "KernelRidge": Case(RIDGE, "values"),
    "KernelRidge, RBF": Case(RIDGE, "values", RBF),
    "KNeighborsClassifier": Case("neighbors.KNeighborsClassifier", "labels"),
    "KNeighborsRegressor": Case("neighbors.KNeighborsRegressor", "values"),
    "NearestNeighbors": Case("neighbors.NearestNeighbors", None),
    "Nystroem": Case("kernel_approximation.Nystroem", None),
    "RBFSampler": Case("kernel_approximation.RBFSampler", None),
    "KernelPCA": Case(PCA, None),
    "KernelPCA, RBF, 5 components": Case(PCA, None, RBF | {"n_components": 5}),
    "KernelPCA, RBF, every component": Case(PCA, None, RBF),
    "KernelRidgeClassifier": Case("KernelRidgeClassifier", "labels", {}, _ridge, "indicators"),
    "KernelRidgeCV": Case(
        "KernelRidgeCV", "values", {"alphas": GRID["alpha"], "gammas": GRID["gamma"]}, _search
    ),
    "KernelLogisticRegression": Case("KernelLogisticRegression", "labels", {}, _kernel_logistic),
    "KernelLogisticRegression, linear": Case(
        "KernelLogisticRegression", "labels", LINEAR, _linear_logistic
    ),
}
ONE_ROW = {name: CASES[name] for name in ("SVC", "SVR", "OneClassSVM", "KernelRidge, RBF")}


def fastest(action: Callable[[], Any]) -> float:
    """The best of three runs, and of any more that begin within a twentieth of a second."""
    times = [timed(action)[0] for _ in range(3)]
    while sum(times) < 0.05:
        times.append(timed(action)[0])
    return min(times)


def problems(rows: int) -> Iterator[tuple[Any, dict[str | None, Any]]]:
    """Each kind of data in each precision, with each kind of target."""
    for (features, classes, separation), dtype in itertools.product(KINDS.values(), ("f4", "f8")):
        X, labels, values = data.clusters(rows, features, classes, separation)
        indicators = np.eye(classes, dtype=dtype)[labels][:, classes == 2 :]
        targets = {"labels": labels, "values": values[:, 0].astype(dtype), "indicators": indicators}
        yield X.astype(dtype), {None: None, **targets}


def fit_seconds(library: str, case: Case, rows: int) -> list[float]:
    model, target = estimator("mercer", case.name, **case.parameters), case.target
    if library != "mercer":
        model = case.peer(rows) if case.peer else estimator(library, case.name, **case.parameters)
        target = case.peer_target or target
    return [fastest(partial(model.fit, X, targets[target])) for X, targets in problems(rows)]


def one_row_seconds(library: str, case: Case) -> float:
    """The parameters are extreme, so that all 500 rows become support vectors."""
    X, _, values = data.clusters(500, 10, 2, 0.5)
    model = estimator(library, case.name, **case.parameters)
    extreme = {"C": 1e-3, "epsilon": 0.0, "nu": 0.999}
    model.set_params(**{name: extreme[name] for name in extreme.keys() & model.get_params()})
    model.fit(X.astype("f8"), np.arange(500) % 2 if case.target == "labels" else values[:, 0])
    assert np.count_nonzero(model.dual_coef_) == 500
    return fastest(partial(model.predict, X[:1].astype("f8")))


Times = tuple[dict[tuple[str, int], list[float]], dict[str, float]]


def measure(library: str) -> Times:
    warnings.simplefilter("ignore")
    sized = itertools.product(CASES, SIZES)
    fits = {(name, rows): fit_seconds(library, CASES[name], rows) for name, rows in sized}
    return fits, {name: one_row_seconds(library, case) for name, case in ONE_ROW.items()}


def report(ours: Times, theirs: Times) -> bool:
    """Prints the two tables, and returns whether every row passed."""
    passed = True
    print_header("Fit", *(f"Speedup, {rows:,} rows" for rows in SIZES), "Check")
    for name in CASES:
        ratios = [np.divide(theirs[0][name, rows], ours[0][name, rows]) for rows in SIZES]
        holds = bool(np.min(ratios) >= 1)
        cells = (f"**{each.min():.1f}×** to {each.max():.1f}×" for each in ratios)
        print_row(name, *cells, "ok" if holds else "slower on some data")
        passed &= holds
    print()
    print_header("Predicting one row", "Mercer", "scikit-learn", "Speedup", "Check")
    for name in ONE_ROW:
        own, peer = ours[1][name] * 1e6, theirs[1][name] * 1e6
        holds = peer / own >= MIN_ONE_ROW_SPEEDUP
        check = "ok" if holds else f"speedup below {MIN_ONE_ROW_SPEEDUP}×"
        print_row(name, f"{own:.0f} µs", f"{peer:.0f} µs", f"**{peer / own:.0f}×**", check)
        passed &= holds
    return passed
