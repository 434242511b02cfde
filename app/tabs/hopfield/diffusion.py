"""Diffusion: the ideal denoiser turns noise into a stored picture as σ falls."""

import math
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import DiffusionPath, IdealDenoiser, median_spins
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from ...datasets.pictures import USER_PICTURE_PREFIX, Pixels
from ...view_api import (
    THEMES,
    Action,
    Bridge,
    Context,
    Entry,
    FigureBuilder,
    Implicit,
    InMore,
    Node,
    Number,
    Result,
    StateUpdate,
    Table,
    TemperatureCoupling,
    View,
    format_latex,
    format_number,
    format_percent,
    truncate_middle,
)
from . import bridges, editing, memories
from .gallery import get_picture_keys
from .memories import NO_MEMORIES_MESSAGE, MemorySet
from .runs import render_blend
from .state import HopfieldState

_SIGMAS = np.geomspace(100, 1e-4, 6 * 24 + 1)  # the sampler's levels, for unit-length pictures
_SLIDER_RANGE = 5e-4, 5
_MAX_CURVES, _FRAME_COUNT = 14, 48
_COLLAPSED_WEIGHT = 0.99
_NOISE_MEAN, _NOISE_STD = 128, 55  # the grey levels at which pure noise is displayed
_NOTE = (
    "This denoiser is exact for the stored pictures, so it can only end at one of them. A trained "
    "network only approximates it, by a smoother function built from what pictures share, such as "
    "edges and textures. That departure is what lets it make new pictures."
)


class DiffusionState(HopfieldState):
    sigma = Number(
        0.3,
        "Noise level",
        1e-4,
        10,
        slider=_SLIDER_RANGE,
        log=True,
        symbol=r"\sigma",
        colour="entropy",
    )


@dataclass(frozen=True)
class _Sample:
    path: DiffusionPath
    state: Floats
    weights: Floats
    noisy_picture: Pixels
    denoised_picture: Pixels


def _get_memory_set(state: DiffusionState, context: Context) -> MemorySet:
    """Return all pictures at unit length, which makes the denoiser equal the Hopfield update."""
    return memories.get_memory_set(state, context, include_all=True, always_normalise=True)


def _get_reference_beta(state: DiffusionState, context: Context) -> float:
    memory_set = _get_memory_set(state, context)
    return memories.get_recall_beta(memory_set.modern if len(memory_set.stored_indices) else None)


def _get_sampler(
    context: Context, memory_set: MemorySet, seed: int
) -> tuple[IdealDenoiser, DiffusionPath]:
    denoiser = IdealDenoiser(memory_set.modern)
    # The cache entry must not keep a shared set of pictures alive, which can be very large.
    path = context.cache.get_or_compute(
        "hopfield diffusion",
        (weakref.ref(memory_set), seed),
        lambda: replace(denoiser.sample_path(_SIGMAS, seed), patterns=np.empty(0)),
    )
    return denoiser, replace(path, patterns=denoiser.patterns)


def _compute_sample(context: Context, memory_set: MemorySet, seed: int, sigma: float) -> _Sample:
    denoiser, path = _get_sampler(context, memory_set, seed)
    state = path.compute_state(sigma)
    weights = denoiser.compute_weights(state, sigma)
    blend = render_blend(memory_set.pictures.pixels, weights)
    # As the noise vanishes, the display takes the picture's original brightness and contrast.
    signal_fraction = 1 / (1 + state.size * sigma**2)
    mean = _NOISE_MEAN + signal_fraction * (blend.mean() - _NOISE_MEAN)
    std = _NOISE_STD + signal_fraction * (blend.std() - _NOISE_STD)
    levels = np.rint(mean + std * state / state.std()).clip(0, 255)
    return _Sample(path, state, weights, levels.astype(np.uint8).reshape(blend.shape), blend)


