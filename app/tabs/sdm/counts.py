"""Logarithms and text formats of exact intersection counts, which can have 600 digits."""

import math
from functools import lru_cache

from gibbslab.core import intersection_curve
from gibbslab.core.checks import Floats
from gibbslab.core.sdm.intersection import compute_log_counts

from ...view_api import format_latex, format_number

FULL_DIGITS_LIMIT = 10**20
LN10 = math.log(10)


@lru_cache(maxsize=128)
def compute_overlaps(n: int, radius: int) -> tuple[list[int], Floats]:
    """Return the exact intersection counts I(t), and log₁₀(I(t)/I(0))."""
    counts = intersection_curve(n, radius)
    logs = compute_log_counts(counts)
    return counts, (logs - logs[0]) / LN10


def format_address_count(count: int) -> str:
    return f"{count:,}" if count < FULL_DIGITS_LIMIT else format_number(count)


def format_address_count_latex(count: int) -> str:
    """Format `count` as LaTeX after "=", or rounded after "≈" from FULL_DIGITS_LIMIT up."""
    if count < FULL_DIGITS_LIMIT:
        return f"= {count:,}".replace(",", "{,}")
    return rf"\approx {format_latex(count)}"


def format_fraction(numerator: int, denominator: int) -> str:
    """Format a fraction as a percentage, or as "1 in …" if it is nonzero and at most 0.01%."""
    if numerator == 0 or denominator < 10_000 * numerator:
        return f"{100 * numerator / denominator:.3g}%"
    return f"1 in {format_number(denominator // numerator)}"
