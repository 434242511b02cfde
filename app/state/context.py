"""The resources that a view's callbacks may use besides its state."""

import copy
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gibbslab.core._runtime.threads import yield_control

from .jobs import Job
from .limits import Limits
from .store import Quota, Store


@dataclass(frozen=True)
class HostCapabilities:
    """The limits and capabilities of the process that computes a view."""

    limits: Limits = field(default_factory=Limits)
    is_interactive: bool = False  # False in an export or a check, where nothing is live
    is_loopback: bool = False  # True if only this machine can connect; permits model downloads


@dataclass
class Cache:
    """Values derived from one visitor's data. It may be cleared at any time."""

    entries: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def get_or_compute[T](self, name: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached until `name` is requested with another `key`."""
        entry = self.entries.pop(name, None)
        if entry is None or entry[0] != key:
            del entry  # so that the old value and the new are not held at once
            entry = key, compute()
        self.entries[name] = entry
        return entry[1]

    def resume_job[T](
        self, name: str, key: Hashable, start: Callable[[], Iterator[T]]
    ) -> Iterator[T]:
        """Yield the latest value of the cached generator `start()`, and then its later values."""
        return iter(self.get_or_compute(name, key, lambda: Job(start)))

    def clear(self) -> None:
        self.entries = {}


@dataclass
class Progress:
    latest: tuple[str, float | None] | None = None

    def report_status(self, message: str, fraction: float | None = None) -> None:
        """Set the status message, which the page displays if no result arrives soon."""
        self.latest = message, fraction
        yield_control()


@dataclass
class DisplayedLattice:
    simulation_id: str | None = None  # the simulation that runs in the page
    frame: bytes = b""  # in an export, the frame that was displayed


class Context:
    def __init__(self, host: HostCapabilities | None = None, store: Store | None = None) -> None:
        self.host = host or HostCapabilities()
        self.store = Store(Quota(self.host.limits)) if store is None else store
        self.cache, self.progress, self.lattice = Cache(), Progress(), DisplayedLattice()
        self.panes: Collection[str] | None = None  # the displayed panes; None means all

    def is_pane_visible(self, *panes: str) -> bool:
        """Return whether any of `panes` is displayed. Work for hidden panes can be skipped."""
        return self.panes is None or any(pane in self.panes for pane in panes)

    def with_panes(self, panes: Collection[str]) -> Context:
        """Return a context with the same store and cache that displays only `panes`."""
        other = copy.copy(self)
        other.panes = panes
        return other

    def copy_for_export(self) -> Context:
        """Return a non-interactive context with copies of the store and the cache."""
        other = Context(HostCapabilities(self.host.limits), self.store.copy())
        other.cache = Cache(dict(self.cache.entries))
        return other
