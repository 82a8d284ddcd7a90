"""Finds the cuts and pitching shots near one highlight."""

import math
from collections.abc import Iterator
from functools import partial

from edgehl.records import Event, Span
from edgehl.video.boundary_search import (
    FrameSource,
    bisect_keyframes,
    is_in_shot,
    iter_keyframes,
    locate_boundary,
)
from edgehl.video.field_mask import compute_field_mask
from edgehl.video.frames import (
    MAX_SHOT_RESIDUAL,
    Frame,
    get_colour_change,
    get_residual,
    is_similar,
)
from edgehl.video.pitching import CONFIDENT_LOG_ODDS, PitchingDetector

PITCHING_STRIDE_S = 2.0  # a pitching shot lasts at least 3 s
CUT_STRIDE_S = 2.5  # a shorter cutaway is rare
MIN_KEYFRAME_CUT_COLOUR_CHANGE = 0.15  # a second of play seldom changes as much
KEYFRAME_INTERVAL_S = 1.0  # a keyframe may precede the requested position by this much


def find_nearest_cuts(source: FrameSource, position: float, within: Span) -> list[Event]:
    """Return up to two cuts in `within`, which include the one nearest to `position`."""
    origin = source.read_keyframe(position)
    if origin is None:
        return []
    cuts: list[Event] = []
    radius_s = math.inf  # the second side is searched only as far as the first side's cut
    bounds = (within.start, within.end + KEYFRAME_INTERVAL_S)
    for bound in sorted(bounds, key=lambda bound: abs(bound - position)):
        limit = min(max(bound, position - radius_s), position + radius_s)
        keyframes = iter_keyframes(source, position, limit, CUT_STRIDE_S)
        other = next((frame for frame in keyframes if not is_similar(origin, frame)), None)
        if other is None:
            continue
        early, late = bisect_keyframes(source, origin, other, partial(is_in_shot, origin, other))
        if (
            is_similar(early, late)
            or get_colour_change(early, late) < MIN_KEYFRAME_CUT_COLOUR_CHANGE
        ):
            continue
        interval = Span(early.position, late.position)
        cut = source.read_sizes(interval).locate_cut(interval)
        if cut.end >= within.start and cut.start <= within.end:
            cuts.append(Event("cut", cut.start, cut.end))
            radius_s = max(cut.start - position, position - cut.end, 0.0)
    return cuts


class PitchingShotSearch:
    def __init__(self, source: FrameSource, detector: PitchingDetector) -> None:
        self._source = source
        self._detector = detector

    def find_previous(self, max_start: float, min_end: float, min_start: float) -> list[Event]:
        """Return the last pitching shot within the bounds, ending where it was last sampled."""
        first = max_start + KEYFRAME_INTERVAL_S
        keyframes = iter_keyframes(self._source, first, min_start, PITCHING_STRIDE_S)
        for frame in keyframes:
            if frame.position < min_end - PITCHING_STRIDE_S:
                break
            if self._is_pitching(frame) and self._is_confirmed(frame):
                start = self._find_start(frame, keyframes, min_start)
                if start <= max_start:
                    return [Event("pitching_shot", start, frame.position + KEYFRAME_INTERVAL_S)]
                max_start = min(max_start, start - KEYFRAME_INTERVAL_S - 0.1)
                return self.find_previous(max_start, min_end, min_start)
        return []

    def find_next(self, within: Span) -> list[Event]:
        """Return the first pitching shot that starts in `within`, from the preceding keyframe."""
        previous, end = None, within.end + KEYFRAME_INTERVAL_S
        for frame in iter_keyframes(self._source, within.start, end, PITCHING_STRIDE_S):
            if previous and self._is_pitching(frame) and not self._is_same_shot(frame, previous):
                early, _ = self._bisect_start(frame, previous)
                if early.position > within.start:
                    return [Event("pitching_shot", early.position, frame.position)]
            previous = frame
        return []

    def _is_pitching(self, frame: Frame, min_log_odds: float = 0.0) -> bool:
        return self._detector.compute_log_odds(compute_field_mask(frame)) > min_log_odds

    def _is_confirmed(self, frame: Frame) -> bool:
        """Require high confidence or a second keyframe: players can match the layout by chance."""
        if self._is_pitching(frame, CONFIDENT_LOG_ODDS):
            return True
        positions = (frame.position + offset * KEYFRAME_INTERVAL_S for offset in (-0.9, 1.1))
        adjacent = map(self._source.read_keyframe, positions)
        return any(other and other is not frame and self._is_pitching(other) for other in adjacent)

    def _is_same_shot(self, pitching: Frame, other: Frame) -> bool:
        """Colour alone also matches other infield views, but this camera is nearly static."""
        return get_residual(pitching, other) < MAX_SHOT_RESIDUAL or (
            is_similar(pitching, other) and self._is_pitching(other)
        )

    def _find_start(self, pitching: Frame, earlier: Iterator[Frame], min_start: float) -> float:
        for frame in earlier:
            if not self._is_same_shot(pitching, frame):
                early, late = self._bisect_start(pitching, frame)
                boundary = locate_boundary(self._source, early, late)
                return boundary.end if boundary else late.position
            pitching = frame
        return max(pitching.position, min_start)

    def _bisect_start(self, pitching: Frame, before: Frame) -> tuple[Frame, Frame]:
        is_inside = partial(self._is_same_shot, pitching)
        return bisect_keyframes(self._source, pitching, before, is_inside)
