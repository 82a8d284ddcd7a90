"""Step scores to highlights, by the rugby paper's sliding decision window.

A step's activation is the probability that it is exciting and that sport is on. A highlight opens
when the window's mean activation reaches the profile's share, and closes after a period below half
of it. Its onset and offset come from the window's centroid, so that no single step decides them.
Margins are added on both sides, and each boundary moves to a pause in the speech. A final highlight
is never revised. Positions are step indices.
"""

from collections import deque
from dataclasses import dataclass
from itertools import count, islice
from typing import Literal

from edgehl.highlights.candidates import CandidateDetector
from edgehl.records import (
    EXCITEMENT_STEP_S,
    STEPS_PER_S,
    DetectionResults,
    Highlight,
    Profile,
    StepScores,
    to_probability,
    to_steps,
)

DECISION_STEPS = to_steps(EXCITEMENT_STEP_S)
SMOOTHING_STEPS = to_steps(1.5)  # the curve is the mean of this many steps on either side
SPORT_EXPONENT = 0.25  # in the curve, where doubt about a quiet sport should barely change the rank
SENSITIVITY_RANGE_LOGIT = 6.0
CROWD_LOGIT_PER_DB = 0.1  # for each unit by which a profile's `crowd` differs from 1
MIN_CROWD_CUE_DB = 4.0
HOLD_RATIO = 0.5  # of the share, to keep a highlight open
TYPICAL_TOTAL_EXCITEMENT = to_steps(4)  # the total of a highlight whose score is the curve's peak
LATER_PEAK_MARGIN = 0.1  # the event is at the first climax, not in the celebration that follows
MERGE_STEPS = to_steps(4)  # excitement that resumes within this extends the same highlight
PAUSE_SEARCH_STEPS = to_steps(1.6)  # a margin may grow by this, or shrink by half of it
PAUSE_COST_PER_STEP = 0.04  # of moving a boundary, in speech probability
MIN_LENGTH_STEPS, MAX_LENGTH_STEPS = to_steps(10), to_steps(50)
HISTORY_STEPS = to_steps(45)  # more than a profile's maximum window plus build-up


@dataclass
class _OpenHighlight:
    number: int
    start: int
    peak: int
    offset: int | None = None  # of the excitement; None while the window is at the share
    peak_excitement: float = 0.0
    excitement_at_peak: float = -1.0  # may be below `peak_excitement` by LATER_PEAK_MARGIN
    total_excitement: float = 0.0
    has_whistle: bool = False
    has_crowd: bool = False
    is_announced: bool = False

    def to_record(self, end: int, state: Literal["provisional", "final"]) -> Highlight:
        # The odds of the curve's peak grow with the square root of the excitement's duration.
        weight = self.peak_excitement * (self.total_excitement / TYPICAL_TOTAL_EXCITEMENT) ** 0.5
        score = round(weight / (weight + 1 - self.peak_excitement + 1e-9), 3)
        cues = ("excited_speech", *["whistle"] * self.has_whistle, *["crowd"] * self.has_crowd)
        start_s, peak_s = self.start / STEPS_PER_S, self.peak / STEPS_PER_S
        return Highlight(self.number, start_s, peak_s, end / STEPS_PER_S, score, cues, state)


