"""The host in a browser's web worker. `assets/web/worker.js` starts it."""

import gc
from pathlib import Path
from typing import Any

from .lazy_bundles import LazyBundleFinder


def start_worker(browser: Any, manifest: str) -> Any:
    """Return the `WorkerTransport`. `browser` is the script's interface, and `manifest` is JSON."""
    LazyBundleFinder(browser)
    gc.disable()  # the objects of an import are long-lived
    from .transport import WorkerTransport

    if paths := sorted(Path("/plugins").glob("*/*"), key=lambda path: int(path.parent.name)):
        from ...plugins import load_plugins

        load_plugins(paths)
    gc.freeze()
    gc.enable()
    return WorkerTransport(browser, manifest)
