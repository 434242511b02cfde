"""Room polls: one join URL, one vote per phone, and persistence of the votes."""

import csv
import json
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from driver import FAIL_STORAGE_WRITES, PHONE, PageDriver, Server
from gibbslab.app import lessons
from lattice_canvas import click_button, open_room, wait_for_canvas
from slides import get_next_step

LESSON_ARGUMENTS = "--lesson", str(Path(__file__).parents[1] / "fixtures/lesson_votes.toml")
LONG_TIMEOUT = {"timeout": 60_000}


@pytest.fixture(scope="module")
def server():
    with Server(*LESSON_ARGUMENTS) as lesson_server:
        yield lesson_server


class LectureDriver:
    def __init__(self, browser, url, scene_number):
        self.browser, self.phone_drivers = browser, []
        self.lecturer_driver = PageDriver(browser, url).open_link(
            f"present=1&lesson=lesson_votes&scene={scene_number}"
        )
        self.page = self.lecturer_driver.page
        self.url = open_room(self.page)
        self.page.keyboard.press("Escape")

    def connect_phone(self, prepare_page=lambda page: None):
        self.phone_drivers.append(driver := PageDriver(self.browser, self.url, **PHONE))
        prepare_page(driver.page)
        driver.page.goto(self.url)
        driver.page.wait_for_selector("#ballot h2")
        return driver.page

    def advance_steps(self, *steps):
        for step in steps:
            assert get_next_step(self.page) == step
            self.page.keyboard.press("PageDown")

    def assert_tally(self, *counts):
        expect(self.page.locator(".tally")).to_have_text([str(n) for n in counts], **LONG_TIMEOUT)

    def close(self):
        for driver in self.lecturer_driver, *self.phone_drivers:
            driver.context.close()


@pytest.fixture
def start_lecture(server, browser):
    lectures = []
    yield (
        lambda scene_number: (
            lectures.append(LectureDriver(browser, server.url, scene_number)) or lectures[-1]
        )
    )
    for lecture in lectures:
        errors = [
            error
            for driver in (lecture.lecturer_driver, *lecture.phone_drivers)
            for error in driver.collect_errors()
        ]
        lecture.close()
        assert not errors


def tap_choice(phone_page, choice_index):
    phone_page.locator(f"[data-choice='{choice_index}'] > button").tap()


def cast_vote(phone_page, choice_index):
    tap_choice(phone_page, choice_index)
    expect(phone_page.locator(".ballot-note")).to_contain_text(
        f"{'ABC'[choice_index]} is counted", **LONG_TIMEOUT
    )


def download_counts(page, label):
    with page.expect_download() as download:
        click_button(page, label)
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    return [int(row["votes"]) for row in rows]


def test_phone_tracks_lecture_and_receives_answer_only_on_reveal(start_lecture):
    messages, request_urls, socket_urls = [], [], []

    def record_traffic(page):
        page.on("request", lambda request: request_urls.append(request.url))
        page.on("websocket", lambda socket: socket_urls.append(socket.url))
        page.on(
            "websocket",
            lambda socket: socket.on("framereceived", lambda data: messages.append(data)),
        )

    lecture = start_lecture(1)
    phone_page = lecture.connect_phone(record_traffic)
    expect(phone_page.locator(".question")).to_have_text(
        "Scan the code, and then narrow the kernel."
    )
    assert not phone_page.locator("#watch").is_visible()
    assert not [url for url in request_urls if "katex" in url.lower() or "libraries" in url]

    lecture.advance_steps("Try it", "Next")
    expect(phone_page.locator(".question .katex")).to_have_count(2, **LONG_TIMEOUT)
    expect(phone_page.locator("#ballot")).to_contain_text("<img src=x")
    expect(phone_page.locator("#ballot")).to_contain_text("<b>leave</b>")
    wait_for_canvas(phone_page, "d.frame > 3")
    expect(phone_page.locator("#temperature")).to_have_text("T = 0.9")
    cast_vote(phone_page, 0)
    expect(lecture.page.locator(".turnout")).to_have_text("1 of 1 has voted", **LONG_TIMEOUT)
    assert not lecture.page.locator(".tally").count()
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(1, 0, 0)
    cast_vote(phone_page, 2)
    lecture.assert_tally(0, 0, 1)
    lecture.advance_steps("Run it")
    expect(phone_page.locator("#temperature")).to_have_text("T = 0.3", **LONG_TIMEOUT)
    expect(phone_page.locator(".ballot-note")).to_contain_text(
        "closed. You voted for C", **LONG_TIMEOUT
    )
    phone_page.locator("[data-choice='1'] > button").dispatch_event("click")
    received_text = "".join(data for data in messages if isinstance(data, str))
    assert "clump" in received_text and not any(
        word in received_text for word in ("right", "Energy wins", "bond")
    )

    lecture.advance_steps("Reveal")
    expect(phone_page.locator(".right")).to_contain_text(
        "Energy wins over entropy.", **LONG_TIMEOUT
    )
    expect(phone_page.locator("[data-choice='2']")).to_contain_text("✗")
    lecture.assert_tally(0, 0, 1)
    lecture.advance_steps("Derivation", "Next")
    expect(phone_page.locator("h2")).to_have_text("A smaller ball", **LONG_TIMEOUT)
    expect(phone_page.locator("#watch")).to_be_hidden(**LONG_TIMEOUT)
    assert [url.rpartition("/")[2] for url in socket_urls] == ["frames"]