class HighlightDetector:
    def __init__(self, profile: Profile, sensitivity: float) -> None:
        self._position = 0
        self._steps: deque[StepScores] = deque(maxlen=HISTORY_STEPS)
        self._totals = deque([0.0], maxlen=HISTORY_STEPS)  # cumulative activation
        self._excitements: deque[float] = deque(maxlen=2 * SMOOTHING_STEPS)
        self._current: _OpenHighlight | None = None
        self._numbers = count(1)
        self._candidates = CandidateDetector(self._numbers)
        self._min_start = 0
        self.update_settings(profile, sensitivity)

    def update_settings(self, profile: Profile, sensitivity: float) -> None:
        self._profile, self._window_steps = profile, to_steps(profile.window_s)
        self._bias = (sensitivity - 0.5) * SENSITIVITY_RANGE_LOGIT

    def process(self, steps: list[StepScores]) -> DetectionResults:
        curve: list[float] = []
        highlights: list[Highlight] = []
        candidates: list[Highlight] = []
        for step in steps:
            self._add_step(step)
            if self._position % DECISION_STEPS == 0:
                excitement = sum(self._excitements) / len(self._excitements)
                highlights += self._update_highlight(excitement)
                if (centre := self._position - SMOOTHING_STEPS) >= 0:
                    curve.append(round(excitement, 4))
                    if self._current or self._is_break(centre):
                        self._candidates.exclude_until(self._position)
                    candidates += self._candidates.process(centre, excitement, self._profile)
        return DetectionResults(tuple(curve), (), tuple(highlights), tuple(candidates))

    def is_idle_for(self, step_count: int) -> bool:
        """Whether none is open, or could open in `step_count` excited steps with one whistle."""
        retained = self._sum_activations(max(self._window_steps - step_count, 0))
        max_activation = retained + step_count + to_steps(self._profile.whistle_s)
        return self._current is None and max_activation < self._window_steps * self._profile.share

    def flush_results(self) -> DetectionResults:
        """Emit the end of the curve, the open highlight and the pending candidate."""
        values, offset = list(self._excitements), self._position - len(self._excitements)
        next_decision = (self._position // DECISION_STEPS + 1) * DECISION_STEPS
        centres = range(max(next_decision - SMOOTHING_STEPS, 0), self._position, DECISION_STEPS)
        windows = (values[max(centre - SMOOTHING_STEPS - offset, 0) :] for centre in centres)
        curve = tuple(round(sum(window) / len(window), 4) for window in windows)
        highlights = []
        if self._current and not self._current.is_announced:
            highlights += self._update_highlight(sum(values) / len(values))
        if self._current:
            highlights.append(self._close_highlight(self._current))
        candidates = self._candidates.flush_candidate(self._position, self._profile)
        return DetectionResults(curve, (), tuple(highlights), tuple(candidates))

    def _add_step(self, step: StepScores) -> None:
        crowd_logit = (self._profile.crowd - 1) * CROWD_LOGIT_PER_DB * max(step.crowd_delta_db, 0)
        logit = step.excitement_logit + crowd_logit
        activation = to_probability(logit + self._bias)
        if step.whistle_onset:
            activation += self._profile.whistle_s * STEPS_PER_S
        self._position += 1
        self._steps.append(step)
        self._totals.append(self._totals[-1] + activation * step.sport_probability)
        self._excitements.append(to_probability(logit) * step.sport_probability**SPORT_EXPONENT)
        if self._compute_ratio() >= 1:
            self._current = self._current or self._open_highlight()
            self._current.offset = None
        elif self._current and self._current.offset is None:
            age = 2 * self._compute_mean_age() - self._count_window_steps()
            self._current.offset = self._position - max(round(age), 0)

    def _count_window_steps(self) -> int:
        return min(self._window_steps, self._position - self._min_start)

    def _sum_activations(self, step_count: int) -> float:
        return self._totals[-1] - self._totals[-min(step_count + 1, len(self._totals))]

    def _compute_ratio(self) -> float:
        """The window's activation, relative to the profile's share."""
        total = self._sum_activations(self._count_window_steps())
        return total / (self._window_steps * self._profile.share)

    def _compute_mean_age(self) -> float:
        """The age in steps of the centroid of the window's activation."""
        step_count = self._count_window_steps()
        sums = [self._sum_activations(age + 1) for age in range(step_count)]
        return step_count - sum(sums) / (sums[-1] + 1e-9) + 0.5

    def _update_highlight(self, excitement: float) -> list[Highlight]:
        if (current := self._current) is None:
            return []
        position, ratio = self._position, self._compute_ratio()
        is_new = not current.is_announced
        new_count = self._count_window_steps() if is_new else DECISION_STEPS
        for step in islice(reversed(self._steps), new_count * (is_new or ratio >= 1)):
            current.has_whistle |= step.whistle_onset
            current.has_crowd |= step.crowd_delta_db * self._profile.crowd > MIN_CROWD_CUE_DB
        # The sensitivity does not enter the score.
        current.total_excitement += sum(islice(reversed(self._excitements), new_count))
        if excitement > current.peak_excitement:
            current.peak_excitement = excitement
            centre = max(position - SMOOTHING_STEPS, current.start)
            is_same_rise = centre - current.peak <= SMOOTHING_STEPS
            if is_same_rise or excitement > current.excitement_at_peak + LATER_PEAK_MARGIN:
                current.peak, current.excitement_at_peak = centre, excitement
        aftermath_steps = to_steps(self._profile.aftermath_s)
        if is_new:
            current.is_announced = True
            end = min(position + aftermath_steps, current.start + MAX_LENGTH_STEPS)
            return [current.to_record(end, "provisional")]
        timeout_steps = max(MERGE_STEPS, aftermath_steps + PAUSE_SEARCH_STEPS)
        offset = current.offset or position
        deadline = max(offset + timeout_steps, current.start + MIN_LENGTH_STEPS)
        has_ended = position >= deadline and ratio < HOLD_RATIO
        is_full = position - current.start >= MAX_LENGTH_STEPS
        return [self._close_highlight(current)] if has_ended or is_full else []

    def _open_highlight(self) -> _OpenHighlight:
        age = min(round(2 * self._compute_mean_age()), self._count_window_steps())
        onset = self._position - age
        target = onset - to_steps(self._profile.build_up_s)
        earliest = max(target - PAUSE_SEARCH_STEPS, self._min_start)
        # The build-up must not extend into an advert.
        breaks = [index for index in range(earliest, onset) if self._is_break(index)]
        earliest = breaks[-1] + 1 if breaks else earliest
        target = max(target, earliest)
        start = self._find_pause(target, earliest, min(target + PAUSE_SEARCH_STEPS // 2, onset))
        return _OpenHighlight(next(self._numbers), start, onset)

    def _close_highlight(self, current: _OpenHighlight) -> Highlight:
        offset = max(current.offset or self._position, current.peak)
        latest = next(filter(self._is_break, range(offset, self._position)), self._position)
        target = max(offset + to_steps(self._profile.aftermath_s), current.start + MIN_LENGTH_STEPS)
        target, latest = min(target, latest), min(target + PAUSE_SEARCH_STEPS, latest)
        end = self._find_pause(target, max(target - PAUSE_SEARCH_STEPS // 2, offset), latest)
        self._current, self._min_start = None, end
        return current.to_record(end, "final")

    def _get_step(self, index: int) -> StepScores:
        return self._steps[min(max(index - self._position, -len(self._steps)), -1)]

    def _is_break(self, index: int) -> bool:
        return self._get_step(index).sport_probability < 0.2

    def _find_pause(self, target: int, earliest: int, latest: int) -> int:
        """The boundary from `earliest` to `latest` with the least speech, near `target`."""

        def compute_cost(boundary: int) -> float:
            speech = sum(self._get_step(boundary + i).speech_probability for i in (-1, 0, 1)) / 3
            return speech + PAUSE_COST_PER_STEP * abs(boundary - target)

        return min(range(earliest, latest + 1), key=compute_cost, default=target)
