"""A server process and a browser driver, for the end-to-end tests and the benchmarks."""

import contextlib
import copy
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import sync_playwright

DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
GIBBSLAB_COMMAND = [sys.executable, "-c", "from gibbslab.app.cli import main; main()"]
FAIL_STORAGE_WRITES = """() => {
    Storage.prototype.setItem = () => { throw new DOMException("full", "QuotaExceededError") };
}"""
_WAIT_FOR_RENDER_JS = """async () => {
    const panes = [...GibbsLab.page.figure.stage.panes.values()].map((pane) => pane.drawing);
    const nextFrame = () => new Promise(requestAnimationFrame);
    const timeout = new Promise((resolve) => setTimeout(resolve, 20000));
    await Promise.race([Promise.all(panes.map((pane) => pane.drawn)), timeout]);
    await nextFrame().then(nextFrame).then(nextFrame);
}"""

_NAVIGATE_HISTORY_JS = """steps => new Promise((resolve) => {
    addEventListener("popstate", () => resolve(), { once: true });
    history.go(steps);
})"""


class Server:
    """Runs `gibbslab serve`, or another `command` that prints "is ready", for a `with` block."""

    def __init__(
        self, *arguments, command="serve", program=GIBBSLAB_COMMAND, port=0, **environment
    ):
        flags = ["--no-browser"] if command == "serve" else []
        command = [*program, command, *flags, "--port", str(port), *arguments]
        self._stderr = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            text=True,
            env=os.environ | environment,
        )
        ready_line = next((line for line in self.process.stdout if "is ready" in line), None)
        assert ready_line, self.read_log()
        self.url = re.search(r"http\S+", ready_line)[0]
        self.port = urlsplit(self.url).port

    def read_log(self):
        self._stderr.seek(0)
        return self._stderr.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)


