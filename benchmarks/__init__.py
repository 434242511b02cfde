"""Benchmarks against a peer library or a baseline, measured in the same run: `make bench`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))  # server and browser drivers
