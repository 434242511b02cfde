"""Runs in Pyodide under Node: compiles the modules, and records which bundle needs each.

A reader's browser then compiles nothing, which halves Python's startup time.
"""

import importlib
import json
import sys
from pathlib import Path

STAGE = Path("/stage")
_NO_DOCSTRINGS = 2


def _run_plugins() -> str:
    """Run one step of each plugin's simulations. Return the first error's message, or ""."""
    paths = sorted(STAGE.glob("plugins/*/*"), key=lambda path: int(path.parent.name))
    if not paths:
        return ""
    from gibbslab.app.live.runners import CUSTOM_SIMULATIONS
    from gibbslab.app.plugins import load_plugins
    from gibbslab.core.errors import UserInputError

    try:
        load_plugins(paths)
    except UserInputError as error:
        return str(error)
    for source in CUSTOM_SIMULATIONS.values():
        runner = source.parse_setup({}).create_runner()
        runner.run_sweeps(1)
        if message := runner.capture_frame().error:
            return f"view={source.view_id} failed. {message}"
    return ""


def main() -> None:
    task = json.loads((STAGE / "task.json").read_bytes())
    tree = STAGE / "tree"
    # Each module goes into the first bundle that imports it.
    sys.path.append(f"{tree}{task['packages']}")
    sys.dont_write_bytecode = True
    modules_by_bundle = {}
    for bundle, names in task["imports"].items():
        for name in names:
            importlib.import_module(name)
        if bundle == "start" and (failure := _run_plugins()):
            (STAGE / "failure.txt").write_text(failure, "utf-8")
            return
        files = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
        modules_by_bundle[bundle] = sorted(filter(None, files))
    (STAGE / "needed.json").write_text(json.dumps(modules_by_bundle))
    import py_compile  # imported late, so that it is in no bundle's list

    for source in list(tree.rglob("*.py")):
        relative_path = source.relative_to(tree).as_posix()
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH  # reproducible
        py_compile.compile(
            str(source), f"{source}c", f"/{relative_path}", True, _NO_DOCSTRINGS, unchecked
        )
        source.unlink()


if __name__ == "__main__":
    main()
