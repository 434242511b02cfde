import json
import math

import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import save

from driver import PHONE, Server
from gibbslab.app.datasets import models
from gibbslab.core.attention import checkpoint
from mock_hub import MockHub


@pytest.fixture(scope="module")
def minilm_directory():
    return models.download_model()


def click_plot(driver, pane, x, y):
    """Click the plot in `pane` at (`x`, `y`), given as fractions of its width and height."""
    tap_area = driver.locate_pane(pane).locator(".tap")
    box = tap_area.bounding_box()
    tap_area.click(position={"x": x * box["width"], "y": y * box["height"]})
    driver.wait_until_idle()


def test_heatmap_panes_follow_beta_and_clicks(open_page):
    driver = open_page("tab=attention")
    assert "“it” gives 68% of its weight to “animal”" in driver.summary
    assert driver.page.locator('[data-pane="overview"]').count() == 0
    driver.toggle_details()
    initial_screenshots = [
        driver.take_screenshot(pane) for pane in ("heat", "overview", "ladder", "output")
    ]
    driver.press_slider_key("beta", "End")
    assert driver.get_value("beta") == math.inf
    assert "gives 100%" in driver.summary
    for pane, screenshot in zip(
        ("heat", "overview", "ladder", "output"), initial_screenshots, strict=True
    ):
        assert driver.take_screenshot(pane) != screenshot

    click_plot(driver, "overview", 2.5 / 12, 0.5 / 6)
    assert (driver.get_value("layer"), driver.get_value("head")) == (0, 2)
    click_plot(driver, "heat", 0.5, 8.5 / 16)
    assert driver.summary.startswith("“street”")
    driver.locate_pane("words").get_by_role("button", name="the₂").click()
    assert driver.wait_until_idle().summary.startswith("“the₂”")
    assert "hidden start and end markers" in driver.set_value("special", False).summary


def test_user_text_is_escaped_validated_and_restored_on_reload(open_page, minilm_directory):
    driver = open_page("tab=attention&merge=1", **PHONE)
    text = "Café <img src=x onerror=alert(1)> $$x$$ 😀 unbelievably"
    driver.set_value("text", text)
    assert "reads 😀 as [UNK]" in driver.summary
    assert "unbelievably" in driver.locate_pane("words").inner_text()
    assert driver.page.locator("#view img").count() == 0
    driver.page.wait_for_url("**#text=*")
    assert "unbelievably" not in driver.page.url.partition("#")[0]
    driver.page.reload()
    assert driver.wait_until_idle().get_value("text") == text

    driver.set_value("text", "word " * 600)
    assert "at most 512 tokens long, and this has 602" in driver.alerts[0]
    assert driver.locate_control("text").locator("textarea").input_value() == "word " * 600
    driver.locate_control("do:examples").click()
    assert "animal" in driver.wait_until_idle().summary


def build_arrays_file(*shape, tokens):
    """Return a safetensors file in which each query matches only its own key."""
    vectors = np.tile(9 * np.eye(len(tokens), shape[-1], dtype=np.float16), (*shape[:-1], 1, 1))
    return save(dict.fromkeys("qkv", vectors), {"tokens": json.dumps(tokens), "mask": "causal"})


def test_uploaded_arrays_persist_and_replacement_is_undoable(open_page):
    owner_driver = open_page("tab=attention")
    summary = owner_driver.page.locator(".sentence")
    owner_driver.upload_files(
        "arrays", ("a.safetensors", build_arrays_file(2, 3, 4, tokens=["x", "y", "<b>z"]))
    )
    expect(summary).to_contain_text("“<b>z” gives 100% of its weight to “<b>z”", timeout=60_000)
    assert owner_driver.wait_until_idle().get_value("beta") == 0.5
    click_plot(owner_driver, "overview", 0.85, 0.75)
    assert (owner_driver.get_value("layer"), owner_driver.get_value("head")) == (1, 2)

    owner_driver.upload_files(
        "arrays", ("b.safetensors", build_arrays_file(16, tokens=["one", "two"]))
    )
    expect(summary).to_contain_text("“two” gives", timeout=60_000)
    assert owner_driver.wait_until_idle().get_value("beta") == 0.25
    owner_driver.click_button("Undo")
    expect(summary).to_contain_text("“<b>z” gives", timeout=60_000)
    assert (owner_driver.wait_until_idle().get_value("head"), owner_driver.get_value("beta")) == (
        2,
        0.5,
    )

    assert "Heads by class: 6" in owner_driver.select_view("heads").summary
    assert "your arrays" in owner_driver.locate_pane("roles").inner_text()
    owner_driver.page.wait_for_url("**view=heads*")
    assert "your arrays" in owner_driver.reload_page().locate_pane("roles").inner_text()
    recipient_driver = open_page(owner_driver.page.url.partition("?")[2])
    assert "made with a set of queries and keys" in recipient_driver.alerts[0]

    owner_driver.page.get_by_role("button", name="Open as a regression").click()
    owner_driver.wait_until_idle().page.wait_for_url("**tab=kernel*")
    assert "a.safetensors, layer 1, head 2" in owner_driver.reload_page().page.inner_text("#view")
    assert not owner_driver.alerts


