"""Fits a view's layout to the width of a journal's column."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ..figures.builder import FigureBuilder, FigureLayout, Node
from ..figures.panes import Group, Pane, list_panes
from ..figures.theme import Theme
from ..figures.view import View

_MIN_TICK_PIXELS = 8 * 96 / 72  # 8 pt
_MIN_PANE_WIDTH = 17  # in units of the font size


def scale_theme(theme: Theme, scale: float) -> Theme:
    """Return `theme` with its sizes multiplied by `scale`, or by more if the type needs it."""
    scale = max(scale, _MIN_TICK_PIXELS / theme.sizes["tick"])
    return replace(theme, sizes={name: scale * size for name, size in theme.sizes.items()})


def build_scaled_layout(view: View, theme: Theme) -> FigureLayout:
    root = view.build_figure(FigureBuilder(theme))
    return FigureLayout({pane.name: pane for pane in list_panes(root)}, root)


def reflow_node(root: Node, width: float) -> Node:
    """Return `root`, or its panes in a grid if one would be too narrow. `width` is in ems."""
    if min(unit_width for _, unit_width in _iter_units(root, width)) >= _MIN_PANE_WIDTH:
        return root
    rows: list[Node] = []
    units = [unit for unit, _ in _iter_units(root, width)]
    for is_text, group in itertools.groupby(units, lambda unit: list_panes(unit)[0].options["fit"]):
        column_count = 1 if is_text else max(1, int(width // _MIN_PANE_WIDTH))
        for cells in itertools.batched(group, column_count, strict=False):
            rows.append(Group("row", cells, None, stack=True))
    return Group("column", rows, None, stack=True)


def _iter_units(node: Node, width: float) -> Iterator[tuple[Node, float]]:
    """Yield each pane with its width. A row that a phone does not stack counts as one."""
    if isinstance(node, Pane) or not node.stack:
        yield node, width
        return
    weights = node.describe_node()["weights"]
    for child, weight in zip(node.children, weights, strict=True):
        share = weight / sum(weights) if node.direction == "row" else 1
        yield from _iter_units(child, share * width)
