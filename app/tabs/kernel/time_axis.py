"""A date or time axis: its unit, ticks and value formatting."""

import datetime
import math
from dataclasses import dataclass

from ...view_api import Span

_EPOCH = datetime.datetime(1970, 1, 1)
_DAY_SECONDS = 86_400
_CLOCK_STEPS = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)  # seconds
_DAY_STEPS = (_DAY_SECONDS, 2 * _DAY_SECONDS, 7 * _DAY_SECONDS, 14 * _DAY_SECONDS)
_MONTH_STEPS = (1, 2, 3, 6, *(12 * n for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)))
_MAX_TICKS = 6


@dataclass(frozen=True)
class TimeAxis:
    """A time axis in days since 1970-01-01, or in hours if the data spans less than four days."""

    has_date: bool  # False for times of day with no date
    units_per_day: int
    has_year: bool = True

    @classmethod
    def from_column(cls, kind: str, span_days: float) -> TimeAxis | None:
        axis = cls(kind != "time", 24 if span_days < 4 else 1, kind != "day")
        return None if kind == "number" else axis

    @property
    def unit(self) -> str:
        return "days" if self.units_per_day == 1 else "hours"

    def format_value(self, value: float, is_exact: bool = True) -> str:
        """Format `value` as ISO 8601, which spreadsheets can parse.

        Unless `is_exact`, truncate it to a precision that suits the axis unit.
        """
        timestamp = self._to_datetime(value)
        time_text = (
            timestamp.time()
            .isoformat("milliseconds" if is_exact else "seconds")
            .removesuffix(".000")
        )
        if not self.has_date:
            return f"{timestamp.hour + 24 * (timestamp - _EPOCH).days:02}{time_text[2:]}"
        is_date_only = self.units_per_day == 1 and (time_text == "00:00:00" or not is_exact)
        date_text = f"{timestamp.date()}" if self.has_year else f"{timestamp.day} {timestamp:%b}"
        return date_text + ("" if is_date_only else f" {time_text}")

    def compute_ticks(self, span: Span) -> dict[float, str]:
        low, high = (value * _DAY_SECONDS / self.units_per_day for value in span)
        steps = _CLOCK_STEPS + _DAY_STEPS
        step = next(
            (candidate for candidate in steps if (high - low) / candidate <= _MAX_TICKS), None
        )
        if step is None and self.has_date:
            return self._compute_calendar_ticks(span)
        step = step or _DAY_SECONDS * math.ceil((high - low) / _DAY_SECONDS / _MAX_TICKS)
        template = (
            "{0.day} {0:%b %Y}" if step >= _DAY_SECONDS else "{0:%H:%M}" if step >= 60 else "{0:%X}"
        )
        template = template if self.has_year else template.replace(" %Y", "")
        ticks = {}
        for index in range(math.ceil(low / step), math.floor(high / step) + 1):
            value, is_midnight = (
                index * step * self.units_per_day / _DAY_SECONDS,
                index * step % _DAY_SECONDS == 0,
            )
            if self.has_date:
                tick_template = (
                    "{0.day} {0:%b}" if is_midnight and step < _DAY_SECONDS else template
                )
                ticks[value] = tick_template.format(self._to_datetime(value))
            else:
                ticks[value] = self.format_value(value)[: None if step < 60 else -3]
        return ticks

    def _compute_calendar_ticks(self, span: Span) -> dict[float, str]:
        first_month, last_month = (
            12 * date.year + date.month - 1 for date in map(self._to_datetime, span)
        )
        step = next(
            candidate
            for candidate in _MONTH_STEPS
            if (last_month - first_month) / candidate <= _MAX_TICKS
        )
        months = range((first_month // step + 1) * step, last_month + 1, step)
        month_starts = [datetime.datetime(month // 12, month % 12 + 1, 1) for month in months]
        template = "%b" if not self.has_year else "%Y" if step >= 12 else "%b %Y"
        return {
            (date - _EPOCH).days * self.units_per_day: date.strftime(template)
            for date in month_starts
        }

    def _to_datetime(self, value: float) -> datetime.datetime:
        return _EPOCH + datetime.timedelta(
            milliseconds=round(value * 1000 * _DAY_SECONDS / self.units_per_day)
        )
