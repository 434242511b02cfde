"""The visitor's data: named entries of arrays, separate from the state and never shared."""

import base64
import bisect
import io
import secrets
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError

from .limits import Limits

Entry = Mapping[str, Any]  # each value becomes an array of numbers or text
Arrays = dict[str, NDArray[Any]]
_GUARANTEED_BYTES = 1_000_000  # so that others' uploads never stop a visitor from drawing


@dataclass
class Quota:
    limits: Limits
    get_total_size: Callable[[], int] = lambda: 0  # the bytes of all visitors together

    def validate_size(self, old_size: int, new_size: int) -> None:
        """Raise UserInputError if growing from `old_size` to `new_size` bytes exceeds a limit."""
        if new_size > self.limits.data_mb * 1e6:
            raise UserInputError(
                f"this server keeps at most {self.limits.data_mb} MB of data for each visitor; "
                "remove something first"
            )
        if new_size <= max(old_size, _GUARANTEED_BYTES):
            return
        if self.get_total_size() + new_size - old_size > self.limits.all_data_mb * 1e6:
            raise UserInputError(
                "this server holds all the visitors' data that it can just now, so try again "
                "later; what your browser kept is safe, and returns at a reload once there is room"
            )


class Store(Mapping[str, Arrays]):
    """A mapping of entries, ordered by name."""

    def __init__(self, quota: Quota) -> None:
        self.quota = quota
        self.size = 0  # bytes
        self.rejected_names: set[str] = set()  # in the browser, but over the quota here
        self.erased_prefixes: list[str] = []  # not yet sent to the browser
        self._entries: dict[str, Arrays] = {}
        self._names: list[str] = []  # sorted
        self._versions: dict[str, int] = {}
        self._objects: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Arrays:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._entries)

    def list_names(self, prefix: str) -> list[str]:
        start, end = (
            bisect.bisect_left(self._names, bound) for bound in (prefix, prefix + "\U0010ffff")
        )
        return self._names[start:end]

    def add_object(self, value: Any) -> dict[str, str]:
        """Hold a program's object, which is never serialized, and return an entry for it."""
        object_id = secrets.token_hex(8)  # entries that refer to different objects must differ
        self._objects[object_id] = value
        return {"object": object_id}

    def get_object(self, name: str) -> Any:
        """Return the object that the entry `name` refers to, or None."""
        return self._objects.get(str(self._entries.get(name, {}).get("object")))

    def get_version(self, prefix: str) -> int:
        """Return a cache key that increases whenever an entry under `prefix` changes."""
        return sum(count for name, count in self._versions.items() if name.startswith(prefix))

    def update(self, changes: Mapping[str, Entry | None]) -> None:
        """Add, replace or delete entries atomically. Nothing changes if the quota is exceeded."""
        if not changes:
            return
        new_entries = {
            name: {field: np.array(value) for field, value in entry.items()}
            for name, entry in changes.items()
            if entry is not None
        }
        size = self.size + sum(map(_measure_entry, new_entries.values()))
        size -= sum(
            _measure_entry(self._entries[name]) for name in changes if name in self._entries
        )
        self.quota.validate_size(self.size, size)
        if not self.rejected_names.isdisjoint(new_entries):
            raise UserInputError(
                "this would replace data that your browser kept and the server had no room for; "
                "reload the page to bring that back first"
            )
        for name in changes:
            self._entries.pop(name, None)
            self._versions[name] = self._versions.get(name, 0) + 1
        self._entries |= new_entries
        self._names = sorted(self._entries)
        self.size = size

    def erase_prefixes(self, prefixes: Sequence[str]) -> None:
        """Delete every entry under `prefixes`, including those that only the browser has."""
        if prefixes:
            self.update(
                dict.fromkeys(name for prefix in prefixes for name in self.list_names(prefix))
            )
            self.rejected_names = {
                name for name in self.rejected_names if not name.startswith(tuple(prefixes))
            }
            self.erased_prefixes += prefixes

    def copy(self) -> Store:
        other = Store(Quota(self.quota.limits))
        other._entries, other._versions = dict(self._entries), dict(self._versions)
        other._names, other.size, other._objects = self._names, self.size, self._objects
        return other


def _measure_entry(entry: Arrays) -> int:
    return 1000 + sum(array.nbytes + 200 for array in entry.values())  # empty ones count too


def serialize_entry(entry: Arrays) -> str:
    """Return `entry` in the browser's storage format: NumPy's .npz, in base64."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # np.savez reserves the field name "file"
        for name, array in entry.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def deserialize_entry(text: str) -> Arrays:
    try:
        blob = base64.b64decode(text)
        with zipfile.ZipFile(io.BytesIO(blob)) as archive:
            if sum(item.file_size for item in archive.infolist()) > len(blob):
                raise UserInputError("compressed")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
    except ValueError, MemoryError, EOFError, zipfile.BadZipFile:
        raise UserInputError("some data that this browser kept is damaged") from None
