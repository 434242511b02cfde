"""deploy/nginx.conf.template, run by nginx in front of real workers, under a path prefix."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from tornado.httpclient import HTTPClientError

from deployment import start_deployment
from driver import PHONE, PageDriver
from frame_client import FrameClient
from session_client import SessionClient

IS_LATTICE_RENDERING = "document.querySelector('[data-testid=lattice]')?.dataset.frame > 5"


@pytest.fixture(scope="module")
def deployment():
    with start_deployment(
        worker_count=2, prefix="/physics/lab", GIBBSLAB_VISITOR_SIMULATIONS="2"
    ) as running_deployment:
        yield running_deployment


@pytest.fixture
def run_async():
    """Return a function that calls `asyncio.run` in a thread; Playwright's loop owns this one."""
    with ThreadPoolExecutor(1) as executor:
        yield lambda coroutine: executor.submit(asyncio.run, coroutine).result()


async def has_session(url, session):
    """Return whether the server at `url` holds `session`."""
    client = SessionClient(url)
    client.headers = session.headers
    path = f"session/{session.id}/restore"
    return (
        await client.send_request(path, method="POST", body="{}", raise_error=False)
    ).code == 200


async def locate_sessions(deployment, workers):
    """Open 8 sessions and return the set of tuples that flag which of `workers` holds each."""
    placements = set()
    for index in range(8):
        session = SessionClient(deployment.url)
        session.headers["Cookie"] = f"gibbslab_visitor=student{index}"
        await session.open_session()
        assert all([await has_session(deployment.url, session) for _ in range(3)])
        placements.add(tuple([await has_session(worker.url, session) for worker in workers]))
        session.socket.close()
    return placements


def test_sessions_from_one_address_are_balanced_and_sticky(deployment, run_async):
    assert run_async(locate_sessions(deployment, deployment.workers)) == {
        (True, False),
        (False, True),
    }


def test_session_without_cookies_is_sticky(deployment, run_async):
    async def probe_session():
        session = await SessionClient(deployment.url, accepts_cookies=False).open_session()
        return [await has_session(deployment.url, session) for _ in range(4)]

    assert all(run_async(probe_session()))


def test_assets_are_gzipped_and_cached_and_bare_prefix_redirects(deployment, run_async):
    async def check_responses():
        session = SessionClient(deployment.url)
        page_response = await session.send_request("")
        assert "Path=/physics/lab/" in page_response.headers["Set-Cookie"]
        script_path = re.search(r'"(assets/libraries[^"]+)"', page_response.body.decode())[1]
        await session.send_request(script_path)
        gzip_response = await session.send_request(script_path, decompress_response=False)
        assert (gzip_response.headers["X-Cache"], gzip_response.headers["Content-Encoding"]) == (
            "HIT",
            "gzip",
        )
        identity_response = await session.send_request(
            script_path, decompress_response=False, headers={"Accept-Encoding": "identity"}
        )
        assert len(identity_response.body) > 3 * len(gzip_response.body)
        redirected_response = await SessionClient(deployment.url.rstrip("/")).send_request(
            "?tab=lattice"
        )
        assert redirected_response.effective_url == f"{deployment.url}?tab=lattice"

    run_async(check_responses())


def test_frame_service_receives_origin_and_visitor_cookie(deployment, run_async):
    async def open_sockets():
        with pytest.raises(HTTPClientError, match="403"):
            await FrameClient.open_connection(deployment.url, Origin="http://blog.example")
        reply_types, clients = [], []
        for name in "ada", "ada", "ada", "ben":
            clients.append(
                await FrameClient.open_connection(deployment.url, Cookie=f"gibbslab_visitor={name}")
            )
            reply_types.append(
                (await clients[-1].open_simulation(playing=False).read_message())["type"]
            )
        for client in clients:
            client.socket.close()
        return reply_types

    assert run_async(open_sockets()) == ["opened", "opened", "refused", "opened"]


def test_room_works_under_path_prefix(deployment, open_page, browser):
    lecturer_driver = open_page("size=64", url=deployment.url)
    lecturer_driver.page.wait_for_function(IS_LATTICE_RENDERING)
    lecturer_driver.page.get_by_role("button", name="Room", exact=True).click()
    lecturer_driver.page.get_by_role("button", name="Open a room").click()
    room_url = lecturer_driver.page.locator(".room-content a").get_attribute("href")
    assert room_url.startswith(f"{deployment.url}room/")
    student_driver = PageDriver(browser, room_url, **PHONE)
    student_driver.page.goto(room_url)
    student_driver.page.wait_for_function(IS_LATTICE_RENDERING)
    lecturer_driver.page.close()
    student_driver.page.get_by_role("link", name="Open my own copy").click()
    assert student_driver.wait_until_idle().get_value("size") == 64
    student_driver.page.wait_for_function(IS_LATTICE_RENDERING)
    assert not student_driver.collect_errors()
    student_driver.context.close()


def test_sessions_fail_over_when_worker_stops(deployment, run_async):
    """Must run last: it terminates a worker of the module-scoped deployment."""
    deployment.workers[0].process.terminate()
    deployment.workers[0].process.wait()
    assert run_async(locate_sessions(deployment, deployment.workers[1:])) == {(True,)}
