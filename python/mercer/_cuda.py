"""Naming a GPU, and loading NVIDIA's libraries from where pip puts them."""

import re
from contextlib import suppress
from functools import cache


def gpu_number(device: object) -> int:
    """The number of the GPU that a device names. The CUDA libraries are loaded on the way."""
    if not isinstance(device, str) or not (name := re.fullmatch("cuda(?::([0-9]{1,9}))?", device)):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    load_libraries()
    return int(name[1] or 0)


@cache
def load_libraries() -> None:
    """Load what pip installed. The core searches only the path, and reports what is missing."""
    with suppress(ImportError):
        from cuda import pathfinder

        for library in ("nvrtc", "cublas", "cusolver"):
            with suppress(pathfinder.DynamicLibNotFoundError):
                pathfinder.load_nvidia_dynamic_lib(library)
