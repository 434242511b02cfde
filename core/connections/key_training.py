"""Gradient descent on the keys of a modern Hopfield network in the plane.

The network is trained to map each noisy cue to its target in one update:

    loss = mean ‖Kᵀ softmax(β K ξ) − target‖²

The loss does not involve the energy, so the energy minima that appear are a side effect.

Reference implementation of its gradient: `reference.connections.gradient`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..gibbs import gibbs_weights

_LEARNING_RATE, _CUE_NOISE = 0.3, 0.12


@dataclass(frozen=True)
class KeyTrainingRun:
    """The training data and history of `sculpt_landscape`.

    Attributes
    ----------
    cues, targets : ndarray, shape (examples, dimensions)
        Noisy inputs and their expected outputs.
    keys : ndarray, shape (steps + 1, keys, dimensions)
        Keys after 0, 1, … steps.
    losses : ndarray, shape (steps + 1,)
        Loss after 0, 1, … steps.
    """

    cues: Floats
    targets: Floats
    keys: Floats
    losses: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each step.

        Returns
        -------
        pandas.DataFrame
            Columns step and loss.
        """
        import pandas as pd

        return pd.DataFrame({"step": np.arange(len(self.losses)), "loss": self.losses})


def compute_recall_loss(
    keys: Floats, cues: Floats, targets: Floats, beta: float
) -> tuple[float, Floats]:
    """Return the loss and its gradient in `keys`, which act both in the scores and as values."""
    weights = gibbs_weights(cues @ keys.T, beta)
    errors = weights @ keys - targets
    weight_grad = errors @ keys.T  # ∂loss/∂weights, up to a constant factor
    score_grad = weights * (weight_grad - (weights * weight_grad).sum(axis=1, keepdims=True))
    gradient = 2 * (weights.T @ errors + beta * score_grad.T @ cues) / len(cues)
    return float((errors**2).sum(axis=1).mean()), gradient


def sculpt_landscape(
    targets: ArrayLike, keys: int = 12, beta: float = 6.0, steps: int = 120, seed: int = 0
) -> KeyTrainingRun:
    """Train the keys of a modern Hopfield network to map noisy cues to their targets.

    The keys start near the origin. Gradient descent, with learning rate 0.3, minimises the mean
    squared error of one update over 24 noisy cues per target.

    Parameters
    ----------
    targets : array_like, shape (count, dimensions)
        Points to recall.
    keys : int, default 12
        Number of keys, at least 1.
    beta : float, default 6.0
        Finite inverse temperature, at least 0.
    steps : int, default 120
        Number of gradient steps, at least 0.
    seed : int, default 0
        Non-negative random seed for the cues and the initial keys.

    Returns
    -------
    KeyTrainingRun
        The training data, and the keys and loss after each step.
    """
    cue_targets = np.repeat(checks.validate_floats("targets", targets, 2), 24, axis=0)
    beta = checks.validate_number("beta", beta, 0)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    cues = cue_targets + _CUE_NOISE * rng.standard_normal(cue_targets.shape)
    current_keys = 0.05 * rng.standard_normal(
        (checks.validate_integer("keys", keys, 1), cue_targets.shape[1])
    )
    key_history, losses = [], []
    for _ in range(checks.validate_integer("steps", steps, 0) + 1):
        loss, gradient = compute_recall_loss(current_keys, cues, cue_targets, beta)
        key_history.append(current_keys)
        losses.append(loss)
        current_keys = current_keys - _LEARNING_RATE * gradient
    return KeyTrainingRun(cues, cue_targets, np.array(key_history), np.array(losses))
