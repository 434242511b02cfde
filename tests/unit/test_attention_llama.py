"""Tests of the Llama family against transformers, and of run storage, reuse and continuation."""

import gc
import json
import math
import shutil
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

from gibbslab.core import Transformer, head_spread
from gibbslab.core.attention import checkpoint, layers, network
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import attention as reference

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED, TINY_CHECKPOINTS = np.load(FIXTURES / "transformers.npz"), FIXTURES / "llamas"
CHECKPOINT_NAMES = ["llama-sharded", "llama-biased", "llama3", "qwen2", "qwen3"]
IDS = list(range(2, 30))


@pytest.fixture(scope="module")
def smollm2():
    return Transformer.load("SmolLM2-135M")


@pytest.fixture(scope="module")
def tiny_model():
    return Transformer.load(TINY_CHECKPOINTS / "qwen3")


def copy_checkpoint(tmp_path, name, overrides, removed_keys=()):
    directory = shutil.copytree(TINY_CHECKPOINTS / name, tmp_path / name)
    config = json.loads((directory / "config.json").read_text()) | overrides
    filtered_config = {key: value for key, value in config.items() if key not in removed_keys}
    (directory / "config.json").write_text(json.dumps(filtered_config))
    return directory


def assert_matches_fixture(directory):
    model, expected = Transformer.load(directory), np.load(directory / "expected.npz")
    run = model.run(expected["ids"])
    assert_allclose(run.attention[:, :, 4::13], expected["attention"], rtol=0, atol=2e-5)
    assert_allclose(model.logits(run), expected["logits"], rtol=0, atol=1e-4)
    return model, run, expected


