"""Classifies 200,000 rows within 100 MB, where the kernel matrix would take 160 GB.

The rows are generated, on a checkerboard with a tenth of its labels flipped.
"""

import numpy as np

import mercer

random = np.random.default_rng(0)
X = random.uniform(0, 4, (210_000, 2)).astype(np.float32)
squares = np.floor(X).sum(axis=1) % 2
y = np.where(random.random(len(X)) < 0.1, 1 - squares, squares).astype(int)

model = mercer.KernelRidgeClassifier(gamma=6, n_centers=300, memory_limit="100MB")
model.fit(X[:200_000], y[:200_000])
accuracy = model.score(X[200_000:], y[200_000:])
print(f"The accuracy is {accuracy:.1%}, and no model can do better than about 90 %.")
print(f"The solver was {model.fit_report_.solver}: {model.fit_report_.reason}.")
mercer.plot.decision_regions(model, X[:600], y[:600]).figure.savefig("many_rows.png")
