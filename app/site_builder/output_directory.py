"""Writes a site into a directory that may also hold its author's files."""

import contextlib
import hashlib
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from gibbslab.core.errors import UserInputError

FILES = "gibbslab-files"
_MANIFEST = "gibbslab-files.json"  # the last build's files, with their hashes
_STAGING_PREFIX = ".gibbslab-staging-"


def _hash_file(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@contextlib.contextmanager
def stage_site(target: Path) -> Iterator[OutputDirectory]:
    """Stage inside `target`: a rename within one file system needs no free space."""
    if target.exists() and not target.is_dir():
        raise UserInputError(f"{target} is a file, and the site needs a directory")
    created = [path for path in (target, *target.parents) if not path.exists()]
    target.mkdir(parents=True, exist_ok=True)
    for abandoned in target.glob(f"{_STAGING_PREFIX}*"):  # left by a build that was killed
        shutil.rmtree(abandoned)
    try:
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=target) as staging:
            yield OutputDirectory(target, Path(staging))
    except BaseException:
        with contextlib.suppress(OSError):
            for path in created:
                path.rmdir()
        raise


class OutputDirectory:
    """Files are staged first, so that a failed build leaves the previous site intact."""

    def __init__(self, target: Path, staging: Path) -> None:
        self._target, self._staging = target, staging
        self._written: dict[str, str] = {}
        self._previous_hashes = self._read_manifest()
        (staging / FILES).mkdir()

    def add_hashed_file(self, name: str, content: bytes | str) -> str:
        """Add a file whose name includes its hash, so that it can be cached indefinitely.

        The name ends in a CRC-32, which assets/web/site/files.js verifies.
        """
        content = content.encode() if isinstance(content, str) else content
        path = PurePosixPath(name)
        digest = f"{hashlib.sha256(content).hexdigest()[:4]}{zlib.crc32(content):08x}"
        name = f"{path.stem}.{digest}{path.suffix}"
        self.write_file(f"{FILES}/{name}", content)
        return name

    def get_file_size(self, name: str) -> int:
        return (self._staging / FILES / name).stat().st_size

    def write_file(self, name: str, content: bytes | str) -> None:
        self.validate_overwrite(name)
        file = self._staging / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        self._written[name] = _hash_file(file)

    def validate_overwrite(self, name: str) -> None:
        file = self._target / name
        if file.exists() and not name.startswith(f"{FILES}/") and not self._is_generated(name):
            raise UserInputError(
                f"{file} was not written by this command, or has been changed since. "
                "Move it away, or give the site a directory of its own"
            )

    def commit_files(self) -> int:
        """Move the staged files, delete the previous build's others, and return the total bytes."""
        (self._target / FILES).mkdir(exist_ok=True)
        old = {
            name: _hash_file(self._target / name)
            for name in self._previous_hashes
            if self._is_generated(name)
        }
        # The pending list accepts both versions, so that an interrupted build can be rerun.
        manifests = {"pending": {"replacing": old}, "final": {}}
        for name, extra in manifests.items():
            manifest = json.dumps({"gibbslab": self._written} | extra, indent=0, sort_keys=True)
            (self._staging / name).write_text(manifest)
        (self._staging / "pending").replace(self._target / _MANIFEST)
        for name in sorted(self._written, key=lambda name: not name.startswith(f"{FILES}/")):
            (self._staging / name).replace(self._target / name)  # pages last: they name the rest
        for name in old.keys() - self._written.keys():
            (self._target / name).unlink()
        (self._staging / "final").replace(self._target / _MANIFEST)
        return sum((self._target / name).stat().st_size for name in self._written)

    def _is_generated(self, name: str) -> bool:
        file = self._target / name
        is_inside = file.resolve().is_relative_to(self._target.resolve())
        return (
            is_inside and file.is_file() and _hash_file(file) in self._previous_hashes.get(name, ())
        )

    def _read_manifest(self) -> dict[str, set[str]]:
        file = self._target / _MANIFEST
        try:
            manifest = json.loads(file.read_bytes())
            new, old = dict(manifest["gibbslab"]), dict(manifest.get("replacing", {}))
            return {name: {new.get(name, ""), old.get(name, "")} for name in new | old}
        except FileNotFoundError:
            return {}
        except ValueError, TypeError, KeyError:
            raise UserInputError(f"{file} was not written by this command. Move it away") from None
