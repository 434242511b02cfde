"""Helpers that step through slides and measure their legibility on a projector."""

from pathlib import Path

from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context

PROJECTOR = {"viewport": {"width": 1920, "height": 1080}}
_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


def _run_measurement(page, name):
    return page.evaluate("([script, name]) => (0, eval)(script)[name]()", [_SCRIPT, name])


def measure_font_sizes(page):
    return _run_measurement(page, "sizes")


def find_unreadable_text(page, min_font_size=28):
    small_texts = {
        f"{text} at {size} px"
        for text, size in measure_font_sizes(page)
        if size < min_font_size - 0.01
    }
    return sorted(small_texts) + [f"cut off: {text[:40]}" for text in _run_measurement(page, "cut")]


def get_visible_text(page):
    """Return the visible part of the scene's text."""
    return _run_measurement(page, "words")


def is_showing_link(driver, link):
    expected = url_codec.serialize_url(url_codec.parse_url_strict(link, Context()), all_tabs=False)
    return (
        driver.wait_until_idle(require_final=False).page.evaluate("GibbsLab.page.viewLink")
        == expected
    )


def get_next_step(page):
    return page.inner_text("#forward").strip()


def iter_scene_steps(driver):
    """Yield each step's label and advance, up to the step that leaves the current scene."""
    for _ in range(30):
        yield (step := get_next_step(driver.wait_until_idle(require_final=False).page))
        driver.page.keyboard.press("PageDown")
        if step in ("Next", "Finish"):
            return
    raise AssertionError("the scene did not end within 30 steps")
