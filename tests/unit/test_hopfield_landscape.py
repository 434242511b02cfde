import numpy as np
import pytest

from gibbslab.core import (
    ModernHopfield,
    gibbs_weights,
    plane_basins,
    plane_fixed_points,
    plane_of_query,
)


def test_opposite_patterns_bifurcate_at_beta_one():
    points = plane_fixed_points([[1, 0], [-1, 0]], [0, 0.8, 1.2])
    actual = sorted(
        zip(points.betas, points.positions[:, 0].round(9), points.is_stable, strict=True)
    )
    m = 0.65856966
    assert actual == [(0, 0, 1), (0.8, 0, 1), (1.2, -m, 1), (1.2, 0, 0), (1.2, m, 1)]


@pytest.mark.parametrize("seed", range(12))
def test_minima_and_basins_match_direct_iteration(seed):
    rng = np.random.default_rng(seed)
    count = [1, 3, 7, 40][seed % 4]
    angles = rng.uniform(0, 2 * np.pi, count)
    x = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.9, 1, (count, 1))
    starts = rng.uniform(-1.4, 1.4, (150, 2))
    for beta in (0.5, 4, 30, 1000):
        network, points = ModernHopfield(x, beta, normalise=False), plane_fixed_points(x, [beta])
        assert network.update(points.positions) == pytest.approx(points.positions, abs=1e-6)
        final_states = starts
        for _ in range(400):
            final_states = network.update(final_states)
        minima = points.positions[points.is_stable]
        basin_minima = minima[plane_basins(network, starts, minima)]
        assert np.mean(np.abs(basin_minima - final_states).max(axis=1) < 0.01) > 0.97


def test_plane_of_query_preserves_attention_weights():
    rng = np.random.default_rng(0)
    keys, query = rng.normal(size=(9, 32)), rng.normal(size=32)
    plane_keys, plane_query = plane_of_query(keys, query)
    expected = gibbs_weights(keys @ query, 0.2)
    assert gibbs_weights(plane_keys @ plane_query, 0.2) == pytest.approx(expected)
