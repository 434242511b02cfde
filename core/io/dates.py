"""Parsing of a column of dates or times in one format, as days since 1 January 1970."""

import datetime
import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from ..checks import Floats
from ..errors import UserInputError
from .numerals import join_lines

_MONTH_NAMES = (  # English, German, French and Spanish
    "jan(?:uary?|v|vier)?|ene(?:ro)? f[eé]b(?:ruary?|rero)?|f[eé]vr?(?:ier)? "
    "m[aä]r(?:ch|zo?|s)?|mrz a[pbv]r(?:il)? ma[iy]o? jun(?:e|io?)?|juin jul(?:y|io?)?|juil(?:let)? "
    "aug(?:ust)?|ao[uû]t|ago(?:sto)? sep(?:t|tember|ti?embre)? o[ck]t(?:ober|[ou]bre)? "
    "nov(?:ember|i?embre)? d[eéi][cz](?:ember|i?embre)?"
)
_MONTH_PATTERNS = [re.compile(names, re.I) for names in _MONTH_NAMES.split()]
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_FIELD_PATTERNS = dict.fromkeys("mdIW", r"\d\d?") | dict.fromkeys("Hj", r"\d{1,3}")
_FIELD_PATTERNS |= {
    "Y": r"[12]\d{3}",
    "y": r"\d\d",
    "q": "[1-4]",
    "n": r"(?:[12]\d)?\d\d",
    "f": r"\d+",
}
_FIELD_PATTERNS |= {
    "M": r"\d{1,3}",
    "S": r"[0-6]\d(?:[.,]\d+)?",
    "p": r"[ap]\.?m\.?",
    "a": _WEEKDAY,
}
_FIELD_PATTERNS |= {"b": _MONTH_NAMES.replace(" ", "|"), "z": r"[-+]\d\d(?::?\d\d)?"}
_ALIASES = {"B": "b", "A": "a", "I": "H"}
_TIME_FORMAT = r"%H:(?=\d\d)%M(?::%S)?[ \u202f]?%p? ?(?:z|utc|gmt)?%z?"
_PUNCTUATION = dict.fromkeys("-/.", "[-/.]")
_PUNCTUATION[" "] = r"(?:(?<!\d)|(?!\d))(?:st|nd|rd|th)?[-/.,' ]*"

# No cell has two interpretations among these, so a column may mix formats of one frequency.
_UNAMBIGUOUS_FORMATS = {
    "days": ("%Y-%m-%d", "%d %b %Y", "%b %d %Y", "%Y %b %d"),
    "months": ("%Y-%m", "%Y M%m", "%m/%Y", "%b %Y", "%Y %b"),
    "quarters": ("%Y Q%q", "Q%q %Y"),
}
_FORMATS = (
    *(date_format for formats in _UNAMBIGUOUS_FORMATS.values() for date_format in formats),
    *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%y-%m-%d", "%d %b %y", "%b %d %y"),
    *("%b %y", "%b %d", "%y %b", "%d %b", "%Y/%n", "%Y W%W", "%H:%M", "%M:%S"),
)
_DIGITS_TO_ONE = str.maketrans("023456789", "1" * 9)


def get_cell_shape(cell: str) -> str:
    """Replace each digit with 1, so that cells of equal shape need only one pattern match."""
    return cell.translate(_DIGITS_TO_ONE)


@functools.lru_cache(maxsize=256)
def compile_format(date_format: str) -> re.Pattern[str]:
    """Compile a strptime-like format. %q is a quarter, and %n the next year, as in 2008/09."""
    literals = {text: _PUNCTUATION.get(text, re.escape(text)) for text in {*date_format} - {"%"}}
    source = re.sub("%.?|.", lambda match: literals.get(match[0], match[0]), date_format)
    if date_format == "%H:%M":
        source = _TIME_FORMAT
    elif "%d" in date_format and not re.search("%[HIaA]", date_format):
        source = rf"(?:{_WEEKDAY}[.,]? +)?{source}(?:(?:t|,? +){_TIME_FORMAT})?"
    names = [_ALIASES.get(name, name) for name in re.findall("%(.?)", source)]
    if not names or len(set(names)) < len(names) or not set(names) <= _FIELD_PATTERNS.keys():
        raise UserInputError(
            f"The date format “{date_format}” must have codes such as %d/%m/%Y, each at most "
            f"once. The codes are %{', %'.join(sorted({*_FIELD_PATTERNS, *_ALIASES}))}."
        )
    groups = (f"(?P<{name}>{_FIELD_PATTERNS[name]})" for name in names)
    return re.compile(re.sub("%.", lambda _: next(groups), source) + r"\.?", re.I)


@functools.lru_cache(maxsize=4096)
def match_formats(shape: str) -> list[str]:
    return [date_format for date_format in _FORMATS if compile_format(date_format).fullmatch(shape)]


