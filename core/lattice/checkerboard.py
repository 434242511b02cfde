"""Checkerboard Metropolis on the square lattice, 512 sites at a time.

Flipping a site with k occupied neighbours changes N by ΔN = ±1, and is accepted with probability

    a · min(1, exp(−Δ(H − μN)/T)),    Δ(H − μN) = −ΔN (J₀k + μ),

where a comes from `compute_acceptance_scale`. Read `reference.lattice.checkerboard_sweep` first: it
is the same sweep in a dozen lines. The rest of this file is optimisation.

Sites of one colour have only neighbours of the other, so a whole colour is updated in parallel.
Each colour is one bitset of V/2 bits: site (row, column) is bit row·L/2 + column//2. Its neighbours
are then shifts of the other bitset, with no unused bits at any even size. A halo beyond each end of
a bitset holds a copy of the opposite end, which implements the periodic boundary.

The bitsets are divided into strips, each with its own random generator, so the result does not
depend on the order in which strips are updated or on which thread updates them.
"""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from .._runtime.compiled import inlined, kernel
from .._runtime.simd import (
    HAS_AVX512,
    LINE_WORDS,
    VECTOR_WORDS,
    Vector,
    allocate_aligned,
    broadcast_scalar,
    count_bits,
    funnel_shift,
    is_zero,
    load_vector,
    store_vector,
    sum_lanes,
)
from . import model
from .model import THRESHOLD_BITS, Cells, Counts, UInt, WordArray

# Bit planes drawn before testing for undecided sites: 88% of 512-site lines then have none.
MIN_BIT_PLANES = 12
STRIP_WORDS = 4 * LINE_WORDS  # must hold half a row of the largest lattice
HALO_WORDS = STRIP_WORDS + LINE_WORDS  # padding at each end of a bitset
MAX_ACCEPTANCE_SCALE = 15 / 16
MIN_PARALLEL_ATTEMPTS = 2**24  # per synchronisation, for a second thread to be faster
# Row indices of the masks. The first two masks have one row per colour.
LEFT_MASK, EDGE_MASK, VALID_MASK = 0, 2, 4
INSERTION_ROW = THRESHOLD_BITS + 1  # first row of the rule table after the bit planes
UNDECIDED_OFFSET = 16 * LINE_WORDS  # in the scratch array, after the 16 class unions

Bytes = NDArray[np.uint8]
RngState = tuple[Vector, Vector, Vector, Vector]  # one SFC64 generator per lane


def compute_acceptance_scale(temperature: float, mu: float, coupling: float) -> float:
    """Return the factor applied to every acceptance probability. It preserves detailed balance.

    If any flip had probability 1, stripes one site wide would alternate indefinitely at μ_c, and a
    high-temperature lattice would only invert at each sweep. The factor falls from 15/16 to ½ as
    the lowest Metropolis probability approaches 1.
    """
    min_acceptance = model.compute_acceptance(max(abs(mu), abs(mu + 4 * coupling)), temperature)
    return min(MAX_ACCEPTANCE_SCALE, 1 / (1 + float(min_acceptance)))


