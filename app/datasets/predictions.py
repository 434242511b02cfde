"""A language model's predictions when it is rerun at other values of β, live or recorded.

A gain is β / trained β. `tools/make_attention_examples.py` writes the recording.
"""

import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np

from gibbslab.assets import get_data_path
from gibbslab.core import (
    ROLE_THRESHOLD,
    Transformer,
    Words,
    gibbs_weights,
    matched_heads,
    probe_roles,
)
from gibbslab.core.attention.head_selection import Head
from gibbslab.core.attention.runs import TransformerRun
from gibbslab.core.attention.tokens import make_printable
from gibbslab.core.checks import Floats

from .examples import GAINS

CANDIDATE_COUNT = 8
MAX_CONTINUATION_TOKENS = 8
CONTROL_SET_COUNT = 10
CONTROL_THRESHOLD = ROLE_THRESHOLD / 2  # above this, a head shows induction on some texts
RECORDED_SCOPES = ("all", "induction")
_SIGNIFICANT_DIGITS = 7  # the precision of float32


@dataclass(frozen=True)
class PredictionSummary:
    """A language model's loss on a text and its top next tokens. The field names are JSON keys."""

    loss: float
    surprises: list[float]  # surprisal −ln p of each token except the first
    tokens: list[str]
    probabilities: list[float]
    kept: float  # probability of the top token at the trained β
    partitions: list[float]  # Σ (p / max p)^g over the vocabulary, for each g in GAINS


@dataclass
class Sweep:
    """The completed runs of one model on one text, keyed by gain."""

    heads: list[Head]  # the heads whose β changes
    controls: list[list[Head]]  # control sets of as many other heads
    words: list[str] = field(default_factory=list)  # token labels of the text
    target: int = 0  # id of the top next token at the trained β
    predictions: dict[float, PredictionSummary] = field(default_factory=dict)
    continuations: dict[float, str] = field(default_factory=dict)  # with any leading space
    # Maps (gain, control index) to the target's probability and whether it is still the top token.
    control_results: dict[tuple[float, int], tuple[float, bool]] = field(default_factory=dict)
    control_continuations: dict[float, str] = field(default_factory=dict)  # control set 0

    @classmethod
    def from_scope(cls, model: Transformer, scope: str, layer: int = 0, head: int = 0) -> Sweep:
        """Create an empty sweep. Control sets are sampled before any run, with seeds 0, 1, …"""
        if scope == "induction":
            scores = _get_induction_scores(model)
            selected_heads, excluded_heads = (
                [(layer, head) for layer, head in np.argwhere(scores > threshold).tolist()]
                for threshold in (ROLE_THRESHOLD, CONTROL_THRESHOLD)
            )
            seeds = range(CONTROL_SET_COUNT if selected_heads else 0)
            controls = [
                matched_heads(selected_heads, model.heads, seed, exclude=excluded_heads)
                for seed in seeds
            ]
            return cls(selected_heads, controls)
        layers = range(model.layers) if scope == "all" else [layer]
        heads = [head] if scope == "head" else range(model.heads)
        return cls(
            [(layer_index, head_index) for layer_index in layers for head_index in heads], []
        )

    def get_control_results(self, gain: float) -> list[tuple[float, bool]]:
        """Return the result of each control set at `gain`, or [] until all have run."""
        results = [self.control_results.get((gain, n)) for n in range(len(self.controls))]
        return [result for result in results if result] if all(results) else []

    def to_json_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable dict. Every gain in GAINS must have been run."""
        runs = [
            {
                "guess": asdict(self.predictions[gain]),
                "phrase": self.continuations[gain],
                "controls": self.get_control_results(gain),
                "control_phrase": self.control_continuations.get(gain),
            }
            for gain in GAINS
        ]
        fields = {name: getattr(self, name) for name in ("heads", "controls", "words", "target")}
        text = json.dumps(fields | {"runs": runs})
        return json.loads(
            text, parse_float=lambda number: float(f"{float(number):.{_SIGNIFICANT_DIGITS}g}")
        )


@lru_cache(maxsize=8)
def _get_induction_scores(model: Transformer) -> Floats:
    return probe_roles(model).scores["induction"]


@cache
def _load_recordings() -> dict[str, Any]:
    return json.loads(get_data_path("attention/guesses.json").read_bytes())


def load_recorded_sweep(prompt: str, scope: str) -> Sweep:
    """Load the sweep of LANGUAGE_MODEL on PROMPTS[prompt] over GAINS. The caller may add runs."""
    record = _load_recordings()[prompt][scope]
    heads, *controls = (
        [(layer, head) for layer, head in pairs] for pairs in (record["heads"], *record["controls"])
    )
    sweep = Sweep(heads, controls, record["words"], record["target"])
    for gain, run in zip(GAINS, record["runs"], strict=True):
        sweep.predictions[gain], sweep.continuations[gain] = (
            PredictionSummary(**run["guess"]),
            run["phrase"],
        )
        sweep.control_results |= {
            (gain, n): (p, is_top) for n, (p, is_top) in enumerate(run["controls"])
        }
        if controls:
            sweep.control_continuations[gain] = run["control_phrase"]
    return sweep


@dataclass(frozen=True)
class Task:
    """One model run at `gain`, applied to the sweep's heads or to the control set `control`."""

    gain: float
    control: int | None = None
    has_continuation: bool = False

    def is_done(self, sweep: Sweep) -> bool:
        if self.control is None:
            return self.gain in (
                sweep.continuations if self.has_continuation else sweep.predictions
            )
        if self.has_continuation:
            return self.gain in sweep.control_continuations
        return (self.gain, self.control) in sweep.control_results


