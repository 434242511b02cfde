"""Transformer layers other than attention. Arrays are float32, with one row per token."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._numerics.matmul import multiply_matrices
from .._runtime.threads import IN_BROWSER

Float32Array = NDArray[np.float32]

# GELU is x·Φ(x), and 2Φ(x) − 1 = tanh(x·P(x²)) for a smooth P, listed here in ascending powers.
# NumPy vectorises tanh and has no erf. GPT-2 was trained with the first two terms of P, and BERT
# with the exact Φ, which the longer minimax fit matches to 1e-7, the resolution of float32.
GELU_COEFFICIENTS = {
    "gelu_new": (0.7978845608, 0.7978845608 * 0.044715),
    "gelu": (
        0.797884216,
        0.0363342835,
        -3.3129984e-05,
        -5.52401615e-05,
        3.96910987e-06,
        -1.33446435e-07,
        1.80561698e-09,
    ),
}
_BLOCK_SIZE = 1 << 15  # elements; a block stays in the CPU cache across all GELU passes


def gelu(x: Float32Array, variant: str) -> Float32Array:
    """Compute x·(1 + tanh(x·P(x²)))/2 in place in `x`."""
    constant, *middle, leading = GELU_COEFFICIENTS[variant]
    block_rows = max(_BLOCK_SIZE // x.shape[1], 1)
    with np.errstate(over="ignore"):  # overflow is harmless: tanh(±∞) = ±1
        for start in range(0, len(x), block_rows):
            block = x[start : start + block_rows]
            square = block * block
            gate = square * leading
            for coefficient in reversed(middle):
                gate += coefficient
                gate *= square
            gate += constant
            gate *= block
            np.tanh(gate, out=gate)
            gate += 1
            gate *= 0.5
            block *= gate
    return x


def swiglu(gate: Float32Array, x: Float32Array) -> Float32Array:
    """Compute x·SiLU(gate) in place in `x`, where SiLU(g) = g/(1 + exp(−g))."""
    block_rows = max(_BLOCK_SIZE // x.shape[1], 1)
    with np.errstate(over="ignore"):  # overflow is harmless: g/∞ = 0
        for start in range(0, len(x), block_rows):
            block = gate[start : start + block_rows]
            silu = np.negative(block)
            np.exp(silu, out=silu)
            silu += 1
            x[start : start + block_rows] *= np.divide(block, silu, out=silu)
    return x


def multiply_batched(a: Float32Array, b: Float32Array) -> Float32Array:
    """Return a @ b for two matrices, or for two batches with equal batch dimensions."""
    if a.ndim == 2:
        return multiply_matrices(a, b)
    if IN_BROWSER and len(a):  # NumPy's matmul is slow in the browser
        return np.stack([multiply_batched(*pair) for pair in zip(a, b, strict=True)])
    return a @ b


def rms_norm(x: Float32Array, epsilon: float = 0.0) -> Float32Array:
    """Return `x` with each row scaled to a mean square of 1."""
    return x / np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + epsilon)


def standardize_rows(x: Float32Array, epsilon: float = 0.0) -> Float32Array:
    """Return `x` with each row shifted and scaled to mean 0 and variance 1."""
    return rms_norm(x - x.mean(axis=-1, keepdims=True), epsilon)


@dataclass(frozen=True)
class LayerNorm:
    gain: Float32Array
    bias: Float32Array
    epsilon: float

    def __call__(self, x: Float32Array) -> Float32Array:
        y = standardize_rows(x, self.epsilon)
        y *= self.gain
        y += self.bias
        return y


@dataclass(frozen=True)
class RMSNorm:
    gain: Float32Array
    epsilon: float

    def __call__(self, x: Float32Array) -> Float32Array:
        y = rms_norm(x, self.epsilon)
        y *= self.gain
        return y


class RotaryEmbedding:
    """Rotary position embedding: at position t, (x_i, x_{i + d/2}) is rotated by t·ω_i.

    As a result, q·k depends on relative position. `reference.attention` has the reference version.
    """

    def __init__(self, frequencies: Float32Array, position_count: int) -> None:
        angles = np.outer(np.arange(position_count, dtype=np.float32), frequencies).astype(
            np.float64
        )
        cos, sin = np.cos(angles), np.sin(angles)
        self._cos = np.hstack([cos, cos], dtype=np.float32)[:, None]
        self._sin = np.hstack([-sin, sin], dtype=np.float32)[:, None]

    def __call__(self, x: Float32Array, start: int) -> Float32Array:
        """Rotate `x`, of shape (tokens, heads, d), whose first token is at position `start`."""
        positions, half = slice(start, start + len(x)), x.shape[-1] // 2
        output = np.concatenate([x[..., half:], x[..., :half]], axis=-1)
        output *= self._sin[positions]
        output += x * self._cos[positions]
        return output


@dataclass(frozen=True)
class Linear:
    weight: Float32Array  # (inputs, outputs)
    bias: Float32Array | None

    def __call__(self, x: Float32Array) -> Float32Array:
        y = multiply_matrices(x, self.weight)
        if self.bias is not None:
            y += self.bias
        return y


@dataclass(frozen=True)
class FeedForward:
    up_projection: Linear
    down_projection: Linear
    activation: str

    def __call__(self, x: Float32Array) -> Float32Array:
        return self.down_projection(gelu(self.up_projection(x), self.activation))


@dataclass(frozen=True)
class GatedFeedForward:
    gate_projection: Linear
    up_projection: Linear
    down_projection: Linear

    def __call__(self, x: Float32Array) -> Float32Array:
        return self.down_projection(swiglu(self.gate_projection(x), self.up_projection(x)))