class CheckerboardSampler:
    """A bit-packed lattice and its random generator states."""

    max_batch_attempts = 2**31

    def __init__(self, cells: Cells, seed: np.random.SeedSequence, thread_count: int) -> None:
        self._size, self._thread_count = len(cells), thread_count
        self._masks = _build_masks(self._size)
        self._words = allocate_aligned(2, self._masks.shape[1])
        self._strip_count = -(-(self._words.shape[1] - 2 * HALO_WORDS) // STRIP_WORDS)
        self._generators = allocate_aligned(self._strip_count, 4 * LINE_WORDS)
        self._generators[:] = np.random.PCG64(seed).random_raw(self._generators.shape)
        # One scratch array per thread.
        self._scratch = [allocate_aligned(UNDECIDED_OFFSET + LINE_WORDS) for _ in range(2)]
        self.set_cells(cells)

    def set_cells(self, cells: Cells) -> None:
        pairs = np.ascontiguousarray(cells).view("<u2")
        even, odd = _pack_bitset(pairs & 1 == 1), _pack_bitset(pairs > 1)
        swap = (even ^ odd) & self._masks[LEFT_MASK]
        self._words[0], self._words[1] = odd ^ swap, even ^ swap
        for bitset in self._words:
            _update_halo(bitset, self._size)
        self._totals: tuple[int, int] | None = None

    def get_cells(self) -> Cells:
        cells = np.unpackbits(self.pack_cells(), count=self._size**2)
        return cells.view(np.int8).reshape(self._size, self._size)

    def pack_cells(self) -> Bytes:
        pairs = np.empty(-(-(self._size**2) // 16), dtype="<u2")
        _interleave_colours(self._words.view(np.uint8), self._masks.view(np.uint8), pairs)
        cells = pairs.view(np.uint8)[: -(-(self._size**2) // 8)]
        cells[-1] &= 0xFF << (-(self._size**2) % 8) & 0xFF
        return cells

    def get_totals(self) -> tuple[int, int]:
        if self._totals is None:
            end = self._words.shape[1] - HALO_WORDS
            self._totals = _count_totals(self._words, self._masks, self._size, HALO_WORDS, end)
        return self._totals

    def run_sweeps(
        self, sweeps: int, temperature: float, mu: float, coupling: float, should_record: bool
    ) -> Counts:
        """Run `sweeps` sweeps. If `should_record`, return (particles, bonds) after each."""
        rule, strip_count = _build_rule_table(temperature, mu, coupling), self._strip_count
        kernel_args = self._words, self._masks, self._size, self._generators
        totals = np.zeros((2, sweeps * should_record, 2), dtype=np.int64)  # one table per thread
        self._totals = None

        def run_block(
            thread: int, first_sweep: int, sweep_count: int, start: int, stop: int, shrink: int
        ) -> None:
            scratch = self._scratch[thread]
            _sweep_strips(
                *kernel_args,
                rule,
                scratch,
                sweep_count,
                start,
                stop,
                shrink,
                totals[thread, first_sweep:],
            )

        block_sweeps = min(sweeps, strip_count // 8 - 2)
        if self._thread_count == 1 or block_sweeps * self._size**2 < MIN_PARALLEL_ATTEMPTS:
            run_block(0, 0, sweeps, 0, strip_count, 0)
            return totals[0]
        # In half a sweep, a flip can affect only the adjacent strip. Each thread therefore runs a
        # block of sweeps independently on half of the strips, shrinking its range at that rate, and
        # then updates the strips skipped at one boundary (trapezoidal tiling).
        a, b = strip_count // 4, 3 * strip_count // 4
        with ThreadPoolExecutor(1) as executor:
            for first_sweep in range(0, sweeps, block_sweeps):
                sweep_count = min(block_sweeps, sweeps - first_sweep)
                for local_range, worker_range in (
                    ((a, b, 1), (b, a + strip_count, 1)),
                    ((a, a, -1), (b, b, -1)),
                ):
                    future = executor.submit(run_block, 1, first_sweep, sweep_count, *worker_range)
                    run_block(0, first_sweep, sweep_count, *local_range)
                    future.result()
        return totals.sum(axis=0)


@functools.lru_cache(maxsize=256)
def _build_rule_table(temperature: float, mu: float, coupling: float) -> WordArray:
    """Encode the Metropolis acceptance thresholds of the six flip classes."""
    # Class k = 0…4 is a flip that raises H − μN at a site with k occupied neighbours, and class 5
    # is any other flip. Row p selects the classes whose threshold bit p differs from bit p − 1, as
    # two offsets into the unions that `_classify_sites` stores. Each of the last five rows is all
    # ones if insertion is the flip that raises H − μN for that k.
    gain = model.compute_insertion_gain(mu, coupling * np.arange(5))
    probabilities = model.compute_acceptance(np.append(np.abs(gain), 0), temperature)
    thresholds = model.compute_thresholds(
        probabilities * compute_acceptance_scale(temperature, mu, coupling)
    )
    digits = thresholds >> np.arange(THRESHOLD_BITS, dtype=np.uint64)[::-1, None] & np.uint64(1)
    toggles = np.diff(digits == 1, axis=0, prepend=False, append=False)
    rule = np.zeros((INSERTION_ROW + 5, 2), dtype=np.uint64)
    rule[:INSERTION_ROW] = (toggles.reshape(-1, 2, 3) @ [1, 2, 4] + [0, 8]) * LINE_WORDS
    rule[INSERTION_ROW:][gain < 0] = 2**64 - 1
    return rule


@functools.lru_cache(maxsize=8)
def _build_masks(size: int) -> WordArray:
    """Return the bit masks indexed by LEFT_MASK, EDGE_MASK and VALID_MASK."""
    # Left, per colour: sites whose second horizontal neighbour is the previous bit, not the next.
    # Edge, per colour: sites for which that neighbour wraps around. Valid: bits that are sites.
    rows, columns = np.arange(size)[:, None], np.arange(size // 2)
    left_masks = [np.broadcast_to(rows % 2 == colour, (size, size // 2)) for colour in (0, 1)]
    edge_masks = [np.where(mask, columns == 0, columns == columns[-1]) for mask in left_masks]
    bitsets = [
        _pack_bitset(bits) for bits in (*left_masks, *edge_masks, left_masks[0] | left_masks[1])
    ]
    masks = allocate_aligned(len(bitsets), len(bitsets[0]))
    masks[:] = bitsets
    return masks


def _pack_bitset(bits: NDArray[np.bool_]) -> WordArray:
    """Pack `bits` into whole cache lines, least significant bit first, with a halo at each end."""
    words = np.zeros(
        -(-bits.size // (64 * LINE_WORDS)) * LINE_WORDS + 2 * HALO_WORDS, dtype=np.uint64
    )
    packed = np.packbits(bits, bitorder="little")
    words[HALO_WORDS:].view(np.uint8)[: packed.size] = packed
    return words


@inlined
def _load_shifted(bitset: WordArray, word: int, bit_offset: int) -> Vector:
    """Load the vector that starts `bit_offset` bits after the start of `word`."""
    word += bit_offset >> 6
    if bit_offset & 63 == 0:
        return load_vector(bitset, word)
    return funnel_shift(load_vector(bitset, word + 1), load_vector(bitset, word), bit_offset & 63)


@inlined
def _select_bits(mask: Vector, if_set: Vector, if_clear: Vector) -> Vector:
    return if_clear ^ (mask & (if_set ^ if_clear))


@inlined
def _load_neighbours(
    words: WordArray, masks: WordArray, size: int, colour: int, word: int
) -> Vector:
    """Load the four neighbour vectors of the sites of `colour` at `word`."""
    length, row_bits = words.shape[1], size >> 1
    base = (1 - colour) * length + word
    edge = load_vector(masks, (EDGE_MASK + colour) * length + word)
    left = _select_bits(
        edge, _load_shifted(words, base, row_bits - 1), _load_shifted(words, base, -1)
    )
    right = _select_bits(
        edge, _load_shifted(words, base, 1 - row_bits), _load_shifted(words, base, 1)
    )
    shifted = _select_bits(load_vector(masks, (LEFT_MASK + colour) * length + word), left, right)
    return (
        _load_shifted(words, base, -row_bits),
        _load_shifted(words, base, row_bits),
        load_vector(words, base),
        shifted,
    )


@inlined
def _store_unions(scratch: WordArray, offset: int, a: Vector, b: Vector, c: Vector) -> None:
    """Store every union of `a`, `b` and `c` in binary counting order. The empty one stays zero."""
    store_vector(scratch, offset + LINE_WORDS, a)
    store_vector(scratch, offset + 2 * LINE_WORDS, b)
    store_vector(scratch, offset + 3 * LINE_WORDS, a | b)
    store_vector(scratch, offset + 4 * LINE_WORDS, c)
    store_vector(scratch, offset + 5 * LINE_WORDS, a | c)
    store_vector(scratch, offset + 6 * LINE_WORDS, b | c)
    store_vector(scratch, offset + 7 * LINE_WORDS, a | b | c)


@inlined
def _classify_sites(
    n: Vector, neighbours: Vector, rule: WordArray, scratch: WordArray, lane: int
) -> None:
    """Sum the four neighbours with a bitwise adder, and store the unions of the six classes."""
    up, down, same_index, shifted = neighbours
    bit0 = up ^ down ^ same_index ^ shifted
    bit1 = (up & down) ^ (same_index & shifted) ^ ((up ^ down) & (same_index ^ shifted))
    bit2 = up & down & same_index & shifted
    class0 = (n ^ broadcast_scalar(rule[INSERTION_ROW, 0])) & ~(bit0 | bit1 | bit2)
    class1 = (n ^ broadcast_scalar(rule[INSERTION_ROW + 1, 0])) & bit0 & ~bit1
    class2 = (n ^ broadcast_scalar(rule[INSERTION_ROW + 2, 0])) & bit1 & ~bit0
    class3 = (n ^ broadcast_scalar(rule[INSERTION_ROW + 3, 0])) & bit0 & bit1
    class4 = (n ^ broadcast_scalar(rule[INSERTION_ROW + 4, 0])) & bit2
    _store_unions(scratch, lane, class0, class1, class2)
    _store_unions(
        scratch,
        lane + 8 * LINE_WORDS,
        class3,
        class4,
        ~(class0 | class1 | class2 | class3 | class4),
    )


@inlined
def _load_state(generators: WordArray, rng_offset: int) -> RngState:
    a, b = load_vector(generators, rng_offset), load_vector(generators, rng_offset + LINE_WORDS)
    return (
        a,
        b,
        load_vector(generators, rng_offset + 2 * LINE_WORDS),
        load_vector(generators, rng_offset + 3 * LINE_WORDS),
    )


@inlined
def _store_state(generators: WordArray, rng_offset: int, state: RngState) -> None:
    store_vector(generators, rng_offset, state[0])
    store_vector(generators, rng_offset + LINE_WORDS, state[1])
    store_vector(generators, rng_offset + 2 * LINE_WORDS, state[2])
    store_vector(generators, rng_offset + 3 * LINE_WORDS, state[3])


@inlined
def _load_toggle_mask(rule: WordArray, scratch: WordArray, lane: int, plane: int) -> Vector:
    """Return the sites whose threshold bit at `plane` differs from that at `plane` − 1."""
    low, high = rule[u64(plane), 0], rule[u64(plane), 1]
    return load_vector(scratch, u64(lane) + low) | load_vector(scratch, u64(lane) + high)


@inlined
def _sample_flips(
    n: Vector,
    undecided: Vector,
    planes: range,
    state: RngState,
    rule: WordArray,
    scratch: WordArray,
    lane: int,
) -> tuple[Vector, Vector, RngState]:
    """Draw one random bit per site for each of `planes`, and update the undecided sites."""
    # A site's first 1 is its p-th bit with probability 2⁻ᵖ, and the site then flips if binary
    # digit p of its acceptance probability is 1, so it flips with exactly that probability.
    # An undecided site is held flipped or unflipped according to the current digit.
    a, b, c, counter = state
    for plane in planes:
        n = n ^ (undecided & _load_toggle_mask(rule, scratch, lane, plane))
        random_bits = a + b + counter  # Doty-Humphrey's SFC64, one generator per lane
        undecided = undecided & ~random_bits
        a, b, c = b ^ (b >> 11), c + (c << 3), funnel_shift(c, c, 40) + random_bits
        counter = counter + broadcast_scalar(1)
    return n, undecided, (a, b, c, counter)


@inlined
def _update_strip(
    words: WordArray,
    masks: WordArray,
    size: int,
    generators: WordArray,
    rule: WordArray,
    scratch: WordArray,
    colour: int,
    strip: int,
) -> None:
    """Make one Metropolis attempt at each site of `colour` in `strip`."""
    # A line of 512 sites is one or two vectors, depending on the CPU. The whole line draws bits
    # until its last site is decided, so every CPU consumes the same random numbers.
    length, start, rng_offset = (
        words.shape[1],
        HALO_WORDS + strip * STRIP_WORDS,
        strip * 4 * LINE_WORDS,
    )
    # Only AVX-512 has enough registers to hold the generator state for the whole strip.
    state = _load_state(generators, rng_offset)
    for word in range(start, min(start + STRIP_WORDS, length - HALO_WORDS), LINE_WORDS):
        offset, any_undecided = colour * length + word, broadcast_scalar(0)
        for lane in range(0, LINE_WORDS, VECTOR_WORDS):
            n, undecided = (
                load_vector(words, offset + lane),
                load_vector(masks, VALID_MASK * length + word + lane),
            )
            _classify_sites(
                n, _load_neighbours(words, masks, size, colour, word + lane), rule, scratch, lane
            )
            state = state if HAS_AVX512 else _load_state(generators, rng_offset + lane)
            n, undecided, state = _sample_flips(
                n, undecided, range(MIN_BIT_PLANES), state, rule, scratch, lane
            )
            _store_state(generators, rng_offset + lane, state)
            store_vector(words, offset + lane, n)
            store_vector(scratch, UNDECIDED_OFFSET + lane, undecided)
            any_undecided = any_undecided | undecided
        for plane in range(MIN_BIT_PLANES, THRESHOLD_BITS):
            if is_zero(any_undecided):
                break
            single_plane, any_undecided = range(plane, plane + 1), broadcast_scalar(0)
            for lane in range(0, LINE_WORDS, VECTOR_WORDS):
                n, undecided = (
                    load_vector(words, offset + lane),
                    load_vector(scratch, UNDECIDED_OFFSET + lane),
                )
                state = state if HAS_AVX512 else _load_state(generators, rng_offset + lane)
                n, undecided, state = _sample_flips(
                    n, undecided, single_plane, state, rule, scratch, lane
                )
                _store_state(generators, rng_offset + lane, state)
                store_vector(words, offset + lane, n)
                store_vector(scratch, UNDECIDED_OFFSET + lane, undecided)
                any_undecided = any_undecided | undecided
        if not is_zero(any_undecided):  # a site whose random bits were all 0 is not flipped
            for lane in range(0, LINE_WORDS, VECTOR_WORDS):
                revert = load_vector(scratch, UNDECIDED_OFFSET + lane) & _load_toggle_mask(
                    rule, scratch, lane, THRESHOLD_BITS
                )
                store_vector(words, offset + lane, load_vector(words, offset + lane) ^ revert)


@kernel
def _count_totals(
    words: WordArray, masks: WordArray, size: int, start: int, stop: int
) -> tuple[int, int]:
    """Count particles and bonds in words [start, stop). Every bond has one end of colour 1."""
    length = words.shape[1]
    particles = bonds = broadcast_scalar(0)
    for word in range(start, stop, VECTOR_WORDS):
        valid_mask = load_vector(masks, VALID_MASK * length + word)
        n = load_vector(words, length + word) & valid_mask
        up, down, same_index, shifted = _load_neighbours(words, masks, size, 1, word)
        particles = particles + count_bits(n) + count_bits(same_index & valid_mask)
        bonds = (
            bonds
            + count_bits(n & up)
            + count_bits(n & down)
            + count_bits(n & same_index)
            + count_bits(n & shifted)
        )
    return sum_lanes(particles), sum_lanes(bonds)


@inlined
def _read_word(bitset: WordArray, bit: int) -> UInt:
    word, shift = u64(HALO_WORDS + (bit >> 6)), u64(bit & 63)
    return (bitset[word] >> shift) | (bitset[word + u64(1)] << u64(1) << (u64(63) - shift))


@kernel
def _update_halo(bitset: WordArray, size: int) -> None:
    """Copy the first row of `bitset` after its last row, and the last row before its first."""
    bit_count = size * size >> 1
    end, tail_bits = HALO_WORDS + (bit_count >> 6), bit_count & 63
    tail = bitset[end] & ((u64(1) << u64(tail_bits)) - u64(1))
    bitset[end] = tail | (bitset[HALO_WORDS] << u64(tail_bits))
    for k in range(1, (size + 127 >> 7) + 1):
        bitset[end + k] = _read_word(bitset, 64 * k - tail_bits)
        bitset[HALO_WORDS - k] = _read_word(bitset, bit_count - 64 * k)


@kernel
def _sweep_strips(
    words: WordArray,
    masks: WordArray,
    size: int,
    generators: WordArray,
    rule: WordArray,
    scratch: WordArray,
    sweeps: int,
    first_strip: int,
    stop_strip: int,
    shrink: int,
    totals: Counts,
) -> None:
    """Run `sweeps` sweeps on strips [first_strip, stop_strip), modulo the strip count."""
    # The range shrinks by `shrink` strips at both ends after each colour. Its particle and bond
    # counts are added to `totals`, unless `totals` is empty.
    strip_count, end = len(generators), words.shape[1] - HALO_WORDS
    for step in range(2 * sweeps):
        colour = step & 1
        for index in range(first_strip, stop_strip):
            strip = index if index < strip_count else index - strip_count
            _update_strip(words, masks, size, generators, rule, scratch, colour, strip)
            if colour and len(totals):
                start = HALO_WORDS + strip * STRIP_WORDS
                particles, bonds = _count_totals(
                    words, masks, size, start, min(start + STRIP_WORDS, end)
                )
                totals[step >> 1, 0] += particles
                totals[step >> 1, 1] += bonds
        if stop_strip >= strip_count:
            _update_halo(words[colour], size)
        first_strip, stop_strip = first_strip + shrink, stop_strip - shrink


@kernel
def _interleave_colours(colours: Bytes, masks: Bytes, pairs: NDArray[np.uint16]) -> None:
    """Interleave eight sites of each colour into two bytes, most significant bit first."""
    first, second = colours[0, 8 * HALO_WORDS :], colours[1, 8 * HALO_WORDS :]
    even_rows = masks[LEFT_MASK, 8 * HALO_WORDS :]
    for k in range(len(pairs)):
        swap = (first[k] ^ second[k]) & even_rows[k]
        even, odd = second[k] ^ swap, first[k] ^ swap
        interleaved = 0
        for bit in range(8):
            shift = (2 * bit) ^ 7
            interleaved |= (even >> bit & 1) << shift | (odd >> bit & 1) << shift - 1
        pairs[k] = interleaved
