"""The points to fit: a noisy sample with the user's edits, or two columns of a table."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import (
    BandwidthChoice,
    KernelSmoother,
    PointTable,
    noisy_points,
    search_bandwidth,
)
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError
from gibbslab.core.io.columns import Question

from ...view_api import (
    Axis,
    Choice,
    Context,
    Integer,
    Number,
    Numbers,
    Span,
    create_seed_parameter,
    format_number,
)
from .table import MAX_EDITS, TABLE_ENTRY, TableState, get_table, is_sample, is_table
from .time_axis import TimeAxis

FIRST_ADDED_ID = 10_000  # IDs of added points start here; a sampled point's ID is its index
_PLOT_SAMPLE_SIZE = 2500
KERNEL_LABELS = {"gaussian": "Gaussian", "epanechnikov": "Epanechnikov", "box": "Box"}
ESTIMATOR_LABELS = {"nadaraya-watson": "An average", "local-linear": "A line"}


class PointsState(TableState):
    """The settings that determine the points and the smoother."""

    count = Integer(
        40, "Number of points", 3, 2000, log=True, slider=(3, 500), is_visible=is_sample
    )
    noise = Number(0.25, "Noise in y", 0, 1, step=0.01, symbol=r"\sigma", is_visible=is_sample)
    seed = create_seed_parameter(is_visible=is_sample)
    moved = Numbers(
        [],
        "Points placed by hand: id, x, y",
        -10,
        2 * FIRST_ADDED_ID,
        count=(0, 3 * MAX_EDITS),
        group=3,
    )
    removed = Numbers([], "Ids of removed points", 0, FIRST_ADDED_ID, count=(0, MAX_EDITS))
    kernel = Choice("gaussian", "Kernel shape", KERNEL_LABELS)
    estimator = Choice("nadaraya-watson", "Fit nearby points with", ESTIMATOR_LABELS)


@dataclass(frozen=True, eq=False)
class Points:
    smoother: KernelSmoother
    report_progress: Callable[[str, float], None]
    ids: NDArray[np.intp]
    x_span: Span
    y_span: Span
    labels: tuple[str, str] = ("x", "y")
    excluded_count: int = 0
    notices: tuple[str, ...] = ()
    table: PointTable | None = None  # if set, `ids` are its row indices
    columns: tuple[int, int] = (0, 1)
    time_axes: tuple[TimeAxis | None, TimeAxis | None] = (None, None)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def question(self) -> Question | None:
        """The pending question if x or y is ambiguous, or None.

        While it is set, the points use the first interpretation and are not plotted.
        """
        questions = self.table.questions if self.table else {}
        return next((questions[column] for column in self.columns if column in questions), None)

    @property
    def width(self) -> float:
        return self.x_span[1] - self.x_span[0]

    @property
    def padded_x_span(self) -> Span:
        return self.x_span[0] - self.width / 40, self.x_span[1] + self.width / 40

    def build_axis(self, axis_index: int, span: Span) -> Axis:
        """Return the x axis (`axis_index` 0) or the y axis (1) over `span`."""
        time_axis = self.time_axes[axis_index]
        return Axis(
            span, self.labels[axis_index], time_axis.compute_ticks(span) if time_axis else None
        )

    def format_bandwidth(self, bandwidth: float) -> str:
        return format_number(bandwidth) + (
            f" {self.time_axes[0].unit}" if self.time_axes[0] else ""
        )

    @cached_property
    def optimum(self) -> BandwidthChoice | None:
        """The leave-one-out optimum, or None if there are too few points or all have the same x."""
        with contextlib.suppress(UserInputError):
            for step in search_bandwidth(self.smoother):
                if isinstance(step, BandwidthChoice):
                    return step
                self.report_progress(f"Choosing a bandwidth for {len(self):,} points", step)
        return None

    @cached_property
    def bandwidth_range(self) -> Span:
        """The bandwidth range to display. It includes the optimum and is stable under edits."""
        low, high = self.width / 1000, 4 * self.width
        while self.optimum and self.optimum.bandwidth < low:
            low /= 10
        return low, high

    @cached_property
    def grid(self) -> Floats:
        return np.linspace(*self.x_span, 501)

    @cached_property
    def x_order(self) -> NDArray[np.intp]:
        return np.argsort(self.smoother.x, kind="stable")

    @cached_property
    def scatter_table(self) -> dict[str, Floats]:
        """The points to plot: a uniform subsample, plus one per grid cell to keep outliers."""
        x, y = self.smoother.x, self.smoother.y
        column = (x - self.x_span[0]) / self.width * 80
        row = (y - self.y_span[0]) / (self.y_span[1] - self.y_span[0]) * 50
        _, cell_indices = np.unique(np.floor(column) * 100 + np.floor(row), return_index=True)
        indices = np.union1d(self.subsample_indices(_PLOT_SAMPLE_SIZE), cell_indices)
        return {"x": x[indices], "y": y[indices]}

    def subsample_indices(self, max_count: int) -> NDArray[np.intp]:
        """Return up to `max_count` point indices, sorted by x and evenly spaced in rank."""
        return self.x_order[
            np.linspace(0, len(self) - 1, min(max_count, len(self))).round().astype(int)
        ]

    def compute_curve(self, bandwidth: float) -> dict[str, Floats]:
        return {"x": self.grid, "y": self.smoother.fit(self.grid, bandwidth)}


def get_points(state: PointsState, context: Context) -> Points:
    method = state.kernel, state.estimator
    if is_table(state):
        table_key = (
            context.store.get_version(TABLE_ENTRY),
            *(getattr(state, key) for key in TableState.get_parameters()),
        )
        return context.cache.get_or_compute(
            "kernel/points", (method, table_key), lambda: _load_table_points(state, context)
        )
    sample_key = state.source, state.count, state.noise, state.seed, state.moved, state.removed
    return context.cache.get_or_compute(
        "kernel/points", (method, sample_key), lambda: _sample_points(state, context)
    )


def get_edits(state: PointsState) -> dict[int, tuple[float, float]]:
    """Return the positions of the points that the user added or moved, by ID."""
    return {int(i): (x, y) for i, x, y in np.reshape(state.moved, (-1, 3)).tolist()}


def _sample_points(state: PointsState, context: Context) -> Points:
    x, y = noisy_points(state.source, state.count, state.noise, state.seed)
    positions = dict(enumerate(zip(x.tolist(), y.tolist(), strict=True)))
    positions |= {i: (min(max(a, 0), 1), b) for i, (a, b) in get_edits(state).items()}
    removed_ids = set(state.removed)
    positions = {
        i: position for i, position in positions.items() if i not in removed_ids
    } or positions
    x, y = np.array(list(positions.values())).T
    y_limit = 1.4 + 2.5 * state.noise
    smoother = KernelSmoother(x, y, state.kernel, state.estimator)
    return Points(
        smoother,
        context.progress.report_status,
        np.array(list(positions)),
        (0.0, 1.0),
        (-y_limit, y_limit),
    )


def _load_table_points(state: PointsState, context: Context) -> Points:
    table, notice = get_table(state, context)
    columns = int(state.x_column), int(state.y_column)
    try:
        rows = table.find_complete_rows(*columns)
    except UserInputError as error:
        table = replace(table, missing=(), excluded_lines=frozenset())
        columns, rows = table.default_columns, table.find_complete_rows(*table.default_columns)
        notice = f"{error} The first two columns are shown instead, with all their rows."
    values = [table.values[column, rows] for column in columns]
    kinds = [table.kinds[column] for column in columns]
    x_time_axis, y_time_axis = (
        TimeAxis.from_column(k, np.ptp(v)) for k, v in zip(kinds, values, strict=True)
    )
    x, y = (
        v * (time_axis.units_per_day if time_axis else 1)
        for v, time_axis in zip(values, (x_time_axis, y_time_axis), strict=True)
    )
    return Points(
        KernelSmoother(x, y, state.kernel, state.estimator),
        context.progress.report_status,
        rows,
        _compute_span(x, 0, x_time_axis),
        _compute_span(y, 0.06, y_time_axis),
        labels=(table.names[columns[0]], table.names[columns[1]]),
        excluded_count=len(table.lines) - len(rows),
        notices=(notice,) if notice else (),
        table=table,
        columns=columns,
        time_axes=(x_time_axis, y_time_axis),
    )


def _compute_span(values: Floats, margin: float, time_axis: TimeAxis | None) -> Span:
    low, high = float(values.min()), float(values.max())
    padding = margin * (high - low) if high > low else 1 if time_axis else max(abs(low) / 10, 0.5)
    return low - padding, high + padding
