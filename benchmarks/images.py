"""The benchmarks of convolutional features."""

from typing import Any

import data
import numpy as np
from data import Split
from work import Row, Run, estimator, score, timed

SHAPE = (28, 28)
PATCH, POOLED, GAMMA = 5, 6, 4.0


def by_jax(centers: Any, X: Any) -> tuple[float, Any]:
    """The same steps, compiled for batches of 100 images. The compilation is not timed."""
    import jax
    import jax.numpy as jnp

    values, vectors = np.linalg.eigh(np.exp(GAMMA * (centers @ centers.T - 1)))
    root = vectors / np.sqrt(values + 1e-3) @ vectors.T
    places = (np.arange(SHAPE[0] - PATCH + 1) + 0.5) * POOLED / (SHAPE[0] - PATCH + 1)
    bells = np.exp(-((places - np.arange(POOLED)[:, None] - 0.5) ** 2))
    bells /= bells.sum(axis=1, keepdims=True)

    def convolve(images: Any, filters: Any) -> Any:
        filters = jnp.asarray(filters.T.reshape(PATCH, PATCH, 1, -1), jnp.float32)
        return jax.lax.conv_general_dilated(
            images, filters, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )

    @jax.jit
    def features(images: Any) -> Any:
        norms = jnp.sqrt(convolve(images**2, np.ones((1, PATCH**2))))
        embedded = norms * jnp.exp(
            GAMMA * (convolve(images, centers) / jnp.maximum(norms, 1e-20) - 1)
        )
        pooled = jnp.einsum("ay,bx,nyxc->nabc", bells, bells, embedded)
        return (pooled @ root).reshape(len(images), -1)

    batches = X.reshape(-1, 100, *SHAPE, 1)
    features(batches[0])
    return timed(lambda: np.concatenate([features(batch) for batch in batches]))


def transform(library: str, split: Split) -> Run:
    """The answer is the greatest difference from Mercer's float64 features, over the largest."""
    model = estimator("mercer", "ConvolutionalFeatureMap", image_shape=SHAPE, random_state=0).fit(
        split.X
    )
    if library == "jax":
        seconds, found = by_jax(model.centers_[0], split.X)
    else:
        seconds, found = timed(lambda: model.transform(split.X))
    wanted = model.transform(split.X[:500].astype(np.float64))
    return Run(seconds, float(abs(found[:500] - wanted).max() / abs(wanted).max()))


def automatic(library: str, split: Split) -> Run:
    """The peer "pixels" is the automatic classifier that is not told of the images' shape."""
    own = {"image_shape": SHAPE, "memory_limit": "2GB"} if library == "mercer" else {}
    fresh = estimator("mercer", "AutoKernelClassifier", random_state=0, **own)
    seconds, model = timed(lambda: fresh.fit(split.X, split.y))
    return Run(seconds, score(model.predict(split.X_test), split.y_test))


NEEDS = "ConvolutionalFeatureMap"
ROWS = {
    "mnist-features": Row(data.mnist, transform, ("jax",), (0, 1e-4), 2, needs=NEEDS),
    "mnist-images": Row(data.mnist, automatic, ("pixels",), (0.994, 1), 3, 2.5e9, NEEDS),
}
