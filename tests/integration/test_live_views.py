import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gibbslab.app.engine import url_codec
from gibbslab.app.live.frames import decode
from gibbslab.app.live.settings import LiveState
from gibbslab.app.state import serialization
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.parameters import Choice, Flag
from gibbslab.app.tabs.lattice import TAB
from pages import HeadlessPage


def compute_result(query, is_interactive=False):
    app_state = url_codec.parse_url_strict(
        f"tab=lattice&{query}", Context(HostCapabilities(is_interactive=is_interactive))
    )
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def test_default_is_critical_point_with_both_temperatures_marked():
    app_state = url_codec.parse_url_strict("tab=lattice", Context())
    assert (app_state.view.id, app_state.state.mu) == ("live", -2)
    marks = dict(
        app_state.state.get_parameter("temperature").describe_control(
            app_state.state, app_state.context
        )["marks"]
    )
    assert list(marks.values()) == pytest.approx([app_state.state.temperature, 1])
    assert app_state.state.temperature == pytest.approx(0.5672963286)
    assert "76% too high" in compute_result("", is_interactive=True).summary


def navigate_views(*views):
    """Return the app state after opening `views` in order, with no other input."""
    page = HeadlessPage("tab=connections&view=pitchfork")
    for view in views:
        page.open_view("lattice", view)
    return page.app_state


@pytest.mark.parametrize("seed", range(4))
def test_live_view_initially_relaxes_from_barrier_into_well(seed):
    app_state = navigate_views("live")
    result = app_state.view.compute_final_result(app_state.state.replace(seed=seed), Context())
    density = result.tables["readings"]["density"]  # 12 per second, for 4 s
    assert density[0] == pytest.approx(0.5, abs=0.02)
    assert density[4] < 0.85  # slowly enough to be seen
    assert density[-1] == pytest.approx(result.numbers["upper_well"], abs=0.04)


def test_transition_view_initially_shows_hysteresis_loop():
    app_state = navigate_views("live", "transition")
    assert (
        app_state.view.compute_final_result(app_state.state, Context()).numbers["loop_area"] > 0.2
    )


def test_text_refers_only_to_visible_panes():
    lattice_only, curve_only = (
        HeadlessPage(f"tab=lattice&panes={p}").controller.result for p in ("lattice", "potential")
    )
    assert "curve" not in lattice_only.summary and "curve" in curve_only.summary
    assert "only while the lattice is shown" in curve_only.pane_descriptions["potential"]


def test_mean_field_has_two_wells_where_lattice_has_one_fluid():
    result = compute_result("temperature=0.75")
    assert result.tables["wells"]["x"] == pytest.approx([0.11, 0.89], abs=0.005)
    assert result.tables["exact"]["x"] == [0.5]
    assert result.numbers["density"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("query", "density"),
    [
        ("temperature=0.5&start=empty", 0.044340311),
        ("coupling=0&temperature=1&mu=-1", 1 / (1 + math.e)),
        ("coupling=0&temperature=0&mu=-1", 0),
        ("geometry=all-to-all&temperature=0.8&start=empty&size=128", 0.1447941),
    ],
)
def test_recorded_density_matches_exact_density(query, density):
    result = compute_result(query)
    assert result.tables["exact"]["x"][0] == pytest.approx(density)
    assert result.numbers["density"] == pytest.approx(density, abs=0.004)


def test_only_export_contains_recording_and_labels_it():
    live_result, export_result = compute_result("", is_interactive=True), compute_result("")
    assert (
        "recording" not in live_result.tables and "recording" not in live_result.titles["lattice"]
    )
    assert "recording" in export_result.titles["lattice"]
    frames = [decode(row.tobytes()) for row in export_result.tables["recording"]["frame"]]
    assert [frame.density for frame in frames] == export_result.tables["readings"][
        "density"
    ].tolist()
    assert len({frame.occupancy.tobytes() for frame in frames}) == len(frames)


def test_hysteresis_occurs_only_below_critical_temperature():
    cold, hot = (compute_result(f"view=transition&temperature={t}").numbers for t in (0.4, 0.9))
    assert 0.2 < cold["loop_area"] < 0.5
    assert abs(hot["loop_area"]) < 0.02


def test_maxwell_line_joins_mean_field_binodal():
    line = compute_result("view=transition&temperature=0.8", is_interactive=True).tables["maxwell"]
    assert list(line["x"]) == [-2, -2]
    assert line["y"] == pytest.approx([0.1447941, 0.8552059])


def test_deeper_quench_nucleates_sooner():
    query = "view=transition&experiment=quench&temperature=0.4&jump="
    wait_times = [
        compute_result(query + jump).numbers["waited"] for jump in ("0.03", "0.08", "0.2")
    ]
    assert wait_times[0] == math.inf and 150 < wait_times[1] < 1000 and wait_times[2] < 100


def test_droplets_grow_only_above_critical_radius():
    result = compute_result("view=transition&experiment=droplets&temperature=0.4&speed=3")
    first, *_, last = (decode(row.tobytes()) for row in result.tables["recording"]["frame"])

    def get_quadrant_densities(frame):
        return frame.occupancy.reshape(2, 64, 2, 64).mean(axis=(1, 3)).ravel()

    is_supercritical = result.tables["placed"]["x"] > result.numbers["critical_radius"]
    assert is_supercritical.tolist() == [False, False, True, True]
    assert np.array_equal(
        get_quadrant_densities(last) > get_quadrant_densities(first), is_supercritical
    )


def build_strategy(parameter):
    if isinstance(parameter, Choice):
        return st.sampled_from(list(parameter.options))
    if isinstance(parameter, Flag):
        return st.booleans()
    range_strategy = st.integers if isinstance(parameter.default, int) else st.floats
    return st.sampled_from([parameter.low, parameter.default, parameter.high]) | range_strategy(
        parameter.low, parameter.high
    )


@pytest.mark.parametrize("view", ["live", "transition"])
@settings(max_examples=150)
@given(
    st.fixed_dictionaries(
        {name: build_strategy(parameter) for name, parameter in LiveState.get_parameters().items()}
    )
)
def test_every_valid_setting_gives_valid_result(view, values):
    context = Context(HostCapabilities(is_interactive=True))
    result = TAB.get_view(view).compute_final_result(
        TAB.state().replace(**values).constrain_values(context), context
    )
    serialization.dump_json(serialization.DeltaEncoder().encode_result(result))
    assert not {"nan", "inf"} & set(result.summary.replace(".", " ").replace(",", " ").split())
    for axis in result.axes.values():
        assert axis.span is None or -math.inf < axis.span[0] < axis.span[1] < math.inf
    for table in result.tables.values():
        assert len({len(column) for column in table.values()}) <= 1


@pytest.mark.parametrize("geometry", ["square", "triangular"])
def test_animation_frames_have_lattice_aspect_ratio(geometry):
    state = TAB.state().replace(size=32, geometry=geometry).constrain_values(Context())
    frames = TAB.get_view("live").render_animation_frames(state, Context())
    height, width, _ = frames[0].shape
    assert height / width == pytest.approx(1 if geometry == "square" else 0.866, abs=0.003)
    assert not np.array_equal(frames[0], frames[-1])
