"""Runs the automatic estimators against CatBoost on raw tables, and prints a Markdown table.

Both use their defaults. The error is the log loss, or RMSE over the target's standard deviation.
Figures in parentheses are CatBoost's.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markdown_table import print_header, print_row
from processes import in_new_process

import mercer


def for_catboost(X: Any) -> Any:
    """Text as categories, and dates as elapsed days and calendar columns."""
    X = X.copy()
    for name in X.select_dtypes(exclude=["number", "bool"]):
        dates = pd.to_datetime(X[name], format="ISO8601", errors="coerce")
        if dates.notna().equals(X[name].notna()):
            X[name] = (dates - dates.min()).dt.days
            for part in ("dayofweek", "dayofyear", "month", "hour"):
                X[f"{name}.{part}"] = getattr(dates.dt, part)
        else:
            X[name] = X[name].fillna("").astype(str).astype("category")
    return X


def error(model: Any, X: Any, y: Any) -> float:
    if hasattr(model, "predict_proba"):
        is_true = np.asarray(y)[:, None] == np.asarray(model.classes_)
        return float(-np.log(model.predict_proba(X)[is_true].clip(1e-6)).mean())
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std())


def measure(folder: Path, entry: dict[str, Any], is_peer: bool) -> tuple[float, float]:
    """The error on the test rows, and the fit's CPU time."""
    warnings.simplefilter("ignore")
    X = pd.read_csv(folder / f"{entry['name']}.csv.gz", low_memory=False)
    y, rows = X.pop(entry["target"]), entry["train_rows"]
    kind = "Regressor" if entry["task"] == "regression" else "Classifier"
    if is_peer:
        import catboost

        X = for_catboost(X)
        model = getattr(catboost, f"CatBoost{kind}")(
            cat_features=list(X.select_dtypes("category")), silent=True, allow_writing_files=False
        )
    else:
        model = getattr(mercer, f"AutoKernel{kind}")()
    start = time.process_time()
    model.fit(X[:rows], y[:rows])
    seconds = time.process_time() - start
    return error(model, X[rows:], y[rows:]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/index.csv")
    parser.add_argument("tables", nargs="*", help="names from index.csv; all by default")
    arguments = parser.parse_args()
    folder = arguments.data / "tables"
    index = pd.read_csv(folder / "index.csv").set_index("name", drop=False)
    if unknown := [name for name in arguments.tables if name not in index.index]:
        parser.error(f"there is no table named {unknown[0]}")
    print_header("Table", "Training rows", "Error", "Error ratio", "CPU time")
    ratios, costs = [], []
    for entry in index.loc[arguments.tables or index.index].to_dict("records"):
        (ours, seconds), (theirs, peer_seconds) = (
            in_new_process(measure, folder, entry, is_peer) for is_peer in (False, True)
        )
        ratios.append(ours / theirs)
        costs.append(seconds / peer_seconds)
        errors, times = f"{ours:.4f} ({theirs:.4f})", f"{seconds:.1f} s ({peer_seconds:.1f} s)"
        print_row(entry["name"], f"{entry['train_rows']:,}", errors, f"{ratios[-1]:.3f}", times)
    print(
        f"\nThe geometric mean of the error ratios is {np.exp(np.log(ratios).mean()):.3f}, and "
        f"Mercer wins {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}. The median ratio of "
        f"the CPU times is {np.median(costs):.2f}."
    )


if __name__ == "__main__":
    main()
