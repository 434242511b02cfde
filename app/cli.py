"""The `gibbslab` command. Its imports are lazy, so each subcommand loads only what it uses."""

import argparse
import asyncio
import contextlib
import errno
import gc
import os
import shlex
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

lazy from gibbslab.core import checks
lazy from gibbslab.core.errors import UserInputError

lazy from . import export, lessons, site_builder
lazy from .datasets import models
lazy from .engine import url_codec
lazy from .figures.theme import THEMES
lazy from .hosts.server import app as server
lazy from .hosts.server.frame_service import serve_frames
lazy from .plugins import load_plugins
lazy from .rendering import web_assets
lazy from .state.context import Context


@contextlib.contextmanager
def _pause_gc() -> Iterator[None]:
    """Pause garbage collection during imports, whose objects are all long-lived."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # later collections then skip the libraries too
        gc.enable()


def _load_plugins(arguments: argparse.Namespace) -> None:
    if arguments.plugin:
        load_plugins(arguments.plugin)


def _run_serve(arguments: argparse.Namespace) -> None:
    # Visitors already share the cores, and idle BLAS threads spin at the frames' expense.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with _pause_gc():
        _load_plugins(arguments)
        models.register_models(arguments.model)
        user_lessons = lessons.load_lessons(arguments.lesson)
        endpoint = arguments.port, arguments.address, arguments.public_url
        serving = server.run_server(*endpoint, not arguments.no_browser, user_lessons)
    asyncio.run(serving)


def _run_frames(arguments: argparse.Namespace) -> None:
    with _pause_gc():
        _load_plugins(arguments)
        serving = serve_frames(arguments.port, arguments.address, arguments.public_url)
    asyncio.run(serving)


def _print_status(message: str) -> None:
    """Overwrite the terminal's current line with `message`."""
    if sys.stderr.isatty():
        print(f"{message:40}", end="\r", file=sys.stderr, flush=True)


def _run_export(arguments: argparse.Namespace) -> None:
    path: Path = arguments.output
    with _pause_gc():
        _load_plugins(arguments)
        models.register_models(arguments.model)
        user_lessons, pairs = (
            lessons.load_lessons(arguments.lesson),
            url_codec.parse_pairs(arguments.link),
        )
    theme = checks.validate_choice("theme", pairs.get("theme", "light"), THEMES)
    lesson_name = pairs.get("lesson", pairs.get("article"))
    try:
        if lesson_name and not pairs.keys() & {"tab", "scene"} and path.suffix.lower() == ".html":
            exported = export.write_lesson(
                lessons.find_lesson(lesson_name, user_lessons), path, theme, _print_status
            )
        else:
            app_state = url_codec.parse_url_strict(
                lessons.resolve_scene_link(arguments.link, user_lessons), Context()
            )
            options = {
                "theme": theme,
                "public_url": arguments.public_url,
                "report_progress": _print_status,
                "width": arguments.width,
                "bare": arguments.bare,
            }
            exported = export.write_file(app_state, path, **options)
    finally:
        _print_status("")
    print(f"Wrote {path} ({exported.remark})")
    if exported.warning:
        print(f"gibbslab: {exported.warning}", file=sys.stderr)


def _run_site(arguments: argparse.Namespace) -> None:

    if not (find_spec("pip") and find_spec("platformdirs")):
        raise UserInputError("building a site needs an extra: pip install 'gibbslab[site]'")

    def report_progress(message: str) -> None:
        (_print_status if message.startswith("Computing") else print)(message)

    _load_plugins(arguments)
    for name in arguments.model:
        models.download_model(name)
    included = models.register_models(arguments.model)
    user_lessons = lessons.load_lessons(arguments.lesson)
    welcome = lessons.find_lesson("welcome", user_lessons)
    figures = []
    for link in [*(scene.link for scene in welcome.scenes), *arguments.figure]:
        try:
            figures.append(
                url_codec.parse_url_strict(
                    lessons.resolve_scene_link(link, user_lessons), Context()
                )
            )
        except UserInputError as error:
            raise UserInputError(f"--figure {link}: {error}") from None
    try:
        size = site_builder.write_site(
            arguments.directory, user_lessons, figures, included, report_progress, arguments.plugin
        )
    finally:
        _print_status("")
    print(f"Wrote {arguments.directory} ({size / 1e6:.0f} MB). To look at it, run:")
    print(f"python -m http.server --bind 127.0.0.1 -d {shlex.quote(str(arguments.directory))}")


def _run_check(arguments: argparse.Namespace) -> None:
    _load_plugins(arguments)
    models.register_models(arguments.model)
    paths = arguments.lessons or lessons.SHIPPED_PATHS
    loaded = lessons.load_lessons(paths) if arguments.lessons else lessons.list_shipped_lessons()
    claim_counts, problem_count, seen, macros = (
        {True: 0, False: 0},
        0,
        set(),
        web_assets.list_latex_macros(),
    )
    for path, lesson in zip(paths, loaded, strict=True):
        for number, scene in enumerate(lesson.scenes, 1):
            if scene.id in seen:
                continue
            seen.add(scene.id)
            location = f"{path.name}: scene {number} ({scene.prose['title']})"
            try:
                problems = list(lessons.lint_scene(scene, macros))
                seeds = range(arguments.seeds)
                outcomes = [
                    outcome
                    for seed_offset in seeds
                    for outcome in lessons.evaluate_claims(scene, seed_offset)
                ]
            except UserInputError as error:
                raise UserInputError(f"{location}: {error}") from None
            problem_count += len(problems)
            for problem in problems:
                print(f"WRONG {location}: {problem}")
            for claim, holds, actual in outcomes:
                claim_counts[holds] += 1
                margin = f" ± {claim.tolerance:g}" if claim.tolerance else ""
                claimed = f"{claim.number} = {claim.value}{margin}"
                print(f"{'ok   ' if holds else 'FALSE'} {location}: {claimed}; found {actual}")
    print(f"{claim_counts[True]} claims hold, {claim_counts[False]} are false")
    if problem_count:
        print(f"Mistakes that would show in class: {problem_count}")
    sys.exit(1 if claim_counts[False] or problem_count else 0)


