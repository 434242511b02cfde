"""The server runs an update inline, and retries it on a thread if it exceeds its time budget."""

import itertools

from gibbslab.app.session.requests import find_upload_control
from gibbslab.core._runtime.threads import yield_hook
from pages import HeadlessPage

TABLE = ("x,y\n" + "".join(f"{i},{i % 7}\n" for i in range(3000))).encode()


class Preempted(BaseException):
    pass


def refresh_after_upload(preempt_index):
    """Return the final settings, and whether yield `preempt_index` preempted the first attempt."""
    page, yield_counter, is_finished = HeadlessPage("tab=kernel"), itertools.count(), False
    page.controller.load_files(
        find_upload_control("upload/kernel/fit/do:table"), [("mine.csv", TABLE)]
    )

    def handle_yield(is_idle):
        if next(yield_counter) == preempt_index:
            raise Preempted

    token = yield_hook.set(handle_yield)
    saved_state = page.app_state
    try:
        is_finished = bool(page.send_message("refresh"))
    except Preempted:
        page.controller.app_state = saved_state
    yield_hook.reset(token)
    return page.send_message("refresh").state.to_dict(), not is_finished


def test_retry_of_preempted_update_gives_same_state():
    expected, _ = refresh_after_upload(None)
    assert expected["bandwidth"] != HeadlessPage("tab=kernel").state.bandwidth
    for preempt_index in 0, 1, 2:
        assert refresh_after_upload(preempt_index) == (expected, True)
