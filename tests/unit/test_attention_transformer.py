import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load, load_file, save, save_file

from gibbslab.core import Transformer, Words, gibbs_weights
from gibbslab.core.attention import checkpoint, layers
from gibbslab.core.attention.tokens import Vocabulary
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import attention as reference

EXPECTED = np.load(Path(__file__).parents[1] / "fixtures" / "transformers.npz")
ANIMAL_TEXT = str(EXPECTED["short/text"])


@pytest.fixture(scope="module")
def bert():
    return Transformer.load("sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture(scope="module")
def gpt():
    return Transformer.load("distilgpt2")


@pytest.mark.model
@pytest.mark.parametrize("text", ["short", "odd"])
@pytest.mark.parametrize(("fixture", "name"), [("bert", "all-MiniLM-L6-v2"), ("gpt", "distilgpt2")])
def test_attention_matches_transformers(request, fixture, name, text):
    run = request.getfixturevalue(fixture).run(str(EXPECTED[f"{text}/text"]))
    expected = EXPECTED[f"{name}/{text}/attention"]
    assert run.tokens == EXPECTED[f"{name}/{text}/tokens"].tolist()
    np.testing.assert_allclose(run.attention[-len(expected) :], expected, rtol=0, atol=2e-5)
    np.testing.assert_allclose(run.weights(5, 7), run.attention[5, 7], atol=1e-6)


@pytest.mark.model
@pytest.mark.parametrize(("label", "arguments"), [("trained", ()), ("one-cold-head", (0.5, 2, 5))])
def test_predictions_match_transformers(gpt, label, arguments):
    prediction = gpt.predict(ANIMAL_TEXT, *arguments)
    assert prediction.loss == pytest.approx(EXPECTED[f"{label}/loss"], abs=1e-4)
    top_probabilities = prediction.probabilities[EXPECTED[f"{label}/ids"]]
    np.testing.assert_allclose(top_probabilities, EXPECTED[f"{label}/probabilities"], atol=1e-4)


@pytest.mark.model
def test_minilm_known_values(bert):
    run = bert.run(ANIMAL_TEXT)
    it_index, animal_index = run.tokens.index("it"), run.tokens.index("animal")
    assert run.attention[3, 1, it_index, animal_index] == pytest.approx(0.68, abs=0.005)
    assert run.attention[..., [0, -1]].sum(axis=-1).mean() == pytest.approx(0.498, abs=5e-4)
    assert 1.5 < run.effective_beta().min() < 3
    assert 25 < run.effective_beta().max() < 40


@pytest.mark.model
def test_sentence_embeddings_match_published_cosines(bert):
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    means = np.array([bert.run(text).hidden_states.mean(axis=0) for text in texts])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    cosines = (means @ means.T)[np.triu_indices(3, 1)]
    np.testing.assert_allclose(cosines, [0.6660, 0.1046, 0.1411], atol=1e-4)


@pytest.mark.model
def test_trained_beta_has_lower_loss_than_scaled_betas(gpt):
    hot, trained, cold = (gpt.predict(ANIMAL_TEXT, gain / 8).loss for gain in (0.25, 1, 4))
    assert trained < min(hot, cold)


@pytest.mark.model
def test_beta_override_affects_only_its_heads_and_later_layers(gpt):
    trained, changed = (
        gpt.run(ANIMAL_TEXT).attention,
        gpt.run(ANIMAL_TEXT, math.inf, 2, 5).attention,
    )
    is_changed = np.abs(changed - trained).max(axis=(2, 3)) > 1e-6
    assert np.argwhere(is_changed[:3]).tolist() == [[2, 5]]
    assert is_changed[3:].any()
    assert set(np.unique(changed[2, 5])) == {0, 1}
    uniform = np.tri(13) / np.arange(1, 14)[:, None]
    np.testing.assert_allclose(gpt.run(ANIMAL_TEXT, 0, 4).attention[4], [uniform] * 12, atol=1e-7)


@pytest.mark.model
def test_appending_text_preserves_prefix_surprisals(gpt):
    text = " ".join([ANIMAL_TEXT] * 5)
    prefix, extended = gpt.predict(text), gpt.predict(text + " The end")
    assert (len(prefix.surprisals), len(extended.surprisals)) == (64, 66)
    np.testing.assert_allclose(extended.surprisals[:64], prefix.surprisals, atol=1e-3)
    next_id = gpt.vocabulary.tokenize_text(" The").ids[0]
    assert -math.log(prefix.probabilities[next_id]) == pytest.approx(
        extended.surprisals[64], abs=1e-3
    )


@pytest.mark.model
def test_concurrent_runs_match_serial_runs(bert):
    texts = [f"{ANIMAL_TEXT} {n}" for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for text, run in zip(texts, pool.map(bert.run, texts), strict=True):
            np.testing.assert_allclose(run.attention, bert.run(text).attention, atol=1e-6)


def test_gelu_matches_reference():
    x = np.r_[np.linspace(-12, 12, 79_996), -1e4, 1e4, -1e30, 1e30].astype(np.float32)
    actual = layers.gelu(x.reshape(80, 1000).copy(), "gelu").ravel()
    np.testing.assert_allclose(actual, reference.gelu(x), rtol=2e-7, atol=6e-7)


@pytest.mark.model
def test_accepts_max_positions_and_rejects_longer_text(bert):
    assert bert.run("a " * 510).attention.shape == (6, 12, 512, 512)
    with pytest.raises(UserInputError, match="at most 512 tokens long, and this has 513"):
        bert.run("a " * 511)
    with pytest.raises(UserInputError, match="10,000,000 characters"):
        bert.run("a " * 5_000_000)


@pytest.mark.model
def test_blank_and_empty_text(bert, gpt):
    blank = bert.run(" \u200b")
    assert Words.from_tokens(blank.text, merge=True, special=False).labels == ["[CLS]", "[SEP]"]
    with pytest.raises(UserInputError, match="at least one token"):
        gpt.run("")


@pytest.mark.model
def test_single_token_has_prediction_and_nan_loss(gpt):
    single_token, two_tokens = gpt.predict("Hello"), gpt.predict("Hello world")
    world_id = gpt.vocabulary.tokenize_text(" world").ids[0]
    assert -math.log(single_token.probabilities[world_id]) == pytest.approx(
        two_tokens.loss, abs=1e-3
    )
    assert math.isnan(single_token.loss)


@pytest.mark.model
def test_sep_token_in_text_starts_second_bert_segment(bert):
    run = bert.run(str(EXPECTED["pair/text"]))
    assert run.tokens == EXPECTED["all-MiniLM-L6-v2/pair/tokens"].tolist()
    np.testing.assert_allclose(
        run.attention, EXPECTED["all-MiniLM-L6-v2/pair/attention"], atol=2e-5
    )


@pytest.mark.model
@pytest.mark.parametrize(
    ("arguments", "parameter_name"),
    [
        ((b"bytes",), "text"),
        (("\ud800",), "text"),
        (("a", -1.0), "beta"),
        (("a", math.nan), "beta"),
        (("a", 1.0, 6), "layer"),
        (("a", 1.0, 0, 12), "head"),
        (("a", 1.0, None, 0), "head"),
    ],
)
def test_invalid_argument_error_names_parameter(bert, arguments, parameter_name):
    with pytest.raises(UserInputError, match=f"^{parameter_name} must"):
        bert.run(*arguments)


@pytest.mark.model
def test_predict_rejects_bert(bert):
    with pytest.raises(UserInputError, match="GPT-2 or Llama family"):
        bert.predict(ANIMAL_TEXT)


@pytest.mark.model
def test_wordpiece_labels(bert):
    text = bert.vocabulary.tokenize_text("The café, the 😀 unbelievably 한국")
    assert Words.from_tokens(text).labels[:8] == "[CLS] the₁ cafe , the₂ [UNK] un ·bel".split()  # noqa: SIM905
    merged = Words.from_tokens(text, merge=True, special=False)
    assert merged.labels == ["the₁", "cafe", ",", "the₂", "[UNK]", "unbelievably", "한국"]
    assert (text.unknown, text.unknown_token) == ("😀", "[UNK]")


@pytest.mark.parametrize(
    "model",
    [
        {"type": "Unigram", "unk_id": 1, "vocab": [["a", -1.0], ["<unk>", 0.0], ["[UNK]", 0.0]]},
        {"type": "WordLevel", "unk_token": "<unk>", "vocab": {"a": 0, "<unk>": 1, "[UNK]": 2}},
    ],
)
def test_unknown_token_comes_from_tokenizer_file(model, tmp_path):
    file = tmp_path / "tokenizer.json"
    settings = {"version": "1.0", "model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    file.write_text(json.dumps(settings))
    text = Vocabulary(file, 9).tokenize_text("a 😀 a")
    assert (text.unknown, text.unknown_token) == ("😀", "<unk>")


@pytest.mark.model
def test_byte_level_labels(gpt):
    text = gpt.vocabulary.tokenize_text("Café 😀\n你好 мир\u202e")
    assert Words.from_tokens(text).labels[:6] == ["C", "·af", "·é", "😀(1/2)", "😀(2/2)", "↵"]
    assert Words.from_tokens(text, merge=True).labels == [
        "Café",
        "😀",
        "↵",
        "你",
        "好",
        "мир",
        "U+202E",
    ]


@pytest.mark.model
def test_merging_sums_keys_and_averages_queries(bert):
    run = bert.run("An unbelievably thermodynamic cat")
    attention = run.weights(1, 3)
    words = Words.from_tokens(run.text, merge=True, special=False)
    token_ranges = [
        range(a, b) for a, b in zip(words.starts, [*words.starts[1:], words.stop], strict=True)
    ]
    assert len(token_ranges) == 4
    np.testing.assert_allclose(
        words.pool_attention(attention), reference.pool(attention, token_ranges)
    )
    np.testing.assert_allclose(
        Words.from_tokens(run.text, merge=True).pool_attention(attention).sum(axis=1), 1
    )
    assert [words.find_group(token) for token in (0, 1, 2, 3, 99)] == [0, 0, 1, 1, 3]


@pytest.fixture
def model_directory(tmp_path, bert):
    """A checkpoint of MiniLM's first layer with legacy names: a prefix, gamma and beta."""
    source = checkpoint.find_model("all-MiniLM-L6-v2")
    shutil.copyfile(source / "tokenizer.json", tmp_path / "tokenizer.json")
    config = json.loads((source / "config.json").read_text()) | {"num_hidden_layers": 1}
    (tmp_path / "config.json").write_text(json.dumps(config))
    tensors = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for name, value in load_file(source / "model.safetensors").items()
        if name.startswith(("embeddings.", "encoder.layer.0."))
    }
    save_file({k: v.astype(np.float16) for k, v in tensors.items()}, tmp_path / "model.safetensors")
    return tmp_path


@pytest.mark.model
def test_loads_float16_checkpoint_with_legacy_names(model_directory, bert):
    attention = Transformer.load(model_directory).run(ANIMAL_TEXT).attention
    np.testing.assert_allclose(attention, bert.run(ANIMAL_TEXT).attention[:1], atol=5e-3)


def update_tensors(directory, tensors, dtype_name=b"I8"):
    """Add or replace tensors. Label int8 ones as `dtype_name`, which NumPy need not support."""
    file = directory / "model.safetensors"
    content = save(load(file.read_bytes()) | tensors)
    header_end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:header_end].replace(b'"I8"', b'"%s"' % dtype_name)
    file.write_bytes(len(header).to_bytes(8, "little") + header + content[header_end:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype_name", "expected_dtype"),
    [(b"I8", "int8"), (b"U8", "uint8"), (b"F8_E4M3", "float8_e4m3")],
)
@pytest.mark.parametrize(
    "module_name", ["encoder.layer.0.output.dense", "embeddings.word_embeddings"]
)
def test_quantized_tensor_error_names_tensor_and_dtype(
    model_directory, module_name, dtype_name, expected_dtype
):
    name = f"bert.{module_name}.weight"
    matrix = load_file(model_directory / "model.safetensors")[name]
    update_tensors(model_directory, {name: (100 * matrix).astype(np.int8)}, dtype_name)
    with pytest.raises(UserInputError, match=f"{name} is {expected_dtype}$"):
        Transformer.load(model_directory)


@pytest.mark.model
@pytest.mark.parametrize(
    "name", ["embeddings.word_embeddings.weight_scale", "encoder.layer.0.output.dense.lora_A"]
)
def test_unsupported_tensor_error_names_tensor(model_directory, name):
    update_tensors(model_directory, {name: np.ones(1, np.float32)})
    with pytest.raises(UserInputError, match=f"holds {name}, an unsupported tensor"):
        Transformer.load(model_directory)


@pytest.mark.slow
def test_gpt2_lm_head_must_equal_embeddings(tmp_path, gpt):
    source = checkpoint.find_model("distilgpt2")
    shutil.copyfile(source / "tokenizer.json", tmp_path / "tokenizer.json")
    config = json.loads((source / "config.json").read_text()) | {"n_layer": 1}
    (tmp_path / "config.json").write_text(json.dumps(config))
    source_tensors = load_file(source / "model.safetensors")
    embeddings = source_tensors["transformer.wte.weight"][:99]
    prefixes = tuple(f"transformer.{module_name}." for module_name in ("wpe", "ln_f", "h.0"))
    tensors = {name: tensor for name, tensor in source_tensors.items() if name.startswith(prefixes)}
    save_file(
        tensors | {"wte.weight": embeddings, "lm_head.weight": embeddings},
        tmp_path / "model.safetensors",
    )
    attention = Transformer.load(tmp_path).run("a!b").attention
    np.testing.assert_allclose(attention, gpt.run("a!b").attention[:1], atol=1e-6)
    for overrides, pattern in [
        ({"lm_head.weight": -embeddings}, "holds lm_head.weight"),
        ({"wte.weight": embeddings.astype(np.int8)}, "wte.weight is int8"),
    ]:
        update_tensors(tmp_path, overrides)
        with pytest.raises(UserInputError, match=pattern):
            Transformer.load(tmp_path)


@pytest.mark.model
def test_invalid_checkpoint_error_states_cause(model_directory):
    config = json.loads((model_directory / "config.json").read_text())
    for overrides, pattern in [
        ({"model_type": "gemma2"}, "not 'gemma2'"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type must be 'absolute'"),
        ({"num_hidden_layers": 2}, "lack 'encoder.layer.1"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised .* has quantization_config"),
        ({"pruned_heads": {"0": [3]}}, "pruned .* has pruned_heads"),
        ({"hidden_size": 192}, r"shape of embeddings.* does not fit"),
        ({"num_attention_heads": 7}, "384, cannot be split among 7 heads"),
    ]:
        (model_directory / "config.json").write_text(json.dumps(config | overrides))
        with pytest.raises(UserInputError, match=pattern):
            Transformer.load(model_directory)
    (model_directory / "config.json").write_text(json.dumps(config))
    (model_directory / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserInputError, match=r"model\.safetensors must hold"):
        Transformer.load(model_directory)
    (model_directory / "tokenizer.json").unlink()
    with pytest.raises(UserInputError, match=r"lacks tokenizer\.json"):
        Transformer.load(model_directory)
    for name in (model_directory / "absent", "", None):
        with pytest.raises(UserInputError, match="model must be a directory or a name"):
            Transformer.load(name)


@pytest.mark.model
@pytest.mark.parametrize("model", ["bert", "gpt"])
def test_head_weights_match_reference_softmax(model, request):
    run = request.getfixturevalue(model).run(ANIMAL_TEXT)
    queries, keys, beta = run.queries[1, 2].astype(float), run.keys[1, 2], run.trained_beta
    expected = reference.attention_weights(queries, keys, beta, causal=model == "gpt")
    np.testing.assert_allclose(gibbs_weights(run.scores(1, 2), beta), expected, atol=1e-5)
