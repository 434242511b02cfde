import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gibbslab.core import (
    HardLocations,
    SparseDistributedMemory,
    StoredPatterns,
    critical_distance,
    estimate_new_distance,
    fit_beta,
    intersection_curve,
    keeler_read,
    mean_new_distance,
    read_repeatedly,
)
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import sdm as reference
from gibbslab.core.sdm import memory as memory_module
from gibbslab.core.sdm.bits import flip_bits


def make_random_bits(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2, shape, dtype=np.uint8)


@pytest.mark.parametrize(
    ("n", "locations", "radius", "length"),
    [(1, 3, 0, 1), (8, 40, 8, 8), (63, 255, 27, 63), (64, 256, 26, 5), (200, 1500, 88, 300)],
)
def test_sums_match_counter_memory_reference(n, locations, radius, length):
    memory = SparseDistributedMemory(n, locations, radius, seed=3, pointer_length=length)
    counter_memory = reference.CounterMemory(memory.locations.get_addresses(), radius, length)
    addresses, pointers = make_random_bits(30, n), make_random_bits(30, length, seed=1)
    memory.write_many(addresses[:19], pointers[:19])
    for index, (address, pointer) in enumerate(zip(addresses, pointers, strict=True)):
        counter_memory.write(address, pointer)
        if index < 19:
            continue
        memory.write(address, pointer)
        cue = flip_bits(addresses[index - 9], n // 10, np.random.default_rng(index))
        result, sums = memory.poll(cue), counter_memory.sums(cue)
        assert np.array_equal(result.activated, counter_memory.activated(cue))
        assert np.array_equal(result.sums, sums)
        distances = reference.hamming_distances(counter_memory.locations, cue)
        assert np.array_equal(memory.locations.compute_distances([cue])[0], distances)
        assert np.array_equal(result.to_bits()[sums != 0], sums[sums != 0] > 0)


def test_locations_are_uniform_shared_and_seeded():
    first, second = HardLocations(100, 5000), HardLocations(100, 5000)
    assert first.blocks is second.blocks
    assert abs(first.get_addresses().mean(axis=0) - 0.5).max() < 0.03
    assert not np.array_equal(
        first.get_addresses([0]), HardLocations(100, 5000, seed=1).get_addresses([0])
    )
    assert first.compute_distances(make_random_bits(1, 100)).var() == pytest.approx(25, rel=0.08)


def test_kanerva_sized_memory_activates_and_recalls():
    memory = SparseDistributedMemory(1000, 10**6, 451)
    patterns = make_random_bits(24, 1000)
    memory.write_many(patterns, patterns)
    rng = np.random.default_rng(1)
    results = [memory.poll(flip_bits(pattern, 100, rng)) for pattern in patterns]
    assert np.mean([len(r.activated) for r in results]) == pytest.approx(1071.85, abs=25)
    assert np.mean([r.weights[i] for i, r in enumerate(results)]) == pytest.approx(285.83, abs=14)
    assert np.array_equal([r.to_bits() for r in results], patterns)


def test_sequence_is_recalled_from_noisy_cue():
    patterns = make_random_bits(6, 256)
    memory = SparseDistributedMemory(256, 20_000, 108)
    memory.write_many(patterns[:-1], patterns[1:])
    cue = flip_bits(patterns[0], 25, np.random.default_rng(0))
    states, _ = read_repeatedly(memory.poll, cue, 5)
    assert np.array_equal(states[1:], patterns[1:])


def test_read_without_activated_locations_is_empty_and_warns():
    memory = SparseDistributedMemory(256, 100, 20)
    address = make_random_bits(256)
    memory.write(address, 1 - address)
    assert memory.poll(address).is_empty
    assert len(memory.poll(address).activated) == 0
    with pytest.warns(RuntimeWarning, match="no location within radius 20"):
        assert np.array_equal(memory.read(address), address)
    assert StoredPatterns([address], [address]).make_exact_reader(20)(1 - address).is_empty


def test_lists_and_booleans_are_accepted_and_copied():
    memory = SparseDistributedMemory(4, 8, 4)
    pointer = np.array([1, 0, 0, 1], dtype=np.uint8)
    memory.write([True, False, True, True], pointer)
    pointer[:] = 0
    assert memory.read([1.0, 0.0, 1.0, 1.0]).tolist() == [1, 0, 0, 1]


def test_exact_reader_matches_memory_with_all_vertices():
    addresses, pointers, cue = (
        make_random_bits(7, 10),
        make_random_bits(7, 12, seed=1),
        make_random_bits(10),
    )
    counter_memory = reference.CounterMemory(reference.cube(10), 3, 12)
    for address, pointer in zip(addresses, pointers, strict=True):
        counter_memory.write(address, pointer)
    total = sum(intersection_curve(10, 3)[t] for t in (addresses != cue).sum(axis=1))
    result = StoredPatterns(addresses, pointers).make_exact_reader(3)(cue)
    assert result.sums * total == pytest.approx(counter_memory.sums(cue))


def test_softmax_reader_matches_attention():
    addresses, pointers, cue = (
        make_random_bits(9, 70),
        make_random_bits(9, 5, seed=1),
        make_random_bits(70, seed=2),
    )
    keys, query = (2.0 * addresses - 1) / np.sqrt(70), (2.0 * cue - 1) / np.sqrt(70)
    weights = np.exp(6 * keys @ query)
    result = StoredPatterns(addresses, pointers).make_softmax_reader(6)(cue)
    assert result.sums == pytest.approx(weights / weights.sum() @ (2.0 * pointers - 1))


def test_simulated_critical_distance_matches_kanerva_estimate():
    n, r, d, m = 1000, 50_000, 460, 400
    addresses, pointers = make_random_bits(m, n), make_random_bits(m, n, seed=1)
    memory = SparseDistributedMemory(n, r, d)
    memory.write_many(addresses, pointers)
    stored = StoredPatterns(addresses, pointers)
    readers = [
        memory.poll,
        stored.make_exact_reader(d),
        stored.make_softmax_reader(fit_beta(n, d).beta),
    ]
    old_distances = range(0, 501, 50)
    finite, exact, softmax = (
        critical_distance(
            old_distances, mean_new_distance(read, addresses, pointers, old_distances, 12)
        )
        for read in readers
    )
    estimate = critical_distance(np.arange(501), estimate_new_distance(n, d, r, m)[:501])
    assert finite == pytest.approx(estimate, abs=30)
    assert finite < exact  # sampling the locations only adds noise
    assert (
        0 < softmax < exact
    )  # near n/2, where the other patterns lie, the fit is flatter than I(t)


def test_empty_read_does_not_count_as_recall():
    patterns = make_random_bits(3, 64)
    read = SparseDistributedMemory(64, 10, 1).poll
    assert mean_new_distance(read, patterns, patterns, [0], 30) == pytest.approx([32], abs=3)


@pytest.mark.parametrize(
    ("new_distances", "expected"),
    [([0, 0, 10, 40], 25), ([2, 12, 25, 35], 0), ([0, 0, 0, 0], 30), ([24, 24, 24, 24], 0)],
)
def test_critical_distance_is_diagonal_crossing(new_distances, expected):
    assert critical_distance([0, 10, 20, 30], new_distances) == expected


@pytest.mark.parametrize("seed", range(5))
def test_keeler_read_equals_hopfield_step_only_with_all_flags(seed):
    patterns, cue = make_random_bits(20, 64, seed=seed), make_random_bits(64, seed=seed + 50)
    fields = reference.hopfield_fields(patterns, cue)
    flags = dict.fromkeys(("at_patterns", "point_write", "signed_read"), True)
    assert np.array_equal(keeler_read(patterns, cue, 500, 27, **flags).result.sums, fields)
    for disabled_flag in flags:
        partial_read = keeler_read(patterns, cue, 500, 27, **{**flags, disabled_flag: False})
        assert not np.array_equal(partial_read.result.sums, fields)


def test_keeler_read_without_flags_matches_standard_memory():
    patterns, cue = make_random_bits(20, 64), make_random_bits(64, seed=1)
    memory = SparseDistributedMemory(64, 500, 27, seed=4)
    memory.write_many(patterns, patterns)
    read = keeler_read(patterns, cue, 500, 27, seed=4)
    assert np.array_equal(read.result.sums, memory.poll(cue).sums)


def test_full_memory_rejects_write_and_keeps_contents(monkeypatch):
    monkeypatch.setattr(memory_module, "MAX_COPIES", 150)
    memory = SparseDistributedMemory(8, 100, 8)
    first, second = make_random_bits(2, 8)
    memory.write(first, first)
    with pytest.raises(UserInputError, match="radius 8 activates 100 locations"):
        memory.write(second, second)
    assert np.array_equal(memory.read(second), first)


@pytest.mark.parametrize(
    ("call", "parameter_name"),
    [
        (lambda: SparseDistributedMemory(8, 0, 2), "locations"),
        (lambda: SparseDistributedMemory(1000, 10**12, 451), "locations"),
        (lambda: SparseDistributedMemory(8, 4, 9), "radius"),
        (lambda: SparseDistributedMemory(8, 4, 2, seed=-1), "seed"),
        (lambda: SparseDistributedMemory(2, 4, 2).write([0, 1, 1], [0, 1]), "address"),
        (lambda: SparseDistributedMemory(2, 4, 2).write([0, 1], [-1, 1]), "pointer"),
        (lambda: SparseDistributedMemory(2, 4, 2).read([0.5, 1]), "address"),
        (lambda: SparseDistributedMemory(2, 4, 2).read("01"), "address"),
        (lambda: SparseDistributedMemory(2, 4, 2).write_many([[0, 1]], [[0, 1]] * 2), "pointers"),
        (lambda: StoredPatterns([[0, 1], [1]], [[0]] * 2), "addresses"),
        (lambda: critical_distance([1, 0], [0, 0]), "old"),
    ],
)
def test_invalid_argument_error_names_parameter(call, parameter_name):
    with pytest.raises(UserInputError, match=f"^{parameter_name} "):
        call()


def test_single_writes_match_batch_write():
    patterns = make_random_bits(2 * memory_module.WRITES_PER_SCAN + 5, 130)
    incremental_memory, batch_memory = (SparseDistributedMemory(130, 777, 56) for _ in range(2))
    for pattern in patterns:
        incremental_memory.write(pattern, 1 - pattern)
    batch_memory.write_many(patterns, 1 - patterns)
    assert incremental_memory.pattern_count == len(patterns)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(copy.deepcopy(incremental_memory).poll, patterns[::-7]))
    for pattern, result in zip(patterns[::-7], results, strict=True):
        assert result.weights.any()
        assert np.array_equal(result.weights, batch_memory.poll(pattern).weights)


@pytest.mark.parametrize(("n", "count"), [(1, 1), (65, 63), (130, 257), (700, 1000)])
def test_scan_computes_hamming_distances(n, count):
    locations, cues = HardLocations(n, count), make_random_bits(3, n)
    distances = (cues[:, None] != locations.get_addresses()).sum(axis=2)
    assert np.array_equal(locations.compute_distances(cues), distances)
    for radius in (0, n // 2, n):
        actual = [row.tolist() for row in locations.find_activated(cues, radius)]
        assert actual == [np.flatnonzero(row <= radius).tolist() for row in distances]
