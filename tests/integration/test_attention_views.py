import math
from urllib.parse import quote

import numpy as np
import pytest

from gibbslab.app.datasets import examples, models
from gibbslab.app.engine import url_codec
from gibbslab.app.figures.builder import build_layout
from gibbslab.app.session.controller import SessionController
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.tabs.attention import TAB
from gibbslab.app.tabs.attention.attention_input import pack_head
from gibbslab.app.tabs.attention.overview import Overview
from gibbslab.core import (
    RULES,
    ModernHopfield,
    Transformer,
    fit_beta,
    gibbs_weights,
    intersection_curve,
    level_equilibrium,
)
from gibbslab.core.attention import checkpoint
from gibbslab.core.errors import UserInputError
from pages import AppHolder


def open_tab(query="", text="", **capabilities):
    fragment = f"#text={quote(text)}" if text else ""
    return AppHolder(
        url_codec.parse_url_strict(
            f"tab=attention&{query}{fragment}", Context(HostCapabilities(**capabilities))
        )
    )


def compute_result(app_state):
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def compute_query(query="", text="", **capabilities):
    return compute_result(open_tab(query, text, **capabilities))


def send_event(app_state, pane, event, **fields):
    handler = build_layout(app_state.view.build_figure).panes[pane].handlers[event]
    app_state.apply_update(handler(app_state.state, app_state.context, PointerEvent(**fields)))
    return compute_result(app_state)


@pytest.fixture
def downloaded_models():
    models.download_model(examples.MODEL)
    models.download_model(examples.LANGUAGE_MODEL)


@pytest.fixture
def no_downloads(no_models, monkeypatch):
    monkeypatch.setattr(
        checkpoint, "fetch_model", lambda *_: pytest.fail("unexpected call to fetch_model")
    )


@pytest.mark.parametrize("view", [view.id for view in TAB.views])
@pytest.mark.parametrize("g", ["0", "1e-300", "1e-6", "1", "1e6", "1e300", "inf"])
def test_every_view_computes_at_any_temperature_without_model(no_downloads, view, g):
    for rule in RULES if view in ("heatmap", "levels") else RULES[:1]:
        result = compute_query(f"view={view}&g={g}&rule={rule}&tied=0&special=0")
        assert not any(word in result.summary for word in ("nan", "inf")), result.summary
        assert "nan" not in result.equation
        assert not any(value != value for value in result.numbers.values()), result.numbers


def test_heatmap_ranges_from_uniform_to_one_hot():
    trained = compute_query().numbers
    assert (trained["top_key"], round(trained["top_weight"], 2)) == ("animal", 0.68)
    assert compute_query("beta=0").numbers["effective_keys"] == pytest.approx(16)
    assert set(np.unique(compute_query("beta=inf").tables["heat"]["image"][0])) == {0, 1}
    assert compute_query("rule=sparsemax").numbers["zero_weights"] > 8


def test_output_is_weighted_mean_of_values():
    heads = examples.load_heads("animal")
    expected = heads.weights(3, 1, 0.5)[10] @ heads.values[3, 1]
    np.testing.assert_allclose(
        compute_query("beta=0.5").tables["output"]["top"], expected, atol=1e-6
    )


def test_weight_of_hidden_special_tokens_is_reported():
    result = compute_query("special=0&query=0")
    visible_weight = result.tables["heat"]["image"][0].sum(axis=1)
    special_weight = examples.load_heads("animal").weights(3, 1)[:, [0, -1]].sum(axis=1)
    np.testing.assert_allclose(visible_weight, 1 - special_weight[1:-1], atol=1e-6)
    assert result.summary.startswith("“the₁” gives")
    assert (
        f"{special_weight[1]:.0%} of its weight, and {special_weight.mean():.0%} of the"
        in result.summary
    )


def test_picking_merged_word_selects_its_first_token():
    app_state = open_tab("example=pieces&merge=1&special=0")
    words = compute_result(app_state).tables["words"]["word"]
    result = send_event(app_state, "words", "pick", index=words.index("unbelievably"))
    assert examples.load_heads("pieces").tokens[app_state.state.query] == "un"
    assert result.summary.startswith("“unbelievably” gives")


