"""Binary addresses for correlated pictures.

Letters agree in most of their pixels, so as addresses they cluster in the cube and every read
returns their mixture. Subtracting the mean picture leaves their differences, and the signs of n
random projections of that form an address: two pictures then differ in a fraction angle/π of their
bits. That still leaves E close to F. Whitening the set, which scales its weak principal directions
to equal the strongest, puts all the pictures about n/2 bits apart, like random patterns.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._runtime.display import format_repr
from .bits import Bits, bits_to_signs, validate_bits

ADDRESSING_METHODS = ("decorrelated", "centred", "plain")
MAX_PLANE_ENTRIES = 2**26


class PictureAddresses:
    """A callable that maps a binary picture x to an n-bit address.

    Parameters
    ----------
    pictures : array_like, shape (m, pixel_count)
        Pictures of 0 and 1 to which the mean and the whitening are fitted.
    n : int
        Address length in bits, from 1 to 2²⁶ // pixel_count.
    method : {"decorrelated", "centred", "plain"}, default "decorrelated"
        "plain" takes n evenly spaced pixels. "centred" is sign(R(x − mean picture)), with R a fixed
        Gaussian matrix. "decorrelated" is sign(RS(x − mean picture)), where S whitens `pictures`.
    seed : int, default 0
        Non-negative random seed for R.

    Attributes
    ----------
    pixel_count, n : int
        Picture length and address length, in bits.
    method : str
        Addressing method.
    """

    def __init__(
        self, pictures: ArrayLike, n: int, method: str = "decorrelated", seed: int = 0
    ) -> None:
        rows = validate_bits("pictures", pictures, ndim=2)
        self.pixel_count = rows.shape[1]
        self.n = checks.validate_integer("n", n, 1, MAX_PLANE_ENTRIES // self.pixel_count)
        self.method = checks.validate_choice("method", method, ADDRESSING_METHODS)
        self._seed = checks.validate_integer("seed", seed, 0)
        # If all the pictures are identical, subtracting their mean would leave only zeros.
        self._mean = bits_to_signs(rows).mean(axis=0) * (rows != rows[0]).any()
        if method == "decorrelated":
            deviations = bits_to_signs(rows) - self._mean
            eigenvalues, eigenvectors = np.linalg.eigh(multiply_matrices(deviations, deviations.T))
            is_nonzero = eigenvalues > 1e-10 * eigenvalues[-1]
            singular_values = np.sqrt(eigenvalues[is_nonzero])
            self._directions = multiply_matrices(
                (eigenvectors[:, is_nonzero] / singular_values).T, deviations
            )
            # Scale to at least the norm of a picture, or noise would dominate small differences.
            self._scale_factors = (
                max(singular_values[-1], np.sqrt(self.pixel_count)) / singular_values
            )

    def __repr__(self) -> str:
        return format_repr(self, pixels=self.pixel_count, n=self.n, method=self.method)

    def __call__(self, pictures: ArrayLike) -> Bits:
        """Compute the address of one picture, or of each row.

        Parameters
        ----------
        pictures : array_like, shape (pixel_count,) or (k, pixel_count)
            Pictures of 0 and 1.

        Returns
        -------
        ndarray of uint8, shape (n,) or (k, n)
            Addresses.
        """
        rows = validate_bits(
            "pictures", pictures, self.pixel_count, 1 if np.ndim(pictures) == 1 else 2
        )
        if self.method == "plain":
            return rows[..., np.arange(self.n) * self.pixel_count // self.n]
        x = bits_to_signs(rows) - self._mean
        if self.method == "decorrelated":
            correction = multiply_matrices(x, self._directions.T) * (self._scale_factors - 1)
            x += multiply_matrices(correction, self._directions)
        projections = multiply_matrices(
            x.astype(np.float32), _sample_hyperplanes(self.pixel_count, self.n, self._seed)
        )
        return (projections > 0).astype(np.uint8)


@lru_cache(maxsize=2)
def _sample_hyperplanes(pixel_count: int, n: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng([seed, pixel_count]).standard_normal(
        (pixel_count, n), dtype=np.float32
    )
