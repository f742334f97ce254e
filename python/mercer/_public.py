"""Every public name."""

from . import kernels
from ._base import FitReport
from ._check import MercerCheck, check_mercer
from ._feature_maps import GaussianFeatureMap, PolynomialFeatureMap
from ._load import load
from ._neighbors import NearestNeighbors
from ._pairwise import kernel_matmul, pairwise_kernels
from ._pca import KernelPCA
from ._ridge import KernelRidge, KernelRidgeClassifier
from ._voting import KNeighborsClassifier, KNeighborsRegressor

__all__ = [
    "FitReport",
    "GaussianFeatureMap",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeClassifier",
    "MercerCheck",
    "NearestNeighbors",
    "PolynomialFeatureMap",
    "check_mercer",
    "kernel_matmul",
    "kernels",
    "load",
    "pairwise_kernels",
]
