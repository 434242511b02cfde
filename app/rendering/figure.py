"""A still: the view's panes in nested grids, between the question and the footer."""

import math
from collections.abc import Iterator

import numpy as np
from holoviews.plotting.mpl import MPLRenderer
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec
from matplotlib.offsetbox import OffsetBox
from matplotlib.transforms import Bbox

from ..engine.app_state import AppState
from ..engine.descriptions import describe_controls
from ..engine.disclosure import Disclosure
from ..figures.builder import Node
from ..figures.panes import Group, Pane, list_panes
from ..figures.plot import Plot
from ..figures.theme import THEMES
from ..state.formatting import truncate_middle
from ..state.parameters import Flag, Playhead, resolve_step
from ..state.results import Result
from .axes import add_axes, format_axes, move_axes
from .canvas import DPI, create_figure, save_figure
from .fonts import FontSelection, select_fonts
from .overlays import create_overlay
from .pane_adapters import GRAPHIC_KINDS, Tables, convert_to_plot
from .reflow import build_scaled_layout, reflow_node, scale_theme
from .still_options import StillOptions
from .text import BoxBuilder, normalize_text

# In units of the font size, so that the projector theme gets a larger figure.
_WIDTH, _MIN_HEIGHT, _MIN_PLOT_HEIGHT = 82.4, 40, 8
_PRINT_DPI = 600


def select_figure_fonts(app_state: AppState, result: Result) -> FontSelection:
    drawn = Disclosure(app_state, result).result
    axes = [vars(axis) for axis in drawn.axes.values()]
    return select_fonts([vars(drawn), axes, app_state.selection.caption, app_state.view.question])


def render_figure(
    app_state: AppState, result: Result, kind: str, theme_name: str, options: StillOptions
) -> bytes:
    theme, layout = THEMES[theme_name], app_state.get_layout(theme_name)
    width = _WIDTH * theme.sizes["text"]
    if options.width_inches:
        theme = scale_theme(theme, DPI * options.width_inches / width)
        layout = build_scaled_layout(app_state.view, theme).select_panes(layout.panes)
        width = DPI * options.width_inches
    em, caption = theme.sizes["text"], app_state.selection.caption
    names = [name for name, pane in layout.panes.items() if pane.options["kind"] != "controls"]
    names = [name for name in names if name not in result.hidden]
    root = layout.select_panes(names).root if names else Pane("note", "")
    root = reflow_node(root, width / em) if options.width_inches else root
    # HoloViews disables pyplot's interactive mode, which `ioff` restores on exit.
    with create_figure(theme, select_figure_fonts(app_state, result)) as figure, pyplot.ioff():
        builder = BoxBuilder(figure, theme, has_descriptions=not options.is_bare)
        header = footer = builder.pack_column([], 0)
        grid = _PaneGrid(builder, result, keeps_aspects=bool(options.width_inches))
        min_height = 0 if options.width_inches else _MIN_HEIGHT * em
        heights = [0, max(min_height, sum(grid.measure_node(root, width))), 0.5 * em]
        if not (options.is_bare or caption):
            header = builder.create_text(app_state.view.question, 1.25 * em, width=width - 2 * em)
            heights[0] = builder.measure_box(header).height + 1.2 * em
        if caption or not options.is_bare:
            footer = _create_footer(builder, app_state, result, width - 2 * em, options.is_bare)
            heights[2] = builder.measure_box(footer).height + 2.4 * em
        figure.set_size_inches(width / DPI, math.ceil(sum(heights)) / DPI)
        figure.subplots_adjust(left=0, bottom=0, right=1, top=1, wspace=0, hspace=0)
        builder.add_box(header, em, figure.bbox.height - 1.2 * em)
        builder.add_box(footer, em, heights[2] - 1.2 * em)
        grid.draw_panes(root, figure.add_gridspec(3, 1, height_ratios=heights)[1])
        return save_figure(
            figure, kind, app_state.view_label, _PRINT_DPI if options.width_inches else 2 * DPI
        )


