"""Collects the symbols that a view displays, at every setting that could change them."""

import functools
import re

from gibbslab.app.engine import url_codec
from gibbslab.app.engine.descriptions import describe_controls
from gibbslab.app.figures import glossary
from gibbslab.app.state.actions import Upload
from gibbslab.app.state.context import Context
from gibbslab.app.state.parameters import Choice, Flag
from gibbslab.app.tabs import TABS
from pages import HeadlessPage

LETTER_PATTERN = re.compile(r"[A-Za-zΑ-Ωα-ω]")
# Layout commands and school-level notation. Any other LaTeX command needs a glossary entry.
KNOWN_COMMANDS = set(
    """energy entropy state weight muted text textstyle displaystyle quad qquad big Big bigl bigr
    left right frac tfrac sqrt binom tbinom approx times le ge ne pm infty cos min max to
    Rightarrow lt gt dots ldots mathbf""".split()  # noqa: SIM905
)
MAX_OPTIONS = 6
# Settings with these suffixes need a download or a long computation, and change no text.
SKIPPED_SUFFIXES = ("model", "lm", "size")
# Queries for the equations that no single Choice or Flag change displays.
EXTRA_QUERIES = {
    "lattice/transition": ["experiment=droplets&temperature=0.4"],
    "hopfield/capacity": ["temperature=0.3", "correlation=0.02"],
    "attention/levels": ["beta=0", "beta=inf"],
    "sdm/keeler": ["at_patterns=1&point_write=1&signed_read=1"],
    "kernel/fit": ["estimator=local-linear&kernel=box"],
}


def find_undefined_symbols(tab, view, texts):
    """Return {symbol: text} for the symbols with no entry. `texts` are (kind, string) pairs."""
    patterns, undefined_symbols = glossary.describe_glossary(tab, view), {}
    for kind, text in texts:
        symbols = LETTER_PATTERN.findall(re.sub(patterns[kind], " ", text))
        if kind == "tex":
            other_matches = (
                match[0] for match in re.finditer(patterns[kind], text) if not match[1]
            )
            commands = (re.match(r"\\([A-Za-z]+)(\{.*)?", fragment) for fragment in other_matches)
            symbols += [
                command[0] for command in commands if command and command[1] not in KNOWN_COMMANDS
            ]
        undefined_symbols |= dict.fromkeys(symbols, text)
    return undefined_symbols


def iter_app_states(tab, view):
    """Yield the view's default AppState, one per Choice or Flag change, and imported-data ones."""
    base_link = f"tab={tab}&view={view}&panes=all"
    app_state = url_codec.parse_url_strict(base_link, Context())
    yield app_state
    queries = list(EXTRA_QUERIES.get(f"{tab}/{view}", []))
    for name, control in app_state.view.named_controls.items():
        parameter = app_state.state.get_parameter(name) if isinstance(control, str) else None
        if name.endswith(SKIPPED_SUFFIXES):
            continue
        if isinstance(parameter, Flag):
            queries.append(f"{name}={int(not getattr(app_state.state, name))}")
        elif isinstance(parameter, Choice):
            options = parameter.get_options(app_state.state, app_state.context)
            alternatives = [
                option for option in options if option != getattr(app_state.state, name)
            ]
            queries += [f"{name}={option}" for option in alternatives[:MAX_OPTIONS]]
    for query in queries:
        yield url_codec.parse_url_strict(f"{base_link}&{query}", Context())
    yield from _iter_states_with_data(tab, view)


def _iter_states_with_data(tab, view):
    for source_tab in TABS.values():
        for source_view in source_tab.views:
            for index, bridge in enumerate(source_view.bridges):
                if bridge.to == tab:
                    app_state = _cross_bridge(source_tab.id, source_view.id, index)
                    yield from [app_state] if app_state.view.id == view else []
    if tab == "kernel":
        page = HeadlessPage("tab=kernel&view=fit&panes=all")
        button = next(
            n for n, c in page.app_state.view.named_controls.items() if isinstance(c, Upload)
        )
        rows = "".join(f"{i},{i * i % 7}\n" for i in range(20))
        page.upload_files(button.removeprefix("do:"), ("own.csv", f"time,height\n{rows}".encode()))
        yield page.open_view(tab, view).send_message("details", on=True).app_state


@functools.cache
def _cross_bridge(tab, view, index):
    page = HeadlessPage(f"tab={tab}&view={view}", Context())
    return page.send_message("bridge", index=index).send_message("details", on=True).app_state


def collect_result_texts(app_state, result):
    tex, plain = (
        [result.equation],
        [result.summary, *result.titles.values(), *result.pane_descriptions.values()],
    )
    plain += [axis.label for axis in result.axes.values()]
    for control in describe_controls(app_state).values():
        link = control.get("link", {})
        tex += [control.get("symbol"), link.get("formula") and f"g = {link['formula']}"]
        plain += [control["label"], link.get("unit"), link and "g = β/β₀"]
        plain += [label for label, _ in control.get("marks", [])]
    for pane in app_state.view.panes.values():
        options, table = pane.options, result.tables.get(pane.name, {})
        plain += [options["title"], options["description"]]
        plain += [key.get(field) for key in options.get("keys", []) for field in ("label", "low")]
        if options["kind"] == "plot":
            plain += [scale.label for scale in pane.scales.values()]
            text_columns = (
                t["text"]
                for mark, t in pane.list_drawn_marks(result.tables)
                if mark.glyph == "text"
            )
            plain += [
                text for texts in text_columns for text in texts if len(text.strip(" ·'’#")) > 1
            ]
        elif options["kind"] in ("table", "note"):
            for heading, cells in table.items():
                plain.append(heading)
                strings = [cell for cell in cells if isinstance(cell, str)]
                (tex if heading in options.get("math", ()) else plain).extend(strings)
    return {("tex", t) for t in tex if t} | {("text", t) for t in plain if t}


def collect_view_texts(tab, view):
    """Return the view's (kind, string) texts. Its first result already has all the labels."""
    text_sets = (
        collect_result_texts(
            app_state, next(app_state.view.iter_results(app_state.state, app_state.context))
        )
        for app_state in iter_app_states(tab, view)
    )
    return set().union(*text_sets)