@contextlib.contextmanager
def launch_chromium(*preferred_names, flags=()):
    """Launch the Chromium in GIBBSLAB_BROWSER or on PATH, or else Playwright's bundled one."""
    default_names = "chromium", "chromium-browser", "google-chrome"
    names = [os.environ.get("GIBBSLAB_BROWSER"), *preferred_names, *default_names]
    path = next(filter(None, (shutil.which(name) for name in names if name)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


class PageDriver:
    """Drives the app's page. `logged_errors` collects console errors and external requests."""

    def __init__(self, browser, url, **context):
        self.url = url
        self.context = browser.new_context(**(context or DESKTOP))
        self.context.set_default_timeout(1000 * int(os.environ.get("GIBBSLAB_TEST_TIMEOUT", 60)))
        self.logged_errors = []
        self._create_page()

    def open_browser_tab(self):
        """Return a driver for a new tab of the same browser context."""
        driver = copy.copy(self)
        driver._create_page()
        return driver

    def _create_page(self):
        self.page = self.context.new_page()
        self.page.on(
            "pageerror", lambda error: self.logged_errors.append(error.stack or str(error))
        )
        self.page.on("console", self._record_console_error)
        self.page.on("request", self._record_external_request)

    def _record_console_error(self, message):
        if message.type == "error" or (message.type == "warning" and "bokeh" in message.text):
            self.logged_errors.append(message.text)

    def _record_external_request(self, request):
        url = urlsplit(request.url)
        if url.scheme.startswith("http") and url.hostname not in ("127.0.0.1", "localhost"):
            self.logged_errors.append(f"outside request: {request.url}")

    def open_link(self, query="", require_final=True):
        """Load the page with `query`: None is the bare URL, and "" the lattice tab."""
        if self.page.url != "about:blank":
            self.page.goto("about:blank")
        self.page.goto(self.url if query is None else f"{self.url}?{query or 'tab=lattice'}")
        return self.wait_until_idle(require_final)

    def wait_until_idle(self, require_final=True):
        """Wait until every input is rendered and, if `require_final`, long computations end."""
        final_selector = "[data-working=false]" if require_final else ""
        try:
            self.page.wait_for_selector(f"#view[aria-busy=false][data-results]{final_selector}")
        except PlaywrightError as error:
            session_state = self.page.evaluate(
                "(c => [c.isReady, c.inFlight])(window.GibbsLab?.page.session ?? {})"
            )
            raise AssertionError(
                f"page is not idle: [isReady, inFlight]={session_state}, "
                f"errors={self.collect_errors()}, alerts={self.alerts}"
            ) from error
        self.page.evaluate(_WAIT_FOR_RENDER_JS)
        return self

    def reload_page(self, require_final=True):
        self.page.reload()
        return self.wait_until_idle(require_final)

    def navigate_history(self, steps, require_final=True):
        """Go Back (`steps` = −1) or Forward (`steps` = 1)."""
        self.page.evaluate(_NAVIGATE_HISTORY_JS, steps)
        return self.wait_until_idle(require_final)

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self.wait_until_idle()

    def upload_files(self, control, *files):
        """Select `files`, which are (name, content) pairs, in the upload button `control`."""
        payloads = [{"name": name, "mimeType": "", "buffer": content} for name, content in files]
        self.locate_control(f"do:{control}").locator("input").set_input_files(payloads)
        return self

    def swipe_element(self, locator, start, end):
        """Swipe from `start` to `end`, which are (x, y) fractions of the element's size."""
        box, cdp_session = locator.bounding_box(), self.context.new_cdp_session(self.page)
        for step, (x, y) in enumerate(np.linspace(start, end, 9)):
            point = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
            kind = "touchMove" if step else "touchStart"
            cdp_session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    @property
    def view_path(self):
        return self.page.evaluate("(v => `${v.tab}/${v.id}`)(GibbsLab.page.figure.view)")

    def drag_handle(self, table, dx, dy=0, index=0):
        """Drag handle `index` of `table` by (`dx`, `dy`) pixels."""
        box = self.page.locator(f'[data-handle="{table}"]').nth(index).bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        mouse = self.page.mouse
        mouse.move(x, y)
        mouse.down()
        mouse.move(x + dx, y + dy, steps=3)
        mouse.up()
        return self.wait_until_idle()

    def locate_control(self, key):
        """Return the locator of a setting or a "do:<id>" button, expanding More if it is hidden."""
        control = self.page.locator(f'.control[data-key="{key}"]')
        if not control.is_visible() and self.page.locator(".more[aria-expanded=false]").count():
            self.page.click(".more")
        return control

    def set_value(self, key, value, require_final=True):
        """Enter `value` in the checkbox, menu, segmented button or text field for `key`."""
        control = self.locate_control(key)
        if isinstance(value, bool):
            control.locator("input").set_checked(value)
        elif control.locator("select").count():
            control.locator("select").select_option(value)
        elif control.locator(".segments").count():
            control.locator(f'button[value="{value}"]').click()
        else:
            text_field = control.locator(".value, textarea")
            text_field.fill(str(value))
            text_field.press("Enter")
        return self.wait_until_idle(require_final)

    def press_slider_key(self, key, keyboard_key, require_final=True):
        """Press `keyboard_key` (Home, End or an arrow) on the slider for `key`."""
        self.locate_control(key).locator("input[type=range]").press(keyboard_key)
        return self.wait_until_idle(require_final)

    def get_value(self, key):
        return self.page.evaluate("key => GibbsLab.page.values[key]", key)

    def select_tab(self, name, require_final=True):
        self.page.get_by_role("tab", name=name).click()
        return self.wait_until_idle(require_final)

    def select_view(self, name, require_final=True):
        self.page.click(f"#views [data-view={name}]")
        return self.wait_until_idle(require_final)

    def start_tour(self):
        self.page.evaluate("GibbsLab.page.shell.lessonPanel.startLesson('tour')")

    def toggle_details(self):
        self.page.click(".details")
        return self.wait_until_idle()

    def locate_pane(self, name):
        """Return the locator of pane `name`, expanding Details if it is not a default pane."""
        is_collapsed = self.page.locator(".details[aria-expanded=false]:visible").count()
        if is_collapsed and not self.page.locator(f'[data-pane="{name}"]').count():
            self.toggle_details()
        return self.page.locator(f'[data-pane="{name}"]')

    def take_screenshot(self, pane=None):
        return (self.locate_pane(pane) if pane else self.page.locator(".stage")).screenshot()

    @property
    def summary(self):
        return self.page.inner_text(".sentence")

    @property
    def alerts(self):
        return self.page.get_by_role("alert").all_inner_texts()

    def collect_errors(self):
        """Return `logged_errors`, plus any internal error or KaTeX error shown on the page."""
        body_text = self.page.inner_text("body") if self.page.url != "about:blank" else ""
        markers = [
            marker for marker in ("Traceback", "went wrong on our side") if marker in body_text
        ]
        return self.logged_errors + markers + self.page.locator(".katex-error").all_inner_texts()


def _save_screenshots(url, output_directory, *queries):
    """Save a desktop and a phone screenshot of each query.

    Usage: python tests/support/driver.py URL OUTPUT_DIRECTORY QUERY…
    """
    with launch_chromium() as browser:
        for device, context in {"desktop": DESKTOP, "phone": PHONE}.items():
            driver = PageDriver(browser, url, **context)
            for index, query in enumerate(queries):
                path = Path(output_directory) / f"{index}-{device}.png"
                driver.open_link(query).page.screenshot(path=path, full_page=True)
                print(path, query, driver.collect_errors(), driver.alerts)
            driver.context.close()


if __name__ == "__main__":
    _save_screenshots(*sys.argv[1:])
