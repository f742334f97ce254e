"""The benchmarks of neighbor searches on generated rows."""

from pathlib import Path
from typing import Any

import numpy as np
from data import Split
from scipy.spatial.distance import cdist
from work import Row, Run, estimator, timed

NEIGHBORS = 10
#: The queries whose lists are checked.
CHECKED = 20


def embeddings(_: Path) -> Split:
    """Unit rows of 384 normal features, where feature j has a deviation of j^−¼."""
    X = np.random.default_rng(0).standard_normal((110_000, 384), np.float32)
    X *= np.arange(1, 385, dtype=np.float32) ** -0.25
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return Split(X[:100_000], None, X[100_000:], None)


def fingerprints(_: Path) -> Split:
    """Rows of 2,048 booleans, of which 3 % are true."""
    X = np.random.default_rng(0).integers(0, 100, (101_000, 2048), np.uint8) < 3
    return Split(X[:100_000], None, X[100_000:], None)


def search(library: str, split: Split, metric: str) -> Run:
    """The answer is the share of the checked neighbors that a float64 brute-force search gives."""
    fresh = estimator(
        library, "neighbors.NearestNeighbors", n_neighbors=NEIGHBORS, metric=metric, n_jobs=-1
    )
    seconds, (_, found) = timed(lambda: fresh.fit(split.X).kneighbors(split.X_test))
    parts = [cdist(split.X_test[:CHECKED], part, metric) for part in np.split(split.X, 100)]
    wanted = np.hstack(parts).argsort(kind="stable")[:, :NEIGHBORS]
    return Run(seconds, float(np.mean(found[:CHECKED] == wanted)))


def by_euclidean(library: str, split: Split) -> Run:
    return search(library, split, "euclidean")


def by_jaccard(library: str, split: Split) -> Run:
    """FAISS has no Jaccard distance, so it searches the packed bits by Hamming distance."""
    if library != "faiss":
        return search(library, split, "jaccard")
    import faiss

    rows, queries = (np.packbits(X, axis=1) for X in (split.X, split.X_test))

    def by_hamming() -> Any:
        index = faiss.IndexBinaryFlat(split.X.shape[1])
        index.add(rows)
        return index.search(queries, NEIGHBORS)

    return Run(timed(by_hamming)[0], None)


ROWS = {
    "embeddings-knn": Row(embeddings, by_euclidean, ("intelex", "sklearn"), (1, 1), 2),
    "fingerprints-knn": Row(
        fingerprints, by_jaccard, ("faiss",), (1, 1), 1, needs="LocalOutlierFactor"
    ),
}
