"""Detects every cut, pitching shot and replay in a full frame sequence: the `continuous` mode."""

import math
from bisect import bisect
from collections.abc import Iterable
from itertools import groupby, pairwise
from operator import itemgetter

from edgehl.records import Event, Span
from edgehl.video.cuts import CutDetector, FrameDelta
from edgehl.video.frames import Frame
from edgehl.video.replays import ReplayDetector, Shot, to_replay_events
from edgehl.video.slow_motion import (
    Cadence,
    CadenceBaseline,
    get_frame_difference,
    has_smooth_motion,
    measure_cadence,
)
from edgehl.video.transitions import Boundary, TransitionDetector
from edgehl.video.view_classifier import LabelledFrame, ViewClassifier, get_majority_labels

BOUNDARY_INTERVAL_S = 1 / 33  # halves 50 and 60 fps; only the cadence needs every frame
SAMPLE_INTERVAL_S = 0.4  # between classified frames
SHOT_PART_S = 10.0  # a long shot is classified in parts, which bounds the latency of its events
MAX_PITCHING_SHOT_S = 60.0
MAX_FRAME_GAP_S = 2.0
MIN_LIVE_SAMPLES = 2  # that show the overlay; a replay can start just before it is removed

Flags = list[tuple[float, bool]]  # (position, value), in order


