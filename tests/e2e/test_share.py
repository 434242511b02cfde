"""The Share dialog, and the selected figure in each of its output formats."""

import csv
import html
import io
import re
import shlex
import tomllib
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image, ImageSequence

import gibbslab
from driver import DESKTOP, PHONE
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.figure_selection import FigureSelection
from gibbslab.app.export import export_view
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS

SPECIAL_CHARACTER_CAPTION = (
    'It\'s "hot" & #1 <b>β</b> \\n C:\\x $HOME `ls` 100% a+b=c &amp;\nsecond line é'
)
BALLS_VIEW = TABS["sdm"].get_view("balls")
PLOT_PANES = [name for name, pane in BALLS_VIEW.panes.items() if pane.options["kind"] == "plot"]
ONE_PLOT_QUERY = f"tab=sdm&view=balls&n=100&panes={PLOT_PANES[0]}"
GET_VISIBLE_KEYS = """() => [
    [...document.querySelectorAll("#scene [data-pane]:not([hidden])")].map((n) => n.dataset.pane),
    [...document.querySelectorAll(".main-controls > :not([hidden])")].map((n) => n.dataset.key),
]"""


class ShareDialog:
    def __init__(self, driver):
        self.page = driver.page
        self.page.click("#share")
        self.preview = self.page.wait_for_selector("dialog iframe").content_frame()
        self.preview.wait_for_selector("#view[data-results][aria-busy=false]")
        self.caption = self.page.get_by_role("textbox", name="Caption")

    def get_checkbox(self, group, name):
        return self.page.get_by_role("group", name=group).locator(f'[value="{name}"]')

    def get_checked_names(self, group):
        checkboxes = self.page.get_by_role("group", name=group).locator(":checked").all()
        return [checkbox.get_attribute("value") for checkbox in checkboxes]

    def select_only(self, group, *names):
        checked_names = self.get_checked_names(group)
        for name in checked_names if group == "Controls" else ():
            self.get_checkbox(group, name).uncheck()
        for name in names:
            self.get_checkbox(group, name).check()
        for name in set(self.get_checked_names(group)) - set(names):
            self.get_checkbox(group, name).uncheck()

    def wait_for_preview(self, panes, controls):
        predicate = f"value => JSON.stringify(({GET_VISIBLE_KEYS})()) === JSON.stringify(value)"
        self.preview.wait_for_function(predicate, arg=[panes, controls])

    def get_text(self, label):
        return self.page.get_by_role("textbox", name=label).input_value()

    def download_file(self, button_name):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=button_name).click()
        return download.value.path().read_bytes()

    def close(self):
        self.page.keyboard.press("Escape")
        self.page.wait_for_selector("dialog", state="detached")


def parse_selection(link):
    return url_codec.parse_url_strict(link, Context()).selection


def test_default_selection_matches_visible_panes_and_controls(open_page):
    driver = open_page("tab=hopfield&beta=7")
    panes, controls = driver.page.evaluate(GET_VISIBLE_KEYS)
    dialog = ShareDialog(driver)
    assert set(dialog.get_checked_names("Panes")) == set(panes)
    assert set(dialog.get_checked_names("Controls")) == set(controls)
    assert dialog.get_text("Link") == driver.page.url
    dialog.wait_for_preview(panes, controls)
    embed_url = html.unescape(re.search('src="(.*?)"', dialog.get_text("Embed"))[1])
    assert parse_selection(embed_url).panes == tuple(TABS["hopfield"].views[0].default_panes)
    assert "others cannot open it" in driver.page.text_content("dialog")

    dialog.get_checkbox("Panes", panes[0]).uncheck()
    assert "panes=" in dialog.get_text("Link")
    dialog.get_checkbox("Panes", panes[0]).check()
    assert dialog.get_text("Link") == driver.page.url


def test_all_formats_preserve_selection_and_special_characters(open_page, server, tmp_path):
    driver, requests = open_page(ONE_PLOT_QUERY), []
    driver.context.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    dialog = ShareDialog(driver)
    dialog.select_only("Panes", PLOT_PANES[1])  # not yet computed by the page
    dialog.select_only("Controls", "n", "radius")
    dialog.caption.fill(SPECIAL_CHARACTER_CAPTION)
    dialog.wait_for_preview([PLOT_PANES[1]], ["n", "radius"])
    dialog.preview.wait_for_selector(".authored")
    assert dialog.preview.text_content(".authored") == SPECIAL_CHARACTER_CAPTION

    expected = FigureSelection((PLOT_PANES[1],), ("n", "radius"), SPECIAL_CHARACTER_CAPTION)
    embed_url = html.unescape(re.search('src="(.*?)"', dialog.get_text("Embed"))[1])
    command = shlex.split(dialog.get_text("Command"))
    for link in (
        dialog.get_text("Link"),
        embed_url,
        tomllib.loads(dialog.get_text("Lesson"))["link"],
        command[2],
    ):
        assert parse_selection(link) == expected
        assert "hot" not in link.partition("#")[0]
    assert not set("$`!\\'") & set(command[2])  # shells expand some even in double quotes
    eval(dialog.get_text("Python"), {"gibbslab": gibbslab}).save(tmp_path / "python.svg")
    assert "$HOME" in (tmp_path / "python.svg").read_text("utf-8")

    app_state = url_codec.parse_url_strict(command[2], Context())
    assert dialog.download_file("Data (CSV)") == export_view(app_state, "csv").content
    svg = ElementTree.fromstring(dialog.download_file("SVG of"))
    assert len(svg.findall(".//{*}path")) > 5
    assert "<b>β</b>" in "".join(svg.itertext())
    assert len(Image.open(io.BytesIO(dialog.download_file("PNG of"))).getcolors(1 << 24)) > 10
    (tmp_path / "figure.html").write_bytes(dialog.download_file("(HTML)"))
    assert not [url for url in requests if "HOME" in url] and "HOME" not in server.read_log()

    driver.page.goto((tmp_path / "figure.html").as_uri())
    assert driver.wait_until_idle().page.evaluate(GET_VISIBLE_KEYS) == [[PLOT_PANES[1]], ["n"]]
    assert driver.page.text_content(".authored") == SPECIAL_CHARACTER_CAPTION


