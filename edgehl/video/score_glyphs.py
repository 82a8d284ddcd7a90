"""Compares edge maps of an overlay, and finds the replaced glyphs that can be a score."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgehl.video.quantiles import compute_median
from edgehl.video.regions import Box, Mask, find_run, split_mask
from edgehl.video.score_graphic import FILTER_WIDTH, STROKE_EDGE, STRONG_EDGE, WEAK_EDGE, Edges

# Changes.
MIN_EDGE_CHANGE = 14  # grey levels
MIN_GAP_RATIO = 0.5  # of a pixel's change to its strongest edge
MIN_CHANGED_PIXELS, MIN_CHANGED_FRACTION = 8, 0.08  # of a glyph
# Squared differences, relative to a digit's energy: that text varies, and that a glyph is replaced.
MIN_TEXT_DIFFERENCE, MIN_GLYPH_DIFFERENCE = 0.12, 0.05
SCENERY_WEIGHT = 2.0  # the most static row beside the text underestimates the scenery's differences
MAX_INVERTED_CORRELATION = -0.7
MIN_SHIFT_CORRELATION = 0.8

# Text.
MIN_GLYPH_HEIGHT, MAX_GLYPH_HEIGHT = 6, 32
ROW_MARGIN = 2  # columns beside a change that show the height of its glyph
MAX_ROW_GROWTH = 1.5  # of that height by the margin
MIN_STROKE_ROWS = 0.7  # fraction of a glyph's rows
MIN_WORD_SIZE = 4  # pixels
MIN_TALLER_FRACTION = 0.4  # of an overlay's text
# In glyph heights.
DIGIT_WIDTH = 0.7
MAX_GLYPH_GAP, MAX_DIGIT_GAP = 0.8, 0.45
MIN_SCORE_WIDTH, MAX_SCORE_WIDTH = 0.25, 2.4  # from one stroke to two digits
MAX_SHIFTED_WIDTH = 6.0  # both scores and their separator
MIN_BORDER_LENGTH = 1.5
TALLER_RATIO = 1.22
MIN_TALLER_WIDTH = 4.0  # more than two crests
WORD_REACH = 0.5  # into the next digit of a number


def find_replaced_glyphs(old: Edges, new: Edges, signs: Edges) -> Iterator[Box]:
    """Yield each glyph or pair of glyphs that is static in both stacks, and differs between them.

    Wider text is excluded, and so are the slow digits of a clock, by the fast ones beside them.
    `signs` are the overlay's static edges.
    """
    old_static, new_static = _get_static_edges(old), _get_static_edges(new)
    changed, is_stroke = find_changed_pixels(old, new), np.abs(old_static) >= STRONG_EDGE
    # Scenery changes too, but seldom beside a static stroke.
    is_near_stroke = is_stroke.copy()
    for offset in range(1, FILTER_WIDTH // 2 + 1):
        is_near_stroke[:, offset:] |= is_stroke[:, :-offset]
        is_near_stroke[:, :-offset] |= is_stroke[:, offset:]
    changed &= is_near_stroke | (np.abs(new_static) >= STRONG_EDGE) & (len(new) > 1)
    changed[1:-1] &= changed[:-2] | changed[2:]
    stack, tested = np.concatenate([old, new]), set[Box]()
    is_varying: dict[Box, bool] = {}
    for seed in split_mask(changed, 1, 2):
        if seed.bottom - seed.top < 2:
            continue
        top, bottom = _find_text_rows(stack, seed)
        if not MIN_GLYPH_HEIGHT <= bottom - top <= MAX_GLYPH_HEIGHT:
            continue
        is_changed = changed[top:bottom].sum(axis=0) >= 2
        is_changed[seed.left] = True
        for gap in (MAX_GLYPH_GAP, MAX_DIGIT_GAP):  # the first may reach into an adjacent clock
            glyph = Box(top, bottom, *find_run(is_changed, seed.left, round(gap * (bottom - top))))
            if glyph not in is_varying:
                is_varying[glyph] = bool(find_text_changes(old, glyph, WORD_REACH).any())
            if not is_varying[glyph]:
                break
        if is_varying[glyph] or glyph in tested:
            continue
        tested.add(glyph)
        pixels = changed[top:bottom, glyph.left : glyph.right]
        if (
            pixels.sum() >= max(MIN_CHANGED_PIXELS, MIN_CHANGED_FRACTION * pixels.size)
            and _has_score_width(old_static, new_static, glyph)
            and _has_strokes(old_static, glyph)
            and _has_strokes(new_static, glyph)
            and compute_correlation(old_static, new_static, glyph) > MAX_INVERTED_CORRELATION
            and not find_text_changes(new, glyph, WORD_REACH).any()
            and _measure_differences(stack, glyph, 0)[len(old) - 1] > MIN_GLYPH_DIFFERENCE
            and not _is_small_text(old_static, signs, glyph)
        ):
            yield glyph


def _get_static_edges(stack: Edges) -> Edges:
    """Return each pixel's value nearest to 0 in `stack`, or 0 if its sign varies."""
    return np.maximum(stack.min(axis=0), 0) + np.minimum(stack.max(axis=0), 0)


