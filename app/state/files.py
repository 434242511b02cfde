"""Writes a file so that a failure leaves the previous version intact."""

import shutil
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Write beside `path`, and rename. A symbolic link and the file's mode are preserved."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".gibbslab-", dir=path.parent) as staging_directory:
        staged = Path(staging_directory) / path.name
        staged.write_bytes(content)
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)
