"""Conversions of results: arrays to a data frame, and a generator to its final value."""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def create_dataframe(**columns: ArrayLike) -> Any:
    """Return a pandas.DataFrame of `columns`, broadcast together and flattened in C order."""
    import pandas as pd  # on demand, because the static site has no pandas

    arrays = np.broadcast_arrays(*columns.values())
    return pd.DataFrame({name: a.flatten() for name, a in zip(columns, arrays, strict=True)})


def create_runner[**P, R](generator: Callable[P, Iterator[R]], returns: str) -> Callable[P, R]:
    """Return the function `run_<generator>`, which returns the last value of `generator`.

    It has the generator's signature and "Parameters" section. `returns` describes the value.
    """

    @functools.wraps(generator)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return deque(generator(*args, **kwargs), maxlen=1)[0]

    docstring = generator.__doc__ or ""
    parameters = docstring[docstring.find("Parameters\n") : docstring.find("Yields\n")]
    run.__name__ = run.__qualname__ = f"run_{generator.__name__}"
    run.__doc__ = (
        f"Run `{generator.__name__}` to completion, and return its final result.\n\n"
        f"{parameters}Returns\n-------\n{returns}"
    )
    return run
