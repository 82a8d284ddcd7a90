"""Finds the replays after one highlight from its transitions and a keyframe every few seconds."""

from dataclasses import dataclass
from itertools import pairwise

from edgehl.models.loader import Model
from edgehl.records import Event, Span
from edgehl.video.boundary_search import (
    EPSILON_S,
    FrameSource,
    Search,
    bisect_keyframes,
    is_in_shot,
)
from edgehl.video.cuts import is_shot_change
from edgehl.video.frames import Frame, is_similar
from edgehl.video.replays import MAX_REPLAY_S, ReplayDetector, Shot, to_replay_events
from edgehl.video.slow_motion import (
    MIN_FRAME_DIFFERENCE,
    Cadence,
    CadenceBaseline,
    get_frame_difference,
    measure_cadence,
)
from edgehl.video.transition_search import TransitionSearch
from edgehl.video.transitions import Boundary
from edgehl.video.view_classifier import LabelledFrame, ViewClassifier, get_majority_labels

MAX_SAMPLE_INTERVAL_S = 6.0  # a shorter replay is found only by its transitions
MIN_SAMPLE_INTERVAL_S = 3.0  # a cached frame this much later replaces a new sample
MAX_MOTION_TESTS = 3  # that find no slow motion, in one search
# Tried in order. Three frames suffice for normal motion. The second duration exceeds any slow
# motion's repeat period, and the third contains three such periods.
DECODE_DURATIONS_S = (0.09, 0.17, 0.62)


@dataclass
class SampleRun:
    """Consecutive samples that appear to belong to one shot."""

    samples: list[LabelledFrame]
    is_slow_motion: bool
    entry: Boundary | None = None  # if it has been decoded
    exit: Boundary | None = None

    @property
    def shot(self) -> Shot:
        start = self.entry.end if self.entry else self.samples[0].frame.position
        end = self.exit.start if self.exit else self.samples[-1].frame.position
        labels = get_majority_labels(self.samples)
        return Shot(start, end, labels, self.is_slow_motion, self.entry, self.exit)

    def is_continued_by(self, sample: LabelledFrame, is_slow_motion: bool) -> bool:
        last = self.samples[-1]
        return (
            "overlay_absent" not in last.labels ^ sample.labels
            and is_slow_motion == self.is_slow_motion
            and is_similar(last.frame, sample.frame)
        )


def _create_empty_run(entry: Boundary | None, exit: Boundary) -> SampleRun:
    """Return a run without samples, through which the detector still sees `exit`."""
    return SampleRun([], False, entry or Boundary(exit.start, exit.start), exit)