@pytest.mark.parametrize("name", CHECKPOINT_NAMES)
def test_random_checkpoints_match_transformers(name):
    model, run, expected = assert_matches_fixture(TINY_CHECKPOINTS / name)
    assert model.continuation(run).ids == expected["continuation"].tolist()
    hot_run = model.run(expected["ids"], 0, heads=[(0, 1), (1, 2)])
    assert_allclose(model.logits(hot_run)[-1], expected["hot_logits"], rtol=0, atol=1e-4)
    assert model.continuation(hot_run).ids == expected["hot_continuation"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("text", ["short", "odd"])
def test_smollm2_matches_transformers(smollm2, text):
    run = smollm2.run(str(EXPECTED[f"{text}/text"]))
    assert run.text.ids == EXPECTED[f"smol/{text}/ids"].tolist()
    attention = run.attention[1::4] if text == "short" else run.attention[-1:]
    assert_allclose(attention, EXPECTED[f"smol/{text}/attention"], rtol=0, atol=1e-4)
    errors = np.abs(smollm2.logits(run)[:, ::200] - EXPECTED[f"smol/{text}/logits"])
    assert errors[1:].max() < 1e-4
    assert errors[0].max() < 5e-4  # rounding moves token 0's logits by 1.5e-4, also in torch
    assert smollm2.continuation(run).ids == EXPECTED[f"smol/{text}/continuation"].tolist()


@pytest.mark.model
def test_smollm2_has_known_induction_and_previous_token_heads(smollm2):
    token_ids = np.random.default_rng(0).choice(smollm2.vocabulary.regular_ids, 40).tolist()
    attention = np.asarray(smollm2.run([smollm2.start_id, *token_ids, *token_ids]).attention)
    repeat_indices = np.arange(41, 81)
    for offset, head in ((39, (18, 6)), (1, (16, 0))):
        scores = attention[:, :, repeat_indices, repeat_indices - offset].mean(axis=-1)
        assert np.unravel_index(scores.argmax(), scores.shape) == head
        assert scores.max() > 0.88


@pytest.mark.slow
def test_1024_token_run_does_not_allocate_dense_attention(smollm2):
    tracemalloc.start()
    try:
        run = smollm2.run(" cat" * 1024)
        assert run.attention[29, 8, 1023].sum() == pytest.approx(1)
        assert run.visible_key_counts[29, 8, 1023] == 1024
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 250e6  # dense attention would take 1,132 MB, and repeated keys 94 MB more
    with pytest.raises(UserInputError, match="at most 1,024 tokens long, and this has 1,025"):
        smollm2.run(" cat" * 1025)


@pytest.mark.parametrize(
    ("name", "type_key"), [("llama3", "rope_type"), ("llama-biased", "type"), ("qwen2", "type")]
)
def test_accepts_legacy_rope_config_keys(tmp_path, name, type_key):
    rope = json.loads((TINY_CHECKPOINTS / name / "config.json").read_text())["rope_parameters"]
    theta, rope[type_key] = rope.pop("rope_theta"), rope.pop("rope_type")
    legacy_settings = {
        "rope_theta": theta,
        "rope_scaling": None if rope[type_key] == "default" else rope,
    }
    assert_matches_fixture(
        copy_checkpoint(
            tmp_path, name, legacy_settings, removed_keys=["rope_parameters", "layer_types"]
        )
    )


SLIDING_WINDOW = {"use_sliding_window": True, "sliding_window": 95, "layer_types": None}


@pytest.mark.parametrize(
    "overrides",
    [
        SLIDING_WINDOW | {"max_window_layers": 0, "sliding_window": 96},
        SLIDING_WINDOW | {"max_window_layers": 0, "use_sliding_window": False},
        SLIDING_WINDOW | {"max_window_layers": 2},
        {"partial_rotary_factor": 1.0, "rope_interleaved": False, "pretraining_tp": 2},
    ],
)
def test_accepts_config_options_without_effect(tmp_path, overrides):
    assert_matches_fixture(copy_checkpoint(tmp_path, "qwen2", overrides))


@pytest.mark.parametrize(
    ("overrides", "pattern"),
    [
        ({"model_type": "qwen3_moe"}, "model_type .* not 'qwen3_moe'"),
        ({"model_type": ["llama"]}, "model_type"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "rope_scaling .* not 'dynamic'"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope_parameters .* not 'yarn'"),
        ({"rope_parameters": {"full_attention": {"rope_theta": 9}}}, "rope_parameters must be one"),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 8}}, "low_freq_factor"),
        ({"rope_parameters": {"rope_theta": "big"}}, "rope_theta"),
        ({"partial_rotary_factor": 0.5}, "has partial_rotary_factor"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "has partial_rotary_factor"),
        ({"rope_interleaved": True}, "has rope_interleaved"),
        (SLIDING_WINDOW | {"max_window_layers": 1}, "only 95 tokens .* has sliding_window"),
        (
            SLIDING_WINDOW | {"layer_types": ["full_attention", "sliding_attention"]},
            "has sliding_window",
        ),
        ({"layer_types": ["linear_attention"] * 2}, "layer_types .* not 'linear_attention'"),
        ({"attn_logit_softcapping": 50.0}, "has attn_logit_softcapping"),
        ({"num_local_experts": 8}, "experts .* has num_local_experts"),
        ({"per_layer_config": {"1": {"rms_norm_eps": 1}}}, "has per_layer_config"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "has auto_map"),
        ({"is_causal": False}, "is_causal must be True"),
        ({"hidden_act": "relu"}, "hidden_act must be 'silu'"),
        ({"num_key_value_heads": 3}, "num_key_value_heads, 3, must divide"),
        ({"num_key_value_heads": 4}, "shape of layers.0.self_attn.k_proj.weight"),
        ({"head_dim": 5}, "head_dim must be even"),
        ({"rms_norm_eps": None}, "rms_norm_eps"),
        ({"attention_bias": False}, "holds layers.0.self_attn.k_proj.bias"),
        ({"model_type": "llama"}, "holds layers.0.self_attn.k_norm.weight"),
        ({"tie_word_embeddings": True}, "lm_head.weight, which differs"),
    ],
)
def test_unsupported_config_error_names_option(tmp_path, overrides, pattern):
    with pytest.raises(UserInputError, match=pattern):
        Transformer.load(copy_checkpoint(tmp_path, "qwen3", overrides))


def test_untied_model_requires_lm_head_weight(tmp_path):
    with pytest.raises(UserInputError, match=r"lack 'lm_head\.weight'"):
        Transformer.load(copy_checkpoint(tmp_path, "qwen2", {"tie_word_embeddings": False}))


