"""A metric of a model's output, measured while the β of some heads changes."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import checks
from .._runtime.threads import yield_control
from ..checks import Floats
from ..errors import UserInputError
from .head_selection import Head, sample_control_sets
from .metrics import bind_metric
from .models import load_model
from .prompt_runner import PromptRunner
from .transformer import Transformer

BETA_RATIOS = (0.0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0, 4.0, 16.0, math.inf)
CONTROL_SET_COUNT = 5

type Intervention = tuple[tuple[Head, ...], float]  # sorted heads, and their β / trained β
type Progress = bool | Callable[[float], None]
BASELINE: Intervention = (), 1.0


def create_intervention(heads: Iterable[Head], beta_ratio: float) -> Intervention:
    """Return the canonical form, which is BASELINE if nothing changes."""
    unique_heads = tuple(sorted(set(heads)))
    return (unique_heads, beta_ratio) if unique_heads and beta_ratio != 1 else BASELINE


class HeadExperiment:
    """A model, prompts and a metric, with every result measured so far. Thread-safe."""

    def __init__(self, model: Any, prompts: Any, metric: Any, tokenizer: Any = None) -> None:
        prompts = prompts.tolist() if hasattr(prompts, "tolist") else prompts
        prompts = [prompts] if isinstance(prompts, str) else prompts
        if not isinstance(prompts, list | tuple) or not prompts:
            raise UserInputError("prompts must be a string, or a non-empty list of strings")
        model = load_model(model, needs_torch=tokenizer is not None)
        if isinstance(model, Transformer):
            self._runner: Any = PromptRunner(model, prompts)
        else:
            from .torch_runner import TorchRunner

            self._runner = TorchRunner(model, prompts, tokenizer)
        self._metric, self._lock = bind_metric(metric, self._runner), threading.Lock()
        self.shape: tuple[int, int] = self._runner.shape
        self.metric_name, self.prompt_count = self._metric.name, len(prompts)
        self.results: dict[Intervention, float] = {}
        self.measure_metric(BASELINE)  # the runner stores this run's activations

    def measure_metric(self, intervention: Intervention) -> float:
        """Return the metric's mean over the prompts."""
        while not self._lock.acquire(timeout=0.02):
            yield_control(is_idle=True)
        try:
            if intervention not in self.results:
                logits = self._runner.iter_logits(*intervention, self._metric.token_ids)
                values = [self._metric.compute(index, x) for index, x in enumerate(logits)]
                self.results[intervention] = float(np.mean(values))
            return self.results[intervention]
        finally:
            self._lock.release()

    def measure_all(self, interventions: Sequence[Intervention], progress: Progress) -> Floats:
        from tqdm import tqdm

        values = []
        for intervention in tqdm(interventions, "Rerunning", disable=progress is not True):
            values.append(self.measure_metric(intervention))
            if callable(progress):
                progress(len(values) / len(interventions))
        return np.array(values)


