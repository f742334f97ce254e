"""Fills the holes in a map with no settings, and saves a plot as holes_in_a_map.png."""

import numpy as np

import mercer

random = np.random.default_rng(0)
places = random.uniform(0, 50_000, (1500, 2))
# The terrain is a sum of waves, of which the longer are the higher. Everything is in meters.
waves = random.standard_t(3, (2, 300)) / 6000
heights = 800 + 8 * np.cos(places @ waves + random.uniform(0, 2 * np.pi, 300)).sum(axis=1)
heights += random.normal(0, 3, len(places))
clouds = random.uniform(5000, 45_000, (20, 2))
is_hidden = (np.linalg.norm(places[:, None] - clouds, axis=2) < 2500).any(axis=1)
seen = places[~is_hidden], heights[~is_hidden]

model = mercer.GaussianProcessRegressor(kernel="auto").fit(*seen)

lower, upper = model.predict_interval(places[is_hidden], 0.9)
truth = heights[is_hidden]
held = np.mean((lower < truth) & (truth < upper))
print(f"Under the clouds, the mean error is {np.mean(abs((lower + upper) / 2 - truth)):.1f} m.")
print(f"There, the 90 % intervals hold {held:.0%} of the heights.")
mercer.plot.posterior(model, *seen, resolution=100).figure.savefig("holes_in_a_map.png")
