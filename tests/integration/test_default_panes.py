"""Every view opens on its default panes, and a link can select other panes and controls."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest

from gibbslab.app import lessons
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.descriptions import describe_controls, describe_view
from gibbslab.app.export import export_view
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS
from pages import HeadlessPage

VIEWS = [(tab.id, view.id) for tab in TABS.values() if tab.id != "start" for view in tab.views]
RELEASED_LESSON = Path(__file__).parents[1] / "fixtures/lesson_v1.toml"
GRAPHIC_KINDS = ("plot", "pictures", "lattice")
LATTICE_LINK = "tab=lattice&panes=lattice&controls=mu,temperature#caption=Raise+%CE%BC+%3Cb%3E."


def list_pane_names(description):
    if "children" in description:
        return [name for child in description["children"] for name in list_pane_names(child)]
    return [description["name"]]


@pytest.mark.slow
@pytest.mark.parametrize(("tab", "view"), VIEWS)
def test_default_panes_are_few_and_have_descriptions(tab, view):
    page = HeadlessPage("tab=connections&view=fork" if view != "fork" else "tab=sdm").open_view(
        tab, view
    )
    app_state, result = page.app_state, page.controller.result
    visible_panes = [
        pane for pane in app_state.get_layout().panes.values() if pane.name not in result.hidden
    ]
    assert app_state.view.default_panes
    main_pane = app_state.view.default_panes[0]
    assert (
        len([p for p in visible_panes if p.options["kind"] == "plot" and p.name != main_pane]) <= 2
    )
    for pane in visible_panes:
        description = result.pane_descriptions.get(pane.name, pane.options["description"])
        assert description or pane.options["kind"] not in GRAPHIC_KINDS, pane.name
    main_controls = [
        name
        for name in describe_view(app_state, "light")["main"]
        if name in describe_controls(app_state)
    ]
    assert 1 <= len(main_controls) <= 3
    assert not page.notices
    all_tables = page.result.tables
    required_tables = {
        table for pane in visible_panes for table in pane.get_required_columns()
    } & all_tables.keys()
    assert required_tables <= [*app_state.iter_results()][-1].tables.keys()


def test_link_selects_and_preserves_panes_controls_and_caption():
    page = HeadlessPage(LATTICE_LINK)
    view = page.view["view"]
    assert (list_pane_names(view["figure"]), view["caption"]) == (["lattice"], "Raise μ <b>.")
    assert (view["main"], view["more"], view["slider"]) == (("mu", "temperature"), [], "mu")
    assert HeadlessPage(page.set_values(mu=-1).link).app_state.selection == page.app_state.selection
    assert "panes=all" in page.send_message("details", on=True).link
    assert "&panes" not in page.open_view("sdm").link


def test_tables_of_hidden_panes_are_not_sent():
    partial, full = (
        HeadlessPage(f"tab=attention&panes={panes}").controller.result for panes in ("heat", "all")
    )
    assert "heat" in partial.tables and "overview" in full.tables.keys() - partial.tables.keys()


@pytest.mark.parametrize("query", ["panes=lattice,nothing", "controls=size,nothing", "panes="])
def test_unknown_pane_or_control_is_rejected_with_valid_names(query):
    (notice,) = HeadlessPage(f"tab=lattice&mu=-1&{query}").notices
    assert "or some of" in notice


def read_exported_view(html):
    archive = base64.b64decode(re.search(r'id="recording">([^<]*)', html)[1])
    return json.loads(zlib.decompress(archive).splitlines()[-1])["view"]


def test_embeds_exports_and_v1_lessons_default_to_all_panes():
    tour = lessons.parse_lesson(RELEASED_LESSON.read_text("utf-8"), "released")
    for link in ("tab=attention&embed=1", tour.scenes[0].link):
        app_state = url_codec.parse_url_strict(link, Context())
        assert app_state.get_layout().panes.keys() == app_state.view.panes.keys()
    page = export_view(url_codec.parse_url_strict("tab=attention", Context()), "html").content
    assert "overview" in read_exported_view(page.decode())["subject"]


def test_html_export_keeps_only_first_control():
    def export_html(controls):
        link = f"tab=kernel&view=fit&panes=fit&controls={controls}#caption=%3C/script%3E"
        return export_view(url_codec.parse_url_strict(link, Context()), "html").content.decode()

    assert read_exported_view(export_html("kernel,bandwidth"))["main"] == ["kernel"]
    assert read_exported_view(export_html("none"))["main"] == []
    assert export_html("none").count("</script>") == 2


def test_initial_settings_apply_unless_set_by_link_or_user():
    link_page = HeadlessPage("v=1&tab=lattice&view=live")
    assert link_page.state.to_dict() == TABS["lattice"].state().to_dict()
    before = link_page.state.to_dict()
    assert link_page.open_view("lattice", "transition").state.speed == 10
    assert link_page.open_view("lattice", "live").state.to_dict() == before | {"other_speed": 10}
    new_page = HeadlessPage("tab=sdm").open_view("lattice")
    assert (
        new_page.state.has_values(new_page.app_state.view.initial_settings)
        and new_page.app_state.g == 1
    )
    assert HeadlessPage(new_page.link).state.to_dict() == new_page.state.to_dict()
    assert (
        new_page.set_values(temperature=0.9).open_view("lattice", "transition").state.temperature
        == 0.9
    )


def test_initial_settings_keep_temperature_of_other_geometry():
    page = HeadlessPage("tab=lattice&geometry=triangular&mu=-3")
    before = page.state.to_dict()
    assert page.open_view("lattice", "transition").state.to_dict() == before | {"speed": 10}
    assert (
        HeadlessPage("tab=sdm&lattice.geometry=triangular")
        .open_view("lattice")
        .app_state.get_beta_ratio()
        == 1
    )


def test_initial_settings_keep_size_and_are_not_marked_changed():
    page = HeadlessPage("tab=sdm").open_view("lattice")
    size = page.state.size
    for view in ("transition", "live"):
        controls = describe_controls(page.open_view("lattice", view).app_state)
        assert [name for name, control in controls.items() if control.get("changed")] == []
        assert page.state.size == size


@pytest.mark.slow
@pytest.mark.parametrize(("tab", "view"), VIEWS)
def test_linked_slider_labels_its_cold_end(tab, view):
    app_state = HeadlessPage(f"tab={tab}&view={view}").app_state
    is_right_colder = app_state.get_temperature_at(4) > app_state.get_temperature_at(1 / 4)
    assert app_state.coupling.direction_label.endswith("cold") == is_right_colder


@pytest.mark.slow
def test_every_bundled_scene_has_visible_pane_in_export():
    scenes = [scene for lesson in lessons.list_shipped_lessons() for scene in lesson.scenes]
    for link in {link for scene in scenes for link in (scene.link, scene.run) if link}:
        app_state = url_codec.parse_url_strict(link, Context())
        assert app_state.get_layout().panes.keys() - set(next(app_state.iter_results()).hidden), (
            link
        )
