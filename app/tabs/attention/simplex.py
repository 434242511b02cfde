"""F[p] on the probability simplex of three states, a triangle with one state at each corner."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gibbslab.core import LevelEquilibrium, trial_free_energy
from gibbslab.core.checks import Floats

from ...view_api import EventHandler, FigureBuilder, Node, State, Table, to_image, trace_contours

CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])
CONTOUR_LEVELS = np.array([0.25, 1, 2, 4, 6, 8, 10, 12, 14, 16, 18])  # of F[p] − F
_COLOUR_SCALE_MAX = 16.0
_X = np.linspace(0, 1, 193)[1::2]  # pixel centres of the surface
_Y = _X * CORNERS[2, 1]
_CORNER_LABELS = {
    "x": [0.09, 0.91, 0.5],
    "y": [-0.05, -0.05, 0.91],
    "text": [f"all in state {state}" for state in (1, 2, 3)],
}


def convert_to_distribution(x: ArrayLike, y: ArrayLike) -> Floats:
    """Return the distribution at (x, y), or one on the boundary if that is outside the triangle."""
    p3 = np.asarray(y) / CORNERS[2, 1]
    p2 = np.asarray(x) - p3 / 2
    weights = np.maximum(np.stack([1 - p2 - p3, p2, p3], axis=-1), 0)
    return weights / weights.sum(axis=-1, keepdims=True)


_GRID = convert_to_distribution(*np.meshgrid(_X, _Y))


def build_plot[S: State](builder: FigureBuilder, on_drag: EventHandler[S]) -> Node:
    plot = builder.create_plot(
        "simplex",
        "Free energy of every distribution",
        description="Each point is one choice of weights. Stronger blue is higher.",
        x=None,
        y=None,
        x_span=(-0.06, 1.06),
        y_span=(-0.13, 0.99),
        square=True,
    )
    plot.add_image("surface", "energy", 0, _COLOUR_SCALE_MAX)
    plot.add_colour_bar("energy", "lowest", f"+{_COLOUR_SCALE_MAX:.0f}")
    plot.add_lines("contours", "ink", scale=0.4, line_alpha=0.45)
    # A mask in the background colour outside the triangle gives the coarse image a sharp edge.
    x, y = CORNERS.T.tolist()
    mask_polygon = [-1, -1, 2, 2, -1, *x, x[0]], [-1, 2, 2, -1, -1, *y, y[0]]
    plot.add_polygon("outside", *mask_polygon, fill_color="paper", line_color=None)
    plot.add_polygon("edge", x, y, fill_color=None, line_color="muted")
    plot.add_labels("corners", "muted")
    plot.add_dots("least", "weight", scale=2.6, line_color="paper", legend="best")
    plot.add_handles("point", "Your distribution", on_drag, "state", legend="yours")
    plot.on_tap("Put your distribution here", on_drag, follow=True)
    return plot


def compute_tables(
    energies: Floats, beta: float, rule: str, equilibrium: LevelEquilibrium, trial: Floats
) -> dict[str, Table]:
    beta = min(max(beta, 1e-6), 1e6)  # F[p] is singular at β = 0
    min_free_energy = float(trial_free_energy(equilibrium.weights, energies, beta, rule))
    surface = (trial_free_energy(_GRID, energies, beta, rule) - min_free_energy).astype(np.float32)
    (optimum_x, optimum_y), (x, y) = equilibrium.weights @ CORNERS, trial @ CORNERS
    return {
        "surface": to_image(surface, y=(0, CORNERS[2, 1])),
        "contours": trace_contours(_X, _Y, [surface], CONTOUR_LEVELS),
        "corners": _CORNER_LABELS,
        "least": {"x": [optimum_x], "y": [optimum_y]},
        "point": {"x": [x], "y": [y]},
    }
