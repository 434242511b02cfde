"""Samplers that store one byte per site: random-site Metropolis, Kawasaki and cluster updates.

The first two accept a move with probability min(1, exp(−Δ(H − μN)/T)). Read the reference
implementations first: `reference.lattice.random_site_sweep`, `reference.lattice.kawasaki_sweep` and
`reference.lattice.cluster_sweep`.

Each kernel runs one sweep per row of `totals` and writes (particles, bonds) to that row.
Indices are unsigned, which removes numba's check for negative indices.
"""

import math

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from .._runtime.compiled import inlined, kernel
from . import model
from .model import Cells, Counts, UInt, WordArray

Labels = NDArray[np.uint32]
ONE, HALF_WORD_BITS, LOW_HALF_MASK = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1)


class SitewiseSampler:
    """A byte-per-site lattice with its particle and bond counts and its generator state."""

    max_batch_attempts = 2**25

    def __init__(
        self, cells: Cells, seed: np.random.SeedSequence, geometry: str, dynamics: str
    ) -> None:
        self._geometry, self._dynamics = geometry, dynamics
        self._rng_state = np.asarray(seed.generate_state(1, np.uint64), dtype=np.uint64)
        self.set_cells(cells)

    def set_cells(self, cells: Cells) -> None:
        self._cells = np.array(cells, dtype=np.int8, order="C")
        self._totals = int(np.count_nonzero(cells)), model.count_bonds(cells, self._geometry)

    def get_cells(self) -> Cells:
        return self._cells.copy()

    def pack_cells(self) -> NDArray[np.uint8]:
        return np.packbits(self._cells)

    def get_totals(self) -> tuple[int, int]:
        return self._totals

    def run_sweeps(
        self, sweeps: int, temperature: float, mu: float, coupling: float, should_record: bool
    ) -> Counts:
        """Run `sweeps` ≥ 1 sweeps and return (particles, bonds) after each.

        `should_record` is ignored, because recording has no extra cost.
        """
        totals = np.empty((sweeps, 2), dtype=np.int64)
        totals[0] = self._totals
        cells, is_triangular = self._cells.reshape(-1), self._geometry == "triangular"
        kernel_args = cells, np.uint64(len(self._cells)), is_triangular, self._rng_state, totals
        binding_energy = coupling * np.arange(8)
        if self._geometry == "all-to-all":
            attraction = model.compute_attraction(coupling, self._geometry)
            _sweep_all_to_all(
                cells, self._rng_state, totals, temperature, mu, attraction / cells.size
            )
        elif self._dynamics == "random-site":
            gain = model.compute_insertion_gain(mu, binding_energy)
            _sweep_random_site(
                *kernel_args,
                model.compute_thresholds(model.compute_acceptance(np.r_[-gain, gain], temperature)),
            )
        elif self._dynamics == "kawasaki":
            _sweep_kawasaki(
                *kernel_args,
                model.compute_thresholds(model.compute_acceptance(binding_energy, temperature)),
            )
        else:
            bond_threshold = model.compute_thresholds(
                1 - model.compute_acceptance(coupling / 2, temperature)
            )[()]
            excess_mu = model.compute_excess_mu(mu, coupling, self._geometry)
            _sweep_cluster(
                *kernel_args,
                bond_threshold,
                _compute_fill_thresholds(excess_mu, temperature, cells.size),
                *_allocate_scratch(cells.size),
            )
        self._totals = int(totals[-1, 0]), int(totals[-1, 1])
        return totals


def _compute_fill_thresholds(excess_mu: float, temperature: float, site_count: int) -> WordArray:
    """Return thresholds for 1/(1 + exp(−s(μ − μ_c)/T)) by cluster size s, up to saturation."""
    log_odds = float(model.divide_by_temperature(excess_mu, temperature))
    max_size = math.ceil(min(site_count, 24 / abs(log_odds))) if log_odds else 0
    return model.compute_thresholds((1 + np.tanh(np.arange(1, max_size + 2) * (log_odds / 2))) / 2)


def _allocate_scratch(site_count: int) -> tuple[Labels, Labels, Labels]:
    return (
        np.empty(site_count, np.uint32),
        np.empty(site_count, np.uint32),
        np.empty(site_count + 2, np.uint32),
    )


@inlined
def _draw_random_pair(state: UInt) -> tuple[UInt, UInt, UInt]:
    """Advance SplitMix64, and return the next state and two 32-bit random numbers."""
    state += u64(0x9E3779B97F4A7C15)
    z = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    z ^= z >> u64(31)
    return state, z >> HALF_WORD_BITS, z & LOW_HALF_MASK


@inlined
def _pick_site(draw: UInt, size: UInt) -> tuple[UInt, UInt]:
    """Return a row and a column: the first two digits of draw/2³² in base `size`."""
    scaled = draw * size
    return scaled >> HALF_WORD_BITS, ((scaled & LOW_HALF_MASK) * size) >> HALF_WORD_BITS


