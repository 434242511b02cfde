"""Lessons: versioned TOML files of scenes, and the checking of what they claim."""

from .checking import evaluate_claims, lint_scene
from .library import (
    SHIPPED_PATHS,
    find_lesson,
    get_file_generators,
    get_file_names,
    list_shipped_lessons,
    load_lesson,
    load_lessons,
    parse_lesson,
    resolve_scene_link,
)
from .models import Answer, Claim, Lesson, Scene

__all__ = [
    "SHIPPED_PATHS",
    "Answer",
    "Claim",
    "Lesson",
    "Scene",
    "evaluate_claims",
    "find_lesson",
    "get_file_generators",
    "get_file_names",
    "lint_scene",
    "list_shipped_lessons",
    "load_lesson",
    "load_lessons",
    "parse_lesson",
    "resolve_scene_link",
]
