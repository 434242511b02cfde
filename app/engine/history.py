"""Opens a link in a state that is in use, and describes the visitor's work that this replaces."""

from collections.abc import Collection, Mapping

from ..state.formatting import format_list
from ..state.parameters import Numbers, Text
from ..state.tab_state import State
from . import transitions, url_codec
from .app_state import AppState


def open_link(
    app: AppState, link: str, scope: str, allowed_tabs: Collection[str]
) -> tuple[AppState, list[str]]:
    """Return the new state, and the ids of the tabs whose settings `link` replaced.

    `scope` is "all" tabs, the link's own "tab", or for a "scene" the tabs that the link names.
    Other tabs that are not in `allowed_tabs` keep their settings.
    """
    other = url_codec.parse_url(link, app.context, app.tabs)
    tab_ids = {*app.tabs} if scope == "all" else set()
    if scope == "scene":
        tab_ids = {
            name for name, view in other.views.items() if view is not app.tabs[name].views[0]
        }
        tab_ids |= {*other.states, *other.unlinked_tabs}
    replaced = [n for n in app.tabs if n == other.tab.id or (n in tab_ids and n in allowed_tabs)]
    if scope != "tab":
        source = "the lesson" if scope == "scene" else other.g_source
        app = transitions.set_shared_ratio(app, other.g, source)
    return transitions.adopt_tabs(app, other, replaced), replaced


def describe_replaced_work(
    before: AppState, after: AppState, scene_states: Mapping[str, State], is_scene: bool
) -> str:
    """Return a notice if the visitor's own settings were replaced, or else "".

    `scene_states` are the states that earlier scenes set. Typed text and placed points always
    count as work; other settings count only when a scene first sets their tab.
    """
    titles = []
    for tab_id, old in before.states.items():
        tab, new = after.tabs[tab_id], after.states[tab_id]
        initial = scene_states.get(tab_id) or tab.default_state
        is_first_scene = is_scene and tab_id not in scene_states
        # A temperature at g = 1 was set automatically.
        is_automatic = before.g == 1 and tab_id not in before.unlinked_tabs
        names = [
            name
            for name, parameter in old.get_parameters().items()
            if isinstance(parameter, Text | Numbers)
            or (is_first_scene and not (is_automatic and name in tab.temperature_keys))
        ]
        if any(getattr(old, n) not in (getattr(new, n), getattr(initial, n)) for n in names):
            titles.append(tab.title)
    cause = "This scene" if is_scene else "That step"
    return f"{cause} replaced what you had set in {format_list(titles)}." if titles else ""
