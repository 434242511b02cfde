"""The Network view's second mode: four neurons with editable weights, and all their microstates."""

import numpy as np

from gibbslab.core import Microstates, critical_temperature, enumerate_microstates

from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    Flag,
    Integer,
    Node,
    Numbers,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    format_count,
    format_latex,
    format_number,
)
from .state import ConnectionsState

PANES = ("neurons", "parameters", "microstates")
NEURON_COUNT, MAX_MAGNITUDE, STEP = 4, 1.0, 0.05
STATE_COUNT = 2**NEURON_COUNT
_FIRST, _SECOND = np.triu_indices(NEURON_COUNT, 1)
_X, _Y = np.array([[-1.0, 1, 1, -1], [1, 1, -1, -1]])  # clockwise from the top left
_SUBSCRIPTS = "₁₂₃₄"
_PARAMETER_NAMES = [
    *(f"w{_SUBSCRIPTS[i]}{_SUBSCRIPTS[j]}" for i, j in zip(_FIRST, _SECOND, strict=True)),
    *(f"h{subscript}" for subscript in _SUBSCRIPTS),
]
# A ring with the weights and the bias of the gas at its default μ.
_DEFAULTS = {"weights": (0.25, 0, 0.25, 0.25, 0, 0.25), "biases": (0.05,) * NEURON_COUNT}


class SmallNetworkState(ConnectionsState):
    small = Flag(False, "Edit a small network")
    weights = Numbers(
        _DEFAULTS["weights"],
        "Weights of pairs 12, 13, 14, 23, 24, 34",
        -MAX_MAGNITUDE,
        MAX_MAGNITUDE,
    )
    biases = Numbers(_DEFAULTS["biases"], "Biases of the neurons", -MAX_MAGNITUDE, MAX_MAGNITUDE)
    microstate = Integer(STATE_COUNT - 1, "Selected microstate", 0, STATE_COUNT - 1)


def _compute_microstates(state: SmallNetworkState) -> Microstates:
    weights = np.zeros((NEURON_COUNT, NEURON_COUNT))
    weights[_FIRST, _SECOND] = weights[_SECOND, _FIRST] = state.weights
    return enumerate_microstates(weights, state.biases, state.temperature * critical_temperature())


def _set_parameter(state: SmallNetworkState, name: str, event: PointerEvent) -> StateUpdate:
    values = list(getattr(state, name))
    if 0 <= event.index < len(values):
        value = min(max(event.x, -MAX_MAGNITUDE), MAX_MAGNITUDE)
        values[event.index] = round(round(value / STEP) * STEP, 2)
    return StateUpdate({name: values})


def _flip_neuron(state: SmallNetworkState, context: Context, event: PointerEvent) -> StateUpdate:
    neuron = int(np.hypot(_X - event.x, _Y - event.y).argmin())
    return StateUpdate({"microstate": state.microstate ^ (STATE_COUNT >> neuron + 1)})


def _select_state(state: SmallNetworkState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"microstate": min(max(round(event.y), 0), STATE_COUNT - 1)})


def _get_hebbian_settings(state: SmallNetworkState) -> dict[str, tuple[float, ...]]:
    spins = _compute_microstates(state).spins[state.microstate]
    weights = spins[_FIRST] * spins[_SECOND] / NEURON_COUNT
    return {"weights": tuple(weights.tolist()), "biases": (0.0,) * NEURON_COUNT}


_LOSS_MESSAGE = "The weights and biases have been replaced."
ACTIONS = (
    Action[SmallNetworkState](
        "hebb",
        "Store this state by Hebb’s rule",
        lambda state, context: StateUpdate(
            _get_hebbian_settings(state), loss_message=_LOSS_MESSAGE
        ),
        is_visible=lambda state, context: state.small,
        is_enabled=lambda state, context: not state.has_values(_get_hebbian_settings(state)),
    ),
    Action[SmallNetworkState](
        "ring",
        "Reset to a ring",
        lambda state, context: StateUpdate(_DEFAULTS, loss_message=_LOSS_MESSAGE),
        is_visible=lambda state, context: state.small,
        is_enabled=lambda state, context: not state.has_values(_DEFAULTS),
    ),
)


