"""Settings of the hypercube and its two Hamming balls, and the mapping from radius to β."""

import math
from functools import lru_cache

from gibbslab.core import (
    BetaFit,
    find_radius_for_beta,
    find_signal_to_noise_radius,
    fit_beta,
)
from gibbslab.core.sdm.fit import MIN_RADIUS
from gibbslab.core.sdm.geometry import MAX_DRAWN_BITS

from ...view_api import (
    Action,
    Context,
    Integer,
    Number,
    State,
    TemperatureCoupling,
    TemperatureUndefined,
    create_preset_action,
)

get_beta_fit = lru_cache(maxsize=256)(fit_beta)


def get_radius_limits(n: int) -> tuple[int, int]:
    """Return the range of radii that have a β fit, or 0 to n // 2 if n ≤ MAX_DRAWN_BITS."""
    return (0, n // 2) if n <= MAX_DRAWN_BITS else (MIN_RADIUS, (n - 1) // 2)


class SdmState(State):
    n = Integer(64, "Bits in an address", 3, 2000, symbol="n", log=True)
    radius = Integer(
        11,
        "Radius",
        0,
        999,
        symbol="d",
        colour="entropy",
        get_bounds=lambda state, context: get_radius_limits(state.n),
        marks=lambda state, context: (
            {"clearest read": state.best_radius} if state.is_linkable else {}
        ),
    )
    distance = Integer(
        8,
        "Distance to the cue",
        0,
        2000,
        symbol="t",
        colour="state",
        get_bounds=lambda state, context: (0, state.n),
        slider=lambda state, context: (0, state.max_plot_distance),
    )
    fit_from = Integer(0, "Fit from distance", 0, 2000, is_typed_only=True)
    fit_to = Integer(0, "Fit to distance (0 for the radius − 1)", 0, 2000, is_typed_only=True)
    locations = Number(2.0**64, "Storage locations", 10, 1e30, symbol="r", log=True)
    patterns = Integer(1024, "Patterns stored", 1, 10**9, symbol="m", log=True)

    @property
    def is_linkable(self) -> bool:
        return self.n > MAX_DRAWN_BITS

    @property
    def memory_size(self) -> tuple[float, int]:
        """(location count, pattern count), with the location count capped at 2ⁿ."""
        return min(self.locations, 2**self.n), self.patterns

    @property
    def best_radius(self) -> int:
        return find_best_radius(self.n, *self.memory_size)

    @property
    def max_plot_distance(self) -> int:
        """The largest plotted distance, rounded up to a power of 2 (at most n) for stable axes."""
        min_distance = max(64, 2.2 * self.radius)
        return min(self.n, 2 ** math.ceil(math.log2(min_distance)))

    @property
    def fit(self) -> BetaFit | None:
        """The β fit over the selected window, clipped to t ≤ 2d. None if the radius is below 2."""
        if self.radius < MIN_RADIUS:
            return None
        last = min(self.fit_to or self.radius - 1, 2 * self.radius)
        return get_beta_fit(self.n, self.radius, (min(self.fit_from, last - 1), last))


@lru_cache(maxsize=256)
def find_best_radius(n: int, locations: float, patterns: int) -> int:
    """Return the radius with the best signal-to-noise ratio, clamped to `get_radius_limits`."""
    low, high = get_radius_limits(n)
    return min(max(find_signal_to_noise_radius(n, locations, patterns), low), high)


def _get_reference_beta(state: SdmState, context: Context) -> float:
    if not state.is_linkable:
        raise TemperatureUndefined(
            f"With {state.n} bits there are too few radii to serve as a temperature."
        )
    return get_beta_fit(state.n, state.best_radius).beta


FORMULA, MEANING = r"\beta/\beta_0", "the β fitted at the radius that gives the clearest read"
LINK = TemperatureCoupling[SdmState](
    "radius",
    get_reference_beta=_get_reference_beta,
    formula=FORMULA,
    reference_description=MEANING,
    to_beta=lambda radius, state: get_beta_fit(state.n, radius).beta,
    from_beta=lambda beta, state: find_radius_for_beta(state.n, beta),
)


def _create_preset(name: str, label: str, **settings: float) -> Action[SdmState]:
    return create_preset_action(name, label, {"fit_from": 0, "fit_to": 0, **settings})


SMALL_CUBE = _create_preset("cube", "Only 4 bits", n=4, radius=2, distance=3)
PRESETS = (
    _create_preset(
        "attention",
        "64 bits, as in attention",
        **{key: SdmState.get_parameter(key).default for key in ("n", "radius", "distance")},
        locations=2.0**64,
        patterns=1024,
    ),
    _create_preset(
        "kanerva",
        "1,000 bits, as in Kanerva’s book",
        n=1000,
        radius=451,
        distance=100,
        locations=1e6,
        patterns=10_000,
    ),
)
