"""The builder of a view's figure. A figure is built once per theme, and shared by all visitors."""

import functools
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gibbslab.assets import ASSETS
from gibbslab.core._runtime.threads import IN_BROWSER

from ..state.actions import Control, EventHandler
from .panes import Group, Pane, list_panes
from .plot import Plot
from .theme import THEMES, Theme

Node = Group | Pane


@dataclass(frozen=True)
class FigureBuilder:
    theme: Theme

    def create_row(
        self, *nodes: Node, weights: Sequence[float] | None = None, stack: bool = True
    ) -> Node:
        """Arrange `nodes` horizontally. A phone stacks them unless `stack` is False."""
        return Group("row", nodes, weights, stack)

    def create_column(self, *nodes: Node, weights: Sequence[float] | None = None) -> Node:
        """Arrange `nodes` vertically, with the x axes of plots aligned."""
        plots = [n for n in nodes if isinstance(n, Plot) and n.scales["y"].label is not None]
        for plot in plots:
            plot.is_aligned |= len(plots) > 1
        return Group("column", nodes, weights, True)

    def create_plot(self, name: str, title: str = "", **options: Any) -> Plot:
        return Plot(self.theme, name, title, **options)

    def create_pictures(
        self,
        name: str,
        title: str = "",
        *,
        on_pick: EventHandler | None = None,
        on_remove: EventHandler | None = None,
        on_paint: EventHandler | None = None,
        **options: Any,
    ) -> Pane:
        """Display table `name`: image (uint8, grey or RGB); maybe caption, name, selected, weight.

        A row with a `key` can be removed. `on_paint` gets each stroke's `path`, from (0, 0) at the
        top left to (1, 1). A touch paints only on a row that is `armed`, and scrolls elsewhere.
        """
        pane = Pane("pictures", name, title, **options)
        pane.images[name] = None
        for event, handler in {"pick": on_pick, "remove": on_remove, "paint": on_paint}.items():
            pane.add_handler(event, handler)
        return pane

    def create_words(
        self, name: str, title: str = "", *, on_pick: EventHandler | None = None, **options: Any
    ) -> Pane:
        """Display table `name`: word; maybe weight (0 to 1), note, joined (no space before).

        Words that are `selected` or `strongest` are scrolled into view.
        """
        pane = Pane("words", name, title, **options)
        pane.add_handler("pick", on_pick)
        return pane

    def create_table(
        self, name: str, title: str = "", *, math: Sequence[str] = (), **options: Any
    ) -> Pane:
        """Display table `name` as text. The columns in `math` hold LaTeX."""
        return Pane("table", name, title, math=math, **options)

    def create_rows(
        self,
        name: str,
        title: str,
        *,
        on_start: EventHandler,
        on_toggle: EventHandler,
        **options: Any,
    ) -> Pane:
        """Display a file's lines from table `name`: line, state, reason, text, x, y, gap, selected.

        A state is used, unticked, incomplete or other. Both handlers get the line as `index`.
        """
        pane = Pane("rows", name, title, **options)
        pane.add_handler("start", on_start)
        pane.add_handler("toggle", on_toggle)
        return pane

    def create_note(self, name: str, title: str = "", *, fit: bool = True, **options: Any) -> Pane:
        """Display a paragraph for each row of the column `text` in table `name`."""
        return Pane("note", name, title, fit=fit, **options)

    def create_controls(self, name: str, *controls: Control) -> Pane:
        """Display controls inside the figure, such as a text box above its heatmap."""
        pane = Pane("controls", name, fit=True)
        pane.controls = controls
        return pane


@dataclass(frozen=True)
class FigureLayout:
    panes: dict[str, Pane]
    root: Node

    def select_panes(self, names: Collection[str]) -> FigureLayout:
        """Return the layout with only the panes in `names`, which fill the space."""
        root = _prune_node(self.root, names)
        assert root
        return FigureLayout({pane.name: pane for pane in list_panes(root)}, root)

    def describe_layout(self, figure_id: str) -> dict[str, Any]:
        """Return the layout as JSON types. `figure_id` is "tab-view-theme"."""
        return _describe_node(self.root, figure_id)


def _prune_node(node: Node, names: Collection[str]) -> Node | None:
    if isinstance(node, Pane):
        return node if node.name in names else None
    pairs = zip(node.children, node.describe_node()["weights"], strict=True)
    remaining = [
        (pruned, weight) for child, weight in pairs if (pruned := _prune_node(child, names))
    ]
    if len(remaining) < 2:
        return remaining[0][0] if remaining else None
    return replace(
        node, children=[pruned for pruned, _ in remaining], weights=[w for _, w in remaining]
    )


def _describe_node(node: Node, figure_id: str) -> dict[str, Any]:
    if isinstance(node, Group):
        return node.describe_node() | {
            "children": [_describe_node(child, figure_id) for child in node.children]
        }
    document = {"document": get_plot_document(node, figure_id)} if isinstance(node, Plot) else {}
    return node.describe_node() | document


@functools.cache
def get_plot_document(plot: Plot, figure_id: str) -> dict[str, Any]:
    if IN_BROWSER:  # generated when the site was built
        return json.loads((ASSETS / "plots" / f"{figure_id}-{plot.name}.json").read_bytes())
    from .bokeh_plot import create_bokeh_document  # so that a view can be computed without Bokeh

    return create_bokeh_document(plot)


def build_layout(
    build_figure: Callable[[FigureBuilder], Node], theme: str = "light"
) -> FigureLayout:
    return _build_cached_layout(
        build_figure, theme
    )  # functools.cache would distinguish a default from the same argument


@functools.cache
def _build_cached_layout(build_figure: Callable[[FigureBuilder], Node], theme: str) -> FigureLayout:
    root = build_figure(FigureBuilder(THEMES[theme]))
    return FigureLayout({pane.name: pane for pane in list_panes(root)}, root)
