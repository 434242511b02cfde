"""Tests of the kernels' disk cache: reuse, invalidation and unwritable directories."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gibbslab.core._runtime import compiled

CORE = Path(compiled.__file__).parents[1]
SOURCES = {
    "__init__.py": "",
    "unrelated.py": "",
    "constants.py": "STEP = 1",
    "helpers.py": """
from .compiled import inlined
from .constants import STEP
@inlined
def advance(x): return x + STEP
""",
    "subject/__init__.py": "",
    "subject/sweep.py": """
from .. import helpers
from ..compiled import kernel
@kernel
def sweep(x): return helpers.advance(x)
""",
}


@pytest.fixture
def toy_package(tmp_path):
    """A package with a kernel whose helper, in a second file, imports a constant from a third."""
    package = tmp_path / "toy"
    (package / "subject").mkdir(parents=True)
    for name in "compiled.py", "numba_backend.py", "wasm_backend.py":
        shutil.copy(CORE / "_runtime" / name, package)
    for name, text in SOURCES.items():
        (package / name).write_text(text)
    return package


def run_kernel(package, setup_code=""):
    """Call the kernel in a new process, and return its result and its number of cache hits."""
    script = f"""
import pathlib, shutil
from toy.subject.sweep import sweep
{setup_code}
print(sweep(10), sweep.stats.cache_hits.total())
"""
    home = str(package.parent / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", script]
    output = subprocess.check_output(command, cwd=package.parent, env=environment)
    return tuple(map(int, output.split()))


@pytest.mark.slow
def test_kernel_recompiles_only_when_dependency_changes(toy_package):
    assert run_kernel(toy_package) == (11, 0)
    (toy_package / "unrelated.py").write_text("STEP = 3")
    assert run_kernel(toy_package) == (11, 1)
    (toy_package / "constants.py").write_text("STEP = 2")
    assert run_kernel(toy_package) == (12, 0)


def test_kernel_runs_without_writable_cache_directory(toy_package):
    # Regular files block the cache directories, because permissions do not restrict root.
    (toy_package / "subject/__pycache__").touch()
    (toy_package.parent / "home").touch()
    assert run_kernel(toy_package) == (11, 0)


def test_kernel_runs_if_cache_directory_breaks_after_import(toy_package):
    setup_code = "path = pathlib.Path(sweep.stats.cache_path); shutil.rmtree(path); path.touch()"
    assert run_kernel(toy_package, setup_code) == (11, 0)


def test_no_kernel_bypasses_shared_cache():
    """Cache invalidation follows only relative imports. `gibbslab.assets` holds no code."""
    bypass_pattern = re.compile(r"cache=True|^\s*(from|import) gibbslab(?!\.assets)", re.MULTILINE)
    assert [
        path for path in CORE.rglob("*.py") if bypass_pattern.search(path.read_text("utf-8"))
    ] == []