def find_changed_pixels(old: Edges, new: Edges) -> Mask:
    """Return where the two stacks differ by more than either varies."""
    old_min, old_max, new_min, new_max = (
        reduce(stack, axis=0).astype(np.int16)
        for stack in (old, new)
        for reduce in (np.min, np.max)
    )
    gap = np.maximum(old_min - new_max, new_min - old_max)
    variation = np.maximum(old_max - old_min, new_max - new_min)
    # A change of the box's colour scales a stroke, and a replaced glyph removes or inverts it.
    magnitude = np.maximum(np.maximum(old_max, -old_min), np.maximum(new_max, -new_min))
    return (gap >= np.maximum(variation, MIN_EDGE_CHANGE)) & (gap >= MIN_GAP_RATIO * magnitude)


def find_text_changes(stack: Edges, glyph: Box, reach: float = 0.0) -> Mask:
    """Return for each consecutive pair in `stack` whether a digit differs.

    The digits are those of `glyph`, and those up to `reach` glyph heights to its right.
    """
    return _measure_differences(stack, glyph, reach) > MIN_TEXT_DIFFERENCE


def _measure_differences(stack: Edges, glyph: Box, reach: float) -> NDArray[np.float32]:
    """Return each pair's largest squared difference in a digit, relative to a digit's energy."""
    top, bottom, left, right = _widen_glyph(glyph)
    height, left = bottom - top, max(left, 0)
    stop = max(right, glyph.right + round(reach * height))
    maps = Box(top - 2, bottom + 2, left, stop).crop_array(stack).astype(np.float32)
    top, bottom = min(top, 2), min(top, 2) + height
    width = min(round(DIGIT_WIDTH * height), right - left, maps.shape[2])

    def sum_digits(values: NDArray[np.float32]) -> NDArray[np.float32]:
        sums = values.cumsum(axis=-1)
        sums[..., width:] -= sums[..., :-width].copy()
        return sums[..., width - 1 :]

    energy = sum_digits((maps[:, top:bottom, : right - left] ** 2).sum(axis=1)).max(axis=1)
    # The video behind a translucent box scales the contrast of its text.
    maps /= np.sqrt(energy + 1)[:, np.newaxis, np.newaxis]
    differences = np.diff(maps, axis=0) ** 2
    # Scenery differs in the rows above and below the text as well.
    rows = np.clip([top - 2, top - 1, bottom, bottom + 1], 0, maps.shape[1] - 1)
    scenery = sum_digits(differences[:, rows]).min(axis=1) * height * SCENERY_WEIGHT
    excess = (sum_digits(differences[:, top:bottom].sum(axis=1)) - scenery).max(axis=1)
    return excess / 2


def _widen_glyph(glyph: Box) -> Box:
    """Include the strokes that the old and the new glyph share."""
    margin = (glyph.bottom - glyph.top) // 3
    return glyph._replace(left=glyph.left - margin, right=glyph.right + margin)


