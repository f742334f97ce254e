"""Model files, whether Python, Rust or the command line wrote them."""

import os
from typing import Any

from . import _note
from ._approximation import Nystroem, RBFSampler
from ._auto import AutoKernelClassifier, AutoKernelRegressor
from ._base import Estimator
from ._convolution import ConvolutionalFeatureMap
from ._density import KernelDensity
from ._logistic import KernelLogisticRegression
from ._native import Model, ModelKind
from ._neighbor_graphs import KNeighborsTransformer, RadiusNeighborsTransformer
from ._neighbors import NearestNeighbors
from ._outliers import LocalOutlierFactor
from ._pca import KernelPCA
from ._process import GaussianProcessRegressor
from ._ridge import KernelRidge, KernelRidgeClassifier
from ._ridge_cv import KernelRidgeCV
from ._svc import SVC, NuSVC
from ._svm import SVR, NuSVR, OneClassSVM
from ._voting import KNeighborsClassifier, KNeighborsRegressor

#: For each kind of model, its estimators. The first that accepts a model opens it.
_ESTIMATORS: dict[ModelKind, list[type[Estimator]]] = {
    ModelKind.RIDGE: [
        AutoKernelClassifier,
        AutoKernelRegressor,
        KernelRidgeClassifier,
        KernelRidge,
        KernelRidgeCV,
    ],
    ModelKind.LOGISTIC: [KernelLogisticRegression],
    ModelKind.SVM: [AutoKernelClassifier, SVC, NuSVC, SVR, NuSVR],
    ModelKind.ONE_CLASS: [OneClassSVM],
    ModelKind.NEIGHBORS: [
        KNeighborsClassifier,
        KNeighborsRegressor,
        NearestNeighbors,
        KNeighborsTransformer,
        RadiusNeighborsTransformer,
        LocalOutlierFactor,
    ],
    ModelKind.PCA: [KernelPCA],
    ModelKind.NYSTROEM: [Nystroem],
    ModelKind.FOURIER: [RBFSampler],
    ModelKind.DENSITY: [KernelDensity],
    ModelKind.PROCESS: [GaussianProcessRegressor],
    ModelKind.CONVOLUTION: [ConvolutionalFeatureMap],
}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a model file. Nothing in the file is run.

    A model that the command line trained on a table predicts from a pandas or polars frame with
    that table's columns.

    >>> import mercer, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mercer.KernelRidge(alpha=0.5).fit([[0], [1]], [0, 1]).save(f"{folder}/line.mercer")
    ...     load(f"{folder}/line.mercer")
    KernelRidge(alpha=0.5)
    """
    model = Model.load(path)
    candidates = _ESTIMATORS[model.model_kind]
    if model.note is None:
        kind = next(kind for kind in candidates if kind._accepts(model))
        return kind(**kind._parameters_of(model))._restore(model, {"_any_width": model.is_sparse})
    try:
        name, parameters, attributes = _note.read(model.note)
        kind = {kind.__name__: kind for kind in candidates}[name]
        return kind(**parameters)._restore(model, attributes)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        message = f"{path} describes an estimator that this version of Mercer does not know"
        raise ValueError(f"{message}: {error}") from error
