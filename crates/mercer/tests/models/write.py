"""Adds saved models and their answers to the folder of a format version. No test runs this.

A model that is already there is left alone, since it stands for the files that users have.

    python crates/mercer/tests/models/write.py crates/mercer/tests/models/v2
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

import mercer
from mercer import kernels as k
from mercer._native import Model
from mercer._resources import Resources

random = np.random.default_rng(1)
X, Q = np.split(random.uniform(0.1, 2, (19, 3)).round(2) * (random.random((19, 3)) > 0.25), [16])
Y = (np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]).round(2)
TWO, THREE = (Y.argsort().argsort() * count // len(Y) for count in (2, 3))
WORDS = np.array(["low", "naïve", "猫"])[THREE]
WEIGHTS = 1.0 + np.arange(len(Y)) % 3
GRAM, DISTANCES = (k.RBF()(X), k.RBF()(Q, X)), [abs(A[:, None] - X).sum(2) for A in (X, Q)]

# The price follows a direction between two columns, which only a full metric finds.
area, floor = random.normal(size=(2, 96)).round(2)
view = random.choice(["sea", "road"], 96)
TABLE = pd.DataFrame({"area": area, "floor": floor, "view": view, "empty": np.nan})
TABLE["price"] = np.sin(2 * (area + floor)).round(2)
TABLE["size"] = np.where(area > 0, "large", "small")
TABLE.loc[2, "area"] = TABLE.loc[4, "price"] = np.nan
FLATS = {"area": [0.3, None, 9.0], "floor": [-1.0, 0.5, 0.0], "view": ["sea", "road", "moor"]}

EVERY_KERNEL = (
    2 * k.RBF(length_scale=[1, 2, 3]) * k.Polynomial(2, 0.1)
    + (k.Matern(0.5) + k.Matern(1.5, length_scale=2) + k.Matern(2.5)) * k.Laplacian(0.3)
    + k.Cosine() + k.Chi2() + k.Tanimoto() + k.Linear()
)  # fmt: skip
FINITE_KERNEL = 2 * k.Polynomial(2, 0.5) + k.Linear() * k.Cosine()

LIBSVM = """svm_type c_svc\nkernel_type polynomial\ndegree 2\ngamma 0.5\ncoef0 1\nnr_class 3
total_sv 3\nrho 0.1 -0.2 0.3\nlabel 7 2 9\nnr_sv 1 1 1\nSV\n1 0.5 1:1 3:0.5\n-1 0.25 2:2
-0.5 -0.25 1:0.5 2:0.5 3:2\n"""


def estimators():
    """Each name, with a fitted estimator and its queries."""
    ridge, logistic = mercer.KernelRidge, mercer.KernelLogisticRegression
    knn, csr, single = mercer.KNeighborsClassifier, sparse.csr_array, X.astype(np.float32)
    frame, targets = pd.DataFrame(X, columns=list("abc")), np.c_[Y, X[:, 0]]
    rbf = {"kernel": "rbf", "gamma": 0.5}
    fitted = {
        "ridge": ridge([0.1, 1], fit_intercept=True, **rbf).fit(X, targets, WEIGHTS),
        "ridge-every-kernel": ridge(kernel=EVERY_KERNEL).fit(X, Y),
        "ridge-primal": ridge(kernel=FINITE_KERNEL, solver="primal").fit(X, Y),
        "ridge-centers": ridge(n_centers=5, **rbf).fit(single, Y),
        "ridge-sparse": ridge(kernel=k.Sigmoid(0.1, 0.2)).fit(csr(single), Y),
        "ridge-classifier": mercer.KernelRidgeClassifier(class_weight={"low": 2}).fit(X, WORDS),
        "ridge-cv": mercer.KernelRidgeCV([0.1, 1], [0.5], cv=3, alpha_per_target=True).fit(
            X, targets
        ),
        "logistic": logistic(10).fit(X, TWO > 0),
        "logistic-linear": logistic(kernel="linear").fit(X, THREE.astype(np.float32)),
        "logistic-centers": logistic(n_centers=5).fit(X, THREE),
        "svc": mercer.SVC(probability=True, break_ties=True).fit(X, WORDS),
        "nu-svc": mercer.NuSVC(nu=0.3, kernel="poly", probability=True).fit(csr(X), TWO),
        "svr": mercer.SVR(kernel="linear").fit(frame, Y),
        "nu-svr": mercer.NuSVR().fit(X, Y),
        "one-class": mercer.OneClassSVM(nu=0.3).fit(X),
        "knn": knn(3, weights="distance", metric="cosine").fit(X, WORDS, WEIGHTS),
        "knn-outputs": knn(3, p=1).fit(csr(X), np.c_[TWO, THREE]),
        "knn-kernel": mercer.KNeighborsRegressor(weights="kernel", metric="kernel").fit(X, Y),
        "knn-search": mercer.NearestNeighbors(radius=np.inf).fit(single),
        "pca": mercer.KernelPCA(2, fit_inverse_transform=True, **rbf).fit(X),
        "nystroem": mercer.Nystroem(n_components=4).fit(X),
        "fourier": mercer.RBFSampler(n_components=4).fit(X),
    }
    yield from ((name, estimator, Q) for name, estimator in fitted.items())
    yield "ridge-precomputed", ridge(kernel="precomputed").fit(GRAM[0], Y), GRAM[1]
    yield "svc-precomputed", mercer.SVC(kernel="precomputed").fit(GRAM[0], THREE), GRAM[1]
    yield "knn-precomputed", knn(3, metric="precomputed").fit(DISTANCES[0], TWO), DISTANCES[1]
    table = TABLE.dropna(subset="price")
    yield "auto-metric", mercer.AutoKernelRegressor().fit(table[[*FLATS]], table["price"]), FLATS
    yield (
        "auto-classifier",
        mercer.AutoKernelClassifier().fit(table[[*FLATS]], table["size"]),
        FLATS,
    )


def coded_rows():
    """For version 2: each name, with an estimator whose rows are saved as codes, and queries."""
    random = np.random.default_rng(3)
    bits = (random.random((73, 64)) < 0.3).astype(np.float32)
    neighbors = mercer.KNeighborsClassifier(3).fit(bits[3:], bits[3:, 0].astype(int))
    yield "knn-booleans", neighbors, bits[:3]
    shops, sizes = random.integers(0, 40, 63), random.integers(1, 4, 63)
    rows = np.c_[np.eye(40)[shops], sizes / 2]
    yield "ridge-one-hot", mercer.KernelRidge(kernel="rbf").fit(rows[3:], shops[3:] % 3), rows[:3]
    counts = random.integers(0, 4, (303, 8))
    auto = mercer.AutoKernelRegressor().fit(counts[3:], np.sin(counts[3:].sum(axis=1) / 2))
    yield "auto-unmapped", auto, counts[:3]


def processes_and_densities():
    """For version 2: each name, with an estimator of a later family or kernel, and queries."""
    process, targets = mercer.GaussianProcessRegressor, np.c_[Y, X[:, 0]]
    kernel = 2.0 * Matern([1, 2, 3]) + WhiteKernel(0.1)
    later = k.RationalQuadratic(alpha=2) + 0.1 * k.Periodic(9) + k.Constant() + k.White()
    fixed = {"optimizer": None, "normalize_y": True}
    fitted = {
        "gp": process(kernel, alpha=WEIGHTS / 10, trend="linear", **fixed).fit(X, targets),
        "gp-automatic": process("auto").fit(X, Y),
        "gp-neighbors": process(kernel, n_neighbors=3, random_state=1, **fixed).fit(X, Y),
        "gp-centers": process(kernel, n_centers=5, trend="constant", **fixed).fit(X, Y),
        "ridge-later-kernels": mercer.KernelRidge(kernel=later).fit(X, Y),
        "svc-centers": mercer.SVC(n_centers=6, probability=True, random_state=0).fit(X, WORDS),
        "one-class-centers": mercer.OneClassSVM(n_centers=6, random_state=0).fit(X),
        "knn-minkowski": mercer.KNeighborsRegressor(p=3).fit(X, Y),
        "knn-outliers": mercer.LocalOutlierFactor(4, novelty=True, metric="canberra").fit(X),
        "neighbor-graph": mercer.KNeighborsTransformer(n_neighbors=2, metric="chebyshev").fit(X),
        "radius-graph": mercer.RadiusNeighborsTransformer(radius=2, metric="sqeuclidean").fit(X),
        "density": mercer.KernelDensity(bandwidth="scott").fit(X, sample_weight=WEIGHTS),
    }
    yield from ((name, estimator, Q) for name, estimator in fitted.items())


def sums():
    """For version 2: each name, with an automatic model that holds other models, and queries."""
    random = np.random.default_rng(4)
    rows = random.integers(0, 8, (303, 3)) / 4
    steps = 2 * (rows[:, 0] > 1) + rows[:, 1] + 0.1 * random.normal(size=303)
    rows[:, 2] = random.normal(size=303).round(2)
    classifier = mercer.AutoKernelClassifier().fit(rows[3:], steps[3:] > 1.5)
    yield "auto-logistic", classifier, rows[:3]
    shops, sizes = random.integers(0, 140, 1300), random.normal(size=1300).round(1)
    table = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "size": sizes})
    sales = np.exp(shops % 3 + (sizes > 0) + 0.1 * random.normal(size=1300))
    queries = {"shop": ["s1", "s5", "new"], "size": [0.5, -1.0, 0.2]}
    regressor = mercer.AutoKernelRegressor(n_centers=30).fit(table, sales)
    yield "auto-levels", regressor, queries
    images = random.integers(0, 2, (83, 6, 7), np.uint8)
    turns = random.integers(2, size=83)
    for image, turn, at in zip(images, turns, random.integers(0, 4, 83), strict=True):
        (image.T if turn else image)[at + 1, at : at + 3] = 9
    flat = images[:3].reshape(3, -1).astype(float)
    yield "auto-images", mercer.AutoKernelClassifier().fit(images[3:], turns[3:]), flat
    layers = {"patch_size": 2, "n_centers": [3, 4], "pooled_size": [3, 1], "whiten": True}
    yield "convolution", mercer.ConvolutionalFeatureMap(**layers).fit(images), flat
    # There are too many rows for an exact fit in this memory, and too much detail for its centers.
    rows = random.integers(0, 64, (6803, 4)).astype(np.float32)
    waves = np.sin(rows[3:, 0] / 2) * np.sin(rows[3:, 1] / 2)
    corrected = mercer.AutoKernelRegressor(memory_limit="7MB").fit(rows[3:], waves)
    yield "auto-corrected", corrected, rows[:3].astype(float)


def commands(scratch):
    """Each name, with the command that writes it and its queries."""
    TABLE.head(30).to_csv(scratch / "flats.csv", index=False)
    pairs = (" ".join(f"{j}:{x}" for j, x in enumerate(row) if x) for row in X)
    (scratch / "rows").write_text(
        "".join(f"{y} {row}\n" for y, row in zip(TWO, pairs, strict=True))
    )
    header = bytes([0, 0, 8, 2, 0, 0, 0, len(X), 0, 0, 0, 3])
    (scratch / "pixels").write_bytes(header + (X * 100).astype(np.uint8).tobytes())
    (scratch / "labels").write_text("".join(f"{y / 2}\n" for y in THREE))
    (scratch / "libsvm").write_text(LIBSVM)
    flats = "train flats.csv --target"
    return [
        ("table-standard", f"{flats} price --ignore size --gamma 0.5", FLATS),
        ("table-quantile", f"{flats} size --ignore price --model knn --scale quantile", FLATS),
        ("sparse-quantile", "train rows --model logistic -C 5 --gamma 1 --scale quantile", Q),
        ("pixels", "train pixels --labels labels --task classify --alpha 1 --gamma 5", 100 * Q),
        ("imported", "import-libsvm libsvm", Q),
    ]


def typed_tables():
    """For version 2: each name, with an estimator fitted to a table of every type, and queries."""
    random = np.random.default_rng(2)
    hours = pd.to_timedelta(random.integers(0, 24 * 800, 40), "h")
    table = pd.DataFrame(
        {
            "sold": (pd.Timestamp("2020-01-01") + hours).strftime("%d/%m/%Y %H:%M"),
            "wait": pd.to_timedelta(random.integers(1, 300, 40), "min"),
            "mass": [f"{mass:.1f} kg".replace(".", ",") for mass in random.uniform(1, 9, 40)],
            "shop": pd.Categorical(random.integers(1, 4, 40)),
            "gift": random.random(40) < 0.5,
        }
    )
    price = hours.days / 400 + table.wait.dt.seconds / 9000 + table.shop.astype(int) + table.gift
    table.loc[1, "sold"] = table.loc[2, "wait"] = table.loc[3, "shop"] = None
    queries = {
        "sold": ["03/04/2021 06:30", "2021-12-25T10:00+01:00", None],
        "wait": ["1h 30m", None, "0:05:00"],
        "mass": ["2,5 kg", "4", None],
        "shop": [3.0, None, 7.0],
        "gift": ["True", "0", None],
    }
    yield "auto-typed", mercer.AutoKernelRegressor().fit(table, price), queries
    cautious = mercer.AutoKernelClassifier(threshold=0.02).fit(table, price > price.median())
    yield "auto-threshold", cautious, queries


def answers(path, queries):
    """What the core gives, under the names of its Rust methods, and what the estimator gives."""
    estimator, model, resources = mercer.load(path), Model.load(path), Resources.of()
    frame = pd.DataFrame(queries) if isinstance(queries, dict) else queries
    if hasattr(estimator, "feature_names_in_") and not model.table_columns:
        frame = pd.DataFrame(frame, columns=estimator.feature_names_in_)
    rows = estimator._queries(frame)
    core = {
        "scores": lambda: model.scores(rows, resources),
        "classes": lambda: model.classify(rows, resources),
        "probabilities": lambda: model.probabilities(rows, resources),
        "deviations": lambda: model.deviations(rows, resources),
        "interval_radii": lambda: model.interval_radii(0.5),
        "nearest": lambda: model.nearest(rows, resources, 2)[1],
        "feature_importances": lambda: model.feature_importances,
    }
    methods = ("predict", "predict_proba", "decision_function", "transform", "kneighbors")
    methods += ("score_samples",) * (model.kind == "density")
    python = {name: lambda name=name: getattr(estimator, name)(frame) for name in methods}
    found = {"queries": queries, "kind": model.kind, "class": type(estimator).__name__}
    return found | {"core": those_given(core), "python": those_given(python)}


def those_given(questions):
    given = {}
    for name, ask in questions.items():
        try:
            given[name] = ask()
        except (AttributeError, ValueError):
            continue
    return {name: answer for name, answer in given.items() if answer is not None}


def listed(array):
    return (array.toarray() if sparse.issparse(array) else array).tolist()


def main(folder, scratch):
    def add(name, write, queries):
        if not (path := folder / f"{name}.mercer").exists():
            write(path)
            text = json.dumps(answers(path, queries), default=listed, allow_nan=False)
            path.with_suffix(".json").write_text(text + "\n")

    if folder.name == "v2":
        for name, estimator, queries in [
            *typed_tables(),
            *coded_rows(),
            *processes_and_densities(),
            *sums(),
        ]:
            add(name, estimator.save, queries)
        return
    for name, estimator, queries in estimators():
        add(name, estimator.save, queries)
        if name in ("ridge-every-kernel", "pca", "nystroem", "fourier", "knn-search"):
            # With no note, these are the bytes that Rust saves.
            (bare,) = estimator._model.__reduce__()[1]
            add(f"{name}-bare", lambda path, bare=bare: path.write_bytes(bare), queries)
    for name, line, queries in commands(scratch):
        command = [sys.executable, "-m", "mercer", *line.split(), "-o"]
        add(
            name,
            lambda path, c=command: subprocess.run([*c, path], cwd=scratch, check=True),
            queries,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := Path(sys.argv[1]).resolve()).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(folder, Path(scratch))
