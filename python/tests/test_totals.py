"""The automatic estimators skip a table's last row of totals, as the command line does."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mercer


@pytest.fixture
def sales(rng):
    """Forty rows, and their totals below them."""
    table = pd.DataFrame(
        {"shop": rng.choice(["north", "south"], 40), "units": rng.uniform(1, 9, 40)}
    )
    table["income"] = 3 * table.units + (table.shop == "north")
    table.loc[40] = ["Total", table.units.sum(), table.income.sum()]
    return table


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy, lambda X: X.to_numpy().tolist()],
    ids=["pandas", "polars", "objects", "lists"],
)
def test_totals_are_not_learned_from(convert, sales):
    X, y, weights = sales[["shop", "units"]], sales.income, 1 + np.arange(41) % 2
    clean = mercer.AutoKernelRegressor(random_state=0).fit(convert(X[:40]), y[:40], weights[:40])
    with pytest.warns(UserWarning, match="holds the totals.*totals=False"):
        model = mercer.AutoKernelRegressor(random_state=0).fit(convert(X), y, weights)
    assert_array_equal(model.predict(convert(X[:40])), clean.predict(convert(X[:40])))


def test_a_frame_and_its_file_lose_the_same_row(sales, run):
    sales.to_csv("t.csv", index=False)
    assert "holds the totals" in run("train t.csv --target income -o m")[1]
    printed = pd.read_csv(io.StringIO(run("predict m t.csv")[0])).prediction
    X = sales[["shop", "units"]]
    with pytest.warns(UserWarning, match="holds the totals"):
        model = mercer.AutoKernelRegressor(random_state=0).fit(X, sales.income)
    assert_allclose(model.predict(X[:40]), printed, rtol=1e-2)


def test_the_parameter_overrides_the_test(sales):
    X, y = sales[["units", "income"]], sales.shop
    with pytest.warns(UserWarning, match="holds the totals"):
        assert list(mercer.AutoKernelClassifier().fit(X, y).classes_) == ["north", "south"]
    assert "Total" in mercer.AutoKernelClassifier(totals=False).fit(X, y).classes_
    assert "Total" not in mercer.AutoKernelClassifier(totals=True).fit(X.to_numpy(), y).classes_
    splits = [(np.arange(20, 41), np.arange(20))]
    assert "Total" in mercer.AutoKernelClassifier(cv=splits).fit(X, y).classes_
    with pytest.raises((TypeError, ValueError), match="totals"):
        mercer.AutoKernelClassifier(totals="no").fit(X, y)
