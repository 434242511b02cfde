import math
import warnings

import numba
import numpy as np
import param
import pytest

import gibbslab
from gibbslab.core import UserInputError


class Autoregression(gibbslab.Simulation):
    """x′ = a·x + noise, with unit variance and τ = (1 + a) / 2(1 − a)."""

    memory = param.Number(0.8, bounds=(0, 1))
    offset = param.Number(0.0, constant=True)

    def __init__(self, **values):
        super().__init__(**values)
        self.noise_scale = math.sqrt(1 - self.memory**2)

    def create_state(self, rng):
        return rng.normal()

    def update_state(self, state, rng):
        return self.memory * state + self.noise_scale * rng.normal()

    def measure_observables(self, state):
        return {"x": state + self.offset}


@numba.njit
def draw_with_numba():
    return np.random.rand()  # noqa: NPY002


class GlobalGenerators(Autoregression):
    def update_state(self, state, rng):
        return draw_with_numba() + np.random.rand()  # noqa: NPY002


def test_error_bar_allows_for_autocorrelation():
    run = gibbslab.run_simulation(Autoregression(), 50_000, burn_in=0, progress=False)
    assert run.autocorrelation_times["x"] == pytest.approx(4.5, rel=0.12)
    assert run.errors["x"] == pytest.approx(math.sqrt(9 / 50_000), rel=0.08)
    assert abs(run.means["x"]) < 3 * run.errors["x"]


def test_run_has_a_row_for_each_step_and_reports_progress():
    fractions = []
    run = gibbslab.run_simulation(Autoregression(memory=0), 100, seed=3, progress=fractions.append)
    table = run.to_dataframe()
    assert table.step.tolist() == list(range(1, 101))
    np.testing.assert_allclose(table.x, np.random.default_rng(3).normal(size=101)[1:])
    assert run.means["x"] == pytest.approx(table.x[20:].mean())
    assert fractions == pytest.approx(np.arange(1, 101) / 100)


def test_short_run_warns_that_its_error_is_too_small():
    with pytest.warns(UserWarning, match="Increase step_count"):
        gibbslab.run_simulation(Autoregression(memory=0.99), 200)


@pytest.mark.slow
def test_scan_is_independent_of_worker_count_and_matches_exact_variance():
    simulation = create_unimportable_simulation()
    grid = {"memory": np.array([0, 0.5]), "offset": [0, 5]}
    first, second = (
        gibbslab.scan_parameters(simulation, 3000, worker_count=count, **grid).to_dataframe()
        for count in (1, 2)
    )
    assert first.equals(second)
    assert first[["memory", "offset"]].values.tolist() == [[0, 0], [0, 5], [0.5, 0], [0.5, 5]]
    assert (abs(first.x - first.offset) < 3.5 * first.x_error).all()
    np.testing.assert_allclose(first.x_variance, 1, rtol=0.12)  # `__init__` ran for each point
    assert (first.x - first.offset).nunique() == 4
    assert simulation.memory == 0.8
    with pytest.raises(ZeroDivisionError, match=r"failed at .'memory': 1"):
        gibbslab.scan_parameters(simulation, memory=[0.5, 1])


def create_unimportable_simulation():
    """Like a class in a notebook, it exists in no file that a worker could import."""
    source = """
import gibbslab, param
type Position = float

class Chain(gibbslab.Simulation):
    memory, offset = param.Number(0.8), param.Number(0.0, constant=True)

    def __init__(self, **values):
        super().__init__(**values)
        self.noise_scale = (1 - self.memory**2) ** 0.5

    def create_state(self, rng) -> Position:
        return 0 / self.noise_scale

    def update_state(self, state, rng):
        return self.memory * state + self.noise_scale * rng.normal()

    def measure_observables(self, state):
        return {"x": state + self.offset}
"""
    exec(source, names := {"__name__": "__main__"})
    return names["Chain"]()


def test_seed_also_fixes_the_global_generators_of_numpy_and_numba():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    with warnings.catch_warnings(action="ignore"):
        runs = [gibbslab.run_simulation(GlobalGenerators(), 20, seed=seed) for seed in (1, 1, 2)]
    first, second, third = (run.observables["x"].tolist() for run in runs)
    assert first == second != third and len(set(first)) == 20
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("methods", "pattern"),
    [
        ({"update_state": lambda self, state, rng: None}, "update_state returned None"),
        ({"measure_observables": lambda self, state: 1.0}, "must return a dict"),
        ({"measure_observables": lambda self, state: {"m": [1, 2]}}, r"'m'.*shape \(2,\)"),
        ({"measure_observables": lambda self, state: {str(state): 1}}, "the same names"),
        ({"create_state": gibbslab.Simulation.create_state}, "must define create_state"),
        ({"__init__": lambda self, data: None}, "constructible from its parameters"),
    ],
)
def test_mistake_in_a_method_is_named(methods, pattern):
    with pytest.raises(UserInputError, match=pattern):
        gibbslab.run_simulation(type("Wrong", (Autoregression,), methods), 10)


@pytest.mark.parametrize(
    ("keywords", "pattern"),
    [
        ({"memroy": [0.1]}, "memroy is not a parameter of Autoregression, which has: memory"),
        ({"memory": [0.1, 2]}, "memory.*at most 1"),
        ({"memory": []}, "at least one value"),
        ({"step_count": 10, "burn_in": 10}, "burn_in"),
    ],
)
def test_invalid_scan_is_rejected_before_it_runs(keywords, pattern):
    with pytest.raises(UserInputError, match=pattern):
        gibbslab.scan_parameters(Autoregression(), **keywords)
