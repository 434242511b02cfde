from driver import PHONE
from gibbslab.app import lessons
from slides import is_showing_link, iter_scene_steps

TOUR = lessons.load_lesson(next(path for path in lessons.SHIPPED_PATHS if path.stem == "tour"))


def test_presenter_keys_step_through_lesson(open_page):
    lesson = lessons.find_lesson("gas")
    driver = open_page(
        "present=1&lesson=gas", require_final=False, viewport={"width": 1920, "height": 1080}
    )
    page = driver.page
    for index, scene in enumerate(lesson.scenes):
        page.get_by_text(f"{index + 1} of {len(lesson.scenes)}", exact=False).first.wait_for()
        assert is_showing_link(driver, scene.link), scene.id
        assert [*iter_scene_steps(driver)][:2] == ["Run it", "Reveal"]
    for key in "PageUp", "ArrowLeft", "ArrowLeft":  # undo Finish, then go back one scene
        page.keyboard.press(key)
    assert is_showing_link(driver, lesson.scenes[-2].link)
    page.keyboard.press("q")
    page.wait_for_function("document.querySelector('.code')?.naturalWidth > 100")


def test_reload_restores_current_scene(open_page):
    driver = open_page(**PHONE)
    page = driver.page
    driver.start_tour()
    page.get_by_role("button", name="Skip to the next scene").tap()
    assert is_showing_link(driver, TOUR.scenes[1].link)
    page.wait_for_url("**scene=2**")
    page.reload()
    page.get_by_text(f"2 of {len(TOUR.scenes)}").wait_for()