def test_preview_opens_one_session_and_does_not_modify_page(open_page):
    driver = open_page("tab=lattice&size=64")
    page, socket_names = driver.page, []
    driver.click_button("Pause")
    page.wait_for_timeout(1500)  # until the lattice is stored
    state_script = """() => [
        history.length, location.href, { ...sessionStorage }, { ...localStorage },
        document.querySelector("[data-testid=lattice]").toDataURL(),
    ]"""
    initial_state = page.evaluate(state_script)
    page.on("websocket", lambda socket: socket_names.append(socket.url.rpartition("/")[2]))
    dialog = ShareDialog(driver)
    dialog.select_only("Panes", "lattice")
    dialog.select_only("Controls", "mu")
    dialog.caption.fill("A")
    dialog.wait_for_preview(["lattice"], ["mu"])
    caption_element = dialog.preview.wait_for_selector(".authored")
    dialog.caption.press_sequentially(" gas condenses.")
    assert caption_element.text_content() == "A gas condenses."  # the element was not re-created
    assert sorted(socket_names) == ["frames", "session", "ws"]  # Panel's closes after rendering
    dialog.close()
    assert page.evaluate(state_script) == initial_state


def test_preview_shows_stored_pictures_without_modifying_them(open_page):
    png_file = io.BytesIO()
    Image.effect_mandelbrot((90, 90), (-2, -1.2, 0.8, 1.2), 30).save(png_file, "PNG")
    driver = open_page("tab=hopfield")
    driver.page.set_input_files(
        "[type=file]", {"name": "mine.png", "mimeType": "", "buffer": png_file.getvalue()}
    )
    driver.page.wait_for_selector('[aria-label^="mine"]')
    dialog = ShareDialog(driver.wait_until_idle())
    dialog.preview.wait_for_selector('[aria-label^="mine"]')
    dialog.preview.evaluate("GibbsLab.page.sendMessage({ type: 'erase' })")
    dialog.preview.wait_for_selector('[aria-label^="mine"]', state="detached")
    dialog.close()
    assert driver.reload_page().page.locator('[aria-label^="mine"]').count()
    ShareDialog(driver)
    assert (
        not driver.click_button("Forget my data")
        .reload_page()
        .page.locator('[aria-label^="mine"]')
        .count()
    )


def test_selection_persists_per_view_after_dialog_closes(open_page):
    driver = open_page("tab=sdm&view=balls")
    dialog = ShareDialog(driver)
    dialog.select_only("Panes", PLOT_PANES[0])
    dialog.select_only("Controls")
    dialog.caption.fill("Mine")
    link = dialog.get_text("Link")
    assert parse_selection(link) == FigureSelection((PLOT_PANES[0],), (), "Mine")
    dialog.close()
    dialog = ShareDialog(driver.select_tab("Kernels"))
    assert dialog.get_text("Link") == driver.page.url
    dialog.close()
    dialog = ShareDialog(driver.select_tab("SDM"))
    assert parse_selection(dialog.get_text("Link")) == parse_selection(link)
    assert dialog.caption.input_value() == "Mine"
    driver.page.get_by_role("button", name="Reset to").click()
    assert dialog.get_text("Link") == driver.page.url and not dialog.caption.input_value()


def test_selection_from_link_is_editable_and_validated(open_page):
    driver = open_page(f"{ONE_PLOT_QUERY}&controls=none#caption=Old")
    dialog = ShareDialog(driver)
    assert dialog.caption.input_value() == "Old" and dialog.get_checked_names("Controls") == []
    dialog.caption.fill("")
    dialog.select_only("Controls", "radius")
    assert parse_selection(dialog.get_text("Link")) == FigureSelection(
        (PLOT_PANES[0],), ("radius",)
    )
    dialog.get_checkbox("Panes", PLOT_PANES[0]).click()
    assert dialog.get_checked_names("Panes") == [PLOT_PANES[0]]
    assert "at least one pane" in dialog.page.inner_text("dialog")
    dialog.page.get_by_role("button", name="Animation").click()
    assert "Nothing was saved: a GIF shows" in dialog.page.get_by_role("alert").inner_text()
    assert "400" in driver.logged_errors.pop()


