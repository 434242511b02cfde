import io
import os
import re
import socket
import subprocess
import sys

import pytest
from PIL import Image

from driver import GIBBSLAB_COMMAND
from gibbslab.app import lessons
from gibbslab.app.cli import main
from gibbslab.app.export import page


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Function that runs the CLI in an empty directory and returns (exit status, output)."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["gibbslab", *arguments])
        try:
            main()
            status = 0
        except SystemExit as error:
            status = error.code
        return status, "".join(capsys.readouterr())

    return run_command


@pytest.mark.slow
def test_check_passes_for_bundled_lessons(run_cli):
    status, output = run_cli("check")
    assert status == 0, output
    assert int(re.search(r"(\d+) claims hold", output)[1]) >= 25


def test_check_fails_on_false_claim(run_cli, tmp_path):
    scene = '[[scene]]\ntitle = "A"\nlink = "tab=sdm"\nclaim = [{number = "beta", value = 15.9}]'
    (tmp_path / "mine.toml").write_text(f'version = 1\ntitle = "Mine"\n{scene}')
    status, output = run_cli("check", "mine.toml")
    assert status == 1
    assert "FALSE mine.toml: scene 1 (A): beta = 15.9; found 14.4116" in output


@pytest.mark.slow
def test_output_supports_encoding_without_greek_letters(tmp_path):
    scene = '[[scene]]\ntitle = "β é"\nlink = "tab=sdm"\n[[scene.claim]]\nnumber = "beta"\n'
    lesson = tmp_path / "mine.toml"
    lesson.write_text(f'version = 1\ntitle = "A"\n{scene}value = 14\ntolerance = 1', "utf-8")
    windows_options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "cp1252"}
    assert "\\u" not in subprocess.check_output([*GIBBSLAB_COMMAND, "--help"], **windows_options)
    output = subprocess.check_output([*GIBBSLAB_COMMAND, "check", lesson], **windows_options)
    assert "(\\u03b2 é): beta = 14 ± 1" in output


@pytest.mark.parametrize("command", ["serve", "frames"])
def test_port_in_use_is_reported(run_cli, command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        status, _ = run_cli(command, "--port", str(port))
    assert f"port {port} is already in use" in status


@pytest.mark.slow
@pytest.mark.parametrize(
    "link",
    [
        "tab=lattice",
        "tab=attention&beta=0.5",
        "tab=hopfield",
        "tab=hopfield&view=crosstalk&set=letters",
    ],
)
def test_exported_gif_has_multiple_frames(run_cli, tmp_path, link):
    assert run_cli("export", link, "-o", "out.gif")[0] == 0
    assert Image.open(io.BytesIO((tmp_path / "out.gif").read_bytes())).n_frames > 2


@pytest.mark.parametrize(
    ("name", "signature"), [("a.svg", b"<?xml"), ("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG")]
)
def test_still_format_follows_file_extension(run_cli, tmp_path, name, signature):
    assert run_cli("export", "tab=kernel&view=ball", "-o", name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(signature)


@pytest.mark.slow
def test_gif_contains_selected_panes_and_caption(run_cli, tmp_path):
    def get_gif_size(query):
        assert run_cli("export", f"tab=hopfield&controls=beta&{query}", "-o", "out.gif")[0] == 0
        return Image.open(io.BytesIO((tmp_path / "out.gif").read_bytes())).size

    width, height = get_gif_size("panes=modern")
    assert get_gif_size("panes=cue,modern")[0] > 1.9 * width  # includes the cue, a static pane
    short, long = (get_gif_size(f"panes=modern#caption={'Cool+it.+' * count}") for count in (1, 30))
    assert short[0] == long[0] == width and height < short[1] < long[1]


def test_csv_contains_selected_panes_and_caption(run_cli, tmp_path):
    def export_csv(query):
        assert run_cli("export", f"tab=attention&{query}", "-o", "out.csv")[0] == 0
        return (tmp_path / "out.csv").read_text("utf-8-sig")

    assert "heat.x ticks" in export_csv("panes=heat")
    text = export_csv("panes=words#caption=%3DA1")
    assert "heat.x ticks" not in text and "caption,'=A1" in text


def test_scene_link_exports_same_file_as_expanded_link(run_cli, tmp_path):
    scene = lessons.load_lesson(
        next(path for path in lessons.SHIPPED_PATHS if path.stem == "tour")
    ).scenes[12]
    for name, link in {"named": "lesson=tour&scene=13", "spelled": scene.link}.items():
        assert run_cli("export", link, "-o", f"{name}.csv")[0] == 0
    assert (tmp_path / "named.csv").read_bytes() == (tmp_path / "spelled.csv").read_bytes()


def test_large_export_drops_slider_stops_and_reports_it(run_cli, tmp_path, monkeypatch):
    run_cli("export", "tab=sdm&n=1000", "-o", "whole.html")
    monkeypatch.setattr(page, "MAX_FILE_BYTES", (tmp_path / "whole.html").stat().st_size - 20_000)
    _, output = run_cli("export", "tab=sdm&n=1000", "-o", "thin.html")
    assert re.search(r"MB, with \d+ of the slider's \d+ stops", output)
    assert (tmp_path / "thin.html").stat().st_size <= page.MAX_FILE_BYTES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["export", "tab=attention&beta=hot", "-o", "a.html"],
            "Inverse temperature (beta) must be",
        ),
        (["export", "lesson=tour&scene=99", "-o", "a.html"], "99"),
        (["export", "tab=attention&controls=none", "-o", "a.gif"], "no control"),
        (["export", "tab=attention&panes=input", "-o", "a.html"], "only controls"),
        (["export", "tab=sdm", "-o", "a.jpg"], ".pdf"),
        (["export", "tab=sdm&theme=pink", "-o", "a.svg"], "theme"),
        (["export", "tab=sdm", "-o", "no/a.html"], "no directory"),
        (["check", "missing.toml"], "missing.toml: No such file"),
        (["serve", "--lesson", "missing.toml"], "missing.toml: No such file"),
        (["serve", "--public-url", "example.org"], "--public-url"),
        (["serve", "--public-url", "http://a..b/"], "--public-url"),
        (["serve", "--port", "70000"], "--port"),
        (["frames", "--address", "a..b"], "--address"),
    ],
)
def test_invalid_argument_is_reported_and_writes_no_file(run_cli, tmp_path, arguments, message):
    status, output = run_cli(*arguments)
    assert status and message in f"{status}{output}"
    assert not list(tmp_path.iterdir())