def compute_result(state: DiffusionState, context: Context) -> Result:
    memory_set = _get_memory_set(state, context)
    gallery = memory_set.build_gallery_table(get_picture_keys(state, context), [])
    if not len(memory_set.stored_indices):
        return Result(
            NO_MEMORIES_MESSAGE,
            tables={"gallery": gallery},
            hidden=("noisy", "denoised", "weights", "training"),
            notices=memory_set.notices,
        )
    sample = _compute_sample(context, memory_set, state.seed, state.sigma)
    originals, patterns = memory_set.modern.original_indices, memory_set.modern.patterns
    merged_weights = np.bincount(originals, sample.weights)  # duplicates count as one picture
    top_index = int(merged_weights.argmax())
    top_weight, name = merged_weights[top_index], memory_set.pictures.names[top_index]
    distance = float(np.linalg.norm(sample.state - patterns[top_index]))
    gallery_weights = np.zeros(len(memory_set.gallery))
    gallery_weights[memory_set.stored_indices] = sample.weights
    return Result(
        _format_summary(state.sigma, truncate_middle(name), top_weight, distance),
        r"\textstyle D(\state{\xi}) = \sum_\mu \weight{p_\mu}\,x_\mu,\quad \weight{p_\mu} = "
        r"\mathrm{softmax}(-\lVert\state{\xi} - x_\mu\rVert^2/2\entropy{\sigma}^2) = "
        r"\mathrm{softmax}(\entropy{\beta}\,x_\mu\cdot\state{\xi}),\quad "
        rf"\entropy{{\beta}} = 1/\entropy{{\sigma}}^2 = {format_latex(state.sigma**-2, 3)}",
        tables={
            "gallery": {**gallery, "weight": gallery_weights},
            "noisy": {"image": [sample.noisy_picture]},
            "denoised": {"image": [sample.denoised_picture]},
            **(
                _build_weight_tables(sample.path, originals)
                if context.is_pane_visible("weights")
                else {}
            ),
            "now": {"x": [state.sigma]},
            "training": {"text": [_NOTE]},
        },
        numbers={
            "memories": len(patterns),
            "beta": state.sigma**-2,
            "top_picture": name,
            "top_weight": top_weight,
            "distance": distance,
        },
        notices=memory_set.notices,
    )


def _format_summary(sigma: float, name: str, top_weight: float, distance: float) -> str:
    if top_weight < _COLLAPSED_WEIGHT:
        outcome = (
            f"the denoiser returns a blend, in which “{name}” has the largest weight, "
            f"{format_percent(top_weight)}"
        )
    elif distance > 1:
        outcome = f"the denoiser has settled on “{name}”, while the sample is still mostly noise"
    else:
        outcome = (
            f"the sample is the stored picture “{name}”, plus noise of "
            f"{format_percent(distance)} of its contrast"
        )
    return (
        f"At σ = {format_number(sigma)}, {outcome}. Its weights are those of a modern Hopfield "
        "network, so generating a picture is recall while cooling."
    )


def _build_weight_tables(path: DiffusionPath, originals: NDArray[np.intp]) -> dict[str, Table]:
    is_final = originals == originals[path.weights[-1].argmax()]
    ranking = np.argsort(-path.weights.max(axis=0), kind="stable")
    others = path.weights[:, ranking[~is_final[ranking]][: _MAX_CURVES - 1]].T
    return {
        "final weight": {"x": path.sigmas, "y": path.weights[:, is_final].sum(axis=1)},
        "other weights": {"xs": [path.sigmas] * len(others), "ys": others.astype(np.float32)},
    }


def build_figure(builder: FigureBuilder) -> Node:
    weights = builder.create_plot(
        "weights",
        "The weights as σ falls",
        x="noise level σ (sampling runs right to left)",
        y="weight p",
        x_span=(0.8 * _SLIDER_RANGE[0], 1.25 * _SLIDER_RANGE[1]),
        y_span=(-0.03, 1.03),
        x_log=True,
        aspect=1.9,
        description="Each line is one of the leading pictures.",
    )
    weights.add_line("final weight", "weight", legend="final picture")
    weights.add_lines("other weights", "muted", scale=0.5, legend="others")
    weights.add_rules("now", "x", "entropy")
    sidebar = builder.create_column(
        builder.create_controls("choices", "set", editing.UPLOAD),
        builder.create_pictures(
            "gallery",
            "Training pictures",
            description="A purple bar is that picture’s weight.",
            on_remove=editing.remove_picture,
        ),
    )
    pictures = builder.create_row(
        builder.create_pictures("noisy", "The sample ξ", description="It starts as pure noise."),
        builder.create_pictures("denoised", "Denoised, D(ξ)", description="A weighted average."),
        stack=False,
    )
    note = builder.create_note("training", "Why a trained model can do more than recall")
    main = builder.create_column(builder.create_row(pictures, weights, weights=(1.5, 1)), note)
    return builder.create_row(sidebar, main, weights=(1, 2.9))


