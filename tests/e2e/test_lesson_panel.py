"""The lesson panel: choices, saved progress, figure reset and single-file export."""

import subprocess

import pytest
from playwright.sync_api import expect

from driver import GIBBSLAB_COMMAND, PHONE, PageDriver, Server
from gibbslab.app.rendering import web_assets

LESSON_TOML = """version = 2
title = "Balls <b>"

[[scene]]
title = "A smaller ball"
link = "tab=sdm&radius=11&panes=overlap&controls=radius"
question = 'Does $\\beta$ rise when the radius is [small](radius=7)?'
run = "radius=5"
explanation = "Small balls part sooner."
choice = [
    {text = "It falls <img src=x>", why = "That is the wide ball."},
    {text = "It rises", right = true},
]
claim = [{number = "beta", value = 28.3878, tolerance = 0.01, says = "Fitted β"}]

[[scene]]
title = "Only an equation"
link = "tab=kernel"
equation = 'x^2'
"""


@pytest.fixture(scope="module")
def lesson_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("lesson") / "mine.toml"
    path.write_text(LESSON_TOML, "utf-8")
    return path


@pytest.fixture(scope="module")
def server_url(lesson_path):
    with Server("--lesson", str(lesson_path)) as lesson_server:
        yield lesson_server.url


def open_lesson(open_page, url, query="lesson=mine", **context):
    driver = open_page(query, url=url, **context)
    driver.page.wait_for_selector("#view[data-tab=sdm]")
    return driver.wait_until_idle()


def test_choice_is_graded_only_on_reveal_and_persists(open_page, server_url):
    driver = open_lesson(open_page, server_url)
    page = driver.page
    page.get_by_role("button", name="It falls <img src=x>").click()
    assert "wide ball" not in page.inner_text("#lesson")
    page.dblclick("#forward")
    assert (
        driver.wait_until_idle().get_value("radius") == 5
        and page.inner_text("#forward") == "Reveal"
    )
    lesson_text = driver.click_button("Reveal").page.inner_text("#lesson")
    assert (
        "That is the wide ball." in lesson_text
        and "Fitted β: 28.4" in lesson_text
        and "±" not in lesson_text
    )
    assert "It rises" in page.inner_text(".answers .right")

    driver.open_link(None).click_button("Lessons").click_button("Go on with “A smaller ball”")
    expect(page.locator(".answers [aria-pressed=true]")).to_contain_text("It falls")
    assert driver.wait_until_idle().get_value("radius") == 5


def test_equation_only_scene_has_reveal_step(open_page, server_url):
    driver = open_page("lesson=mine&scene=2", url=server_url)
    assert driver.click_button("Reveal").page.locator("#lesson .display .katex").count() == 1
    assert driver.click_button("Finish").page.locator("#lesson").is_hidden()


def test_offers_reset_when_state_differs_from_scene(open_page, server_url):
    driver = open_lesson(open_page, server_url)
    assert driver.page.locator(".way-back").is_hidden()
    driver.set_value("radius", 20).click_button("Reset the figure")
    assert driver.get_value("radius") == 11
    driver.select_tab("Kernels").click_button("Back to this scene’s figure")
    assert driver.view_path == "sdm/balls" and driver.page.locator(".way-back").is_hidden()


def test_lesson_text_and_figure_fit_phone_viewport(open_page, server_url):
    driver = open_lesson(open_page, server_url, **PHONE)
    page, initial_screenshot = driver.page, driver.take_screenshot("overlap")
    for selector in ("[data-pane=overlap]", ".question p", "#forward"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    assert driver.click_button("Run it").take_screenshot("overlap") != initial_screenshot
    driver.click_button("Reveal")
    for selector in ("[data-pane=overlap]", ".explanation p"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)


def test_latex_macro_list_matches_katex(open_page):
    filter_script = """names => names.filter((name) =>
        [`\\\\${name}{a}{b}`, `\\\\text{\\\\${name}{a}}`].some((latex) => {
        try { katex.renderToString(latex, {displayMode: true, strict: false}) }
        catch (error) { return !error.message.includes(`Undefined control sequence: \\\\${name} `) }
        return true;
    }))"""
    page, macros = (
        open_page("tab=sdm").page,
        sorted(web_assets.list_latex_macros() - {"errmessage"}),
    )
    common = (
        "alpha Omega frac tfrac sum prod langle mathbb operatorname approx propto ln tanh cdots"
    )
    assert set(common.split()) <= set(macros)
    assert len(page.evaluate(filter_script, macros)) > 0.98 * len(macros)
    assert page.evaluate(filter_script, ["bta", "beta"]) == ["beta"]


def test_lesson_exports_as_printable_offline_article(browser, lesson_path, tmp_path):
    html_path = tmp_path / "lesson.html"
    subprocess.run(
        [*GIBBSLAB_COMMAND, "export", "lesson=mine", "--lesson", lesson_path, "-o", html_path],
        check=True,
    )
    driver = PageDriver(browser, "")
    page, requests = driver.page, []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(html_path.as_uri())
    expect(page.locator("#view[data-results]")).to_have_count(2, timeout=30_000)
    radius_input = page.locator('[data-key="radius"] .value')
    assert page.title() == "Balls <b>" and "Small balls part" not in page.inner_text("main")
    page.get_by_role("button", name="small").click()
    expect(radius_input).to_have_value("7")
    page.emulate_media(media="print")
    assert "Small balls part sooner." in page.inner_text("#solutions")
    page.emulate_media(media="screen")
    page.get_by_role("button", name="It rises").click()
    expect(radius_input).to_have_value("5")
    initial_screenshot = page.locator("[data-pane=overlap]").screenshot()
    page.locator('[data-key="radius"] [type=range]').press("End")
    expect(radius_input).not_to_have_value("5")
    page.wait_for_timeout(500)
    assert page.locator("[data-pane=overlap]").screenshot() != initial_screenshot
    assert "Small balls part sooner." in page.inner_text("#article")
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []
    assert not driver.collect_errors()
    driver.context.close()
