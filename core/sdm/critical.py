"""The critical distance: the largest cue-to-pattern distance that a read reduces."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from .bits import Bits, flip_bits
from .reads import Reader


def mean_new_distance(
    read: Reader,
    addresses: Bits,
    goals: Bits,
    distances: Sequence[int],
    trials: int,
    address_of: Callable[[Bits], Bits] = np.asarray,
    seed: int = 0,
) -> Floats:
    """Measure the mean Hamming distance from the target after one read of a noisy cue.

    Each trial flips bits of a random stored address. A tied output bit is chosen at random.

    Parameters
    ----------
    read : callable
        Maps a cue to a `ReadResult`, as `SparseDistributedMemory.poll` does.
    addresses : ndarray of uint8, shape (m, n)
        Stored addresses.
    goals : ndarray of uint8, shape (m, bits)
        Expected result of a read at each address, after `address_of`.
    distances : sequence of int
        Numbers of bits to flip, each from 0 to n.
    trials : int
        Number of cues per distance, at least 1.
    address_of : callable, optional
        Maps rows of pointers to addresses. The default is the identity.
    seed : int, default 0
        Random seed. Readers with the same pointer length get the same cues from one seed.

    Returns
    -------
    ndarray, shape (len(distances),)
        Mean distance in bits.
    """
    trials = checks.validate_integer("trials", trials, 1)
    indices, outputs = [], []
    for distance in distances:
        flip_count = checks.validate_integer("distances", distance, 0, addresses.shape[1])
        rng = np.random.default_rng([seed, flip_count])
        for index in rng.integers(len(addresses), size=trials):
            result = read(flip_bits(addresses[index], flip_count, rng))
            outputs.append(
                result.to_bits(ties=rng.integers(0, 2, len(result.sums), dtype=np.uint8))
            )
            indices.append(index)
    errors = (address_of(np.array(outputs)) != goals[indices]).sum(axis=1)
    return errors.reshape(-1, trials).mean(axis=1)


def critical_distance(old: ArrayLike, new: ArrayLike) -> float:
    """Find where the curve of `new` against `old` first crosses the diagonal from below.

    Parameters
    ----------
    old : array_like, shape (k,)
        Strictly increasing distances before a read.
    new : array_like, shape (k,)
        Corresponding distances after the read.

    Returns
    -------
    float
        The interpolated crossing, or the last of `old` if reads still reduce the distance there.
        It is 0 if they reduce no distance in the first quarter of the range, because such reads
        converge to a mixture and not to the pattern.

    Examples
    --------
    >>> from gibbslab.core import critical_distance
    >>> critical_distance([0, 10, 20, 30], [0, 2, 15, 35])
    25.0
    """
    before, after = checks.validate_floats("old", old, 1), checks.validate_floats("new", new, 1)
    if before.shape != after.shape or (np.diff(before) <= 0).any():
        raise UserInputError("old must be strictly increasing, and new must have the same length")
    gain = before - after
    gain_indices = np.flatnonzero(gain > 0)
    if len(gain_indices) == 0 or gain_indices[0] > max(len(before) / 4, 1):
        return 0.0
    stall_indices = gain_indices[0] + np.flatnonzero(gain[gain_indices[0] :] <= 0)
    if len(stall_indices) == 0:
        return float(before[-1])
    bracket = [stall_indices[0], stall_indices[0] - 1]
    return float(np.interp(0, gain[bracket], before[bracket]))
