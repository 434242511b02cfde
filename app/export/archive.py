"""A view's results along its slider, serialized for the replay transport."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..engine.app_state import AppState
from ..engine.descriptions import describe_controls
from ..engine.disclosure import Disclosure
from ..state import serialization
from ..state.parameters import Playhead
from ..state.results import Result
from .slider_sweep import SliderSweep


class Archive:
    """Deflated JSON lines. A column that several samples share is stored once."""

    def __init__(self, sweep: SliderSweep) -> None:
        self.sweep = sweep
        self.values: list[Any] = []  # the slider's values, in the order of the lines
        self._deflater = zlib.compressobj(6)  # 9 can take 17 times as long, to save a twentieth
        self._columns: dict[str, int] = {}
        self._parts: list[bytes] = []

    def add_sweep(self, max_bytes: float) -> None:
        """Add as many samples as fit in `max_bytes`, and at least three."""
        for value in _order_coarse_to_fine(self.sweep.values, self.sweep.current_value):
            # The first sample includes the shared columns, so the later ones estimate the marginal
            # size.
            largest = max(map(len, self._parts[1:]), default=0)
            if len(self.values) >= 3 and sum(map(len, self._parts)) + 1.5 * largest > max_bytes:
                break
            self.add_sample(value, self.sweep.compute_result(value))

    def add_sample(self, value: Any, result: Result) -> None:
        app_state, lines = self.sweep.get_state_at(value), []
        disclosure = Disclosure(app_state, result)
        result = self._prepare_result(disclosure.result)

        def get_column_index(values: Any) -> int:
            text = serialization.dump_json({"column": serialization.encode_column(values)})
            if text not in self._columns:
                self._columns[text] = len(self._columns)
                lines.append(text)
            return self._columns[text]

        tables = {
            name: {column_name: get_column_index(values) for column_name, values in table.items()}
            for name, table in result.tables.items()
        }
        sample = {
            "values": serialization.to_json_value(disclosure.settings),
            "result": serialization.encode_metadata(result),
        }
        lines.append(
            serialization.dump_json(sample | {"tables": tables} | self._get_extra_fields(app_state))
        )
        self.write_lines(*lines)
        self.values.append(value)

    def _prepare_result(self, result: Result) -> Result:
        """A file shows no `numbers` or hints, and a caption replaces the summary."""
        if self.sweep.app_state.selection.caption:
            result = replace(result, summary="", equation="")
        return replace(result, numbers={}, hints={})

    def _get_extra_fields(self, app_state: AppState) -> dict[str, Any]:
        return {}

    def write_lines(self, *lines: str) -> None:
        deflated = self._deflater.compress("".join(f"{line}\n" for line in lines).encode())
        self._parts.append(deflated + self._deflater.flush(zlib.Z_SYNC_FLUSH))

    def to_bytes(self) -> bytes:
        return b"".join(self._parts) + self._deflater.flush()

    def describe_slider(self) -> dict[str, Any]:
        """Return the main control's description, restricted to the sampled values."""
        sweep, app_state, sampled = self.sweep, self.sweep.app_state, self.values
        control = describe_controls(app_state).get(sweep.name)
        control = control or sweep.parameter.describe_control(app_state.state, app_state.context)
        if "options" in control:
            control["options"] = [option for option in control["options"] if option[0] in sampled]
        elif "stops" in control:
            control |= {"stops": sorted(sampled), "ends": False, "typed": False}
            control["marks"] = [mark for mark in control["marks"] if mark[1] in sampled]
        if isinstance(sweep.parameter, Playhead) and len(sampled) <= (
            sweep.initial_result.steps or 0
        ):
            control["kind"] = "number"  # some steps are missing, so it cannot play through them
        return control


def _order_coarse_to_fine(values: list[Any], first: Any) -> Iterator[Any]:
    """Yield `first`, both ends, and then repeated bisections, so any prefix spans the slider."""
    last = len(values) - 1
    interior = sorted(range(1, last), key=lambda index: -(index & -index))
    yield from dict.fromkeys([first, values[0], values[last], *(values[i] for i in interior)])
