"""Computations that the tests run in both CPython and Pyodide, to compare the results."""

import json
import math
import zlib
from pathlib import Path

from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.state import serialization
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS
from gibbslab.core import LatticeGas


def compute_initial_numbers():
    """Return each view's numbers when opened by its bare link, and when opened by a click."""
    numbers_by_view = {}
    for tab in [tab for tab in TABS.values() if not tab.group]:  # only the site has the plugin
        for view in tab.views:
            app_state = url_codec.parse_url_strict(f"tab={tab.id}&view={view.id}", Context())
            for entry, settings in {"link": {}, "click": view.initial_settings}.items():
                if entry == "link" or settings:
                    app_state = transitions.set_values(app_state, settings)
                    numbers = view.compute_final_result(app_state.state, app_state.context).numbers
                    numbers_by_view[f"{tab.id}/{view.id} by {entry}"] = json.loads(
                        serialization.dump_json(serialization.to_json_value(numbers))
                    )
    return numbers_by_view


def compute_lattice_checksums():
    """Return the checksum of a seeded lattice after 100 sweeps, by dynamics and geometry."""
    cases = [("checkerboard", "square", size) for size in (6, 200, 256)]
    cases += [
        (dynamics, geometry, 48)
        for dynamics in ("random-site", "kawasaki", "cluster")
        for geometry in ("square", "triangular")
    ]
    checksums = {}
    for dynamics, geometry, size in [*cases, ("random-site", "all-to-all", 32)]:
        mu = -3.0 if geometry == "triangular" else -2.0
        gas = LatticeGas(size, 1.1, mu, dynamics=dynamics, seed=7, geometry=geometry)
        gas.sweep(100)
        checksums[f"{dynamics} {geometry} {size}"] = zlib.crc32(gas.occupancy.tobytes())
    return checksums


def evaluate_claims(texts):
    """Evaluate every second scene. `gibbslab check` is tested on all of them natively."""
    from gibbslab.app import lessons

    return [
        (f"{name}, {scene.prose['title']}: {claim.number} is {actual}", bool(holds))
        for name, text in texts.items()
        for scene in lessons.parse_lesson(text, name).scenes[1::2]
        if scene.id.startswith(f"{name}/")  # a reused scene is checked in its own lesson
        for claim, holds, actual in lessons.evaluate_claims(scene)
    ]


def find_differences(actual, expected, tolerance=1e-5):
    """List mismatches beyond `tolerance`, which allows for summation order and float32."""

    def is_close(a, b):
        if isinstance(a, list) and isinstance(b, list):
            return len(a) == len(b) and all(map(is_close, a, b, strict=True))
        if isinstance(a, float) and isinstance(b, float):
            return math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-7) or (a != a and b != b)
        return a == b

    return [
        (view, name, actual[view].get(name), expected[view].get(name))
        for view in expected
        for name in expected[view] | actual[view]
        if not is_close(actual[view].get(name), expected[view].get(name))
    ]


def build_call_source(function, *arguments):
    """Return Python source that evaluates to the JSON of `function(*arguments)`."""
    source = Path(__file__).read_text("utf-8")
    return f"{source}\njson.dumps({function.__name__}(*{arguments!r}))"
