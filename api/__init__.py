"""Gibbs Lab: `show` returns any view as a live figure, and `core` is the science."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gibbslab import core
    from gibbslab.app.hosts.notebook.factory import show
    from gibbslab.app.hosts.notebook.figure import Figure
    from gibbslab.app.simulations.base import Simulation
    from gibbslab.app.simulations.runs import (
        ParameterScan,
        SimulationRun,
        run_simulation,
        scan_parameters,
    )

__version__ = "0.3.0"
__all__ = [
    "Figure",
    "ParameterScan",
    "Simulation",
    "SimulationRun",
    "core",
    "run_simulation",
    "scan_parameters",
    "show",
]
_MODULES = {
    "Figure": "hosts.notebook.figure",
    "show": "hosts.notebook.factory",
    "Simulation": "simulations.base",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `gibbslab.core` does not load Panel."""
    if name == "core":
        return importlib.import_module("gibbslab.core")
    if name in __all__:
        module = _MODULES.get(name, "simulations.runs")
        return getattr(importlib.import_module(f"gibbslab.app.{module}"), name)
    raise AttributeError(f"module 'gibbslab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
