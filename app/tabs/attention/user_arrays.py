"""Storage of the user's attention: a file's arrays, or the objects that a program passes."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbslab.core import AttentionHeads
from gibbslab.core.attention.input_arrays import FILE_LIMITS, PYTHON_LIMITS
from gibbslab.core.errors import UserInputError
from gibbslab.core.io.tensors import estimate_memory, read_tensors

from ...datasets import examples, models
from ...datasets.user_attention import (
    ARRAY_NAMES,
    MODEL_NAMES,
    SECOND_NAMES,
    SECOND_PREFIX,
    Sample,
    UserAttention,
    read_arrays,
    read_model,
)
from ...view_api import (
    Action,
    ArrayInput,
    Context,
    StateUpdate,
    Upload,
    format_list,
    truncate_middle,
)
from .state import ARRAYS_ENTRY, AttentionState

_SECOND_KEYWORDS = tuple(SECOND_PREFIX + name for name in SECOND_NAMES)
_FILE_NAMES = (*ARRAY_NAMES, *(name for name in _SECOND_KEYWORDS if name != "second_inputs"))
_ABBREVIATIONS = {"q": "queries", "k": "keys", "v": "values"}
_FILE_ALIASES = (
    {name: name for name in _FILE_NAMES}
    | _ABBREVIATIONS
    | {letter.upper(): name for letter, name in _ABBREVIATIONS.items()}
    | {"attention": "attentions"}
)
_UNNAMED_ARRAYS = [f"arr_{index}" for index in range(129)]  # np.savez(file, *layers)


def load_user_attention(context: Context) -> UserAttention:
    """Stored arrays are validated again, since they may come from the browser."""

    def read_entry() -> UserAttention:
        entry = context.store[ARRAYS_ENTRY]
        arrays = {name: entry[name] for name in _FILE_NAMES if name in entry}
        return read_arrays(get_stored_name(context), arrays, FILE_LIMITS)

    return context.store.get_object(ARRAYS_ENTRY) or context.cache.get_or_compute(
        ARRAYS_ENTRY, context.store.get_version(ARRAYS_ENTRY), read_entry
    )


def get_stored_name(context: Context) -> str:
    return str(context.store[ARRAYS_ENTRY]["name"])


def _decode_file(content: bytes) -> UserAttention:
    tensors, arrays = read_tensors(content, [*_FILE_ALIASES, *_UNNAMED_ARRAYS]), dict[str, Any]()
    for alias in tensors.keys() & _FILE_ALIASES:
        if (name := _FILE_ALIASES[alias]) in arrays:
            raise UserInputError(f"the file holds {name} under two names. Save only one of them.")
        arrays[name] = tensors[alias]
    if not arrays.keys() & {"attentions", "queries"}:
        layers = [tensors[name] for name in _UNNAMED_ARRAYS if name in tensors]
        arrays |= {"attentions": layers if len(layers) > 1 else layers[0]} if layers else {}
    if not ("attentions" in arrays or arrays.keys() >= {"queries", "keys"}):
        names = [f"“{truncate_middle(name, 30)}”" for name in tensors] or ["none"]
        raise UserInputError(
            "the file must hold arrays named queries and keys, or q and k, or one named "
            f"attentions. It has {format_list(names, 6)}."
        )
    for name, value in arrays.items():
        if re.search("tokens$|^patch_grid$", name) and isinstance(value, str):
            try:
                arrays[name] = json.loads(value)
            except ValueError, RecursionError:
                raise UserInputError(f"{name} in the metadata must be a list in JSON") from None
    arrays |= {"axes": str(arrays["axes"])} if "axes" in arrays else {}
    return read_arrays("", arrays, FILE_LIMITS)


def _serialize_sample(sample: Sample) -> dict[str, Any]:
    heads: Any = sample.get_heads("self")
    arrays = {"tokens": heads.tokens, "query_tokens": heads.query_text and heads.query_text.tokens}
    if isinstance(heads, AttentionHeads):
        values = None if heads.values is heads.keys else heads.values
        arrays |= {
            "queries": heads.queries,
            "keys": heads.keys,
            "values": values,
            "mask": heads.mask,
        }
    else:
        arrays["attentions"] = heads.softmax_weights
    if image := sample.image:
        arrays |= {"image": image.pixels, "patch_grid": image.grid}
    return {name: np.asarray(value) for name, value in arrays.items() if value is not None}


def _store_file(
    state: AttentionState, context: Context, name: str, data: UserAttention
) -> StateUpdate:
    entry = _serialize_sample(data.first)
    if data.second:
        entry |= {
            SECOND_PREFIX + key: array for key, array in _serialize_sample(data.second).items()
        }
    size_bytes, max_mb = (
        sum(array.nbytes for array in entry.values()),
        context.host.limits.upload_mb,
    )
    if size_bytes > max_mb * 2**20:  # the browser could store it but not upload it again
        raise UserInputError(
            f"the arrays take {size_bytes / 2**20:.1f} MB in single precision, and at most "
            f"{max_mb} MB can be kept here. Pass fewer layers, heads or tokens."
        )
    return _create_update(context, data, entry | {"name": truncate_middle(name, 40)})


def _store_keywords(
    state: AttentionState, context: Context, keywords: Mapping[str, Any]
) -> StateUpdate:
    if "model" in keywords:
        data = read_model(keywords, state.text.strip() or examples.TEXTS[state.example])
    else:
        data = read_arrays("Your arrays", keywords, PYTHON_LIMITS)
    return _create_update(context, data, {"name": data.name} | context.store.add_object(data))


def _select_initial_query(sample: Sample) -> int:
    """Return the central patch, or the last query that attends to a key and is attended to."""
    heads = sample.get_heads("self")
    if (image := sample.image) and not heads.query_text:
        return image.offset + image.grid[0] // 2 * image.grid[1] + image.grid[1] // 2
    visible = heads.visibility_mask[0, 0]
    priorities = visible.any(axis=1) * (1 + (heads.query_text is None and visible.any(axis=0)))
    query = int(np.flatnonzero(priorities == priorities.max())[-1])
    return query - (heads.text.framed and query == len(priorities) - 1)


def _create_update(context: Context, data: UserAttention, entry: Mapping[str, Any]) -> StateUpdate:
    model = models.USER_MODEL if data.read_text else models.USER_ARRAYS
    query = _select_initial_query(data.first)
    return StateUpdate(
        {"source": "text", "model": model, "layer": 0, "head": 0, "query": query},
        {ARRAYS_ENTRY: entry},
        has_new_data=True,
        loss_message=f"The new arrays replaced “{get_stored_name(context)}”."
        if ARRAYS_ENTRY in context.store
        else "",
    )


def _remove_arrays(state: AttentionState, context: Context) -> StateUpdate:
    return StateUpdate(
        store={ARRAYS_ENTRY: None},
        loss_message=f"Removed “{get_stored_name(context)}”.",
        has_new_data=True,
    )


def _is_listed_model(name: str, value: Any) -> bool:
    return (
        name == "model"
        and isinstance(value, str)
        and value in (*models.REGISTRY, examples.PHOTO_MODEL)
    )


ARRAY_INPUT = ArrayInput[AttentionState](
    (*dict.fromkeys((*ARRAY_NAMES, *MODEL_NAMES)), *_SECOND_KEYWORDS),
    "model",
    _store_keywords,
    _is_listed_model,
)
UPLOAD_ARRAYS = Upload[AttentionState](
    "arrays", "Open arrays", _decode_file, estimate_memory, _store_file, ".npz,.npy,.safetensors"
)
REMOVE_ARRAYS = Action[AttentionState](
    "remove_arrays", "Remove", _remove_arrays, lambda s, c: s.has_user_arrays
)
