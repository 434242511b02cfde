"""Conversion of the `x` and `y` arguments of `gibbslab.show` to the tab's table."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import checks
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError
from gibbslab.core.io.sheets import MAX_ROWS
from gibbslab.core.regression.smoother import MAX_MAGNITUDE

from ...datasets.user_arrays import convert_to_array
from ...view_api import ArrayInput, Context, StateUpdate, truncate_middle
from .table import TableState, replace_table

_EPOCH, _ONE_DAY = np.datetime64("1970-01-01", "us"), np.timedelta64(1, "D")
# The same date range as for table files.
_START_DAY, _END_DAY = (np.array(["1000", "3000"], "datetime64[D]") - _EPOCH) / _ONE_DAY
# Matched as strings, because pandas' missing values do not support equality tests.
_MISSING_STRINGS = ("None", "nan", "NaT", "<NA>")


def _import_arrays(state: TableState, context: Context, arrays: Mapping[str, Any]) -> StateUpdate:
    if missing := [name for name in "xy" if name not in arrays]:
        raise UserInputError(f"x and y must be given together, but {missing[0]} is missing")
    x, y = (convert_to_array(name, arrays[name]) for name in "xy")
    shape_text = f"x has shape {x.shape} and y has shape {y.shape}"
    if x.size != y.size or any(array.shape not in [(x.size,), (x.size, 1)] for array in (x, y)):
        raise UserInputError(
            f"x and y must have shape (n,) or (n, 1) with the same n, but {shape_text}"
        )
    if not 1 <= x.size <= MAX_ROWS:
        raise UserInputError(f"x and y must hold from 1 to {MAX_ROWS:,} points, but {shape_text}")
    (x, x_kind), (y, y_kind) = _convert_column("x", x.ravel()), _convert_column("y", y.ravel())
    if np.isnan(x + y).all():
        raise UserInputError(
            "x and y must both have a value at one point or more, but none has both"
        )
    names = [_get_column_name(arrays[name], name) for name in "xy"]
    entry = {"names": names, "columns": (x, y), "kinds": (x_kind, y_kind), "taken": (0, 1)}
    return replace_table(context, "Your data", entry, show_preview=False)


def _get_column_name(values: Any, default: str) -> str:
    """Return the name of a pandas Series or of a DataFrame's only column, or `default`."""
    name = values.columns[0] if hasattr(values, "columns") else getattr(values, "name", None)
    return truncate_middle(name, 60) if name and isinstance(name, str) else default


def _convert_column(name: str, values: NDArray[Any]) -> tuple[Floats, str]:
    """Return `values` as floats, with NaN for missing values, and the column's kind."""
    if values.dtype.kind in "OSU":
        numbers, kind = _convert_objects(name, values.tolist())
    elif values.dtype.kind == "M":
        numbers, kind = _convert_to_days(values), "date"
    else:
        numbers, kind = checks.validate_floats(name, values, check_finite=False), "number"
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    if kind == "date" and ((numbers < _START_DAY) | (numbers >= _END_DAY)).any():
        raise UserInputError(f"{name} must hold dates in the years 1000 to 2999")
    if (np.abs(numbers) > MAX_MAGNITUDE).any():
        raise UserInputError(f"{name} must hold numbers within ±{MAX_MAGNITUDE:g}")
    return numbers, kind


def _convert_objects(name: str, values: list[Any]) -> tuple[Floats, str]:
    numbers, kinds = np.full(len(values), np.nan), set()
    for index, value in enumerate(values):
        if str(value) in _MISSING_STRINGS:
            continue
        numbers[index], kind = _convert_object(f"{name}[{index}]", value)
        kinds.add(kind)
    if len(kinds) > 1:
        kind_names = " and ".join(f"{kind}s" for kind in sorted(kinds))
        raise UserInputError(f"{name} must hold values of one kind, not {kind_names}")
    return numbers, kinds.pop() if kinds else "number"


def _convert_object(name: str, value: Any) -> tuple[float, str]:
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64):
        return float(_convert_to_days(value)), "date"
    if isinstance(value, datetime.time):
        return float(
            _convert_to_days(datetime.datetime.combine(_EPOCH.item(), value, None))
        ), "time"
    if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
        return float(value), "number"
    raise UserInputError(
        f"{name} must be a number, a date or a time of day, not "
        f"{truncate_middle(repr(value), 60)}; "
        "convert it first, as pandas.to_numeric and pandas.to_datetime do for text"
    )


def _convert_to_days(dates: Any) -> Any:
    return (np.asarray(dates, "datetime64[us]") - _EPOCH) / _ONE_DAY


ARRAYS = ArrayInput(("x", "y"), "source", _import_arrays)
