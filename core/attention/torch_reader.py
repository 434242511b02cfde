"""The attention scores of a transformers model on one input."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..errors import UserInputError
from .heads import AttentionHeads
from .input_arrays import PYTHON_LIMITS, build_labels, convert_tensor
from .layers import Float32Array
from .lazy_array import LazyHeadArray, expand_kv_heads
from .scores import AttentionLogits, AttentionScores, HeadIndex, Rows
from .tokens import TokenizedText, decode_pieces
from .torch_hook import AttentionCall, HookedModel

_MAX_GENERATED_TOKENS = 32


@dataclass(frozen=True, eq=False)
class _TorchHeads(AttentionHeads):
    def _compute_scores(self, index: HeadIndex, rows: Rows) -> Float32Array:
        """Use the model's own matrix product: another one rounds large scores differently."""
        queries, keys = (
            torch.tensor(self.queries[index][..., rows, :].copy()),
            torch.tensor(self.keys[index]),
        )
        return (queries @ keys.mT).numpy()


class TorchReader:
    """Runs a transformers model on a text, an image or ready inputs. Thread-safe."""

    def __init__(self, model: Any, tokenizer: Any = None) -> None:
        self.model, self._tokenizer = HookedModel(model), tokenizer

    def get_tokenizer(self) -> Any:
        if self._tokenizer is None:
            self._tokenizer = self.model.load_preprocessor("AutoTokenizer", "tokenizer")
        return self._tokenizer

    def encode_text(self, text: str) -> dict[str, Any]:
        if self.model.module.main_input_name != "input_ids":
            raise UserInputError(f"{self.model.name} reads no text, so pass image= or inputs=")
        return dict(self.get_tokenizer()(text, return_tensors="pt"))

    def encode_image(self, pixels: NDArray[np.uint8]) -> dict[str, Any]:
        if self.model.module.main_input_name != "pixel_values":
            raise UserInputError(f"{self.model.name} reads no image, so pass text= or inputs=")
        processor = self.model.load_preprocessor("AutoImageProcessor", "inputs")
        return dict(processor(pixels, return_tensors="pt", input_data_format="channels_last"))

    def convert_inputs(self, inputs: Any) -> dict[str, Any]:
        """Return `inputs`, a processor's output or one tensor, as keywords of a batch of one."""
        main_name = self.model.module.main_input_name
        named = dict(inputs) if isinstance(inputs, Mapping) else {main_name: inputs}
        for name, value in named.items():
            if isinstance(value, list | np.ndarray) or torch.is_tensor(value):
                tensor = torch.as_tensor(value)
                is_unbatched = tensor.ndim == (3 if name == "pixel_values" else 1)
                named[name] = tensor[None] if is_unbatched else tensor
                if len(named[name]) > 1:
                    raise UserInputError(
                        f"inputs holds a batch of {len(tensor)}; select one, as in "
                        "{name: tensor[:1] for name, tensor in inputs.items()}"
                    )
        return named

    def read_parts(self, inputs: dict[str, Any], target: str = "") -> dict[str, AttentionScores]:
        """Return the heads by part: "self", or else "encoder", "decoder" and "cross"."""
        model, calls = self.model, list[AttentionCall]()
        is_encoder_decoder = model.module.config.is_encoder_decoder
        if "input_ids" in inputs:
            model.validate_length(inputs["input_ids"].shape[-1], PYTHON_LIMITS.token_count)
        if is_encoder_decoder and "decoder_input_ids" not in inputs:
            inputs = inputs | {"decoder_input_ids": self._create_decoder_ids(inputs, target)}
            inputs.pop("labels", None)
        elif target:
            raise UserInputError("target is only for a decoder that has no decoder_input_ids")

        def record_call(call: AttentionCall, output: Any, weights: Any) -> None:
            model.validate_call(call, weights)
            calls.append(call)

        # A language model's head would compute logits that nothing reads.
        head = model.module.get_output_embeddings()
        if head is not None and not hasattr(head, "is_truncated") and not is_encoder_decoder:
            head.is_truncated = head.register_forward_pre_hook(lambda _, x: x[0][:, :1])
        model.run_forward({name: v for name, v in inputs.items() if name != "labels"}, record_call)
        text = self._label_tokens(inputs.get("input_ids"), calls[0].keys.shape[2])
        if not is_encoder_decoder:
            return {"self": self._build_heads(calls, text)}
        encoder_modules = set(model.module.get_encoder().modules())
        encoder_calls = [call for call in calls if call.module in encoder_modules]
        decoder_calls = calls[len(encoder_calls) :]  # each layer has self-attention, then cross
        decoder_text = self._label_tokens(
            inputs["decoder_input_ids"], decoder_calls[0].keys.shape[2]
        )
        return {
            "encoder": self._build_heads(encoder_calls, text),
            "decoder": self._build_heads(decoder_calls[::2], decoder_text),
            "cross": self._build_heads(decoder_calls[1::2], text, decoder_text),
        }

    def _create_decoder_ids(self, inputs: dict[str, Any], target: str) -> Any:
        """Return the start token and the target or, without one, the model's own greedy output."""
        module = self.model.module
        if target or "labels" in inputs:
            ids = self.get_tokenizer()(text_target=target)["input_ids"] if target else None
            ids = ids or [token_id for token_id in inputs["labels"][0].tolist() if token_id >= 0]
            self.model.validate_length(len(ids), PYTHON_LIMITS.token_count)
            return torch.tensor([[module.config.decoder_start_token_id, *ids[:-1]]])
        if not module.can_generate():
            raise UserInputError(
                f"{self.model.name} cannot generate its decoder's text, so pass target="
            )
        on_device = {name: value.to(module.device) for name, value in inputs.items()}
        options = {"max_new_tokens": _MAX_GENERATED_TOKENS, "do_sample": False, "num_beams": 1}
        return module.generate(**on_device, **options)[:, :-1]

    def _label_tokens(self, token_ids: Any, count: int) -> TokenizedText:
        if token_ids is None or token_ids.shape[-1] != count:
            return build_labels("tokens", None, count, "keys")
        ids = token_ids[0].tolist()
        try:
            tokenizer = self.get_tokenizer()
        except UserInputError:
            return build_labels("tokens", ids, count, "keys")
        tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a processor wraps one
        pieces = decode_pieces(partial(tokenizer.decode, clean_up_tokenization_spaces=False), ids)
        is_framed = count > 2 and {ids[0], ids[-1]} <= set(tokenizer.all_special_ids)
        return TokenizedText(ids, tokenizer.convert_ids_to_tokens(ids), pieces, is_framed)

    def _build_heads(
        self,
        calls: list[AttentionCall],
        text: TokenizedText,
        query_text: TokenizedText | None = None,
    ) -> AttentionScores:
        _, head_count, query_count, width = calls[0].queries.shape
        shape = len(calls), head_count, query_count, calls[0].keys.shape[2]
        shapes = {(call.queries.shape, call.keys.shape, call.values.shape) for call in calls}
        if len(shapes) > 1 or len(calls[0].queries) > 1:
            raise self.model.create_refusal(
                "its layers differ in shape (if it has several towers, pass one of them)"
            )
        if message := PYTHON_LIMITS.find_violation(*shape[:2], max(shape[2:]), 0):
            raise UserInputError(message)
        mask = _stack_masks(calls, shape)
        if not all(call.is_dot_product for call in calls):
            logits = LazyHeadArray(shape, partial(_compute_logits, calls))
            return AttentionLogits(text, logits, mask=mask, query_text=query_text)
        queries, keys, values = (
            np.stack([convert_tensor(part, getattr(call, part)[0].float()) for call in calls])
            for part in ("queries", "keys", "values")
        )
        # Any scaling other than 1/√d moves into the queries, so the trained β is 1/√d.
        queries *= np.array([call.scaling * width**0.5 for call in calls], np.float32)[
            :, None, None, None
        ]
        head_keys, head_values = (expand_kv_heads(head_count, x) for x in (keys, values))
        return _TorchHeads(
            text, queries, head_keys, head_values, False, mask=mask, query_text=query_text
        )


def _compute_logits(calls: list[AttentionCall], layer: int, head: int | slice) -> Float32Array:
    logits = calls[layer].compute_logits(head if isinstance(head, slice) else [head])[0]
    return convert_tensor("logits", logits if isinstance(head, slice) else logits[0])


def _stack_masks(calls: list[AttentionCall], shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """Return one mask per layer, or a single one if they are equal, or None if none hides a key."""
    masks = [
        np.True_ if call.additive_mask is None else convert_tensor("mask", call.mask[0])
        for call in calls
    ]
    if all(mask.all() for mask in masks):
        return None
    if all(np.array_equal(mask, masks[0]) for mask in masks):
        masks = masks[:1]
    return np.stack(np.broadcast_arrays(*masks, np.empty((1, *shape[2:]), bool))[:-1])
