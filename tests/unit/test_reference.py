"""Structural tests of `core/reference`. Each subject's tests compare the optimized code with it."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest

from gibbslab import core
from gibbslab.core import reference

CORE = Path(core.__file__).parent
REFERENCE_PATHS = sorted(Path(reference.__file__).parent.glob("[a-z]*.py"))
CROSS_REFERENCE = re.compile(r"`(reference\.\w+\.\w+)`")


@pytest.mark.parametrize("path", REFERENCE_PATHS, ids=lambda path: path.stem)
def test_reference_code_is_short_documented_and_independent(path):
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            assert ast.get_docstring(node), node.name
            assert node.end_lineno - node.lineno < 25, node.name
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert not re.search(r"gibbslab|numba|from \.\.", ast.unparse(node))


def test_compiled_modules_cite_existing_reference_function():
    for path in CORE.rglob("*.py"):
        text = path.read_text("utf-8")
        if "from .._runtime.compiled import" in text and "_numerics" not in path.parts:
            assert CROSS_REFERENCE.search(ast.get_docstring(ast.parse(text))), path.name
        for name in CROSS_REFERENCE.findall(text):
            assert callable(pkgutil.resolve_name(f"gibbslab.core.{name}"))


def test_core_exports_no_reference_implementation():
    assert not [v for v in vars(core).values() if "reference" in getattr(v, "__module__", "")]
