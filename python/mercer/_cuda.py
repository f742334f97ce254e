"""Naming a GPU, loading NVIDIA's libraries from where pip puts them, and arrays on a GPU."""

import ctypes
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

#: DLPack's codes for memory that the CPU can read: its own, and what CUDA or ROCm has pinned.
_HOST_DEVICES = (1, 3, 11)


def gpu_number(device: object) -> int:
    """The number of the GPU that a device names. The CUDA libraries are loaded on the way."""
    if not isinstance(device, str) or not (name := re.fullmatch("cuda(?::([0-9]{1,9}))?", device)):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    load_libraries()
    return int(name[1] or 0)


@cache
def load_libraries() -> None:
    """Load what pip installed. The core then gets those copies, or reports what is missing."""
    with suppress(ImportError):
        from cuda import pathfinder

        for library in ("nvrtc", "cublas", "cusolver"):
            with suppress(pathfinder.DynamicLibNotFoundError):
                path = pathfinder.load_nvidia_dynamic_lib(library).abs_path
                # NVRTC 13.0 opens its builtins by name alone, and does not look beside itself.
                if library == "nvrtc" and path:
                    for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
                        ctypes.CDLL(str(builtins))


def refuse_gpu_arrays(*arrays: object) -> None:
    """Raise an error that says what to do with an array of PyTorch, CuPy or JAX on a GPU."""
    for array in arrays:
        place = getattr(type(array), "__dlpack_device__", None)
        if place and place(array)[0] not in _HOST_DEVICES:
            raise TypeError(
                f"this {type(array).__name__} is on a GPU, and Mercer takes arrays in the host's "
                "memory, even with device='cuda'; pass x.detach().cpu().numpy() for PyTorch, "
                "x.get() for CuPy, or np.asarray(x) for JAX"
            )
