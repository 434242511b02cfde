"""The NumPy forward pass, compared with transformers on torch.

transformers needs an older version of tokenizers, so it runs in the interpreter that
GIBBSLAB_PEER_PYTHON names.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import psutil

from gibbslab.app.datasets import examples, models

from .harness import Comparison

MODEL, LLAMA_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M"
TEXT = f"{examples.TEXTS['passage']} {examples.TEXTS['bank']} {examples.TEXTS['keys']} The end"
PEER = "transformers with torch"

# Both use float32. torch always stores every head's weights, while Gibbs Lab computes them on
# demand: for all layers, or for the one layer that a view displays.
NUMPY_SCRIPT = """
from gibbslab.core import Transformer
model = Transformer.load(MODEL)
ids = model.vocabulary.tokenize_text(TEXT).ids
def run_attention(count, uses_all_layers):
    attention = model.run((ids * 9)[:count]).attention
    return list(attention) if uses_all_layers else [attention[-1]]
"""
TORCH_SCRIPT = """
import torch, transformers
model = transformers.AutoModel.from_pretrained(
    MODEL, attn_implementation="eager", dtype=torch.float32, local_files_only=True
)
ids = transformers.AutoTokenizer.from_pretrained(MODEL, local_files_only=True)(TEXT).input_ids
@torch.inference_mode()
def run_attention(count, uses_all_layers):
    tokens = torch.tensor([(ids * 9)[:count]])
    return model(tokens, output_attentions=True, use_cache=False).attentions
"""
REQUEST_LOOP = """
first = run_attention(128, True)
print(first[0].shape[-1], flush=True)
import statistics, sys, timeit
for line in sys.stdin:
    count, uses_all_layers, repeats = map(int, line.split())
    seconds = timeit.repeat(lambda: run_attention(count, uses_all_layers), number=1, repeat=repeats)
    print(statistics.median(seconds), flush=True)
"""


@dataclass(frozen=True)
class ForwardPass:
    token_count: int
    uses_all_layers: bool  # compute the weights of all layers, instead of one
    repeats: int
    target: float | None


@dataclass
class Worker:
    """One implementation in its own process, isolated from the other's libraries and threads."""

    process: subprocess.Popen
    cold_seconds: float
    megabytes: float

    @classmethod
    def start_process(
        cls, python: str, script: str, model: str, thread_count: int, stack: ExitStack
    ) -> Worker:
        thread_limits = {
            f"{pool}_NUM_THREADS": str(thread_count) for pool in ("OMP", "MKL", "OPENBLAS")
        }
        start = time.perf_counter()
        process = subprocess.Popen(
            [python, "-c", f"MODEL, TEXT = {model!r}, {TEXT!r}{script}{REQUEST_LOOP}"],
            env=os.environ | thread_limits | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(process)
        if (token_count := process.stdout.readline().strip()) != "128":
            raise RuntimeError(f"expected the worker to report 128 tokens, got {token_count!r}")
        seconds = time.perf_counter() - start
        return cls(process, seconds, psutil.Process(process.pid).memory_info().rss / 1e6)

    def measure_warm_ms(self, case: ForwardPass, quick: bool) -> float:
        repeats = min(case.repeats, 2) if quick else case.repeats
        print(
            case.token_count,
            int(case.uses_all_layers),
            repeats,
            file=self.process.stdin,
            flush=True,
        )
        return 1e3 * float(self.process.stdout.readline())


def compare_forward_passes(
    label: str,
    model: str,
    passes: list[ForwardPass],
    startup_target: float,
    memory_target: float,
    quick: bool,
) -> Iterator[Comparison]:
    models.download_model(model)
    implementations = [
        (sys.executable, NUMPY_SCRIPT),
        (os.environ["GIBBSLAB_PEER_PYTHON"], TORCH_SCRIPT),
    ]
    cold_seconds, megabytes = ([], []), ([], [])
    for thread_count in sorted({1, psutil.cpu_count(logical=False) or 1})[: 1 if quick else None]:
        warm_times = {case: ([], []) for case in passes}
        for _ in range(1 if quick else 3):
            for index, program in enumerate(implementations):
                with ExitStack() as stack:
                    worker = Worker.start_process(*program, model, thread_count, stack)
                    cold_seconds[index].append(worker.cold_seconds)
                    megabytes[index].append(worker.megabytes)
                    for case, times in warm_times.items():
                        times[index].append(worker.measure_warm_ms(case, quick))
        for case, times in warm_times.items():
            name = (
                f"{label}, {case.token_count:,} tokens: a warm forward pass on {thread_count} "
                f"core{'s' * (thread_count > 1)}, with "
                f"{'every' if case.uses_all_layers else 'one'} layer's weights"
            )
            yield Comparison(name, *map(statistics.median, times), "ms", PEER, case.target)
    name = f"{label}, 128 tokens: from a cold process to attention"
    yield Comparison(name, *map(statistics.median, cold_seconds), "s", PEER, startup_target)
    yield Comparison(
        f"{label}: resident memory by then", *map(max, megabytes), "MB", PEER, memory_target
    )


def run(quick: bool) -> Iterator[Comparison]:
    yield from compare_forward_passes(
        "MiniLM", MODEL, [ForwardPass(128, True, 25, 1 / 1.5)], 2, 2, quick
    )
    passes = [
        ForwardPass(32, False, 15, 1),
        ForwardPass(256, False, 5, 1),
        ForwardPass(256, True, 5, None),
    ]
    yield from compare_forward_passes(
        "SmolLM2", LLAMA_MODEL, [*passes, ForwardPass(1024, False, 1, None)], 3, 1, quick
    )
