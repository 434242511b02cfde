"""`--plugin FILE.py`: runs the operator's files, and adds their simulations to the tabs."""

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from gibbslab.core.errors import UserInputError

from .simulations.base import Simulation, list_missing_methods
from .simulations.errors import describe_exception
from .tabs import TABS
from .tabs.custom.view import create_tab


def load_plugins(paths: Iterable[Path]) -> None:
    """Call this before any `AppState` exists."""
    for index, path in enumerate(dict.fromkeys(path.resolve() for path in paths)):
        for simulation_class in _load_classes(path, f"gibbslab_plugin_{index}"):
            try:
                tab = create_tab(simulation_class)
            except UserInputError as error:
                raise UserInputError(f"{path.name}: {error}") from None
            if tab.id in TABS:
                raise UserInputError(
                    f"{path.name}: another simulation is also named {simulation_class.__name__}. "
                    "Rename one of the classes."
                )
            TABS[tab.id] = tab


def _load_classes(path: Path, module_name: str) -> list[type[Simulation]]:
    """Return the file's own subclasses, without private and incomplete base classes."""
    spec = importlib.util.spec_from_file_location(module_name, path)
    if not (spec and spec.loader and path.is_file()):
        raise UserInputError(f"--plugin must name a .py file, and {path.name} is not one")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise UserInputError(f"cannot load {path.name}. {describe_exception(error)}") from None
    classes = [
        value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Simulation)
        if value.__module__ == module_name and name == value.__name__ and name[0] != "_"
    ]
    if not classes:
        raise UserInputError(f"{path.name} defines no subclass of gibbslab.Simulation")
    bases = {base for item in classes for base in item.__mro__[1:]}
    return [item for item in classes if not (item in bases and list_missing_methods(item))]