def test_votes_persist_across_reloads_and_second_tab_counts_once(start_lecture):
    lecture = start_lecture(3)
    first_page, second_page = lecture.connect_phone(), lecture.connect_phone()
    cast_vote(first_page, 0), cast_vote(second_page, 1)
    first_page.reload()
    expect(first_page.locator("[data-choice='0'] > button")).to_have_attribute(
        "aria-pressed", "true"
    )
    duplicate_page = lecture.phone_drivers[0].open_browser_tab().page
    duplicate_page.goto(lecture.url)
    cast_vote(duplicate_page, 2)
    expect(first_page.locator(".ballot-note")).to_contain_text("C is counted")
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(0, 1, 1)

    lecturer_url = lecture.page.url
    lecture.page.goto("about:blank")
    expect(second_page.locator("#state")).to_contain_text("not connected", **LONG_TIMEOUT)
    cast_vote(second_page, 0)
    second_page.goto("about:blank")  # so that only the server has this vote
    lecture.page.goto(lecturer_url)
    lecture.assert_tally(1, 0, 1)


def test_revealed_poll_keeps_votes_until_reopened(start_lecture):
    lecture = start_lecture(3)
    cast_vote(phone_page := lecture.connect_phone(), 1)
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(0, 1, 0)
    lecture.advance_steps("Reveal")
    for key in "PageUp", "PageUp":
        lecture.page.keyboard.press(key)
    expect(phone_page.locator("h2")).to_contain_text("Cooling", **LONG_TIMEOUT)
    lecture.page.get_by_role("button", name="Skip to the next scene").click()
    expect(phone_page.locator(".ballot-note")).to_contain_text(
        "closed. You voted for B", **LONG_TIMEOUT
    )
    assert not phone_page.locator(".right, .why").count()
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(0, 1, 0)
    lecture.page.keyboard.press("q")
    click_button(lecture.page, "Reopen this vote")
    cast_vote(phone_page, 0)
    lecture.assert_tally(1, 0, 0)
    assert download_counts(lecture.page, "Save as CSV") == [0, 1, 0, 1, 0, 0]


def test_vote_csv_escapes_formulas_and_new_lecture_is_undoable(start_lecture):
    lecture = start_lecture(2)
    cast_vote(phone_page := lecture.connect_phone(), 2)
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(0, 0, 1)
    lecture.page.keyboard.press("q")
    with lecture.page.expect_download() as download:
        click_button(lecture.page, "Save as CSV")
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert list(rows[0]) == ["lesson", "scene", "question", "letter", "choice", "right", "votes"]
    assert {row["scene"] for row in rows} == {"'=Cooling the gas"}
    assert [list(row.values())[3:] for row in rows] == [
        ["A", 'Nothing changes, "at all"', "0", "0"],
        ["B", "The particles clump", "1", "0"],
        ["C", "'-1+1 of them <b>leave</b>", "0", "1"],
    ]
    click_button(lecture.page, "Start a new lecture")
    expect(phone_page.locator(".ballot-note")).to_contain_text(
        "Tap your prediction", **LONG_TIMEOUT
    )
    lecture.assert_tally(0, 0, 0)
    click_button(lecture.page, "Undo")
    lecture.assert_tally(0, 0, 1)
    expect(phone_page.locator(".ballot-note")).to_contain_text("C is counted", **LONG_TIMEOUT)


def test_votes_persist_across_server_restart_without_duplicates(browser):
    with Server(*LESSON_ARGUMENTS) as first_server:
        lecture = LectureDriver(browser, first_server.url, 3)
        remaining_page, leaving_page, late_page = (
            lecture.connect_phone(),
            lecture.connect_phone(),
            lecture.connect_phone(),
        )
        cast_vote(remaining_page, 0), cast_vote(leaving_page, 1)
        lecture.advance_steps("Show the votes")
        lecture.assert_tally(1, 1, 0)
        leaving_page.close()
    expect(lecture.page.locator(".turnout")).to_contain_text("Reconnecting", **LONG_TIMEOUT)
    tap_choice(late_page, 2)
    expect(late_page.locator(".ballot-note")).to_contain_text("Sending")
    with Server(*LESSON_ARGUMENTS, port=first_server.port):
        lecture.assert_tally(1, 1, 1)
        expect(remaining_page.locator("#state")).to_be_hidden(**LONG_TIMEOUT)
        cast_vote(remaining_page, 2)
        lecture.assert_tally(0, 1, 2)
    lecture.close()


