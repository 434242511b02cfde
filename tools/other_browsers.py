"""Run the static site in Firefox and WebKit, which the browser tests cannot drive.

Firefox needs `geckodriver` on PATH. WebKit needs `WebKitWebDriver` and `xvfb-run`.
"""

import argparse
import base64
import contextlib
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests/support"))

import runtime_parity  # noqa: E402
from gibbslab.app import lessons  # noqa: E402
from static_site import RUN_PYTHON, FileHost, build_site, find_worker_path  # noqa: E402

POST = (ROOT / "examples/post/index.md").read_text("utf-8")
FIGURES = dict(re.findall(r'<gibbs-figure id="(\w+)" link="([^"]+)"', POST))
PYTHON_BUNDLE_PATTERN = r"/(pyodide|boot|start)\.\w+\.bin"
TIMEOUT_SECONDS = 90
END_KEY = "\ue010"
IS_READY = """document.querySelector("#view[aria-busy=false][data-results][data-working=false]")
    && !GibbsLab.page.session.isRecorded"""
DRIVERS = {
    "firefox": (["geckodriver"], {"moz:firefoxOptions": {"args": ["-headless"]}}),
    "webkit": (["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", "WebKitWebDriver"], {}),
}


class WebDriverClient:
    """A minimal WebDriver client."""

    def __init__(self, port: int, capabilities: dict[str, Any]) -> None:
        self._port, self._path = port, "/session"
        session = self.send_command("", capabilities={"alwaysMatch": capabilities})
        self._path += f"/{session['sessionId']}"
        self.name = "{browserName} {browserVersion}".format(**session["capabilities"])
        self.send_command("/timeouts", script=900_000)

    def send_command(self, path: str, method: str = "POST", **body: Any) -> Any:
        with contextlib.closing(HTTPConnection("127.0.0.1", self._port, timeout=900)) as connection:
            connection.request(
                method, self._path + path, json.dumps(body) if method == "POST" else None
            )
            response = connection.getresponse()
            value = json.load(response)["value"]
        if response.status != 200:
            raise RuntimeError(f"{value['error']}: {value['message']}")
        return value

    def evaluate_script(self, expression: str, *arguments: Any) -> Any:
        return self.send_command("/execute/sync", script=f"return ({expression})", args=arguments)

    def wait_until(self, expression: str) -> Any:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (value := self.evaluate_script(expression)):
            if time.monotonic() > deadline:
                page_text = self.evaluate_script("document.body.innerText")[-500:]
                raise AssertionError(
                    f"timed out waiting for {expression}\nEnd of page text: {page_text}"
                )
            time.sleep(0.1)
        return value

    def activate_element(self, expression: str, keys: str = "") -> None:
        """Click the element that `expression` returns, or type `keys` into it."""
        [element] = self.wait_until(expression).values()
        self.send_command(f"/element/{element}/{'value' if keys else 'click'}", text=keys)


@contextlib.contextmanager
def start_browser(browser_name: str) -> Iterator[WebDriverClient]:
    command, capabilities = DRIVERS[browser_name]
    if missing_programs := [name for name in (command[0], command[-1]) if not shutil.which(name)]:
        sys.exit(f"{missing_programs[0]} is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    output_options: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    driver = subprocess.Popen(
        [*command, f"--port={port}"], start_new_session=True, **output_options
    )
    try:
        for _ in range(300):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        browser = WebDriverClient(port, capabilities)
        yield browser
        browser.send_command("", "DELETE")
    finally:
        os.killpg(driver.pid, signal.SIGTERM)
        driver.wait()


