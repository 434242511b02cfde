"""The tab's shared settings, which extend those that the live simulation's WebSocket accepts."""

from collections.abc import Mapping
from typing import Any

from gibbslab.core import coexistence_mu

from ...live.settings import LiveState
from ...view_api import Number
from . import nucleation


class LatticeState(LiveState):
    other_speed = Number(
        5.0, "Sweeps per frame in Transition; while that is open, in the other views", 0.01, 1000
    )

    def get_dependent_updates(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Adjust μ and Δμ when geometry, coupling or experiment changes μ_c or the barrier."""
        if not changes.keys() & {"geometry", "coupling", "experiment"}:
            return {}
        new_state = self.replace(**changes)
        had_recommended_value = (
            self.has_values(nucleation.recommend_offset(self))
            and self.experiment == new_state.experiment
        )
        updates = (
            nucleation.recommend_offset if had_recommended_value else nucleation.recommend_increase
        )(new_state)
        if "geometry" not in changes:
            return updates
        old_mu_c, new_mu_c = (
            coexistence_mu(self.coupling, state.geometry) for state in (self, new_state)
        )
        return {**updates, "mu": round(self.mu - old_mu_c + new_mu_c, 9)}
