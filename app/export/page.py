"""A standalone HTML file that replays a view along its main slider."""

import base64
import functools
import json
from dataclasses import replace
from typing import Any

from gibbslab.assets import get_data_path
from gibbslab.core._runtime.threads import IN_BROWSER
from gibbslab.core.errors import UserInputError

from ..engine.descriptions import describe_view
from ..engine.disclosure import Disclosure
from ..rendering import web_assets
from ..state import serialization
from .archive import Archive
from .slider_sweep import SliderSweep

MAX_FILE_BYTES = 4_000_000


@functools.cache
def get_page_assets() -> dict[str, str]:
    if IN_BROWSER:  # generated when the site was built
        return json.loads(get_data_path("exported.json").read_bytes())
    script = f"{web_assets.join_libraries(with_panel=False)}\n;{web_assets.read_bundle('exported')}"
    styles = web_assets.get_page_styles(web_assets.get_font_data_url)
    return {"script": web_assets.escape_script(script), "styles": styles}


def _describe_exported_view(sweep: SliderSweep, theme: str) -> dict[str, Any]:
    """Return the view with only the sweep's control, and without panes of controls."""
    app = sweep.app_state
    panes = app.selection.get_visible_panes(app.view)
    panes = tuple(name for name in panes if app.view.panes[name].options["kind"] != "controls")
    if not panes:
        raise UserInputError("these panes hold only controls. Choose a plot or a picture too")
    view = describe_view(replace(app, selection=replace(app.selection, panes=panes)), theme)
    view |= {"more": [], "inline": {}, "slider": sweep.name, "choices": None, "refresh": None}
    return view | {"main": [sweep.name] * (len(sweep.values) > 1)}


def record_sweep(sweep: SliderSweep, theme: str, max_bytes: float) -> Archive:
    """Return the archive that an exported page or a handout replays."""
    archive, view = Archive(sweep), _describe_exported_view(sweep, theme)
    archive.add_sweep(max_bytes - len(serialization.dump_json(view)) / 4)
    control = {key: value for key, value in archive.describe_slider().items() if key != "link"}
    controls = {sweep.name: serialization.to_json_value(control)}
    archive.write_lines(serialization.dump_json({"view": view, "controls": controls}))
    return archive


def write_html(sweep: SliderSweep, theme: str, public_url: str) -> tuple[bytes, str]:
    """Return the file, and a remark if it omits some of the sweep's values."""
    app, assets = sweep.app_state, get_page_assets()
    max_bytes = MAX_FILE_BYTES - sum(len(part.encode()) for part in assets.values()) - 20_000
    archive = record_sweep(sweep, theme, max_bytes * 3 / 4)  # base64
    link, count = Disclosure(app, sweep.initial_result).link, len(archive.values)
    html = web_assets.render_template(
        "exported.html",
        **assets,
        title=app.view_label,
        question=app.view.question,
        theme=theme,
        count=count,
        source=public_url and link and public_url + link,
        recording=base64.b64encode(archive.to_bytes()).decode(),
    )
    remark = f", with {count} of the slider's {len(sweep.values)} stops to keep it small"
    return html.encode(), remark if count < len(sweep.values) else ""
