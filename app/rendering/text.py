"""Text, legends and tables as matplotlib offset boxes. All sizes are in CSS pixels."""

import functools
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib import offsetbox, rcParams
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.offsetbox import OffsetBox
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from ..figures.panes import Pane
from ..figures.theme import Theme
from ..state.formatting import format_number
from ..state.results import Result, Table
from .bidi import order_bidirectional_rows
from .canvas import POINTS_PER_PIXEL

_CRITICAL_SUBSCRIPT = re.compile(r"(?<!\w)([TμαρRr])_c(?!\w)")
_MATHTEXT_SUBSTITUTIONS = {
    r"\\(energy|entropy|state|weight|muted|textstyle|[bB]igg?)(?![a-zA-Z])": "",
    r"\\tfrac(\d)(\d|\\[a-z]+)": r"\\frac{\1}{\2}",
    r"\\tfrac(\d)": r"\\frac{\1}",
    r"\\t(frac|binom)": r"\\\1",
    r"(?<=[\w)}])\\(ln|cos)": r"\\,\\\1",
    r"\\[lr]Vert": r"\\Vert",
    r"\\(ge|le|ne)(?![a-z])": r"\\\1q",
    r"\\sum": r"{\\sum}",  # sets the limits beside the symbol, as in inline math
}
_LINE_STYLES = {"exact": "solid", "approximate": (0, (2.5, 1.2)), "guide": (0, (1, 1))}
_MAX_DATA_ROWS = 16


def normalize_text(text: str) -> str:
    """Use the font's subscript in symbols such as T_c, and replace characters that XML forbids."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\ufffe\uffff]", " ", text)
    return _CRITICAL_SUBSCRIPT.sub("\\1\ua700", text)


def measure_text(text: str, size: float) -> float:
    """Return the width of `text` on a single line, in the current figure's fonts."""
    return _measure_in_families(text, size, tuple(rcParams["font.family"]))


@functools.lru_cache(maxsize=4096)
def _measure_in_families(text: str, size: float, families: tuple[str, ...]) -> float:
    font = FontProperties(family=[*families], size=size)
    line = normalize_text(text).replace("\n", " ")
    return text_to_path.get_text_width_height_descent(line, font, False)[0]


def truncate_text(text: str, size: float, max_width: float) -> str:
    while len(text) > 1 and measure_text(text, size) > max_width:
        text = text[: min(len(text) - 2, int(max_width))] + "…"
    return normalize_text(text)


def _wrap_items[T](items: Sequence[T], widths: Iterable[float], max_width: float) -> list[list[T]]:
    """Split `items` into lines. textwrap counts characters, so each pixel is passed as one."""
    placeholders = " ".join("x" * max(1, math.ceil(width) - 1) for width in widths)
    lines = textwrap.wrap(placeholders, max(1, int(max_width)), break_long_words=False)
    remaining = iter(items)
    return [list(islice(remaining, len(line.split()))) for line in lines]


def wrap_text(text: str, size: float, max_width: float) -> str:
    """Insert line breaks between words, and inside any word that is wider than `max_width`."""
    parts: list[str] = []
    for word in normalize_text(text).split():
        parts += [f"{word} "] if measure_text(word, size) <= max_width else [*word, " "]
    # A glyph after each part makes the measurement include its trailing space and side bearing.
    widths = [measure_text(f"|{part}|", size) - measure_text("||", size) for part in parts]
    return "\n".join("".join(line).strip() for line in _wrap_items(parts, widths, max_width))


