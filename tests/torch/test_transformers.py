"""Models of the transformers library. `make test-torch` runs these in their own environment."""

import copy
import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import gibbslab
from gibbslab.core import (
    AttentionHeads,
    LogitDifference,
    Transformer,
    UserInputError,
    ablate_heads,
    heads_from_weights,
    read_attention,
)

ROOT = Path(__file__).parents[2]
SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
TEXT_SIZES = SIZES | {"vocab_size": 50, "intermediate_size": 40, "initializer_range": 0.3}
IMAGE_SIZES = SIZES | {"image_size": 32, "patch_size": 8, "initializer_range": 0.3}
SPECIAL_IDS = {"bos_token_id": 0, "eos_token_id": 0}
FAMILIES = {
    "gpt2": (
        "GPT2LMHeadModel",
        TEXT_SIZES | SPECIAL_IDS | {"scale_attn_by_inverse_layer_idx": True},
    ),
    "llama": ("LlamaForCausalLM", TEXT_SIZES | {"num_key_value_heads": 2}),
    "gemma2": (
        "Gemma2ForCausalLM",
        TEXT_SIZES | {"num_key_value_heads": 2, "sliding_window": 3, "attn_logit_softcapping": 2.0},
    ),
    "bert": ("BertForSequenceClassification", TEXT_SIZES),
    "roberta": ("RobertaForMaskedLM", TEXT_SIZES),
    "t5": (
        "T5ForConditionalGeneration",
        {
            "vocab_size": 50,
            "d_model": 32,
            "d_kv": 8,
            "d_ff": 40,
            "num_layers": 3,
            "num_heads": 4,
            "num_decoder_layers": 2,
            "decoder_start_token_id": 0,
        },
    ),
    "vit": ("ViTModel", IMAGE_SIZES | {"intermediate_size": 40}),
    "dinov2": ("Dinov2Model", IMAGE_SIZES),
    "mpnet": ("MPNetModel", TEXT_SIZES),
}
PROMPT_IDS = [[5, 9, 7, 5, 9], [11, 4, 8], [6, 6, 20, 31, 12, 3]]


def create_model(family):
    class_name, settings = FAMILIES[family]
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    return model_class(model_class.config_class(**settings))


def create_inputs(family):
    if family in ("vit", "dinov2"):
        return {"pixel_values": torch.randn(1, 3, 32, 32)}
    inputs = {
        "input_ids": torch.tensor([[5, 9, 7, 5, 9, 4, 1]]),
        "attention_mask": torch.tensor([[1] * 6 + [0]]),
    }
    return inputs | ({"decoder_input_ids": torch.tensor([[0, 8, 3]])} if family == "t5" else {})


def run_eagerly(model, inputs):
    model = copy.deepcopy(model).eval()
    model.set_attn_implementation("eager")
    return model(**inputs, output_attentions=True)


def describe_model(model):
    modules = [
        (m.training, sorted(vars(m)), len(m._forward_hooks), len(m._forward_pre_hooks))
        for m in model.modules()
    ]
    tensors = [tensor.sum().item() for tensor in model.state_dict().values()]
    return modules, tensors, model.config.to_dict(), model.config._attn_implementation


def test_installation_resolves_to_a_current_transformers():
    assert int(transformers.__version__.partition(".")[0]) >= 5


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"mpnet"}))
def test_weights_equal_the_models_own_and_the_model_is_unchanged(family):
    model, inputs = create_model(family), create_inputs(family)
    description = describe_model(model)
    parts = read_attention(model, inputs=inputs)
    assert describe_model(model) == description
    output = run_eagerly(model, inputs)
    assert list(parts) == (["encoder", "decoder", "cross"] if family == "t5" else ["self"])
    for part, heads in parts.items():
        expected = torch.cat(output["attentions" if part == "self" else f"{part}_attentions"])
        actual = [heads.weights(layer) for layer in range(heads.shape[0])]
        np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)
        assert isinstance(heads, AttentionHeads) == (family not in ("t5", "gemma2"))


@pytest.mark.parametrize("view", ["heatmap", "heads", "levels", "freezing", "compare"])
@pytest.mark.parametrize("family", ["llama", "t5", "vit"])
def test_every_view_shows_a_model(family, view):
    inputs = create_inputs(family)
    keywords = {"part": "cross"} if family == "t5" else {}
    figure = gibbslab.show(
        f"tab=attention&view={view}",
        model=create_model(family),
        inputs=inputs,
        second_inputs=inputs,
        layer=1,
        **keywords,
    )
    assert figure.numbers
    assert ("effective_beta" in figure.numbers) == (family != "t5" and view in ("heatmap", "heads"))
    assert figure.numbers.get("top_change", 0) == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_attentions_may_need_gradients_or_be_bfloat16(dtype):
    output = run_eagerly(create_model("t5").to(dtype), create_inputs("t5"))
    assert output.cross_attentions[0].requires_grad
    heads = heads_from_weights(output.cross_attentions)
    assert heads.shape == (2, 4, 3, 7)
    expected = output.cross_attentions[1][0].detach().float()
    np.testing.assert_allclose(
        heads.weights(1), expected, atol=1e-6 if dtype == torch.float32 else 0.01
    )


def test_model_in_bfloat16_is_read():
    model, inputs = create_model("llama").to(torch.bfloat16), create_inputs("llama")
    expected = run_eagerly(model, inputs).attentions[2][0].detach().float()
    np.testing.assert_allclose(
        read_attention(model, inputs=inputs)["self"].weights(2), expected, atol=0.03
    )


