"""Training of one attention head's query and key projections, W_Q and W_K.

Each point x_i predicts its value from the other points:

    loss = mean_i (Σ_{j≠i} softmax_j(β W_Q x_i · W_K x_j) v_j − v_i)²

Reference implementation of its gradient: `reference.connections.gradient`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights

_LEARNING_RATE, _MEAN_DECAY, _SQUARE_DECAY = 0.03, 0.8, 0.99  # Adam


@dataclass(frozen=True, eq=False)
class ProjectionTrainingRun:
    """The training data and history of `train_projections`.

    Attributes
    ----------
    inputs : ndarray, shape (points, d)
    values : ndarray, shape (points,)
    beta : float
    query_projections, key_projections : ndarray, shape (steps + 1, d, d)
        W_Q and W_K after 0, 1, … steps.
    losses : ndarray, shape (steps + 1,)
        Leave-one-out mean squared error after 0, 1, … steps.
    """

    inputs: Floats
    values: Floats
    beta: float
    query_projections: Floats
    key_projections: Floats
    losses: Floats

    def compute_weights(self, queries: ArrayLike, step: int = -1) -> Floats:
        """Compute the attention of new points over `inputs`.

        Parameters
        ----------
        queries : array_like, shape (..., d)
            Points before projection.
        step : int, default -1
            Training step. 0 is before training, and −1 is the last.

        Returns
        -------
        ndarray, shape (..., points)
        """
        step = checks.validate_integer("step", step, -len(self.losses), len(self.losses) - 1)
        points, dimension = checks.validate_floats("queries", queries), self.inputs.shape[1]
        if points.shape[-1:] != (dimension,):
            raise UserInputError(f"queries must have shape (..., {dimension}), not {points.shape}")
        keys = self.inputs @ self.key_projections[step].T
        return gibbs_weights(points @ self.query_projections[step].T @ keys.T, self.beta)

    def to_dataframe(self) -> Any:
        """Return a row for each step.

        Returns
        -------
        pandas.DataFrame
            Columns step and loss.
        """
        import pandas as pd

        return pd.DataFrame({"step": np.arange(len(self.losses)), "loss": self.losses})


def compute_projection_loss(
    projections: Floats, inputs: Floats, values: Floats, beta: float
) -> tuple[float, Floats]:
    """Return the loss and its gradient in `projections`, which stacks W_Q and W_K."""
    queries, keys = inputs @ projections.swapaxes(1, 2)
    scores = queries @ keys.T
    np.fill_diagonal(scores, -np.inf)
    weights = gibbs_weights(scores, beta)
    outputs = weights @ values
    errors = outputs - values
    score_grad = (2 * beta / len(values) * errors)[:, None] * weights * (values - outputs[:, None])
    gradient = np.array([(score_grad @ keys).T @ inputs, (score_grad.T @ queries).T @ inputs])
    return float((errors**2).mean()), gradient


def train_projections(
    inputs: ArrayLike, values: ArrayLike, beta: float = 6.0, steps: int = 80
) -> ProjectionTrainingRun:
    """Train W_Q and W_K so that attention over the other points predicts each point's value.

    Both start as the identity, where attention on inputs of equal length is Gaussian kernel
    regression. The optimiser is full-batch Adam with learning rate 0.03.

    Parameters
    ----------
    inputs : array_like, shape (points, d)
        At least 2 points.
    values : array_like, shape (points,)
    beta : float, default 6.0
        Finite inverse temperature, at least 0.
    steps : int, default 80
        Number of gradient steps, at least 0.

    Returns
    -------
    ProjectionTrainingRun
    """
    x, v = checks.validate_floats("inputs", inputs, 2), checks.validate_floats("values", values, 1)
    if len(x) < 2 or len(x) != len(v):
        raise UserInputError(
            f"inputs and values must have the same length, at least 2, not {len(x)} and {len(v)}"
        )
    beta = checks.validate_number("beta", beta, 0)
    projections = np.array([np.eye(x.shape[1])] * 2)
    mean, mean_square = np.zeros((2, *projections.shape))
    history, losses = [], []
    for step in range(1, checks.validate_integer("steps", steps, 0) + 2):
        loss, gradient = compute_projection_loss(projections, x, v, beta)
        history.append(projections)
        losses.append(loss)
        mean += (1 - _MEAN_DECAY) * (gradient - mean)
        mean_square += (1 - _SQUARE_DECAY) * (gradient**2 - mean_square)
        scale = np.sqrt(mean_square / (1 - _SQUARE_DECAY**step)) + 1e-8
        projections = projections - _LEARNING_RATE * mean / (1 - _MEAN_DECAY**step) / scale
    query_history, key_history = np.swapaxes(history, 0, 1)
    return ProjectionTrainingRun(x, v, beta, query_history, key_history, np.array(losses))
