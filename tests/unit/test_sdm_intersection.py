import math

import numpy as np
import pytest

from gibbslab.core import (
    best_radii,
    build_hypercube,
    compute_ball_fractions,
    compute_distance_plane,
    compute_log_intersection,
    compute_shell_counts,
    estimate_new_distance,
    find_radius_for_beta,
    find_signal_to_noise_radius,
    fit_beta,
    fit_beta_by_radius,
    hamming_to_cosine,
    intersection_curve,
)
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import sdm as reference
from gibbslab.core.sdm.geometry import compute_log_intersection_by_shell
from gibbslab.core.sdm.intersection import compute_intersection_ratios


@pytest.mark.parametrize("n", range(1, 10))
def test_intersection_curve_matches_enumeration(n):
    for d in range(n + 1):
        expected = [reference.intersection_by_counting(n, d, t) for t in range(n + 1)]
        assert intersection_curve(n, d) == expected


@pytest.mark.parametrize(("n", "d"), [(64, 11), (63, 31), (64, 32), (65, 50), (90, 1)])
def test_intersection_curve_matches_double_sum(n, d):
    expected = [reference.intersection_by_double_sum(n, d, t) for t in range(n + 1)]
    assert intersection_curve(n, d) == expected


def test_intersection_curve_known_values():
    curve = intersection_curve(np.int64(64), np.int64(11))
    assert curve[:3] == [927740240713, 311949983890, 311949983890]
    assert curve[22:24] == [705432, 0]
    assert all(type(count) is int for count in curve)


def test_kanerva_parameters_give_known_activation_and_overlap():
    curve = intersection_curve(1000, 451)
    assert curve[0] * 10**6 / 2**1000 == pytest.approx(1071.85, abs=0.005)
    assert curve[100] * 10**6 / 2**1000 == pytest.approx(285.83, abs=0.005)
    assert compute_ball_fractions(1000)[451] * 10**6 == pytest.approx(1071.85, abs=0.005)


def test_counts_beyond_float_range():
    curve = intersection_curve(2000, 900)
    # The sum over all positions of the second centre counts each pair of points of one ball once.
    assert sum(map(math.prod, zip(curve, compute_shell_counts(2000), strict=True))) == curve[0] ** 2
    logs = compute_log_intersection(2000, 900)
    assert logs[0] > math.log(np.finfo(float).max)
    assert np.isfinite(logs[:1801]).all()
    assert (logs[1801:] == -np.inf).all()


@pytest.mark.parametrize(
    ("n", "d", "beta", "tolerance"),
    [
        (64, 5, 28.3878, 5e-5),
        (64, 11, 14.4116, 5e-5),
        (64, 15, 9.4364, 5e-5),
        (1000, 451, 5.953, 5e-4),
    ],
)
def test_fit_beta_known_values(n, d, beta, tolerance):
    assert fit_beta(n, d).beta == pytest.approx(beta, abs=tolerance)


def test_fit_beta_depends_on_window():
    assert fit_beta(1000, 451, (0, 902)).beta == pytest.approx(18.18, abs=0.005)


def test_fit_beta_is_least_squares_over_window():
    fit = fit_beta(64, 11, (3, 17))
    t = np.arange(3, 18)
    logs = np.log(intersection_curve(64, 11)[3:18])
    coefficients = np.polyfit(1 - t / 32, logs, 1)
    assert (fit.beta, fit.intercept) == pytest.approx(tuple(coefficients))
    residuals = logs - np.polyval(coefficients, 1 - t / 32)
    assert fit.residuals[3:18] == pytest.approx(residuals)
    assert fit.worst_factor == pytest.approx(math.exp(abs(residuals).max()))


