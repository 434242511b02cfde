"""Chooses the value and tolerance of a new claim, so that `gibbslab check` accepts it."""

import math
import time
from typing import Any

import numpy as np

from gibbslab.core import checks
from gibbslab.core._runtime.threads import yield_control

from ..engine import url_codec
from ..state.context import Context
from ..state.formatting import format_number
from .checking import compute_numbers

SEED_COUNT = 8
_MIN_SEED_COUNT, _TIMEOUT_SECONDS = 3, 8
_MIN_TOLERANCE = 1e-6  # anything smaller may be rounding error, which differs between computers

Value = float | str | bool


def list_claimable_numbers(link: str, seed_offset: int = 0) -> dict[str, Value]:
    """Return the figure's numbers other than NaN. A lattice's come from its recording."""
    numbers = compute_numbers(url_codec.parse_url_strict(link, Context()), seed_offset)
    values = {name: v.item() if isinstance(v, np.generic) else v for name, v in numbers.items()}
    return {name: v for name, v in values.items() if isinstance(v, str | int | float) and v == v}


def create_claim(link: str, number: str) -> tuple[dict[str, Any], str]:
    """Return a claim's table, and a remark that says if it holds only for the scene's seed."""
    deadline, numbers = time.monotonic() + _TIMEOUT_SECONDS, list_claimable_numbers(link)
    value = numbers[checks.validate_choice("number", number, numbers)]
    has_seed = any(
        key.endswith("seed") for key in url_codec.parse_url(link, Context()).state.to_dict()
    )
    samples: list[Any] = [value]
    for seed_offset in range(1, SEED_COUNT if has_seed else 0):
        yield_control()
        is_constant = isinstance(value, float) and len({*samples}) == 1
        if seed_offset >= _MIN_SEED_COUNT and (is_constant or time.monotonic() > deadline):
            break
        samples.append(list_claimable_numbers(link, seed_offset).get(number))
    table, remark = estimate_tolerance(samples)
    return {"number": number, **table}, remark


def estimate_tolerance(samples: list[Any]) -> tuple[dict[str, Any], str]:
    """Return a value and tolerance for `samples`, one per seed with the scene's own first."""
    value, has_variation = samples[0], len({*samples}) > 1
    single_seed_remark = (
        "Other seeds give quite other values, so this claim holds only for the scene’s own."
    )
    if not _is_finite(value) or (isinstance(value, int) and not has_variation):
        return {"value": value}, single_seed_remark if has_variation else ""
    spread = max(abs(sample - value) if _is_finite(sample) else math.inf for sample in samples)
    if max(abs(value), spread) < _MIN_TOLERANCE / 2:
        return {"value": 0, "tolerance": _MIN_TOLERANCE}, ""
    rounded = value if isinstance(value, int) else float(f"{value:.4g}")
    min_tolerance = abs(value) / 1000  # twice what rounding to four digits can lose
    # Few seeds show less of the spread than many would.
    tolerance = spread * (2 if len(samples) >= SEED_COUNT else 3) + min_tolerance
    # A tolerance beyond the value reads as "about 0", which is true only if the seeds straddle 0.
    if not math.isfinite(tolerance) or (
        tolerance >= abs(value) and not min(samples) < 0 < max(samples)
    ):
        return {
            "value": rounded,
            "tolerance": _round_up(max(min_tolerance, _MIN_TOLERANCE)),
        }, single_seed_remark
    range_text = f"from {format_number(min(samples), 4)} to {format_number(max(samples), 4)}"
    remark = f"Under {len(samples)} seeds it ran {range_text}, and the tolerance allows for that."
    return {
        "value": rounded,
        "tolerance": _round_up(tolerance),
    }, remark if spread > min_tolerance else ""


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _round_up(size: float) -> float:
    """Round up to one significant digit."""
    power = math.floor(math.log10(size))
    return float(f"{math.ceil(size / 10**power)}e{power}")
