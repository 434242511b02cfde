"""The page shell: URLs, temperature linking, sharing, iframes and connection loss."""

import http.server
import io
import threading
import urllib.error
import urllib.request

import pytest
from PIL import Image

from driver import PageDriver, Server


def build_png_upload(name="mine.png"):
    file = io.BytesIO()
    Image.effect_mandelbrot((90, 90), (-2, -1.2, 0.8, 1.2), 30).save(file, "PNG")
    return {"name": name, "mimeType": "image/png", "buffer": file.getvalue()}


def test_temperature_link_couples_tabs_and_reload_restores_them(open_page):
    driver = open_page("tab=attention&beta=0.5")
    history_length = driver.page.evaluate("history.length")
    g = 0.5 * 32**0.5
    assert driver.select_tab("Lattice gas").get_value("temperature") == pytest.approx(
        0.5672963 / g, rel=1e-4
    )
    driver.page.get_by_role("switch", name="Link this temperature").click()
    driver.set_value("temperature", 1.25).select_tab("SDM").set_value("n", 100)
    driver.page.wait_for_url("**n=100**")
    summary = driver.summary
    driver.page.reload()
    assert driver.wait_until_idle().summary == summary
    assert driver.select_tab("Attention").get_value("beta") == pytest.approx(0.5, rel=1e-4)
    assert driver.select_tab("Lattice gas").get_value("temperature") == 1.25
    assert driver.page.evaluate("history.length") == history_length + 4  # only tab switches count


def test_invalid_link_keys_are_reported_as_escaped_text(open_page):
    driver = open_page("tab=sdm&n=100&radius=nan&<img src=x>=1")
    assert [alert.split()[3] for alert in driver.alerts] == ["<img", "Radius"]
    assert driver.get_value("n") == 100
    driver.set_value("n", "lots")
    assert driver.alerts[-1].startswith("Bits in an address must be a whole number")
    assert driver.get_value("n") == 100


def test_figure_updates_during_slider_drag(open_page):
    driver = open_page("tab=attention")
    box = driver.locate_control("beta").locator("[type=range]").bounding_box()
    mouse, screenshots = driver.page.mouse, set()
    mouse.move(box["x"] + 10, box["y"] + box["height"] / 2)
    mouse.down()
    for fraction in (0.3, 0.5, 0.7):
        mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2)
        screenshots.add(driver.wait_until_idle().take_screenshot())
    assert len(screenshots) == 3


def test_arrow_keys_switch_tabs(open_page):
    driver = open_page()
    selected_tab = driver.page.get_by_role("tab", selected=True)
    for name in ("Start", "Connections"):
        selected_tab.press("ArrowLeft")
        driver.wait_until_idle()
        assert selected_tab.inner_text() == name


def test_three_iframes_work_in_cross_origin_page(open_page):
    driver, snippets = open_page(), []
    page = driver.page
    for query in ("tab=lattice", "tab=sdm", "tab=attention"):
        driver.open_link(query).page.click("#share")
        snippets.append(page.get_by_role("textbox", name="Embed").input_value())
    post_html = '<link rel=icon href="data:,"><body style="width:760px">' + "".join(snippets)

    class BlogHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(post_html.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlogHandler) as blog_server:
        threading.Thread(target=blog_server.serve_forever, daemon=True).start()
        page.goto(f"http://localhost:{blog_server.server_port}/")
        blog_server.shutdown()
    history_length = page.evaluate("history.length")
    canvas = page.frame_locator("iframe >> nth=0").get_by_test_id("lattice")
    canvas.and_(
        canvas.page.frame_locator("iframe >> nth=0").locator(":not([data-frame='0'])")
    ).wait_for()
    for index in (1, 2):
        iframe = page.locator("iframe").nth(index)
        iframe.scroll_into_view_if_needed()
        frame = iframe.element_handle().content_frame()
        frame.wait_for_selector("#view[data-results]")
        frame.locator("[type=range]").first.press("Home")
        frame.wait_for_selector("#view[aria-busy=false]")
        assert not frame.locator("header").is_visible()
        frame.wait_for_function("Math.abs(innerHeight - document.body.offsetHeight) <= 1")
        assert frame.evaluate("document.documentElement.scrollWidth") == 760
    page.wait_for_timeout(500)
    frame_number = canvas.get_attribute("data-frame")
    page.wait_for_timeout(500)
    assert canvas.get_attribute("data-frame") == frame_number
    assert page.evaluate("history.length") == history_length


def test_state_persists_across_restart_and_limits_are_enforced(browser):
    environment = {"GIBBSLAB_VISITORS": "1", "GIBBSLAB_UPLOAD_MB": "1"}
    with Server("--public-url", "https://example.org/lab", **environment) as server:
        first_driver = PageDriver(browser, server.url).open_link("tab=hopfield")
        page = first_driver.page
        page.set_input_files("[type=file]", build_png_upload())
        page.wait_for_selector('[aria-label^="mine"]')
        summary = first_driver.wait_until_idle().set_value("beta", 7).summary
        page.click("#share")
        assert (
            page.get_by_role("textbox", name="Link")
            .input_value()
            .startswith("https://example.org/lab/?v=1")
        )
        page.keyboard.press("Escape")

        session_id = page.evaluate("GibbsLab.page.session.id")
        oversized_request = urllib.request.Request(
            f"{server.url}session/{session_id}/restore", b"", {"Content-Length": "2000000"}
        )
        with pytest.raises(urllib.error.HTTPError, match="413"):
            urllib.request.urlopen(oversized_request)

        waiting_driver = PageDriver(browser, server.url)
        waiting_driver.page.goto(server.url)
        waiting_driver.page.get_by_text("all the visitors it can take").wait_for()
        waiting_driver.context.close()
    assert server.process.returncode == 0
    page.get_by_text("connection to the server is lost").wait_for()
    with Server(port=server.port):
        page.wait_for_selector("#trouble", state="detached")
        assert first_driver.wait_until_idle().summary == summary
        assert page.locator('[aria-label^="mine"]').count()
        first_driver.context.close()