def test_voting_works_when_katex_fails_to_load(start_lecture):
    lecture = start_lecture(2)
    phone_page = lecture.connect_phone(
        lambda page: page.route("**/katex.js", lambda route: route.abort())
    )
    cast_vote(phone_page, 1)
    expect(phone_page.locator(".question")).to_contain_text("as T falls")
    lecture.phone_drivers[0].logged_errors.clear()  # discard the aborted request's error


@pytest.mark.parametrize("boundary", ["next day", "closed room", "restarted lesson"])
def test_polls_are_per_sitting_and_earlier_sittings_export_as_csv(start_lecture, boundary):
    lecture = start_lecture(3)
    page, phone_page = lecture.page, lecture.connect_phone()
    cast_vote(phone_page, 1)
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(0, 1, 0)
    lecture.advance_steps("Reveal")
    if boundary == "next day":
        page.clock.set_system_time(time.time() + 86_400)
    elif boundary == "closed room":
        page.keyboard.press("q")
        click_button(page, "Close the room")
        click_button(page, "Open a room")
        page.wait_for_selector(".room-content img")
    else:
        page.goto(f"{lecture.lecturer_driver.url}?present=1&lesson=lesson_votes")
        page.wait_for_selector("#undo")
    page.goto(f"{lecture.lecturer_driver.url}?present=1&lesson=lesson_votes&scene=3")
    expect(phone_page.locator(".ballot-note")).to_contain_text(
        "Tap your prediction", **LONG_TIMEOUT
    )
    cast_vote(phone_page, 2)
    expect(page.locator(".turnout")).to_have_text("1 of 1 has voted", **LONG_TIMEOUT)
    page.keyboard.press("q")
    assert download_counts(page, "Save as CSV") == [0, 0, 1]
    page.get_by_text("Earlier sittings").click()
    assert download_counts(page, "CSV") == [0, 1, 0]


def test_lessons_sharing_scene_have_separate_polls(start_lecture):
    lecture = start_lecture(3)
    phone_page, url = lecture.connect_phone(), lecture.lecturer_driver.url
    gas_scenes, lecture_scenes = (lessons.find_lesson(name).scenes for name in ("gas", "lecture"))
    shared_scene = next(scene for scene in gas_scenes if scene.choices and scene in lecture_scenes)
    for name, scenes in ("gas", gas_scenes), ("lecture", lecture_scenes):
        lecture.page.goto(f"{url}?present=1&lesson={name}&scene={scenes.index(shared_scene) + 1}")
        expect(phone_page.locator("#ballot .note")).to_contain_text(
            lessons.find_lesson(name).title, **LONG_TIMEOUT
        )
        expect(phone_page.locator(".ballot-note")).to_contain_text(
            "Tap your prediction", **LONG_TIMEOUT
        )
        cast_vote(phone_page, 0)
        expect(lecture.page.locator(".turnout")).to_have_text("1 of 1 has voted", **LONG_TIMEOUT)
        lecture.page.evaluate("GibbsLab.page.shell.lessons.advanceLesson()")
        expect(phone_page.locator(".ballot-note")).to_contain_text(
            "You voted for A", **LONG_TIMEOUT
        )


def test_version_1_votes_load_as_earlier_sitting(start_lecture):
    lecture = start_lecture(3)
    choices = [{"text": "Yes", "right": True}, {"text": "No", "right": False}]
    text_fields = dict.fromkeys(("id", "scene", "lesson", "title", "question"), "old")
    poll = text_fields | {"choices": choices, "ballots": {"a": 1, "b": 1, "c": 0}, "closed": True}
    votes_json = json.dumps({"version": 1, "polls": [poll]})
    lecture.page.evaluate("text => localStorage.setItem('gibbslab.votes', text)", votes_json)
    for _ in range(2):
        lecture.lecturer_driver.reload_page().page.wait_for_selector(".room-button.open")
    lecture.page.keyboard.press("q")
    assert download_counts(lecture.page, "CSV") == [1, 2]


def test_full_storage_warns_lecturer_and_votes_still_count(start_lecture):
    lecture = start_lecture(3)
    phone_page = lecture.connect_phone()
    cast_vote(phone_page, 0)
    for page in lecture.page, phone_page:
        page.evaluate(FAIL_STORAGE_WRITES)
    cast_vote(phone_page, 1)
    lecture.advance_steps("Show the votes")
    lecture.assert_tally(0, 1, 0)
    expect(lecture.page.get_by_role("alert").filter(has_text="the room’s votes")).to_be_visible()
