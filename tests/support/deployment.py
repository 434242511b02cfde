"""The services of deploy/compose.yaml as loopback processes: nginx, page workers and frames."""

import contextlib
import re
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from driver import Server

NGINX_TEMPLATE_PATH = Path(__file__).parents[2] / "deploy" / "nginx.conf.template"


@dataclass
class Deployment:
    url: str
    port: int
    workers: list
    frame_server: Server


def find_nginx():
    return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


@contextlib.contextmanager
def start_deployment(worker_count=2, prefix="", **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with contextlib.ExitStack() as stack:
        frame_server = stack.enter_context(Server(command="frames", **environment))
        environment |= {"GIBBSLAB_FRAMES_URL": frame_server.url}
        workers = [stack.enter_context(Server(**environment)) for _ in range(worker_count)]
        values = {
            "LISTEN": f"127.0.0.1:{port}",
            "PREFIX": prefix,
            "PAGE_SERVERS": " ".join(f"server 127.0.0.1:{worker.port};" for worker in workers),
            "FRAME_SERVER": f"127.0.0.1:{frame_server.port}",
        }
        stack.enter_context(_run_nginx(values, port))
        yield Deployment(f"http://127.0.0.1:{port}{prefix}/", port, workers, frame_server)


@contextlib.contextmanager
def _run_nginx(values, port):
    assert find_nginx(), "nginx not found; on Debian, run apt-get install nginx-light"
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)  # if started by root, nginx workers run as nobody
        config_path = Path(directory) / "nginx.conf"
        template = NGINX_TEMPLATE_PATH.read_text("utf-8")
        config_path.write_text(
            re.sub(r"\$\{GIBBSLAB_(\w+)\}", lambda match: values[match[1]], template)
        )
        command = [
            find_nginx(),
            "-p",
            directory,
            "-e",
            "stderr",
            "-c",
            config_path,
            "-g",
            "daemon off;",
        ]
        with subprocess.Popen(command) as process:
            try:
                while not _is_listening(port):
                    assert process.poll() is None, "nginx did not start"
                    time.sleep(0.05)
                yield
            finally:
                process.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
