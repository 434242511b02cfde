"""Metrics of a model's output on a set of prompts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..errors import UserInputError
from ..gibbs import log_sum_exp
from .layers import Float32Array

type Token = str | int


@dataclass(frozen=True)
class LogitDifference:
    """A metric: the logit of the `correct` next token minus that of the `incorrect` one.

    Parameters
    ----------
    correct, incorrect : str, int or a sequence of them
        One token's text, with any leading space, or its id. A sequence has one for each prompt.

    Examples
    --------
    >>> from gibbslab.core import LogitDifference
    >>> metric = LogitDifference(" Mary", " John")
    >>> per_prompt = LogitDifference([" Mary", " Tom"], [" John", " Anna"])
    """

    correct: Token | Sequence[Token]
    incorrect: Token | Sequence[Token]


@dataclass(frozen=True)
class BoundMetric:
    """A metric for given prompts. `compute` gets a prompt's index and its logits."""

    name: str
    compute: Callable[[int, Float32Array], float]
    token_ids: list[list[int]] | None = None  # if set, only these last-position logits are needed


def bind_metric(metric: Any, runner: Any) -> BoundMetric:
    """Validate `metric` for the prompts and the vocabulary of `runner`."""
    if callable(metric):
        name = getattr(metric, "__name__", "<lambda>").replace("<lambda>", "metric")
        return BoundMetric(name, lambda _, logits: _validate_output(metric(logits)))
    if not (isinstance(metric, LogitDifference) or (isinstance(metric, str) and metric == "loss")):
        raise UserInputError(
            f'metric must be a LogitDifference, "loss" or a function of the logits, not {metric!r}'
        )
    if not runner.is_causal:
        raise UserInputError(
            "this model does not predict a next token, so metric must be a function of its logits"
        )
    if isinstance(metric, LogitDifference):
        correct = _encode_tokens("correct", metric.correct, runner)
        incorrect = _encode_tokens("incorrect", metric.incorrect, runner)
        pairs = [[*pair] for pair in zip(correct, incorrect, strict=True)]
        return BoundMetric("logit difference", lambda _, x: float(x[0] - x[1]), pairs)
    if min(map(len, runner.prompt_ids)) < 2:
        raise UserInputError("the loss needs at least two tokens in each of the prompts")

    def compute_loss(index: int, logits: Float32Array) -> float:
        rows = zip(logits, runner.prompt_ids[index][1:], strict=False)
        return float(np.mean([log_sum_exp(row) - row[token_id] for row, token_id in rows]))

    return BoundMetric("loss", compute_loss)


def _validate_output(value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        description = f"an array of shape {array.shape}" if array.size != 1 else repr(value)
        raise UserInputError(
            "metric gets one prompt's logits, of shape (tokens, vocabulary size), and must "
            f"return one finite number, not {description}"
        )
    return float(array.item())


def _encode_tokens(name: str, tokens: Any, runner: Any) -> list[int]:
    prompt_count = len(runner.prompt_ids)
    tokens = tokens.tolist() if hasattr(tokens, "tolist") else tokens
    tokens = tokens if isinstance(tokens, list | tuple) else [tokens] * prompt_count
    if len(tokens) != prompt_count:
        raise UserInputError(
            f"{name} must be one token, or one for each of the {prompt_count} prompts, "
            f"not {len(tokens)}"
        )
    token_ids = []
    for token in tokens:
        ids = runner.encode_fragment(token) if isinstance(token, str) else [token]
        if len(ids) != 1:
            raise UserInputError(
                f"{name} must be a single token, but the model reads “{token}” as {len(ids)}. "
                "A word within a sentence starts with a space."
            )
        token_ids.append(checks.validate_integer(name, ids[0], 0, runner.vocabulary_size - 1))
    return token_ids
