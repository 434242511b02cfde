"""Page behaviour with a slow network, rejected requests and a server at capacity."""

import psutil
import pytest

from driver import PageDriver, Server
from unreliable_proxy import SHORT_TIMEOUT_SCRIPT, UnreliableProxy, build_python_command


@pytest.fixture
def driver(server, browser):
    with UnreliableProxy(server) as proxy:
        driver = PageDriver(browser, proxy.url)
        driver.proxy = proxy
        driver.context.route(lambda url: not url.startswith(proxy.url), lambda route: route.abort())
        yield driver
        driver.context.close()


def test_delayed_websocket_loads_page_without_external_requests(driver):
    driver.proxy.websocket_delay_seconds = 5  # the pre-created session has expired by then
    assert driver.open_link("tab=sdm").set_value("n", 100).get_value("n") == 100
    assert driver.collect_errors() == []


@pytest.mark.parametrize("path", [b"/lab/ws", b"/assets/lab.js"])
def test_page_retries_rejected_request(driver, path):
    driver.proxy.rejected_prefixes = {b"GET " + path}
    assert driver.open_link("tab=sdm").summary
    assert not driver.proxy.rejected_prefixes


def test_frozen_tab_keeps_session_and_waiting_tab_holds_no_socket(browser):
    with Server(
        program=build_python_command(SHORT_TIMEOUT_SCRIPT), GIBBSLAB_VISITORS="1"
    ) as server:
        first_driver, waiting_driver = (
            PageDriver(browser, server.url).open_link("tab=sdm"),
            PageDriver(browser, server.url),
        )
        session_id = first_driver.page.evaluate("GibbsLab.page.session.id")
        cdp_session = first_driver.context.new_cdp_session(first_driver.page)
        cdp_session.send("Page.setWebLifecycleState", {"state": "frozen"})
        waiting_driver.page.goto(f"{server.url}?tab=sdm")
        waiting_driver.page.get_by_text("all the visitors it can take").wait_for()
        waiting_driver.page.wait_for_timeout(4000)
        connections = psutil.Process(server.process.pid).net_connections()
        assert sum(connection.status == "ESTABLISHED" for connection in connections) == 1
        cdp_session.send("Page.setWebLifecycleState", {"state": "active"})
        assert (
            first_driver.set_value("n", 100).page.evaluate("GibbsLab.page.session.id") == session_id
        )
        for driver in (first_driver, waiting_driver):
            driver.context.close()
