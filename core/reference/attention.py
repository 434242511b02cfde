"""One attention head and its statistics. Rows are tokens."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .gibbs import softmax


def attention_weights(queries: NDArray, keys: NDArray, beta: float, causal: bool) -> NDArray:
    """Compute A_ij = softmax_j(β q_i·k_j), over j ≤ i only if `causal` is true.

    Parameters
    ----------
    queries, keys : ndarray, shapes (n, d) and (m, d)
    beta : float
    causal : bool

    Returns
    -------
    ndarray, shape (n, m)
    """
    weights = np.zeros((len(queries), len(keys)))
    for i, query in enumerate(queries):
        key_count = i + 1 if causal else len(keys)
        weights[i, :key_count] = softmax(keys[:key_count] @ query, beta)
    return weights


def attend(
    queries: NDArray, keys: NDArray, values: NDArray, betas: NDArray, causal: bool
) -> NDArray:
    """Concatenate the outputs A V of all heads. Adjacent heads may share keys and values.

    Parameters
    ----------
    queries : ndarray, shape (heads, n, d)
    keys, values : ndarray, shape (groups, m, d)
    betas : ndarray, shape (heads,)
    causal : bool

    Returns
    -------
    ndarray, shape (n, heads·d)
    """
    outputs = []
    for head, beta in enumerate(betas):
        group = head // (len(queries) // len(keys))
        outputs.append(attention_weights(queries[head], keys[group], beta, causal) @ values[group])
    return np.hstack(outputs)


def rotated(x: NDArray, position: int, frequencies: NDArray) -> NDArray:
    """Apply the rotary position embedding: multiply x_j + i x_{j + d/2} by exp(i t ω_j).

    Parameters
    ----------
    x : ndarray, shape (d,)
    position : int
        Token index t.
    frequencies : ndarray, shape (d/2,)
        ω, in radians per token.

    Returns
    -------
    ndarray, shape (d,)
    """
    half = len(x) // 2
    z = (x[:half] + 1j * x[half:]) * np.exp(1j * position * frequencies)
    return np.concatenate([z.real, z.imag])


def gelu(x: NDArray) -> NDArray:
    """Compute GELU(x) = x Φ(x), where Φ(x) = (1 + erf(x/√2))/2 is the standard normal CDF.

    Parameters
    ----------
    x : ndarray, shape (n,)

    Returns
    -------
    ndarray, shape (n,)
    """
    return np.array([value * (1 + math.erf(value / math.sqrt(2))) / 2 for value in x.tolist()])


def keys_needed(weights: NDArray, mass: float = 0.9) -> int:
    """Return the smallest k for which the k largest weights sum to at least `mass`.

    Parameters
    ----------
    weights : ndarray, shape (n,)
    mass : float

    Returns
    -------
    int
    """
    count, total, sorted_weights = 0, 0.0, sorted(weights, reverse=True)
    while total < mass - 1e-9:  # the tolerance allows for rounding error
        total += sorted_weights[count]
        count += 1
    return count


def pool(attention: NDArray, words: Sequence[Sequence[int]]) -> NDArray:
    """Compute the attention from word a to word b: (1/|a|) Σ_{i in a} Σ_{j in b} A_ij.

    Parameters
    ----------
    attention : ndarray, shape (tokens, tokens)
    words : sequence of sequence of int
        Token indices of each word.

    Returns
    -------
    ndarray, shape (words, words)
        The rows still sum to 1.
    """
    return np.array(
        [[sum(attention[i, j] for i in a for j in b) / len(a) for b in words] for a in words]
    )


def random_head_scores(
    tokens: NDArray,
    matrices: NDArray,
    scale: float,
    gain: float,
    root_d: bool,
    layer_norm: bool,
    qk_norm: bool,
    qk_gain: float = 1.0,
) -> NDArray:
    """Return the (n, n) scores q_i·k_j for q = x W_Q and k = x W_K.

    x is `scale` times `tokens` (n, d), and W_Q and W_K are `gain` times `matrices` (2, d, d).
    `root_d` divides the scores by √d, `layer_norm` standardises x, and `qk_norm` scales q and k
    to length `qk_gain`·√d.
    """
    d = tokens.shape[1]
    x = scale * tokens.astype(float)
    if layer_norm:
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    q, k = x @ (gain * matrices[0]), x @ (gain * matrices[1])
    if qk_norm:
        q, k = (math.sqrt(d) * y / np.linalg.norm(y, axis=1, keepdims=True) for y in (q, k))
        q, k = qk_gain * q, qk_gain * k
    return q @ k.T / (math.sqrt(d) if root_d else 1)


def role_scores(weights: NDArray, tokens: Sequence[str], causal: bool) -> dict[str, float]:
    """Map each role to the mean weight on its keys, over the queries i that have such keys.

    Parameters
    ----------
    weights : ndarray, shape (n, n)
    tokens : sequence of str
        The first token is the sink, and is excluded from the other roles.
    causal : bool
    """
    rules = {
        "previous": lambda i, j: 0 < j == i - 1,
        "duplicate": lambda i, j: 0 < j < i and tokens[j] == tokens[i],
        "induction": lambda i, j: 0 < j <= i and tokens[j - 1] == tokens[i],
        "sink": lambda i, j: j == 0,
    }
    positions, scores = range(len(tokens)), {}
    for role, rule in rules.items():
        role_weights = [[weights[i, j] for j in positions if rule(i, j)] for i in positions[1:]]
        scores[role] = float(np.mean([sum(row) for row in role_weights if row] or 0))
    perplexities = [math.exp(-sum(p * math.log(p) for p in row if p > 0)) for row in weights]
    key_counts = [i + 1 if causal else len(tokens) for i in positions]
    return scores | {"everywhere": sum(perplexities) / sum(key_counts)}
