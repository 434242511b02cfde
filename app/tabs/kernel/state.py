"""Bandwidth settings of the kernel-regression tab and their coupling to the shared g."""

import math
from collections.abc import Callable, Collection
from typing import Any

from ...view_api import Context, Number, State, TemperatureCoupling, TemperatureUndefined
from .points import PointsState, get_points
from .table import TableState

MIN_BANDWIDTH = 1e-150  # keeps 1/h² finite in float64
NO_OPTIMUM_MESSAGE = "Finding the best width takes three points or more, not all at one x."


def create_bandwidth_parameter(default: float, **options: Any) -> Number:
    style: dict[str, Any] = {"symbol": "h", "colour": "entropy", "log": True}
    return Number(default, "Kernel width", MIN_BANDWIDTH, math.inf, **style, **options)


def _get_bandwidth_unit(state: PointsState, context: Context) -> str:
    time_axis = get_points(state, context).time_axes[0]
    return time_axis.unit if time_axis else ""


def _get_optimum_mark(state: PointsState, context: Context) -> dict[str, float]:
    optimum = get_points(state, context).optimum
    return {"best": optimum.bandwidth} if optimum else {}


class KernelState(PointsState):
    bandwidth = create_bandwidth_parameter(
        0.05,
        slider=lambda state, context: get_points(state, context).bandwidth_range,
        marks=_get_optimum_mark,
        unit=_get_bandwidth_unit,
    )


def convert_beta_to_bandwidth(beta: float) -> float:
    return max(beta**-0.5, MIN_BANDWIDTH) if beta > 0 else math.inf


def create_bandwidth_coupling[S: State](
    key: str,
    get_reference: Callable[[S, Context], float],
    description: str,
    reset_keys: Collection[str] = (),
) -> TemperatureCoupling[S]:
    """Couple the bandwidth setting `key` to g through β = 1/h².

    `get_reference` returns the bandwidth h₀ at which g = 1. A change to a setting in `reset_keys`
    replaces the data and resets g to 1.
    """
    return TemperatureCoupling(
        key,
        get_reference_beta=lambda state, context: (
            max(get_reference(state, context), MIN_BANDWIDTH) ** -2
        ),
        formula=r"(h_0/h)^2",
        reference_description=description,
        to_beta=lambda h, state: h**-2,
        from_beta=lambda beta, state: convert_beta_to_bandwidth(beta),
        data_keys=reset_keys,
    )


def _get_optimal_bandwidth(state: PointsState, context: Context) -> float:
    if optimum := get_points(state, context).optimum:
        return optimum.bandwidth
    raise TemperatureUndefined(NO_OPTIMUM_MESSAGE)


LINK = create_bandwidth_coupling(
    "bandwidth",
    _get_optimal_bandwidth,
    "the width h₀ that best predicts each point from the others",
    {*TableState.get_parameters()} - {"first_line", "missing", "toggled"},
)
