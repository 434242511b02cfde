"""A user's own measurements on Capacity's phase diagram: `gibbslab.show(…, points=frame)`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gibbslab.core import checks
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from ...view_api import (
    ArrayInput,
    Axis,
    Choice,
    Context,
    DataRequirement,
    Plot,
    Result,
    StateUpdate,
    format_count,
    format_list,
)
from .state import HopfieldState

_ENTRY = "hopfield/points"
_COLUMN_BOUNDS = {"alpha": (0, math.inf), "temperature": (0, math.inf), "overlap": (-1, 1)}
_ROUNDING_TOLERANCE = 1e-6
_MAX_ROWS = 20_000
_REQUIREMENT = DataRequirement(_ENTRY, "measured points", "Pass yours to gibbslab.show as points.")


class OverlayState(HopfieldState):
    overlay = Choice(
        "none",
        "On the phase diagram",
        {"none": "Theory only", "points": "Your points"},
        requirements={"points": _REQUIREMENT},
    )


def _is_table(value: object) -> bool:
    """Return False for the coordinates that Landscape's setting `points` takes."""
    return isinstance(value, Mapping) or hasattr(value, "columns") or hasattr(value, "to_dataframe")


def _read_column(table: Any, name: str) -> Floats:
    label = f"column {name!r} of points"
    values = checks.validate_floats(label, table[name], 1)
    low, high = _COLUMN_BOUNDS[name]
    for extreme in (values.min(), values.max()):
        if not low - _ROUNDING_TOLERANCE <= extreme <= high + _ROUNDING_TOLERANCE:
            checks.validate_number(f"each value in {label}", float(extreme), low, high)
    return values.clip(low, high)


def _import_points(state: OverlayState, context: Context, arrays: Mapping[str, Any]) -> StateUpdate:
    table = arrays["points"]
    if hasattr(table, "to_dataframe"):
        table = table.to_dataframe()
    if hasattr(table, "reset_index"):  # pandas' groupby moves its keys to the index
        levels = (_COLUMN_BOUNDS.keys() & table.index.names) - set(table.columns)
        table = table.reset_index(list(levels))
    names = [str(name) for name in getattr(table, "columns", table)]
    if missing := [name for name in _COLUMN_BOUNDS if name not in names]:
        raise UserInputError(
            f"points has no column {' or '.join(map(repr, missing))}. It needs alpha, temperature "
            f"and overlap, and has {format_list(names or ['no columns'], 12)}"
        )
    columns = {name: _read_column(table, name) for name in _COLUMN_BOUNDS}
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise UserInputError(f"the columns of points must have one length, not {lengths}")
    if lengths["alpha"] > _MAX_ROWS:
        raise UserInputError(
            f"points may have at most {_MAX_ROWS:,} rows, not {lengths['alpha']:,}"
        )
    return StateUpdate({"overlay": "points"}, {_ENTRY: columns})


def extend_result(result: Result, state: OverlayState, context: Context) -> Result:
    """Add the user's points to Capacity's `result`, and extend the axes to include them."""
    if state.overlay != "points":
        return result
    if not context.is_pane_visible("phases"):
        notice = "Your points are on the phase diagram, which is under Details (panes=phases)."
        return replace(result, notices=[*result.notices, notice])
    loads, temperatures, overlaps = (context.store[_ENTRY][name] for name in _COLUMN_BOUNDS)
    max_load, max_temperature = max(0.25, 1.03 * loads.max()), max(2, 1.03 * temperatures.max())
    description = (
        f"Outlined dots: your {format_count(len(loads), 'point')}. In theory, unrelated memories "
        "survive in the green regions."
    )
    return replace(
        result,
        tables={
            **result.tables,
            "your points": {"x": loads, "y": temperatures, "overlap": np.abs(overlaps)},
        },
        numbers={**result.numbers, "points": len(loads)},
        axes={
            **result.axes,
            "phases.x": Axis((-0.015 * max_load, max_load)),
            "phases.y": Axis((-0.02 * max_temperature, max_temperature)),
        },
        titles={**result.titles, "phases": "Where recall works"},
        pane_descriptions={**result.pane_descriptions, "phases": description},
    )


def add_marks(plot: Plot) -> None:
    plot.add_dots("your points", "@overlap", scale=1.3, ramp="weight", line_color="muted")
    plot.add_colour_bar("weight", "|overlap| 0", "1")
    plot.options["keys"][-1]["needs"] = "your points"  # no legend without the points


ARRAYS = ArrayInput[OverlayState](
    ("points",), "overlay", _import_points, lambda name, value: not _is_table(value)
)
