"""Landscape: the modern network's energy, basins and fixed points in two dimensions."""

import numpy as np

from gibbslab import core
from gibbslab.core import ModernHopfield
from gibbslab.core._numerics.solvers import apply_gaussian_blur
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    InMore,
    Node,
    Result,
    Table,
    View,
    format_count,
    format_latex,
    get_integer_ticks,
    to_image,
    to_points,
    trace_contours,
    truncate_middle,
)
from . import plane
from .plane import MAX_COORDINATE, LandscapeState, Plane
from .state import HEAD_ENTRY

_ENERGY_GRID_SIZE, _BASIN_GRID_SIZE = 120, 84
_MAX_BETA = 1e6  # at this β the basins are indistinguishable from those at β = ∞
# Offsets from the minimum energy, which give evenly spaced contours in a quadratic well.
_CONTOUR_OFFSETS = 0.5 * (0.12 * np.arange(1, 22)) ** 2
_REGIMES = {
    "average": ("average of all", "entropy"),
    "cluster": ("blend of a few", "energy"),
    "memory": ("one memory", "weight"),
}
_DESCENT_STEPS, _DESCENT_STEP_SIZE = 12, 0.15


def compute_result(state: LandscapeState, context: Context) -> Result:
    plane_data = plane.get_plane(state, context)
    network = ModernHopfield(plane_data.memories, state.beta, normalise=False)
    memories_key, half_width = plane_data.memories.tobytes(), MAX_COORDINATE * plane_data.scale
    beta_range = (0.01, 100) if state.source == "head" else (0.1, 300)
    is_plane_visible = context.is_pane_visible("plane")
    tables = {
        **context.cache.get_or_compute(
            "hopfield terrain",
            (memories_key, plane_data.scale, state.beta, state.confined, is_plane_visible),
            lambda: (
                _build_energy_tables(network, plane_data.scale, state.confined)
                if is_plane_visible
                else {"minima": to_points(_find_minima(network))}
            ),
        ),
        "keys" if state.source == "head" else "memories": to_points(plane_data.memories),
        "cue": to_points(plane_data.cue[None]),
        "beta": {"x": [np.clip(state.beta, *beta_range)]},
    }
    if context.is_pane_visible("branches"):
        tables |= context.cache.get_or_compute(
            "hopfield branches",
            (memories_key, beta_range),
            lambda: _build_branch_tables(plane_data.memories, beta_range),
        )
    if state.confined:
        recall = network.recall(plane_data.cue, max_steps=300, tolerance=1e-5)
        path = np.vstack([plane_data.cue, recall.history @ plane_data.memories])
        outcome = core.modern_outcome(network, recall.weights)
        regime, minimum_count = outcome.kind, len(tables["minima"]["x"])
        summary = _format_summary(
            regime, len(outcome.memories), minimum_count, len(path) - 1, recall.has_converged
        )
    else:
        path, regime, minimum_count = _run_gradient_descent(network, plane_data), "none", 0
        summary = (
            "Without its bowl term the energy has no floor. The cue slides downhill for ever (here "
            "by gradient descent), and no memory is a resting place."
        )
    energies = network.energy(path, state.confined)
    tables |= {"path": to_points(path), "descent": {"x": np.arange(len(path)), "y": energies}}
    numbers = {"regime": regime, "minima": minimum_count, "x": path[-1, 0], "y": path[-1, 1]}
    numbers |= {"energy": energies[-1], "updates": len(path) - 1}
    titles = {}
    if state.source == "head":
        head, (first_residual, second_residual) = (
            context.store[HEAD_ENTRY],
            plane.compute_head_residuals(state, context),
        )
        tables["selected"] = to_points(plane_data.memories[[int(head["selected"])]])
        tables["names"] = _select_token_labels(plane_data, context)
        titles["plane"] = f"“{truncate_middle(str(head['query_name']))}” in {head['title']}"
        numbers |= {"residual": first_residual, "second_residual": second_residual}
        summary += (
            f" This plane only approximates the attention head: {first_residual:.0%} of the "
            f"weight goes to other tokens in the first update, and {second_residual:.0%} in the "
            "second. Keys also serve as values here."
        )
    beta_tex = format_latex(state.beta)
    quadratic_term = r" + \tfrac12\lVert\state{\xi}\rVert^2" if state.confined else ""
    max_abs_y = np.abs(plane_data.memories[:, 1]).max()
    y_limit = 0.85 * half_width if max_abs_y < 0.83 * half_width else half_width
    plane_axis, margin = Axis((-half_width, half_width)), 0.08 * max(np.ptp(energies), 0.01)
    return Result(
        summary,
        r"\energy{E} = -\tfrac1{\entropy{\beta}}\ln\textstyle\sum_\mu e^{\entropy{\beta}\,"
        rf"x_\mu\cdot\state{{\xi}}}}{quadratic_term} + \text{{constant}} = {energies[-1]:.3f},"
        rf"\quad \entropy{{\beta}} = {beta_tex}",
        tables=tables,
        numbers=numbers,
        axes={
            "plane.x": plane_axis,
            "plane.y": plane_axis,
            "branches.x": Axis(beta_range),
            "branches.y": Axis((-y_limit, y_limit)),
            "descent.x": Axis(
                (-0.02 * len(path), len(path) - 0.8), ticks=get_integer_ticks(0, len(path) - 1)
            ),
            "descent.y": Axis((energies.min() - margin, energies.max() + margin)),
        },
        titles=titles,
        pane_descriptions={}
        if state.confined
        else {"plane": "Bluer is lower. The green dots are the cue’s path."},
        hidden=() if state.confined else ("branches",),
    )


