"""A plot, declared as marks that each read a table of the result. It imports no plotting library.

Colours are tokens. In any option, "@name" reads each row's value from that column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..state.actions import EventHandler
from ..state.parameters import Span
from ..state.results import Axis, Result, Table
from .panes import Pane
from .shading import Shading
from .theme import THEMES, Ramp, Theme

_LEGEND_SHAPES = {"scatter": "dot", "circle": "dot", "quad": "box", "varea": "box"}


@dataclass(frozen=True)
class Mark:
    glyph: str  # named as in Bokeh, like its options
    table: str
    options: dict[str, Any]
    shading: Shading | None = None  # without one, a column of colours holds tokens

    @property
    def columns(self) -> dict[str, str]:
        """The column that each data-driven option reads."""
        texts = {name: value for name, value in self.options.items() if isinstance(value, str)}
        return {name: text[1:] for name, text in texts.items() if text.startswith("@")}

    @property
    def colour(self) -> str | None:
        """The main colour: a token, or "@column"."""
        colours = (self.options.get(f"{part}_color") for part in ("fill", "line", "text"))
        return next(filter(None, colours), None)

    def resolve_options(self, table: Table) -> dict[str, Any]:
        """Return the options, with each "@name" replaced by that column of `table`."""
        return self.options | {option: table[column] for option, column in self.columns.items()}


@dataclass(frozen=True)
class Scale:
    label: str | None  # None hides the axis
    span: Span | None  # None follows the data
    log: bool


class Plot(Pane):
    def __init__(
        self,
        theme: Theme,
        name: str,
        title: str,
        *,
        x: str | None = "",
        y: str | None = "",
        x_span: Span | None = None,
        y_span: Span | None = None,
        x_log: bool = False,
        y_log: bool = False,
        slant: float = 0.0,
        equal: bool = False,
        flush: bool = False,
        **options: Any,
    ) -> None:
        """`x` and `y` label the axes, and `slant` rotates the x tick labels, in radians.

        `equal` gives both axes one scale, and `flush` removes the top and bottom margins.
        """
        super().__init__("plot", name, title, keys=[], handles=[], **options)
        self.theme, self.slant, self.equal, self.flush = theme, slant, equal, flush
        self.scales = {"x": Scale(x, x_span, x_log), "y": Scale(y, y_span, y_log)}
        self.marks: list[Mark] = []
        self.static_tables: dict[str, Table] = {}  # tables that no result changes
        self.is_aligned = False  # with the x axes of the other plots in its column
        self.decoration: set[str] = set()  # tables that a CSV file omits
        self._legend_labels: dict[int, str] = {}  # by the id of each mark

    def add_mark(self, glyph: str, table: str, ramp: Ramp | None = None, **options: Any) -> None:
        """Add any Bokeh glyph. With `ramp`, a colour column holds numbers from 0 to 1."""
        self.marks.append(Mark(glyph, table, options, Shading(ramp) if ramp else None))
        self.tables.append(table)

    def add_polygon(self, name: str, x: list[float], y: list[float], **options: Any) -> None:
        """Add a constant polygon, which no result changes."""
        self.static_tables[name] = {"x": x, "y": y}
        self.marks.append(Mark("patch", name, {"x": "@x", "y": "@y", **options}))

    def add_line(
        self,
        table: str,
        colour: str = "ink",
        style: str = "exact",
        *,
        legend: str = "",
        **overrides: Any,
    ) -> None:
        """Columns x, y; NaN leaves a gap. `style` is exact, approximate (dashed) or guide."""
        self.add_mark(
            "line",
            table,
            **{"x": "@x", "y": "@y", **self._get_line_options(colour, style, overrides)},
        )
        self._label_last_mark(legend, colour, style)

    def add_lines(
        self,
        table: str,
        colour: str = "ink",
        style: str = "exact",
        *,
        legend: str = "",
        **overrides: Any,
    ) -> None:
        """Columns xs, ys: an array in each row."""
        self.add_mark(
            "multi_line",
            table,
            **{"xs": "@xs", "ys": "@ys", **self._get_line_options(colour, style, overrides)},
        )
        self._label_last_mark(legend, colour, style)

    def add_steps(self, table: str, colour: str = "ink", *, legend: str = "") -> None:
        """Columns x, y: a staircase, level around each x."""
        self.add_mark(
            "step",
            table,
            x="@x",
            y="@y",
            mode="center",
            **self._get_line_options(colour, "exact", {}),
        )
        self._label_last_mark(legend, colour, "exact")

    def add_segments(
        self, table: str, colour: str = "ink", style: str = "exact", **overrides: Any
    ) -> None:
        """Columns x0, y0, x1, y1."""
        ends = {end: f"@{end}" for end in ("x0", "y0", "x1", "y1")}
        self.add_mark(
            "segment", table, **{**ends, **self._get_line_options(colour, style, overrides)}
        )

    def add_rules(
        self, table: str, axis: str, colour: str = "muted", style: str = "guide", **overrides: Any
    ) -> None:
        """Lines across the whole plot, at column x (`axis="x"`) or column y."""
        glyph = "vspan" if axis == "x" else "hspan"
        self.add_mark(
            glyph, table, **{axis: f"@{axis}", **self._get_line_options(colour, style, overrides)}
        )

    def add_dots(
        self,
        table: str,
        colour: str = "ink",
        *,
        scale: float = 1,
        legend: str = "",
        **overrides: Any,
    ) -> None:
        """Columns x, y."""
        size = scale * self.theme.sizes["dot"]
        style: dict[str, Any] = {
            "x": "@x",
            "y": "@y",
            "size": size,
            "fill_color": colour,
            "line_color": None,
        }
        self.add_mark("scatter", table, **(style | overrides))
        self._label_last_mark(legend, colour, "dot")

    def add_boxes(
        self, table: str, colour: str = "weight", *, legend: str = "", **overrides: Any
    ) -> None:
        """Bars and cells. Columns left, right, bottom, top."""
        edges = {edge: f"@{edge}" for edge in ("left", "right", "bottom", "top")}
        self.add_mark(
            "quad", table, **{**edges, "fill_color": colour, "line_color": None, **overrides}
        )
        self._label_last_mark(legend, colour, "box")

    def add_band(self, table: str, colour: str = "faint", **overrides: Any) -> None:
        """Columns x, low, high."""
        style: dict[str, Any] = {
            "x": "@x",
            "y1": "@low",
            "y2": "@high",
            "fill_color": colour,
            "fill_alpha": 0.2,
        }
        self.add_mark("varea", table, **(style | overrides))

    def add_labels(
        self, table: str, colour: str = "ink", anchor: str = "center", **overrides: Any
    ) -> None:
        """Columns x, y, text. `anchor` is the part of the text at the point, as in "top_left".

        Offsets and padding are in pixels at the usual size, and grow with the theme's type.
        """
        style: dict[str, Any] = {
            "x": "@x",
            "y": "@y",
            "text": "@text",
            "text_color": colour,
            "anchor": anchor,
            "padding": 3,
        }
        style |= overrides
        zoom = self.theme.sizes["tick"] / THEMES["light"].sizes["tick"]
        for option in style.keys() & {"x_offset", "y_offset", "padding"}:
            style[option] = round(zoom * style[option])
        self.add_mark("text", table, **style)

    def add_image(
        self,
        table: str,
        ramp: Ramp = "weight",
        low: float = 0,
        high: float = 1,
        *,
        root: bool = False,
        under: str | None = None,
        **overrides: Any,
    ) -> None:
        """Columns image (2-D, row 0 at y), x, y, dw, dh. NaN is left blank."""
        geometry = {column: f"@{column}" for column in ("image", "x", "y", "dw", "dh")}
        self.marks.append(
            Mark("image", table, geometry | overrides, Shading(ramp, low, high, root, under))
        )
        self.tables.append(table)
        self.images[table] = self.marks[-1].shading

    def add_rgba_image(self, table: str) -> None:
        """Columns image, x, y, dw, dh, as `to_rgba_image` returns them."""
        self.add_mark(
            "image_rgba", table, **{name: f"@{name}" for name in ("image", "x", "y", "dw", "dh")}
        )
        self.images[table] = None

    def add_legend_entry(
        self, label: str, colour: str, shape: str = "exact", required_table: str = ""
    ) -> None:
        """Add a legend entry, displayed only while `required_table` has rows if that is given.

        `shape` is a line style, "dot" or "box".
        """
        if label:
            entry = {"label": label, "colour": colour, "shape": shape, "needs": required_table}
            self.options["keys"].append(entry)

    def add_colour_bar(
        self, ramp: Ramp, low: str, high: str, ticks: Sequence[tuple[float, str]] = ()
    ) -> None:
        """Add a colour bar to the legend, with the labels `low` and `high`.

        A still also has the `ticks` of a nonlinear scale, as (fraction of the bar, label).
        """
        palette = self.theme.get_palette(ramp, 9)
        self.options["keys"].append({"low": low, "label": high, "ramp": palette, "ticks": ticks})

    def add_handles(
        self,
        table: str,
        label: str,
        on_drag: EventHandler,
        colour: str = "state",
        *,
        axis: str = "xy",
        on_remove: EventHandler | None = None,
        scale: float = 2,
        **overrides: Any,
    ) -> None:
        """Add dots (columns x, y) that a pointer or the arrow keys move along `axis`."""
        self.add_dots(
            table, colour, scale=scale, **{"line_color": "paper", "line_width": 1.5, **overrides}
        )
        self.options["handles"].append({"table": table, "label": label, "axis": axis})
        self.add_handler(f"drag {table}", on_drag)
        self.add_handler(f"remove {table}", on_remove)

    def on_tap(self, label: str, handler: EventHandler, *, follow: bool = False) -> None:
        """Handle a click or tap, and with `follow` a mouse drag. `label` describes the effect."""
        self.options["tap"] = {"label": label, "follow": follow}
        self.add_handler("tap", handler)

    def get_required_columns(self) -> dict[str, list[str]]:
        required: dict[str, dict[str, None]] = {}
        for mark in self.marks:
            if mark.table not in self.static_tables:
                required.setdefault(mark.table, {}).update(dict.fromkeys(mark.columns.values()))
        return {table: list(columns) for table, columns in required.items()}

    def list_drawn_marks(self, tables: Mapping[str, Table]) -> list[tuple[Mark, Table]]:
        """Return each mark whose table has rows, with that table."""
        pairs = [
            (m, self.static_tables.get(m.table) or tables.get(m.table, {})) for m in self.marks
        ]
        return [(mark, table) for mark, table in pairs if any(map(len, table.values()))]

    def get_axis(self, axis_name: str, result: Result) -> Axis:
        """Return the x or y axis with the overrides of `result`."""
        scale, overrides = (
            self.scales[axis_name],
            result.axes.get(f"{self.name}.{axis_name}", Axis()),
        )
        label = scale.label if overrides.label is None else overrides.label
        return Axis(overrides.span or scale.span, label, overrides.ticks)

    def get_legend_label(self, mark: Mark, colour: str | None) -> str:
        """Return the legend label of the mark's rows in `colour`, or "" if they have none."""
        if label := self._legend_labels.get(id(mark)):
            return label
        # An entry from `add_legend_entry` labels the last mark with the same style.
        style = colour, self._get_legend_shape(mark)
        matching = [m for m in self.marks if (m.colour, self._get_legend_shape(m)) == style]
        if matching and mark.colour == colour and matching[-1] is not mark:
            return ""
        unassigned = [
            e for e in self.options["keys"] if e["label"] not in self._legend_labels.values()
        ]
        return next(
            (e["label"] for e in unassigned if (e.get("colour"), e.get("shape")) == style), ""
        )

    def _get_legend_shape(self, mark: Mark) -> str:
        styles = {
            self.theme.get_dash_pattern(style): style for style in ("exact", "approximate", "guide")
        }
        return _LEGEND_SHAPES.get(mark.glyph) or styles.get(mark.options.get("line_dash", ""), "")

    def _label_last_mark(self, label: str, colour: str, shape: str) -> None:
        self._legend_labels[id(self.marks[-1])] = label
        self.add_legend_entry(label, colour, shape)

    def _get_line_options(
        self, colour: str, style: str, overrides: dict[str, Any]
    ) -> dict[str, Any]:
        width = self.theme.sizes["line"] * overrides.pop("scale", 0.6 if style == "guide" else 1)
        return {
            "line_color": colour,
            "line_width": width,
            "line_dash": self.theme.get_dash_pattern(style),
            **overrides,
        }
