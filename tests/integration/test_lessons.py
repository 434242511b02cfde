import contextlib
import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbslab.app import lessons
from gibbslab.app.engine import url_codec
from gibbslab.app.rendering import web_assets
from gibbslab.app.state.context import Context
from gibbslab.core.errors import UserInputError

LESSON = """version = 1
title = "Mine"

[[scene]]
title = "First"
link = "http://localhost:5006/?v=1&tab=sdm&n=64&radius=11"

[[scene]]
title = "Second"
link = "tab=sdm&radius=11"
run = "radius=5"
equation = '\\beta'

[[scene.claim]]
number = "beta"
value = 28.3878
tolerance = 0.0001

[[scene.claim]]
number = "beta"
value = 14.4116
tolerance = 0.0001
before = true
"""


def test_claims_are_evaluated_before_and_after_experiment():
    scene = lessons.parse_lesson(LESSON, "mine").scenes[1]
    assert [is_true for _, is_true, _ in lessons.evaluate_claims(scene)] == [True, True]


def test_false_or_unknown_claim_fails():
    text = LESSON.replace("28.3878", "35.5").replace('"beta"\nvalue = 14', '"bta"\nvalue = 14')
    false_claim, unknown_claim = lessons.evaluate_claims(
        lessons.parse_lesson(text, "mine").scenes[1]
    )
    assert false_claim[1:] == (False, "28.3878")
    assert not unknown_claim[1] and "beta" in unknown_claim[2]


def test_file_with_bom_and_crlf_loads(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(LESSON.replace("\n", "\r\n").encode("utf-8-sig"))
    assert lessons.load_lesson(path) == lessons.parse_lesson(LESSON, "mine")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 3", "version must be 1 or 2"),
        ("version = 1", "", "version is missing"),
        ("n=64", "n=six", r"scene 1 \(First\): link: .*Bits .*\(n\) must be"),
        ("radius=5", "radios=5", r"scene 2 \(Second\): run: .*radios is not"),
        ("run =", "rnu =", r"scene 2 \(Second\): rnu is not a key"),
        ('link = "tab=sdm&radius=11"', "", r"scene 2 \(Second\): link is missing"),
        ("tolerance = 0.0001", "tolerance = -1", r"scene 2 \(Second\): claim 1: tolerance"),
        ("'\\beta'", '"\\beta"', r"scene 2 \(Second\): equation has a backslash"),
        ("'\\beta'", '"\\mu"', "scene 2: near equation"),
        ('"First"', "3", "scene 1 .*title must be text"),
        pytest.param("28.3878", "9" * 401, "scene 2 .*value has too many digits", id="401 digits"),
        pytest.param("28.3878", "9" * 5000, "a number has too many digits", id="5,000 digits"),
        pytest.param("28.3878", "[" * 5000, "brackets are nested too deeply", id="nesting"),
    ],
)
def test_error_names_file_scene_and_key(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(LESSON.replace(old, new, 1))
    with pytest.raises(UserInputError, match=rf"mine\.toml: {message}"):
        lessons.load_lesson(path)


LESSON_WITH_MOVE = LESSON.replace("run =", 'experiment = "Make it [small](radius=5)."\nrun =')


def test_inline_setting_links_require_version_2():
    v2_text = LESSON_WITH_MOVE.replace("version = 1", "version = 2")
    assert lessons.parse_lesson(v2_text, "mine").scenes[1].moves == {"radius=5": {"radius": 5}}
    assert lessons.parse_lesson(LESSON_WITH_MOVE, "mine").scenes[1].moves == {}
    with pytest.raises(UserInputError, match=r"scene 2 \(Second\): \(radios=5\): .*radios is not"):
        lessons.parse_lesson(v2_text.replace("(radius", "(radios"), "mine")


def test_v1_scene_without_query_opens_lattice_tab():
    text = LESSON.replace("?v=1&tab=sdm&n=64&radius=11", "")
    assert "tab=lattice" in lessons.parse_lesson(text, "mine").scenes[0].link


def test_lesson_with_too_many_scenes_is_rejected():
    header, scene = 'version = 1\ntitle = "Long"\n', '[[scene]]\ntitle = "A"\nlink = "tab=sdm"\n'
    assert len(lessons.parse_lesson(header + scene * 200, "long").scenes) == 200
    with pytest.raises(UserInputError, match="at most 200 scenes, not 10,000"):
        lessons.parse_lesson(header + scene * 10_000, "long")


@given(
    st.integers(0, 22),
    st.sampled_from(["1", "nan", "true", '""', "[]", "[1]", "{}", "[{}]", "2027-01-01"]),
)
def test_corrupted_line_parses_or_raises_value_error(line_index, value):
    lines = LESSON.splitlines()
    lines[line_index] = f"{lines[line_index].split('=')[0].strip('[] ') or 'scene'} = {value}"
    with contextlib.suppress(ValueError):
        assert lessons.parse_lesson("\n".join(lines), "mine").scenes


def parse_scene(fields, link="tab=sdm&radius=11"):
    header = f'version = 2\ntitle = "Mine"\n[[scene]]\ntitle = "One"\nlink = "{link}"\n'
    return lessons.parse_lesson(header + fields, "mine").scenes[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (r'question = "What is $\nu$?"', r"\nu stands in double quotes"),
        (r'equation = "\nabla x"', r"\nabla stands in double quotes"),
        (r'explanation = """So $a\neq b$."""', r"\neq stands in double quotes"),
        (r"question = 'What is $\bta$?'", r"question: \bta is not a LaTeX command"),
        (r"equation = '\frac{a}{b'", "braces"),
        ('run = "radius=11"', "run changes nothing"),
        ('run = "patterns=7"', "run changes nothing"),  # only another view has this key
        ('question = "?"\nchoice = [{text = "a"}, {text = "b"}]', "no choice is marked"),
        (
            "question = '?'\nchoice = [{text = 'a', right = true}, {text = '$\\bta$'}]",
            r"choice 2: \bta",
        ),
    ],
)
def test_lint_reports_invalid_scene(fields, expected):
    [message] = lessons.lint_scene(parse_scene(fields), web_assets.list_latex_macros())
    assert expected in message


