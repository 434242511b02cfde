"""Converts between a lesson's file and the table that the editor changes."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import InvalidStringError

from gibbslab.core.errors import UserInputError

from .parser import CHOICE, CLAIM, LESSON, SCENE, parse_toml, prefix_errors, validate_keys

COMMENTS = "#"  # the key under which a lesson or a scene keeps the comments of its file
_CONTROL = r"\x00-\x09\x0b-\x1f\x7f"  # TOML allows these only as escapes, but for the tab
_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|=|#[^\r\n]*'''
    r"|\[\[[ \t]*scene[ \t]*\]\]",
    re.DOTALL,
)
_FORMULA = re.compile(r"\$\$?[^$]+\$\$?")
_PARTS = {"choice": CHOICE, "claim": CLAIM}


def parse_draft(text: str) -> tuple[dict[str, Any], list[str]]:
    """Return the file's table, and the LaTeX commands that double quotes had broken.

    Only keys and types are validated, so that the editor can fix any other error.
    """
    table, marked = parse_toml(text)
    repaired: list[str] = []
    for number, (scene, marked_scene) in enumerate(zip(table["scene"], marked, strict=True), 1):
        with prefix_errors(f"scene {number}"):
            _validate_scene(scene)
        choices = zip(scene.get("choice", []), marked_scene.get("choice", []), strict=True)
        for part, marked_part in [(scene, marked_scene), *choices]:
            repaired += _repair_commands(part, marked_part)
    for scene_number, comment in _iter_comments(text):
        (table["scene"][scene_number - 1] if scene_number else table).setdefault(
            COMMENTS, []
        ).append(comment)
    return table, list(dict.fromkeys(repaired))


def _validate_scene(scene: Any) -> None:
    if isinstance(scene, dict) and "use" in scene:
        return validate_keys(scene, {"use": str}, {})
    validate_keys(scene, *SCENE)
    for name, keys in _PARTS.items():
        for count, part in enumerate(scene.get(name, []), 1):
            with prefix_errors(f"{name} {count}"):
                validate_keys(part, *keys)
    return None


def _repair_commands(part: dict[str, Any], marked: dict[str, Any]) -> list[str]:
    """Restore each LaTeX command that TOML read as a line break, and return the commands."""
    commands: list[str] = []

    def repair_formula(formula: str) -> str:
        commands.extend(f"\\n{rest}" for rest in re.findall("\n\ue000([a-zA-Z]+)", formula))
        return formula.replace("\n\ue000", "\\n")

    for key, text in marked.items():
        if isinstance(text, str) and "\ue000" not in part[key] and key not in ("link", "run"):
            fixed = (
                repair_formula(text)
                if key == "equation"
                else _FORMULA.sub(lambda m: repair_formula(m[0]), text)
            )
            part[key] = fixed.replace("\ue000", "")
    return commands


def _iter_comments(text: str) -> Iterator[tuple[int, str]]:
    """Yield each comment with its scene's number, or 0. One just above a scene belongs to it."""
    scene, pending = 0, list[str]()
    for match in _TOKEN.finditer(text):
        token, start = match[0], match.start()
        pending += [token[1:]] if token.startswith("#") else []
        if not token.startswith("#") or text[text.rfind("\n", 0, start) + 1 : start].strip():
            scene += token.startswith("[[")
            yield from ((scene, comment) for comment in pending)
            pending = []
    yield from ((scene, comment) for comment in pending)


def serialize_lesson(lesson: Mapping[str, Any]) -> str:
    """Return the TOML of a lesson's table, with its keys in the order of the manual."""
    blocks = [_serialize_table((), lesson, LESSON)]
    for scene in _get_tables(lesson, "scene"):
        blocks.append(_serialize_table(("scene",), scene, ({"use": str, "name": str}, *SCENE)))
        for name, schema in _PARTS.items():
            blocks += [
                _serialize_table(("scene", name), p, schema) for p in _get_tables(scene, name)
            ]
    # A browser's text may hold a lone surrogate, which UTF-8 cannot encode.
    return re.sub("[\ud800-\udfff]", "\ufffd", "\n".join(blocks))


def _get_tables(table: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    tables = table.get(name, [])
    if not (isinstance(tables, list) and all(isinstance(item, dict) for item in tables)):
        raise UserInputError(f"{name} must be a list of tables")
    return tables


def _serialize_table(
    path: tuple[str, ...], table: Mapping[str, Any], schema: tuple[Mapping[str, Any], ...]
) -> str:
    """Return the table's comments, then the header for `path`, then its scalar keys."""
    types = {name: kind for keys in schema for name, kind in keys.items()}
    if unknown := table.keys() - {*types, COMMENTS}:
        raise UserInputError(f"{min(unknown)} is not a key of a lesson")
    comments = table.get(COMMENTS, [])
    if not (isinstance(comments, list) and all(isinstance(item, str) for item in comments)):
        raise UserInputError("comments must be a list of texts")
    lines = ["#" + re.sub(f"[\n{_CONTROL}]", " ", comment) for comment in comments]
    lines += [f"[[{'.'.join(path)}]]"] if path else []
    items = {n: _to_item(table[n]) for n, kind in types.items() if n in table and kind is not list}
    return "".join(f"{line}\n" for line in lines) + tomlkit.dumps(items)


def _to_item(value: Any) -> Any:
    """Use literal strings where TOML allows them, so that LaTeX needs no escapes in the file."""
    if not isinstance(value, str | int | float):
        raise UserInputError("a key of a lesson must hold text, a number, true or false")
    if isinstance(value, str) and re.search(r'["\\\n]', value) and "\r" not in value:
        with contextlib.suppress(InvalidStringError):
            return tomlkit.string(value, literal=True, multiline=bool({"\n", "'"} & {*value}))
    return value
