"""One visitor's settings in every tab, as an immutable value. `transitions.py` changes it."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gibbslab.core.errors import UserInputError

from ..figures.builder import FigureBuilder, FigureLayout, Node, build_layout
from ..figures.view import Tab, View
from ..state.context import Context
from ..state.coupling import TemperatureCoupling, TemperatureUndefined
from ..state.results import Result
from ..state.tab_state import State
from ..tabs import TABS
from .figure_selection import ALL_PANES, FigureSelection

SettingId = tuple[str, str]  # a tab's id and a setting's name


def clamp_beta_ratio(g: float) -> float:
    """Return the ratio that other tabs get. Outside these bounds their views are degenerate."""
    return min(max(g, 0.01), 100.0)


@dataclass(frozen=True)
class AppState:
    """The open view, every tab's settings, and the shared ratio g = β/β₀.

    A linked temperature takes g once, when its view opens, and then stays until g changes.
    No mapping in it is ever mutated. `context` is a reference to the visitor's store and cache.
    """

    context: Context
    tab: Tab = TABS["lattice"]  # the tab of a link that names none
    tabs: Mapping[str, Tab] = field(default_factory=TABS.copy)  # a figure may add its own
    views: Mapping[str, View] = field(  # the most recently closed is last
        default_factory=lambda: {name: tab.views[0] for name, tab in reversed(TABS.items())}
    )
    states: Mapping[str, State] = field(default_factory=dict)  # of the tabs that have been used
    selection: FigureSelection = field(default_factory=FigureSelection)  # of the open view
    detailed_tabs: frozenset[str] = frozenset()  # closed tabs that were left with Details open
    pinned: frozenset[SettingId] = frozenset()  # set or displayed; `initial_settings` skips these
    # Values that other settings currently exclude. Each is restored as soon as it is allowed.
    displaced: Mapping[SettingId, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    g: float = 1.0
    g_source: str = ""  # the view, link or lesson that last changed g
    unlinked_tabs: frozenset[str] = frozenset()
    # The temperatures that have taken this g. True if one has diverged since, as β₀ changed.
    synced: Mapping[SettingId, bool] = field(default_factory=dict)
    pending_resets: frozenset[SettingId] = frozenset()  # temperatures whose data is new
    sync_reason: str = ""  # why the open temperature changed, if the visitor did not change it
    is_sync_deferred: bool = False

    @property
    def view(self) -> View:
        return self.views[self.tab.id]

    @property
    def view_label(self) -> str:
        return f"{self.tab.title}: {self.view.title}"

    @property
    def state(self) -> State:
        """The open tab's settings."""
        return self.states.get(self.tab.id) or self.tab.default_state

    @property
    def coupling(self) -> TemperatureCoupling:
        return self.view.coupling or self.tab.coupling

    @property
    def temperature_id(self) -> SettingId:
        return self.tab.id, self.coupling.key

    @property
    def is_linked(self) -> bool:
        return self.tab.id not in self.unlinked_tabs

    def with_state(self, state: State) -> AppState:
        """Return a copy with the open tab's settings replaced, without constraining them."""
        return replace(self, states={**self.states, self.tab.id: state})

    def with_notices(self, *notices: str) -> AppState:
        return replace(self, notices=self.notices + notices) if notices else self

    def with_all_panes(self) -> AppState:
        """Return the state of a file, which displays every pane unless some were selected."""
        selection = replace(self.selection, panes=self.selection.panes or ALL_PANES)
        return replace(self, selection=selection)

    def copy_for_export(self) -> AppState:
        """Return a copy with a non-interactive context and its own store."""
        return replace(self, context=self.context.copy_for_export(), notices=())

    def get_requested_state(self) -> State:
        """Return the open tab's settings with the displaced values restored."""
        tab_id = self.tab.id
        return self.state.replace(**{k: v for (t, k), v in self.displaced.items() if t == tab_id})

    def get_beta_ratio(self) -> float:
        """Return g at the open temperature. Raises TemperatureUndefined."""
        reference = self._get_reference_beta()  # first, because `to_beta` assumes that it exists
        return self.coupling.to_beta(getattr(self.state, self.coupling.key), self.state) / reference

    def get_temperature_at(self, g: float) -> Any:
        """Return the open temperature's legal value for `g`. Raises TemperatureUndefined."""
        value = self.coupling.from_beta(g * self._get_reference_beta(), self.state)
        if isinstance(value, float) and g != 1:
            value = float(f"{value:.6g}")  # keeps links short
        parameter = self.state.get_parameter(self.coupling.key)
        return parameter.constrain_value(value, self.state, self.context)

    def get_shared_ratio(self) -> float | None:
        """Return the g that the open temperature implies for other tabs, or None if unlinked."""
        with contextlib.suppress(TemperatureUndefined):
            if self.is_linked and not math.isnan(g := self.get_beta_ratio()):
                return clamp_beta_ratio(g)
        return None

    def _get_reference_beta(self) -> float:
        # A failure must not block the transition that would fix it. The view's result reports it.
        try:
            return self.coupling.get_reference_beta(self.state, self.context)
        except (UserInputError, MemoryError) as error:
            raise TemperatureUndefined(str(error)) from None

    def get_layout(self, theme: str = "light") -> FigureLayout:
        panes = self.selection.get_visible_panes(self.view)
        return build_layout(self.view.build_figure, theme).select_panes(panes)

    def iter_results(self) -> Iterator[Result]:
        """Yield the open view's results, without the tables of hidden panes."""
        view, panes = self.view, self.selection.get_visible_panes(self.view)
        unused = _find_unused_tables(view.build_figure, panes)
        for result in view.iter_results(self.state, self.context.with_panes(panes)):
            tables = {name: table for name, table in result.tables.items() if name not in unused}
            notices = result.notices
            if self.selection.panes and set(panes) <= set(result.hidden):
                notices = [*notices, "This figure’s panes have nothing to show at these settings."]
            yield replace(result, tables=tables, notices=notices)


@functools.lru_cache(1024)
def _find_unused_tables(
    build_figure: Callable[[FigureBuilder], Node], visible_panes: tuple[str, ...]
) -> set[str]:
    panes = build_layout(build_figure).panes
    used = {table for name in visible_panes for table in panes[name].get_required_columns()}
    used |= {table for pane in panes.values() for table in pane.script_tables}
    return {table for pane in panes.values() for table in pane.get_required_columns()} - used
