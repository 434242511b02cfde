"""Builds the static site, which computes in the reader's browser."""

import json
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gibbslab.assets import ASSETS
from gibbslab.core.attention import checkpoint

from .. import lessons
from ..datasets.models import BundledModel, Model, create_site_registry, override_registry
from ..engine.app_state import AppState
from ..engine.tab_lookup import list_header_tabs
from ..figures.theme import THEMES
from ..rendering import web_assets
from ..state import serialization
from ..tabs import TABS
from . import runtime
from .bundles import LIBRARY, Files, build_plot_documents, compile_bundles, write_bundles
from .output_directory import FILES, OutputDirectory, stage_site
from .recordings import write_recordings

_PAGES = ("index.html", "about.html", "gibbslab.js", "lessons.json")
_TEXT_FONT = "Sans-Regular.woff2"
# A library inside BokehJS would set globals of an author's page, and upset its RequireJS.
_NO_SPRINTF = '"undefined"!=typeof window&&(window.sprintf=', "false&&(window.sprintf="
_MAX_PART_BYTES = 20_000_000  # some hosts refuse a file of over 25 MB


def write_site(
    target: Path,
    user_lessons: Sequence[lessons.Lesson],
    figures: Sequence[AppState],
    models: Sequence[Model],
    report_progress: Callable[[str], None],
    plugins: Sequence[Path] = (),
) -> int:
    """Write the site and return its size in bytes. `figures` and each view are precomputed."""
    with stage_site(target) as output, ThreadPoolExecutor(1) as executor:
        for name in _PAGES:
            output.validate_overwrite(name)
        runtime_directory = runtime.fetch_runtime(report_progress)
        report_progress("Packing Python for the browser")
        included = [_write_model(model, output) for model in models]
        # Compilation and compression release the GIL, so the figures are computed concurrently.
        bundles = executor.submit(compile_bundles, runtime_directory, plugins)
        if plugins:
            bundles.result()  # so that one that the browser cannot run is reported early
        plots = build_plot_documents()
        worker = executor.submit(
            _write_worker, runtime_directory, bundles.result(), plots, output, included
        )
        # A recording must list the site's models, regardless of what this computer has downloaded.
        descriptions = (
            BundledModel(model.name, "", model.shape, description["megabytes"])
            for model, description in zip(models, included, strict=True)
        )
        with override_registry(create_site_registry(descriptions)):
            recordings = write_recordings(figures, output, report_progress)
        site = {"worker": worker.result(), "recordings": recordings}
        _write_pages(output, site, lessons.get_file_names(user_lessons))
        for name, generate in lessons.get_file_generators(user_lessons).items():
            output.write_file(name, generate())
        return output.commit_files()


def _write_model(model: Model, output: OutputDirectory) -> dict[str, Any]:
    parts = []
    for file in checkpoint.list_model_files(checkpoint.fetch_model(model.source)):
        with file.open("rb") as content:
            while part := content.read(_MAX_PART_BYTES):
                parts.append((file.name, output.add_hashed_file("model.bin", part), len(part)))
    megabytes = max(round(sum(size for *_, size in parts) / 1e6), 1)
    return {
        "name": model.name,
        "shape": asdict(model.shape),
        "megabytes": megabytes,
        "parts": parts,
    }


def _write_worker(
    runtime_directory: Path,
    bundles: dict[str, Files],
    plots: Files,
    output: OutputDirectory,
    models: list[dict[str, Any]],
) -> str:
    pyodide = runtime_directory / "pyodide"
    wasm = zlib.compress((pyodide / "pyodide.asm.wasm").read_bytes(), 9)
    files = {
        "loader": output.add_hashed_file("pyodide.js", (pyodide / "pyodide.mjs").read_bytes()),
        "glue": output.add_hashed_file(
            "pyodide-glue.js", (pyodide / "pyodide.asm.mjs").read_bytes()
        ),
        "wasm": output.add_hashed_file("pyodide.bin", wasm),
        **write_bundles(bundles, plots, output),
        "tokenizer": output.add_hashed_file("tokenizer.js", web_assets.read_bundle("tokenizer")),
    }
    info = json.loads((pyodide / "pyodide-lock.json").read_bytes())["info"]
    sizes = sum(output.get_file_size(files[name]) for name in ("wasm", "boot", "start"))
    site = files | {"bytes": sizes, "info": info, "models": models, "library": LIBRARY}
    output.write_file(f"{FILES}/licences.txt", _collect_licences(runtime_directory))
    return output.add_hashed_file("worker.js", _wrap_script("worker", site))


def _wrap_script(name: str, site: dict[str, Any], base_path: str = "./") -> str:
    """Prefix a script with the site's manifest. `base_path` leads from it to the other files."""
    base_statement = f'SITE.baseUrl = new URL("{base_path}", import.meta.url).href;'
    return (
        "const SITE = "
        f"{serialization.dump_json(site)};\n{base_statement}\n{web_assets.read_bundle(name)}"
    )


def _collect_licences(runtime_directory: Path) -> str:
    """Return the licences of the project's assets and of the wheels."""
    wheels = sorted(
        filter(Path.is_file, (runtime_directory / "wheels").glob("*.dist-info/licenses/**/*"))
    )
    files = [ASSETS / "SOURCES.md", *sorted(web_assets.WEB.glob("*/*licen[cs]e*.txt")), *wheels]
    return "\n\n".join(file.read_text("utf-8") for file in files)


def _write_pages(
    output: OutputDirectory, site: dict[str, Any], lesson_files: dict[str, str]
) -> None:
    fonts = {
        f.name: output.add_hashed_file(f.name, f.read_bytes())
        for f in web_assets.WEB.glob("fonts/*.woff2")
    }
    libraries = output.add_hashed_file(
        "libraries.js", web_assets.get_library_module().replace(*_NO_SPRINTF)
    )
    imports = f'import {{ Bokeh, katex }} from "./{libraries}";\n'
    embedded = output.add_hashed_file(
        "embedded.js", imports + web_assets.read_embedding_bundle("embedded")
    )
    subscript = f'font-family:"Gibbs Subscript";unicode-range:U+A700;src:url({fonts[_TEXT_FONT]})'
    font_faces = f"{web_assets.get_font_faces(fonts.__getitem__)}@font-face{{{subscript}}}"
    site |= {"embedded": embedded, "libraries": libraries, "faces": font_faces}

    assets = {
        "libraries.js": libraries,
        "embedded.css": output.add_hashed_file("embedded.css", web_assets.get_embedded_styles()),
        "editor.js": output.add_hashed_file(
            "editor.js", imports + web_assets.read_bundle("editor")
        ),
        "gif.js": output.add_hashed_file("gif.js", web_assets.read_bundle("gif")),
        "lab.js": output.add_hashed_file("lab.js", imports + _wrap_script("site", site)),
        "lab.css": output.add_hashed_file("lab.css", web_assets.get_page_styles(fonts.__getitem__)),
        "icon.svg": output.add_hashed_file("icon.svg", (web_assets.WEB / "icon.svg").read_bytes()),
    }
    values = {"asset": lambda name: f"{FILES}/{assets[name]}", "themes": [*THEMES], "site": True}
    output.write_file(
        "index.html",
        web_assets.render_template(
            "page.html", tabs=list_header_tabs(TABS), lessons=lesson_files, **values
        ),
    )
    output.write_file("about.html", web_assets.render_template("about.html", **values))
    output.write_file("gibbslab.js", _wrap_script("element", site, f"{FILES}/"))
