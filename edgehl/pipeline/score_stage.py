"""Samples the score graphic near highlights and weak candidates, and applies its changes.

It filters the video stage's output. The sample positions lie on a fixed grid, so the result does
not depend on the timing of calls.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, count, takewhile
from typing import Protocol

from edgehl.highlights import score_cue
from edgehl.records import Highlight, Span
from edgehl.video.score_change import CONFIRMATION_OFFSETS_S, ScoreChange, ScoreTracker
from edgehl.video.score_comparison import LumaSource

# Coprime with 10 and 60, so that a running clock's seconds differ between consecutive samples.
SAMPLE_INTERVAL_S = 107.0
FIRST_SAMPLE_POSITIONS = (0.0, 5.0, 11.0, 22.0, 75.0, 128.0)  # for an early goal
SAMPLED_BEFORE_S = 3 * SAMPLE_INTERVAL_S  # before a candidate's start
# After its end. A replay can hide the graphic from one sample, and a goal can be disallowed.
SAMPLED_AFTER_S = 3 * SAMPLE_INTERVAL_S
LOOKAHEAD_S = max(CONFIRMATION_OFFSETS_S) + 2
HISTORY_S = 900.0


class ScoreSource(LumaSource, Protocol):
    def create_thumbnail(self, position: float) -> bytes | None: ...


def iter_sample_positions(start: float, end: float) -> Iterator[float]:
    """Yield the positions of the grid from `start` to `end` inclusive."""
    origin = FIRST_SAMPLE_POSITIONS[-1]
    indices = count(max(math.floor((start - origin) / SAMPLE_INTERVAL_S), 1))
    grid = chain(FIRST_SAMPLE_POSITIONS, (origin + index * SAMPLE_INTERVAL_S for index in indices))
    return (p for p in takewhile(lambda position: position <= end, grid) if p >= start)


class ScoreStage:
    def __init__(self) -> None:
        self.is_enabled = True
        self._tracker = ScoreTracker()
        self._last_sample_position = -1.0
        self._highlights: dict[int, Highlight] = {}  # the video stage's latest revisions
        self._candidates: list[Highlight] = []
        self._changes: list[ScoreChange] = []  # not yet attributed
        self._causes: dict[Span, int] = {}  # the number of each change's highlight

    def add_candidates(self, candidates: Iterable[Highlight]) -> None:
        self._candidates += candidates

    def get_unranked(self, number: int) -> Highlight:
        return self._highlights[number]

    def process(
        self,
        highlights: Iterable[Highlight],
        position: float,
        source: ScoreSource | None,
        is_last: bool = False,
    ) -> list[Highlight]:
        """Return `highlights`, ranked, and those revised or promoted by a change of score.

        Video is complete up to `position`. Without `source`, sampling is postponed.
        """
        revisions = list(highlights)
        self._highlights |= {highlight.number: highlight for highlight in revisions}
        if source and self.is_enabled and (positions := self._select_positions(position, is_last)):
            self._last_sample_position = positions[-1]
            self._changes += self._tracker.add_samples(source, positions, is_last)
        while self._changes and (is_last or self._is_settled(self._changes[0].span, position)):
            span, is_reversed = self._changes.pop(0)
            revisions += self._remove_cue(span) if is_reversed else self._add_cue(span, source)
        self._discard_history(position - HISTORY_S)
        return [score_cue.rank_highlight(h, h.number in self._causes.values()) for h in revisions]

    def _select_positions(self, position: float, is_last: bool) -> list[float]:
        start = max(self._last_sample_position + 1, position - HISTORY_S)
        positions = list(iter_sample_positions(start, position - LOOKAHEAD_S * (not is_last)))
        if is_last and position - max([start, *positions]) > 2:
            positions.append(position - 1)
        items = [*self._highlights.values(), *self._candidates]
        return [
            sample
            for sample in positions
            if any(i.start - SAMPLED_BEFORE_S <= sample <= i.end + SAMPLED_AFTER_S for i in items)
        ]

    def _is_settled(self, change: Span, position: float) -> bool:
        """Return whether every highlight and candidate that may explain `change` is final."""
        limit = change.end + score_cue.MAX_REPORT_DELAY_S
        return position >= limit and not any(
            h.state == "provisional" and h.start < limit for h in self._highlights.values()
        )

    def _add_cue(self, change: Span, source: ScoreSource | None) -> list[Highlight]:
        finals = [h for h in self._highlights.values() if h.state == "final"]
        cause = score_cue.find_cause(change, finals, self._candidates, self._causes.values())
        if cause is None:
            return []
        if cause.number not in self._highlights:
            thumbnail = source.create_thumbnail(cause.peak) if source else None
            cause = replace(cause, thumbnail=thumbnail)
            self._highlights[cause.number] = cause
        self._causes[change] = cause.number
        return [cause]

    def _remove_cue(self, change: Span) -> list[Highlight]:
        number = self._causes.pop(change, None)
        return [highlight for highlight in self._highlights.values() if highlight.number == number]

    def _discard_history(self, min_end: float) -> None:
        self._candidates = [item for item in self._candidates if item.end > min_end]
        self._highlights = {n: h for n, h in self._highlights.items() if h.end > min_end}
