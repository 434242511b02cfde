"""The page's running lattice and its trace, which the session does not have."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gibbslab.core import checks

from ..live import frames
from ..state.results import Result, Table

_READINGS = ("sweep", "mu", "density", "energy")


@dataclass(frozen=True)
class LatticeSnapshot:
    frame: bytes
    readings: Table

    @classmethod
    def from_request(cls, request: Mapping[str, Any]) -> LatticeSnapshot | None:
        """Return None if the page's request has no frame."""
        match request:
            case {"frame": str(frame), "readings": list(rows)}:
                columns = checks.validate_floats("readings", rows, 2).T
                readings = dict(zip(_READINGS, columns, strict=True))
                return cls(frames.validate_frame(base64.b64decode(frame)), readings)
            case {"observables": dict(series)}:  # of a user's simulation
                rows = [*series.values()]
                columns = checks.validate_floats("observables", rows, 2)
                return cls(b"", dict(zip(series, columns, strict=True)))
        return None

    def merge_into(self, result: Result) -> Result:
        if self.frame:
            header = frames.read_header(self.frame)
            observables = {name: getattr(header, name) for name in ("sweep", "density", "energy")}
        else:
            observables = {name: column[-1] for name, column in self.readings.items()}
        # A study's `density` or `energy` is a displayed average, and must not be overwritten.
        observables = {
            f"lattice_{k}" if k in result.numbers else k: v for k, v in observables.items()
        }
        tables = {**result.tables, "readings": self.readings}
        return replace(result, tables=tables, numbers={**result.numbers, **observables})