def test_thumbnails_match_head_weights():
    heads = examples.load_heads("animal")
    tiles = Overview(heads, show_special=True).render_mosaic(0.4, "softmax").reshape(6, 34, 12, 34)
    weights = ((tiles[4, 1:-1:2, 7, 1:-1:2] - 1) / 254) ** 2
    np.testing.assert_allclose(weights, heads.weights(4, 7, 0.4), atol=0.005)
    long_mosaic = Overview(examples.load_heads("passage"), show_special=True).render_mosaic(
        0.4, "softmax"
    )
    sums = (((long_mosaic.reshape(6, 34, 12, 34)[:, 1:-1, :, 1:-1] - 1) / 254) ** 2).sum(axis=-1)
    np.testing.assert_allclose(sums, 1, atol=0.02)


@pytest.mark.model
def test_model_runs_once_per_text_across_settings_and_views(downloaded_models, monkeypatch):
    texts, original = [], Transformer.iter_run
    monkeypatch.setattr(
        Transformer, "iter_run", lambda *args: texts.append(args[1]) or original(*args)
    )
    app_state = open_tab(text="A short text", is_interactive=True)
    for settings in ({}, {"beta": 2}, {"layer": 0, "query": 1}, {"merge": True, "special": False}):
        app_state.set_values(settings)
        assert "short" in compute_result(app_state).tables["words"]["word"]
    app_state.open_view("attention", "heads")
    assert len(compute_result(app_state).tables["words"]["word"]) == 5
    assert texts == ["A short text"]


@pytest.mark.slow
@pytest.mark.parametrize("model", [examples.MODEL, examples.LANGUAGE_MODEL])
@pytest.mark.parametrize("text", ["a", "\u200b", "😀 你好 é\n<b>$$", "[SEP] <|endoftext|>"])
def test_edge_case_texts_render_in_both_views(downloaded_models, model, text):
    for query in ("merge=1&special=0", "beta=inf&query=0", "view=heads&tied=0"):
        result = compute_query(f"model={model}&{query}", text)
        words = result.tables["words"]["word"]
        assert all(words)
        assert len(set(words)) == len(words)
        assert sum(result.tables["words"]["selected"]) == 1


@pytest.mark.model
def test_causal_query_attends_to_no_later_token(downloaded_models):
    app_state = open_tab("model=distilgpt2&query=4&beta=0")
    assert compute_result(app_state).numbers["effective_keys"] == pytest.approx(5)
    assert pack_head(app_state.state, app_state.context)["keys"].shape == (5, 64)


def test_changing_model_sets_its_trained_beta():
    app_state = open_tab()
    app_state.set_values({"model": "gpt2", "layer": 11})
    assert (app_state.state.beta, app_state.state.layer) == (1 / 8, 11)
    app_state.set_values({"model": "/etc"})
    assert (app_state.state.model, app_state.state.layer) == (examples.MODEL, 5)


@pytest.mark.model
@pytest.mark.parametrize("view", ["heatmap", "heads", "rerun"])
def test_overlong_text_gives_notice_or_raises_in_export(downloaded_models, view):
    limit = "1,024" if view == "rerun" else "512"
    (notice,) = compute_query(f"view={view}", "word " * 1100, is_interactive=True).notices
    assert f"at most {limit} tokens" in notice
    with pytest.raises(UserInputError, match=f"at most {limit} tokens"):
        compute_query(f"view={view}", "word " * 1100)


@pytest.mark.parametrize(("view", "name"), [("heatmap", examples.MODEL), ("rerun", "distilgpt2")])
@pytest.mark.parametrize("is_loopback", [False, True])
def test_missing_model_is_reported_immediately(no_downloads, view, name, is_loopback):
    capabilities = {"is_interactive": True, "is_loopback": is_loopback}
    result = compute_query(f"view={view}", **capabilities)
    assert f"gibbslab download {name}" in result.tables["missing"]["text"][0]
    assert ("download" in result.hidden) != is_loopback
    assert "cancel" in result.hidden
    text_result = compute_query(f"view={view}", "My own words", **capabilities)
    assert name in text_result.summary + "".join(text_result.notices)
    with pytest.raises(UserInputError, match=name):
        compute_query(f"view={view}", "My own words")


