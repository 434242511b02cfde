"""A finite-difference gradient, and three rules that store key–value pairs (k, v)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


def gradient(loss: Callable[[], float], weights: NDArray, step: float = 1e-6) -> NDArray:
    """Estimate ∂L/∂w ≈ [L(w + ε) − L(w − ε)] / 2ε for each weight w, where ε is `step`.

    Parameters
    ----------
    loss : callable
        Takes no arguments, and must read `weights`.
    weights : ndarray
        Perturbed in place, then restored.
    step : float

    Returns
    -------
    ndarray, shaped like `weights`
    """
    derivatives = np.empty(weights.shape)
    for index in np.ndindex(weights.shape):
        original = weights[index]
        weights[index] = original + step
        upper_loss = loss()
        weights[index] = original - step
        derivatives[index] = (upper_loss - loss()) / (2 * step)
        weights[index] = original
    return derivatives


def linear_attention(keys: NDArray, values: NDArray, query: NDArray) -> NDArray:
    """Compute Σ_j (q·k_j) v_j, which is attention without the softmax.

    Parameters
    ----------
    keys, values : ndarray, shapes (M, d) and (M, n)
    query : ndarray, shape (d,)

    Returns
    -------
    ndarray, shape (n,)
    """
    return np.sum([(query @ k) * v for k, v in zip(keys, values, strict=True)], axis=0)


def gradient_step(matrix: NDArray, keys: NDArray, values: NDArray, rate: float = 1.0) -> NDArray:
    """Return W − rate·∂L/∂W for the squared error L = ½ Σ_j ‖W k_j − v_j‖².

    Parameters
    ----------
    matrix : ndarray, shape (n, d)
    keys, values : ndarray, shapes (M, d) and (M, n)
    rate : float

    Returns
    -------
    ndarray, shape (n, d)
    """
    w = matrix.copy()

    def compute_loss() -> float:
        return sum(((w @ k - v) ** 2).sum() for k, v in zip(keys, values, strict=True)) / 2

    return matrix - rate * gradient(compute_loss, w, step=1.0)  # exact, since L is quadratic


def delta_rule(keys: NDArray, values: NDArray, rate: float = 1.0) -> NDArray:
    """Apply W ← W + rate·(v − W k) kᵀ to each pair in order, from W = 0.

    Parameters
    ----------
    keys, values : ndarray, shapes (M, d) and (M, n)
    rate : float

    Returns
    -------
    ndarray, shape (n, d)
    """
    w = np.zeros((values.shape[1], keys.shape[1]))
    for k, v in zip(keys, values, strict=True):
        w += rate * np.outer(v - w @ k, k)
    return w


def nadaraya_watson(keys: NDArray, values: NDArray, query: NDArray, h: float) -> NDArray:
    """Compute Σ_j K_j v_j / Σ_j K_j, with the Gaussian kernel K_j = exp(−‖q − k_j‖²/2h²).

    Parameters
    ----------
    keys, values : ndarray, shapes (M, d) and (M, n)
    query : ndarray, shape (d,)
    h : float

    Returns
    -------
    ndarray, shape (n,)
    """
    kernel = np.array([np.exp(-((query - k) ** 2).sum() / (2 * h**2)) for k in keys])
    return kernel @ values / kernel.sum()
