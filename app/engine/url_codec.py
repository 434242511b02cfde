"""The conversion between an `AppState` and a link's query and fragment."""

import contextlib
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from ..figures.theme import THEMES
from ..figures.view import Tab
from ..state.context import Context, HostCapabilities
from ..state.coupling import Bridge, TemperatureUndefined
from ..state.formatting import truncate_middle
from ..state.parameters import DataRequirement, Flag, Number, Setting, Text
from ..state.query import VERSION, encode_query, format_link
from ..state.store import Entry
from ..state.tab_state import State
from ..tabs import TABS
from . import transitions
from .app_state import AppState, clamp_beta_ratio
from .figure_selection import ALL_PANES, SELECTION_KEYS, FigureSelection
from .tab_lookup import Tabs, find_tab

# The page interprets these keys. It also validates the lesson keys, since it knows the lessons.
_PAGE_CHOICES = {"embed": ("0", "1"), "present": ("0", "1"), "theme": tuple(THEMES)}
LESSON_KEYS = ("lesson", "scene", "reached")
_TRACKER_PREFIXES = ("utm_", "fbclid", "gclid")
_MAX_LINK_LENGTH = 200_000


class CommonState(State):
    g = Number(1.0, "The shared ratio β/β₀", 0, math.inf)
    linked = Flag(True, "Whether the tab's temperature follows g")


def parse_pairs(link: str) -> dict[str, str]:
    """Return the keys in the query and the fragment of a URL or of a bare query."""
    if len(link) > _MAX_LINK_LENGTH:
        raise UserInputError(f"a link may have at most {_MAX_LINK_LENGTH:,} characters")
    address, _, fragment = link.strip().partition("#")
    query = address.partition("?")[2] if "?" in address or "://" in address else address
    # A fragment that is only an anchor, such as #top, holds no setting.
    parts = [query, fragment if "=" in fragment else ""]
    pairs = parse_qsl("&".join(parts).replace("&amp;", "&"), keep_blank_values=True)
    return {name: text for name, text in pairs if not name.startswith(_TRACKER_PREFIXES)}


def parse_url(link: str, context: Context, tabs: Tabs = TABS) -> AppState:
    """Return the state of `link`. Each invalid key adds a notice, and the others still apply."""
    views = {name: tab.views[0] for name, tab in reversed([*tabs.items()])}
    app, pairs = AppState(context, tabs=tabs, views=views), parse_pairs(link)
    settings: dict[str, dict[str, Any]] = {tab_id: {} for tab_id in tabs}
    origins: dict[str, str] = {}
    g = None
    names = pairs.keys() - {*LESSON_KEYS, *SELECTION_KEYS, "article"}
    for name in sorted(names, key=lambda name: (name != "tab", name)):
        text = pairs[name]
        prefix, _, key = name.rpartition(".")
        try:
            if prefix and prefix not in tabs:
                raise UserInputError(f"{name} names no tab; the tabs are {', '.join(tabs)}")
            tab = tabs[prefix] if prefix else app.tab
            if name == "v":
                checks.validate_choice("v", text, [VERSION])
            elif name in _PAGE_CHOICES:
                checks.validate_choice(name, text, _PAGE_CHOICES[name])
            elif name == "tab":
                app = replace(app, tab=find_tab(tabs, text, pairs.get("view")))
            elif name == "g":
                g = _parse_value(CommonState.get_parameter("g"), name, text)
            elif key == "view":
                app = replace(app, views={**app.views, tab.id: tab.get_view(text)})
            elif key == "panes":
                checks.validate_choice(name, text, ALL_PANES)
                app = replace(app, detailed_tabs=app.detailed_tabs | {tab.id})
            elif key == "via":
                origins[tab.id] = text
            elif key != "linked":
                settings[tab.id][key] = _parse_value(tab.state.get_parameter(key), name, text)
            elif not _parse_value(CommonState.get_parameter(key), name, text):
                app = replace(app, unlinked_tabs=app.unlinked_tabs | {tab.id})
        except UserInputError as error:
            app = app.with_notices(f"In the link, {str(error)[:300]}. Correct or remove that key.")
    app = _parse_selection(app, pairs)
    for tab_id, origin in origins.items():
        app = app.with_notices(*_restore_payload(context, tabs[tab_id], origin, settings[tab_id]))
    return _apply_settings(app, settings, g)


