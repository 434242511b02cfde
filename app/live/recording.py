"""Recordings: precomputed frames in the socket's format, for pages that have no server."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .frames import FRAME_RATE, Header, decode, read_header
from .lattice_runner import LatticeRunner
from .settings import Setup

MAX_RECORDING_SIZE = 256  # a larger lattice is recorded at this size
MAX_SWEEPS = 6400
FRAME_COUNT = 49
SECONDS_PER_FRAME = 1 / 12
ATTEMPT_COUNT = 16
SECONDS_PER_ATTEMPT = 2.5


@dataclass(frozen=True)
class Recording:
    """A sequence of frames of one simulation.

    Attributes
    ----------
    frames : list of bytes
        Encoded frames, which `frames.decode` reads.
    seconds_per_frame : float
        How long each frame is displayed.
    attempts : list of dict
        In slow motion, the Metropolis attempt of each frame. Otherwise empty.
    """

    frames: list[bytes]
    seconds_per_frame: float
    attempts: list[dict[str, Any]]

    def column(self, field: str) -> NDArray[np.float64]:
        """Return one header field of every frame.

        Parameters
        ----------
        field : str
            A field of `Header`, such as "sweep", "density", "energy" or "mu".

        Returns
        -------
        ndarray, shape (len(frames),)
            Its values, as floats.
        """
        index = Header._fields.index(field)
        return np.array([read_header(frame)[index] for frame in self.frames], np.float64)


def record(setup: Setup, first: bytes = b"") -> Recording:
    """Record about four seconds at the live speed, or one cycle of a cyclic experiment.

    The recording has 49 frames and at most 6,400 sweeps, or 16 single attempts in slow motion.

    Parameters
    ----------
    setup : Setup
        The simulation's settings. A `size` above 256 is reduced to 256.
    first : bytes, optional
        An encoded frame whose sites are the initial state. It is ignored if its side differs from
        the recorded size, or if the experiment is cyclic and so must start empty.

    Returns
    -------
    Recording
        The frames.

    Examples
    --------
    >>> from gibbslab.app.live.recording import record
    >>> from gibbslab.app.live.settings import Setup
    >>> recording = record(Setup.checked({"size": 16}))
    >>> len(recording.frames), int(recording.column("sweep")[-1])
    (49, 653)
    """
    simulation = LatticeRunner(setup.replace(size=min(setup.size, MAX_RECORDING_SIZE)))
    if first and not setup.is_cyclic:
        simulation.set_occupancy(decode(first).occupancy)
    if setup.slow:
        steps = [
            (simulation.attempt_flip(), simulation.encode_frame()) for _ in range(ATTEMPT_COUNT)
        ]
        return Recording(
            [step[1] for step in steps], SECONDS_PER_ATTEMPT, [step[0] for step in steps]
        )
    live_sweeps = FRAME_COUNT * SECONDS_PER_FRAME * FRAME_RATE * setup.speed
    total_sweeps = min(
        setup.period - 1 if setup.is_cyclic else max(live_sweeps, FRAME_COUNT), MAX_SWEEPS
    )
    frames = []
    for sweep in np.linspace(0, total_sweeps, FRAME_COUNT).astype(int):
        simulation.run_sweeps(sweep - simulation.gas.sweeps)
        frames.append(simulation.encode_frame())
    return Recording(frames, SECONDS_PER_FRAME, [])
