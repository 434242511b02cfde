"""The lesson editor's requests. A draft is parsed exactly as its saved file would be."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from gibbslab.core.errors import UserInputError

from ..engine import url_codec
from ..engine.app_state import AppState
from ..state import serialization
from ..state.context import Context
from ..state.parameters import Choice
from ..state.query import encode_query
from ..state.store import Store
from ..tabs import TABS
from .checking import evaluate_claims, has_same_figure
from .claims import create_claim, list_claimable_numbers
from .library import parse_lesson
from .models import Lesson, Scene
from .writer import parse_draft, serialize_lesson

MAX_FILE_BYTES = 2_000_000
_MAX_SAFE_INTEGER = 2**53  # a browser rounds whole numbers beyond this
_INVALID_REQUEST = "the page sent a lesson that this lab cannot read"


def handle_editor_request(body: str | bytes, store: Store) -> str:
    """Return the JSON response to `body`. Invalid input is returned as a `mistake`, not raised."""
    try:
        reply = _dispatch_request(_decode_numbers(serialization.parse_json(body, dict)), store)
    except UserInputError as error:
        reply = {"mistake": str(error)[:1000]}
    except RecursionError:
        reply = {"mistake": _INVALID_REQUEST}
    return serialization.dump_json(serialization.to_json_value(_encode_numbers(reply)))


def _dispatch_request(request: Mapping[str, Any], store: Store) -> dict[str, Any]:
    match request:
        case {"ask": "open", "file": str(file)}:
            table, repaired = parse_draft(_decode_file(file))
            return {"lesson": table, "mended": repaired}
        case {"ask": "save", "lesson": dict(table)}:
            return {"text": serialize_lesson(table)}
        case {"ask": "read"}:
            return {"lesson": asdict(_parse_draft(request))}
        case {"ask": "check", "lesson": {"scene": [*_, {"link": str(link)}]}} if (
            _describe_missing_data(link)
        ):
            fallback_link = url_codec.serialize_url(
                url_codec.parse_url(link, Context()), all_tabs=False
            )
            return {"mistake": _describe_missing_data(link), "instead": fallback_link[1:]}
        case {"ask": "check"}:
            return _check_scene(_parse_draft(request).scenes[-1], store)
        case {"ask": "record", "link": str(link), "after": str(after)}:
            return {"run": _build_run_link(link, after)}
        case {"ask": "numbers", "link": str(link)}:
            return {"numbers": list_claimable_numbers(link)}
        case {"ask": "claim", "link": str(link), "number": str(number)}:
            return dict(zip(("claim", "remark"), create_claim(link, number), strict=True))
    raise UserInputError(_INVALID_REQUEST)


def _decode_file(encoded: str) -> str:
    try:
        content = base64.b64decode(encoded)
    except ValueError:
        raise UserInputError(_INVALID_REQUEST) from None
    if len(content) > MAX_FILE_BYTES:
        raise UserInputError(f"a lesson may be at most {MAX_FILE_BYTES // 10**6} MB")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise UserInputError("a lesson must be saved as UTF-8") from None


def _decode_numbers(value: Any) -> Any:
    match value:
        case {"$number": str(text)}:
            return json.loads(text)
        case dict():
            return {name: _decode_numbers(item) for name, item in value.items()}
    return [*map(_decode_numbers, value)] if isinstance(value, list) else value


def _encode_numbers(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _encode_numbers(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_encode_numbers, value)]
    is_unsafe = isinstance(value, int | float) and _MAX_SAFE_INTEGER <= abs(value) < 1e21
    return {"$number": repr(value)} if is_unsafe else value


def _parse_draft(request: Mapping[str, Any]) -> Lesson:
    """`others` holds the tables of the unshipped lessons that the draft uses."""
    match request:
        case {"name": str(name), "lesson": dict(table), "others": dict(others)} if all(
            isinstance(other, dict) for other in others.values()
        ):
            user_lessons = [
                parse_lesson(serialize_lesson(other), other_name)
                for other_name, other in others.items()
            ]
            return parse_lesson(serialize_lesson(table), name, user_lessons)
    raise UserInputError(_INVALID_REQUEST)


def _describe_missing_data(link: str) -> str:
    """Return a message if `link` needs data that only its author has, or else ""."""
    pairs = url_codec.parse_pairs(link)
    tab = TABS.get(pairs.get("tab", ""))
    for name, key in tab.state.get_parameters().items() if tab else ():
        requirement = key.requirements.get(pairs.get(name, "")) if isinstance(key, Choice) else None
        if (
            requirement
            and name not in url_codec.parse_url(link, Context()).state.get_requirements()
        ):
            return (
                f"This figure needs your own data ({requirement.description}). That "
                "stays in your browser, so"
                " students will not have it, and a lesson cannot show it."
            )
    return ""


def _check_scene(scene: Scene, store: Store) -> dict[str, Any]:
    """Run the slow checks of `gibbslab check`. The page validates the text itself."""
    return {
        "claims": [
            {"holds": holds, "found": actual} for _, holds, actual in evaluate_claims(scene)
        ],
        "idle": bool(scene.run) and has_same_figure(scene.link, scene.run),
        "changes": _describe_changes(scene.link, scene.run) if scene.run else [],
        "private": any(_differs_with(store, link) for link in (scene.link, scene.run) if link),
    }


def _differs_with(store: Store, link: str) -> bool:
    """Return whether the author's `store` changes the figure, as a drawing on a cue does."""
    if not any(name.startswith(url_codec.parse_pairs(link)["tab"]) for name in store):
        return False
    app_states = [url_codec.parse_url(link, Context(store=data)) for data in (store.copy(), None)]
    author_tables, student_tables = (
        serialization.DeltaEncoder().encode_result([*app_state.iter_results()][-1])["tables"]
        for app_state in app_states
    )
    return bool(author_tables != student_tables)


def _get_changed_settings(before: AppState, after: AppState) -> dict[str, Any]:
    old = before.state.to_dict()
    return {key: value for key, value in after.state.to_dict().items() if value != old[key]}


def _describe_changes(link: str, run: str) -> list[str]:
    before, after = (url_codec.parse_url_strict(url, Context()) for url in (link, run))
    if before.view is not after.view:
        return [f"Opens {after.tab.title}: {after.view.title}"]
    keys = [
        (name, before.state.get_parameter(name), new)
        for name, new in _get_changed_settings(before, after).items()
    ]
    return [
        f"{key.label}: {key.format_for_display(getattr(before.state, name))} → "
        f"{key.format_for_display(new)}"
        for name, key, new in keys
    ]


def _build_run_link(link: str, after: str) -> str:
    """Return a scene's `run`: the changed keys, or else a whole link; "" if nothing changed."""
    if missing_data := _describe_missing_data(after):
        raise UserInputError(missing_data)
    old, new = (url_codec.parse_url_strict(url, Context()) for url in (link, after))
    if old.view is new.view:
        # Details may have been opened to reach a control. The scene keeps its own panes.
        new = replace(new, selection=old.selection)
        keys = {
            name: new.state.get_parameter(name).format_for_link(v)
            for name, v in _get_changed_settings(old, new).items()
        }
        shortened = url_codec.parse_url(encode_query(url_codec.parse_pairs(link) | keys), Context())
        if not (
            shortened.notices
            or _get_changed_settings(shortened, new)
            or "via" in url_codec.parse_pairs(after)
        ):
            return encode_query(keys)
    return url_codec.serialize_url(new, all_tabs=False)[1:]
