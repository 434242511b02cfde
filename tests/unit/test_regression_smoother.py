import math
from functools import partial

import numpy as np
import pytest

from gibbslab.core import (
    ESTIMATORS,
    KERNELS,
    TRUE_CURVES,
    KernelSmoother,
    best_bandwidth,
    bias_variance,
    leave_one_out_error,
    local_linear,
    make_circle_keys,
    mean_shift,
    nadaraya_watson,
    noisy_points,
    regression_and_attention,
)
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import regression as reference

METHODS = [(kernel, estimator) for kernel in KERNELS for estimator in ESTIMATORS]
LAYOUTS = {
    "uniform": lambda rng, n: rng.random(n),
    "heavy tail": lambda rng, n: rng.lognormal(0, 1.5, n) / 20,
    "ties": lambda rng, n: rng.integers(0, 8, n) / 8,
    "clusters": lambda rng, n: rng.integers(0, 3, n) / 2 + rng.normal(0, 0.003, n),
}
X, Y = np.arange(5.0), np.arange(5.0) ** 2


def sample_points(layout, n):
    rng = np.random.default_rng(1)
    x = LAYOUTS[layout](rng, n)
    return x, np.sin(7 * x) + rng.normal(0, 0.3, n)


def assert_close(actual, expected, estimator):
    tolerance = 1e-10 if estimator == "nadaraya-watson" else 1e-6
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def get_reference_fit(x, h, kernel, estimator):
    if estimator == "nadaraya-watson":
        return partial(reference.nadaraya_watson, kernel=kernel)
    return partial(reference.local_linear, kernel=kernel, ridge=1e-10 * min(h, np.ptp(x)) ** 2)


def compute_reference_leave_one_out(x, y, h, method, rows):
    return [reference.leave_one_out(get_reference_fit(x, h, *method), x, y, i, h) for i in rows]


