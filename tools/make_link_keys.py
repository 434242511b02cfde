"""Write the tables of docs/links.md from the state schema."""

from pathlib import Path

from gibbslab.app.engine.figure_selection import FigureSelection
from gibbslab.app.tabs import TABS

PAGE = Path(__file__).parent.parent / "docs/links.md"
MARKER = "<!-- tools/make_link_keys.py writes what follows. -->\n"


def _format_name(name: str, is_default: bool) -> str:
    code = f"`{name.removeprefix('do:')}`"
    return f"**{code}**" if is_default else code


def render_tables() -> str:
    lines = []
    for tab in TABS.values():
        lines += ["", f"## `tab={tab.id}`", "", "| View | Panes | Controls |", "|---|---|---|"]
        for view in tab.views:
            panes = [
                _format_name(name, name in (view.default_panes or view.panes))
                for name in view.panes
            ]
            main_controls = FigureSelection().get_main_controls(view)
            controls = [_format_name(name, name in main_controls) for name in view.named_controls]
            label = f"`{view.id}`" + ("" if view.title.lower() == view.id else f" ({view.title})")
            lines.append(f"| {label} | {', '.join(panes)} | {', '.join(controls)} |")
        lines += ["", "| Key | Meaning | Default | Allowed |", "|---|---|---|---|"]
        for name, parameter in tab.state.get_parameters().items():
            default = parameter.format_for_link(parameter.default)
            default_text = "from g" if name in tab.temperature_keys else default and f"`{default}`"
            meaning = (
                f"${parameter.symbol}$ {parameter.label}" if parameter.symbol else parameter.label
            )
            lines.append(
                f"| `{name}` | {meaning} | {default_text} | {parameter.describe_link_syntax()} |"
            )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(
        PAGE.read_text("utf-8").partition(MARKER)[0] + MARKER + render_tables(), "utf-8"
    )
