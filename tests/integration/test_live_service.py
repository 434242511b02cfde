"""The frame service, tested through a real WebSocket."""

import asyncio
import base64
import json
import threading
import weakref

import numpy as np
import pytest
from tornado.httpclient import HTTPClientError

from frame_client import serve_frames, wait_until
from gibbslab.app.live import snapshot
from gibbslab.app.live.lattice_runner import LatticeRunner
from gibbslab.app.live.settings import Setup
from gibbslab.app.live.snapshot import fetch_snapshot
from gibbslab.app.streaming import broadcaster
from gibbslab.core import LatticeGas


@serve_frames()
async def test_frames_match_seeded_lattice_at_each_sweep(server):
    client = await server.start_simulation(temperature=0.6, seed=5, speed=3)
    await client.wait_for_frame(lambda frame: frame.sweep >= 20)
    gas = LatticeGas(32, 0.6, -2, seed=5)
    assert client.frames[0].sweep == 0
    for frame in client.frames:
        gas.sweep(frame.sweep - gas.sweeps)
        assert np.array_equal(frame.occupancy, gas.occupancy)


@serve_frames()
async def test_paused_lattice_handles_step_paint_and_reset(server):
    client = await server.start_simulation(playing=False, start="empty", brush=3, mu=-20)
    client.send_message("step")
    assert (await client.wait_for_frame()).sweep == 1
    client.send_message("paint", start=[8, 4], end=[8, 20], filled=True)
    occupancy = (await client.wait_for_frame()).occupancy
    assert occupancy[5:12, 4:21].all() and not occupancy[12:].any()
    client.send_message("paint", start=[8, 12], end=[8, 12], filled=False)
    assert not (await client.wait_for_frame()).occupancy[8, 9:16].any()
    client.send_message("reset")
    frame = await client.wait_for_frame()
    assert (frame.sweep, frame.density) == (0, 0)
    await wait_until(lambda: server.service.clock.is_idle)


@serve_frames()
async def test_slow_motion_sends_each_attempt_before_its_frame(server):
    client = await server.start_simulation(playing=False, temperature=50)
    client.send_message("settings", settings={"size": 32, "temperature": 50, "slow": True})
    for _ in range(3):
        before, attempt = client.frames[-1], await client.wait_for_message("attempt")
        delta = (await client.wait_for_frame()).occupancy.astype(int) - before.occupancy
        assert (
            delta[tuple(attempt["site"])] == delta.sum() == attempt["accepted"] * attempt["delta_n"]
        )
        client.send_message("step")


@pytest.mark.slow
@serve_frames()
async def test_missing_acks_bound_sent_frames_and_stop_clock(server):
    client = await server.start_simulation(size=256)
    await client.wait_for_frame(lambda frame: frame.sweep > 60)
    frame_count = len(client.frames)
    await wait_until(lambda: server.service.clock.is_idle)
    await client.drain_messages()
    assert 0 < len(client.frames) - frame_count <= broadcaster.MAX_WINDOW_FRAMES
    last_sweep = client.frames[-1].sweep
    client.send_message("ack", count=len(client.frames))
    await client.wait_for_frame(lambda frame: frame.sweep > last_sweep + 200)


@serve_frames()
async def test_stalled_subscriber_does_not_block_others(server):
    owner, subscriber = await server.start_simulation(), await server.connect_client()
    subscriber.send_message("watch", id=owner.id)
    await owner.wait_for_frame(lambda _: len(owner.frames) > 2 * broadcaster.MAX_WINDOW_FRAMES)
    await subscriber.drain_messages()
    assert 0 < len(subscriber.frames) <= broadcaster.MAX_WINDOW_FRAMES


@serve_frames()
async def test_slow_simulation_does_not_block_others(server, monkeypatch):
    release_event, original = threading.Event(), LatticeRunner.run_sweeps

    def block_if_large(simulation, sweeps):
        if simulation.gas.size == 64:
            release_event.wait(60)
        original(simulation, sweeps)

    monkeypatch.setattr(LatticeRunner, "run_sweeps", block_if_large)
    try:
        await server.start_simulation(size=64)
        small = await server.start_simulation()
        await small.wait_for_frame(lambda _: len(small.frames) > 10)
    finally:
        release_event.set()


@serve_frames()
async def test_expensive_simulation_runs_fewer_sweeps_per_frame(server):
    client = await server.start_simulation(size=512, speed=1000, dynamics="random-site")
    await client.wait_for_frame(lambda _: len(client.frames) > 5)
    assert 0 < client.frames[-1].sweep < 1000


