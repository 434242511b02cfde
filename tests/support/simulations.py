"""The shipped example simulations, and a plugin file that covers each kind of frame and failure."""

import functools
import runpy
from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples/simulations"
PLUGIN_PATH = Path(__file__).parents[1] / "fixtures/plugin.py"


@functools.cache
def load_example(stem, class_name):
    return runpy.run_path(str(EXAMPLES_DIRECTORY / f"{stem}.py"))[class_name]