@inlined
def _get_adjacent(index: UInt, size: UInt) -> tuple[UInt, UInt]:
    """Return `index` − 1 and `index` + 1, modulo `size`."""
    return (index if index else size) - ONE, (index + ONE if index + ONE != size else u64(0))


@inlined
def _count_neighbours(
    cells: Cells, size: UInt, is_triangular: bool, row: UInt, column: UInt
) -> int:
    """Count the occupied neighbours of (row, column)."""
    up, down = _get_adjacent(row, size)
    left, right = _get_adjacent(column, size)
    count = cells[row * size + left] + cells[row * size + right]
    count += cells[up * size + column] + cells[down * size + column]
    if is_triangular:
        diagonal = right if row & ONE else left
        count += cells[up * size + diagonal] + cells[down * size + diagonal]
    return count


@kernel
def _sweep_random_site(
    cells: Cells,
    size: UInt,
    is_triangular: bool,
    rng_state: WordArray,
    totals: Counts,
    thresholds: WordArray,
) -> None:
    """Flip V random sites per sweep, each accepted by thresholds[8n + neighbours]."""
    state, particles, bonds = rng_state[0], totals[0, 0], totals[0, 1]
    for sweep in range(len(totals)):
        for _ in range(len(cells)):
            state, site_draw, draw = _draw_random_pair(state)
            row, column = _pick_site(site_draw, size)
            n = cells[row * size + column]
            neighbours = _count_neighbours(cells, size, is_triangular, row, column)
            # Branchless, because the CPU could not predict this branch.
            new_n = n ^ (draw < thresholds[u64(8 * n + neighbours)])
            cells[row * size + column] = new_n
            particles += new_n - n
            bonds += (new_n - n) * neighbours
        totals[sweep, 0], totals[sweep, 1] = particles, bonds
    rng_state[0] = state


@kernel
def _sweep_all_to_all(
    cells: Cells,
    rng_state: WordArray,
    totals: Counts,
    temperature: float,
    mu: float,
    pair_energy: float,
) -> None:
    """Run random-site Metropolis sweeps for H = −pair_energy·N²."""
    state, particles = rng_state[0], totals[0, 0]
    for sweep in range(len(totals)):
        for _ in range(len(cells)):
            state, site_draw, draw = _draw_random_pair(state)
            site = (site_draw * u64(len(cells))) >> HALF_WORD_BITS
            delta_n = 1 - 2 * cells[site]
            cost = -delta_n * (mu + pair_energy * (2 * particles + delta_n))
            if cost <= 0 or (temperature > 0 and draw + 0.5 < 2**32 * np.exp(-cost / temperature)):
                cells[site] += delta_n
                particles += delta_n
        totals[sweep, 0], totals[sweep, 1] = particles, 0
    rng_state[0] = state


@kernel
def _sweep_kawasaki(
    cells: Cells,
    size: UInt,
    is_triangular: bool,
    rng_state: WordArray,
    totals: Counts,
    thresholds: WordArray,
) -> None:
    """Swap the ends of V random bonds per sweep, each accepted by thresholds[bonds_lost]."""
    state, particles, bonds = rng_state[0], totals[0, 0], totals[0, 1]
    for sweep in range(len(totals)):
        for _ in range(len(cells)):
            state, site_draw, _unused = _draw_random_pair(state)
            state, direction_draw, draw = _draw_random_pair(state)
            row, column = _pick_site(site_draw, size)
            left, right = _get_adjacent(column, size)
            direction = (direction_draw * u64(3 if is_triangular else 2)) >> HALF_WORD_BITS
            diagonal = right if row & ONE else left
            other_row = _get_adjacent(row, size)[1] if direction else row
            other_column = right if direction == 0 else column if direction == 1 else diagonal
            site, other_site = row * size + column, other_row * size + other_column
            if cells[site] == cells[other_site]:
                continue
            difference = _count_neighbours(cells, size, is_triangular, row, column)
            difference -= _count_neighbours(cells, size, is_triangular, other_row, other_column)
            # Add 1 because the empty site counted the moving particle as a neighbour.
            bonds_lost = (cells[site] - cells[other_site]) * difference + 1
            if draw < thresholds[u64(max(bonds_lost, 0))]:
                cells[site], cells[other_site] = cells[other_site], cells[site]
                bonds -= bonds_lost
        totals[sweep, 0], totals[sweep, 1] = particles, bonds
    rng_state[0] = state


