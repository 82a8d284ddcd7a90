"""Ranks the likely positions of logo wipes and dissolves, from picture sizes alone.

Neither reference predicts a picture in a wipe, so the B pictures grow or become P pictures, and a
keyframe that shows a graphic differs in size. Rate control distorts each of these signs, so a small
network weighs them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.models.loader import Model
from edgehl.records import Span
from edgehl.video.picture_sizes import (
    CONTEXT_S,
    KEY_LEVEL,
    MAX_LEVEL,
    P_LEVEL,
    PictureSizes,
    Values,
)
from edgehl.video.quantiles import compute_median

Levels = NDArray[np.intp]

STEP_S = 0.1
SAMPLE_OFFSETS_S = np.array(
    [-1.1, -0.8, -0.55, -0.35, -0.2, -0.07, 0.07, 0.2, 0.35, 0.55, 0.8, 1.1]
)
# Windows relative to each position. The first and the last lie outside any wipe.
WINDOW_EDGES_S = np.array([-1.9, -0.9, -0.5, -0.17, 0.17, 0.5, 0.9, 1.9])
KEYFRAME_GAP_S = 0.6  # from the position to the keyframes that are compared
BASELINE_GAP_S = 0.5
BASELINE_S = 1.0
BASELINE_QUANTILE = 0.8
MIN_PREDICTION_INTERVAL_S = 1.2
PRIOR_LOG_ODDS = -4.0


class WipeOdds(NamedTuple):
    positions: Values  # `STEP_S` apart
    log_odds: Values  # that each is the midpoint of a wipe or a dissolve

    def find_peaks(self, min_log_odds: float) -> list[float]:
        """Return the positions of the local maxima, by descending log odds."""
        log_odds, peaks = self.log_odds.copy(), []
        while log_odds.max(initial=-np.inf) >= min_log_odds:
            peaks.append(position := float(self.positions[log_odds.argmax()]))
            log_odds[np.abs(self.positions - position) < MIN_PREDICTION_INTERVAL_S] = -np.inf
        return peaks


def predict_wipes(model: Model, sizes: PictureSizes, within: Span) -> WipeOdds:
    """Without P pictures, all positions in `within` are equally unlikely."""
    grid = np.arange(within.start, min(within.end, sizes.positions.max(initial=0)), STEP_S)
    key_count = np.count_nonzero(sizes.levels == KEY_LEVEL)
    if not (len(grid) and 0 < key_count < len(sizes.levels)):
        return WipeOdds(grid, np.full(len(grid), PRIOR_LOG_ODDS))
    features = (compute_wipe_features(sizes, grid) - model.arrays["mean"]) / model.arrays["scale"]
    log_odds = model.networks["wipes"](features.astype(np.float32))[:, 0]
    return WipeOdds(grid, log_odds.astype(np.float64))


def compute_wipe_features(sizes: PictureSizes, grid: Values) -> Values:
    """Return one row for each position in `grid`. Only ratios of sizes are used."""
    is_key = sizes.levels == KEY_LEVEL
    positions, values, levels = (
        a[~is_key] for a in (sizes.positions, sizes.log_sizes, sizes.levels)
    )
    # Clipping leaves a window beyond the first or last picture with one picture.
    edges = np.searchsorted(positions, grid[:, np.newaxis] + WINDOW_EDGES_S)
    first = np.minimum(edges[:, :-1], len(positions) - 1)
    last = np.maximum(edges[:, 1:], first + 1)

    def average_windows(series: Values | NDArray[np.bool_]) -> Values:
        sums = np.concatenate([[0.0], np.cumsum(series)])
        return (sums[last] - sums[first]) / (last - first)

    def subtract_sides(means: Values) -> Values:
        return means - (means[:, :1] + means[:, -1:]) / 2

    mean = average_windows(values)
    total = np.log(average_windows(np.exp(values)))
    roughness = np.log(average_windows(np.abs(np.diff(values, prepend=values[0]))) + 0.1)
    excess = _compute_excess(positions, values, levels)
    key_features = _compute_key_features(sizes.positions[is_key], sizes.log_sizes[is_key], grid)
    return np.hstack(
        [
            subtract_sides(mean)[:, 1:],
            subtract_sides(total)[:, 1:],
            roughness,
            np.abs(mean[:, :1] - mean[:, -1:]),
            subtract_sides(average_windows(levels == P_LEVEL))[:, 2:-2],
            average_windows(np.maximum(excess, 0))[:, 1:-1],
            key_features,
            _sample_sizes(positions, values, levels, grid, levels == P_LEVEL),
            _sample_sizes(positions, values, levels, grid, levels > P_LEVEL),
            _compare_keyframes(sizes.positions[is_key], sizes.log_sizes[is_key], grid, mean),
        ]
    )


def _sample_sizes(
    positions: Values, values: Values, levels: Levels, grid: Values, mask: NDArray[np.bool_]
) -> Values:
    """Return the sizes in `mask` at `SAMPLE_OFFSETS_S`, relative to their level and local mean."""
    if not mask.any():
        return np.zeros((len(grid), len(SAMPLE_OFFSETS_S)))
    positions, values, levels = positions[mask], values[mask], levels[mask]
    level_means = np.bincount(levels, values) / np.maximum(np.bincount(levels), 1)
    values = values - level_means[levels]
    first, last = np.searchsorted(positions, [grid - CONTEXT_S, grid + CONTEXT_S])
    sums = np.concatenate([[0.0], np.cumsum(values)])
    local_means = (sums[last] - sums[first]) / np.maximum(last - first, 1)
    samples = np.interp(grid[:, np.newaxis] + SAMPLE_OFFSETS_S, positions, values)
    return samples - local_means[:, np.newaxis]


def _compare_keyframes(positions: Values, values: Values, grid: Values, means: Values) -> Values:
    """Return the size steps between the four nearest keyframes, and the position in the GOP."""
    indices = np.searchsorted(positions, grid)[:, np.newaxis] + np.arange(-2, 2)
    sizes = values.take(indices, mode="clip")
    distances_s = np.abs(positions.take(indices[:, 1:3], mode="clip") - grid[:, np.newaxis])
    key_ratios = sizes.mean(axis=1) - means.mean(axis=1)
    return np.column_stack([np.clip(np.diff(sizes), -2, 2), np.minimum(distances_s, 1), key_ratios])


def _compute_key_features(positions: Values, values: Values, grid: Values) -> Values:
    before, after, nearest = (
        np.clip(indices, 0, len(positions) - 1)
        for indices in (
            np.searchsorted(positions, grid - KEYFRAME_GAP_S) - 1,
            np.searchsorted(positions, grid + KEYFRAME_GAP_S),
            np.searchsorted((positions[:-1] + positions[1:]) / 2, grid),
        )
    )
    proximity = np.maximum(1 - np.abs(positions[nearest] - grid) / KEYFRAME_GAP_S, 0)
    intervals = np.diff(positions, prepend=-np.inf)
    is_early = intervals < 0.9 * compute_median(intervals)
    return np.column_stack(
        [
            np.minimum(np.abs(values[after] - values[before]), 1),
            proximity * np.clip(np.minimum(values[before], values[after]) - values[nearest], 0, 2),
            proximity * np.clip(values[nearest] - np.maximum(values[before], values[after]), 0, 2),
            proximity * is_early[nearest],
            proximity,
        ]
    )


def _compute_excess(positions: Values, values: Values, levels: Levels) -> Values:
    """Return by how much each picture exceeds those of its level on both sides."""
    excess = np.zeros(len(values))
    for level in range(P_LEVEL, MAX_LEVEL + 1):
        mask = levels == level
        own_positions, own_values = positions[mask], values[mask]
        before, after = (
            _compute_quantiles(own_positions, own_values, own_positions + offset_s)
            for offset_s in (-BASELINE_GAP_S - BASELINE_S, BASELINE_GAP_S)
        )
        excess[mask] = own_values - np.maximum(before, after)
    return excess


def _compute_quantiles(positions: Values, values: Values, starts: Values) -> Values:
    """Return `BASELINE_QUANTILE` of `values` in each window of `BASELINE_S`. Infinite if empty."""
    first, last = np.searchsorted(positions, [starts, starts + BASELINE_S])
    counts = last - first
    offsets = np.arange(counts.max(initial=1))
    windows = values.take(first[:, np.newaxis] + offsets, mode="clip")
    windows[offsets >= counts[:, np.newaxis]] = np.inf
    windows.sort(axis=1)
    ranks = np.rint(BASELINE_QUANTILE * np.maximum(counts - 1, 0)).astype(np.intp)
    return windows[np.arange(len(ranks)), ranks]
