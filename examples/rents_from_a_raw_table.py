"""Predicts rents, with intervals, from a table of text, units, dates and missing values.

The listings are generated. The model is saved as rents.mercer, and for serving as rents.onnx.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import mercer

random, n = np.random.default_rng(0), 700
area, district = random.lognormal(4.1, 0.35, n), random.integers(0, 4, n)
days = random.integers(0, 1000, n)
listings = pd.DataFrame(
    {
        "area": [f"{each:.0f} m²" for each in area],
        "district": np.array(["Harbor", "Old Town", "Airport", "Hills"])[district],
        "listed": pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D"),
        "floor": np.where(random.random(n) < 0.15, np.nan, random.integers(0, 9, n)),
    }
)
rent = area**0.8 * np.array([45, 55, 30, 40])[district] * (1 + days / 8000)
rent *= random.lognormal(0, 0.06, n)

# Mercer warns of how it fills the missing floors, and that it could validate in order of time.
with warnings.catch_warnings():
    warnings.simplefilter("ignore", UserWarning)
    model = mercer.AutoKernelRegressor().fit(listings[:500], rent[:500])
    predicted = model.predict(listings[500:])
    lower, upper = model.predict_interval(listings[500:], 0.9)

held = np.mean((lower < rent[500:]) & (rent[500:] < upper))
print(f"On rows that the model had set aside, R² was {model.held_out_['score']:.3f}.")
print(f"On new listings, the 90 % intervals hold {held:.0%} of the rents.")
model.save("rents.mercer")
Path("rents.onnx").write_bytes(mercer.to_onnx(model))

figure, ax = pyplot.subplots(layout="constrained")
ax.vlines(predicted, lower, upper, color="lightsteelblue", label="90 % interval")
ax.plot(predicted, rent[500:], ".", label="True rent")
ax.set(xlabel="Predicted rent", ylabel="Rent")
ax.legend()
figure.savefig("rents_from_a_raw_table.png")
