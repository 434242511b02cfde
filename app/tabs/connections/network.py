"""The Network view: the energy of one configuration as a lattice gas and as a Hopfield network."""

from dataclasses import replace

import numpy as np

from gibbslab.core import GasNetwork, LatticeGas, coexistence_mu, critical_temperature

from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InMore,
    Integer,
    Node,
    Number,
    Numbers,
    Playhead,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    format_number,
    resolve_step,
)
from . import small_network

SIZE, SWEEP_COUNT = 8, 12
GAS_PANES = ("gas", "network", "weights", "trace")
_ROWS, _COLUMNS = np.divmod(np.arange(SIZE**2), SIZE)


class NetworkState(small_network.SmallNetworkState):
    mu = Number(
        -1.9,
        "Chemical potential",
        -4,
        0,
        step=0.01,
        symbol=r"\mu",
        colour="weight",
        marks=lambda state, context: {"μ_c": coexistence_mu()},
        is_visible=lambda state: not state.small,
    )
    site = Integer(27, "Neuron", 0, SIZE**2 - 1, colour="state", is_typed_only=True)
    flipped = Numbers([], "Sites flipped by hand", 0, SIZE**2 - 1, count=(0, SIZE**2))
    sweep = Playhead("Time, in sweeps", seconds=0.3, is_visible=lambda state: not state.small)


def _flip_site(state: NetworkState, context: Context, event: PointerEvent) -> StateUpdate:
    row, column = (min(max(round(coordinate), 0), SIZE - 1) for coordinate in (event.y, event.x))
    site = row * SIZE + column
    return StateUpdate({"site": site, "flipped": sorted({*map(int, state.flipped)} ^ {site})})


def _select_neuron(state: NetworkState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"site": min(max(round(event.y), 0), SIZE**2 - 1)})


def build_figure(builder: FigureBuilder) -> Node:
    grid_limit = SIZE - 0.4
    gas, network = (
        builder.create_plot(
            name, title, x=None, y=None, x_span=(-0.6, grid_limit), y_span=(grid_limit, -0.6),
            square=True, lead=True, description=description,
        )
        for name, title, description in (
            ("gas", "Gas", "Discs are particles; blue lines are bonds."),
            ("network", "Network", "Discs are neurons; lines are weights."),
        )
    )  # fmt: skip
    gas.add_mark(
        "rect", "sites", x="@x", y="@y", width=0.94, height=0.94, fill_color="wash", line_color=None
    )
    gas.add_segments("bonds", "energy", scale=2)
    gas.add_mark(
        "circle", "particles", x="@x", y="@y", radius=0.32, fill_color="state", line_color=None
    )
    network.add_segments("links", "faint")
    network.add_segments("inputs", "energy", scale=2)
    network.add_mark(
        "circle", "sites", x="@x", y="@y", radius=0.32, fill_color="@fill", line_color="state"
    )
    network.add_labels("sites", "@ink")
    for plot in (gas, network):
        plot.add_mark(
            "circle",
            "chosen",
            x="@x",
            y="@y",
            radius=0.43,
            fill_color=None,
            line_color="ink",
            line_width=builder.theme.sizes["line"],
        )
        plot.on_tap("Flip a site", _flip_site)

    matrix_limit = SIZE**2 - 0.5
    weights = builder.create_plot(
        "weights", "Weights and bias", x=None, y=None, x_span=(-0.5, matrix_limit + 6),
        y_span=(matrix_limit, -0.5),
        description="A row for each neuron: its weights w, then its bias b.",
    )  # fmt: skip
    weights.add_image("weights", ("entropy", "wash", "energy"), -0.25, 0.25)
    weights.add_rules("chosen", "y", "ink", y="@site", line_alpha=0.6)
    weights.on_tap("Pick a neuron", _select_neuron)
    trace = builder.create_plot(
        "trace", "Energy", x="time, in sweeps", y="energy", x_span=(-0.4, SWEEP_COUNT + 0.4),
        aspect=1.7, description="The two agree, once the constant C is added.",
    )  # fmt: skip
    trace.add_rules("now", "x", "state")
    trace.add_line("trace", "ink", y="@gas", legend="gas")
    trace.add_dots("trace", "energy", y="@network", legend="network")
    neurons, parameters, microstates = small_network.build_panes(builder)
    return builder.create_row(
        builder.create_row(gas, network, stack=False),
        builder.create_row(neurons, parameters, weights=[0.8, 1]),
        builder.create_column(
            builder.create_controls("mode", "small"),
            builder.create_column(weights, trace, weights=[1.15, 1]),
            microstates,
        ),
        weights=[2.4, 1.6, 1],
    )


def _build_link_segments(pairs: np.ndarray) -> Table:
    """Return a segment from each pair's first site to its midpoint, so links can wrap the torus."""
    i, j = pairs.T
    dx, dy = ((axis[j] - axis[i] + 1) % SIZE - 1 for axis in (_COLUMNS, _ROWS))
    return {"x0": _COLUMNS[i], "y0": _ROWS[i], "x1": _COLUMNS[i] + dx / 2, "y1": _ROWS[i] + dy / 2}


