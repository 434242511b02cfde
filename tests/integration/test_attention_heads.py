"""Head roles, hiding the first token, and long texts."""

import tracemalloc

import numpy as np
import pytest

from gibbslab.app.datasets import examples, models
from gibbslab.app.engine import url_codec
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.tabs.attention.overview import Overview
from gibbslab.core import Transformer, head_roles
from pages import AppHolder, HeadlessPage

CAUSAL_QUERY = "model=distilgpt2&example=repeat"
HEADS = examples.load_heads("repeat", "distilgpt2")


def open_tab(query, **capabilities):
    return AppHolder(
        url_codec.parse_url_strict(
            f"tab=attention&{query}", Context(HostCapabilities(**capabilities))
        )
    )


def compute_result(source):
    *_, result = (open_tab(source) if isinstance(source, str) else source).iter_results()
    return result


def send_event(app_state, pane, event, **fields):
    app_state.apply_update(
        app_state.view.panes[pane].handlers[event](
            app_state.state, app_state.context, PointerEvent(**fields)
        )
    )
    return compute_result(app_state)


def test_causal_example_has_every_role_without_model(no_models):
    result = compute_result(f"view=heads&{CAUSAL_QUERY}")
    cells = result.tables["roles"]
    roles = dict(zip(zip(cells["y"], cells["x"], strict=True), cells["role"], strict=True))
    assert [roles[position] for position in ((3, 10), (0, 1), (2, 11), (4, 9), (0, 0))] == [
        *("induction", "duplicate", "previous", "sink", "everywhere")
    ]
    assert result.summary.startswith(f"{cells['role'].count('sink')} of 72 heads are sinks. ")


@pytest.mark.parametrize(
    ("layer", "head", "role", "offset"),
    [(3, 10, "induction", 5), (0, 1, "duplicate", 6), (2, 11, "previous", 1)],
)
def test_tap_selects_query_that_demonstrates_role(layer, head, role, offset):
    app_state = open_tab(f"view=heads&{CAUSAL_QUERY}&query=0")
    result = send_event(app_state, "roles", "tap", x=head + 0.3, y=layer - 0.3)
    weights = result.tables["evidence"]["weight"]
    assert (result.numbers["role"], weights.argmax()) == (role, app_state.state.query - offset)
    np.testing.assert_allclose(
        weights, HEADS.weights(layer, head)[app_state.state.query], atol=1e-6
    )
    query = app_state.state.query
    assert send_event(app_state, "roles", "tap", x=0, y=0) and app_state.state.query == query


def test_sink_has_no_class_label_but_counts_in_class_totals():
    result = compute_result(f"view=heads&{CAUSAL_QUERY}&panes=classes&layer=4&head=9")
    texts, is_sink = (
        result.tables["classes_text"]["text"],
        head_roles(HEADS).labels.ravel() == "sink",
    )
    assert [text == "–" for text in texts] == is_sink.tolist()
    assert f"{is_sink.sum()} sinks" in result.summary
    assert sum(result.numbers[f"class_{name}"] for name in ("I", "II", "III", "IV")) == 72


def test_landscapes_show_head_energies_independent_of_beta():
    hot, trained = (
        compute_result(f"view=heads&{CAUSAL_QUERY}&head=2&query=12&g={g}").tables for g in (0, 1)
    )
    lines = trained["landscapes"]
    assert "induction (3, 2)" in lines["head"] and len(lines["head"]) == 5
    np.testing.assert_array_equal(lines["ys"], hot["landscapes"]["ys"])
    heights = lines["ys"][lines["head"].index("induction (3, 2)")]
    assert np.corrcoef(heights, -HEADS.scores(3, 2)[12, :13])[0, 1] == pytest.approx(1)
    assert hot["pools"]["weight"] == pytest.approx([1 / 13] * 65)


def test_entropy_is_plotted_against_depth():
    tables = compute_result(f"view=heads&{CAUSAL_QUERY}").tables
    p = np.array([HEADS.weights(layer) for layer in range(6)])
    entropies = -(p * np.log(np.where(p > 0, p, 1))).sum(axis=-1).mean(axis=-1)
    np.testing.assert_allclose(tables["depth"]["y"], entropies.ravel(), atol=1e-5)
    np.testing.assert_allclose(tables["layer_means"]["y"], entropies.mean(axis=1), atol=1e-5)


