"""The Gibbs distribution and its sparse variants, for one row of scores."""

import numpy as np
from numpy.typing import NDArray


def softmax(scores: NDArray, beta: float) -> NDArray:
    """Compute p_j = exp(β s_j) / Σ_k exp(β s_k).

    Parameters
    ----------
    scores : ndarray, shape (n,)
    beta : float

    Returns
    -------
    ndarray, shape (n,)
    """
    boltzmann = np.exp(beta * scores)
    return boltzmann / boltzmann.sum()


def log_sum_exp(scores: NDArray, beta: float) -> float:
    """Compute (1/β) ln Σ_j exp(β s_j), the negative of the free energy.

    Parameters
    ----------
    scores : ndarray, shape (n,)
    beta : float

    Returns
    -------
    float
    """
    return np.log(np.exp(beta * scores).sum()) / beta


def entmax(scores: NDArray, beta: float, order: float) -> NDArray:
    """Compute p_j = [(α − 1) β s_j − τ]₊^(1/(α − 1)), with the threshold τ at which p sums to 1.

    [z]₊ means max(z, 0). The sum decreases with τ, so τ is found by bisection.

    Parameters
    ----------
    scores : ndarray, shape (n,)
    beta : float
    order : float
        α > 1: 2 gives sparsemax and 1.5 gives entmax15.

    Returns
    -------
    ndarray, shape (n,)
    """
    z = (order - 1) * beta * scores
    low, high = z.max() - 1, z.max()
    for _ in range(80):
        threshold = (low + high) / 2
        weights = np.maximum(z - threshold, 0) ** (1 / (order - 1))
        low, high = (threshold, high) if weights.sum() > 1 else (low, threshold)
    return weights
