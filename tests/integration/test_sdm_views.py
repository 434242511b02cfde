import io
import math

import numpy as np
import pytest
from PIL import Image

from gibbslab.app.datasets import pictures
from gibbslab.app.datasets.pictures import reduce_picture
from gibbslab.app.engine import url_codec
from gibbslab.app.figures.builder import build_layout
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.sdm import TAB
from gibbslab.app.tabs.sdm.memory import contents
from gibbslab.app.tabs.sdm.memory import view as memory
from gibbslab.core import intersection_curve
from pages import AppHolder

READS = ("finite", "exact", "softmax")


def open_tab(query=""):
    return AppHolder(url_codec.parse_url_strict(f"tab=sdm&{query}", Context()))


def compute_result(app_state):
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def compute_query(query=""):
    return compute_result(open_tab(query))


def press_button(app_state, name):
    app_state.apply_update(
        app_state.view.named_controls[f"do:{name}"].run(app_state.state, app_state.context)
    )


def send_event(app_state, pane, event, **fields):
    app_state.apply_update(
        build_layout(app_state.view.build_figure)
        .panes[pane]
        .handlers[event](app_state.state, app_state.context, PointerEvent(**fields)),
    )


def get_error_counts(result):
    return [result.numbers[f"wrong_{read}"] for read in READS]


def test_default_view_shows_exact_count_and_fit():
    app_state = open_tab("distance=1")
    result = compute_result(app_state)
    assert (
        app_state.view.id,
        app_state.state.n,
        app_state.state.radius,
        app_state.get_beta_ratio(),
    ) == (
        "balls",
        64,
        11,
        1,
    )
    assert "311,949,983,890" in result.summary
    assert result.numbers["beta"] == pytest.approx(14.4116, abs=5e-5)


def test_every_view_spells_out_sdm():
    assert all("sparse distributed memory" in view.question for view in TAB.views)


def test_memory_view_skips_sweeps_and_plane_by_default(monkeypatch):
    full_result = compute_query("view=memory&hard=10000")
    for function_name in ("get_ideal_sweep", "build_location_tables"):
        monkeypatch.setattr(
            memory, function_name, lambda *_: pytest.fail("a hidden pane was computed")
        )
    *_, result = open_tab("view=memory&hard=10000").iter_results()
    assert result.progress is None and "critical" not in result.summary
    assert result.numbers.items() < full_result.numbers.items()


@pytest.mark.parametrize("query", ["step=1", "set=letters&sequence=1&step=3", "set=random&step=0"])
def test_location_counts_match_plotted_locations(query):
    result = compute_query(f"view=memory&hard=10000&{query}")
    holding_count, other_count = (len(result.tables[name]["x"]) for name in ("holding", "lit"))
    assert (result.numbers["holding"], result.numbers["activated"]) == (
        holding_count,
        holding_count + other_count,
    )
    assert holding_count > 0


def test_600_digit_count_is_displayed_in_full():
    result = compute_query("n=2000&radius=950&distance=100")
    assert result.tables["digits"]["text"] == [str(intersection_curve(2000, 950)[100])]
    assert "digits" not in result.hidden


def test_disjoint_balls_have_empty_intersection():
    assert compute_query("distance=22").numbers["count"] == 705432
    result = compute_query("distance=23")
    assert (result.numbers["count"], result.tables["lens"]) == (0, {})


def test_axes_are_independent_of_radius():
    assert len({repr(compute_query(f"radius={d}").axes) for d in range(2, 32)}) == 1


@pytest.mark.parametrize("radius", [2, 11, 31])
def test_dragging_cue_sets_distance(radius):
    for distance in (0, 1, radius, 2 * radius):
        (x,) = compute_query(f"radius={radius}&distance={distance}").tables["cue"]["x"]
        app_state = open_tab(f"radius={radius}")
        send_event(app_state, "circles", "drag cue", x=x)
        assert app_state.state.distance == distance
    send_event(app_state, "circles", "drag cue", x=9)
    assert compute_result(app_state).numbers["count"] == 0


