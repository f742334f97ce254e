"""Checks of arguments. Each returns a plain Python value, or raises a ValueError that names it.

The core checks the range of a model's own parameters, so for those only the type is checked here.
"""

import math
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ._types import Seed


def real(name: str, value: Any) -> float:
    if isinstance(value, Real):
        return float(value)
    raise ValueError(f"{name} must be a number, not {value!r}")


def reals(name: str, values: Any) -> list[float]:
    """One number or a sequence of them, as a list."""
    return [real(name, value) for value in np.ravel(values).tolist()]


def count(name: str, value: Any) -> int:
    """A whole number that the core can hold."""
    if isinstance(value, Real) and 0 <= float(value) < 2**32 and float(value).is_integer():
        return int(float(value))
    raise ValueError(f"{name} must be a positive whole number below 2**32, not {value!r}")


def optional(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    """The same check, which also lets None pass."""
    return lambda name, value: None if value is None else check(name, value)


def one_of(options: Mapping[str, str]) -> Callable[[str, Any], str]:
    """A check for a choice, which gives the core's name for it."""
    return lambda name, value: options[choice(name, value, options)]


def number(name: str, value: Any, least: float = -math.inf) -> float:
    if isinstance(value, Real) and math.isfinite(value) and float(value) >= least:
        return float(value)
    bound = f" of at least {least}" if math.isfinite(least) else ""
    raise ValueError(f"{name} must be a finite number{bound}, not {value!r}")


def unbounded(name: str, value: Any) -> float:
    """A number of at least 0, which may be infinite."""
    if isinstance(value, Real) and float(value) >= 0:
        return float(value)
    raise ValueError(f"{name} must be a number of at least 0, not {value!r}")


def numbers(name: str, values: Any, least: float = -math.inf) -> list[float]:
    """One number or a sequence of them, as a list."""
    return [number(name, value, least) for value in np.ravel(values).tolist()]


def integer(name: str, value: Any, least: int) -> int:
    if isinstance(value, Real) and least <= float(value) < 2**32 and float(value).is_integer():
        return int(float(value))
    raise ValueError(f"{name} must be a whole number from {least} to 2**32 - 1, not {value!r}")


def limit(name: str, value: Any) -> int | None:
    """A count of at least 1, or None for no limit."""
    return None if value is None else integer(name, value, 1)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    listed = ", ".join(map(repr, options))
    raise ValueError(f"{name}={value!r} is not supported; the choices are {listed}")


def flag(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {value!r}")


def gamma(value: Any) -> float | str:
    """A number, or the name of the rule that takes γ from the rows."""
    if isinstance(value, str):
        return choice("gamma", value, ("scale", "auto"))
    return "auto" if value is None else number("gamma", value, 0)


def seed(random_state: Seed) -> int:
    """None is a fixed seed: fits repeat, and NumPy's global generator is left alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return 0 if random_state is None else integer("random_state", random_state, 0)
