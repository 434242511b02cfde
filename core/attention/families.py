"""Loaders that map BERT, GPT-2 and Llama-family checkpoints to a `Network`."""

from pathlib import Path

import numpy as np

from .. import checks
from ..errors import UserInputError
from .config import (
    Config,
    ModelShape,
    compute_rotary_frequencies,
    count_kv_heads,
    get_model_shape,
    read_config,
)
from .layers import FeedForward, GatedFeedForward, LayerNorm, Linear, RMSNorm, RotaryEmbedding
from .network import Block, Network
from .weights import EmbeddingTable, WeightLoader


def read_network(directory: Path) -> Network:
    config = read_config(directory)
    loader = {"bert": _load_bert, "gpt2": _load_gpt2}.get(config["model_type"], _load_llama)
    return loader(directory, config, get_model_shape(config))


def _get_epsilon(config: Config, name: str, default: float) -> float:
    return checks.validate_number(f"the model's {name}", config.get(name, default), 0)


def _get_token_ids(config: Config, name: str) -> tuple[int, ...]:
    value = config.get(name)
    return tuple(n for n in (value if isinstance(value, list) else [value]) if isinstance(n, int))


def _get_start_id(config: Config) -> int | None:
    """Return the BOS token id, falling back to the EOS token id."""
    return next(
        iter(_get_token_ids(config, "bos_token_id") + _get_token_ids(config, "eos_token_id")), None
    )


def _load_lm_head(
    weights: WeightLoader, embeddings: EmbeddingTable, is_tied: bool
) -> EmbeddingTable:
    """Return the output embeddings. A tied checkpoint may store a duplicate of `embeddings`."""
    if not is_tied:
        return weights.pop_embedding("lm_head.weight", embeddings.width, embeddings.row_count)
    if "lm_head.weight" in weights and not embeddings.is_equal(
        weights.pop_embedding("lm_head.weight", -1)
    ):
        raise UserInputError(
            "the model holds lm_head.weight, which differs from its token embeddings "
            "although tie_word_embeddings is on"
        )
    return embeddings


def _load_bert(directory: Path, config: Config, shape: ModelShape) -> Network:
    prefixes = [f"encoder.layer.{layer}" for layer in range(shape.layers)]
    weights = WeightLoader(directory, ["embeddings.", *(f"{prefix}." for prefix in prefixes)])
    pop_tensor, width = weights.pop_tensor, shape.heads * shape.head_size

    def load_linear(*names: str, inputs: int = width, outputs: int = width) -> Linear:
        weight = weights.pop_concatenated({f"{name}.weight": (outputs, inputs) for name in names})
        return Linear(
            weight.T, weights.pop_concatenated({f"{name}.bias": (outputs,) for name in names})
        )

    def load_norm(name: str) -> LayerNorm:
        gain, bias = (pop_tensor(f"{name}.LayerNorm.{part}", width) for part in ("weight", "bias"))
        return LayerNorm(gain, bias, _get_epsilon(config, "layer_norm_eps", 1e-12))

    def load_block(prefix: str) -> Block:
        return Block(
            load_linear(*(f"{prefix}.attention.self.{part}" for part in ("query", "key", "value"))),
            load_linear(f"{prefix}.attention.output.dense"),
            load_norm(f"{prefix}.attention.output"),
            FeedForward(
                load_linear(f"{prefix}.intermediate.dense", outputs=-1),
                load_linear(f"{prefix}.output.dense", inputs=-1),
                config["hidden_act"],
            ),
            load_norm(f"{prefix}.output"),
        )

    position_count = config["max_position_embeddings"]
    network = Network(
        shape,
        shape.heads,
        weights.pop_embedding("embeddings.word_embeddings.weight", width),
        load_norm("embeddings"),
        [load_block(prefix) for prefix in prefixes],
        position_embeddings=pop_tensor(
            "embeddings.position_embeddings.weight", position_count, width
        ),
        segment_embeddings=pop_tensor("embeddings.token_type_embeddings.weight", -1, width),
    )
    weights.check_all_consumed()
    return network


