"""Rooms and their votes, tested through a real WebSocket of the frame service."""

import asyncio
import base64
import json
import secrets
from collections import Counter

import numpy as np
import pytest
from tornado.httpclient import AsyncHTTPClient

from frame_client import serve_frames, wait_until
from gibbslab.app.live.snapshot import fetch_snapshot

KEY, POLL, OTHER_POLL = "ab" * 16, "1" * 32, "2" * 32
ROOM = {"key": KEY, "base": "http://localhost/lab/"}
SLIDE = {"place": "", "title": "T", "question": "Which?", "choices": ["a", "b", "c"]}
SLIDE |= {"poll": POLL, "open": True, "answer": None}
ANSWER = {"choices": [{"right": True, "why": "", "votes": 0}] * 3, "explanation": ""}


async def connect_lecturer(server, token=None):
    lecturer = await server.connect_client()
    lecturer.send_message("lead", token=token or secrets.token_hex(16))
    return lecturer


async def host_room(server, lattice=None, token=None):
    lecturer = await connect_lecturer(server, token)
    lecturer.send_message("host", **ROOM)
    lecturer.url = (await lecturer.wait_for_message("hosting"))["url"]
    lecturer.code = lecturer.url[-12:]
    if lattice:
        lecturer.send_message("relay", token=lattice.token)
        await lecturer.drain_messages()
    return lecturer


def send_slide(lecturer, content):
    for offset in range(0, len(content), 5400):
        part = base64.b64encode(content[offset : offset + 5400]).decode()
        lecturer.send_message("slide", part=part, last=offset + 5400 >= len(content))


async def show_slide(lecturer, **changes):
    send_slide(lecturer, json.dumps(SLIDE | changes).encode())
    await lecturer.drain_messages()


async def join_room(server, code):
    student = await server.connect_client()
    student.send_message("join", room=code)
    return student


async def cast_vote(student, choice, ballot=None, poll=POLL):
    student.send_message("vote", poll=poll, ballot=ballot or secrets.token_hex(16), choice=choice)
    return (await student.wait_for_message("voted"))["counted"]


async def tally_votes(lecturer, poll=POLL):
    """Close the room, which flushes pending votes, and count the ballots as the page does."""
    lecturer.send_message("dismiss")
    await lecturer.wait_for_message("dismissed")
    ballots = {}
    for message in lecturer.messages:
        ballots |= message.get("votes", {}).get(poll, {})
    return Counter(ballots.values())


@serve_frames(room_size=16, public_url="https://lab.example/gibbs/")
async def test_room_relays_downsampled_lattice_read_only(server):
    lattice = await server.start_simulation(playing=False, temperature=0.4)
    lecturer = await host_room(server, lattice)
    assert lecturer.url == f"https://lab.example/gibbs/room/{lecturer.code}"
    student = await join_room(server, lecturer.code)
    assert np.array_equal(
        (await student.wait_for_frame()).occupancy, lattice.frames[0].occupancy[::2, ::2]
    )
    while (audience := await lecturer.wait_for_message("audience"))["watching"] != 1:
        pass
    assert "temperature=0.4" in audience["query"]
    for kind, fields in [
        ("reset", {}),
        ("settings", {"settings": {}}),
        ("dismiss", {}),
        ("relay", {"token": None}),
        ("slide", {"part": "", "last": True}),
    ]:
        student.send_message(kind, **fields)
        assert (await student.wait_for_message("error"))["text"].startswith("only ")
    lattice.send_message("step")
    assert (await student.wait_for_frame()).sweep == 1
    # Students receive no simulation id, token or audience count.
    assert {message["type"] for message in student.messages} == {"error", "status", "slide"}
    lecturer.send_message("dismiss")
    assert "not open" in (await student.wait_for_message("refused"))["text"]


@serve_frames(room_rate=4)
async def test_student_frames_are_throttled_but_include_last(server):
    lattice = await server.start_simulation()
    loop = asyncio.get_running_loop()
    start_time, student = (
        loop.time(),
        await join_room(server, (await host_room(server, lattice)).code),
    )
    await lattice.wait_for_frame(lambda _: len(lattice.frames) > 16)
    lattice.send_message("play", playing=False)
    await wait_until(lambda: server.service.clock.is_idle)
    await student.wait_for_frame(lambda frame: frame.sweep == fetch_snapshot(lattice.id).sweep)
    assert len(student.frames) <= 2 + 4 * (loop.time() - start_time)


@serve_frames()
async def test_student_copies_current_settings_and_lattice(server):
    async def fetch_redirect():
        url = f"{server.url}room/{lecturer.code}/copy"
        response = await AsyncHTTPClient().fetch(url, follow_redirects=False, raise_error=False)
        return response.headers["Location"]

    lattice = await server.start_simulation(playing=False)
    lecturer = await host_room(server, lattice)
    lattice.send_message("settings", settings={"size": 32, "mu": -1.5})
    lattice.send_message("paint", start=[9, 9], end=[9, 9], filled=True)
    expected = await lattice.wait_for_frame(lambda frame: frame.occupancy[:18, 9].all())
    assert (link := await fetch_redirect()).startswith(
        "../../?v=1&tab=lattice"
    ) and "mu=-1.5" in link
    student = await server.start_simulation(playing=False)
    student.send_message("copy", room=lecturer.code)
    assert np.array_equal((await student.wait_for_frame()).occupancy, expected.occupancy)
    lecturer.send_message("relay", token=None)
    await lecturer.drain_messages()
    assert await fetch_redirect() == f"../{lecturer.code}"


