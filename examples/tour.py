"""From k-NN to kernel machines: draws the figures of docs/tour.md, and prints what they show.

    python examples/tour.py [--mnist FOLDER] [--output FOLDER]

It needs `mercer[plot]`. The digits are scikit-learn's, of 8 × 8 pixels, or else MNIST's.
"""

import argparse
import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_digits, make_moons
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import mercer
from mercer import plot
from mercer.kernels import RBF, Polynomial, Sigmoid

BLUE, ORANGE = "#0072b2", "#e69f00"
MNIST_ROWS = 5000


class Digits(NamedTuple):
    """Images with pixels from 0 to 1, and their labels, for training and for testing."""

    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray

    def fit(self, name, model):
        """Train the model, and report its accuracy."""
        accuracy = model.fit(self.X, self.y).score(self.X_test, self.y_test)
        print(f"  {name}: {accuracy:.1%} of {len(self.y_test):,} test digits correct")
        return accuracy

    def samples(self, model):
        """Three test rows that the model gets right, and one that it gets wrong."""
        is_right = model.predict(self.X_test) == self.y_test
        rows = [np.argmax(is_right & (self.y_test == digit)) for digit in (2, 5, 7)]
        return self.X_test[[*rows, is_right.argmin()]]


def bundled_digits():
    X, y = load_digits(return_X_y=True)
    return Digits(*train_test_split(X / 16, y, test_size=0.4, stratify=y, random_state=0))


def mnist(folder):
    def read(name, header):
        path = folder / name
        data = (
            path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
        )
        return np.frombuffer(data, np.uint8, offset=header)

    parts = ("train", "t10k")
    images = [read(f"{part}-images-idx3-ubyte", 16).reshape(-1, 784)[:MNIST_ROWS] for part in parts]
    labels = [read(f"{part}-labels-idx1-ubyte", 8)[:MNIST_ROWS] for part in parts]
    return Digits(*(pixels / np.float32(255) for pixels in images), *labels)


def spirals():
    path = Path(__file__).with_name("spirals-train.csv")
    table = np.loadtxt(path, str, delimiter=",", skiprows=1, max_rows=240)
    return table[:, :2].astype(float), np.unique(table[:, 2], return_inverse=True)[1]


def wave():
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(-1, 1, 40))
    return x[:, None], np.sin(5 * x) + rng.normal(0, 0.15, 40)


def panels(count, width=9.6, height=3.6):
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, count)


def share_legend(figure):
    """Replace each panel's legend with one below them all."""
    entries = {}
    for legend in (ax.get_legend() for ax in figure.axes):
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True):
            entries[text.get_text()] = handle
        legend.remove()
    entries.pop("rows", None)
    names = [f"class {name}" if name.isdigit() else name for name in entries]
    figure.legend(entries.values(), names, loc="outside lower center", ncols=7, frameon=False)
    return figure


def compare(models, X, y):
    """Each model's decision regions, side by side."""
    figure, axes = panels(len(models), height=9 / len(models) + 0.8)
    for ax, (title, model) in zip(axes, models.items(), strict=True):
        plot.decision_regions(model.fit(X, y), X, y, ax=ax)
        ax.set(title=title, xlabel="x₁", ylabel="x₂", xticks=[], yticks=[])
    return share_legend(figure)


def overview(digits):
    """Three ways to draw a boundary"""
    models = {
        "Nearest neighbor": mercer.KNeighborsClassifier(1),
        "Linear softmax": mercer.KernelLogisticRegression(kernel="linear"),
        "Gaussian kernel machine": mercer.SVC(C=100, gamma=4),
    }
    return compare(models, *spirals())


def neighbors(digits):
    """Cosine neighbors"""
    digits.fit("3 Euclidean neighbors", mercer.KNeighborsClassifier(3))
    model = mercer.KNeighborsClassifier(3, metric="cosine")
    digits.fit("3 cosine neighbors", model)
    figure, ax = panels(1, 7.6, 5.4)
    plot.gallery(model, digits.samples(model), digits.X, digits.y, top=7, ax=ax)
    return figure


def lift(digits):
    """The kernel trick"""
    rows = np.random.default_rng(0).uniform(-0.5, 0.5, (20, 3))
    maps = [("(⟨x, z⟩ + 1)²", Polynomial(degree=2), mercer.PolynomialFeatureMap(degree=2))]
    for order in (2, 6, 12):
        maps.append((f"Gaussian to order {order}", RBF(1), mercer.GaussianFeatureMap(1, order)))
    for name, kernel, feature_map in maps:
        phi = feature_map.fit_transform(rows)
        error = abs(phi @ phi.T - kernel(rows)).max()
        print(f"  {name}: φ has {phi.shape[1]} entries, and ⟨φ(x), φ(z)⟩ is off by {error:.0e}")
    figure, ax = panels(1, 9.6, 4.1)
    plot.lift(ax=ax)
    return figure


