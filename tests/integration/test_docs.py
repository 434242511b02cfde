import re
import runpy
import shlex
from pathlib import Path

import pytest

from gibbslab.app import cli, lessons
from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
TORCH_PAGE = ROOT / "docs/models.md"  # tests/torch runs its examples


def find_code_blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def find_commands(page):
    """Return the arguments of each `gibbslab` command in backticks or in a non-Python block."""
    text = re.sub(r"(?ms)^```python\n.*?^```", "", page.read_text("utf-8"))
    inline_commands = re.findall(r"`gibbslab\s+([^`]+)`", text)
    block_commands = re.findall(r"(?m)(?:^| )gibbslab ([a-z].*)", text)
    return [
        shlex.join(shlex.split(command, comments=True))
        for command in inline_commands + block_commands
    ]


COMMANDS = sorted({command for page in PAGES for command in find_commands(page)})
# A whole lesson takes too long to export here, and a plugin would stay in this process's tabs.
EXPORTS = [
    command
    for command in COMMANDS
    if command.startswith("export ") and not re.search("lesson=|--plugin", command)
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if find_code_blocks(p, "python") and p != TORCH_PAGE],
    ids=lambda p: p.stem,
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(find_code_blocks(page, "python")), {})


@pytest.mark.parametrize("command", COMMANDS)
def test_documented_commands_parse(command):
    argv = shlex.split(command)
    if len(argv) == 1:  # a sentence may name a command without the arguments that it needs
        with pytest.raises(SystemExit, match=r"^0$"):
            cli._build_parser().parse_args([*argv, "--help"])
        return
    arguments = cli._build_parser().parse_args(argv)
    for link in getattr(arguments, "figure", []):
        if link != "…":
            url_codec.parse_url_strict(lessons.resolve_scene_link(link), Context())


@pytest.mark.slow
@pytest.mark.parametrize("command", EXPORTS)
def test_documented_exports_write_files(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = cli._build_parser().parse_args(shlex.split(command))
    arguments.run(arguments)
    assert arguments.output.stat().st_size > 10_000


def test_documented_links_resolve():
    for page in PAGES:
        text = page.read_text("utf-8")
        for target in re.findall(r"\]\((?!\w+=)(.+?)\)", text):
            if target.startswith("http://127.0.0.1:5006/"):
                url_codec.parse_url_strict(lessons.resolve_scene_link(target), Context())
            elif not target.startswith(("https://", "#gas?")):
                name, _, heading = target.partition("#")
                target_page = page.parent / name if name else page
                assert target_page.exists(), (page, target)
                assert not heading or heading in list_anchors(target_page), (page, target)
        for query in re.findall(r'(?m)(?:^/\?| link=")([^"\n]+)', text):
            url_codec.parse_url_strict(lessons.resolve_scene_link(query), Context())


def test_example_lesson_claim_holds():
    (text,) = find_code_blocks(ROOT / "docs/authoring.md", "toml")
    scene, _ = lessons.parse_lesson(text, "example").scenes
    assert [is_true for _, is_true, _ in lessons.evaluate_claims(scene)] == [True]


def test_link_key_reference_is_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools/make_link_keys.py"))
    assert tool["PAGE"].read_text("utf-8").endswith(tool["MARKER"] + tool["render_tables"]())


def test_manual_lists_current_lessons_and_lecture_scenes():
    text = (ROOT / "docs/teaching.md").read_text("utf-8")
    for lesson in lessons.list_shipped_lessons():
        if lesson.part in ("The course", "Electives"):
            assert f"| `{lesson.id}` | {len(lesson.scenes)} | {lesson.summary} |" in text
    titles = re.findall(r"\[([^]]+)\]\(\S+lesson=lecture&scene=", text)
    assert titles == [scene.prose["title"] for scene in lessons.find_lesson("lecture").scenes]


def test_container_without_public_url_is_published_on_loopback_only():
    lines = [line for page in PAGES for line in page.read_text("utf-8").splitlines()]
    local_commands = [
        line for line in lines if "docker run -" in line and "--public-url" not in line
    ]
    assert local_commands and all("-p 127.0.0.1:" in line for line in local_commands)
