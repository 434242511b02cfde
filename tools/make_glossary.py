"""Write docs/glossary.md from assets/glossary.toml."""

from collections.abc import Iterable
from pathlib import Path

from gibbslab.app.figures.glossary import GlossaryEntry, load_entries
from gibbslab.app.figures.view import Tab
from gibbslab.app.tabs import TABS

PAGE = Path(__file__).parent.parent / "docs/glossary.md"
INTRODUCTION = """# Glossary

<!-- tools/make_glossary.py writes this page from assets/glossary.toml. -->

On screen, tap or point at a symbol to see its entry. With the keyboard, Tab to the ? beside an
equation and step through its symbols with ← and →.

Each subject keeps its textbooks' letters, so a letter may mean something else in another view. An
entry that names no views holds in its whole tab.
"""


def _format_row(entry: GlossaryEntry, *extra_cells: str) -> str:
    text = f"{entry.says} {entry.note}." if entry.note else entry.says
    return f"| {' | '.join([f'${entry.shown or entry.tex}$', entry.name, text, *extra_cells])} |\n"


def _format_table(headings: list[str], rows: Iterable[str]) -> str:
    return f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|\n{''.join(rows)}"


def _is_general(entry: GlossaryEntry) -> bool:
    return entry.sign or "*" in entry.where or set(TABS) <= set(entry.where)


def render_tab_table(tab: Tab) -> str:
    """Return the table of the tab's own symbols, starting with those common to all its views."""
    rows = {}
    for entry in load_entries():
        views = [view.title for view in tab.views if entry.applies_to(tab.id, view.id)]
        if views and not _is_general(entry):
            is_in_all_views = len(views) == len(tab.views)
            rows[
                _format_row(entry, "" if is_in_all_views else ", ".join(views))
            ] = not is_in_all_views
    return _format_table(["Symbol", "Name", "Meaning", "Views"], sorted(rows, key=rows.__getitem__))


def render_glossary() -> str:
    parts = [INTRODUCTION, *(f"## {tab.title}\n\n{render_tab_table(tab)}" for tab in TABS.values())]
    shared_table = _format_table(
        ["Symbol", "Name", "Meaning"], map(_format_row, filter(_is_general, load_entries()))
    )
    return "\n".join([*parts, f"## Shared symbols, signs and functions\n\n{shared_table}"])


if __name__ == "__main__":
    PAGE.write_text(render_glossary(), "utf-8")
