"""Recognises a wipe's logo in a few frames, by the colours that the frames around it lack."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgehl.video.frames import COLOUR_LEVELS, Frame
from edgehl.video.imaging import Floats
from edgehl.video.replays import MAX_REPLAY_S

# A short shot also brings new colours, but mostly those of grass and mid greys.
NATURAL_COLOUR_WEIGHT, VIVID_COLOUR_WEIGHT = 0.4, 1.5
MIN_NOVELTY = 0.3
MIN_TRACE_NOVELTY = 0.2  # of a frame at the start or the end of a wipe
CERTAIN_NOVELTY = 0.6  # a logo with less counts only if it has a partner of the same colours
MIN_PAIR_NOVELTY = 0.8  # summed
MAX_UNMATCHED_REPLAY_S = 40.0  # between certain logos of different colours
MIN_MATCH = 0.2  # between the colours of two appearances of a logo
PARTIAL_COVERAGE = (0.12, 0.7)  # of a frame in an animation, relative to the logo's best frame


def _compute_colour_weights() -> Floats:
    """Return the weight of each cell of `Frame.joint_histogram`."""
    red, green, blue = levels = np.indices((COLOUR_LEVELS,) * 3).reshape(3, -1)
    darkest, brightest = levels.min(axis=0), levels.max(axis=0)
    chroma = brightest - darkest
    is_grass = (green >= red) & (green > blue) & (green <= 3) & ((red >= 1) | (chroma <= 2))
    is_grey = (chroma <= 1) & (brightest >= 2) & (darkest < COLOUR_LEVELS - 1)
    weights = np.where(chroma >= 3, VIVID_COLOUR_WEIGHT, 1)
    return np.where(is_grass | is_grey, NATURAL_COLOUR_WEIGHT, weights).astype(np.float32)


COLOUR_WEIGHTS = _compute_colour_weights()


class Logo(NamedTuple):
    frame: Frame
    colours: Floats  # the weighted part of its joint histogram that other frames lack
    palette: Floats  # the maximum of that part over the whole animation

    @property
    def novelty(self) -> float:
        """About 1 for a frame that is filled with new, artificial colours."""
        return float(self.colours.sum())

    @property
    def is_certain(self) -> bool:
        return self.novelty >= CERTAIN_NOVELTY

    @property
    def position(self) -> float:
        return self.frame.position

    def matches_colours(self, colours: Floats) -> bool:
        return bool(np.minimum(self.palette, colours).sum() >= MIN_MATCH)


LogoPair = tuple[Logo, Logo]


def find_logo(frames: Sequence[Frame], context: Sequence[Frame]) -> Logo | None:
    """Return the one of `frames` with the most colours that `context` lacks, if it has enough."""
    common = _get_common_colours(context)
    colours = [_subtract_colours(frame, 2 * common) for frame in frames]
    novelties = [float(own.sum()) for own in colours]
    if max(novelties, default=0) < MIN_TRACE_NOVELTY:
        return None
    index = novelties.index(max(novelties))
    return Logo(frames[index], colours[index], np.max(colours, axis=0))


def is_animated(logo: Logo, frames: Sequence[Frame], context: Sequence[Frame]) -> bool:
    """Return whether `logo` partly covers one of `frames`, unlike a short shot between two cuts."""
    common, (low, high) = _get_common_colours(context), PARTIAL_COVERAGE
    coverages = (np.minimum(_subtract_colours(f, common), logo.colours).sum() for f in frames)
    return any(low < coverage / logo.novelty < high for coverage in coverages)


def pair_logos(logos: Sequence[Logo], max_start: float) -> tuple[list[LogoPair], list[Logo]]:
    """Return the pairs among the ordered `logos`, and the unpaired logos after the last pair.

    Both start by `max_start`. Certain logos need not match, since an animation changes colour.
    """
    pairs: list[LogoPair] = []
    singles: list[Logo] = []
    remainder = list(logos)
    while remainder and remainder[0].position <= max_start:
        opening = remainder.pop(0)
        options = [logo for logo in remainder if logo.position <= opening.position + MAX_REPLAY_S]
        unmatched_limit = opening.position + MAX_UNMATCHED_REPLAY_S
        partners = (
            logo
            for logo in options
            if (opening.is_certain and logo.is_certain and logo.position < unmatched_limit)
            or (
                opening.matches_colours(logo.palette)
                and opening.novelty + logo.novelty >= MIN_PAIR_NOVELTY
            )
        )
        if closing := next(partners, None):
            pairs.append((opening, closing))
            singles, remainder = [], [r for r in remainder if r.position > closing.position]
        else:
            singles.append(opening)
    return pairs, singles


def _get_common_colours(context: Sequence[Frame]) -> Floats:
    common: Floats = np.max([frame.joint_histogram for frame in context], axis=0, initial=0)
    return common


def _subtract_colours(frame: Frame, common: Floats) -> Floats:
    return np.maximum(frame.joint_histogram - common, 0) * COLOUR_WEIGHTS
