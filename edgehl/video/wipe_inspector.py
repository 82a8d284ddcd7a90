"""Decodes short spans, and recognises the logo wipes and dissolves in them."""

from collections.abc import Iterator
from itertools import pairwise

from edgehl.records import Span
from edgehl.video.boundary_search import EPSILON_S, FrameSource, classify_transition
from edgehl.video.frames import MAX_SHOT_COLOUR_CHANGE, Frame, get_colour_change
from edgehl.video.imaging import Floats
from edgehl.video.logos import MIN_NOVELTY, Logo, find_logo, is_animated
from edgehl.video.transitions import MIN_COLOUR_CHANGE, Boundary

# Decoding starts at the keyframe before an interval.
PREDICTED_INTERVAL_S = (-0.2, 0.1)
REFINED_INTERVAL_S = (-0.3, 0.3)  # around a doubtful logo
CONTEXT_GAP_S = 0.9  # frames further from a logo are not part of its wipe
MIN_WIPE_INTERVAL_S = 1.5
MIN_UNANIMATED_NOVELTY = 0.7
MAX_DISSOLVE_STEP = 0.7  # between two frames, as a fraction of the whole colour change


class WipeInspector:
    """A wipe hides a cut everywhere in the picture, so `source` can supply only the top band."""

    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self._histograms: dict[float, Floats] = {}  # of the inspected frames, by position
        self.inspected: list[Span] = []
        self.logos: list[Logo] = []  # in order
        self.dissolves: list[Boundary] = []

    def inspect_prediction(self, position: float) -> None:
        """Record a logo or a dissolve near `position`."""
        if any(span.start <= position <= span.end for span in self.inspected):
            return
        frames = self.inspect_span(_offset_span(position, PREDICTED_INTERVAL_S))
        frames = [frame for frame in frames if frame.position > position - CONTEXT_GAP_S]
        if _is_gradual(frames) and not self._is_near_logo(position, MIN_WIPE_INTERVAL_S):
            before, after = self._iter_sides(position)
            boundary = classify_transition([before, *frames, after]) if before and after else None
            if boundary and boundary.is_gradual and not boundary.logo:
                self.dissolves.append(boundary)

    def inspect_span(self, span: Span) -> list[Frame]:
        """Record any logo in `span`, or since the keyframe before it. Return those frames."""
        if self._is_near_logo(span.end, MIN_WIPE_INTERVAL_S):
            return []
        frames = self._decode_span(span)
        logo = self._find_logo(frames)
        if logo and logo.novelty < MIN_UNANIMATED_NOVELTY:
            refined = _offset_span(logo.position, REFINED_INTERVAL_S)
            if refined.start < frames[0].position or frames[-1].position < refined.end:
                frames = self._decode_span(refined)  # the best frame may be outside `span`
                logo = self._find_logo(frames)
        if logo and logo.novelty >= MIN_NOVELTY and self._is_wipe(logo, frames):
            self.logos = sorted([*self.logos, logo], key=lambda logo: logo.position)
        return frames

    def list_matching_spans(self, logo: Logo) -> list[Span]:
        """Return a span around each inspected frame that has the colours of `logo`."""
        return [
            _offset_span(position, REFINED_INTERVAL_S)
            for position, histogram in self._histograms.items()
            if logo.matches_colours(histogram)
        ]

    def _decode_span(self, span: Span) -> list[Frame]:
        frames = list(self._source.iter_anchor_frames(span))
        self.inspected.append(Span(frames[0].position if frames else span.start, span.end))
        self._histograms |= {frame.position: frame.joint_histogram for frame in frames}
        return [f for f in frames if not self._is_near_logo(f.position, MIN_WIPE_INTERVAL_S)]

    def _find_logo(self, frames: list[Frame]) -> Logo | None:
        return (self._find_known_logo(frames) or self._find_new_logo(frames)) if frames else None

    def _find_known_logo(self, frames: list[Frame]) -> Logo | None:
        """A known logo's colours need to be absent only from the two sides."""
        for known in self.logos:
            if matches := [f for f in frames if known.matches_colours(f.joint_histogram)]:
                sides = [*filter(None, self._iter_sides(matches[len(matches) // 2].position))]
                logo = find_logo(frames, sides)
                if logo and known.matches_colours(logo.colours):
                    return logo
        return None

    def _find_new_logo(self, frames: list[Frame]) -> Logo | None:
        """Each side is decoded only if the cached frames leave some colours unexplained."""
        start, end = frames[0].position - CONTEXT_GAP_S, frames[-1].position + CONTEXT_GAP_S
        context = [
            frame
            for frame in self._source.get_cached_frames()
            if not start < frame.position < end
            and not self._is_near_logo(frame.position, CONTEXT_GAP_S)
        ]
        if not (logo := find_logo(frames, context)):
            return None
        for side in self._iter_sides(logo.position):
            if not (side and (logo := find_logo(frames, context := [*context, side]))):
                return None
        return logo

    def _is_wipe(self, logo: Logo, frames: list[Frame]) -> bool:
        """Exclude a short shot, and an object that passes the camera within a shot."""
        if logo.novelty >= MIN_UNANIMATED_NOVELTY:
            return True
        sides = [*filter(None, self._iter_sides(logo.position))]
        is_known = any(known.matches_colours(logo.colours) for known in self.logos)
        changes = (get_colour_change(a, b) for a, b in pairwise(sides))
        is_shot_change = all(change >= MAX_SHOT_COLOUR_CHANGE for change in changes)
        return (is_known or is_shot_change) and is_animated(logo, frames, sides)

    def _iter_sides(self, position: float) -> Iterator[Frame | None]:
        """Yield a keyframe before a transition at `position`, and one after it."""
        yield self._source.read_keyframe(position - CONTEXT_GAP_S - EPSILON_S)
        yield self._source.read_next_keyframe(position + CONTEXT_GAP_S)

    def _is_near_logo(self, position: float, radius_s: float) -> bool:
        return any(abs(logo.position - position) < radius_s for logo in self.logos)


def _offset_span(position: float, offsets_s: tuple[float, float]) -> Span:
    return Span(position + offsets_s[0], position + offsets_s[1])


def _is_gradual(frames: list[Frame]) -> bool:
    """Return whether the colours of `frames` change, and not mostly in one step."""
    change = get_colour_change(frames[0], frames[-1]) if frames else 0.0
    steps = (get_colour_change(a, b) for a, b in pairwise(frames))
    return change >= MIN_COLOUR_CHANGE and max(steps) < MAX_DISSOLVE_STEP * change
