"""Kernel regression: the fit at a query q is a weighted mean of the y near it.

    f(q) = Σ K((xᵢ − q)/h)·yᵢ / Σ K((xᵢ − q)/h)        (Nadaraya, 1964; Watson, 1964)

With the Gaussian K the weights are a softmax of the scores −(xᵢ − q)²/2 at β = 1/h².
"""

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.display import format_repr
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights
from .sums import RIDGE, compute_local_fits

KERNELS = ("gaussian", "epanechnikov", "box")
"""The allowed values of `kernel`."""
ESTIMATORS = ("nadaraya-watson", "local-linear")
"""The allowed values of `estimator`."""
MAX_MAGNITUDE = 1e100  # squares, and sums of them, stay finite

_MAX_BANDWIDTH_RATIO = 1e9  # at this ratio of h to the largest distance, weights are equal


def nadaraya_watson(
    x: ArrayLike, y: ArrayLike, query: ArrayLike, bandwidth: float, kernel: str = "gaussian"
) -> Floats:
    """Compute the Nadaraya–Watson estimate f(q) = Σ wᵢyᵢ at each query q.

    The weights are wᵢ = K((xᵢ − q)/h) / Σⱼ K((xⱼ − q)/h). For a direct implementation of this
    equation, see `reference.regression.nadaraya_watson`.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        Data points, with magnitudes up to 10¹⁰⁰.
    query : array_like
        Positions q, of any shape.
    bandwidth : float
        Bandwidth h > 0, in units of x. It may be infinite.
    kernel : {"gaussian", "epanechnikov", "box"}, default "gaussian"
        Kernel K. The Gaussian, K(u) = exp(−u²/2), gives a finite fit at any h.

    Returns
    -------
    ndarray or float
        Fits in the shape of `query`. NaN where a compact kernel's support contains no point.

    Examples
    --------
    >>> from gibbslab.core import nadaraya_watson
    >>> round(float(nadaraya_watson([0, 1, 2, 3, 4], [0, 1, 4, 9, 16], 1.4, bandwidth=1)), 3)
    2.989
    """
    return KernelSmoother(x, y, kernel).fit(query, bandwidth)


def local_linear(
    x: ArrayLike, y: ArrayLike, query: ArrayLike, bandwidth: float, kernel: str = "gaussian"
) -> Floats:
    """Evaluate the kernel-weighted least-squares line at each query q.

    f(q) = ȳ + (q − x̄) cov(x, y)/var(x), with all moments weighted as in `nadaraya_watson`. For a
    direct implementation of this equation, see `reference.regression.local_linear`.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        Data points, with magnitudes up to 10¹⁰⁰.
    query : array_like
        Positions q, of any shape.
    bandwidth : float
        Bandwidth h > 0, in units of x. It may be infinite.
    kernel : {"gaussian", "epanechnikov", "box"}, default "gaussian"
        Kernel K.

    Returns
    -------
    ndarray or float
        Fits in the shape of `query`. NaN where a compact kernel's support contains no point.
    """
    return KernelSmoother(x, y, kernel, "local-linear").fit(query, bandwidth)


