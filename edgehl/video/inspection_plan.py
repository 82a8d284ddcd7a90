"""Divides a budget of decoded frames among GOPs, so that a logo wipe is most likely to be seen.

A P frame needs all earlier keyframes and P frames of its GOP, so each GOP is decoded up to some
frame. An unlikely GOP gets only its keyframe, or nothing.
"""

from collections.abc import Iterable

import numpy as np

from edgehl.records import Span
from edgehl.video.picture_sizes import KEY_LEVEL, P_LEVEL, PictureSizes, Values
from edgehl.video.wipe_predictor import WipeOdds

VISIBLE_RADIUS_S = 0.25  # a frame this near to a wipe's midpoint shows its logo
TEMPERATURE = 1.7  # divides the log odds, which are overconfident for an unknown encoder
# The probability that one frame must add, tried in this order until the budget is spent.
MIN_GAINS = 2 ** -(np.arange(4, 56) / 4)


def plan_inspections(
    sizes: PictureSizes, odds: WipeOdds, inspected: Iterable[Span], frame_budget: int
) -> list[Span]:
    """Return spans that start at keyframes, by descending probability of a wipe per frame."""
    is_anchor = sizes.levels <= P_LEVEL
    positions = sizes.positions[is_anchor]
    firsts = np.flatnonzero(sizes.levels[is_anchor] == KEY_LEVEL)
    if not (len(firsts) and len(odds.positions)):
        return []
    positions, firsts = positions[firsts[0] :], firsts - firsts[0]
    lengths = np.diff(firsts, append=len(positions))
    keyframes = np.repeat(firsts, lengths)  # the index of each frame's keyframe
    costs = np.arange(len(positions)) - keyframes + 1
    cumulative = np.cumsum(_compute_probabilities(odds, inspected))
    starts, ends = (
        np.interp(edges, odds.positions, cumulative)
        for edges in (positions[keyframes] - VISIBLE_RADIUS_S, positions + VISIBLE_RADIUS_S)
    )
    gains = (ends - starts) * (costs <= frame_budget)
    for min_gain in MIN_GAINS:
        surpluses = gains - min_gain * costs
        is_best = surpluses == np.repeat(np.maximum.reduceat(surpluses, firsts), lengths)
        lasts = np.flatnonzero(is_best & (surpluses > 0))
        if costs[lasts].sum() >= frame_budget:
            break
    lasts = lasts[np.argsort(-gains[lasts] / costs[lasts], kind="stable")]
    lasts = lasts[np.cumsum(costs[lasts]) <= frame_budget]
    return [Span(float(positions[keyframes[last]]), float(positions[last])) for last in lasts]


def _compute_probabilities(odds: WipeOdds, inspected: Iterable[Span]) -> Values:
    """Return for each of `odds.positions` the probability that it is the wipe's midpoint."""
    weights = np.exp(np.minimum(odds.log_odds, 0) / TEMPERATURE)
    probabilities: Values = weights / weights.sum()
    for span in inspected:
        start, end = span.start - VISIBLE_RADIUS_S, span.end + VISIBLE_RADIUS_S
        probabilities[(start <= odds.positions) & (odds.positions <= end)] = 0
    return probabilities
