"""The param parameters of settings. One declaration gives the control, link key and validation."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import param

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from .formatting import format_number, truncate_middle
from .number_parsing import list_interpretations, parse_number, serialize_number

Span = tuple[float, float]


class Setting[T](param.Parameter):
    """The base of every setting. Each subclass also derives from one of param's own types.

    `symbol` is LaTeX, `colour` is a token, and `is_visible(state)` can hide the control.
    """

    __slots__ = ["__dict__"]
    kind: ClassVar[str]

    def __init__(
        self,
        default: T,
        label: str,
        *,
        symbol: str = "",
        colour: str = "ink",
        is_visible: Callable[[Any], bool] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(default=default, label=label, **options)
        self.symbol, self.colour, self.is_visible = symbol, colour, is_visible

    if TYPE_CHECKING:

        def __get__(self, obj: Any, objtype: Any = None) -> T: ...

    def validate_value(self, value: Any) -> T:
        """Return `value` in the setting's type, or raise UserInputError."""
        raise NotImplementedError

    def coerce_value(self, value: Any) -> T:
        """Validate a value from a user's program, which may be a NumPy scalar."""
        return self.validate_value(value.item() if isinstance(value, np.generic) else value)

    def parse_text(self, text: str) -> T:
        """Parse the setting's text in a link."""
        return self.validate_value(text)

    def parse_input(self, text: str) -> T:
        """Parse what a visitor typed. An error names the control by its label."""
        try:
            return self.parse_text(text)
        except UserInputError:
            raise UserInputError(self.describe_invalid_value(text)) from None

    def format_for_link(self, value: T) -> str:
        return str(value)

    def format_for_display(self, value: T) -> str:
        return self.format_for_link(value)

    def describe_link_syntax(self) -> str:
        """Return the allowed texts, for the manual."""
        raise NotImplementedError

    def describe_constraint(self) -> str:
        """Return the allowed values, as a phrase that follows "must be"."""
        return self.describe_link_syntax()

    def describe_invalid_value(self, value: object) -> str:
        return (
            f"{self.label} must be {self.describe_constraint()}, not "
            f"“{truncate_middle(str(value), 40)}”. It has not changed, so try another value."
        )

    def explain_adjustment(self, requested: T, actual: T, context: Any) -> str:
        """Return the notice for a `requested` value that `constrain_value` replaced."""
        return (
            f"{self.label} cannot be {self.format_for_display(requested)} with the other settings, "
            f"so it is {self.format_for_display(actual)}. To go further, change those first."
        )

    def constrain_value(self, value: T, state: Any, context: Any) -> T:
        """Return the nearest value that the other settings and the data allow."""
        return value

    def describe_control(self, state: Any, context: Any) -> dict[str, Any]:
        """Return the description from which the browser renders the control."""
        return {
            "kind": self.kind,
            "label": self.label,
            "symbol": self.symbol,
            "colour": self.colour,
        }

    def get_widget_attributes(self, state: Any, context: Any) -> dict[str, Any]:
        """Return the param attributes that depend on the state, for a Panel widget."""
        return {}


