"""Settings shared by the views of the Hopfield tab."""

import math

from ...view_api import (
    Choice,
    Context,
    DataRequirement,
    Number,
    TemperatureUndefined,
    create_beta_parameter,
    create_seed_parameter,
)
from . import memories
from .gallery import GalleryState

HEAD_ENTRY = "hopfield/head"
_SOURCE_LABELS = {"points": "Your points", "head": "The attention head"}
_HEAD_REQUIREMENT = DataRequirement(
    HEAD_ENTRY, "an attention head", "Send one from the Attention tab’s Heatmap."
)


def _get_beta_range(state: HopfieldState, context: Context) -> tuple[float, float]:
    """Return a slider range whose maximum β separates the most similar pictures."""
    try:
        max_beta = 10 ** math.ceil(math.log10(3 * memories.get_reference_beta(state, context)))
    except TemperatureUndefined:
        max_beta = 0
    return 0.01 if state.source == "head" else 0.1, max(300, max_beta)


class HopfieldState(GalleryState):
    seed = create_seed_parameter()
    temperature = Number(
        0.0, "Classical network’s temperature", 0, 2, step=0.01, symbol="T", colour="entropy"
    )
    source = Choice("points", "Memories", _SOURCE_LABELS, requirements={"head": _HEAD_REQUIREMENT})
    beta = create_beta_parameter(12.0, slider=_get_beta_range)
