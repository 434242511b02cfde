"""Kernel regression, compared with statsmodels' KernelReg on the same points."""

import warnings
from collections.abc import Iterator

import numpy as np

from gibbslab.core import (
    KernelSmoother,
    best_bandwidth,
    leave_one_out_error,
    nadaraya_watson,
    noisy_points,
    read_points,
)

from .harness import Comparison, time_interleaved

PEER = "statsmodels KernelReg"


def run(quick: bool) -> Iterator[Comparison]:
    from statsmodels.nonparametric.kernel_regression import KernelReg

    point_count, rounds = (60, 1) if quick else (2000, 5)
    x, y = noisy_points("wave", point_count, 0.3)
    bandwidths = {}

    def create_peer(bandwidth: object) -> KernelReg:
        with warnings.catch_warnings(action="ignore"):
            return KernelReg(y, x, "c", reg_type="lc", bw=bandwidth)

    seconds, peer_seconds = time_interleaved(
        lambda: bandwidths.update(ours=best_bandwidth(KernelSmoother(x, y)).bandwidth),
        lambda: bandwidths.update(theirs=abs(create_peer("cv_ls").bw[0])),
        rounds=1,
    )
    h = bandwidths["ours"]
    errors = [
        leave_one_out_error(KernelSmoother(x, y), bandwidths[key]) for key in ("ours", "theirs")
    ]
    assert errors[0] <= errors[1] * (1 + 1e-6), "the peer found a better bandwidth"
    name = f"Leave-one-out bandwidth, {point_count:,} points"
    yield Comparison(name, seconds * 1e3, peer_seconds * 1e3, "ms", PEER, target=10)

    np.testing.assert_allclose(nadaraya_watson(x, y, x, h), create_peer([h]).fit(x)[0], atol=1e-10)
    seconds, peer_seconds = time_interleaved(
        lambda: nadaraya_watson(x, y, x, h), lambda: create_peer([h]).fit(x), rounds=rounds
    )
    name = f"Nadaraya–Watson at each of {point_count:,} points"
    yield Comparison(name, seconds * 1e3, peer_seconds * 1e3, "ms", PEER, target=10)

    yield from _measure_large_table(500 if quick else 100_000, rounds)


def _measure_large_table(row_count: int, rounds: int) -> Iterator[Comparison]:
    x, y = noisy_points("wave", row_count, 0.3)
    smoother, queries = KernelSmoother(x, y), np.linspace(0, 1, 400)
    max_seconds = max(
        time_interleaved(
            *(lambda h=h: smoother.fit(queries, h) for h in np.geomspace(1e-4, 10, 11)),
            rounds=rounds,
        )
    )
    name = f"A curve through {row_count:,} points, at its slowest bandwidth"
    yield Comparison(name, max_seconds * 1e3, 100, "ms", "the time to answer a drag", target=1)

    table = "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)).encode()
    (seconds,) = time_interleaved(
        lambda: best_bandwidth(KernelSmoother(*read_points(table))), rounds=1
    )
    yield Comparison(
        f"Read {row_count:,} rows and choose their bandwidth", seconds, 3, "s", "a short wait"
    )