@pytest.mark.parametrize(("device", "theme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_dialog_fits_viewport_and_supports_keyboard_and_touch(open_page, device, theme):
    driver = open_page(f"tab=sdm&view=balls&theme={theme}", **device)
    driver.context.grant_permissions(["clipboard-read", "clipboard-write"])
    dialog, page = ShareDialog(driver), driver.page
    overflow_script = "d => [d.scrollWidth - d.clientWidth, d.scrollHeight - d.clientHeight]"
    overflow_x, overflow_y = page.locator("dialog").evaluate(overflow_script)
    assert overflow_x == 0 and (device is PHONE or overflow_y == 0)
    assert dialog.preview.evaluate("[innerWidth, document.documentElement.dataset.theme]") == [
        700,
        theme,
    ]
    frame_box, preview_box = (
        page.locator(selector).bounding_box() for selector in ("dialog iframe", ".preview")
    )
    assert frame_box["width"] == pytest.approx(min(700, preview_box["width"]), abs=18)
    violations = Axe().run(page, "dialog", {"iframes": False}).response["violations"]
    assert [v["id"] for v in violations if v["impact"] in ("serious", "critical")] == []

    checkbox, copy_button = (
        dialog.get_checkbox("Controls", "radius"),
        page.get_by_role("button", name="Copy: Link"),
    )
    if device is PHONE:
        checkbox.tap()
        copy_button.tap()
    else:
        checkbox.press("Space")
        for _ in range(40):
            page.keyboard.press("Tab")
            if copy_button.evaluate("node => node === document.activeElement"):
                page.keyboard.press("Enter")
                break
    copy_button.get_by_text("Copied").wait_for()
    assert "radius" not in parse_selection(page.evaluate("navigator.clipboard.readText()")).controls


@pytest.mark.parametrize(
    ("link", "device"),
    [
        ("tab=attention&panes=heat", PHONE),
        ("tab=hopfield&panes=cue,modern&controls=beta", DESKTOP),
        ("size=64", DESKTOP),
    ],
)
def test_page_renders_a_gif_with_changing_frames(open_page, link, device):
    dialog = ShareDialog(open_page(f"{link}#caption={'Cool+it.+' * 20}", **device))
    gif = Image.open(io.BytesIO(dialog.download_file("Animation")))
    frames = [frame.convert("L") for frame in ImageSequence.Iterator(gif)]
    assert len({frame.crop((0, 60, gif.width, 300)).tobytes() for frame in frames}) > 10
    assert frames[0].crop((0, gif.height - 35, gif.width, gif.height)).getextrema()[0] < 100


def test_lattice_csv_matches_displayed_sweep_with_hidden_panes(open_page):
    driver = (
        open_page("tab=lattice&size=64&panes=lattice").click_button("Pause").click_button("Step")
    )
    driver.page.wait_for_timeout(600)
    sweep = driver.page.get_by_test_id("lattice").get_attribute("data-sweep")
    dialog = ShareDialog(driver)
    dialog.get_checkbox("Panes", "potential").check()
    rows = list(csv.DictReader(dialog.download_file("Data (CSV)").decode("utf-8-sig").splitlines()))
    assert {row["table"] for row in rows} & set(TABS["lattice"].views[0].panes["potential"].tables)
    assert float([row for row in rows if row["table"] == "readings"][-1]["sweep"]) == float(sweep)


@pytest.mark.parametrize(
    ("link", "control_key"),
    [
        ("tab=attention&panes=heat,input&controls=text,head,beta", "head"),
        ("tab=hopfield&panes=cue,modern&controls=cue", "cue"),
        ("tab=hopfield&panes=classical&controls=step", "step"),
        ("tab=lattice&size=64&panes=lattice&controls=geometry", "geometry"),
        (f"{ONE_PLOT_QUERY}&controls=none", None),
    ],
)
def test_exported_html_has_first_exportable_control(open_page, tmp_path, link, control_key):
    driver, path = open_page("tab=sdm", reduced_motion="reduce"), tmp_path / "figure.html"
    app_state = url_codec.parse_url_strict(link, Context())
    path.write_bytes(export_view(app_state, "html").content)
    driver.page.goto(path.as_uri())
    initial_screenshot = driver.wait_until_idle().take_screenshot()
    panes, controls = driver.page.evaluate(GET_VISIBLE_KEYS)
    assert set(panes) == set(app_state.selection.panes) - {"input"}  # "input" has only controls
    assert controls == ([control_key] if control_key else [])
    assert ("control" in driver.page.inner_text(".note.small")) == bool(control_key)
    if control_key:
        control = driver.locate_control(control_key)
        if (slider := control.locator("[type=range]")).count():
            slider.press("End" if slider.input_value() == "0" else "Home")
        elif control.locator("select").count():
            control.locator("select").select_option(index=1)
        else:
            control.locator("[aria-pressed=false]").first.click()
        assert driver.wait_until_idle().take_screenshot() != initial_screenshot
