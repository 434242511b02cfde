"""One client's latency while another loads the server, and the memory that uploads add."""

import asyncio
import io
import time
from collections.abc import Iterator
from urllib.parse import quote

import psutil
from PIL import Image
from tornado.httpclient import AsyncHTTPClient

from driver import Server
from session_client import SessionClient

from .harness import Comparison, WarmServer, get_cpu_seconds
from .inputs import make_table, make_text

LOADS = {
    "12 large Hopfield tabs": [
        f"tab=hopfield&set=fashion&count=1000&size={size}" for size in range(117, 129)
    ],
    "2 long Predict tabs": [
        f"tab=attention&view=rerun#text={quote(make_text(n))}" for n in (255, 256)
    ],
}


async def _wait_until_finished(session: SessionClient) -> None:
    while (await session.wait_for_reply("working"))["working"]:
        pass


async def _time_job(url: str, seed: int) -> float:
    """Time a job of about 1 s on an idle server. Each `seed` gives one that is not cached."""
    session = await SessionClient(url).open_session("tab=kernel")
    start = time.perf_counter()
    session.send_messages(
        {"type": "link", "link": f"tab=sdm&view=memory&set=random&stored={700 + seed}"}
    )
    await _wait_until_finished(session)
    session.socket.close()
    return time.perf_counter() - start


async def _measure_under_load(
    server: Server, links: list[str], seed: int
) -> tuple[float, float, float]:
    """Return the slowest update, the job's time, and the CPU time after the busy tabs close."""
    tabs = [
        await SessionClient(server.url, visitor_id="busy").open_session("tab=kernel") for _ in links
    ]
    probe = await SessionClient(server.url).open_session("tab=kernel")
    for tab, link in zip(tabs, links, strict=True):
        tab.send_messages({"type": "link", "link": link})
    update_seconds = []
    for step in range(20):
        start = time.perf_counter()
        probe.send_messages({"type": "set", "values": {"bandwidth": 0.02 + step / 100}})
        await probe.wait_for_reply("result")
        update_seconds.append(time.perf_counter() - start)
        await asyncio.sleep(0.05)
    job_seconds = await _time_job(server.url, seed)
    for tab in (*tabs, probe):
        tab.socket.close()
    cpu_before = get_cpu_seconds(server.process.pid)
    await asyncio.sleep(5)
    return max(update_seconds), job_seconds, get_cpu_seconds(server.process.pid) - cpu_before


async def _measure_upload_memory(server: Server, image_size: int) -> float:
    """Return the peak megabytes that four tabs add by uploading blank images and tables."""
    Image.new("RGBA", (image_size, image_size)).save(image_file := io.BytesIO(), "PNG")
    process = psutil.Process(server.process.pid)

    async def post_files(session: SessionClient, control_path: str, *files: bytes) -> None:
        part_header = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
        body = b"".join(part_header + file + b"\r\n" for file in files) + b"--edge--\r\n"
        headers = {"Content-Type": "multipart/form-data; boundary=edge"}
        path = f"session/{session.id}/upload/{control_path}"
        await session.send_request(path, method="POST", body=body, headers=headers)

    async def upload_all(session: SessionClient) -> None:
        await post_files(session, "hopfield/recall/do:add", *[image_file.getvalue()] * 2)
        await post_files(session, "kernel/fit/do:table", b"," * 3000 * image_size)
        await post_files(session, "kernel/fit/do:table", make_table(10 * image_size))

    tabs = [await SessionClient(server.url).open_session("tab=hopfield") for _ in range(4)]
    initial_rss = peak_rss = process.memory_info().rss
    uploads = asyncio.gather(*map(upload_all, tabs))
    while not (await asyncio.wait([uploads], timeout=0.01))[0]:
        peak_rss = max(peak_rss, process.memory_info().rss)
    await uploads
    return (peak_rss - initial_rss) / 1e6


def run(quick: bool) -> Iterator[Comparison]:
    AsyncHTTPClient.configure(None, max_body_size=2**30)
    with WarmServer() as server:
        added_mb = asyncio.run(_measure_upload_memory(server, 500 if quick else 10_000))
        yield Comparison(
            "Memory that four tabs' largest uploads add", added_mb, 1000, "MB", "bar", 1
        )
        yield Comparison("The job alone", asyncio.run(_time_job(server.url, 1)), 4, "s", "bar")
        for seed, (name, links) in enumerate(LOADS.items(), 2):
            update_seconds, job_seconds, cpu_after_close = asyncio.run(
                _measure_under_load(server, links[: 1 if quick else None], seed)
            )
            yield Comparison(
                f"Slowest of 20 moves beside {name}", 1000 * update_seconds, 300, "ms", "bar", 1
            )
            yield Comparison(f"The job beside {name}", job_seconds, 4, "s", "bar", 1)
            yield Comparison(f"CPU after closing {name}", cpu_after_close, 1, "s", "bar")
