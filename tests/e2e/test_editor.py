"""Browser tests of the lesson editor."""

import subprocess
import tomllib
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from driver import GIBBSLAB_COMMAND, PHONE, Server

V1_LESSON_PATH = Path(__file__).parents[1] / "fixtures" / "lesson_v1.toml"
BALLS_QUERY = "tab=sdm&view=balls&radius=11"
LONG_TIMEOUT = {"timeout": 60_000}


class EditorDriver:
    def __init__(self, driver):
        self.driver, self.page = driver, driver.page
        self.root = self.page.locator("#editor")

    def click_button(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()

    def get_field(self, name):
        return self.root.locator(f'[data-field="{name}"]')

    def get_field_error(self, name):
        return self.root.locator(f'[data-for="{name}"]')

    def open_from_lesson_list(self, button_name="Edit my lesson"):
        self.page.click("#lessons")
        self.page.get_by_role("button", name=button_name).click()
        expect(self.root).to_be_visible()
        return self

    def add_scene(self, title):
        self.open_from_lesson_list("Add this figure to it")
        expect(self.get_field("title")).to_be_focused()
        self.page.keyboard.type(title)
        return self

    def record_run(self, key, value):
        self.click_button("Record it")
        expect(self.page.locator("#view [type=range]:focus")).to_be_visible(**LONG_TIMEOUT)
        self.driver.wait_until_idle().set_value(key, value)
        self.page.keyboard.press("Control+Enter")
        expect(self.root.locator(".changes")).to_contain_text("→", **LONG_TIMEOUT)

    def add_claim(self, number_name):
        self.click_button("Claim a number")
        self.root.locator(f'[data-number="{number_name}"]').click()
        expect(self.get_field("claim.0.says")).to_be_focused(**LONG_TIMEOUT)

    def open_file(self, name, content):
        file = {"name": name, "mimeType": "", "buffer": content}
        self.root.locator("[type=file]").set_input_files(file)

    def save_file(self, output_directory):
        with self.page.expect_download() as download:
            self.click_button("Save as a file")
        path = output_directory / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def click_undo(self):
        self.page.locator("#undo").get_by_role("button", name="Undo").click()

    @property
    def scene_titles(self):
        return self.root.locator("ol.rows .scene > span")


def assert_check_passes(path):
    process = subprocess.run([*GIBBSLAB_COMMAND, "check", path], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "1 claims hold" in process.stdout


def write_play_and_save_scene(driver, output_directory):
    editor, page = EditorDriver(driver), driver.page
    assert not page.evaluate("performance.getEntries().some((e) => /\\/editor\\./.test(e.name))")
    page.click("#share")
    checked_panes = page.get_by_role("group", name="Panes").locator("input:checked")
    first_pane_name = checked_panes.first.get_attribute("value")
    while checked_panes.count() > 1:
        page.locator(
            f'.ticks [value="{checked_panes.last.get_attribute("value")}"]'
        ).first.uncheck()
    page.get_by_role("button", name="Add to my lesson").click()
    editor.get_field("title").fill("Small <b>balls</b>")
    expect(page.locator("#view [data-pane]")).to_have_count(1, **LONG_TIMEOUT)
    editor.get_field("question").fill(r"Does $\beta$ rise? <img src=x> It's " + '"odd"')
    editor.click_button("Add choices")
    editor.get_field("choice.0.text").fill("It rises")
    editor.get_field("choice.1.text").fill("It falls")
    editor.get_field("choice.1.why").fill("Small balls part sooner.")
    editor.get_field("choice.0.right").check()
    preview = editor.root.get_by_role("group", name="Preview")
    expect(preview.locator(".katex")).to_have_count(1)
    expect(preview).to_contain_text("Small <b>balls</b>")
    expect(preview.locator("img")).to_have_count(0)
    editor.record_run("radius", 5)
    editor.add_claim("beta")

    editor.click_button("Play")
    expect(page.locator("#lesson h2")).to_have_text("Small <b>balls</b>", **LONG_TIMEOUT)
    expect(editor.root).to_be_hidden()
    assert driver.wait_until_idle().get_value("radius") == 11
    assert driver.click_button("Run it").get_value("radius") == 5
    driver.reload_page()
    page.click("#forward")
    expect(page.locator("#lesson .claims")).to_contain_text("Beta: 28.4")
    page.click("#forward")

    path = editor.save_file(output_directory)
    expect(editor.root.get_by_role("status")).to_contain_text("no mistakes", **LONG_TIMEOUT)
    [scene] = tomllib.loads(path.read_text("utf-8"))["scene"]
    assert (scene["run"], f"panes={first_pane_name}" in scene["link"].split("&")) == (
        "radius=5",
        True,
    )
    assert_check_passes(path)
    return editor


def test_writes_plays_and_saves_scene(open_page, tmp_path):
    write_play_and_save_scene(open_page(BALLS_QUERY), tmp_path)


def test_static_site_editor_saves_scene_and_opens_files(site_driver, tmp_path):
    editor = write_play_and_save_scene(site_driver.open_link(BALLS_QUERY), tmp_path)
    editor.click_button("All scenes")
    editor.open_file("old.toml", V1_LESSON_PATH.read_bytes())
    expect(editor.scene_titles).to_have_count(28, **LONG_TIMEOUT)
    assert tomllib.loads(editor.save_file(tmp_path).read_text()) == tomllib.loads(
        V1_LESSON_PATH.read_text()
    )


def test_claim_on_running_lattice_passes_check(open_page, tmp_path):
    editor = EditorDriver(open_page("tab=lattice&size=64&temperature=1&mu=-3")).add_scene("Gas")
    editor.record_run("mu", -1.5)
    editor.add_claim("density")
    assert_check_passes(editor.save_file(tmp_path))
    editor.get_field("claim.0.tolerance").fill("0")
    editor.get_field("claim.0.tolerance").press("Tab")
    expect(editor.get_field_error("claim.0")).to_contain_text("This claim is false", **LONG_TIMEOUT)
    editor.click_button("Use the figure’s value")
    expect(editor.get_field_error("claim.0")).to_be_empty(**LONG_TIMEOUT)


def test_validation_errors_appear_while_typing(open_page):
    editor = EditorDriver(open_page(BALLS_QUERY)).add_scene("Balls")
    for field, text, expected_error in [
        ("question", r"Is $\bta$ large?", r"\bta is not a LaTeX command"),
        ("explanation", r"It is $\frac{1}{2$.", "braces"),
        ("explanation", r"It is \beta.", "outside a formula"),
        ("equation", r"$\beta$", "leave out the $"),
        ("experiment", "[Shrink it](radios=5)", "radios"),
        ("title", "", "needs a title"),
    ]:
        editor.get_field(field).fill(text)
        expect(editor.get_field_error(field)).to_contain_text(expected_error, **LONG_TIMEOUT)
        editor.get_field(field).fill(
            r"\energy{E}" if field == "equation" else "It costs $5, or $x$."
        )
        expect(editor.get_field_error(field)).to_be_empty()
    editor.click_button("Record it")
    editor.click_button("Keep")
    expect(editor.page.locator("#notices")).to_contain_text("No control has moved")
    editor.click_button("Cancel")
    editor.record_run("radius", 5)
    editor.driver.wait_until_idle()
    editor.click_button("Use what is on screen")
    expect(editor.get_field_error("run")).to_contain_text("changes nothing", **LONG_TIMEOUT)
    editor.click_undo()
    expect(editor.get_field_error("run")).to_be_empty()


def test_warns_when_scene_depends_on_uploaded_data(open_page):
    driver = open_page("tab=kernel")
    rows = "".join(f"{x},{x * x}\n" for x in range(20))
    file = {"name": "mine.csv", "mimeType": "", "buffer": f"x,y\n{rows}".encode()}
    driver.page.locator("#view [type=file]").first.set_input_files(file)
    driver.page.wait_for_function("GibbsLab.page.values.source === 'table'")
    editor = EditorDriver(driver).add_scene("My table")
    expect(editor.get_field_error("link")).to_contain_text(
        "students will not have it", **LONG_TIMEOUT
    )
    editor.click_button("Use what students would see")
    driver.page.wait_for_function("GibbsLab.page.values.source !== 'table'")
    expect(editor.get_field_error("link")).to_be_empty()


def test_keyboard_reorder_and_undo_preserve_scene_references(open_page, tmp_path):
    editor = EditorDriver(open_page(BALLS_QUERY)).open_from_lesson_list()
    scenes = "".join(f'[[scene]]\ntitle = "{name}"\nlink = "{BALLS_QUERY}"\n' for name in "AB")
    text = f'version = 2\ntitle = "T"\n{scenes}[[scene]]\nuse = "mine/2"\n'
    editor.open_file("mine.toml", text.encode())
    editor.root.get_by_role("button", name="Move “B” up").press("Enter")
    expect(editor.scene_titles).to_contain_text(["B", "A", "mine/1"])
    expect(editor.root.get_by_role("button", name="Move “B” up")).to_be_focused()
    editor.root.get_by_role("button", name="Delete “B”").press("Enter")
    expect(editor.scene_titles).to_have_count(2)
    editor.get_field("title").fill("Typed since")
    editor.click_undo()
    saved_lesson = tomllib.loads(editor.save_file(tmp_path).read_text())
    assert saved_lesson["title"] == "Typed since"
    assert [scene.get("title") or scene["use"] for scene in saved_lesson["scene"]] == [
        "B",
        "A",
        "mine/1",
    ]


def test_draft_persists_across_reload_second_tab_and_file_open(open_page):
    editor = EditorDriver(open_page(BALLS_QUERY)).add_scene("First")
    editor.get_field("question").fill("Kept?")
    editor.driver.reload_page()
    expect(editor.get_field("question")).to_have_value("Kept?")
    other_editor = EditorDriver(editor.driver.open_browser_tab().open_link("tab=kernel")).add_scene(
        "Second"
    )
    editor.get_field("explanation").fill("From the first tab")
    other_editor.click_button("Previous scene")
    expect(other_editor.get_field("explanation")).to_have_value("From the first tab")
    editor.click_button("All scenes")
    expect(editor.scene_titles).to_have_text(["First", "Second"])

    editor.open_file("notes.toml", b"not a lesson")
    expect(editor.page.locator("#notices")).to_contain_text("your draft is as it was")
    editor.open_file("old.toml", V1_LESSON_PATH.read_bytes())
    expect(editor.scene_titles).to_have_count(28)
    editor.click_undo()
    expect(editor.scene_titles).to_have_text(["First", "Second"])
    editor.click_button("New lesson")
    editor.driver.reload_page()
    editor.click_button("My lesson (2 scenes)")
    expect(editor.scene_titles).to_have_text(["First", "Second"])


def test_reports_full_storage_and_still_saves_draft_to_file(open_page, tmp_path):
    editor = EditorDriver(open_page(BALLS_QUERY)).add_scene("First")
    editor.page.evaluate("""() => {
        for (let size = 1 << 22, n = 0; size; n++)
            try { localStorage.setItem(`filler${n}`, "x".repeat(size)) } catch { size >>= 1 }
    }""")
    editor.get_field("question").fill("More than there is room for. " * 9)
    expect(editor.root.get_by_role("alert")).to_contain_text("storage is full")
    assert "room for" in editor.save_file(tmp_path).read_text()
    editor.page.evaluate("localStorage.removeItem('filler0')")
    editor.get_field("explanation").fill("Room again")
    expect(editor.root.get_by_role("alert")).to_be_hidden()


def test_draft_with_newer_version_is_not_overwritten(open_page):
    driver, newer_draft = open_page(BALLS_QUERY), '{"version":2}'
    driver.page.evaluate("text => localStorage.setItem('gibbslab.lesson', text)", newer_draft)
    editor = EditorDriver(driver).add_scene("First")
    expect(editor.root.get_by_role("alert")).to_contain_text("cannot read")
    assert driver.page.evaluate("localStorage.getItem('gibbslab.lesson')") == newer_draft


def test_editing_works_offline_and_save_waits_for_reconnect(open_page):
    with Server() as first_server:
        editor = EditorDriver(open_page(BALLS_QUERY, url=first_server.url)).add_scene("First")
    expect(editor.page.locator("#trouble")).to_be_visible(**LONG_TIMEOUT)
    editor.get_field("question").fill("Written alone")
    expect(editor.root.get_by_role("group", name="Preview")).to_contain_text("Written alone")
    editor.click_button("Save as a file")
    expect(editor.root.get_by_role("status")).to_contain_text("Waiting for the lab")
    with editor.page.expect_download() as download:
        second_server = Server(port=first_server.port)
    with second_server:
        assert "Written alone" in Path(download.value.path()).read_text()
        editor.page.close()
    editor.driver.logged_errors[:] = [
        error
        for error in editor.driver.logged_errors
        if "Error" in error and "WebSocket" not in error
    ]


def test_draft_references_and_copies_scene_of_served_lesson(open_page, tmp_path):
    lesson_path = tmp_path / "theirs.toml"
    scene = f'[[scene]]\nname = "b"\ntitle = "Theirs"\nlink = "{BALLS_QUERY}"\nquestion = "Why?"'
    lesson_path.write_text(f'version = 2\ntitle = "T"\n{scene}')
    with Server("--lesson", str(lesson_path)) as server:
        editor = EditorDriver(open_page("tab=kernel", url=server.url)).open_from_lesson_list()
        editor.get_field("title").fill("Theirs")
        editor.root.get_by_text("Use a scene of another lesson").click()
        editor.root.locator("select").select_option("theirs/b")
        editor.click_button("Use it")
        expect(editor.root.get_by_role("group", name="Preview")).to_contain_text(
            "Why?", **LONG_TIMEOUT
        )
        assert editor.save_file(tmp_path).name == "my-theirs.toml"
        editor.click_button("Make a copy that I can change")
        expect(editor.get_field("question")).to_have_value("Why?")
        editor.click_button("Present")
        expect(editor.page.locator(".presenting #lesson")).to_contain_text("Why?")
        editor.page.goto(f"{server.url}?article=_draft")
        expect(editor.page.locator("#article")).to_contain_text("Why?", **LONG_TIMEOUT)
        editor.page.close()


def test_editor_fits_phone_viewport_and_passes_axe(open_page):
    editor = EditorDriver(open_page(BALLS_QUERY, **PHONE)).add_scene("Balls")
    editor.click_button("Add choices")
    editor.record_run("radius", 5)
    editor.add_claim("beta")
    for _ in ("scene", "outline"):
        assert editor.page.evaluate("document.documentElement.scrollWidth") <= 390
        axe_results = Axe().run(editor.page, context="#editor")
        assert not axe_results.violations_count, axe_results.generate_report()
        editor.root.locator(".sheet-head button").first.click()
