"""Classification of heads into roles by their attention patterns.

Each score is a mean over queries and lies between 0 and 1. The first three follow Olsson et al.
(2022), "In-context learning and induction heads", and the sink score Xiao et al. (2023), "Efficient
streaming language models with attention sinks".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .._runtime.threads import yield_control
from ..checks import Floats
from .scores import AttentionScores, compute_attention_weights
from .transformer import Transformer

# A head gets the first role whose score exceeds the threshold. Specific roles come first, because
# an induction head attends to the sink whenever its token has no earlier occurrence.
HEAD_ROLES = ("induction", "duplicate", "previous", "sink", "everywhere")
"""The names of the roles that a head is scored for."""
ROLE_THRESHOLD = 0.5
"""The minimum score at which a head has a role."""
NO_ROLE = "mixed"
_MAX_BATCH_WEIGHTS = 1_000_000


@dataclass(frozen=True, eq=False)
class HeadRoles:
    """Role scores and entropies of every head. Each array has shape (layers, heads).

    Attributes
    ----------
    scores : dict of str to ndarray
        Score from 0 to 1 for each of `HEAD_ROLES`; 0 if no query has a target for the role.
    entropy : ndarray
        Entropy of a query's weights in nats, averaged over the queries.
    max_entropy : ndarray
        The same for uniform weights: the mean of ln N, for N unmasked keys.
    """

    scores: dict[str, Floats]
    entropy: Floats
    max_entropy: Floats

    @property
    def labels(self) -> NDArray[np.str_]:
        """Each head's first role with a score above `ROLE_THRESHOLD`, or "mixed" if none."""
        conditions = [self.scores[role] > ROLE_THRESHOLD for role in HEAD_ROLES]
        return np.select(conditions, HEAD_ROLES, NO_ROLE)

    def strongest(self, role: str, count: int = 1) -> list[tuple[int, int]]:
        """Return the heads with the highest scores for a role.

        Parameters
        ----------
        role : str
            One of `HEAD_ROLES`.
        count : int
            Number of heads, from 1 to layers × heads.

        Returns
        -------
        list of (int, int)
            (layer, head) pairs in descending order of score.
        """
        scores = self.scores[checks.validate_choice("role", role, HEAD_ROLES)]
        count = checks.validate_integer("count", count, 1, scores.size)
        top_indices = np.argsort(-scores, axis=None, kind="stable")[:count]
        return [divmod(int(index), scores.shape[1]) for index in top_indices]

    def to_dataframe(self) -> Any:
        """Return a row for each head.

        Returns
        -------
        pandas.DataFrame
            Columns layer, head, role, the score of each of `HEAD_ROLES`, entropy and max_entropy.
        """
        import pandas as pd

        layers, heads = np.indices(self.entropy.shape)
        columns: dict[str, Any] = {
            "layer": layers,
            "head": heads,
            "role": self.labels,
            **self.scores,
        }
        columns |= {"entropy": self.entropy, "max_entropy": self.max_entropy}
        return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def role_targets(heads: AttentionScores) -> dict[str, NDArray[np.bool_]]:
    """Build the mask of the keys that a head of each role would attend to.

    The first token and BERT's end token count only for "sink". In cross-attention, queries have no
    position among the keys, so only "sink" has targets.

    Parameters
    ----------
    heads : AttentionScores

    Returns
    -------
    dict of str to ndarray of bool, shape (queries, keys)
        One mask for each role except "everywhere".
    """
    shape = heads.shape[2:]
    is_sink = np.zeros(shape[1], bool)
    is_sink[[0, -1] if heads.text.framed else [0]] = True
    targets: dict[str, NDArray[np.bool_]] = {role: np.zeros(shape, bool) for role in HEAD_ROLES[:3]}
    if heads.query_text:
        return targets | {"sink": np.broadcast_to(is_sink, shape)}
    _, token_ids = np.unique(heads.tokens, return_inverse=True)
    duplicates = (token_ids[:, None] == token_ids) & np.tri(shape[0], k=-1, dtype=bool)
    targets["induction"][:, 1:] = duplicates[:, :-1]
    targets["duplicate"], targets["previous"] = duplicates, np.eye(shape[0], k=-1, dtype=bool)
    is_regular_query = ~is_sink[:, None]
    return {role: keys & is_regular_query & ~is_sink for role, keys in targets.items()} | {
        "sink": is_regular_query & is_sink
    }


