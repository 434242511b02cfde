"""Parses a lesson's text into scenes. Each error names the scene and the key."""

import math
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlencode

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from ..engine import url_codec
from ..engine.app_state import AppState
from ..engine.tab_lookup import list_header_tabs
from ..state.context import Context
from ..state.number_parsing import parse_number
from ..tabs import TABS
from .models import Answer, Claim, Lesson, Scene

LessonFinder = Callable[[str], Lesson]  # raises UserInputError for an unknown id

VERSIONS = (1, 2)  # a version 1 scene displays every pane, and its text has no moves
MAX_SCENES = 200
MAX_CHOICES = 6
PROSE = ("title", "question", "experiment", "explanation", "equation", "derivation")
# The required and the optional keys of each table.
TableSchema = tuple[Mapping[str, Any], Mapping[str, Any]]
LESSON: TableSchema = {"version": int, "title": str, "scene": list}, {"summary": str}
_TEXTS = dict.fromkeys(("name", *PROSE[1:], "run", "further"), str)
SCENE: TableSchema = {"title": str, "link": str}, _TEXTS | {"choice": list, "claim": list}
CHOICE: TableSchema = {"text": str}, {"right": bool, "why": str}
CLAIM: TableSchema = (
    {"number": str, "value": (int, float, str)},
    {"tolerance": (int, float), "says": str, "before": bool, "at": str},
)
_MOVE = re.compile(r"\]\((\w+=[^()\s]*)\)")
_MARK = "\ue000"  # a character that no lesson uses


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix the message of a UserInputError with `location`: the file, the scene or the key."""
    try:
        yield
    except UserInputError as error:
        raise UserInputError(f"{location}: {error}") from None


def validate_keys(table: Any, required: Mapping[str, Any], optional: Mapping[str, Any]) -> None:
    types = {**required, **optional}
    if not isinstance(table, dict):
        raise UserInputError("must be a table of keys")
    for name, value in table.items():
        if name not in types:
            raise UserInputError(f"{name} is not a key here; the keys are {', '.join(types)}")
        if not isinstance(value, types[name]):
            descriptions = {str: "text in quotes", bool: "true or false", list: "tables in [[…]]"}
            raise UserInputError(
                f"{name} must be {descriptions.get(types[name], 'a number')}, not {value!r}"
            )
        if isinstance(value, int) and abs(value) >= 2**63:  # TOML's own limit
            raise UserInputError(f"{name} has too many digits")
        if isinstance(value, str) and re.search("[\b\f]|\t[a-z]|\r[a-z]", value) and name != "link":
            raise UserInputError(
                f"{name} has a backslash inside double quotes; put LaTeX in single quotes"
            )
    if missing := [name for name in required if name not in table]:
        raise UserInputError(f"{missing[0]} is missing")


def parse_toml(text: str) -> tuple[dict[str, Any], list[Any]]:
    r"""Return the file's table, and its scenes parsed again with a marker after each \n."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserInputError(f"{_locate_error(error, text)}{error}") from None
    except RecursionError:
        raise UserInputError("brackets are nested too deeply") from None
    except ValueError:
        raise UserInputError("a number has too many digits") from None
    if (version := table.get("version", 1)) not in VERSIONS:
        raise UserInputError(f"version must be 1 or 2 for this release, not {version!r}")
    validate_keys(table, *LESSON)
    if not table["scene"]:
        raise UserInputError("scene is missing")
    if (count := len(table["scene"])) > MAX_SCENES:
        raise UserInputError(
            f"a lesson may have at most {MAX_SCENES} scenes, not {count:,}; split it into several"
        )
    # Read again with each \n marked, to tell that escape from a line that really ends.
    return table, tomllib.loads(re.sub(r"\\n(?=[a-zA-Z])", rf"\\n{_MARK}", text))["scene"]


def parse_scenes(text: str, name: str, find_lesson: LessonFinder) -> Lesson:
    table, marked = parse_toml(text)
    version = table["version"]
    scenes: list[Scene] = []

    def find_with_self(reference: str) -> Lesson:
        return (
            Lesson(name, "", "", tuple(scenes))
            if reference == name and scenes
            else find_lesson(reference)
        )

    for number, scene in enumerate(table["scene"], 1):
        title = scene.get("title") if isinstance(scene, dict) else None
        with prefix_errors(f"scene {number}" + (f" ({title})" if title else "")):
            if isinstance(scene, dict) and "use" in scene and version > 1:
                scenes.append(_resolve_used_scene(scene, find_with_self))
                continue
            parsed = _parse_scene(
                scene, version, f"{name}/", number, find_with_self, marked[number - 1]
            )
            if any(parsed.id == other.id for other in scenes):
                raise UserInputError(f"another scene is already named {scene.get('name', number)}")
            scenes.append(parsed)
    return Lesson(name, table["title"], table.get("summary", ""), tuple(scenes))


def _locate_error(error: Exception, text: str) -> str:
    """Return the scene and key at the line of a TOML syntax error."""
    line = re.search(r"at line (\d+)", str(error))
    above = "\n".join(text.split("\n")[: int(line[1]) if line else None])
    scene = len(re.findall(r"^\s*\[\[\s*scene\s*\]\]", above, re.MULTILINE))
    keys = re.findall(r"^\s*(\w+)\s*=", above, re.MULTILINE)
    return (f"scene {scene}: " if scene else "") + (f"near {keys[-1]}: " if keys else "")


