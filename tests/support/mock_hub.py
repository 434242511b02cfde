"""A mock of huggingface.co on loopback, for download tests."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockHub(ThreadingHTTPServer):
    """Serves {repository: {file: bytes}}. A repository given as (status, error code) fails.

    A download of weights pauses halfway while the event `can_transfer` is clear, and the next
    `truncation_count` such downloads end there.
    """

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.repositories, self.requests, self.truncation_count = repositories, [], 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.can_transfer = threading.Event()
        self.can_transfer.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Ignore errors: a cancelled client closes its connection."""

    def __exit__(self, *_):
        self.can_transfer.set()
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, filename = self.path[1:].partition("/resolve/")[0], self.path.split("/")[-1]
        self.server.requests.append((repository, filename))
        files = self.server.repositories.get(repository, (404, "RepoNotFound"))
        if isinstance(files, tuple):
            (status, error_code), self.body = files, b""
        elif filename in files:
            status, error_code, self.body = 200, "", files[filename]
        else:
            status, error_code, self.body = 404, "EntryNotFound", b""
        self.send_response(status)
        self.send_header("X-Error-Code", error_code)
        if error_code != "NotTheHub":
            self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(self.body).hexdigest())
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        midpoint = len(self.body) // 2
        self.wfile.write(self.body[:midpoint])
        if self.path.endswith(".safetensors"):
            self.server.can_transfer.wait()
            if self.server.truncation_count:
                self.server.truncation_count -= 1
                return
        self.wfile.write(self.body[midpoint:])

    def log_message(self, *_):
        pass