def test_maximum_size_arrays_persist_across_reload(open_page):
    driver = open_page("tab=attention")
    tokens = [f"w{n}" for n in range(288)]
    driver.upload_files(
        "arrays", ("large.safetensors", build_arrays_file(12, 12, 64, tokens=tokens))
    )
    expect(driver.page.locator(".sentence")).to_contain_text("“w287”", timeout=60_000)
    driver.wait_until_idle().page.wait_for_url("**model=arrays*")
    assert "“w287”" in driver.reload_page().summary
    assert not driver.alerts


def test_levels_view_responds_to_handles_and_simplex_clicks(open_page):
    driver = open_page("tab=attention&view=levels")
    initial_screenshot = driver.take_screenshot("simplex")
    driver.locate_pane("levels").locator(".handle").first.press("Shift+ArrowUp")
    assert driver.wait_until_idle().get_value("levels")[0] > 3
    assert driver.take_screenshot("simplex") != initial_screenshot
    driver.locate_control("do:relax").click()
    assert "is at the minimum" in driver.wait_until_idle().summary
    click_plot(driver, "simplex", 0.8, 0.8)
    assert "No other distribution" in driver.summary
    assert "no weight at all" in driver.set_value("rule", "sparsemax").summary


def test_clicking_head_updates_evidence_pane(open_page):
    driver = open_page("tab=attention").select_view("heads").click_button("See induction")
    assert driver.get_value("beta") == 0.125
    assert "is an induction head" in driver.locate_pane("evidence").inner_text()
    click_plot(driver, "roles", 1.5 / 12, 0.5 / 6)
    assert "of its weight to “paint₁”" in driver.locate_pane("evidence").inner_text()
    driver.set_value("first", False)
    assert "Repeat" not in driver.locate_pane("evidence").inner_text()
    assert "The hidden first token takes" in driver.locate_pane("evidence").inner_text()


def test_heads_rerun_and_scaling_views_respond_to_controls(open_page):
    driver = open_page("tab=attention&view=heads&panes=all")
    initial_screenshot = driver.take_screenshot("classes")
    assert "72 in I" in driver.press_slider_key("beta", "Home").summary
    assert driver.take_screenshot("classes") != initial_screenshot
    assert "goes uphill" in driver.set_value("beta", 0.2).set_value("tied", False).summary

    assert "“…purple.”" not in driver.select_view("rerun").locate_pane("continuation").inner_text()
    click_plot(driver, "melt", 0.25, 0.5)
    assert "“…purple.”" in driver.locate_pane("continuation").inner_text()
    driver.set_value("scope", "all").set_value("prompt", "water").set_value("lm_beta", 0.125)
    assert "go on with “cold”" in driver.summary
    click_plot(driver, "loss", 0.315, 0.5)
    assert "go on with “hot”" in driver.summary

    driver.toggle_details()  # collapse Details, so that the Scaling view varies only d
    assert "has frozen" in driver.select_view("scaling").press_slider_key("d", "End").summary
    assert "at any dimension" in driver.set_value("root_d", True).summary
    driver.toggle_details().press_slider_key("scale", "End")
    assert "has frozen" in driver.summary
    assert "None of the three" in driver.set_value("qk_norm", True).summary


def test_model_download_handles_failure_cancellation_and_retry(
    open_page, minilm_directory, tmp_path
):
    repository = checkpoint.get_repository_id(models.DEFAULT_MODEL)
    files = {name: (minilm_directory / name).read_bytes() for name in checkpoint.REQUIRED_FILES}
    with (
        MockHub({}) as hub,
        Server(HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=hub.url, HF_HUB_OFFLINE="0") as server,
    ):
        driver = open_page("tab=attention#text=Snow%20falls", url=server.url)
        assert "has not been downloaded" in driver.alerts[0]
        assert "“animal”" in driver.summary
        assert hub.requests == []

        download_button = driver.page.get_by_role("button", name="Download (91 MB)")
        download_button.click()
        expect(driver.locate_pane("missing")).to_contain_text("The download failed", timeout=60_000)

        hub.repositories[repository] = files
        hub.can_transfer.clear()
        download_button.click()
        expect(driver.locate_pane("missing")).to_contain_text("46% of 91 MB", timeout=60_000)
        expect(download_button).to_be_hidden()
        assert list(tmp_path.rglob("*.incomplete"))
        cancel_button = driver.page.get_by_role("button", name="Cancel")
        cancel_button.click()
        expect(driver.locate_pane("missing")).to_contain_text("Download it here", timeout=60_000)
        expect(cancel_button).to_be_hidden()
        assert not list(tmp_path.rglob("*.incomplete"))

        hub.can_transfer.set()
        download_button.click()
        expect(driver.locate_pane("words")).to_contain_text("snow", timeout=60_000)
        expect(download_button).to_be_hidden()
        driver.page.close()
