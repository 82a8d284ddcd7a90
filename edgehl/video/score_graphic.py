"""Locates static overlays, such as the score graphic, in edge maps.

An edge map holds each pixel minus the mean of its row neighbours. Its sign at a glyph's stroke is
independent of the video behind a translucent box, and horizontal rules do not appear in it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.video.regions import Box, split_mask

Edges = NDArray[np.int8]  # (rows, columns), or a stack of such maps

LUMA_WIDTH, LUMA_HEIGHT = 640, 360  # the smallest score digits are then 7 rows high
BAND_HEIGHT = 96  # rows at the top and at the bottom; a score graphic does not cover the play
FILTER_WIDTH = 7
STRONG_EDGE, STROKE_EDGE, WEAK_EDGE = 16, 8, 6  # grey levels

CELL_HEIGHT, CELL_WIDTH = 8, 16
MIN_CELL_EDGES, MIN_OVERLAY_EDGES = 6, 50
MIN_OVERLAY_FRAMES = 3
MIN_STATIC_FRACTION = 0.6  # of the frames that show an overlay
MAX_OVERLAY_AREA = LUMA_WIDTH * 48
MIN_VISIBLE_FRACTION = 0.72  # of an overlay's edges; one digit holds far less than the remainder

_BANDS = Box(0, 2 * BAND_HEIGHT, 0, LUMA_WIDTH)


class Overlay(NamedTuple):
    box: Box
    signs: Edges  # in `box`: 1 or -1 at each static edge, else 0

    def is_visible(self, edges: Edges) -> bool:
        matches = np.count_nonzero(self.box.crop_array(edges) * self.signs >= WEAK_EDGE)
        return bool(matches >= MIN_VISIBLE_FRACTION * np.count_nonzero(self.signs))


def compute_edges(luma: NDArray[np.uint8]) -> Edges:
    """Return the edge map of the top band of `luma`, followed by that of the bottom band."""
    radius, width = FILTER_WIDTH // 2, luma.shape[1] - FILTER_WIDTH + 1
    edges = np.zeros((2 * BAND_HEIGHT, luma.shape[1]), np.int8)
    for rows in (slice(BAND_HEIGHT), slice(-BAND_HEIGHT, None)):
        band = luma[rows].astype(np.int16)
        high_pass = band[:, radius:-radius] * np.int16(FILTER_WIDTH)
        for offset in range(FILTER_WIDTH):
            high_pass -= band[:, offset : offset + width]
        high_pass //= FILTER_WIDTH
        edges[rows, radius:-radius] = high_pass.clip(-127, 127, out=high_pass)
    return edges


def find_overlays(frames: list[Edges]) -> Iterator[Overlay]:
    """Yield each dense group of edges that several of `frames` have in common."""
    for box, signs in _split_groups(_sum_signs(frames), MIN_OVERLAY_FRAMES, _BANDS):
        crops = [box.crop_array(edges) for edges in frames]
        matches = [np.count_nonzero(crop * signs >= WEAK_EDGE) for crop in crops]
        min_matches = MIN_VISIBLE_FRACTION * sorted(matches)[-MIN_OVERLAY_FRAMES]
        visible = [crop for crop, count in zip(crops, matches, strict=True) if count >= min_matches]
        # Exclude a clock's digits, which recur in a few frames.
        is_static = _sum_signs(visible) * signs >= MIN_STATIC_FRACTION * len(visible)
        if np.count_nonzero(is_static) >= MIN_OVERLAY_EDGES:
            yield Overlay(box, signs * is_static)


def _sum_signs(frames: list[Edges]) -> Edges:
    votes = np.zeros_like(frames[0])
    for edges in frames:
        votes += (edges >= STRONG_EDGE).view(np.int8)
        votes -= (edges <= -STRONG_EDGE).view(np.int8)
    return votes


def _split_groups(votes: Edges, min_votes: int, within: Box) -> Iterator[Overlay]:
    signs = (votes >= min_votes).view(np.int8) - (votes <= -min_votes).view(np.int8)
    # Coincidental matches in a crowd are isolated, and strokes continue in the adjacent rows.
    is_continued = signs[1:] == signs[:-1]
    signs[1:-1] *= is_continued[1:] & is_continued[:-1]
    row_counts = np.abs(signs).reshape(-1, CELL_HEIGHT, signs.shape[1]).sum(axis=1, dtype=np.int8)
    counts = row_counts.reshape(len(row_counts), -1, CELL_WIDTH).sum(axis=2)
    for cells in split_mask(counts >= MIN_CELL_EDGES, 0, 2):
        # The margin holds a score digit that too few frames have in common.
        box = Box(
            max(cells.top - 1, 0) * CELL_HEIGHT,
            (cells.bottom + 1) * CELL_HEIGHT,
            max(cells.left - 3, 0) * CELL_WIDTH,
            (cells.right + 3) * CELL_WIDTH,
        )
        if not box.overlaps_box(within):
            continue
        area = (cells.bottom - cells.top) * CELL_HEIGHT * (cells.right - cells.left) * CELL_WIDTH
        if area > MAX_OVERLAY_AREA:  # it includes the scenery of a fixed camera
            yield from _split_groups(votes, min_votes + 1, box)
        elif np.count_nonzero(box.crop_array(signs)) >= MIN_OVERLAY_EDGES:
            yield Overlay(box, box.crop_array(signs))
