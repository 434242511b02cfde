"""Renders a result without a browser, as HoloViews elements or as an SVG, PDF or PNG file."""

import holoviews as hv

from gibbslab.core import checks

from ..engine.app_state import AppState
from ..figures.theme import THEMES
from ..state.results import Result
from .figure import render_figure
from .overlays import create_overlay
from .pane_adapters import GRAPHIC_KINDS, apply_last_frame, convert_to_plot
from .still_options import StillOptions

_DEFAULT_OPTIONS = StillOptions()
KINDS = ("svg", "pdf", "png")
_PLOT_SIZE, _SQUARE_SIZE = (380, 270), (300, 300)  # pixels inside a plot's axes


def to_holoviews(app_state: AppState, result: Result, theme: str = "light") -> hv.Layout:
    """Return an Overlay for each visible plot, picture pane and lattice.

    HoloViews requires capitalized names, so the pane "mean-field" is `layout.Mean_field`.
    """
    checks.validate_choice("theme", theme, THEMES)
    result = apply_last_frame(app_state, result)
    items = []
    for name, pane in app_state.get_layout(theme).panes.items():
        if pane.options["kind"] in GRAPHIC_KINDS and name not in result.hidden:
            size = _SQUARE_SIZE if pane.options["square"] else _PLOT_SIZE
            plot, tables = convert_to_plot(pane, result, THEMES[theme], size)
            if plot.list_drawn_marks(tables):
                overlay = create_overlay(
                    plot, tables, result, size, ["bokeh", "matplotlib"], has_colour_bars=True
                )
                items.append(((overlay.group,), overlay))
    layout = hv.Layout(items).cols(2 if len(items) == 4 else 3)
    layout.opts(backend="bokeh", shared_axes=False)
    return layout.opts(backend="matplotlib", sublabel_format="", hspace=0.4, vspace=0.4)


def render_still(
    app_state: AppState,
    result: Result,
    kind: str,
    theme: str = "light",
    options: StillOptions = _DEFAULT_OPTIONS,
) -> bytes:
    """Return the figure with its equation, summary and settings, in the file format `kind`."""
    checks.validate_choice("kind", kind, KINDS)
    checks.validate_choice("theme", theme, THEMES)
    return render_figure(app_state, apply_last_frame(app_state, result), kind, theme, options)
