"""Forecasts a seasonal series with a periodic kernel, and saves a plot as seasonal_series.png."""

import numpy as np
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared, WhiteKernel

import mercer

random = np.random.default_rng(0)
years = np.arange(12 * 14) / 12
season = 6 * np.sin(2 * np.pi * years) + 2 * np.cos(4 * np.pi * years)
sales = 100 + 3 * years + season + random.normal(0, 1.5, len(years))
X, is_past = years[:, None], years < 11

# The season may change shape over decades. The trend is a line, and the rest is noise.
kernel = 1.0 * ExpSineSquared(1.0, 1.0, periodicity_bounds=(0.9, 1.1)) * RBF(50.0, "fixed")
model = mercer.GaussianProcessRegressor(kernel + WhiteKernel(0.1), trend="linear", normalize_y=True)
model.fit(X[is_past], sales[is_past])

lower, upper = model.predict_interval(X[~is_past], 0.9)
held = np.mean((lower < sales[~is_past]) & (sales[~is_past] < upper))
print(f"The learned kernel is {model.kernel_}.")
print(f"Over the next three years, the 90 % intervals hold {held:.0%} of the values.")
mercer.plot.posterior(model, X, sales, resolution=600).figure.savefig("seasonal_series.png")