def _format_summary(
    regime: str, memory_count: int, minimum_count: int, update_count: int, has_converged: bool
) -> str:
    attractor = {
        "memory": "a single memory",
        "cluster": f"a blend of {memory_count} nearby memories",
        "average": "the average of all the memories",
    }[regime]
    motion = (
        f"rolls down to {attractor} in"
        if has_converged
        else f"is still creeping towards {attractor} after"
    )
    minima_text = "one valley" if minimum_count == 1 else f"{minimum_count} valleys"
    return f"The energy has {minima_text}. The cue {motion} {format_count(update_count, 'update')}."


def _create_grid(half_width: float, size: int) -> tuple[Floats, Floats]:
    coordinates = np.linspace(-half_width, half_width, size)
    return coordinates, np.stack(np.meshgrid(coordinates, coordinates), axis=-1)


def _find_minima(network: ModernHopfield) -> Floats:
    points = core.plane_fixed_points(network.patterns, [min(network.beta, _MAX_BETA)])
    return points.positions[points.is_stable]


def _build_energy_tables(
    network: ModernHopfield, scale: float, is_confined: bool
) -> dict[str, Table]:
    half_width = MAX_COORDINATE * scale
    span, (coordinates, grid) = (
        (-half_width, half_width),
        _create_grid(half_width, _ENERGY_GRID_SIZE),
    )
    energy = network.energy(grid, is_confined) / scale**2
    if is_confined:
        depth, levels = 1 - np.sqrt(energy.clip(0) / 2), energy.min() + _CONTOUR_OFFSETS
    else:
        depth, levels = (0.6 - energy) / 2, np.arange(-4, 4, 0.15)
    tables = {
        "depth": to_image(np.rint(255 * depth.clip(0, 1) ** 2).astype(np.uint8), span, span),
        "contours": trace_contours(coordinates, coordinates, [energy], levels),
    }
    if is_confined:
        minima = _find_minima(network)
        tables |= {
            "minima": to_points(minima),
            "borders": _trace_basin_boundaries(network, minima, half_width),
        }
    return tables


def _trace_basin_boundaries(network: ModernHopfield, minima: Floats, half_width: float) -> Table:
    if len(minima) < 2:
        return {"xs": [], "ys": []}
    coordinates, grid = _create_grid(half_width, _BASIN_GRID_SIZE)
    basins = core.plane_basins(network, grid.reshape(-1, 2), minima).reshape(grid.shape[:2])
    # Blurring each basin's mask removes the grid's aliasing from the boundary.
    memberships = apply_gaussian_blur(basins == np.arange(len(minima))[:, None, None], 1.7)
    second, best = np.sort(memberships, axis=0)[-2:]
    margins = memberships - np.where(memberships == best, second, best)
    return trace_contours(coordinates, coordinates, margins, [0])


