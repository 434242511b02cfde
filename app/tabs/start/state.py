"""The Start page's settings: one temperature and a seed."""

from ...view_api import (
    Context,
    Number,
    State,
    TemperatureCoupling,
    TemperatureUndefined,
    create_seed_parameter,
)

MIN_SLIDER_TEMPERATURE, MAX_SLIDER_TEMPERATURE = 0.3, 30.0
SWEEP_TEMPERATURES = [0.3, 0.5, 0.7, 1.0, 1.5, 2.5, 5.0, 10.0, 30.0]


class StartState(State):
    temperature = Number(
        0.7,
        "Temperature",
        0.01,
        1000,
        log=True,
        slider=(MIN_SLIDER_TEMPERATURE, MAX_SLIDER_TEMPERATURE),
        symbol="T",
        colour="entropy",
        marks=lambda state, context: {
            "cold": MIN_SLIDER_TEMPERATURE,
            "hot": MAX_SLIDER_TEMPERATURE,
        },
    )
    seed = create_seed_parameter()


def _reject_coupling(state: StartState, context: Context) -> float:
    raise TemperatureUndefined(
        "This temperature stays on the Start page, so each tab opens at its best."
    )


TEMPERATURE_COUPLING = TemperatureCoupling[StartState]("temperature", _reject_coupling, "", "")
