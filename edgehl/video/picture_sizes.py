"""Locates cuts and predicts repeated frames from the sizes of coded pictures, without decoding.

A picture's size depends mostly on its level in the GOP structure: keyframe, P picture, or the depth
of a B picture. Each picture is therefore compared with others of its level.
"""

from collections.abc import Iterable
from itertools import chain, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgehl.records import Gop, Span

Values = NDArray[np.float64]

KEY_LEVEL, P_LEVEL, MAX_LEVEL = 0, 1, 3
MAX_REORDER_DEPTH = 8
SIZE_OFFSET_BYTES = 200  # reduces the weight of headers
TOLERANCE_S = 1e-3
CONTEXT_S = 2.5  # of pictures needed on each side of a prediction
# Thresholds on sizes are natural logs of ratios.

SPIKE_RADIUS = 3  # in P pictures
MIN_SPIKE = 0.2
MAX_EARLY_KEYFRAME_RATIO = 0.9  # of the longest GOP

REPEAT_WINDOW_S = 1.0
MIN_WINDOW_PICTURES = 5
MIN_REPEAT_CONTRAST = 0.9  # by which a window's small pictures are smaller than in other windows
MIN_REPEAT_SPREAD = 1.0  # from its small pictures to its large ones; less means a static image


class PictureSizes:
    def __init__(self, gops: Iterable[Gop]) -> None:
        rows = ((p.position, p.size, p is gop.pictures[0]) for gop in gops for p in gop.pictures)
        positions, sizes, is_key = (
            np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 3).T
        )
        levels = np.full(len(positions), P_LEVEL)
        for distance in range(1, MAX_REORDER_DEPTH + 1):
            levels[distance:] += positions[:-distance] > positions[distance:]
        levels = np.where(is_key, KEY_LEVEL, np.minimum(levels, MAX_LEVEL))
        order = np.argsort(positions)
        self.positions, self.levels = positions[order], levels[order]
        self.log_sizes = np.log(sizes[order] + SIZE_OFFSET_BYTES)

    def locate_cut(self, within: Span) -> Span:
        """Return the P pictures or keyframes on both sides of a cut between adjacent keyframes.

        The first P picture after a cut is large, unless the encoder inserts an early keyframe.
        """
        is_anchor = self.levels <= P_LEVEL
        positions, sizes = self.positions[is_anchor], self.log_sizes[is_anchor]
        is_key = self.levels[is_anchor] == KEY_LEVEL
        first, end = np.searchsorted(positions, np.array([within.start, within.end]) + TOLERANCE_S)
        if not 0 < first < end or is_key.all():
            return within
        padded = np.pad(sizes[~is_key], SPIKE_RADIUS, "edge")
        maxima = sliding_window_view(padded, SPIKE_RADIUS).max(axis=1)
        before, after = maxima[: -SPIKE_RADIUS - 1], maxima[SPIKE_RADIUS + 1 :]
        spikes = np.zeros(len(sizes))
        spikes[~is_key] = sizes[~is_key] - (before + after) / 2
        index = first + spikes[first:end].argmax()
        max_gop_s = np.diff(positions[is_key]).max(initial=0)
        is_early = within.end - within.start < MAX_EARLY_KEYFRAME_RATIO * max_gop_s
        if spikes[index] < MIN_SPIKE or (is_key[end - 1] and is_early):
            index = end - 1
        return Span(float(positions[index - 1]), float(positions[index]))

    def predict_repeats(self) -> list[Span]:
        """Return the windows in which most pictures are unusually small, as repeated frames are."""
        edges = np.flatnonzero(np.diff(self.positions // REPEAT_WINDOW_S, prepend=-np.inf)).tolist()
        windows, depths = [], []
        for first, last in pairwise(edges):
            sizes = sorted(self.log_sizes[first:last].tolist())
            if len(sizes) >= MIN_WINDOW_PICTURES:
                small_count = len(sizes) * 3 // 5
                small = sum(sizes[:small_count]) / small_count
                depths.append(self.log_sizes[max(2 * first - last, 0) : last].max() - small)
                if sizes[-3] - small >= MIN_REPEAT_SPREAD:
                    windows.append((self.positions[first], self.positions[last], depths[-1]))
        min_depth = sorted(depths)[len(depths) // 4] + MIN_REPEAT_CONTRAST if depths else 0
        return [Span(start, end) for start, end, depth in windows if depth > min_depth]
