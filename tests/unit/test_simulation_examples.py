"""The shipped simulations against exact results."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import brentq

import gibbslab
from simulations import EXAMPLES_DIRECTORY, load_example

pytestmark = pytest.mark.filterwarnings("ignore:.*autocorrelation time")
ISING_CRITICAL_TEMPERATURE = 2.269185


def assert_mean(run, name, expected, max_error):
    assert abs(run.means[name] - expected) < 3.5 * run.errors[name] < 3.5 * max_error


def test_examples_are_under_60_lines():
    lengths = [
        len(path.read_text("utf-8").splitlines()) for path in EXAMPLES_DIRECTORY.glob("*.py")
    ]
    assert len(lengths) == 4 and max(lengths) < 60


@pytest.mark.slow
@pytest.mark.parametrize("coupling", [1, -1])
@pytest.mark.parametrize("rule", ["metropolis", "heat-bath"])
def test_ising_energy_at_critical_temperature_matches_kaufman(rule, coupling):
    settings = {"temperature": ISING_CRITICAL_TEMPERATURE, "coupling": coupling, "rule": rule}
    run = gibbslab.run_simulation(load_example("ising", "Ising")(size=4, **settings), 4000)
    assert_mean(run, "energy", -1.565623788, 0.04)
    ordered, disordered = ["magnetisation", "staggered"][::coupling]
    assert run.means[ordered] > 0.75 and run.means[disordered] < 0.15


def test_potts_with_two_colours_matches_kaufman():
    """δ(s, s′) = (1 + ss′)/2, so it is Ising with J = ½."""
    potts = load_example("potts", "Potts")(q=2, size=4, temperature=1 / math.log(1 + 2**0.5))
    assert_mean(gibbslab.run_simulation(potts, 3000), "energy", -1 - 1.565623788 / 2, 0.03)


def test_three_state_potts_orders_at_its_critical_temperature():
    potts = load_example("potts", "Potts")
    cold, critical, hot = (
        gibbslab.run_simulation(
            potts(size=32, temperature=0.994973 * ratio), count, burn_in=count // 2
        )
        for ratio, count in ((0.93, 2000), (1, 2000), (1.15, 300))
    )
    assert cold.means["order"] > 0.8 and hot.means["order"] < 0.2
    # At this size, the energy is lower than the limit by about 0.035.
    assert critical.means["energy"] == pytest.approx(-(1 + 3**-0.5), abs=0.09)


def test_hopfield_overlap_follows_mean_field_and_is_lost_above_capacity():
    network = load_example("warm_hopfield", "WarmHopfield")

    def measure_overlap(alpha, temperature, seed=0):
        simulation = network(alpha=alpha, temperature=temperature)
        return gibbslab.run_simulation(simulation, 40, burn_in=20, seed=seed).means["overlap"]

    expected = brentq(lambda m: m - math.tanh(m / 0.7), 0.1, 1)
    assert measure_overlap(0, 0.7) == pytest.approx(expected, abs=0.025)
    assert measure_overlap(0, 1.3) < 0.2
    # So near capacity, about one set of memories in ten is lost.
    assert np.median([measure_overlap(120 / 1024, 0.01, seed) for seed in range(5)]) > 0.95
    assert measure_overlap(200 / 1024, 0.1) < 0.6


@pytest.mark.parametrize(("beta", "has_merged"), [(1, True), (12, False)])
def test_sphere_tokens_never_lose_closeness_and_cluster(beta, has_merged):
    tokens = load_example("sphere_tokens", "SphereTokens")(beta=beta, token_count=40, step_size=0.1)
    run = gibbslab.run_simulation(tokens, 400)
    closeness = run.observables["closeness"]
    assert all(after >= before - 1e-12 for before, after in itertools.pairwise(closeness))
    np.testing.assert_allclose(np.linalg.norm(run.state, axis=1), 1)
    cluster_count = round(run.observables["clusters"][-1])
    assert cluster_count == 1 if has_merged else 3 <= cluster_count < 20
