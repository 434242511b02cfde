"""The available lessons: the shipped ones, and an author's own."""

import functools
import hashlib
import os
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from gibbslab.assets import ASSETS
from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from ..state import serialization
from .models import Lesson
from .parser import LessonFinder, parse_scenes, prefix_errors, resolve_link

_CONTENTS = tomllib.loads((ASSETS / "course.toml").read_text("utf-8"))
_PART_BY_LESSON = {name: part["title"] for part in _CONTENTS["part"] for name in part["lessons"]}
SHIPPED_PATHS = [ASSETS / "lessons" / f"{name}.toml" for name in _PART_BY_LESSON]


@functools.cache
def _load_shipped(name: str) -> Lesson:
    path = ASSETS / "lessons" / f"{checks.validate_choice('lesson', name, _PART_BY_LESSON)}.toml"
    return replace(load_lesson(path), part=_PART_BY_LESSON[name])


def list_shipped_lessons() -> list[Lesson]:
    return [_load_shipped(name) for name in _PART_BY_LESSON]


def _create_finder(user_lessons: Sequence[Lesson]) -> LessonFinder:
    """A user's lesson shadows a shipped one of the same name, so a new chapter breaks no file."""
    by_id = {lesson.id: lesson for lesson in user_lessons}

    def find_by_name(name: str) -> Lesson:
        return by_id.get(
            checks.validate_choice("lesson", name, {**_PART_BY_LESSON, **by_id})
        ) or _load_shipped(name)

    return find_by_name


def find_lesson(name: str, user_lessons: Sequence[Lesson] = ()) -> Lesson:
    return _create_finder(user_lessons)(name)


def parse_lesson(text: str, name: str, user_lessons: Sequence[Lesson] = ()) -> Lesson:
    """Parse a lesson, which may use the scenes of shipped lessons and of `user_lessons`."""
    return parse_scenes(text, name, _create_finder(user_lessons))


def load_lesson(path: Path, user_lessons: Sequence[Lesson] = ()) -> Lesson:
    with prefix_errors(str(path)):
        try:
            text = path.read_text("utf-8-sig")
        except OSError as error:
            raise UserInputError(error.strerror) from None
        except UnicodeDecodeError:
            raise UserInputError("a lesson must be saved as UTF-8") from None
        return parse_lesson(text, path.stem, user_lessons)


def load_lessons(paths: Sequence[Path]) -> list[Lesson]:
    """Load an author's lessons. Each may use the scenes of the preceding ones."""
    user_lessons: list[Lesson] = []
    for path in paths:
        if any(lesson.id == path.stem for lesson in user_lessons):
            raise UserInputError(
                f"{path}: another lesson is already named {path.stem}; rename the file"
            )
        user_lessons.append(load_lesson(path, user_lessons))
    return user_lessons


def get_file_names(user_lessons: Sequence[Lesson]) -> dict[str, str]:
    """The file of each lesson that a page offers, by id, with an author's own first.

    A name depends on the id alone, so a page from an earlier deployment gets the same lesson.
    """
    ids = [*(lesson.id for lesson in user_lessons), *_PART_BY_LESSON]
    return {
        name: f"lesson-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}.json" for name in ids
    }


def resolve_scene_link(link: str, user_lessons: Sequence[Lesson] = ()) -> str:
    """Replace a link that names a scene and no tab by that scene's link."""
    return resolve_link(link, _create_finder(user_lessons))


def get_file_generators(user_lessons: Sequence[Lesson]) -> dict[str, Callable[[], str]]:
    """Return a lazy generator for the list and for each lesson's file, since parsing is slow."""
    files = get_file_names(user_lessons)

    def serialize_lesson(name: str) -> str:
        return serialization.dump_json(
            serialization.to_json_value(asdict(find_lesson(name, user_lessons)))
        )

    def describe_lesson(lesson: Lesson) -> dict[str, object]:
        scenes = [(scene.id, scene.prose["title"]) for scene in lesson.scenes]
        return vars(lesson) | {"scenes": scenes, "file": files[lesson.id]}

    def serialize_list() -> str:
        return serialization.dump_json(
            [describe_lesson(find_lesson(name, user_lessons)) for name in files]
        )

    generators = {file: functools.partial(serialize_lesson, name) for name, file in files.items()}
    return {"lessons.json": serialize_list, **generators}