def kernels(digits):
    """Polynomial and Gaussian kernels"""
    choices = {
        "Polynomial, degree 2": Polynomial(degree=2),
        "Polynomial, degree 7": Polynomial(degree=7),
        "Gaussian, σ = 0.3": RBF.from_sigma(0.3),
        "Gaussian, σ = 0.03": RBF.from_sigma(0.03),
    }
    models = {
        title: mercer.KernelRidgeClassifier(0.01, kernel=kernel)
        for title, kernel in choices.items()
    }
    return compare(models, *spirals())


def condition(digits):
    """Mercer's condition"""
    X, y = digits.X[:200], digits.y[:200]
    figure, (matrix, *spectra) = panels(3, height=3.1)
    plot.kernel_matrix(X, y, ax=matrix).set_title("Gaussian kernel matrix")
    choices = {"Gaussian": RBF("scale"), "Sigmoid": Sigmoid("scale", coef0=-1)}
    for ax, (name, kernel) in zip(spectra, choices.items(), strict=True):
        check = mercer.check_mercer(X, kernel)
        print(f"  {name}: the smallest eigenvalue is {check.min_eigenvalue:.2g}")
        plot.spectrum(X, kernel=kernel, ax=ax).set_title(f"{name} {'passes' if check else 'fails'}")
    return figure


def softmax(digits):
    """Linear softmax"""
    model = mercer.KernelLogisticRegression(C=300 / len(digits.y), kernel="linear")
    digits.fit("linear softmax", model)
    figure, ax = panels(1, 7.6, 3.9)
    plot.weights(model, ax=ax).set_title("Linear softmax: each digit's weights")
    return figure


def reparameterization(digits):
    """Weights are a sum of training rows"""
    X, y = digits.X[:500], digits.y[:500]
    primal, dual = (
        mercer.KernelLogisticRegression(0.3, kernel="linear", solver=solver).fit(X, y)
        for solver in ("primal", "newton-cg")
    )
    error = abs(dual.dual_coef_.T @ X - primal.coef_).max()
    print(f"  Σ aᵢxᵢ, found from K alone, differs from w by {error:.0e}")
    a = dual.dual_coef_[:, 3]
    images = {
        "Σ aᵢxᵢ over the threes": a[y == 3] @ X[y == 3],
        "Σ aᵢxᵢ over the rest": a[y != 3] @ X[y != 3],
        "Both together": a @ X,
        "w, solved directly": primal.coef_[3],
    }
    figure, axes = panels(4, 7.6, 2.4)
    for ax, (name, w) in zip(axes, images.items(), strict=True):
        top = abs(w).max()
        ax.imshow(w.reshape(-1, round(len(w) ** 0.5)), cmap="RdBu_r", vmin=-top, vmax=top)
        ax.set(xlabel=f"{name}\nup to ±{top:.2g}", xticks=[], yticks=[])
    figure.suptitle("The weights of the digit 3 are a sum of training images")
    return figure


def logistic(digits):
    """Kernel logistic regression"""
    model = mercer.KernelLogisticRegression(C=100)
    digits.fit("Gaussian softmax", model)
    samples = digits.samples(model)
    print("  its confidence in the figure's queries:", model.predict_proba(samples).max(1).round(2))
    figure, ax = panels(1, 7.6, 5.4)
    plot.gallery(model, samples, digits.X, digits.y, top=7, ax=ax)
    return figure


def ridge(digits):
    """Primal and dual ridge"""
    digits.fit("Gaussian ridge", mercer.KernelRidgeClassifier(0.01))
    X, y = wave()
    grid = np.linspace(-1, 1, 200)[:, None]
    figure, (left, middle, right) = panels(3, height=3.3)

    kernel = Polynomial(degree=7)
    dual = mercer.KernelRidge(0.001, kernel=kernel, solver="cholesky").fit(X, y)
    phi = mercer.PolynomialFeatureMap(degree=7).fit(X).transform
    w = np.linalg.solve(phi(X).T @ phi(X) + 0.001 * np.eye(8), phi(X).T @ y)
    print(f"  primal and dual differ by {abs(phi(grid) @ w - dual.predict(grid)).max():.0e}")
    curve = plot.regression_curve(dual, X, y, ax=left).lines[0]
    (dashes,) = left.plot(grid, phi(grid) @ w, "k:", zorder=4)
    left.legend([curve, dashes], ["dual: 40 unknowns", "primal: 8 unknowns"], fontsize="small")
    left.set(title="Polynomial, degree 7", xlabel="x", ylabel="y", ylim=(-1.5, 2.2))

    gaussian = mercer.KernelRidge(0.3, kernel=RBF(15)).fit(X, y)
    curve = plot.regression_curve(gaussian, X, y, ax=middle).lines[0]
    bumps = middle.plot(grid, RBF(15)(grid, X) * gaussian.dual_coef_, "0.6", lw=0.5, zorder=0)
    middle.legend([bumps[0], curve], ["aᵢk(xᵢ, x)", "their sum"], fontsize="small")
    middle.set(title="Gaussian: one bump per row", xlabel="x", ylabel="y", ylim=(-1.5, 2.2))

    choices = {"gamma": np.logspace(-1, 3, 5), "alpha": np.logspace(-3, 1, 5)}
    shuffled = np.random.default_rng(0).permutation(len(y))
    search = GridSearchCV(mercer.KernelRidge(kernel="rbf"), choices, scoring="r2", cv=4)
    plot.tuning_surface(search.fit(X[shuffled], y[shuffled]), ax=right)
    right.set(title="Choosing α and γ", xlabel="α", ylabel="γ")
    return figure


