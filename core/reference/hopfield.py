"""Hopfield networks. The M memories x^μ are the rows of `patterns`, and each has N entries.

`order(N)` returns the neuron indices in the order of one sweep: pass `range` or `rng.permutation`.
`random()` returns a uniform number from 0 to 1: pass `rng.random`.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .gibbs import log_sum_exp, softmax

Order = Callable[[int], Iterable[int]]
FIELD_TOLERANCE = 1e-9  # a smaller field is rounding error


def weights(patterns: NDArray, rule: str = "hebb") -> NDArray:
    """Compute Hebb's w_ij = (1/N) Σ_μ x_i^μ x_j^μ, or the pseudoinverse w = X⁺X, with w_ii = 0.

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    rule : {"hebb", "pseudoinverse"}

    Returns
    -------
    ndarray, shape (N, N)
    """
    x = np.asarray(patterns, dtype=float)
    w = x.T @ x / x.shape[1] if rule == "hebb" else np.linalg.pinv(x, rtol=1e-9) @ x
    np.fill_diagonal(w, 0)
    return w


def energy(w: NDArray, state: NDArray) -> float:
    """Compute E = −½ Σ_ij w_ij s_i s_j.

    Parameters
    ----------
    w : ndarray, shape (N, N)
    state : ndarray, shape (N,)

    Returns
    -------
    float
    """
    return float(-0.5 * state @ w @ state)


def recall_in_turn(w: NDArray, cue: NDArray, order: Order = range) -> NDArray:
    """Apply s_i ← sign(Σ_j w_ij s_j) to one neuron at a time, until a sweep changes nothing.

    A neuron with zero field keeps its spin.

    Parameters
    ----------
    w : ndarray, shape (N, N)
    cue : ndarray, shape (N,)
    order : callable

    Returns
    -------
    ndarray, shape (sweeps + 1, N)
        The cue, then the state after each sweep.
    """
    states = [np.array(cue, dtype=float)]
    while len(states) < 2 or (states[-1] != states[-2]).any():
        s = states[-1].copy()
        for i in order(len(s)):
            if s[i] * (w[i] @ s) < -FIELD_TOLERANCE:
                s[i] = -s[i]
        states.append(s)
    return np.array(states)


def step_at_once(w: NDArray, state: NDArray) -> NDArray:
    """Apply s ← sign(w s) to all neurons synchronously. A neuron with zero field keeps its spin.

    Parameters
    ----------
    w : ndarray, shape (N, N)
    state : ndarray, shape (N,)

    Returns
    -------
    ndarray, shape (N,)
    """
    field = w @ state
    return np.where(np.abs(field) < FIELD_TOLERANCE, state, np.sign(field))


def glauber_sweep(
    w: NDArray,
    state: NDArray,
    random: Callable[[], float],
    temperature: float,
    order: Order = range,
) -> NDArray:
    """Set each neuron in order to +1 with probability 1/(1 + exp(−2h_i/T)), for h = w s.

    Parameters
    ----------
    w : ndarray, shape (N, N)
    state : ndarray, shape (N,)
    random : callable
    temperature : float
    order : callable

    Returns
    -------
    ndarray, shape (N,)
    """
    s = np.array(state, dtype=float)
    for i in order(len(s)):
        s[i] = 1 if random() < 1 / (1 + np.exp(-2 * (w[i] @ s) / temperature)) else -1
    return s


def dense_energy(patterns: NDArray, state: NDArray, degree: float) -> Fraction:
    """Compute E = −Σ_μ F(x^μ·s), with F(c) = c^degree, or F(c) = e^c if `degree` is ∞.

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    state : ndarray, shape (N,)
    degree : int or float

    Returns
    -------
    Fraction
        Free of overflow and rounding, so two energies can be compared exactly.
    """
    dots = (np.asarray(patterns, dtype=int) @ state).tolist()
    terms = [Fraction(math.e) ** c if degree == math.inf else c**degree for c in dots]
    return -Fraction(sum(terms))


def dense_recall(patterns: NDArray, cue: NDArray, degree: float, order: Order = range) -> NDArray:
    """Flip s_i whenever that lowers `dense_energy`, until a sweep changes nothing.

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    cue : ndarray, shape (N,)
    degree : int or float
    order : callable

    Returns
    -------
    ndarray, shape (N,)
    """
    state, has_flipped = np.array(cue, dtype=int), True
    while has_flipped:
        has_flipped = False
        for i in order(len(state)):
            trial = state.copy()
            trial[i] *= -1
            if dense_energy(patterns, trial, degree) < dense_energy(patterns, state, degree):
                state, has_flipped = trial, True
    return state


def modern_step(patterns: NDArray, state: NDArray, beta: float) -> NDArray:
    """Apply ξ ← Σ_μ softmax(β x^μ·ξ) x^μ, which is one step of attention.

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    state : ndarray, shape (N,)
    beta : float

    Returns
    -------
    ndarray, shape (N,)
    """
    return softmax(patterns @ state, beta) @ patterns


def modern_energy(patterns: NDArray, state: NDArray, beta: float) -> float:
    """Compute E = −(1/β) ln[(1/M) Σ_μ exp(β x^μ·ξ)] + ½‖ξ‖² + ½ max‖x^μ‖².

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    state : ndarray, shape (N,)
    beta : float

    Returns
    -------
    float
    """
    attraction = log_sum_exp(patterns @ state, beta) - math.log(len(patterns)) / beta
    return -attraction + state @ state / 2 + (patterns**2).sum(axis=1).max() / 2


def denoise(patterns: NDArray, state: NDArray, sigma: float) -> NDArray:
    """Compute the ideal denoiser D(y) = Σ_μ softmax(−‖y − x^μ‖²/2σ²) x^μ.

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    state : ndarray, shape (N,)
    sigma : float

    Returns
    -------
    ndarray, shape (N,)
    """
    return softmax(-((state - patterns) ** 2).sum(axis=1) / 2, sigma**-2) @ patterns


def sample_diffusion(patterns: NDArray, noise: NDArray, sigmas: NDArray) -> NDArray:
    """Integrate dy/dσ = (y − D(y))/σ by Euler's method, from the mean pattern plus noise.

    Parameters
    ----------
    patterns : ndarray, shape (M, N)
    noise : ndarray, shape (N,)
        Standard normal numbers.
    sigmas : ndarray, shape (K,)
        Decreasing noise levels.

    Returns
    -------
    ndarray, shape (N,)
        The state at the last level.
    """
    y = patterns.mean(axis=0) + sigmas[0] * noise
    for sigma, next_sigma in pairwise(sigmas):
        y = y + (next_sigma - sigma) * (y - denoise(patterns, y, sigma)) / sigma
    return y


def replica_overlap(load: float, temperature: float) -> float:
    """Solve the equations of Amit, Gutfreund and Sompolinsky by iteration from m = 1.

        m = ⟨tanh((m + √(αr) z)/T)⟩,   q = ⟨tanh²((m + √(αr) z)/T)⟩,   r = q/(1 − (1 − q)/T)²

    Parameters
    ----------
    load, temperature : float
        α = M/N and T > 0. In the equations, ⟨…⟩ is the mean over a standard normal z.

    Returns
    -------
    float
        The retrieval overlap m, or 0 if there is no retrieval state.
    """
    z = np.linspace(-8, 8, 2001)
    normal_weights = softmax(-(z**2) / 2, 1)
    m, r = 1.0, 1.0
    for _ in range(400):
        activity = np.tanh((m + math.sqrt(load * r) * z) / temperature)
        m, q = normal_weights @ activity, normal_weights @ activity**2
        r = q / (1 - (1 - q) / temperature) ** 2
        if m < 0.1:  # no retrieval state, and the iteration of r is unstable below this
            return 0.0
    return m
