"""A mosaic of thumbnail heatmaps of all heads, recomputed for each β."""

import math

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import AttentionScores, TokenizedText, Words
from gibbslab.core.attention.scores import compute_attention_weights

from .attention_input import drop_first_token, renormalize_without_first

MAX_THUMBNAIL_SIDE = 32  # pixels
_MAX_SCORES = 1_200_000  # larger inputs use fewer queries, down to _MIN_ROWS
_MIN_ROWS = 6
_MIN_THUMBNAIL_SIDE = 24  # smaller thumbnails are upscaled, so that the gaps stay thin


def _group_tokens(
    text: TokenizedText, show_special: bool, show_first: bool, max_groups: int
) -> list[NDArray[np.intp]]:
    words = Words.from_tokens(text, special=show_special)
    indices = (words if show_first else drop_first_token(words)).starts
    return np.array_split(indices, min(len(indices), max_groups))


class Overview:
    """Thumbnails of all heads. Above 32 tokens, each keeps ≤ 32 queries and sums adjacent keys."""

    def __init__(self, heads: AttentionScores, show_special: bool, show_first: bool = True) -> None:
        layer_count, head_count, _, key_count = heads.shape
        max_rows = min(
            max(_MAX_SCORES // (layer_count * head_count * key_count), _MIN_ROWS),
            MAX_THUMBNAIL_SIDE,
        )
        groups, is_cross_attention = (
            _group_tokens(heads.text, show_special, show_first, MAX_THUMBNAIL_SIDE),
            heads.query_text is not None,
        )
        query_groups = _group_tokens(
            heads.query_text or heads.text, show_special, show_first or is_cross_attention, max_rows
        )
        rows = [group[len(group) // 2] for group in query_groups]
        self._is_renormalized = not show_first and key_count > 1
        self._scores = np.empty((layer_count, head_count, len(query_groups), key_count), np.float32)
        for layer in range(layer_count):  # expands shared keys one layer at a time
            self._scores[layer] = heads.scores(layer, rows=rows)
        self._pooling_matrix = np.zeros((len(heads.tokens), len(groups)), np.float32)
        for column, group in enumerate(groups):
            self._pooling_matrix[group, column] = 1

    def render_mosaic(self, beta: float, rule: str) -> NDArray[np.uint8]:
        """Return an image with layers as rows and heads as columns.

        0 is the gap between thumbnails, and 1 to 255 encode √weight.
        """
        weights = compute_attention_weights(self._scores, beta, rule, dtype=np.float32)
        weights = renormalize_without_first(weights) if self._is_renormalized else weights
        layer_count, head_count, row_count, key_count = weights.shape
        sums = (weights.reshape(-1, key_count) @ self._pooling_matrix).reshape(
            layer_count, head_count, row_count, -1
        )
        pixels = (1.5 + 254 * np.sqrt(sums)).astype(np.uint8)
        for axis in (2, 3):
            if (zoom := math.ceil(_MIN_THUMBNAIL_SIDE / pixels.shape[axis])) > 1:
                pixels = pixels.repeat(zoom, axis)
        tiles = np.pad(pixels, [(0, 0), (0, 0), (1, 1), (1, 1)])
        return tiles.swapaxes(1, 2).reshape(layer_count * tiles.shape[2], -1)
