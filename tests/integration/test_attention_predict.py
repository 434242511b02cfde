"""The Predict view: head ablation by temperature, from the recording and from a live model."""

from urllib.parse import quote

import numpy as np
import pytest

from figure_assertions import assert_tables_filled
from gibbslab.app.datasets import examples, models, predictions
from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.engine.descriptions import describe_controls
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.tabs.attention import rerun
from gibbslab.core import induction_heads, matched_heads
from gibbslab.core.attention.network import Network
from gibbslab.core.errors import UserInputError
from pages import HeadlessPage

ABLATION_QUERY = "prompt=password&scope=induction&lm_beta=0"
INDUCTION_HEADS = [(3, 2), (3, 10), (4, 6), (4, 9)]  # as found with transformers


def open_view(query, text="", panes=None, **capabilities):
    link = f"tab=attention&view=rerun&{query}" + f"#text={quote(text)}" * bool(text)
    app_state = url_codec.parse_url_strict(link, Context(HostCapabilities(**capabilities)))
    app_state.context.panes = panes
    return app_state


def iter_results(app_state):
    return app_state.view.iter_results(app_state.state, app_state.context)


def compute_result(*args, **capabilities):
    return [*iter_results(open_view(*args, **capabilities))][-1]


def load_model(name):
    models.download_model(name)
    return models.REGISTRY[name].load_transformer()


@pytest.fixture
def language_model():
    return load_model(examples.LANGUAGE_MODEL)


@pytest.fixture
def executed_layers(monkeypatch):
    """Indices of the layers that run on more than one token, in call order."""
    indices, original = [], Network.run_layer

    def record_layer(self, index, x, *args):
        indices.extend([index] * (len(x) > 1))
        return original(self, index, x, *args)

    monkeypatch.setattr(Network, "run_layer", record_layer)
    return indices


def test_matched_heads_are_other_heads_of_same_layers():
    head_sets = [matched_heads(INDUCTION_HEADS, 12, seed) for seed in range(200)]
    assert all([layer for layer, _ in heads] == [3, 3, 4, 4] for heads in head_sets)
    assert all(len(set(heads)) == 4 for heads in head_sets)
    others = {(layer, head) for layer in (3, 4) for head in range(12)} - set(INDUCTION_HEADS)
    assert {head for heads in head_sets for head in heads} == others
    assert matched_heads([(0, 0), (0, 2)], 3) == [(0, 1)]
    with pytest.raises(UserInputError, match="head must"):
        matched_heads([(0, 12)], 12)


