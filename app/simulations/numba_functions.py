"""Finds the numba functions that a simulation calls, and makes them seedable and nonblocking."""

import functools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .errors import is_library_file


def find_numba_functions(simulation: object) -> list[Any]:
    """Return the jitted functions that the methods and attributes of `simulation` refer to."""
    if "numba" not in sys.modules:
        return []
    from numba.extending import is_jitted

    visited: dict[int, Any] = {}
    pending: list[Any] = [type(simulation), *vars(simulation).values()]
    while pending:
        value = pending.pop()
        if id(value) not in visited:
            visited[id(value)] = value
            pending += _iter_references(value)
    return [value for value in visited.values() if is_jitted(value)]


def _iter_references(value: Any) -> Iterator[Any]:
    if isinstance(value, type):
        for base in value.__mro__:
            if base.__module__.partition(".")[0] not in ("builtins", "param", "numpy"):
                yield from vars(base).values()
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, dict):
        yield from filter(callable, value.values())
    elif isinstance(value, FunctionType) and not is_library_file(value.__code__.co_filename):
        names = set(_iter_names(value.__code__))
        yield from (cell.cell_contents for cell in value.__closure__ or ())
        for item in [value.__globals__[name] for name in names & value.__globals__.keys()]:
            members = vars(item) if isinstance(item, ModuleType) else {}
            yield from (item, *(members[name] for name in names & members.keys()))


def _iter_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


def release_gil(function: Any) -> None:
    """Recompile `function` with nogil=True. Otherwise a slow call blocks every other thread."""
    options = function.targetoptions
    if not (options.get("nogil") or options.get("forceobj")):
        options["nogil"] = True
        function.recompile()


@functools.cache
def compile_seed_function() -> Callable[[int], None]:
    """Return a function that seeds numba's own generators, which are separate for each thread."""
    import random

    import numba
    import numpy as np

    def seed_generators(seed: int) -> None:
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)

    return numba.njit(seed_generators)
