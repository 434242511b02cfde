"""A user's attention, from arrays or from a model object, in the form that the views read."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gibbslab.core import AttentionHeads, AttentionScores, heads_from_weights
from gibbslab.core.attention.arrays import heads_from_arrays
from gibbslab.core.attention.input_arrays import ArrayLimits
from gibbslab.core.attention.models import ModelReader
from gibbslab.core.errors import UserInputError

from ..state.formatting import format_count, format_list
from .patch_image import PatchImage, convert_image, restore_colours

VECTOR_NAMES = ("queries", "keys", "values", "mask", "axes")
LABEL_NAMES = ("tokens", "query_tokens", "image", "patch_grid")
ARRAY_NAMES = ("attentions", *VECTOR_NAMES, *LABEL_NAMES)
MODEL_NAMES = ("model", "tokenizer", "inputs", "target", "image", "patch_grid")
SECOND_PREFIX = "second_"  # of the keywords for the input that Compare subtracts from
SECOND_NAMES = (
    "attentions",
    "queries",
    "keys",
    "mask",
    "tokens",
    "query_tokens",
    "inputs",
    "image",
)


@dataclass(frozen=True, eq=False)
class Sample:
    """The heads on one input, by part: "self", or else "encoder", "decoder" and "cross"."""

    parts: Mapping[str, AttentionScores]
    image: PatchImage | None = None  # the keys of every part except "decoder"

    def get_heads(self, part: str) -> AttentionScores:
        return self.parts.get(part) or next(iter(self.parts.values()))


@dataclass(frozen=True, eq=False)
class UserAttention:
    name: str
    first: Sample
    second: Sample | None = None
    description: str = ""  # how the arrays were interpreted
    read_text: Callable[[str], Sample] | None = None


def read_arrays(name: str, arrays: Mapping[str, Any], limits: ArrayLimits) -> UserAttention:
    arrays = {key: value for key, value in arrays.items() if value is not None}
    _reject_other_names(arrays, ARRAY_NAMES, "applies only to a model=")
    first, second = _split_inputs(arrays)
    sample = _build_sample(first, limits)
    if second and not second.keys() & {"attentions", "queries"}:
        raise UserInputError("a second input needs second_attentions, or second_queries and keys")
    shared = {key: first[key] for key in ("axes", *LABEL_NAMES) if key in first}
    second_sample = _build_sample(shared | second, limits) if second else None
    return UserAttention(name, sample, second_sample, _describe_axes(sample))


def read_model(keywords: Mapping[str, Any], text: str) -> UserAttention:
    """Run keywords["model"] on its inputs or its image or, without either, on `text`."""
    _reject_other_names(keywords, MODEL_NAMES, "cannot be combined with model=")
    first, second = _split_inputs(keywords)
    model, target = first["model"], first.get("target", "")
    reader = ModelReader(model, first.get("tokenizer"), needs_torch=len(first) > 1)
    source = model if isinstance(model, str | os.PathLike) else getattr(model, "name_or_path", "")
    name = Path(source).name or type(model).__name__

    def read_sample(arguments: Mapping[str, Any]) -> Sample:
        inputs: Any = arguments.get("inputs")
        pixels = None
        if torch_reader := reader.torch_reader:
            pixels = convert_image(arguments["image"]) if "image" in arguments else None
            if inputs is None and pixels is not None:
                inputs = torch_reader.encode_image(pixels)
            inputs = torch_reader.convert_inputs(inputs)
        parts = reader.read_parts(inputs=inputs or (), target=target)
        if "pixel_values" not in inputs:
            if pixels is not None:
                raise UserInputError("image needs inputs that have pixel_values")
            return Sample(parts)
        values = inputs["pixel_values"]
        pixels = convert_image(values) if pixels is None else restore_colours(values, pixels)
        patch_size = getattr(reader.model.config, "patch_size", None)
        grid = (
            [side // patch_size for side in pixels.shape[:2]]
            if isinstance(patch_size, int)
            else None
        )
        return _attach_image(parts, pixels, first.get("patch_grid", grid), has_labels=False)

    if first.keys() & {"inputs", "image"}:
        return UserAttention(name, read_sample(first), read_sample(second) if second else None)
    if second:
        raise UserInputError("with text=, the second input is second_text=")
    read_text = functools.lru_cache(2)(lambda text: Sample(reader.read_parts(text, target=target)))
    return UserAttention(name, read_text(text), read_text=read_text)


def _reject_other_names(keywords: Mapping[str, Any], names: tuple[str, ...], reason: str) -> None:
    for name in keywords:
        if name.removeprefix(SECOND_PREFIX) not in names:
            raise UserInputError(f"{name} {reason}")


def _split_inputs(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    first = {name: v for name, v in keywords.items() if not name.startswith(SECOND_PREFIX)}
    second = {n.removeprefix(SECOND_PREFIX): v for n, v in keywords.items() if n not in first}
    return first, second


def _build_sample(arrays: Mapping[str, Any], limits: ArrayLimits) -> Sample:
    labels: dict[str, Any] = {name: arrays.get(name) for name in LABEL_NAMES[:2]}
    vectors = {name: arrays[name] for name in VECTOR_NAMES if name in arrays}
    if "attentions" in arrays:
        if extra_names := [name for name in vectors if name != "axes"]:
            raise UserInputError(f"attentions cannot be combined with {format_list(extra_names)}")
        heads = heads_from_weights(arrays["attentions"], **labels, limits=limits)
    elif missing_names := [name for name in VECTOR_NAMES[:2] if name not in vectors]:
        raise UserInputError(
            f"{format_list(missing_names)} must be given: attention needs both queries and keys, "
            "or else attentions"
        )
    else:
        heads = heads_from_arrays(**vectors, **labels, limits=limits)
    if "image" not in arrays:
        return Sample({"self": heads})
    pixels = convert_image(arrays["image"])
    return _attach_image({"self": heads}, pixels, arrays.get("patch_grid"), "tokens" in arrays)


def _attach_image(
    parts: Mapping[str, AttentionScores], pixels: Any, grid: Any, has_labels: bool
) -> Sample:
    image = PatchImage.from_tokens(pixels, next(iter(parts.values())).shape[3], grid)
    labelled = {
        part: heads if has_labels or part == "decoder" else image.label_keys(heads)
        for part, heads in parts.items()
    }
    return Sample(labelled, image)


def _describe_axes(sample: Sample) -> str:
    heads = sample.get_heads("self")
    layer_count, head_count, query_count, key_count = heads.shape
    counts = (
        f"Read as {format_count(layer_count, 'layer')} × {format_count(head_count, 'head')} × "
        f"{query_count:,} {'query' if query_count == 1 else 'queries'} × "
        f"{format_count(key_count, 'key')}"
    )
    if image := sample.image:
        counts += f", of which {image.grid[0]} × {image.grid[1]} are patches of the whole image"
    if isinstance(heads, AttentionHeads):
        return f"{counts}, with vectors of {format_count(heads.keys.shape[-1], 'number')}."
    return f"{counts}. These are weights, so β is relative to the trained one."
