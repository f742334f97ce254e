"""Pickles an estimator of every class, with its answers. Run it with a release's own package.

A pickle that any folder already has is left alone, since it stands for the files that users have.

    python python/tests/pickles/write.py python/tests/pickles/RELEASE
"""

import pickle
import runpy
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.spatial.distance import cityblock
from sklearn.metrics.pairwise import laplacian_kernel

import mercer
import mercer.dask

METHODS = (
    "predict",
    "predict_proba",
    "predict_interval",
    "decision_function",
    "transform",
    "kneighbors",
    "score_samples",
)


def as_input(estimator, queries):
    """The queries as the estimator takes them. They are stored without pandas, which changes."""
    if isinstance(queries, dict):
        return pd.DataFrame(queries)
    names = getattr(estimator, "feature_names_in_", None)
    return queries if names is None else pd.DataFrame(queries, columns=names)


def estimators():
    """Those of the saved models, and those that only a pickle can hold."""
    saved = runpy.run_path(str(Path(__file__).parents[3] / "crates/mercer/tests/models/write.py"))
    X, Y, Q, labels = (saved[name] for name in ("X", "Y", "Q", "WORDS"))
    yield from saved["estimators"]()
    yield from saved["processes_and_densities"]()
    search = mercer.NearestNeighbors
    others = {
        "callable-rows": mercer.KernelRidge(kernel=np.dot).fit(X, Y),
        "callable-matrices": mercer.SVC(kernel=laplacian_kernel).fit(X, labels),
        "callable-metric": search(metric=cityblock).fit(X),
        "callable-kernel-metric": search(metric="kernel", kernel=laplacian_kernel).fit(X),
        "convolution": mercer.ConvolutionalFeatureMap(n_centers=2).fit(X),
        "polynomial-map": mercer.PolynomialFeatureMap().fit(X),
        "gaussian-map": mercer.GaussianFeatureMap().fit(X),
        "dask-ridge": mercer.dask.KernelRidge(kernel="rbf", n_centers=5).fit(X, Y),
    }
    yield from ((name, estimator, Q) for name, estimator in others.items())


def record(estimator, queries):
    answers = {}
    for method in METHODS:
        try:
            answers[method] = getattr(estimator, method)(as_input(estimator, queries))
        except (AttributeError, ValueError):
            continue
    names = [name for name in dir(estimator) if name.endswith("_") and name[0] != "_"]
    # scikit-learn's tree is its own object, which has no equality and may not outlive its version.
    names = [name for name in names if name != "tree_"]
    attributes = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
    return {"estimator": estimator, "queries": queries, "answers": answers, "fitted": attributes}


def main(folder):
    for name, estimator, queries in estimators():
        if not any(folder.parent.glob(f"*/{name}.pickle")):
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(record(estimator, queries)))
        if name == "svc" and not any(folder.parent.glob("*/svc.joblib")):
            joblib.dump(record(estimator, queries), folder / "svc.joblib", compress=3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    main(folder)
