"""Write docs/api/ from the docstrings of the public names."""

import ast
import importlib
import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

DIRECTORY = Path(__file__).parents[1] / "docs/api"
_SUBJECTS = ("gibbs", "lattice", "hopfield", "attention", "sdm", "regression", "connections", "io")
_REFERENCE_MODULES = (*_SUBJECTS[:-1], "freezing")
# The names of each page, by module. None selects the module's `__all__` or its public definitions.
PAGES: dict[str, dict[str, list[str] | None]] = {
    "figures": {"gibbslab": ["show", "Figure"], "gibbslab.core": ["UserInputError"]},
    "simulations": {
        "gibbslab": [
            "Simulation",
            "run_simulation",
            "SimulationRun",
            "scan_parameters",
            "ParameterScan",
        ]
    },
    **{subject: {f"gibbslab.core.{subject}": None} for subject in _SUBJECTS},
    "live": {
        "gibbslab.app.live.settings": ["Setup"],
        "gibbslab.app.live.recording": ["record", "Recording"],
        "gibbslab.app.live.frames": ["decode", "Snapshot"],
    },
    "reference": {f"gibbslab.core.reference.{name}": None for name in _REFERENCE_MODULES},
}
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def iter_public_objects(page: str) -> Iterator[tuple[str, Any, str]]:
    """Yield (qualified name, object, docstring) for each public name and class member."""
    for module_name, names in PAGES[page].items():
        module = importlib.import_module(module_name)
        prefix = (
            "gibbslab.core"
            if module_name.removeprefix("gibbslab.core.") in _SUBJECTS
            else module_name
        )
        for name in names or getattr(module, "__all__", None) or _list_definitions(module):
            value = getattr(module, name)
            docstring = (
                value.__doc__ if callable(value) else _read_attribute_docstring(module, name)
            )
            yield f"{prefix}.{name}", value, inspect.cleandoc(docstring or "")
            for member_name, member in _iter_members(value):
                yield f"{prefix}.{name}.{member_name}", member, inspect.getdoc(member) or ""


def _list_definitions(module: ModuleType) -> list[str]:
    members = vars(module).items()
    return [
        n for n, v in members if n[0] != "_" and getattr(v, "__module__", "") == module.__name__
    ]


def _iter_members(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the methods and properties that a class, or a base class in `core`, defines."""
    bases = value.__mro__ if inspect.isclass(value) else ()
    bases = [base for base in bases if base is value or base.__module__.startswith("gibbslab.core")]
    for name in dict.fromkeys(name for base in bases for name in vars(base) if name[0] != "_"):
        member = getattr(value, name, None)
        if inspect.isroutine(member) or isinstance(member, property):
            yield name, member


def _read_attribute_docstring(module: ModuleType, name: str) -> str:
    """Return the string literal that follows the constant's assignment in the module's package."""
    path = Path(inspect.getfile(module))
    for source in path.parent.glob("*.py") if path.stem == "__init__" else [path]:
        body = ast.parse(source.read_bytes()).body
        for statement, next_statement in pairwise(body):
            is_match = re.match(rf"{name}\b *[:=]", ast.unparse(statement))
            if is_match and isinstance(next_statement, ast.Expr):
                return ast.literal_eval(next_statement.value)
    return ""


def _format_signature(value: Any) -> str:
    if not (
        inspect.isfunction(inspect.unwrap(value))
        or inspect.ismethod(value)
        or inspect.isclass(value)
    ):
        return ""
    if inspect.isclass(value) and (issubclass(value, Exception) or value.__name__ == "Figure"):
        return ""
    signature = inspect.signature(value, annotation_format=Format.STRING)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return re.sub(r"<(?:function|class) '?(?:[\w<>]+\.)*([\w<>]+).*?>(?=[,)])", r"\1", text)


def _format_docstring(docstring: str) -> str:
    """Convert NumPy-style sections to Markdown."""
    summary, *sections = _SECTION.split(docstring)
    blocks = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        body = body.strip("\n")
        if title == "Examples":
            body = f"```pycon\n{body}\n```"
        elif title not in ("Notes", "References"):
            body = re.sub(r"(?m)^(\S.*)", lambda entry: f"- `{entry[1]}`", body)
            body = re.sub(r"\n +", " ", re.sub(r"(?m)^(- `.*`)\n +", r"\1: ", body))
        blocks.append(f"*{title}*\n\n{body}")
    return "\n\n".join(blocks)


def render_page(page: str) -> str:
    blocks = [
        f"# API: {page}",
        "<!-- tools/make_api_reference.py writes this file from docstrings. -->",
    ]
    owner = "?"
    for name, value, docstring in iter_public_objects(page):
        is_member = name.startswith(f"{owner}.")
        owner = owner if is_member else name
        label = ".".join(name.split(".")[-2:]) if is_member else name
        blocks += [f"{'###' if is_member else '##'} `{label}{_format_signature(value)}`"]
        blocks += [_format_docstring(docstring)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    DIRECTORY.mkdir(exist_ok=True)
    links = "".join(f"- [{page}]({page}.md)\n" for page in PAGES)
    (DIRECTORY / "README.md").write_text(f"# API reference\n\n{links}", "utf-8")
    for page in PAGES:
        (DIRECTORY / f"{page}.md").write_text(render_page(page), "utf-8")
