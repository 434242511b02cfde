"""The Linear view's pictures, curves and neighbours all derive from the same stored pairs."""

import numpy as np
import pytest

from gibbslab.app.engine import url_codec
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.connections import TAB, pairs
from gibbslab.app.tabs.connections.state import ConnectionsState
from pages import HeadlessPage

RULES = ("hebb", "delta", "softmax")


def open_view(query=""):
    return url_codec.parse_url_strict(f"tab=connections&view=linear&{query}", Context())


def compute_result(query=""):
    app_state = open_view(query)
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def test_hebb_blurs_all_delta_recalls_newest_softmax_recalls_all():
    targets, *rows = compute_result().tables["answers"]["image"].astype(int).reshape(4, 6, -1)
    hebb, delta, softmax = (np.abs(row - targets).mean(axis=1) for row in rows)
    assert hebb.min() > 5 and softmax.max() < 3
    assert delta[-1] < 0.5 and delta[0] > 10


def test_errors_are_computed_over_full_pictures():
    numbers, values = (
        compute_result("pairs=9&stretch=2&noise=0.3").numbers,
        pairs._load_letters()[0][:9],
    )
    for rule in RULES:
        outputs = pairs.get_addresses(16, 2, 0.3, 0).compute_weights(9, rule, 8) @ values
        error = ((outputs - values) ** 2).sum() / (values**2).sum()
        assert numbers[f"{rule}_error"] == pytest.approx(error)


def test_only_softmax_error_depends_on_beta():
    cold, hot = (compute_result(f"pairs=26&softmax_beta={beta}").numbers for beta in ("inf", 0))
    assert (cold["softmax_error"], hot["softmax_error"]) == pytest.approx((0, 1))
    assert (cold["hebb_error"], cold["delta_error"]) == (hot["hebb_error"], hot["delta_error"])


def test_stretch_changes_neighbours_but_not_key_positions():
    results = [compute_result(f"stretch={stretch}") for stretch in (0.25, 1, 4)]
    assert len({frozenset(result.numbers["neighbours"]) for result in results}) == 3
    positions = [
        {
            row
            for name in ("near keys", "far keys")
            for row in zip(*r.tables[name].values(), strict=True)
        }
        for r in results
    ]
    assert positions[0] == positions[1] == positions[2]


@pytest.mark.parametrize("query", ["stretch=0.3", "stretch=3&letter=F&noise=0.5&dimensions=7"])
def test_arc_encloses_only_keys_with_highest_softmax_weight(query):
    result = compute_result(query)
    tables, edge = result.tables, result.tables["edge"]
    ranking = [pairs.LETTERS[j] for j in np.argsort(-tables["softmax"]["top"])]
    ranking.remove(tables["own key"]["text"][0])
    assert "".join(ranking[:3]) == result.numbers["neighbours"]
    near, far = (
        np.hypot(tables[name]["x"] / edge["x"][0], tables[name]["y"] / edge["y"][-1])
        for name in ("near keys", "far keys")
    )
    assert near.max() < 1 < far.min()


@pytest.mark.parametrize("query", ["pairs=1", "pairs=2&noise=1", "pairs=7&letter=D&stretch=100"])
def test_selected_letter_is_always_displayed(query):
    app_state, tables = open_view(query), compute_result(query).tables
    column = tables["answers"]["x"].tolist().index(tables["asked"]["left"][0])
    one_hot = np.eye(26)[[pairs.LETTERS.index(app_state.state.letter)]]
    assert np.array_equal(tables["answers"]["image"][column], pairs.render_outputs(one_hot)[0])


def test_taps_select_letter_and_pair_count():
    app_state, key = open_view(), compute_result().tables["near keys"]

    def send_tap(pane, x, y=0):
        return (
            app_state.view.panes[pane]
            .handlers["tap"](app_state.state, app_state.context, PointerEvent(x, y))
            .settings
        )

    assert send_tap("recall", 5.5) == send_tap("recall", 99) == {"letter": "P"}
    assert send_tap("neighbours", key["x"][0], key["y"][0]) == {"letter": key["text"][0]}
    assert send_tap("neighbours", 0.3, 0.3) == {}
    assert send_tap("error", 40) == {"pairs": 26}


def test_selected_letter_resets_to_first_when_no_longer_stored():
    assert (
        HeadlessPage("tab=connections&view=linear&letter=P").set_values(pairs=4).state.letter == "A"
    )


def test_parameter_names_do_not_collide_with_other_views():
    linear_names = (
        pairs.LinearState.get_parameters().keys() - ConnectionsState.get_parameters().keys()
    )
    other_views = [view for view in TAB.views if view.id != "linear"]
    assert not linear_names & {name for view in other_views for name in view.state.get_parameters()}
