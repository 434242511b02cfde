"""The visual order of tokens in right-to-left text, which matplotlib applies only to one string."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

_SPECIAL_TOKEN = re.compile(r"\[[A-Z]+\]|<.+>")


def order_bidirectional_rows(
    words: Sequence[str], rows: Sequence[Sequence[int]]
) -> list[list[int]]:
    """Return each row of indices into `words` from left to right."""
    directions = [_is_right_to_left(word) for word in words]
    base = next((direction for direction in directions if direction is not None), False)
    strong = [(index, rtl) for index, rtl in enumerate(directions) if rtl is not None]
    for (start, before), (stop, after) in itertools.pairwise(strong):
        if before == after:  # neutral tokens join a run that surrounds them
            directions[start:stop] = [before] * (stop - start)
    ordered_rows = []
    for row in rows:
        groups = itertools.groupby(row, lambda i: base if directions[i] is None else directions[i])
        runs = [list(run)[:: -1 if rtl else 1] for rtl, run in groups]
        ordered_rows.append([index for run in runs[:: -1 if base else 1] for index in run])
    return ordered_rows


def _is_right_to_left(word: str) -> bool | None:
    classes = [] if _SPECIAL_TOKEN.match(word) else map(unicodedata.bidirectional, word)
    return next((name != "L" for name in classes if name in ("L", "R", "AL")), None)