@pytest.mark.parametrize(
    "fields",
    [
        r"question = 'What is $\nu\,\{\energy{x}\}\\ \beta$? It costs $5 or $6.'",
        r'question = "What is $\\nu$?\nunder it is $x$."',
        "explanation = '''$$a +\nu$$'''",  # a real newline before "u"
        'run = "radius=5"',
        'run = "panes=all"',
    ],
)
def test_lint_accepts_valid_scene(fields):
    assert list(lessons.lint_scene(parse_scene(fields), web_assets.list_latex_macros())) == []


def test_claim_can_be_evaluated_at_other_settings():
    scene = parse_scene(
        'claim = [{number = "beta", value = 9.4364, tolerance = 1e-4, at = "radius=15"}]'
    )
    assert [is_true for _, is_true, _ in lessons.evaluate_claims(scene)] == [True]


def test_lesson_can_use_scenes_of_other_lessons(tmp_path):
    first_path, second_path = tmp_path / "first.toml", tmp_path / "second.toml"
    first_path.write_text(
        LESSON_WITH_MOVE.replace("version = 1", "version = 2").replace(
            "run =", 'name = "small"\nrun ='
        )
    )
    references = ["first/small", "first/1", "tour/13"]
    second_path.write_text(
        'version = 2\ntitle = "B"\n'
        + "".join(f'[[scene]]\nuse = "{reference}"\n' for reference in references)
    )
    first, second = lessons.load_lessons([first_path, second_path])
    assert second.scenes == (
        first.scenes[1],
        first.scenes[0],
        lessons.find_lesson("tour").scenes[12],
    )
    second_path.write_text(second_path.read_text().replace("small", "smal"))
    with pytest.raises(UserInputError, match=r"second\.toml: scene 1: use: scene must be .*small"):
        lessons.load_lessons([first_path, second_path])


def test_user_lesson_overrides_bundled_lesson_with_same_name(tmp_path):
    (tmp_path / "welcome.toml").write_text(LESSON)
    index_json = lessons.get_file_generators(lessons.load_lessons([tmp_path / "welcome.toml"]))[
        "lessons.json"
    ]()
    assert [entry["title"] for entry in json.loads(index_json) if entry["id"] == "welcome"] == [
        "Mine"
    ]


@pytest.mark.slow
def test_released_lesson_loads_completely_and_its_claims_hold():
    path = Path(__file__).parents[1] / "fixtures" / "lesson_v1.toml"
    scene_tables = tomllib.loads(path.read_text("utf-8"))["scene"]
    for scene, table in zip(lessons.load_lesson(path).scenes, scene_tables, strict=True):
        assert all(text == table.get(name, "") for name, text in scene.prose.items())
        assert "panes=all" in scene.link
        assert [is_true for _, is_true, _ in lessons.evaluate_claims(scene)] == [True] * len(
            table["claim"]
        )


def test_tour_keeps_view_of_each_released_scene():
    v1_lesson = lessons.load_lesson(Path(__file__).parents[1] / "fixtures" / "lesson_v1.toml")

    def list_views(lesson):
        return [url_codec.parse_url(scene.link, Context()).view for scene in lesson.scenes]

    assert list_views(lessons.find_lesson("tour")) == list_views(v1_lesson)
