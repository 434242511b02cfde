import asyncio
import base64
import dataclasses
import io
import re
import threading
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import event_loop
from gibbslab.app.rendering.web_assets import WEB
from gibbslab.app.session.controller import SessionController
from gibbslab.app.session.errors import INTERNAL_ERROR
from gibbslab.app.session.handlers import HANDLERS
from gibbslab.app.session.protocol import MESSAGE_CLASSES
from gibbslab.app.session.requests import find_upload_control
from gibbslab.app.session.session import Session, SessionManager
from gibbslab.app.state import serialization
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.jobs import Job
from gibbslab.app.state.limits import Limits
from gibbslab.app.state.results import Result
from gibbslab.app.state.store import deserialize_entry, serialize_entry
from gibbslab.core.errors import UserInputError


def create_session(manager, send_reply=print):
    return Session(manager, manager.create_controller(), send_reply)


def create_controller(link):
    controller = SessionController(Context(HostCapabilities(is_interactive=True)))
    controller.handle_message({"type": "link", "link": link})
    return controller


ANY_JSON = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=5)),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["n", "radius", "x"]), inner)
    ),
    max_leaves=5,
)
FIELDS = sorted(
    {field.name for kind in MESSAGE_CLASSES.values() for field in dataclasses.fields(kind)}
)


@given(st.sampled_from(sorted(MESSAGE_CLASSES)), st.dictionaries(st.sampled_from(FIELDS), ANY_JSON))
def test_arbitrary_message_causes_no_internal_error(kind, fields):
    controller = create_controller("tab=sdm")
    controller.handle_message({"type": kind, **fields})
    assert INTERNAL_ERROR not in controller.app_state.notices


def test_every_message_has_handler_and_browser_type():
    assert HANDLERS.keys() == {*MESSAGE_CLASSES.values()}
    script = (WEB / "transport/protocol.js").read_text("utf-8")
    declaration = re.search(r"@typedef \{([^{}]*)\} MessageType", script)[1]
    assert {*re.findall(r'"(\w+)"', declaration)} == MESSAGE_CLASSES.keys()


@pytest.mark.logs_internal_error
def test_library_value_error_is_logged_and_not_displayed(caplog):
    controller = create_controller("tab=sdm")
    controller.run_with_error_handling(lambda: np.ones(2) + np.ones(3))
    assert controller.app_state.notices == (INTERNAL_ERROR,)
    assert "ValueError in view balls" in caplog.text


def test_message_for_closed_view_is_dropped():
    controller = create_controller("tab=sdm")
    controller.handle_message({"type": "set", "values": {"seed": 5}, "origin": "lattice/live"})
    assert controller.app_state.state.seed == 0
    assert not controller.app_state.notices


@pytest.mark.logs_internal_error
def test_internal_error_shows_no_traceback_and_logs_no_user_text(caplog):
    controller, user_text = create_controller(""), "my " + "secret"
    controller.run_with_error_handling(lambda: {}[user_text])
    assert controller.app_state.notices == (INTERNAL_ERROR,)
    assert "KeyError" in caplog.text
    assert user_text not in caplog.text


def test_restored_entries_are_not_sent_back():
    first, second = create_controller("tab=sdm"), create_controller("tab=sdm")
    first.context.store.update({"notes/1": {"name": "é😀", "values": np.arange(3)}})
    second.restore_entries(
        first.build_reply()["entries"] | {"bad": base64.b64encode(b"junk").decode()}
    )
    assert str(second.context.store["notes/1"]["name"]) == "é😀"
    reply = second.build_reply()
    assert (reply["entries"], reply["notices"]) == (
        {},
        ["some data that this browser kept is damaged"],
    )
    second.handle_message({"type": "erase"})
    assert second.build_reply()["entries"] == {"notes/1": None}


def test_update_over_data_limit_is_rejected_atomically():
    context = Context(HostCapabilities(Limits(data_mb=1)))
    context.store.update({"a": {"x": np.zeros(600_000, np.uint8)}})
    with pytest.raises(UserInputError, match="at most 1 MB"):
        context.store.update({"a": None, "b": {"x": np.zeros(1_100_000, np.uint8)}})
    assert list(context.store) == ["a"]


def test_global_data_limit_exempts_small_entries_and_removals():
    manager = SessionManager(Limits(all_data_mb=3), True, "")
    sessions = [create_session(manager) for _ in range(2)]
    first, second = (session.controller.context.store for session in sessions)
    first.update({"a": {"x": np.zeros(2_800_000, np.uint8)}, "b": {}})
    large_entries = {"table": {"x": np.zeros(2_000_000, np.uint8)}}
    with pytest.raises(UserInputError, match="all the visitors' data"):
        second.update(large_entries)
    second.update({"drawing": {"x": np.zeros(500_000, np.uint8)}})
    first.update({"b": None})
    sessions[0].close()
    second.update(large_entries)
    assert list(second) == ["drawing", "table"]


def test_entry_rejected_on_restore_is_protected_but_erasable():
    controller = create_controller("tab=sdm")
    controller.context.store.quota.limits = Limits(data_mb=1)
    blob = serialize_entry({"x": np.zeros(600_000, np.uint8)})
    controller.restore_entries({"notes/1": blob, "notes/2": blob})
    with pytest.raises(UserInputError, match="reload the page to bring that back"):
        controller.context.store.update({"notes/2": {"x": 0}})
    assert (list(controller.context.store), controller.build_reply()["entries"]) == (
        ["notes/1"],
        {},
    )
    controller.handle_message({"type": "erase"})
    assert controller.build_reply()["erasedPrefixes"] == [""]
    controller.context.store.update({"notes/2": {"x": 0}})


