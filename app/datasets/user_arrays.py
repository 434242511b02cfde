"""Conversion of the arguments of `gibbslab.show` to NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError


def convert_to_array(name: str, value: object) -> NDArray[Any]:
    """Convert `value` to an array, with None for masked entries. Errors cite it as `name`."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:  # a tensor's message names the fix
        raise UserInputError(f"{name} must be a rectangular array: {error}") from error
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        # astype(object) would convert datetime64[ns] values to integers.
        array = np.array(list(array.flat), object).reshape(array.shape)
        array[value.mask] = None
    return array