class ReplaySearch:
    def __init__(
        self, source: FrameSource, bands: FrameSource, classifier: ViewClassifier, wipe_model: Model
    ) -> None:
        self._source, self._bands = source, bands
        self._wipe_model = wipe_model
        self._classifier = classifier
        self._baseline = CadenceBaseline()
        self._live_positions: list[float] = []
        self._motion_tests_left = 0
        self._max_logo_count = 0  # in one search; 1 if the channel ends its replays with a cut

    def reset_baseline(self, live_positions: list[float]) -> None:
        """Discard the cadence baseline. If needed, it is measured again at `live_positions`."""
        self._baseline, self._live_positions = CadenceBaseline(), live_positions

    def find_replays(self, start_range: Span) -> Search[list[Event]]:
        """Return the replays that start in `start_range`, and the cuts that were located."""
        expects_pairs = self._max_logo_count != 1
        search = TransitionSearch(self._bands, self._wipe_model, start_range, expects_pairs)
        cuts = yield from search.find_boundaries()
        runs: list[SampleRun] = []
        # A channel that marks its replays with logos needs no other test.
        logo_count = sum(cut.logo is not None for cut in cuts)
        self._max_logo_count = max(self._max_logo_count, logo_count)
        self._motion_tests_left = 0 if logo_count else MAX_MOTION_TESTS
        repeats, passed_count = self._source.read_sizes(start_range).predict_repeats(), 0
        for entry, exit in pairwise([None, *cuts, None]):
            passed_count += bool(entry and entry.logo)
            is_after_logo = passed_count % 2 == 1
            if is_after_logo or logo_count < 2:
                is_enclosed = is_after_logo and passed_count < logo_count
                runs += yield from self._sample_runs(entry, exit, start_range, repeats, is_enclosed)
            elif exit:
                runs.append(_create_empty_run(entry, exit))
        detector = ReplayDetector()
        spans = [span for run in runs for span in detector.process_shot(run.shot)]
        replays = [
            replay
            for span in spans + detector.flush()
            if (replay := self._refine_replay(span, runs, cuts))
        ]
        return to_replay_events(replays) + [Event("cut", cut.start, cut.end) for cut in cuts]

    def _refine_replay(
        self, span: Span, runs: list[SampleRun], cuts: list[Boundary]
    ) -> Span | None:
        """Move each end of `span` that is not at a transition to its cut, and append to `cuts`."""
        start, end = span.start, span.end
        for before, after in pairwise(runs):
            is_entry, is_exit = after.shot.start == span.start, before.shot.end == span.end
            if (is_entry or is_exit) and not (before.exit or after.entry):
                early, late = self._bisect_runs(before, after)
                if is_entry and not (after.is_slow_motion or is_shot_change(early, late)):
                    return None  # another graphic replaced the overlay, within a live shot
                interval = Span(early.position, late.position)
                cut = self._source.read_sizes(interval).locate_cut(interval)
                cuts.append(Boundary(cut.start, cut.end))
                start, end = (cut.end, end) if is_entry else (start, cut.start)
        return Span(start, end)

    def _sample_runs(
        self,
        entry: Boundary | None,
        exit: Boundary | None,
        start_range: Span,
        repeats: list[Span],
        is_enclosed: bool,
    ) -> Search[list[SampleRun]]:
        """Sample between two transitions. Without `exit`, follow a replay beyond `start_range`.

        If `is_enclosed` by logo wipes, one sample of the field suffices.
        """
        runs: list[SampleRun] = []
        start = entry.end if entry else start_range.start
        position = start - MIN_SAMPLE_INTERVAL_S
        end = exit.start if exit else start_range.end + MAX_REPLAY_S
        skipped_position = None
        while position + MIN_SAMPLE_INTERVAL_S < end:
            is_in_replay = bool(runs) and runs[-1].shot.is_replay()
            is_past_range = position + MIN_SAMPLE_INTERVAL_S > start_range.end
            if is_past_range and (runs or skipped_position) and not (exit or is_in_replay):
                break
            is_testable = self._motion_tests_left > 0 and not is_in_replay and position >= start
            position = self._select_position(position, end, repeats if is_testable else [])
            yield position
            # The cadence adds nothing to a replay that other cues have identified.
            is_slow_run = bool(runs) and runs[-1].is_slow_motion
            may_repeat = self._motion_tests_left > 0 and any(
                span.start <= position < span.end for span in repeats
            )
            # A transition is a cue for the adjacent shot, except a logo for the shot before it.
            is_adjacent = (entry and len(runs) <= 1) or (exit and not exit.logo)
            has_other_cue = is_adjacent or is_enclosed or is_in_replay or may_repeat
            if not (has_other_cue or self._may_lack_overlay(position, is_first=not runs)):
                skipped_position = position
                continue
            if is_slow_run or (may_repeat and not (is_in_replay or is_enclosed)):
                frame, is_slow = self._measure_motion(position)
                self._motion_tests_left -= not is_slow
            else:
                frame, is_slow = self._source.read_keyframe(position), False
            if frame is None or (entry and frame.position < start):
                continue
            sample = self._classifier.classify_frame(frame)
            # The search for a replay's start needs the sample before it.
            is_candidate = is_slow or "overlay_absent" in sample.labels
            if is_candidate and skipped_position is not None:
                skipped = self._source.read_keyframe(skipped_position) or frame
                self._add_sample(runs, self._classifier.classify_frame(skipped), False)
            skipped_position = None
            self._add_sample(runs, sample, is_slow)
            if is_enclosed and "on_field" in sample.labels:
                break
        if runs:
            runs[0].entry, runs[-1].exit = entry, exit
        elif exit:
            runs.append(_create_empty_run(entry, exit))
        return runs

    def _add_sample(self, runs: list[SampleRun], sample: LabelledFrame, is_slow: bool) -> None:
        if runs and runs[-1].is_continued_by(sample, is_slow):
            runs[-1].samples.append(sample)
        else:
            self._classifier.overlay.add_view(sample.frame)
            runs.append(SampleRun([sample], is_slow))

    def _may_lack_overlay(self, position: float, is_first: bool) -> bool:
        """Return False if a sample is unnecessary. The top band is cheaper than a sample."""
        overlay = self._classifier.overlay
        if overlay.is_in_band:
            band = self._bands.read_keyframe(position)
            return band is not None and overlay.is_absent(band)
        return is_first or not overlay.is_missing  # one sample keeps it learning

    def _select_position(self, previous: float, end: float, repeats: list[Span]) -> float:
        """Prefer the last predicted window of repeated frames, and then a cached frame."""
        latest = min(previous + MAX_SAMPLE_INTERVAL_S, end - 2 * EPSILON_S)
        windows = [span for span in repeats if previous < span.start and span.end <= latest]
        if windows:
            return float(windows[-1].end) - 2 * EPSILON_S
        source = self._bands if self._classifier.overlay.is_in_band else self._source
        cached = (frame.position for frame in source.get_cached_frames())
        earliest = previous + MIN_SAMPLE_INTERVAL_S
        return max((p for p in cached if earliest <= p <= latest), default=max(latest, earliest))

    def _bisect_runs(self, before: SampleRun, after: SampleRun) -> tuple[Frame, Frame]:
        last, first = before.samples[-1], after.samples[0]

        def is_inside(frame: Frame) -> bool:
            if not is_similar(last.frame, first.frame):
                return is_in_shot(first.frame, last.frame, frame)
            if "overlay_absent" in last.labels ^ first.labels:
                is_absent = self._classifier.overlay.is_absent(frame)
                return is_absent == ("overlay_absent" in first.labels)
            return self._measure_motion(frame.position)[1] == after.is_slow_motion

        return bisect_keyframes(self._source, first.frame, last.frame, is_inside)

    def _measure_motion(self, position: float) -> tuple[Frame | None, bool]:
        """Return the frame at `position`, and whether it is slow motion by repeated frames."""
        frames, cadence = self._read_cadence(position)
        if not frames:
            return None, False
        if cadence and cadence.has_repeats:
            while self._live_positions and not self._baseline.rates_hz:
                if live_cadence := self._read_cadence(self._live_positions.pop())[1]:
                    self._baseline.add_cadence(live_cadence)
            is_on_field = "on_field" in self._classifier.classify_frame(frames[0]).labels
            return frames[0], self._baseline.is_slow_motion(cadence, is_on_field)
        if cadence:
            self._baseline.add_cadence(cadence)
        return frames[0], False

    def _read_cadence(self, position: float) -> tuple[list[Frame], Cadence | None]:
        """Decode the shortest frame sequence at `position` that determines the cadence."""
        for duration_s in DECODE_DURATIONS_S:
            frames = self._source.read_frames(position, duration_s)
            differences = [get_frame_difference(a, b) for a, b in pairwise(frames)]
            is_retry = duration_s > DECODE_DURATIONS_S[0]
            if not differences or (is_retry and max(differences) < MIN_FRAME_DIFFERENCE):
                return frames, None
            cadence = measure_cadence(differences, frames[-1].position - frames[0].position)
            if cadence and not cadence.has_repeats:
                break
        return frames, cadence
