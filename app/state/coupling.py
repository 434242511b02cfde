"""The connections between tabs: the shared temperature, and bridges that transfer data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .context import Context
from .store import Entry
from .tab_state import State


class TemperatureUndefined(Exception):
    """β₀ is undefined at the current settings. The message gives the reason."""


@dataclass(frozen=True)
class TemperatureCoupling[S: State]:
    """The mapping between a tab's temperature setting and the shared ratio g = β/β₀."""

    key: str
    get_reference_beta: Callable[[S, Context], float]  # β₀; may raise TemperatureUndefined
    formula: str  # LaTeX for g in the tab's own symbols, such as "T_c/T"
    reference_description: str  # describes g = 1
    to_beta: Callable[[Any, Any], float] = lambda value, state: value
    from_beta: Callable[[float, Any], Any] = lambda beta, state: beta
    data_keys: Collection[str] = ()  # changing one replaces the data, and resets g to 1

    @property
    def direction_label(self) -> str:
        """The slider's direction. Every setting other than β gets hotter as it grows."""
        return "hot ↔ cold" if self.to_beta is TemperatureCoupling.to_beta else "cold ↔ hot"


@dataclass(frozen=True)
class Bridge[S: State]:
    """A button that passes `pack_payload`'s result to `receives[payload]` of the tab `to`.

    A link to the receiving view holds the sender's settings with `get_link_overrides` applied, and
    the payload is packed again from those. `get_user_entries` names the store entries in the
    payload, which a link cannot hold.
    """

    to: str
    payload: str
    label: str
    kind: Literal["exact", "approximate", "analogy"]
    pack_payload: Callable[[S, Context], Entry]
    is_visible: Callable[[S, Context], bool] | None = None
    get_link_overrides: Callable[[S, Context], Mapping[str, Any]] = lambda state, context: {}
    get_user_entries: Callable[[S, Context], Sequence[str]] = lambda state, context: ()

    @property
    def entry(self) -> str:
        return f"{self.to}/{self.payload}"
