"""The Attention tab: attention as a thermal system, on real transformers and the user's text."""

from ...view_api import Tab
from . import (
    compare,
    freezing,
    head_maps,
    head_scan,
    heatmap,
    imported_data,
    levels,
    rerun,
    scaling,
    user_arrays,
)
from .state import TEMPERATURE_COUPLING, AttentionState

TAB = Tab(
    "attention",
    "Attention",
    AttentionState,
    views=[
        heatmap.VIEW,
        rerun.VIEW,
        levels.VIEW,
        head_maps.VIEW,
        compare.VIEW,
        scaling.VIEW,
        freezing.VIEW,
    ],
    coupling=TEMPERATURE_COUPLING,
    receives={"memories": imported_data.receive_memories, "radius": imported_data.receive_radius},
    arrays=[user_arrays.ARRAY_INPUT, head_scan.ABLATION_INPUT],
)