class _PaneGrid:
    """Maps rows and columns to gridspecs. A cell is padded by 1 em at the left, right and top."""

    def __init__(self, builder: BoxBuilder, result: Result, keeps_aspects: bool) -> None:
        self._keeps_aspects = keeps_aspects
        self._builder, self._result, self._em = builder, result, builder.theme.sizes["text"]
        self._headings: dict[Pane, OffsetBox] = {}
        self._text_bodies: dict[Pane, OffsetBox] = {}
        self._heights: dict[int, tuple[float, float]] = {}  # by the id of each node

    def measure_node(self, node: Node, width: float) -> tuple[float, float]:
        """Create the text boxes of `node`, and return its heading and minimum body heights."""
        builder, em = self._builder, self._em
        if isinstance(node, Pane):
            self._headings[node] = builder.create_heading(node, self._result, width - 2 * em)
            heading = builder.measure_box(self._headings[node]).height + 1.4 * em
            body = _MIN_PLOT_HEIGHT * em
            if self._keeps_aspects:  # those of a phone, whose screen is as narrow as a column
                aspect = node.options["aspect"] or (1 if node.options["square"] else 1.45)
                body = max(body, (width - 2 * em) / aspect)
            if node.options["kind"] not in GRAPHIC_KINDS:
                box = builder.create_text_pane(node, self._result, width - 2 * em)
                self._text_bodies[node], body = box, builder.measure_box(box).height
        elif node.direction == "row":
            widths = width * _get_weights(node) / _get_weights(node).sum()
            heading, body = np.max(
                [*map(self.measure_node, node.children, widths, strict=True)], axis=0
            )
        else:
            heading, body = 0, sum(sum(self.measure_node(child, width)) for child in node.children)
        self._heights[id(node)] = heading, body
        return heading, body

    def _iter_cells(
        self, node: Node, spec: SubplotSpec, heading_height: float = 0
    ) -> Iterator[tuple[Pane, Bbox, float]]:
        """Yield each pane, its cell, and the height of the tallest heading in its row."""
        figure = self._builder.figure
        cell = spec.get_position(figure).transformed(figure.transFigure)
        heading_height = max(heading_height, self._heights[id(node)][0])
        if isinstance(node, Pane):
            yield node, cell, heading_height
            return
        weights = _get_weights(node)
        if node.direction == "row":
            grid = spec.subgridspec(1, len(weights), width_ratios=weights)
        else:
            weights *= [not all(p.options["fit"] for p in list_panes(c)) for c in node.children]
            # An extra empty cell takes the free height if all weights are 0.
            weights, heading_height = np.append(weights, 1e-9), 0
            min_heights = np.array([*(sum(self._heights[id(c)]) for c in node.children), 0])
            for _ in range(len(weights)):  # fix undersized cells at their minimum, and redistribute
                free_height = cell.height - min_heights[weights == 0].sum()
                heights = np.where(weights, free_height * weights / weights.sum(), min_heights)
                weights[heights < min_heights - 0.01] = 0
            grid = spec.subgridspec(len(heights), 1, height_ratios=heights)
        for index, child in enumerate(node.children):
            yield from self._iter_cells(child, grid[index], heading_height)

    def draw_panes(self, root: Node, spec: SubplotSpec) -> None:
        builder, result, em = self._builder, self._result, self._em
        plots = []
        for pane, cell, heading_height in self._iter_cells(root, spec):
            body = Bbox.from_extents(cell.x0 + em, cell.y0, cell.x1 - em, cell.y1 - heading_height)
            builder.add_box(self._headings[pane], body.x0, cell.y1 - em)
            if pane in self._text_bodies:
                builder.add_box(self._text_bodies[pane], body.x0, body.y1)
                continue
            plot, tables = convert_to_plot(pane, result, builder.theme, body.size)
            if plot.list_drawn_marks(tables):
                axes = add_axes(builder.figure, plot, tables, result, body)
                plots.append((axes, plot, tables, body))
        aligned = [(axes, round(body.x0)) for axes, plot, _, body in plots if plot.is_aligned]
        for axes, plot, tables, body in plots:
            if plot.is_aligned:
                column = [other.bbox for other, left in aligned if left == round(body.x0)]
                left, right = max(b.x0 for b in column), min(b.x1 for b in column)
                move_axes(axes, left, axes.bbox.y0, right, axes.bbox.y1)
            _draw_marks(axes, plot, tables, result, body)


def _get_weights(group: Group) -> np.ndarray:
    return np.array(group.describe_node()["weights"], float)


def _draw_marks(axes: Axes, plot: Plot, tables: Tables, result: Result, cell: Bbox) -> None:
    overlay = create_overlay(plot, tables, result, axes.bbox.size, ["matplotlib"])
    overlay.opts(backend="matplotlib", title="", show_legend=False)
    MPLRenderer.instance().get_plot(overlay, fig=axes.figure, axis=axes)
    format_axes(axes, plot, tables, result, cell)  # HoloViews has overwritten the format
    for text in axes.texts:
        is_visible = axes.bbox.padded(3).contains(*axes.transData.transform(text.get_position()))
        text.set(text=normalize_text(text.get_text()), visible=is_visible)
    if tables is not result.tables:  # the outlines of pictures lie on the edge of the axes
        for collection in axes.collections:
            collection.set_clip_on(False)


def _create_footer(
    builder: BoxBuilder, app_state: AppState, result: Result, width: float, is_bare: bool
) -> OffsetBox:
    """Return the equation and summary, or the caption, above the main and changed settings."""
    em, size, state = builder.theme.sizes["text"], builder.theme.sizes["tick"], app_state.state
    disclosed = state.get_parameters().keys() - Disclosure(app_state, result).undrawn_text_keys
    main_controls, settings = app_state.selection.get_main_controls(app_state.view), []
    for name, control in () if is_bare else describe_controls(app_state).items():
        if name in disclosed and (name in main_controls or control.get("changed")):
            parameter, value = state.get_parameter(name), getattr(state, name)
            if isinstance(parameter, Playhead):
                value = resolve_step(value, result.steps or 0)
            if text := truncate_middle(" ".join(parameter.format_for_display(value).split()), 60):
                parts: list[OffsetBox] = [
                    builder.create_text(f"{parameter.label}: {text}", size, "muted")
                ]
                # The label of a flag continues from its symbol.
                if isinstance(parameter, Flag) and parameter.symbol:
                    symbol = builder.create_formula(parameter.symbol, 1.08 * size, "muted")
                    parts = [symbol, *parts] if symbol else parts
                settings.append(builder.pack_row(parts, 0.3 * size, "baseline"))
    text, equation = app_state.selection.caption, None
    if not text:
        text = result.summary
        equation = builder.create_formula(result.equation, 1.25 * em, max_width=width)
    elif "lattice" in app_state.get_layout().panes:
        text += " The lattice is a recording."
    paragraph = builder.create_text(text, em, width=width)
    settings_line = builder.pack_flow(settings, 1.6 * size, width)
    return builder.pack_column([equation, paragraph, settings_line], 0.6 * em)
