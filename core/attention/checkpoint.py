"""Lookup and download of a model's checkpoint files."""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserInputError
from . import hub
from .config import CONFIG_FILE, ModelShape, read_config
from .tokenizer_config import TOKENIZER_CONFIG

TOKENIZER_FILE, WEIGHTS_FILE = "tokenizer.json", "model.safetensors"
REQUIRED_FILES = CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE
INDEX_FILE = f"{WEIGHTS_FILE}.index.json"  # lists the shards of a sharded checkpoint


@dataclass(frozen=True)
class ModelInfo:
    """Metadata of a model with a short name, available before it is downloaded."""

    repository: str
    megabytes: int
    shape: ModelShape


KNOWN_MODELS = {
    "all-MiniLM-L6-v2": ModelInfo(
        "sentence-transformers/all-MiniLM-L6-v2", 91, ModelShape(6, 12, 32, False, 512)
    ),
    "bert-base-uncased": ModelInfo(
        "google-bert/bert-base-uncased", 441, ModelShape(12, 12, 64, False, 512)
    ),
    "distilgpt2": ModelInfo("distilbert/distilgpt2", 354, ModelShape(6, 12, 64, True)),
    "gpt2": ModelInfo("openai-community/gpt2", 549, ModelShape(12, 12, 64, True)),
    "SmolLM2-135M": ModelInfo("HuggingFaceTB/SmolLM2-135M", 271, ModelShape(30, 9, 64, True)),
}


def get_repository_id(name: str) -> str:
    """Return the Hugging Face repository id for a short or full model name."""
    return KNOWN_MODELS[name].repository if name in KNOWN_MODELS else name


def find_model(name: str) -> Path | None:
    """Return the model's directory, or None if it is not downloaded. Uses no network."""
    if directory := _find_local_directory(name):
        return directory
    from huggingface_hub import try_to_load_from_cache

    try:
        config_path = try_to_load_from_cache(get_repository_id(name), CONFIG_FILE)
    except ValueError:
        raise UserInputError(
            f"model must be a directory or a name on Hugging Face (owner/model), not {name!r}"
        ) from None
    if not isinstance(config_path, str) or _list_missing_files(Path(config_path).parent):
        return None
    return Path(config_path).parent


def _find_local_directory(name: str) -> Path | None:
    directory = Path(name).expanduser()
    if not (
        (directory / CONFIG_FILE).is_file() or (directory.is_dir() and name not in KNOWN_MODELS)
    ):
        return None
    if missing_files := _list_missing_files(directory):
        raise UserInputError(f"the model directory {name} lacks {' and '.join(missing_files)}")
    return directory


def _list_missing_files(directory: Path) -> list[str]:
    return [file.name for file in list_model_files(directory) if not file.is_file()]


def list_model_files(directory: Path) -> list[Path]:
    """Return the paths of all files that the model in `directory` needs."""
    optional_files = [directory / INDEX_FILE] if _is_sharded(directory) else []
    optional_files += filter(Path.is_file, [directory / TOKENIZER_CONFIG])
    return [
        directory / CONFIG_FILE,
        directory / TOKENIZER_FILE,
        *optional_files,
        *list_weight_files(directory),
    ]


def _is_sharded(directory: Path) -> bool:
    return (directory / INDEX_FILE).is_file() and not (directory / WEIGHTS_FILE).is_file()


def list_weight_files(directory: Path) -> list[Path]:
    if not _is_sharded(directory):
        return [directory / WEIGHTS_FILE]
    try:
        shards = sorted(
            set(json.loads((directory / INDEX_FILE).read_bytes())["weight_map"].values())
        )
        if shards and all(re.fullmatch(r"[\w.-]+\.safetensors", shard) for shard in shards):
            return [directory / shard for shard in shards]
    except AttributeError, KeyError, TypeError, ValueError:
        pass
    raise UserInputError(
        f"the model's {INDEX_FILE} must name .safetensors files in its own directory"
    )


def fetch_model(name: str, progress: Callable[[float], None] | None = None) -> Path:
    """Return the model's directory, downloading the model if necessary.

    `progress` is called with the downloaded fraction of the weights. If it is None, a terminal
    shows a progress bar.
    """
    if directory := _find_local_directory(name):
        return directory
    repository = get_repository_id(name)
    hub.remove_partial_downloads(repository)
    if directory := find_model(name):
        return directory
    directory = hub.download_file(repository, CONFIG_FILE).parent
    read_config(directory)  # reject an unsupported model before downloading its weights
    hub.download_file(repository, TOKENIZER_FILE, directory.name)
    with contextlib.suppress(hub.RemoteFileNotFoundError):
        hub.download_file(repository, TOKENIZER_CONFIG, directory.name)
    try:
        hub.download_file(repository, WEIGHTS_FILE, directory.name, progress)
    except hub.RemoteFileNotFoundError as weights_error:
        try:
            hub.download_file(repository, INDEX_FILE, directory.name)
        except hub.RemoteFileNotFoundError:
            raise weights_error from None
        _fetch_shards(repository, directory, progress)
    return directory


def _fetch_shards(
    repository: str, directory: Path, progress: Callable[[float], None] | None
) -> None:
    """Download each shard. Progress weights them equally, as all but the last are similar."""
    shards, done_count = list_weight_files(directory), 0

    def report_progress(fraction: float) -> None:
        if progress:
            progress((done_count + fraction) / len(shards))

    for shard in shards:
        hub.download_file(
            repository, shard.name, directory.name, report_progress if progress else None
        )
        report_progress(1.0)
        done_count += 1