def get_frequency(cell: str) -> str:
    """Return "years", "days", "months" or "quarters", or "" if `cell` implies none."""
    shape = get_cell_shape(cell)
    formats = match_formats(shape) or match_formats(f"1111 {shape}")  # the year may be a column
    frequencies = (
        name for name, group in _UNAMBIGUOUS_FORMATS.items() if not set(group).isdisjoint(formats)
    )
    is_number = not shape.strip("1.,")
    return "years" if shape == "1111" else "" if is_number else next(frequencies, "")


def parse_month(name: str) -> float:
    """Return the month number of a month name or a period such as M03 or Q2, or else NaN."""
    if period := re.fullmatch(r"m(\d\d)|q([1-4])", name, re.I):
        return int(period[1]) if period[1] else 3 * int(period[2]) - 2
    return next(
        (n for n, pattern in enumerate(_MONTH_PATTERNS, 1) if pattern.fullmatch(name.strip("."))),
        np.nan,
    )


def count_days(year: Floats, month: Floats | float, day: Floats | float) -> Floats:
    """Return days since 1 January 1970, with NaN for invalid dates."""
    months = np.nan_to_num(12 * (year - 1970) + month - 1).clip(-1e5, 1e5)
    month_start, next_month_start = (
        (months + n).astype("M8[M]").astype("M8[D]").astype(float) for n in (0, 1)
    )
    is_valid = (
        (year >= 1000)
        & (month >= 1)
        & (month <= 12)
        & (day >= 1)
        & (month_start + day <= next_month_start)
    )
    return np.where(is_valid, month_start + day - 1, np.nan)


def count_yearless_days(month: Floats, day: Floats) -> Floats:
    is_leap = ((month == 2) & (day == 29)).any()
    return unwrap_cycle(count_days(0 * month + 1970 + 2 * is_leap, month, day), 365 + is_leap, 20)


def is_ordered(values: Floats) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def expand_years(short_years: Floats) -> Floats:
    """Expand two-digit years, keeping monotonic rows in order and no year in the future."""
    years, is_valid, current_year = (
        short_years.copy(),
        ~np.isnan(short_years),
        datetime.date.today().year,
    )
    sequence = np.unwrap(years[is_valid], period=100)
    max_year = sequence.max() if len(sequence) and is_ordered(sequence) else sequence
    years[is_valid] = sequence + (current_year - max_year) // 100 * 100
    return years


def unwrap_cycle(values: Floats, period: float, max_step: float) -> Floats:
    """Unwrap `values` across midnight or New Year, only if the result is monotonic."""
    is_valid, result = ~np.isnan(values), values.copy()
    steps = np.diff(values[is_valid], prepend=values[is_valid][:1])
    is_wraparound = (steps < 0) & (steps + period <= max_step) & (steps > -period)
    result[is_valid] += period * np.cumsum(is_wraparound)
    return result if is_ordered(result) else values


def parse_dates(cells: Sequence[str], date_format: str) -> Floats:
    """Return days for each of `cells`, with NaN where it does not match `date_format`."""
    pattern = compile_format(date_format)
    matches = re.findall(f"^(?:{pattern.pattern}$()|.*)", join_lines(cells), re.I | re.M)
    texts = dict(zip(pattern.groupindex, zip(*matches, strict=True), strict=False))
    nan_mask = np.where(np.fromiter(map(any, matches), bool), 0.0, np.nan)

    def get_field(name: str, default: float = 0) -> Floats:
        column = texts.get(name, [""])
        numbers = {text: _PARSERS.get(name, float)(text) if text else default for text in {*column}}
        return nan_mask + np.fromiter(map(numbers.get, column), float)

    hours, minutes, meridiem = get_field("H"), get_field("M"), get_field("p", -1)
    hours = np.where(meridiem < 0, hours, hours % 12 + 12 * meridiem) - get_field("z")
    minutes[(minutes >= 60) & ("H" in texts)] = np.nan
    time_of_day = (hours + minutes / 60 + (get_field("S") + get_field("f")) / 3600) / 24
    if texts.keys().isdisjoint("Yymbd"):
        return (
            unwrap_cycle(time_of_day, 1, 0.5)
            if np.nanmax(time_of_day, initial=0) < 1
            else time_of_day
        )
    month = get_field(next((name for name in "mbq" if name in texts), "m"), 1)
    day = get_field("d", 1)
    if texts.keys().isdisjoint("Yy"):
        return count_yearless_days(month, day) + time_of_day
    year = expand_years(get_field("y")) if "y" in texts else get_field("Y")
    if "n" in texts:
        year[(get_field("n") - year) % 100 != 1] = np.nan
    if "W" in texts:  # the Monday of an ISO week; 4 January is always in week 1
        january_4 = count_days(year, 1, 4)
        return january_4 - (january_4 + 3) % 7 + 7 * (get_field("W") - 1)
    return count_days(year, month, day) + get_field("j", 1) - 1 + time_of_day


