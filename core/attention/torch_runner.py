"""Reruns of a transformers model on fixed prompts, from the first layer that changes."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from ..errors import UserInputError
from .head_selection import Head
from .input_arrays import PYTHON_LIMITS, convert_tensor
from .layers import Float32Array
from .prompt_runner import split_batches
from .torch_hook import AttentionCall, HookedModel


class TorchRunner:
    """Has the interface of `PromptRunner`. It is not thread-safe."""

    def __init__(self, model: Any, prompts: Sequence[Any], tokenizer: Any) -> None:
        self._model, self._tokenizer = HookedModel(model), tokenizer
        module = self._model.module
        if module.config.is_encoder_decoder or module.main_input_name != "input_ids":
            raise UserInputError(
                f"model must be one stack of layers that reads text, and {self._model.name} is not"
            )
        self.vocabulary_size = module.get_input_embeddings().weight.shape[0]
        self.prompt_ids = [self._encode_prompt(prompt) for prompt in prompts]
        self._batches = split_batches(self.prompt_ids)
        self._last_positions: Any = None  # if set, the output layer gets only these
        self._first_layer, self._block_outputs = 0, list[Any]()
        self._outputs_by_batch: dict[range, list[Any]] = {}
        self._block_count = 0
        self._inspect_model()

    def encode_fragment(self, text: str) -> list[int]:
        return self._get_tokenizer()(text, add_special_tokens=False)["input_ids"]

    def iter_logits(
        self, heads: Sequence[Head], beta_ratio: float, token_ids: list[list[int]] | None
    ) -> Iterator[Float32Array]:
        """Yield each prompt's logits, as `PromptRunner.iter_logits` does."""
        for batch in self._batches:
            lengths = [len(self.prompt_ids[index]) for index in batch]
            self._last_positions = torch.tensor(lengths) - 1 if token_ids else None
            if not heads:
                self._outputs_by_batch[batch] = []
            self._block_outputs = self._outputs_by_batch[batch]
            self._first_layer = min(heads)[0] if heads and self._block_count else 0
            observer = partial(
                _reweigh_heads, heads, beta_ratio, itertools.count(self._first_layer)
            )
            logits = self._model.run_forward(self._pad_prompts(batch), observer).logits
            for index, length, rows in zip(batch, lengths, logits, strict=True):
                if token_ids:
                    rows = rows[0, token_ids[index]]
                yield convert_tensor("logits", (rows[:length] if rows.ndim == 2 else rows).float())

    def _get_tokenizer(self) -> Any:
        if self._tokenizer is None:
            self._tokenizer = self._model.load_preprocessor("AutoTokenizer", "tokenizer")
        return self._tokenizer

    def _encode_prompt(self, prompt: Any) -> list[int]:
        ids = self._get_tokenizer()(prompt)["input_ids"] if isinstance(prompt, str) else prompt
        if not isinstance(ids, list | tuple) or not all(
            isinstance(token_id, int) and 0 <= token_id < self.vocabulary_size for token_id in ids
        ):
            raise UserInputError("each of the prompts must be a string or a list of token ids")
        self._model.validate_length(len(ids), PYTHON_LIMITS.token_count)
        return list(ids)

    def _pad_prompts(self, batch: range) -> dict[str, Any]:
        """Pad on the right, so that no position changes."""
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
        prompts = [torch.tensor(self.prompt_ids[index]) for index in batch]
        config = self._model.module.config
        if config.pad_token_id is None:  # a classifier finds each prompt's end by this id
            config.pad_token_id = next(
                i for i in itertools.count() if not any(i in ids for ids in self.prompt_ids)
            )
        return {
            "input_ids": pad(prompts, padding_value=config.pad_token_id),
            "attention_mask": pad([torch.ones_like(ids) for ids in prompts]),
        }

    def _inspect_model(self) -> None:
        """Find the model's shape, and wrap its blocks so that unchanged ones are skipped."""
        module, calls = self._model.module, list[AttentionCall]()

        def record_call(call: AttentionCall, output: Any, weights: Any) -> None:
            self._model.validate_call(call, weights)
            calls.append(call)

        inputs = self._pad_prompts(range(1))
        expected = getattr(self._model.run_forward(inputs, record_call), "logits", None)
        if expected is None:
            raise UserInputError(
                f"{self._model.name} has no logits; load it with a task head, "
                "such as with AutoModelForCausalLM"
            )
        if len({call.queries.shape[1] for call in calls}) > 1:
            raise self._model.create_refusal("its layers have different numbers of heads")
        self.shape = len(calls), calls[0].queries.shape[1]
        output_layer = module.get_output_embeddings()
        self.is_causal = output_layer is not None and all(
            getattr(call.module, "is_causal", False) for call in calls
        )
        if self.is_causal:
            output_layer.register_forward_pre_hook(self._select_last_positions)
        blocks = _find_blocks(module, calls)
        for layer, block in enumerate(blocks):
            block.forward = partial(self._run_block, layer, block.forward)
        if blocks and self._is_skipping_exact(inputs, expected):
            self._block_count = len(blocks)

    def _is_skipping_exact(self, inputs: dict[str, Any], expected: Any) -> bool:
        """Return False if a block passes on anything besides its output, such as shared keys."""
        self._model.run_forward(inputs, lambda *_: None)
        self._first_layer = self.shape[0] - 1
        try:
            return torch.allclose(
                self._model.run_forward(inputs, lambda *_: None).logits, expected, atol=1e-4
            )
        except LookupError, TypeError, AttributeError, RuntimeError:
            return False

    def _run_block(self, layer: int, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if layer < self._first_layer:
            return self._block_outputs[layer]
        output = forward(*args, **kwargs)
        if layer == len(self._block_outputs):
            self._block_outputs.append(output)
        return output

    def _select_last_positions(self, module: Any, arguments: tuple[Any, ...]) -> Any:
        if self._last_positions is None:
            return None
        return arguments[0][torch.arange(len(arguments[0])), self._last_positions][:, None]


def _find_blocks(model: Any, calls: list[AttentionCall]) -> list[Any]:
    """Return the list of modules whose items hold the attention layers in order, or []."""
    for module in model.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == len(calls):
            pairs = zip(module, calls, strict=True)
            if len(set(module)) == len(calls) and all(c.module in b.modules() for b, c in pairs):
                return list(module)
    return []


def _reweigh_heads(
    heads: Sequence[Head],
    beta_ratio: float,
    layers: Iterator[int],
    call: AttentionCall,
    output: Any,
    weights: Any,
) -> None:
    layer = next(layers)
    if indices := [head for head_layer, head in heads if head_layer == layer]:
        values = call.values[:, call.get_kv_indices(indices)]
        attended = call.compute_weights(indices, beta_ratio).to(values.dtype) @ values
        output[:, :, indices] = attended.transpose(1, 2)
