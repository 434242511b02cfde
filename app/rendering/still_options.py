"""The options of a still for a paper."""

import re
from dataclasses import dataclass

from gibbslab.core.errors import UserInputError

_INCHES_PER_UNIT = {"in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72, "px": 1 / 96}
_MIN_INCHES, _MAX_INCHES = 2, 40


@dataclass(frozen=True)
class StillOptions:
    width_inches: float | None = None  # None is the page's width
    is_bare: bool = False  # without the headline, descriptions, equation, summary and settings


def parse_width(width: str | float) -> float:
    """Return `width` in inches, which is also the unit of a plain number."""
    match = re.fullmatch(r"(\d*[.,]?\d+)\s*(in|cm|mm|pt|px|)", str(width).strip().lower())
    inches = float(match[1].replace(",", ".")) * _INCHES_PER_UNIT[match[2] or "in"] if match else 0
    if not _MIN_INCHES <= inches <= _MAX_INCHES:
        raise UserInputError(
            f"width must be {_MIN_INCHES} to {_MAX_INCHES} inches, written like 3.25in, 85mm, "
            f"8.5cm, 234pt or 312px, not {str(width)[:40]!r}"
        )
    return inches