def test_dragging_fit_window_refits_without_changing_g():
    app_state = open_tab()
    press_button(app_state, "kanerva")
    assert compute_result(app_state).numbers["beta"] == pytest.approx(5.953, abs=5e-4)
    g = app_state.g
    send_event(app_state, "residuals", "drag edges", x=5000, index=1)
    assert compute_result(app_state).numbers["beta"] == pytest.approx(18.18, abs=5e-3)
    send_event(app_state, "residuals", "drag edges", x=5000, index=0)
    assert (app_state.state.fit.window, app_state.g, app_state.notices) == ((901, 902), g, ())


@pytest.mark.parametrize(
    ("g", "radius", "read_radius"), [(0, 31, 499), (1, 11, 447), ("inf", 2, 25)]
)
def test_linked_temperature_sets_radius_of_each_view(g, radius, read_radius):
    app_state = open_tab(f"g={g}")
    app_state.open_view("sdm", "memory")
    assert (app_state.state.radius, app_state.state.read_radius) == (radius, read_radius)
    assert app_state.state.get_memory_radius(app_state.context) == 447


@pytest.mark.parametrize(
    ("preset", "radii"), [("attention", (11, 5, 15)), ("kanerva", (447, 444, 448))]
)
def test_presets_give_published_optimal_radii(preset, radii):
    app_state = open_tab("view=radius&n=300")
    press_button(app_state, preset)
    names = ("signal_to_noise", "capacity", "critical_distance")
    assert tuple(compute_result(app_state).numbers[f"best_{name}"] for name in names) == radii


def test_cube_plane_and_shell_counts_agree():
    tables = compute_query("view=geometry&n=8&radius=3&distance=4").tables
    volume, *_ = curve = intersection_curve(8, 3)
    cells = tables["cell_counts"]
    counts = np.array(cells["text"], dtype=int)
    assert counts.sum() == 256
    assert counts[(cells["x"] <= 3) & (cells["y"] <= 3)].sum() == curve[4]
    assert tables["vertices"]["colour"].count("weight") == curve[4]
    assert volume * tables["rim_both"]["top"].sum() == pytest.approx(curve[4])


@pytest.mark.parametrize("view", ["balls", "geometry", "radius"])
@pytest.mark.parametrize("n", [3, 8, 9, 129, 2000])
def test_extreme_settings_compute(view, n):
    for radius, distance, locations, patterns in [
        (0, 0, 10, 1),
        (1, 1, 10, 10**9),
        (2, n, 1e30, 1),
        (999, 1, 1e30, 10**9),
        (999, n, 1e6, 100),
    ]:
        app_state = open_tab(f"view={view}&n={n}&fit_from=7&fit_to=3")
        app_state.set_values(
            {"radius": radius, "distance": distance, "locations": locations, "patterns": patterns},
        )
        result = compute_result(app_state)
        assert "nan" not in result.summary + result.equation
        assert all(map(math.isfinite, (end for a in result.axes.values() for end in a.span or ())))
        assert all(len(set(map(len, table.values()))) <= 1 for table in result.tables.values())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("photos", 14), ("fashion", 14), ("letters", 26)])
def test_all_reads_recall_every_picture_by_default(name, count):
    app_state = open_tab(f"view=memory&set={name}&stored={count}")
    for pattern in range(count):
        app_state.set_values({"pattern": pattern})
        assert get_error_counts(compute_result(app_state)) == [0, 0, 0]


def test_letters_fail_with_plain_addressing():
    assert (
        min(get_error_counts(compute_query("view=memory&set=letters&addressing=plain&hard=100000")))
        > 0
    )


def test_sequence_advances_one_pattern_per_step():
    app_state = open_tab("view=memory&set=letters&sequence=1&stored=5&hard=100000&pattern=3")
    letters = 255 * (pictures.load_builtin_pictures("letters", 64, 5).spins > 0)
    for step, letter in enumerate([4, 0, 1, 2, 3], 1):
        app_state.set_values({"step": step})
        for image in compute_result(app_state).tables["outputs"]["image"][1:]:
            assert np.array_equal(image.ravel(), letters[letter])