def test_rejects_invalid_shards_and_index(tmp_path):
    directory = copy_checkpoint(tmp_path, "llama-sharded", {})
    first_shard, second_shard, *_ = checkpoint.list_weight_files(directory)
    second_shard.write_bytes(first_shard.read_bytes())
    with pytest.raises(UserInputError, match=r"hold .* twice"):
        Transformer.load(directory)
    second_shard.write_bytes(first_shard.read_bytes()[:-1])
    with pytest.raises(UserInputError, match=f"{second_shard.name} .* truncated"):
        Transformer.load(directory)
    second_shard.unlink()
    with pytest.raises(UserInputError, match=f"lacks {second_shard.name}"):
        Transformer.load(directory)
    for index_text in ("", "[]", '{"weight_map": {}}', '{"weight_map": {"a": "../a.safetensors"}}'):
        (directory / checkpoint.INDEX_FILE).write_text(index_text)
        with pytest.raises(UserInputError, match="files in its own directory"):
            Transformer.load(directory)


def test_rejects_non_finite_weights(tmp_path):
    directory = copy_checkpoint(tmp_path, "llama3", {})
    tensors = {k: v.copy() for k, v in load_file(directory / "model.safetensors").items()}
    tensors["model.layers.0.mlp.up_proj.weight"][0, 0] = np.nan
    save_file(tensors, directory / "model.safetensors")
    with pytest.raises(UserInputError, match="finite"):
        Transformer.load(directory).run(IDS)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("in_browser", [True, False])
def test_tiled_attention_matches_reference(monkeypatch, causal, in_browser):
    monkeypatch.setattr(layers, "IN_BROWSER", in_browser)
    monkeypatch.setattr(network, "_MAX_TILE_SCORES", 40_000)  # tiles of 2 and 1 key/value groups
    q, k, v = np.random.default_rng(0).standard_normal((3, 6, 150, 8), np.float32)
    betas = np.array([0, 0.3, 0.3, 2, 1, 1])
    expected = reference.attend(q, k[:3], v[:3], betas, causal)
    assert_allclose(network.compute_attention(q, k[:3], v[:3], betas, causal), expected, atol=1e-5)
    assert_allclose(
        network.compute_attention(q[:, 80:], k[:3], v[:3], betas, causal), expected[80:], atol=1e-5
    )


