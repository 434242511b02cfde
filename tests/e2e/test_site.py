"""The static site's main page, served by a plain file host under a subpath."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from driver import PHONE, PageDriver
from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS
from runtime_parity import find_differences
from workbooks import create_xlsx

RUNTIME_URL_PATTERN = r"/(pyodide|boot|start)\.\w+\.bin"


def open_recording(driver, query=None):
    driver.page.goto(driver.url + (f"?{query}" if query else ""))
    expect(driver.page.locator("#recorded")).to_contain_text("A recording", timeout=30_000)
    return driver.page


def encode_test_image(image_format, colour, **options):
    pixels = np.zeros((300, 400, 3), np.uint8)
    pixels[:150] = colour
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, image_format, **options)
    return file.getvalue()


def test_start_page_renders_before_runtime_loads_then_goes_live(site_driver, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    page = open_recording(site_driver)
    canvas = page.wait_for_selector("[data-testid=lattice][data-frame]")
    initial_sizes = [
        size for path, _, size in file_host.request_log if not re.search("pyodide|worker", path)
    ]
    recording_size = max(size for path, _, size in file_host.request_log if "start-five" in path)
    assert (
        sum(initial_sizes) - recording_size * (len(file_host.list_fetched_paths("start-five")) > 1)
        < 700_000
    )
    cold_summary = site_driver.summary
    site_driver.locate_control("temperature").locator("input[type=range]").press("End")
    expect(page.locator(".sentence")).not_to_have_text(cold_summary)
    hot_summary, temperature = site_driver.summary, site_driver.get_value("temperature")
    history_length = page.evaluate("history.length")

    file_host.blocked_pattern = ""
    site_driver.wait_until_idle()
    assert (site_driver.get_value("temperature"), site_driver.summary) == (temperature, hot_summary)
    assert canvas.evaluate("canvas => canvas.isConnected")
    assert page.inner_text("#recorded") == ""
    assert "recording" not in page.inner_text(".stage")
    assert page.evaluate("history.length") == history_length
    assert file_host.bytes_sent < 10_000_000

    file_host.request_log.clear()
    site_driver.open_link(None)
    assert file_host.list_fetched_paths("") == []


def test_input_before_runtime_loads_is_preserved(site_driver, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    page = open_recording(site_driver)
    page.get_by_role("tab", name="SDM").click()
    page.wait_for_selector("#view[data-tab=sdm]")
    assert "tab=sdm" in page.url
    n_input = site_driver.locate_control("n").locator(".value")
    n_input.fill("100")
    n_input.press("Enter")
    expect(page.locator("#recorded")).to_contain_text("other settings than yours")
    file_host.blocked_pattern = ""
    site_driver.wait_until_idle()
    assert site_driver.get_value("n") == 100 and "n=100" in page.url
    assert site_driver.navigate_history(-1).view_path == "start/five"


def test_unrecorded_link_keeps_settings_until_runtime_loads(site_driver, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    page = open_recording(site_driver, "tab=sdm&n=200&radius=70")
    expect(page.locator("#recorded")).to_contain_text("other settings than yours")
    assert "n=200&radius=70" in page.url
    file_host.blocked_pattern = ""
    assert (site_driver.wait_until_idle().get_value("n"), site_driver.get_value("radius")) == (
        200,
        70,
    )


def test_runtime_load_failure_shows_error_and_keeps_recording(site_driver, file_host):
    file_host.not_found_pattern = RUNTIME_URL_PATTERN
    page = open_recording(site_driver, "tab=sdm")
    expect(page.locator("#trouble")).to_contain_text("could not be loaded")
    initial_summary = site_driver.summary
    site_driver.press_slider_key("radius", "End")
    expect(page.locator(".sentence")).not_to_have_text(initial_summary)
    radius, failure_pattern = site_driver.get_value("radius"), file_host.not_found_pattern
    file_host.not_found_pattern = ""
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#recorded")).to_have_text("", timeout=60_000)
    assert site_driver.wait_until_idle().get_value("radius") == radius
    file_host.not_found_pattern = failure_pattern


def test_views_bridges_and_lessons_work(site_driver, file_host):
    site_driver.open_link(None)
    for tab in list(TABS.values())[1:]:
        site_driver.select_tab(tab.title, require_final=False)
        for view in tab.views:
            site_driver.select_view(view.id, require_final=False)
            assert site_driver.summary and not site_driver.alerts, view.id
    site_driver.select_tab("Lattice gas", require_final=False).select_view("live")
    assert not site_driver.page.get_by_role("button", name="Room").count()
    site_driver.select_tab("Hopfield", require_final=False).select_view("recall")
    site_driver.page.locator(".bridge").first.click()
    assert not site_driver.wait_until_idle().view_path.startswith("hopfield")
    site_driver.click_button("Lessons").click_button("A lesson of my own")
    assert site_driver.get_value("radius") == 5
    site_driver.click_button("Present").page.keyboard.press("q")
    site_driver.page.wait_for_function("document.querySelector('.code')?.naturalWidth > 100")
    assert not file_host.list_fetched_paths(r"/rest\.")


def test_start_article_has_live_figures_on_phone(site_driver, browser):
    phone_driver = PageDriver(browser, site_driver.url, **PHONE).open_link(None)
    for container in phone_driver.page.locator(".box-holder").all():
        container.scroll_into_view_if_needed()
        container.locator("#view[aria-busy=false][data-results]").wait_for()
    assert len(phone_driver.page.workers) == 1 and not phone_driver.collect_errors()
    phone_driver.context.close()


def test_uploads_stay_in_browser_and_persist_across_reload(site_driver, file_host, site):
    http_methods = []
    site_driver.context.on("request", lambda request: http_methods.append(request.method))
    site_driver.open_link("tab=hopfield&panes=all")
    exif = Image.Exif()
    exif[0x112] = 3  # Orientation: rotated by 180 degrees
    files = [
        ("red.png", encode_test_image("PNG", (255, 0, 0))),
        ("blue.jpg", encode_test_image("JPEG", (0, 0, 255), exif=exif)),
    ]
    site_driver.upload_files("add", *files, ("notes.txt", b"no picture"))
    expect(site_driver.page.get_by_role("alert")).to_contain_text(
        "notes.txt: this browser cannot read"
    )
    pixels_json = site_driver.page.workers[0].evaluate(
        """python.runPython(`
import gc, json
from gibbslab.app.state.store import Store
[store] = [x for x in gc.get_objects() if isinstance(x, Store) and x.list_names("pictures/")]
pictures = [store[name]["pixels"] for name in store.list_names("pictures/")]
json.dumps([pixels[[10, 118], 64].tolist() for pixels in pictures])`)"""
    )
    assert np.allclose(
        json.loads(pixels_json), [[[255, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 255]]], atol=3
    )
    assert "red.png" in site_driver.reload_page().page.content()

    site_driver.select_tab("Kernels").toggle_details()
    site_driver.upload_files(
        "table", ("t.csv", "année;°C\n1;2,5\n2;3,5\n3;1,5\n4;0,5\n".encode("cp1252"))
    )
    expect(site_driver.page.locator("#view")).to_contain_text("année")
    site_driver.upload_files(
        "table",
        ("t.xlsx", create_xlsx({"one": [["dose", "effect"], *([k, k * k] for k in range(9))]})),
    )
    expect(site_driver.page.locator("#view")).to_contain_text("dose")
    assert set(http_methods) == {"GET"}
    assert not file_host.list_fetched_paths(r"/rest\.")


def test_share_dialog_saves_files_and_reuses_page_worker(site_driver, tmp_path):
    page = site_driver.open_link("tab=hopfield").click_button("Share").page
    page.frame_locator("iframe").locator("#view[aria-busy=false][data-results]").wait_for()
    assert len(page.workers) == 1
    assert "<gibbs-figure" in page.get_by_label("Embed in a web page", exact=True).input_value()
    for label, name in [("HTML", "f.html"), ("GIF", "f.gif"), ("CSV", "f.csv")]:
        with page.expect_download() as download:
            page.get_by_role("button", name=label).click()
        download.value.save_as(tmp_path / name)
    assert Image.open(tmp_path / "f.gif").n_frames > 5
    assert "numbers" in (tmp_path / "f.csv").read_text("utf-8")
    page.goto((tmp_path / "f.html").as_uri())
    page.wait_for_selector("#view[aria-busy=false] canvas")


def test_model_downloads_on_request_and_processes_user_text(site_driver, file_host):
    site_driver.open_link("tab=attention")
    site_driver.set_value("text", "The wizard lost his hat.")
    assert not file_host.list_fetched_paths("/model")
    site_driver.page.get_by_role("button", name="Download (91 MB)").click()
    expect(site_driver.page.locator(".stage")).to_contain_text("wizard", timeout=90_000)
    site_driver.wait_until_idle()
    app_state = url_codec.parse_url_strict(site_driver.page.url, Context())
    browser_numbers = site_driver.page.evaluate("GibbsLab.page.figure.stage.result.numbers")
    assert not find_differences(
        {"": browser_numbers}, {"": next(app_state.iter_results()).numbers}, tolerance=1e-3
    )


def test_view_over_memory_limit_offers_smaller_size(site_driver):
    site_driver.page.add_init_script(
        "Object.defineProperty(navigator, 'deviceMemory', {value: 0.5})"
    )
    site_driver.page.goto(f"{site_driver.url}?tab=sdm&view=memory")
    expect(site_driver.page.get_by_role("alert")).to_contain_text("more memory", timeout=60_000)
    site_driver.click_button("Set “Storage locations” to 10⁵")
    assert site_driver.get_value("hard") == "100000" and not site_driver.alerts


def test_failed_worker_restarts_without_data_loss(site_driver):
    site_driver.open_link("tab=hopfield&panes=all").upload_files(
        "add", ("red.png", encode_test_image("PNG", (255, 0, 0)))
    )
    expect(site_driver.page.locator("#view")).to_contain_text("red.png")
    site_driver.select_tab("Lattice gas").set_value("mu", -1.9)
    with site_driver.page.expect_worker():
        site_driver.page.workers[0].evaluate("postMessage({failure: 'as if out of memory'})")
    site_driver.page.wait_for_selector("#trouble", state="detached")
    frame_number = site_driver.page.get_attribute("[data-testid=lattice]", "data-frame")
    expect(site_driver.page.locator("[data-testid=lattice]")).not_to_have_attribute(
        "data-frame", frame_number, timeout=20_000
    )
    assert site_driver.wait_until_idle().get_value("mu") == -1.9
    assert "red.png" in site_driver.select_tab("Hopfield").page.content()


def test_long_computation_shows_progress_and_is_interruptible(site_driver):
    page = site_driver.open_link("tab=lattice&view=criticality", require_final=False).page
    page.wait_for_selector("#progress:not([hidden])")
    site_driver.select_tab("SDM")
    assert site_driver.view_path == "sdm/balls"


def test_index_page_served_as_model_part_is_rejected_and_not_cached(site_driver, file_host, site):
    parts = (site / "blog/lab/gibbslab-files").glob("model.*.bin")
    file_host.fallback_pattern = max(parts, key=lambda part: (part.stat().st_size, part.name)).name
    site_driver.open_link("tab=attention").set_value("text", "The wizard lost his hat.")
    download_button = site_driver.page.get_by_role("button", name="Download (91 MB)")
    download_button.click()
    expect(site_driver.page.locator(".stage")).to_contain_text("missing or damaged", timeout=90_000)
    file_host.fallback_pattern = ""
    download_button.click()
    expect(site_driver.locate_pane("words")).to_contain_text("wizard", timeout=90_000)


def test_stale_page_prompts_for_reload(site_driver, file_host):
    file_host.fallback_pattern = r"/start\.\w+\.bin"
    page = open_recording(site_driver, "tab=kernel")
    expect(page.locator("#trouble")).to_contain_text("reload the page", timeout=30_000)
    file_host.fallback_pattern = r"/tables\.\w+\.bin"
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#recorded")).to_have_text("", timeout=60_000)
    table = "a.csv", b"x,y\n1,2\n2,3\n3,5\n"
    site_driver.wait_until_idle().upload_files("table", table)
    expect(page.get_by_role("alert")).to_contain_text("reload the page")
    file_host.fallback_pattern = ""
    expect(site_driver.upload_files("table", table).locate_pane("about")).to_contain_text("3 rows")


def test_text_typed_before_runtime_loads_persists_across_navigation(site_driver, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    page = open_recording(site_driver, "tab=attention")
    textarea = site_driver.locate_control("text").locator("textarea")
    textarea.fill("My own words")
    for tab in "SDM", "Attention", "Kernels":
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tab", name=tab)).to_have_attribute("aria-selected", "true")
        if tab == "Attention":
            expect(textarea).to_have_value("My own words")
    assert "words" not in page.url.partition("#")[0]
    page.reload()
    page.get_by_role("tab", name="Attention").click()
    expect(textarea).to_have_value("My own words")
    file_host.blocked_pattern = ""
    assert site_driver.wait_until_idle().get_value("text") == "My own words"


@pytest.mark.parametrize(("version", "is_supported"), [("18_5", False), ("18_6", True)])
def test_unsupported_ios_versions_show_only_recording(browser, file_host, version, is_supported):
    user_agent = f"Mozilla/5.0 (iPhone; CPU iPhone OS {version} like Mac OS X) AppleWebKit/605.1.15"
    driver = PageDriver(browser, f"{file_host.url}blog/lab/", **PHONE, user_agent=user_agent)
    page = open_recording(driver, "tab=sdm")
    if is_supported:
        expect(page.locator("#recorded")).to_have_text("", timeout=60_000)
    else:
        expect(page.locator("#trouble")).to_contain_text("iOS 18.6")
    assert bool(file_host.list_fetched_paths(RUNTIME_URL_PATTERN)) == is_supported
    driver.context.close()
