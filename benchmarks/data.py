"""The benchmark data sets, split and scaled. Features are float32, unless stated otherwise."""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    def head(self, rows: int) -> "Split":
        return self._replace(X=self.X[:rows], y=self.y[:rows])

    def to_float64(self) -> "Split":
        return self._replace(X=self.X.astype(np.float64), X_test=self.X_test.astype(np.float64))


def mnist(folder: Path) -> Split:
    def payload(name: str, header: int) -> Any:
        packed = (folder / "mnist" / f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8)[header:]

    def part(name: str) -> tuple[Any, Any]:
        pixels = payload(f"{name}-images-idx3", 16).reshape(-1, 28 * 28)
        return pixels / np.float32(255), payload(f"{name}-labels-idx1", 8).astype(int)

    return Split(*part("train"), *part("t10k"))


def letter(folder: Path) -> Split:
    table = pd.read_csv(folder / "letter.csv")
    codes = np.unique(table.pop("letter").to_numpy(str), return_inverse=True)[1]
    return _standardize(table, codes, 16_000)


def housing(folder: Path) -> Split:
    table = pd.read_csv(folder / "housing.csv").dropna().drop(columns="ocean_proximity")
    table = table.take(np.random.RandomState(0).permutation(len(table)))
    value = table.pop("median_house_value").to_numpy() / 100_000
    return _standardize(table, value, 16_000)


def flights(folder: Path) -> Split:
    table = pd.read_csv(folder / "flights.csv.gz")
    late = (table.pop("arrival_delay").to_numpy() > 0).astype(int)
    return _standardize(table, late, 300_000)


def satellite(folder: Path) -> Split:
    """Places in degrees, unscaled and in float64. The test rows lie under the clouds."""
    table = pd.read_csv(folder / "satellite.csv.gz")
    X, y = np.ascontiguousarray(table.iloc[:, :2]), table.temperature.to_numpy()
    cloud = table.cloud.to_numpy() == 1
    return Split(X[~cloud], y[~cloud], X[cloud], y[cloud])


def points(rows: int, features: int) -> Split:
    """Normal rows with a normal vector, in float64."""
    random = np.random.default_rng(0)
    return Split(random.normal(size=(rows, features)), random.normal(size=rows), None, None)


def separated(_: Path) -> Split:
    """200,000 rows of 8 features in 50 distant clusters, with a normal vector, in float64."""
    random, split = np.random.default_rng(1), points(200_000, 8)
    centers = 10 * random.normal(size=(50, 8))
    return split._replace(X=split.X + centers[random.integers(50, size=len(split.X))])


def square(rows: int) -> Split:
    """A noisy field on the unit square, in float64. The 1,000 test targets have no noise."""
    random = np.random.default_rng(0)
    X = random.uniform(size=(rows + 1000, 2))
    truth = np.sin(6 * X[:, 0]) * np.cos(4 * X[:, 1])
    return Split(X[:rows], truth[:rows] + 0.3 * random.normal(size=rows), X[rows:], truth[rows:])


def field(rows: int, seed: int = 0, tests: int = 20_000) -> Split:
    """A draw from a Gaussian process on the unit square, with noise of deviation 0.1.

    The kernel is Matérn 3/2 with a length scale of 0.02. The field is drawn on a periodic grid from
    its spectrum, and the rows are distinct nodes. No training row lies in one of 100 holes, which
    cover a fifth of the square. The test rows lie everywhere.
    """
    random, side = np.random.default_rng(seed), 2048
    frequencies = (2 * np.pi * np.fft.fftfreq(side, 1 / side)) ** 2
    spectrum = (3 / 0.02**2 + frequencies[:, None] + frequencies) ** -2.5
    noise = np.fft.fft2(random.normal(size=(side, side)))
    values = np.fft.ifft2(noise * np.sqrt(spectrum / spectrum.mean())).real.ravel()
    nodes = random.permutation(side**2)
    X = np.column_stack(np.divmod(nodes, side)) / side
    y = values[nodes] + 0.1 * random.normal(size=len(nodes))
    kept = tests + np.flatnonzero(~in_holes(X[tests:]))[:rows]
    return Split(X[kept], y[kept], X[:tests], y[:tests])


def in_holes(X: Any) -> Any:
    return np.linalg.norm(X % 0.1 - 0.05, axis=1) < 0.025


def normal(_: Path) -> Split:
    """20,000 normal rows with a normal vector, and 100,000 more rows, in 8 dimensions."""
    random = np.random.default_rng(0)
    Z, X = (random.standard_normal((rows, 8), np.float32) for rows in (20_000, 100_000))
    return Split(Z, random.standard_normal(len(Z), np.float32), X, None)


def wide(_: Path) -> Split:
    """Unit rows of 50,000 features, 0.2 % filled, like documents on two overlapping topics."""
    rows, features, filled = 22_000, 50_000, 100
    random = np.random.default_rng(0)
    topic = random.integers(2, size=rows)
    columns = random.integers(features, size=(rows, filled))
    # A twentieth of each row comes from 500 features that its topic favors.
    favored = random.random(columns.shape) < 0.05
    columns = np.where(favored, columns % 500 + 500 * topic[:, None], columns)
    values = random.exponential(size=columns.shape)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    X = scipy.sparse.csr_matrix(
        (values.ravel().astype(np.float32), columns.ravel(), np.arange(rows + 1) * filled),
        shape=(rows, features),
    )
    X.sum_duplicates()
    return Split(X[:20_000], topic[:20_000], X[20_000:], topic[20_000:])


def clusters(rows: int, features: int, classes: int, separation: float) -> tuple[Any, Any, Any]:
    """Gaussian clusters, their labels, and as many noisy regression targets as classes."""
    random = np.random.default_rng(0)
    means = separation * random.standard_normal((classes, features), np.float32)
    labels = random.permutation(rows) % classes
    X = random.standard_normal((rows, features), np.float32)
    for label, mean in enumerate(means):
        X[labels == label] += mean
    angles = X[:, :2] @ random.standard_normal((2, classes))
    return X, labels, np.sin(angles) + 0.1 * random.standard_normal(angles.shape)


def _standardize(table: pd.DataFrame, y: Any, rows: int) -> Split:
    """Trains on the first `rows` rows. Both parts are standardized by the training rows."""
    X = table.to_numpy(np.float64)
    training = X[:rows]
    X = ((X - training.mean(axis=0)) / training.std(axis=0)).astype(np.float32, order="C")
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])
