"""Tests of narrow NumPy scalars as arguments, and of state consistency after SIGINT."""

import dataclasses
import functools
import signal
from pathlib import Path

import numpy as np
import pytest

from gibbslab import core
from gibbslab.core.errors import UserInputError
from gibbslab.core.lattice.checkerboard import CheckerboardSampler
from gibbslab.core.lattice.sitewise import SitewiseSampler

SUBJECTS = ["weights", "lattice", "hopfield", "sdm", "regression", "connections"]


def to_narrow_integer(value):
    return np.min_scalar_type(value).type(value) if type(value) is int else value


def to_comparable(value):
    if dataclasses.is_dataclass(value):
        return to_comparable(vars(value))
    if isinstance(value, dict):
        return {name: to_comparable(item) for name, item in value.items()}
    if isinstance(value, list | tuple) or hasattr(value, "__next__"):
        return [to_comparable(item) for item in value]
    return value if isinstance(value, np.ndarray | np.generic | int | float | str) else None


@pytest.mark.filterwarnings("error:overflow")
@pytest.mark.parametrize("subject", SUBJECTS)
def test_narrow_integer_arguments_give_the_same_results(subject, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import calls

    pairs = zip(
        *(getattr(calls, f"create_{subject}_calls")(1).items() for _ in range(2)), strict=True
    )
    checked_count = 0
    for (name, call), (_, call_copy) in pairs:
        if isinstance(call, functools.partial) and int in map(type, call.args):
            actual = call_copy.func(*map(to_narrow_integer, call_copy.args), **call_copy.keywords)
            np.testing.assert_equal(to_comparable(actual), to_comparable(call()), err_msg=name)
            checked_count += 1
    assert checked_count


@pytest.mark.filterwarnings("error:overflow")
@pytest.mark.parametrize(
    "compute",
    [
        lambda n: core.GasNetwork(n(16), -1.5).energy(np.eye(16)),
        lambda n: core.GasNetwork(n(16), -1.5).constant,
        lambda n: core.LatticeGas(n(200), n(1), -2, n(1), seed=n(3)).trace(n(200)).energy,
        lambda n: core.exact_curves(0.5, n(200)).energy,
        lambda n: core.line_tension(n(1), n(2)),
        lambda n: core.compute_ball_fractions(n(255)),
        lambda n: core.SparseDistributedMemory(n(200), n(250), n(90)).locations.count,
        lambda n: core.MeanFieldGas(n(200)).density(n(100), -400),
    ],
)
def test_uint8_arguments_do_not_overflow(compute):
    np.testing.assert_equal(compute(np.uint8), compute(int))


@pytest.mark.parametrize("function", [core.entropy, core.keys_needed])
@pytest.mark.parametrize("weights", [[2, 3], [0.2, 0.3], [[0.5, 0.5], [1, 1]]])
def test_unnormalized_weights_are_rejected(function, weights):
    with pytest.raises(UserInputError, match="weights must sum to 1"):
        function(weights)


@pytest.mark.parametrize("dynamics", core.DYNAMICS)
def test_sweep_count_matches_the_lattice_after_an_interrupt(dynamics, monkeypatch):
    interrupted_gas, expected_gas = (
        core.LatticeGas(32, 0.6, -2, dynamics=dynamics) for _ in range(2)
    )
    with monkeypatch.context() as patch:
        for sampler_class in CheckerboardSampler, SitewiseSampler:

            def run_then_interrupt(*arguments, run_sweeps=sampler_class.run_sweeps):
                totals = run_sweeps(*arguments)
                signal.raise_signal(signal.SIGINT)
                return totals

            patch.setattr(sampler_class, "run_sweeps", run_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            interrupted_gas.sweep(7)
    expected_gas.sweep(interrupted_gas.sweeps)
    assert np.array_equal(interrupted_gas.occupancy, expected_gas.occupancy)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