class SiteChecks:
    def __init__(self, browser: WebDriverClient, host: FileHost, root: Path) -> None:
        self.browser, self.host, self.root = browser, host, root

    def _open_page(self, path: str) -> WebDriverClient:
        self.browser.send_command("/url", url=self.host.url + path)
        return self.browser

    def _run_in_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        worker = f"{self.host.url}lab/{find_worker_path(self.root / 'lab')}"
        script_arguments = [worker, runtime_parity.build_call_source(function, *arguments)]
        return json.loads(
            self._open_page("lab/about.html").evaluate_script(
                f"({RUN_PYTHON})(arguments)", *script_arguments
            )
        )

    def check_startup_and_slider(self) -> None:
        self.host.blocked_pattern = PYTHON_BUNDLE_PATTERN
        page = self._open_page("lab/")
        summary_script = "document.querySelector('.sentence').textContent"
        page.wait_until("document.querySelector('#recorded')?.textContent.includes('A recording')")
        initial_summary = page.wait_until(summary_script)
        page.activate_element(
            "document.querySelector('[data-key=temperature] [type=range]')", END_KEY
        )
        page.wait_until(f"{summary_script} !== {json.dumps(initial_summary)}")
        max_temperature = page.evaluate_script("GibbsLab.page.values.temperature")
        self.host.blocked_pattern = ""
        page.wait_until(IS_READY)
        assert page.evaluate_script("GibbsLab.page.confirmedValues.temperature") == max_temperature
        frame = "Number(document.querySelector('[data-testid=lattice]').dataset.frame)"
        page.wait_until(f"{frame} > {page.evaluate_script(frame) + 5}")

    def check_upload_and_gif_export(self) -> None:
        Image.fromarray(np.tri(200, dtype=np.uint8) * 255).save(self.root / "wedge.png")
        page = self._open_page("lab/?tab=hopfield")
        page.wait_until(IS_READY)
        page.activate_element("document.querySelector('[type=file]')", str(self.root / "wedge.png"))
        page.wait_until(
            f"document.querySelector('#view').innerHTML.includes('wedge.png') && {IS_READY}"
        )
        # The file is intercepted, because a download would go to the user's own directory.
        page.evaluate_script("""HTMLAnchorElement.prototype.click = async function () {
            const reader = new FileReader();
            reader.onload = () => (window.saved = reader.result.split(",")[1]);
            reader.readAsDataURL(await (await fetch(this.href)).blob()) }, true""")
        for label in ("Share", "GIF"):
            buttons = "[...document.querySelectorAll('button')]"
            page.activate_element(f"{buttons}.find((node) => node.innerText.includes('{label}'))")
        with Image.open(io.BytesIO(base64.b64decode(page.wait_until("window.saved")))) as animation:
            assert animation.format == "GIF" and animation.n_frames > 5

    def check_example_post(self) -> None:
        page = self._open_page("post.html")
        page.wait_until(
            f"document.querySelectorAll('gibbs-figure[live]').length === {len(FIGURES)}"
        )
        page.activate_element("""document.querySelector('[href="#bars?temperature=0.1"]')""")
        page.wait_until("document.getElementById('largest').textContent === '100%'")
        page.wait_until("bars.shadowRoot.querySelector('.targets')")  # a plot has been drawn
        page.activate_element("""document.querySelector('[href$="mu=-1.7"]')""")
        page.wait_until("gas.numbers.density > 0.9")
        page.evaluate_script("document.body.style.cssText = 'color: #eee; background: #123'")
        page.wait_until("gas.shadowRoot.querySelector('[data-theme=dark]')")
        notices = "(node) => [...node.shadowRoot.querySelectorAll('.notice')]"
        assert not page.evaluate_script(
            f"[...document.querySelectorAll('gibbs-figure')].flatMap({notices})"
        )

    def check_lattice_parity(self) -> None:
        actual, expected = (
            self._run_in_worker(runtime_parity.compute_lattice_checksums),
            runtime_parity.compute_lattice_checksums(),
        )
        assert actual == expected, [name for name in expected if actual[name] != expected[name]]

    def check_initial_number_parity(self) -> None:
        actual = self._run_in_worker(runtime_parity.compute_initial_numbers)
        differences = runtime_parity.find_differences(
            actual, runtime_parity.compute_initial_numbers()
        )
        assert not differences, differences

    def check_lesson_claims(self) -> None:
        texts = {path.stem: path.read_text("utf-8") for path in lessons.SHIPPED_PATHS}
        results = self._run_in_worker(runtime_parity.evaluate_claims, texts)
        assert results
        failed_claims = [description for description, is_true in results if not is_true]
        assert not failed_claims, failed_claims

    SHORT_CHECKS = (check_startup_and_slider, check_example_post, check_lattice_parity)
    ALL_CHECKS = (
        *SHORT_CHECKS,
        check_upload_and_gif_export,
        check_initial_number_parity,
        check_lesson_claims,
    )


def render_post_page() -> str:
    """Return the example post as HTML, converting only its Markdown links."""
    body = re.sub(r"\[([^]]+)\]\(([^)]+)\)", r'<a href="\2">\1</a>', POST.split("---", 2)[2])
    return f'<!doctype html><meta charset="utf-8"><body style="max-width:700px">{body}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browser", action="append", choices=DRIVERS, help="default: both")
    parser.add_argument("--short", action="store_true", help="three checks, by default in Firefox")
    parser.add_argument("--site", type=Path, help="a finished site; default: build one")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the browser is terminated too
    failure_count = 0
    with tempfile.TemporaryDirectory() as directory, FileHost(directory) as host:
        root = Path(directory)
        if arguments.site:
            (root / "lab").symlink_to(arguments.site.resolve())
        else:
            build_site(root / "lab", *(f"--figure={link}" for link in FIGURES.values()))
        (root / "post.html").write_text(render_post_page(), "utf-8")
        for browser_name in arguments.browser or (["firefox"] if arguments.short else DRIVERS):
            with start_browser(browser_name) as browser:
                for check in SiteChecks.SHORT_CHECKS if arguments.short else SiteChecks.ALL_CHECKS:
                    host.blocked_pattern, outcome = "", "ok"
                    try:
                        check(SiteChecks(browser, host, root))
                    except (AssertionError, RuntimeError) as error:
                        failure_count, outcome = failure_count + 1, f"FAILED {error}"
                    check_name = check.__name__.replace("_", " ")
                    print(f"{browser.name}: {check_name}: {outcome}", flush=True)
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
