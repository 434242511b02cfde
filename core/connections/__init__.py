"""Connections between the subjects: three exact identities and two experiments on analogies."""

from .bifurcation import SystemComparison, compute_pitchfork_landscapes, find_tanh_root, pitchfork
from .grokking import ModularAdder
from .key_training import KeyTrainingRun, sculpt_landscape
from .linear import (
    delta_matrix,
    expected_hebb_error,
    hebb_matrix,
    recall_errors,
    recall_weights,
    stretch_halves,
    two_part_keys,
)
from .microstates import Microstates, enumerate_microstates
from .network import GasNetwork
from .projection_training import ProjectionTrainingRun, train_projections

__all__ = [
    "GasNetwork",
    "KeyTrainingRun",
    "Microstates",
    "ModularAdder",
    "ProjectionTrainingRun",
    "SystemComparison",
    "compute_pitchfork_landscapes",
    "delta_matrix",
    "enumerate_microstates",
    "expected_hebb_error",
    "find_tanh_root",
    "hebb_matrix",
    "pitchfork",
    "recall_errors",
    "recall_weights",
    "sculpt_landscape",
    "stretch_halves",
    "train_projections",
    "two_part_keys",
]