@kernel
def _sweep_cluster(
    cells: Cells,
    size: UInt,
    is_triangular: bool,
    rng_state: WordArray,
    totals: Counts,
    bond_threshold: UInt,
    fill_thresholds: WordArray,
    parent: Labels,
    cluster_sizes: Labels,
    queue: Labels,
) -> None:
    """Run Swendsen–Wang sweeps."""
    # Equal neighbours bond with probability 1 − exp(−J₀/2T). Each cluster is then filled or
    # emptied according to fill_thresholds[cluster size − 1], the only dependence on μ.
    state, site_count = rng_state[0], u64(len(cells))
    for sweep in range(len(totals)):
        state = _build_clusters(cells, size, is_triangular, state, bond_threshold, parent, queue)
        for site in range(site_count):
            cluster_sizes[site] = 0
        cluster_count = u64(0)
        for site in range(site_count):
            root = parent[site] = parent[parent[site]]
            cluster_sizes[root] += 1
            queue[cluster_count] = site
            cluster_count += u64(root == site)
        for k in range(cluster_count):
            state, draw, _unused = _draw_random_pair(state)
            cells[queue[k]] = (
                draw < fill_thresholds[u64(min(cluster_sizes[queue[k]], len(fill_thresholds)) - 1)]
            )
        for site in range(site_count):
            cells[site] = cells[parent[site]]
        totals[sweep, 0], totals[sweep, 1] = _count_totals(cells, size, is_triangular)
    rng_state[0] = state


@inlined
def _build_clusters(
    cells: Cells,
    size: UInt,
    is_triangular: bool,
    state: UInt,
    bond_threshold: UInt,
    parent: Labels,
    queue: Labels,
) -> UInt:
    """Sample the bonds, and set parent[site] ≤ site to a member of each site's cluster."""
    # Bonds within a row only propagate a label. Bonds between rows are queued, so that sampling
    # them is branchless. Row 0 is linked last, when the row above it has been labelled.
    for step in range(size + ONE):
        row = step if step < size else u64(0)
        start, above_start = row * size, _get_adjacent(row, size)[0] * size
        label, previous, queue_size = start, cells[start], u64(0)
        if step < size:
            for site in range(start, start + size):
                state, draw, _unused = _draw_random_pair(state)
                label = label if (draw < bond_threshold) & (cells[site] == previous) else site
                parent[site], previous = label, cells[site]
            state, draw, _unused = _draw_random_pair(state)
            if draw < bond_threshold and cells[start] == previous:
                _merge_clusters(parent, start, label)
        if step == 0:
            continue
        for column in range(size):
            state, vertical_draw, diagonal_draw = _draw_random_pair(state)
            n = cells[start + column]
            queue[queue_size], queue[queue_size + ONE] = start + column, above_start + column
            queue_size += (
                u64((vertical_draw < bond_threshold) & (n == cells[above_start + column])) << ONE
            )
            if is_triangular:
                left, right = _get_adjacent(column, size)
                other = above_start + (right if row & ONE else left)
                queue[queue_size], queue[queue_size + ONE] = start + column, other
                queue_size += u64((diagonal_draw < bond_threshold) & (n == cells[other])) << ONE
        for k in range(queue_size >> ONE):
            _merge_clusters(parent, u64(queue[k + k]), u64(queue[k + k + ONE]))
    return state


@inlined
def _merge_clusters(parent: Labels, a: UInt, b: UInt) -> None:
    """Merge two clusters by union–find with path halving. A cluster's root is its lowest site."""
    # Three parent lookups almost always reach the root, so the loops are rarely mispredicted.
    label_a, label_b = parent[a], parent[b]
    root_a, root_b = parent[parent[label_a]], parent[parent[label_b]]
    while parent[root_a] != root_a:
        parent[root_a] = parent[parent[root_a]]
        root_a = parent[root_a]
    while parent[root_b] != root_b:
        parent[root_b] = parent[parent[root_b]]
        root_b = parent[root_b]
    parent[root_a] = parent[root_b] = parent[label_a] = parent[label_b] = min(root_a, root_b)


@inlined
def _count_totals(cells: Cells, size: UInt, is_triangular: bool) -> tuple[int, int]:
    """Count particles and bonds, in loops that the compiler can vectorise."""
    particles = bonds = 0
    for row in range(size):
        start, above_start = row * size, _get_adjacent(row, size)[0] * size
        for column in range(size):
            particles += cells[start + column]
            bonds += cells[start + column] & cells[above_start + column]
        bonds += _count_shifted_pairs(cells, size, start, start)
        if is_triangular:
            first, second = (start, above_start) if row & ONE else (above_start, start)
            bonds += _count_shifted_pairs(cells, size, first, second)
    return particles, bonds


@inlined
def _count_shifted_pairs(cells: Cells, size: UInt, first: UInt, second: UInt) -> int:
    """Count the columns c with particles at both `first` + c and `second` + (c + 1) % size."""
    pair_count = 0
    for column in range(size - ONE):
        pair_count += cells[first + column] & cells[second + column + ONE]
    return pair_count + (cells[first + size - ONE] & cells[second])
