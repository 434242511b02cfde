"""Helpers that build and serve a static site, and run Python in its worker."""

import functools
import gzip
import os
import re
import subprocess
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from driver import GIBBSLAB_COMMAND
from simulations import PLUGIN_PATH

# Starts a second instance of the site's worker, extended to run the Python code it receives.
RUN_PYTHON = """async ([url, code]) => {
    const source = `import ${JSON.stringify(url)};
        const defaultHandler = self.onmessage;
        self.onmessage = ({ data }) => {
            if (!data.code) return defaultHandler({ data });
            try { postMessage({ value: python.runPython(data.code) }) }
            catch (error) { postMessage({ failure: String(error) }) }
        }`;
    const script = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    const worker = new Worker(script, { type: "module" });
    worker.postMessage({ start: { url, gigabytes: 8 } });
    return new Promise((resolve, reject) => {
        worker.onerror = (event) => reject(new Error(event.message));
        worker.onmessage = ({ data }) => {
            if (data.isReady) worker.postMessage({ code });
            else if (data.failure) reject(new Error(data.failure));
            else if ("value" in data) resolve(data.value);
        };
    }).finally(() => worker.terminate());
}"""


def build_site(output_directory, *arguments, program=GIBBSLAB_COMMAND):
    process = subprocess.run(
        [*program, "site", output_directory, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return Path(output_directory)


FIGURES = {
    "gas": "tab=lattice&temperature=0.45&mu=-2.1&panes=lattice&controls=temperature,mu#caption=Go.",
    "balls": "tab=sdm&view=balls&radius=11",
}
LESSON = """version = 2
title = "A lesson of my own"
summary = "One scene."

[[scene]]
title = "Small balls"
link = "tab=sdm&radius=5"
question = "What do two small balls share?"
"""


def build_test_site(root):
    """Build a site with a lesson, plugin, model and figures, or link to GIBBSLAB_TEST_SITE."""
    (root / "blog").mkdir(parents=True)
    if prebuilt_site := os.environ.get("GIBBSLAB_TEST_SITE"):
        (root / "blog/lab").symlink_to(prebuilt_site)
        return
    (root / "mine.toml").write_text(LESSON)
    figures = [f"--figure={link}" for link in FIGURES.values()]
    options = "--lesson", root / "mine.toml", "--plugin", PLUGIN_PATH, "--model=all-MiniLM-L6-v2"
    build_site(root / "blog/lab", *options, *figures)


def find_worker_path(site):
    [worker] = Path(site).glob("gibbslab-files/worker.*.js")
    return worker.relative_to(site).as_posix()


class FileHost:
    """A static file server that records each (path, status, bytes) in `request_log`.

    Paths that match `blocked_pattern` wait until it is cleared, and those that match
    `not_found_pattern` get a 404. Those that match `fallback_pattern` get a cacheable index page
    with status 200. `use_gzip` compresses text, and all requests share `bits_per_second`.
    """

    def __init__(self, directory, *, use_gzip=False, bits_per_second=None, headers=()):
        self.request_log, self.blocked_pattern, self.not_found_pattern, self.fallback_pattern = (
            [],
            "",
            "",
            "",
        )
        host, bandwidth_lock = self, threading.Lock()

        class Handler(SimpleHTTPRequestHandler):
            def do_GET(self):
                while host.blocked_pattern and re.search(host.blocked_pattern, self.path):
                    time.sleep(0.02)
                time.sleep(0.04 if bits_per_second else 0)
                self.bytes_sent, self.content = 0, None
                if host.not_found_pattern and re.search(host.not_found_pattern, self.path):
                    self.send_error(404)
                elif host.fallback_pattern and re.search(host.fallback_pattern, self.path):
                    self.send_response(200)
                    self.send_header("Cache-Control", "max-age=600")
                    self.end_headers()
                    self.wfile.write(b"<!doctype html><title>Index</title>")
                else:
                    super().do_GET()
                host.request_log.append((urlsplit(self.path).path, self.status, self.bytes_sent))

            def send_response(self, code, message=None):
                self.status = int(code)
                super().send_response(code, message)
                for header in headers:
                    self.send_header(*header)

            def send_header(self, name, value):
                file = Path(self.translate_path(self.path))
                file = file / "index.html" if file.is_dir() else file
                if name == "Content-Length" and self.status == 200 and file.is_file():
                    self.content = file.read_bytes()
                    if use_gzip and file.suffix not in (".bin", ".woff2"):
                        self.content = _compress_content(self.content)
                        super().send_header("Content-Encoding", "gzip")
                    value = str(len(self.content))
                super().send_header(name, value)

            def copyfile(self, source, output):
                content = self.content or source.read()
                for start in range(0, len(content), 32_000):
                    chunk = content[start : start + 32_000]
                    if bits_per_second:
                        with bandwidth_lock:
                            time.sleep(8 * len(chunk) / bits_per_second)
                    output.write(chunk)
                    self.bytes_sent += len(chunk)

            def log_message(self, *_):
                pass

        handler = functools.partial(Handler, directory=str(directory))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._server.handle_error = lambda *_: None  # a closing page aborts its requests
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.blocked_pattern = ""
        self._server.shutdown()
        self._server.server_close()

    def list_fetched_paths(self, pattern):
        return [
            path
            for path, status, _ in self.request_log
            if status == 200 and re.search(pattern, path)
        ]

    @property
    def bytes_sent(self):
        return sum(size for *_, size in self.request_log)


@functools.cache
def _compress_content(content):
    return gzip.compress(content, 6)
