"""A recording of a user's simulation, for exports, checks and the site's first picture."""

import math
import time
from dataclasses import dataclass, replace

from gibbslab.core._runtime.threads import yield_control

from .custom_frames import CustomFrame, encode_custom_frame, get_bit_depth
from .custom_runner import CustomSetup
from .recording import FRAME_COUNT

STEPS_PER_RECORDED_FRAME = 4  # at a speed of one step per frame
MAX_SECONDS = 4
_MAX_FRAME_BITS = 128 * 128 * 8


@dataclass(frozen=True)
class CustomRecording:
    frames: list[bytes]
    readings: dict[str, list[float]]  # "step" and each observable, after every step
    last_frame: CustomFrame


def record_simulation(setup: CustomSetup) -> CustomRecording:
    """Record `FRAME_COUNT` frames, or fewer if the code fails or takes over `MAX_SECONDS`."""
    runner, deadline = setup.create_runner(), math.inf
    frames: list[bytes] = []
    readings: dict[str, list[float]] = {}
    for index in range((FRAME_COUNT - 1) * STEPS_PER_RECORDED_FRAME + 1):
        yield_control()
        runner.run_sweeps(math.ceil(setup.speed) if index else 0)
        frame = runner.capture_frame()
        if not frame.error:
            for name, value in (frame.observables | {"step": frame.step}).items():
                readings.setdefault(name, []).append(math.nan if value is None else value)
        if index == 1:  # the first step may compile
            deadline = time.monotonic() + MAX_SECONDS
        is_last = bool(frame.error) or time.monotonic() > deadline
        if is_last or index % STEPS_PER_RECORDED_FRAME == 0:
            max_side = math.isqrt(_MAX_FRAME_BITS // get_bit_depth(frame.picture))
            picture = frame.picture.subsample(max_side)
            frames.append(encode_custom_frame(replace(frame, picture=picture)))
        if is_last:
            break
    return CustomRecording(frames, readings, frame)
