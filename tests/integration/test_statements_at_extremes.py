"""At both ends of each main control, a view's text agrees with its computed result."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from gibbslab.app.datasets import examples, predictions
from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.engine.descriptions import describe_controls
from gibbslab.app.export import export_view
from gibbslab.app.figures.theme import THEMES
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS
from gibbslab.core import head_roles
from pages import HeadlessPage

MALFORMED_PATTERN = (
    r"\b(nan|inf|None)\b|[-−]0\.0+\b|(?<![\d.,])1 (steps|heads|bits|keys|points|reads)\b"
)
# By view: each phrase, with the condition under which the summary must contain it.
CONDITIONS = {
    "live": {
        "just over": lambda s, n: s.temperature > 1 and s.mu > -2 and n["upper_well"] < 0.55,
        "stable as liquid": lambda s, n: 0 < s.temperature < 0.56 and s.mu > -2,
    },
    "transition": {"hysteresis": lambda s, n: s.temperature < 0.56},
    "recall": {"recalls": lambda s, n: n["modern"] == "memory" and s.noise < 1},
    "crosstalk": {"other memories add": lambda s, n: n["crosstalk"] > 1e-6},
    "heatmap": {"alike": lambda s, n: n["effective_keys"] > n["tokens"] - 1e-3},
    "fit": {"All 40": lambda s, n: n["effective_points"] > 39.5},
    "pitchfork": {"two places": lambda s, n: n["exact"] != 0},
    "linear": {
        "keeps each pair apart": lambda s, n: n["softmax_error"] < 0.05,
        "newest": lambda s, n: s.pairs > 1,
    },
    "grokking": {
        "Such late learning": lambda s, n: 2 * n["memorised_at"] <= n["generalised_at"] < np.inf
    },
}


def get_extremes(app_state):
    controls = describe_controls(app_state)
    for name in controls.keys() & app_state.selection.get_main_controls(app_state.view):
        if (control := controls[name])["kind"] == "number":
            ends = control["limits"] if control["ends"] else control["slider"]
            yield from ({name: value} for value in ends)
        elif control["kind"] == "playhead":
            yield {name: 0}
        elif control["kind"] == "flag":
            yield {name: not getattr(app_state.state, name)}


@pytest.mark.slow
@pytest.mark.parametrize(("tab", "view"), [(t.id, v.id) for t in TABS.values() for v in t.views])
def test_text_matches_result_at_extremes_of_main_controls(tab, view):
    initial_state = HeadlessPage("tab=start&sdm.hard=10000").app_state
    initial_state = transitions.open_view(transitions.open_view(initial_state, tab), tab, view)
    extremes = list(get_extremes(initial_state))
    assert extremes
    for values in extremes:
        app_state = transitions.set_values(initial_state, values)
        *_, result = app_state.iter_results()
        for text in result.summary, *result.titles.values(), *result.pane_descriptions.values():
            assert not re.search(MALFORMED_PATTERN, text), (values, text)
        for phrase, condition in CONDITIONS.get(view, {}).items():
            expected = condition(app_state.state, result.numbers)
            assert (phrase in result.summary) == expected, (values, result.summary)


def test_sentence_weights_are_uniform_at_high_temperature():
    result = HeadlessPage("tab=start&temperature=1000").result
    assert set(result.tables["sentence"]["note"]) == {"8%"}
    assert "No word stands out" in result.pane_descriptions["sentence"]
    for temperature in 0.3, 1, 4, 15, 30:
        table = HeadlessPage(f"tab=start&temperature={temperature}").result.tables["sentence"]
        assert table["word"][np.argmax(table["weight"])] == "animal"


def test_tap_anywhere_on_bar_sets_its_score():
    page = HeadlessPage("tab=start&view=bars").send_pointer_event("scores", "tap", x=1.3, y=1.5)
    assert page.state.scores == (2, 1.5, 3)


@pytest.mark.parametrize(
    "settings", ["softmax_beta=0", "stretch=0.25", "stretch=4", "noise=1&softmax_beta=inf"]
)
def test_error_axis_contains_every_error(settings):
    result = HeadlessPage(f"tab=connections&view=linear&{settings}").result
    errors = [result.tables["errors"][rule] for rule in ("hebb", "delta", "softmax")]
    assert np.max(errors) < result.axes["error.y"].span[1]


def test_no_control_head_is_labelled_as_induction_head():
    labels = head_roles(examples.load_heads("repeat", "distilgpt2")).labels
    controls = predictions.load_recorded_sweep("password", "induction").controls
    assert labels[3, 11] == "induction"
    assert "induction" not in {labels[head] for heads in controls for head in heads}


@pytest.mark.model
def test_melt_button_passes_model_and_head():
    link = "tab=attention&view=heads&model=SmolLM2-135M&example=repeat&layer=18&head=6"
    page = HeadlessPage(link)
    page.controller.handle_message({"type": "action", "control": "do:melt"})
    assert page.state.has_values({"lm": "SmolLM2-135M", "lm_layer": 18, "lm_head": 6})
    page = HeadlessPage("tab=attention&view=heads").click_button("induction").click_button("melt")
    assert page.state.has_values(
        {"lm": "distilgpt2", "scope": "head", "lm_layer": 3, "lm_head": 10}
    )


def test_gif_heatmap_uses_square_root_colour_scale():
    app_state = url_codec.parse_url_strict("tab=attention&panes=heat&controls=beta", Context())
    frame = np.asarray(Image.open(io.BytesIO(export_view(app_state, "gif").content)).convert("RGB"))
    expected = THEMES["light"].sample_rgb("weight")[
        round(255 * (1 / 16) ** 0.5)
    ]  # β = 0, 16 tokens
    assert np.abs(frame[150, 250] - expected.astype(int)).max() <= 3
