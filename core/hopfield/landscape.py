"""Fixed points and basins of attraction of the modern Hopfield network in two dimensions."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights, keys_needed
from .modern import ModernHopfield
from .outcomes import classify_regime

_MERGE_TOLERANCE = 2e-3  # relative to the scale of the memories
_MAX_STARTS = 16  # with more memories, only convex hull vertices are starting points


@dataclass(frozen=True)
class FixedPoints:
    """K solutions of ξ = Xᵀ softmax(β X ξ), one per row.

    Attributes
    ----------
    betas : ndarray, shape (K,)
        Inverse temperature of each solution.
    positions : ndarray, shape (K, 2)
        States ξ.
    weights : ndarray, shape (K, M)
        Softmax weight of each memory.
    is_stable : ndarray of bool, shape (K,)
        True at a minimum of the energy, and false at a saddle or a maximum.
    """

    betas: Floats
    positions: Floats
    weights: Floats
    is_stable: NDArray[np.bool_]

    @property
    def regimes(self) -> NDArray[np.str_]:
        """The regime of each fixed point: "memory", "cluster", "average" or "unstable"."""
        count, minimum_counts = self.weights.shape[1], Counter(self.betas[self.is_stable])
        rows = zip(self.betas, keys_needed(self.weights), self.is_stable, strict=True)
        return np.array(
            [
                classify_regime(k, count, minimum_counts[b] == 1) if is_stable else "unstable"
                for b, k, is_stable in rows
            ]
        )

    def to_dataframe(self) -> Any:
        """Return a row for each fixed point.

        Returns
        -------
        pandas.DataFrame
            Columns beta, x, y, is_stable, regime, and weight_0, weight_1, … for the memories.
        """
        import pandas as pd

        x, y = self.positions.T
        columns = {"beta": self.betas, "x": x, "y": y, "is_stable": self.is_stable}
        weights = {f"weight_{mu}": column for mu, column in enumerate(self.weights.T)}
        return pd.DataFrame({**columns, "regime": self.regimes, **weights})


def plane_fixed_points(memories: ArrayLike, betas: ArrayLike) -> FixedPoints:
    """Find the fixed points of a two-dimensional modern network by Newton's method.

    The search for minima starts from iterates of the memories and of their mean. The search for
    saddles starts midway between neighbouring memories. A maximum may be missed.

    Parameters
    ----------
    memories : array_like, shape (M, 2)
        Stored memories, used without normalisation.
    betas : array_like, shape (B,)
        Finite, non-negative inverse temperatures.

    Returns
    -------
    FixedPoints
        The distinct fixed points found at each β.
    """
    x = _validate_plane_points("memories", memories)
    all_betas = checks.validate_floats("betas", betas, 1)
    if (all_betas < 0).any():
        raise UserInputError("betas must be 0 or more")
    scale = float(np.linalg.norm(x, axis=1).max()) or 1.0
    vertices = _select_start_points(x)
    minimum_starts = np.vstack([vertices, x.mean(axis=0)])
    saddle_starts = np.vstack([(vertices + np.roll(vertices, 1, axis=0)) / 2, x.mean(axis=0)])

    def compute_weights(xi: Floats) -> Floats:  # (β, start, 2) → (β, start, M)
        return gibbs_weights(all_betas[:, None, None] * (xi @ x.T), 1.0)

    xi = np.tile(minimum_starts, (len(all_betas), 1, 1))
    for _ in range(20):
        xi = compute_weights(xi) @ x
    xi = np.concatenate([xi, np.tile(saddle_starts, (len(all_betas), 1, 1))], axis=1)
    products = np.column_stack([x[:, 0] ** 2, x[:, 0] * x[:, 1], x[:, 1] ** 2])
    for _ in range(20):
        weights = compute_weights(xi)
        mean, moments = weights @ x, weights @ products
        # The gradient of E is ξ − mean, and its Hessian [[a, b], [b, c]] is 1 − β Cov(x).
        u, v = np.moveaxis(xi - mean, -1, 0)
        a = 1 - all_betas[:, None] * (moments[..., 0] - mean[..., 0] ** 2)
        b = -all_betas[:, None] * (moments[..., 1] - mean[..., 0] * mean[..., 1])
        c = 1 - all_betas[:, None] * (moments[..., 2] - mean[..., 1] ** 2)
        determinant = a * c - b * b
        step = np.stack([c * u - b * v, a * v - b * u], axis=-1)
        step /= np.where(determinant == 0, 1, determinant)[..., None]
        xi = xi - step.clip(-scale / 4, scale / 4)

    is_solution = np.maximum(np.hypot(u, v), np.abs(step).max(axis=-1) * 1e-5) < 1e-8 * scale
    is_close = np.abs(xi[:, :, None] - xi[:, None]).max(axis=-1) < _MERGE_TOLERANCE * scale
    is_solution &= ~np.tril(is_close & is_solution[:, None], -1).any(axis=-1)
    is_stable = (determinant > -1e-9) & (a + c > 0)
    return FixedPoints(
        all_betas[np.nonzero(is_solution)[0]],
        xi[is_solution],
        weights[is_solution],
        is_stable[is_solution],
    )


def plane_basins(network: ModernHopfield, starts: ArrayLike, minima: ArrayLike) -> NDArray[np.intp]:
    """Find the minimum to which each starting point converges.

    Parameters
    ----------
    network : ModernHopfield
        Network with two-dimensional memories.
    starts : array_like, shape (K, 2)
        Initial states.
    minima : array_like, shape (L, 2)
        Stable fixed points of `network`.

    Returns
    -------
    ndarray of int, shape (K,)
        Index of the nearest of `minima` after at most 60 updates.
    """
    xi, attractors = (
        _validate_plane_points("starts", starts),
        _validate_plane_points("minima", minima),
    )
    path_indices = np.arange(len(xi))
    cell_size = _MERGE_TOLERANCE * (float(np.abs(network.patterns).max()) or 1.0)
    for _ in range(60 if len(attractors) > 1 else 0):
        # Trajectories soon converge, so those in the same grid cell are merged into one.
        xi = network.update(xi)
        cell_ids = np.rint(xi / cell_size) @ [1.0, 4 / _MERGE_TOLERANCE]
        _, unique_indices, inverse = np.unique(cell_ids, return_index=True, return_inverse=True)
        xi, path_indices = xi[unique_indices], inverse[path_indices]
        if len(xi) <= len(attractors):
            break
    return np.linalg.norm(xi[:, None] - attractors, axis=-1).argmin(axis=1)[path_indices]


def plane_of_query(keys: ArrayLike, query: ArrayLike) -> tuple[Floats, Floats]:
    """Project keys and a query onto a plane that preserves every score key·query.

    The first axis is the query's direction. The second is the orthogonal direction in which the
    keys have the largest variance.

    Parameters
    ----------
    keys : array_like, shape (M, d)
        Keys, with d ≥ 2.
    query : array_like, shape (d,)
        Non-zero query.

    Returns
    -------
    keys : ndarray, shape (M, 2)
        Projected keys.
    query : ndarray, shape (2,)
        Projected query.
    """
    k, q = checks.validate_floats("keys", keys, 2), checks.validate_floats("query", query, 1)
    length = float(np.linalg.norm(q))
    if len(q) != k.shape[1] or len(q) < 2 or length == 0:
        raise UserInputError("query must be as long as each key, 2 or more, and not all zero")
    projections = k @ q / length
    residuals = k - np.outer(projections, q / length)
    principal_axis = np.linalg.svd(residuals - residuals.mean(axis=0), full_matrices=False)[2][0]
    return np.column_stack([projections, residuals @ principal_axis]), np.array([length, 0.0])


def _validate_plane_points(name: str, value: ArrayLike) -> Floats:
    points = checks.validate_floats(name, value, 2)
    if points.shape[1] != 2:
        raise UserInputError(f"{name} must have two columns, not {points.shape[1]}")
    return points


def _select_start_points(x: Floats) -> Floats:
    """Sort the memories by angle about their mean. Above `_MAX_STARTS`, keep only hull points."""
    if len(x) > _MAX_STARTS:
        angles = np.linspace(0, 2 * np.pi, 4 * _MAX_STARTS, endpoint=False)
        x = x[np.unique((x @ [np.cos(angles), np.sin(angles)]).argmax(axis=0))]
    dx, dy = (x - x.mean(axis=0)).T
    return x[np.argsort(np.arctan2(dy, dx), kind="stable")]
