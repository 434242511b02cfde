"""Five small systems, each at β = g·β₀ for its own reference β₀ and a shared ratio g."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gibbslab.core import (
    GasNetwork,
    KernelSmoother,
    ModernHopfield,
    best_bandwidth,
    coexistence_mu,
    critical_temperature,
    find_radius_for_beta,
    find_signal_to_noise_radius,
    fit_beta,
    gibbs_weights,
    hamming_to_cosine,
    noisy_points,
)
from gibbslab.core.checks import Floats

from ..state.formatting import format_number
from ..state.results import Table
from . import examples, pictures

SDM_BITS = 64
# This coupling gives T_c = 1, so the shared temperature equals the lattice temperature.
_COUPLING = 1 / critical_temperature()
GAS_SETTINGS: dict[str, Any] = {
    "coupling": _COUPLING,
    "mu": coexistence_mu(_COUPLING),
    "speed": 2.0,
}
_PATTERN_DISTANCES = np.array([2, 5, 8, 12, 17, 24])  # in bits from the SDM cue
_LAYER, _HEAD, _TOKEN = 3, 1, 10  # "it", in the head that resolves its antecedent
_QUERY_X = 0.6
_GRID = np.linspace(0, 1, 161)


@dataclass(frozen=True)
class System:
    """A system's scores and β, a label for its native temperature setting, and its plot tables."""

    scores: Floats
    beta: float
    setting_label: str
    tables: dict[str, Table]

    @property
    def weights(self) -> Floats:
        return gibbs_weights(self.scores, self.beta)


def build_gas_system(g: float) -> System:
    temperature = critical_temperature() / g
    return System(
        _compute_lattice_scores(), 1 / temperature, f"T = {format_number(temperature)} J₀", {}
    )


def build_hopfield_system(g: float) -> System:
    photos, network, cue = _prepare_hopfield_recall()
    scores, beta = network.patterns @ network.prepare_query(cue), g * (network.recall_beta or 1)
    blend = np.tensordot(gibbs_weights(scores, beta), photos.pixels, 1).round().astype(np.uint8)
    return System(
        scores,
        beta,
        f"β = {format_number(beta)}",
        {"hopfield": {"image": [blend], "name": ["The picture recalled from a noisy cue"]}},
    )


def build_attention_system(g: float) -> System:
    run = examples.load_heads("animal")
    scores, beta = run.scores(_LAYER, _HEAD)[_TOKEN].astype(float), g * run.trained_beta
    weights = gibbs_weights(scores, beta)
    words = {
        "word": run.tokens,
        "weight": np.sqrt(weights),
        "selected": np.arange(len(scores)) == _TOKEN,
    }
    return System(scores, beta, f"β = {format_number(beta)}", {"attention": words})


def build_sdm_system(g: float) -> System:
    fit = fit_beta(
        SDM_BITS, radius := find_radius_for_beta(SDM_BITS, g * compute_sdm_reference_beta())
    )
    distances, overlaps = np.arange(SDM_BITS + 1), np.exp(fit.log_counts - fit.log_counts[0])
    tables: dict[str, Table] = {
        "shared": {"x": distances, "y": overlaps},
        "stored": {"x": _PATTERN_DISTANCES, "y": overlaps[_PATTERN_DISTANCES]},
    }
    return System(
        hamming_to_cosine(_PATTERN_DISTANCES, SDM_BITS), fit.beta, f"d = {radius}", tables
    )


def build_kernel_system(g: float) -> System:
    smoother, reference_bandwidth = _fit_regression()
    h = reference_bandwidth / g**0.5
    tables: dict[str, Table] = {
        "points": {"x": smoother.x, "y": smoother.y},
        "curve": {"x": _GRID, "y": smoother.fit(_GRID, h)},
    }
    return System(-((smoother.x - _QUERY_X) ** 2) / 2, h**-2, f"h = {format_number(h)}", tables)


SYSTEM_BUILDERS = {
    "gas": build_gas_system,
    "hopfield": build_hopfield_system,
    "attention": build_attention_system,
    "sdm": build_sdm_system,
    "kernel": build_kernel_system,
}


@cache
def _compute_lattice_scores() -> Floats:
    """Return −(H − μN) for all 512 states of a 3 × 3 gas at μ_c, for exact summation."""
    network = GasNetwork(3, coexistence_mu())
    states = (np.arange(512)[:, None] >> np.arange(9) & 1).reshape(-1, 3, 3)
    return -np.array([network.energy(cells) + network.constant for cells in states])


@cache
def _prepare_hopfield_recall() -> tuple[pictures.Pictures, ModernHopfield, Floats]:
    photos = pictures.load_builtin_pictures("photos", 64, 8)
    target = photos.to_vectors()[0]
    cue = target + np.random.default_rng(0).normal(0, 0.15, len(target))
    return photos, ModernHopfield(photos.to_vectors(), 1.0), cue


@cache
def compute_sdm_reference_beta() -> float:
    """Return the fitted β at the SDM radius with the best signal-to-noise ratio."""
    return fit_beta(SDM_BITS, find_signal_to_noise_radius(SDM_BITS, 2.0**SDM_BITS, 1024)).beta


@cache
def _fit_regression() -> tuple[KernelSmoother, float]:
    smoother = KernelSmoother(*noisy_points("wave", 40, 0.25))
    return smoother, best_bandwidth(smoother).bandwidth
