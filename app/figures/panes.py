"""A pane: one box of a figure, rendered by the script that is registered for its kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..state.actions import Control, EventHandler
from .shading import Shading

_REQUIRED_COLUMNS: dict[str, list[str]] = {
    "pictures": ["image"],
    "words": ["word"],
    "note": ["text"],
    "rows": ["line", "state", "text", "x", "y", "gap", "selected"],
    "table": [],
}


class Pane:
    def __init__(
        self,
        kind: str,
        name: str,
        title: str = "",
        *,
        fit: bool = False,
        aspect: float | None = None,
        square: bool = False,
        lead: bool = False,
        hint: str = "",
        description: str = "",
        **options: Any,
    ) -> None:
        """`fit` sizes the pane to its content, and `square` keeps it square.

        On a phone, `aspect` is the width over the height, and `lead` puts the pane first.
        `hint` is an instruction, which only a live pane displays.
        `description` explains the colours or marks, and is always displayed.
        """
        self.name = name
        self.options = {"kind": kind, "name": name, "title": title, "hint": hint, **options}
        self.options |= {
            "fit": fit,
            "aspect": aspect,
            "square": square,
            "lead": lead,
            "description": description,
        }
        self.handlers: dict[str, EventHandler] = {}
        self.controls: Sequence[Control] = ()
        self.tables = (
            [name] if kind in ("words", "table") else []
        )  # the tables that a CSV file lists
        self.images: dict[str, Shading | None] = {}  # by table, for GIFs
        self.script_tables: set[str] = set()  # tables that the page's scripts read or write

    def get_required_columns(self) -> dict[str, list[str]]:
        """Return the columns that each table of a result must have."""
        kind = self.options["kind"]
        return {self.name: _REQUIRED_COLUMNS[kind]} if kind in _REQUIRED_COLUMNS else {}

    def add_handler(self, event: str, handler: EventHandler | None) -> None:
        if handler:
            self.handlers[event] = handler

    def describe_node(self) -> dict[str, Any]:
        return self.options | {"events": list(self.handlers)}


@dataclass(frozen=True)
class Group:
    direction: str
    children: Sequence[Group | Pane]
    weights: Sequence[float] | None
    stack: bool

    def describe_node(self) -> dict[str, Any]:
        return {
            "direction": self.direction,
            "weights": self.weights or [1] * len(self.children),
            "stack": self.stack,
        }


def list_panes(node: Group | Pane) -> list[Pane]:
    return [node] if isinstance(node, Pane) else [p for c in node.children for p in list_panes(c)]
