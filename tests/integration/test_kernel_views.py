import itertools

import numpy as np
import pytest

from gibbslab.app.datasets import examples
from gibbslab.app.engine import url_codec
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context
from gibbslab.app.state.coupling import Bridge
from gibbslab.app.tabs import TABS
from gibbslab.app.tabs.kernel import editing, preview
from gibbslab.core import ESTIMATORS, KERNELS, fit_beta, nadaraya_watson, noisy_points
from gibbslab.core.errors import UserInputError
from pages import AppHolder


def open_tab(query=""):
    return AppHolder(url_codec.parse_url_strict(f"tab=kernel&{query}", Context()))


def compute_result(app_state):
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def send_event(app_state, handler, **fields):
    app_state.apply_update(handler(app_state.state, app_state.context, PointerEvent(**fields)))


def upload_table(app_state, text):
    app_state.apply_update(
        preview.UPLOAD.load(
            app_state.state, app_state.context, "mine.csv", preview.UPLOAD.decode(text.encode())
        ),
    )
    return compute_result(app_state)


def test_default_bandwidth_is_optimal_and_g_scales_beta():
    app_state = open_tab()
    best_bandwidth = compute_result(app_state).numbers["best_bandwidth"]
    assert app_state.state.bandwidth == pytest.approx(best_bandwidth)
    assert open_tab("g=4").state.bandwidth == pytest.approx(best_bandwidth / 2, rel=1e-5)
    expected = nadaraya_watson(*noisy_points("wave", 40, 0.25), 0.6, best_bandwidth)
    assert compute_result(app_state).numbers["estimate"] == pytest.approx(expected)


