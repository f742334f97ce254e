"""How an estimator's parameters correspond to the fields of its family's struct in the core.

The core declares and validates each parameter. Python only gives it scikit-learn's name, and checks
its type.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ._native import Model, Params
from ._parameters import count, optional, real, seed


class Parameter(NamedTuple):
    """One parameter of an estimator."""

    #: Its name in the estimator's constructor.
    name: str
    #: Takes that name and the user's value, and gives the core's value or raises a ValueError.
    to_core: Callable[[str, Any], Any]
    #: Gives the user's value for a fitted model's.
    from_core: Callable[[Any], Any] = lambda value: value


#: The fields of the core's `SolverOptions`.
SOLVER_OPTIONS = {
    "tolerance": Parameter("tol", optional(real)),
    "max_iterations": Parameter("max_iter", optional(count)),
    "seed": Parameter("random_state", lambda _, value: seed(value)),
}


class Family:
    """A variant of the core's `Params`, with the estimator's parameter for each of its fields."""

    def __init__(self, name: str, parameters: Mapping[str, Parameter]) -> None:
        self._name, self._parameters = name, parameters
        self._names = {field: parameter.name for field, parameter in parameters.items()}

    def params(self, estimator: object, **given: Any) -> Params:
        """The validated parameters. A field that is not `given` is read from the estimator."""
        values = {
            field: to_core(name, getattr(estimator, name))
            for field, (name, to_core, _) in self._parameters.items()
            if field not in given and hasattr(estimator, name)
        }
        return Params({self._name: values | given}, self._names)

    def arguments(self, estimator: object, model: Model) -> dict[str, Any]:
        """The arguments with which an estimator of this class would fit such a model."""
        values = model.params
        return {
            name: from_core(values[field])
            for field, (name, _, from_core) in self._parameters.items()
            if values.get(field) is not None and hasattr(estimator, name)
        }