def parse_url_strict(link: str, context: Context, tabs: Tabs = TABS) -> AppState:
    """Like `parse_url`, but raise UserInputError instead of adding notices."""
    app = parse_url(link, context, tabs)
    if app.notices:
        raise UserInputError(" ".join(app.notices))
    return app


def _parse_value(parameter: Setting[Any], name: str, text: str) -> Any:
    try:
        return parameter.parse_text(text)
    except UserInputError:
        raise UserInputError(
            f"{parameter.label} ({name}) must be {parameter.describe_constraint()}, "
            f"not “{truncate_middle(text, 40)}”"
        ) from None


def _parse_selection(app: AppState, pairs: dict[str, str]) -> AppState:
    selection = FigureSelection(ALL_PANES if pairs.get("embed") == "1" else None)
    for name in filter(pairs.__contains__, SELECTION_KEYS):
        try:
            selection = selection.with_key(app.view, name, pairs[name])
        except UserInputError as error:
            app = app.with_notices(f"In the link, {error}. Correct or remove that key.")
    return replace(app, selection=selection)


def _apply_settings(
    app: AppState, settings: dict[str, dict[str, Any]], g: float | None
) -> AppState:
    pinned = frozenset((tab_id, name) for tab_id, values in settings.items() for name in values)
    app = replace(
        app,
        states={
            n: app.tabs[n].default_state.replace(**values)
            for n, values in settings.items()
            if values
        },
        pinned=pinned,
        synced={
            (tab_id, name): True
            for tab_id, name in pinned
            if name in app.tabs[tab_id].temperature_keys
        },
    )
    values, source = settings[app.tab.id], ""
    app = transitions.pin_settings(transitions.constrain_state(app, values), app.view.setting_names)
    app = transitions.explain_adjustments(app, values)
    if app.temperature_id not in app.synced:
        app = transitions.apply_beta_ratio(app, 1.0 if g is None else g)
    elif g is None:
        g, source = app.get_shared_ratio(), app.view_label
    g = clamp_beta_ratio(1.0 if g is None else g)
    return replace(app, g=g, g_source="" if g == 1 else source or "the link")


def serialize_url(app: AppState, *, all_tabs: bool = True) -> str:
    """Return "?query#fragment" for all tabs or for the open one. Defaults are omitted."""
    query: dict[str, str] = {}
    fragment: dict[str, str] = {}
    for tab in app.tabs.values() if all_tabs else [app.tab]:
        prefix = "" if tab is app.tab else f"{tab.id}."
        if prefix and app.views[tab.id] is not tab.views[0]:
            query[f"{prefix}view"] = app.views[tab.id].id
        if prefix and tab.id in app.detailed_tabs:
            query[f"{prefix}panes"] = "all"
        if tab.id in app.unlinked_tabs:
            query[f"{prefix}linked"] = "0"
        if tab.id not in app.states:
            continue
        for name, value in _iter_changed_settings(app, tab, include_pinned=all_tabs):
            parameter = tab.state.get_parameter(name)
            part = fragment if isinstance(parameter, Text) else query
            part[prefix + name] = parameter.format_for_link(value)
        for requirement in app.states[tab.id].get_requirements().values():
            if origin := str(app.context.store.get(requirement.entry, {}).get("origin", "")):
                fragment[f"{prefix}via"] = origin
    implied_g = app.get_shared_ratio() if app.coupling.key in query else None
    if not math.isclose(app.g, implied_g or 1.0, rel_tol=1e-4):
        query["g"] = CommonState.get_parameter("g").format_for_link(float(f"{app.g:.6g}"))
    fragment |= {"caption": app.selection.caption} if app.selection.caption else {}
    return "?" + format_link(
        app.tab.public_id, app.view.id, {**query, **app.selection.to_query()}, fragment
    )