@pytest.mark.parametrize(("button", "method"), [("download", "start"), ("cancel", "cancel")])
def test_public_server_ignores_download_buttons(no_downloads, monkeypatch, button, method):
    calls = []
    monkeypatch.setattr(models.Model, f"{method}_download", lambda model: calls.append(model.name))
    for is_loopback in (False, True):
        controller = SessionController(
            Context(HostCapabilities(is_interactive=True, is_loopback=is_loopback))
        )
        controller.handle_message({"type": "link", "link": "tab=attention&model=gpt2"})
        controller.handle_message({"type": "action", "control": f"do:{button}"})
        assert calls == ["gpt2"] * is_loopback


def test_trial_distribution_has_excess_free_energy_kl_over_beta():
    app_state = open_tab("view=levels&beta=0.3")
    numbers = send_event(app_state, "weights", "drag trial", index=0, y=0.6).numbers
    assert app_state.state.trial == pytest.approx([0.6, 0.15, 0.25])
    assert numbers["excess"] == pytest.approx(numbers["kl"] / 0.3)
    send_event(app_state, "simplex", "drag point", x=2.0, y=0.0)
    assert app_state.state.trial == (0, 1, 0)
    assert (
        send_event(app_state, "levels", "drag levels", index=1, y=-5).numbers["trial_free_energy"]
        == 0
    )


@pytest.mark.parametrize("rule", RULES)
def test_surface_minimum_is_at_marked_point(rule):
    tables = compute_query(f"view=levels&rule={rule}&beta=0.05").tables
    (surface,) = tables["surface"]["image"]
    row, column = np.unravel_index(surface.argmin(), surface.shape)
    position = (column + 0.5) / 96, (row + 0.5) / 96 * math.sqrt(3) / 2
    assert position == pytest.approx((*tables["least"]["x"], *tables["least"]["y"]), abs=0.015)
    assert -1e-5 < surface.min() < 0.01


@pytest.mark.parametrize("query", ["levels=5,5&trial=0,0", "levels=0,1,2,3,4,20", "trial=1,1,1,1"])
def test_trial_is_normalized_for_any_level_count(query):
    app_state = open_tab(f"view=levels&{query}")
    result = compute_result(app_state)
    assert result.tables["trial"]["y"].sum() == pytest.approx(1)
    expected = level_equilibrium(app_state.state.levels, app_state.state.beta).free_energy
    assert result.numbers["free_energy"] == expected


def test_head_classes_shift_with_beta():
    hot, trained, cold = (
        compute_query(f"view=heads&example=passage&g={g}").numbers for g in (0, 1, "inf")
    )
    assert (hot["class_I"], cold["class_IV"]) == (72, 72)
    assert min(trained[f"class_{name}"] for name in ("I", "II", "III", "IV")) > 0


def test_energy_can_rise_only_with_untied_values():
    tied, untied = (compute_query(f"view=heads&layer=0&head=2&tied={t}").numbers for t in (1, 0))
    assert tied["rises"] == 0
    assert untied["largest_rise"] > 10
    assert untied["heads_that_rise"] > 36
    assert untied["least_last_energy"] == pytest.approx(tied["last_energy"], abs=1e-3)
    assert untied["most_last_energy"] > untied["last_energy"] > untied["least_last_energy"] + 50
    assert untied["basis_residual"] < 1e-9


@pytest.mark.slow
def test_rerun_view_applies_beta_to_selected_head(downloaded_models):
    app_state = open_tab(
        "view=rerun&lm_beta=0.4&scope=head&lm_layer=2&lm_head=5", "One, two, three,"
    )
    expected = (
        models.REGISTRY["distilgpt2"].load_transformer().predict("One, two, three,", 0.4, 2, 5)
    )
    *partial_results, final = app_state.view.iter_results(app_state.state, app_state.context)
    assert final.numbers["loss"] == pytest.approx(expected.loss)
    assert len(final.tables["sweep"]["x"]) == len(examples.GAINS)
    assert "recording" not in final.summary
    assert all(0 < step.progress < 1 for step in partial_results)
    assert len(list(app_state.view.iter_results(app_state.state, app_state.context))) == 1


