"""Settings change only through user input, and coupled settings change together."""

import math
import random
import sys

import numpy as np
import pytest

from gibbslab.app.engine import transitions
from gibbslab.app.live.recording import record
from gibbslab.app.live.settings import Setup
from gibbslab.app.state.parameters import Choice, Integer, Number
from gibbslab.app.tabs import TABS
from gibbslab.core import critical_temperature
from pages import HeadlessPage, create_png

VIEWS = [(tab.id, view.id) for tab in TABS.values() for view in tab.views]
TABLE = "".join(f"{year},{math.sin(year / 5)}\n" for year in range(1900, 2000)).encode()


@pytest.mark.parametrize(
    ("link", "update", "other_view"),
    [
        ("tab=lattice", {"geometry": "triangular"}, ("hopfield", None)),
        ("tab=lattice", {"coupling": 2}, ("hopfield", None)),
        ("tab=hopfield&view=landscape&beta=6", {"points": [0, 1, 0.2, 0.9]}, ("sdm", None)),
        ("tab=hopfield&view=landscape&beta=6", {"points": [0, 1, 1, 0]}, ("hopfield", "recall")),
        ("tab=hopfield", {"count": 3, "size": 32, "without": [1]}, ("hopfield", "landscape")),
        ("tab=sdm", {"n": 1000}, ("lattice", None)),
        ("tab=kernel", {"count": 400}, ("kernel", "circle")),
        ("tab=kernel&view=ball", {"radius": 20}, ("kernel", "fit")),
    ],
)
def test_temperature_survives_new_reference_navigation_and_reload(link, update, other_view):
    page = HeadlessPage(link)
    original_view, before = (page.app_state.tab.id, page.app_state.view.id), page.temperature
    assert page.set_values(**update).temperature == before
    reloaded_page = HeadlessPage(page.open_view(*other_view).link)
    assert page.open_view(*original_view).temperature == before
    assert reloaded_page.open_view(*original_view).temperature == before


@pytest.mark.parametrize("seed", range(8))
def test_leaving_and_reopening_view_changes_no_setting(seed):
    rng, app_state = random.Random(seed), HeadlessPage().app_state
    for _ in range(12):
        original_view = rng.choice(VIEWS)
        app_state = transitions.open_view(app_state, *original_view)
        name = rng.choice(
            [key for key in app_state.view.named_controls if not key.startswith("do:")]
        )
        parameter = app_state.state.get_parameter(name)
        if isinstance(parameter, Number | Integer):
            low, high = parameter.get_slider_range(app_state.state, app_state.context)
            value = rng.uniform(low, min(high, max(low, 60)))
            app_state = transitions.set_values(
                app_state, {name: round(value) if isinstance(parameter, Integer) else value}
            )
        elif isinstance(parameter, Choice) and parameter.options:
            app_state = transitions.set_values(
                app_state,
                {name: rng.choice([*parameter.get_options(app_state.state, app_state.context)])},
            )
        before = app_state.state.to_dict()
        for other_view in rng.sample(VIEWS, 2):
            app_state = transitions.open_view(app_state, *other_view)
        app_state = transitions.open_view(app_state, *original_view)
        for key in app_state.view.setting_names - (
            app_state.tab.temperature_keys - {app_state.coupling.key}
        ):
            assert getattr(app_state.state, key) == before[key], (original_view, key)


@pytest.mark.parametrize(("beta", "g"), [(math.inf, 100), (0, 0.01)])
def test_propagated_beta_ratio_is_clamped_and_source_is_labelled(beta, g):
    page = HeadlessPage("tab=attention").set_values(beta=beta).open_view("kernel")
    link = page.reply["controls"]["bandwidth"]["link"]
    assert (link["g"], link["followed"]) == (
        pytest.approx(g, rel=1e-4),
        "followed Attention: Heatmap",
    )
    assert page.open_view("attention").state.beta == beta
    assert not page.open_view("kernel").reply["controls"]["bandwidth"]["link"]["followed"]


def test_extreme_g_in_link_is_not_clamped_for_its_view():
    assert HeadlessPage("tab=attention&g=inf").state.beta == math.inf