@serve_frames(linger=0.3)
async def test_simulation_survives_reconnect_and_is_freed_after_linger(server):
    first = await server.start_simulation()
    last_frame = await first.wait_for_frame(lambda frame: frame.sweep > 10)
    second = await server.start_simulation(token=first.token)
    assert second.id == first.id and second.frames[0].sweep >= last_frame.sweep
    assert not (await first.wait_for_message("refused", acknowledge=False))["retry"]
    stream = weakref.ref(server.service.entries[first.id].stream)
    second.socket.close()
    await wait_until(lambda: server.service.clock.is_idle and stream() is None)
    assert fetch_snapshot(first.id) is None


@serve_frames()
async def test_snapshot_is_fetched_locally_or_over_http(server, monkeypatch):
    client = await server.start_simulation(playing=False, geometry="triangular")
    local = fetch_snapshot(client.id)
    monkeypatch.setattr(snapshot, "LOCAL_SERVICES", ())
    assert fetch_snapshot(client.id) is None
    monkeypatch.setenv("GIBBSLAB_FRAMES_URL", server.url)
    remote = await asyncio.to_thread(fetch_snapshot, client.id)
    for result in local, remote:
        assert np.array_equal(result.occupancy, client.frames[0].occupancy)
        assert result.geometry == "triangular"
    for unknown_id in "0" * 32, "../healthz", None:
        assert await asyncio.to_thread(fetch_snapshot, unknown_id) is None


@serve_frames()
async def test_cross_origin_connection_is_rejected(server):
    with pytest.raises(HTTPClientError, match="403"):
        await server.connect_client(Origin="http://blog.example")
    await (
        (await server.connect_client(Origin=server.url.rstrip("/")))
        .open_simulation()
        .wait_for_frame()
    )


INVALID_MESSAGES = [
    *("", "{", "[]", "null", '"ack"', "{}", "[" * 4000, b"\xff\xfe\xfd", '{"type": []}'),
    '{"type": "ack", "count": 1' + "0" * 5000 + "}",
    '{"type": "settings", "settings": {"mu": 1' + "0" * 400 + "}}",
    *map(
        json.dumps,
        [
            {"type": "close"},
            {"type": "step", "times": 5},
            {"type": "ack", "count": 0},
            {"type": "ack", "count": 10**6},
            {"type": "watch", "id": "0" * 32},
            {"type": "paint", "start": [1e9, 0], "end": [0, 0], "filled": True},
            {"type": "settings", "settings": {"temperature": float("nan")}},
            {"type": "settings", "settings": {"size": 10**6}},
            {"type": "settings", "settings": {"self": 1}},
            {"type": "settings", "settings": {"name": "\ud800"}},
            {"type": "host", "key": "ab" * 16, "base": "javascript:alert(1)"},
            {"type": "copy", "room": "0" * 12},
        ],
    ),
]


@serve_frames()
async def test_invalid_message_gets_error_and_simulation_continues(server, caplog):
    client = await server.start_simulation(playing=False)
    for message in INVALID_MESSAGES:
        client.socket.write_message(message, binary=isinstance(message, bytes))
        assert 0 < len((await client.wait_for_message("error"))["text"]) <= 300
    client.send_message("step")
    assert (await client.wait_for_frame()).sweep == 1
    assert not caplog.records


@serve_frames()
async def test_message_before_handshake_is_rejected(server):
    client = await server.connect_client()
    client.send_message("step")
    assert "first message" in (await client.wait_for_message("refused"))["text"]
    assert not server.service.entries


@serve_frames(message_bytes=200, message_rate=10)
async def test_message_limits_disconnect_only_offending_client(server):
    normal_client, large_client, fast_client = [
        await server.start_simulation(playing=False) for _ in range(3)
    ]
    large_client.socket.write_message(" " * 201)
    with pytest.raises(ConnectionError, match="1009"):
        await large_client.wait_for_frame()
    for _ in range(300):
        fast_client.send_message("ping")
    assert "10 messages a second" in (await fast_client.wait_for_message("refused"))["text"]
    normal_client.send_message("step")
    assert (await normal_client.wait_for_frame()).sweep == 1