@serve_frames(linger=0.2)
async def test_room_survives_reload_and_closes_after_lecturer_leaves(server):
    old_lecturer = await host_room(server, await server.start_simulation(playing=False))
    student = await join_room(server, old_lecturer.code)
    new_lecturer = await host_room(
        server, await server.start_simulation(playing=False, start="full")
    )
    assert new_lecturer.code == old_lecturer.code
    await old_lecturer.wait_for_message("occupied")
    old_lecturer.send_message("dismiss")  # ignored: this client no longer owns the room
    await student.wait_for_frame(lambda frame: frame.density == 1)
    assert server.service.rooms
    new_lecturer.socket.close()
    assert (await student.wait_for_message("refused"))["retry"]
    assert not server.service.rooms


@serve_frames(linger=0.1)
async def test_room_outlives_its_lattice(server):
    lattice = await server.start_simulation()
    lecturer = await host_room(server, lattice)
    student = await join_room(server, lecturer.code)
    assert (await student.wait_for_message("status"))["lattice"]
    lattice.socket.close()
    while (await student.wait_for_message("status"))["lattice"]:
        pass
    await show_slide(lecturer)
    assert await cast_vote(student, 0)


@serve_frames()
async def test_status_is_broadcast_and_claim_cannot_take_occupied_room(server):
    lattice = await server.start_simulation()
    lecturer, second_tab = await host_room(server, lattice), await connect_lecturer(server)
    student = await join_room(server, lecturer.code)
    assert (await student.wait_for_message("status"))["status"] == "live"
    second_tab.send_message("claim", **ROOM)
    await second_tab.wait_for_message("occupied")
    lattice.send_message("play", playing=False)
    assert (await student.wait_for_message("status"))["status"] == "paused"
    lecturer.socket.close()
    assert (await student.wait_for_message("status"))["status"] == "away"
    second_tab.send_message("claim", **ROOM)
    assert (await student.wait_for_message("status"))["status"] == "paused"


@serve_frames()
async def test_300_concurrent_votes_are_all_counted(server):
    lecturer = await host_room(server)
    await show_slide(lecturer)
    students = [await join_room(server, lecturer.code) for _ in range(300)]
    choices = np.random.default_rng(0).integers(3, size=300).tolist()
    assert all(await asyncio.gather(*map(cast_vote, students, choices, strict=True)))
    assert await tally_votes(lecturer) == Counter(choices)


@serve_frames()
async def test_one_vote_per_ballot_or_connection_is_mutable_until_reveal(server):
    lecturer = await host_room(server)
    await show_slide(lecturer)
    phone, second_tab = [await join_room(server, lecturer.code) for _ in range(2)]
    assert await cast_vote(phone, 0, "c" * 32) and await cast_vote(second_tab, 1, "c" * 32)
    assert await cast_vote(phone, 2, "d" * 32)
    assert not await cast_vote(phone, 0, poll=OTHER_POLL)
    phone.send_message("vote", poll=POLL, ballot="c" * 32, choice=3)
    assert "below 3" in (await phone.wait_for_message("error"))["text"]
    await show_slide(lecturer, open=False, answer=ANSWER)
    assert not await cast_vote(phone, 0, "c" * 32)
    assert await tally_votes(lecturer) == {2: 1}
    assert "c" * 12 not in json.dumps(lecturer.messages)


@serve_frames()
async def test_votes_are_resent_after_undetected_lecturer_disconnect(server):
    stale_lecturer = await host_room(server, token="e" * 32)
    await show_slide(stale_lecturer)
    student = await join_room(server, stale_lecturer.code)
    await cast_vote(student, 1)
    await stale_lecturer.wait_for_message("votes")
    await show_slide(stale_lecturer, poll=OTHER_POLL)
    new_lecturer = await connect_lecturer(server, "e" * 32)
    new_lecturer.send_message("claim", **ROOM)
    await new_lecturer.wait_for_message("hosting")
    assert await tally_votes(new_lecturer) == {1: 1}


@serve_frames(rooms=1, votes=1)
async def test_rooms_and_votes_are_limited(server):
    lecturer, other = await host_room(server), await connect_lecturer(server)
    other.send_message("host", **ROOM | {"key": "f" * 32})
    assert "all the rooms" in (await other.wait_for_message("error"))["text"]
    await show_slide(lecturer)
    first, second = [await join_room(server, lecturer.code) for _ in range(2)]
    assert await cast_vote(first, 0)
    second.send_message("vote", poll=POLL, ballot="c" * 32, choice=1)
    assert "that this server allows" in (await second.wait_for_message("error"))["text"]
    assert await cast_vote(first, 2)


@pytest.mark.parametrize(
    ("slide", "message"),
    [
        (b"\xff", "must be JSON"),
        (SLIDE | {"choices": ["a"] * 7}, "at most 6"),
        (SLIDE | {"title": 3}, "title must be text"),
        (SLIDE | {"right": 1}, "exactly these fields"),
        (SLIDE | {"choices": ["a"], "answer": ANSWER}, "one entry for each choice"),
        (SLIDE | {"question": "x" * 100_000}, "at most 100,000 bytes"),
    ],
)
@serve_frames()
async def test_invalid_slide_is_rejected_and_long_slide_is_reassembled(server, slide, message):
    lecturer = await host_room(server)
    send_slide(lecturer, slide if isinstance(slide, bytes) else json.dumps(slide).encode())
    assert message in (await lecturer.wait_for_message("error"))["text"]
    await show_slide(lecturer, question="β" * 5000)
    student = await join_room(server, lecturer.code)
    assert (await student.wait_for_message("slide"))["slide"]["question"] == "β" * 5000
