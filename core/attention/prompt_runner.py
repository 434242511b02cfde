"""Reruns of a `Transformer` on fixed prompts, from the first layer that changes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._numerics.matmul import multiply_matrices
from ..errors import UserInputError
from .head_selection import Head
from .layers import Float32Array
from .transformer import Transformer

MAX_PROMPT_TOKENS = 50_000  # in total; each layer's input is stored for all of them
BATCH_TOKENS = 512  # enough for fast matrix products; each token may have a row of logits


def split_batches(prompt_ids: list[list[int]]) -> list[range]:
    """Return ranges of prompts that have about BATCH_TOKENS tokens each, with padding."""
    if (token_count := sum(map(len, prompt_ids))) > MAX_PROMPT_TOKENS:
        raise UserInputError(
            f"prompts may have at most {MAX_PROMPT_TOKENS:,} tokens in total, not {token_count:,}"
        )
    indices, size = range(len(prompt_ids)), max(BATCH_TOKENS // max(map(len, prompt_ids)), 1)
    return [indices[start : start + size] for start in indices[::size]]


class PromptRunner:
    is_causal = True

    def __init__(self, model: Transformer, prompts: Sequence[Any]) -> None:
        if model.network.lm_head is None:
            raise UserInputError(
                "a Transformer must be of the GPT-2 or Llama family to have logits; "
                "for another family, pass a transformers model"
            )
        self._network, self._lm_head = model.network, model.network.lm_head
        self.shape = model.layers, model.heads
        self.encode_fragment = model.vocabulary.encode_fragment
        self.vocabulary_size = model.vocabulary.size
        self.prompt_ids = [model.vocabulary.tokenize_text(prompt).ids for prompt in prompts]
        self._batches = split_batches(self.prompt_ids)
        self._layer_inputs: dict[range, list[Float32Array]] = {}

    def iter_logits(
        self, heads: Sequence[Head], beta_ratio: float, token_ids: list[list[int]] | None
    ) -> Iterator[Float32Array]:
        """Yield each prompt's logits: those of its `token_ids` at the end, or else all of them.

        The first call must have no `heads`.
        """
        network, layer_count = self._network, self.shape[0]
        betas = np.full(self.shape, network.shape.trained_beta)
        for head in heads:
            betas[head] *= beta_ratio
        first_layer = min(heads)[0] if heads else 0
        for batch in self._batches:
            stops = np.cumsum([len(self.prompt_ids[index]) for index in batch])
            if not heads:
                embeddings = [network.embed_tokens(self.prompt_ids[index]) for index in batch]
                self._layer_inputs[batch] = [np.concatenate(embeddings)]
            x = self._layer_inputs[batch][first_layer]
            for layer in range(first_layer, layer_count):
                is_last = layer == layer_count - 1
                rows = stops - 1 if is_last and token_ids else slice(None)
                x = network.run_packed_layer(layer, x, stops, betas[layer], rows)
                if not (heads or is_last):
                    self._layer_inputs[batch].append(x)
            x = network.apply_final_norm(x)
            if token_ids:
                for index, row in zip(batch, x, strict=True):
                    yield self._lm_head.read_rows(token_ids[index]) @ row
            else:
                logits = multiply_matrices(x, self._lm_head.load_matrix().T)
                yield from np.split(logits, stops[:-1])
