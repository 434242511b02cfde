"""Hopfield networks, from Hebb's rule to attention."""

from dataclasses import replace

from gibbslab.core import hopfield
from gibbslab.core._numerics import resampling

from ...view_api import Tab
from . import (
    capacity,
    crosstalk,
    diffusion,
    editing,
    landscape,
    memories,
    plane,
    recall,
    scaling,
    user_points,
)
from .state import HopfieldState


def warm_up() -> None:
    hopfield.warm_up()
    resampling.warm_up()
    capacity.build_theory_tables()


TAB = Tab(
    "hopfield",
    "Hopfield",
    HopfieldState,
    views=[
        recall.VIEW,
        crosstalk.VIEW,
        capacity.VIEW,
        scaling.VIEW,
        landscape.VIEW,
        diffusion.VIEW,
    ],
    coupling=replace(
        plane.LINK, get_reference_beta=memories.get_reference_beta, data_keys=("set",)
    ),
    warm_up=warm_up,
    receives={"head": plane.receive_head},
    arrays=[editing.ARRAYS, user_points.ARRAYS],
    size_keys=("size", "count", "neurons"),
)