@dataclass(frozen=True, eq=False)
class HeadSweep:
    """A metric against β in one set of heads, and in random sets of as many other heads.

    Attributes
    ----------
    head_sets : list of list of (int, int)
        The selected (layer, head) pairs, followed by each random set.
    beta_ratios : ndarray, shape (ratios,)
        β / trained β.
    values : ndarray, shape (sets, ratios)
        The metric. Row 0 is that of the selected heads.
    """

    head_sets: list[list[Head]]
    beta_ratios: Floats
    values: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each set and ratio.

        Returns
        -------
        pandas.DataFrame
            Columns set ("selected", "random 1", …), heads, beta_ratio and value.
        """
        import pandas as pd

        rows = [
            (f"random {index}" if index else "selected", tuple(heads), ratio, value)
            for index, heads in enumerate(self.head_sets)
            for ratio, value in zip(self.beta_ratios, self.values[index], strict=True)
        ]
        return pd.DataFrame(rows, columns=["set", "heads", "beta_ratio", "value"])


@dataclass(frozen=True, eq=False)
class HeadAblation:
    """The result of `ablate_heads`. `gibbslab.show` displays it.

    Attributes
    ----------
    baseline : float
        The metric of the model as trained.
    values : ndarray, shape (layers, heads)
        The metric with that one head changed.
    beta_ratio : float
        β / trained β in the changed head.
    """

    baseline: float
    values: Floats
    beta_ratio: float
    experiment: HeadExperiment = field(repr=False)

    def to_dataframe(self) -> Any:
        """Return a row for each head.

        Returns
        -------
        pandas.DataFrame
            Columns layer, head, value and change, which is value − `baseline`.
        """
        import pandas as pd

        layers, heads = np.indices(self.values.shape).reshape(2, -1)
        values = self.values.ravel()
        return pd.DataFrame(
            {"layer": layers, "head": heads, "value": values, "change": values - self.baseline}
        )

    def sweep_heads(
        self,
        heads: Iterable[Head],
        beta_ratios: Sequence[float] = BETA_RATIOS,
        *,
        control_count: int = CONTROL_SET_COUNT,
        progress: Progress = True,
    ) -> HeadSweep:
        """Measure the metric while β changes in all of `heads` together, and in random sets.

        Parameters
        ----------
        heads : iterable of (int, int)
            (layer, head) pairs.
        beta_ratios : sequence of float
            Values of β / trained β, each from 0 to ∞.
        control_count : int
            Number of random sets. Set i has seed i, and as many other heads in each layer as
            `heads` has there, as far as the layer allows.
        progress : bool or callable
            As in `ablate_heads`.

        Returns
        -------
        HeadSweep
        """
        control_count = checks.validate_integer("control_count", control_count, 0, 1000)
        head_sets = sample_control_sets(heads, self.experiment.shape, control_count)
        ratios = [_validate_ratio(ratio) for ratio in np.atleast_1d(beta_ratios).tolist()]
        interventions = [create_intervention(s, ratio) for s in head_sets for ratio in ratios]
        values = self.experiment.measure_all(interventions, progress)
        return HeadSweep(head_sets, np.array(ratios), values.reshape(len(head_sets), -1))


def ablate_heads(
    model: Any,
    prompts: str | Sequence[Any],
    metric: Any,
    *,
    tokenizer: Any = None,
    beta_ratio: float = 0.0,
    progress: Progress = True,
) -> HeadAblation:
    """Change the β of each head in turn, and measure a metric. The model is not modified.

    Parameters
    ----------
    model : transformers model, Transformer, str or path-like
        A model with logits. A string is a directory or a name on Hugging Face.
    prompts : str or sequence
        Texts, or lists of token ids: at most 50,000 tokens in total.
    metric : LogitDifference, "loss" or callable
        It is averaged over the prompts. "loss" is a prompt's mean −ln p per token. A function gets
        one prompt's logits, an ndarray of shape (tokens, vocabulary size) or, from a classifier,
        (classes,), and returns a number.
    tokenizer : transformers tokenizer, optional
        Defaults to the one that was published with the model.
    beta_ratio : float
        β / trained β in the changed head, from 0 (equal weights) to ∞ (one winner).
    progress : bool or callable
        True prints a progress bar. A function gets the completed fraction after each run.

    Returns
    -------
    HeadAblation
    """
    beta_ratio = _validate_ratio(beta_ratio)
    experiment = HeadExperiment(model, prompts, metric, tokenizer)
    interventions = [
        create_intervention([head], beta_ratio) for head in np.ndindex(experiment.shape)
    ]
    values = experiment.measure_all(interventions, progress).reshape(experiment.shape)
    return HeadAblation(experiment.results[BASELINE], values, beta_ratio, experiment)


def _validate_ratio(beta_ratio: float) -> float:
    return checks.validate_number("beta_ratio", beta_ratio, 0, allow_infinite=True)