def build_panes(builder: FigureBuilder) -> tuple[Node, Node, Node]:
    """Return the panes named in `PANES`."""
    neurons = builder.create_plot(
        "neurons", "Four neurons", x=None, y=None, x_span=(-1.5, 1.5), y_span=(-1.6, 1.6),
        aspect=1.9, hint="Click to flip one",
        description="Blue weights favour equal spins, and orange ones opposite spins.",
    )  # fmt: skip
    neurons.add_segments("edges", "@colour", line_width="@width")
    neurons.add_dots("neurons", "@fill", scale=6, line_color="state")
    neurons.add_labels("neurons", "@ink")
    neurons.decoration.add("edges")
    neurons.on_tap("Flip a neuron", _flip_neuron)

    parameters = builder.create_plot(
        "parameters", "Weights w and biases h", x="value", y="", aspect=0.75,
        x_span=(-1.15 * MAX_MAGNITUDE, 1.15 * MAX_MAGNITUDE),
        y_span=(len(_PARAMETER_NAMES) - 0.5, -0.5), hint="Drag a dot",
        description="A weight joins two neurons. A positive bias favours +.",
    )  # fmt: skip
    parameters.add_boxes("values", "@colour", fill_alpha=0.45)
    parameters.add_labels("values", "ink", "center_right", x_offset=-11)
    parameters.add_labels("values", "ink", "center_left", text="@right_text", x_offset=11)
    parameters.add_handles(
        "weight handles", "Weight", lambda state, context, e: _set_parameter(state, "weights", e),
        "@colour", axis="x",
    )  # fmt: skip
    parameters.add_handles(
        "bias handles", "Bias", lambda state, context, e: _set_parameter(state, "biases", e),
        "@colour", axis="x",
    )  # fmt: skip

    microstates = builder.create_plot(
        "microstates", f"All {STATE_COUNT} microstates", x="probability P", y="", aspect=0.85,
        x_span=(0, 1), y_span=(STATE_COUNT - 0.5, -0.5), hint="Click to select one",
        description="Exact. In a stable state, every flip raises the energy.",
    )  # fmt: skip
    microstates.add_boxes("selected state", fill_color=None, line_color="state", line_width=1.5)
    microstates.add_boxes("probabilities", "weight")
    microstates.add_labels("probability labels", "ink", "center_left", padding=5)
    microstates.add_labels("probability labels", "paper", "center_right", text="@inside", padding=5)
    microstates.on_tap("Select a microstate", _select_state)
    return neurons, parameters, microstates


def _format_spins(spins: np.ndarray) -> str:
    return " ".join("+" if spin > 0 else "−" for spin in spins)


def _format_probability(probability: float) -> str:
    return "<0.1%" if probability < 0.0005 else f"{probability:.1%}"


def _build_row_boxes(rows: np.ndarray, lengths: np.ndarray, height: float) -> Table:
    edges = {"left": np.zeros(len(rows)), "right": lengths}
    return edges | {"bottom": rows - height / 2, "top": rows + height / 2}


