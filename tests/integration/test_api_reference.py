"""Every public name is documented, its example runs, and docs/api/ is up to date."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import gibbslab

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/make_api_reference.py"))
parametrize_pages = pytest.mark.parametrize("page", TOOL["PAGES"])


def test_package_lists_its_public_names():
    assert {"Figure", "Simulation", "__version__", "core", "show"} <= {*dir(gibbslab)}
    assert all(hasattr(gibbslab, name) for name in dir(gibbslab))
    assert re.fullmatch(r"\d+\.\d+\.\d+", gibbslab.__version__)
    documented_names = {
        name for page in TOOL["PAGES"] for name, *_ in TOOL["iter_public_objects"](page)
    }
    assert {f"gibbslab.core.{name}" for name in gibbslab.core.__all__} <= documented_names


@parametrize_pages
def test_reference_page_is_up_to_date(page):
    expected = TOOL["render_page"](page)
    assert (TOOL["DIRECTORY"] / f"{page}.md").read_text("utf-8") == expected, (
        "run tools/make_api_reference.py"
    )


@parametrize_pages
def test_docstring_lists_every_parameter(page):
    problems = []
    for name, value, docstring in TOOL["iter_public_objects"](page):
        is_function = inspect.isfunction(value) or inspect.ismethod(value)
        parameters = {*inspect.signature(value).parameters} - {"self"} if is_function else set()
        entries = re.findall(r"(?m)^([\w, *]+?)(?: :|$)", docstring)
        # A reference implementation must fit one screen, so it may name its parameters in prose.
        documented_names = re.findall(
            r"\w+", docstring if page == "reference" else " ".join(entries)
        )
        if not docstring or parameters - {*documented_names}:
            problems.append((name, parameters - {*documented_names}))
    assert not problems


@parametrize_pages
def test_docstring_examples_run(page):
    runner = doctest.DocTestRunner()
    for name, _, docstring in TOOL["iter_public_objects"](page):
        runner.run(doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0))
    assert runner.failures == 0
