"""Keeps the browser's copy of the store up to date, and tracks the losses that Undo can revert."""

from collections.abc import Mapping
from typing import Any

from gibbslab.core.errors import UserInputError

from ..state.store import Arrays, Store, deserialize_entry, serialize_entry
from .protocol import Loss, Reply, RevertLoss

_MAX_RETAINED_LOSSES = 20


class StoreSync:
    """The browser retains the entries that it deletes, so Undo costs the server no memory.

    If `uses_browser_storage` is false, no entry is sent and the old entries are retained here.
    """

    def __init__(self, store: Store, uses_browser_storage: bool) -> None:
        self._store, self._uses_browser_storage = store, uses_browser_storage
        self._synced = dict(store)  # as of the last reply
        self._loss: Loss | None = None
        self._retained: dict[int, tuple[dict[str, Arrays], list[dict[str, Any]]]] = {}

    def restore_entry(self, name: str, blob: str) -> None:
        entry = deserialize_entry(blob)
        self._store.rejected_names.discard(name)
        try:
            self._store.update({name: entry})
        except UserInputError:
            self._store.rejected_names.add(name)
            raise
        self._synced[name] = self._store[name]

    def record_loss(self, text: str, undo_message: Mapping[str, Any]) -> None:
        """Losses in one reply share a notice, whose Undo reverts them all."""
        earlier = self._loss or Loss(text="", undo=[])
        text = f"{earlier['text']} {text}".lstrip()
        self._loss = Loss(text=text, undo=[{**undo_message}, *earlier["undo"]])

    def revert_entries(self, loss_id: int) -> list[dict[str, Any]]:
        """Restore a retained loss's entries, and return the messages that revert its settings."""
        entries, messages = self._retained.pop(loss_id, ({}, []))
        replaces_entries = not entries.keys().isdisjoint(self._store)
        self._store.update(entries)
        return [message | {"replaces_entries": replaces_entries} for message in messages]

    def collect_changes(self) -> Reply:
        """Return the entries that changed since the last call, and the loss if there is one."""
        previous, current, loss = self._synced, dict(self._store), self._loss
        entries: dict[str, str | None] = {}
        if self._uses_browser_storage:
            entries = dict.fromkeys(previous.keys() - current.keys())
            entries |= {
                n: serialize_entry(e) for n, e in current.items() if previous.get(n) is not e
            }
        elif loss:
            loss_id = max(self._retained, default=0) + 1
            replaced = {name: old for name, old in previous.items() if current.get(name) is not old}
            self._retained[loss_id] = replaced, loss["undo"]
            self._retained.pop(loss_id - _MAX_RETAINED_LOSSES, None)
            loss = Loss(text=loss["text"], undo=[{"type": RevertLoss.tag, "id": loss_id}])
        changes = Reply(entries=entries, erasedPrefixes=self._store.erased_prefixes, loss=loss)
        self._synced, self._store.erased_prefixes, self._loss = current, [], None
        return changes