def test_only_rewrite_button_rewrites_finite_memory():
    app_state = open_tab("view=memory&hard=10000&step=1")
    before = compute_result(app_state).numbers
    app_state.set_values({"read_radius": 468})
    after = compute_result(app_state).numbers
    assert after["beta"] < before["beta"]
    assert after["activated"] == before["activated"]
    press_button(app_state, "rewrite")
    assert compute_result(app_state).numbers["activated"] > 2 * before["activated"]
    app_state.set_values({"read_radius": 499})
    press_button(app_state, "rewrite")
    assert compute_result(app_state).numbers["activated"] < 2700
    assert "too many locations" in app_state.notices[0]


def test_empty_reads_are_reported():
    app_state = open_tab("view=memory&hard=1000&written_radius=1&read_radius=20&step=1&noise=0.5")
    summaries = []
    for seed in range(25):
        app_state.set_values({"seed": seed})
        summaries.append(compute_result(app_state).summary)
    assert all("the ideal read finds nothing" in summary for summary in summaries)
    assert any("reaches none" in summary for summary in summaries)


def test_loaded_memory_recalls_only_within_critical_distance():
    app_state = open_tab("view=memory&set=random&stored=1000&hard=100000&noise=0.08")
    progress = [
        partial.progress
        for partial in app_state.view.iter_results(app_state.state, app_state.context)
    ]
    assert progress[-1] is None
    assert progress[:-1] == sorted(progress[:-1])
    result = compute_result(app_state)
    assert 100 < result.numbers["critical_finite"] < result.numbers["critical_exact"] < 400
    assert result.numbers["wrong_finite"] == 0
    app_state.set_values({"noise": 0.42})
    assert compute_result(app_state).numbers["wrong_finite"] > 300


def test_very_large_read_radius_has_no_critical_distance():
    result = compute_query("view=memory&set=letters&hard=100000&read_radius=499")
    assert result.summary.endswith("ideal none, softmax none.")


@pytest.mark.slow
def test_user_pictures_are_stored_recalled_and_removed():
    app_state = open_tab("view=memory&hard=100000")
    for index, pixels in enumerate(
        [*pictures.load_builtin_pictures("fashion", 32, 2).pixels, np.zeros((8, 8))]
    ):
        file = io.BytesIO()
        Image.fromarray(np.squeeze(pixels).astype(np.uint8)).save(file, "png")
        app_state.apply_update(
            contents.add_picture(
                app_state.state, app_state.context, f"{index}.png", reduce_picture(file.getvalue())
            ),
        )
        assert f"All three reads give “{index}.png”" in compute_result(app_state).summary
    send_event(
        app_state, "gallery", "remove", key=app_state.context.store.list_names("pictures/")[1]
    )
    assert compute_result(app_state).tables["gallery"]["name"] == ["0.png", "2.png"]
    for _ in range(2):
        send_event(
            app_state, "gallery", "remove", key=app_state.context.store.list_names("pictures/")[0]
        )
    assert (app_state.state.set, app_state.notices) == ("photos", ())


@pytest.mark.slow
@pytest.mark.parametrize("cue", ["noise", "mask"])
def test_imported_hopfield_memories_keep_selection_and_report_residual(cue):
    app_state = AppHolder(url_codec.parse_url_strict(f"tab=hopfield&memory=2&cue={cue}", Context()))
    app_state.cross_bridge(next(bridge for bridge in app_state.view.bridges if bridge.to == "sdm"))
    result = compute_result(app_state)
    assert "All three reads give “coffee”" in result.summary
    assert 0 < result.numbers["residual"] < 0.5
    assert "origin" not in result.hidden


def test_radius_payload_contains_fitted_beta_and_counts():
    app_state = open_tab("radius=15")
    payload = app_state.view.bridges[0].pack_payload(app_state.state, app_state.context)
    assert payload["beta"] == pytest.approx(9.4364, abs=5e-5)
    assert np.exp(payload["log_counts"]) == pytest.approx(intersection_curve(64, 15))


@pytest.mark.parametrize("flags", range(8))
def test_fields_match_hopfield_only_with_all_three_flags(flags):
    names = ("at_patterns", "point_write", "signed_read")
    query = "&".join(f"{name}={flags >> bit & 1}" for bit, name in enumerate(names))
    result = compute_query(f"view=keeler&{query}")
    assert result.numbers["same_sums"] == (flags == 7)
    assert (result.numbers["differing"] == 0) == (flags == 7)