def _build_branch_tables(memories: Floats, beta_range: tuple[float, float]) -> dict[str, Table]:
    points = core.plane_fixed_points(
        memories, np.geomspace(*beta_range, 180 if len(memories) < 30 else 90)
    )
    regimes = points.regimes
    return {
        regime: {"x": points.betas[regimes == regime], "y": points.positions[regimes == regime, 1]}
        for regime in (*_REGIMES, "unstable")
    }


def _run_gradient_descent(network: ModernHopfield, plane_data: Plane) -> Floats:
    """Return the descent path without the quadratic term, where −∇E equals the network's update."""
    path = [plane_data.cue]
    for _ in range(_DESCENT_STEPS):
        path.append(path[-1] + _DESCENT_STEP_SIZE * network.update(path[-1]))
    return np.array(path)


def _select_token_labels(plane_data: Plane, context: Context) -> Table:
    """Label the selected token, then others by descending weight, skipping overlapping labels."""
    head, indices = context.store[HEAD_ENTRY], list[int]()
    ranking = np.argsort(-head["weights"], kind="stable")[:40]
    for index in [int(head["selected"]), *ranking.tolist()]:
        offsets = (
            np.abs(plane_data.memories[indices] - plane_data.memories[index]) / plane_data.scale
        )
        if (offsets > [0.45, 0.14]).any(axis=1).all():
            indices.append(index)
    return {
        **to_points(plane_data.memories[indices]),
        "text": [truncate_middle(str(head["names"][i])) for i in indices],
    }


def build_figure(builder: FigureBuilder) -> Node:
    span = (-MAX_COORDINATE, MAX_COORDINATE)
    landscape = builder.create_plot(
        "plane",
        "Energy landscape",
        x="state ξ₁",
        y="state ξ₂",
        x_span=span,
        y_span=span,
        square=True,
        hint="Drag a dot",
        description="Bluer is lower. Lines divide valleys; rings mark their lowest points.",
    )
    landscape.add_image("depth", ("paper", "energy"), 0, 290)
    landscape.add_lines("contours", "energy", scale=0.45, line_alpha=0.55)
    landscape.add_lines("borders", "ink", scale=0.55)
    landscape.add_line("path", "state", scale=1.2)
    landscape.add_dots("path", "state")
    landscape.add_dots("keys", "weight", scale=1.2)
    landscape.add_dots("selected", scale=2.2, fill_color=None, line_color="state", line_width=2)
    landscape.add_labels("names", "ink", "bottom_center", y_offset=-3)
    landscape.on_tap("Place the cue", plane.move_cue, follow=True)
    landscape.add_handles(
        "memories", "Memory", plane.move_memory, "weight", on_remove=plane.remove_memory
    )
    landscape.add_dots("minima", "paper", scale=0.9, line_color="ink")
    landscape.add_handles("cue", "Cue", plane.move_cue, scale=2.4)
    landscape.add_legend_entry("memory", "weight", "dot")
    landscape.add_legend_entry("cue", "state", "dot")

    branches = builder.create_plot(
        "branches",
        "Where the cue can come to rest",
        x="inverse temperature β (colder to the right)",
        y="resting state ξ₂",
        x_span=(0.1, 300),
        y_span=span,
        x_log=True,
        description=(
            "Coloured branches are valleys, and grey ones ridges. The dotted line is your β."
        ),
    )
    branches.add_dots("unstable", "muted", scale=0.3)
    for regime, (label, colour) in _REGIMES.items():
        branches.add_dots(regime, colour, scale=0.6, legend=label)
    branches.add_rules("beta", "x", "entropy")

    descent = builder.create_plot(
        "descent",
        "The cue’s energy as it rolls",
        x="update",
        y="energy E",
        x_span=(0, 1),
        y_span=(0, 1),
        aspect=2,
    )
    descent.add_line("descent", "energy", scale=0.6)
    descent.add_dots("descent", "energy")
    return builder.create_row(landscape, builder.create_column(branches, descent, weights=(1.8, 1)))


VIEW = View(
    "landscape",
    "Landscape",
    "Where does a cue roll as the network cools?",
    compute_result,
    build_figure,
    slider="beta",
    controls=[
        "beta",
        InDetails("confined"),
        plane.ADD_POINT,
        InMore("source", plane.REMOVE_LAST_POINT, plane.RESET_POINTS),
        Implicit("points", "start"),
    ],
    state=LandscapeState,
    default_panes=["plane", "branches"],
    coupling=plane.LINK,
    private_settings=["beta"],
)
