"""The ideal denoiser of a finite training set, and the diffusion sampler that uses it.

    D(y) = Σ_μ softmax(−‖y − x_μ‖²/2σ²) x_μ,    score = (D(y) − y)/σ²

For memories of equal length, D is the modern Hopfield update at β = 1/σ².

Reference implementations: `reference.hopfield.denoise`, `reference.hopfield.sample_diffusion`.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._runtime.display import format_repr
from .._runtime.threads import yield_control
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights
from .modern import ModernHopfield

_MIN_SIGMA, _MAX_SIGMA = 1e-100, 1e100  # σ² and its reciprocal stay finite


class IdealDenoiser:
    """The denoiser with the least mean squared error on a finite set under Gaussian noise.

    Parameters
    ----------
    patterns : array_like of shape (M, N), or ModernHopfield
        The training set, used without normalisation, or a network whose memories are shared.

    Attributes
    ----------
    patterns : ndarray, shape (M, N)
        The training set.

    Examples
    --------
    >>> from gibbslab.core import IdealDenoiser
    >>> IdealDenoiser([[1], [-1]]).denoise([0.5], sigma=1).round(4).tolist()  # tanh(0.5)
    [0.4621]
    """

    def __init__(self, patterns: ArrayLike | ModernHopfield) -> None:
        self._network = (
            patterns if isinstance(patterns, ModernHopfield) else ModernHopfield(patterns, 1, False)
        )
        self.patterns = self._network.patterns
        self._half_squared_norms = self._network._squared_norms / 2

    def __repr__(self) -> str:
        return format_repr(self, patterns=len(self.patterns), dimensions=self.patterns.shape[1])

    def compute_weights(self, state: ArrayLike, sigma: float) -> Floats:
        """Compute the posterior probability that `state` is a noisy copy of each pattern.

        Parameters
        ----------
        state : array_like, shape (N,)
            Noisy state y.
        sigma : float
            Standard deviation σ of the noise in each entry, above 0.

        Returns
        -------
        ndarray, shape (M,)
            softmax(−‖y − x_μ‖²/2σ²).
        """
        y = checks.validate_floats("state", state, 1, dtype=self.patterns.dtype)
        if len(y) != self.patterns.shape[1]:
            raise UserInputError(f"state must have {self.patterns.shape[1]} entries, not {len(y)}")
        sigma = checks.validate_number("sigma", sigma, _MIN_SIGMA, _MAX_SIGMA)
        return gibbs_weights(self.patterns @ y - self._half_squared_norms, sigma**-2)

    def denoise(self, state: ArrayLike, sigma: float) -> Floats:
        """Compute the posterior mean D(y) of the pattern. The score is (D(y) − y)/σ².

        Parameters
        ----------
        state : array_like, shape (N,)
            Noisy state y.
        sigma : float
            Standard deviation σ of the noise in each entry, above 0.

        Returns
        -------
        ndarray, shape (N,)
            The average of the patterns under `compute_weights`.
        """
        return _combine_patterns(self.compute_weights(state, sigma), self.patterns)

    def sample_path(self, sigmas: ArrayLike, seed: int = 0) -> DiffusionPath:
        """Turn noise into a pattern by Euler steps y ← D + (σ′/σ)(y − D) of the probability flow.

        Parameters
        ----------
        sigmas : array_like, shape (K,)
            Positive, strictly decreasing noise levels. The first should far exceed the distances
            between the patterns.
        seed : int, default 0
            Non-negative seed of the initial noise, which is the only random input.

        Returns
        -------
        DiffusionPath
            The trajectory from the mean pattern plus noise of size `sigmas[0]`.
        """
        levels = checks.validate_floats("sigmas", sigmas, 1)
        if (np.diff(levels) >= 0).any() or levels[-1] < _MIN_SIGMA or levels[0] > _MAX_SIGMA:
            raise UserInputError(
                f"sigmas must decrease strictly, from at most {_MAX_SIGMA} to at least {_MIN_SIGMA}"
            )
        count, size = self.patterns.shape
        rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
        noise = rng.standard_normal((size,))
        noise_dots = self.patterns @ noise.astype(self.patterns.dtype)
        # The state is always σ·noise + c X, so a step updates only the M coefficients c.
        coefficients, weights = np.full((2, len(levels), count), 1 / count)
        for step, sigma in enumerate(levels):
            yield_control()
            if step:
                ratio = sigma / levels[step - 1]
                coefficients[step] = (
                    ratio * coefficients[step - 1] + (1 - ratio) * weights[step - 1]
                )
            dots = sigma * noise_dots + self._network.gram @ coefficients[step]
            weights[step] = gibbs_weights(dots - self._half_squared_norms, sigma**-2)
        return DiffusionPath(levels.copy(), weights, coefficients, noise, self.patterns)


@dataclass(frozen=True)
class DiffusionPath:
    """A trajectory of `IdealDenoiser.sample_path`.

    Attributes
    ----------
    sigmas : ndarray, shape (K,)
        Noise levels, in decreasing order.
    weights : ndarray, shape (K, M)
        The denoiser's weights at each level.
    coefficients : ndarray, shape (K, M)
        The state at level k is `sigmas[k] * noise + coefficients[k] @ patterns`.
    noise : ndarray, shape (N,)
        Standard normal noise.
    patterns : ndarray, shape (M, N)
        The training set.
    """

    sigmas: Floats
    weights: Floats
    coefficients: Floats
    noise: Floats
    patterns: Floats = field(repr=False)

    def compute_state(self, sigma: float) -> Floats:
        """Compute the state at any noise level, by an Euler step from the level above it.

        Parameters
        ----------
        sigma : float
            Noise level, from 0 to `sigmas[0]`.

        Returns
        -------
        ndarray, shape (N,)
            The state y.
        """
        sigma = checks.validate_number("sigma", sigma, 0, float(self.sigmas[0]))
        step = np.count_nonzero(self.sigmas >= sigma) - 1
        ratio = sigma / self.sigmas[step]
        coefficients = ratio * self.coefficients[step] + (1 - ratio) * self.weights[step]
        return sigma * self.noise + _combine_patterns(coefficients, self.patterns)

    def to_dataframe(self) -> Any:
        """Return a row for each noise level.

        Returns
        -------
        pandas.DataFrame
            Columns sigma, and weight_0, weight_1, … for the patterns.
        """
        import pandas as pd

        weights = {f"weight_{mu}": column for mu, column in enumerate(self.weights.T)}
        return pd.DataFrame({"sigma": self.sigmas, **weights})


def _combine_patterns(coefficients: Floats, patterns: Floats) -> Floats:
    # Subnormal coefficients would slow the product down, and contribute nothing to it.
    significant = np.where(coefficients > 1e-30, coefficients, 0).astype(patterns.dtype)
    return multiply_matrices(significant, patterns)
