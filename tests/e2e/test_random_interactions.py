"""Random touch input, navigation and restarts on a phone lose no data and change no setting."""

import contextlib
import os
import random

import pytest

from driver import PHONE, PageDriver, Server
from gibbslab.app.tabs import TABS
from pages import create_png

SEEDS = range(int(os.environ.get("GIBBSLAB_SHAKES", 1)))
CSV_CONTENT = ("x,y\n" + "".join(f"{i},{i % 7}\n" for i in range(23))).encode()


class RandomUser:
    def __init__(self, browser, exit_stack, seed):
        self.rng, self.exit_stack = random.Random(seed), exit_stack
        self.server = exit_stack.enter_context(Server())
        self.driver = PageDriver(browser, self.server.url, **PHONE, reduced_motion="reduce")

    def pick_random_element(self, driver, selector):
        candidates = driver.page.locator(selector).filter(visible=True)
        return candidates.nth(self.rng.randrange(count)) if (count := candidates.count()) else None

    def interact_randomly(self, driver):
        """Open a random tab and view with one or two taps each, then swipe a random slider."""
        for selector in '[role=tab]:not([data-tab="start"])', "#views button":
            if target := self.pick_random_element(driver, selector):
                for _ in range(self.rng.randint(1, 2)):
                    target.tap()
                driver.wait_until_idle(require_final=False)
        if slider := self.pick_random_element(driver, "#scene [type=range]:enabled"):
            slider.scroll_into_view_if_needed()
            driver.swipe_element(slider, (self.rng.random(), 0.5), (self.rng.random(), 0.5))
        driver.wait_until_idle(require_final=False)

    def get_state(self):
        """Return the view and settings, except temperatures that other views derive from g."""
        driver = self.driver.wait_until_idle(require_final=False)
        tab_id, view_id = driver.view_path.split("/")
        derived_keys = TABS[tab_id].temperature_keys - {
            (TABS[tab_id].get_view(view_id).coupling or TABS[tab_id].coupling).key
        }
        values = driver.page.evaluate("GibbsLab.page.values")
        return {"place": driver.view_path} | {
            key: values[key] for key in values.keys() - derived_keys
        }

    def reload_page(self):
        self.driver.page.reload()

    def go_back_and_forward(self):
        self.driver.navigate_history(-1, require_final=False).navigate_history(
            1, require_final=False
        )

    def use_second_tab(self):
        second_driver = self.driver.open_browser_tab()
        second_driver.page.goto(self.driver.page.url)
        self.interact_randomly(second_driver.wait_until_idle(require_final=False))
        second_driver.page.close()

    def restart_server(self):
        self.server.process.terminate()
        self.server.process.wait()
        self.driver.page.wait_for_selector("#trouble")
        self.server = self.exit_stack.enter_context(Server(port=self.server.port))
        self.driver.page.wait_for_selector("#trouble", state="detached")


@pytest.mark.parametrize("seed", SEEDS)
def test_state_persists_across_random_navigation_and_restarts(browser, seed):
    with contextlib.ExitStack() as exit_stack:
        user = RandomUser(browser, exit_stack, seed)
        driver = user.driver.open_link("tab=hopfield&set=letters&count=4")
        driver.upload_files("add", ("mine.png", create_png(1))).wait_until_idle()
        driver.select_tab("Kernels").upload_files(
            "table", ("mine.csv", CSV_CONTENT)
        ).wait_until_idle()
        disruptions = [user.reload_page, user.go_back_and_forward, user.use_second_tab] * 2
        disruptions.append(user.restart_server)
        user.rng.shuffle(disruptions)
        for disruption in disruptions:
            user.interact_randomly(driver)
            expected_state = user.get_state()
            disruption()
            assert user.get_state() == expected_state, (disruption.__name__, driver.page.url)
        driver.reload_page(require_final=False).select_tab(
            "Kernels", require_final=False
        ).select_view("fit")
        assert "mine.csv" in driver.locate_pane("about").inner_text()
        driver.select_tab("Hopfield", require_final=False).select_view("recall")
        assert driver.locate_pane("gallery").locator('[aria-label^="mine.png"]').count() == 1
        assert not [error for error in driver.collect_errors() if "ERR_CONNECTION" not in error]
        driver.context.close()