def create_tasks(
    sweep: Sweep, gain: float, with_continuations: bool, with_controls: bool = True
) -> list[Task]:
    indices = range(len(sweep.controls) * with_controls)
    return [
        Task(gain, None, with_continuations),
        *(Task(gain, n, with_continuations and n == 0) for n in indices),
    ]


@dataclass
class Rerunner:
    """Reruns a model on a text, from the first changed layer if the trained run is cached."""

    load_model: Callable[[], Transformer]
    text: str
    _trained_run: TransformerRun | None = None

    def run_task(self, task: Task, sweep: Sweep) -> Iterator[float]:
        """Run `task`, add its result to `sweep`, and yield progress from 0 to 1.

        The first task of a sweep must have gain 1.
        """
        model, gain = self.load_model(), task.gain
        heads = sweep.heads if task.control is None else sweep.controls[task.control]
        # A run on a long text is large, so it is cached only if it lets a rerun skip layers.
        if min(heads, default=(1, 0))[0] == 0:
            self._trained_run = None
        elif self._trained_run is None:
            self._trained_run = yield from model.iter_run(self.text)
        beta = gain * model.trained_beta
        run = yield from model.iter_run(self.text, beta, heads=heads, reuse=self._trained_run)
        if task.control is not None:
            probabilities = gibbs_weights(model.logits(run, slice(-1, None))[0], 1.0)
            is_top = int(probabilities.argmax()) == sweep.target
            sweep.control_results[gain, task.control] = float(probabilities[sweep.target]), is_top
        elif gain not in sweep.predictions:
            _record_prediction(model, run, gain, sweep)
        if task.has_continuation:
            continuations = (
                sweep.continuations if task.control is None else sweep.control_continuations
            )
            continuations[gain] = yield from _generate_continuation(model, run)


def _record_prediction(model: Transformer, run: TransformerRun, gain: float, sweep: Sweep) -> None:
    prediction = model.prediction(run)
    probabilities = prediction.probabilities
    top_ids = np.argsort(-probabilities, kind="stable")[:CANDIDATE_COUNT]
    if gain == 1:
        sweep.words, sweep.target = Words.from_tokens(run.text).labels, int(top_ids[0])
    tokens = [model.vocabulary.spell(int(token)) for token in top_ids]
    surprisals, target_probability = (
        prediction.surprisals.tolist(),
        float(probabilities[sweep.target]),
    )
    ratios = probabilities / probabilities.max()
    partitions = [float((ratios**exponent).sum()) for exponent in GAINS]
    sweep.predictions[gain] = PredictionSummary(
        prediction.loss,
        surprisals,
        tokens,
        probabilities[top_ids].tolist(),
        target_probability,
        partitions,
    )


def _generate_continuation(model: Transformer, run: TransformerRun) -> Generator[float, None, str]:
    """Decode greedily up to the first line end, since endless blank lines often follow it."""
    for continuation in model.iter_continuation(run, MAX_CONTINUATION_TOKENS):
        end = continuation.text.find("\n", len(continuation.text) - len(continuation.text.lstrip()))
        if end >= 0:
            break
        yield 1.0
    line = continuation.text if end < 0 else continuation.text[:end]
    return " ".join(make_printable(word) for word in line.split(" "))
