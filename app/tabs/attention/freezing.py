"""The Freezing view: softmax over random scores at any length, compared with a real head."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gibbslab.core import (
    ScoreRows,
    freezing_beta,
    freezing_limit,
    gaussian_lead,
    needle_beta,
    random_softmax,
    score_rows,
)
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Inherited,
    InMore,
    Integer,
    Node,
    Plot,
    Result,
    Table,
    View,
    format_count,
    format_latex,
    format_number,
    format_power_of_ten,
)
from .attention_input import AttentionInput, is_input_available, load_input
from .state import AttentionState, get_sweep_values, get_trained_beta

DECADES = [10**power for power in range(1, 7)]
LENGTHS = [*(step * decade for decade in DECADES[:-1] for step in (1, 3)), DECADES[-1]]
MAX_ROWS = 128  # of a real head; more dots would hide the curves
_RATIO_RANGE = (0.1, 10.0)  # of β/β_c
_RATIOS = np.geomspace(*_RATIO_RANGE, 121)
_ROW_RATIOS = _RATIOS[::4]
# Every context length uses the same values of βσ, so that the integrals are shared.
_BETA_SIGMAS = np.geomspace(0.2, 56, 64)
_MAX_GAIN = 15.0  # β√d at the top of the phase diagram
_RATIO_AXIS = Axis(ticks={0.1: "0.1", 0.3: "0.3", 1: "1", 3: "3", 10: "10"})
_AXES = {
    "entropy.x": _RATIO_AXIS,
    "collision.x": _RATIO_AXIS,
    "phases.x": Axis(ticks={n: format_power_of_ten(k) for k, n in enumerate(DECADES, 1)}),
    "phases.y": Axis(ticks={1: "1", 5: "5", 10: "10", 15: "15"}),
}


class FreezingState(AttentionState):
    context_length = Integer(
        100, "Keys in the context", DECADES[0], DECADES[-1], symbol="n", stops=LENGTHS
    )


def _build_ratio_plot(
    builder: FigureBuilder, name: str, title: str, y: str, description: str
) -> Plot:
    plot = builder.create_plot(
        name,
        title,
        description=description,
        x="β ÷ freezing point",
        y=y,
        x_log=True,
        x_span=_RATIO_RANGE,
        y_span=(-0.04, 1.14),
        aspect=1.5,
    )
    column = f"@{name}"
    plot.add_boxes("frozen", "muted", fill_alpha=0.08)
    plot.add_labels("phase names", "muted", "top_center")
    plot.decoration |= {"frozen", "phase names"}
    plot.add_lines(f"{name} by length", "entropy", scale=0.5, line_alpha=0.3)
    plot.add_dots("rows", "state", y=column, scale=0.7, fill_alpha=0.4, legend="real head")
    plot.add_line("mean row", "state", y=column, scale=0.6)
    plot.add_line("length", "entropy", y=column, scale=1.3, legend="random scores")
    plot.add_line("limit", "ink", y=column, legend="n → ∞")
    _add_ring_marker(plot, "untrained", y=column)
    return plot


def _add_ring_marker(plot: Plot, table: str, **coordinates: str) -> None:
    plot.add_dots(
        table, scale=2.2, fill_color=None, line_color="entropy", line_width=2.5, **coordinates
    )


def build_figure(builder: FigureBuilder) -> Node:
    entropy = _build_ratio_plot(
        builder,
        "entropy",
        "Entropy runs out at the freezing point",
        "entropy S / ln n",
        "Faint curves have 10, 100, … 10⁶ keys. The ring is an untrained head at your β.",
    )
    collision = _build_ratio_plot(
        builder,
        "collision",
        "Once frozen, a few keys take all",
        "sum of squared weights Σp²",
        "Each dot is one query of a real head at your β. The green line is their mean at any β.",
    )
    phases = builder.create_plot(
        "phases",
        "A longer context needs a larger β",
        description=(
            "Above the blue line, a key that leads all others by σ gets over half the weight."
        ),
        x="keys in the context n",
        y="β, as a multiple of 1/√d",
        x_log=True,
        x_span=(DECADES[0] / 1.6, DECADES[-1] * 1.6),
        y_span=(0, _MAX_GAIN),
        aspect=1.5,
    )
    phases.add_band("frozen side", "muted", fill_alpha=0.08)
    phases.decoration.add("frozen side")
    phases.add_line("borders", "ink", y="@freezing", legend="freezing point")
    phases.add_line("borders", "energy", y="@needle", legend="one leader")
    phases.add_line("borders", "muted", "guide", y="@trained", legend="1/√d")
    phases.add_labels("regions", "muted")
    _add_ring_marker(phases, "place")
    return builder.create_column(
        builder.create_row(entropy, collision, phases), builder.create_note("departures")
    )


def _create_curve_table(x: Floats, entropy: Floats, collision: Floats) -> Table:
    """Return a table of the points with 0 < x < ∞, which a logarithmic axis can show."""
    mask = (x > 0) & (x < math.inf)
    return {"x": x[mask], "entropy": entropy[mask], "collision": collision[mask]}


@lru_cache(maxsize=32)
def _compute_curve(n: int) -> Table:
    entropy, collision = random_softmax(n, _BETA_SIGMAS)
    return _create_curve_table(_BETA_SIGMAS / freezing_beta(n), entropy / math.log(n), collision)


@lru_cache(maxsize=1)
def _compute_reference_tables() -> dict[str, Table]:
    curves = [_compute_curve(n) for n in DECADES]
    xs = [curve["x"] for curve in curves]
    return {
        "limit": _create_curve_table(_RATIOS, *freezing_limit(_RATIOS)),
        **{
            f"{name} by length": {"keys": DECADES, "xs": xs, "ys": [c[name] for c in curves]}
            for name in ("entropy", "collision")
        },
        "frozen": {"left": [1], "right": [_RATIO_RANGE[1]], "bottom": [-1], "top": [2]},
        "phase names": {"x": [0.3, 3], "y": [1.14, 1.14], "text": ["hot", "frozen"]},
    }


@lru_cache(maxsize=1)
def _compute_phase_diagram() -> dict[str, Table]:
    """Return the phase diagram's tables. Untrained scores have σ = √d, so β√d = βσ."""
    lengths = [round(n) for n in np.geomspace(DECADES[0] / 1.7, DECADES[-1] * 1.7, 40).tolist()]
    critical_betas = [freezing_beta(n) for n in lengths]
    return {
        "frozen side": {"x": lengths, "low": critical_betas, "high": [_MAX_GAIN] * len(lengths)},
        "borders": {
            "x": lengths,
            "freezing": critical_betas,
            "needle": [needle_beta(n) for n in lengths],
            "trained": [1.0] * len(lengths),
        },
        "regions": {"x": [30_000, 100], "y": [2.7, 11], "text": ["hot", "frozen"]},
    }