def _find_text_rows(stack: Edges, seed: Box) -> tuple[int, int]:
    """Return the rows around `seed` that have a stroke in at least half of `stack`."""
    threshold = max(STRONG_EDGE, int(np.abs(seed.crop_array(stack[0])).max()) // 3)
    runs = []
    for margin in (ROW_MARGIN, 0):
        columns = np.abs(stack[:, :, max(seed.left - margin, 0) : seed.right + margin])
        has_stroke = (columns.max(axis=2) >= threshold).mean(axis=0) >= 0.5
        runs.append(find_run(has_stroke, (seed.top + seed.bottom) // 2, 0))
    wide, narrow = (bottom - top for top, bottom in runs)
    # The margin may reach the border of a box.
    is_border = wide > MAX_GLYPH_HEIGHT or wide / MAX_ROW_GROWTH > narrow > MIN_GLYPH_HEIGHT
    return runs[is_border]


def _has_score_width(old: Edges, new: Edges, glyph: Box) -> bool:
    """Return whether `glyph` is narrow, or only wide because the other team's score has shifted."""
    top, bottom, left, right = glyph
    height = bottom - top
    if not MAX_SCORE_WIDTH * height < right - left <= MAX_SHIFTED_WIDTH * height:
        return MIN_SCORE_WIDTH * height <= right - left <= MAX_SCORE_WIDTH * height
    for start in (left, right - height):
        digit = new[top:bottom, start : start + height].astype(np.float32)
        line = (
            Box(top, bottom, start - height, start + 2 * height).crop_array(old).astype(np.float32)
        )
        windows = sliding_window_view(line, digit.shape)[0]
        norms = np.sqrt((windows**2).sum(axis=(1, 2)) * (digit**2).sum())
        if ((windows * digit).sum(axis=(1, 2)) > MIN_SHIFT_CORRELATION * norms).any():
            return True
    return False


def compute_correlation(old: Edges, new: Edges, glyph: Box) -> float:
    """It is near -1 if light and dark are swapped, as in some graphics' new score."""
    old_cell, new_cell = (glyph.crop_array(edges).astype(np.float32) for edges in (old, new))
    norm = np.sqrt((old_cell**2).sum() * (new_cell**2).sum())
    return float((old_cell * new_cell).sum() / (norm + 1))


def _has_strokes(static: Edges, glyph: Box) -> bool:
    """Return whether most rows of `glyph` have a stroke: a light edge and a dark one."""
    cell = _widen_glyph(glyph).crop_array(static)
    has_stroke = (cell.max(axis=1) >= STROKE_EDGE) & (cell.min(axis=1) <= -STROKE_EDGE)
    return bool(has_stroke.mean() >= MIN_STROKE_ROWS)


def _is_small_text(static: Edges, signs: Edges, glyph: Box) -> bool:
    """Return whether much of the overlay's text is taller, as it is than a shot count."""
    is_overlay = signs != 0  # unlike scenery that two samples share
    is_overlay[1:-1] |= is_overlay[:-2] | is_overlay[2:]
    is_overlay[glyph.top : glyph.bottom, max(glyph.left - 3, 0) : glyph.right + 3] = True
    magnitude = np.abs(static) * is_overlay
    length = round(MIN_BORDER_LENGTH * (glyph.bottom - glyph.top))
    for sign in (1, -1):
        sums = np.cumsum(static * np.int8(sign) >= WEAK_EDGE, axis=0)
        is_border = (sums[length:] - sums[:-length] == length).any(axis=0)
        is_border[glyph.left : glyph.right] = False
        magnitude[:, is_border] = 0
    heights = {}
    for word in split_mask(magnitude >= STRONG_EDGE, 0, 2):
        if min(word.right - word.left, word.bottom - word.top) >= MIN_WORD_SIZE:
            # Partly covered rows count in proportion, whatever the contrast of the text.
            padded = word._replace(top=word.top - 1, bottom=word.bottom + 1)
            strokes = padded.crop_array(magnitude).max(axis=1)
            median = max(compute_median(strokes), 1)
            heights[word] = float(np.minimum(strokes / median, 1).sum())
    height = max(
        [glyph.bottom - glyph.top - 1.5, *(heights[w] for w in heights if w.overlaps_box(glyph))]
    )
    widths = {word: word.right - word.left for word in heights}
    taller_width = sum(widths[word] for word in heights if heights[word] > TALLER_RATIO * height)
    return taller_width > max(MIN_TALLER_WIDTH * height, MIN_TALLER_FRACTION * sum(widths.values()))
