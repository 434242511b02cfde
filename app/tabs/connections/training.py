"""The Training view: how training changes a memory's energy surface, or a head's neighbours."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gibbslab.core import KeyTrainingRun, ModernHopfield, make_circle_keys, sculpt_landscape
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from ...view_api import (
    DEGREE_TICKS,
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    Inherited,
    Integer,
    Node,
    Number,
    Numbers,
    Playhead,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    TemperatureCoupling,
    View,
    format_count,
    resolve_step,
    to_image,
    to_points,
)
from .projections import (
    PROJECTION_PANES,
    ProjectionState,
    build_neighbour_plot,
    compute_projection_result,
)

STEP_COUNT, AXIS_LIMIT, CONTOUR_COUNT, ENERGY_RANGE = 80, 1.5, 14, 0.45
MAX_TARGETS = 8
_SPAN = (-AXIS_LIMIT, AXIS_LIMIT)
_AXIS = np.linspace(*_SPAN, 181)
_GRID = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1)
_ANGLES = np.linspace(0, 360, 181)


class TrainingState(ProjectionState):
    beta = Number(6.0, "Inverse temperature", 0.2, 30, log=True, symbol=r"\beta", colour="entropy")
    keys = Integer(
        12, "Stored keys", 1, 32, colour="energy", is_visible=lambda s: s.parameters == "keys"
    )
    targets = Numbers([20, 105, 190, 280], "Angles of the targets", 0, 360, count=(1, MAX_TARGETS))
    step = Playhead("Training step", seconds=0.06)


def _get_angle(event: PointerEvent) -> int:
    return round(math.degrees(math.atan2(event.y, event.x))) % 360


def _move_target(state: TrainingState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate(
        {
            "targets": [
                _get_angle(event) if i == event.index else a for i, a in enumerate(state.targets)
            ]
        }
    )


def _add_target(state: TrainingState, context: Context, event: PointerEvent) -> StateUpdate:
    if len(state.targets) == MAX_TARGETS:
        raise UserInputError(
            f"At most {MAX_TARGETS} targets are allowed. Double-click one to remove it."
        )
    return StateUpdate({"targets": [*state.targets, _get_angle(event)]})


def _remove_target(state: TrainingState, context: Context, event: PointerEvent) -> StateUpdate:
    targets = [angle for i, angle in enumerate(state.targets) if i != event.index]
    return (
        StateUpdate({"targets": targets}, loss_message="Removed a target.")
        if targets
        else StateUpdate()
    )


def build_figure(builder: FigureBuilder) -> Node:
    plane = builder.create_plot(
        "plane",
        "A memory’s energy",
        description="Bluer is lower. Rings are targets; trails show how keys moved.",
        hint="Drag or add a target",
        x=None,
        y=None,
        x_span=_SPAN,
        y_span=_SPAN,
        square=True,
    )
    plane.add_image("energy", "energy", 0, 1.5 * CONTOUR_COUNT)
    plane.add_dots("cues", "ink", scale=0.4, fill_alpha=0.6, legend="noisy cues")
    plane.add_lines("trails", "weight", scale=0.5)
    plane.add_handles(
        "targets",
        "Target",
        _move_target,
        "state",
        on_remove=_remove_target,
        scale=3,
        fill_alpha=0,
        line_color="state",
        line_width=3,
    )
    plane.add_dots("keys", "weight", scale=1.2, line_color="paper", legend="stored keys")
    plane.on_tap("Add a target", _add_target)

    profile = builder.create_plot(
        "cut",
        "Energy along the circle of targets",
        description="Dotted lines mark the targets.",
        x="angle around the circle",
        y="energy − mean",
        x_span=(0, 360),
        y_span=(-0.3, 0.3),
        aspect=1.9,
    )
    profile.add_rules("angles", "x", "state")
    profile.add_line("cut", "muted", y="@before", scale=0.6, legend="before training")
    profile.add_line("cut", "energy", y="@now", legend="now")
    loss = builder.create_plot(
        "loss",
        "What training minimises",
        description="The mean squared distance from a recalled cue to its target.",
        x="training step",
        y="loss",
        x_span=(0, STEP_COUNT),
        y_span=(-0.04, 1.1),
        aspect=1.9,
    )
    loss.add_line("losses", "faint")
    loss.decoration.add("so far")
    loss.add_dots("so far", "ink", scale=0.6)
    neighbour_plots = [build_neighbour_plot(builder, name) for name in PROJECTION_PANES]
    return builder.create_column(
        builder.create_controls("parameters", "parameters"),
        builder.create_row(
            plane,
            *neighbour_plots,
            builder.create_column(profile, loss),
            weights=[1, 1.3, 1.3, 1.3],
        ),
    )


@lru_cache(16)
def _train_keys(
    targets: tuple[float, ...], key_count: int, beta: float, seed: int
) -> KeyTrainingRun:
    return sculpt_landscape(
        make_circle_keys(np.radians(targets)), key_count, beta, STEP_COUNT, seed=seed
    )


def compute_result(state: TrainingState, context: Context) -> Result:
    step = resolve_step(state.step, STEP_COUNT)
    if state.parameters == "projections" and context.is_pane_visible(*PROJECTION_PANES):
        result = compute_projection_result(state, state.beta, step, STEP_COUNT)
        return replace(result, hidden=["plane", "cut"])
    run = _train_keys(state.targets, state.keys, state.beta, state.seed)
    initial_network, network = (
        ModernHopfield(run.keys[t], state.beta, normalise=False) for t in (0, step)
    )
    targets = make_circle_keys(np.radians(state.targets))
    final_states = np.array([network.recall(target, max_steps=200).state for target in targets])
    stable_count = int((np.linalg.norm(final_states - targets, axis=1) < 0.2).sum())
    path = run.keys[: step + 1].transpose(2, 1, 0)
    tables: dict[str, Table] = {
        "energy": _build_contour_image(network) if context.is_pane_visible("plane") else {},
        "cues": to_points(run.cues),
        "targets": to_points(targets),
        "keys": to_points(run.keys[step]),
        "trails": {"xs": path[0], "ys": path[1]},
        "angles": {"x": state.targets},
        "cut": {
            "x": _ANGLES,
            "before": _compute_energy_profile(initial_network),
            "now": _compute_energy_profile(network),
        },
        "losses": {"x": np.arange(STEP_COUNT + 1), "y": run.losses},
        "so far": {"x": np.arange(step + 1), "y": run.losses[: step + 1]},
    }
    targets_text = f"{stable_count} of the {len(targets)} targets"
    if stable_count in (0, len(targets)):
        targets_text = "every target" if stable_count else "no target"
    return Result(
        "Training moves the memory’s stored keys K, so that each noisy cue ξ is recalled as its "
        f"target. After {format_count(step, 'step')} there is a well at {targets_text}. For a "
        "transformer this is only an analogy: it has no such energy.",
        rf"\text{{loss}} = "
        rf"\big\langle\|\weight{{K}}^{{\top}}\mathrm{{softmax}}(\entropy{{\beta}}\weight{{K}}\xi) "
        rf"- \state{{\text{{target}}}}\|^2\big\rangle = {run.losses[step]:.4f}",
        tables,
        numbers={
            "loss": run.losses[step],
            "first_loss": run.losses[0],
            "targets_held": stable_count,
        },
        axes={"cut.x": Axis(ticks=DEGREE_TICKS)},
        hidden=PROJECTION_PANES,
        steps=STEP_COUNT,
    )


def _build_contour_image(network: ModernHopfield) -> Table:
    energy = network.energy(_GRID)
    depth = np.clip(1 - (energy - energy.min()) / ENERGY_RANGE, 0, 1)
    return to_image(np.ceil(CONTOUR_COUNT * depth**2).astype(np.uint8), _SPAN, _SPAN)


def _compute_energy_profile(network: ModernHopfield) -> Floats:
    energy = network.energy(make_circle_keys(np.radians(_ANGLES)))
    return energy - energy.mean()


VIEW = View(
    "training",
    "Training",
    "How does training dig wells in a memory’s energy?",
    compute_result,
    build_figure,
    slider="step",
    controls=[
        "step",
        "beta",
        InDetails("keys"),
        Inherited("seed"),
        Implicit("targets", "query_position"),
    ],
    state=TrainingState,
    default_panes=["plane", "cut"],
    get_sweep_values=lambda state, context: [*range(20), *range(20, STEP_COUNT + 1, 10)],
    coupling=TemperatureCoupling[TrainingState](
        "beta", lambda state, context: 6.0, r"\beta/6", "β = 6, cold enough for four wells"
    ),
)
