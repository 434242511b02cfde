"""A scan of gpt2's heads, compared with a plain loop of hooks over transformers."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers

from gibbslab.app.datasets.head_scans import IOI_METRIC, IOI_PROMPTS
from gibbslab.core import Transformer, ablate_heads

from .harness import Comparison

MODEL = "openai-community/gpt2"


@torch.inference_mode()
def scan_with_hooks(model: Any, tokenizer: Any) -> np.ndarray:
    """Run all prompts as one batch for each head, with a hook that zeroes the head's queries."""
    tokenizer.pad_token = tokenizer.eos_token
    batch = tokenizer(IOI_PROMPTS, return_tensors="pt", padding=True)
    rows, ends = torch.arange(len(IOI_PROMPTS)), batch.attention_mask.sum(1) - 1
    correct, incorrect = (
        [tokenizer.encode(name)[0] for name in names]
        for names in (IOI_METRIC.correct, IOI_METRIC.incorrect)
    )
    values = np.empty((model.config.n_layer, model.config.n_head))
    width = model.config.n_embd // model.config.n_head
    for layer, head in np.ndindex(values.shape):

        def zero_queries(_module: Any, _inputs: Any, output: Any, head: int = head) -> None:
            output[..., head * width : (head + 1) * width] = 0

        with model.transformer.h[layer].attn.c_attn.register_forward_hook(zero_queries):
            logits = model(**batch, use_cache=False).logits[rows, ends]
        values[layer, head] = (logits[rows, correct] - logits[rows, incorrect]).mean()
    return values


def run(quick: bool) -> Iterator[Comparison]:
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    if quick:
        model.transformer.h, model.config.n_layer = model.transformer.h[:1], 1
    start = time.perf_counter()
    expected = scan_with_hooks(model, tokenizer)
    peer_seconds = time.perf_counter() - start
    models = {"a torch model": model} | ({} if quick else {"Transformer": Transformer.load(MODEL)})
    for name, scanned_model in models.items():
        start = time.perf_counter()
        ablation = ablate_heads(scanned_model, IOI_PROMPTS, IOI_METRIC, progress=False)
        seconds = time.perf_counter() - start
        np.testing.assert_allclose(ablation.values, expected, atol=1e-3)
        title = f"gpt2's {expected.size} heads over {len(IOI_PROMPTS)} prompts, with {name}"
        yield Comparison(title, seconds, peer_seconds, "s", "a loop of hooks", 2)