@dataclass(frozen=True, eq=False)
class RealHead:
    """The β-independent statistics of a real head's score rows."""

    name: str
    rows: ScoreRows
    queries: list[str]

    @classmethod
    def from_input(cls, inputs: AttentionInput, layer: int, head: int) -> RealHead:
        heads = inputs.heads
        count = len(inputs.query_labels)
        indices = np.arange(count)[:: -math.ceil(count / MAX_ROWS)][::-1]
        rows = score_rows(heads.scores(layer, head, indices).astype(float))
        labels = [inputs.query_labels[query] for query in indices[rows.index]]
        return cls(f"layer {layer}, head {head}", rows, labels)

    def create_scatter_table(self, beta: float) -> Table:
        entropy, collision = self.rows.at_beta(beta)
        with np.errstate(over="ignore"):
            x = beta / self.rows.freezing_betas
        if not ((x > 0) & (x < math.inf)).all():
            return {}
        return {
            "query": self.queries,
            **_create_curve_table(x, entropy / np.log(self.rows.keys), collision),
        }

    @cached_property
    def mean_row(self) -> Table:
        statistics = np.array(
            [self.rows.measure_at_ratio(ratio) for ratio in _ROW_RATIOS]
        )  # (β, 2, row)
        relative_entropies = statistics[:, 0] / np.log(self.rows.keys)
        return _create_curve_table(
            _ROW_RATIOS, relative_entropies.mean(axis=1), statistics[:, 1].mean(axis=1)
        )

    @cached_property
    def mean_leads(self) -> tuple[float, float]:
        """The top key's mean lead in units of σ: in this head, and in Gaussian rows as long."""
        gaussian_leads = [_get_gaussian_lead(n) for n in self.rows.keys.tolist()]
        return float(self.rows.leads.mean()), float(np.mean(gaussian_leads))

    def describe_leads(self) -> str:
        real_lead, random_lead = self.mean_leads
        return (
            f"In the real {self.name}, the best key leads by {real_lead:.1f}σ on average and "
            f"{self.rows.leads.max():.1f}σ at most; random rows as long average {random_lead:.1f}σ."
        )

    def format_notes(self, frozen_count: int) -> list[str]:
        min_keys, max_keys = self.rows.keys.min(), self.rows.keys.max()
        key_count_text = (
            f"{max_keys:,}" if min_keys == max_keys else f"{min_keys:,} to {max_keys:,}"
        )
        low, high = self.rows.spreads.min(), self.rows.spreads.max()
        return [
            f"The dots are {format_count(len(self.queries), 'row')} of {self.name}, with "
            f"{key_count_text} keys "
            f"each. Their σ runs from {format_number(low, 2)} to "
            f"{format_number(high, 2)}, so each has its own "
            f"freezing point, and your β is past it in {frozen_count} of them. "
            "Trained scores are not "
            "independent Gaussian numbers, because training lifts the keys that matter. A key that "
            "leads the mean by far takes the weight early, and near ties share it for longer."
        ]


_get_gaussian_lead = lru_cache(maxsize=1024)(gaussian_lead)