def test_new_data_resets_g_to_1_without_affecting_other_tabs():
    page = (
        HeadlessPage("tab=attention&beta=inf")
        .open_view("kernel")
        .upload_files("table", ("t.csv", TABLE))
    )
    assert page.app_state.get_beta_ratio() == pytest.approx(1)
    assert page.reply["controls"]["bandwidth"]["link"]["followed"] == "reset for new data"
    assert page.open_view("hopfield").upload_files(
        "add", ("a.png", create_png(1))
    ).app_state.get_beta_ratio() == pytest.approx(1)
    assert page.open_view("attention").state.beta == math.inf


def test_capacity_and_recall_have_separate_temperatures():
    page = HeadlessPage("tab=hopfield&view=capacity&temperature=1.5")
    assert page.result.numbers["phase"] == "melted"
    assert page.open_view("hopfield", "recall").result.numbers["classical"] == "memory"
    page = HeadlessPage(page.set_values(temperature=0.2).link)
    assert page.reply["controls"]["temperature"]["changed"] == "0.2"
    assert page.open_view("hopfield", "capacity").state.temperature == 1.5


# These are read, but have no effect on the result.
_WITHOUT_EFFECT = {"crosstalk": {"cue", "normalise"}, "transition": {"slow"}}


@pytest.mark.slow
@pytest.mark.parametrize(("tab", "view"), VIEWS)
def test_view_exposes_every_setting_that_it_reads(tab, view, monkeypatch):
    app_state, accessed_names = HeadlessPage(f"tab={tab}&view={view}").app_state, set()
    parameters = app_state.state.get_parameters()

    def record_access(state, name):
        is_copying = sys._getframe(1).f_code.co_filename.endswith(("schema.py", "settings.py"))
        if name in parameters and not is_copying:
            accessed_names.add(name)
        return object.__getattribute__(state, name)

    monkeypatch.setattr(type(app_state.state), "__getattribute__", record_access)
    app_state.context.cache.clear()
    next(app_state.view.iter_results(app_state.state, app_state.context))
    assert accessed_names
    assert accessed_names - app_state.view.setting_names <= _WITHOUT_EFFECT.get(view, set())


def test_setting_of_other_view_appears_only_when_changed():
    assert "size" not in HeadlessPage("tab=hopfield&view=crosstalk").reply["controls"]
    assert (
        HeadlessPage("tab=hopfield&view=crosstalk&size=32").reply["controls"]["size"]["changed"]
        == "32"
    )


@pytest.mark.slow
@pytest.mark.parametrize("use_cool_button", [False, True])
@pytest.mark.parametrize(
    "update",
    [
        {"geometry": "triangular"},
        {"geometry": "all-to-all"},
        {"coupling": 2},
        {"coupling": 2, "geometry": "triangular"},
        {"coupling": 0.8},
    ],
    ids=str,
)
def test_quench_nucleates_after_delay_on_any_lattice(update, use_cool_button):
    page = HeadlessPage("view=transition&size=128" + "&temperature=0.4" * (not use_cool_button))
    if use_cool_button:
        page.set_values(**update).set_values(experiment="quench").click_button("cool")
    else:
        page.set_values(experiment="quench").set_values(**update)
    assert page.state.temperature < critical_temperature(page.state.coupling, page.state.geometry)
    density = record(Setup.from_state(page.state, "transition")).column("density")
    assert density[4] < 0.2 and density[-1] > 0.8


def test_further_button_increases_insufficient_quench_jump():
    page = HeadlessPage("view=transition&experiment=quench&coupling=2&temperature=0.6")
    assert page.state.jump == 0.075
    assert "do:further" not in page.click_button("further").reply["controls"]
    assert record(Setup.from_state(page.state, "transition")).column("density")[-1] > 0.8


def test_droplet_experiment_can_start_from_empty_vapour():
    page = HeadlessPage("view=transition&experiment=droplets&temperature=0.4&droplets=0")
    density = record(Setup.from_state(page.state, "transition")).column("density")
    assert density[0] == 0 and np.max(density) < 0.02
    assert not len(page.result.tables["placed"]["x"])
