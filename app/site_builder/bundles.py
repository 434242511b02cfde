"""The worker's files in bundles: two for startup, and others that it downloads on demand."""

import json
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from compression import zstd
from importlib.util import find_spec
from pathlib import Path

from gibbslab.assets import ASSETS
from gibbslab.core.errors import UserInputError

from ..export.page import get_page_assets
from ..figures.builder import build_layout, get_plot_document
from ..figures.plot import Plot
from ..figures.theme import THEMES
from ..state import serialization
from ..tabs import TABS
from .output_directory import OutputDirectory
from .runtime import PYTHON, find_node_program

LIBRARY = f"/lib/python{PYTHON}"
PACKAGES = f"{LIBRARY}/site-packages"
_ASSETS = f"{PACKAGES}/gibbslab/assets"
_PURE_PYTHON_PACKAGES = (
    "param",
    "segno",
    "jinja2",
    "markupsafe",
    "tomlkit",
)  # the same versions as on this computer
# The imports of each bundle. Modules that none of them imports go into the bundle "rest".
_IMPORTS = {
    "boot": ["compression.zstd"],  # with all that Pyodide has loaded by itself
    "start": [
        *(
            "gibbslab.app.hosts.worker.lazy_bundles",
            "gibbslab.app.hosts.worker.transport",
            "contourpy",
        ),
        *("numpy.random", "numpy.fft", "numpy.ma", "numpy.lib.format", "encodings.cp437"),
        *("pyodide.webloop", "zipfile"),
    ],
    "tables": [
        *("charset_normalizer", "_multibytecodec", "_strptime"),
        *("encodings.cp1252", "encodings.latin_1"),
        *(f"encodings.utf_{kind}" for kind in ("8_sig", "16", "16_le", "16_be", "32")),
    ],
    "workbooks": ["gibbslab.core.io.workbook"],
    "lessons": ["gibbslab.app.lessons.editing"],
    "saving": [
        "gibbslab.app.export",
        "gibbslab.app.export.lattice_snapshot",
        "jinja2",
        "segno",
    ],
    "models": ["gibbslab.app.hosts.worker.tokenizer"],
}
_UNUSED = shutil.ignore_patterns(
    *("__pycache__", "tests", "*_tests.*", "*.dist-info", "*.pyi", "*.pxd", "*.pyx", "*.typed"),
    *("*.h", "*.c", "*.a", "f2py", "testing", "_pyinstaller", "_examples", "include", "pkgconfig"),
)
_NOT_PYTHON = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd", "*.c", "*.pyi", "*.typed")
_EXCLUDED_PATHS = (
    "assets/web",
    *(f"app/{package}" for package in ("hosts/server", "hosts/notebook", "site_builder")),
)


type Files = dict[str, bytes]  # by their paths in the worker


def compile_bundles(runtime: Path, plugins: Sequence[Path] = ()) -> dict[str, Files]:
    """Return the modules and their data files, by bundle."""
    with tempfile.TemporaryDirectory() as directory:
        stage = Path(directory)
        tree = stage / "tree"
        _copy_sources(runtime, tree)
        # A plugin stays source text, so that an error can quote its line.
        sources = {
            f"plugins/{i}/{path.name}": path.read_bytes()
            for i, path in enumerate(dict.fromkeys(map(Path.resolve, plugins)))
        }
        for name, source in sources.items():
            (stage / name).parent.mkdir(parents=True)
            (stage / name).write_bytes(source)
        bundle_by_path = _compile_sources(runtime, stage)
        bundles: dict[str, Files] = defaultdict(dict)
        bundles["start"] = {f"/{name}": source for name, source in sources.items()}
        for file in sorted(filter(Path.is_file, tree.rglob("*"))):
            path = f"/{file.relative_to(tree).as_posix()}"
            bundles[bundle_by_path.get(path) or _get_data_bundle(path)][path] = file.read_bytes()
    return bundles


