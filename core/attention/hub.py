"""File downloads from the Hugging Face Hub: progress, error messages and cleanup."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import UserInputError

_MAX_TIMEOUT_SECONDS = 86_400


class RemoteFileNotFoundError(UserInputError):
    """Raised when the repository exists but does not contain the requested file."""


def clamp_timeouts() -> None:
    """Users disable timeouts with huge values, but the Hub client fails on one above 24 days."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)


def download_file(
    repository: str,
    filename: str,
    revision: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Path:
    """Download `filename` and return its cache path. `progress` gets nondecreasing fractions."""
    from huggingface_hub import errors, hf_hub_download

    clamp_timeouts()
    bar_class = create_progress_bar_class(progress) if progress else None
    try:
        return Path(hf_hub_download(repository, filename, revision=revision, tqdm_class=bar_class))
    except errors.GatedRepoError:
        raise UserInputError(
            f"{repository} is gated: accept its terms on its page at Hugging Face, "
            "and then sign in with “hf auth login”"
        ) from None
    except errors.RepositoryNotFoundError:
        raise UserInputError(
            f"{repository} is neither a directory nor a public model on Hugging Face"
        ) from None
    except errors.RemoteEntryNotFoundError:
        raise RemoteFileNotFoundError(f"{repository} lacks {filename}, which is required") from None
    except (errors.HTTPError, errors.XetDownloadError, OSError, RuntimeError) as error:
        raise OSError(f"could not download {repository}: {_describe_error(error)}") from error


def _describe_error(error: Exception) -> str:
    from huggingface_hub import errors

    # The Hub client reports any failure of the first request as a cache miss.
    is_request_failure = isinstance(error, errors.LocalEntryNotFoundError)
    match error.__cause__ if is_request_failure else error:
        case errors.OfflineModeIsEnabled():
            return "offline mode is on; unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download"
        case errors.HfHubHTTPError(response=response) if response.status_code in (401, 403):
            return (
                f"access was refused (error {response.status_code}); this network may block "
                "Hugging Face, or your access token may not allow it"
            )
        case errors.HfHubHTTPError(response=response):
            return f"Hugging Face answered with error {response.status_code}; try again later"
        case errors.FileMetadataError():
            return "something other than Hugging Face answered, such as a network's sign-in page"
        case _ if is_request_failure:
            return "Hugging Face did not answer; check the connection to the internet"
        case errors.HTTPError() | ConnectionError() | TimeoutError():
            return "the connection was lost or timed out before the download finished; try again"
        case _ if os.strerror(errno.ENOSPC) in str(
            error
        ):  # Xet errors have the message but no errno
            return "the disk is full; free some space, or point HF_HOME to another disk"
    return str(error)


def create_progress_bar_class(progress: Callable[[float], None]) -> Any:
    """Return a silent tqdm subclass that passes the downloaded fraction to `progress`."""
    from huggingface_hub.utils.tqdm import tqdm

    class CallbackProgressBar(tqdm):
        """Progress bar for Xet, the Hub's storage, which counts bytes received and written.

        Without `update_transfer`, Xet would create a second bar for the bytes received.
        """

        received_bytes = fraction = 0.0

        def __init__(self, **kwargs: Any) -> None:
            super().__init__(**kwargs | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n
            self._report_progress(self.n)

        def update_transfer(self, n: float) -> None:
            self.received_bytes += n
            self._report_progress(self.received_bytes)

        def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
            pass

        def _report_progress(self, byte_count: float) -> None:
            # Both counts reset to zero when an interrupted download restarts.
            self.fraction = max(
                self.fraction, min(byte_count / self.total, 1.0) if self.total else 0.0
            )
            progress(self.fraction)

    return CallbackProgressBar


def remove_partial_downloads(repository: str) -> None:
    """Delete the partial files of killed downloads, which the Hub client never resumes."""
    from huggingface_hub import constants

    cache_directory, directory_name = (
        Path(constants.HF_HUB_CACHE),
        "--".join(["models", *repository.split("/")]),
    )
    with suppress(OSError):  # an unreadable cache has nothing to delete
        for partial_file in (cache_directory / directory_name / "blobs").glob("*.*.incomplete"):
            _remove_if_unlocked(partial_file, cache_directory / ".locks" / directory_name)


def _remove_if_unlocked(partial_file: Path, lock_directory: Path) -> None:
    """Delete `partial_file` unless a running download holds its lock."""
    from huggingface_hub.utils import WeakFileLock

    etag = partial_file.name.partition(".")[0]
    with suppress(OSError), WeakFileLock(lock_directory / f"{etag}.lock", timeout=0.05):
        partial_file.unlink()
