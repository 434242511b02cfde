import io

import numpy as np
import pillow_heif
from PIL import Image

from driver import PHONE
from gibbslab.app.datasets import pictures


def build_jpeg_upload(name, pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, **options)
    return {"name": name, "mimeType": "image/jpeg", "buffer": file.getvalue()}


def drag_mouse(driver, locator, start, end):
    box, mouse = locator.bounding_box(), driver.page.mouse
    (x0, y0), (x1, y1) = (
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)
    )
    mouse.move(x0, y0)
    mouse.down()
    mouse.move(x1, y1, steps=3)
    mouse.up()
    driver.wait_until_idle()


def get_thumbnails(driver):
    return driver.locate_pane("gallery").locator(".cell")


def test_recall_view_responds_to_rule_memory_beta_and_step(open_page):
    driver = open_page("tab=hopfield")
    assert driver.summary.startswith("The network recalls “coffee”.")
    assert driver.locate_control("do:add").is_visible()
    assert not driver.page.locator(".more[aria-expanded=true], .is-plot").count()
    driver.toggle_details()
    assert driver.summary.count("recalls “coffee”") == 3
    initial_screenshot = driver.take_screenshot("classical")
    assert driver.set_value("rule", "hebb").take_screenshot("classical") != initial_screenshot
    assert driver.summary.count("recalls “coffee”") == 2
    driver.page.get_by_role("button", name="cat", exact=True).click()
    assert driver.wait_until_idle().summary.count("recalls “cat”") == 3
    assert "one average" in driver.press_slider_key("beta", "Home").summary
    assert (
        "overlap 0."
        in driver.press_slider_key("step", "Home").locate_pane("classical").inner_text()
    )
    driver.locate_control("step").get_by_role("button", name="Play").click()
    driver.locate_pane("dense").get_by_text("cat", exact=True).wait_for()


def test_recalls_heic_photo_and_transparent_white_logo(open_page):
    driver = open_page("tab=hopfield&set=letters&count=4")
    assert ".heic" in driver.locate_control("do:add").locator("input").get_attribute("accept")
    cat, heic_file, logo_file = (
        pictures.load_builtin_pictures("photos", 128).pixels[1],
        io.BytesIO(),
        io.BytesIO(),
    )
    pillow_heif.encode("RGB", (128, 128), cat.tobytes(), heic_file)
    ring_mask = np.abs(np.hypot(*np.mgrid[-64:64, -64:64]) - 40) < 15
    Image.fromarray(255 * np.dstack([ring_mask | True, ring_mask]).astype(np.uint8)).save(
        logo_file, "PNG"
    )
    for index, (name, file) in enumerate(
        [("IMG_1.HEIC", heic_file), ("logo.png", logo_file)], start=4
    ):
        driver.upload_files("add", (name, file.getvalue()))
        get_thumbnails(driver).nth(index).wait_for()
        assert f"recalls “{name}”" in driver.wait_until_idle().summary


