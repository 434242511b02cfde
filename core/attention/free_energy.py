"""Thermodynamics of discrete energy levels. In attention, key j has the energy −q·k_j.

That energy is a property of the model. The energy obtained by feeding values back as queries is
not, because it depends on the basis of the values: see `rebase_values`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import RULES, entropy, gibbs_weights, log_sum_exp

TSALLIS_ORDER = {"entmax15": 1.5, "sparsemax": 2.0}


def rule_entropy(weights: ArrayLike, rule: str = "softmax") -> Floats:
    """Compute the entropy that a weighting rule maximises.

    Softmax uses the Shannon entropy. The sparse rules use the Tsallis entropy
    (1 − Σ p^α)/(α(α − 1)), with α = 1.5 for entmax15 and α = 2 for sparsemax.

    Parameters
    ----------
    weights : array_like, shape (..., n)
        Probability distributions along the last axis.
    rule : {"softmax", "entmax15", "sparsemax"}

    Returns
    -------
    ndarray, shape (...)
    """
    p = _validate_distribution(weights)
    if checks.validate_choice("rule", rule, RULES) == "softmax":
        return entropy(p)
    order = TSALLIS_ORDER[rule]
    return (1 - (p**order).sum(axis=-1)) / (order * (order - 1))


def trial_free_energy(
    weights: ArrayLike, energies: ArrayLike, beta: float, rule: str = "softmax"
) -> Floats:
    """Compute the variational free energy F[p] = ⟨E⟩ − S[p]/β of trial distributions.

    Parameters
    ----------
    weights : array_like, shape (..., n)
        Probability distributions p along the last axis.
    energies : array_like, shape (n,)
    beta : float
        Inverse temperature, from 0 to ∞.
    rule : {"softmax", "entmax15", "sparsemax"}
        Selects the entropy S, as in `rule_entropy`.

    Returns
    -------
    ndarray, shape (...)
        At β = 0 it is −∞, unless p has zero entropy.
    """
    beta = checks.validate_number("beta", beta, 0, allow_infinite=True)
    p, levels = (
        _validate_distribution(weights),
        checks.validate_floats("energies", energies, ndim=1),
    )
    if p.shape[-1] != len(levels):
        raise UserInputError(f"weights must have one entry for each of the {len(levels)} energies")
    entropy_value = rule_entropy(p, rule)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return p @ levels - np.where(entropy_value > 0, entropy_value / beta, 0.0)


def kl_divergence(weights: ArrayLike, reference: ArrayLike) -> Floats:
    """Compute the Kullback–Leibler divergence Σ p ln(p/q) along the last axis.

    Parameters
    ----------
    weights, reference : array_like, shape (..., n)
        Probability distributions p and q.

    Returns
    -------
    ndarray, shape (...)
        Divergence in nats; ∞ if p > 0 where q = 0.
    """
    p, q = _validate_distribution(weights), _validate_distribution(reference, "reference")
    if p.shape[-1] != q.shape[-1]:
        raise UserInputError(
            f"weights and reference must have the same length, not {p.shape[-1]} and {q.shape[-1]}"
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.maximum(np.where(p > 0, p * (np.log(p) - np.log(q)), 0.0).sum(axis=-1), 0.0)


@dataclass(frozen=True, eq=False)
class LevelEquilibrium:
    """The distribution that minimises the free energy, and its thermodynamic quantities.

    Attributes
    ----------
    weights : ndarray, shape (n,)
        Equilibrium probability of each level.
    energy : float
        Mean energy ⟨E⟩, the derivative of −ln Z with respect to β.
    entropy : float
        Entropy S, as in `rule_entropy`.
    free_energy : float
        F = ⟨E⟩ − S/β.
    log_partition : float
        ln Z = −βF, which is the definition of ln Z for a sparse rule.
    """

    weights: Floats
    energy: float
    entropy: float
    free_energy: float
    log_partition: float

    def to_dataframe(self) -> Any:
        """Return a row for each level.

        Returns
        -------
        pandas.DataFrame
            Columns level (its index) and weight.
        """
        import pandas as pd

        return pd.DataFrame({"level": np.arange(len(self.weights)), "weight": self.weights})


def level_equilibrium(energies: ArrayLike, beta: float, rule: str = "softmax") -> LevelEquilibrium:
    """Compute the thermal equilibrium of discrete energy levels.

    Parameters
    ----------
    energies : array_like, shape (n,)
        For attention, the negated scores of one query.
    beta : float
        Inverse temperature, from 0 to ∞.
    rule : {"softmax", "entmax15", "sparsemax"}

    Returns
    -------
    LevelEquilibrium

    Examples
    --------
    >>> from gibbslab.core import level_equilibrium
    >>> equilibrium = level_equilibrium([0.0, 1.0], beta=1.0)
    >>> equilibrium.weights.round(3).tolist()
    [0.731, 0.269]
    >>> round(equilibrium.free_energy, 3)
    -0.313
    """
    levels = checks.validate_floats("energies", energies, ndim=1)
    weights = gibbs_weights(-levels, beta, rule)
    energy, entropy_value = float(weights @ levels), float(rule_entropy(weights, rule))
    if rule == "softmax" and 0 < beta < math.inf:
        free_energy = -float(log_sum_exp(-levels, beta))
    else:
        free_energy = float(trial_free_energy(weights, levels, beta, rule))
    log_partition = entropy_value - beta * energy if energy else entropy_value  # define ∞·0 = 0
    return LevelEquilibrium(weights, energy, entropy_value, free_energy, log_partition)


@dataclass(frozen=True, eq=False)
class RebasedValues:
    """A head's values after a change of basis: V becomes V·B, and the output matrix W B⁻¹·W.

    Attributes
    ----------
    values : ndarray, shape (N, d)
        V·B.
    inverse_basis : ndarray, shape (d, d)
        B⁻¹.
    residual : float
        Relative rounding error, max|V·B·B⁻¹ − V| / max|V|.
    """

    values: Floats
    inverse_basis: Floats
    residual: float


def rebase_values(values: ArrayLike, basis: ArrayLike) -> RebasedValues:
    """Express a head's values in another basis.

    A head adds p·V·W to its token, which equals p·(V·B)·(B⁻¹·W) for all weights p, so training
    does not determine B. `iterate_head` compares p·V·B with the keys, so its energies depend on B.

    Parameters
    ----------
    values : array_like, shape (N, d)
        Value vectors V.
    basis : array_like, shape (d, d)
        Invertible matrix B.

    Returns
    -------
    RebasedValues
    """
    v, b = checks.validate_floats("values", values, 2), checks.validate_floats("basis", basis, 2)
    d = v.shape[1]
    if b.shape != (d, d) or np.linalg.matrix_rank(b) < d:
        raise UserInputError(f"basis must be an invertible matrix of shape ({d}, {d})")
    rebased_values, inverse_basis = v @ b, np.linalg.inv(b).astype(np.float64)
    residual = np.abs(rebased_values @ inverse_basis - v).max() / (np.abs(v).max() or 1)
    return RebasedValues(rebased_values, inverse_basis, float(residual))


def matching_basis(values: ArrayLike, keys: ArrayLike) -> Floats:
    """Find an invertible B for which V·B approximates the keys, by least squares.

    If N ≤ d and both the values and the keys are linearly independent, V·B equals the keys. The
    head's values and keys are then tied on that text, and its energy cannot increase.

    Parameters
    ----------
    values, keys : array_like, shape (N, d)

    Returns
    -------
    ndarray, shape (d, d)
    """
    v, k = checks.validate_floats("values", values, 2), checks.validate_floats("keys", keys, 2)
    if v.shape != k.shape:
        raise UserInputError(f"keys must have the shape of values, {v.shape}, not {k.shape}")
    u, sigma, vh = np.linalg.svd(np.linalg.lstsq(v, k, rcond=1e-6)[0])
    # Replace negligible singular values so that B is invertible.
    sigma_max = sigma[0] or 1.0
    return u * np.where(sigma > 1e-9 * sigma_max, sigma, sigma_max) @ vh


def _validate_distribution(weights: ArrayLike, name: str = "weights") -> Floats:
    p = checks.validate_floats(name, weights)
    if p.ndim == 0 or (p < 0).any() or (np.abs(p.sum(axis=-1) - 1) > 1e-6).any():
        raise UserInputError(f"{name} must be 0 or more and sum to 1 along the last axis")
    return p
