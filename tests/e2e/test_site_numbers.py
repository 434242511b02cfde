"""Numerical parity of the browser and the server, which run the same Python code and kernels."""

import json
import math
from pathlib import Path

import pytest

import runtime_parity
from gibbslab.app import lessons
from static_site import RUN_PYTHON, find_worker_path


@pytest.fixture
def run_in_browser(site_driver, site):
    site_driver.page.goto(f"{site_driver.url}about.html")
    worker_url = site_driver.url + find_worker_path(site / "blog/lab")

    def call_function(function, *arguments):
        return json.loads(
            site_driver.page.evaluate(
                RUN_PYTHON, [worker_url, runtime_parity.build_call_source(function, *arguments)]
            )
        )

    return call_function


def test_initial_numbers_of_all_views_match_server(run_in_browser, file_host):
    browser_numbers = run_in_browser(runtime_parity.compute_initial_numbers)
    assert (
        runtime_parity.find_differences(browser_numbers, runtime_parity.compute_initial_numbers())
        == []
    )
    assert len(browser_numbers) > 30
    assert not file_host.list_fetched_paths(
        r"/(rest|tables|saving|workbooks)\."
    )  # no view needs these bundles


def test_seeded_lattices_are_bit_identical_to_server(run_in_browser):
    expected = runtime_parity.compute_lattice_checksums()
    assert run_in_browser(runtime_parity.compute_lattice_checksums) == expected
    assert len(set(expected.values())) == len(expected)


def test_lesson_claims_hold_in_browser(run_in_browser):
    lesson_sources = {path.stem: Path(path).read_text("utf-8") for path in lessons.SHIPPED_PATHS}
    claim_results = run_in_browser(runtime_parity.evaluate_claims, lesson_sources)
    assert [description for description, is_valid in claim_results if not is_valid] == []
    assert len(claim_results) > 40


def test_parity_comparison_detects_mismatch():
    assert runtime_parity.find_differences(
        {"v": {"x": 1.0, "y": math.nan}}, {"v": {"x": 1.001, "y": math.nan}}
    )
