"""Finds the minimum of the Branin function, which is 0.398, in 40 evaluations."""

import numpy as np
from scipy import optimize, stats

import mercer

LOW, HIGH = np.array([-5.0, 0.0]), np.array([10.0, 15.0])


def branin(X):
    a, b = X.T
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def optimistic_value(x, model):
    """The mean less two standard deviations, with its gradient."""
    mean, std = model.predict([x], return_std=True)
    mean_slopes, std_slopes = model.predict_gradient([x], return_std=True)
    return mean[0] - 2 * std[0], mean_slopes[0] - 2 * std_slopes[0]


random = np.random.default_rng(0)
X = stats.qmc.scale(stats.qmc.LatinHypercube(2, seed=random).random(10), LOW, HIGH)
y = branin(X)
model = mercer.GaussianProcessRegressor(kernel="auto")
for step in range(30):
    # The kernel is learned again at every third step. In between, the new row is only added.
    if step % 3 == 0:
        model.fit(X, y)
    else:
        model.partial_fit(X[-1:], y[-1:])
    candidates = random.uniform(LOW, HIGH, (1000, 2))
    mean, std = model.predict(candidates, return_std=True)
    start = candidates[np.argmin(mean - 2 * std)]
    bounds = optimize.Bounds(LOW, HIGH)
    x = optimize.minimize(optimistic_value, start, args=(model,), jac=True, bounds=bounds).x
    X, y = np.r_[X, [x]], np.r_[y, branin(x[None])]

print(f"The least value is {y.min():.3f}, at {X[y.argmin()].round(3)}.")