def _run_download(arguments: argparse.Namespace) -> None:

    name = arguments.name or models.DEFAULT_MODEL
    print(f"{name} is in {models.download_model(name)}")


def _parse_port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError("must be a whole number from 0 to 65535")
    return int(text)


def _parse_count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("must be a whole number of 1 or more")
    return int(text)


def _parse_public_url(text: str) -> str:
    try:
        url = urlsplit(text)
        name = (url.hostname or "").encode("idna")
        is_valid = name and url.scheme in ("http", "https") and not (url.query or url.fragment)
    except UserInputError:
        is_valid = False
    if text and not is_valid:
        raise argparse.ArgumentTypeError("must be an address such as https://example.org/lab/")
    return text and text.rstrip("/") + "/"


def _build_parser() -> argparse.ArgumentParser:
    help_text = (
        "A lattice gas, Hopfield networks, attention, sparse distributed memory and regression."
    )
    parser = argparse.ArgumentParser(prog="gibbslab", description=help_text)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    serve = commands.add_parser("serve", help="serve the app")
    export = commands.add_parser(
        "export", help="write a view as .html, .gif, .svg, .pdf, .png or .csv"
    )
    site = commands.add_parser("site", help="write the lab as static files that need no server")
    check = commands.add_parser("check", help="recompute each claim of each lesson")
    download = commands.add_parser("download", help="fetch a model ahead of an offline lecture")
    frames = commands.add_parser("frames", help="run the frame service alone, behind nginx")
    handlers = {serve: _run_serve, export: _run_export, site: _run_site}
    handlers |= {check: _run_check, download: _run_download, frames: _run_frames}
    for command, run in handlers.items():
        command.set_defaults(run=run)

    for command, port in ((serve, 5006), (frames, 5007)):
        command.add_argument("--port", type=_parse_port, default=port, help="default: %(default)s")
        command.add_argument("--address", default="127.0.0.1", help="default: this machine only")
    for command in (serve, frames, export):
        help_text = "the address at which others reach the app, for links, QR codes and proxies"
        command.add_argument(
            "--public-url", type=_parse_public_url, default="", metavar="URL", help=help_text
        )
    for command in (serve, export, check):
        help_text = (
            "offer a BERT, GPT-2 or Llama model: a Hugging Face name or a directory; repeatable"
        )
        command.add_argument("--model", action="append", default=[], help=help_text)

    for command in (serve, export, site):
        help_text = "add a lesson of your own; repeatable"
        command.add_argument(
            "--lesson", type=Path, action="append", default=[], metavar="FILE", help=help_text
        )

    for command in (serve, export, site, check, frames):
        help_text = (
            "run this Python file, and show its Simulation classes at tab=custom; repeatable"
        )
        command.add_argument(
            "--plugin", type=Path, action="append", default=[], metavar="FILE", help=help_text
        )

    serve.add_argument("--no-browser", action="store_true", help="do not open a browser")
    export.add_argument(
        "link",
        help="a URL of the app or its query, as in 'tab=sdm&n=100'; "
        "'lesson=NAME' gives a whole lesson as an article",
    )
    export.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    export.add_argument(
        "--width", help="of a still, such as 3.25in or 85mm; its type stays legible"
    )
    help_text = "a still without the headline, descriptions, summary and settings"
    export.add_argument("--bare", action="store_true", help=help_text)
    site.add_argument("directory", type=Path, metavar="DIR")
    help_text = "compute this figure ahead, so that a post shows it at once; repeatable"
    site.add_argument("--figure", action="append", default=[], metavar="LINK", help=help_text)
    help_text = "include a model for readers' own text, such as all-MiniLM-L6-v2; repeatable"
    site.add_argument("--model", action="append", default=[], metavar="NAME", help=help_text)
    help_text = "default: the shipped lessons"
    check.add_argument("lessons", type=Path, nargs="*", metavar="LESSON.toml", help=help_text)
    help_text = "check under this many seeds, counting up from each scene's own"
    check.add_argument("--seeds", type=_parse_count, default=1, metavar="N", help=help_text)
    download.add_argument("name", nargs="?", metavar="MODEL", help="default: all-MiniLM-L6-v2")
    return parser


def main() -> None:
    # Redirected output on Windows is in an encoding that has no Greek letters.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = _build_parser().parse_args()
    try:
        arguments.run(arguments)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            sys.exit(
                f"gibbslab: port {arguments.port} is already in use; choose another with --port"
            )
        sys.exit(f"gibbslab: {error}")
    except UserInputError as error:
        sys.exit(f"gibbslab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
