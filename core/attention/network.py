"""The forward pass shared by all model families. Arrays have one row per token."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._runtime.threads import yield_control
from ..checks import Floats
from .config import ModelShape
from .heads import compute_head_weights
from .layers import Float32Array, Linear, RotaryEmbedding, multiply_batched
from .scores import Rows
from .weights import EmbeddingTable

Sublayer = Callable[[Float32Array], Float32Array]
_QUERY_TILE_SIZE = 64  # queries per tile; keys masked for the whole tile are skipped
_MAX_TILE_SCORES = 1 << 17  # a tile stays in the CPU cache across all softmax passes
_CAUSAL_MASK = np.where(np.tri(_QUERY_TILE_SIZE), 0, -np.inf).astype(np.float32)


@dataclass(frozen=True)
class Block:
    qkv_projection: Linear  # outputs all queries, then all keys, then all values
    output_projection: Linear
    attention_norm: Sublayer
    feed_forward: Sublayer
    feed_forward_norm: Sublayer
    qk_norm: Sublayer | None = None  # Qwen3 only; applied to each query and key


@dataclass(frozen=True)
class Network:
    shape: ModelShape
    kv_head_count: int  # each key/value head serves consecutive query heads
    token_embeddings: EmbeddingTable
    norm: Sublayer  # before the blocks in BERT, after them in other families
    blocks: list[Block]
    position_embeddings: Float32Array | None = None  # (positions, width); None if rotary
    rotary_embedding: RotaryEmbedding | None = None
    segment_embeddings: Float32Array | None = None  # (segments, width); BERT only
    lm_head: EmbeddingTable | None = None  # causal language models only
    start_id: int | None = None  # beginning-of-document token
    end_ids: tuple[int, ...] = ()

    def embed_tokens(
        self, ids: list[int], start: int = 0, segment_ids: np.ndarray | None = None
    ) -> Float32Array:
        """Return the first layer's input for `ids`, whose first token is at position `start`."""
        x = self.token_embeddings.read_rows(ids)
        if self.position_embeddings is not None:
            x += self.position_embeddings[start : start + len(ids)]
        if self.segment_embeddings is not None and segment_ids is not None:
            x += self.segment_embeddings.take(segment_ids, axis=0, mode="clip")
        return x if self.shape.causal else self.norm(x)

    def run_layer(
        self,
        layer: int,
        x: Float32Array,
        betas: Floats,
        queries: Float32Array,
        keys: Float32Array,
        values: Float32Array,
    ) -> Float32Array:
        """Apply block `layer` to `x`, filling `queries`, `keys` and `values`, (heads, tokens, d).

        `keys` and `values` may begin with the entries of earlier tokens, as a key–value cache.
        """
        block, start = self.blocks[layer], keys.shape[1] - len(x)
        vectors = self._split_vectors(block, self._project_input(block, x), start)
        queries[:], keys[:, start:], values[:, start:] = vectors
        attended = compute_attention(queries, keys, values, betas, self.shape.causal)
        return self._apply_output_sublayers(block, x, attended)

    def run_packed_layer(
        self, layer: int, x: Float32Array, stops: NDArray[np.intp], betas: Floats, rows: Rows
    ) -> Float32Array:
        """Apply block `layer` to several texts that end at `stops`, and return only `rows`.

        The texts share each matrix product, which is much faster for short ones.
        """
        block = self.blocks[layer]
        attended = [
            compute_attention(*self._split_vectors(block, text, 0), betas, self.shape.causal)
            for text in np.split(self._project_input(block, x), stops[:-1])
        ]
        return self._apply_output_sublayers(block, x[rows], np.concatenate(attended)[rows])

    def _project_input(self, block: Block, x: Float32Array) -> Float32Array:
        return block.qkv_projection(block.attention_norm(x) if self.shape.causal else x)

    def _split_vectors(
        self, block: Block, projection: Float32Array, start: int
    ) -> tuple[Float32Array, Float32Array, Float32Array]:
        """Return the queries, keys and values, (heads, tokens, d), of the tokens from `start`."""
        vectors = projection.reshape(len(projection), -1, self.shape.head_size)
        qk, v = vectors[:, : -self.kv_head_count], vectors[:, -self.kv_head_count :]
        if block.qk_norm:
            qk = block.qk_norm(qk)
        if self.rotary_embedding:
            qk = self.rotary_embedding(qk, start)
        qk = qk.swapaxes(0, 1)
        return qk[: self.shape.heads], qk[self.shape.heads :], v.swapaxes(0, 1)

    def _apply_output_sublayers(
        self, block: Block, x: Float32Array, attended: Float32Array
    ) -> Float32Array:
        x = x + block.output_projection(attended)
        yield_control()
        if self.shape.causal:  # pre-norm: GPT-2 and Llama
            return x + block.feed_forward(block.feed_forward_norm(x))
        x = block.attention_norm(x)  # post-norm: BERT
        return block.feed_forward_norm(x + block.feed_forward(x))

    def apply_final_norm(self, x: Float32Array) -> Float32Array:
        return self.norm(x) if self.shape.causal else x


def compute_attention(
    queries: Float32Array, keys: Float32Array, values: Float32Array, betas: Floats, is_causal: bool
) -> Float32Array:
    """Compute softmax(β q·k) v in each head, concatenated to shape (tokens, heads × d).

    `queries` belong to the last tokens of `keys`. Weights are computed one tile at a time.
    `reference.attention` has the reference version.
    """
    (head_count, query_count, d), (kv_head_count, key_count, _) = queries.shape, keys.shape
    group_size = head_count // kv_head_count
    outputs = np.empty((query_count, head_count, d), np.float32)
    for start in range(0, query_count, _QUERY_TILE_SIZE):
        yield_control()
        rows = min(_QUERY_TILE_SIZE, query_count - start)
        key_stop = key_count - query_count + start + rows if is_causal else key_count
        step = max(_MAX_TILE_SCORES // (group_size * rows * key_stop), 1)
        for group in range(0, kv_head_count, step):
            heads = slice(group * group_size, (group + step) * group_size)
            k, v = keys[group : group + step, :key_stop], values[group : group + step, :key_stop]
            q = queries[heads, start : start + rows].reshape(len(k), group_size * rows, d)
            scores = multiply_batched(q, k.swapaxes(1, 2)).reshape(-1, rows, key_stop)
            if is_causal:
                scores[..., -rows:] += _CAUSAL_MASK[:rows, :rows]
            weights = compute_head_weights(scores, betas[heads]).reshape(
                len(k), group_size * rows, key_stop
            )
            tile_output = multiply_batched(weights, v).reshape(-1, rows, d)
            outputs[start : start + rows, heads] = tile_output.swapaxes(0, 1)
    return outputs.reshape(query_count, -1)
