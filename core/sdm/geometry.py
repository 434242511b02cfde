"""The exact geometry of two Hamming balls, by vertex and by distance to the two centres.

Reference implementation: `reference.sdm.distances_to_centres`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from .bits import Indices
from .intersection import MAX_TABLE_BITS, compute_log_counts, compute_shell_counts

MAX_DRAWN_BITS = 8


@dataclass(frozen=True)
class Hypercube:
    """A projection of the n-cube. Vertex v has the bits of v; the centres are 0 and 2^distance − 1.

    Attributes
    ----------
    positions : ndarray, shape (2ⁿ, 2)
        Parallel projection of the vertices, with coordinates from −1 to 1.
    edges : ndarray of int, shape (n·2ⁿ⁻¹, 2)
        Vertex indices of each edge.
    first_distances, second_distances : ndarray of int, shape (2ⁿ,)
        Hamming distance from each vertex to the first and to the second centre.
    """

    positions: Floats
    edges: Indices
    first_distances: Indices
    second_distances: Indices

    def to_dataframe(self) -> Any:
        """Return a row for each vertex.

        Returns
        -------
        pandas.DataFrame
            Columns vertex, x, y, first_distance and second_distance.
        """
        x, y = self.positions.T
        return create_dataframe(
            vertex=np.arange(len(x)),
            x=x,
            y=y,
            first_distance=self.first_distances,
            second_distance=self.second_distances,
        )


def build_hypercube(n: int, distance: int) -> Hypercube:
    """Project the n-cube so that a vertex's x increases with its distance from the first centre.

    Parameters
    ----------
    n : int
        Number of bits, from 1 to 8.
    distance : int
        Hamming distance between the two centres, from 0 to n.

    Returns
    -------
    Hypercube
        The `positions`, `edges`, `first_distances` and `second_distances` of the 2ⁿ vertices.
    """
    n = checks.validate_integer("n", n, 1, MAX_DRAWN_BITS)
    second_centre = 2 ** checks.validate_integer("distance", distance, 0, n) - 1
    vertices = np.arange(2**n)
    bits = vertices[:, None] >> np.arange(n) & 1
    start, axis = np.nonzero(bits == 0)
    first_distances = bits.sum(axis=1)
    # Every axis steps one column to the right. Equal-sized subsets of y_steps have distinct sums
    # (Conway and Guy's sets), so no two vertices of a column coincide.
    y_steps = np.array([0, 1, 2, 4, 7, 13, 24, 44][:n], dtype=float)
    height = bits @ (y_steps - y_steps.mean())
    return Hypercube(
        positions=np.column_stack([2 * first_distances / n - 1, height / max(height.max(), 1)]),
        edges=np.column_stack([start, start | 1 << axis]),
        first_distances=first_distances,
        second_distances=np.bitwise_count(vertices ^ second_centre).astype(np.intp),
    )


def compute_distance_plane(
    n: int, distance: int, x: Indices | None = None, y: Indices | None = None
) -> Floats:
    """Compute ln of the number of points x bits from one centre and y bits from the other.

    Such a point flips a = (x − y + t)/2 of the t bits in which the centres differ and
    b = (x + y − t)/2 of the rest, so there are C(t, a)·C(n − t, b) of them.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 4,096.
    distance : int
        Hamming distance t between the centres, from 0 to n.
    x, y : ndarray of int, optional
        Distances from the first and from the second centre. Each defaults to 0…n.

    Returns
    -------
    ndarray, shape (len(y), len(x))
        Log counts. They are −∞ where no point exists, such as wherever x + y − t is odd.
    """
    n = checks.validate_integer("n", n, 1, MAX_TABLE_BITS)
    t = checks.validate_integer("distance", distance, 0, n)
    x = np.arange(n + 1) if x is None else np.asarray(x)
    y = (np.arange(n + 1) if y is None else np.asarray(y))[:, None]
    return _compute_log_binomial(t, x - y + t) + _compute_log_binomial(n - t, x + y - t)


def compute_log_intersection_by_shell(
    n: int, radius: int, distance: int, shells: Indices
) -> Floats:
    """Compute ln of the number of points of one ball at each distance `shells` from the other.

    `shells` is measured from the other ball's centre, which is `distance` bits away.
    """
    distances = np.arange(checks.validate_integer("radius", radius, 0, n) + 1)
    return np.logaddexp.reduce(compute_distance_plane(n, distance, shells, distances), axis=0)


def _compute_log_binomial(n: int, twice_k: Indices) -> Floats:
    """Return ln C(n, k) for k = `twice_k`/2, or −∞ unless k is an integer from 0 to n."""
    table = np.full(2 * n + 3, -math.inf)
    table[1:-1:2] = compute_log_counts(compute_shell_counts(n))
    return table.take(twice_k + 1, mode="clip")
