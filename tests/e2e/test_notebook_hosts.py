"""Figures in each notebook host of docs/hosts.md. The Jupyter hosts share one server."""

import json
import re

import pytest
from playwright.sync_api import expect

from driver import DESKTOP
from notebook_hosts import (
    JUPYTER_TOKEN,
    NotebookDriver,
    run_server,
    start_jupyter_lab,
    write_notebook,
)

pytestmark = pytest.mark.slow

SHOW_LATTICE = 'import gibbslab\nfigure = gibbslab.show("tab=lattice")\n'
SIMULATE_VSCODE = 'import os\nos.environ["VSCODE_PID"] = "1"\n'
MARIMO_NOTEBOOK = """
import marimo
app = marimo.App(width="medium")

@app.cell
def _():
    import sys
    sys.modules["IPython"] = None  # importing it raises ModuleNotFoundError
    import gibbslab
    gibbslab.show("tab=lattice")
    return
"""
SAVED_PICTURE = "img[class^=gibbslab-still]"
SERVER_HINT = "install pyviz_comms in the Jupyter server's environment"
WITHOUT_PYVIZ_COMMS = {"disabledExtensions": {"@pyviz/jupyterlab_pyviz": True}}


@pytest.fixture(scope="module")
def jupyter_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("jupyter")
    (directory / ".CONFIG/labconfig").mkdir(parents=True)
    with start_jupyter_lab(directory) as url:
        yield url, directory


@pytest.fixture
def page(browser):
    """A request to another host fails the test."""
    expect.set_options(timeout=60_000)
    with browser.new_context(**DESKTOP) as context:
        page, urls = context.new_page(), []
        page.set_default_timeout(90_000)
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not [url for url in urls if url.startswith("http") and "//127.0.0.1:" not in url]


def create_notebook(jupyter_server, name, source, page_config):
    """Return the server's URL. It reads `page_config` whenever it serves a page."""
    url, directory = jupyter_server
    (directory / ".CONFIG/labconfig/page_config.json").write_text(json.dumps(page_config))
    write_notebook(directory / name, source)
    return url


def assert_lattice_is_live(page):
    lattice = page.get_by_test_id("lattice")
    expect(lattice).to_have_attribute("data-frame", re.compile(r"^\d\d"))
    page.get_by_role("slider", name="Chemical potential").press("Home")
    lattice.scroll_into_view_if_needed()
    expect(lattice).to_have_attribute("data-density", re.compile(r"^0\.0"))
    expect(page.locator(SAVED_PICTURE)).to_be_hidden()


def test_whole_lab_is_live_in_notebook_7(page, jupyter_server):
    source = "import gibbslab\ngibbslab.show()"
    url = create_notebook(jupyter_server, "seven.ipynb", source, {"exposeAppInBrowser": True})
    page.goto(f"{url}notebooks/seven.ipynb?token={JUPYTER_TOKEN}")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )
    assert page.evaluate("jupyterapp.name") == "Jupyter Notebook"
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(page.locator("#view")).to_have_attribute("data-tab", "start")
    page.get_by_role("tab", name="Lattice gas").click()
    expect(page.locator("#view")).to_have_attribute("data-tab", "lattice")
    assert_lattice_is_live(page)


def test_server_without_pyviz_comms_is_live_or_shows_install_hint(page, jupyter_server):
    source = f"""{SHOW_LATTICE}import panel as pn
slider = pn.widgets.IntSlider(end=7)
pn.Column(slider, pn.bind("slider is {{}}".format, slider), figure)"""
    url = create_notebook(jupyter_server, "bare.ipynb", source, WITHOUT_PYVIZ_COMMS)
    notebook = NotebookDriver(page, url, "bare.ipynb")
    for _ in range(2):  # the second run erases the first one's copy of Panel's scripts
        notebook.run_command("notebook:run-all-cells")
    assert_lattice_is_live(page)
    page.locator(".noUi-handle").press("End")
    expect(page.get_by_text("slider is 7")).to_be_visible()
    expect(page.get_by_text(SERVER_HINT)).to_have_count(0)
    notebook.run_command("docmanager:save")

    # The server refuses the figure's WebSocket, because this path does not exist.
    page.add_init_script("""window.WebSocket = class extends WebSocket {
        constructor(url, protocols) {
            super(url.replace("channels?session_id=gibbslab", "missing?"), protocols)
        }
    }""")
    notebook = NotebookDriver(page, url, "bare.ipynb")
    expect(page.get_by_text(SERVER_HINT)).to_be_visible()
    expect(page.locator(SAVED_PICTURE)).to_be_visible()

    kernel_id = notebook.run_python("print(figure.kernel_id)")
    notebook.run_command("kernelmenu:shutdown")
    page.goto("about:blank")
    with page.expect_response(re.compile(f"/api/kernels/{kernel_id}$")) as kernel_request:
        page.goto(f"{url}doc/tree/bare.ipynb")
    assert kernel_request.value.status == 404
    expect(page.locator(SAVED_PICTURE)).to_be_visible()
    expect(page.get_by_text(SERVER_HINT)).to_have_count(0)


def test_vscode_widget_route_is_live(page, jupyter_server):
    source = f"{SIMULATE_VSCODE}{SHOW_LATTICE}figure"
    url = create_notebook(jupyter_server, "widget.ipynb", source, WITHOUT_PYVIZ_COMMS)
    notebook = NotebookDriver(page, url, "widget.ipynb")
    notebook.run_command("notebook:run-all-cells")
    assert_lattice_is_live(page)
    assert notebook.run_python("import panel; print(panel.config.comms)") == "vscode"
    notebook.run_python("figure.settings.temperature = 0.75")
    expect(page.get_by_label("Temperature, typed")).to_have_value("0.75")


def test_vscode_without_jupyter_bokeh_shows_picture_and_install_hint(page, jupyter_server):
    source = f"""{SIMULATE_VSCODE}import sys
sys.modules["jupyter_bokeh"] = None
import gibbslab
gibbslab.show("tab=kernel")"""
    url = create_notebook(jupyter_server, "hint.ipynb", source, WITHOUT_PYVIZ_COMMS)
    notebook = NotebookDriver(page, url, "hint.ipynb")
    page.evaluate("document.getElementById('jupyter-config-data').remove()")  # VS Code has none
    notebook.run_command("notebook:run-all-cells")
    expect(page.get_by_text("%pip install jupyter_bokeh")).to_be_visible()
    expect(page.locator(SAVED_PICTURE)).to_be_visible()
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)


def test_marimo_without_ipython_is_live(page, tmp_path):
    (tmp_path / "lattice.py").write_text(MARIMO_NOTEBOOK)
    (tmp_path / "marimo").mkdir()
    (tmp_path / "marimo/marimo.toml").write_text("[runtime]\nauto_instantiate = true\n")
    options = "--headless", "--no-token", "--skip-update-check"
    directories = {f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CONFIG", "STATE", "CACHE")}
    with run_server(["marimo", "edit", tmp_path / "lattice.py", *options], **directories) as url:
        page.goto(url)
        assert_lattice_is_live(page)
