"""Formatting of numbers, names and lists for summaries and equations."""

import math
from collections.abc import Iterable
from decimal import Decimal

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _split_exponent(value: float, digits: int) -> tuple[str, int | None]:
    """Return the mantissa's text, and an exponent if `value` is very large or very small."""
    if value != value or abs(value) == math.inf:
        return str(value), None
    if value == 0 or 1e-4 <= abs(value) < 10 ** (digits - 1):
        return f"{value:z.{digits}g}", None
    if 1 <= abs(value) < 1e7:
        return f"{value:,.0f}", None
    exact = Decimal(value if isinstance(value, int) else float(value))  # a count can pass 10³⁰⁸
    mantissa, exponent = f"{exact:.{digits - 1}e}".split("e")
    return f"{float(mantissa):g}", int(exponent)


def format_number(value: float, digits: int = 3) -> str:
    """Return `value` as plain text with at least `digits` significant figures."""
    mantissa, exponent = _split_exponent(value, digits)
    mantissa = mantissa.replace("inf", "∞").replace("-", "−")
    return mantissa if exponent is None else f"{mantissa} × {format_power_of_ten(exponent)}"


def format_latex(value: float, digits: int = 3) -> str:
    """Return `value` as LaTeX with at least `digits` significant figures."""
    mantissa, exponent = _split_exponent(value, digits)
    mantissa = mantissa.replace("inf", r"\infty").replace(",", "{,}")
    return mantissa if exponent is None else rf"{mantissa}\times10^{{{exponent}}}"


def format_power_of_ten(exponent: int) -> str:
    return (
        str(10**exponent) if exponent in (0, 1) else "10" + str(exponent).translate(_SUPERSCRIPTS)
    )


def count_matching_decimals(difference: float) -> int:
    """Return the number of decimals, at most 16, to which two numbers near 1 agree."""
    return int(-math.log10(max(difference, 1e-16)))


def format_percent(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.005 or fraction == 0 else "<1%"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(values: Iterable[object], max_count: float = math.inf) -> str:
    """Return "a, b and c". Beyond `max_count` items, the last ones are replaced by their count."""
    items = [str(value) for value in values]
    if len(items) > max_count:
        items[int(max_count) - 1 :] = [f"{len(items) - int(max_count) + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def truncate_middle(text: str, max_length: int = 20) -> str:
    """Truncate in the middle, because file names and repeated words are numbered at the end."""
    tail = 2 * max_length // 5
    return text if len(text) <= max_length else f"{text[: max_length - tail - 1]}…{text[-tail:]}"