def _load_gpt2(directory: Path, config: Config, shape: ModelShape) -> Network:
    prefixes = [f"h.{layer}" for layer in range(shape.layers)]
    weights = WeightLoader(
        directory, [f"{prefix}." for prefix in ("wte", "wpe", "ln_f", "lm_head", *prefixes)]
    )
    pop_tensor, width = weights.pop_tensor, shape.heads * shape.head_size

    def load_linear(name: str, inputs: int = width, outputs: int = width) -> Linear:
        return Linear(
            pop_tensor(f"{name}.weight", inputs, outputs), pop_tensor(f"{name}.bias", outputs)
        )

    def load_norm(name: str) -> LayerNorm:
        gain, bias = (pop_tensor(f"{name}.{part}", width) for part in ("weight", "bias"))
        return LayerNorm(gain, bias, _get_epsilon(config, "layer_norm_epsilon", 1e-5))

    def load_block(prefix: str) -> Block:
        return Block(
            load_linear(f"{prefix}.attn.c_attn", outputs=3 * width),
            load_linear(f"{prefix}.attn.c_proj"),
            load_norm(f"{prefix}.ln_1"),
            FeedForward(
                load_linear(f"{prefix}.mlp.c_fc", outputs=-1),
                load_linear(f"{prefix}.mlp.c_proj", inputs=-1),
                config["activation_function"],
            ),
            load_norm(f"{prefix}.ln_2"),
        )

    embeddings = weights.pop_embedding("wte.weight", width)
    network = Network(
        shape,
        shape.heads,
        embeddings,
        load_norm("ln_f"),
        [load_block(prefix) for prefix in prefixes],
        position_embeddings=pop_tensor("wpe.weight", config["n_positions"], width),
        lm_head=_load_lm_head(weights, embeddings, is_tied=True),
        start_id=_get_start_id(config),
        end_ids=_get_token_ids(config, "eos_token_id"),
    )
    weights.check_all_consumed()
    return network


def _load_llama(directory: Path, config: Config, shape: ModelShape) -> Network:
    """Load Llama, Qwen2 (adds query, key and value biases) or Qwen3 (adds query–key norm)."""
    prefixes = [f"layers.{layer}" for layer in range(shape.layers)]
    weights = WeightLoader(
        directory, [f"{prefix}." for prefix in ("embed_tokens", "norm", "lm_head", *prefixes)]
    )
    family, width, head_size = config["model_type"], config["hidden_size"], shape.head_size
    mlp_width = checks.validate_integer("intermediate_size", config.get("intermediate_size"), 1)
    head_counts = {"q": shape.heads, "k": count_kv_heads(config), "v": count_kv_heads(config)}
    epsilon = _get_epsilon(config, "rms_norm_eps", 1e-6)
    has_attention_bias = family != "qwen2" and config["attention_bias"]
    has_mlp_bias = family == "llama" and config["mlp_bias"]

    def load_linear(outputs: dict[str, int], inputs: int, has_bias: bool) -> Linear:
        weight = weights.pop_concatenated(
            {f"{name}_proj.weight": (n, inputs) for name, n in outputs.items()}
        )
        bias_shapes: dict[str, tuple[int, ...]] = {
            f"{k}_proj.bias": (n,) for k, n in outputs.items()
        }
        # BLAS multiplies a short text faster if the matrix is not a transposed view.
        return Linear(
            np.ascontiguousarray(weight.T),
            weights.pop_concatenated(bias_shapes) if has_bias else None,
        )

    def load_norm(name: str) -> RMSNorm:
        return RMSNorm(weights.pop_tensor(f"{name}.weight", width), epsilon)

    def load_qk_norm(prefix: str) -> RMSNorm:
        gains = [
            weights.pop_tensor(f"{prefix}.self_attn.{part}_norm.weight", head_size) for part in "qk"
        ]
        return RMSNorm(np.repeat(gains, [head_counts["q"], head_counts["k"]], axis=0), epsilon)

    def load_block(prefix: str) -> Block:
        output_sizes = {
            f"{prefix}.self_attn.{part}": count * head_size for part, count in head_counts.items()
        }
        return Block(
            load_linear(output_sizes, width, family == "qwen2" or has_attention_bias),
            load_linear(
                {f"{prefix}.self_attn.o": width}, shape.heads * head_size, has_attention_bias
            ),
            load_norm(f"{prefix}.input_layernorm"),
            GatedFeedForward(
                load_linear({f"{prefix}.mlp.gate": mlp_width}, width, has_mlp_bias),
                load_linear({f"{prefix}.mlp.up": mlp_width}, width, has_mlp_bias),
                load_linear({f"{prefix}.mlp.down": width}, mlp_width, has_mlp_bias),
            ),
            load_norm(f"{prefix}.post_attention_layernorm"),
            load_qk_norm(prefix) if family == "qwen3" else None,
        )

    embeddings = weights.pop_embedding("embed_tokens.weight", width)
    network = Network(
        shape,
        head_counts["k"],
        embeddings,
        load_norm("norm"),
        [load_block(prefix) for prefix in prefixes],
        rotary_embedding=RotaryEmbedding(compute_rotary_frequencies(config), shape.most_tokens),
        lm_head=_load_lm_head(weights, embeddings, config["tie_word_embeddings"]),
        start_id=_get_start_id(config),
        end_ids=_get_token_ids(config, "eos_token_id"),
    )
    weights.check_all_consumed()
    return network
