"""Detection of non-data entries in a table: summary rows and missing-value codes."""

import re

import numpy as np

from ..checks import Floats
from .layout import Block
from .sheets import classify_cell

_SUMMARY_LABEL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|median):?", re.I
)
_MISSING_TERM = (
    r"(?<!no )(?<!none )(?<!not )(?<!of )(?:missing|fill.?value|no.?data|fehl|manquant)\w*"
)
_VERB = r"(?:coded|denote[ds]|mark(?:ed|s)|indicate[ds]|represent(?:ed|s)|flagged|means|set)"
_FILLER = (
    rf"(?:[ :=,(\"'\t]|\b(?:{_VERB}|is|are|as|by|with|to|for|an?|the|values?|of|or|and|where)\b)"
)
_ANY_NUMBER = r"(?<![\w.-])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w)"
_CODE = rf"(?=-|99){_ANY_NUMBER}"
_CODE_STATEMENT = re.compile(
    rf"{_MISSING_TERM}(?: [a-z]+){{0,3}}?"
    rf"(?:(?:{_FILLER}+{_CODE})+|{_FILLER}*{_VERB}{_FILLER}+{_ANY_NUMBER})|"
    rf"(?:(?=-){_CODE}|{_CODE} ?(?:[=:]|is|for)|{_ANY_NUMBER} {_VERB}){_FILLER}+{_MISSING_TERM}",
    re.I,
)
_CONVENTIONAL_CODE = re.compile(r"-9{3,}\.(0|9+)|-99\.9+")


def find_totals(block: Block, columns: list[Floats]) -> set[int]:
    """Find summary rows by label, or a first or last row that equals the column sums."""
    body = block.body
    indices = {i for i, row in enumerate(body) if _SUMMARY_LABEL.fullmatch(row.get_cell(0))}
    indices = (
        indices if 2 * len(indices) < len(body) else set()
    )  # a label on most rows is a category
    for end in (0, len(body) - 1) if len(body) > 3 else ():
        has_label = "word" in map(classify_cell, body[end].cells) or not body[end].get_cell(0)
        other_values = [np.delete(values, [*indices, end]) for values in columns]
        # A short sum can match by coincidence, so count the terms in the matching sums.
        term_count = sum(
            np.count_nonzero(np.nan_to_num(addends))
            for addends, values in zip(other_values, columns, strict=True)
            if values[end] and np.isclose(np.nansum(addends), values[end], rtol=1e-4, atol=0)
        )
        if has_label and term_count >= 6:
            indices.add(end)
    return indices


def find_missing_codes(notes: str, columns: list[Floats]) -> tuple[float, ...]:
    """Return codes declared in `notes`, and conventional ones (−999) far below other values."""
    statements = " ".join(_CODE_STATEMENT.findall(notes.replace("−", "-")))
    declared_codes = {*map(float, re.findall(_ANY_NUMBER, statements, re.I))}
    codes = {code for code in declared_codes if any((values == code).any() for values in columns)}
    for values in columns:
        minimum = float(np.nanmin(values, initial=0))
        if (
            _CONVENTIONAL_CODE.fullmatch(repr(minimum))
            and values[values > minimum].min(initial=0) > minimum / 2
        ):
            codes.add(minimum)
    return tuple(sorted(codes))