def test_map_row_equals_query_weights():
    result = compute_result(open_tab("query=0.5&bandwidth=0.2"))
    (image,) = result.tables["map"]["image"]
    np.testing.assert_allclose(image[40] / image[40].max(), result.tables["stems"]["y1"], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("view", ["fit", "error"])
@pytest.mark.parametrize(("kernel", "estimator"), list(itertools.product(KERNELS, ESTIMATORS)))
def test_extreme_settings_compute(view, kernel, estimator):
    for sample, h in itertools.product(("count=3&noise=0", "count=300&noise=1"), ("1e-150", "inf")):
        result = compute_result(
            open_tab(f"view={view}&kernel={kernel}&estimator={estimator}&{sample}&bandwidth={h}")
        )
        assert "nan" not in result.summary + result.equation


@pytest.mark.parametrize(
    "query",
    ["view=circle&length=1.7", "view=head", "view=ball&n=3&radius=3", "view=ball&n=2000&radius=2"],
)
@pytest.mark.parametrize("g", ["0", "1", "inf"])
def test_circle_head_and_ball_views_compute_at_any_g(query, g):
    result = compute_result(open_tab(f"{query}&g={g}"))
    assert 0 <= result.numbers["moved"] <= 1 + 1e-12
    assert "nan" not in result.summary + result.equation


def test_undefined_estimate_is_drawn_as_gap_and_reported():
    result = compute_result(open_tab("kernel=box&bandwidth=0.005&query=0.95"))
    assert np.isnan(result.tables["curve"]["y"]).mean() > 0.5
    assert "no answer" in result.summary


def test_point_edits_keep_bandwidth_and_round_trip_through_link():
    app_state = open_tab()
    h = app_state.state.bandwidth
    send_event(app_state, editing.add_point, x=0.6, y=1.9)
    send_event(app_state, editing.move_point, index=3, x=0.1, y=-1.5)
    send_event(app_state, editing.remove_point, index=0)
    points = compute_result(app_state).tables["points"]
    assert (len(points["x"]), points["y"][2], points["y"][-1]) == (40, -1.5, 1.9)
    assert app_state.state.bandwidth == h
    assert (
        compute_result(
            url_codec.parse_url_strict(url_codec.serialize_url(app_state), Context())
        ).numbers
        == compute_result(app_state).numbers
    )


def test_last_three_points_cannot_be_removed():
    with pytest.raises(UserInputError, match="3 points must stay"):
        send_event(open_tab("count=3"), editing.remove_point, index=0)


def test_table_is_fitted_in_its_units_and_omitted_from_link():
    app_state = open_tab()
    rows = "".join(f"{100 * i};{i % 10},5;{i * i}\n" for i in range(50))
    result = upload_table(app_state, f"secret;b;c\n{rows}7;;1\n")
    assert (result.numbers["points"], result.numbers["left_out"]) == (50, 1)
    assert app_state.state.bandwidth == pytest.approx(result.numbers["best_bandwidth"])
    assert "x is “secret”" in result.tables["about"]["text"][0]
    app_state.set_values({"y_column": "2"})
    assert (
        compute_result(app_state).axes["fit.y"].label,
        compute_result(app_state).numbers["left_out"],
    ) == ("c", 0)
    assert "secret" not in url_codec.serialize_url(app_state)


@pytest.mark.parametrize("view", ["fit", "error"])
@pytest.mark.parametrize(
    "text",
    [
        "1,2",
        "1,2\n1,3\n1,4",
        "1,5\n2,5\n3,5",
        "0,1\n1e-300,2\n1e90,3e90",
        "1e-200,1\n2e-200,2\n4e-200,0",
    ],
)
def test_degenerate_tables_give_finite_curves(view, text):
    result = upload_table(open_tab(f"view={view}"), text)
    assert np.isfinite(result.tables["curve" if view == "fit" else "mean"]["y"]).all()


def test_columns_without_common_row_give_notice():
    app_state = open_tab()
    upload_table(app_state, "a,b,c\n1,1,\n2,2,\n3,3,\n4,,4\n")
    app_state.set_values({"x_column": "2"})
    assert "No row has values in both" in compute_result(app_state).notices[0]


def test_imported_head_keeps_beta_and_selection():
    run, app_state = examples.load_heads("bank"), open_tab()
    weights = run.weights(2, 5, 0.4)[4]
    payload = {
        "keys": run.keys[2, 5],
        "values": run.values[2, 5],
        "query": run.queries[2, 5, 4],
        "beta": 0.4,
        "weights": weights,
        "names": run.tokens,
        "query_name": "the",
        "selected": 6,
        "title": "layer 2",
    }
    app_state.cross_bridge(
        Bridge("kernel", "head", "", "approximate", lambda state, context: payload)
    )
    result = compute_result(app_state)
    np.testing.assert_allclose(result.tables["keys"]["y"], weights, atol=1e-6)
    assert result.tables["name"]["text"] == ["bank"]
    assert result.numbers["moved"] > 0.01
    app_state.set_values({"equal": True})
    assert compute_result(app_state).numbers["moved"] < 1e-12


def test_imported_radius_sets_bandwidth():
    app_state, beta = open_tab("g=3"), fit_beta(1000, 451).beta
    payload = {"n": 1000, "radius": 451, "beta": beta}
    app_state.cross_bridge(
        Bridge("kernel", "radius", "", "approximate", lambda state, context: payload)
    )
    assert app_state.state.ball_bandwidth == pytest.approx(5.953**-0.5, rel=1e-3)
    fitted_residual = compute_result(app_state).numbers["moved"]
    app_state.set_values({"ball_bandwidth": 2.0})
    assert 0 < fitted_residual < compute_result(app_state).numbers["moved"]


@pytest.mark.parametrize(("tab", "view"), [("attention", "head"), ("sdm", "ball")])
def test_bridges_from_other_tabs_open_matching_view(tab, view):
    source_view = next(v for v in TABS[tab].views if any(b.to == "kernel" for b in v.bridges))
    app_state = AppHolder(url_codec.parse_url_strict(f"tab={tab}&view={source_view.id}", Context()))
    app_state.cross_bridge(next(bridge for bridge in source_view.bridges if bridge.to == "kernel"))
    assert (app_state.view.id, app_state.notices) == (view, ())
    assert app_state.get_beta_ratio() == pytest.approx(1)
    assert compute_result(app_state).summary.startswith("Approximate")


@pytest.mark.parametrize("count", [100, 400])
def test_least_error_bandwidth_is_local_minimum(count):
    def compute_numbers(extra_query=""):
        return compute_result(open_tab(f"view=error&count={count}{extra_query}")).numbers

    best_bandwidth = compute_numbers()["least_error_bandwidth"]
    narrow, optimal, wide = (
        compute_numbers(f"&bandwidth={best_bandwidth * factor}")["error"]
        for factor in (0.97, 1, 1.03)
    )
    assert optimal < min(narrow, wide)
