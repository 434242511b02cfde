"""The server's cost of opening each view with empty caches: python -m benchmarks.views [VIEW…]

A scalable view is also opened at 1× and 10× a typical size.
"""

import gc
import os
import sys
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `gibbslab serve` does

from gibbslab.app.hosts.server import app as server
from gibbslab.app.session.controller import SessionController
from gibbslab.app.session.requests import find_upload_control
from gibbslab.app.state import serialization
from gibbslab.app.state.actions import Upload
from gibbslab.app.state.context import Context, HostCapabilities

from .harness import clear_caches, measure_peak_megabytes, print_sorted_table
from .inputs import get_default_views, make_sized_views


def measure_view(link: str, files: list[bytes]) -> tuple[float, float, float, float]:
    """Return milliseconds to the first reply, to the last reply and of CPU, and kilobytes sent."""
    controller, start, cpu_before = (
        SessionController(Context(HostCapabilities(is_interactive=True))),
        time.perf_counter(),
        time.process_time(),
    )
    controller.handle_message({"type": "link", "link": link})
    if files:
        controls = controller.app_state.view.named_controls.items()
        upload_name = next(name for name, control in controls if isinstance(control, Upload))
        for offset in range(0, len(files), 32):  # the page's batch size
            controller.load_files(
                find_upload_control(
                    f"upload/{controller.app_state.tab.id}/{controller.app_state.view.id}/{upload_name}"
                ),
                [("file", content) for content in files[offset : offset + 32]],
            )
            serialization.dump_json(controller.store_sync.collect_changes())
        controller.handle_message({"type": "refresh"})
    sent_bytes = len(serialization.dump_json(controller.build_reply()))
    first_reply_time = time.perf_counter()
    while controller.is_working:
        sent_bytes += len(serialization.dump_json(controller.advance_computation(lambda: False)))
    times = first_reply_time - start, time.perf_counter() - start, time.process_time() - cpu_before
    return *(1000 * seconds for seconds in times), sent_bytes / 1000


def reset_to_startup_state() -> None:
    clear_caches()
    server.warm_up()
    gc.collect()  # the server avoids full collections, so none may occur during a view


def main(names: list[str]) -> None:
    cases = get_default_views() | make_sized_views(1) | make_sized_views(10)
    rows = []
    for name, case in cases.items():
        if not names or name.partition(",")[0] in names:
            measure_view(*case)  # imports and models are loaded once for all visitors
            reset_to_startup_state()
            measurements = measure_view(*case)
            reset_to_startup_state()
            rows.append(
                (*measurements, measure_peak_megabytes(lambda case=case: measure_view(*case)), name)
            )
    print_sorted_table(["First, ms", "Last, ms", "CPU, ms", "Sent, kB", "Peak, MB", "View"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
