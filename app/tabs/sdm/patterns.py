"""The stored patterns and the cue, which the Memory and Keeler views share."""

import math

import numpy as np

from gibbslab.core.sdm.bits import Bits, flip_bits

from ...datasets import pictures
from ...view_api import Choice, Context, DataRequirement, Integer, Number, create_seed_parameter
from .state import SdmState

IMPORTED_ENTRY = "sdm/memories"
MAX_RANDOM_PATTERNS = 10_000
PATTERN_SETS = {
    **pictures.SET_LABELS,
    "fashion": "Fashion",
    "random": "Random",
    "own": "Yours",
    "hopfield": "From Hopfield",
}
_IMPORT_REQUIREMENT = DataRequirement(
    IMPORTED_ENTRY, "pictures from the Hopfield tab", "Send yours with “Open in SDM”."
)


def count_available(set_name: str, context: Context) -> int:
    if set_name == "own":
        return len(context.store.list_names(pictures.USER_PICTURE_PREFIX))
    if set_name == "hopfield":
        return len(context.store[IMPORTED_ENTRY]["names"]) if IMPORTED_ENTRY in context.store else 0
    return (
        MAX_RANDOM_PATTERNS if set_name == "random" else pictures.count_builtin_pictures(set_name)
    )


class StoredState(SdmState):
    set = Choice(
        "photos",
        "What is stored",
        PATTERN_SETS,
        requirements={"own": pictures.USER_PICTURES_REQUIREMENT, "hopfield": _IMPORT_REQUIREMENT},
    )
    stored = Integer(
        14,
        "Patterns stored",
        1,
        MAX_RANDOM_PATTERNS,
        symbol="m",
        log=True,
        get_bounds=lambda state, context: (
            1,
            count_available(state.set, context) if state.is_builtin else math.inf,
        ),
        is_visible=lambda state: state.is_builtin,
    )
    pattern = Integer(
        3,
        "Pattern to recall",
        0,
        MAX_RANDOM_PATTERNS - 1,
        is_typed_only=True,
        get_bounds=lambda state, context: (0, state.count_patterns(context) - 1),
    )
    noise = Number(0.15, "Noise in the cue", 0, 0.5, colour="state", step=0.01)
    seed = create_seed_parameter("Noise seed")

    @property
    def is_builtin(self) -> bool:
        return self.set in pictures.SET_LABELS

    def count_patterns(self, context: Context) -> int:
        """Return the number of stored patterns."""
        return self.stored if self.is_builtin else count_available(self.set, context)


def get_user_pictures(state: StoredState, context: Context) -> list[tuple[str, pictures.Pixels]]:
    """Return (name, pixels) of the user's pictures, or of those sent from the Hopfield tab."""
    if state.set == "own":
        return pictures.get_user_pictures(context)
    entry = context.store[IMPORTED_ENTRY]
    return list(zip(entry["names"].tolist(), entry["pictures"], strict=True))


def has_imported_cue(state: StoredState, context: Context) -> bool:
    """Return whether the Hopfield tab sent a cue for the selected pattern."""
    return state.set == "hopfield" and state.pattern == context.store[IMPORTED_ENTRY]["selected"]


def create_cue(state: StoredState, context: Context, pattern: Bits, size: int) -> Bits:
    """Return `pattern`, or its imported cue, with a fraction `state.noise` of the bits flipped."""
    if has_imported_cue(state, context):
        pattern = _resample_image(context.store[IMPORTED_ENTRY]["cue_spins"] > 0, size)
    return flip_bits(pattern, round(state.noise * len(pattern)), np.random.default_rng(state.seed))


def _resample_image(image: np.ndarray, size: int) -> Bits:
    """Sample one random pixel per cell, because a regular grid would alias a chequered mask."""
    coordinates = np.indices((size, size)) + np.random.default_rng(0).random((2, size, size))
    rows, columns = (coordinates * len(image) / size).astype(int)
    return image[rows, columns].astype(np.uint8).ravel()


def binarize_pictures(picture_set: pictures.Pictures) -> Bits:
    return (picture_set.spins > 0).astype(np.uint8)
