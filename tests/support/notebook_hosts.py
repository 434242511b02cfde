"""JupyterLab and `panel serve` subprocesses, each on a loopback port."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
TIMEOUT_SECONDS = 120
JUPYTER_TOKEN = secrets.token_hex(16)


@contextlib.contextmanager
def run_server(arguments, **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, f"--port={port}"]
    url, deadline = f"http://127.0.0.1:{port}/", time.monotonic() + TIMEOUT_SECONDS
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
        try:
            while True:
                with contextlib.suppress(OSError), build_opener(ProxyHandler({})).open(url):
                    break
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()
            process.wait()
            log.seek(0)
            print(log.read()[-4000:])


def serve_panel_app(script):
    return run_server(["panel", "serve", str(script), "--address=127.0.0.1"])


def start_jupyter_lab(directory):
    """Serve `directory`, with Jupyter's own files in it and news and update checks disabled."""
    options = [
        *(
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--IdentityProvider.token={JUPYTER_TOKEN}",
        ),
        *(f"--ServerApp.root_dir={directory}", "--expose-app-in-browser", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = {
        f"JUPYTER_{kind}_DIR": f"{directory}/.{kind}" for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    return run_server(["jupyterlab", *options], **environment)


def write_notebook(path, *cells):
    code_cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [code_cell | {"id": f"c{i}", "source": cell} for i, cell in enumerate(cells)],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    }
    path.write_text(json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 5}))


class NotebookDriver:
    """Drives one open notebook in a Playwright page."""

    def __init__(self, page, url, name):
        self.page = page
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page.goto(f"{url}doc/tree/{name}?token={JUPYTER_TOKEN}")
        page.wait_for_function(
            f"{self._WIDGET}?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    _WIDGET = "window.jupyterapp?.shell.currentWidget"

    def run_command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => {})", name)

    def run_python(self, code):
        """Run `code` in the notebook's kernel, and return its output."""
        return self.page.evaluate(
            f"""async code => {{
                let text = ""
                const run = {self._WIDGET}.sessionContext.session.kernel.requestExecute({{ code }})
                run.onIOPub = ({{ content }}) => (text += content.text ?? content.evalue ?? "")
                await run.done
                return text.trim()
            }}""",
            code,
        )
