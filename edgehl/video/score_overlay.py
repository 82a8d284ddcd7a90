"""The score overlay: edges that persist across views. Most broadcasters hide it in a replay."""

import numpy as np
from numpy.typing import NDArray

from edgehl.video.frames import BAND_HEIGHT, WIDTH, Frame, Signature, is_similar
from edgehl.video.imaging import box_sum

MAX_VIEWS = 12
MIN_VIEWS, MIN_MISSING_VIEWS = 3, 7
MAX_REPLAY_VIEWS = 3  # consecutive views without the overlay; after more, it is learnt again
EDGE_THRESHOLD = 20  # grey levels between a pixel and its 3x3 mean
MIN_STABLE_FRACTION = 0.7  # of the views
MIN_TEXT_DENSITY = 5  # stable edges per 5x5 square; coincidental matches are sparser
MIN_OVERLAY_PIXELS = 30
MAX_GRAPHIC_CHANGE = 12  # mean grey levels
MIN_VISIBLE_FRACTION = 0.45  # well above 0, because the channel logo stays during a replay


def _detect_edges(grey: NDArray[np.int16], threshold: float) -> NDArray[np.int8]:
    """Return 1 where a pixel is brighter than its 3x3 mean, -1 where darker, else 0."""
    high_pass = grey - (box_sum(grey, (3, 3)) + 4) // 9
    return (high_pass > threshold).astype(np.int8) - (high_pass < -threshold)


class ScoreOverlay:
    def __init__(self) -> None:
        self._views: list[tuple[Signature, NDArray[np.int8]]] = []
        self._absent_count = self._added_count = 0
        self._edge_indices = np.empty(0, np.intp)
        self._edge_signs = np.empty(0, np.int8)

    @property
    def is_learnt(self) -> bool:
        return len(self._edge_indices) >= MIN_OVERLAY_PIXELS

    @property
    def is_missing(self) -> bool:
        """Whether enough views have been added to expect an overlay, and none was found."""
        return not self.is_learnt and self._added_count >= MIN_MISSING_VIEWS

    @property
    def is_in_band(self) -> bool:
        count = np.count_nonzero(self._edge_indices < BAND_HEIGHT * WIDTH)
        return self.is_learnt and bool(count >= MIN_STABLE_FRACTION * len(self._edge_indices))

    def add_view(self, frame: Frame) -> None:
        """Update the edges. Similar views count once, so a fixed camera's scenery is excluded."""
        self._added_count += 1
        self._absent_count = self._absent_count + 1 if self.is_absent(frame) else 0
        if 0 < self._absent_count <= MAX_REPLAY_VIEWS:
            return
        others = [view for view in self._views if not is_similar(frame, view[0])]
        view = Signature(frame.histogram, frame.coarse), _detect_edges(frame.grey, EDGE_THRESHOLD)
        self._views = [*others[1 - MAX_VIEWS :], view]
        if len(self._views) < MIN_VIEWS:
            return
        votes = np.mean([edges for _, edges in self._views], axis=0, dtype=np.float32)
        is_stable = (np.abs(votes) >= MIN_STABLE_FRACTION).astype(np.uint8)
        density = box_sum(is_stable, (5, 5))
        self._edge_indices = np.flatnonzero(is_stable & (density >= MIN_TEXT_DENSITY))
        self._edge_signs = np.sign(votes.ravel()[self._edge_indices]).astype(np.int8)

    def is_absent(self, frame: Frame) -> bool:
        """Return whether `frame` lacks the overlay. False until an overlay has been learnt."""
        return self.is_learnt and self._measure_visibility(frame) < MIN_VISIBLE_FRACTION

    def shows_same_graphic(self, a: Frame, b: Frame) -> bool:
        """Return whether two frames are alike where the overlay was."""
        differences = np.abs(a.grey - b.grey).ravel()[self._edge_indices]
        return bool(differences.sum() < MAX_GRAPHIC_CHANGE * len(differences))

    def _measure_visibility(self, frame: Frame) -> float:
        """Return the fraction of the overlay's edges that `frame`, or its top band, shows."""
        edges = _detect_edges(frame.grey, EDGE_THRESHOLD / 2).ravel()
        count = np.searchsorted(self._edge_indices, len(edges))
        matches = edges[self._edge_indices[:count]] == self._edge_signs[:count]
        return int(np.count_nonzero(matches)) / len(self._edge_indices)
