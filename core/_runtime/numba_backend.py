"""Native kernel backend: numba compilation for the host CPU, with an on-disk cache."""

import ast
import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile


@functools.cache
def _find_imported_files(source: Path) -> set[Path]:
    """Return the files that `source` imports with relative imports."""
    files = set()
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = source.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                candidates = [module / alias.name, module, module / "__init__"]
                files.add(next(filter(Path.exists, (p.with_suffix(".py") for p in candidates))))
    return files


@functools.cache
def _hash_sources(source: Path) -> bytes:
    """Hash `source` and every file that it imports, directly or transitively."""
    files = [source]
    for file in files:
        files += sorted(_find_imported_files(file).difference(files))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _DependencyAwareCache(FunctionCache):
    """A cache that also tracks imported helpers and constants; numba tracks only one file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_hash = _hash_sources(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, source_hash
        )

    def _guard_against_spurious_io_errors(self) -> Any:
        return suppress(OSError)  # a full disk only causes recompilation in the next run


def create_kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Wrap `function` as a numba kernel that releases the GIL and is cached on disk if possible."""
    # Kernels do not allocate, so numba's reference counting is disabled: it would add two atomic
    # operations to each helper call in the innermost loop.
    no_refcount: dict[str, Any] = {"_nrt": False}
    dispatcher: Any = njit(nogil=True, **no_refcount, **options)(function)
    if not options.get("forceinline"):
        with suppress(RuntimeError):  # numba found no writable cache directory
            dispatcher._cache = _DependencyAwareCache(function)
    return dispatcher
