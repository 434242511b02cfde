"""Pyodide and its wheels: downloaded once with npm and pip, and verified by hash."""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from gibbslab.assets import ASSETS
from gibbslab.core.errors import UserInputError

_PINS_FILE = ASSETS / "site" / "runtime.toml"
_PINS = tomllib.loads(_PINS_FILE.read_text("utf-8"))
PYTHON = _PINS["pyodide"]["python"]


def find_node_program(name: str) -> str:
    """Return the path of `node` or `npm`."""
    if path := shutil.which(name):
        return path
    raise UserInputError(
        f"building a site needs Node.js 26 or newer, and {name} is not on the PATH"
    )


def fetch_runtime(report_progress: Callable[[str], None]) -> Path:
    """Return the cached directory that holds `pyodide/` and the unpacked `wheels/`."""
    pins_hash = hashlib.sha256(_PINS_FILE.read_bytes()).hexdigest()[:12]
    directory = user_cache_path("gibbslab", ensure_exists=True) / f"runtime-{pins_hash}"
    if directory.is_dir():
        return directory
    pyodide = _PINS["pyodide"]
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    pip += ["--platform", pyodide["platform"], "--python-version", PYTHON]
    downloads = {
        f"pyodide@{pyodide['version']}": ([find_node_program("npm"), "pack"], pyodide["sha256"])
    }
    downloads |= {name: (pip, digest) for name, digest in _PINS["wheels"].items()}
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary:
        staging = Path(temporary) / "whole"
        for number, (name, (client, digest)) in enumerate(downloads.items(), 1):
            report_progress(
                f"Fetching {name} ({number} of {len(downloads)}; this happens only once)"
            )
            file = _download_package(name, [*client, name], digest, Path(temporary) / str(number))
            if file.suffix == ".whl":
                with zipfile.ZipFile(file) as wheel:
                    wheel.extractall(staging / "wheels")
            else:
                with tarfile.open(file) as package:
                    package.extractall(staging, filter="data")
                (staging / "package").rename(staging / "pyodide")
        if not directory.is_dir():  # another build may have fetched it meanwhile
            staging.rename(directory)  # atomic, so a partial download is never used
    return directory


def _download_package(name: str, command: list[str], digest: str, directory: Path) -> Path:
    directory.mkdir()
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace"
    )
    if process.returncode:
        raise UserInputError(
            f"{name} could not be fetched. The first build needs a connection to the registries "
            f"of npm and pip.\n{process.stderr.strip()[-1000:]}"
        )
    [file] = directory.iterdir()
    if hashlib.sha256(file.read_bytes()).hexdigest() != digest:
        raise UserInputError(
            f"the download of {name} is not the file that was tested: its hash differs"
        )
    return file
