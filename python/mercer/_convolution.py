"""The features of a convolutional kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from . import _native
from ._base import Estimator
from ._images import flattened, given_shape
from ._input import Data
from ._native import Model, Params
from ._parameters import choice, flag, integer, real, seed
from ._transformer import Transformer
from ._types import Floats, MatrixLike, Rows, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

#: The parameter for each field of a layer.
_LAYER = {
    "patch_size": "patch_size",
    "centers": "n_centers",
    "pooled_size": "pooled_size",
    "gamma": "gamma",
}


class ConvolutionalFeatureMap(ClassNamePrefixFeaturesOutMixin, Transformer, Estimator):
    """The features of a convolutional kernel on images (Mairal, 2016), learned without labels.

    A layer embeds each patch x as ‖x‖·K(Z, Z)^(−½) k(Z, x/‖x‖), and pools the embeddings with
    Gaussian weights. X has shape (n, height, width) or (n, height, width, channels), or is flat
    rows with `image_shape`. The features are float32 unless X is float64.

    Parameters
    ----------
    image_shape : (height, width) or (height, width, channels)
        What flat rows stand for. Without it, each is one line of gray pixels.
    patch_size : int or list of int
        The side of a square patch. It and the next three take a list to give several layers. None
        is 5, or 1 for rows with no shape.
    n_centers : int or list of int
        The number of centers Z, which spherical k-means learns.
    pooled_size : int or list of int
        The most cells along each side, after pooling.
    gamma : float or list of float
        The γ of the kernel exp(γ(⟨x, z⟩ − 1)) between patches of unit length.
    whiten : bool or "auto"
        Whether the first layer centers and whitens its patches. "auto" does so for color.
    random_state : int or RandomState
        Seeds the sample of patches and the first centers.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`. The device must be "cpu".

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 256, (4, 12, 12), np.uint8)
    >>> ConvolutionalFeatureMap(n_centers=8, pooled_size=2).fit_transform(images).shape
    (4, 32)
    """

    def __init__(
        self,
        image_shape: Sequence[int] | None = None,
        *,
        patch_size: int | Sequence[int] | None = None,
        n_centers: int | Sequence[int] = 64,
        pooled_size: int | Sequence[int] = 6,
        gamma: float | Sequence[float] = 4.0,
        whiten: bool | str = "auto",
        random_state: Seed = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn the centers from the images in X."""
        flat, shape = flattened(X, given_shape(self.image_shape))
        rows = self._validate(flat)
        height, width, channels = shape or (1, rows.shape[1], 1)
        if isinstance(self.whiten, str):
            choice("whiten", self.whiten, ["auto"])
        values = {
            "shape": {"height": height, "width": width, "channels": channels},
            "layers": self._layers(5 if shape else 1),
            "whiten": channels > 1 if self.whiten == "auto" else flag("whiten", self.whiten),
            "seed": seed(self.random_state),
        }
        params = Params({"convolution": values}, _LAYER)
        return self._adopt(_native.fit(Data(rows), self._resources(), params))

    def transform(self, X: MatrixLike) -> Floats:
        """The features of each image: cell by cell, with a value for each of the last centers."""
        rows = self._queries(X)
        features: Floats = self._model.transform(rows, self._resources())
        return features

    @property
    def image_shape_(self) -> tuple[int, int, int] | None:
        """The height, width and channels of the images."""
        return self._model.image_shape

    @property
    def centers_(self) -> list[Floats]:
        """For each layer, Z, of shape (n_centers, values in a patch)."""
        return [centers.T for _, centers in self._model.convolution]

    @property
    def whitening_(self) -> Floats | None:
        """What the first layer multiplies each patch by, from the right, if anything."""
        return self._model.convolution[0][0]

    @property
    def _n_features_out(self) -> int:
        return int(
            self._model.transform(np.zeros((1, self.n_features_in_)), self._resources()).size
        )

    def _queries(self, X: MatrixLike) -> Rows:
        shape = self._model.image_shape
        # Rows that were never said to be images get scikit-learn's message about their width.
        return super()._queries(
            flattened(X, shape)[0] if shape and shape[0] > 1 else flattened(X, None)[0]
        )

    def _layers(self, default_patch_size: int) -> list[dict[str, Any]]:
        given = {field: getattr(self, name) for field, name in _LAYER.items()}
        if self.patch_size is None:
            given["patch_size"] = default_patch_size
        lengths = {len(value) for value in given.values() if np.ndim(value)} or {1}
        if len(lengths) > 1:
            raise ValueError(f"the lists among {', '.join(_LAYER.values())} must have one length")

        def at(layer: int, field: str) -> float:
            value = given[field][layer] if np.ndim(given[field]) else given[field]
            return real("gamma", value) if field == "gamma" else integer(_LAYER[field], value, 1)

        return [{field: at(layer, field) for field in _LAYER} for layer in range(*lengths)]

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        layers = model.params["layers"]
        own = {name: [layer[field] for layer in layers] for field, name in _LAYER.items()}
        return own | {"image_shape": model.image_shape, "whiten": model.params["whiten"]}
