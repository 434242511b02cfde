"""The model download subprocess: python -m gibbslab.app.datasets.fetcher NAME.

Each output line is JSON: the fraction downloaded, or an error message.
"""

import json
import os
import sys
import threading
import time

from gibbslab.core.attention import checkpoint


def _send_message(message: float | str) -> None:
    try:
        os.write(sys.stdout.fileno(), f"{json.dumps(message)}\n".encode())
    except OSError:  # the server has exited, so the download is no longer needed
        os._exit(1)


def main(name: str) -> None:
    progress = 0.0

    def set_progress(fraction: float) -> None:
        nonlocal progress
        progress = fraction

    def send_heartbeats() -> None:
        while True:  # also while the download stalls, to detect that the server has exited
            _send_message(progress)
            time.sleep(0.1)

    threading.Thread(target=send_heartbeats, daemon=True).start()
    try:
        checkpoint.fetch_model(name, set_progress)
    except (OSError, ValueError) as error:
        # The page adds its own prefix.
        _send_message(str(error).removeprefix(f"could not download {name}: "))
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
