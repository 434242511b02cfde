"""Handlers that add, select and remove gallery pictures."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gibbslab.core.errors import UserInputError

from ...datasets import pictures
from ...datasets.picture_arrays import convert_pictures
from ...datasets.pictures import MAX_PICTURES, USER_PICTURE_PREFIX, Pixels
from ...view_api import Action, ArrayInput, Context, PointerEvent, StateUpdate, format_count
from .gallery import GalleryState, count_pictures, get_picture_keys
from .memories import get_memory_set


def add_picture(state: GalleryState, context: Context, name: str, pixels: Pixels) -> StateUpdate:
    """Return the update that stores the picture `pixels` as `name` and selects it."""
    entry = pictures.create_user_entry(context, name, pixels)
    new_index = min(count_pictures(state, context), MAX_PICTURES - 1)
    cue = "noise" if state.cue in ("unseen", "drawing") else state.cue
    return StateUpdate({"memory": new_index, "cue": cue, "step": -1}, entry, has_new_data=True)


def _import_arrays(state: GalleryState, context: Context, arrays: Mapping[str, Any]) -> StateUpdate:
    """Replace the gallery with `arrays`. Small pictures keep their size: one neuron per pixel."""
    if "pictures" not in arrays:
        raise UserInputError("names must be given together with pictures")
    pairs = convert_pictures(arrays["pictures"], arrays.get("names"))
    size = min(max(len(pixels) for _, pixels in pairs), state.get_parameter("size").default)
    old_entries = context.store.list_names(USER_PICTURE_PREFIX)
    return StateUpdate(
        {"set": "own", "size": size, "memory": 0, "step": -1},
        {**dict.fromkeys(old_entries), **pictures.create_user_entries(context, pairs)},
        has_new_data=True,
        loss_message=f"Replaced your {format_count(len(old_entries), 'picture')}."
        if old_entries
        else "",
    )


def select_picture(state: GalleryState, context: Context, event: PointerEvent) -> StateUpdate:
    """Select picture `event.index`. The two previous selections complete a blended cue."""
    recent_indices = dict.fromkeys([event.index, state.memory, state.second, state.third])
    settings: dict[str, object] = dict(
        zip(("memory", "second", "third"), recent_indices, strict=False)
    )
    return StateUpdate(settings | ({"cue": "noise"} if state.cue == "drawing" else {}))


def remove_picture(state: GalleryState, context: Context, event: PointerEvent) -> StateUpdate:
    keys = get_picture_keys(state, context)
    if event.key not in keys:
        return StateUpdate()
    index = keys.index(event.key)
    selection = {
        key: max(0, min(getattr(state, key) - (index < getattr(state, key)), len(keys) - 2))
        for key in ("memory", "second", "third")
    }
    name = get_memory_set(state, context).gallery.names[index]
    if event.key.startswith(USER_PICTURE_PREFIX):
        return replace(pictures.create_removal_update(context, event.key, name), settings=selection)
    return StateUpdate(
        selection | {"without": (*state.without, int(event.key))}, loss_message=f"Removed “{name}”."
    )


ARRAYS = ArrayInput(("pictures", "names"), "set", _import_arrays)
UPLOAD = pictures.create_upload_control(add_picture)
RESTORE_PICTURES = Action[GalleryState](
    "restore",
    "Bring back the removed pictures",
    lambda state, context: StateUpdate({"without": ()}),
    is_visible=lambda state, context: bool(state.without),
)
REMOVE_USER_PICTURES = Action[GalleryState](
    "remove-own",
    lambda state, context: f"Remove all your pictures ({pictures.count_user_pictures(context)})",
    lambda state, context: pictures.create_removal_update(context, USER_PICTURE_PREFIX),
    is_visible=lambda state, context: bool(pictures.count_user_pictures(context)),
)
