"""The contract between a tab and everything that displays it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError

from ..state.actions import ArrayInput, Control, StateUpdate, get_control_name
from ..state.context import Context
from ..state.coupling import Bridge, TemperatureCoupling
from ..state.results import Result
from ..state.tab_state import State
from .builder import FigureBuilder, Node, build_layout
from .panes import Pane


class ControlGroup:
    """Items of `View.controls` with a special placement. Other items are always in the main bar."""

    def __init__(self, *controls: Control[Any]) -> None:
        self.controls = controls


class InDetails(ControlGroup):
    """In the main bar while Details is open, and otherwise under More."""


class OutsideDetails(ControlGroup):
    """In the main bar while Details is closed, and otherwise in their own pane or under More."""


class InMore(ControlGroup):
    """Under More."""


class Inherited(ControlGroup):
    """Other views' settings that act here. They appear under More once they have changed."""


class Implicit(ControlGroup):
    """Settings that act here without a control, such as the position of a handle."""


class ResultMismatchError(Exception):
    """A result does not match its view's figure. This is a bug in the view."""


@dataclass(frozen=True)
class View[S: State]:
    id: str
    title: str
    question: str
    compute_result: Callable[[S, Context], Result | Iterator[Result]]
    build_figure: Callable[[FigureBuilder], Node]
    slider: str  # the setting that still works in an exported file
    controls: Sequence[Control[S] | ControlGroup]
    state: type[S]  # the tab's shared settings and the view's own
    default_panes: Sequence[str] = ()  # displayed without Details, the subject first; () is all
    initial_settings: Mapping[str, Any] = field(default_factory=dict)  # for unpinned settings
    get_sweep_values: Callable[[S, Context], Iterable[Any]] | None = None  # of an export's slider
    bridges: Sequence[Bridge[S]] = ()
    refresh: float | None = None  # seconds between recomputations, for a live simulation
    render_animation_frames: Callable[[S, Context], Iterable[NDArray[np.uint8]]] | None = None
    coupling: TemperatureCoupling[S] | None = None  # overrides the tab's
    private_settings: Sequence[str] = ()  # swapped with `other_<name>` while the view is open

    @property
    def panes(self) -> Mapping[str, Pane]:
        return build_layout(self.build_figure).panes

    def list_controls(self, *placements: type[ControlGroup] | None) -> dict[str, Control[S]]:
        """Return the controls with one of `placements` by name. None selects ungrouped ones."""
        return {
            get_control_name(control): control
            for item in self.controls
            if (type(item) if isinstance(item, ControlGroup) else None) in placements
            for control in (item.controls if isinstance(item, ControlGroup) else [item])
        }

    @cached_property
    def named_controls(self) -> dict[str, Control[S]]:
        """Every control, including those inside the figure. A button's name starts with "do:"."""
        inline = {get_control_name(c): c for pane in self.panes.values() for c in pane.controls}
        listed = self.list_controls(None, InDetails, OutsideDetails, InMore, Inherited)
        promoted = inline.keys() & self.list_controls(OutsideDetails)
        return {name: c for name, c in listed.items() if name not in promoted} | inline

    @cached_property
    def inherited_settings(self) -> frozenset[str]:
        return frozenset(self.list_controls(Inherited))

    @cached_property
    def setting_names(self) -> frozenset[str]:
        """Every setting that can act on this view."""
        names = [*self.named_controls, *self.list_controls(Implicit)]
        return frozenset(name for name in names if not name.startswith("do:"))

    def get_main_controls(self, has_details: bool) -> tuple[str, ...]:
        return tuple(self.list_controls(None, InDetails if has_details else OutsideDetails))

    @cached_property
    def required_columns(self) -> dict[str, set[str]]:
        """The columns of each table that a result may hold."""
        tables: dict[str, set[str]] = {}
        for pane in self.panes.values():
            for name, columns in pane.get_required_columns().items():
                tables.setdefault(name, set()).update(columns)
        return {name: set() for pane in self.panes.values() for name in pane.script_tables} | tables

    def validate_result(self, result: Result) -> None:
        """Raise ResultMismatchError for a name or shape that would silently render nothing."""
        overrides = result.axes, result.titles, result.hidden, result.hints
        names = {
            n.partition(".")[0] for part in (*overrides, result.pane_descriptions) for n in part
        }
        problems = [f"the figure has no pane {name!r}" for name in names - self.panes.keys()]
        for name, table in result.tables.items():
            if name not in self.required_columns:
                problems.append(f"no pane displays the table {name!r}")
            elif len({len(column) for column in table.values()}) > 1:
                problems.append(f"the columns of the table {name!r} differ in length")
            elif table and (missing := self.required_columns[name] - table.keys()):
                problems.append(f"the table {name!r} lacks the columns {sorted(missing)}")
        if problems:
            raise ResultMismatchError(f"view {self.id!r}: {'; '.join(problems)}")

    def iter_results(self, state: S, context: Context) -> Iterator[Result]:
        output = self.compute_result(state, context)
        for result in [output] if isinstance(output, Result) else output:
            self.validate_result(result)
            yield result

    def compute_final_result(self, state: S, context: Context) -> Result:
        for result in self.iter_results(state, context):
            last_result = result
        return last_result


@dataclass(frozen=True)
class Tab:
    id: str
    title: str
    shared_state: type[State]  # the settings that belong to no single view
    views: Sequence[View]
    coupling: TemperatureCoupling
    warm_up: Callable[[], object] = lambda: None
    receives: Mapping[str, Callable[[Any, Context], StateUpdate]] = field(default_factory=dict)
    arrays: Sequence[ArrayInput[Any]] = ()
    size_keys: Sequence[str] = ()  # the settings that its memory use grows with
    group: str = ""  # the id that it shares with other tabs in links and in the header

    @property
    def public_id(self) -> str:
        return self.group or self.id

    @cached_property
    def state(self) -> type[State]:
        """The class with the shared settings, followed by those of each view."""
        classes = list(dict.fromkeys([self.shared_state, *(view.state for view in self.views)]))
        leaves = [c for c in classes if not any(issubclass(o, c) for o in classes if o is not c)]
        return type(f"{self.id.title()}Settings", tuple(reversed(leaves)), {})

    @cached_property
    def default_state(self) -> State:
        return self.state()

    @cached_property
    def temperature_keys(self) -> set[str]:
        return self._add_private_keys({(view.coupling or self.coupling).key for view in self.views})

    @cached_property
    def initial_setting_keys(self) -> set[str]:
        return self._add_private_keys({key for view in self.views for key in view.initial_settings})

    def _add_private_keys(self, keys: set[str]) -> set[str]:
        return keys | {f"other_{k}" for v in self.views for k in v.private_settings if k in keys}

    def get_view(self, view_id: Any) -> View:
        for view in self.views:
            if view.id == view_id:
                return view
        names = ", ".join(view.id for view in self.views)
        raise UserInputError(f"view must be one of {names} in tab {self.id}, not {view_id!r}")
