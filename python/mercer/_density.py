"""Kernel density estimation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import check_random_state

from . import _native
from ._base import Estimator
from ._family import Family, Parameter
from ._input import Data
from ._metrics import MetricChoice
from ._native import Model
from ._parameters import choice, flag, integer, real, seed
from ._types import Floats, MatrixLike, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

_KERNELS = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")
_RULES = {"scott": "scott", "silverman": "silverman", "loo": "leave_one_out"}


def _bandwidth(name: str, value: Any) -> float | str:
    return _RULES[choice(name, value, _RULES)] if isinstance(value, str) else real(name, value)


class KernelDensity(Estimator):
    """The density p(x) = Σ wᵢk(‖x − xᵢ‖/h), scaled so that it integrates to 1.

    The log density is right however far x is from the rows. With up to three features, the
    Gaussian and exponential kernels take time that is about linear in the rows and the queries.

    Parameters
    ----------
    bandwidth : float, "scott", "silverman" or "loo"
        The width h. The first two rules suit features of variance 1. "loo" maximizes the
        leave-one-out likelihood, in which each row's copies are left out with it.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
        The function k.
    metric, metric_params
        Any named metric of scikit-learn's `BallTree`, and its parameters. The density integrates
        to 1 only for the Euclidean metric.
    atol, rtol : float
        Each density may be off by `atol` plus `rtol` times itself, which saves time. The defaults
        are exact to rounding.
    algorithm, breadth_first, leaf_size
        They apply only to `tree_`. Mercer picks its own method.
    device, n_jobs, memory_limit, verbose
        As in `KernelRidge`. The device must be "cpu".

    Examples
    --------
    >>> KernelDensity(bandwidth=1).fit([[0]]).score_samples([[0], [100]]).round(3)
    array([-9.190000e-01, -5.000919e+03])
    """

    _family = Family(
        "density",
        {
            "bandwidth": Parameter("bandwidth", _bandwidth),
            "kernel": Parameter("kernel", lambda name, value: choice(name, value, _KERNELS)),
            "rtol": Parameter("rtol", real),
            "atol": Parameter("atol", real),
        },
    )

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Store the rows of X, of shape (n, d), and settle the bandwidth."""
        data = Data(self._validate(X)).weighted(sample_weight)
        if self.device != "cpu":
            raise ValueError(f"KernelDensity does not support device={self.device!r}; use 'cpu'")
        choice("algorithm", self.algorithm, ("auto", "kd_tree", "ball_tree"))
        flag("breadth_first", self.breadth_first)
        integer("leaf_size", self.leaf_size, 1)
        params = self._family.params(
            self, **MetricChoice.of(self.metric, self.metric_params)._asdict()
        )
        return self._adopt(_native.fit(data, self._resources(), params))

    def score_samples(self, X: MatrixLike) -> Floats:
        """The log density at each row of X, of shape (n,). It is −inf where the density is 0."""
        return self._evaluate(Model.scores, X)[:, 0]

    def score(self, X: MatrixLike, y: object = None) -> float:
        """The total log likelihood of the rows of X."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Floats:
        """Random rows from the density, of shape (n_samples, d). The metric must be Euclidean."""
        count, generator = integer("n_samples", n_samples, 0), check_random_state(random_state)
        return self._model.sample(count, seed(generator), self._resources())

    @property
    def bandwidth_(self) -> float:
        """The bandwidth as a number."""
        return float(self._model.params["bandwidth"])

    @property
    def tree_(self) -> BallTree | KDTree:
        """scikit-learn's tree of the rows, built on each access. Mercer does not use it."""
        is_kd = self.algorithm != "ball_tree" and self.metric in KDTree.valid_metrics
        return (KDTree if is_kd else BallTree)(
            self._model.rows,
            leaf_size=self.leaf_size,
            metric=self.metric,
            sample_weight=self._model.weights,
            **(self.metric_params or {}),
        )

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        return super()._parameters_of(model) | MetricChoice(model.params["metric"]).arguments()
