"""Local fits at many queries in O(points + queries) time.

A fit needs only the sums Σ K·tʲ and Σ K·tʲ·y, where t is a point's position. Measure the points (t)
and a group of nearby queries (u) from one centre, in bandwidths. Then each kernel is a series in t:

    Gaussian       exp(−(t−u)²/2) = exp(−t²/2) · Σₖ exp(−u²/2) uᵏ/k! · tᵏ
    Epanechnikov   1 − (t−u)²     = (1 − u²) + 2u·t − t²

so the whole group shares one set of moments Σ tᵏ. A query whose sum is too small relative to the
rounding error of the series is summed directly instead.

Reference implementations: `reference.regression.nadaraya_watson`,
`reference.regression.local_linear`.
"""

import math

import numpy as np

from .._runtime.compiled import compile_kernel
from ..checks import Floats

GAUSSIAN, EPANECHNIKOV, BOX = range(3)
RIDGE = 1e-10  # times min(h, range of x)²: gives slope 0 where one x has all the weight

_GAUSSIAN_CUTOFF = 9.5  # in bandwidths; beyond it a weight is below 10⁻¹⁹ of the largest
_MAX_EXPONENT = 72  # −ln of the least weight in a direct sum; tiny weights affect the slope
_TERM_COUNT = 36  # truncation error below 10⁻¹⁵ per point, for |u| ≤ 1.5
_RECIPROCALS = 1 / np.arange(1, _TERM_COUNT + 1)
_MIN_GROUP_SIZE = 4
_MIN_MEAN_WEIGHT = 1e-5  # the least Σ K, per point in the moments, at which the series is accurate
_BLOCK_SIZE = 512  # points per block, so that their powers fit in the L1 cache

_kernel = compile_kernel(error_model="numpy")
_vectorised = compile_kernel(error_model="numpy", fastmath={"reassoc", "contract"})
_inlined = compile_kernel(error_model="numpy", fastmath={"contract"}, forceinline=True)


@_kernel
def _count_below(x: Floats, origin: float, offset: float) -> int:
    """Count the entries of the sorted `x` with x − origin < offset."""
    low, high = 0, len(x)
    while low < high:
        middle = (low + high) // 2
        if x[middle] - origin < offset:
            low = middle + 1
        else:
            high = middle
    return low


@_kernel
def _evaluate_line(
    w: float, wt: float, wtt: float, wy: float, wty: float, t: float, ridge: float
) -> float:
    """Evaluate the weighted least-squares line at `t`. An infinite `ridge` gives the mean."""
    mean_t, mean_y = wt / w, wy / w
    variance = max(wtt / w - mean_t * mean_t, 0.0) + ridge
    if variance == 0 or variance == math.inf:
        return mean_y
    return mean_y + (wty / w - mean_t * mean_y) / variance * (t - mean_t)


@_kernel
def _evaluate_kernel(point: float, nearest: float, query: float, h: float, kernel: int) -> float:
    """Return K at `point`. The Gaussian is divided by its value at `nearest` to avoid underflow."""
    if kernel == GAUSSIAN:
        difference, offset_sum = (point - nearest) / h, ((point - query) + (nearest - query)) / h
        exponent = 0.0 if difference == 0 or offset_sum == 0 else difference * offset_sum / 2
        return math.exp(-exponent) if exponent < _MAX_EXPONENT else 0.0
    if abs(point - query) > h:
        return 0.0
    return 1.0 if kernel == BOX else 1 - ((point - query) / h) ** 2


@_kernel
def _fit_directly(
    x: Floats,
    y: Floats,
    query: float,
    skip_index: int,
    h: float,
    kernel: int,
    ridge: float,
    unit: float,
) -> float:
    """Fit one query by summing outwards until the weights vanish. Lengths are divided by `unit`."""
    right = skip_index + 1 if skip_index >= 0 else _count_below(x, query, 0.0)
    left = skip_index - 1 if skip_index >= 0 else right - 1
    is_left = right == len(x) or (left >= 0 and query - x[left] <= x[right] - query)
    nearest = x[left] if is_left else x[right]
    w = wt = wtt = wy = wty = weight = t = 0.0
    for i, step in ((left, -1), (right, 1)):
        previous_x = math.nan
        while 0 <= i < len(x):
            if x[i] != previous_x:
                previous_x = x[i]
                weight, t = (
                    _evaluate_kernel(previous_x, nearest, query, h, kernel),
                    (previous_x - nearest) / unit,
                )
            if weight == 0:
                break
            w, wt, wtt = w + weight, wt + weight * t, wtt + weight * t * t
            wy, wty = wy + weight * y[i], wty + weight * t * y[i]
            i += step
    return (
        _evaluate_line(w, wt, wtt, wy, wty, (query - nearest) / unit, ridge) if w > 0 else math.nan
    )