class _NumericSetting[T](Setting[T]):
    """A slider with a text box.

    `low` and `high` are param's bounds, and `get_bounds(state, context)` narrows them. `slider` is
    the slider's range, or a function of (state, context) that returns it. With `has_infinite_ends`,
    the slider's ends jump to `low` and `high`, such as 0 and ∞. `stops` restricts it to a few
    values. `marks(state, context)` returns {label: value} to display below it.
    """

    kind = "number"

    def __init__(
        self,
        default: T,
        label: str,
        low: float,
        high: float,
        *,
        step: float | None = None,
        log: bool = False,
        has_infinite_ends: bool = False,
        stops: Sequence[float] = (),
        slider: Span | Callable[[Any, Any], Span] | None = None,
        get_bounds: Callable[[Any, Any], Span] | None = None,
        marks: Callable[[Any, Any], Mapping[str, float]] | None = None,
        unit: Callable[[Any, Any], str] | None = None,
        is_typed_only: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            default, label, bounds=(low, None if high == math.inf else high), **options
        )
        self.low, self.high, self.get_bounds = low, high, get_bounds
        self.slider, self.marks, self.unit = slider, marks, unit
        self.slider_options: dict[str, Any] = {"step": step, "log": log, "stops": stops}
        self.slider_options |= {"ends": has_infinite_ends, "typed": is_typed_only}

    def parse_text(self, text: str) -> T:
        return self.validate_value(parse_number(text))

    def parse_input(self, text: str) -> T:
        values = []
        for interpretation in list_interpretations(text):
            with contextlib.suppress(UserInputError):
                values.append(self.parse_text(interpretation))
        if not values:
            raise UserInputError(self.describe_invalid_value(text))
        if len(set(values)) > 1 and not isinstance(self, Integer):  # nobody types 1,000 for 1
            options = " or ".join(map(self.format_for_link, values))
            raise UserInputError(f"{self.label}: “{text}” could mean {options}. Type one of those.")
        return values[0]

    def format_for_link(self, value: Any) -> str:
        return serialize_number(value)

    def format_for_display(self, value: Any) -> str:
        return f"{value:,}" if isinstance(value, int) else format_number(value, 4)

    def describe_constraint(self) -> str:
        kind = "a whole number" if isinstance(self, Integer) else "a number"
        low = self.format_for_display(self.low)
        if self.high == math.inf:
            return f"{kind} above 0" if 0 < self.low < 1e-9 else f"{kind} of {low} or more"
        return f"{kind} from {low} to {self.format_for_display(self.high)}"

    def describe_link_syntax(self) -> str:
        return f"{serialize_number(self.low)} to {serialize_number(self.high)}"

    def get_allowed_range(self, state: Any, context: Any) -> Span:
        low, high = self.get_bounds(state, context) if self.get_bounds else (self.low, self.high)
        return max(low, self.low), min(high, self.high)

    def get_slider_range(self, state: Any, context: Any) -> Span:
        low, high = self.get_allowed_range(state, context)
        if self.slider is None:
            return low, high
        first, last = self.slider(state, context) if callable(self.slider) else self.slider
        return max(first, low), min(last, high)

    def constrain_value(self, value: Any, state: Any, context: Any) -> T:
        low, high = self.get_allowed_range(state, context)
        return self.validate_value(min(max(value, low), high))

    def describe_control(self, state: Any, context: Any) -> dict[str, Any]:
        marks = self.marks(state, context) if self.marks else {}
        return super().describe_control(state, context) | {
            **self.slider_options,
            "limits": self.get_allowed_range(state, context),
            "slider": self.get_slider_range(state, context),
            "marks": list(marks.items()),
            "unit": self.unit(state, context) if self.unit else "",
        }

    def get_widget_attributes(self, state: Any, context: Any) -> dict[str, Any]:
        low, high = self.get_slider_range(state, context)
        return {
            "softbounds": (low, high),
            "step": self.slider_options["step"] or (high - low) / 200,
        }


class Number(_NumericSetting[float], param.Number):
    def validate_value(self, value: Any) -> float:
        bounds = self.low, self.high
        return checks.validate_number(
            str(self.name), value, *bounds, allow_infinite=math.inf in bounds
        )


class Integer(_NumericSetting[int], param.Integer):
    def __init__(self, default: int, label: str, low: int, high: int, **options: Any) -> None:
        super().__init__(default, label, low, high, **{"step": 1, **options})

    def validate_value(self, value: Any) -> int:
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        return checks.validate_integer(str(self.name), value, self.low, self.high)


class Playhead(Integer):
    """Play, step and scrub through 0…`Result.steps`. The default, −1, is the last step."""

    kind = "playhead"

    def __init__(self, label: str = "Step", *, seconds: float = 0.25, **options: Any) -> None:
        super().__init__(-1, label, -1, 1_000_000, **options)
        self.slider_options["seconds"] = seconds


def resolve_step(step: int, last_step: int) -> int:
    """Return the step that a Playhead's value selects."""
    return last_step if step < 0 else min(step, last_step)


def create_seed_parameter(label: str = "Seed", **options: Any) -> Integer:
    return Integer(0, label, 0, 2**32, is_typed_only=True, **options)


def create_beta_parameter(default: float, **options: Any) -> Number:
    """Return β, on a logarithmic slider whose ends are 0 and ∞."""
    options |= {"symbol": r"\beta", "colour": "entropy", "log": True, "has_infinite_ends": True}
    return Number(default, "Inverse temperature", 0, math.inf, **options)


@dataclass(frozen=True)
class DataRequirement:
    """The store entries that an option needs, and the parts of the notice if they are missing."""

    entry: str  # a prefix
    description: str  # follows "This link was made with"
    advice: str


