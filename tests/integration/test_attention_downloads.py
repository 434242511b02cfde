"""Model downloads from a mock hub that rejects requests, stalls and drops connections."""

import errno
import json
import os
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from gibbslab.app.datasets import models
from gibbslab.core.attention import checkpoint
from gibbslab.core.attention.hub import create_progress_bar_class
from gibbslab.core.errors import UserInputError
from mock_hub import MockHub

BERT = {"config.json": b'{"model_type": "bert"}', "tokenizer.json": b"{}"}
SMALL = BERT | {"model.safetensors": bytes(100)}
LARGE = BERT | {"model.safetensors": bytes(25 << 20)}  # progress is reported per 10 MB


def set_hub_url(monkeypatch, url):
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setenv("HF_ENDPOINT", url)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Mock hub used by this process and its children, with an empty cache."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    with MockHub({"lab/small": SMALL, "lab/large": LARGE}) as server:
        set_hub_url(monkeypatch, server.url)
        yield server


@pytest.fixture
def short_timeouts(monkeypatch):
    """Make the hub client retry without delay and time out after 0.3 s."""
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.3)


def list_partial_files(cache):
    return list(cache.rglob("*.incomplete"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_stalled_download(hub):
    hub.can_transfer.clear()
    model = models.Model("large", "lab/large", None)
    model.start_download()
    assert next(fraction for fraction in model.iter_download_progress() if fraction) == 0.4
    return model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((404, "RepoNotFound"), "lab/model is neither a directory nor a public model"),
        ((401, "GatedRepo"), "lab/model is gated: accept its terms"),
        ((403, "GatedRepo"), "lab/model is gated: accept its terms"),
        ((403, ""), r"access was refused \(error 403\)"),
        ((503, ""), "answered with error 503"),
        ((200, "NotTheHub"), "sign-in page"),
        (BERT, "lab/model lacks model.safetensors"),
    ],
)
def test_each_hub_error_has_specific_message(hub, short_timeouts, response, message):
    hub.repositories["lab/model"] = response
    with pytest.raises((OSError, ValueError), match=message):
        checkpoint.fetch_model("lab/model")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (b'{"model_type": "gemma2"}', "not 'gemma2'"),
        (b'{"model_type": "bert", "quantization_config": {"bits": 8}}', "quantised"),
    ],
)
def test_weights_of_unsupported_model_are_not_fetched(hub, config, message):
    hub.repositories["lab/model"] = SMALL | {"config.json": config}
    with pytest.raises(UserInputError, match=message):
        checkpoint.fetch_model("lab/model")
    assert set(hub.requests) == {("lab/model", "config.json")}


def test_shards_report_joint_progress_and_missing_shard_is_refetched(hub):
    shards = {f"model-{n}.safetensors": bytes([n]) * 100 for n in (1, 2)}
    index = {"weight_map": dict(zip("abc", [*shards, *shards], strict=False))}
    hub.repositories["lab/model"] = (
        BERT | shards | {checkpoint.INDEX_FILE: json.dumps(index).encode()}
    )
    fractions = []
    directory = checkpoint.fetch_model("lab/model", fractions.append)
    files = {file.name: file.read_bytes() for file in checkpoint.list_model_files(directory)}
    assert files == hub.repositories["lab/model"]
    assert (fractions == sorted(fractions), set(fractions) - {0}) == (True, {0.5, 1})
    (directory / "model-2.safetensors").unlink()
    assert checkpoint.find_model("lab/model") is None
    assert checkpoint.fetch_model("lab/model") == checkpoint.find_model("lab/model") == directory


