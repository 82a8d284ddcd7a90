"""Hard cuts: the baseball paper's histogram difference (3.1), against an adaptive threshold.

Two views of one field share a histogram, so a cut also needs a large motion-compensated residual.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgehl.video.frames import Frame, get_colour_change, get_residual
from edgehl.video.lookahead import Lookahead
from edgehl.video.quantiles import compute_median

MIN_COLOUR_CHANGE = 0.04
MIN_RESIDUAL = 4.0
RESIDUAL_PER_CONTRAST = 0.18
MIN_BASELINE_RATIO = 2.5  # of a cut's residual to the median within BASELINE_RADIUS_S
BASELINE_RADIUS_S = 0.21
MAX_REPEAT_RATIO = 0.02  # a residual below this fraction of the candidate's may be a repeated frame
MAX_FLASH_S = 0.33
MIN_FLASH_LEVELS = 25  # above this gain only the histogram must recover: the camera may have moved
MIN_SHOT_S = 0.07  # anything shorter is a blended field or a glitch at one cut
MIN_ISOLATION_RATIO = 3.0  # to the adjacent residuals; an animation has several large ones
MIN_STRUCTURE_CORRELATION = 0.9


@dataclass(slots=True)
class FrameDelta:
    """A frame and its distances from the previous frame."""

    frame: Frame
    colour_change: float
    residual: float
    is_cut: bool = False
    is_isolated_cut: bool = False  # cannot be part of a wipe
    is_flash: bool = False


def is_lighting_change(before: Frame, after: Frame) -> bool:
    """Return whether the image structure is unchanged. A blank frame has no structure."""
    if min(before.contrast, after.contrast) <= 1:
        return False
    a, b = (frame.grey.ravel() - np.float32(frame.grey.mean()) for frame in (before, after))
    return bool(a @ b > MIN_STRUCTURE_CORRELATION * np.linalg.norm(a) * np.linalg.norm(b))


def is_shot_change(before: Frame, after: Frame) -> bool:
    """Return whether two frames, close in time, differ enough to belong to different shots."""
    threshold = MIN_RESIDUAL + RESIDUAL_PER_CONTRAST * min(before.contrast, after.contrast)
    return (
        get_colour_change(before, after) >= MIN_COLOUR_CHANGE
        and get_residual(before, after) >= threshold
        and not is_lighting_change(before, after)
    )


class CutDetector:
    """Emits frames after a short delay, with cuts marked and flash frames removed."""

    def __init__(self) -> None:
        self._buffer: Lookahead[FrameDelta] = Lookahead(MAX_FLASH_S + 0.05)

    def process_frame(self, frame: Frame) -> Iterator[FrameDelta]:
        previous = self._buffer.items[-1].frame if self._buffer.items else frame
        delta = FrameDelta(frame, get_colour_change(previous, frame), get_residual(previous, frame))
        return self._mark_cuts(self._buffer.push(frame.position, delta))

    def flush(self) -> Iterator[FrameDelta]:
        return self._mark_cuts(self._buffer.flush())

    def _mark_cuts(self, indices: Iterator[int]) -> Iterator[FrameDelta]:
        for index in indices:
            delta = self._buffer.items[index]
            if not delta.is_flash and self._exceeds_baseline(index) and not self._mark_flash(index):
                earlier = self._get_neighbours(index, -MIN_SHOT_S)
                previous = self._buffer.items[index - 1].frame
                follows_cut = any(other.is_cut for other in earlier)
                delta.is_cut = is_shot_change(previous, delta.frame) and not follows_cut
                adjacent = earlier + self._get_neighbours(index, MIN_SHOT_S)
                delta.is_isolated_cut = delta.is_cut and all(
                    delta.residual > MIN_ISOLATION_RATIO * other.residual for other in adjacent
                )
            if not delta.is_flash:
                yield delta

    def _get_neighbours(self, index: int, offset_s: float) -> list[FrameDelta]:
        """Return the deltas up to `offset_s` after `index`, or before it if negative."""
        deltas, position = self._buffer.items, self._buffer.positions[index]
        side = deltas[index + 1 :] if offset_s > 0 else deltas[:index]
        return [delta for delta in side if abs(delta.frame.position - position) <= abs(offset_s)]

    def _exceeds_baseline(self, index: int) -> bool:
        delta = self._buffer.items[index]
        if delta.residual < MIN_RESIDUAL or delta.colour_change < MIN_COLOUR_CHANGE:
            return False
        residuals = [
            other.residual
            for offset_s in (-BASELINE_RADIUS_S, BASELINE_RADIUS_S)
            for other in self._get_neighbours(index, offset_s)
            if other.residual > MAX_REPEAT_RATIO * delta.residual
        ]
        baseline = compute_median(residuals) if len(residuals) > 1 else 0.0
        return delta.residual >= MIN_BASELINE_RATIO * baseline

    def _mark_flash(self, index: int) -> bool:
        """If the image reverts within MAX_FLASH_S, mark the frames between and return True."""
        delta, before = self._buffer.items[index], self._buffer.items[index - 1].frame
        later = self._get_neighbours(index, MAX_FLASH_S)
        is_brighter = delta.frame.coarse.mean() > before.coarse.mean() + MIN_FLASH_LEVELS
        for count, other in enumerate(later):
            if get_colour_change(before, other.frame) < 0.3 * delta.colour_change and (
                is_brighter or get_residual(before, other.frame) < 0.6 * delta.residual
            ):
                for flash_delta in [delta, *later[:count]]:
                    flash_delta.is_flash = True
                other.residual = other.colour_change = 0.0
                return True
        return False
