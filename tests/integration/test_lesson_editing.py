"""Requests of the lesson editor: opening and saving files, recording experiments, and claims."""

import base64
import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gibbslab.app import lessons
from gibbslab.app.lessons import editing
from gibbslab.app.lessons.claims import estimate_tolerance
from gibbslab.app.lessons.writer import parse_draft, serialize_lesson
from gibbslab.app.state.context import Context
from pages import HeadlessPage

V1_PATH = Path(__file__).parents[1] / "fixtures" / "lesson_v1.toml"
BALLS_LINK = "tab=sdm&view=balls&radius=11"


def send_request(kind, store=None, **fields):
    store = Context().store if store is None else store
    return json.loads(editing.handle_editor_request(json.dumps({"ask": kind, **fields}), store))


def open_file(content):
    return send_request("open", file=base64.b64encode(content).decode())


def round_trip(text):
    return send_request("save", lesson=open_file(text.encode())["lesson"])["text"]


def build_request(*scenes, others=None):
    lesson = {"version": 2, "title": "Mine", "scene": [{"title": "One", **s} for s in scenes]}
    return {"name": "mine", "lesson": lesson, "others": others or {}}


@pytest.mark.parametrize("path", [V1_PATH, *lessons.SHIPPED_PATHS], ids=lambda path: path.stem)
def test_open_and_save_preserve_toml_table(path):
    text = path.read_text("utf-8")
    assert tomllib.loads(round_trip(text)) == tomllib.loads(text)
    assert round_trip(round_trip(text)) == round_trip(text)


def test_resaved_v1_file_parses_to_same_lesson():
    assert lessons.parse_lesson(
        round_trip(V1_PATH.read_text("utf-8")), V1_PATH.stem
    ) == lessons.load_lesson(V1_PATH)


FRAGMENTS = [*"'\"\\$#=\n\r\t\x00\x7f\x85\u2028\ufeff é𝛽<", "'''", '"""', "\\nu", "u", "[[scene]]"]
EDGE_CASE_TEXT = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=12).map(
    "".join
)


@pytest.mark.slow
@settings(max_examples=600)
@given(
    EDGE_CASE_TEXT,
    EDGE_CASE_TEXT,
    st.floats(allow_nan=False) | st.integers(-(2**62), 2**62) | EDGE_CASE_TEXT,
)
def test_any_text_round_trips_through_file(title, body, value):
    scene = {"title": title, "link": BALLS_LINK, "question": body, "equation": body}
    scene |= {"choice": [{"text": body}], "claim": [{"number": "n", "value": value}]}
    table = {"version": 2, "title": title, "scene": [scene, {"use": body}]}
    text = serialize_lesson(table)
    assert tomllib.loads(text) == table
    # The parser treats these characters as unescaped LaTeX, so the editor never emits them.
    if not {*"\b\f\t\r"} & {*f"{title}{body}{value}"}:
        assert parse_draft(text) == (table, [])
        assert tomllib.loads(round_trip(text)) == table


def test_latex_is_serialized_as_literal_string():
    scene = {"title": "T", "link": BALLS_LINK, "equation": r"\beta", "question": r"It's $\nu$"}
    text = serialize_lesson({"version": 2, "title": "T", "scene": [scene]})
    assert r"equation = '\beta'" in text
    assert r"'''It's $\nu$'''" in text


def test_comments_stay_with_their_scene():
    text = (
        '# By me\nversion = 2\ntitle = "A # b"\n# First\n[[scene]]\nuse = "tour/1"  # short\n'
        '# Second\n[[scene]]\ntitle = """\n# [[scene]]"""\nlink = ""\n# End'
    )
    table, _ = parse_draft(text)
    assert table["#"] == [" By me"]
    assert [scene["#"] for scene in table["scene"]] == [[" First", " short"], [" Second", " End"]]
    assert parse_draft(serialize_lesson(table))[0] == table


def test_latex_in_double_quotes_is_repaired_and_reported():
    text = 'version = 2\ntitle = "T"\n[[scene]]\ntitle = "S"\nlink = ""\nquestion = "$\\nu$\\nor"'
    reply = open_file(text.encode())
    assert reply["lesson"]["scene"][0]["question"] == "$\\nu$\nor"
    assert reply["mended"] == ["\\nu"]


def test_file_with_invalid_link_opens_for_editing():
    text = serialize_lesson(build_request({"link": "tab=nowhere"})["lesson"])
    assert open_file(text.encode())["lesson"]["scene"][0]["link"] == "tab=nowhere"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "version is missing"),
        ("version = 2".encode("utf-16"), "UTF-8"),
        (b"version = 3", "version must be 1 or 2"),
        (b'version = 2\ntitle = ""\n[[scene]]\ntitel = ""', "scene 1: titel is not a key"),
        (b'version = 2\ntitle = ""\nscene = [1]', "scene 1: must be a table"),
        (b"#" * 2_000_001, "at most 2 MB"),
    ],
    ids=range(6),
)
def test_invalid_lesson_file_is_rejected_with_cause(content, message):
    assert message in open_file(content)["mistake"]


