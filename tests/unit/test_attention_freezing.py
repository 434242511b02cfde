import math

import numpy as np
import pytest

from gibbslab.core import (
    entropy,
    freezing_beta,
    freezing_limit,
    gaussian_lead,
    gibbs_weights,
    needle_beta,
    random_softmax,
    score_rows,
)
from gibbslab.core.attention import freezing
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import freezing as reference


def is_within_sampling_error(exact, samples):
    return abs(exact - samples.mean()) < 4 * samples.std() / math.sqrt(len(samples))


@pytest.mark.slow
@pytest.mark.parametrize(("key_count", "sample_count"), [(10, 4000), (1000, 2000), (10**6, 25)])
@pytest.mark.parametrize("ratio", [0.05, 0.5, 1, 2, 8])
def test_random_softmax_matches_monte_carlo_means(key_count, sample_count, ratio):
    beta = ratio * freezing_beta(key_count, 3)
    samples = reference.random_softmax(
        key_count, beta, 3, sample_count, np.random.default_rng(key_count)
    )
    for exact, values in zip(random_softmax(key_count, beta, 3), samples, strict=True):
        assert is_within_sampling_error(exact, values)


@pytest.mark.parametrize("beta", [0.01, 0.499, 0.5, 3, 40])
def test_two_key_softmax_matches_integral_over_score_gap(beta):
    gap, step = np.linspace(-14, 14, 200_001, retstep=True)
    probability = step * np.exp(-(gap**2) / 4) / math.sqrt(4 * math.pi)
    p = gibbs_weights(np.c_[gap, 0 * gap], beta)
    expected = probability @ entropy(p), probability @ (p**2).sum(axis=1)
    np.testing.assert_allclose(random_softmax(2, beta), expected, atol=1e-7)


def test_quadrature_is_converged_in_step_size(monkeypatch):
    def compute_means():
        return [random_softmax(n, [0.1, 1, 4, 5, 7, 50, 1e4]) for n in (10, 10**6, 10**9)]

    coarse_means = compute_means()
    monkeypatch.setattr(freezing, "_QUADRATURE_STEP", freezing._QUADRATURE_STEP / 3)
    monkeypatch.setattr(freezing, "_compute_integrands", freezing._compute_integrands.__wrapped__)
    np.testing.assert_allclose(coarse_means, compute_means(), atol=1e-7, rtol=0)


def test_known_values_at_10000_keys_and_in_limit():
    critical_beta = freezing_beta(10**4, 2)
    assert critical_beta == pytest.approx(2.145966)
    result = random_softmax(10**4, [critical_beta / 2, 2 * critical_beta], 2)
    assert result.entropy[0] / math.log(10**4) == pytest.approx(0.753, abs=5e-4)
    assert result.collision[1] == pytest.approx(0.57, abs=0.015)  # a Monte Carlo estimate
    assert np.array(freezing_limit([0.5, 2])).tolist() == [[0.75, 0], [0, 0.5]]


@pytest.mark.parametrize("ratio", [0.5, 1, 2])
def test_random_softmax_converges_to_limit_with_key_count(ratio):
    lengths = [10**exponent for exponent in range(1, 10)]
    result = np.array([random_softmax(n, ratio * freezing_beta(n)) for n in lengths])
    result[:, 0] /= np.log(lengths)
    errors = np.abs(result - freezing_limit(ratio))
    assert (np.diff(errors, axis=0) < 0).all() and (errors[-1] < errors[0] / 2).all()


def test_random_softmax_at_beta_limits_and_high_temperature():
    result = random_softmax(10**6, [0, 1, 1e300, math.inf])
    max_entropy = math.log(10**6)
    np.testing.assert_allclose(result.entropy, [max_entropy, max_entropy - 0.5, 0, 0], atol=1e-5)
    np.testing.assert_allclose(result.collision, [1e-6, math.e * 1e-6, 1, 1], rtol=1e-4)


def test_needle_beta_gives_needle_half_the_weight():
    assert gibbs_weights(np.r_[0.7, np.zeros(999)], needle_beta(1000, 0.7))[0] == pytest.approx(0.5)


@pytest.mark.parametrize("key_count", [3, 16, 300])
def test_gaussian_lead_matches_sampled_rows(key_count):
    rows = score_rows(np.random.default_rng(0).normal(5, 3, (5000, key_count)))
    assert is_within_sampling_error(gaussian_lead(key_count), rows.leads)
    assert gaussian_lead(2) == pytest.approx(math.sqrt(0.5))
    assert 0 < gaussian_lead(10_000) - gaussian_lead(9_999) < 1e-4


def test_score_rows_ignores_masked_keys():
    masked = -np.inf
    rows = score_rows([[1, masked, masked], [1, 3, masked], [2, 2, 2], [masked] * 3, [0, 4, 8]])
    assert (rows.index.tolist(), rows.keys.tolist()) == ([1, 4], [2, 3])
    critical_betas = [math.sqrt(math.log(2)), math.sqrt(2 * math.log(3)) / 4]
    np.testing.assert_allclose(rows.freezing_betas, critical_betas)
    assert rows.at_beta(math.log(3) / 2).collision[0] == pytest.approx(0.75**2 + 0.25**2)
    assert rows.measure_at_ratio(2).entropy[1] == pytest.approx(
        rows.at_beta(2 * critical_betas[1]).entropy[1]
    )
    assert score_rows([[1.0]]).at_beta(1).entropy.size == 0


@pytest.mark.parametrize(
    ("call", "parameter_name"),
    [
        (lambda: random_softmax(1, 1), "keys"),
        (lambda: random_softmax(10, [1, -1]), "beta"),
        (lambda: random_softmax(10, math.nan), "beta"),
        (lambda: freezing_beta(10, 0), "spread"),
        (lambda: freezing_limit(-1), "ratio"),
        (lambda: needle_beta(10, 0), "gap"),
        (lambda: score_rows([[0, math.nan]]), "scores"),
        (lambda: score_rows([0, 1]), "scores"),
    ],
)
def test_invalid_argument_error_names_parameter(call, parameter_name):
    with pytest.raises(UserInputError, match=f"^{parameter_name} must"):
        call()
