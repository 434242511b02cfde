import numpy as np
import pytest

from gibbslab.core import IdealDenoiser, ModernHopfield, UserInputError
from gibbslab.core.reference import hopfield as reference

PATTERNS = np.random.default_rng(0).normal(size=(4, 6)) * [[0.5], [1], [1], [2]]
SIGMAS = np.geomspace(300, 1e-3, 100)


@pytest.mark.parametrize("sigma", [0.3, 1, 5])
def test_denoiser_matches_reference_and_gives_score_of_noisy_density(sigma):
    state = np.random.default_rng(1).normal(size=6)
    denoised = IdealDenoiser(PATTERNS).denoise(state, sigma)
    assert denoised == pytest.approx(reference.denoise(PATTERNS, state, sigma))

    def compute_log_density(y):
        return np.logaddexp.reduce(-((y - PATTERNS) ** 2).sum(axis=1) / (2 * sigma**2))

    gradient = [
        (compute_log_density(state + step) - compute_log_density(state - step)) / 2e-5
        for step in 1e-5 * np.eye(6)
    ]
    assert (denoised - state) / sigma**2 == pytest.approx(gradient, abs=1e-6)


def test_denoiser_equals_hopfield_update_only_for_equal_lengths():
    state = np.random.default_rng(1).normal(size=6)
    for normalise in (True, False):
        network = ModernHopfield(PATTERNS, 1 / 2**2, normalise)
        denoised = IdealDenoiser(network).denoise(state, 2)
        assert np.allclose(denoised, network.update(state), atol=1e-12) == normalise


@pytest.mark.parametrize(("sigma", "expected"), [(1.1, 0), (1.2**-0.5, 0.6585696604)])
def test_two_patterns_give_pitchfork_at_unit_sigma(sigma, expected):
    denoiser, state = IdealDenoiser([[1], [-1]]), [0.3]
    assert denoiser.denoise(state, sigma) == pytest.approx([np.tanh(0.3 / sigma**2)])
    for _ in range(150):
        state = denoiser.denoise(state, sigma)
    assert state == pytest.approx([expected], abs=1e-9)


@pytest.mark.parametrize("sigma", [300, 2.5, 0.7, 1e-3])
def test_path_matches_reference_sampler(sigma):
    path = IdealDenoiser(PATTERNS).sample_path(SIGMAS, seed=3)
    levels = np.append(SIGMAS[sigma < SIGMAS], sigma)
    expected = reference.sample_diffusion(PATTERNS, path.noise, levels)
    assert path.compute_state(sigma) == pytest.approx(expected)


def test_samples_are_training_patterns_with_equal_frequencies():
    denoiser = IdealDenoiser(PATTERNS)
    paths = [denoiser.sample_path(SIGMAS[::2], seed) for seed in range(200)]
    indices = [path.weights[-1].argmax() for path in paths]
    assert np.array([path.compute_state(0) for path in paths]) == pytest.approx(PATTERNS[indices])
    assert np.bincount(indices) / 200 == pytest.approx([0.25] * 4, abs=0.09)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda denoiser: denoiser.denoise(np.zeros(6), 0), "sigma"),
        (lambda denoiser: denoiser.denoise(np.zeros(5), 1), "state"),
        (lambda denoiser: denoiser.sample_path([1, 2]), "sigmas"),
        (lambda denoiser: denoiser.sample_path([2, 1]).compute_state(3), "sigma"),
    ],
)
def test_invalid_argument_is_named(call, name):
    with pytest.raises(UserInputError, match=f"^{name} must"):
        call(IdealDenoiser(PATTERNS))
