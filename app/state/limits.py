"""The limits of one server process. The environment variable `GIBBSLAB_<NAME>` sets each."""

import os
from dataclasses import dataclass, fields

from gibbslab.core import checks


@dataclass(frozen=True)
class Limits:
    visitors: int = 400  # open pages
    jobs: int = 2  # concurrent long computations; the others are queued
    data_mb: int = 128  # one visitor's pictures, tables and drawings, once reduced
    all_data_mb: int = 1000  # those of all visitors together
    large_visitors: int = 4  # visitors with over 5 MB of data whose caches are retained
    upload_mb: int = 32  # one file
    page_message_kb: int = 256
    page_message_rate: int = 200  # per second, from one page
    simulations: int = 400
    visitor_simulations: int = 12
    watchers: int = 1000  # frame sockets in all
    lattice_size: int = 2048  # the longest side
    lattice_sites: int = 200_000_000  # over all simulations, which bounds their memory
    message_bytes: int = 8192  # to the frame socket
    message_rate: int = 120  # per second, to one frame socket
    rooms: int = 100
    votes: int = 2000  # on one question in one room
    room_size: int = 128  # the longest side that students are sent
    room_rate: int = 16  # their frames per second
    linger: float = 60  # seconds that a simulation or a room outlives its page

    @classmethod
    def from_environment(cls) -> Limits:
        values = {}
        for field in fields(cls):
            name = f"GIBBSLAB_{field.name.upper()}"
            if text := os.environ.get(name, "").strip():
                values[field.name] = checks.validate_integer(
                    name, int(text) if text.isdecimal() else text, 1
                )
        return cls(**values)
