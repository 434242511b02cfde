"""The example notebooks: both run to completion, and one is driven interactively in JupyterLab."""

import json
import re
import shutil
import subprocess
import sys

from playwright.sync_api import expect

from driver import DESKTOP
from notebook_hosts import EXAMPLES_DIRECTORY, NotebookDriver, start_jupyter_lab


def extract_still_images(notebook_json):
    outputs = [
        output for cell in json.loads(notebook_json)["cells"] for output in cell.get("outputs", ())
    ]
    assert not [output for output in outputs if output["output_type"] == "error"]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    html_outputs = ("".join(output.get("data", {}).get("text/html", "")) for output in outputs)
    return [html for html in html_outputs if html.startswith('<img class="gibbslab-still')]


def test_notebook_runs_headless_and_stores_still_images():
    command = [sys.executable, "-m", "nbconvert", "--to=notebook", "--execute", "--stdout"]
    notebook_json = subprocess.check_output([*command, EXAMPLES_DIRECTORY / "attention.ipynb"])
    assert b"entropy 2.079" in notebook_json  # ln 8
    assert [len(image) > 10_000 for image in extract_still_images(notebook_json)] == [True, True]


def test_lattice_runs_accepts_painting_and_saves_in_jupyterlab(browser, tmp_path):
    path = shutil.copy(EXAMPLES_DIRECTORY / "condensation.ipynb", tmp_path / "condensation.ipynb")
    expect.set_options(timeout=40_000)
    with start_jupyter_lab(tmp_path) as url, browser.new_context(**DESKTOP) as context:
        page, request_urls = context.new_page(), []
        page.on("request", lambda request: request_urls.append(request.url))
        page.on("websocket", lambda socket: request_urls.append(socket.url))
        notebook = NotebookDriver(page, url, "condensation.ipynb")
        notebook.run_command("notebook:run-all-cells")
        lattice, temperature_input = (
            page.get_by_test_id("lattice"),
            page.get_by_label("Temperature, typed"),
        )
        page.get_by_text("When does a gas condense?").first.evaluate("n => n.scrollIntoView()")
        lattice.scroll_into_view_if_needed()
        expect(temperature_input).to_have_value("0.45")
        expect(page.locator("img[class^=gibbslab-still]")).to_be_hidden()

        notebook.run_python(
            "values = []; gas.settings.param.watch(lambda e: values.append(e.new), 'mu')"
        )
        page.get_by_label("Chemical potential, typed").select_text()
        page.keyboard.type("-3.1\n")  # 3 and 1 are JupyterLab's heading shortcuts
        expect(lattice).to_have_attribute("data-density", re.compile(r"^0\.00"))
        assert notebook.run_python("print(values)") == "[-3.1]"

        page.get_by_role("button", name="Pause").click()
        lattice.click()
        expect(lattice).to_have_attribute("data-density", re.compile(r"^0\.01"))
        notebook.run_command("docmanager:save")
        assert len(extract_still_images(path.read_bytes())) == 1
        assert not [
            request_url
            for request_url in request_urls
            if "://" in request_url[:12] and url[4:] not in request_url
        ]

        notebook.run_command("kernelmenu:shutdown")
        page.reload()
        expect(page.locator("img[class^=gibbslab-still]")).to_be_visible()
