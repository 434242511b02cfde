"""The Ising mode of Live, the small network of Network, and the loss pane of Fit."""

import numpy as np
import pytest

from pages import HeadlessPage

SMALL_NETWORK_LINK = "tab=connections&view=network&small=1"


def test_edits_change_probabilities_and_persist_in_link():
    page = HeadlessPage(f"{SMALL_NETWORK_LINK}&weights=0,0,0,0,0,0&biases=0,0,0,0")
    assert "equally likely" in page.result.summary
    page.send_pointer_event("parameters", "drag weight handles", index=1, x=-7)
    page.send_pointer_event("parameters", "drag bias handles", index=3, x=0.31)
    page.send_pointer_event("neurons", "tap", x=-1, y=1)
    restored = HeadlessPage(page.link)
    assert restored.state.has_values({"weights": (0, -1, 0, 0, 0, 0), "biases": (0, 0, 0, 0.3)})
    beta = 2 * np.log(1 + np.sqrt(2))
    expected = np.exp(1.3 * beta) / (16 * np.cosh(beta) * np.cosh(0.3 * beta))  # of − + + +
    assert restored.result.numbers["microstate_probability"] == pytest.approx(expected)


def test_hebb_button_stores_selected_state_and_its_negative():
    page = HeadlessPage(SMALL_NETWORK_LINK).send_pointer_event("microstates", "tap", x=0, y=5.2)
    labels = page.click_button("hebb").result.tables["probability labels"]["text"]
    assert [index for index, label in enumerate(labels) if "stable" in label] == [5, 10]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("temperature=0.5", "Below T_c = 2.269 J this is a ferromagnet"),
        ("temperature=1000&coupling=2&mu=-4", "Above T_c = 2.269 J"),
        ("geometry=triangular&mu=-3&temperature=0.91", "close to T_c = 3.641 J"),
        ("geometry=all-to-all&mu=-3&temperature=0", "is negative"),
        ("coupling=0&mu=1&temperature=2", "m = 0.245"),
        ("coupling=0&mu=0&temperature=0", "no transition"),
        ("dynamics=kawasaki", "conserve"),
    ],
)
def test_ising_summary_follows_settings(query, expected):
    result = HeadlessPage(f"tab=lattice&ising=1&{query}").result
    assert expected in result.summary
    assert "nan" not in f"{result.summary}{result.equation}{result.tables['ising']}"
    assert result.tables["ising temperature"]["x"][0] <= result.axes["magnetisation.x"].span[1]


@pytest.mark.parametrize("query", ["", "bandwidth=4", "estimator=local-linear&query=1"])
def test_loss_curve_is_lowest_at_estimate(query):
    result = HeadlessPage(f"tab=kernel&view=fit&{query}").result
    x, y = result.tables["loss"].values()
    assert x[np.nanargmin(y)] == pytest.approx(result.numbers["estimate"], abs=x[1] - x[0])
    assert result.numbers["minimum_loss"] <= np.nanmin(y)


def test_loss_is_omitted_if_hidden_or_undefined():
    assert "minimum_loss" not in HeadlessPage("tab=kernel&view=fit").controller.result.numbers
    result = HeadlessPage("tab=kernel&view=fit&kernel=box&bandwidth=1e-6").result
    assert "loss" not in result.tables and "No point" in result.pane_descriptions["loss"]
