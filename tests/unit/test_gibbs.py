import math

import numpy as np
import pytest

from gibbslab.core import RULES, entropy, gibbs_weights, log_sum_exp
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import gibbs as reference

BETAS = [0, 5e-324, 1e-9, 1, 37.5, 1e9, 1e308, math.inf]


def test_weights_match_published_values():
    assert gibbs_weights([-2, 0, 0.5], 1, "sparsemax") == pytest.approx([0, 0.25, 0.75])
    assert gibbs_weights([-2, 0, 0.5], 1, "entmax15") == pytest.approx([0, 0.326, 0.674], abs=5e-5)


@pytest.mark.parametrize("seed", range(20))
def test_rules_match_reference(seed):
    rng = np.random.default_rng(seed)
    scores, beta = rng.normal(size=rng.integers(1, 30)), rng.lognormal()
    assert gibbs_weights(scores, beta) == pytest.approx(reference.softmax(scores, beta))
    assert log_sum_exp(scores, beta) == pytest.approx(reference.log_sum_exp(scores, beta))
    for rule, order in [("sparsemax", 2), ("entmax15", 1.5)]:
        expected = reference.entmax(scores, beta, order)
        assert gibbs_weights(scores, beta, rule) == pytest.approx(expected, abs=1e-10)
    p = gibbs_weights(scores, beta)
    assert log_sum_exp(scores, beta) == pytest.approx(p @ scores + entropy(p) / beta)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("beta", BETAS)
def test_weights_stay_normalized_at_extreme_inputs(rule, beta):
    weights = gibbs_weights([[1e308, -1e308, 1e308, -np.inf], [0, 1, 1, -np.inf]], beta, rule)
    assert weights.sum(axis=-1) == pytest.approx([1, 1])
    assert (weights[:, 3] == 0).all()
    assert weights[0, 0] == weights[0, 2]
    assert weights[1, 1] == weights[1, 2]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("beta", BETAS)
def test_float32_matches_float64(rule, beta):
    float32_weights = gibbs_weights([0.5, 1, 1, -np.inf], beta, rule, dtype=np.float32)
    assert float32_weights.dtype == np.float32
    assert float32_weights == pytest.approx(
        gibbs_weights([0.5, 1, 1, -np.inf], beta, rule), abs=1e-6
    )


@pytest.mark.parametrize("rule", RULES)
def test_weights_at_zero_and_infinite_beta(rule):
    scores = [3, 1, 3, -np.inf]
    assert gibbs_weights(scores, 0, rule) == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert gibbs_weights(scores, math.inf, rule) == pytest.approx([0.5, 0, 0.5, 0])


@pytest.mark.parametrize(
    ("arguments", "parameter_name"),
    [
        (([1], -1), "beta"),
        (([1], math.nan), "beta"),
        (([1], "1"), "beta"),
        (([1], 1, "max"), "rule"),
        (([], 1), "scores"),
        (([math.nan, 1], 1), "scores"),
        (([-math.inf], 1), "scores"),
        ((["a"], 1), "scores"),
    ],
)
def test_invalid_argument_error_names_parameter(arguments, parameter_name):
    with pytest.raises(UserInputError, match=parameter_name):
        gibbs_weights(*arguments)
