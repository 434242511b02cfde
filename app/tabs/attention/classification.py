"""Each head's class, as defined by Ramsauer et al., and its effective β."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import HEAD_CLASSES, head_classes, head_spread
from gibbslab.core.attention.scores import compute_attention_weights
from gibbslab.core.checks import Floats

from ...view_api import Cache, FigureBuilder, Node, Result, Table, format_count
from .attention_input import AttentionInput, select_head
from .feedback import HeadsState, run_iteration
from .marks import MAX_LABELLED_CELLS, add_outline, create_grid_table, create_head_axes

WEIGHTS_PER_STEP = 3_000_000  # about 50 ms of computation
_BETA_COLOUR_RANGE = (1.0, 100.0)


def _build_head_map(
    builder: FigureBuilder,
    name: str,
    title: str,
    description: str,
    colour: str,
    low_label: str,
    high_label: str,
) -> Node:
    plot = builder.create_plot(
        name, title, x="head", y="layer", aspect=1.5, description=description
    )
    plot.add_image(name, colour)
    plot.add_labels(f"{name}_text", "@colour", padding=0)
    add_outline(plot, "opened")
    plot.add_colour_bar(colour, low_label, high_label)
    plot.on_tap("Choose a head", select_head)
    return plot


def build_class_plots(builder: FigureBuilder) -> tuple[Node, Node]:
    class_description = "Class I spreads over most tokens, IV over very few. Sinks (–) have none."
    beta_description = "A head with larger vectors acts as if its β were larger, so it is colder."
    return (
        _build_head_map(builder, "classes", "Class", class_description, "weight", "wide", "narrow"),
        _build_head_map(
            builder, "effective", "Effective β", beta_description, "entropy", "1", "100"
        ),
    )


def iter_head_statistics(
    state: HeadsState, inputs: AttentionInput, with_increases: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Yield snapshots of each head's spread k̄/N and largest one-step energy increase.

    The spread is NaN for heads not yet computed. The increases are 0 unless `with_increases`.
    """
    heads, beta = inputs.heads, state.beta
    layer_count, head_count, rows, columns = heads.shape
    spreads, increases = (
        np.full((layer_count, head_count), np.nan),
        np.zeros((layer_count, head_count)),
    )
    chunk_size, yielded_count = max(WEIGHTS_PER_STEP // (rows * columns), 1), 0  # in heads
    for layer, start in itertools.product(range(layer_count), range(0, head_count, chunk_size)):
        chunk = slice(start, start + chunk_size)
        weights = compute_attention_weights(heads.scores(layer, chunk), beta)
        spreads[layer, chunk] = head_spread(weights, seen=heads.visible_key_counts[layer, chunk])
        for head in range(head_count)[chunk] if with_increases else ():
            if inputs.get_key_indices(state, (layer, head)).size:
                increases[layer, head] = run_iteration(
                    state, inputs, (layer, head), beta, tied=False
                ).max_energy_increase
        done_count = int(np.isfinite(spreads).sum())
        if done_count + len(weights) - yielded_count > chunk_size or done_count == spreads.size:
            yielded_count = done_count
            yield spreads.copy(), increases.copy()


def _create_cell_tables(
    name: str, intensities: Floats, texts: list[str], values: Floats
) -> dict[str, Table]:
    rows, columns = np.indices(intensities.shape).reshape(2, -1)
    colours = np.where(intensities.ravel() > 0.66, "paper", "ink").tolist()
    texts = texts if max(intensities.shape) <= MAX_LABELLED_CELLS else [""] * len(texts)
    labels = {"x": columns, "y": rows, "text": texts, "colour": colours, "value": values.ravel()}
    return {name: create_grid_table(intensities.astype(np.float32)), f"{name}_text": labels}


def _format_short_beta(beta: float) -> str:
    """Format `beta` in at most three characters."""
    if beta >= 999.5:
        return "∞" if beta == math.inf else f"{beta / 1000:.0f}k" if beta < 99_500 else "big"
    return f"{beta:.0f}" if beta >= 0.95 or beta == 0 else f"{beta:.1f}".removeprefix("0")


def compute_class_result(
    state: HeadsState,
    inputs: AttentionInput,
    cache: Cache,
    spreads: Floats,
    sink_mask: NDArray[np.bool_],
) -> Result:
    """Compute the class map. Sinks are shown unclassified: they are narrow but retrieve nothing."""
    # The highest attainable class, at which each query needs a single key.
    max_class = cache.get_or_compute(
        "attention/sharpest",
        inputs,
        lambda: int(head_classes(head_spread([[1]], seen=inputs.heads.visible_key_counts)).max()),
    )
    done_mask, classes = np.isfinite(spreads), head_classes(np.nan_to_num(spreads, nan=1))
    numerals = np.where(done_mask, np.array(HEAD_CLASSES)[classes], "")
    counts = {name: int((numerals == name).sum()) for name in HEAD_CLASSES}
    cell_labels = np.where(sink_mask, "–", numerals)
    count_labels = [f"{n} in {name}" for name in HEAD_CLASSES if (n := (cell_labels == name).sum())]
    count_labels += [format_count(int(sink_mask.sum()), "sink")] * bool(sink_mask.any())
    caveat = ""
    if unattainable_classes := " or ".join(HEAD_CLASSES[max_class + 1 :]):
        cause = "a query sees too few keys" if state.has_fixed_input else "the text is too short"
        caveat = f" ({cause} for {unattainable_classes})"
    return Result(
        f"Heads by class: {', '.join(count_labels)}{caveat}.",
        tables=_create_cell_tables(
            "classes",
            np.where(sink_mask, np.nan, classes / 3),
            cell_labels.ravel().tolist(),
            spreads,
        ),
        numbers={f"class_{name}": count for name, count in counts.items()}
        | {"head_class": str(numerals[state.layer, state.head])},
        axes=create_head_axes("classes", *spreads.shape),
    )


def compute_effective_beta_result(
    state: HeadsState, inputs: AttentionInput, cache: Cache
) -> Result:
    norm_products = cache.get_or_compute(
        "attention/lengths", inputs.heads, lambda: inputs.vectors.effective_beta(1.0)
    )
    effective_betas = np.where(norm_products > 0, state.beta, 0) * norm_products  # ∞·0 is 0 here
    low, high = _BETA_COLOUR_RANGE
    intensities = np.log(np.clip(effective_betas, low, high) / low) / math.log(high / low)
    return Result(
        "",
        tables=_create_cell_tables(
            "effective",
            intensities,
            [*map(_format_short_beta, effective_betas.ravel().tolist())],
            effective_betas,
        ),
        numbers={
            "effective_beta": float(effective_betas[state.layer, state.head]),
            "least_effective_beta": float(effective_betas.min()),
            "most_effective_beta": float(effective_betas.max()),
        },
        axes=create_head_axes("effective", *effective_betas.shape),
    )