def write_bundles(
    bundles: dict[str, Files], plots: Files, output: OutputDirectory
) -> dict[str, str]:
    """Return the file names of the two startup bundles, which list the others."""
    boot, start = bundles.pop("boot"), bundles.pop("start") | plots
    bundles["page"] = {f"{_ASSETS}/exported.json": json.dumps(get_page_assets()).encode()}
    lazy_bundles = {
        output.add_hashed_file(f"{name}.bin", _compress_files(files)): [*files]
        for name, files in bundles.items()
    }
    start[f"{_ASSETS}/later.json"] = json.dumps(lazy_bundles).encode()
    # The browser can inflate the first bundle. Python decompresses the others, which use Zstandard.
    boot_name = output.add_hashed_file("boot.bin", zlib.compress(_concatenate_files(boot), 9))
    return {"boot": boot_name, "start": output.add_hashed_file("start.bin", _compress_files(start))}


def _copy_sources(runtime: Path, tree: Path) -> None:
    with zipfile.ZipFile(runtime / "pyodide" / "python_stdlib.zip") as library:
        library.extractall(tree / LIBRARY[1:])
    packages = tree / PACKAGES[1:]
    shutil.copytree(runtime / "wheels", packages, ignore=_UNUSED, dirs_exist_ok=True)
    for name in (
        *_PURE_PYTHON_PACKAGES,
        "gibbslab",
        "gibbslab.core",
        "gibbslab.app",
        "gibbslab.assets",
    ):
        spec = find_spec(name)
        assert spec and spec.origin
        target = packages / name.replace(".", "/")
        shutil.copytree(Path(spec.origin).parent, target, ignore=_NOT_PYTHON, dirs_exist_ok=True)
    package = packages / "gibbslab"
    for unused in _EXCLUDED_PATHS:
        shutil.rmtree(package / unused)
    (package / "app/cli.py").unlink()  # its lazy imports are newer than the browser's Python
    (package / "assets/web").mkdir()
    shutil.copy(ASSETS / "web" / "exported.html", package / "assets/web")


def _compile_sources(runtime: Path, stage: Path) -> dict[str, str]:
    """Compile each source file to bytecode. Return the bundle of each imported module."""
    (stage / "task.json").write_text(json.dumps({"packages": PACKAGES, "imports": _IMPORTS}))
    shutil.copy(Path(__file__).with_name("compile.py"), stage)
    paths = ASSETS / "site" / "compile.mjs", runtime / "pyodide", stage
    command = [find_node_program("node"), *map(str, paths)]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if process.returncode:
        raise UserInputError(
            f"Node.js could not run the browser's Python:\n{process.stderr[-1500:]}"
        )
    if (failure := stage / "failure.txt").exists():
        raise UserInputError(
            f"the browser cannot run a plugin: {failure.read_text('utf-8')}\nThere, "
            "a plugin is one file that may import the standard library, NumPy, param and "
            "gibbslab.core, but not numba or SciPy. `gibbslab serve` has no such limit."
        )
    zipped = f"/lib/python{PYTHON.replace('.', '')}.zip"
    bundle_by_path: dict[str, str] = {}
    for bundle, files in json.loads((stage / "needed.json").read_bytes()).items():
        for file in files:
            path = file.removeprefix("/stage/tree").replace(zipped, LIBRARY)
            bundle_by_path.setdefault(f"{path}c" if path.endswith(".py") else path, bundle)
    return bundle_by_path


def _get_data_bundle(path: str) -> str:
    """Each file that is read through `get_data_path` is a separate bundle."""
    name = path.removeprefix(f"{_ASSETS}/")
    if name.startswith(("attention/", "pictures/")) and name != "pictures/names.json":
        return name.replace("/", "-").partition(".")[0]
    return "rest" if name == path else "start"


def build_plot_documents() -> Files:
    """Return every plot's Bokeh document. A plot's themes are adjacent, to compress well."""
    files = {}
    for tab in TABS.values():
        for view in tab.views:
            for name in [name for name, pane in view.panes.items() if isinstance(pane, Plot)]:
                for theme in THEMES:
                    figure_id, plot = (
                        f"{tab.id}-{view.id}-{theme}",
                        build_layout(view.build_figure, theme).panes[name],
                    )
                    text = serialization.dump_json(get_plot_document(plot, figure_id))
                    files[f"{_ASSETS}/plots/{figure_id}-{name}.json"] = text.encode()
    return files


def _concatenate_files(files: Files) -> bytes:
    """Return a line of JSON with the files' sizes, followed by their contents."""
    sizes = json.dumps({path: len(content) for path, content in files.items()})
    return b"".join([sizes.encode(), b"\n", *files.values()])


def _compress_files(files: Files) -> bytes:
    return zstd.compress(_concatenate_files(files), 21)
