import numpy as np
import pytest

from gibbslab.core import UserInputError
from gibbslab.core.connections.projection_training import compute_projection_loss, train_projections
from gibbslab.core.reference import connections as reference

RNG = np.random.default_rng(0)
INPUTS, VALUES = RNG.normal(size=(9, 3)), RNG.normal(size=9)


def test_gradient_matches_finite_differences():
    projections = np.random.default_rng(1).normal(size=(2, 3, 3))
    expected = reference.gradient(
        lambda: compute_projection_loss(projections, INPUTS, VALUES, 0.7)[0], projections
    )
    actual = compute_projection_loss(projections, INPUTS, VALUES, 0.7)[1]
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_untrained_loss_is_leave_one_out_error_of_kernel_regression():
    inputs = INPUTS / np.linalg.norm(INPUTS, axis=1, keepdims=True)
    outputs = [
        reference.nadaraya_watson(np.delete(inputs, i, 0), np.delete(VALUES, i), query, h=0.5)
        for i, query in enumerate(inputs)
    ]
    (loss,) = train_projections(inputs, VALUES, beta=4, steps=0).losses
    assert loss == pytest.approx(np.mean((outputs - VALUES) ** 2))


def test_trained_weights_reproduce_recorded_loss():
    run = train_projections(INPUTS, VALUES, beta=0.5, steps=10)
    weights = run.compute_weights(INPUTS) * (1 - np.eye(9))
    outputs = weights @ VALUES / weights.sum(axis=1)
    assert np.mean((outputs - VALUES) ** 2) == pytest.approx(run.losses[-1])
    assert run.losses[-1] < run.losses[0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda: train_projections(INPUTS, VALUES[:4]), "not 9 and 4"),
        (lambda: train_projections([[1]], [1]), "at least 2"),
        (lambda: train_projections(INPUTS, VALUES, steps=1).compute_weights([1]), "queries must"),
        (lambda: train_projections(INPUTS, VALUES, steps=1).compute_weights(INPUTS, 2), "step"),
    ],
)
def test_invalid_argument_is_rejected(function, expected):
    with pytest.raises(UserInputError, match=expected):
        function()
