"""The `gibbslab site` command. Slow build steps are mocked; the browser tests run them."""

import errno
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import gibbslab
from gibbslab.app import cli, site_builder
from gibbslab.app.engine import url_codec
from gibbslab.app.site_builder import runtime
from gibbslab.core.errors import UserInputError
from static_site import LESSON


@pytest.fixture
def build_site(monkeypatch, tmp_path):
    """Function that builds a site in the directory `lab` and returns the error message or None."""

    def write_recordings(figures, directory, report_progress):
        return [
            directory.add_hashed_file("figure.bin", url_codec.serialize_url(app_state))
            for app_state in figures
        ]

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["gibbslab", "site", "lab", *arguments])
        try:
            return cli.main()
        except SystemExit as error:
            return error.code

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(site_builder, "write_recordings", write_recordings)
    monkeypatch.setattr(site_builder, "compile_bundles", lambda *_: {})
    monkeypatch.setattr(site_builder, "build_plot_documents", dict)
    monkeypatch.setattr(site_builder, "_write_worker", lambda *_: "worker.js")
    monkeypatch.setattr(runtime, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    (tmp_path / "cache").mkdir()
    return run_command


class MockRegistry:
    """Mock of `subprocess` for npm and pip that serves a minimal Pyodide and one wheel."""

    def __init__(self):
        self.requests, self.is_online = [], True
        package, wheel = io.BytesIO(), io.BytesIO()
        with tarfile.open(fileobj=package, mode="w") as archive:
            archive.addfile(tarfile.TarInfo("package/pyodide.mjs"))
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("numpy/__init__.py", "")
        self.files = {"pyodide.tgz": package.getvalue(), "numpy.whl": wheel.getvalue()}

    def run(self, command, cwd, **_):
        self.requests.append(command[-1])
        if not self.is_online:
            return subprocess.CompletedProcess(command, 1, "", "getaddrinfo ENOTFOUND")
        name = "pyodide.tgz" if "pack" in command else "numpy.whl"
        (cwd / name).write_bytes(self.files[name])
        return subprocess.CompletedProcess(command, 0, "", "")


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    mock = MockRegistry()
    package_hash, wheel_hash = (hashlib.sha256(file).hexdigest() for file in mock.files.values())
    monkeypatch.setitem(runtime._PINS["pyodide"], "sha256", package_hash)
    monkeypatch.setitem(runtime._PINS, "wheels", {"numpy==2": wheel_hash})
    monkeypatch.setattr(runtime, "subprocess", mock)
    return mock


def read_site_files():
    return {path: path.read_bytes() for path in Path("lab").rglob("*") if path.is_file()}


def test_runtime_is_fetched_once_and_build_is_reproducible(build_site, registry, capsys):
    assert build_site() is None
    assert "Fetching numpy==2 (2 of 2" in capsys.readouterr().out
    first, registry.is_online = read_site_files(), False
    Path("lab").rename("earlier")
    assert build_site() is None
    assert read_site_files() == first and len(registry.requests) == 2


def test_rebuild_removes_only_stale_generated_files(build_site):
    build_site()
    base_files = set(read_site_files())
    build_site("--figure", "tab=sdm&radius=3", "--figure", "tab=sdm&radius=4")
    _stale, edited_path = {
        path for path in set(read_site_files()) - base_files if path.suffix == ".bin"
    }
    user_files = {
        edited_path,
        Path("lab/notes.txt"),
        Path("lab/gibbslab-files/figure.0123456789.bin"),
    }
    for path in user_files:
        path.write_text("mine")
    assert build_site() is None
    assert set(read_site_files()) == base_files | user_files
    assert {path.read_text() for path in user_files} == {"mine"}


@pytest.mark.parametrize("has_previous_build", [False, True])
def test_user_index_page_is_not_overwritten(build_site, has_previous_build):
    build_site() if has_previous_build else Path("lab").mkdir()
    Path("lab/index.html").write_text("mine")
    before = read_site_files()
    assert "index.html was not written by this command" in build_site(
        "--figure", "tab=sdm&radius=3"
    )
    assert read_site_files() == before


def test_failed_build_keeps_previous_site(build_site, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    build_site()
    before = read_site_files()
    monkeypatch.setattr(site_builder, "_write_pages", raise_disk_full)
    assert "No space left" in build_site("--figure", "tab=sdm&radius=3")
    assert read_site_files() == before


def test_download_with_wrong_hash_is_rejected_and_not_cached(build_site, registry):
    registry.files["numpy.whl"] += b"changed"
    assert "numpy==2 is not the file that was tested" in build_site()
    assert not [*Path("cache").iterdir()] and not Path("lab").exists()


def test_missing_network_is_reported(build_site, registry):
    registry.is_online = False
    message = build_site()
    assert "needs a connection" in message and "ENOTFOUND" in message
    registry.is_online = True
    assert build_site() is None


@pytest.mark.parametrize("missing", ["pip", "platformdirs"])
def test_missing_dependency_error_names_site_extra(build_site, monkeypatch, missing):
    monkeypatch.setattr(cli, "find_spec", lambda name: name != missing)
    assert "pip install 'gibbslab[site]'" in build_site()


def test_missing_node_is_reported(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserInputError, match=r"needs Node\.js.*npm is not on the PATH"):
        runtime.find_node_program("npm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--figure", "tab=sdm&radius=abc"], "(radius) must be a whole number"),
        (["--figure", "tab=lattice&panes=nope"], "--figure tab=lattice&panes=nope: "),
        (["--lesson", "missing.toml"], "missing.toml: No such file"),
        (["--lesson", "broken.toml"], "broken.toml: near title"),
        (["--model", "./cache"], "lacks config.json"),
        (["--model", "./nowhere"], "model must be a directory or a name"),
    ],
)
def test_invalid_arguments_are_rejected_before_building(build_site, registry, arguments, message):
    Path("broken.toml").write_text("title = 3 x")
    assert message in build_site(*arguments)
    assert not registry.requests and not Path("lab").exists()


def test_build_interrupted_while_renaming_can_be_rerun(build_site, monkeypatch):
    assert build_site() is None
    replace = Path.replace

    def replace_until_second_page(source, target):
        if source.name == "gibbslab.js":
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_until_second_page)
        assert "No space" in build_site("--figure", "tab=sdm")
    assert build_site("--figure", "tab=kernel") is None
    rebuilt_files = read_site_files()
    shutil.rmtree("lab")
    assert (build_site("--figure", "tab=kernel"), read_site_files()) == (None, rebuilt_files)


def test_full_disk_keeps_previous_site_and_export(build_site, monkeypatch):
    assert build_site() is None
    Path("lab/figure.csv").write_text("old")
    before = read_site_files()

    def write_partially(path, content):
        path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    assert "No space" in build_site("--figure", "tab=sdm")
    with pytest.raises(OSError, match="No space"):
        gibbslab.show("tab=sdm").save("lab/figure.csv")
    assert read_site_files() == before


def test_lesson_file_name_is_stable_when_another_is_added(build_site):
    assert build_site() is None
    before = {
        path: content for path, content in read_site_files().items() if "lesson-" in path.name
    }
    Path("mine.toml").write_text(LESSON)
    assert build_site("--lesson", "mine.toml") is None
    assert before and before.items() < read_site_files().items()
