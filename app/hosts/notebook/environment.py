"""Detection and preparation of the notebook or app in which a figure is displayed."""

import os
import re
import sys
import warnings
from importlib.util import find_spec
from typing import Any

import panel as pn

_VSCODE_HINT = (
    "A live Gibbs Lab figure in VS Code needs jupyter_bokeh in the kernel's environment. "
    "Run <code>%pip install jupyter_bokeh</code>, restart the kernel, and run this cell again."
)
_extension_execution = "", ""  # the cell and the request whose outputs hold Panel's scripts


def prepare_environment() -> None:
    global _extension_execution
    # Looking for a model imports tqdm, which warns about widgets for bars that are never displayed.
    warnings.filterwarnings("ignore", "IProgress not found")
    cell_id, message_id = _get_execution()
    # Running a cell again erases its outputs, so a reloaded page would lack Panel's scripts.
    is_rerun = (
        cell_id and cell_id == _extension_execution[0] and message_id != _extension_execution[1]
    )
    # Panel has no public way to ask this, and loading it again would add its scripts a second time.
    if (has_ipython_kernel() or is_marimo()) and (not pn.extension._loaded or is_rerun):
        _extension_execution = cell_id, message_id
        # Each figure displays the install hint instead.
        warnings.filterwarnings("ignore", "Using Panel interactively in VSCode")
        pn.extension(inline=True)


def is_marimo() -> bool:
    marimo = sys.modules.get("marimo")
    return bool(marimo and marimo.running_in_notebook())


def has_ipython_kernel() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


def is_widget_document(document: Any) -> bool:
    """Return whether Panel displays `document` through jupyter_bokeh, as it does in VS Code."""
    return pn.config.comms in ("vscode", "ipywidgets") and not document.session_context


def get_kernel_id() -> str:
    """Return the Jupyter server's id of this kernel, or "" if its connection file has no id."""
    from ipykernel.connect import get_connection_file

    try:
        match = re.search(r"kernel-([\w-]+)\.json$", get_connection_file())
    except RuntimeError:  # an embedded kernel has no connection file
        return ""
    return match[1] if match else ""


def get_install_hint() -> str:
    """Return HTML that names the package that the kernel lacks for a live figure, or ""."""
    is_vscode = "VSCODE_PID" in os.environ or "VSCODE_CWD" in os.environ
    return _VSCODE_HINT if is_vscode and not find_spec("jupyter_bokeh") else ""


def _get_execution() -> tuple[str, str]:
    """Return the ids of the running cell and of its execute request. Either may be ""."""
    request = sys.modules["IPython"].get_ipython().get_parent() if has_ipython_kernel() else {}
    return request.get("metadata", {}).get("cellId", ""), request.get("msg_id", "")
