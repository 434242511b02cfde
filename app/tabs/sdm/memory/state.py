"""The Memory view's settings, and the mapping from its read radius to β."""

from functools import lru_cache

import numpy as np

from gibbslab.core import compute_ball_fractions, find_radius_for_beta

from ....view_api import Choice, Context, Flag, Integer, Playhead, TemperatureCoupling
from ..patterns import StoredState
from ..state import FORMULA, MEANING, find_best_radius, get_beta_fit, get_radius_limits

MEMORY_BITS = 1000
LOCATIONS_PER_PATTERN = 100
# Bounds on the mean number of locations that a write activates, and on the total number of pattern
# copies over all writes.
MIN_ACTIVE, MAX_ACTIVE, MAX_COPIES = 2, 5000, 2e7


class MemoryState(StoredState):
    sequence = Flag(False, "Make each pattern lead to the next")
    addressing = Choice(
        "decorrelated",
        "How a picture gets its address",
        {"decorrelated": "Decorrelated", "centred": "Centred", "plain": "Plain pixels"},
        is_visible=lambda state: state.set != "random",
    )
    hard = Choice(
        "1000000",
        "Storage locations",
        {"1000": "10³", "10000": "10⁴", "100000": "10⁵", "1000000": "10⁶"},
    )
    written_radius = Integer(0, "Radius of the real memory (0 for the clearest read)", 0, 499)
    read_radius = Integer(
        447,
        "Radius",
        *get_radius_limits(MEMORY_BITS),
        symbol="d",
        colour="entropy",
        slider=(400, 499),
        marks=lambda state, context: {"as written": state.get_memory_radius(context)},
    )
    step = Playhead("Reads", seconds=0.7)

    def find_best_memory_radius(self, context: Context) -> int:
        """Return the best signal-to-noise radius at Kanerva's load, or the actual one if higher."""
        locations = int(self.hard)
        patterns = max(self.count_patterns(context), locations // LOCATIONS_PER_PATTERN)
        return self.clamp_radius(find_best_radius(MEMORY_BITS, locations, patterns), context)

    def get_memory_radius(self, context: Context) -> int:
        """Return the radius at which the finite memory is written and read."""
        return self.clamp_radius(
            self.written_radius or self.find_best_memory_radius(context), context
        )

    def clamp_radius(self, radius: int, context: Context) -> int:
        """Clamp `radius` so that it activates enough locations to read and few enough to store."""
        low, high = _compute_radius_range(int(self.hard), self.count_patterns(context))
        return min(max(radius, low), high)


@lru_cache(maxsize=256)
def _compute_radius_range(locations: int, patterns: int) -> tuple[int, int]:
    max_active = min(MAX_ACTIVE, locations / 4, MAX_COPIES / patterns)
    low, high = np.searchsorted(
        locations * compute_ball_fractions(MEMORY_BITS), [MIN_ACTIVE, max_active]
    )
    return int(low), int(high) - 1


MEMORY_LINK = TemperatureCoupling[MemoryState](
    "read_radius",
    get_reference_beta=lambda state, context: (
        get_beta_fit(MEMORY_BITS, state.find_best_memory_radius(context)).beta
    ),
    formula=FORMULA,
    reference_description=f"{MEANING} for a pattern to every {LOCATIONS_PER_PATTERN} locations",
    to_beta=lambda radius, state: get_beta_fit(MEMORY_BITS, radius).beta,
    from_beta=lambda beta, state: find_radius_for_beta(MEMORY_BITS, beta),
    data_keys=("hard",),
)
