"""Grokking: a small network that memorises a + b mod p, and generalises much later.

    output = (U[a] + V[b])² W

It is trained on a fraction of the p² sums, by full-batch AdamW on the squared error.

Reference implementation of its gradient: `reference.connections.gradient`.
"""

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._runtime.display import format_repr

Float32Array = NDArray[np.float32]

_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 1.0
_ADAM_BETA1, _ADAM_BETA2 = 0.9, 0.98


class ModularAdder:
    """A network (U[a] + V[b])² W that learns a + b mod p.

    Parameters
    ----------
    modulus : int, default 31
        Modulus p, from 5 to 127.
    share : float, default 0.6
        Fraction of the p² sums in the training set, from 0.05 to 0.95.
    hidden : int, default 128
        Number of hidden units, from 1 to 1,024.
    seed : int, default 0
        Non-negative random seed for the training set and the initial weights.

    Attributes
    ----------
    modulus : int
        Modulus p.
    seen : ndarray of bool, shape (p, p)
        Mask of the pairs (a, b) in the training set.
    sums : ndarray of int, shape (p, p)
        Labels a + b mod p.
    weights : ndarray of float32, shape (3p, hidden)
        U, V and Wᵀ, stacked vertically.
    steps : int
        Number of training steps so far.
    """

    def __init__(
        self, modulus: int = 31, share: float = 0.6, hidden: int = 128, seed: int = 0
    ) -> None:
        p = self.modulus = checks.validate_integer("modulus", modulus, 5, 127)
        count = round(checks.validate_number("share", share, 0.05, 0.95) * p * p)
        hidden = checks.validate_integer("hidden", hidden, 1, 1024)
        rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
        self.seen = (rng.permutation(p * p) < count).reshape(p, p)
        self.sums = np.add.outer(np.arange(p), np.arange(p)) % p
        one_hot, (a, b) = np.eye(p, dtype=np.float32), np.nonzero(self.seen)
        self._inputs = np.hstack([one_hot[a], one_hot[b]])
        self._targets = one_hot[self.sums[a, b]]
        # U, V and Wᵀ, stacked vertically
        self.weights: Float32Array = rng.normal(0, 0.2, (3 * p, hidden)).astype(np.float32)
        self._first_moment, self._second_moment = (
            np.zeros_like(self.weights),
            np.zeros_like(self.weights),
        )
        self.steps = 0

    def __repr__(self) -> str:
        return format_repr(
            self, modulus=self.modulus, taught=int(self.seen.sum()), steps=self.steps
        )

    def compute_loss_and_gradient(self) -> tuple[float, Float32Array]:
        """Compute the training loss and its gradient.

        Returns
        -------
        loss : float
            Squared error per training example.
        gradient : ndarray of float32, shape (3p, hidden)
            Gradient with respect to `weights`.
        """
        embedding, readout = np.split(self.weights, [2 * self.modulus])
        z = multiply_matrices(self._inputs, embedding)  # (sums, hidden)
        activations = z * z
        errors = multiply_matrices(activations, readout.T) - self._targets
        output_grad = errors * (2 / len(errors))
        z_grad = 2 * multiply_matrices(output_grad, readout) * z
        gradient = np.vstack(
            [
                multiply_matrices(self._inputs.T, z_grad),
                multiply_matrices(output_grad.T, activations),
            ]
        )
        return float(np.vdot(errors, errors)) / len(errors), gradient

    def train(self, steps: int) -> None:
        """Run full-batch AdamW steps, with learning rate 0.01 and weight decay 1.

        The result does not depend on how the steps are split between calls.

        Parameters
        ----------
        steps : int
            Number of additional steps, at least 0.
        """
        for _ in range(checks.validate_integer("steps", steps, 0)):
            _, gradient = self.compute_loss_and_gradient()
            self.steps += 1
            self._first_moment += (1 - _ADAM_BETA1) * (gradient - self._first_moment)
            self._second_moment += (1 - _ADAM_BETA2) * (gradient * gradient - self._second_moment)
            mean = self._first_moment / (1 - _ADAM_BETA1**self.steps)
            rms = np.sqrt(self._second_moment / (1 - _ADAM_BETA2**self.steps)) + 1e-8
            self.weights -= _LEARNING_RATE * (mean / rms + _WEIGHT_DECAY * self.weights)

    def correct(self) -> NDArray[np.bool_]:
        """Test the network's current prediction for every pair (a, b).

        Returns
        -------
        ndarray of bool, shape (p, p)
            True where the largest output is a + b mod p.
        """
        u, v, readout = np.split(self.weights, 3)
        activations = ((u[:, None] + v) ** 2).reshape(self.modulus**2, -1)
        return (
            multiply_matrices(activations, readout.T).argmax(axis=1).reshape(self.sums.shape)
            == self.sums
        )
