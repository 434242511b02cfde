"""Parsing and validation of a model's config.json. Unsupported settings are rejected."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import checks
from ..errors import UserInputError
from .layers import Float32Array
from .tokens import MAX_TOKENS

CONFIG_FILE = "config.json"
Config = dict[str, Any]

# The supported values of each setting that affects the forward pass. The first value is the default
# in transformers.
_LLAMA_VALUES: dict[str, tuple[Any, ...]] = {
    "hidden_act": ("silu", "swish"),
    "is_causal": (True,),
    "tie_word_embeddings": (False, True),
    "attention_bias": (False, True),
    "mlp_bias": (False, True),
}
_SUPPORTED_VALUES: dict[str, dict[str, tuple[Any, ...]]] = {
    "bert": {
        "hidden_act": ("gelu", "gelu_new"),
        "position_embedding_type": ("absolute",),
        "is_decoder": (False,),
    },
    "gpt2": {
        "activation_function": ("gelu_new", "gelu"),
        "is_causal": (True,),
        "scale_attn_weights": (True,),
        "scale_attn_by_inverse_layer_idx": (False,),
        "tie_word_embeddings": (True,),
    },
    "llama": _LLAMA_VALUES,
    "qwen2": _LLAMA_VALUES,
    "qwen3": _LLAMA_VALUES,
}
# The defaults in transformers for sizes that config.json omits.
_QWEN_DEFAULTS = {
    "max_position_embeddings": 32768,
    "num_key_value_heads": 32,
    "sliding_window": 4096,
}
_DEFAULT_SIZES: dict[str, Config] = {
    "bert": {"max_position_embeddings": 512},
    "gpt2": {"n_positions": 1024},
    "llama": {"max_position_embeddings": 2048},
    "qwen2": _QWEN_DEFAULTS,
    "qwen3": _QWEN_DEFAULTS | {"head_dim": 128},
}
# By description for the error message, the settings that enable an unsupported feature.
_UNSUPPORTED_FEATURES = {
    "is quantised": ("quantization_config", "quantization"),
    "is pruned": ("pruned_heads",),
    "is a mixture of experts": ("num_experts", "num_local_experts", "n_routed_experts"),
    "caps or clips its activations": (
        "attn_logit_softcapping",
        "final_logit_softcapping",
        "clip_qkv",
    ),
    "uses chunked attention": ("attention_chunk_size", "dual_chunk_attention_config"),
    "uses bidirectional attention": ("use_bidirectional_attention",),
    "uses another position encoding": ("rope_interleaved", "rope_traditional", "alibi"),
    "has per-layer settings": ("per_layer_config", "no_rope_layers"),
    "rescales its scores": ("query_pre_attn_scalar", "attention_multiplier"),
    "rescales its layers": ("embedding_multiplier", "residual_multiplier", "scale_emb"),
    "rescales its logits": ("logits_scaling", "logit_scale"),
}
_SIZE_KEYS = ("num_hidden_layers", "num_attention_heads", "hidden_size", "max_position_embeddings")
_GPT2_SIZE_KEYS = ("n_layer", "n_head", "n_embd", "n_positions")


@dataclass(frozen=True)
class ModelShape:
    layers: int
    heads: int
    head_size: int
    causal: bool
    most_tokens: int = MAX_TOKENS  # context length

    @property
    def trained_beta(self) -> float:
        return 1 / math.sqrt(self.head_size)


def read_config(directory: Path) -> Config:
    """Read config.json from `directory`, apply defaults, and reject unsupported settings."""
    try:
        config = dict(json.loads((directory / CONFIG_FILE).read_bytes()))
    except TypeError, ValueError:
        raise UserInputError(f"the model's {CONFIG_FILE} is not a JSON object") from None
    family = checks.validate_choice(
        "the model's model_type", config.get("model_type"), _SUPPORTED_VALUES
    )
    if family == "gpt2":  # in transformers, the generic keys override GPT-2's own
        aliases = zip(_SIZE_KEYS, _GPT2_SIZE_KEYS, strict=True)
        config |= {name: config[alias] for alias, name in aliases if alias in config}
    config = _DEFAULT_SIZES[family] | config
    for description, settings in _UNSUPPORTED_FEATURES.items():
        for setting in filter(config.get, settings):
            raise _build_unsupported_error(description, setting)
    for setting, supported_values in _SUPPORTED_VALUES[family].items():
        if config.setdefault(setting, supported_values[0]) not in supported_values:
            options = " or ".join(map(repr, supported_values))
            raise UserInputError(
                f"the model's {setting} must be {options}, not {config[setting]!r}"
            )
    if _SUPPORTED_VALUES[family] is _LLAMA_VALUES:
        if "AutoModel" in str(config.get("auto_map")):
            raise _build_unsupported_error("requires custom code", "auto_map")
        _check_sliding_window(config)
        count_kv_heads(config)
        compute_rotary_frequencies(config)
    return config


def _build_unsupported_error(description: str, setting: str) -> ValueError:
    return UserInputError(
        f"the model {description} (its {CONFIG_FILE} has {setting}), which is not supported"
    )


def get_model_shape(config: Config) -> ModelShape:
    family = config["model_type"]
    names = _GPT2_SIZE_KEYS if family == "gpt2" else _SIZE_KEYS
    layers, heads, width, positions = (
        checks.validate_integer(name, config.get(name), 1) for name in names
    )
    if _SUPPORTED_VALUES[family] is _LLAMA_VALUES and config.get("head_dim") is not None:
        head_size = checks.validate_integer("head_dim", config["head_dim"], 1)
    elif width % heads:
        raise UserInputError(
            f"the model's {names[2]}, {width}, cannot be split among {heads} heads"
        )
    else:
        head_size = width // heads
    return ModelShape(layers, heads, head_size, family != "bert", min(positions, MAX_TOKENS))


def count_kv_heads(config: Config) -> int:
    """Return the number of key/value heads per layer. Each serves consecutive query heads."""
    head_count, value = get_model_shape(config).heads, config.get("num_key_value_heads")
    count = (
        head_count if value is None else checks.validate_integer("num_key_value_heads", value, 1)
    )
    if head_count % count:
        raise UserInputError(
            f"the model's num_key_value_heads, {count}, must divide its {head_count} heads"
        )
    return count


def _check_sliding_window(config: Config) -> None:
    """Reject a sliding window that is shorter than the context length."""
    shape, layer_types = get_model_shape(config), config.get("layer_types")
    if layer_types is not None:
        for layer_type in layer_types if isinstance(layer_types, list) else [layer_types]:
            checks.validate_choice(
                "the model's layer_types", layer_type, ("full_attention", "sliding_attention")
            )
        is_sliding = "sliding_attention" in layer_types
    elif config["model_type"] == "llama":
        is_sliding = True
    else:
        first_sliding_layer = checks.validate_integer(
            "max_window_layers", config.get("max_window_layers", 28)
        )
        is_sliding = bool(config.get("use_sliding_window")) and first_sliding_layer < shape.layers
    window = config.get("sliding_window") if is_sliding else None
    if window is not None and checks.validate_integer("sliding_window", window) < shape.most_tokens:
        raise _build_unsupported_error(
            f"attends to only {window} tokens at a time", "sliding_window"
        )


def compute_rotary_frequencies(config: Config) -> Float32Array:
    """Compute the rotation angle per position of each coordinate pair of a query or key.

    transformers 5 stores the settings in rope_parameters; older versions use rope_scaling and
    top-level keys. Each step is rounded to float32, as it was in training.
    """
    section_key = "rope_scaling" if config.get("rope_scaling") else "rope_parameters"
    section = config.get(section_key) or {}
    if not isinstance(section, dict) or any(isinstance(value, dict) for value in section.values()):
        raise UserInputError(
            f"the model's {section_key} must be one set of settings for all layers"
        )
    rope = {"rope_theta": 10_000} | config | section
    rope_type = section.get("rope_type", section.get("type", "default"))
    checks.validate_choice(
        f"the rope_type in the model's {section_key}", rope_type, ("default", "linear", "llama3")
    )
    for setting in ("partial_rotary_factor", "rotary_pct"):
        if rope.get(setting) not in (None, 1):
            raise _build_unsupported_error("uses partial rotary embeddings", setting)
    if (head_size := get_model_shape(config).head_size) % 2:
        raise UserInputError(f"the model's head_dim must be even, not {head_size}")

    def get_positive_number(name: str) -> float:
        return checks.validate_number(f"the model's {name}", rope.get(name), 0, exclude_low=True)

    exponents = np.arange(0, head_size, 2, dtype=np.float32) / head_size
    powers = get_positive_number("rope_theta") ** exponents.astype(np.float64)
    frequencies: Float32Array = np.reciprocal(powers.astype(np.float32))
    if rope_type == "default":
        return frequencies
    if rope_type == "linear":
        return frequencies / get_positive_number("factor")
    # Llama 3 scales only the frequencies with few periods in the original context length.
    context_key = "original_max_position_embeddings"
    rope[context_key] = config.get(
        context_key, section.get(context_key, config["max_position_embeddings"])
    )
    low, high = get_positive_number("low_freq_factor"), get_positive_number("high_freq_factor")
    if high <= low:
        raise UserInputError("the model's high_freq_factor must be above its low_freq_factor")
    blend = np.clip(
        (get_positive_number(context_key) * frequencies / (2 * math.pi) - low) / (high - low), 0, 1
    )
    return np.add(
        (1 - blend) * frequencies / get_positive_number("factor"),
        blend * frequencies,
        dtype=np.float32,
    )