def _build_parameter_tables(state: SmallNetworkState) -> dict[str, Table]:
    values, weight_count = np.array([*state.weights, *state.biases]), len(state.weights)
    rows = np.arange(len(values))
    colours = ["entropy" if w < 0 else "energy" for w in state.weights] + ["weight"] * NEURON_COUNT
    labels = [format_number(value) for value in values]
    handles: Table = {"x": values, "y": rows, "colour": colours}
    return {
        "edges": {
            "x0": _X[_FIRST],
            "y0": _Y[_FIRST],
            "x1": _X[_SECOND],
            "y1": _Y[_SECOND],
            "width": 1 + 12 * np.abs(state.weights),
            "colour": [c if w else "faint" for c, w in zip(colours, state.weights, strict=False)],
        },
        "values": {
            **_build_row_boxes(rows, values, 0.3),
            "colour": colours,
            "x": np.zeros(len(rows)),
            "y": rows,
            # A value is written on the side that has no bar.
            "text": np.where(values < 0, "", labels).tolist(),
            "right_text": np.where(values < 0, labels, "").tolist(),
        },
        "weight handles": {name: column[:weight_count] for name, column in handles.items()},
        "bias handles": {name: column[weight_count:] for name, column in handles.items()},
    }


def compute_result(state: SmallNetworkState) -> Result:
    microstates, selected = _compute_microstates(state), state.microstate
    p, spins, rows = microstates.probability, microstates.spins[selected], np.arange(STATE_COUNT)
    energy = round(float(microstates.energy[selected]), 9)
    labels = [
        _format_probability(probability) + ", stable" * bool(is_stable)
        for probability, is_stable in zip(p, microstates.is_stable, strict=True)
    ]
    is_long = p > 0.5  # its label goes inside the bar
    tables: dict[str, Table] = {
        **_build_parameter_tables(state),
        "neurons": {
            "x": _X,
            "y": _Y,
            "text": [f"{i + 1}: {_format_spins(spins[[i]])}" for i in range(NEURON_COUNT)],
            "fill": ["state" if spin > 0 else "paper" for spin in spins],
            "ink": ["paper" if spin > 0 else "state" for spin in spins],
        },
        "selected state": _build_row_boxes(rows[[selected]], np.ones(1), 1),
        "probabilities": {**_build_row_boxes(rows, p, 0.9), "energy": microstates.energy},
        "probability labels": {
            "x": p,
            "y": rows,
            "text": np.where(is_long, "", labels).tolist(),
            "inside": np.where(is_long, labels, "").tolist(),
        },
    }
    return Result(
        _format_summary(microstates),
        r"E = -\textstyle\sum_{i<j} \energy{w_{ij}}\state{s_is_j} "
        rf"- \sum_i \weight{{h_i}}\state{{s_i}} = {format_latex(energy)},\quad "
        rf"\weight{{P}} = e^{{-E/\entropy{{T}}}}/Z = {format_latex(p[selected])},\quad "
        rf"\entropy{{T = {format_latex(state.temperature * critical_temperature())}}}",
        tables,
        numbers={
            "microstate_energy": energy,
            "microstate_probability": p[selected],
            "ground_states": int(microstates.is_ground_state.sum()),
            "stable_states": int(microstates.is_stable.sum()),
        },
        axes={
            "parameters.y": Axis(ticks=dict(enumerate(_PARAMETER_NAMES))),
            "microstates.y": Axis(ticks=dict(enumerate(map(_format_spins, microstates.spins)))),
        },
        titles={"neurons": f"State {_format_spins(spins)}: energy {format_number(energy)}"},
    )


def _format_summary(microstates: Microstates) -> str:
    ground_spins = microstates.spins[microstates.is_ground_state]
    prefix = "A microstate gives each neuron a spin, + or −."
    if len(ground_spins) == STATE_COUNT:
        return f"{prefix} All {STATE_COUNT} have the same energy, so they are equally likely."
    probability = _format_probability(microstates.probability.max())
    ground_text = (
        f"The lowest in energy, {_format_spins(ground_spins[0])}, has probability {probability}."
        if len(ground_spins) == 1
        else f"The lowest energy is shared by {len(ground_spins)}, with {probability} each."
    )
    stable_count = int(microstates.is_stable.sum())
    stable_text = (
        f"The network has {format_count(stable_count, 'stable state')}, where recall can end."
        if stable_count
        else "None is stable: each has a flip that does not raise the energy."
    )
    return f"{prefix} {ground_text} {stable_text}"