def resolve_link(link: str, find_lesson: LessonFinder) -> str:
    """Replace a link that names a scene and no tab by that scene's link."""
    pairs = url_codec.parse_pairs(link)
    if "tab" in pairs or not pairs.keys() & url_codec.LESSON_KEYS:
        return link
    scenes = find_lesson(pairs.get("lesson", "")).scenes
    number = checks.validate_integer("scene", parse_number(pairs.get("scene", "1")), 1, len(scenes))
    reached = checks.validate_choice(
        "reached", pairs.get("reached", "start"), ("start", "run", "answer")
    )
    scene = scenes[number - 1]
    return _merge_links(scene.link if reached == "start" else scene.run or scene.link, link)


def _merge_links(link: str, changes: str) -> str:
    return urlencode(url_codec.parse_pairs(link) | url_codec.parse_pairs(changes), quote_via=quote)


def _resolve_used_scene(table: dict[str, Any], find_lesson: LessonFinder) -> Scene:
    """Resolve `use = "lesson/scene"`, where the scene is a name or a number."""
    validate_keys(table, {"use": str}, {})
    name, _, reference = table["use"].rpartition("/")
    with prefix_errors("use"):
        if not name:
            raise UserInputError('name a lesson and one of its scenes, as in "tour/13"')
        scenes = find_lesson(name).scenes
        known = {scene.id.rpartition("/")[2]: scene for scene in scenes}
        if reference.isdecimal():
            return scenes[checks.validate_integer("scene", int(reference[:9]), 1, len(scenes)) - 1]
        return known[checks.validate_choice("scene", reference, known)]


def _parse_scene(
    table: Any, version: int, prefix: str, number: int, find_lesson: LessonFinder, marked: Any
) -> Scene:
    validate_keys(table, *SCENE)
    if not re.fullmatch(r"[^\W\d][\w-]*", table.get("name", "none")):
        raise UserInputError(
            "name must start with a letter, and hold only letters, digits and hyphens"
        )

    def open_link(link: str) -> AppState:
        app_state = url_codec.parse_url_strict(link, Context())
        return app_state.with_all_panes() if version == 1 else app_state

    def apply_changes(changes: str) -> str:
        """`changes` holds only the keys that change, or else is a whole link."""
        merged = resolve_link(changes, find_lesson)
        merged = (
            merged if "tab" in url_codec.parse_pairs(merged) else _merge_links(base_link, merged)
        )
        return url_codec.serialize_url(open_link(merged))

    with prefix_errors("link"):
        base_link = resolve_link(table["link"], find_lesson)
        link = url_codec.serialize_url(open_link(base_link))
    with prefix_errors("run"):
        run = table.get("run", "") and apply_changes(table["run"])
    claims = []
    for count, claim in enumerate(table.get("claim", []), 1):
        with prefix_errors(f"claim {count}"):
            claims.append(_parse_claim(claim, link, run or link, apply_changes))
    prose, moves = {name: table.get(name, "") for name in PROSE}, {}
    choices = _parse_choices(table.get("choice", []), prose["question"])
    texts = [*prose.values(), *(choice.why for choice in choices)]
    for query in _MOVE.findall(" ".join(texts)) if version > 1 else ():
        with prefix_errors(f"({query})"):
            state = open_link(_merge_links(base_link, query)).state
            moves[query] = {
                key: getattr(state, str(state.get_parameter(key).name))
                for key in url_codec.parse_pairs(query)
            }
    further = table.get("further") and checks.validate_choice(
        "further", table["further"], dict(list_header_tabs(TABS))
    )
    name = f"{prefix}{table.get('name', number)}"
    return Scene(
        name,
        prose,
        link,
        run,
        choices,
        tuple(claims),
        moves,
        further or "",
        _find_broken_commands(marked),
    )


def _find_broken_commands(marked: dict[str, Any]) -> tuple[str, ...]:
    r"""Return each LaTeX command \n… that double quotes have turned into a line break."""
    texts = [marked.get(name, "") for name in PROSE if name != "equation"]
    texts += [choice.get(key, "") for choice in marked.get("choice", []) for key in ("text", "why")]
    formulas = [formula for text in texts for formula in re.findall(r"\$\$?([^$]+)\$\$?", text)]
    matches = re.findall(f"\n{_MARK}([a-zA-Z]+)", " ".join([marked.get("equation", ""), *formulas]))
    return tuple(f"n{rest}" for rest in matches)


def _parse_choices(tables: list[Any], question: str) -> tuple[Answer, ...]:
    if tables and not question:
        raise UserInputError("choices need a question")
    if tables and not 2 <= len(tables) <= MAX_CHOICES:
        raise UserInputError(f"a question needs 2 to {MAX_CHOICES} choices, not {len(tables)}")
    for count, table in enumerate(tables, 1):
        with prefix_errors(f"choice {count}"):
            validate_keys(table, *CHOICE)
    return tuple(Answer(t["text"], t.get("right", False), t.get("why", "")) for t in tables)


def _parse_claim(
    table: Any, initial_link: str, after: str, apply_changes: Callable[[str], str]
) -> Claim:
    validate_keys(table, *CLAIM)
    if isinstance(table["value"], float) and math.isnan(table["value"]):
        raise UserInputError("value must be a number, not nan")
    with prefix_errors("at"):
        link = (
            apply_changes(table["at"])
            if "at" in table
            else initial_link
            if table.get("before")
            else after
        )
    return Claim(
        table["number"],
        table["value"],
        checks.validate_number("tolerance", table.get("tolerance", 0), 0),
        table.get("says", table["number"]),
        table.get("before", False),
        link,
    )
