"""Slow motion, made by repeating frames or by a high-speed camera.

Repeats are found from zero crossings of the frame difference (the baseball paper, 3.3). Each upward
crossing is a unique frame, so the crossings give a rate. Film and frame-doubled video also repeat
frames, so that rate is compared with the programme's baseline.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgehl.video.frames import Frame
from edgehl.video.imaging import dilate_image
from edgehl.video.quantiles import compute_median, compute_quantile

CODING_NOISE_LEVELS = 3
MIN_FRAME_DIFFERENCE = 0.01  # mean square; below it the image is static
CROSSING_FRACTION = 0.12  # of the maximum difference within PEAK_RADIUS_S
PEAK_RADIUS_S = 0.13  # a frame shown four times at 25 fps is never further from a change
MAX_REPEAT_FRACTION = 0.045  # of a unique frame's difference; players move between pan steps
MIN_UNIQUE_RATE_HZ = 5.0  # anything slower is a clock, a caption or a slide show
FILM_RATE_HZ = (22.5, 24.6)
MIN_REPEAT_FACTOR = 1.55  # frames per unique frame; frame rate conversion repeats fewer
MAX_BASELINE_CADENCES = 120

MIN_SMOOTH_MOTION_LEVELS = 3.0  # mean absolute change over two frames
MAX_SMOOTH_NONLINEARITY = 0.55


@dataclass(frozen=True, slots=True)
class Cadence:
    frame_rate_hz: float
    unique_rate_hz: float  # of frames that are not repeats

    @property
    def has_repeats(self) -> bool:
        return self.frame_rate_hz >= MIN_REPEAT_FACTOR * self.unique_rate_hz


def get_frame_difference(a: Frame, b: Frame) -> float:
    """Return the paper's pixel-wise mean square distance, excluding coding noise."""
    difference = np.abs(a.grey - b.grey).ravel()
    denoised = (difference * (difference > CODING_NOISE_LEVELS)).astype(np.float32)
    return float(denoised @ denoised) / denoised.size


def measure_cadence(differences: Sequence[float], duration_s: float) -> Cadence | None:
    """Return the cadence of consecutive frame `differences`. None if static or irregular."""
    if len(differences) < 2 or duration_s <= 0:
        return None
    frame_rate_hz = len(differences) / duration_s
    values = np.array(differences)
    radius = max(round(PEAK_RADIUS_S * frame_rate_hz), 1)
    peaks = dilate_image(values[:, np.newaxis], (2 * radius + 1, 1)).ravel()
    if np.mean(peaks > MIN_FRAME_DIFFERENCE) < 0.9:
        return None
    is_unique = values > CROSSING_FRACTION * peaks
    periods = np.diff(np.flatnonzero(is_unique))  # in frames
    if len(periods) == len(values) - 1:
        return Cadence(frame_rate_hz, frame_rate_hz)
    if len(periods) < 2 or (
        compute_median(values[~is_unique]) > MAX_REPEAT_FRACTION * compute_median(values[is_unique])
    ):
        return None
    inliers = periods[np.abs(periods - compute_median(periods)) <= 1]
    if len(inliers) < 0.75 * len(periods) or inliers.sum() + 2 * periods.min() < 0.8 * len(values):
        return None
    return Cadence(frame_rate_hz, frame_rate_hz / float(inliers.mean()))


class CadenceBaseline:
    """The programme's recent unique-frame rates, against which slow motion is classified."""

    def __init__(self) -> None:
        self.rates_hz: deque[float] = deque(maxlen=MAX_BASELINE_CADENCES)

    def add_cadence(self, cadence: Cadence) -> None:
        self.rates_hz.append(cadence.unique_rate_hz)

    def is_slow_motion(self, cadence: Cadence, is_on_field: bool) -> bool:
        rate_hz = cadence.unique_rate_hz
        is_film = FILM_RATE_HZ[0] < rate_hz < FILM_RATE_HZ[1]
        if rate_hz < MIN_UNIQUE_RATE_HZ or not cadence.has_repeats or is_film:
            return False
        if rate_hz > FILM_RATE_HZ[0]:
            # Adverts and inserts are also shot at half of 50 or 60 fps.
            baseline_hz = compute_median(self.rates_hz) if self.rates_hz and is_on_field else 0
        elif self.rates_hz:
            baseline_hz = compute_quantile(self.rates_hz, 0.85)
        else:  # no baseline yet: the programme may double every frame, but not repeat more
            return cadence.frame_rate_hz > 2.6 * rate_hz
        return bool(rate_hz < 0.62 * baseline_hz)


def has_smooth_motion(before: Frame, middle: Frame, after: Frame) -> bool:
    """Return whether three frames, about 40 ms apart, show high-speed-camera slow motion.

    At normal speed a player in close-up moves several pixels per frame, so pixel values change
    erratically. In slow motion they change almost linearly.
    """
    motion = int(np.abs(before.grey - after.grey).sum())
    interpolated = np.rint((before.grey + after.grey) / 2)
    nonlinearity = 2 * float(np.abs(interpolated - middle.grey).sum())
    is_moving = motion > MIN_SMOOTH_MOTION_LEVELS * middle.grey.size
    return is_moving and nonlinearity < MAX_SMOOTH_NONLINEARITY * motion
