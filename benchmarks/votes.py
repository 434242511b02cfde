"""Vote latency: 300 students vote within two seconds while they stream the lecturer's lattice.

The students are simulated in this process. The lecturer is a real page, and the latency ends when
its slide displays the count.
"""

import asyncio
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver import PageDriver, launch_chromium
from lattice_canvas import open_room
from slides import PROJECTOR

from .harness import Comparison, WarmServer
from .viewer import Viewer

LESSON = Path(__file__).parents[1] / "tests/fixtures/lesson_votes.toml"
THRESHOLD = "the bar"
_RECORD_TALLIES = """() => {
  window.tallies = [];
  const counts = document.getElementsByClassName("tally");
  const getTotal = () => [...counts].reduce((sum, count) => sum + Number(count.textContent), 0);
  const recordTally = () => {
    if (getTotal() !== tallies.at(-1)?.[0]) tallies.push([getTotal(), Date.now() / 1000]);
    requestAnimationFrame(recordTally);
  };
  recordTally();
}"""


def run(quick: bool) -> Iterator[Comparison]:
    student_count, seconds = (5, 0.2) if quick else (300, 2)
    with WarmServer("--lesson", str(LESSON)) as server, launch_chromium() as browser:
        lecturer = PageDriver(browser, server.url, **PROJECTOR)
        page = lecturer.open_link(f"present=1&lesson={LESSON.stem}&scene=2").page
        room = open_room(page).rpartition("/")[2]
        page.keyboard.press("PageDown")  # shows the tally
        page.evaluate(_RECORD_TALLIES)
        with ThreadPoolExecutor(1) as executor:  # Playwright runs an event loop on the main thread
            send_times = executor.submit(
                asyncio.run, _cast_votes(server.url, room, student_count, seconds)
            ).result()
        tallies = page.evaluate("tallies")
    max_lag = max(
        next((display_time for total, display_time in tallies if total > vote_index), float("inf"))
        - send_time
        for vote_index, send_time in enumerate(send_times)
    )
    label = f"{student_count} votes in {seconds} s"
    yield Comparison(f"Counted, of {label}", tallies[-1][0], student_count, "votes", "all", 1, True)
    yield Comparison(
        f"Longest that the tally lags {label}", 1000 * max_lag, 1000, "ms", THRESHOLD, 1
    )


async def _cast_votes(url: str, room: str, student_count: int, seconds: float) -> list[float]:
    """Send one vote per student, evenly over `seconds`, and return the send times."""
    clients = await asyncio.gather(*(Viewer.join_room(url, room) for _ in range(student_count)))
    await asyncio.sleep(0.5)
    send_times, start = [], time.time()
    for index, client in enumerate(clients):
        await asyncio.sleep(start + seconds * index / student_count - time.time())
        poll = client.messages["slide"]["slide"]["poll"]
        ballot = secrets.token_hex(16)
        client.send_message({"type": "vote", "poll": poll, "ballot": ballot, "choice": index % 3})
        send_times.append(time.time())
    await asyncio.sleep(3)
    for client in clients:
        client.transport.close()
    return send_times
