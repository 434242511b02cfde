"""User actions in a view, and the state updates that they produce."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .context import Context
from .store import Entry
from .tab_state import State


@dataclass(frozen=True)
class StateUpdate:
    """The effect of a button, an upload or a pointer event. In `store`, None deletes an entry."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    store: Mapping[str, Entry | None] = field(default_factory=dict)
    notices: Sequence[str] = ()
    view: str | None = None
    has_new_data: bool = False  # the linked temperature is reset to g = 1
    erased_prefixes: Sequence[str] = ()  # erased in all of the browser's tabs
    loss_message: str = ""  # describes removed or replaced work; its notice has Undo
    file: tuple[str, bytes] | None = None  # the name and content of a download


@dataclass(frozen=True)
class PointerEvent:
    """A tap, drag or stroke. `index` identifies the handle, picture, word or row under it.

    `key` identifies a picture to remove, because its index may change while the event is in flight.
    """

    x: float = 0.0
    y: float = 0.0
    index: int = 0
    key: str = ""
    path: Sequence[tuple[float, float]] = ()


type EventHandler[S: State] = Callable[[S, Context, PointerEvent], StateUpdate]


@dataclass(frozen=True)
class Action[S: State]:
    """A button. If `is_enabled` is false it is greyed out, so that the layout does not shift."""

    id: str
    label: str | Callable[[S, Context], str]
    run: Callable[[S, Context], StateUpdate]
    is_visible: Callable[[S, Context], bool] | None = None
    is_enabled: Callable[[S, Context], bool] = lambda state, context: True
    is_single_use: bool = False  # a press replaces the button, so a double click counts once


def create_preset_action(
    action_id: str, label: str, settings: Mapping[str, Any] | Callable[[Any], Any]
) -> Action:
    """Return a button that applies `settings`, or `settings(state)` if that is callable."""

    def get_settings(state: State) -> Mapping[str, Any]:
        return settings(state) if callable(settings) else settings

    return Action(
        action_id,
        label,
        lambda state, context: StateUpdate(get_settings(state)),
        is_enabled=lambda state, context: not state.has_values(get_settings(state)),
    )


@dataclass(frozen=True)
class Upload[S: State]:
    """A file button, which also receives the files that are dropped on the view.

    `decode` may run concurrently for several files. `load` gets each name and decoded value.
    """

    id: str
    label: str
    decode: Callable[[bytes], Any]
    estimate_memory: Callable[[bytes], int]  # the bytes that `decode` needs; must be cheap
    load: Callable[[S, Context, str, Any], StateUpdate]
    accept: str = ""
    multiple: bool = False


@dataclass(frozen=True)
class ArrayInput[S: State]:
    """The array keywords of `gibbslab.show` for a tab. `load` gets those that were passed."""

    names: Sequence[str]
    key: str  # the setting that selects the arrays
    load: Callable[[S, Context, Mapping[str, Any]], StateUpdate]
    # Whether a keyword in `names` has a value of the setting with that name, and not data.
    is_setting: Callable[[str, Any], bool] = lambda name, value: False


type Control[S: State] = str | Action[S] | Upload[S]


def get_control_name(control: Control[Any]) -> str:
    return control if isinstance(control, str) else f"do:{control.id}"