def test_compressed_entry_is_rejected_as_zip_bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(
        io.BytesIO(base64.b64decode(serialize_entry({"x": np.zeros(10**6)})))
    ) as archive:
        content = archive.read("x.npy")
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as compressed_archive:
        compressed_archive.writestr("x.npy", content)
    with pytest.raises(UserInputError, match="damaged"):
        deserialize_entry(base64.b64encode(file.getvalue()))


def test_only_changed_columns_are_sent():
    encoder = serialization.DeltaEncoder()
    encoder.encode_result(Result("", tables={"t": {"x": np.arange(3.0), "y": [1, 2, 3]}}))
    second = encoder.encode_result(
        Result("", tables={"t": {"x": np.arange(3.0), "y": [1, 2, np.inf]}})
    )
    assert second["tables"] == {"t": {"x": None, "y": [1, 2, {"$number": "Infinity"}]}}


def test_job_resumes_and_runs_each_step_once():
    steps, last_values = [], []

    def iter_steps():
        for step in range(200):
            steps.append(step)
            yield step

    job = Job(iter_steps)
    assert next(iter(job)) == 0
    readers = [threading.Thread(target=lambda: last_values.append(list(job)[-1])) for _ in range(4)]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    assert (steps, last_values, list(job)) == (list(range(200)), [199] * 4, [199])


def test_failed_job_raises_on_every_iteration():
    def iter_failing_steps():
        yield 1
        raise ValueError("no")

    job = Job(iter_failing_steps)
    for _ in range(2):
        with pytest.raises(ValueError, match="no"):
            list(job)


def test_limits_are_read_from_environment(monkeypatch):
    monkeypatch.setenv("GIBBSLAB_VISITORS", "7")
    assert Limits.from_environment().visitors == 7
    monkeypatch.setenv("GIBBSLAB_JOBS", "many")
    with pytest.raises(UserInputError, match="GIBBSLAB_JOBS"):
        Limits.from_environment()


def test_uploads_keep_order_and_equal_errors_share_one_notice():
    def encode_png(size):
        file = io.BytesIO()
        Image.effect_noise((size, size), 60).save(file, "PNG")
        return file.getvalue()

    controller = create_controller("tab=hopfield")
    controller.load_files(
        find_upload_control("upload/hopfield/recall/do:add"),
        [("slow", encode_png(900)), ("a", b""), ("quick", encode_png(9)), ("b", b"")],
    )
    controller.load_files(
        find_upload_control("upload/hopfield/recall/do:add"),
        [(name, b"") for name in "cde"] + [("f", b"words")],
    )
    assert [str(entry["name"]) for entry in controller.context.store.values()] == ["slow", "quick"]
    assert len(controller.store_sync.collect_changes()["entries"]) == 2
    reply = controller.build_reply()
    assert reply["entries"] == {}
    empty_notice, format_notice = reply["notices"]
    assert empty_notice == "a, b, c and 2 more: the file's data is empty"
    assert format_notice.startswith("f: the file's data is not a picture")


def test_status_is_sent_only_for_long_running_task():
    replies, reply_event = [], threading.Event()

    async def run_session():
        session = create_session(
            SessionManager(Limits(), True, ""),
            lambda reply: (replies.append(reply), reply_event.set()),
        )
        report_status = session.controller.context.progress.report_status
        await session.run_task(lambda: report_status("Over at once"))
        await session.run_task(lambda: (report_status("Storing", 0.5), reply_event.wait(20)))

    event_loop.run_coroutine(run_session())
    assert replies == [{"status": ("Storing", 0.5)}]


def test_caches_of_least_recent_large_sessions_are_evicted():
    manager = SessionManager(Limits(large_visitors=2), True, "")
    small, *large = sessions = [create_session(manager) for _ in range(4)]
    for session in sessions:
        session.controller.context.store.update(
            {"a": {"x": np.zeros(1 if session is small else 10**6)}}
        )
        session.controller.context.cache.get_or_compute("network", 0, lambda: "kept")
    for session in (small, large[0], large[1], large[0], large[2]):
        manager.evict_caches(session)
    cached_values = [
        session.controller.context.cache.get_or_compute("network", 0, lambda: "remade")
        for session in sessions
    ]
    assert cached_values == ["kept", "kept", "remade", "kept"]
    assert all("a" in session.controller.context.store for session in sessions)


def test_no_op_button_is_disabled_and_single_option_is_hidden():
    controller = create_controller("tab=sdm&view=memory&hard=1000")
    assert not controller.build_reply()["controls"]["do:rewrite"]["enabled"]
    controller.handle_message({"type": "set", "values": {"read_radius": 470}})
    assert controller.build_reply()["controls"]["do:rewrite"]["enabled"]
    controller.handle_message({"type": "action", "control": "do:rewrite"})
    assert not controller.build_reply()["controls"]["do:rewrite"]["enabled"]
    assert "dynamics" in create_controller("geometry=triangular").build_reply()["controls"]
    assert "dynamics" not in create_controller("geometry=all-to-all").build_reply()["controls"]


@pytest.mark.parametrize(
    "text",
    ["5", "[5]", "[" * 100_000, f'[{{"type": "set", "values": {{"mu": {10**400}}}}}]', "[{}]"],
    ids=lambda text: str(text)[:12],
)
def test_malformed_message_gives_notice_and_logs_nothing(text, caplog):
    async def get_last_reply():
        replies = asyncio.Queue()
        session = create_session(SessionManager(Limits(), True, ""), replies.put_nowait)
        session.controller.handle_message({"type": "link", "link": "tab=lattice"})
        session.receive_batch(text)
        while "acknowledged" not in (reply := await replies.get()):
            pass
        session.close()
        return reply

    assert event_loop.run_coroutine(get_last_reply())["notices"]
    assert not caplog.records
