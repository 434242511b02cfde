"""Access to the attention layers of a transformers model. Importing this module imports torch."""

import copy
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.masking_utils import eager_mask

from .._runtime.threads import yield_control
from ..errors import UserInputError
from .hub import clamp_timeouts

_IMPLEMENTATION = "gibbslab"
_MAX_MEAN_DISTANCE = {torch.float16: 0.01, torch.bfloat16: 0.03}  # 10⁻⁴ in wider types


@dataclass(frozen=True)
class AttentionCall:
    """The arguments of one attention layer. Vectors have the shape (batch, heads, tokens, d)."""

    module: Any
    queries: Any
    keys: Any
    values: Any
    additive_mask: Any
    options: Mapping[str, Any]

    @property
    def scaling(self) -> float:
        return self.options.get("scaling") or self.queries.shape[-1] ** -0.5

    @property
    def is_dot_product(self) -> bool:
        return all(self.options.get(name) is None for name in ("position_bias", "softcap"))

    @property
    def mask(self) -> Any:
        """True where a query may attend, of shape (batch, 1 or heads, queries, keys), or None."""
        if self.additive_mask is None:
            return None
        return self.additive_mask > torch.finfo(self.additive_mask.dtype).min / 2

    def get_kv_indices(self, heads: Any) -> Any:
        head_count = self.queries.shape[1]
        return (torch.arange(head_count) // (head_count // self.keys.shape[1]))[heads]

    def compute_logits(self, heads: Any = slice(None)) -> Any:
        """Return the unmasked softmax input of `heads`, a slice or a list, in float32."""
        keys = self.keys[:, self.get_kv_indices(heads)].float()
        logits = self.queries[:, heads].float() @ keys.transpose(-1, -2) * self.scaling
        if cap := self.options.get("softcap"):
            logits = cap * torch.tanh(logits / cap)
        bias = self.options.get("position_bias")
        return logits if bias is None else logits + bias[:, heads]

    def compute_weights(self, heads: Any = slice(None), beta_ratio: float = 1.0) -> Any:
        """Return the weights of `heads` at `beta_ratio` times the trained β."""
        logits, mask = self.compute_logits(heads), self.mask
        if mask is None:
            mask = torch.ones((), dtype=torch.bool, device=logits.device)
        elif mask.shape[1] > 1:
            mask = mask[:, heads]
        gaps = logits - logits.masked_fill(~mask, -torch.inf).amax(-1, keepdim=True)
        # At β = ∞ the largest logit gives 0·∞, which must be 0.
        scaled = torch.where(gaps == 0, 0, beta_ratio * gaps).masked_fill(~mask, -torch.inf)
        return scaled.softmax(-1).nan_to_num(0)

    def is_reproduced(self, own_weights: Any) -> bool:
        """Return whether `compute_weights` agrees with the weights that the model computed."""
        if own_weights is None or own_weights.shape[-1] != self.keys.shape[2]:
            return False
        weights = self.compute_weights()
        distances = (weights - own_weights).abs().sum(-1)[weights.any(-1)] / 2
        return bool(distances.mean() < _MAX_MEAN_DISTANCE.get(self.queries.dtype, 1e-4))


# It gets a call, its output (batch, tokens, heads, d), which it may change, and its weights.
type Observer = Callable[[AttentionCall, Any, Any], None]
_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class _MissingEagerFunctionError(Exception):
    pass


def _run_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> Any:
    """Run the model's own eager attention, and pass its arguments to the current observer."""
    run_eager = getattr(sys.modules[type(module).__module__], "eager_attention_forward", None)
    if run_eager is None:
        raise _MissingEagerFunctionError
    yield_control()
    output, weights = run_eager(module, query, key, value, attention_mask, **options)
    if observer := _observer.get():
        observer(AttentionCall(module, query, key, value, attention_mask, options), output, weights)
    return output, weights


transformers.AttentionInterface.register(_IMPLEMENTATION, _run_attention)
transformers.AttentionMaskInterface.register(_IMPLEMENTATION, eager_mask)


class HookedModel:
    """A copy of a model's modules that shares its tensors, so the original is never modified."""

    def __init__(self, model: Any) -> None:
        self.name = type(model).__name__
        if not isinstance(model, transformers.PreTrainedModel):
            raise self.create_refusal("it is not a model of the transformers library")
        shared_tensors = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
        for module in model.modules():  # a hook's state, such as saved activations, is the user's
            for hook in (*module._forward_hooks.values(), *module._forward_pre_hooks.values()):
                shared_tensors[id(hook)] = hook
            tensors = (value for value in vars(module).values() if torch.is_tensor(value))
            shared_tensors |= {id(tensor): tensor for tensor in tensors}
        self.module = copy.deepcopy(model, shared_tensors).eval()
        self.module.set_attn_implementation(_IMPLEMENTATION)

    def create_refusal(self, reason: str) -> UserInputError:
        return UserInputError(
            f"{self.name} cannot be hooked: {reason}. To see its attention, run it yourself and "
            "pass the weights as attentions=, such as those of output_attentions=True."
        )

    def validate_call(self, call: AttentionCall, own_weights: Any) -> None:
        if not call.is_reproduced(own_weights):
            raise self.create_refusal("its weights are not a softmax of q·k and a position bias")

    def run_forward(self, inputs: Mapping[str, Any], observer: Observer) -> Any:
        """Call the model, and call `observer` in each of its attention layers."""
        parameter, call_count = next(self.module.parameters()), 0

        def count_call(call: AttentionCall, output: Any, weights: Any) -> None:
            nonlocal call_count
            call_count += 1
            observer(call, output, weights)

        arguments = {
            name: value.to(parameter.device) if torch.is_tensor(value) else value
            for name, value in inputs.items()
        }
        if hasattr(self.module.config, "use_cache"):
            arguments["use_cache"] = False
        token = _observer.set(count_call)
        try:
            with torch.no_grad():
                output = self.module(**arguments)
        except _MissingEagerFunctionError:
            call_count = 0
        finally:
            _observer.reset(token)
        if not call_count:
            raise self.create_refusal("it does not use transformers' AttentionInterface")
        return output

    def load_preprocessor(self, kind: str, keyword: str) -> Any:
        """Load the model's own preprocessor with the class `kind`, such as "AutoTokenizer"."""
        clamp_timeouts()
        try:
            if name := self.module.name_or_path:
                return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False)
        except OSError, ValueError, ImportError:
            pass
        raise UserInputError(f"{self.name} has no {kind} that can be loaded, so pass {keyword}=")

    def validate_length(self, token_count: int, limit: int) -> None:
        positions = getattr(self.module.config, "max_position_embeddings", None) or limit
        # RoBERTa's positions start after its padding index.
        embeddings = getattr(self.module.base_model, "embeddings", None)
        limit = min(limit, positions - (getattr(embeddings, "padding_idx", -1) + 1))
        if not 1 <= token_count <= limit:
            raise UserInputError(
                f"text must be 1 to {limit:,} tokens long for {self.name}, not {token_count:,}"
            )


def load_pretrained(name: str) -> Any:
    """Load a checkpoint in float32 with its own task head. It never runs a repository's code."""
    clamp_timeouts()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    class_name = (config.architectures or ["AutoModel"])[0]
    model_class = getattr(transformers, class_name, transformers.AutoModel)
    return model_class.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