def test_rerun_view_without_model_is_labelled_as_recording(no_downloads):
    result = compute_query("view=rerun&lm_beta=0.03")
    assert "β = 0.0312" in result.summary
    assert "nearest β in a recording" in result.summary
    assert (result.numbers["next_token"], compute_query("view=rerun").numbers["next_token"]) == (
        "hot",
        "cold",
    )


@pytest.mark.parametrize("flags", ["root_d=0", "layer_norm=1", "qk_norm=1", "root_d=0&qk_norm=1"])
def test_scaling_titles_agree_with_curves(flags):
    result = compute_query(f"view=scaling&{flags}")
    for key, pane in {"d": "dimension", "scale": "input_size", "gain": "matrix_size"}.items():
        entropies = result.tables[key]["y"]
        assert (entropies[0] - entropies[-1] < 0.6) == ("holds" in result.titles[pane])


def test_both_dimension_curves_are_labelled_for_either_root_d():
    on, off = (compute_query(f"view=scaling&root_d={flag}").tables for flag in (1, 0))
    assert (on["other"]["y"], off["other"]["y"]) == (off["d"]["y"], on["d"]["y"])
    assert on["divided"]["y"] == off["divided"]["y"] > off["undivided"]["y"]
    assert on["divided"]["colour"] == off["undivided"]["colour"] == ["entropy"]


def receive_payload(payload_name, entry):
    app_state = open_tab("view=levels", "My words stay")
    app_state.context.store.update({f"attention/{payload_name}": entry})
    app_state.apply_update(
        TAB.receives[payload_name](app_state.state, app_state.context), updates_g=False
    )
    return app_state


@pytest.mark.parametrize("beta", [0, 3.0, math.inf])
@pytest.mark.parametrize("count", [1, 5])
def test_imported_hopfield_memories_keep_their_weights(beta, count):
    pictures = np.random.default_rng(0).integers(0, 256, (count, 8, 8), dtype=np.uint8)
    network = ModernHopfield(pictures.reshape(count, -1), beta)
    cue = network.prepare_query(pictures[-1].ravel() + 1.0 * pictures[0].ravel() ** 0.9)
    entry = {
        "patterns": network.patterns,
        "cue": cue,
        "beta": beta,
        "weights": network.recall(cue).history[0],
        "names": list("abcde"[:count]),
        "selected": count - 1,
        "pictures": pictures,
        "cue_picture": pictures[0],
    }
    app_state = receive_payload("memories", entry)
    result = compute_result(app_state)
    assert result.numbers["residual"] < 1e-9
    assert result.tables["memories"]["selected"].argmax() == count - 1
    app_state.set_values({"source": "text"})
    assert (app_state.state.text, app_state.state.beta) == ("My words stay", 1 / math.sqrt(32))


@pytest.mark.model
def test_imported_sdm_radius_sets_effective_beta(downloaded_models):
    with np.errstate(divide="ignore"):
        counts = np.log(np.array(intersection_curve(64, 11), dtype=float))
    entry = {"n": 64, "radius": 11, "beta": fit_beta(64, 11).beta, "log_counts": counts}
    app_state = receive_payload("radius", entry)
    numbers = compute_result(app_state).numbers
    assert numbers["effective_beta"] == pytest.approx(14.4116, abs=1e-4)
    app_state.set_values({"beta": 2 * app_state.state.beta})
    assert compute_result(app_state).numbers["residual"] > 3 * numbers["residual"] > 0


def test_packed_head_reproduces_its_weights():
    app_state = open_tab("beta=0.4")
    payload = pack_head(app_state.state, app_state.context)
    weights = gibbs_weights(payload["keys"] @ payload["query"], payload["beta"])
    np.testing.assert_allclose(weights, payload["weights"], atol=1e-6)
    assert (payload["query_name"], payload["names"][payload["selected"]]) == ("it", "animal")


@pytest.mark.model
def test_short_text_selects_last_word_by_default(downloaded_models):
    assert compute_query(text="Ice melts quickly.").summary.startswith("“quickly” gives")


def test_level_curve_is_boltzmann_weight():
    curves = compute_query("view=levels&levels=1,4").tables["shares"]
    betas = curves["xs"][0]
    assert curves["ys"][0] == pytest.approx(1 / (1 + np.exp(-3 * betas)))
