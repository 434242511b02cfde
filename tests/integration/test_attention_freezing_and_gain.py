import math

import numpy as np
import pytest

import gibbslab
from figure_assertions import assert_tables_filled
from gibbslab.app.datasets import examples
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.descriptions import describe_controls
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.attention import freezing
from gibbslab.core import entropy, gaussian_lead, random_softmax
from pages import HeadlessPage


def compute_result(query="", view="freezing"):
    app_state = url_codec.parse_url_strict(f"tab=attention&view={view}&{query}", Context())
    return [*app_state.iter_results()][-1]


def test_freezing_fills_its_figure():
    assert_tables_filled("tab=attention&view=freezing")


@pytest.mark.parametrize("n", [10, 777, 10**6])
def test_untrained_head_is_hot_and_on_curve_at_any_length(n):
    result = compute_result(f"context_length={n}")
    assert result.numbers["beta_ratio"] == pytest.approx(1 / math.sqrt(2 * math.log(n)))
    assert result.numbers["entropy"] == pytest.approx(float(random_softmax(n, 1).entropy))
    assert "hot at any length" in result.summary and len(result.summary) < 250
    curve, marker = result.tables["length"], result.tables["untrained"]
    assert curve["x"][0] < 0.1 and curve["x"][-1] > 10
    for column in ("entropy", "collision"):
        curve_value = np.interp(marker["x"], curve["x"], curve[column])
        assert curve_value == pytest.approx(marker[column], abs=0.002)


def test_same_beta_freezes_short_context_but_not_long():
    short, long = (compute_result(f"g=4&context_length={n}") for n in (100, 10**6))
    assert "is frozen" in short.summary and "is hot" in long.summary
    assert short.numbers["collision"] > 5 * long.numbers["collision"]


def test_dots_match_rows_of_selected_head():
    result = compute_result("example=passage&layer=4&head=2&beta=0.3")
    heads, dots = examples.load_heads("passage"), result.tables["rows"]
    weights = heads.weights(4, 2, 0.3)
    np.testing.assert_allclose(dots["entropy"], entropy(weights) / math.log(102), atol=1e-5)
    np.testing.assert_allclose(dots["collision"], (weights**2).sum(axis=1), atol=1e-5)
    spreads = heads.scores(4, 2).std(axis=1, ddof=1)
    np.testing.assert_allclose(dots["x"], 0.3 * spreads / math.sqrt(2 * math.log(102)), rtol=1e-5)
    assert result.numbers["frozen_rows"] == (dots["x"] > 1).sum()
    assert result.numbers["lead"] > 4 > result.numbers["gaussian_lead"]


def compute_numbers(queries, keys, **arrays):
    return gibbslab.show(
        "tab=attention&view=freezing", queries=queries, keys=keys, **arrays
    ).numbers


def test_random_arrays_agree_with_gaussian_model():
    queries, keys = np.random.default_rng(0).normal(size=(2, 512, 64))
    numbers = compute_numbers(queries, keys, mask="causal")
    assert (numbers["rows"], numbers["frozen_rows"]) == (freezing.MAX_ROWS, 0)
    assert numbers["gaussian_lead"] < gaussian_lead(512) - 0.2  # early rows see fewer keys
    assert numbers["lead"] == pytest.approx(numbers["gaussian_lead"], abs=0.15)


def test_random_model_is_drawn_without_head_data(monkeypatch):
    assert "rows" not in compute_numbers(np.ones((3, 4)), np.ones((3, 4)))
    monkeypatch.setattr(freezing, "is_input_available", lambda state: False)
    result = compute_result("model=gpt2")
    assert "gpt2 has not been downloaded" in result.summary
    assert "length" in result.tables and "rows" not in result.tables


def test_phases_pane_alone_computes_no_curves(monkeypatch):
    monkeypatch.setattr(
        freezing, "_compute_curve", lambda n: pytest.fail("a hidden curve was computed")
    )
    assert "borders" in compute_result("panes=phases").tables


def test_gain_requires_qk_norm_and_acts_as_temperature():
    page = HeadlessPage("tab=attention&view=scaling&panes=all&qk_gain=2")
    assert (
        "qk_gain" not in describe_controls(page.app_state) and "temperature" in page.result.hidden
    )
    assert page.result.numbers == compute_result("", "scaling").numbers
    result = page.set_values(qk_norm=True).result
    assert "qk_gain" in describe_controls(page.app_state) and "T = 1/γ² = 0.25" in result.summary
    temperature_curve = result.tables["heated"]
    assert result.tables["qk_gain"]["y"] == pytest.approx(temperature_curve["y"])
    assert (
        result.numbers["entropy"] == pytest.approx(temperature_curve["y"][12])
        and temperature_curve["x"][12] < 0.26
    )
    assert compute_result("qk_norm=1", "scaling").numbers["score_spread"] == pytest.approx(
        1, abs=0.05
    )
