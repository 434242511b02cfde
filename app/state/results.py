"""The output of a view's computation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Table = Mapping[str, Any]  # column name → an array, or a list of text or of pictures


@dataclass(frozen=True)
class Axis:
    """Overrides for one axis. A field that is None keeps the figure's value."""

    span: tuple[float, float] | None = None
    label: str | None = None
    ticks: Mapping[Any, str] | None = None


@dataclass(frozen=True)
class Result:
    """The data that a view displays. `equation` is LaTeX; all other text is plain."""

    summary: str
    equation: str = ""
    tables: Mapping[str, Table] = field(default_factory=dict)
    numbers: Mapping[str, Any] = field(default_factory=dict)  # the values that lessons can claim
    axes: Mapping[str, Axis] = field(default_factory=dict)  # by "pane.x" and "pane.y"
    titles: Mapping[str, str] = field(default_factory=dict)  # by pane
    hidden: Collection[str] = ()  # panes
    notices: Sequence[str] = ()
    hints: Mapping[str, str] = field(default_factory=dict)  # by pane; shown only where it is live
    pane_descriptions: Mapping[str, str] = field(default_factory=dict)  # by pane; overrides
    progress: float | None = None  # 0 to 1, while more results are to come
    steps: int | None = None  # the last step of the view's Playhead