def test_nadaraya_watson_known_values():
    assert nadaraya_watson(X, Y, 1.4, 1) == pytest.approx(2.98934694, abs=1e-8)
    assert nadaraya_watson(X, Y, 1.4, 0.01) == 1
    assert nadaraya_watson(X, Y, 1.5, 1e-9) == 2.5
    assert nadaraya_watson(X, Y, 1.4, math.inf) == pytest.approx(6)
    assert nadaraya_watson(X, Y, [[0, 1], [2, 3]], 1).shape == (2, 2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fit_weights_and_leave_one_out_match_reference(layout, method):
    x, y = sample_points(layout, 150)
    queries = np.random.default_rng(2).uniform(-0.1, 1.1, 60)
    smoother = KernelSmoother(x, y, *method)
    for h in (0.002, 0.03, 0.125, 0.7, 300):
        expected = [get_reference_fit(x, h, *method)(x, y, query, h) for query in queries]
        assert_close(smoother.fit(queries, h), expected, method[1])
        assert_close(smoother.weights(queries, h) @ y, np.nan_to_num(expected), method[1])
        assert_close(
            smoother.leave_one_out(h),
            compute_reference_leave_one_out(x, y, h, method, range(150)),
            method[1],
        )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", ["heavy tail", "ties"])
def test_leave_one_out_matches_reference_at_100000_rows(layout, method):
    x, y = sample_points(layout, 100_000)
    rows = np.argsort(x)[[0, 500, 50_000, 99_000, 99_990, 99_999]]
    smoother = KernelSmoother(x, y, *method)
    for h in (0.001, 0.3):
        expected = compute_reference_leave_one_out(x, y, h, method, rows)
        assert_close(smoother.leave_one_out(h)[rows], expected, method[1])


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("h", [5e-324, 1e-300, 1e-160, 1e-20, 1e20, 1e160, 1e308, math.inf])
def test_gaussian_is_finite_at_any_bandwidth(h, estimator):
    x, y = sample_points("ties", 60)
    queries = np.r_[np.linspace(-1, 2, 49), x, -1e30, 1e30]
    smoother = KernelSmoother(x, y, "gaussian", estimator)
    assert np.isfinite(smoother.fit(queries, h)).all()
    assert np.isfinite(smoother.leave_one_out(h)).all()
    assert np.isfinite(smoother.weights(queries, h)).all()


def test_distant_query_returns_nearest_value():
    assert nadaraya_watson(X, Y, [-1e30, 1e30], 1).tolist() == [0, 16]


def test_local_linear_is_scale_and_shift_invariant():
    x, y = sample_points("uniform", 500)
    x = np.round(x * 2**20)
    queries = np.arange(0, 2**20, 2**12)
    shifted_fit = local_linear(x + 1.7e12, y + 1e6, queries + 1.7e12, 3e4) - 1e6
    np.testing.assert_allclose(
        shifted_fit, local_linear(x * 1e-30, y, queries * 1e-30, 3e-26), atol=1e-8
    )


def test_compact_kernels_return_nan_outside_support():
    assert np.isnan(nadaraya_watson(X, Y, [0.5, 1.1], 0.2, "box")).tolist() == [True, False]
    assert np.isnan(nadaraya_watson(X, Y, 0.5, 0.5, "epanechnikov"))
    assert nadaraya_watson(X, Y, 0.5, 0.5, "box") == 0.5


def test_local_linear_is_unbiased_on_line_at_boundary():
    assert local_linear(X, 2 * X + 1, 0, 2) == pytest.approx(1, abs=1e-8)
    assert nadaraya_watson(X, 2 * X + 1, 0, 2) > 3


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_best_bandwidth_matches_grid_search(kernel):
    smoother = KernelSmoother(*noisy_points("wave", 120, 0.3), kernel)
    choice = best_bandwidth(smoother)
    min_scan_error = min(leave_one_out_error(smoother, h) for h in np.geomspace(1e-3, 3, 400))
    assert choice.error <= min_scan_error * 1.002
    method = kernel, "nadaraya-watson"
    residuals = smoother.y - compute_reference_leave_one_out(
        smoother.x, smoother.y, choice.bandwidth, method, range(120)
    )
    assert choice.error == pytest.approx(np.mean(residuals**2))


def test_isolated_point_is_scored_against_mean_of_others():
    error = leave_one_out_error(KernelSmoother([0, 1, 2], [0, 3, 6], "box"), 0.1)
    assert error == pytest.approx((4.5**2 + 0 + 4.5**2) / 3)


def test_bias_variance_is_monotonic_and_matches_resampling():
    smoother = KernelSmoother(*noisy_points("wave", 200, 0.3))
    queries, bandwidths = np.linspace(0, 1, 40), [0.01, 0.05, 0.2, 1e6]
    decomposition = bias_variance(
        smoother, TRUE_CURVES["wave"], 0.3, queries, bandwidths, resamples=3000
    )
    assert (np.diff(decomposition.bias_squared) > 0).all()
    assert (np.diff(decomposition.variance) < 0).all()
    assert decomposition.variance[-1] == pytest.approx(0.3**2 / 200)
    np.testing.assert_allclose(decomposition.sampled_variance, decomposition.variance, rtol=0.1)
    sampled_error = decomposition.sampled_bias_squared + decomposition.sampled_variance
    np.testing.assert_allclose(sampled_error, decomposition.error, rtol=0.05)


def test_regression_equals_attention_only_for_equal_key_norms():
    angles, query = np.linspace(0, 6, 9), 1.7 * make_circle_keys(0.4)
    assert regression_and_attention(make_circle_keys(angles), query, 0.6).moved < 1e-15
    lengths = np.array([1.5] + [1] * 8)[:, None]
    comparison = regression_and_attention(lengths * make_circle_keys(angles), query, 0.6)
    assert comparison.moved > 0.1
    assert comparison.attention[0] > comparison.regression[0]


def test_mean_shift_converges_to_tanh_root():
    assert mean_shift([[1], [-1]], [0.9], 1.2**-0.5)[0] == pytest.approx(0.6585696604, abs=1e-10)


@pytest.mark.parametrize(
    ("arguments", "parameter_name"),
    [
        ((X, Y, 1, 0), "bandwidth"),
        ((X, Y, 1, math.nan), "bandwidth"),
        ((X, Y[:3], 1, 1), "y"),
        (([], [], 1, 1), "x"),
        ((X * 1e300, Y, 1, 1), "x"),
        ((X, Y, math.nan, 1), "query"),
        ((X, Y, 1, 1, "cosine"), "kernel"),
    ],
)
def test_invalid_argument_error_names_parameter(arguments, parameter_name):
    with pytest.raises(UserInputError, match=f"^{parameter_name} must"):
        nadaraya_watson(*arguments)
