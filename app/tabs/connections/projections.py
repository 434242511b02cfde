"""The Training view's second experiment: learned W_Q and W_K change a query's neighbours."""

from functools import lru_cache

import numpy as np

from gibbslab.core.checks import Floats
from gibbslab.core.connections.projection_training import ProjectionTrainingRun, train_projections

from ...view_api import (
    Axis,
    Choice,
    Context,
    FigureBuilder,
    Numbers,
    Plot,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    format_count,
    to_image,
    to_points,
)
from .state import ConnectionsState

PROJECTION_PANES = ("untrained", "learned")
POINT_COUNT, NEIGHBOUR_COUNT = 100, 8
_SPAN = (-1.05, 1.05)


class ProjectionState(ConnectionsState):
    parameters = Choice(
        "keys",
        "What is trained",
        {"keys": "Stored keys", "projections": "Query and key projections"},
    )
    query_position = Numbers([0.25, 0.0], "Position of the query", -1, 1, count=(2, 2))


def _embed_positions(positions: Floats) -> Floats:
    """Map each coordinate to a half circle, so that all inputs have the same length."""
    return np.concatenate([np.cos(np.pi / 2 * positions), np.sin(np.pi / 2 * positions)], axis=-1)


def _compute_values(positions: Floats) -> Floats:
    return np.sin(2 * np.pi * positions[..., 0])


_VALUE_IMAGE = to_image(
    _compute_values(np.linspace(*_SPAN, 211)[None, :, None]).astype(np.float32), _SPAN, _SPAN
)


def _move_query(state: ProjectionState, context: Context, event: PointerEvent) -> StateUpdate:
    position = [round(min(max(value, -1), 1), 2) for value in (event.x, event.y)]
    return StateUpdate({"query_position": position})


def build_neighbour_plot(builder: FigureBuilder, name: str) -> Plot:
    plot = builder.create_plot(
        name, hint="Drag the query", x=None, y=None, x_span=_SPAN, y_span=_SPAN, square=True
    )
    plot.add_image("values", ("paper", "faint"), -1, 1.6)
    plot.add_dots("points", "muted", scale=0.6)
    plot.add_segments(name, "weight", scale=0.6)
    plot.add_dots(
        name, "weight", scale=1.3, line_color="paper", legend=f"{NEIGHBOUR_COUNT} largest weights"
    )
    plot.add_handles("query", "Query", _move_query)
    plot.add_legend_entry("query", "state", "dot")
    plot.on_tap("Move the query", _move_query)
    return plot


@lru_cache(16)
def _train_on_stripes(
    beta: float, seed: int, step_count: int
) -> tuple[Floats, Floats, ProjectionTrainingRun]:
    """Return the training positions, the held-out positions and the run."""
    positions, held_out = np.random.default_rng(seed).uniform(-1, 1, (2, POINT_COUNT, 2))
    run = train_projections(
        _embed_positions(positions), _compute_values(positions), beta, step_count
    )
    return positions, held_out, run


def compute_projection_result(
    state: ProjectionState, beta: float, step: int, step_count: int
) -> Result:
    positions, held_out, run = _train_on_stripes(beta, state.seed, step_count)
    query = np.array(state.query_position, float)
    tables: dict[str, Table] = {
        "values": _VALUE_IMAGE,
        "points": to_points(positions),
        "query": to_points(query[None]),
        "losses": {"x": np.arange(step_count + 1), "y": run.losses},
        "so far": {"x": np.arange(step + 1), "y": run.losses[: step + 1]},
    }
    neighbours, errors = [], []
    for pane, pane_step in zip(PROJECTION_PANES, (0, step), strict=True):
        weights = run.compute_weights(_embed_positions(query), pane_step)
        indices = np.argsort(-weights, kind="stable")[:NEIGHBOUR_COUNT]
        (x, y), (x0, y0) = positions[indices].T, np.tile(query, (NEIGHBOUR_COUNT, 1)).T
        tables[pane] = {
            "x": x,
            "y": y,
            "weight": weights[indices],
            "x0": x0,
            "y0": y0,
            "x1": x,
            "y1": y,
        }
        neighbours.append(set(indices))
        outputs = run.compute_weights(_embed_positions(held_out), pane_step) @ run.values
        errors.append(float(((outputs - _compute_values(held_out)) ** 2).mean()))
    new_count, steps_text = len(neighbours[1] - neighbours[0]), format_count(step, "step")
    return Result(
        "A head predicts each point’s value from the others. Training moves no point, only the "
        f"query and key projections. After {steps_text} they have replaced {new_count} of this "
        f"query’s {NEIGHBOUR_COUNT} neighbours. The squared error on new points was "
        f"{errors[0]:.3f}, and is {errors[1]:.3f}.",
        r"\text{loss} = \big\langle\big(\textstyle\sum_j \mathrm{softmax}(\entropy{\beta}\,"
        r"W_Q\state{x}\cdot W_K x_j)\,v_j - v\big)^2\big\rangle"
        f" = {run.losses[step]:.4f}",
        tables,
        numbers={
            "loss": run.losses[step],
            "first_loss": run.losses[0],
            "held_out_loss": errors[1],
            "first_held_out_loss": errors[0],
            "new_neighbours": new_count,
        },
        axes={"loss.y": Axis((-0.03, 0.7))},
        titles={
            "untrained": "Neighbours before training",
            "learned": f"Neighbours after {steps_text}",
        },
        pane_descriptions={
            "untrained": "Shading is the value v, which varies only from left to right.",
            "learned": "The same points and values, with the projections of this step.",
            "loss": "The mean squared error of each value, predicted from the other points.",
        },
        steps=step_count,
    )
