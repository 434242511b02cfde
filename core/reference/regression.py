"""Kernel regression of the points (x_i, y_i), at one query q and the bandwidth h."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


def kernel_weights(x: NDArray, query: float, h: float, kernel: str = "gaussian") -> NDArray:
    """Compute w_i = K(u_i) / Σ_j K(u_j), where u_i = (x_i − q)/h.

    The Gaussian is K = exp(−u²/2). For |u| ≤ 1, Epanechnikov's is 1 − u², and the box is 1.

    Parameters
    ----------
    x : ndarray, shape (n,)
    query, h : float
    kernel : {"gaussian", "epanechnikov", "box"}

    Returns
    -------
    ndarray, shape (n,)
        NaN if every K is 0.
    """
    u_squared = ((x - query) / h) ** 2
    if kernel == "gaussian":
        k = np.exp(-(u_squared - u_squared.min()) / 2)  # the shift cancels, and prevents underflow
    else:
        k = (np.abs(x - query) <= h) * (1.0 if kernel == "box" else 1 - u_squared)
    return k / (k.sum() or np.nan)


def nadaraya_watson(
    x: NDArray, y: NDArray, query: float, h: float, kernel: str = "gaussian"
) -> float:
    """Compute f(q) = Σ_i w_i y_i, the mean of y under `kernel_weights`.

    Parameters
    ----------
    x, y : ndarray, shape (n,)
    query, h : float
    kernel : {"gaussian", "epanechnikov", "box"}

    Returns
    -------
    float
    """
    return float(kernel_weights(x, query, h, kernel) @ y)


def local_linear(
    x: NDArray, y: NDArray, query: float, h: float, kernel: str = "gaussian", ridge: float = 0.0
) -> float:
    """Compute f(q) = ȳ + (q − x̄) cov(x, y)/var(x), the least-squares line under `kernel_weights`.

    Parameters
    ----------
    x, y : ndarray, shape (n,)
    query, h : float
    kernel : {"gaussian", "epanechnikov", "box"}
    ridge : float
        Added to var(x). A tiny value gives slope 0 where one x has all the weight.

    Returns
    -------
    float
    """
    w = kernel_weights(x, query, h, kernel)
    mean_x, mean_y = w @ x, w @ y
    slope = w @ ((x - mean_x) * (y - mean_y)) / (w @ (x - mean_x) ** 2 + ridge)
    return float(mean_y + slope * (query - mean_x))


def leave_one_out(fit: Callable[..., float], x: NDArray, y: NDArray, i: int, h: float) -> float:
    """Compute f₋ᵢ(x_i), the prediction at point i from all the other points.

    Parameters
    ----------
    fit : callable
        An estimator such as `nadaraya_watson`.
    x, y : ndarray, shape (n,)
    i : int
    h : float

    Returns
    -------
    float
    """
    return fit(np.delete(x, i), np.delete(y, i), x[i], h)
