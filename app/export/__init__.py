"""Exports a view as a standalone page, an animation, a still or its data."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from ..engine.app_state import AppState
from ..lessons import Lesson
from ..rendering.still_options import StillOptions, parse_width
from ..state.files import write_atomically
from ..state.results import Result
from .animation import write_animation_archive, write_gif
from .article import write_article
from .csv_export import write_csv
from .page import write_html
from .slider_sweep import SliderSweep

KINDS = ("html", "gif", "csv", "svg", "pdf", "png")
# What the page can request. It renders its own stills, and a GIF from an "animation" archive.
MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "animation": "application/octet-stream"}


@dataclass(frozen=True)
class ExportedFile:
    content: bytes
    remark: str  # the file's size, and any reduction of the sweep
    warning: str = ""


def export_view(
    app_state: AppState,
    kind: str,
    *,
    theme: str = "light",
    public_url: str = "",
    report_progress: Callable[[str], None] = lambda message: None,
    displayed_result: Result | None = None,
    width: str | float | None = None,
    bare: bool = False,
) -> ExportedFile:
    """Return the open view as one of `KINDS` or `MEDIA_TYPES`.

    `report_progress` may raise to cancel the export.
    A CSV file or a still uses `displayed_result` if it is given.
    """
    options = StillOptions(None if width is None else parse_width(width), bare)
    if options != StillOptions() and kind in ("html", "gif", "csv"):
        raise UserInputError(f"width and bare are for .svg, .pdf and .png files, not .{kind}")
    app_state, warning = app_state.with_all_panes(), ""
    sweep, reduction = SliderSweep(app_state, report_progress), ""
    if kind == "html":
        content, reduction = write_html(sweep, theme, public_url)
    elif kind == "gif":
        content = write_gif(sweep, theme)
    elif kind == "animation":
        content = write_animation_archive(sweep, theme)
    elif kind == "csv":
        content = write_csv(app_state, displayed_result or sweep.initial_result)
    else:
        # HoloViews takes a second to load.
        from ..rendering.figure import select_figure_fonts
        from ..rendering.stills import render_still

        result = displayed_result or sweep.initial_result
        content = render_still(app_state, result, kind, theme, options)
        if kind != "svg" and (missing := select_figure_fonts(app_state, result).missing_characters):
            warning = (
                f"No installed font has {' '.join(missing[:12])}{' …' * (len(missing) > 12)}, so "
                "boxes stand in. Install a font for that script, or save as .svg."
            )
    return ExportedFile(content, _format_size(len(content)) + reduction, warning)


def _format_size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _validate_directory(path: Path) -> None:
    if not path.parent.is_dir():
        raise UserInputError(f"there is no directory {path.parent} to write {path.name} in")


def write_lesson(
    lesson: Lesson, path: Path, theme: str, report_progress: Callable[[str], None]
) -> ExportedFile:
    _validate_directory(path)
    content = write_article(lesson, theme, report_progress)
    write_atomically(path, content)
    return ExportedFile(content, _format_size(len(content)))


def write_file(app_state: AppState, path: Path, **options: Any) -> ExportedFile:
    """Export to `path`, in the format of its suffix."""
    suffixes = [f".{kind}" for kind in KINDS]
    kind = checks.validate_choice("the output's ending", path.suffix.lower(), suffixes)[1:]
    _validate_directory(path)
    exported = export_view(app_state, kind, **options)
    write_atomically(path, exported.content)
    return exported
