"""The Python package's promises, less scikit-learn's own methods, which vary with its version."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import warnings
from collections.abc import Callable, Iterator

import numpy as np

import mercer

#: Public members and operators, but not the methods that scikit-learn writes into each class.
MEMBER = re.compile(r"(?!set_\w+_request)[a-zA-Z]\w*|__(add|bool|call|mul|rmul)__")


def promises() -> Iterator[str]:
    parts = [part.name for part in pkgutil.iter_modules(mercer.__path__) if part.name[0] != "_"]
    for module in [mercer, *(importlib.import_module(f"mercer.{part}") for part in parts)]:
        yield module.__name__
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                yield from _of_class(path, value)
            else:
                yield from _of_function(path, value) if callable(value) else [path]


def _of_function(path: str, function: Callable[..., object]) -> Iterator[str]:
    """A line for all that a call must pass, and one for each argument that it may."""
    parameters = inspect.signature(function).parameters.values()
    required = []
    for position, parameter in enumerate(each for each in parameters if each.name != "self"):
        text = str(parameter.replace(annotation=parameter.empty))
        if parameter.default is parameter.empty and not text.startswith("*"):
            required.append(f"{text}=…" if parameter.kind is parameter.KEYWORD_ONLY else text)
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path}(…, {text}) at position {position}"
        else:
            yield f"{path}(…, {text})"
    yield f"{path}({', '.join(required)})"


def _of_class(path: str, kind: type) -> Iterator[str]:
    ours = [base for base in kind.__mro__ if base.__module__.startswith("mercer")]
    if dataclasses.is_dataclass(kind) and not hasattr(kind, "get_params"):
        # Users read results, and do not build them.
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(kind))
    else:
        yield from [path] if inspect.isabstract(kind) else _of_function(path, kind.__init__)
    for base in {base for own in ours for base in own.__bases__}:
        if base.__module__.startswith("sklearn"):
            yield f"{path} extends {base.__name__}"
    for name in filter(MEMBER.fullmatch, {name for own in ours for name in vars(own)}):
        member = getattr(kind, name)
        yield from (
            _of_function(f"{path}.{name}", member) if callable(member) else [f"{path}.{name}"]
        )
    if hasattr(kind, "fit"):
        yield from (f"{path}.{name}" for name in vars(_fitted(kind)) if re.match(r"[^_].*_$", name))


def _fitted(kind: type) -> object:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return kind().fit(np.arange(12.0).reshape(6, 2), [0, 0, 0, 1, 1, 1])