@_vectorised
def _add_gaussian_moments(
    x: Floats, y: Floats, centre: float, h: float, moments: Floats, t: Floats, power: Floats
) -> None:
    """Add Σ exp(−t²/2)·tᵏ to moments[0], and Σ exp(−t²/2)·tᵏ·y to moments[1]."""
    for start in range(0, len(x), _BLOCK_SIZE):
        x_block, y_block = x[start : start + _BLOCK_SIZE], y[start : start + _BLOCK_SIZE]
        for i in range(len(x_block)):
            t[i] = (x_block[i] - centre) / h
            power[i] = math.exp(-t[i] * t[i] / 2)
        for k in range(_TERM_COUNT + 2):
            total = y_total = 0.0
            for i in range(len(x_block)):
                total += power[i]
                y_total += power[i] * y_block[i]
                power[i] *= t[i]
            moments[0, k] += total
            moments[1, k] += y_total


@_kernel
def _update_moments(moments: Floats, t: float, value: float, sign: float) -> None:
    """Add a point to (`sign` = +1) or remove it from (−1) a compact kernel's sliding window."""
    for k in range(5):
        moments[0, k] += sign
        moments[1, k] += sign * value
        sign *= t


@_inlined
def _sum_series(moments: Floats, u: float, kernel: int) -> float:
    """Return Σ K·v for the query at `u`, from the moments Σ tᵏ·v of any values v."""
    if kernel == BOX:
        return moments[0]
    if kernel == EPANECHNIKOV:
        return (1 - u * u) * moments[0] + 2 * u * moments[1] - moments[2]
    total = 0.0
    for k in range(_TERM_COUNT - 1, -1, -1):  # Horner's rule
        total = moments[k] + total * (u * _RECIPROCALS[k])
    return math.exp(-u * u / 2) * total


def compute_local_fits(
    x: Floats, y: Floats, queries: Floats, h: float, kernel: int, is_linear: bool, leave_out: bool
) -> Floats:
    """Compute the fit at each query. `x` and `queries` must be sorted.

    If `leave_out` is true, query i excludes point i.
    """
    fits = np.empty(len(queries))
    scratch = np.empty((2, _TERM_COUNT + 2)), np.empty(_BLOCK_SIZE), np.empty(_BLOCK_SIZE)
    _fit_queries(x, y, queries, h, kernel, is_linear, leave_out, *scratch, fits)
    return fits


@_kernel
def _fit_queries(
    x: Floats,
    y: Floats,
    queries: Floats,
    h: float,
    kernel: int,
    is_linear: bool,
    leave_out: bool,
    moments: Floats,
    t: Floats,
    power: Floats,
    fits: Floats,
) -> None:
    span = x[-1] - x[0]
    unit = span if span > 0 else 1.0
    ridge = RIDGE * min(h / unit, 1.0) ** 2 if is_linear else math.inf
    series_ridge = RIDGE * min(unit / h, 1.0) ** 2 if is_linear else math.inf
    width = min(3 * h if kernel == GAUSSIAN else h, unit)
    t_moments, y_moments = moments[0], moments[1]
    start = 0
    while start < len(queries):
        end = start + 1
        while end < len(queries) and queries[end] - queries[start] <= width:
            end += 1
        centre = queries[start] + (queries[end - 1] - queries[start]) / 2
        use_series = end - start >= _MIN_GROUP_SIZE and x[0] - unit <= centre <= x[-1] + unit
        low = high = count = 0
        if use_series:
            moments.fill(0.0)
            if kernel == GAUSSIAN:
                low = _count_below(x, centre, -(_GAUSSIAN_CUTOFF + 1.5) * h)
                high = _count_below(x, centre, (_GAUSSIAN_CUTOFF + 1.5) * h)
                _add_gaussian_moments(x[low:high], y[low:high], centre, h, moments, t, power)
                count = high - low
            else:
                low = high = _count_below(x, queries[start], -h)
        for j in range(start, end):
            query, is_accurate = queries[j], False
            if use_series:
                while kernel != GAUSSIAN and high < len(x) and x[high] - query <= h:
                    _update_moments(moments, (x[high] - centre) / h, y[high], 1.0)
                    high, count = high + 1, count + 1
                while kernel != GAUSSIAN and low < high and x[low] - query < -h:
                    _update_moments(moments, (x[low] - centre) / h, y[low], -1.0)
                    low += 1
                u = (query - centre) / h
                w, wy = _sum_series(t_moments, u, kernel), _sum_series(y_moments, u, kernel)
                wt = wtt = wty = 0.0
                if is_linear:
                    wt, wtt = (
                        _sum_series(t_moments[1:], u, kernel),
                        _sum_series(t_moments[2:], u, kernel),
                    )
                    wty = _sum_series(y_moments[1:], u, kernel)
                if leave_out:  # K = 1 at the query's own point
                    w, wt, wtt, wy, wty = w - 1, wt - u, wtt - u * u, wy - y[j], wty - u * y[j]
                is_accurate = w > _MIN_MEAN_WEIGHT * count
                if is_accurate and is_linear:  # extrapolation amplifies rounding error
                    variance = max(wtt / w - (wt / w) ** 2, 0.0) + series_ridge
                    is_accurate = w * variance > _MIN_MEAN_WEIGHT / 100 * count * abs(u - wt / w)
                if is_accurate:
                    fits[j] = _evaluate_line(w, wt, wtt, wy, wty, u, series_ridge)
            if not is_accurate:
                skip_index = j if leave_out else -1
                fits[j] = _fit_directly(x, y, query, skip_index, h, kernel, ridge, unit)
        start = end