@dataclass(frozen=True)
class BoxBuilder:
    """Creates the offset boxes of one figure."""

    figure: Figure
    theme: Theme
    has_descriptions: bool = True

    def measure_box(self, box: OffsetBox) -> Bbox:
        box.set_figure(self.figure)
        return box.get_bbox(self.figure.canvas.get_renderer())  # type: ignore[attr-defined]

    def add_box(self, box: OffsetBox, left: float, top: float) -> None:
        anchor = self.figure.transFigure.inverted().transform((left, top))
        position: Any = {"bbox_to_anchor": anchor, "bbox_transform": self.figure.transFigure}
        self.figure.add_artist(
            offsetbox.AnchoredOffsetbox(
                "upper left", child=box, pad=0, borderpad=0, frameon=False, **position
            )
        )

    def pack_row(self, boxes: Sequence[OffsetBox], gap: float, align: Any = "center") -> OffsetBox:
        return offsetbox.HPacker(0, gap * POINTS_PER_PIXEL, align=align, children=list(boxes))

    def pack_column(
        self, boxes: Iterable[OffsetBox | None], gap: float, align: Any = "left"
    ) -> OffsetBox:
        children = [box for box in boxes if box] or [offsetbox.DrawingArea(0, 0)]
        return offsetbox.VPacker(0, gap * POINTS_PER_PIXEL, align=align, children=[*children])

    def pack_flow(self, boxes: Sequence[OffsetBox], gap: float, width: float) -> OffsetBox:
        widths = [self.measure_box(box).width + gap for box in boxes]
        rows = _wrap_items(boxes, widths, width + gap)
        return self.pack_column([self.pack_row(row, gap) for row in rows], gap / 4)

    def create_text(
        self, text: str, size: float, colour: str = "ink", width: float = 0, **style: Any
    ) -> offsetbox.TextArea:
        """Return literal text, wrapped at `width` unless that is 0."""
        text = wrap_text(text, size, width) if width else normalize_text(text)
        style |= {"size": size * POINTS_PER_PIXEL, "color": self.theme.colours[colour]}
        return offsetbox.TextArea(text or " ", textprops=style)

    def create_formula(
        self, latex: str, size: float, colour: str = "ink", max_width: float = math.inf
    ) -> OffsetBox | None:
        """Return None if mathtext cannot parse `latex`."""
        source = latex
        for pattern, replacement in _MATHTEXT_SUBSTITUTIONS.items():
            source = re.sub(pattern, replacement, source)
        # A path effect draws glyphs as outlines, so an SVG viewer needs no math fonts.
        box = self.create_text("", size, colour, parse_math=True, path_effects=[Normal()])
        box.set_text(f"${source}$")
        try:
            scale = max_width / self.measure_box(box).width
        except ValueError:
            return None
        return box if scale >= 1 else self.create_formula(latex, scale * size, colour)

    def _create_swatch(self, width: float, height: float, colour: str, **style: Any) -> OffsetBox:
        """Return a horizontal line of thickness `height`, with a marker at its centre if given."""
        width, height = width * POINTS_PER_PIXEL, height * POINTS_PER_PIXEL
        style |= {"color": self.theme.colours[colour], "linewidth": height, "markevery": [1]}
        area = offsetbox.DrawingArea(width, height)
        area.add_artist(
            Line2D([0, width / 2, width], [height / 2] * 3, solid_capstyle="butt", **style)
        )
        return area

    def create_heading(self, pane: Pane, result: Result, width: float) -> OffsetBox:
        """Return the pane's title, legend and description."""
        size = self.theme.sizes["tick"]
        text = result.titles.get(pane.name, pane.options["title"])
        parts: list[OffsetBox] = [self.create_text(text, 1.08 * size, width=width)] if text else []
        if entries := [
            self._create_legend_entry(entry, width)
            for entry in pane.options.get("keys", ())
            if not entry.get("needs")
            or any(map(len, result.tables.get(entry["needs"], {}).values()))
        ]:
            parts.append(self.pack_flow(entries, 0.9 * size, width))
            if (gap := width - sum(self.measure_box(part).width for part in parts)) >= size:
                parts = [self.pack_row(parts, gap)]
        text = result.pane_descriptions.get(pane.name, pane.options["description"])
        if text and self.has_descriptions:
            parts.append(self.create_text(text, size, "muted", width))
        return self.pack_column(parts, 0.25 * size)

    def _create_legend_entry(self, entry: dict[str, Any], width: float) -> OffsetBox:
        size, shape = self.theme.sizes["tick"], entry.get("shape")
        if shape is None:
            return self._create_colour_bar(entry)
        if marker := {"dot": "o", "box": "s"}.get(shape):
            style = {"marker": marker, "markersize": 0.6 * size * POINTS_PER_PIXEL}
            parts = [self._create_swatch(0.7 * size, 0, entry["colour"], **style)]
        else:
            thickness, dashes = self.theme.sizes["line"], _LINE_STYLES[shape]
            parts = [self._create_swatch(1.5 * size, thickness, entry["colour"], linestyle=dashes)]
        label = self.create_text(entry["label"], size, "muted", width - 2 * size)
        return self.pack_row([*parts, label], 0.35 * size)

    def _create_colour_bar(self, entry: dict[str, Any]) -> OffsetBox:
        """Return the gradient between its two labels, with any `ticks` below it."""
        size, ticks = self.theme.sizes["tick"], entry["ticks"]
        column_count, zoom = 128 if ticks else 64, 0.07 * size * POINTS_PER_PIXEL
        colour_map = LinearSegmentedColormap.from_list("", entry["ramp"])
        gradient = np.tile(np.arange(column_count), (10, 1))
        bar: OffsetBox = offsetbox.OffsetImage(gradient, cmap=colour_map, zoom=zoom)
        if ticks:
            font_size, colour = size * POINTS_PER_PIXEL, self.theme.colours["muted"]
            scale = offsetbox.DrawingArea(column_count * zoom, 1.2 * font_size)
            for fraction, label in ticks:
                x = fraction * column_count * zoom
                scale.add_artist(Line2D([x, x], [font_size, 1.2 * font_size], color=colour, lw=0.6))
                scale.add_artist(Text(x, 0, label, size=font_size, color=colour, ha="center"))
            bar = self.pack_column([bar, scale], 0)
        low, high = (self.create_text(entry[end], size, "muted") for end in ("low", "label"))
        return self.pack_row([low, bar, high], 0.35 * size, "top" if ticks else "center")

    def create_text_pane(self, pane: Pane, result: Result, width: float) -> OffsetBox:
        """Return the body of a pane of kind words, note, rows or table."""
        table, size = result.tables.get(pane.name, {}), self.theme.sizes["tick"]
        match pane.options["kind"]:
            case "words":
                return self._create_tokens(table, width, 3 if pane.options["fit"] else 9)
            case "note":
                notes = [self.create_text(t, size, "muted", width) for t in table.get("text", ())]
                return self.pack_column(notes, 0.25 * size)
            case "rows":
                states = enumerate(table.get("state", ()))
                rows = [row for row, state in states if state == "used"][:_MAX_DATA_ROWS]
                table = {c: [table[c][row] for row in rows] for c in ("line", "x", "y") if rows}
        return self._create_table(table, pane.options.get("math", ()), size, width)

    def _create_tokens(self, table: Table, width: float, max_rows: int) -> OffsetBox:
        size, palette = self.theme.sizes["tick"], self.theme.get_palette("weight")
        words = [truncate_text(word, size, width - size) for word in table.get("word", ())]
        notes = table.get("note", [""] * len(words))
        weights = np.clip(np.nan_to_num(table.get("weight", [0.0] * len(words))), 0, 1)
        widths = [
            max(measure_text(word, size), measure_text(note, 0.85 * size), 0.7 * size) + 0.6 * size
            for word, note in zip(words, notes, strict=True)
        ]

        def create_token(index: int) -> OffsetBox:
            lines = [
                offsetbox.DrawingArea(0, 0),  # top padding
                self.create_text(words[index], size),
                self.create_text(notes[index], 0.85 * size) if "note" in table else None,
                self._create_swatch(widths[index], 3, "weight", alpha=weights[index]),
            ]
            is_selected = "selected" in table and table["selected"][index]
            style = {
                "facecolor": palette[round(0.42 * 255 * weights[index])],
                "edgecolor": self.theme.colours["state"],
                "linewidth": 2 * POINTS_PER_PIXEL * is_selected,
            }
            column = self.pack_column(lines, 1, "center")
            return offsetbox.PaddedBox(column, draw_frame=True, patch_attrs=style)

        rows = _wrap_items(range(len(words)), [token_width + 3 for token_width in widths], width)
        rows = order_bidirectional_rows(words, rows)
        boxes = [self.pack_row([*map(create_token, row)], 3) for row in rows[:max_rows]]
        if len(rows) > max_rows:
            notice = f"The text goes on, to {len(words):,} tokens in all."
            boxes.append(self.create_text(notice, size, "muted", width))
        return self.pack_column(boxes, 4)

    def _create_table(
        self, table: Table, math_columns: Sequence[str], size: float, width: float
    ) -> OffsetBox:
        def create_cell(name: str, value: Any) -> OffsetBox:
            if name in math_columns:
                return self.pack_column([self.create_formula(value, 1.1 * size)], 0)
            if isinstance(value, int | np.integer):
                value = f"{value:,}"
            text = value if isinstance(value, str) else format_number(value, 4)
            return self.create_text(truncate_text(text, size, width / 2), size)

        columns = [
            [self.create_text(name, size, "muted"), *(create_cell(name, v) for v in values)]
            for name, values in table.items()
        ]
        widths = [max(self.measure_box(cell).width for cell in cells) + size for cells in columns]
        if sum(widths) > width and size > 8:
            return self._create_table(table, math_columns, 0.92 * size, width)
        # Each cell's bottom border also sets its width.
        for cells, column_width in zip(columns, widths, strict=True):
            for index, cell in enumerate(cells):
                border = self._create_swatch(column_width * width / sum(widths), 1, "faint")
                cells[index] = self.pack_column([cell, border], 0.3 * size)
        rows = [self.pack_row(row, 0, "bottom") for row in zip(*columns, strict=True)]
        return self.pack_column(rows, 0.3 * size)