def head_roles(heads: AttentionScores, beta: float | None = None) -> HeadRoles:
    """Score every head for each role on its text.

    A role's score is the weight on its targets, averaged over the queries that have any. The score
    of "everywhere" is ⟨e^S⟩/⟨N⟩: the effective number of attended keys over that of unmasked keys.

    Parameters
    ----------
    heads : AttentionScores
        A `TransformerRun`, or heads built from arrays.
    beta : float, optional
        Inverse temperature, from 0 to ∞. Defaults to `heads.trained_beta`.

    Returns
    -------
    HeadRoles
    """
    *_, (_, roles) = scoring_roles(heads, beta)
    return roles


def scoring_roles(
    heads: AttentionScores, beta: float | None = None
) -> Iterator[tuple[int, HeadRoles]]:
    """Compute `head_roles` incrementally, one batch of heads at a time.

    Parameters
    ----------
    heads, beta
        As in `head_roles`.

    Yields
    ------
    done_count : int
        Number of heads scored so far.
    roles : HeadRoles
        Partial result, with NaN for the remaining heads.
    """
    beta = (
        heads.trained_beta
        if beta is None
        else checks.validate_number("beta", beta, 0, allow_infinite=True)
    )
    layer_count, head_count, query_count, key_count = heads.shape
    targets = role_targets(heads)
    target_indices = {role: np.flatnonzero(keys) for role, keys in targets.items()}
    query_counts = {role: _count_queries_with_targets(keys) for role, keys in targets.items()}
    metrics = np.full((len(HEAD_ROLES) + 2, layer_count, head_count), np.nan)
    batch_size = max(_MAX_BATCH_WEIGHTS // (query_count * key_count), 1)
    for layer in range(layer_count):
        for start in range(0, head_count, batch_size):
            yield_control()
            batch = slice(start, start + batch_size)
            p = compute_attention_weights(heads.scores(layer, batch), beta, dtype=np.float32)
            flat_weights, key_counts = p.reshape(len(p), -1), heads.visible_key_counts[layer, batch]
            if heads.mask is not None:  # exclude masked targets
                mask = heads.visibility_mask[layer, batch]
                query_counts = {
                    role: _count_queries_with_targets(keys & mask) for role, keys in targets.items()
                }
            target_scores = [
                flat_weights[:, target_indices[role]].sum(axis=1) / query_counts[role]
                for role in HEAD_ROLES[:4]
            ]
            logs = np.maximum(p, np.float32(1e-30))  # so that 0 ln 0 is 0
            entropies = 0.0 - np.vecdot(p, np.log(logs, out=logs))
            spread = (np.exp(entropies) * (key_counts > 0)).sum(axis=1) / np.maximum(
                key_counts.sum(axis=1), 1
            )
            row_counts = np.maximum((key_counts > 0).sum(axis=1), 1)
            metrics[:, layer, batch] = (
                *np.minimum([*target_scores, spread], 1),
                entropies.sum(axis=1) / row_counts,
                np.log(np.maximum(key_counts, 1)).sum(axis=1) / row_counts,
            )
            *scores, entropy, max_entropy = metrics.copy()
            done_count = layer * head_count + start + len(p)
            yield (
                done_count,
                HeadRoles(dict(zip(HEAD_ROLES, scores, strict=True)), entropy, max_entropy),
            )


def _count_queries_with_targets(targets: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the number of queries that have a target, with a minimum of 1."""
    return np.maximum(targets.any(axis=-1).sum(axis=-1), 1)


def repeated_tokens(model: Transformer, count: int = 40, seed: int = 0) -> list[int]:
    """Generate the standard induction test: a start token, then random tokens given twice.

    The second half can be predicted only by copying from the first.

    Parameters
    ----------
    model : Transformer
    count : int
        Number of distinct random tokens, 1 or more. The result must fit the context length.
    seed : int
        Random seed, 0 or more.

    Returns
    -------
    list of int
        2·count + 1 token ids. The first is random if the model has no start token.
    """
    regular_ids = model.vocabulary.regular_ids
    max_count = min((model.vocabulary.max_tokens - 1) // 2, len(regular_ids) - 1)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    fallback_id, *sample = rng.choice(
        regular_ids, checks.validate_integer("count", count, 1, max_count) + 1, False
    )
    return [
        int(token_id)
        for token_id in (fallback_id if model.start_id is None else model.start_id, *sample * 2)
    ]


def probe_roles(model: Transformer, seed: int = 0) -> HeadRoles:
    """Compute a model's `head_roles` on `repeated_tokens`, independently of any chosen text.

    Parameters
    ----------
    model : Transformer
    seed : int
        Random seed of the tokens, 0 or more.

    Returns
    -------
    HeadRoles
    """
    return head_roles(model.run(repeated_tokens(model, seed=seed)))
