"""The live lattice's settings: one schema for its controls, its URLs and its socket messages."""

import math
from typing import Any, Self

from gibbslab.core import (
    DYNAMICS_BY_GEOMETRY,
    MeanFieldGas,
    coexistence_mu,
    critical_temperature,
)

from ..state.context import Context
from ..state.parameters import Choice, Flag, Integer, Number, create_seed_parameter
from ..state.query import format_link
from ..state.tab_state import State

MAX_LIVE_SIZE = 2048
_DYNAMICS_LABELS = {
    "checkerboard": "Checkerboard",
    "random-site": "Random sites",
    "cluster": "Whole clusters",
    "kawasaki": "Swaps (Kawasaki)",
}


class _EvenSize(Integer):
    """An even side length, which checkerboard dynamics and the triangular lattice both require."""

    def constrain_value(self, value: int, state: LiveState, context: Context) -> int:
        return max(4, super().constrain_value(value, state, context) // 2 * 2)


def _get_temperature_marks(state: LiveState, context: Context) -> dict[str, float]:
    exact = critical_temperature(state.coupling, state.geometry)
    mean_field = MeanFieldGas(state.coupling, state.geometry).critical_temperature
    if state.coupling == 0:
        return {}
    return (
        {"T_c": exact}
        if exact == mean_field
        else {"exact T_c": exact, "mean-field T_c": mean_field}
    )


def _get_mu_marks(state: LiveState, context: Context) -> dict[str, float]:
    """Return the slider mark at μ_c, or none at J₀ = 0, where no phases coexist."""
    return {"μ_c": coexistence_mu(state.coupling, state.geometry)} if state.coupling else {}


def _get_temperature_range(state: LiveState, context: Context) -> tuple[float, float]:
    t_c = MeanFieldGas(state.coupling, state.geometry).critical_temperature
    return 0, 1.5 * max(0.2, t_c or 1)


def _get_mu_range(state: LiveState, context: Context) -> tuple[float, float]:
    centre, half_width = coexistence_mu(state.coupling, state.geometry), max(1.0, state.coupling)
    return centre - half_width, centre + half_width


def _get_energy_scale(state: LiveState) -> float:
    """Return the ratio of T_c to that of the square lattice at J₀ = 1."""
    return critical_temperature(state.coupling, state.geometry) / critical_temperature()


def _create_delta_mu_parameter(
    default: float, label: str, experiment: str, slider_range: tuple[float, float]
) -> Number:
    return Number(
        default,
        label,
        0.001,
        20,
        slider=lambda state, context: (
            slider_range[0],
            slider_range[1] * max(1, _get_energy_scale(state)),
        ),
        log=True,
        symbol=r"\Delta\mu",
        colour="weight",
        is_visible=lambda state: state.experiment == experiment,
    )


class LiveState(State):
    """The settings of a live lattice. Each attribute is also a link key.

    Attributes
    ----------
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.
    size : int
        Side length L, from 4 to 2,048. An odd value is rounded down.
    coupling : float
        Bond energy J₀, from 0 to 10.
    temperature : float
        Temperature T, from 0 to 1,000.
    mu : float
        Chemical potential μ, from −1,000 to 1,000.
    dynamics : {"checkerboard", "random-site", "cluster", "kawasaki"}
        Update rule.
    start : {"random", "empty", "full", "droplet", "stripes"}
        Initial configuration.
    seed : int
        Random seed.
    speed : float
        Sweeps per frame, from 0.01 to 1,000.
    slow : bool
        Whether to show single Metropolis attempts instead of sweeps.
    brush : int
        Brush radius in lattice spacings, from 0 to 256.
    experiment : {"ramp", "quench", "droplets"}
        The experiment of the Transition view.
    span, jump, excess : float
        |μ − μ_c| for the ramp's amplitude, the quench and the droplets, from 0.001 to 20.
    droplets : bool
        Whether the droplets experiment starts with droplets.
    period : int
        Sweeps per cycle of the ramp or the quench, from 100 to 1,000,000.
    """

    geometry = Choice(
        "square",
        "Lattice",
        {"square": "Square", "triangular": "Triangular", "all-to-all": "All-to-all"},
    )
    size = _EvenSize(
        256,
        "Sites along a side",
        4,
        MAX_LIVE_SIZE,
        stops=[2**power for power in range(5, 12)],
        get_bounds=lambda state, context: (4, context.host.limits.lattice_size),
        symbol="L",
    )
    coupling = Number(
        1.0, "Attraction", 0, 10, slider=(0, 2), step=0.01, symbol="J_0", colour="energy"
    )
    temperature = Number(
        critical_temperature(),
        "Temperature",
        0,
        1000,
        slider=_get_temperature_range,
        step=0.001,
        marks=_get_temperature_marks,
        symbol="T",
        colour="entropy",
    )
    mu = Number(
        -2.0,
        "Chemical potential",
        -1000,
        1000,
        slider=_get_mu_range,
        step=0.005,
        marks=_get_mu_marks,
        symbol=r"\mu",
        colour="weight",
    )
    dynamics = Choice(
        "checkerboard",
        "Update rule",
        _DYNAMICS_LABELS,
        get_options=lambda state, context: {
            d: _DYNAMICS_LABELS[d] for d in DYNAMICS_BY_GEOMETRY[state.geometry]
        },
    )
    start = Choice(
        "random",
        "Starting state",
        {start: start.title() for start in ("random", "empty", "full", "droplet", "stripes")},
    )
    seed = create_seed_parameter()
    speed = Number(
        5.0,
        "Sweeps per frame",
        0.01,
        1000,
        stops=[0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200],
    )
    slow = Flag(False, "Slow motion")
    brush = Integer(
        16, "Brush radius", 0, 256, symbol="R", slider=lambda state, context: (0, state.size // 4)
    )

    experiment = Choice(
        "ramp", "Experiment", {"ramp": "Slow ramp", "quench": "Sudden jump", "droplets": "Droplets"}
    )
    span = _create_delta_mu_parameter(0.5, "Swing around μ_c", "ramp", (0.05, 2.5))
    jump = _create_delta_mu_parameter(0.075, "Jump past μ_c", "quench", (0.02, 1))
    excess = _create_delta_mu_parameter(0.01, "Distance past μ_c", "droplets", (0.004, 0.1))
    droplets = Flag(True, "Start with droplets", is_visible=lambda s: s.experiment == "droplets")
    period = Integer(
        1600,
        "Sweeps per cycle",
        100,
        1_000_000,
        stops=[200 * 2**power for power in range(8)],
        is_visible=lambda state: state.experiment != "droplets",
    )

    @property
    def is_at_coexistence(self) -> bool:
        """Whether `mu` equals μ_c, within rounding."""
        return math.isclose(self.mu, coexistence_mu(self.coupling, self.geometry), abs_tol=1e-12)


class Setup(LiveState):
    """The input of a simulation: the settings of `LiveState` and the view.

    Attributes
    ----------
    view : {"live", "transition"}
        With "transition", the experiment controls μ and `mu` is ignored.
    """

    view = Choice("live", "View", {"live": "Live", "transition": "Transition"})

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> Self:
        """Validate settings, such as those in a page's JSON message, and build a `Setup`.

        Parameters
        ----------
        settings : dict
            Values by attribute name. An omitted setting takes its default.

        Returns
        -------
        Setup
            The settings, each adjusted to what the others allow.

        Raises
        ------
        ValueError
            If a key is unknown or its value is invalid. The message names the key.
        """
        values = {
            name: cls.get_parameter(name).validate_value(value) for name, value in settings.items()
        }
        return cls.from_values(values).constrain_values(Context())

    @classmethod
    def from_state(cls, state: LiveState, view: str) -> Self:
        """Build a `Setup` from a tab's state.

        Parameters
        ----------
        state : LiveState
            The settings to copy.
        view : {"live", "transition"}
            The view that runs the simulation.

        Returns
        -------
        Setup
            The settings of `state` with `view`.
        """
        return cls.from_values(
            {"view": view} | {k: getattr(state, k) for k in LiveState.get_parameters()}
        )

    @property
    def is_cyclic(self) -> bool:
        """Whether the experiment repeats every `period` sweeps."""
        return self.view == "transition" and self.experiment != "droplets"

    @property
    def sampler_key(self) -> tuple[object, ...]:
        """The settings that determine the cost of a sweep."""
        return self.size, self.geometry, self.dynamics

    def to_query(self) -> str:
        """Serialise these settings as a link.

        Returns
        -------
        str
            A URL query string with the view, the temperature and every non-default setting.
        """
        overrides = {
            name: parameter.format_for_link(value)
            for name, parameter in self.get_parameters().items()
            if (value := getattr(self, name)) != parameter.default or name == "temperature"
        }
        return format_link("lattice", self.view, overrides, {})
