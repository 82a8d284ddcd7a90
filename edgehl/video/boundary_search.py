"""Finds shot boundaries with minimal decoding: keyframes, bisection, then one GOP."""

from collections.abc import Callable, Generator, Iterator
from itertools import pairwise
from typing import Protocol, TypeVar

from edgehl.records import Span
from edgehl.video.cuts import is_shot_change
from edgehl.video.frames import Frame, get_distance, is_similar
from edgehl.video.picture_sizes import PictureSizes
from edgehl.video.transitions import Boundary, get_logo_score, is_blend

EPSILON_S = 0.01

Result = TypeVar("Result")
# A search yields a position before it reads video there, and is resumed once that is recorded.
Search = Generator[float, None, Result]


class FrameSource(Protocol):
    def read_sizes(self, within: Span) -> PictureSizes:
        """Return the sizes of the coded pictures in and around `within`. Nothing is decoded."""
        ...

    def read_keyframe(self, position: float) -> Frame | None:
        """Return the cheapest frame at or shortly before `position`. Results are cached."""
        ...

    def read_next_keyframe(self, position: float) -> Frame | None:
        """Return the cheapest frame at or shortly after `position`."""
        ...

    def read_frames(self, position: float, duration_s: float) -> list[Frame]:
        """Return the keyframe and the next `duration_s`. The first 0.2 s cost three keyframes."""
        ...

    def iter_reference_frames(self, position: float) -> Iterator[Frame]:
        """Yield the reference frames up to the next keyframe. One second costs six keyframes."""
        ...

    def iter_anchor_frames(self, within: Span) -> Iterator[Frame]:
        """Yield the keyframes and P frames from the keyframe before `within` to its end.

        An empty span yields only the result of `read_keyframe`.
        """
        ...

    def get_cached_frames(self) -> list[Frame]:
        """Return, in order, the frames that `read_keyframe` returns without decoding."""
        ...


def get_sample_positions(start: float, end: float, stride_s: float) -> list[float]:
    """Return evenly spaced positions from `start` to `end` inclusive, in either direction."""
    count = max(round(abs(end - start) / stride_s), 1)
    return [start + (end - start) * index / count for index in range(count + 1)]


def iter_keyframes(
    source: FrameSource, start: float, end: float, stride_s: float
) -> Iterator[Frame]:
    """Yield the keyframe at each sample position, without duplicates."""
    previous = None
    for position in get_sample_positions(start, end, stride_s):
        frame = source.read_keyframe(position)
        if frame and (previous is None or frame.position != previous.position):
            previous = frame
            yield frame


def is_in_shot(inside: Frame, outside: Frame, frame: Frame) -> bool:
    """Return whether `frame`, between the other two, is in the shot of `inside` despite drift."""
    return is_similar(inside, frame) or (
        get_distance(inside, frame) < 0.7 * get_distance(frame, outside)
    )


def bisect_keyframes(
    source: FrameSource, inside: Frame, outside: Frame, is_inside: Callable[[Frame], bool]
) -> tuple[Frame, Frame]:
    """Return the adjacent keyframes, in time order, between which `is_inside` changes."""
    while True:
        early, late = sorted((inside, outside), key=lambda frame: frame.position)
        for position in ((early.position + late.position) / 2, late.position - EPSILON_S):
            middle = source.read_keyframe(position + EPSILON_S / 2)
            if middle and early.position < middle.position < late.position:
                break
        else:
            return early, late
        inside, outside = (middle, outside) if is_inside(middle) else (inside, middle)


def locate_boundary(source: FrameSource, early: Frame, late: Frame) -> Boundary | None:
    """Return the boundary between adjacent keyframes, or None if they differ only by motion.

    A hard cut spans the reference frames on either side of it, which are a few frames apart.
    """
    frames = [early]
    for frame in source.iter_reference_frames(early.position + EPSILON_S):
        if frame.position >= late.position:
            break
        frames.append(frame)
        if _is_cut(frames[-2], frame, early, late):
            return Boundary(frames[-2].position, frame.position)
    if _is_cut(frames[-1], late, early, late):
        return Boundary(frames[-1].position, late.position)
    return classify_transition([*frames, late])


def classify_transition(frames: list[Frame]) -> Boundary | None:
    """Return the boundary between the first and the last of `frames`, or None if there is none."""
    early, late = frames[0], frames[-1]
    threshold = get_distance(early, late) / 3
    mixed = [f for f in frames if min(get_distance(early, f), get_distance(f, late)) > threshold]
    if not mixed:
        changes = [(a, b) for a, b in pairwise(frames) if is_shot_change(a, b)]
        return Boundary(changes[0][0].position, changes[-1][1].position) if changes else None
    window = frames[frames.index(mixed[0]) - 1 : frames.index(mixed[-1]) + 2]
    start, end = window[0].position, window[-1].position
    logo = max(mixed, key=lambda frame: get_logo_score(early, frame, late))
    if get_logo_score(early, logo, late):
        return Boundary(start, end, logo, is_gradual=True)
    if any(is_blend(window, frame, is_abrupt=True) for frame in mixed):
        # Without a baseline from the adjacent shots, only the strict test excludes a pan.
        is_gradual = any(is_blend(window, frame, is_abrupt=False) for frame in mixed)
        return Boundary(start, end, is_gradual=is_gradual)
    return None


def _is_cut(before: Frame, after: Frame, early: Frame, late: Frame) -> bool:
    """Return whether `before` to `after` accounts for most of the change from `early` to `late`."""
    if not is_shot_change(before, after):
        return False
    distance = get_distance(before, after)
    return max(get_distance(early, before), get_distance(after, late)) < 0.6 * distance
