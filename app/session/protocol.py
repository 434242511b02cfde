"""The page protocol: the typed messages that a page sends, and the replies that it gets.

`assets/web/transport/protocol.js` has the same types for the browser.
"""

import functools
import reprlib
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Literal, TypedDict, Union, get_args, get_origin, get_type_hints

from gibbslab.core.errors import UserInputError

MESSAGE_CLASSES: dict[str, type[Message]] = {}


@dataclass(frozen=True, kw_only=True)
class Message:
    """A JSON object whose field `type` is the `tag` of a subclass."""

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str = "") -> None:
        if tag:
            cls.tag, MESSAGE_CLASSES[tag] = tag, cls


@dataclass(frozen=True, kw_only=True)
class ViewMessage(Message):
    """Input to the open view. It is dropped if `origin`, "tab/view", is no longer open."""

    origin: str | None = None


@dataclass(frozen=True)
class OpenLink(Message, tag="link"):
    link: str
    scope: Literal["all", "tab", "scene"] = "all"
    tabs: list[str] | None = None  # the only other tabs whose settings it may replace


@dataclass(frozen=True)
class OpenView(Message, tag="open"):
    tab: str
    view: str | None = None


@dataclass(frozen=True)
class SetTheme(Message, tag="theme"):
    theme: str


@dataclass(frozen=True)
class ResumeLesson(Message, tag="resume"):
    """The lesson's earlier scenes were displayed by another session."""


@dataclass(frozen=True)
class SetSimulation(Message, tag="simulation"):
    id: str  # of the lattice that the page displays


@dataclass(frozen=True)
class EraseData(Message, tag="erase"):
    pass


@dataclass(frozen=True)
class UndoSettings(Message, tag="undo"):
    tab: str
    view: str
    settings: dict[str, list[str]]  # the old and the new text of each
    replaces_entries: bool = False


@dataclass(frozen=True)
class RevertLoss(Message, tag="revert"):
    """Undo a loss whose old entries the session holds, because the browser has no copy."""

    id: int


@dataclass(frozen=True)
class Refresh(Message, tag="refresh"):
    pass


@dataclass(frozen=True)
class SetValues(ViewMessage, tag="set"):
    values: dict[str, Any]


@dataclass(frozen=True)
class SetText(ViewMessage, tag="text"):
    key: str
    text: str  # as the visitor typed it


@dataclass(frozen=True)
class SetLinked(ViewMessage, tag="linked"):
    on: bool


@dataclass(frozen=True)
class SetDetails(ViewMessage, tag="details"):
    on: bool


@dataclass(frozen=True)
class RunAction(ViewMessage, tag="action"):
    control: str


@dataclass(frozen=True)
class CrossBridge(ViewMessage, tag="bridge"):
    index: int


@dataclass(frozen=True)
class PointerInput(ViewMessage, tag="pointer"):
    pane: str
    event: str
    x: int | float = 0
    y: int | float = 0
    index: int = 0
    key: str = ""
    path: list[list[int | float]] = field(default_factory=list)


@dataclass(frozen=True)
class DownloadData(ViewMessage, tag="download"):
    pane: str
    tables: dict[str, dict[str, Any]]  # the columns of each table that the page's scripts fill


class Loss(TypedDict):
    text: str
    undo: list[dict[str, Any]]  # the messages that revert it


class Reply(TypedDict, total=False):
    view: dict[str, Any]  # replaces the displayed view
    values: dict[str, Any]
    controls: dict[str, Any]
    bridges: list[dict[str, Any]]
    link: str
    viewLink: str
    result: dict[str, Any]
    working: bool  # more results will follow
    status: tuple[str, float | None]
    notices: list[str]
    smallerSize: dict[str, Any]
    file: Any  # the name and content of a download
    entries: dict[str, str | None]  # for the browser's store; None deletes
    erasedPrefixes: list[str]
    loss: Loss | None
    acknowledged: int  # the number of batches handled


def parse_message(data: Any) -> Message:
    """Validate one JSON message. Fields that its class does not declare are ignored."""
    tag = data.get("type") if isinstance(data, dict) else None
    if not (isinstance(tag, str) and tag in MESSAGE_CLASSES):
        raise UserInputError(f"the page sent a message of the unknown type {reprlib.repr(tag)}")
    values = {}
    for name, annotation, is_required in _list_fields(tag):
        if name in data and _has_type(data[name], annotation):
            values[name] = data[name]
        elif name in data or is_required:
            raise UserInputError(f"the page sent a message {tag!r} without a valid {name!r}")
    return MESSAGE_CLASSES[tag](**values)


@functools.cache
def _list_fields(tag: str) -> list[tuple[str, Any, bool]]:
    annotations = get_type_hints(MESSAGE_CLASSES[tag])
    return [
        (f.name, annotations[f.name], f.default is MISSING and f.default_factory is MISSING)
        for f in fields(MESSAGE_CLASSES[tag])
    ]


def _has_type(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return value in arguments
    if origin is Union:
        return any(_has_type(value, argument) for argument in arguments)
    if origin in (list, dict) and isinstance(value, origin):
        items = value.values() if isinstance(value, dict) else value
        return all(_has_type(item, arguments[-1]) for item in items)
    return annotation is Any or type(value) is annotation
