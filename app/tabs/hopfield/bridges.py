"""Bridges that send the memories and the cue to the Attention and SDM tabs."""

from dataclasses import replace
from typing import Any

import numpy as np

from gibbslab.core import gibbs_weights
from gibbslab.core.errors import UserInputError

from ...datasets.pictures import USER_PICTURE_PREFIX
from ...view_api import Bridge, Context, Entry
from . import cues, memories
from .cues import CueState
from .gallery import GalleryState, get_picture_keys
from .memories import MemorySet


def pack_gallery(state: GalleryState, context: Context, memory_set: MemorySet) -> dict[str, Any]:
    """Return the fields of the `memories` payload that do not depend on the cue."""
    if memory_set.modern.patterns.size > memories.MAX_FLOAT64_ELEMENTS:
        raise UserInputError(
            f"{len(memory_set.stored_indices):,} pictures of {state.size}² pixels are too many "
            "to send to another tab; under More, choose fewer pictures or fewer pixels"
        )
    pixels = memory_set.pictures.pixels
    return {
        "patterns": memory_set.modern.patterns.astype(np.float32),
        "names": memory_set.pictures.names,
        "keys": get_picture_keys(state, context),
        "pictures": pixels[..., 0] if pixels.shape[-1] == 1 else pixels,
    }


def pack_memories(state: CueState, context: Context) -> Entry:
    memory_set = memories.get_memory_set(state, context)
    gallery_fields = pack_gallery(state, context, memory_set)
    cue = cues.create_cue(state, context, memory_set.gallery)
    patterns, query = memory_set.modern.patterns, memory_set.modern.prepare_query(cue.values)
    weights = gibbs_weights(patterns @ query, state.beta)
    selected_index = memory_set.find_memory_index(state.memory) if state.cue != "drawing" else None
    channel_slice = np.s_[..., 0] if cue.levels.shape[-1] == 1 else np.s_[...]
    return {
        **gallery_fields,
        "cue": query,
        "beta": state.beta,
        "weights": weights,
        "selected": weights.argmax() if selected_index is None else selected_index,
        "cue_picture": cue.picture[channel_slice],
        "cue_spins": cue.spins.reshape(cue.levels.shape[:2]),
    }


def _has_multiple_memories(state: CueState, context: Context) -> bool:
    return len(memories.get_memory_set(state, context).stored_indices) > 1


def _list_user_entries(state: CueState, context: Context) -> list[str]:
    return [
        *context.store.list_names(USER_PICTURE_PREFIX),
        *cues.list_stroke_entries(state, context),
    ]


_ATTENTION_BRIDGE = Bridge[CueState](
    "attention",
    "memories",
    "Open in Attention",
    "exact",
    pack_memories,
    _has_multiple_memories,
    get_link_overrides=lambda state, context: {
        "source": "points",
        "overlay": "none",
    },  # independent of Landscape's head and Capacity's points
    get_user_entries=_list_user_entries,
)
BRIDGES = [
    _ATTENTION_BRIDGE,
    replace(_ATTENTION_BRIDGE, to="sdm", label="Open in SDM", kind="approximate"),
]
