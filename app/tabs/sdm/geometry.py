"""The Geometry view: the two Hamming balls on the hypercube, in the distance plane and by shell."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from gibbslab.core import (
    HardLocations,
    build_hypercube,
    compute_distance_plane,
    compute_shell_counts,
)
from gibbslab.core.sdm.geometry import MAX_DRAWN_BITS, compute_log_intersection_by_shell
from gibbslab.core.sdm.intersection import compute_log_counts

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Node,
    Result,
    Table,
    View,
    format_count,
    get_decade_ticks,
    jitter_points,
    to_bars,
    to_image,
)
from .counts import LN10, compute_overlaps, format_address_count_latex, format_fraction
from .state import PRESETS, SMALL_CUBE, SdmState

MINIATURE_BITS = 6
MAX_FULL_PLANE_BITS = 128  # above this, the plane is cropped and subsampled
MAX_LOCATIONS, MAX_DOTS = 50_000, 2000
COLOURS = np.array(["faint", "energy", "state", "weight"])  # in neither ball, first, second, both


def compute_result(state: SdmState, context: Context) -> Result:
    n, d, t = state.n, state.radius, state.distance
    counts, _ = compute_overlaps(n, d)
    bits = n if n <= MAX_DRAWN_BITS else MINIATURE_BITS
    small_d, small_t = max(d * bits // n, min(d, 1)), round(t * bits / n)
    x, y = _compute_hard_distances(n, t)
    write_count, overlap_count = int((x <= d).sum()), int(((x <= d) & (y <= d)).sum())
    low, high = _get_plane_span(n, d)
    shells = compute_shell_counts(n)
    outer_text = format_fraction(shells[d], counts[0])
    decades = math.log10(max(shells))
    depth = min(n // 2, 6 if n <= MAX_FULL_PLANE_BITS else 15)  # shells plotted below radius d
    title_prefix = "Every address" if bits == n else "A miniature"
    tables: dict[str, Table] = {}
    if context.is_pane_visible("cube"):
        tables |= _build_cube_tables(bits, small_d, small_t)
    if context.is_pane_visible("plane"):
        tables |= {
            **_build_plane_tables(n, d, t, low, high),
            "hard": _build_location_table(n, x, y),
        }
    if context.is_pane_visible("shells", "rim"):
        tables |= _build_shell_tables(n, d, t, shells, depth)
    summary = (
        f"A ball of radius {d} holds {format_fraction(counts[0], 2**n)} of all addresses, and "
        f"{outer_text} of the ball lies on its very edge. "
        f"Of {format_count(len(x), 'storage location')} placed at random, {write_count:,} fell "
        f"in the pattern’s ball and {overlap_count:,} in both."
    )
    if not write_count:
        summary += " A working memory needs more locations or a wider ball."
    return Result(
        summary,
        r"\text{addresses in both balls }\weight{I(t)} = \sum_{x,\,y\,\le\,\entropy{d}}"
        r"\binom{t}{(x-y+t)/2}\binom{n-t}{(x+y-t)/2} " + format_address_count_latex(counts[t]),
        tables,
        numbers={
            "rim_share": shells[d] / counts[0],
            "ball_fraction": counts[0] / 2**n,
            "hard_locations": len(x),
            "in_both": overlap_count,
        },
        axes={
            "plane.x": Axis((low - 0.5, high + 0.5)),
            "plane.y": Axis((low - 0.5, high + 0.5)),
            "shells.x": Axis((-0.5, n + 0.5)),
            "shells.y": Axis((-0.05 * decades, 1.05 * decades), ticks=_build_count_ticks(decades)),
            "rim.x": Axis(
                (-depth - 0.6, 0.6),
                ticks={-k: f"d − {k}" if k else "d" for k in range(0, depth + 1, 1 + depth // 4)},
            ),
            "rim.y": Axis(ticks={0: "0", 0.5: "50%", 1: "100%"}),
        },
        titles={"cube": f"{title_prefix}: {bits} bits, radius {small_d}, distance {small_t}"},
    )


def _build_count_ticks(decades: float) -> dict[float, str]:
    small_ticks = {math.log10(count): str(count) for count in (1, 3, 10, 30, 100)}
    return small_ticks if decades < 2.5 else get_decade_ticks(0, decades)


def _build_location_table(n: int, x: np.ndarray, y: np.ndarray) -> Table:
    """Return one dot per location, or one per occupied cell above MAX_DOTS locations."""
    if len(x) > MAX_DOTS:
        x, y = np.divmod(np.unique(x.astype(int) * (n + 1) + y), n + 1)
    dots = {**jitter_points(x, y), "size": np.full(len(x), 6 if n <= 16 else 3, np.uint8)}
    return dots | {"y": y - 0.34} if n <= MAX_DRAWN_BITS else dots  # below the cell's number


def _build_cube_tables(n: int, d: int, t: int) -> dict[str, Table]:
    cube = build_hypercube(n, t)
    x, y = cube.positions.T
    start, end = cube.edges.T
    centres = np.unique([0, 2**t - 1])
    return {
        "cube_edges": {"x0": x[start], "y0": y[start], "x1": x[end], "y1": y[end]},
        "vertices": {
            "x": x,
            "y": y,
            "colour": COLOURS[
                (cube.first_distances <= d) + 2 * (cube.second_distances <= d)
            ].tolist(),
            "radius": np.full(len(x), min(0.05, 0.14 / math.sqrt(math.comb(n, n // 2)))),
        },
        "centres": {
            "x": x[centres],
            "y": y[centres],
            "colour": ["energy", "state"][: len(centres)],
        },
    }


@lru_cache(maxsize=4)
def _get_hard_locations(n: int) -> HardLocations:
    return HardLocations(n, min(n * n // 4, MAX_LOCATIONS))


def _compute_hard_distances(n: int, t: int) -> np.ndarray:
    return _get_hard_locations(n).compute_distances([np.zeros(n), np.arange(n) < t])


def _get_plane_span(n: int, d: int) -> tuple[int, int]:
    """Return a distance range around n/2, doubled in width until it includes the radius d."""
    if n <= MAX_FULL_PLANE_BITS:
        return 0, n
    half_width = round(2.5 * math.sqrt(n))
    while n / 2 - half_width > d - 0.1 * half_width:
        half_width *= 2
    return max(n // 2 - half_width, 0), min(n // 2 + half_width, n)


def _build_plane_tables(n: int, d: int, t: int, low: int, high: int) -> dict[str, Table]:
    # For large n, an even stride samples only the cells whose parity allows a nonzero count.
    stride = 1 if n <= MAX_FULL_PLANE_BITS else 2 * math.ceil((high - low) / 320)
    x = np.arange(low, high + 1, stride)
    y = x if stride == 1 else x + t % 2
    logs = compute_distance_plane(n, t, x, y)
    is_nonempty = np.isfinite(logs)
    log_max, log_min = logs[is_nonempty].max(initial=0), logs[is_nonempty].min(initial=np.inf)
    shade = np.where(
        is_nonempty, 0.15 + 0.85 * (logs - log_min) / max(log_max - log_min, 1), np.nan
    )
    spans = [(axis[0] - stride / 2, axis[-1] + stride / 2) for axis in (x, y)]
    edge, upper = d + 0.5, n + 1
    rows, columns = np.nonzero(is_nonempty & (n <= MAX_DRAWN_BITS))
    return {
        "counts": to_image(shade.astype(np.float32), *spans),
        "regions": {
            "left": [-1, edge, -1],
            "right": [edge, upper, edge],
            "bottom": [edge, -1, -1],
            "top": [upper, edge, edge],
            "colour": ["energy", "state", "weight"],
            "alpha": [0.1, 0.1, 0.25],
        },
        "both": {"x": [-1, edge, edge], "y": [edge, edge, -1]},
        "cell_counts": {
            "x": columns,
            "y": rows,
            "text": [f"{count:.0f}" for count in np.exp(logs[rows, columns])],
        },
    }


def _build_shell_tables(n: int, d: int, t: int, shells: list[int], depth: int) -> dict[str, Table]:
    logs = compute_log_counts(shells)
    outer = np.arange(max(d - depth, 0), d + 1)
    volume = np.logaddexp.reduce(logs[: d + 1])

    k, width = np.arange(n + 1), 0.84 if n <= 32 else 1
    return {
        "all_shells": to_bars(k, logs / LN10, width, -n),
        "ball_shells": to_bars(k[: d + 1], logs[: d + 1] / LN10, width, -n),
        "rim_ball": to_bars(outer - d, np.exp(logs[outer] - volume)),
        "rim_both": to_bars(
            outer - d, np.exp(compute_log_intersection_by_shell(n, d, t, outer) - volume)
        ),
    }


def build_figure(builder: FigureBuilder) -> Node:
    cube = builder.create_plot(
        "cube",
        x=None,
        y=None,
        x_span=(-1.12, 1.12),
        y_span=(-1.1, 1.1),
        aspect=1.3,
        description="Lines join addresses one bit apart. Rings mark the balls’ centres.",
    )
    cube.add_segments("cube_edges", "faint", scale=0.4)
    circle_options: dict[str, Any] = {
        "x": "@x",
        "y": "@y",
        "radius": "@radius",
        "radius_dimension": "min",
    }
    cube.add_mark(
        "circle",
        "vertices",
        fill_color="@colour",
        line_color="muted",
        line_width=0.5,
        **circle_options,
    )
    cube.add_dots("centres", scale=3.8, fill_color=None, line_color="@colour", line_width=2)
    for label, colour in (
        ("pattern’s ball", "energy"),
        ("cue’s ball", "state"),
        ("both", "weight"),
    ):
        cube.add_legend_entry(label, colour, "dot")

    plane = builder.create_plot(
        "plane",
        "Where the addresses lie",
        description="Blue is the pattern’s ball, green the cue’s, purple both.",
        x="distance x to the pattern, in bits",
        y="distance y to the cue",
        aspect=1.2,
    )
    ramp = ("wash", "faint", "muted")
    plane.add_image("counts", ramp, high=1.3)
    plane.add_colour_bar(ramp, "few", "many (log)")
    plane.add_boxes("regions", "@colour", fill_alpha="@alpha")
    plane.add_line("both", "weight")
    plane.add_dots("hard", "ink", size="@size", fill_alpha=0.6, legend="storage locations")
    plane.add_labels("cell_counts")

    shells = builder.create_plot(
        "shells", "Addresses at each distance", x="bits from the pattern", y="addresses", aspect=2
    )
    shells.add_boxes("all_shells", "faint")
    shells.add_boxes("ball_shells", "energy", legend="ball")
    rim = builder.create_plot(
        "rim",
        "The edge of the ball",
        x="bits from the pattern",
        y="share of the ball",
        y_span=(0, 1.03),
        aspect=2,
    )
    rim.add_boxes("rim_ball", "energy")
    rim.add_boxes("rim_both", "weight", legend="in both")
    return builder.create_column(
        builder.create_row(cube, plane, builder.create_column(shells, rim), weights=(1.1, 1.2, 1)),
        builder.create_controls("presets", SMALL_CUBE, *PRESETS),
    )


VIEW = View(
    "geometry",
    "Geometry",
    "What do the balls of a sparse distributed memory really look like?",
    compute_result,
    build_figure,
    slider="distance",
    controls=["distance", "radius", "n"],
    state=SdmState,
    default_panes=["plane", "cube"],
)
