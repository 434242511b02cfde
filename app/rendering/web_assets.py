"""The web renderer's scripts and styles, joined into single files for a server or an export."""

import base64
import functools
import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gibbslab.assets import ASSETS

from ..figures.theme import get_css_variables

WEB = ASSETS / "web"
_BOKEH_PATH = "server/static/js/bokeh.min.js"
_SOURCE_MAP_PATTERN = r"//# sourceMappingURL=\S+\.map"
# Panel's bundle references one class of Bokeh's 300 kB of data tables, which the lab never uses.
_TABLES_STUB = """Bokeh.register_plugin(
    {tables: (_, module, exports) => { exports.TableColumn = class {} }},
    "tables", {"models/widgets/tables": "tables"})"""


def render_template(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(**values)


@functools.cache
def _get_environment() -> Any:
    import jinja2  # the static site downloads it only when a visitor saves a page

    return jinja2.Environment(loader=jinja2.FileSystemLoader(WEB), autoescape=True)


def read_bundle(name: str) -> str:
    """Return one of the outputs of tools/build_scripts.mjs."""
    return (WEB / "built" / f"{name}.js").read_text("utf-8")


def escape_script(script: str) -> str:
    """Escape `script` for an inline <script> element."""
    return script.replace("</script", "<\\/script").replace("<!--", "\\x3C!--")


def _read_package_file(package: str, pattern: str) -> str:
    spec = find_spec(package)  # avoids the slow import
    assert spec and spec.origin
    text = next(Path(spec.origin).parent.glob(pattern)).read_text("utf-8")
    return re.sub(_SOURCE_MAP_PATTERN, "", text)


def join_libraries(*, with_panel: bool) -> str:
    """Return BokehJS and KaTeX, and with `with_panel` the scripts of a Panel session."""
    scripts = [_read_package_file("bokeh", _BOKEH_PATH), read_bundle("katex")]
    if with_panel:
        scripts += [
            _TABLES_STUB,
            _read_package_file("bokeh", "server/static/js/bokeh-widgets.min.js"),
            _read_package_file("panel", "dist/panel.min.js"),
            _read_package_file("panel", "dist/bundled/reactiveesm/*/dist/es-module-shims.min.js"),
        ]
    return "\n;".join(scripts)


def list_latex_macros() -> set[str]:
    """Return the commands that KaTeX defines. Each appears as a string in its script."""
    return set(re.findall(r'"\\\\([a-zA-Z]+)"', read_bundle("katex")))


def get_font_faces(get_font_url: Callable[[str], str]) -> str:
    rules = []
    for font in sorted((WEB / "fonts").glob("*.woff2")):
        family, variant = font.stem.split("-")
        name = "Gibbs Sans" if family == "Sans" else f"Gibbs{family}"
        style = {"Italic": "font-style:italic;", "SemiBold": "font-weight:600;"}.get(variant, "")
        rules.append(
            f'@font-face{{font-family:"{name}";{style}src:url({get_font_url(font.name)})}}'
        )
    return "\n".join(rules)


def _get_css_rules() -> str:
    katex = (WEB / "built/katex.css").read_text("utf-8")
    # Only some of KaTeX's fonts ship, so they must not shadow those of a host page's own KaTeX.
    katex = re.sub(r"@font-face\{.*?\}", "", katex).replace("KaTeX_", "GibbsKaTeX_")
    sheets = [*sorted(WEB.glob("styles/*.css")), WEB / "simulation/simulation.css"]
    rules = "\n".join([katex, get_css_variables(), *(sheet.read_text("utf-8") for sheet in sheets)])
    return re.sub(r"(?s)/\*.*?\*/", "", rules)


def get_page_styles(get_font_url: Callable[[str], str]) -> str:
    return f"{get_font_faces(get_font_url)}\n{_get_css_rules()}"


def get_embedded_styles() -> str:
    """Return the same rules, relative to an embedded figure's text size and width."""
    rules = _get_css_rules().replace(":root", ".gibbslab")
    rules = re.sub(r"(-?[\d.]+)rem\b", r"calc(\1 * var(--text))", rules)
    rules = re.sub(r"(\d)vw\b", r"\1cqw", rules)
    return re.sub(r"@media (\([^)]*width[^)]*\))", r"@container box \1", rules)


def read_embedding_bundle(name: str, font_faces: str = "") -> str:
    """Return a bundle that embeds figures, preceded by the constant STYLES that it reads."""
    styles = json.dumps({"fontFaces": font_faces, "css": get_embedded_styles()})
    return f"const STYLES = {styles};\n{read_bundle(name)}"


@functools.cache
def get_component_program() -> str:
    """Return the Panel component's module, with its own fonts and KaTeX."""
    bundle = read_embedding_bundle("component", get_font_faces(get_font_data_url))
    return f"const katex = {_get_katex_expression()};\n{bundle}"


def _get_katex_expression() -> str:
    return f"((module, exports) => {{ {read_bundle('katex')}\nreturn module.exports }})({{}}, {{}})"


def get_library_module() -> str:
    """Return BokehJS and KaTeX as a module. It sets no global, so a host page may have its own."""
    script = _read_package_file("bokeh", _BOKEH_PATH)
    bokeh = f"(function () {{ {script}\nreturn this.Bokeh }}).call({{}})"
    return f"export const Bokeh = {bokeh};\nexport const katex = {_get_katex_expression()};"


@functools.cache
def get_font_data_url(name: str) -> str:
    content = base64.b64encode((WEB / "fonts" / name).read_bytes()).decode()
    return f"data:font/woff2;base64,{content}"
