"""Removes from an export all data that its figure does not draw."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..figures.panes import Pane
from ..state.parameters import Text
from ..state.results import Result, Table
from ..tabs import TABS
from . import url_codec
from .app_state import AppState


@dataclass(frozen=True)
class Disclosure:
    """The parts of `app_state` and of its result `source` that a file may contain."""

    app_state: AppState
    source: Result

    @cached_property
    def result(self) -> Result:
        """`source` restricted to the visible panes and to the columns that they draw."""
        numbers = {
            name: value
            for name, value in self.source.numbers.items()
            if not isinstance(value, str) or self._is_drawn(value) or not self._has_user_data
        }
        return replace(self._visible_result, numbers=numbers)

    @cached_property
    def undrawn_text_keys(self) -> set[str]:
        state = self.app_state.state
        keys = (name for name, key in state.get_parameters().items() if isinstance(key, Text))
        return {name for name in keys if not self._is_drawn(getattr(state, name))}

    @property
    def settings(self) -> dict[str, Any]:
        return self.app_state.state.to_dict() | dict.fromkeys(self.undrawn_text_keys, "")

    @property
    def link(self) -> str:
        """The figure's link, or "" if it cannot be reproduced without undrawn text."""
        app_state = self.app_state.with_state(self.app_state.state.replace(**self.settings))
        link = url_codec.serialize_url(app_state, all_tabs=False)
        needs_text = self.undrawn_text_keys & app_state.view.setting_names
        return "" if needs_text or not all(map(self._is_drawn, _get_bridged_texts(link))) else link

    @cached_property
    def _has_user_data(self) -> bool:
        return bool(self.app_state.context.store or self.undrawn_text_keys)

    @cached_property
    def _visible_result(self) -> Result:
        source, selected = self.source, self.app_state.get_layout().panes
        panes = {name: pane for name, pane in selected.items() if name not in source.hidden}
        scripted = {
            table for pane in self.app_state.view.panes.values() for table in pane.script_tables
        }
        tables: dict[str, Table] = {n: t for n, t in source.tables.items() if n in scripted}
        for pane in panes.values():
            for name in pane.get_required_columns().keys() & source.tables.keys():
                drawn = self._select_drawn_cells(pane, name, source.tables[name])
                tables[name] = {**tables.get(name, {}), **drawn}

        def select_visible[T](by_pane: Mapping[str, T]) -> dict[str, T]:
            return {key: item for key, item in by_pane.items() if key.partition(".")[0] in panes}

        return replace(
            source,
            tables={name: tables[name] for name in source.tables if name in tables},
            axes=select_visible(source.axes),
            titles=select_visible(source.titles),
            hints=select_visible(source.hints),
            pane_descriptions=select_visible(source.pane_descriptions),
        )

    def _select_drawn_cells(self, pane: Pane, name: str, table: Table) -> Table:
        match pane.options["kind"]:
            case "plot":
                return {
                    key: table[key] for key in pane.get_required_columns()[name] if key in table
                }
            case "pictures" if (
                self.app_state.context.store
            ):  # tooltips would be the user's file names
                return {key: table[key] for key in table if key not in ("name", "key")}
            case "rows":  # a raw line has columns that are not plotted
                rows = [index for index, state in enumerate(table["state"]) if state != "other"]
                parsed = {key: [column[index] for index in rows] for key, column in table.items()}
                return parsed | {"text": [""] * len(rows)}
        return table

    @cached_property
    def _drawn_text(self) -> str:
        result = self._visible_result
        summary = [self.app_state.selection.caption or result.summary, *result.notices]
        labels = [label for axis in result.axes.values() for label in (axis.ticks or {}).values()]
        cells = [
            cell
            for table in result.tables.values()
            for column in table.values()
            if len(column) and isinstance(column[0], str)
            for cell in column
        ]
        text = " ".join([*summary, *result.titles.values(), *labels, *cells])
        return "".join(_split_words(text))  # a word may be drawn as several tokens

    def _is_drawn(self, text: str) -> bool:
        return all(word in self._drawn_text for word in set(_split_words(text)))


def _split_words(text: str) -> list[str]:
    """Without case or accents, which some tokenizers remove."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in decomposed if not unicodedata.combining(c)))


def _get_bridged_texts(link: str) -> Iterator[str]:
    """The typed text in the `via` key of `link`, and recursively in that link's own."""
    if origin := url_codec.parse_pairs(link).get("via"):
        pairs = url_codec.parse_pairs(origin)
        schema = TABS[pairs["tab"]].state.get_parameters()
        yield from (text for name, text in pairs.items() if isinstance(schema.get(name), Text))
        yield from _get_bridged_texts(origin)
