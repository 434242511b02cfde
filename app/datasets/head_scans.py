"""The recorded scan of gpt2's heads on indirect-object identification.

The task is that of Wang et al. (2022). `tools/make_attention_examples.py` writes the recording.
"""

import json
import math
from functools import cache
from typing import Any

from gibbslab.assets import get_data_path
from gibbslab.core import LogitDifference
from gibbslab.core.attention.head_ablation import HeadExperiment, Intervention, create_intervention

IOI_MODEL, IOI_FILE = "gpt2", "attention/ioi.json"
_TEMPLATES = (
    "When {} and {} went to the store, {} gave a drink to",
    "After {} and {} left the lab, {} handed a magnet to",
)
_NAME_PAIRS = (("Mary", "John"), ("Tom", "Anna"), ("Paul", "Laura"), ("Sarah", "David"))
_CASES = [
    (template.format(*order, subject), f" {target}", f" {subject}")
    for template in _TEMPLATES
    for target, subject in _NAME_PAIRS
    for order in ((target, subject), (subject, target))
]
IOI_PROMPTS, _TARGETS, _SUBJECTS = map(list, zip(*_CASES, strict=True))
IOI_METRIC = LogitDifference(_TARGETS, _SUBJECTS)


def create_ioi_experiment(model: Any) -> HeadExperiment:
    return HeadExperiment(model, IOI_PROMPTS, IOI_METRIC)


@cache
def load_ioi_recording() -> dict[Intervention, float]:
    rows = json.loads(get_data_path(IOI_FILE).read_bytes())
    return {
        create_intervention(map(tuple, heads), float(ratio)): value for heads, ratio, value in rows
    }


def serialize_results(results: dict[Intervention, float]) -> str:
    rows = [
        [heads, "inf" if ratio == math.inf else ratio, round(value, 5)]
        for (heads, ratio), value in results.items()
    ]
    return json.dumps(rows, separators=(",", ":")) + "\n"