@pytest.mark.model
def test_recorded_heads_match_detected_heads(language_model):
    sweep = predictions.load_recorded_sweep("password", "induction")
    assert sweep.heads == induction_heads(language_model) == INDUCTION_HEADS
    partial_heads = [(3, 11), (4, 0)]
    assert sweep.controls == [
        matched_heads(INDUCTION_HEADS, 12, s, exclude=partial_heads) for s in range(10)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("scope", predictions.RECORDED_SCOPES)
@pytest.mark.parametrize("name", examples.PROMPTS)
def test_recording_matches_model_output(language_model, name, scope):
    sweep, text, beta = predictions.load_recorded_sweep(name, scope), examples.PROMPTS[name], 1 / 32
    run = language_model.run(text, beta, heads=None if scope == "all" else INDUCTION_HEADS)
    expected, recording = language_model.prediction(run), sweep.predictions[0.25]
    assert sweep.target == language_model.predict(text).probabilities.argmax()
    assert recording.loss == pytest.approx(expected.loss, abs=1e-4)
    assert recording.kept == pytest.approx(expected.probabilities[sweep.target], abs=1e-4)
    assert recording.probabilities == pytest.approx(
        np.sort(expected.probabilities)[:-9:-1], abs=1e-4
    )
    assert recording.tokens[0] == language_model.vocabulary.spell(
        int(expected.probabilities.argmax())
    )
    assert sweep.continuations[0.25] == language_model.continuation(run, 8).text.split("\n")[0]
    for index, heads in list(enumerate(sweep.controls))[-1:]:
        probability = language_model.predict(text, beta, heads=heads).probabilities[sweep.target]
        assert sweep.control_results[0.25, index][0] == pytest.approx(probability, abs=1e-4)


def test_view_opens_on_recorded_ablation_without_model(no_models):
    page = HeadlessPage("tab=attention").open_view("attention", "rerun")
    result = page.result
    assert result.numbers["trained_probability"] == pytest.approx(0.56, abs=0.005)
    assert result.numbers["kept_probability"] < 0.001 < 0.1 < result.numbers["others_least"]
    continuations = ["“…purple walrus.”", "“…purple.”", "“…purple walrus.”"]
    assert result.tables["continuation"]["Goes on with"] == continuations
    assert "12% to 59%" in result.summary and "6 of the 10" in result.summary
    assert "recording" in result.summary
    assert all("recorded" in result.titles[pane] for pane in ("melt", "continuation"))
    assert page.app_state.g == 1  # opening the view leaves the linked g unchanged
    assert page.open_view("attention", "heatmap").state.beta == pytest.approx(32**-0.5)


def test_legacy_link_applies_beta_to_all_heads_on_legacy_prompt(no_models):
    numbers = compute_result("lm_beta=0.03125").numbers
    assert (numbers["next_token"], numbers["trained_continuation"]) == ("hot", "cold.")
    assert numbers["extra_loss"] == pytest.approx(0.81, abs=0.02)


def test_melt_button_in_heads_view_opens_rerun_view(no_models):
    page = HeadlessPage("tab=attention&view=heads").click_button("induction").click_button("melt")
    assert page.app_state.view.id == "rerun"
    assert page.result.numbers["kept_probability"] < 0.001


@pytest.mark.parametrize("is_loopback", [False, True])
def test_model_controls_are_hidden_unless_model_is_available(no_models, is_loopback):
    app_state = open_view(ABLATION_QUERY, is_interactive=True, is_loopback=is_loopback)
    controls, hidden = describe_controls(app_state), next(iter_results(app_state)).hidden
    assert len(controls["scope"]["options"]) == (4 if is_loopback else 2)
    assert ("lm" in controls) == is_loopback
    assert [pane in hidden for pane in ("input", "model", "example")] == [not is_loopback] * 2 + [0]


def test_text_without_model_falls_back_to_example_and_keeps_input(no_models):
    result = compute_result(ABLATION_QUERY, "My own words", is_interactive=True)
    assert result.summary.startswith("This is an example, not your text.")
    assert "distilgpt2 has not been downloaded" in result.notices[0]
    assert "input" not in result.hidden
    assert "needs distilgpt2" in compute_result("scope=layer", is_interactive=True).summary


@pytest.mark.slow
def test_ablation_of_user_text_runs_live(language_model):
    text = "Meet me at Fenwick Quay. Remember: meet me at Fenwick"
    app_state = open_view("scope=induction&lm_beta=0", text, ["continuation"])
    *partial_results, result = iter_results(app_state)
    hot, trained = (language_model.predict(text, beta, heads=INDUCTION_HEADS) for beta in (0, None))
    target = trained.probabilities.argmax()
    assert result.numbers["kept_probability"] == pytest.approx(hot.probabilities[target], abs=1e-5)
    assert result.numbers["kept_probability"] < result.numbers["others_least"]
    assert result.numbers["trained_continuation"].startswith("Quay")
    assert "record" not in result.summary + "".join(result.titles.values())
    progress = [partial.progress for partial in partial_results]
    assert progress == sorted(progress) and 0 < progress[0] <= progress[-1] < 1
    assert len(result.tables["others"]["x"]) == 10  # the hidden plot cost no further runs


@pytest.mark.slow
def test_beta_change_reruns_only_from_changed_layer(language_model, executed_layers):
    app_state = open_view("scope=layer&lm_layer=4", "One, two, three,")
    [*iter_results(app_state)]
    executed_layers.clear()
    app_state = transitions.set_values(app_state, {"lm_beta": 0.3})
    *_, result = iter_results(app_state)
    assert executed_layers == [4, 5]
    app_state.context.cache.clear()
    assert [*iter_results(app_state)][-1].numbers == result.numbers


@pytest.mark.model
def test_unrecorded_beta_runs_live_and_is_labelled(language_model):
    result = compute_result("prompt=password&scope=induction&lm_beta=0.02")
    assert "run just now" in result.summary
    assert "recorded" in result.titles["melt"] and "recorded" not in result.titles["continuation"]
    assert np.count_nonzero(result.tables["others"]["g"] == 0.16) == 10


@pytest.mark.slow
def test_long_text_runs_control_heads_only_at_selected_beta(language_model, monkeypatch):
    monkeypatch.setattr(rerun, "MAX_CONTROL_SWEEP_TOKENS", 2)
    tables = compute_result("scope=induction&lm_beta=0", "One, two").tables
    assert set(tables["others"]["g"]) == {0}
    assert len(tables["sweep"]["x"]) == len(examples.GAINS)


@pytest.mark.model
def test_model_without_induction_heads_is_reported(language_model, monkeypatch):
    monkeypatch.setattr(predictions, "_get_induction_scores", lambda model: np.zeros((6, 12)))
    result = compute_result("scope=induction&lm_beta=0", "One, two")
    assert "No head of distilgpt2" in result.summary
    assert result.numbers["extra_loss"] == 0


@pytest.mark.slow
def test_llama_reruns_from_first_induction_layer(executed_layers):
    model = load_model("SmolLM2-135M")
    sweep = predictions.Sweep.from_scope(model, "induction")
    assert (18, 6) in sweep.heads
    runner = predictions.Rerunner(lambda: model, examples.PROMPTS["password"])
    [*runner.run_task(predictions.Task(1.0, has_continuation=True), sweep)]
    executed_layers.clear()
    [*runner.run_task(predictions.Task(0.0, has_continuation=True), sweep)]
    assert executed_layers == list(range(sweep.heads[0][0], 30))
    assert sweep.continuations[1.0] == " walrus." and "walrus" not in sweep.continuations[0.0]


def test_results_fill_figure(no_models):
    assert_tables_filled(
        open_view(ABLATION_QUERY), open_view("prompt=water"), open_view("task=ioi")
    )