@pytest.mark.parametrize("n", [5, 6, 7, 64, 257, 2000])
def test_fit_beta_by_radius_matches_exact_fit(n):
    radii, betas = fit_beta_by_radius(n)
    assert (radii[0], radii[-1]) == (2, (n - 1) // 2)
    for index in np.unique(np.linspace(0, len(radii) - 1, 12).astype(int)):
        d = int(radii[index])
        assert betas[index] == pytest.approx(fit_beta(n, d).beta, rel=1e-9)
        assert find_radius_for_beta(n, betas[index]) == d
        logs = compute_log_intersection(n, d)
        assert np.log(compute_intersection_ratios(n)[d, : d + 1]) == pytest.approx(
            logs[: 2 * d + 1 : 2] - logs[0]
        )


def test_extreme_betas_give_boundary_radii():
    assert (find_radius_for_beta(64, math.inf), find_radius_for_beta(64, 0)) == (2, 31)


def test_hamming_to_cosine_matches_bipolar_vectors():
    u, v = np.random.default_rng(0).choice([-1, 1], (2, 50))
    assert hamming_to_cosine((u != v).sum(), 50) == pytest.approx(u @ v / 50)


@pytest.mark.parametrize(
    ("load", "radii"), [((64, 2**64, 1024), (11, 5, 15)), ((1000, 10**6, 10**4), (447, 444, 448))]
)
def test_best_radii_match_bricken_and_pehlevan(load, radii):
    best = best_radii(*load)
    assert (best.signal_to_noise, best.capacity, best.critical_distance) == radii
    assert find_signal_to_noise_radius(*load) == radii[0]
    assert best.capacity_curve.argmax() == best.capacity
    assert abs(best.signal_to_noise_curve.argmax() - best.signal_to_noise) <= 1


@pytest.mark.parametrize(("n", "r", "m"), [(64, 2**64, 1024), (255, 10**5, 100)])
def test_critical_distance_is_first_non_contracting_distance(n, r, m):
    for d, critical in list(enumerate(best_radii(n, r, m).critical_distance_curve))[2::5]:
        new_distances = estimate_new_distance(n, d, r, m)
        first_crossing = next((t for t in range(1, n + 1) if new_distances[t] >= t), n)
        assert critical == min(first_crossing, (n + 1) // 2)


@pytest.mark.parametrize("load", [(2, 1, 1), (8, 256, 1), (2000, 10, 10**6), (2000, 10**40, 1)])
def test_best_radii_are_finite_at_extreme_loads(load):
    best = best_radii(*load)
    for curve in (best.signal_to_noise_curve, best.capacity_curve, best.critical_distance_curve):
        assert np.isfinite(curve).all()


@pytest.mark.parametrize(("n", "t"), [(1, 0), (7, 3), (8, 8), (9, 4)])
def test_distance_plane_and_shells_match_enumeration(n, t):
    first_distances, second_distances = reference.distances_to_centres(n, t)
    expected = np.zeros((n + 1, n + 1))
    np.add.at(expected, (second_distances, first_distances), 1)
    assert np.exp(compute_distance_plane(n, t)) == pytest.approx(expected)
    for d in range(n + 1):
        shell_counts = expected[: d + 1, : d + 1].sum(axis=0)
        assert np.exp(
            compute_log_intersection_by_shell(n, d, t, np.arange(d + 1))
        ) == pytest.approx(shell_counts)


@pytest.mark.parametrize("n", range(1, 9))
def test_hypercube_has_all_vertices_and_edges(n):
    t = d = (n + 1) // 2
    cube = build_hypercube(n, t)
    assert len(np.unique(cube.positions.round(9), axis=0)) == 2**n
    assert abs(cube.positions).max() <= 1 + 1e-12
    assert len(np.unique(cube.edges, axis=0)) == n * 2 ** (n - 1)
    assert (np.bitwise_count(cube.edges[:, 0] ^ cube.edges[:, 1]) == 1).all()
    assert ((cube.first_distances <= d) & (cube.second_distances <= d)).sum() == intersection_curve(
        n, d
    )[t]


@pytest.mark.parametrize(
    ("call", "parameter_name"),
    [
        (lambda: intersection_curve(0, 0), "n"),
        (lambda: intersection_curve(10**9, 3), "n"),
        (lambda: intersection_curve(8, 9), "radius"),
        (lambda: intersection_curve(8, 2.5), "radius"),
        (lambda: fit_beta(64, 1), "radius"),
        (lambda: fit_beta(64, 11, (0, 23)), "window"),
        (lambda: fit_beta(64, 11, (4, 4)), "window"),
        (lambda: fit_beta(64, 11, 4), "window"),
        (lambda: find_radius_for_beta(64, math.nan), "beta"),
        (lambda: best_radii(64, 0, 5), "locations"),
        (lambda: best_radii(64, 5, 0), "patterns"),
        (lambda: build_hypercube(9, 1), "n"),
        (lambda: compute_distance_plane(8, 9), "distance"),
    ],
)
def test_invalid_argument_error_names_parameter(call, parameter_name):
    with pytest.raises(UserInputError, match=f"^{parameter_name}"):
        call()