def test_file_with_bom_and_crlf_opens_identically():
    content = V1_PATH.read_bytes()
    assert open_file(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")) == open_file(content)


@pytest.mark.parametrize(
    "body",
    [
        "[]",
        '{"ask": "read"}',
        '{"ask": "open", "file": "a"}',
        '{"ask": "save", "lesson": {"scene": 3}}',
        '{"ask": "save", "lesson": {"title": null}}',
        '{"ask": "save", "lesson": {"#": 3}}',
        '{"ask": "check", "name": "a", "lesson": {}, "others": {"b": 1}}',
    ],
)
def test_malformed_request_returns_validation_error(body):
    assert json.loads(editing.handle_editor_request(body, Context().store)).keys() == {"mistake"}


def test_draft_can_use_scene_from_browser_stored_lesson():
    other_lesson = build_request({"link": BALLS_LINK, "name": "balls"})["lesson"]
    request = build_request(others={"theirs": other_lesson})
    request["lesson"]["scene"] = [{"use": "theirs/balls"}]
    assert "view=balls" in send_request("read", **request)["lesson"]["scenes"][0]["link"]


def test_experiment_records_only_changes_including_to_defaults():
    link = f"{BALLS_LINK}&n=100&controls=radius"
    assert send_request("record", link=link, after=f"{BALLS_LINK}&panes=all")["run"] == "n=64"
    assert send_request("record", link=link, after=link)["run"] == ""
    assert "tab=kernel" in send_request("record", link=link, after="tab=kernel")["run"]
    [change] = send_request("check", **build_request({"link": link, "run": "n=64"}))["changes"]
    assert change.endswith("100 → 64")


def test_check_finds_false_claim_and_no_op_run():
    scene = {"link": BALLS_LINK, "run": "radius=11", "claim": [{"number": "beta", "value": -1}]}
    reply = send_request("check", **build_request(scene))
    assert reply["idle"]
    assert not reply["claims"][0]["holds"]


def test_scene_that_needs_user_data_is_reported():
    reply = send_request("check", **build_request({"link": "tab=hopfield&set=own"}))
    assert "students will not have it" in reply["mistake"]
    assert "mistake" not in send_request("check", **build_request({"link": reply["instead"]}))
    assert (
        "students"
        in send_request("record", link="tab=hopfield", after="tab=hopfield&set=own")["mistake"]
    )


def test_scene_that_uses_author_drawing_is_marked_private():
    page = HeadlessPage("tab=hopfield&view=recall").send_pointer_event(
        "cue", "paint", path=[[0.1, 0.1], [0.9, 0.9]]
    )
    for cue, is_private in (
        (page.state.cue, True),
        (page.state.get_parameter("cue").default, False),
    ):
        request = build_request({"link": f"tab=hopfield&view=recall&cue={cue}"})
        assert send_request("check", page.context.store, **request)["private"] is is_private


@pytest.mark.parametrize(
    ("link", "number"),
    [(BALLS_LINK, "beta"), ("tab=lattice&size=32&coupling=0&temperature=0.5&mu=-0.5", "density")],
)
def test_generated_claim_passes_check_for_all_seeds(link, number):
    claim = send_request("claim", link=link, number=number)["claim"]
    [scene] = lessons.parse_lesson(
        serialize_lesson(build_request({"link": link, "claim": [claim]})["lesson"]), "m"
    ).scenes
    assert all(
        is_true for seed in range(8) for _, is_true, _ in lessons.evaluate_claims(scene, seed)
    )
    assert claim["tolerance"] < claim["value"] / 8
    if number == "density":  # free sites fill with the softmax of 0 and μ/T
        assert claim["value"] == pytest.approx(1 / (1 + math.e), abs=claim["tolerance"])


def test_tolerance_depends_on_value_type_and_spread():
    assert estimate_tolerance([2, 2, 2]) == ({"value": 2}, "")
    assert estimate_tolerance([True]) == ({"value": True}, "")
    assert estimate_tolerance([math.inf]) == ({"value": math.inf}, "")
    assert estimate_tolerance([3e-16])[0] == {"value": 0, "tolerance": 1e-6}
    assert estimate_tolerance([28.3912])[0] == {"value": 28.39, "tolerance": 0.03}
    # Bimodal values: a tolerance that covered both modes would be displayed as "about 0".
    table, remark = estimate_tolerance([0.97, 0.03, 0.97])
    assert table["tolerance"] < 0.01
    assert "only for the scene’s own" in remark


def test_first_value_is_within_estimated_tolerance():
    rng = np.random.default_rng(1)
    for scale in 10.0 ** rng.uniform(-12, 12, 500):
        values = (scale * (1 + rng.normal(size=8) * 10 ** rng.uniform(-9, 1))).tolist()
        table, _ = estimate_tolerance(values)
        assert abs(values[0] - table["value"]) <= table["tolerance"]
