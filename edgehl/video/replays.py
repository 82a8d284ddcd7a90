"""Classifies shots as replays. No single cue holds on every channel, so cues are weighted."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from edgehl.records import Event, Span
from edgehl.video.frames import Frame, get_colour_change
from edgehl.video.transitions import Boundary
from edgehl.video.view_classifier import Labels

MAX_REPLAY_S = 60.0
MIN_REPLAY_S = 2.5
MAX_UNCUED_REPLAY_S = 45.0  # a longer interval between wipes, with no other cue, may be live
MAX_LOGO_COLOUR_CHANGE = 0.4  # between paired wipes, which may be sampled at different stages

MIN_REPLAY_WEIGHT = 0.8
CUE_WEIGHTS = {
    "overlay_absent": 0.8,
    "after_logo": 0.6,
    "dissolve": 0.45,  # live play is edited with hard cuts
    "close_up": 0.35,
    "smooth": 0.3,  # slow motion from a high-speed camera
}


@dataclass(frozen=True, slots=True)
class Shot:
    """A shot, or a part of a long one, which then lacks `entry` or `exit`."""

    start: float
    end: float
    labels: Labels
    is_slow_motion: bool  # by repeated frames
    entry: Boundary | None = None
    exit: Boundary | None = None

    def is_replay(self, *transition_cues: str) -> bool:
        weight = sum(CUE_WEIGHTS.get(cue, 0.0) for cue in self.labels.union(transition_cues))
        has_cues = "on_field" in self.labels and round(weight, 2) >= MIN_REPLAY_WEIGHT
        return self.is_slow_motion or has_cues


def to_replay_events(spans: Iterable[Span]) -> list[Event]:
    return [Event("replay", s.start, s.end) for s in spans if s.end - s.start >= MIN_REPLAY_S]


class ReplayDetector:
    """Processes shots in order, and emits each run of replay shots as one span when it ends."""

    def __init__(self) -> None:
        self._opening_logo: Frame | None = None  # of a wipe that has no closing wipe yet
        self._pending: list[tuple[Shot, bool]] = []  # (shot, is_replay) since that wipe
        self._doubtful: Span | None = None  # between the last two wipes
        self._run: Span | None = None

    @property
    def complete_until(self) -> float:
        """Every replay that starts earlier has been emitted."""
        if span := self._doubtful or self._run:
            return span.start
        return self._pending[0][0].start if self._pending else math.inf

    def process_shot(self, shot: Shot) -> list[Span]:
        is_replay = self._classify_shot(shot)
        self._pending.append((shot, is_replay))
        logo = shot.exit.logo if shot.exit else None
        if opening := self._opening_logo:
            if logo and (is_replay or get_colour_change(logo, opening) < MAX_LOGO_COLOUR_CHANGE):
                return self._close_logo_pair(logo)
            if not logo and shot.end - opening.position <= MAX_REPLAY_S:
                return []
        replays = self._drain_pending()
        self._opening_logo = logo
        if logo and self._run:  # this wipe closes a replay whose opening wipe was not detected
            self._opening_logo = None
            replays += self._end_run()
        return replays

    def flush(self) -> list[Span]:
        self._opening_logo = None
        return self._drain_pending() + self._end_run()

    def _classify_shot(self, shot: Shot) -> bool:
        cues = (
            ["after_logo"] if self._opening_logo and not (self._pending or self._doubtful) else []
        )
        if any(b and b.is_gradual and not b.logo for b in (shot.entry, shot.exit)):
            cues.append("dissolve")
        return shot.is_replay(*cues)

    def _close_logo_pair(self, logo: Frame) -> list[Span]:
        """Mark every shot between the two wipes as a replay, unless they enclose a title card.

        If the opening wipe of an earlier replay was missed, the pair encloses live play. A long
        pair without cues is therefore held, until the interval up to any third wipe is known.
        """
        shots = [shot for shot, _ in self._pending]
        span = Span(shots[0].start, shots[-1].end)
        # The first shot's flag includes the opening wipe as a cue.
        has_cue = shots[0].is_replay() or any(is_replay for _, is_replay in self._pending[1:])
        if self._doubtful and not has_cue:
            replays, self._opening_logo = self._drain_pending(), logo
            return replays + self._end_run()
        self._doubtful = None
        if any(shot.labels & {"on_field", "overlay_absent"} for shot in shots):
            if not has_cue and span.end - span.start > MAX_UNCUED_REPLAY_S and not self._run:
                self._doubtful, self._pending, self._opening_logo = span, [], logo
                return []
            self._pending = [(shot, True) for shot in shots]
        return self.flush()

    def _drain_pending(self) -> list[Span]:
        replays, self._doubtful = [self._doubtful] if self._doubtful else [], None
        for shot, is_replay in self._pending:
            if is_replay:
                self._run = Span(self._run.start if self._run else shot.start, shot.end)
            if not is_replay or (self._run and self._run.end - self._run.start > MAX_REPLAY_S):
                replays += self._end_run()
        self._pending = []
        return replays

    def _end_run(self) -> list[Span]:
        run, self._run = self._run, None
        return [run] if run else []
