"""Runs the automatic estimators against gradient boosting, and prints a Markdown table.

Both use their defaults, except that boosting has `max_iter=500`. Each fit runs in a new process.
Figures in parentheses are boosting's.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import data
import numpy as np
import pandas as pd
from markdown_table import print_header, print_row
from processes import in_new_process, peak_bytes
from sklearn import datasets, ensemble
from sklearn.metrics import log_loss

import mercer


def every(step: int, X: Any, y: Any) -> data.Split:
    """Holds out one row in every `step`."""
    held = np.arange(len(y)) % step == 0
    return data.Split(X[~held], y[~held], X[held], y[held])


def first(rows: int, X: Any, y: Any) -> data.Split:
    return data.Split(X[:rows], y[:rows], X[rows:], y[rows:])


def table(path: Path, target: str) -> tuple[Any, Any]:
    frame = pd.read_csv(path)
    y = frame.pop(target).to_numpy()
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category")), y


def flights(folder: Path) -> data.Split:
    X, delay = table(folder / "flights.csv.gz", "arrival_delay")
    return first(300_000, X, delay > 0)


REGRESSIONS = {
    "housing": lambda folder: every(5, *table(folder / "housing.csv", "median_house_value")),
    "diabetes": lambda _: every(3, *datasets.load_diabetes(return_X_y=True)),
    "friedman1": lambda _: first(1000, *datasets.make_friedman1(5000, noise=1, random_state=0)),
    "friedman2": lambda _: first(1000, *datasets.make_friedman2(5000, noise=125, random_state=0)),
    "friedman3": lambda _: first(1000, *datasets.make_friedman3(5000, noise=0.1, random_state=0)),
}
CLASSIFICATIONS = {
    "letter": lambda folder: first(16_000, *table(folder / "letter.csv", "letter")),
    "mnist": data.mnist,
    "flights": flights,
    "digits": lambda _: every(3, *datasets.load_digits(return_X_y=True)),
    "cancer": lambda _: every(3, *datasets.load_breast_cancer(return_X_y=True)),
    "wine": lambda _: every(3, *datasets.load_wine(return_X_y=True)),
    "irrelevant": lambda _: first(
        2000, *datasets.make_classification(6000, 50, n_informative=6, random_state=0)
    ),
}
SETS = REGRESSIONS | CLASSIFICATIONS


def measure(name: str, folder: Path, is_boosting: bool) -> dict[str, Any]:
    warnings.filterwarnings("ignore", "column")
    X, y, X_test, y_test = SETS[name](folder)
    kind = "Regressor" if name in REGRESSIONS else "Classifier"
    if is_boosting:
        model = getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=500, random_state=0)
    else:
        model = getattr(mercer, f"AutoKernel{kind}")()
    start = time.perf_counter()
    model.fit(X, y)
    found = {"seconds": time.perf_counter() - start, "score": model.score(X_test, y_test)}
    found["rows"] = f"{len(y):,}"
    if name in CLASSIFICATIONS:
        found["uncertainty"] = f"{log_loss(y_test, model.predict_proba(X_test)):.3f}"
    elif not is_boosting:
        lower, upper = model.predict_interval(X_test)
        found["uncertainty"] = f"{100 * np.mean((lower <= y_test) & (y_test <= upper)):.1f} %"
    if not is_boosting:
        best = model.best_params_
        found["choice"] = ", ".join(
            [best["scale"], f"Matérn {best['nu']}" if best["nu"] else "RBF", best["metric"]]
            + [f"{best['n_centers']} centers"] * bool(best["n_centers"])
        )
    return found | {"peak": peak_bytes()}


def compare(name: str, folder: Path, alone: bool) -> None:
    ours = in_new_process(measure, name, folder, False)
    theirs = {} if alone else in_new_process(measure, name, folder, True)

    def both(key: str, form: str) -> str:
        return form.format(ours[key]) + (f" ({form.format(theirs[key])})" if key in theirs else "")

    ratio = f"{ours['seconds'] / theirs['seconds']:.1f}×" if theirs else ""
    cells = [both("score", "{:.4f}"), both("uncertainty", "{}"), both("seconds", "{:.3g} s"), ratio]
    peak = f"{ours['peak'] / 1e9:.2f} GB"
    print_row(name, ours["rows"], *cells, peak, ours["choice"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(SETS)}; all by default")
    parser.add_argument("--alone", action="store_true", help="leave boosting out")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sets if name not in SETS]:
        parser.error(f"there is no data set named {unknown[0]}")
    scores = ("R² or accuracy", "Coverage or log loss")
    costs = ("Fit time", "Time ratio", "Peak memory")
    print_header("Data", "Training rows", *scores, *costs, "Chosen model")
    for name in arguments.sets or SETS:
        compare(name, arguments.data, arguments.alone)


if __name__ == "__main__":
    main()