@pytest.mark.parametrize(
    "model", [create_model("mpnet"), torch.nn.Linear(2, 2)], ids=["mpnet", "linear"]
)
def test_model_that_cannot_be_hooked_is_refused_by_name(model):
    with pytest.raises(
        UserInputError, match=f"^{type(model).__name__} cannot be hooked.*attentions="
    ):
        gibbslab.show("tab=attention", model=model, inputs=create_inputs("bert"))


def test_model_is_unchanged_after_an_error_in_the_metric():
    model = create_model("gpt2")
    description, values = describe_model(model), iter(range(3))
    with pytest.raises(ZeroDivisionError):
        ablate_heads(model, PROMPT_IDS[:1], lambda logits: 1 / (2 - next(values)), progress=False)
    assert describe_model(model) == description


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"inputs": {"input_ids": torch.ones(2, 3, dtype=int)}}, "batch of 2"),
        ({"inputs": [1] * 600}, "1 to 510 tokens long"),
        ({"text": "no tokenizer"}, "pass tokenizer="),
        ({"image": np.zeros((8, 8, 3))}, "reads no image"),
        ({"inputs": [1, 2], "attentions": np.eye(2)}, "attentions cannot be combined with model="),
    ],
)
def test_invalid_model_input_names_the_cause(keywords, message):
    with pytest.raises(UserInputError, match=message):
        gibbslab.show("tab=attention", model=create_model("roberta"), **keywords)


@pytest.mark.parametrize("family", ["llama", "bert"])
@pytest.mark.parametrize("beta_ratio", [0, 3, math.inf])
def test_ablation_equals_scaling_the_query_projection(family, beta_ratio):
    def compute_metric(logits):
        return logits[..., 1].mean()

    model = create_model(family)
    ablation = ablate_heads(
        model, PROMPT_IDS, compute_metric, beta_ratio=beta_ratio, progress=False
    )
    for layer, head in (0, 3), (2, 1):
        scaled = copy.deepcopy(model).eval()
        projection = [
            m for name, m in scaled.named_modules() if name.endswith(("q_proj", "query"))
        ][layer]
        with torch.no_grad():
            for tensor in projection.parameters():
                tensor[8 * head : 8 * head + 8] *= min(beta_ratio, 1e6)
            values = [compute_metric(scaled(torch.tensor([ids])).logits[0]) for ids in PROMPT_IDS]
        assert ablation.values[layer, head] == pytest.approx(np.mean(values), abs=1e-4)


@pytest.mark.parametrize(
    "metric", ["loss", LogitDifference([3, 4, 5], 7)], ids=["loss", "difference"]
)
def test_ablation_of_a_torch_model_equals_that_of_transformer(metric):
    directory = ROOT / "tests/fixtures/llamas/qwen3"
    models = (
        Transformer.load(directory),
        transformers.AutoModelForCausalLM.from_pretrained(directory, dtype=torch.float32),
    )
    expected, actual = (ablate_heads(model, PROMPT_IDS, metric, progress=False) for model in models)
    assert np.ptp(expected.values) > 1e-2
    np.testing.assert_allclose(actual.values, expected.values, atol=2e-4)


def test_manual_runs_on_pretrained_models():
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/models.md").read_text("utf-8"))
    exec("\n".join(blocks), names := {})
    ablation = names["ablation"]
    actual = [ablation.baseline, ablation.values[8, 10], ablation.values[10, 7]]
    actual += [
        *ablation.sweep_heads([(7, 3), (7, 9), (8, 6), (8, 10)], [0, 4], control_count=0).values[0]
    ]
    np.testing.assert_allclose(actual, [2.0064, 1.1668, 2.9247, 0.2693, 3.5867], atol=3e-4)

    figure = gibbslab.show("tab=attention", model=names["model"], text="The cat sat")
    figure.settings.text = "The cat sat on the mat"
    figure.settings.param.update(layer=4, head=11, query=3)
    assert figure.numbers["top_key"] == "sat"
    assert figure.numbers["top_weight"] == pytest.approx(
        names["output"].attentions[4][0, 11, 3, 2].item(), abs=1e-5
    )


def test_pretrained_dinov2_with_large_scores_equals_its_own_weights(tmp_path):
    name = "facebook/dinov2-small"
    with np.load(ROOT / "assets/attention/photo.npz") as file:
        photo = Image.fromarray(file["image"])
    model = transformers.AutoModel.from_pretrained(name)
    inputs = transformers.AutoImageProcessor.from_pretrained(name)(photo, return_tensors="pt")
    heads = read_attention(model, inputs=inputs)["self"]
    for layer, expected in enumerate(run_eagerly(model, inputs).attentions):
        np.testing.assert_allclose(heads.weights(layer), expected[0].detach(), atol=1e-5)
    figure = gibbslab.show("tab=attention", model=model, inputs=inputs, image=photo, panes="photo")
    assert figure.numbers["tokens"] == 257
    figure.save(tmp_path / "photo.png")
    assert len(Image.open(tmp_path / "photo.png").getcolors(1 << 24)) > 5000


def test_example_notebook_scans_a_model_in_under_ten_lines():
    path = ROOT / "examples/heads.ipynb"
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert len([line for line in cells[1]["source"] if line.strip()]) < 10
    command = [sys.executable, "-m", "nbconvert", "--to=notebook", "--execute", "--stdout", path]
    notebook = subprocess.check_output(command, text=True)
    assert re.search(r"gibbslab-still[^\n]{10000}", notebook)