def _compute_real_head_result(state: FreezingState, context: Context) -> Result:
    """Compute the partial result for the selected head."""
    if not is_input_available(state):
        missing_message = f"No real head is drawn, because {state.model} has not been downloaded."
        return Result(missing_message, hidden=["departures"])
    inputs, head_index = load_input(state, context), (state.layer, state.head)
    head = context.cache.get_or_compute(
        "attention/freezing", (inputs, head_index), lambda: RealHead.from_input(inputs, *head_index)
    )
    notices = [inputs.validation_error] if inputs.validation_error else []
    if not head.queries:
        constant_message = f"No query of {head.name} has two different scores, so it cannot freeze."
        return Result(constant_message, hidden=["departures"], notices=notices)
    frozen_count = int((state.beta > head.rows.freezing_betas).sum())
    tables: dict[str, Table] = {"departures": {"text": head.format_notes(frozen_count)}}
    if context.is_pane_visible("entropy", "collision"):
        tables["mean row"] = head.mean_row
        if dots := head.create_scatter_table(state.beta):
            tables["rows"] = dots
    real_lead, random_lead = head.mean_leads
    numbers = {
        "rows": len(head.queries),
        "frozen_rows": frozen_count,
        "lead": real_lead,
        "largest_lead": float(head.rows.leads.max()),
        "gaussian_lead": random_lead,
    }
    return Result(head.describe_leads(), tables=tables, numbers=numbers, notices=notices)


def _describe_phase(n: int, ratio: float, effective_keys: float, g: float) -> str:
    spread_text = f"spreads its weight over about {format_number(effective_keys, 2)} of {n:,} keys"
    if ratio > 1:
        return f"An untrained head is frozen at this β: it {spread_text}."
    if math.isclose(g, 1, rel_tol=1e-3):
        return f"At β = 1/√d an untrained head is hot at any length; it {spread_text}."
    return f"An untrained head is hot at this β: it {spread_text}."


def _describe_out_of_range(ratio: float, has_dots: bool) -> dict[str, str]:
    """Return replacement pane descriptions if `ratio` puts the markers outside the axis."""
    if _RATIO_RANGE[0] <= ratio <= _RATIO_RANGE[1]:
        return {}
    range_note = f"Your β is {'hotter' if ratio < 1 else 'colder'} than this axis goes."
    descriptions = {"entropy": f"Faint curves have 10, 100, … 10⁶ keys. {range_note}"}
    line_note = "The green line is the mean of a real head’s queries."
    return descriptions if has_dots else descriptions | {"collision": f"{line_note} {range_note}"}


def compute_result(state: FreezingState, context: Context) -> Result:
    n, sigma = state.context_length, 1 / get_trained_beta(state, context)
    g, critical_beta = state.beta * sigma, freezing_beta(n, sigma)
    ratio, statistics = state.beta / critical_beta, random_softmax(n, [state.beta], sigma)
    entropy, collision = float(statistics.entropy[0]), float(statistics.collision[0])
    head_result = _compute_real_head_result(state, context)
    tables = dict(head_result.tables)
    if context.is_pane_visible("entropy", "collision"):
        ring = _create_curve_table(
            np.array([ratio]), statistics.entropy / math.log(n), statistics.collision
        )
        tables |= _compute_reference_tables() | {"length": _compute_curve(n), "untrained": ring}
    if context.is_pane_visible("phases"):
        tables |= _compute_phase_diagram() | {"place": {"x": [n], "y": [min(g, 2 * _MAX_GAIN)]}}
    return Result(
        f"{_describe_phase(n, ratio, math.exp(entropy), g)} {head_result.summary}",
        rf"\text{{untrained spread }}\energy{{\sigma}} = \sqrt{{d}} = {format_latex(sigma)},\quad"
        r"\text{freezing point }\entropy{\beta_c} = \sqrt{2\ln n}\,/\energy{\sigma}"
        rf" = {format_latex(critical_beta)},\quad \entropy{{\beta}}/\entropy{{\beta_c}} = "
        rf"{format_latex(ratio, 2)}",
        tables,
        numbers={
            "freezing_beta": critical_beta,
            "needle_beta": needle_beta(n, sigma),
            "beta_ratio": ratio,
            "entropy": entropy,
            "entropy_share": entropy / math.log(n),
            "effective_keys": math.exp(entropy),
            "collision": collision,
            **head_result.numbers,
        },
        axes=_AXES,
        pane_descriptions=_describe_out_of_range(ratio, "rows" in tables),
        hidden=head_result.hidden,
        notices=head_result.notices,
    )


VIEW = View[FreezingState](
    "freezing",
    "Freezing",
    "How cold must a softmax be to pick a few keys out of a million?",
    compute_result,
    build_figure,
    slider="beta",
    controls=[
        "beta",
        "context_length",
        InMore("layer", "head", "example"),
        Inherited("model", "part", "text"),
    ],
    state=FreezingState,
    default_panes=["entropy", "collision", "phases"],
    get_sweep_values=get_sweep_values,
)
