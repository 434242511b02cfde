"""Presentation mode: navigation by presenter keys alone, and minimum text sizes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from driver import Server
from gibbslab.app import lessons
from lattice_canvas import open_room
from slides import (
    PROJECTOR,
    find_unreadable_text,
    get_next_step,
    get_visible_text,
    is_showing_link,
    iter_scene_steps,
    measure_font_sizes,
)

PRESENTATION_QUERY = "present=1&lesson=lesson_votes"
SHIPPED_LESSONS = lessons.list_shipped_lessons()


@pytest.fixture(scope="module")
def server():
    with Server(
        "--lesson", str(Path(__file__).parents[1] / "fixtures/lesson_votes.toml")
    ) as lesson_server:
        yield lesson_server


@pytest.mark.parametrize("lesson", SHIPPED_LESSONS, ids=lambda lesson: lesson.id)
def test_all_steps_of_shipped_scenes_are_legible(open_page, lesson):
    scene_indices = [
        index for index, scene in enumerate(lesson.scenes) if scene.id.startswith(f"{lesson.id}/")
    ]
    driver = open_page(
        f"present=1&lesson={lesson.id}", require_final=False, reduced_motion="reduce", **PROJECTOR
    )
    page = driver.page
    for index in scene_indices or [0]:  # a reused scene is tested in its source lesson
        scene = lesson.scenes[index]
        page.evaluate(
            "args => GibbsLab.page.shell.lessonPanel.startLesson(...args)", [lesson.id, index]
        )
        assert is_showing_link(driver, scene.link), scene.id
        visible_text = ""
        for step in iter_scene_steps(driver):
            assert not find_unreadable_text(page), (scene.id, step)
            visible_text += get_visible_text(page)
            if step == "Reveal":
                assert not scene.run or is_showing_link(driver, scene.run), scene.id
                assert not page.locator(".claims").count()
            if step in ("Next", "Finish"):
                assert page.locator(".claims li").count() == len(scene.claims), scene.id
                assert not driver.alerts, scene.id
                assert page.evaluate("document.documentElement.scrollHeight") == 1080
        assert ("Derivation" in visible_text) >= bool(scene.prose["derivation"]), scene.id


def test_forward_key_shows_all_text_and_finishes_lesson(open_page):
    driver = open_page(PRESENTATION_QUERY, **PROJECTOR)
    page, visible_text, steps = driver.page, "", []
    for _ in range(3):
        for step in iter_scene_steps(driver):
            assert not find_unreadable_text(page)
            steps.append(step)
            visible_text += get_visible_text(page)
            if steps == ["Try it", "Next"]:
                assert driver.get_value("bandwidth") == 0.05
    assert steps[:7] == ["Try it", "Next", "Run it", "Reveal", "Derivation", "Next", "Reveal"]
    assert steps[-1] == "Finish" and not page.locator("#lesson").is_visible()
    for phrase in "a constant", "no say in the answer", "and they do not", "last paragraph":
        assert phrase in visible_text
    page.keyboard.press("PageDown")  # no effect after Finish
    page.keyboard.press("PageUp")
    expect(page.locator("#lesson > h2")).to_have_text("A smaller ball")


def test_overflowing_feedback_is_separate_step_restored_on_reload(open_page):
    driver = open_page(f"{PRESENTATION_QUERY}&scene=3&reached=answer", **PROJECTOR)
    page = driver.page
    assert "falls more steeply" in get_visible_text(
        page
    ) and "A hotter softmax" not in get_visible_text(page)
    page.keyboard.press("ArrowDown")
    assert "A hotter softmax" in get_visible_text(
        page
    ) and "falls more steeply" not in get_visible_text(page)
    assert "A hotter softmax" in get_visible_text(driver.reload_page().page)
    page.keyboard.press("ArrowUp")
    assert "falls more steeply" in get_visible_text(page)


def test_presenter_keys_work_with_qr_dialog_open_and_blank_screen(open_page):
    page = open_page(f"{PRESENTATION_QUERY}&scene=2", **PROJECTOR).page
    page.keyboard.press("q")
    page.wait_for_selector("dialog .code")
    assert not find_unreadable_text(page)
    page.keyboard.press("PageDown")
    assert get_next_step(page) == "Reveal" and not page.locator("dialog[open]").count()
    open_room(page)
    assert not find_unreadable_text(page)
    page.keyboard.press("ArrowLeft")
    assert get_next_step(page) == "Show the votes" and not page.locator("dialog[open]").count()
    expect(page.locator("header")).to_have_css("opacity", "0")
    overlay_colour_script = "getComputedStyle(document.body, '::after').backgroundColor"
    for key in ".", "b":
        page.keyboard.press(key)
        assert page.evaluate(overlay_colour_script) == "rgb(0, 0, 0)"
        page.keyboard.press("PageDown")  # unblanks without advancing
        assert (
            page.evaluate(overlay_colour_script) != "rgb(0, 0, 0)"
            and get_next_step(page) == "Show the votes"
        )
    page.keyboard.press("F5")
    expect(page.locator(".room-content img")).to_be_visible()


def test_font_sizes_scale_with_viewport_on_resize(open_page):
    driver = open_page(f"{PRESENTATION_QUERY}&scene=3", **PROJECTOR)
    page = driver.page
    initial_sizes, initial_text = dict(measure_font_sizes(page)), get_visible_text(page)
    assert any("Axis" in text for text in initial_sizes)
    page.set_viewport_size({"width": 1280, "height": 720})
    plot_pane = "[...GibbsLab.page.figure.stage.panes.values()].find((p) => p.spec.kind == 'plot')"
    page.wait_for_function(
        f"parseFloat({plot_pane}.drawing.axes[0].axis.major_label_text_font_size) < 20"
    )
    scaled_sizes = dict(measure_font_sizes(driver.wait_until_idle().page))
    assert scaled_sizes == pytest.approx(
        {text: size * 2 / 3 for text, size in initial_sizes.items()}, abs=0.1
    )
    assert get_visible_text(page) == initial_text and not find_unreadable_text(page, 18.6)


def test_slide_hides_upload_and_text_controls_unused_by_scene(open_page, tmp_path):
    scene_links = ["tab=hopfield", "tab=attention", "tab=attention&controls=text"]
    lesson_path = tmp_path / "boxes.toml"
    toml_tables = [f'[[scene]]\ntitle = "A"\nlink = "{link}"\n' for link in scene_links]
    lesson_path.write_text("".join(['version = 2\ntitle = "Boxes"\n', *toml_tables]))
    with Server("--lesson", str(lesson_path)) as lesson_server:
        driver = open_page("present=1&lesson=boxes", url=lesson_server.url, **PROJECTOR)
        page = driver.page
        selector = ".control:is(.upload, .text)"
        for expected_count in 0, 0, 1:
            assert page.locator(selector).count() > 0
            assert page.locator(f"{selector}:visible").count() == expected_count
            list(iter_scene_steps(driver))
            driver.wait_until_idle()
        page.goto("about:blank")


def test_scene_with_all_panes_shrinks_figure_but_not_text(open_page):
    with Server(
        "--lesson", str(Path(__file__).parents[1] / "fixtures/lesson_v1.toml")
    ) as lesson_server:
        page = open_page(
            "present=1&lesson=lesson_v1&scene=28", url=lesson_server.url, **PROJECTOR
        ).page
        assert not find_unreadable_text(page, 19)
        font_sizes = dict(measure_font_sizes(page))
        assert (
            font_sizes["Experiment"]
            >= 28
            > max(font_sizes[text] for text in font_sizes if "Axis" in text)
        )
        page.goto("about:blank")
