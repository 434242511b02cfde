"""A sparse distributed memory's radius as a bandwidth: two kernels on the same regression."""

import numpy as np

from gibbslab.core import fit_beta, gibbs_weights, noisy_points
from gibbslab.core.sdm.intersection import MAX_TABLE_BITS

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Integer,
    Node,
    Result,
    StateUpdate,
    Table,
    TemperatureUndefined,
    View,
    format_latex,
    format_number,
)
from .state import (
    KernelState,
    convert_beta_to_bandwidth,
    create_bandwidth_coupling,
    create_bandwidth_parameter,
)

_RADIUS_ENTRY = "kernel/radius"
_SAMPLE_X, _SAMPLE_Y = noisy_points("wave", 40, 0.25)
_MIN_PLOTTED_WEIGHT = 1e-6


def _get_fitted_mark(state: BallState, context: Context) -> dict[str, float]:
    return {"fitted": convert_beta_to_bandwidth(fit_beta(state.n, state.radius).beta)}


class BallState(KernelState):
    n = Integer(64, "Bits in an address", 3, MAX_TABLE_BITS, log=True, symbol="n")
    radius = Integer(
        11,
        "Memory’s radius in bits",
        2,
        MAX_TABLE_BITS,
        symbol="d",
        get_bounds=lambda state, context: (2, state.n),
        slider=lambda state, context: (2, max(state.n // 2, 3)),
    )
    ball_bandwidth = create_bandwidth_parameter(0.26, slider=(0.03, 3), marks=_get_fitted_mark)


def receive_radius(state: BallState, context: Context) -> StateUpdate:
    payload = context.store[_RADIUS_ENTRY]
    settings = {
        "n": int(payload["n"]),
        "radius": int(payload["radius"]),
        "ball_bandwidth": convert_beta_to_bandwidth(float(payload["beta"])),
    }
    return StateUpdate(settings, {_RADIUS_ENTRY: None}, view="ball")


def build_figure(builder: FigureBuilder) -> Node:
    kernel = builder.create_plot(
        "kernel",
        "How weight fades with distance",
        x="distance t, in differing bits",
        y="relative weight",
        y_log=True,
        y_span=(_MIN_PLOTTED_WEIGHT, 3),
        description="The memory weighs a pattern by the locations that it shares with the cue.",
    )
    kernel.add_line("gaussian", "weight", "approximate", legend="Gaussian")
    kernel.add_steps("shared", "energy", legend="sparse memory")
    path = builder.create_plot(
        "path",
        "Both fit the same points",
        x="position along a path of addresses, in bits",
        y="value",
        y_span=(-2, 2),
        aspect=1.7,
        description="Dots are stored values. Curves are what is read back at each address.",
    )
    path.add_dots("stored", "ink")
    path.add_line("fits", "energy", y="@memory", legend="sparse memory")
    path.add_line("fits", "weight", "approximate", y="@gaussian", legend="Gaussian")
    return builder.create_row(kernel, path)


def compute_result(state: BallState, context: Context) -> Result:
    n, h, fit = state.n, state.ball_bandwidth, fit_beta(state.n, state.radius)
    t, positions = np.arange(n + 1), np.rint(_SAMPLE_X * n).astype(int)
    # Each step of the path flips a new bit, so steps i and j have Hamming distance t = |i − j|, and
    # their unit vectors have Euclidean distance √(4t/n).
    distances, scores = np.abs(t[:, None] - positions), -2 * t / n
    gaussian_weights = gibbs_weights(scores[distances], h**-2)
    is_in_range = np.isfinite(fit.log_counts[distances]).any(axis=1)
    sdm_weights = gibbs_weights(fit.log_counts[distances[is_in_range]], 1.0)
    total_variation = float(
        np.abs(sdm_weights - gaussian_weights[is_in_range]).sum(axis=1).mean() / 2
    )
    sdm_estimates = np.full(n + 1, np.nan)
    sdm_estimates[is_in_range] = sdm_weights @ _SAMPLE_Y
    tables: dict[str, Table] = {
        "shared": {
            "x": t,
            "y": np.maximum(np.exp(fit.log_counts - fit.log_counts[0]), _MIN_PLOTTED_WEIGHT / 10),
        },
        "gaussian": {
            "x": t,
            "y": np.maximum(np.exp(scores * h**-2 - fit.residuals[0]), _MIN_PLOTTED_WEIGHT / 10),
        },
        "stored": {"x": positions, "y": _SAMPLE_Y},
        "fits": {"x": t, "memory": sdm_estimates, "gaussian": gaussian_weights @ _SAMPLE_Y},
    }
    fitted_h = convert_beta_to_bandwidth(fit.beta)
    return Result(
        f"Approximately, a sparse distributed memory with radius {state.radius} in {n:,} bits acts "
        f"like a Gaussian kernel of width {format_number(fitted_h)}. At h = "
        f"{format_number(h)}, the two put "
        f"{total_variation:.0%} of the weight on different points, on average.",
        rf"\energy{{\text{{shared locations}}}} \approx \text{{constant}}\cdot"
        rf"\weight{{e^{{-\|q-k\|^2/2h^2}}}},\quad \|q-k\|^2 = "
        rf"4t/n,\quad \entropy{{\beta}} = 1/h^2 = {format_latex(h**-2)}",
        tables,
        numbers={"fitted_bandwidth": fitted_h, "moved": total_variation},
        axes={
            "kernel.x": Axis((0, min(n, 2.4 * state.radius))),
            "path.x": Axis((-n / 40, n + n / 40)),
        },
    )


def _get_fitted_bandwidth(state: BallState, context: Context) -> float:
    if (beta := fit_beta(state.n, state.radius).beta) > 1e-9:
        return convert_beta_to_bandwidth(beta)
    raise TemperatureUndefined(
        "A radius this large weighs every point alike, so no kernel width matches it."
    )


VIEW = View(
    "ball",
    "Radius",
    "Does a sparse memory also average nearby points?",
    compute_result,
    build_figure,
    slider="ball_bandwidth",
    controls=["ball_bandwidth", "radius", "n"],
    state=BallState,
    default_panes=["kernel", "path"],
    coupling=create_bandwidth_coupling(
        "ball_bandwidth", _get_fitted_bandwidth, "the width h₀ that best matches the radius"
    ),
)
