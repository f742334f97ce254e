"""Every public name."""

from . import kernels
from ._approximation import Nystroem, RBFSampler
from ._auto import AutoKernelClassifier, AutoKernelRegressor
from ._base import FitReport
from ._check import MercerCheck, check_mercer
from ._convolution import ConvolutionalFeatureMap
from ._density import KernelDensity
from ._explain import Explanation, FeatureExplanation
from ._feature_maps import GaussianFeatureMap, PolynomialFeatureMap
from ._load import load
from ._logistic import KernelLogisticRegression
from ._neighbor_graphs import KNeighborsTransformer, RadiusNeighborsTransformer
from ._neighbors import NearestNeighbors
from ._onnx import to_onnx
from ._outliers import LocalOutlierFactor
from ._pairwise import kernel_matmul, pairwise_kernels
from ._pca import KernelPCA
from ._process import GaussianProcessRegressor
from ._ridge import KernelRidge, KernelRidgeClassifier
from ._ridge_cv import KernelRidgeCV
from ._svc import SVC, NuSVC
from ._svm import SVR, NuSVR, OneClassSVM
from ._voting import KNeighborsClassifier, KNeighborsRegressor

__all__ = [
    "SVC",
    "SVR",
    "AutoKernelClassifier",
    "AutoKernelRegressor",
    "ConvolutionalFeatureMap",
    "Explanation",
    "FeatureExplanation",
    "FitReport",
    "GaussianFeatureMap",
    "GaussianProcessRegressor",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "KernelLogisticRegression",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
    "KernelRidgeClassifier",
    "LocalOutlierFactor",
    "MercerCheck",
    "NearestNeighbors",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "OneClassSVM",
    "PolynomialFeatureMap",
    "RBFSampler",
    "RadiusNeighborsTransformer",
    "check_mercer",
    "kernel_matmul",
    "kernels",
    "load",
    "pairwise_kernels",
    "to_onnx",
]
