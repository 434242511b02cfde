"""Navigation and reloads change no setting, and Undo reverts only what its notice reported."""

import pytest

from gibbslab.app.tabs import TABS
from gibbslab.core import critical_temperature
from pages import HeadlessPage, create_png
from workbooks import create_xlsx

TABLE = b"x,y,z\n1,2,7\n2,3,1\n3,5,4\n4,4,9\n5,1,2\n"
WORKBOOK = create_xlsx({name: [[x, x**2] for x in range(6)] for name in ("First", "Second")})


def reload_page(page):
    return HeadlessPage(page.link, page.context.copy_for_export())


def get_view_settings(page):
    return {name: getattr(page.state, name) for name in page.app_state.view.setting_names}


def test_explicit_defaults_survive_reload_in_another_tab():
    page = (
        HeadlessPage("tab=start")
        .open_view("lattice")
        .click_button("critical")
        .open_view("hopfield")
    )
    state = reload_page(page).open_view("lattice").state
    assert (state.temperature, state.mu) == (critical_temperature(), -2)


@pytest.mark.slow
@pytest.mark.parametrize("tab", TABS)
@pytest.mark.parametrize("entry", ["click", "link"])
def test_switching_views_and_reloading_changes_no_displayed_setting(tab, entry):
    other_tab = "sdm" if tab == "start" else "start"
    page = (
        HeadlessPage(f"tab={tab}")
        if entry == "link"
        else HeadlessPage(f"tab={other_tab}").open_view(tab)
    )
    displayed_values = {}
    for view in [*TABS[tab].views] * 2:
        page = reload_page(page.open_view(other_tab))
        page.open_view(tab).open_view(tab, view.id)
        for name, value in get_view_settings(page).items():
            owner = view.id if name in view.private_settings else tab
            assert displayed_values.setdefault((owner, name), value) == pytest.approx(value), (
                view.id
            )


def test_details_flag_persists_per_tab():
    page = (
        HeadlessPage("tab=lattice").send_message("details", on=True).open_view("lattice", "phases")
    )
    assert page.view["view"]["details"] == "close"
    assert page.open_view("sdm").view["view"]["details"] == "open"
    page = reload_page(page).open_view("lattice")
    assert page.view["view"]["details"] == "close"
    assert "panes" not in page.send_message("details", on=False).open_view("sdm").link


@pytest.mark.parametrize(
    ("link", "key", "value"),
    [
        ("tab=lattice", "geometry", "triangular"),
        ("tab=lattice&dynamics=cluster", "geometry", "all-to-all"),
        ("tab=sdm&n=1000&radius=451&distance=100", "n", 64),
        ("tab=hopfield&memory=9", "count", 3),
        ("tab=connections&view=linear&letter=M", "pairs", 2),
    ],
)
def test_constrained_setting_is_restored_when_constraint_is_lifted(link, key, value):
    page = HeadlessPage(link)
    before = page.state.to_dict()
    assert (
        page.set_values(**{key: value}).set_values(**{key: before[key]}).state.to_dict() == before
    )


def test_constrained_default_is_restored_unless_overridden():
    page = HeadlessPage("tab=lattice").set_values(geometry="triangular")
    assert reload_page(page).set_values(geometry="square").state.dynamics == "checkerboard"
    assert (
        page.set_values(dynamics="cluster").set_values(geometry="square").state.dynamics
        == "cluster"
    )


def test_slider_names_view_that_it_followed():
    page = HeadlessPage("tab=sdm&hard=1000").set_values(radius=20).open_view("sdm", "memory")
    assert page.reply["controls"]["read_radius"]["link"]["followed"] == "followed Overlap"


def test_undo_restores_table_with_corrections_and_is_reversible(caplog):
    page = (
        HeadlessPage("tab=kernel")
        .upload_files("table", ("a.csv", TABLE))
        .set_values(y_column="2", bandwidth=0.7)
    )
    page.send_pointer_event("rows", "toggle", index=3)
    before, blobs = page.state.to_dict(), page.get_blobs()
    loss = page.upload_files("table", ("b.xlsx", WORKBOOK)).reply["loss"]
    page.set_values(sheet="2").set_values(kernel="box")
    replacement, replacement_blobs = page.state.to_dict(), page.get_blobs()

    page.apply_undo(loss, blobs, replaces_entries=True)
    assert (page.state.to_dict(), page.notices) == (before | {"kernel": "box"}, [])
    page.apply_undo(page.reply["loss"], replacement_blobs)
    assert (page.state.to_dict(), page.notices, caplog.records) == (replacement, [], [])


@pytest.mark.parametrize("link", ["tab=hopfield&set=letters", "tab=sdm&view=memory&hard=1000"])
def test_undo_of_picture_removal_keeps_later_settings(link):
    page = HeadlessPage(link).upload_files(
        "add", *(("cat.png", create_png(seed)) for seed in range(2))
    )
    keys, blobs = page.result.tables["gallery"]["key"], page.get_blobs()
    loss = page.send_pointer_event("gallery", "remove", key=keys[-1]).reply["loss"]
    assert loss["text"] == "Removed “cat.png (2)”."
    page.set_values(noise=0.11, **{page.app_state.coupling.key: 430}).apply_undo(loss, blobs)
    assert (page.state.noise, page.temperature) == (0.11, 430)
    assert page.result.tables["gallery"]["key"] == keys


def test_undo_of_point_removal_keeps_later_points():
    page = HeadlessPage("tab=kernel&count=3").send_pointer_event("fit", "tap", x=0.2, y=1)
    page.send_pointer_event("fit", "tap", x=0.4, y=1)
    loss = page.send_pointer_event("fit", "remove points", index=4).reply["loss"]
    page.send_pointer_event("fit", "drag points", index=0, x=0.9, y=0).apply_undo(loss)
    assert page.result.numbers["points"] == 5
    assert {0.2, 0.4, 0.9} <= set(page.result.tables["points"]["x"])


def test_undo_that_overwrites_newer_text_reports_it():
    page = HeadlessPage("tab=attention#text=First")
    loss = page.click_button("examples").reply["loss"]
    assert page.set_values(text="Second").apply_undo(loss).state.text == "First"
    assert page.apply_undo(page.reply["loss"]).state.text == "Second"


def test_undo_of_scene_keeps_later_changes_in_other_tabs():
    page = HeadlessPage("tab=lattice&seed=7")
    loss = page.send_message("link", link="tab=lattice", scope="scene").reply["loss"]
    page.open_view("sdm").set_values(n=100).apply_undo(loss)
    assert (page.state.seed, page.app_state.states["sdm"].n) == (7, 100)