def compute_result(state: NetworkState, context: Context) -> Result:
    if state.small:
        result = small_network.compute_result(state)
        axes = {**result.axes, "trace.y": Axis((0, 1))}  # Bokeh warns of a range with no data
        return replace(result, axes=axes, hidden=GAS_PANES)
    gas = LatticeGas(
        SIZE,
        state.temperature * critical_temperature(),
        state.mu,
        seed=state.seed,
        dynamics="random-site",
    )
    network, site = GasNetwork(SIZE, state.mu), state.site
    step = resolve_step(state.sweep, SWEEP_COUNT)
    history = [gas.occupancy]
    for _ in range(SWEEP_COUNT):
        gas.sweep()
        history.append(gas.occupancy)
    flip_mask = np.isin(np.arange(SIZE**2), np.array(state.flipped, int)).reshape(SIZE, SIZE)
    cells = history[step] = history[step] ^ flip_mask

    def compute_grand_energy(occupancy: np.ndarray) -> float:
        gas.occupancy = occupancy
        return SIZE**2 * (gas.energy - state.mu * gas.density)

    gas_energies, network_energies = np.array(
        [(compute_grand_energy(c), network.energy(c)) for c in history]
    ).T
    is_occupied, pairs = cells.ravel() == 1, np.argwhere(network.weights)
    network_cost = float(2 * network.to_spins(cells)[site] * network.compute_fields(cells)[site])
    gas_cost = (
        compute_grand_energy(cells ^ (np.arange(SIZE**2) == site).reshape(SIZE, SIZE))
        - gas_energies[step]
    )
    blocks = [network.weights.astype(np.float32), np.full((SIZE**2, 1), network.bias, np.float32)]
    tables: dict[str, Table] = {
        "sites": {
            "x": _COLUMNS,
            "y": _ROWS,
            "text": ["+" if n else "−" for n in is_occupied],
            "fill": ["state" if n else "paper" for n in is_occupied],
            "ink": ["paper" if n else "state" for n in is_occupied],
        },
        "particles": {"x": _COLUMNS[is_occupied], "y": _ROWS[is_occupied]},
        "bonds": _build_link_segments(pairs[is_occupied[pairs].all(axis=1)]),
        "links": _build_link_segments(pairs),
        "inputs": _build_link_segments(pairs[(pairs == site).any(axis=1)]),
        "chosen": {"x": [_COLUMNS[site]], "y": [_ROWS[site]], "site": [site]},
        "weights": {
            "image": blocks,
            "x": [-0.5, SIZE**2 + 1.5],
            "y": [-0.5] * 2,
            "dw": [SIZE**2, 4],
            "dh": [SIZE**2] * 2,
        },
        "trace": {
            "x": np.arange(SWEEP_COUNT + 1),
            "gas": gas_energies,
            "network": network_energies + network.constant,
        },
        "now": {"x": [step]},
    }
    return Result(
        "Yes, exactly: call a full site + and an empty one −, and the two energies differ only by "
        f"a constant C. Flipping the ringed site costs {_format_energy(gas_cost)} in the gas and "
        f"{_format_energy(network_cost)} in the network. The weights w are not learnt: "
        "they just join neighbours.",
        r"H - \weight{\mu}N = -\tfrac12\textstyle\sum \energy{w_{ij}}\state{s_is_j} "
        r"- b\sum \state{s_i} + C = "
        f"{network_energies[step]:.2f} {network.constant:+.2f} = {gas_energies[step]:.2f}",
        tables,
        numbers={
            "gas_energy": gas_energies[step],
            "network_energy": network_energies[step],
            "constant": network.constant,
            "bias": network.bias,
            "gap": np.abs(gas_energies - network_energies - network.constant).max(),
        },
        axes={"trace.x": Axis(ticks={t: str(t) for t in range(0, SWEEP_COUNT + 1, 4)})},
        titles={
            "gas": f"Gas: energy {_format_energy(gas_energies[step])}",
            "network": "Network: energy + C = "
            f"{_format_energy(network_energies[step] + network.constant)}",
            "weights": f"Weights, and bias b = {_format_energy(network.bias)}",
        },
        hints={"gas": "Click to flip a site", "network": "Click to flip one"},
        hidden=small_network.PANES,
        steps=SWEEP_COUNT,
    )


def _format_energy(value: float) -> str:
    return format_number(round(value, 3), 5)


VIEW = View(
    "network",
    "Network",
    "Is the gas a Hopfield network?",
    compute_result,
    build_figure,
    slider="mu",
    controls=[
        "mu",
        "temperature",
        "sweep",
        InMore(
            "seed",
            Action[NetworkState](
                "unflip",
                "Clear my flips",
                lambda state, context: StateUpdate(
                    {"flipped": ()}, loss_message="Your flips have been cleared."
                ),
                lambda state, context: bool(state.flipped) and not state.small,
            ),
            *small_network.ACTIONS,
        ),
        Implicit("flipped", "site", "weights", "biases", "microstate"),
    ],
    state=NetworkState,
    default_panes=["gas", "network", "trace", *small_network.PANES],
)
