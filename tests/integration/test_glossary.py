"""Every displayed symbol has one entry in the glossary, which the manual includes."""

import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

from gibbslab.app.figures import glossary
from gibbslab.app.tabs import TABS
from symbols import collect_view_texts, find_undefined_symbols

VIEWS = [(tab.id, view.id) for tab in TABS.values() for view in tab.views]
TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/make_glossary.py"))


@pytest.mark.slow
@pytest.mark.parametrize(("tab", "view"), VIEWS)
def test_every_displayed_symbol_has_entry(tab, view):
    assert not find_undefined_symbols(tab, view, collect_view_texts(tab, view))


@pytest.mark.parametrize(("tab", "view"), VIEWS)
def test_no_symbol_has_two_meanings_in_one_view(tab, view):
    entries = glossary.list_view_entries(tab, view)
    counts = Counter(
        spelling for entry in entries for spelling in {*entry.spellings, *entry.plain_spellings}
    )
    assert [symbol for symbol, count in counts.items() if count > 1] == []


def test_entries_have_valid_scopes_and_one_sentence_definitions():
    scopes = {"*", *TABS, *map("/".join, VIEWS)}
    for entry in glossary.load_entries():
        assert entry.where and set(entry.where) <= scopes, entry
        assert entry.says.endswith(".") and ". " not in entry.says and len(entry.says) < 130, entry


@pytest.mark.parametrize(
    ("kind", "text", "missing"),
    [
        ("tex", r"\entropy{T_c}/T + \Delta\mu\,\text{ of a b}", []),
        ("tex", r"T_Q + \kappa + \mathrm{erf}\,\muted{\mu}", ["Q", r"\kappa", r"\mathrm{erf}"]),
        ("text", "A gas at T_c, J₀ and μ_c is a fluid; it’s “Q” in MiniLM-L6", []),
        ("text", "height Q of −κρ², with a = 2", ["Q", "κ", "a"]),
    ],
)
def test_symbols_are_distinguished_from_words(kind, text, missing):
    assert list(find_undefined_symbols("lattice", "live", [(kind, text)])) == missing


def test_glossary_page_is_up_to_date():
    assert TOOL["PAGE"].read_text("utf-8") == TOOL["render_glossary"](), (
        "Run tools/make_glossary.py"
    )


def test_undefined_subscripted_symbol_is_not_partially_matched():
    matches = re.findall(
        glossary.describe_glossary("hopfield", "recall")["text"], "below T_c, T is low"
    )
    assert [symbol for symbol in matches if symbol] == ["T"]