def svm(digits):
    """Support vector machines"""
    model = mercer.SVC(C=10)
    digits.fit("Gaussian SVM", model)
    print(f"  it keeps {len(model.support_):,} of {len(digits.y):,} training rows")
    figure, (left, right) = panels(2, height=4)
    X, y = make_moons(120, noise=0.17, random_state=0)
    plot.decision_regions(mercer.SVC(C=30, gamma=1).fit(X, y), X, y, ax=left)
    left.set(title="Rows beyond the margin drop out", xlabel="x₁", ylabel="x₂")
    X, y = wave()
    plot.regression_curve(mercer.SVR(C=10, gamma=4, epsilon=0.2).fit(X, y), X, y, ax=right)
    right.set(title="So do rows within the tube", xlabel="x", ylabel="y")
    return share_legend(figure)


def patches(digits):
    """A kernel on patches"""
    side = round(digits.X.shape[1] ** 0.5)
    size = 5 if side > 8 else 3
    features = mercer.ConvolutionalFeatureMap(
        (side, side), patch_size=size, n_centers=32, pooled_size=min(side // 2, 6), random_state=0
    )
    digits.fit("Gaussian SVM on patches", make_pipeline(features, mercer.SVC(C=10)))
    figure, ax = panels(1, height=1.9)
    # Two lines of 16 patches, with a gap around each.
    tiles = features.centers_[0].reshape(2, 16, size, size)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    ax.imshow(np.block([list(line) for line in tiles])[:-1, :-1], cmap="viridis")
    ax.set(title=f"32 typical patches of {size} × {size} pixels, with ink in yellow")
    ax.set_axis_off()
    return figure


def wall(digits):
    """The n × n wall"""
    figure, (more, size, fewer) = panels(3, height=3.3)
    model = mercer.KernelRidgeClassifier(0.01)
    plot.learning_curve(model, digits.X, digits.y, cv=3, ax=more).set_title("More rows help")

    n = np.logspace(3, 7, 50)
    size.loglog(n, 8 * n**2 / 1e9, color=ORANGE, label="K, whole")
    size.loglog(n, 8 * n * 1000 / 1e9, "--", color=BLUE, label="exact, by tiles")
    size.loglog(n, np.full_like(n, 24 * 4000**2 / 1e9), "k:", label="4,000 centers")
    size.set(title="But K grows as n²", xlabel="training rows", ylabel="gigabytes")
    size.legend(fontsize="small")

    limit = 8 * len(digits.y) ** 2 // 2
    model.set_params(solver="cg", tol=1e-3, memory_limit=limit)
    exact = digits.fit(f"exact ridge within {limit / 1e6:,.0f} MB, half the size of K", model)
    counts = [len(digits.y) // share for share in (64, 32, 16, 8, 4)]
    scores = [
        digits.fit(f"{m} centers", mercer.KernelRidgeClassifier(0.01, n_centers=m)) for m in counts
    ]
    fewer.axhline(exact, color=ORANGE, label=f"exact, on {len(digits.y):,} rows")
    fewer.semilogx(counts, scores, "o-", color=BLUE, label="with centers")
    fewer.set_xticks(counts, [f"{count:,}" for count in counts])
    fewer.minorticks_off()
    fewer.set(title="A few centers come close", xlabel="centers", ylabel="test accuracy")
    fewer.legend(fontsize="small", loc="lower right")
    return figure


STEPS = (
    overview,
    neighbors,
    lift,
    kernels,
    condition,
    softmax,
    reparameterization,
    logistic,
    ridge,
    svm,
    patches,
    wall,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", type=Path, metavar="FOLDER", help="holds MNIST's four IDX files")
    parser.add_argument("--output", type=Path, metavar="FOLDER", default=Path("figures"))
    arguments = parser.parse_args()
    try:
        digits = mnist(arguments.mnist) if arguments.mnist else bundled_digits()
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(str(error))
    for step in STEPS:
        path = arguments.output / f"{step.__name__}.png"
        print(f"{step.__doc__} ({path})", flush=True)
        step(digits).savefig(path, dpi=120)
        # A palette makes the file a third of the size.
        with Image.open(path) as picture:
            picture.convert("RGB").quantize().save(path)


if __name__ == "__main__":
    main()
