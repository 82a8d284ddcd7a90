"""Detects changes of score in sparse keyframes, without reading the digits.

A score is a glyph of an overlay that was static, is replaced once, and is static again.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import compress, pairwise
from typing import NamedTuple

from edgehl.records import Span
from edgehl.video.regions import Box
from edgehl.video.score_comparison import (
    Comparison,
    LumaSource,
    Sample,
    SampleCache,
    iter_replaced_glyphs,
)
from edgehl.video.score_glyphs import WORD_REACH, compute_correlation
from edgehl.video.score_graphic import find_overlays

MAX_SAMPLES = 12
MAX_SAMPLE_AGE_S = 1500.0
OLD_SAMPLES, NEW_SAMPLES = 2, 3  # in which a glyph must be static, before and after its change
MAX_SKIPPED_SAMPLES = 3  # after the old score: an animation, or a new score not yet confirmed
MAX_HIDDEN_S = 200.0  # between the old and the new score; longer is an interval, or another match
CONFIRMATION_OFFSETS_S = (9.0, 19.0, -8.0)  # tried in order, from a sample with a new score
FINAL_OFFSETS_S = (-4.0, -8.0)  # at the end of a recording
MIDDLE_OFFSETS_S = (4.0, -4.0)  # from a sample with a third score
MIN_STATIC_S = 61.0  # on one side at least, which excludes a clock's minutes
MIN_OLD_STATIC_S = 7.0  # scenery is static for less
MAX_BURST_S = 30.0  # in consecutive samples within this, only a clock's seconds always differ
CLOCK_REACH = 1.4  # glyph heights from a clock's minutes into its seconds
# Among the samples. A glyph that changes more often is a clock, or a score of no interest.
MAX_REPORTED_CHANGES, MAX_UNREPORTED_FRACTION = 4, 0.25
MIN_CHANGE_INTERVAL_S = 35.0  # between two changes of one score
MAX_ANIMATION_CORRELATION = -0.25  # of a score with its earlier emphasis, in inverted colours
MAX_REVERSAL_DELAY_S = 240.0  # a video review


class ScoreChange(NamedTuple):
    span: Span  # from the old score to the new
    is_reversed: bool = False  # this change was reported earlier, and the old score is back


class _ReportedChange(NamedTuple):
    box: Box
    span: Span
    old: Sample | None  # None if it cannot be reversed


class ScoreTracker:
    """The recent samples of one recording."""

    def __init__(self) -> None:
        self._samples: list[Sample] = []
        self._changes: list[_ReportedChange] = []
        self._postponed: Sample | None = None  # shows a change that awaits MIN_STATIC_S

    def add_samples(
        self, source: LumaSource, positions: Iterable[float], is_last: bool = False
    ) -> list[ScoreChange]:
        """Read `positions` in order, and return the changes that they reveal."""
        changes: list[ScoreChange] = []
        positions = list(positions)
        for position in positions:
            cache = SampleCache(source, self._samples)
            sample = cache.read_sample(position)
            if sample is None or (self._samples and sample.position <= self._samples[-1].position):
                continue
            min_position = position - MAX_SAMPLE_AGE_S
            recent = [other for other in self._samples if other.position > min_position]
            self._samples = [*recent[1 - MAX_SAMPLES :], sample]
            if self._postponed and self._postponed.position < position - MAX_HIDDEN_S:
                self._postponed = None
            self._changes = [c for c in self._changes if c.span.end > self._samples[0].position]
            changes += self._find_changes(cache, sample, is_last and position == positions[-1])
        if is_last and self._postponed:
            changes += self._find_changes(SampleCache(source, self._samples), self._postponed, True)
        return changes

    def _find_changes(self, cache: SampleCache, sample: Sample, is_last: bool) -> list[ScoreChange]:
        changes: list[ScoreChange] = []
        confirmations: list[Sample] = []
        for comparison in self._iter_comparisons(sample):
            if new := self._confirm_change(cache, comparison, is_last):
                confirmations += new[0], new[-1]
                for step in _split_change(cache, comparison):
                    changes += self._record_change(step, Span(*step.locate_change(cache)))
        merged = {other.position: other for other in (*self._samples, *confirmations)}
        self._samples = [merged[position] for position in sorted(merged)]
        return sorted(changes, key=lambda change: change.span.start)

    def _iter_comparisons(self, sample: Sample) -> Iterator[Comparison]:
        """Yield each glyph of `sample` that may be a new score. This decodes nothing."""
        for overlay in find_overlays([other.edges for other in self._samples]):
            if not overlay.is_visible(sample.edges):
                continue
            earlier = (other for other in self._samples if other.position < sample.position)
            visible = [other for other in earlier if overlay.is_visible(other.edges)]
            min_stop = max(len(visible) - MAX_SKIPPED_SAMPLES, OLD_SAMPLES)
            for stop in reversed(range(min_stop, len(visible) + 1)):
                old = visible[stop - OLD_SAMPLES : stop]
                for glyph in iter_replaced_glyphs(overlay, old, [sample]):
                    comparison = Comparison(overlay, old, sample, glyph)
                    if self._is_plausible(comparison, visible[:stop]):
                        yield comparison

    def _is_plausible(self, comparison: Comparison, earlier: list[Sample]) -> bool:
        """Return whether the change is new, and in a glyph that has otherwise been static."""
        reported = [
            change.span for change in self._changes if change.box.overlaps_box(comparison.box)
        ]
        if any(comparison.old[0].position <= span.start for span in reported):
            return False
        later = (other for other in self._samples if other.position > comparison.old[-1].position)
        if any(map(comparison.shows_old, later)):
            return False
        has_changed = comparison.find_changes(earlier, WORD_REACH)
        unreported_count = sum(
            not any(a.position < span.end and span.start < b.position for span in reported)
            for a, b in compress(pairwise(earlier), has_changed)
        )
        max_unreported = max(MAX_UNREPORTED_FRACTION * len(earlier), 1)
        return unreported_count <= max_unreported and len(reported) <= MAX_REPORTED_CHANGES

    def _confirm_change(
        self, cache: SampleCache, comparison: Comparison, is_last: bool
    ) -> list[Sample]:
        """Return the samples in which the new glyph is static, or none."""
        sample, old = comparison.new, comparison.old
        old = [*comparison.extend_run(old[0], cache), *old[1:]]
        old_static_s, old = old[-1].position - old[0].position, old[-NEW_SAMPLES:]

        def list_new_samples() -> list[Sample]:
            later = cache.list_samples(old[-1].position, math.inf)
            return list(filter(comparison.shows_new, later))

        is_burst = len(old) > OLD_SAMPLES and old_static_s < MAX_BURST_S
        if old_static_s < MIN_OLD_STATIC_S or (is_burst and _is_clock(comparison, old)):
            return []
        if not comparison.find_replacement(old, [sample]):  # scenery that only two samples share
            return []
        new_static_s = sample.position - comparison.extend_run(sample, cache)[0].position
        is_known = any(change.box.overlaps_box(comparison.box) for change in self._changes)
        if max(old_static_s, new_static_s) < MIN_STATIC_S and not (is_known or is_last):
            self._postponed = sample
            return []
        for offset_s in FINAL_OFFSETS_S if is_last else CONFIRMATION_OFFSETS_S:
            if len(list_new_samples()) >= NEW_SAMPLES:
                break
            other = cache.read_sample(sample.position + offset_s)
            if other and offset_s > 0 and comparison.shows_old(other):
                return []
        new = list_new_samples()[-NEW_SAMPLES:]
        if len(new) < NEW_SAMPLES - is_last or _is_clock(comparison, new):
            return []
        return new if comparison.find_replacement(old, new) else []

    def _record_change(self, comparison: Comparison, span: Span) -> list[ScoreChange]:
        """Return what to report: nothing for another glyph of a known change, or an animation."""
        is_duplicate = any(
            c.span.start < span.end and span.start < c.span.end for c in self._changes
        )
        last = next(
            (c for c in reversed(self._changes) if c.box.overlaps_box(comparison.box)), None
        )
        is_reversal = bool(
            last
            and last.old
            and span.start - last.span.end < MAX_REVERSAL_DELAY_S
            and comparison.shows_new(last.old)
        )
        is_animation = (
            last
            and span.start < last.span.start + MIN_CHANGE_INTERVAL_S
            and compute_correlation(comparison.old[-1].edges, comparison.new.edges, comparison.box)
            < MAX_ANIMATION_CORRELATION
        )
        old = None if is_reversal else comparison.old[-1]
        self._changes.append(_ReportedChange(comparison.box, span, old))
        if is_duplicate:
            return []
        if last and is_reversal:
            return [ScoreChange(last.span, is_reversed=True)]
        return [] if is_animation or span.end - span.start > MAX_HIDDEN_S else [ScoreChange(span)]


def _is_clock(comparison: Comparison, samples: list[Sample]) -> bool:
    """Return whether digits just right of the glyph differ between all consecutive `samples`."""
    return bool(comparison.find_changes(samples, CLOCK_REACH).all())


def _split_change(cache: SampleCache, comparison: Comparison) -> list[Comparison]:
    """Return two changes if a third score lies between the old and the new, as after a try."""
    overlay, old, new = comparison.overlay, comparison.old, comparison.new
    start, end = comparison.locate_change(cache)
    if end - start < MIN_CHANGE_INTERVAL_S:
        return [comparison]
    for sample in cache.list_samples(start, end):
        if overlay.is_visible(sample.edges) and (
            glyph := comparison.find_replacement(old, [sample])
        ):
            first = Comparison(overlay, old, sample, glyph)
            for offset_s in (0.0, *MIDDLE_OFFSETS_S):
                cache.read_sample(sample.position + offset_s)
                middle = list(filter(first.shows_new, cache.list_samples(start, end)))
                if len(middle) >= OLD_SAMPLES:
                    break
            if len(middle) >= OLD_SAMPLES and (glyph := comparison.find_replacement(middle, [new])):
                return [first, Comparison(overlay, middle, new, glyph)]
    return [comparison]
