"""The frame format: a header, then one bit per site. `simulation/frame.js` also parses it."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import GEOMETRIES
from gibbslab.core.errors import UserInputError

from .custom_frames import is_custom_frame, subsample_custom_frame

# Frames per second. Slightly above 30, so that a page still paints 30 when two frames arrive within
# one display refresh.
FRAME_RATE = 32
HEADER_STRUCT = struct.Struct("<4H5d")


class Header(NamedTuple):
    """The header of a frame.

    Attributes
    ----------
    side : int
        Sites along an edge of the frame's bitmap. Less than `size` in a downsampled frame.
    size : int
        Side length of the lattice.
    geometry : int
        Index into `GEOMETRIES`.
    run : int
        A counter that changes whenever the lattice restarts.
    sweep : float
        Number of sweeps completed.
    density, energy : float
        N/V and H/V of the whole lattice, even in a downsampled frame.
    temperature, mu : float
        Temperature T and chemical potential μ.
    """

    side: int
    size: int
    geometry: int
    run: int
    sweep: float
    density: float
    energy: float
    temperature: float
    mu: float


@dataclass(frozen=True)
class Snapshot:
    """A decoded frame.

    Attributes
    ----------
    occupancy : ndarray of uint8, shape (side, side)
        Occupation numbers, 0 or 1.
    geometry : str
        One of `GEOMETRIES`.
    sweep : int
        Number of sweeps completed.
    density, energy : float
        N/V and H/V of the whole lattice.
    temperature, mu : float
        Temperature T and chemical potential μ.
    """

    occupancy: NDArray[np.uint8]
    geometry: str
    sweep: int
    density: float
    energy: float
    temperature: float
    mu: float


def encode_frame(header: Header, bits: NDArray[np.uint8]) -> bytes:
    """Serialise a frame.

    Parameters
    ----------
    header : Header
        The header.
    bits : ndarray of uint8
        The sites in row-major order, most significant bit first, as `np.packbits` returns them.

    Returns
    -------
    bytes
        The frame.
    """
    return b"".join([HEADER_STRUCT.pack(*header), bits.data])


def read_header(frame: bytes) -> Header:
    """Parse the header of a frame.

    Parameters
    ----------
    frame : bytes
        An encoded frame.

    Returns
    -------
    Header
        The fields in its first 48 bytes.
    """
    return Header(*HEADER_STRUCT.unpack_from(frame))


def get_frame_length(side: int) -> int:
    """Return the length of an encoded frame.

    Parameters
    ----------
    side : int
        Sites along an edge of its bitmap.

    Returns
    -------
    int
        The length in bytes, including the header.
    """
    return HEADER_STRUCT.size + (side * side + 7) // 8


def validate_frame(frame: bytes) -> bytes:
    """Validate a frame that a page has sent back.

    Parameters
    ----------
    frame : bytes
        A complete frame that is not downsampled, with a valid `geometry` and `sweep`.

    Returns
    -------
    bytes
        `frame`, unchanged.
    """
    if len(frame) >= HEADER_STRUCT.size:
        header = read_header(frame)
        is_complete = header.side == header.size and len(frame) == get_frame_length(header.side)
        if is_complete and header.geometry < len(GEOMETRIES) and 0 <= header.sweep < 2**53:
            return frame
    raise UserInputError("the lattice saved in this browser is damaged")


def decode(frame: bytes) -> Snapshot:
    """Decode a frame.

    Parameters
    ----------
    frame : bytes
        An encoded frame, such as an element of `Recording.frames`.

    Returns
    -------
    Snapshot
        Its occupancy and measurements.
    """
    side, _, geometry, _, sweep, *measurements = read_header(frame)
    bits = np.frombuffer(frame, np.uint8, offset=HEADER_STRUCT.size)
    occupancy = np.unpackbits(bits, count=side * side).reshape(side, side)
    return Snapshot(occupancy, GEOMETRIES[geometry], int(sweep), *measurements)


def downsample_frame(frame: bytes, max_side: int) -> bytes:
    """Keep every k-th row and column of a frame, with the smallest k that fits `max_side`.

    Parameters
    ----------
    frame : bytes
        An encoded frame.
    max_side : int
        The maximum `side` of the result.

    Returns
    -------
    bytes
        The downsampled frame, or `frame` itself if it already fits.
    """
    if is_custom_frame(frame):
        return subsample_custom_frame(frame, max_side)
    header = read_header(frame)
    if header.side <= max_side:
        return frame
    indices = np.arange(0, header.side, -(-header.side // max_side))
    site_indices = indices[:, None] * header.side + indices
    bits = np.frombuffer(frame, np.uint8, offset=HEADER_STRUCT.size)
    site_bits = bits[site_indices >> 3] & (0x80 >> (site_indices & 7))
    return encode_frame(header._replace(side=len(indices)), np.packbits(site_bits.ravel()))
