"""Attributes a change of score to a highlight or a weak candidate, and ranks that first."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from edgehl.records import Highlight, Span

CUE = "score_change"
MAX_UPDATE_DELAY_S = 40.0  # from the end of a play to the last frame with the old score
DELAY_TIME_CONSTANT_S = 15.0
MIN_BUILD_UP_S = 2.0  # a play that starts later than this before the new score did not cause it
MAX_REPORT_DELAY_S = 20.0  # from a candidate's peak to its report
# Scores with the cue lie between these, and a manual bookmark's 1 stays above them.
MIN_SCORE, MAX_SCORE = 0.991, 0.999
MAX_UNSCALED_SCORE = 0.97  # higher scores without the cue are scaled to end below MIN_SCORE


def find_cause(
    change: Span,
    highlights: Sequence[Highlight],
    candidates: Sequence[Highlight],
    excluded_numbers: Collection[int],
) -> Highlight | None:
    """Return the most excited play shortly before `change`. A candidate is returned trimmed."""

    def get_delay_s(item: Highlight) -> float:
        return max(change.start - item.end, item.start - change.start, 0.0)

    options = [
        item
        for item in (
            *highlights,
            *filter(None, (_trim_candidate(c, highlights) for c in candidates)),
        )
        if item.number not in excluded_numbers
        and item.start + MIN_BUILD_UP_S <= change.end
        and change.start - item.end <= MAX_UPDATE_DELAY_S
    ]
    return max(
        options,
        key=lambda item: item.score * math.exp(-get_delay_s(item) / DELAY_TIME_CONSTANT_S),
        default=None,
    )


def _trim_candidate(candidate: Highlight, highlights: Sequence[Highlight]) -> Highlight | None:
    """Remove the overlap with `highlights` and their replays. None if that includes the peak."""
    start, end = candidate.start, candidate.end
    for highlight in highlights:
        other_end = max([highlight.end, *(replay.end for replay in highlight.replays)])
        if other_end < candidate.peak:
            start = max(start, other_end)
        elif highlight.start > candidate.peak:
            end = min(end, highlight.start)
        else:
            return None
    return replace(candidate, start=start, end=end)


def rank_highlight(highlight: Highlight, has_score_change: bool) -> Highlight:
    """Map the score so that the cue ranks first. The order within each group is retained."""
    score = highlight.score
    if has_score_change:
        score = MIN_SCORE + (MAX_SCORE - MIN_SCORE) * score
        return replace(highlight, score=round(score, 3), cues=(*highlight.cues, CUE))
    if score > MAX_UNSCALED_SCORE:
        ratio = (MIN_SCORE - 0.001 - MAX_UNSCALED_SCORE) / (1 - MAX_UNSCALED_SCORE)
        score = MAX_UNSCALED_SCORE + (score - MAX_UNSCALED_SCORE) * ratio
    return replace(highlight, score=round(score, 3))