class ShotIndexer:
    def __init__(self) -> None:
        self.classifier = ViewClassifier()
        self._cuts = CutDetector()
        self._transitions = TransitionDetector()
        self._baseline = CadenceBaseline()
        self._replays = ReplayDetector()
        self._last_frame: Frame | None = None
        self._recent_frames: list[Frame] = []  # BOUNDARY_INTERVAL_S apart
        self._samples: list[LabelledFrame] = []
        self._last_sample_position = -math.inf
        self._differences: list[tuple[float, float]] = []  # (position, frame difference)
        self._shot_start = 0.0
        self._shot_entry: Boundary | None = None
        self._pitching_shot: Span | None = None
        self._live_sample_count = 0  # in the current shot
        self._covered_frame: Frame | None = (
            None  # the last sample, if a graphic covered its overlay
        )

    @property
    def complete_until(self) -> float:
        """Every event that starts earlier has been emitted."""
        if self._last_frame is None:
            return math.inf
        start = self._pitching_shot.start if self._pitching_shot else self._shot_start
        return min(start, self._replays.complete_until)

    def process_frame(self, frame: Frame) -> list[Event]:
        events, position = [], frame.position
        if self._last_frame and position <= self._last_frame.position:
            return []
        if self._last_frame and position - self._last_frame.position > MAX_FRAME_GAP_S:
            events = self.flush()
        if self._last_frame is None:
            self._shot_start, self._shot_entry = position, None
        else:
            self._differences.append((position, get_frame_difference(self._last_frame, frame)))
        self._last_frame = frame
        recent = self._recent_frames
        if not recent or position - recent[-1].position >= BOUNDARY_INTERVAL_S:
            self._recent_frames = [*recent[-2:], frame]
            self._sample_frame(frame)
            events += self._process_deltas(self._cuts.process_frame(frame))
        if self._transitions.complete_until > self._shot_start + SHOT_PART_S + 2:
            events += self._end_shot(self._shot_start + SHOT_PART_S, None)
        return events

    def flush(self) -> list[Event]:
        """Return the pending events at the end of the video or at a gap."""
        if self._last_frame is None:
            return []
        events = self._process_deltas(self._cuts.flush())
        events += self._process_boundaries(self._transitions.flush())
        events += self._end_shot(self._last_frame.position, None) + self._end_pitching_shot()
        self._last_frame, self._recent_frames, self._samples, self._differences = None, [], [], []
        return events + to_replay_events(self._replays.flush())

    def _sample_frame(self, frame: Frame) -> None:
        if frame.position - self._last_sample_position >= SAMPLE_INTERVAL_S - 1e-3:
            self._last_sample_position = frame.position
            is_smooth = len(self._recent_frames) == 3 and has_smooth_motion(*self._recent_frames)
            self._samples.append(self.classifier.classify_frame(frame, is_smooth))

    def _process_deltas(self, deltas: Iterable[FrameDelta]) -> list[Event]:
        events = []
        for delta in deltas:
            events += self._process_boundaries(self._transitions.process_delta(delta))
        return events

    def _process_boundaries(self, boundaries: list[Boundary]) -> list[Event]:
        events = []
        for boundary in boundaries:
            events += self._end_shot(boundary.start, boundary) + self._end_pitching_shot()
            events.append(Event("cut", boundary.start, boundary.end))
        return events

    def _end_shot(self, end: float, exit: Boundary | None) -> list[Event]:
        start, entry = self._shot_start, self._shot_entry
        self._shot_start, self._shot_entry = exit.end if exit else end, exit
        samples = [sample for sample in self._samples if start <= sample.frame.position < end]
        differences = [pair for pair in self._differences if start < pair[0] < end]
        self._samples = [sample for sample in self._samples if sample.frame.position >= end]
        self._differences = [pair for pair in self._differences if pair[0] >= end]
        if not samples and not (exit and exit.logo):
            return []
        samples = self._ignore_covered_overlay(samples, is_new_shot=entry is not None)
        shot = Shot(start, end, get_majority_labels(samples), False, entry, exit)
        parts = _split_shot(shot, samples, self._detect_slow_motion(shot, differences))
        if samples:
            self.classifier.overlay.add_view(samples[len(samples) // 2].frame)
        events = to_replay_events(s for part in parts for s in self._replays.process_shot(part))
        if "pitching" in shot.labels:
            pitching_start = self._pitching_shot.start if self._pitching_shot else start
            self._pitching_shot = Span(pitching_start, end)
            if end - pitching_start < MAX_PITCHING_SHOT_S:
                return events
        return events + self._end_pitching_shot()

    def _ignore_covered_overlay(
        self, samples: list[LabelledFrame], is_new_shot: bool
    ) -> list[LabelledFrame]:
        """Remove the label `overlay_absent` where another graphic has replaced the overlay.

        A replay starts with a new shot. If the overlay disappears within a shot, that shot is still
        live, and so are the next ones for as long as the graphic stays.
        """
        covered, overlay = self._covered_frame, self.classifier.overlay
        if is_new_shot and not (
            covered and samples and overlay.shows_same_graphic(covered, samples[0].frame)
        ):
            self._live_sample_count = 0
        result = []
        for sample in samples:
            is_absent = "overlay_absent" in sample.labels
            if self._live_sample_count < MIN_LIVE_SAMPLES and overlay.is_learnt and not is_absent:
                # The overlay may have been learnt after the sample was labelled.
                self._live_sample_count += not overlay.is_absent(sample.frame)
            is_covered = is_absent and self._live_sample_count >= MIN_LIVE_SAMPLES
            self._covered_frame = sample.frame if is_covered else None
            labels = sample.labels - {"overlay_absent"} if is_covered else sample.labels
            result.append(LabelledFrame(sample.frame, labels))
        return result

    def _end_pitching_shot(self) -> list[Event]:
        span, self._pitching_shot = self._pitching_shot, None
        return [Event("pitching_shot", span.start, span.end)] if span else []

    def _detect_slow_motion(self, shot: Shot, differences: list[tuple[float, float]]) -> Flags:
        """Return a slow-motion flag for each second of `shot` that has a measurable cadence."""
        window_count = max(round(shot.end - shot.start), 1)
        edges = [len(differences) * index // window_count for index in range(window_count + 1)]
        flags: Flags = []
        deferred: list[Cadence] = []
        measured_until = shot.start
        for first, last in pairwise(edges):
            if last - first <= 3:
                continue
            positions, values = zip(*differences[first:last], strict=True)
            if cadence := measure_cadence(values[1:], positions[-1] - positions[0]):
                is_slow = self._baseline.is_slow_motion(cadence, "on_field" in shot.labels)
                flags.append((positions[0] if is_slow else measured_until, is_slow))
                if cadence.has_repeats:  # deferred, or a replay would become its own baseline
                    deferred.append(cadence)
                else:
                    self._baseline.add_cadence(cadence)
                measured_until = positions[-1]
        for cadence in deferred:
            self._baseline.add_cadence(cadence)
        return flags


def _split_shot(shot: Shot, samples: list[LabelledFrame], slow_flags: Flags) -> list[Shot]:
    """Split where the cadence or the overlay changes: a replay needs no visible transition."""
    overlay_flags = [(s.frame.position, "overlay_absent" in s.labels) for s in samples]
    # A run of one second is ignored unless it is the whole shot.
    speed_runs = _find_run_starts(slow_flags, min_length=1 if shot.end - shot.start < 1.5 else 2)
    speed_changes = [position for position, _ in speed_runs[1:]]
    overlay_changes = [position for position, _ in _find_run_starts(overlay_flags, 3)[1:]]
    changes = sorted({*speed_changes, *overlay_changes})
    return [
        Shot(
            start,
            end,
            get_majority_labels([s for s in samples if start <= s.frame.position < end]),
            is_slow_motion=bool(speed_runs) and speed_runs[bisect(speed_changes, start)][1],
            entry=shot.entry if start == shot.start else None,
            exit=shot.exit if end == shot.end else None,
        )
        for start, end in pairwise([shot.start, *changes, shot.end])
    ]


def _find_run_starts(flags: Flags, min_length: int) -> Flags:
    """Return the first flag of each run of equal values, ignoring runs under `min_length`."""
    runs = [list(run) for _, run in groupby(flags, key=itemgetter(1))]
    starts = [run[0] for run in runs if len(run) >= min_length]
    return [next(run) for _, run in groupby(starts, key=itemgetter(1))]