@serve_frames(simulations=3, visitor_simulations=2)
async def test_simulation_limits_apply_per_visitor_and_in_total(server):
    first, _ = await server.start_simulation("ada"), await server.start_simulation("ada")
    rejection = (
        await (await server.connect_client("ada")).open_simulation().wait_for_message("refused")
    )
    assert "You have 2 lattices" in rejection["text"] and rejection["retry"]
    await server.start_simulation("ben")  # from the same address
    rejection = (
        await (await server.connect_client("eve")).open_simulation().wait_for_message("refused")
    )
    assert "all the lattices it can" in rejection["text"]
    await first.wait_for_frame(lambda frame: frame.sweep > 30)
    first.socket.close()
    await wait_until(lambda: server.service.entries[first.id].expiry_timer)
    await server.start_simulation("eve")  # evicts the disconnected client's simulation


@serve_frames(visitor_simulations=1)
async def test_new_visitor_gets_cookie_used_for_simulation_limit(server):
    cookie = (await server.start_simulation()).socket.headers["Set-Cookie"].partition(";")[0]
    assert (await (await server.connect_client(Cookie=cookie)).open_simulation().read_message())[
        "type"
    ] == "refused"


@serve_frames(watchers=2)
async def test_socket_count_is_limited(server):
    await server.start_simulation(), await server.start_simulation()
    assert (
        "all the viewers"
        in (await (await server.connect_client()).wait_for_message("refused"))["text"]
    )


@serve_frames(lattice_size=64, lattice_sites=64**2 + 32**2)
async def test_lattice_size_and_total_sites_are_limited(server):
    rejection = (
        await (await server.connect_client()).open_simulation(size=128).wait_for_message("refused")
    )
    assert "up to 64, not 128" in rejection["text"] and not rejection["retry"]
    await server.start_simulation(size=64)
    client = await server.start_simulation(size=32)
    client.send_message("settings", settings={"size": 64})
    assert "too full" in (await client.wait_for_message("error"))["text"]
    assert len((await client.wait_for_frame()).occupancy) == 32


@serve_frames()
async def test_failed_simulation_reports_error_and_recovers_on_reset(server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(LatticeRunner, "run_sweeps", lambda *_: 1 / 0)
        client = await server.start_simulation()
        assert "Reset" in (await client.wait_for_message("error"))["text"]
    client.send_message("reset")
    await client.wait_for_frame(lambda frame: frame.sweep > 0)


def test_window_shrinks_on_slow_connection_and_grows_on_fast(monkeypatch):
    class MockHandler:
        is_congested, sent_count = False, 0

        transport = property(lambda self: self)

        def send_frame(self, frame):
            self.sent_count += 1

    now, handler, source = 0.0, MockHandler(), broadcaster.FrameBroadcaster()
    monkeypatch.setattr(broadcaster.time, "monotonic", lambda: now)
    subscriber, bursts = broadcaster.Subscriber(handler, source), []
    for delay in [0.2] * 3 + [2] * 5:
        before = handler.sent_count
        while subscriber.is_ready:
            source.publish_frame(b"frame")
        bursts.append(handler.sent_count - before)
        now += delay
        subscriber.acknowledge_frames(handler.sent_count)
    assert bursts == [4, 8, 12, 12, 6, 3, 1, 1]


def send_saved_frame(client, frame):
    for offset in range(0, len(frame), 60):
        client.send_message("kept", part=base64.b64encode(frame[offset : offset + 60]).decode())


@serve_frames()
async def test_new_simulation_starts_from_saved_frame(server):
    original = LatticeRunner(Setup.checked({"size": 32, "seed": 5}))
    original.run_sweeps(7)
    client = await server.connect_client()
    send_saved_frame(client, original.encode_frame())
    client.open_simulation(playing=False)
    assert (await client.wait_for_message("began"))["settings"]["size"] == 32
    first = await client.wait_for_frame()
    assert (first.sweep, first.occupancy.tolist()) == (7, original.gas.occupancy.tolist())
    client.send_message("reset")
    assert (await client.wait_for_frame(lambda frame: frame.sweep == 0)).density != first.density


@serve_frames()
async def test_corrupt_or_mismatched_saved_frame_is_ignored(server):
    mismatched_frame = LatticeRunner(Setup.checked({"size": 64})).encode_frame()
    for saved_frame in mismatched_frame, mismatched_frame[:-1], b"junk":
        client = await server.connect_client()
        send_saved_frame(client, saved_frame)
        client.open_simulation()
        assert len((await client.wait_for_frame(lambda frame: frame.sweep > 0)).occupancy) == 32
        assert any(m["type"] == "error" for m in client.messages) == (
            saved_frame is not mismatched_frame
        )