def test_hiding_first_token_reports_its_weight_and_renormalizes():
    link, weights = f"{CAUSAL_QUERY}&layer=4&head=9&query=12&first=0", HEADS.weights(4, 9)
    other_weights = weights[1:, 1:] / (1 - weights[1:, :1])
    heatmap, app_state = compute_result(link), open_tab(f"view=heads&{link}")
    np.testing.assert_allclose(
        np.nan_to_num(heatmap.tables["heat"]["image"][0]), other_weights, atol=1e-4
    )
    assert f"{weights[12, 0]:.0%} of its weight, and {weights[1:, 0].mean():.0%}" in heatmap.summary
    np.testing.assert_allclose(
        compute_result(app_state).tables["evidence"]["weight"], other_weights[11], atol=1e-4
    )
    assert (
        f"first token takes {weights[12, 0]:.0%}"
        in compute_result(app_state).pane_descriptions["evidence"]
    )
    assert send_event(app_state, "evidence", "pick", index=0) and app_state.state.query == 1
    tile = (
        Overview(HEADS, True, show_first=False)
        .render_mosaic(1 / 8, "softmax")
        .reshape(6, 30, 12, 30)
    )
    np.testing.assert_allclose(
        ((tile[4, 1:-1:2, 9, 1:-1:2] - 1) / 254) ** 2, other_weights, atol=0.005
    )


@pytest.mark.model
@pytest.mark.parametrize("view", ["heatmap", "heads"])
@pytest.mark.parametrize("text", ["a", "Boltzmann", "Boltzmann said"])
@pytest.mark.parametrize("beta", ["0", "inf"])
def test_first_token_can_be_hidden_for_any_text(view, text, beta):
    models.download_model("distilgpt2")
    for panes in ("", "&panes=all"):
        link = f"view={view}&model=distilgpt2&first=0&merge=1&query=0&beta={beta}{panes}"
        result = compute_result(f"{link}#text={text}")
        assert "nan" not in result.summary + result.equation + "".join(
            result.pane_descriptions.values()
        )


@pytest.mark.parametrize("view", ["heatmap", "heads"])
def test_text_input_is_hidden_unless_model_is_available(no_models, view):
    def get_hidden_panes(text="", **capabilities):
        return compute_result(
            open_tab(f"view={view}#text={text}", is_interactive=True, **capabilities)
        ).hidden

    assert "input" in get_hidden_panes() and "example" not in get_hidden_panes()
    assert "input" not in get_hidden_panes(is_loopback=True)
    assert "input" not in get_hidden_panes("From a link")


def test_controls_are_limited_to_examples_without_model(no_models):
    page = HeadlessPage("tab=attention&view=heads").set_values(model="distilgpt2")
    assert (page.state.example, page.state.beta) == ("repeat", 1 / 8)
    assert page.set_values(example="ice").state.model == examples.MODEL


@pytest.mark.slow
def test_long_text_runs_once_incrementally_in_bounded_memory(monkeypatch):
    models.download_model("SmolLM2-135M")
    models.REGISTRY["SmolLM2-135M"].load_transformer()
    runs, original = [], Transformer.iter_run
    monkeypatch.setattr(Transformer, "iter_run", lambda *args: runs.append(1) or original(*args))
    app_state = open_tab(
        "model=SmolLM2-135M&layer=18&head=6&panes=all#text=" + " a b c d" * 256 + " "
    )

    def interrupt_run(status, fraction=None):
        if fraction and fraction > 0.1:
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(app_state.context.progress, "report_status", interrupt_run)
        compute_result(app_state)
    heatmap = compute_result(app_state)
    (blocks,) = heatmap.tables["heat"]["image"]
    assert (heatmap.numbers["tokens"], blocks.shape, len(runs)) == (1024, (256, 256), 1)
    np.testing.assert_allclose(np.nansum(blocks, axis=1), 1, atol=1e-4)
    assert np.isnan(blocks).sum() == 256 * 255 / 2 and "4 by 4" in heatmap.pane_descriptions["heat"]

    app_state.open_view("attention", "heads")
    tracemalloc.start()
    progress = [result.progress for result in app_state.iter_results()]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 60e6  # every head's weights would take 1,100 MB
    assert len(progress) > 50 and progress[:-1] == sorted(progress[:-1]) and len(runs) == 1
    send_event(app_state, "roles", "tap", x=16, y=0)  # a deep model has its layers on the x axis
    result = compute_result(app_state)
    assert (app_state.state.layer, app_state.state.head, result.axes["roles.x"].label) == (
        16,
        0,
        "layer",
    )
    assert (result.tables["chosen"]["left"], max(result.tables["roles"]["x"])) == ([15.5], 29)
