"""Keeler's reduction (1988): three changes turn Kanerva's memory into a Hopfield network.

Put the hard locations at the patterns, write with radius 0, and activate every location in
proportion to its signed similarity to the cue. The read is then sign(PPᵀξ), with the patterns as
columns of P: one synchronous Hopfield step with the diagonal of the weights kept.

Reference implementation: `reference.sdm.hopfield_fields`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._runtime.results import create_dataframe
from ..checks import Floats
from .bits import bits_to_signs, validate_bits
from .locations import HardLocations
from .reads import ReadResult

MAX_ENTRIES = 2**25  # of the dense matrices below


@dataclass(frozen=True)
class KeelerRead:
    """The result of `keeler_read`, with the contents and activation of each location.

    Attributes
    ----------
    write_mask : ndarray of bool, shape (locations, patterns)
        Whether each pattern was written to each location.
    similarities : ndarray, shape (locations,)
        Dot product of each location's address with the cue, both as ±1.
    activations : ndarray, shape (locations,)
        Weight of each location in the read.
    result : ReadResult
        Pattern weights and bit sums.
    """

    write_mask: np.ndarray
    similarities: Floats
    activations: Floats
    result: ReadResult

    def to_dataframe(self) -> Any:
        """Return a row for each location.

        Returns
        -------
        pandas.DataFrame
            Columns location, write_count (the patterns written to it), similarity and activation.
        """
        return create_dataframe(
            location=np.arange(len(self.activations)),
            write_count=self.write_mask.sum(axis=1),
            similarity=self.similarities,
            activation=self.activations,
        )


def keeler_read(
    patterns: ArrayLike,
    cue: ArrayLike,
    locations: int,
    radius: int,
    seed: int = 0,
    *,
    at_patterns: bool = False,
    point_write: bool = False,
    signed_read: bool = False,
) -> KeelerRead:
    """Store patterns at their own addresses and read once, with any of Keeler's three changes.

    With no flag set this is Kanerva's memory. With all three it is Hopfield's network.

    Parameters
    ----------
    patterns : array_like, shape (m, n)
        Patterns of 0 and 1.
    cue : array_like, shape (n,)
        Read address of 0 and 1.
    locations : int
        Number of random hard locations, from 1 to 2²⁵ // max(m, n). Ignored with `at_patterns`.
    radius : int
        Read and write radius in bits, from 0 to n.
    seed : int, default 0
        Non-negative random seed for the hard locations.
    at_patterns : bool, default False
        Use the patterns as the hard locations.
    point_write : bool, default False
        Write with radius 0.
    signed_read : bool, default False
        Activate each location by its signed similarity to the cue, with no threshold.

    Returns
    -------
    KeelerRead
        The `write_mask`, `similarities` and `activations` of the locations, and the `result`.
    """
    rows = validate_bits("patterns", patterns, ndim=2)
    m, n = rows.shape
    pattern_signs, query = bits_to_signs(rows), bits_to_signs(validate_bits("cue", cue, n))
    radius = checks.validate_integer("radius", radius, 0, n)
    checks.validate_integer(
        "locations", m if at_patterns else locations, 1, MAX_ENTRIES // max(m, n)
    )
    location_signs = (
        pattern_signs
        if at_patterns
        else bits_to_signs(HardLocations(n, locations, seed).get_addresses())
    )

    # Two points are within d bits when their signs have a dot product of at least n − 2d.
    write_mask = multiply_matrices(location_signs, pattern_signs.T) >= n - (
        0 if point_write else 2 * radius
    )
    similarities = location_signs @ query
    activations = similarities if signed_read else (similarities >= n - 2 * radius).astype(float)
    weights = activations @ write_mask
    result = ReadResult(weights, weights @ pattern_signs, np.flatnonzero(activations))
    return KeelerRead(write_mask, similarities, activations, result)
