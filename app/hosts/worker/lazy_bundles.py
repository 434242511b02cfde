"""Downloads a bundle of rarely used modules or data when it is first needed."""

import json
import sys
from collections.abc import Sequence
from compression import zstd
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from typing import Any

from pyodide.ffi import JsException, to_js

from gibbslab.assets import ASSETS, PRE_READ_HOOKS
from gibbslab.core.errors import UserInputError

_MODULE_SUFFIXES = ("/__init__.pyc", ".pyc", EXTENSION_SUFFIXES[0])
_UNREACHABLE = "A part of the lab could not be fetched. Check your connection, and try again."


class LazyBundleFinder:
    """The last finder on `sys.meta_path`, consulted for any module that is not installed yet."""

    def __init__(self, browser: Any) -> None:
        self._browser = browser
        bundles = json.loads((ASSETS / "later.json").read_bytes())
        self._bundle_by_path = {path: bundle for bundle, paths in bundles.items() for path in paths}
        sys.meta_path.append(self)
        PRE_READ_HOOKS.append(lambda name: self._fetch_bundle(str(ASSETS / name)))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        stem = name.rpartition(".")[2]
        for file in [
            f"{directory}/{stem}{suffix}"
            for directory in path or sys.path
            for suffix in _MODULE_SUFFIXES
        ]:
            if file in self._bundle_by_path:
                self._fetch_bundle(file)
                return PathFinder.find_spec(name, path)
        return None

    def _fetch_bundle(self, file: str) -> None:
        if bundle := self._bundle_by_path.get(file):
            try:
                compressed = self._browser.fetchFileSync(bundle).to_bytes()
            except JsException as error:
                is_invalid = error.name == "InvalidFileError"
                message = f"A part of the lab is unavailable: {error.message}."
                raise UserInputError(message if is_invalid else _UNREACHABLE) from None
            self._browser.unpack(to_js(zstd.decompress(compressed)))
            self._bundle_by_path = {
                path: other for path, other in self._bundle_by_path.items() if other != bundle
            }
            sys.path_importer_cache.clear()  # it caches directory listings
