import numpy as np
import pytest
from pytest import approx

from gibbslab.app.engine import url_codec
from gibbslab.app.engine.updates import apply_update
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.lattice.controls import TO_CRITICAL_POINT
from gibbslab.app.tabs.lattice.studies import criticality, landscape, phases
from gibbslab.core import coexisting_densities

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def open_view(query):
    return url_codec.parse_url_strict(f"tab=lattice&size=32&view={query}", Context())


def compute_result(query):
    app_state = open_view(query)
    return app_state.view.compute_final_result(app_state.state, app_state.context)


@pytest.mark.slow
def test_maps_refine_and_differ_between_critical_temperatures():
    app_state = open_view("phases&temperature=0.75&mu=-1.99&seed=101")  # a seed that is not cached
    first, *_, last = app_state.view.iter_results(app_state.state, app_state.context)
    coarse, fine = (result.tables["simulated map"]["image"][0] for result in (first, last))
    assert first.progress < 0.2
    assert last.progress is None
    assert np.isfinite(coarse).all()
    assert len(np.unique(coarse)) < 100 < len(np.unique(fine))
    mean_field = last.tables["mean-field map"]["image"][0]
    jumps = [image[24] - image[23] for image in (fine, mean_field)]  # across μ_c, by T
    assert jumps[0][:16].min() > 0.9
    assert jumps[0][28] < 0.15 < 0.5 < jumps[1][28]
    assert last.numbers["density"] < 0.6 < 0.88 < last.numbers["mean_field_density"]


def test_coexistence_points_scale_with_coupling():
    points = compute_result("phases&coupling=2&seed=1").tables["points"]
    exact = coexisting_densities(points["y"], 2)[0]
    assert np.minimum(points["x"], 1 - points["x"]) == approx(exact, abs=0.012)


@pytest.mark.parametrize(
    ("handler", "x", "y", "temperature", "mu"),
    [
        (phases.handle_map_tap, 0.91234, -1.5, 0.912, -1.5),
        (phases.handle_map_tap, 0.3, -2.01, 0.3, -2),
        (phases.handle_map_tap, -0.01, -2.5, 0, -2.5),
        (phases.handle_plane_tap, 0.3, 0.4, 0.4, -2),
    ],
)
def test_tap_sets_temperature_and_mu(handler, x, y, temperature, mu):
    app_state = open_view("phases&seed=1")
    assert handler(app_state.state, app_state.context, PointerEvent(x, y)).settings == {
        "temperature": temperature,
        "mu": mu,
    }


def test_tap_in_fluid_region_sets_tapped_density():
    app_state = open_view("phases&seed=1")
    app_state.view.compute_final_result(app_state.state, app_state.context)
    app_state = apply_update(
        app_state,
        phases.handle_plane_tap(app_state.state, app_state.context, PointerEvent(0.2, 1.1)),
    )
    assert app_state.view.compute_final_result(app_state.state, app_state.context).numbers[
        "density"
    ] == approx(0.2, abs=0.01)


def test_potential_terms_sum_and_sampling_matches_enumeration():
    result = compute_result("landscape&temperature=0.8&mu=-2.2")
    terms = sum(result.tables[name]["y"] for name in ("energy", "entropy", "chemical"))
    assert terms == approx(result.tables["phi"]["y"])
    assert result.numbers["exact_density_4x4"] == approx(0.2001386510)
    assert result.numbers["sampled_density_4x4"] == approx(0.2001386510, abs=0.003)


def test_measured_barrier_matches_mean_field_only_for_all_to_all():
    square = compute_result("landscape&temperature=0.75&box=16").numbers
    assert square["measured_barrier"] < 0.001 < 0.03 < square["mean_field_barrier"]
    all_to_all = compute_result("landscape&temperature=0.9&box=16&geometry=all-to-all").numbers
    assert all_to_all["measured_barrier"] == approx(all_to_all["mean_field_barrier"], rel=0.2)


def test_run_stuck_in_one_well_is_reported_and_leaves_gaps():
    result = compute_result("landscape&temperature=0.15&geometry=all-to-all")
    assert "one side only" in result.summary
    assert "stuck" in result.titles["microstates"]
    assert result.tables["measured"]["x"].max() < 0.5


def test_peak_narrows_as_box_grows():
    small, large = (
        compute_result(f"landscape&temperature=1.5&box={box}").numbers for box in (12, 48)
    )
    assert small["peak_width"] / large["peak_width"] == approx(4, rel=0.05)


def test_binder_curves_cross_at_critical_temperature():
    numbers = compute_result("criticality&coupling=2").numbers
    assert numbers["binder_crossing"] == approx(numbers["critical_temperature"], rel=0.01)
    assert abs(numbers["binder"] - 0.61069) < 3 * numbers["binder_error"] < 0.03
    assert numbers["largest_heat_peak"] > 1.6 * numbers["smallest_heat_peak"]


@pytest.mark.slow
@pytest.mark.parametrize("view", ["phases", "landscape", "criticality"])
@pytest.mark.parametrize("geometry", ["square", "triangular", "all-to-all"])
def test_extreme_settings_compute(view, geometry):
    for settings in (
        "temperature=0&box=5",
        "temperature=0&coupling=0&mu=0",
        "temperature=1000&coupling=10&mu=1000&box=64",
        "temperature=5e-324&coupling=5e-324&mu=-1000",
        "temperature=1e-7&coupling=1e-6&mu=0",
    ):
        app_state = url_codec.parse_url(
            f"tab=lattice&size=4&view={view}&geometry={geometry}&{settings}", Context()
        )
        result = next(app_state.view.iter_results(app_state.state, app_state.context))
        assert not {"nan", "inf"} & set(
            (result.summary + result.equation).replace("{", " ").replace("}", " ").split()
        )
        assert all(np.isfinite(axis.span).all() for axis in result.axes.values())


def test_off_coexistence_is_reported_and_button_sets_critical_point():
    app_state = open_view("criticality&coupling=2&mu=-3")
    assert (
        "off μ_c" in app_state.view.compute_final_result(app_state.state, app_state.context).summary
    )
    app_state = apply_update(app_state, TO_CRITICAL_POINT.run(app_state.state, app_state.context))
    assert not TO_CRITICAL_POINT.is_enabled(app_state.state, app_state.context)
    assert (app_state.state.temperature, app_state.state.mu) == approx((2 * 0.5672963286, -4))


@pytest.mark.parametrize(
    ("module", "function_name", "query", "pane"),
    [
        (phases, "_iter_coexistence_scans", "phases", "plane"),
        (phases, "_iter_diagrams", "phases&panes=lattice", "simulated"),
        (landscape, "_iter_histograms", "landscape&panes=factors", "wells"),
        (criticality, "_measure_correlation", "criticality", "lattice,correlation"),
    ],
)
def test_hidden_pane_runs_no_simulation(monkeypatch, module, function_name, query, pane):
    monkeypatch.setattr(module, function_name, lambda *args, **kwargs: 1 / 0)
    assert next(open_view(query).iter_results()).summary
    with pytest.raises(ZeroDivisionError):
        next(open_view(f"{query}&panes={pane}").iter_results())


def test_summary_mentions_binder_cumulant_only_with_its_plot():
    *_, default = open_view("criticality&coupling=2").iter_results()
    *_, full = open_view("criticality&coupling=2&panes=all").iter_results()
    assert "Binder" in full.summary and "Binder" not in default.summary
    dots = default.tables["compressibility"]
    is_critical = np.isclose(dots["x"], default.numbers["critical_temperature"]) & (
        dots["size"] == 64
    )
    assert f"= {dots['y'][is_critical].item():.3g} " in default.equation
