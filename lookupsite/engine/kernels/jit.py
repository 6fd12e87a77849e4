"""Loops over bytes, compiled to machine code by Numba.

A kernel's annotations are its one signature, so it compiles once and is then loaded from Numba's
cache. Kernels check no bounds, so callers size their outputs.
`make test-bounds` turns the checks on. `_nrt`, `_cache` and `rtsys` are private to Numba, which is
why pyproject.toml caps its version.
"""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.runtime import rtsys
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")

# A kernel only reads these...
Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
Ints = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]
Longs = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
Words = Annotated[NDArray[np.uint64], types.Array(types.uint64, 1, "C", readonly=True)]
# ...and fills these.
OutBytes = Annotated[NDArray[np.uint8], types.uint8[::1]]
OutInts = Annotated[NDArray[np.int32], types.int32[::1]]
OutLongs = Annotated[NDArray[np.int64], types.int64[::1]]
OutWords = Annotated[NDArray[np.uint64], types.uint64[::1]]
OutFloats = Annotated[NDArray[np.float64], types.float64[::1]]

_SCALARS = {int: types.int64, bool: types.boolean}
_loaders: list[Callable[[], object]] = []
_loading = threading.Lock()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on its first call."""

    compiled: Any = None

    def load() -> Any:
        nonlocal compiled
        with _loading:
            if compiled is None:
                hints = get_type_hints(function, include_extras=True)
                del hints["return"]
                made: Any = numba.njit(cache=True, nogil=True, _nrt=False)(function)
                made._cache._cache_file._source_stamp = _source_digest(function)
                _load(made, tuple(_SCALARS.get(h) or h.__metadata__[0] for h in hints.values()))
                made.disable_compile()
                compiled = made
        return compiled

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return (compiled or load())(*args)

    _loaders.append(load)
    return cast(Callable[P, R], call)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A step that kernels call."""
    return cast(Callable[P, R], numba.njit(forceinline=True, _nrt=False)(function))


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Like `inline`, for a long step that is called from several places."""
    return cast(Callable[P, R], numba.njit(_nrt=False)(function))


def load_kernels() -> None:
    """Compile or load every imported kernel now, so that no user waits for it."""
    for load in _loaders:
        load()


def _load(made: Any, signature: tuple[Any, ...]) -> None:
    """Numba would first import all that compiling needs, which takes longer than a small job."""
    rtsys.initialize(made.targetctx)
    if cached := made._cache._load_overload(signature, made.targetctx):
        made.add_overload(cached)
    else:
        made.compile(signature)


def _source_digest(function: Callable[..., Any]) -> str:
    """Of all that goes into a kernel's machine code. Numba itself watches only the kernel's file.

    That is this file, those of the steps and intrinsics that it reaches, and their constants.
    """
    package, reached, constants = function.__module__.partition(".")[0], [function], []
    for each in reached:  # it grows
        names, scopes = _names_in(each.__code__), [each.__globals__]
        for value in (scope[name] for scope in scopes for name in names if name in scope):
            called = getattr(value, "py_func", None) or getattr(value, "_defn", None)
            if isinstance(value, ModuleType):
                if value.__name__.startswith(package) and all(vars(value) is not s for s in scopes):
                    scopes.append(vars(value))
            elif called and called not in reached:
                reached.append(called)
            elif isinstance(value, int | float | str | bytes | tuple | np.generic | np.ndarray):
                constants.append(pickle.dumps(value))
    files = dict.fromkeys([__file__, *(each.__code__.co_filename for each in reached)])
    return hashlib.sha256(
        b"".join([*(Path(f).read_bytes() for f in files), *constants])
    ).hexdigest()


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]