def test_uploads_are_validated_recalled_persisted_and_private(open_page):
    driver = open_page("tab=hopfield&set=letters&count=4&panes=all")
    rocket, cat = pictures.load_builtin_pictures("photos", 128).pixels[[4, 1]]
    exif = Image.Exif()
    exif[0x0112] = 6
    rotated_upload = build_jpeg_upload("<b>phone.jpg", np.rot90(rocket).copy(), exif=exif)
    truncated_upload = build_jpeg_upload("cut.jpg", cat)
    truncated_upload["buffer"] = truncated_upload["buffer"][:2000]
    files = [
        truncated_upload,
        build_jpeg_upload("blank.jpg", 0 * cat),
        build_jpeg_upload("dark.jpg", cat // 8),
        rotated_upload,
    ]
    driver.locate_control("do:add").locator("input").set_input_files(files)
    get_thumbnails(driver).nth(6).wait_for()
    assert driver.wait_until_idle().summary.count("recalls “<b>phone.jpg”") == 3
    alerts = " ".join(driver.alerts)
    assert "cut.jpg: " in alerts
    assert "cut short" in alerts
    assert "“blank.jpg” is blank" in alerts
    canvas = driver.locate_pane("modern").locator("canvas")
    canvas_pixels = canvas.evaluate("c => [...c.getContext('2d').getImageData(0, 0, 64, 64).data]")
    expected_pixels = pictures.stack_pictures([("", rocket)], 64).pixels[0]
    assert np.abs(np.reshape(canvas_pixels, (64, 64, 4))[..., :3] - expected_pixels).mean() < 4

    driver.page.reload()
    assert driver.wait_until_idle().summary.count("recalls “<b>phone.jpg”") == 3
    assert get_thumbnails(open_page(driver.page.url.partition("?")[2])).count() == 4
    driver.page.get_by_role("button", name="Remove <b>phone.jpg").click()
    assert get_thumbnails(driver.wait_until_idle()).count() == 6


def test_drawn_memory_is_recalled_from_painted_cue(open_page):
    driver = open_page("tab=hopfield")
    cue_canvas = driver.locate_pane("cue").locator("canvas")
    driver.locate_control("do:draw").click()
    drag_mouse(driver.wait_until_idle(), cue_canvas, (0.1, 0.1), (0.9, 0.9))
    driver.locate_control("do:keep").click()
    assert driver.wait_until_idle().summary.startswith("The network recalls “drawing 1”.")
    drag_mouse(driver, cue_canvas, (0.1, 0.5), (0.3, 0.7))
    assert "painted" in driver.locate_pane("cue").inner_text()
    assert driver.summary.startswith("The network recalls “drawing 1”.")


def test_secondary_views_respond_to_controls(open_page):
    driver = open_page("tab=hopfield&view=crosstalk")
    assert "flips no pixel" in driver.set_value("set", "random").summary

    driver.select_view("capacity", require_final=False)
    assert "melts" in driver.press_slider_key("temperature", "End", require_final=False).summary
    driver.select_view("scaling", require_final=False)
    assert "1,024 neurons" in driver.press_slider_key("neurons", "End", require_final=False).summary

    assert "a single memory" in driver.select_view("landscape").summary
    initial_screenshot = driver.take_screenshot("plane")
    drag_mouse(driver, driver.page.locator("[data-handle=memories]").last, (0.5, 0.5), (2, -1))
    assert driver.take_screenshot("plane") != initial_screenshot
    assert "average of all" in driver.set_value("beta", 0.5).summary
    assert "no floor" in driver.set_value("confined", False).summary


def test_bulk_upload_preserves_order_and_scrolls_to_last_file(open_page):
    driver, rng = open_page("tab=hopfield"), np.random.default_rng(0)
    names = [f'{index} "é" 100%.jpg' for index in range(70)]
    files = [build_jpeg_upload(name, rng.integers(0, 255, (16, 16), np.uint8)) for name in names]
    driver.locate_control("do:add").locator("input").set_input_files(files)
    get_thumbnails(driver).nth(83).wait_for()
    driver.page.reload()
    thumbnails = get_thumbnails(driver.wait_until_idle()).locator(".face")
    assert thumbnails.evaluate_all("faces => faces.map(face => face.title)")[14:] == names
    gallery_box, last_box = (
        driver.locate_pane("gallery").bounding_box(),
        thumbnails.last.bounding_box(),
    )
    assert gallery_box["y"] < last_box["y"] < gallery_box["y"] + gallery_box["height"]


def test_cue_output_and_slider_fit_phone_viewport(open_page):
    driver = open_page("tab=hopfield", **PHONE)
    cue_box, output_box = (driver.locate_pane(name).bounding_box() for name in ("cue", "modern"))
    slider_box = driver.locate_control("beta").bounding_box()
    assert cue_box["y"] == output_box["y"] and cue_box["x"] < output_box["x"]
    assert output_box["y"] < slider_box["y"] < PHONE["viewport"]["height"] - slider_box["height"]
