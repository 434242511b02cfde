"""Recommended offsets Δμ = μ − μ_c at which the nucleation experiments succeed."""

import math

from gibbslab.core import (
    MeanFieldGas,
    coexistence_mu,
    critical_droplet_radius,
    critical_temperature,
    droplet_cost,
)

from ...live.settings import LiveState

COLD_RATIO = 0.7  # T/T_c at which the default experiments work best
# ΔΦ/T that a 256 × 256 lattice crosses within a few hundred sweeps, measured by simulation. The
# triangular lattice uses the square lattice's line tension, which underestimates its barrier.
_MAX_BARRIERS = {"square": 7.5, "triangular": 5.0}
_MEDIAN_RADIUS = 0.11  # relative to the lattice size; two of the four droplets are smaller


def recommend_offset(state: LiveState) -> dict[str, float]:
    """Return the Δμ setting at which a quench nucleates or the large droplets grow."""
    t_c = critical_temperature(state.coupling, state.geometry)
    if state.experiment == "ramp" or t_c == 0:
        return {}
    t_ratio = min(max(state.temperature / t_c, 0.01), COLD_RATIO)
    mu_c = coexistence_mu(state.coupling, state.geometry)
    if state.geometry == "all-to-all":
        if state.experiment == "droplets":
            return {}
        gas, t = MeanFieldGas(state.coupling, state.geometry), t_ratio * t_c
        return {"jump": _round_offset(1.2 * (float(gas.isotherm(gas.spinodal(t)[0], t)) - mu_c))}
    # Solve the square lattice at J₀ = 1, Δμ = 1 and the same T/T_c. The critical radius and the
    # barrier both scale as 1/Δμ.
    t, mu, scale = (
        t_ratio * critical_temperature(),
        coexistence_mu() + 1,
        t_c / critical_temperature(),
    )
    radius = critical_droplet_radius(t, mu)
    if state.experiment == "droplets":
        return {"excess": _round_offset(scale * radius / (_MEDIAN_RADIUS * state.size))}
    max_barrier = _MAX_BARRIERS[state.geometry] * min(1, math.log(state.size, 256))
    jump = scale * float(droplet_cost(radius, t, mu)) / t / max_barrier
    # Cap the jump, because at μ ≥ 0 even an isolated particle is stable.
    return {"jump": _round_offset(min(jump, -1.1 * mu_c))}


def recommend_increase(state: LiveState) -> dict[str, float]:
    """Return the recommended Δμ setting if the current one is below 70% of it, otherwise {}."""
    return {
        key: offset
        for key, offset in recommend_offset(state).items()
        if getattr(state, key) < 0.7 * offset
    }


def _round_offset(offset: float) -> float:
    return min(max(float(f"{offset:.2g}"), 0.001), 20)
