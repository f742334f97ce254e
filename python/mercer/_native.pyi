import os
from collections.abc import Callable
from typing import TypedDict, final, type_check_only

from ._input import Data
from ._parts import Parts
from ._resources import Resources
from ._table import Frame
from ._types import Floats, Found, Indices, Rows

__all__ = [
    "VERSION",
    "ExplicitMap",
    "Model",
    "answer",
    "check_kernel",
    "command",
    "default_memory_limit",
    "fit_auto",
    "fit_fourier",
    "fit_logistic",
    "fit_neighbors",
    "fit_nystroem",
    "fit_pca",
    "fit_ridge",
    "fit_svm",
    "kernel_matrix",
    "kernel_product",
    "merge",
    "parse_size",
    "tune_ridge",
]

VERSION: str

@type_check_only
class SharedSettings(TypedDict):
    kernel: str
    intercept: bool
    centers: int | None
    tolerance: float | None
    max_iterations: int | None
    seed: int

@type_check_only
class RidgeSettings(SharedSettings):
    alphas: list[float]
    solver: str

@type_check_only
class GridSettings(TypedDict):
    alphas: list[float] | None
    gammas: list[float] | None
    search_gamma: bool
    per_target: bool
    splits: list[tuple[Indices, Indices]] | None
    leave_one_out: bool
    groups: Indices | None
    score: str
    scorer: Callable[[Indices, int | None, Floats], float] | None

@type_check_only
class AutoSettings(TypedDict):
    centers: int | None
    folds: int | None
    splits: list[tuple[Indices, Indices]] | None
    groups: Indices | None
    score: str
    scorer: Callable[[Indices, int | None, Floats], float] | None
    seed: int

@type_check_only
class LogisticSettings(SharedSettings):
    c: float
    primal: bool | None

@type_check_only
class SvmSettings(TypedDict):
    kernel: str
    c: float | None
    nu: float | None
    epsilon: float | None
    probabilities: bool
    break_ties: bool
    tolerance: float
    max_iterations: int | None
    seed: int

@type_check_only
class NeighborSettings(TypedDict):
    count: int
    metric: str
    weighting: str

@type_check_only
class PcaSettings(TypedDict):
    kernel: str
    components: int | None
    tolerance: float | None
    max_iterations: int | None
    seed: int

@final
class ExplicitMap:
    @staticmethod
    def polynomial(features: int, gamma: float, coef0: float, degree: int) -> ExplicitMap: ...
    @staticmethod
    def gaussian(features: int, gamma: float, order: int) -> ExplicitMap: ...
    def size(self) -> int: ...
    def names(self, columns: list[str]) -> list[str]: ...
    def apply(self, rows: Rows, resources: Resources) -> Floats: ...

@final
class Model:
    def __new__(cls, bytes: bytes) -> Model: ...
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Model: ...
    def save(self, path: str | os.PathLike[str], notes: dict[str, str]) -> None: ...
    def scores(self, rows: Rows, resources: Resources) -> Floats: ...
    def transform(self, rows: Rows, resources: Resources) -> Floats: ...
    def class_scores(self, rows: Rows, resources: Resources) -> Floats: ...
    def probabilities(self, rows: Rows, resources: Resources) -> Floats: ...
    def log_probabilities(self, rows: Rows, resources: Resources) -> Floats: ...
    def deviations(self, rows: Rows, resources: Resources) -> Floats: ...
    def interval_radii(self, level: float) -> list[float]: ...
    def classify(self, rows: Rows, resources: Resources) -> Indices: ...
    def nearest(self, rows: Rows, resources: Resources, count: int) -> Found: ...
    def within(self, rows: Rows, resources: Resources, radius: float) -> Found: ...
    def explain(
        self, rows: Rows, resources: Resources, top: int | None, score: int | None, nearest: bool
    ) -> str: ...
    def encode(self, frame: Frame) -> tuple[Rows, list[str]]: ...
    @property
    def kind(self) -> str: ...
    @property
    def note(self) -> str | None: ...
    @property
    def parameters(self) -> dict[str, str]: ...
    @property
    def kernel(self) -> str | None: ...
    @property
    def classes(self) -> str | None: ...
    @property
    def report(self) -> str: ...
    @property
    def tuning(self) -> str | None: ...
    @property
    def is_automatic(self) -> bool: ...
    @property
    def length_scales(self) -> list[float] | None: ...
    @property
    def feature_importances(self) -> list[float] | None: ...
    @property
    def features(self) -> int: ...
    @property
    def training_rows(self) -> int: ...
    @property
    def is_prepared(self) -> bool: ...
    @property
    def table_columns(self) -> int: ...
    @property
    def table_names(self) -> list[str] | None: ...
    @property
    def rows(self) -> Rows: ...
    @property
    def is_sparse(self) -> bool: ...
    @property
    def targets(self) -> Floats | Indices | None: ...
    @property
    def has_probabilities(self) -> bool: ...
    @property
    def class_sizes(self) -> list[int]: ...
    @property
    def steps(self) -> list[int]: ...
    @property
    def support(self) -> Indices: ...
    @property
    def coefficients(self) -> Floats: ...
    @property
    def intercepts(self) -> Floats: ...
    @property
    def eigenvalues(self) -> Floats: ...
    @property
    def linear_weights(self) -> Floats: ...

def fit_ridge(rows: Data | Parts, resources: Resources, settings: RidgeSettings) -> Model: ...
def fit_logistic(rows: Data | Parts, resources: Resources, settings: LogisticSettings) -> Model: ...
def tune_ridge(
    data: Data, resources: Resources, settings: RidgeSettings, grid: GridSettings
) -> Model: ...
def fit_auto(
    data: Data, resources: Resources, settings: AutoSettings
) -> tuple[Model, list[str]]: ...
def fit_svm(data: Data, resources: Resources, settings: SvmSettings) -> Model: ...
def fit_neighbors(data: Data, resources: Resources, settings: NeighborSettings) -> Model: ...
def fit_pca(data: Data, resources: Resources, settings: PcaSettings) -> Model: ...
def fit_nystroem(centers: Data, resources: Resources, kernel: str) -> Model: ...
def fit_fourier(
    data: Data, resources: Resources, gamma: str, normals: Floats, phases: Floats
) -> Model: ...
def check_kernel(kernel: str, rows: Rows, resources: Resources) -> str: ...
def kernel_matrix(kernel: str, x: Rows, z: Rows, resources: Resources) -> Floats: ...
def kernel_product(kernel: str, x: Rows, z: Rows, v: Floats, resources: Resources) -> Floats: ...
def answer(
    question: bytes, basis: bytes, data: Data, before: tuple[int, int], resources: Resources
) -> bytes: ...
def merge(answers: list[bytes]) -> bytes: ...
def parse_size(text: str) -> int | None: ...
def default_memory_limit() -> int: ...
def command(arguments: list[str]) -> int: ...