def _iter_changed_settings(
    app: AppState, tab: Tab, include_pinned: bool
) -> Iterator[tuple[str, Any]]:
    """Yield the settings of `tab` that a link without them would not restore.

    `include_pinned` adds the defaults that a view's `initial_settings` would replace on a reload.
    """
    displayed = app.view.setting_names if tab is app.tab else ()
    replaceable = tab.initial_setting_keys.difference(displayed) if include_pinned else ()
    for name, value in app.states[tab.id].to_dict().items():
        setting_id, default = (tab.id, name), tab.state.get_parameter(name).default
        if name in tab.temperature_keys and tab.id not in app.unlinked_tabs:
            if setting_id != app.temperature_id:
                default = None if app.synced.get(setting_id) else value  # otherwise it takes g
            else:
                with contextlib.suppress(TemperatureUndefined):
                    default = app.get_temperature_at(1.0) if app.g == 1 else None
        elif app.displaced.get(setting_id) == default:
            continue  # parsing the link displaces the default again
        elif name in replaceable and setting_id in app.pinned:
            default = None
        if value != default:
            yield name, value


def serialize_bridge_origin(app: AppState, bridge: Bridge) -> str:
    """Return the link that reproduces a bridge's payload. Its key `own` is a hash of user data."""
    overrides = bridge.get_link_overrides(app.state, app.context)
    sender = replace(app.copy_for_export(), selection=FigureSelection())
    pairs = parse_pairs(
        serialize_url(sender.with_state(app.state.replace(**overrides)), all_tabs=False)
    )
    if entries := bridge.get_user_entries(app.state, app.context):
        pairs["own"] = _hash_entries(app.context, entries)
    return encode_query(pairs)


def _hash_entries(context: Context, names: Sequence[str]) -> str:
    checksum = 0
    for array in (array for name in names for array in context.store[name].values()):
        checksum = zlib.crc32(array.tobytes(), checksum)
    return f"{checksum:08x}"


def _restore_payload(context: Context, tab: Tab, origin: str, values: dict[str, Any]) -> list[str]:
    """Store a bridge's payload for `tab`, or else delete its setting and return a notice."""
    notices = []
    for name, data in tab.default_state.replace(**values).get_requirements().items():
        is_payload = data.entry.removeprefix(f"{tab.id}/") in tab.receives
        if not is_payload or str(context.store.get(data.entry, {}).get("origin")) == origin:
            continue
        try:
            context.store.update({data.entry: _repack_payload(origin, data, context)})
        except UserInputError as error:
            del values[name]
            notices.append(f"This link cannot show {data.description}. {error}")
    return notices


def _repack_payload(origin: str, data: DataRequirement, context: Context) -> Entry:
    pairs = {name: text for name, text in parse_pairs(origin).items() if not name.endswith("via")}
    checksum = pairs.pop("own", None)
    empty_context = Context(HostCapabilities(context.host.limits))
    sender = parse_url(
        encode_query(pairs), context.copy_for_export() if checksum else empty_context
    )
    bridge = next((bridge for bridge in sender.view.bridges if bridge.entry == data.entry), None)
    if (
        checksum
        and bridge
        and checksum != _hash_entries(context, bridge.get_user_entries(sender.state, context))
    ):
        raise UserInputError(
            f"It was made with its author’s own data, which stayed in their browser. {data.advice}"
        )
    if bridge is None or sender.notices:
        raise UserInputError(" ".join(sender.notices) or "Its key via names no bridge to this tab.")
    if bridge.is_visible and not bridge.is_visible(sender.state, sender.context):
        raise UserInputError(f"This server cannot make that again. {data.advice}")
    return {**bridge.pack_payload(sender.state, sender.context), "origin": origin}