def render_animation_frames(state: DiffusionState, context: Context) -> Iterator[Pixels]:
    """Yield the sample, the denoised picture and a bar for each weight, as σ falls."""
    memory_set = _get_memory_set(state, context)
    if not len(memory_set.stored_indices):
        raise UserInputError(NO_MEMORIES_MESSAGE)
    zoom = 256 // state.size
    side = zoom * state.size
    _, path = _get_sampler(context, memory_set, state.seed)
    bar_indices = np.sort(np.argsort(-path.weights.max(axis=0), kind="stable")[:_MAX_CURVES])
    column_indices = bar_indices[np.arange(side) * len(bar_indices) // side]
    is_gap = np.diff(column_indices, prepend=-1) != 0
    heights = np.linspace(1, 0, side)[:, None]
    palette = THEMES["light"].sample_rgb("weight", 2)
    for index, sigma in enumerate(np.geomspace(*_SLIDER_RANGE, _FRAME_COUNT)[::-1], 1):
        sample = _compute_sample(context, memory_set, state.seed, sigma)
        pictures = [
            np.broadcast_to(picture.repeat(zoom, axis=0).repeat(zoom, axis=1), (side, side, 3))
            for picture in (sample.noisy_picture, sample.denoised_picture)
        ]
        is_bar = (heights <= sample.weights[column_indices]) & ~is_gap
        frame = np.hstack([*pictures, palette[is_bar.astype(int)]])
        yield from [frame] * (16 if index == _FRAME_COUNT else 2)


def pack_sample(state: DiffusionState, context: Context) -> Entry:
    """Return the `memories` payload with the sample as its cue and the denoiser's weights."""
    memory_set = _get_memory_set(state, context)
    gallery_fields = bridges.pack_gallery(state, context, memory_set)
    sample = _compute_sample(context, memory_set, state.seed, state.sigma)
    picture = sample.noisy_picture
    return {
        **gallery_fields,
        "cue": sample.state,
        "beta": state.sigma**-2,
        "weights": sample.weights,
        "selected": sample.weights.argmax(),
        "cue_picture": picture[..., 0] if picture.shape[-1] == 1 else picture,
        "cue_spins": median_spins(picture.mean(axis=-1).ravel()).reshape(picture.shape[:2]),
    }


_ATTENTION_BRIDGE = Bridge[DiffusionState](
    "attention",
    "memories",
    "Open in Attention",
    "exact",
    pack_sample,
    lambda state, context: len(_get_memory_set(state, context).stored_indices) > 1,
    get_link_overrides=lambda state, context: {"source": "points", "overlay": "none"},
    get_user_entries=lambda state, context: context.store.list_names(USER_PICTURE_PREFIX),
)
_RESAMPLE = Action[DiffusionState](
    "resample",
    "Start from other noise",
    lambda state, context: StateUpdate({"seed": (state.seed + 1) % 2**32}),
)

VIEW = View(
    "diffusion",
    "Diffusion",
    "How does an image generator turn noise into a picture?",
    compute_result,
    build_figure,
    slider="sigma",
    controls=[
        "sigma",
        _RESAMPLE,
        InMore("count", "size", "seed", editing.RESTORE_PICTURES, editing.REMOVE_USER_PICTURES),
        Implicit("without"),
    ],
    state=DiffusionState,
    default_panes=["noisy", "denoised", "weights", "training", "choices", "gallery"],
    render_animation_frames=render_animation_frames,
    bridges=[_ATTENTION_BRIDGE],
    coupling=TemperatureCoupling[DiffusionState](
        "sigma",
        _get_reference_beta,
        formula=r"(\sigma_0/\sigma)^2",
        reference_description="a noise level σ₀ that is low enough to recall each picture",
        to_beta=lambda sigma, state: sigma**-2,
        from_beta=lambda beta, state: 1 / math.sqrt(beta) if beta else math.inf,
        data_keys=("set",),
    ),
)