class KernelSmoother:
    """A kernel regression estimator that sorts its points once, for fits at any bandwidth.

    The bandwidth h is the Gaussian's standard deviation, or a compact kernel's half-width.

    Parameters
    ----------
    x, y : array_like, shape (n,)
        Data points, with magnitudes up to 10¹⁰⁰.
    kernel : {"gaussian", "epanechnikov", "box"}, default "gaussian"
        Kernel K.
    estimator : {"nadaraya-watson", "local-linear"}, default "nadaraya-watson"
        Fit a weighted mean or a weighted line at each query.

    Attributes
    ----------
    x, y : ndarray, shape (n,)
        Data points, in their original order.
    kernel, estimator : str
        Names of the kernel and the estimator.
    span : float
        Range of x.

    Examples
    --------
    >>> from gibbslab.core import KernelSmoother
    >>> smoother = KernelSmoother([0, 1, 2, 3], [0, 1, 4, 9], kernel="box")
    >>> smoother.fit([0.5, 2.5], bandwidth=1).round(3).tolist()
    [0.5, 6.5]
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        kernel: str = "gaussian",
        estimator: str = "nadaraya-watson",
    ) -> None:
        self.x, self.y = _validate_array("x", x, 1), _validate_array("y", y, 1)
        if len(self.x) != len(self.y):
            raise UserInputError(f"y must be as long as x ({len(self.x):,}), not {len(self.y):,}")
        self.kernel = checks.validate_choice("kernel", kernel, KERNELS)
        self.estimator = checks.validate_choice("estimator", estimator, ESTIMATORS)
        self._is_linear = estimator == "local-linear"
        self._order = np.argsort(self.x, kind="stable")
        self._sorted_x = self.x[self._order]
        self._y_offset = float(np.median(self.y))  # subtracted to preserve precision
        self._sorted_y = self.y[self._order] - self._y_offset
        self.span = float(self._sorted_x[-1] - self._sorted_x[0])

    def __repr__(self) -> str:
        return format_repr(self, points=len(self.x), kernel=self.kernel, estimator=self.estimator)

    def fit(self, query: ArrayLike, bandwidth: float) -> Floats:
        """Evaluate the regression at each query.

        Parameters
        ----------
        query : array_like
            Positions, of any shape.
        bandwidth : float
            Bandwidth h > 0, in units of x. It may be infinite.

        Returns
        -------
        ndarray or float
            Fits in the shape of `query`. NaN where a compact kernel's support contains no point.
        """
        queries = _validate_array("query", query)
        order = np.argsort(queries, axis=None)
        fits = np.empty(queries.size)
        fits[order] = self._fit_sorted(queries.ravel()[order], bandwidth, leave_out=False)
        return fits.reshape(queries.shape)[()]

    def leave_one_out(self, bandwidth: float) -> Floats:
        """Predict each yᵢ from all the other points. At least two points are required.

        Parameters
        ----------
        bandwidth : float
            Bandwidth h > 0, in units of x. It may be infinite.

        Returns
        -------
        ndarray, shape (n,)
            Fits at `x`. NaN where a compact kernel's support contains no other point.
        """
        if len(self.x) < 2:
            raise UserInputError("x must hold two points or more, so that one can be left out")
        fits = np.empty(len(self.x))
        fits[self._order] = self._fit_sorted(self._sorted_x, bandwidth, leave_out=True)
        return fits

    def weights(self, query: ArrayLike, bandwidth: float) -> Floats:
        """Compute the weight of each point in each fit, so that the fits are `weights @ y`.

        Parameters
        ----------
        query : array_like, shape (...)
            Positions.
        bandwidth : float
            Bandwidth h > 0, in units of x. It may be infinite.

        Returns
        -------
        ndarray, shape (..., n)
            Each row sums to 1, or is all 0 if the kernel's support contains no point. Local-linear
            weights can be negative.
        """
        queries = _validate_array("query", query)[..., None]
        h = self._validate_bandwidth(bandwidth, queries)
        nearest = self._find_nearest(queries)
        weights = self._compute_kernel_weights(queries, nearest, h)
        if not self._is_linear or self.span == 0:
            return weights
        t, t_query = (self.x - nearest) / self.span, (queries - nearest) / self.span
        mean = (weights * t).sum(axis=-1, keepdims=True)
        t -= mean
        variance = (weights * t * t).sum(axis=-1, keepdims=True) + self._compute_ridge(h)
        return weights + weights * t * (t_query - mean) / np.where(variance > 0, variance, np.inf)

    def compute_loss(self, query: float, bandwidth: float, candidates: ArrayLike) -> Floats:
        """Compute the weighted loss L(c) = Σ Kᵢ(yᵢ − c)² / Σ Kᵢ, which `fit` minimises over c.

        For the local-linear estimator, c is replaced by the line c + b(xᵢ − q), and L is minimised
        over its slope b.

        Parameters
        ----------
        query : float
            Position q.
        bandwidth : float
            Bandwidth h > 0, in units of x. It may be infinite.
        candidates : array_like
            Candidate estimates c, of any shape.

        Returns
        -------
        ndarray or float
            Losses in the shape of `candidates`. NaN if the kernel's support contains no point.
        """
        q = _validate_array("query", [checks.validate_number("query", query)])
        c = checks.validate_floats("candidates", candidates)
        h, nearest = self._validate_bandwidth(bandwidth, q), self._find_nearest(q)
        weights = self._compute_kernel_weights(q, nearest, h)
        if not weights.any():
            return c * np.nan
        # L is a parabola, so weighted moments give it in O(n) for any number of candidates.
        centre = self._y_offset + float(weights @ (self.y - self._y_offset))
        residuals, curvature, penalty = self.y - centre, 1.0, 0.0
        if self._is_linear and self.span:
            t, ridge = (self.x - nearest) / self.span, self._compute_ridge(h)
            mean = weights @ t
            t, t_query = t - mean, (q - nearest)[0] / self.span - mean
            if variance := float(weights @ t**2) + ridge:
                slope = float(weights @ (t * residuals) / variance)
                centre, residuals = centre + slope * t_query, residuals - slope * t
                curvature, penalty = variance / (variance + t_query**2), ridge * slope**2
        return weights @ residuals**2 + penalty + curvature * (c - centre) ** 2

    def _compute_kernel_weights(self, queries: Floats, nearest: Floats, h: float) -> Floats:
        offsets = self.x - queries
        with np.errstate(over="ignore", invalid="ignore"):
            if self.kernel == "gaussian":
                # (xᵢ − q)² − (nearest − q)², factorised to avoid cancellation for a distant query
                excess = (self.x - nearest) / h * ((offsets + (nearest - queries)) / h)
                weights = gibbs_weights(np.where(excess > 0, -excess / 2, 0.0), 1.0)
            else:
                kernel_values = 1.0 if self.kernel == "box" else 1 - (offsets / h) ** 2
                weights = np.where(np.abs(offsets) <= h, kernel_values, 0.0)
                total = weights.sum(axis=-1, keepdims=True)
                weights /= np.where(total > 0, total, 1.0)
        return weights

    def _compute_ridge(self, h: float) -> float:
        return RIDGE * min(h / self.span, 1) ** 2

    def _find_nearest(self, queries: Floats) -> Floats:
        indices = np.searchsorted(self._sorted_x, queries)
        left, right = (self._sorted_x.take(i, mode="clip") for i in (indices - 1, indices))
        return np.where(queries - left <= right - queries, left, right)

    def _validate_bandwidth(self, bandwidth: float, queries: Floats) -> float:
        h = checks.validate_number("bandwidth", bandwidth, 0, exclude_low=True, allow_infinite=True)
        max_distance = max(queries.max() - self._sorted_x[0], self._sorted_x[-1] - queries.min())
        return min(h, _MAX_BANDWIDTH_RATIO * float(max_distance)) or 1.0

    def _fit_sorted(self, queries: Floats, bandwidth: float, leave_out: bool) -> Floats:
        h, kernel = self._validate_bandwidth(bandwidth, queries), KERNELS.index(self.kernel)
        x, y = self._sorted_x, self._sorted_y
        return self._y_offset + compute_local_fits(
            x, y, queries, h, kernel, self._is_linear, leave_out
        )


def _validate_array(name: str, value: ArrayLike, ndim: int | None = None) -> Floats:
    array = checks.validate_floats(name, value, ndim)
    if np.abs(array).max() > MAX_MAGNITUDE:
        raise UserInputError(
            f"{name} must hold numbers from {-MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}"
        )
    return array
