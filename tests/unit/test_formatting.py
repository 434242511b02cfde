import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbslab.app.state.formatting import format_latex, format_list, format_number, truncate_middle


@pytest.mark.parametrize(
    ("value", "text", "latex"),
    [
        (-0.0, "0", "0"),
        (np.float32(-0.17678), "−0.177", "-0.177"),
        (99.96, "100", "100"),
        (999.6, "1,000", "1{,}000"),
        (0.00012, "0.00012", "0.00012"),
        (-2.5e-7, "−2.5 × 10⁻⁷", r"-2.5\times10^{-7}"),
        (np.int64(12_345_678), "1.23 × 10⁷", r"1.23\times10^{7}"),
        (2**2000, "1.15 × 10⁶⁰²", r"1.15\times10^{602}"),
        (math.inf, "∞", r"\infty"),
    ],
)
def test_format_number_and_format_latex(value, text, latex):
    assert (format_number(value), format_latex(value)) == (text, latex)


@given(st.floats(-1e300, 1e300), st.integers(2, 5))
def test_format_latex_round_trips_to_requested_digits(value, digits):
    latex = format_latex(value, digits)
    assert "e" not in latex.replace(r"\times", "")
    decimal_text = latex.replace("{,}", "").replace(r"\times10^{", "e").removesuffix("}")
    assert float(decimal_text) == pytest.approx(value, rel=0.51 * 10 ** (1 - digits), abs=1e-320)


def test_format_list_and_truncate_middle():
    assert [format_list("abcde"[:count], 3) for count in (1, 2, 3, 5)] == [
        "a",
        "a and b",
        "a, b and c",
        "a, b and 3 more",
    ]
    assert truncate_middle("holiday in the mountains 017.jpg") == "holiday in … 017.jpg"
