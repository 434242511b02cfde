"""The random numbers of a LatticeGas's next sweep, in the reference implementation's order."""

import numpy as np

from gibbslab.core.lattice.checkerboard import MIN_BIT_PLANES
from gibbslab.core.reference.lattice import bonds


def replay_random_draws(gas):
    if gas.dynamics == "checkerboard":
        return _iter_checkerboard_draws(gas._sampler._generators.copy(), gas.size**2 // 2).__next__
    pairs = _iter_splitmix_pairs(int(gas._sampler._rng_state[0]))
    if gas.dynamics == "cluster":
        return _iter_cluster_draws(pairs, gas.size, gas.geometry).__next__
    if gas.dynamics == "kawasaki":
        attempts = zip(pairs, pairs, strict=True)
        return (
            u for (site_draw, _), other_draws in attempts for u in (site_draw, *other_draws)
        ).__next__
    return (u for pair in pairs for u in pair).__next__


class _LazyUniform:
    """A draw that is less than a probability if that has a 1 at the bit of the first head."""

    def __init__(self, toss):
        self.toss = toss

    def __lt__(self, probability):
        return self.toss is not None and bool(round(probability * 2**32) >> 32 - self.toss & 1)


def _iter_checkerboard_draws(states, site_count):
    """Yield draws. A strip has 2,048 sites per colour; its eight SFC64s toss for 512 at once."""
    strips = [[np.random.SFC64() for _ in range(8)] for _ in states]
    for lanes, words in zip(strips, states, strict=True):
        for lane, state in zip(lanes, words.reshape(4, 8).T, strict=True):
            lane.state = {**lane.state, "state": {"state": state.copy()}}
    while True:
        for start in range(0, site_count, 512):
            count, first_head, toss = min(512, site_count - start), {}, 0
            while toss < 32 and (toss < MIN_BIT_PLANES or len(first_head) < count):
                words = [int(lane.random_raw()) for lane in strips[start // 2048]]
                toss += 1
                for k in range(count):
                    if words[k // 64] >> k % 64 & 1:
                        first_head.setdefault(k, toss)
            yield from (_LazyUniform(first_head.get(k)) for k in range(count))


def _iter_splitmix_pairs(state):
    """Yield pairs of uniform numbers from SplitMix64."""
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        z ^= z >> 31
        yield (z >> 32) / 2**32, z % 2**32 / 2**32


def _iter_cluster_draws(pairs, size, geometry):
    """Yield a sweep's draws: one per bond, which the kernel draws row by row, then the fills."""
    index, bond_draws = np.arange(size * size).reshape(size, size), {}
    for step in range(size + 1):
        row = step % size
        if step < size:
            next(pairs)
            for column in range(size):
                bond_draws[frozenset(index[row, [column, (column + 1) % size]])] = next(pairs)[0]
        for column in range(size if step else 0):
            diagonal_column = (column + (1 if row % 2 else -1)) % size
            for upper_column, draw in zip((column, diagonal_column), next(pairs), strict=True):
                bond_draws[frozenset((index[row, column], index[row - 1, upper_column]))] = draw
    yield from (bond_draws[frozenset(bond)] for bond in bonds(size, geometry))
    yield from (fill for fill, _ in pairs)
