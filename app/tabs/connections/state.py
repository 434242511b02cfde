"""Settings that several of the tab's views share."""

import math

from ...view_api import Number, State, TemperatureCoupling, create_seed_parameter


class ConnectionsState(State):
    temperature = Number(
        1.0,
        "Temperature",
        0.001,
        1000,
        log=True,
        slider=(0.1, 30),
        symbol=r"T/T_0",
        colour="entropy",
        marks=lambda state, context: {"T₀": 1},
    )
    seed = create_seed_parameter()


LINK = TemperatureCoupling[ConnectionsState](
    "temperature",
    get_reference_beta=lambda state, context: 1.0,
    formula="T_0/T",
    reference_description="each system’s own reference temperature T₀",
    to_beta=lambda temperature, state: 1 / temperature,
    from_beta=lambda beta, state: 1 / beta if beta else math.inf,
)
