import pytest

from figure_assertions import assert_tables_filled
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.updates import cross_bridge
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.attention import TAB, feedback, heatmap, levels, scaling, simplex
from pages import HeadlessPage


def bridge_to_attention(link):
    app_state = url_codec.parse_url_strict(link, Context())
    return cross_bridge(
        app_state, next(bridge for bridge in app_state.view.bridges if bridge.to == "attention")
    )


@pytest.mark.parametrize(
    "query",
    ["view=levels", "view=scaling&qk_norm=1"],
)
def test_view_fills_its_figure(query):
    assert_tables_filled(f"tab=attention&{query}")


def test_heads_view_fills_its_figure_tied_and_untied():
    assert_tables_filled(
        "tab=attention&view=heads",
        "tab=attention&view=heads&layer=0&head=2&tied=0",
        "tab=attention&view=heads&relation=reference",
        exempt=["shape"],
    )


def test_heatmap_fills_its_figure_with_imported_data():
    bridged_states = bridge_to_attention("tab=hopfield"), bridge_to_attention("tab=sdm&view=balls")
    assert_tables_filled(
        "tab=attention&example=passage",
        "tab=attention&model=dinov2-small",
        *bridged_states,
        exempt=["shape"],
    )


def test_compare_fills_its_figure():
    assert_tables_filled("tab=attention&view=compare", exempt=["shape"])


def get_visible_output(page):
    *_, result = page.app_state.iter_results()
    return result, page.app_state.get_layout().panes.keys() - set(result.hidden)


@pytest.mark.parametrize(
    ("query", "module", "function_name"),
    [
        ("view=heatmap", heatmap, "Overview"),
        ("view=heads&tied=0", feedback, "iterate_head"),
        ("view=levels", levels, "_compute_beta_curves"),
        ("view=levels&panes=weights", simplex, "compute_tables"),
        ("view=scaling&panes=heat", scaling, "_describe_trend"),
    ],
)
def test_hidden_pane_is_not_computed(monkeypatch, query, module, function_name):
    calls, original = [], getattr(module, function_name)
    monkeypatch.setattr(module, function_name, lambda *args: calls.append(1) or original(*args))
    page = HeadlessPage(f"tab=attention&{query}")
    get_visible_output(page)
    assert not calls
    get_visible_output(page.send_message("details", on=True))
    assert calls


@pytest.mark.model
def test_heatmap_default_panes_depend_on_data_source():
    _, panes = get_visible_output(HeadlessPage("tab=attention"))
    assert panes - {"missing"} == {"heat", "words", "guide", "input", "example"}
    _, panes = get_visible_output(HeadlessPage("tab=hopfield").cross_bridge("attention"))
    assert panes == {"heat", "memories", "recalled", "leave"}
    page = HeadlessPage("tab=sdm").cross_bridge("attention")
    assert {"radius", "leave"} <= get_visible_output(page)[1]
    assert not {"radius", "leave"} & get_visible_output(page.click_button("leave"))[1]


def test_heads_view_opens_on_heatmap_head_without_sink_label():
    result, _ = get_visible_output(HeadlessPage("tab=attention").open_view("attention", "heads"))
    assert result.titles["evidence"] == "Layer 3, head 1 links “it” to “animal”"
    assert "must add up to 1" in result.summary and "energy" not in result.summary


def test_scaling_mentions_input_size_only_if_visible_or_changed():
    def find_size_mentions(query):
        result, _ = get_visible_output(HeadlessPage(f"tab=attention&view=scaling&{query}"))
        return "input size s" in result.summary, "{s}^2" in result.equation

    assert find_size_mentions("d=16") == (False, False)
    assert find_size_mentions("scale=0.5") == find_size_mentions("panes=all") == (True, True)


def test_view_state_declares_parameters_of_its_controls():
    for view in TAB.views:
        controls = (view.slider, *view.named_controls.values())
        assert {
            name for name in controls if isinstance(name, str)
        } <= view.state.get_parameters().keys()


def test_model_is_constrained_before_layer():
    app_state = url_codec.parse_url(
        "tab=attention&model=none&layer=11&lm=none&lm_layer=11", Context()
    )
    assert (app_state.state.layer, app_state.state.lm_layer) == (5, 5)


def test_weights_pane_title_shows_trial_free_energy():
    page = HeadlessPage("tab=attention&view=levels&beta=0.1&trial=0,1,0")
    assert page.controller.result.titles["weights"] == "Weights: your F is 7"
