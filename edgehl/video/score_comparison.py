"""Compares keyframes with the old and the new glyph of a change, and searches for its position."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edgehl.video.regions import Box, Mask
from edgehl.video.score_glyphs import find_changed_pixels, find_replaced_glyphs, find_text_changes
from edgehl.video.score_graphic import Edges, Overlay, compute_edges

MAX_MATCH_ERROR = 0.4  # of the difference between the old glyph and the new
START_TOLERANCE_S, END_TOLERANCE_S = 8.0, 28.0  # of the old glyph's end and the new one's start
MAX_BISECTIONS = 8


class LumaSource(Protocol):
    def read_luma(self, position: float) -> tuple[float, NDArray[np.uint8]] | None:
        """Return the keyframe at or before `position`: its position, and 640x360 grey pixels."""


class Sample(NamedTuple):
    position: float
    edges: Edges


def stack_samples(samples: list[Sample], box: Box) -> Edges:
    return np.stack([box.crop_array(sample.edges) for sample in samples])


def iter_replaced_glyphs(overlay: Overlay, old: list[Sample], new: list[Sample]) -> Iterator[Box]:
    old_stack, new_stack = stack_samples(old, overlay.box), stack_samples(new, overlay.box)
    return find_replaced_glyphs(old_stack, new_stack, overlay.signs)


class SampleCache:
    """The samples that are known during one search. Each position is decoded once."""

    def __init__(self, source: LumaSource, samples: Iterable[Sample] = ()) -> None:
        self._source = source
        self._samples: dict[float, Sample | None] = {sample.position: sample for sample in samples}

    def read_sample(self, position: float) -> Sample | None:
        if position not in self._samples:
            frame = self._source.read_luma(position)
            sample = frame and Sample(frame[0], compute_edges(frame[1]))
            self._samples[position] = sample and self._samples.setdefault(sample.position, sample)
        return self._samples[position]

    def list_samples(self, after: float, before: float) -> list[Sample]:
        unique = {sample.position: sample for sample in self._samples.values() if sample}
        return [unique[position] for position in sorted(unique) if after < position < before]


class Comparison:
    """`old` are consecutive samples that show one `glyph` of `overlay`, and `new` shows another."""

    def __init__(self, overlay: Overlay, old: list[Sample], new: Sample, glyph: Box) -> None:
        self.overlay, self.old, self.new, self.glyph = overlay, old, new, glyph
        top, _, left, _ = overlay.box
        self.box = Box(top + glyph.top, top + glyph.bottom, left + glyph.left, left + glyph.right)
        old_stack, new_stack = stack_samples(old, self.box), stack_samples([new], self.box)
        self._changed = find_changed_pixels(old_stack, new_stack)
        self._old_values = old_stack[:, self._changed].mean(axis=0)
        self._change = new_stack[0, self._changed] - self._old_values

    def shows_old(self, sample: Sample) -> bool:
        return self._shows_values(sample, self._old_values, self.old[-1])

    def shows_new(self, sample: Sample) -> bool:
        return self._shows_values(sample, self._old_values + self._change, self.new)

    def extend_run(self, reference: Sample, cache: SampleCache) -> list[Sample]:
        """Return `reference`, preceded by the consecutive samples with the same text in `glyph`."""
        earlier = reversed(cache.list_samples(-math.inf, reference.position))
        visible = (sample for sample in earlier if self.overlay.is_visible(sample.edges))
        run = takewhile(lambda sample: not self.find_changes([sample, reference]).any(), visible)
        return [*reversed(list(run)), reference]

    def find_changes(self, samples: list[Sample], reach: float = 0.0) -> Mask:
        return find_text_changes(stack_samples(samples, self.overlay.box), self.glyph, reach)

    def find_replacement(self, old: list[Sample], new: list[Sample]) -> Box | None:
        """Return a glyph that overlaps this one, and that is replaced between `old` and `new`."""
        return next(
            filter(self.glyph.overlaps_box, iter_replaced_glyphs(self.overlay, old, new)), None
        )

    def locate_change(self, cache: SampleCache) -> tuple[float, float]:
        """Bisect for the last position of the old glyph, and the first of the new.

        Between them the overlay is hidden, or shows a third glyph.
        """
        start, end = self.old[-1].position, self.new.position
        others: list[float] = []
        probes: list[tuple[float, Sample | None]]
        probes = [(sample.position, sample) for sample in cache.list_samples(start, end)]
        for _ in range(MAX_BISECTIONS + 1):
            for position, sample in probes:
                if not start < position < end:
                    continue
                if sample and self.shows_old(sample):
                    start = position
                elif sample and self.shows_new(sample):
                    end = position
                else:
                    others.append(position)
            bounds = [start, *sorted(p for p in others if start < p < end), end]
            if bounds[1] - start > START_TOLERANCE_S:
                middle = (start + bounds[1]) / 2
            elif gaps := [(a, b) for a, b in pairwise(bounds) if b - a > END_TOLERANCE_S]:
                middle = sum(gaps[-1]) / 2
            else:
                break
            probes = [(middle, cache.read_sample(middle))]
        return start, end

    def _shows_values(self, sample: Sample, values: NDArray[np.float64], reference: Sample) -> bool:
        errors = self.box.crop_array(sample.edges)[self._changed] - values
        is_near = np.abs(errors).sum() < MAX_MATCH_ERROR * np.abs(self._change).sum()
        return (
            bool(is_near)
            and self.overlay.is_visible(sample.edges)
            and not self.find_changes([reference, sample]).any()
        )
