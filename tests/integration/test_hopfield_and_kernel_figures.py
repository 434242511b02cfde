"""Each Hopfield and Kernel view fills its figure and reads only its declared parameters."""

import numpy as np
import pytest

from computed_views import compute_view
from figure_assertions import assert_tables_filled
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.updates import apply_update
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS
from gibbslab.app.view_api import InDetails, InMore
from pages import HeadlessPage


def load_table(view):
    page = HeadlessPage(f"tab=kernel&view={view}").upload_files(
        "table", ("mine.csv", b"1,2\n2,4\n3,5\n4,4\n")
    )
    return page.set_values(line=2).app_state


def bridge_from_attention(tab):
    return HeadlessPage("tab=attention").cross_bridge(tab).app_state


def load_pictures(view, images):
    app_state = url_codec.parse_url_strict(f"tab=hopfield&view={view}", Context())
    return apply_update(
        app_state,
        app_state.tab.arrays[0].load(app_state.state, app_state.context, {"pictures": images}),
    )


def load_points():
    app_state = url_codec.parse_url_strict("tab=hopfield&view=capacity", Context())
    points = {"alpha": [0.1], "temperature": [0.2], "overlap": [0.9]}
    update = app_state.tab.arrays[1].load(app_state.state, app_state.context, {"points": points})
    return apply_update(app_state, update)


# By view: cases that fill its optional tables or give its other kinds of result.
EXTRA_CASES = {
    "recall": lambda: [
        "tab=hopfield&cue=drawing",
        load_pictures("recall", np.zeros((2, 8, 8))),
    ],
    "crosstalk": lambda: [load_pictures("crosstalk", np.zeros((2, 8, 8)))],
    "capacity": lambda: ["tab=hopfield&view=capacity&correlation=0.05", load_points()],
    "diffusion": lambda: [load_pictures("diffusion", np.zeros((2, 8, 8)))],
    "landscape": lambda: [
        "tab=hopfield&view=landscape&confined=0",
        bridge_from_attention("hopfield"),
    ],
    "fit": lambda: [load_table("fit")],
    "error": lambda: [load_table("error")],
    "head": lambda: [bridge_from_attention("kernel")],
}
parametrize_views = pytest.mark.parametrize(
    ("tab", "view"), [(tab, view.id) for tab in ("hopfield", "kernel") for view in TABS[tab].views]
)


@parametrize_views
def test_results_fill_figure(tab, view):
    assert_tables_filled(f"tab={tab}&view={view}", *EXTRA_CASES.get(view, list)())


@parametrize_views
def test_view_needs_only_declared_parameters(tab, view):
    app_state, full_result = compute_view(f"tab={tab}&view={view}")
    parameters, controls = (
        app_state.view.state.get_parameters(),
        app_state.view.list_controls(None, InDetails, InMore).values(),
    )
    assert {key for key in controls if isinstance(key, str)} <= parameters.keys()
    minimal_state = app_state.view.state.from_values(
        {key: getattr(app_state.state, key) for key in parameters}
    )
    assert (
        app_state.view.compute_final_result(minimal_state, Context()).summary == full_result.summary
    )


@parametrize_views
def test_single_pane_result_has_all_tables_of_that_pane(tab, view):
    app_state, full_result = compute_view(f"tab={tab}&view={view}")
    for name, pane in app_state.view.panes.items():
        pane_result = app_state.view.compute_final_result(
            app_state.state, app_state.context.with_panes([name])
        )
        assert (
            pane.get_required_columns().keys() & full_result.tables.keys()
            <= pane_result.tables.keys()
        ), name
        assert pane_result.numbers.keys() <= full_result.numbers.keys()


@pytest.mark.parametrize(
    ("query", "target"),
    [
        ("tab=hopfield", "hopfield.memories.MemorySet.get_classical_network"),
        ("tab=hopfield", "hopfield.memories.MemorySet.create_dense_network"),
        ("tab=hopfield&view=crosstalk", "hopfield.memories.MemorySet.pseudoinverse"),
        ("tab=hopfield&view=capacity&panes=trial", "hopfield.capacity._run_experiment"),
        ("tab=hopfield&view=capacity&panes=phases", "hopfield.capacity._run_trial"),
        ("tab=hopfield&view=capacity&panes=phases", "hopfield.limits._run_experiment"),
        ("tab=hopfield&view=crosstalk", "hopfield.flips._add_couplings"),
        ("tab=hopfield&view=crosstalk", "hopfield.flips._add_flips"),
        ("tab=hopfield&view=scaling&panes=wells", "hopfield.scaling._run_experiment"),
        ("tab=hopfield&view=landscape&panes=plane", "hopfield.landscape._build_branch_tables"),
        ("tab=hopfield&view=landscape&panes=branches", "hopfield.landscape._build_energy_tables"),
        ("tab=kernel", "kernel.fit._build_attention_map"),
        ("tab=kernel&view=error&panes=fits", "kernel.tradeoff._build_error_tables"),
    ],
)
def test_hidden_panes_are_not_computed(query, target, monkeypatch):
    def raise_error(*arguments):
        raise NotImplementedError

    monkeypatch.setattr(
        f"gibbslab.app.tabs.{target}", property(raise_error) if "pseudo" in target else raise_error
    )
    app_state = url_codec.parse_url_strict(query, Context())
    assert [*app_state.iter_results()][-1].summary
    with pytest.raises(NotImplementedError):
        app_state.view.compute_final_result(app_state.state, Context())


def test_recall_summary_mentions_hidden_network_only_if_changed():
    page = HeadlessPage("tab=hopfield")
    assert "classical" not in page.controller.result.summary
    summary = page.set_values(rule="hebb").controller.result.summary
    assert summary.startswith("The classical network") and "dense" not in summary


def test_recall_plots_energy_and_weights_of_visible_networks_only():
    def compute_tables(panes):
        app_state = url_codec.parse_url_strict(
            f"tab=hopfield&panes=gallery,energy{panes}", Context()
        )
        return [*app_state.iter_results()][-1].tables

    classical_only, no_network = compute_tables(",classical"), compute_tables("")
    assert "classical energy" in classical_only and "modern energy" not in classical_only
    assert not classical_only["gallery"]["weight"].any()
    assert {"classical energy", "dense energy", "modern energy"} <= no_network.keys()
    assert no_network["gallery"]["weight"].sum() == pytest.approx(1)


def test_loaded_table_shows_rows_and_corrections_by_default():
    app_state = load_table("fit")
    (result,) = app_state.iter_results()
    assert app_state.get_layout().panes.keys() - set(result.hidden) == {
        "fit",
        "rows",
        "about",
        "columns",
    }
    assert result.tables["rows"]["line"] == [1, 2, 3, 4]


def test_map_is_hidden_only_while_table_rows_are_visible():
    app_state = load_table("fit")
    assert "map" in app_state.view.compute_final_result(app_state.state, app_state.context).hidden
    assert (
        "map"
        not in app_state.view.compute_final_result(
            app_state.state, app_state.context.with_panes(["map"])
        ).hidden
    )