class Choice(Setting[str], param.Selector):
    """One of {value: label}. `get_options(state, context)` returns those that currently apply.

    If `options` is None, only `get_options` defines them. An option in `requirements` is offered
    only while the visitor has that data.
    """

    kind = "choice"

    def __init__(
        self,
        default: str,
        label: str,
        options: Mapping[str, str] | None,
        *,
        get_options: Callable[[Any, Any], Mapping[str, str]] | None = None,
        requirements: Mapping[str, DataRequirement] | None = None,
        **common: Any,
    ) -> None:
        super().__init__(default, label, objects=[*(options or ())], check_on_set=False, **common)
        self.options, self._get_options = options, get_options
        self.requirements = requirements or {}

    def validate_value(self, value: Any) -> str:
        if self.options is not None:
            return checks.validate_choice(str(self.name), value, self.options)
        if isinstance(value, str) and len(value) <= 200:
            return value
        raise UserInputError(f"{self.name} must be the name of one of its options")

    def coerce_value(self, value: Any) -> str:
        is_number = isinstance(value, int | float | np.number)  # such as degree=3
        return super().coerce_value(f"{value:.10g}" if is_number else value)

    def describe_link_syntax(self) -> str:
        return ", ".join(self.options) if self.options else "one of those on the page"

    def describe_constraint(self) -> str:
        return "one of " * bool(self.options) + self.describe_link_syntax()

    def format_for_display(self, value: str) -> str:
        return (self.options or {}).get(value, value)

    def explain_adjustment(self, requested: str, actual: str, context: Any) -> str:
        actual_label = self.format_for_display(actual)
        if requirement := self.requirements.get(requested):
            return (
                f"This link was made with {requirement.description}, which stayed in its author’s "
                f"browser. You are seeing “{actual_label}” instead. {requirement.advice}"
            )
        return (
            f"{self.label} cannot be “{self.format_for_display(requested)}” here, so it is "
            f"“{actual_label}”. Its control lists what you can choose."
        )

    def get_options(self, state: Any, context: Any) -> Mapping[str, str]:
        options = self._get_options(state, context) if self._get_options else self.options or {}
        requirements = self.requirements.items()
        missing = [
            value for value, data in requirements if not context.store.list_names(data.entry)
        ]
        return {value: label for value, label in options.items() if value not in missing}

    def constrain_value(self, value: str, state: Any, context: Any) -> str:
        options = self.get_options(state, context)
        return next(v for v in (value, self.default, *options) if v in options or not options)

    def describe_control(self, state: Any, context: Any) -> dict[str, Any]:
        options = list(self.get_options(state, context).items())
        return super().describe_control(state, context) | {"options": options}

    def get_widget_attributes(self, state: Any, context: Any) -> dict[str, Any]:
        return {"objects": [*self.get_options(state, context)]}


class Flag(Setting[bool], param.Boolean):
    kind = "flag"

    def validate_value(self, value: Any) -> bool:
        if isinstance(value, bool):
            return value
        raise UserInputError(f"{self.name} must be 1 or 0, not {value!r}")

    def parse_text(self, text: str) -> bool:
        return self.validate_value({"1": True, "true": True, "0": False, "false": False}.get(text))

    def format_for_link(self, value: bool) -> str:
        return str(int(value))

    def describe_link_syntax(self) -> str:
        return "1, 0"

    def describe_constraint(self) -> str:
        return "1 or 0"

    def format_for_display(self, value: bool) -> str:
        return "on" if value else "off"


class Text(Setting[str], param.String):
    """The visitor's own text. A link holds it in the fragment, which no server receives."""

    kind = "text"

    def __init__(
        self,
        default: str,
        label: str,
        *,
        max_length: int = 20_000,
        hint: str = "Type here",
        **options: Any,
    ) -> None:
        super().__init__(default, label, **options)
        self.max_length, self.hint = max_length, hint

    def validate_value(self, value: Any) -> str:
        if isinstance(value, str) and len(value) <= self.max_length:
            return value.encode(errors="replace").decode()  # a browser can send a lone surrogate
        raise UserInputError(f"{self.name} must be text of at most {self.max_length:,} characters")

    def describe_link_syntax(self) -> str:
        return "text, after the #"

    def describe_constraint(self) -> str:
        return f"at most {self.max_length:,} characters long"

    def describe_control(self, state: Any, context: Any) -> dict[str, Any]:
        options = {"longest": self.max_length, "hint": self.hint}
        return super().describe_control(state, context) | options


class Numbers(Setting[tuple[float, ...]]):
    """A short list that a plot's handles set, such as dragged points. It has no control."""

    kind = "numbers"

    def __init__(
        self,
        default: Sequence[float],
        label: str,
        low: float,
        high: float,
        *,
        count: tuple[int, int] | None = None,
        group: int = 1,
    ) -> None:
        super().__init__(tuple(map(float, default)), label)
        self.low, self.high, self.group = low, high, group
        self.count = count or (len(default), len(default))

    def validate_value(self, value: Any) -> tuple[float, ...]:
        size = len(value) if hasattr(value, "__len__") else -1
        if not self.count[0] <= size <= self.count[1] or size % self.group:
            raise UserInputError(f"{self.name} must be {self.describe_link_syntax()}")
        return tuple(checks.validate_number(str(self.name), v, self.low, self.high) for v in value)

    def parse_text(self, text: str) -> tuple[float, ...]:
        return self.validate_value([parse_number(part) for part in text.split(",") if text])

    def format_for_link(self, value: tuple[float, ...]) -> str:
        return ",".join(map(serialize_number, value))

    def describe_link_syntax(self) -> str:
        count = " to ".join(map(str, sorted(set(self.count))))
        groups = f", in groups of {self.group}" if self.group > 1 else ""
        return f"{count} numbers from {self.low:g} to {self.high:g}{groups}"
