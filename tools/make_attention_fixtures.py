"""Record the outputs of the transformers library, for the tests of the NumPy forward pass.

    pip install torch transformers
    python tools/make_attention_fixtures.py

Use a separate environment: transformers needs an older version of tokenizers than Gibbs Lab.
Only the last layer is stored for the "odd" text, and only some layers and logits for SmolLM2.
transformers itself creates and saves the small random checkpoints in tests/fixtures/llamas/.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
import transformers

FIXTURE_PATH = Path(__file__).parents[1] / "tests" / "fixtures" / "transformers.npz"
TEXTS = {
    "short": "The animal didn't cross the street because it was too tired.",
    "odd": "Café naïve 😀 你好, мир!\n<b>unbelievably</b> [MASK]",
}
PAIR = "Where is the cat?", "The cat is on the roof."
MODELS = {
    "all-MiniLM-L6-v2": ("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel),
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModelForCausalLM),
}
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
BASE_CONFIG = {
    "vocab_size": 48,
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 96,
    "bos_token_id": 1,
    "eos_token_id": None,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
}
# Each is a model type, a dtype, and overrides of BASE_CONFIG.
LLAMA_VARIANTS = {
    "llama-sharded": ("llama", torch.bfloat16, {"rms_norm_eps": 0.01}),
    "llama-biased": (
        "llama",
        torch.float32,
        {
            "attention_bias": True,
            "mlp_bias": True,
            "num_key_value_heads": 4,
            "rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 500.0},
        },
    ),
    "llama3": (
        "llama",
        torch.float16,
        {
            "head_dim": 16,
            "num_key_value_heads": 1,
            "tie_word_embeddings": True,
            "rope_parameters": LLAMA3_ROPE
            | {"original_max_position_embeddings": 64, "rope_theta": 5e3},
        },
    ),
    "qwen2": ("qwen2", torch.bfloat16, {"tie_word_embeddings": True}),
    "qwen3": ("qwen3", torch.bfloat16, {"head_dim": 10, "attention_bias": True}),
}


@torch.inference_mode()
def record_models() -> dict[str, np.ndarray]:
    arrays = {"version": np.array(transformers.__version__)}
    for name, (repository, model_class) in MODELS.items():
        model = model_class.from_pretrained(repository, attn_implementation="eager").eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
        for label, text in TEXTS.items():
            ids = torch.tensor([tokenizer(text).input_ids])
            attention = torch.cat(model(ids, output_attentions=True).attentions).numpy()
            arrays[f"{label}/text"] = np.array(text)
            arrays[f"{name}/{label}/tokens"] = np.array(tokenizer.convert_ids_to_tokens(ids[0]))
            arrays[f"{name}/{label}/attention"] = attention if label == "short" else attention[-1:]
        if name == "distilgpt2":
            arrays |= record_predictions(model, torch.tensor([tokenizer(TEXTS["short"]).input_ids]))
        else:
            pair = model(**tokenizer(*PAIR, return_tensors="pt"), output_attentions=True)
            arrays["pair/text"] = np.array(" [SEP] ".join(PAIR))
            arrays[f"{name}/pair/tokens"] = np.array(tokenizer(*PAIR).tokens())
            arrays[f"{name}/pair/attention"] = torch.cat(pair.attentions).numpy()
    return arrays


def record_predictions(model: torch.nn.Module, ids: torch.Tensor) -> dict[str, np.ndarray]:
    """Record the trained model, then with layer 2, head 5's queries scaled by 4: β = 4/√d."""
    arrays = {}
    for label in ("trained", "one-cold-head"):
        output = model(ids, labels=ids)
        top_tokens = output.logits[0, -1].softmax(-1).topk(10)
        arrays[f"{label}/loss"] = output.loss.numpy()
        arrays[f"{label}/ids"] = top_tokens.indices.numpy()
        arrays[f"{label}/probabilities"] = top_tokens.values.numpy()
        projection = model.transformer.h[2].attn.c_attn
        projection.weight[:, 5 * 64 : 6 * 64] *= 4
        projection.bias[5 * 64 : 6 * 64] *= 4
    return arrays


def load_float32_model(source: str | Path) -> torch.nn.Module:
    return transformers.AutoModelForCausalLM.from_pretrained(
        source, attn_implementation="eager", dtype=torch.float32
    ).eval()


def generate_greedy(model: torch.nn.Module, ids: torch.Tensor) -> np.ndarray:
    return model.generate(ids, do_sample=False, max_new_tokens=8)[0, ids.shape[1] :].numpy()


@torch.inference_mode()
def record_smollm2() -> dict[str, np.ndarray]:
    """Record in float64, because float32 rounding changes this model's logits by 1e-4."""
    model, arrays = load_float32_model(SMOLLM2).double(), {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    for label, text in TEXTS.items():
        ids = torch.tensor([tokenizer(text).input_ids])
        output = model(ids, output_attentions=True)
        layers = output.attentions[1::4] if label == "short" else output.attentions[-1:]
        arrays[f"smol/{label}/ids"] = ids[0].numpy()
        arrays[f"smol/{label}/attention"] = torch.cat(layers).float().numpy()
        arrays[f"smol/{label}/logits"] = output.logits[0, :, ::200].float().numpy()
        arrays[f"smol/{label}/continuation"] = generate_greedy(model, ids)
    return arrays


@torch.no_grad()
def record_llama(name: str, model_type: str, dtype: torch.dtype, overrides: dict) -> None:
    """Record a random checkpoint, then with β = 0 in layer 0, head 1 and layer 1, head 2."""
    directory = FIXTURE_PATH.parent / "llamas" / name
    shutil.rmtree(directory, ignore_errors=True)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **BASE_CONFIG | overrides)
    random_model = transformers.AutoModelForCausalLM.from_config(config)
    for (
        parameter_name,
        parameter,
    ) in random_model.named_parameters():  # initially, biases are 0 and gains are 1
        parameter.normal_(float("norm" in parameter_name), 0.3)
    random_model.to(dtype).save_pretrained(
        directory, max_shard_size="8KB" if "shard" in name else "1GB"
    )
    (directory / "generation_config.json").unlink()
    word_model = {"type": "WordLevel", "unk_token": "w0", "vocab": {f"w{n}": n for n in range(44)}}
    tokenizer = {
        "version": "1.0",
        "model": word_model,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
    }
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))

    model, ids = load_float32_model(directory), torch.randint(44, (1, 70))
    output = model(ids, output_attentions=True)
    arrays = {
        "ids": ids[0].numpy(),
        "attention": torch.cat(output.attentions)[:, :, 4::13].numpy(),
        "logits": output.logits[0].numpy(),
        "continuation": generate_greedy(model, ids),
    }
    for layer, head in ((0, 1), (1, 2)):  # a query of 0 gives every key the same score
        attention = model.model.layers[layer].self_attn
        for parameter in attention.q_proj.parameters():
            parameter[head * attention.head_dim : (head + 1) * attention.head_dim] = 0
    arrays["hot_logits"] = model(ids).logits[0, -1].numpy()
    arrays["hot_continuation"] = generate_greedy(model, ids)
    np.savez_compressed(directory / "expected.npz", **arrays)


if __name__ == "__main__":
    np.savez_compressed(FIXTURE_PATH, **record_models(), **record_smollm2())
    for name, variant in LLAMA_VARIANTS.items():
        record_llama(name, *variant)
