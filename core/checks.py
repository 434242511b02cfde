"""Argument validators. Each returns the converted value or raises UserInputError with its name."""

import datetime
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .errors import UserInputError

Floats = NDArray[np.float64]
_REAL_TYPES = (float, int, Real)  # isinstance is slow for the ABC, so it comes last
_REJECTED_TYPES = (bool, np.timedelta64)  # both are instances of Integral
_DATETIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
# By dtype kind. NumPy would silently cast these to float, dates to counts of an unstated unit.
_NON_REAL_KINDS = {
    "M": "dates or times; for days, pass (dates - dates[0]) / np.timedelta64(1, 'D')",
    "m": "durations; for days, pass durations / np.timedelta64(1, 'D')",
    "c": "complex ones",
}


def _format_range(low: float, high: float, exclude_low: bool = False) -> str:
    lower_bound = f"above {low:,}" if exclude_low else f"from {low:,}"
    if low == -math.inf:
        return "" if high == math.inf else f" up to {high:,}"
    if high == math.inf:
        return f" {lower_bound}" if exclude_low else f" of {low:,} or more"
    return f" {lower_bound} to {high:,}"


def _safe_repr(value: Any) -> str:
    if isinstance(value, int) and abs(value) > 10**40:
        return "a number of more than 40 digits"
    return repr(value)


def validate_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    exclude_low: bool = False,
    allow_infinite: bool = False,
) -> float:
    """Return `value` as a float in [low, high].

    `exclude_low` rejects `low` itself, and `allow_infinite` accepts ±∞.
    """
    if (
        isinstance(value, _REAL_TYPES)
        and not isinstance(value, _REJECTED_TYPES)
        and not (isinstance(value, int) and value.bit_length() > 1023)  # overflows a float
        and low <= float(value) <= high
        and not (exclude_low and value == low)
        and (allow_infinite or math.isfinite(value))
    ):
        return float(value)
    expected = "a number" if allow_infinite else "a finite number"
    raise UserInputError(
        f"{name} must be {expected}{_format_range(low, high, exclude_low)}, not {_safe_repr(value)}"
    )


def validate_integer(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    """Return `value` as an int in [low, high]."""
    if (
        isinstance(value, Integral)
        and not isinstance(value, _REJECTED_TYPES)
        and low <= int(value) <= high
    ):
        return int(value)
    raise UserInputError(
        f"{name} must be a whole number{_format_range(low, high)}, not {_safe_repr(value)}"
    )


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of the strings in `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    raise UserInputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def validate_floats(
    name: str,
    value: ArrayLike,
    ndim: int | None = None,
    *,
    check_finite: bool = True,
    dtype: DTypeLike = np.float64,
) -> Floats:
    """Return `value` as a non-empty float array, with `ndim` axes unless `ndim` is None."""
    if dtype is not np.float64 and np.dtype(dtype).kind != "f":
        raise UserInputError(f"dtype must be np.float32 or np.float64, not {dtype!r}")
    if np.ma.is_masked(value):
        raise UserInputError(f"{name} is a masked array; pass only the entries that are not masked")
    try:
        array = np.asarray(value)
        first_item = array.flat[0] if array.dtype == object and array.size else None
        dtype_kind = "M" if isinstance(first_item, _DATETIME_TYPES) else array.dtype.kind
        array = array if dtype_kind in _NON_REAL_KINDS else np.asarray(array, dtype=dtype)
    except TypeError, ValueError, OverflowError:
        raise UserInputError(f"{name} must be a rectangular array of numbers") from None
    if dtype_kind in _NON_REAL_KINDS:
        raise UserInputError(f"{name} must hold real numbers, not {_NON_REAL_KINDS[dtype_kind]}")
    if ndim is not None and array.ndim != ndim:
        raise UserInputError(f"{name} must be {ndim}-dimensional, not of shape {array.shape}")
    if array.size == 0:
        raise UserInputError(f"{name} must hold at least one number")
    if check_finite and not np.isfinite(array).all():
        raise UserInputError(f"{name} must hold finite numbers only")
    return array
