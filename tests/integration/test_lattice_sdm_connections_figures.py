"""The results of the Lattice gas, SDM and Connections tabs fill their figures."""

import pytest

from figure_assertions import assert_tables_filled
from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.engine.updates import cross_bridge
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.tabs import TABS

# Settings that fill a view's optional tables. Other views fill their figures by default.
CASES = {
    ("lattice", "live"): ["size=32&temperature=0.5", "size=32&temperature=0.5&ising=1"],
    ("lattice", "transition"): ["size=32&temperature=0.4&experiment=quench"],
    ("lattice", "landscape"): ["", "coupling=0&temperature=1"],
    ("lattice", "criticality"): ["size=32", "size=32&geometry=all-to-all"],
    ("sdm", "balls"): ["", "radius=11&distance=22"],
    ("sdm", "geometry"): ["", "n=4&radius=2&distance=3"],
    ("sdm", "memory"): ["hard=10000&set=random"],
    ("sdm", "keeler"): ["at_patterns=1&point_write=1&signed_read=1"],
    ("connections", "training"): ["", "parameters=projections"],
    ("connections", "network"): ["", "small=1"],
}
VIEWS = [(tab, view.id) for tab in ("lattice", "sdm", "connections") for view in TABS[tab].views]


@pytest.mark.slow
@pytest.mark.parametrize(("tab", "view"), VIEWS)
def test_results_fill_figure(tab, view):
    queries = [f"tab={tab}&view={view}&{case}" for case in CASES.get((tab, view), [""])]
    if view == "transition":  # only an interactive host shows the brush
        queries.append(
            url_codec.parse_url_strict(queries[0], Context(HostCapabilities(is_interactive=True)))
        )
    if view == "memory":  # only pictures from the Hopfield tab have a note on their origin
        app_state = url_codec.parse_url_strict("tab=sdm&view=memory&hard=10000", Context())
        app_state = transitions.open_view(app_state, "hopfield", "recall")
        app_state = cross_bridge(
            app_state, next(bridge for bridge in app_state.view.bridges if bridge.to == "sdm")
        )
        queries.append(app_state)
    assert_tables_filled(*queries)


@pytest.mark.parametrize(("tab", "view_id"), VIEWS)
def test_view_state_declares_parameters_of_its_controls(tab, view_id):
    view = TABS[tab].get_view(view_id)
    controls = [view.slider, *view.named_controls.values()]
    assert {
        name for name in controls if isinstance(name, str)
    } <= view.state.get_parameters().keys()
