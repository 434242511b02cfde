"""The load limit of Hebb's rule, measured for an update rule and a tolerated error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from .classical import ClassicalHopfield
from .spins import sample_spins


@dataclass(frozen=True)
class LoadScan:
    """The result of `scan_loads`.

    Attributes
    ----------
    loads : ndarray, shape (L,)
        Loads α = M/N, after rounding M.
    overlaps : ndarray, shape (L, trials)
        Overlap of each final state with its starting memory.
    temperature : float
        Temperature T of the updates.
    """

    loads: Floats
    overlaps: Floats
    temperature: float

    def find_limit(self, tolerance: float) -> float:
        """Interpolate the load at which the median error first exceeds `tolerance`.

        Parameters
        ----------
        tolerance : float
            Tolerated fraction of wrong neurons, (1 − overlap)/2, from 0 to 0.5.

        Returns
        -------
        float
            The load, or NaN if `loads` does not bracket it.
        """
        tolerance = checks.validate_number("tolerance", tolerance, 0, 0.5)
        errors = (1 - np.median(self.overlaps, axis=1)) / 2
        index = int(np.argmax(errors > tolerance))
        if index == 0:
            return math.nan
        bracket = slice(index - 1, index + 1)
        return float(np.interp(tolerance, errors[bracket], self.loads[bracket]))

    def to_dataframe(self) -> Any:
        """Return a row for each load and trial.

        Returns
        -------
        pandas.DataFrame
            Columns alpha, temperature, trial and overlap.
        """
        import pandas as pd

        rows, trials = np.indices(self.overlaps.shape).reshape(2, -1)
        settings = {"alpha": self.loads[rows], "temperature": self.temperature}
        return pd.DataFrame({**settings, "trial": trials, "overlap": self.overlaps.ravel()})


def scan_loads(
    size: int,
    loads: ArrayLike,
    *,
    update: str = "asynchronous",
    temperature: float = 0.0,
    max_sweeps: int = 40,
    trial_count: int = 9,
    seed: int = 0,
) -> LoadScan:
    """Store random memories by Hebb's rule at each load, and run recalls that start at them.

    Parameters
    ----------
    size : int
        Number of neurons N, from 2 to 8,192.
    loads : array_like, shape (L,)
        Strictly increasing loads α = M/N, above 0 and at most 2.
    update, temperature, max_sweeps
        As in `ClassicalHopfield.recall`.
    trial_count : int, default 9
        Recalls at each load, at least 1. They share a network and cycle through its memories.
    seed : int, default 0
        Non-negative random seed. With one seed, every update rule gets the same memories.

    Returns
    -------
    LoadScan

    Examples
    --------
    >>> from gibbslab.core import scan_loads
    >>> scan_loads(200, [0.02], trial_count=2).overlaps.tolist()
    [[1.0, 1.0]]
    """
    size = checks.validate_integer("size", size, 2, 8192)
    alphas = checks.validate_floats("loads", loads, 1)
    if (np.diff(alphas, prepend=0) <= 0).any() or alphas[-1] > 2:
        raise UserInputError("loads must increase strictly, from above 0 to at most 2")
    temperature = checks.validate_number("temperature", temperature, 0)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    counts = np.maximum(np.rint(alphas * size), 1).astype(int)
    overlaps = np.empty((len(counts), checks.validate_integer("trial_count", trial_count, 1)))
    for row, count in zip(overlaps, counts, strict=True):
        network = ClassicalHopfield(sample_spins((count, size), rng))
        for trial in range(len(row)):
            row[trial] = network.recall(
                network.patterns[trial % count],
                update=update,
                temperature=temperature,
                max_sweeps=max_sweeps,
                seed=int(rng.integers(2**31)),
            ).overlaps[-1, trial % count]
    return LoadScan(counts / size, overlaps, temperature)
