"""Scores of an untrained head on random tokens, to show the effect of scaling and normalisation.

A token has d independent entries of standard deviation `scale`, and the query and key matrices have
entries of standard deviation `gain`/√d. Raw scores then have the standard deviation
√d·(scale·gain)², so the softmax freezes as any of the three grows. 1/√d cancels the dependence on
d, layer norm that on `scale`, and query–key norm that on both `scale` and `gain`.

Query–key norm then multiplies queries and keys by a learned gain γ. This scales every score by γ²,
which is equivalent to scaling β, so the temperature is 1/γ² times that of the head without gain.
"""

import math
from functools import lru_cache

import numpy as np

from .. import checks
from .._numerics.matmul import multiply_matrices
from ..checks import Floats
from .layers import Float32Array, rms_norm, standardize_rows

SCALING_TOKENS = 64
MAX_DIMENSION = 1024


def random_head_scores(
    d: int,
    scale: float = 1.0,
    gain: float = 1.0,
    *,
    root_d: bool = True,
    layer_norm: bool = False,
    qk_norm: bool = False,
    qk_gain: float = 1.0,
    seed: int = 0,
) -> Floats:
    """Compute the softmax inputs of an untrained head on 64 Gaussian tokens.

    Parameters
    ----------
    d : int
        Dimension of the tokens and of the head, from 2 to 1,024.
    scale : float
        Standard deviation of the token entries, from 10⁻⁶ to 10⁶.
    gain : float
        √d times the standard deviation of the projection weights, from 10⁻⁶ to 10⁶.
    root_d : bool
        Divide the scores by √d.
    layer_norm : bool
        Standardise each token before the projections.
    qk_norm : bool
        Scale each query and key to a root mean square of `qk_gain`.
    qk_gain : float
        Gain γ, from 10⁻⁶ to 10⁶. Used only if `qk_norm` is true.
    seed : int
        Random seed, 0 or more.

    Returns
    -------
    ndarray, shape (64, 64)
        Scores by query and key.
    """
    d = checks.validate_integer("d", d, 2, MAX_DIMENSION)
    scale = checks.validate_number("scale", scale, 1e-6, 1e6)
    gain = checks.validate_number("gain", gain, 1e-6, 1e6)
    qk_gain = checks.validate_number("qk_gain", qk_gain, 1e-6, 1e6)
    unit_scores = _compute_unit_scores(d, checks.validate_integer("seed", seed, 0))[
        bool(layer_norm), bool(qk_norm)
    ]
    # Projections are linear, so a scale factor propagates until a normalisation removes it.
    magnitude = qk_gain if qk_norm else gain if layer_norm else gain * scale
    return unit_scores * (magnitude**2 / (math.sqrt(d) if root_d else 1.0))


def sample_random_head(d: int, seed: int) -> tuple[Float32Array, Float32Array]:
    """Sample tokens (64, d) and the query and key matrices (2, d, d), at scale and gain 1."""
    rng = np.random.default_rng([seed, d])
    tokens = rng.standard_normal((SCALING_TOKENS, d), dtype=np.float32)
    return tokens, rng.standard_normal((2, d, d), dtype=np.float32) / math.sqrt(d)


@lru_cache(maxsize=64)
def _compute_unit_scores(d: int, seed: int) -> dict[tuple[bool, bool], Floats]:
    """Return q·k at scale and gain 1, keyed by (layer_norm, qk_norm)."""
    tokens, matrices = sample_random_head(d, seed)
    scores = {}
    for layer_norm in (False, True):
        inputs = standardize_rows(tokens) if layer_norm else tokens
        projections = np.array([multiply_matrices(inputs, matrix) for matrix in matrices])
        for qk_norm in (False, True):
            queries, keys = rms_norm(projections) if qk_norm else projections
            scores[layer_norm, qk_norm] = multiply_matrices(queries, keys.T).astype(np.float64)
    return scores
