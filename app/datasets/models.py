"""The registry of transformer models. Each is loaded once, on first use, for all sessions.

Users select models by name. Only `register_models`, which the command line calls, adds to the
registry, and only `download_model` and `start_download` use the network.
"""

import contextlib
import json
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gibbslab.core import Transformer
from gibbslab.core._runtime.threads import yield_control
from gibbslab.core.attention import checkpoint, hub
from gibbslab.core.attention.config import ModelShape, get_model_shape, read_config
from gibbslab.core.errors import UserInputError

from ..state.context import HostCapabilities
from . import examples

DEFAULT_MODEL = "all-MiniLM-L6-v2"
USER_ARRAYS = "arrays"  # reserved model name that selects the user's arrays
USER_MODEL = "python"  # reserved for a model object that a program passes


@dataclass
class Model:
    name: str
    source: str  # a Hugging Face repository or a directory; never shown to users
    shape: ModelShape
    megabytes: int | None = None  # download size
    download_error: str = ""  # error message of the last download
    _directory: Path | None = None
    _transformer: Transformer | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _monitor_thread: threading.Thread | None = None
    _process: subprocess.Popen[str] | None = None  # None once the download is cancelled
    _progress: float = 0.0

    @property
    def is_downloaded(self) -> bool:
        self._directory = self._directory or checkpoint.find_model(self.source)
        return self._directory is not None

    def load_transformer(self, report: Callable[[str], None] = lambda message: None) -> Transformer:
        report(f"Loading {self.name}")
        with self._lock:
            if self._transformer is None:
                if not self.is_downloaded:
                    raise UserInputError(f"{self.name} has not been downloaded")
                try:
                    self._transformer = self._read_checkpoint(Path(str(self._directory)))
                except (OSError, ValueError) as error:
                    cause = str(error).replace(str(self._directory), self.name)
                    self._directory = None
                    raise UserInputError(f"{self.name} cannot be loaded: {cause}") from None
        report(f"Running {self.name}")
        return self._transformer

    def _read_checkpoint(self, directory: Path) -> Transformer:
        return Transformer.load(directory)

    def can_download(self, host: HostCapabilities) -> bool:
        return host.is_loopback and self.megabytes is not None

    def get_download_instructions(self, host: HostCapabilities) -> str:
        if host.is_loopback:
            return f"Download it here, or run “gibbslab download {self.name}”."
        return f"Whoever runs Gibbs Lab can get it with “gibbslab download {self.name}”."

    @property
    def is_downloading(self) -> bool:
        return bool(self._monitor_thread and self._monitor_thread.is_alive())

    def start_download(self) -> None:
        """Start a background download, unless one is already running.

        It runs in a subprocess, because a thread blocked on a stalled connection cannot be stopped.
        """
        with self._lock:
            if not self.is_downloading:
                self.download_error, self._progress = "", 0.0
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.fetcher", self.source],
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
                # A daemon thread, so that server shutdown does not wait for the download.
                thread = threading.Thread(
                    target=self._monitor_download, args=[self._process], daemon=True
                )
                thread.start()
                self._monitor_thread = thread

    def cancel_download(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()

    def iter_download_progress(self) -> Iterator[float]:
        """Yield the fraction downloaded every 0.1 s until the download ends."""
        while self._monitor_thread and self.is_downloading:
            yield self._progress
            yield_control(is_idle=True)
            self._monitor_thread.join(0.1)

    def _monitor_download(self, process: subprocess.Popen[str]) -> None:
        error_message = "the process that was fetching it ended unexpectedly"
        with process:
            for line in process.stdout or ():
                match json.loads(line):
                    case float(fraction):
                        self._progress = fraction
                    case str(cause):
                        error_message = cause
        hub.remove_partial_downloads(self.source)
        if process.returncode and self._process:
            self.download_error = error_message


class BundledModel(Model):
    """A model of a static site. `megabytes` is None unless the site includes its files."""

    @property
    def is_downloaded(self) -> bool:
        return self._directory is not None

    def can_download(self, host: HostCapabilities) -> bool:
        return self.megabytes is not None

    def get_download_instructions(self, host: HostCapabilities) -> str:
        if self.can_download(host):
            return "It runs in your browser, so your text stays with you."
        return "This site does not include it."


REGISTRY = {
    name: Model(name, model.repository, model.shape, model.megabytes)
    for name, model in checkpoint.KNOWN_MODELS.items()
}


def register_models(sources: Iterable[str]) -> list[Model]:
    """Register model directories or downloaded models, and return them without loading them.

    This runs at server startup, so it also removes partial downloads left by the previous run.
    """
    for model in REGISTRY.values():
        hub.remove_partial_downloads(model.source)
    registered_models = []
    for argument in sources:
        directory = checkpoint.find_model(argument)
        is_directory = directory == Path(argument).expanduser()
        source = (
            str(directory.resolve())
            if directory and is_directory
            else checkpoint.get_repository_id(argument)
        )
        if matches := [model for model in REGISTRY.values() if model.source == source]:
            registered_models += matches
            continue
        if directory is None:
            raise UserInputError(
                f"{argument} is neither a directory nor a downloaded model. "
                f"If it is on Hugging Face, first run: gibbslab download {argument}"
            )
        shape = get_model_shape(read_config(directory))
        name = stem = Path(source).name
        suffix = 1
        while name in (*REGISTRY, USER_ARRAYS, USER_MODEL, examples.PHOTO_MODEL):
            suffix += 1
            name = f"{stem}-{suffix}"
        REGISTRY[name] = Model(name, source, shape)
        registered_models.append(REGISTRY[name])
    return registered_models


def download_model(name: str = DEFAULT_MODEL) -> Path:
    """Download a model by short or full name, with a progress bar, and return its directory."""
    return checkpoint.fetch_model(checkpoint.get_repository_id(name))


def create_site_registry(included: Iterable[BundledModel]) -> dict[str, Model]:
    """Return a static site's registry: the `included` models and those with example outputs."""
    defaults = {
        name: BundledModel(name, "", checkpoint.KNOWN_MODELS[name].shape)
        for name in examples.MODELS
    }
    return {**defaults, **{model.name: model for model in included}}


@contextlib.contextmanager
def override_registry(registry: dict[str, Model]) -> Iterator[None]:
    previous_registry = dict(REGISTRY)
    replace_registry(registry)
    try:
        yield
    finally:
        replace_registry(previous_registry)


def replace_registry(registry: dict[str, Model]) -> None:
    REGISTRY.clear()
    REGISTRY.update(registry)
