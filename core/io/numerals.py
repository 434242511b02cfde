"""Parsing of formatted numbers in table cells: 1.5, 1,5, 1 234,5, −3, (3), $4, 12 %, 7 kg."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ..checks import Floats

_SYMBOL_TRANSLATION = str.maketrans("−–’", "--'", "$€£¥₹\u200b\u200e\u200f\ufeff")
_SCRIPT_CHARACTERS = re.compile("[¹²³⁰-₉]")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))")
_SUBSTITUTIONS = (
    (re.compile(r"^'? *([-+]?) *(?=[\d.,])", re.M), r"\1"),
    (re.compile(r"^\( ?([\d.,]+) ?\)$", re.M), r"-\1"),  # accounting notation for a negative
    (re.compile(r"^([\d.,]+)-$", re.M), r"-\1"),
    (re.compile(r"(?<=\d)[dD](?=[-+]\d)"), "e"),  # Fortran's exponent
)
_FOOTNOTE_MARKER = r" ?(?:[*†‡#§]+|\(\w{1,3}\)|\[\w{1,6}\])"
_NUMERAL = r"[-+]?(?:\d[\d.,]*|[.,]\d+)(?<!,)(?:[eE][-+]?\d+)?+"
_NUMBER = re.compile(
    rf"{_NUMERAL}(?: *[%°][CF]?| +[^\W\d][^\s.,]{{0,7}})?(?:{_FOOTNOTE_MARKER})? *"
)
_SUFFIXED_NUMERAL = re.compile(
    rf"^({_NUMERAL})( *[%°*†‡#§(\[].*| +[^\W\d].*|[^\W\d_]{{1,3}})? *$", re.M
)
_UNIT = re.compile(
    r"(?:[kMGTmμunc]?(?:[gmlLtVAWBJNΩ]|Hz|Pa|Wh)|[mμun]s|[kKM%°]|[bm]n|h|hrs?|min|hours?|days?|"
    r"lbs?|oz|ft|mi|thousand|[bm]illion)(?![^\W\d])|[%°]"
)
_DATE_OR_VERSION = re.compile(r"\.\d{1,2}\.|\.\d{4,}\.")
_MISSING_VALUE = re.compile(
    r"|[-–—?.:*]+|n\.?/?[ad]\.?|nan|null|none|nil|missing|[-+]?inf\w*|#.*", re.I
)
_PLAIN_CHARACTERS = dict.fromkeys(b"0123456789.,eE\n+-")

# 1,234 and 1.234 are ambiguous. Any other use of "." or "," determines the decimal mark.
_OTHER_MARK = {".": ",", ",": "."}
_AMBIGUOUS_NUMERAL = re.compile(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$", re.M)
_TWO_MARKS = re.compile(r"[.,]\d+[.,]")
_GROUPED_NUMERALS = {
    mark: re.compile(
        rf"^[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}}(?:[{mark}]\d*)?$", re.M
    )
    for mark, other in _OTHER_MARK.items()
}
_DECIMAL_NUMERALS = {
    mark: re.compile(rf"^[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?$", re.M) for mark in ".,"
}


def classify_numeral(cell: str) -> str:
    """Return "number", "remark" (a number followed by text), "word", or "" if missing."""
    text = _normalize_text(cell)
    if _SUFFIXED_NUMERAL.fullmatch(text) and not _DATE_OR_VERSION.search(text):
        return "number" if _NUMBER.fullmatch(text) else "remark"
    return "" if _MISSING_VALUE.fullmatch(cell) else "word"


def join_lines(cells: Sequence[str]) -> str:
    """Join `cells` one per line, so that one regex call processes a whole column."""
    text = "\n".join(cells)
    is_multiline = text.count("\n") >= len(cells)
    return "\n".join(cell.replace("\n", " ") for cell in cells) if is_multiline else text


class NumeralColumn:
    """One column's cells, normalized into a string with one line per cell."""

    def __init__(self, cells: Sequence[str]) -> None:
        text = join_lines(cells)
        if text.translate(_PLAIN_CHARACTERS) or "-\n" in text or text.endswith("-"):
            text = _normalize_text(text)
            # Strip a unit only if all cells have it: 5 g and 2 kg are not comparable as 5 and 2.
            units = {suffix: _get_unit(suffix) for _, suffix in {*_SUFFIXED_NUMERAL.findall(text)}}
            unit_suffixes = {*filter(units.get, units)} if len({*units.values()}) > 1 else ()
            text = _SUFFIXED_NUMERAL.sub(
                lambda match: match[0 if match[2] in unit_suffixes else 1], text
            )
        self._text = text
        unambiguous_text = _AMBIGUOUS_NUMERAL.sub("", text)
        self.decimal_marks = {
            mark for mark in ".," if _implies_decimal_mark(unambiguous_text, mark)
        }

    def find_ambiguous(self) -> tuple[int, str] | None:
        """Return the row index and text of the first cell that depends on the decimal mark."""
        match = _AMBIGUOUS_NUMERAL.search(self._text)
        return (self._text.count("\n", 0, match.start()), match[0]) if match else None

    def is_likely_grouped(self) -> bool:
        """Detect thousands separators: if 2.500 were a padded decimal, 900 would be 900.000."""
        has_trailing_zero = any(
            numeral.endswith("0") for numeral in _AMBIGUOUS_NUMERAL.findall(self._text)
        )
        return has_trailing_zero and bool(re.search(r"^[-+]?[1-9]\d{0,2}$", self._text, re.M))

    def parse_values(self, mark: str) -> Floats:
        """Parse the cells, with NaN for non-numbers. Ambiguous cells use the decimal `mark`."""
        text = self._text
        if mark == "," or "," in text:
            text = _remove_grouping(text, mark)
            if _TWO_MARKS.search(text):  # a numeral such as 1.234,5 implies its decimal mark
                text = _AMBIGUOUS_NUMERAL.sub(r"\g<0>0", text)  # a fourth digit keeps these decimal
                text = _remove_grouping(text, _OTHER_MARK[mark])
        cells = text.replace(",", ".").replace("_", "?").split("\n")
        try:
            values = np.array(cells, float)
        except ValueError:
            numbers = {cell: _parse_float(cell) for cell in {*cells}}
            values = np.array([numbers[cell] for cell in cells])
        return np.where(np.isfinite(values), values, np.nan)


def _get_unit(suffix: str) -> str:
    return match[0] if (match := _UNIT.match(suffix.strip())) else ""


def _implies_decimal_mark(text: str, mark: str) -> bool:
    if mark in text and _DECIMAL_NUMERALS[mark].search(text):
        return True
    return _OTHER_MARK[mark] in text and bool(_GROUPED_NUMERALS[mark].search(text))


def _remove_grouping(text: str, mark: str) -> str:
    """Remove the thousands separators from the numerals whose decimal mark is `mark`."""
    if _OTHER_MARK[mark] not in text:
        return text
    return _GROUPED_NUMERALS[mark].sub(lambda match: match[0].replace(_OTHER_MARK[mark], ""), text)


def _normalize_text(text: str) -> str:
    # NFKC converts full-width digits and no-break spaces. Replace superscripts first: 10² ≠ 102.
    text = unicodedata.normalize("NFKC", _SCRIPT_CHARACTERS.sub("^", text))
    text = _SPACED_THOUSANDS.sub("", text.translate(_SYMBOL_TRANSLATION))
    for pattern, replacement in _SUBSTITUTIONS:
        text = pattern.sub(replacement, text)
    return text


def _parse_float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
