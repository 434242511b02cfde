"""Packaged data, styles and scripts. `SOURCES.md` gives the origin and licence of each."""

from collections.abc import Callable
from pathlib import Path

ASSETS = Path(__file__).parent

# The static site registers a hook that fetches a file on first access.
PRE_READ_HOOKS: list[Callable[[str], None]] = []


def get_data_path(name: str) -> Path:
    """Run the pre-read hooks and return the path of a large file in `attention/` or `pictures/`."""
    for hook in PRE_READ_HOOKS:
        hook(name)
    return ASSETS / name
