"""Audio blocks to detection results. The results do not depend on the block size."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgehl.audio.event_detector import EventDetector
from edgehl.audio.fusion_model import AUDIO_MODEL, FusionModel
from edgehl.audio.model import AudioModel, ModelScores
from edgehl.config.profiles import load_profile
from edgehl.config.settings import DetectionSettings
from edgehl.dsp.frontend import STEP_SAMPLES
from edgehl.highlights.detector import HighlightDetector
from edgehl.ingest.events import AudioBlock
from edgehl.models.loader import load_model
from edgehl.records import SAMPLE_RATE_HZ, DetectionResults, StepScores

MAX_CONCEALED_SAMPLES = 3 * STEP_SAMPLES  # such a gap is filled with the previous audio, reversed
MIN_BATCH_STEPS = 30  # a smaller batch costs more CPU per second, so it may be deferred
MAX_BATCH_SAMPLES = 80 * STEP_SAMPLES  # bounds the working memory
FILE_AUDIO_BLOCK_S = 6.0  # 2 s more would save about 2% of the CPU time, and cost 1 MB


def create_audio_model(detection: DetectionSettings) -> AudioModel:
    return FusionModel(load_model(AUDIO_MODEL, detection.backend, detection.models))


class AudioStage:
    def __init__(self, detection: DetectionSettings, state: dict[str, Any] | None = None) -> None:
        """`state` is the result of `get_state()` in an earlier run on the same programme."""
        self._highlights = HighlightDetector(load_profile(detection.profile), detection.sensitivity)
        self._events = EventDetector()
        self._model = create_audio_model(detection)
        if state:
            self._model.set_state(state)
        self._sample_count = 0  # received, including gaps
        self._tail = np.empty(0, np.int16)  # the last samples since the last discontinuity
        self._pending = self._tail  # received, but not yet passed to the model
        self._gap_samples = 0  # missing after `_pending`, and not yet concealed or skipped

    @property
    def position(self) -> float:
        return (self._sample_count - len(self._pending)) / SAMPLE_RATE_HZ

    @property
    def is_sport(self) -> bool:
        """At the latest analysed step, as is `is_clearly_sport`."""
        return self._events.is_sport

    @property
    def is_clearly_sport(self) -> bool:
        return self._events.is_clearly_sport

    def process_audio(self, block: AudioBlock) -> DetectionResults:
        """`block.start` may be after the end of the previous block, which indicates a gap."""
        self._gap_samples += block.start - self._sample_count
        self._sample_count = block.start + len(block.samples)
        results = DetectionResults()
        if self._gap_samples > (MAX_CONCEALED_SAMPLES if len(self._tail) else 0):
            results = self._skip_gap()
        return results + self._add_samples(block.samples) if len(block.samples) else results

    def flush_results(self, duration: float = 0.0) -> DetectionResults:
        """Flush all results. The recording's `duration` in seconds may exceed its audio."""
        self._gap_samples += max(round(duration * SAMPLE_RATE_HZ) - self._sample_count, 0)
        return self._skip_gap() + self._highlights.flush_results()

    def update_settings(self, detection: DetectionSettings) -> None:
        """Apply the profile and sensitivity. A recording keeps its initial model."""
        self._highlights.update_settings(load_profile(detection.profile), detection.sensitivity)

    def get_state(self) -> dict[str, Any]:
        return self._model.get_state()

    def _add_samples(self, samples: NDArray[np.int16]) -> DetectionResults:
        if self._gap_samples:
            filler = self._tail if len(self._tail) else samples[:1]
            samples = np.concatenate([np.resize(filler[::-1], self._gap_samples), samples])
            self._gap_samples = 0
        tail = np.concatenate([self._tail, samples[-MAX_CONCEALED_SAMPLES:]])
        self._tail = tail[-MAX_CONCEALED_SAMPLES:]
        self._pending = np.concatenate([self._pending, samples])
        step_count = len(self._pending) // STEP_SAMPLES
        if step_count < MIN_BATCH_STEPS and self._highlights.is_idle_for(step_count):
            return DetectionResults()  # deferring this batch cannot delay a highlight
        return self._process_pending()

    def _process_pending(self) -> DetectionResults:
        end = len(self._pending) // STEP_SAMPLES * STEP_SAMPLES
        samples, self._pending = self._pending[:end], self._pending[end:].copy()
        results = DetectionResults()
        for start in range(0, end, MAX_BATCH_SAMPLES):
            batch = samples[start : start + MAX_BATCH_SAMPLES]
            results += self._process_scores(self._model.process(batch))
        return results

    def _skip_gap(self) -> DetectionResults:
        results = self._process_pending() + self._process_scores(self._model.flush())
        step_count, self._gap_samples = divmod(len(self._pending) + self._gap_samples, STEP_SAMPLES)
        self._tail = self._pending = self._tail[:0]
        results += DetectionResults(events=tuple(self._events.skip_steps(step_count)))
        return results + self._highlights.process([StepScores()] * step_count)

    def _process_scores(self, scores: ModelScores | None) -> DetectionResults:
        if scores is None:
            return DetectionResults()
        steps, events = self._events.process(scores)
        results = self._highlights.process(steps)
        return replace(results, events=tuple(events))