def test_rotary_embedding_matches_reference():
    x = np.random.default_rng(0).standard_normal((5, 1, 6), np.float32)
    frequencies = np.array([1, 0.25, 0.01], np.float32)
    expected = [reference.rotated(row[0], 7 + t, frequencies) for t, row in enumerate(x)]
    assert_allclose(layers.RotaryEmbedding(frequencies, 12)(x, 7)[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "index",
    [
        *(1, -1, (1, 3), (0, -1, 2, 1), (1, slice(1, 4)), (0, 1, slice(None), [0, 2]), (..., 0)),
        *((slice(None), 2), (1, [3, 0]), (0, slice(None), [1, 2]), ([1, 0], [2, 3]), slice(0)),
    ],
    ids=str,
)
def test_lazy_keys_and_attention_index_like_dense_arrays(tiny_model, index):
    run = tiny_model.run(IDS)
    keys = run.activations.keys.repeat(2, axis=1)
    assert_array_equal(run.keys[index], keys[index], strict=True)
    dense = np.array([run.weights(layer) for layer in range(2)], np.float32)
    assert_allclose(run.attention[index], dense[index], atol=1e-6, strict=True)


def test_lazy_attention_supports_array_operations(tiny_model):
    run = tiny_model.run(IDS)
    dense = np.asarray(run.attention)
    assert_array_equal(run.attention.mean(axis=1), dense.mean(axis=1))
    assert_array_equal(2 * run.attention, 2 * dense)
    assert_array_equal(head_spread(run.attention, True), head_spread(dense, True))
    lengths = [np.linalg.norm(x, axis=-1).mean(axis=-1) for x in (run.queries, run.keys)]
    assert_allclose(run.effective_beta(1.0), lengths[0] * lengths[1], rtol=1e-5)
    with pytest.raises(IndexError):
        run.attention[0, 4]


@pytest.mark.model
@pytest.mark.parametrize("name", ["SmolLM2-135M", "all-MiniLM-L6-v2"])
def test_rerun_starts_at_first_changed_layer(name, smollm2, monkeypatch):
    model = smollm2 if name.startswith("Smol") else Transformer.load(name)
    text, heads, computed_layers = "The cat sat.", [(5, 0), (4, 2)], []
    trained_run, full_run = model.run(text), model.run(text, math.inf, heads=heads)
    original_inputs, run_layer = trained_run.activations.inputs.copy(), network.Network.run_layer
    monkeypatch.setattr(
        network.Network,
        "run_layer",
        lambda *args: computed_layers.append(args[1]) or run_layer(*args),
    )
    reused_run = model.run(text, math.inf, heads=heads, reuse=trained_run)
    assert computed_layers == list(range(4, model.layers))
    for attribute in ("hidden_states", "queries", "keys", "values", "attention"):
        assert_array_equal(getattr(reused_run, attribute), getattr(full_run, attribute))
    assert_array_equal(trained_run.activations.inputs, original_inputs)
    assert_array_equal(model.run(text, reuse=reused_run).hidden_states, trained_run.hidden_states)
    assert model.run(text, reuse=trained_run) is trained_run


def test_model_holds_no_reference_to_run(tiny_model):
    run = tiny_model.run(IDS)
    tiny_model.continuation(run), tiny_model.predict(IDS, 0, 1, reuse=run)
    references = [
        weakref.ref(item) for item in (run, run.hidden_states, run.text, run.activations.inputs)
    ]
    del run
    gc.collect()
    assert [item() for item in references] == [None] * 4


@pytest.mark.slow
def test_zero_beta_in_induction_heads_disables_copying():
    model = Transformer.load("distilgpt2")
    text = "The password is purple walrus. I repeat, the password is purple"
    trained_run = model.run(text)
    continuation = model.continuation(trained_run, 3)
    assert (continuation.text, round(continuation.probabilities[0], 2)) == (" walrus.", 0.56)
    hot_run = model.run(text, 0, heads=[(3, 10), (3, 2), (4, 6), (4, 9)], reuse=trained_run)
    assert model.prediction(hot_run).probabilities[continuation.ids[0]] < 0.001
    cached = model.continuation(warm_run := model.run(text, 0.06, reuse=hot_run), 4)
    uncached = model.predict(warm_run.text.ids + cached.ids, 0.06)
    assert_allclose(cached.probabilities, np.exp(-uncached.surprisals[-4:]), atol=1e-4)


def test_continuation_stops_at_eos_or_max_positions(tiny_model, tmp_path):
    unbounded = tiny_model.continuation(tiny_model.run(IDS))
    assert (len(unbounded.ids), unbounded.has_ended) == (8, False)
    eos_model = Transformer.load(
        copy_checkpoint(tmp_path, "qwen3", {"eos_token_id": [99, unbounded.ids[0]]})
    )
    terminated = eos_model.continuation(eos_model.run(IDS))
    assert (terminated.ids, terminated.text, terminated.has_ended) == (unbounded.ids[:1], "", True)
    assert len(tiny_model.continuation(tiny_model.run([5] * 95)).ids) == 2
    assert tiny_model.vocabulary.spell(47) == ""  # an embedding row that has no token


@pytest.mark.model
def test_token_ids_and_text_tokenize_identically(smollm2):
    tokenized = smollm2.vocabulary.tokenize_text("Café 😀 12")
    assert smollm2.vocabulary.tokenize_text(np.array(tokenized.ids)) == tokenized
    assert smollm2.start_id not in smollm2.vocabulary.regular_ids


@pytest.mark.model
def test_invalid_argument_error_names_parameter(tiny_model, smollm2):
    for parameter_name, call in [
        ("a token's id", lambda: tiny_model.run([44])),
        ("a token's id", lambda: tiny_model.run([-1])),
        ("a token's id", lambda: tiny_model.run([1.5])),
        ("text", lambda: tiny_model.run([])),
        ("text", lambda: tiny_model.run([1] * 97)),
        ("text", lambda: tiny_model.run(np.ones((1, 3), int))),
        ("heads", lambda: tiny_model.run(IDS, 0, heads=(0, 1))),
        ("heads", lambda: tiny_model.run(IDS, 0, 1, heads=[(0, 1)])),
        ("head", lambda: tiny_model.run(IDS, 0, heads=[(0, 4)])),
        ("reuse", lambda: tiny_model.run(IDS, reuse=tiny_model.run([1]))),
        ("reuse", lambda: tiny_model.run(IDS, reuse=smollm2.run(IDS))),
        ("run", lambda: tiny_model.continuation("w1")),
        ("count", lambda: tiny_model.continuation(tiny_model.run(IDS), 0)),
    ]:
        with pytest.raises(UserInputError, match=f"^{parameter_name} must"):
            call()
