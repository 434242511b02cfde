"""The Attention tab on weights, photos, two inputs, head scans and the sampling temperature."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import gibbslab
from gibbslab.app.datasets import examples, head_scans
from gibbslab.app.rendering.bidi import order_bidirectional_rows
from gibbslab.core import Transformer, ablate_heads, gibbs_weights
from gibbslab.core.attention.head_ablation import BASELINE
from pages import HeadlessPage

WEIGHTS = gibbs_weights(3 * np.random.default_rng(0).normal(size=(2, 3, 10, 10)), 1)
TOKENS = list("abcdefghij")
IMAGE = np.random.default_rng(0).integers(0, 256, (30, 60, 3), np.uint8)
LLAMA_DIRECTORY = Path(__file__).parents[1] / "fixtures/llamas/qwen3"


def upload_arrays(*arrays, save=np.savez, **named_arrays):
    save(file := io.BytesIO(), *arrays, **named_arrays)
    return HeadlessPage("tab=attention").upload_files("arrays", ("mine", file.getvalue()))


def test_weights_show_in_each_view_without_what_needs_vectors():
    page = upload_arrays(attentions=WEIGHTS, tokens=TOKENS).set_values(layer=1, head=2, query=4)
    assert page.state.beta == 1
    result = page.set_values(beta=2).result
    expected = WEIGHTS[1, 2] ** 2 / (WEIGHTS[1, 2] ** 2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.tables["heat"]["image"][0], expected, atol=1e-6)
    assert "2 layers × 3 heads × 10 queries × 10 keys" in result.tables["shape"]["text"][0]
    assert "output" in result.hidden and "effective_beta" not in result.numbers
    assert not any(
        bridge.is_visible(page.state, page.context) for bridge in page.app_state.view.bridges
    )
    result = page.open_view("attention", "heads").result
    assert {"effective", "energy"} <= {*result.hidden} and "class_I" in result.numbers
    best = np.sort(expected[4])[-3:]
    assert page.open_view("attention", "levels").result.numbers["top_weight"] == pytest.approx(
        best[-1] / best.sum(), abs=1e-5
    )
    assert page.open_view("attention", "freezing").result.numbers["rows"] == 10


@pytest.mark.parametrize(
    ("arrays", "save"), [([WEIGHTS], np.save), ([WEIGHTS], np.savez), (WEIGHTS[:, None], np.savez)]
)
def test_file_of_unnamed_weights_opens(arrays, save):
    result = upload_arrays(*arrays, save=save).set_values(layer=1).result
    np.testing.assert_allclose(result.tables["heat"]["image"][0], WEIGHTS[1, 0], atol=1e-6)


def test_zero_weights_are_reported_only_while_heating():
    page = upload_arrays(attentions=np.array([[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0.5, 0, 0.5]]))
    assert "exactly 0" not in page.result.summary
    assert "2 weights of exactly 0" in page.set_values(beta=0.5).result.summary
    assert page.open_view("attention", "heads").result.numbers["top_weight"] == pytest.approx(0.5)


def test_tapping_a_patch_selects_it_and_its_weights_shade_the_image():
    page = upload_arrays(attentions=WEIGHTS, image=IMAGE)
    result = page.send_pointer_event("photo", "tap", x=59, y=15).result
    assert page.state.query == 6 and "r2c3" in result.titles["photo"]
    opacity = result.tables["shade"]["image"][0][::-1] >> 24
    assert opacity.argmin() == WEIGHTS[0, 0, 6, 1:].argmax() and "heat" in result.hidden


def test_recorded_photo_needs_no_model(no_models):
    page = HeadlessPage("tab=attention").click_button("photo")
    assert (
        page.result.numbers["tokens"] == examples.PHOTO_TOKEN_COUNT
        and "recording" in page.result.summary
    )
    assert examples.load_photo_sample().get_heads("self").shape[:2] == (12, 6)
    assert page.click_button("photo").result.numbers["top_key"] == "animal"


def test_compare_ranks_heads_by_the_weight_that_moves(no_models):
    page = HeadlessPage("tab=attention&view=compare")
    first, second = (examples.load_heads(name) for name in ("animal", "wide"))
    changes = np.array(
        [np.abs(second.weights(i) - first.weights(i)).sum(-1).mean(-1) / 2 for i in range(6)]
    )
    np.testing.assert_allclose(
        page.result.tables["ranking"]["change"], np.sort(changes, None)[::-1][:8], atol=1e-5
    )
    assert "tired→wide" in page.result.axes["difference.x"].ticks.values()
    page.send_pointer_event("ranking", "tap", y=0)
    assert changes[page.state.layer, page.state.head] == changes.max()


def test_compare_opens_a_file_with_two_inputs_and_explains_a_file_with_one():
    page = upload_arrays(attentions=WEIGHTS, second_attentions=WEIGHTS[::-1])
    difference = page.open_view("attention", "compare").result.tables["difference"]["image"][0]
    np.testing.assert_allclose(difference, WEIGHTS[1, 0] - WEIGHTS[0, 0], atol=1e-6)
    assert (
        "second_attentions"
        in upload_arrays(attentions=WEIGHTS).open_view("attention", "compare").result.summary
    )


@pytest.mark.parametrize("view", ["heatmap", "heads", "rerun"])
def test_model_choice_is_visible_with_the_visitors_text(view):
    page = HeadlessPage("tab=sdm").open_view("attention", view)
    assert "model" in page.controller.result.hidden
    page.context.host = type(page.context.host)(is_interactive=True, is_loopback=True)
    *_, result = page.set_values(text="mine").app_state.iter_results()
    assert "model" not in result.hidden


def test_stills_order_right_to_left_tokens():
    words = ["[CLS]", "שלום", "big", ",", "cat", "עולם", "."]
    assert order_bidirectional_rows(words, [range(7)]) == [[6, 5, 2, 3, 4, 1, 0]]
    assert order_bidirectional_rows(["a", "שלום", "עולם", "."], [range(4)]) == [[0, 2, 1, 3]]


@pytest.mark.slow
def test_twelve_layers_on_1024_tokens_need_one_layer_of_weights():
    q, k = np.random.default_rng(0).standard_normal((2, 12, 12, 1024, 8), np.float32)
    tracemalloc.start()
    figure = gibbslab.show("tab=attention", queries=q, keys=k, mask="causal", layer=11)
    assert figure.numbers["tokens"] == 1024
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2 * 12 * 1024**2 * 4
    layer = np.full((1, 12, 1024, 1024), 1 / 1024, np.float16)
    assert gibbslab.show("tab=attention", attentions=(layer,) * 12).numbers["tokens"] == 1024


@pytest.mark.model
def test_model_may_be_an_object_or_a_full_name_and_reads_new_text():
    expected = gibbslab.show(
        "tab=attention", text="One, two, one", layer=3, head=1, query=2
    ).numbers
    for model in Transformer.load(examples.MODEL), f"sentence-transformers/{examples.MODEL}":
        figure = gibbslab.show("tab=attention", model=model, text="Three", layer=3, head=1, query=2)
        assert figure.numbers["tokens"] == 3
        figure.settings.text = "One, two, one"
        assert figure.numbers == pytest.approx(expected)


def test_ablation_figure_measures_the_selected_heads():
    model, prompt = Transformer.load(LLAMA_DIRECTORY), [5, 9, 7, 5, 9]
    ablation = ablate_heads(model, [prompt], "loss", progress=False)
    figure = gibbslab.show(ablation, selected=[(0, 1), (1, 0)])
    assert figure.numbers["highest_value"] == pytest.approx(ablation.values.max())
    figure.settings.lm_beta = 4
    expected = model.predict(prompt, 4 * model.trained_beta, heads=[(0, 1), (1, 0)]).loss
    assert figure.numbers["selected_value"] == pytest.approx(expected, abs=1e-4)


def test_recorded_scan_needs_no_model_and_reports_missing_data(no_models):
    page = HeadlessPage("tab=attention&view=rerun&task=ioi&lm_beta=0")
    result = page.result
    assert len(result.tables["scan"]["value"]) == 144 and "recorded" in result.titles["scan"]
    assert result.numbers["selected_value"] < result.tables["controls"]["y"].min()
    result = page.send_pointer_event("scan", "tap", x=0, y=0).result
    assert result.numbers["selected_heads"] == 5 and "recording lacks" in result.summary
    assert "gibbslab download gpt2" in result.tables["missing"]["text"][0]


@pytest.mark.slow
@pytest.mark.model
def test_recorded_scan_equals_the_model():
    experiment, recording = (
        head_scans.create_ioi_experiment("gpt2"),
        head_scans.load_ioi_recording(),
    )
    for intervention in BASELINE, (((8, 10),), 0.0), [*recording][-1]:
        assert experiment.measure_metric(intervention) == pytest.approx(
            recording[intervention], abs=1e-3
        )


@pytest.mark.slow
@pytest.mark.model
def test_scan_of_the_visitors_text_measures_their_two_words():
    page = HeadlessPage("tab=attention&view=rerun&panes=scan")
    page.set_values(task="scan", text="One, two,\nOne and", correct="three", incorrect="cat")
    model = Transformer.load("distilgpt2")
    three, cat = model.vocabulary.encode_fragment(" three cat")
    logits = [model.logits(model.run(text))[-1] for text in ("One, two,", "One and")]
    *_, result = page.app_state.iter_results()
    assert result.numbers["baseline"] == pytest.approx(
        np.mean([x[three] - x[cat] for x in logits]), abs=1e-3
    )


@pytest.mark.model
@pytest.mark.parametrize("temperature", [0, 0.5, 2, np.inf])
def test_sampling_temperature_rescales_the_logits(temperature):
    model = Transformer.load("distilgpt2")
    logits = model.logits(model.run(examples.PROMPTS["water"]))[-1]
    link = "tab=attention&view=rerun&prompt=water&scope=all&lm_beta=0.125&panes=sampling"
    numbers = gibbslab.show(link, sampling_temperature=temperature).numbers
    expected = gibbs_weights(logits, 1 / temperature if temperature else np.inf).max()
    assert numbers["sampled_probability"] == pytest.approx(expected, rel=1e-3)