@pytest.mark.parametrize("name", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_download_succeeds_with_very_large_timeout(hub, monkeypatch, name):
    monkeypatch.setattr(constants, name, 10**9)
    assert checkpoint.fetch_model("lab/small") == checkpoint.find_model("lab/small")


def test_unreachable_hub_is_reported(hub, short_timeouts, monkeypatch):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        set_hub_url(monkeypatch, f"http://127.0.0.1:{bound_socket.getsockname()[1]}")
        with pytest.raises(OSError, match="did not answer"):
            checkpoint.fetch_model("lab/small")


def test_offline_mode_is_reported_as_download_error(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    model = models.Model("small", "lab/small", None)
    model.start_download()
    list(model.iter_download_progress())
    assert model.download_error.startswith("offline mode is on; unset HF_HUB_OFFLINE")


def test_full_disk_is_reported(hub, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(file_download, "http_get", raise_disk_full)
    with pytest.raises(OSError, match="the disk is full"):
        checkpoint.fetch_model("lab/small")


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["cut", "silent"])
def test_lost_connection_is_reported_and_leaves_no_partial_file(
    hub, short_timeouts, tmp_path, failure
):
    if failure == "cut":
        hub.truncation_count = 99
    else:
        hub.can_transfer.clear()
    with pytest.raises(OSError, match="the connection was lost or timed out"):
        checkpoint.fetch_model("lab/small")
    assert not list_partial_files(tmp_path)


def test_progress_is_monotonic_when_interrupted_download_restarts(hub):
    hub.truncation_count, fractions = 1, []
    directory = checkpoint.fetch_model("lab/large", fractions.append)
    assert (directory / "model.safetensors").read_bytes() == LARGE["model.safetensors"]
    assert fractions == sorted(fractions)
    assert set(fractions) == {0.4, 0.8, 1}


def test_xet_byte_counts_merge_into_one_progress_fraction():
    fractions = []
    bar_class = create_progress_bar_class(fractions.append)
    with XetDownloadProgressReporter(
        reconstruction_desc="", total=100, log_level=0, tqdm_class=bar_class
    ) as reporter:
        for received_bytes, written_bytes in [(30, 0), (50, 10), (60, 20), (60, 100)]:
            report = SimpleNamespace(
                total_bytes=100,
                total_bytes_completed=written_bytes,
                total_transfer_bytes_completed=received_bytes,
                total_bytes_completion_rate=1,
                total_transfer_bytes_completion_rate=1,
            )
            reporter.update_progress(report)
    assert fractions == [0.3, 0.3, 0.5, 0.5, 0.6, 1]


@pytest.mark.slow
def test_stalled_download_can_be_cancelled_and_restarted(hub, tmp_path):
    model = start_stalled_download(hub)
    assert list_partial_files(tmp_path)
    model.cancel_download()
    wait_until(lambda: not model.is_downloading)
    assert (model.download_error, model.is_downloaded, list_partial_files(tmp_path)) == (
        "",
        False,
        [],
    )
    hub.can_transfer.set()
    model.start_download()
    wait_until(lambda: not model.is_downloading)
    assert (model.download_error, model.is_downloaded) == ("", True)


def test_killed_download_process_reports_error(hub, tmp_path):
    model = start_stalled_download(hub)
    model._process.kill()
    wait_until(lambda: not model.is_downloading)
    assert "ended unexpectedly" in model.download_error
    assert not list_partial_files(tmp_path)


SERVER_SCRIPT = """
from gibbslab.app.datasets import models

model = models.Model("large", "lab/large", None)
model.start_download()
list(model.iter_download_progress())
"""


@pytest.mark.slow
@pytest.mark.parametrize("next_action", ["start", "download"])
def test_partial_file_is_removed_only_after_its_download_exits(
    hub, tmp_path, monkeypatch, next_action
):
    monkeypatch.setattr(models, "REGISTRY", {"large": models.Model("large", "lab/large", None)})
    hub.can_transfer.clear()
    with subprocess.Popen([sys.executable, "-c", SERVER_SCRIPT]) as server:
        try:
            wait_until(lambda: hub.requests.count(("lab/large", "model.safetensors")) == 2)
            (downloader,) = psutil.Process(server.pid).children()
            models.register_models([])
            assert list_partial_files(tmp_path)
        finally:
            server.kill()

    def has_exited():
        try:
            return downloader.status() == psutil.STATUS_ZOMBIE and downloader.num_threads() == 1
        except psutil.NoSuchProcess:
            return True

    wait_until(has_exited)
    assert list_partial_files(tmp_path)
    hub.can_transfer.set()
    if next_action == "start":
        models.register_models([])
    else:
        models.download_model("lab/large")
    assert not list_partial_files(tmp_path)
