"""The meaning of each symbol in each view, from assets/glossary.toml."""

import functools
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gibbslab.assets import ASSETS

_SIGNS = {"langle": "⟨", "rangle": "⟩", "sum": "Σ", "partial": "∂", "|": "‖"}
_SUBSCRIPTS = str.maketrans("0123456789ij", "₀₁₂₃₄₅₆₇₈₉ᵢⱼ")

# Symbols are not matched inside these: LaTeX words and commands; and in plain text, quotations,
# words, names such as L6, and the English "a", "A" and "I".
_NOT_TEX = (
    r"\\(?:text|mathrm|operatorname)\{[^}]*\}"
    r"|\\(?:[bB]igg?[lr]?|left|right)(?![A-Za-z])(?:\\[A-Za-z]+|\\?.)"
    r"|\\[A-Za-z]+|\\."
)
_NOT_TEXT = (
    r"“[^”]*”|(?<![=+−] )(?:[aAI](?= [^=+−≈])|I(?=[,.;:]|$))"
    r"|[A-Za-z](?:[A-Za-z0-9é]|[-’'.][A-Za-z])+"
)


@dataclass(frozen=True)
class GlossaryEntry:
    tex: str
    name: str
    says: str
    where: Sequence[str]  # "*", "tab" or "tab/view"
    also: Sequence[str] = ()  # other ways to write it in LaTeX
    shown: str = ""  # displayed instead of `tex`
    sign: bool = False  # an operator or a relation, and not a quantity
    note: str = ""  # for the manual alone: its unit or formula

    @property
    def spellings(self) -> list[str]:
        return [self.tex, *self.also]

    @property
    def plain_spellings(self) -> list[str]:
        """The spellings that can be written without LaTeX."""
        return [*dict.fromkeys(filter(None, map(_latex_to_text, self.spellings)))]

    def applies_to(self, tab: str, view: str) -> bool:
        return any(scope in self.where for scope in ("*", tab, f"{tab}/{view}"))


def _command_to_unicode(command: re.Match[str]) -> str:
    name = command[1].removeprefix("var").replace("lambda", "lamda")  # as Unicode spells it
    case = "CAPITAL" if name[:1].isupper() else "SMALL"
    try:
        return _SIGNS.get(name) or unicodedata.lookup(f"GREEK {case} LETTER {name.upper()}")
    except KeyError:
        return command[0]


def _latex_to_text(tex: str) -> str:
    text = (
        re.sub(r"\\([A-Za-z]+|\|) ?", _command_to_unicode, tex).replace("^*", "*").replace("'", "′")
    )
    text = re.sub(r"_([\dij])", lambda match: match[1].translate(_SUBSCRIPTS), text)
    return "" if "\\" in text or "{" in text else text


@functools.cache
def load_entries() -> tuple[GlossaryEntry, ...]:
    tables = tomllib.loads((ASSETS / "glossary.toml").read_text("utf-8"))["symbols"]
    return tuple(GlossaryEntry(**entry) for entry in tables)


def list_view_entries(tab: str, view: str) -> list[GlossaryEntry]:
    return [entry for entry in load_entries() if entry.applies_to(tab, view)]


def _build_pattern(spellings: Sequence[str], excluded: str, *, is_symbol_first: bool) -> str:
    """Return a regular expression for Python and JavaScript whose only group is a symbol."""
    escaped = [
        re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", spelling)
        + ("(?![A-Za-z])" if re.search(r"\\[A-Za-z]+$", spelling) else "")
        for spelling in sorted(spellings, key=len, reverse=True)
    ]
    symbol = f"({'|'.join(escaped)})"
    return f"{symbol}|{excluded}" if is_symbol_first else f"{excluded}|{symbol}(?!_c)"


@functools.cache
def describe_glossary(tab: str, view: str) -> dict[str, Any]:
    """Return the view's entries for glossary.js, with patterns that find them in LaTeX and text."""
    entries = list_view_entries(tab, view)
    tex = {spelling: index for index, entry in enumerate(entries) for spelling in entry.spellings}
    text = {
        spelling: index for index, entry in enumerate(entries) for spelling in entry.plain_spellings
    }
    return {
        "entries": [(m.shown or m.tex, m.name, m.says, m.sign) for m in entries],
        "index": tex | text,
        "tex": _build_pattern([*tex], _NOT_TEX, is_symbol_first=True),
        "text": _build_pattern([*text], _NOT_TEXT, is_symbol_first=False),
    }
