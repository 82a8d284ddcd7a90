"""Weak candidates: the peaks of the excitement curve that opened no highlight.

A quietly called goal is such a peak. It becomes a bookmark only if a video cue confirms it.
"""

from collections.abc import Iterator

from edgehl.records import STEPS_PER_S, Highlight, Profile, to_steps

MIN_EXCITEMENT = 0.2
ISOLATION_STEPS = to_steps(12)  # a candidate is the curve's maximum until this much later
HALF_LENGTH_STEPS = to_steps(2)  # of the excitement, which gets the profile's margins


class CandidateDetector:
    def __init__(self, numbers: Iterator[int]) -> None:
        """`numbers` is shared with the highlights, so that a candidate can become one."""
        self._numbers = numbers
        self._min_start = 0
        self._peak: tuple[float, int] | None = None  # excitement and position

    def exclude_until(self, position: int) -> None:
        """Drop the pending peak, because a highlight or a break lasts until `position`."""
        self._min_start, self._peak = position, None

    def process(self, position: int, excitement: float, profile: Profile) -> list[Highlight]:
        """Add the curve's value at `position`, and return the candidate that it completes."""
        threshold = self._peak[0] if self._peak else MIN_EXCITEMENT
        if excitement > threshold and position > self._min_start + HALF_LENGTH_STEPS:
            self._peak = excitement, position
        if not self._peak or position < self._peak[1] + ISOLATION_STEPS:
            return []
        return self.flush_candidate(position, profile)

    def flush_candidate(self, position: int, profile: Profile) -> list[Highlight]:
        """Return the pending peak, if any, as a candidate that ends by `position`."""
        if not self._peak:
            return []
        score, peak = self._peak
        start = max(peak - HALF_LENGTH_STEPS - to_steps(profile.build_up_s), self._min_start)
        end = min(peak + HALF_LENGTH_STEPS + to_steps(profile.aftermath_s), position)
        self.exclude_until(end)
        start_s, peak_s, end_s = (step / STEPS_PER_S for step in (start, peak, end))
        number, cues = next(self._numbers), ("excited_speech",)
        return [Highlight(number, start_s, peak_s, end_s, round(score / 2, 3), cues, "final")]
