"""The lattice gas: samplers, exact and mean-field theory, and simulation experiments."""

from .correlation import PairCorrelation, pair_correlation
from .criticality import CriticalScan, run_scan_criticality, scan_criticality
from .exact import (
    SQUARE_CRITICAL_BINDER,
    ExactCurves,
    coexisting_densities,
    exact_curves,
    line_tension,
)
from .firstorder import (
    HysteresisLoop,
    Quench,
    critical_droplet_radius,
    droplet_cost,
    hysteresis_loop,
    quench,
)
from .gas import DYNAMICS, DYNAMICS_BY_GEOMETRY, LatticeGas, LatticeTrace, MetropolisAttempt
from .ising import IsingModel, map_to_ising
from .landscape import (
    DensityDistribution,
    SampledDistribution,
    exact_distribution,
    mean_field_distribution,
    run_sample_distribution,
    sample_distribution,
)
from .meanfield import MeanFieldGas
from .model import GEOMETRIES, coexistence_mu, critical_temperature, lennard_jones
from .phases import PhaseDiagram, run_scan_phase_diagram, scan_phase_diagram
from .shapes import STARTS
from .statistics import autocorrelation_time, standard_error

__all__ = [
    "DYNAMICS",
    "DYNAMICS_BY_GEOMETRY",
    "GEOMETRIES",
    "SQUARE_CRITICAL_BINDER",
    "STARTS",
    "CriticalScan",
    "DensityDistribution",
    "ExactCurves",
    "HysteresisLoop",
    "IsingModel",
    "LatticeGas",
    "LatticeTrace",
    "MeanFieldGas",
    "MetropolisAttempt",
    "PairCorrelation",
    "PhaseDiagram",
    "Quench",
    "SampledDistribution",
    "autocorrelation_time",
    "coexistence_mu",
    "coexisting_densities",
    "critical_droplet_radius",
    "critical_temperature",
    "droplet_cost",
    "exact_curves",
    "exact_distribution",
    "hysteresis_loop",
    "lennard_jones",
    "line_tension",
    "map_to_ising",
    "mean_field_distribution",
    "pair_correlation",
    "quench",
    "run_sample_distribution",
    "run_scan_criticality",
    "run_scan_phase_diagram",
    "sample_distribution",
    "scan_criticality",
    "scan_phase_diagram",
    "standard_error",
]


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    MeanFieldGas().density(1.0, -2.0)
    for geometry, supported_dynamics in DYNAMICS_BY_GEOMETRY.items():
        for dynamics in supported_dynamics:
            gas = LatticeGas(4, 1.0, -2.0, dynamics=dynamics, geometry=geometry)
            gas.trace(1)
            gas.packed()
            gas.paint(0, 0, gas.density)
