"""Results for the Start page's photo, sentence, SDM and regression panes at a temperature T."""

from functools import cache

import numpy as np

from gibbslab.core import ModernHopfield, find_radius_for_beta, gibbs_weights
from gibbslab.core.checks import Floats
from gibbslab.core.sdm import fit_beta

from ...datasets import examples, pictures, systems
from ...datasets.pictures import Pictures, Pixels
from ...view_api import Result, format_percent, to_curve

_PHOTO_COUNT, _TARGET_INDEX, _SAMPLE_COUNT = 6, 1, 8
_PHOTO_BETA = 9  # at T = 1, chosen so that all five systems blur at about the same T
_MIN_DOMINANT_WEIGHT = 0.15  # about twice the uniform weight
_INSET_PIXELS = 42
_PATTERN_COUNT, MAX_DISTANCE_BITS = 48, 27  # SDM patterns, and their largest distance from the cue


@cache
def _prepare_photo_recall() -> tuple[Pictures, Floats, Pixels]:
    """Return the stored photos, their scores against a noisy cue, and the cue."""
    photos = pictures.load_builtin_pictures("photos", 128, _PHOTO_COUNT)
    target = photos.to_vectors()[_TARGET_INDEX].reshape(photos.pixels.shape[1:])
    cue = np.clip(target + np.random.default_rng(0).normal(0, 0.2, (*target.shape[:2], 1)), 0, 1)
    network = ModernHopfield(photos.to_vectors(), 1.0)
    return photos, network.patterns @ network.prepare_query(cue.ravel()), np.uint8(255 * cue)  # type: ignore[return-value]


def compute_photo_result(temperature: float, seed: int, *, has_story: bool) -> Result:
    """Compute the Hopfield recall of a photo from a noisy cue.

    If `has_story` is true, also fill the cue, memory and sample panes. Otherwise inset the cue.
    """
    photos, scores, cue = _prepare_photo_recall()
    weights = gibbs_weights(scores, _PHOTO_BETA / temperature)
    blend = np.tensordot(weights, photos.pixels, 1).round().astype(np.uint8)
    if not has_story:
        blend[-_INSET_PIXELS - 1 :, : _INSET_PIXELS + 1] = 255
        blend[-_INSET_PIXELS:, :_INSET_PIXELS] = cue[::3, ::3][:_INSET_PIXELS, :_INSET_PIXELS]
    tables = {"photo": {"image": [blend], "name": ["The photo that is recalled"]}}
    if has_story:
        # Stratified sampling: each sample is unbiased, and eight approximate the weights. The seed
        # is the same at every T, so a sample changes only when the weights do.
        rng = np.random.default_rng(seed)
        quantiles = (rng.permutation(_SAMPLE_COUNT) + rng.random(_SAMPLE_COUNT)) / _SAMPLE_COUNT
        indices = np.searchsorted(np.cumsum(weights), quantiles)
        thumbnails = _load_thumbnails()
        tables["cue"] = {"image": [cue], "name": ["A noisy copy of one stored photo"]}
        tables["memories"] = {
            "image": thumbnails,
            "name": photos.names,
            "caption": [*map(format_percent, weights)],
        }
        tables["draws"] = {
            "image": [thumbnails[i] for i in indices],
            "name": [photos.names[i] for i in indices],
        }
    return Result("", tables=tables, numbers={"photo_share": float(weights[_TARGET_INDEX])})


@cache
def _load_thumbnails() -> list[Pixels]:
    return list(pictures.load_builtin_pictures("photos", 64, _PHOTO_COUNT).pixels)


def compute_sentence_result(temperature: float) -> Result:
    """Compute the attention weight of each word from the mean over its tokens.

    A sum would favour “didn't”, which has three tokens.
    """
    words, tokens = examples.TEXTS["animal"].split(), examples.load_heads("animal").tokens[1:-1]
    word_indices = np.searchsorted(np.cumsum([*map(len, words)]), np.cumsum([*map(len, tokens)]))
    weights = systems.build_attention_system(1 / temperature).weights
    means = np.bincount(word_indices, weights[1:-1]) / np.bincount(word_indices)
    word_weights = means / (means.sum() + weights[[0, -1]].sum())
    table = {
        "word": words,
        "weight": np.sqrt(word_weights),
        "note": [*map(format_percent, word_weights)],
        "selected": [word == "it" for word in words],
    }
    animal_weight = float(word_weights[words.index("animal")])
    descriptions = (
        {}
        if animal_weight > _MIN_DOMINANT_WEIGHT
        else {"sentence": "No word stands out as what “it” means."}
    )
    return Result(
        "",
        tables={"sentence": table},
        numbers={"animal_share": animal_weight},
        pane_descriptions=descriptions,
    )


def compute_sdm_result(temperature: float) -> Result:
    """Weight each stored pattern by the exact count of locations that it shares with the cue."""
    radius = find_radius_for_beta(
        systems.SDM_BITS, systems.compute_sdm_reference_beta() / temperature
    )
    indices = np.arange(_PATTERN_COUNT)
    distances = np.rint(
        np.sqrt(4 + (MAX_DISTANCE_BITS**2 - 4) * indices / (_PATTERN_COUNT - 1))
    ).astype(int)
    log_counts = fit_beta(systems.SDM_BITS, radius).log_counts[distances]
    weights = gibbs_weights(log_counts, 1.0)
    angles = indices * np.pi * (3 - np.sqrt(5))  # golden angle, only to separate the dots
    points = to_curve(distances * np.cos(angles), distances * np.sin(angles))
    tables = {
        "patterns": points,
        "counted": {**points, "size": 46 * np.sqrt(weights)},
        "asked": to_curve(0, 0),
    }
    return Result("", tables=tables, numbers={"radius": radius, "nearest_share": float(weights[0])})


def compute_regression_result(temperature: float) -> Result:
    system = systems.build_kernel_system(1 / temperature)
    effective_count = float(1 / (system.weights @ system.weights))
    return Result("", tables=system.tables, numbers={"points_averaged": effective_count})