_PARSERS: dict[str, Callable[[str], float]] = {
    "b": parse_month,
    "q": lambda text: 3 * int(text) - 2,
    "S": lambda text: float(text.replace(",", ".")),
    "f": lambda text: float(f"0.{text}"),
    "p": lambda text: text[0] in "pP",
    "z": lambda text: int(text[:3]) + int(text[0] + (text[3:].lstrip(":") or "0")) / 60,
}


def find_date_candidates(
    cells: Sequence[str], name: str, day_first: bool | str | None
) -> dict[str, Floats]:
    """Return the parsed days for each format that fits the column, whose heading is `name`."""
    shapes = {*get_cell_shape(join_lines(cells)).split("\n")}
    shape_formats = {date_format for shape in shapes for date_format in match_formats(shape)}
    sample = cells[:: len(cells) // 1000 + 1]
    counts = {
        date_format: np.isfinite(parse_dates(sample, date_format)).sum()
        for date_format in _FORMATS
        if date_format in shape_formats
    }
    # A format that parses the whole sample avoids full parses with partly matching ones.
    is_sample_decisive = max(counts.values(), default=0) == len(sample) < len(cells)
    formats = [
        date_format
        for date_format, count in counts.items()
        if not is_sample_decisive or count in (0, len(sample))
    ]
    candidates = {date_format: parse_dates(cells, date_format) for date_format in formats}
    for group in _UNAMBIGUOUS_FORMATS.values():
        if (
            len(
                group_formats := [date_format for date_format in group if date_format in candidates]
            )
            > 1
        ):
            candidates[group_formats[0]] = np.fmax.reduce(
                [candidates.pop(date_format) for date_format in group_formats]
            )
    # Discard a candidate if another parses a strict superset of its cells.
    valid_masks = {date_format: ~np.isnan(days) for date_format, days in candidates.items()}
    for date_format, mask in valid_masks.items():
        larger_masks = (other for other in valid_masks.values() if other.sum() > mask.sum())
        if not mask.any() or any(other[mask].all() for other in larger_masks):
            del candidates[date_format]
    unique_formats = {
        days.tobytes(): date_format for date_format, days in reversed(candidates.items())
    }
    candidates = {
        date_format: days
        for date_format, days in candidates.items()
        if date_format in unique_formats.values()
    }
    for date_format in _list_implausible_formats(candidates, " ".join(shapes), name, day_first):
        if len(candidates) > 1:
            candidates.pop(date_format, None)
    return candidates


def _measure_unevenness(days: Floats) -> float:
    steps = np.abs(np.diff(days[~np.isnan(days)]))
    return float(steps.max() / np.median(steps[steps >= 1])) if (steps >= 1).any() else 1.0


def _list_implausible_formats(
    candidates: dict[str, Floats], shape_text: str, name: str, day_first: bool | str | None
) -> list[str]:
    """List the formats ruled out by `day_first`, the heading, cell shapes or row order."""
    day_month_formats = [
        date_format for date_format in candidates if date_format[:5] in ("%m/%d", "%d/%m")
    ]
    has_points = re.search(r"1\.1+\.1", shape_text)  # dotted dates are day-first
    if (
        day_first == "swapped" and len(day_month_formats) > 1
    ):  # from URLs: use the less likely order
        best_format = min(
            day_month_formats, key=lambda date_format: _measure_unevenness(candidates[date_format])
        )
        day_first = not has_points and best_format[1] == "m"
    formats = [
        date_format
        for date_format in day_month_formats
        if has_points and day_first is None and date_format[1] == "m"
    ]
    if day_first is not None and day_month_formats:
        formats += [
            "%y-%m-%d",
            *(
                date_format
                for date_format in day_month_formats
                if (date_format[1] == "d") != day_first
            ),
        ]
    if re.search(r"\bm(m|in)?\W*s(s|ec)?\b", name, re.I):
        formats.append("%H:%M")
    if re.search(r"\bh+\W*m|hour|clock|uhr|of day|utc|gmt", name, re.I):
        formats.append("%M:%S")
    if re.search(r"[a-z][-']11", shape_text, re.I) and "%b %y" in candidates:
        years = candidates["%b %y"][~np.isnan(candidates["%b %y"])].astype("datetime64[D]")
        formats += ["%b %d"] * (
            len(np.unique(years.astype("datetime64[Y]"))) == 1
        )  # Excel's mmm-yy
    unordered_formats = [
        date_format for date_format, days in candidates.items() if not is_ordered(days)
    ]
    if len(unordered_formats) < len(candidates):  # row order never decides day-first or month-first
        formats += [
            date_format
            for date_format in unordered_formats
            if date_format not in day_month_formats or {*day_month_formats} <= {*unordered_formats}
        ]
    if "%y-%m-%d" in candidates and "1-1" not in shape_text:
        spans = {
            date_format: np.nanmax(days) - np.nanmin(days)
            for date_format, days in candidates.items()
        }
        formats += ["%y-%m-%d"] * (min(spans, key=spans.__getitem__) != "%y-%m-%d")
    return formats
