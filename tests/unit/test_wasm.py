"""Tests that the WebAssembly kernels are up to date, and of argument conversion in their caller."""

import ctypes
import importlib
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gibbslab.core._runtime import wasm_backend

ROOT = Path(__file__).parents[2]


@pytest.fixture
def build_kernels(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("build_kernels")


def test_committed_kernels_are_up_to_date(build_kernels):
    assert build_kernels.is_fresh(), "Run: python tools/build_kernels.py"


@pytest.mark.slow
def test_manifest_has_every_signature_compiled_by_warm_up():
    """A caller can change an argument's type without any change to the kernel's source."""
    script = """
import pkgutil
from kernel_compiler import describe_parameter
from gibbslab.app.tabs import TABS
from gibbslab.core._runtime import wasm_backend as wasm
for tab in TABS.values():
    tab.warm_up()
for name, versions in wasm._load_manifest().items():
    for signature in pkgutil.resolve_name(f"gibbslab.{name}").signatures:
        expected = [describe_parameter(name, numba_type) for numba_type in signature]
        assert expected in [version["parameters"] for version in versions], (name, signature)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tools", check=True)


def test_wasm_module_contains_no_source_path():
    assert b".py" not in (ROOT / "assets/site/kernels.wasm").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "is_stale"),
    [
        ("lattice/checkerboard.py", "broadcast_scalar(1)", "broadcast_scalar(2)", True),
        ("lattice/model.py", "THRESHOLD_BITS = 32", "THRESHOLD_BITS = 31", True),
        ("regression/sums.py", '{"reassoc", "contract"}', "True", True),
        (
            "regression/sums.py",
            "GAUSSIAN, EPANECHNIKOV, BOX =",
            "BOX, EPANECHNIKOV, GAUSSIAN =",
            True,
        ),
        ("_runtime/intrinsics.py", '"fadd"', '"fsub"', True),
        ("sdm/reads.py", "def sum_votes(", "@kernel\ndef sum_votes(", True),
        ("lattice/model.py", "MAX_SIZE = 4096", "MAX_SIZE = 8192", False),
        ("lattice/checkerboard.py", "batch_attempts = 2**31", "batch_attempts = 2**30", False),
        ("lattice/checkerboard.py", "Count particles and bonds", "Count totals", False),
    ],
)
def test_fingerprint_changes_only_for_edits_reachable_from_kernels(
    build_kernels, tmp_path, file, old, new, is_stale
):
    for directory in "core", "tools":
        shutil.copytree(
            ROOT / directory, tmp_path / directory, ignore=shutil.ignore_patterns("__pycache__")
        )
    original_fingerprint, path = (
        build_kernels.KernelSources(tmp_path).compute_fingerprint(),
        tmp_path / "core" / file,
    )
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    assert (
        build_kernels.KernelSources(tmp_path).compute_fingerprint() != original_fingerprint
    ) == is_stale


@pytest.fixture
def add_in_place(monkeypatch):
    """The kernel add(array, step) on a mock entry point that reads only the argument block."""

    def add(array, step): ...

    def run_entry_point(block):
        size, _, address, _, _, step = struct.unpack_from("<6q", block, wasm_backend.RESULT_BYTES)
        array = np.ctypeslib.as_array((ctypes.c_int64 * size).from_address(address))
        array += step
        ctypes.memmove(block, struct.pack("q", array.sum()), 8)
        return step == 13

    version = {"symbol": "", "parameters": [["int64", 1, "C", True], ["int64"]], "result": "q"}
    monkeypatch.setattr(
        wasm_backend, "_load_manifest", lambda: {wasm_backend.get_kernel_name(add): [version]}
    )
    monkeypatch.setattr(wasm_backend, "_load_entry_point", lambda symbol: run_entry_point)
    return wasm_backend.create_kernel(add, {})


@pytest.mark.parametrize("dtype", [np.int64, np.int32])
def test_narrow_or_strided_arrays_are_converted_and_copied_back(add_in_place, dtype):
    array = np.arange(4, dtype=dtype)
    assert add_in_place(array, 10) == 46
    assert add_in_place(array[::2], 10) == 42
    assert array.tolist() == [20, 11, 22, 13]


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros(2), 1),
        (np.zeros((2, 2), np.int64), 1),
        (np.zeros(2, np.dtype(np.int64).newbyteorder()), 1),
        (np.zeros(2, np.int64), 1.5),
        ([0, 0], 1),
        (np.zeros(2, np.int64),),
    ],
)
def test_rejects_unsupported_argument_types(add_in_place, arguments):
    with pytest.raises(TypeError, match="add was not compiled for the browser"):
        add_in_place(*arguments)


def test_overflow_runtime_error_and_read_only_write_raise(add_in_place):
    with pytest.raises(OverflowError, match="int32 cannot hold"):
        add_in_place(np.zeros(2, np.int32), 2**40)
    with pytest.raises(ArithmeticError, match="failed with a runtime error"):
        add_in_place(np.zeros(2, np.int64), 13)
    read_only_array = np.frombuffer(bytes(16), np.int64)
    assert add_in_place(read_only_array, 0) == 0
    with pytest.raises(ValueError, match="read-only"):
        add_in_place(read_only_array, 1)
    assert not read_only_array.any()
