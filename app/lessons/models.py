"""The data model of a parsed lesson."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any


@dataclass(frozen=True)
class Claim:
    """The assertion that the view's number `number` equals `value` within `tolerance`."""

    number: str
    value: float | str | bool
    tolerance: float
    says: str
    before: bool  # applies to the scene's initial figure, before its experiment
    link: str  # the figure that it applies to

    def is_satisfied_by(self, actual: Any) -> bool:
        if isinstance(self.value, str | bool):
            return bool(actual == self.value)
        is_close = isinstance(actual, Real) and abs(float(actual) - self.value) <= self.tolerance
        return is_close or bool(actual == self.value)


@dataclass(frozen=True)
class Answer:
    """One of the choices that a scene's question offers."""

    text: str
    right: bool
    why: str


@dataclass(frozen=True)
class Scene:
    id: str  # "lesson/name" where it is defined; the key of stored answers
    prose: Mapping[str, str]
    link: str
    run: str  # the link after the experiment; empty where the visitor does it by hand
    choices: tuple[Answer, ...]
    claims: tuple[Claim, ...]
    moves: Mapping[str, Mapping[str, Any]]  # the settings of each [words](key=value) in its prose
    further: str  # the tab that an article offers after it
    broken_commands: tuple[str, ...]  # LaTeX such as \nu, whose \n TOML read as a line break


@dataclass(frozen=True)
class Lesson:
    id: str
    title: str
    summary: str
    scenes: tuple[Scene, ...]
    part: str = "Your lessons"  # its heading in the list; with none it is not listed
