"""The pipeline of one recording, from demux events to stored results.

    demux events -+-> writer --+
                  +-> audio ---+-> video -> database
                        +---------------------^

Stages communicate only by submitting jobs to each other, so each owns its state on one thread.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

from edgehl.config.genres import classify_programme
from edgehl.config.settings import DetectionSettings, VideoSettings
from edgehl.guide_event import GuideEvent
from edgehl.ingest.events import AudioBlock, DemuxEvent, Programme, RecordingEnded, SegmentReady
from edgehl.models.loader import load_model
from edgehl.pipeline.audio_stage import AudioStage
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.pipeline.scheduling import Scheduler
from edgehl.records import SAMPLE_RATE_HZ, DetectionResults, GopReader, Highlight
from edgehl.video.model_spec import PITCHING_MODEL

if TYPE_CHECKING:
    from edgehl.pipeline.video_stage import VideoStage

CHECKPOINT_INTERVAL_S = 300.0  # each checkpoint of the audio state is a synced write

AudioState = dict[str, Any]


class RecordingSink(Protocol):
    """Stores one recording. `write_segment` runs on the writer thread, and the other methods on
    the database thread."""

    @property
    def gop_reader(self) -> GopReader:
        """Reads back the video of the segments written so far."""

    def write_segment(self, event: SegmentReady) -> None: ...

    def set_programme(self, programme: Programme) -> None: ...

    def write_results(self, results: DetectionResults) -> None: ...

    def save_audio_state(self, state: AudioState | None) -> None:
        """Keep `state` for a restart on the same channel. None discards the saved state."""

    def close(self, duration: float) -> None: ...


def validate_video_models(video: VideoSettings, detection: DetectionSettings) -> None:
    """Raise EdgehlError for an invalid video model, whatever the profile: clients can change it."""
    if video.mode != "off":
        load_model(PITCHING_MODEL, detection.backend, detection.models)


class RecordingPipeline:
    """Call the methods from one thread, with a `Programme` first and a `RecordingEnded` last."""

    def __init__(
        self,
        detection: DetectionSettings,
        video: VideoSettings,
        sink: RecordingSink,
        scheduler: Scheduler,
        cpu_budget: CpuBudget | None = None,
        audio_state: AudioState | None = None,
        guide_event: GuideEvent | None = None,
    ) -> None:
        detection, is_sport_expected = _resolve_profile(detection, guide_event)
        self._sink, self._scheduler = sink, scheduler
        self._video_settings, self._cpu_budget = video, cpu_budget
        self._video = _VideoJobs(detection, sink, scheduler)
        self._audio = _AudioJobs(
            detection, is_sport_expected, audio_state, self._video, sink, scheduler
        )
        self._is_video_enabled = video.mode != "off"
        self._has_video = False
        self._follows_dropped_segment = False

    def process_event(self, event: DemuxEvent, is_shutdown: bool = False) -> None:
        """With `is_shutdown`, `RecordingEnded` saves the audio state and decodes no video."""
        submit = self._scheduler.submit_job
        match event:
            case AudioBlock():
                job = partial(self._audio.process_block, event, self._has_video)
                self._scheduler.try_submit("audio", job, len(event.samples) / SAMPLE_RATE_HZ)
            case SegmentReady():
                self._submit_segment(event)
            case Programme():
                submit("database", partial(self._sink.set_programme, event))
                if event.video and self._is_video_enabled and not self._has_video:
                    self._has_video = True
                    start = partial(
                        self._video.start, self._video_settings, self._cpu_budget, event
                    )
                    submit("video", start)
            case RecordingEnded(duration):
                submit(
                    "audio",
                    partial(self._audio.finish_analysis, duration, is_shutdown, self._has_video),
                )
                close_input = partial(self._video.close_input, duration, is_shutdown)
                submit("writer", partial(submit, "video", close_input))
                submit("audio", partial(submit, "video", close_input))

    def update_settings(self, detection: DetectionSettings, guide_event: GuideEvent | None) -> None:
        """Apply a new profile and sensitivity. `guide_event` resolves the profile `auto`."""
        detection, is_sport_expected = _resolve_profile(detection, guide_event)
        self._scheduler.submit_job(
            "audio", partial(self._audio.update_settings, detection, is_sport_expected)
        )
        self._scheduler.submit_job("video", partial(self._video.update_settings, detection))

    def get_video_counters(self) -> dict[str, int | str]:
        """Return a snapshot, empty without video. May be called from any thread."""
        return self._video.counters

    def get_time_since_sport_s(self) -> float | None:
        """Return the analysed seconds since the last sport, or None if none has been clear."""
        return self._audio.time_since_sport_s

    def _submit_segment(self, event: SegmentReady) -> None:
        if self._follows_dropped_segment:
            event = replace(event, segment=replace(event.segment, discontinuity=True))
        job = partial(self._write_segment, event, self._has_video)
        size = sum(map(len, event.parts))
        self._follows_dropped_segment = not self._scheduler.try_submit("writer", job, size)

    def _write_segment(self, event: SegmentReady, has_video: bool) -> None:
        self._sink.write_segment(event)
        if has_video:
            self._scheduler.submit_job("video", partial(self._video.set_written, event.segment.end))


def _resolve_profile(
    detection: DetectionSettings, guide_event: GuideEvent | None
) -> tuple[DetectionSettings, bool]:
    """Return `detection` without `auto`, and False only if the guide then rules out sport."""
    programme_class = classify_programme(guide_event, detection)
    is_sport_expected = detection.profile != "auto" or programme_class.is_sport is not False
    return replace(detection, profile=programme_class.profile), is_sport_expected


def _submit_results(scheduler: Scheduler, sink: RecordingSink, results: DetectionResults) -> None:
    if results.excitement or results.events or results.highlights:
        scheduler.submit_job("database", partial(sink.write_results, results))


class _VideoJobs:
    """The state and jobs of the video thread, which also closes the recording."""

    def __init__(
        self, detection: DetectionSettings, sink: RecordingSink, scheduler: Scheduler
    ) -> None:
        self._detection, self._sink, self._scheduler = detection, sink, scheduler
        self._stage: VideoStage | None = None
        self._written_s = self._analysed_s = self._position = 0.0
        self._open_input_count = 2  # the writer and audio stages
        self.counters: dict[str, int | str] = {}  # replaced, never mutated

    def start(self, video: VideoSettings, budget: CpuBudget | None, programme: Programme) -> None:
        from edgehl.pipeline.video_stage import VideoStage  # not loaded with video off

        if programme.gop_reader:  # it reads the input file, so it need not wait for the writer
            self._written_s = math.inf
        gop_reader = programme.gop_reader or self._sink.gop_reader
        self._stage = VideoStage(video, self._detection, gop_reader, budget)

    def update_settings(self, detection: DetectionSettings) -> None:
        self._detection = detection
        if self._stage:
            self._stage.update_settings(detection)

    def add_highlights(self, highlights: tuple[Highlight, ...]) -> None:
        if self._stage is None:  # it failed to start, so the audio stage's result stands
            _submit_results(self._scheduler, self._sink, DetectionResults(highlights=highlights))
            return
        for highlight in highlights:
            self._stage.add_highlight(highlight)

    def add_candidates(self, candidates: tuple[Highlight, ...]) -> None:
        if self._stage:
            self._stage.add_candidates(candidates)

    def set_written(self, position: float) -> None:
        self._written_s = max(self._written_s, position)
        self._advance_stage()

    def set_analysed(self, position: float) -> None:
        self._analysed_s = position
        self._advance_stage()

    def close_input(self, duration: float, is_shutdown: bool) -> None:
        self._open_input_count -= 1
        if self._open_input_count:
            return
        try:
            if self._stage:
                self._run_stage(self._stage, self._stage.finish_recording, duration, is_shutdown)
        finally:
            self._stage = None
            self._scheduler.submit_job("database", partial(self._sink.close, duration))

    def _advance_stage(self) -> None:
        position = min(self._written_s, self._analysed_s)
        if self._stage and position > self._position:
            self._position = position
            shed = self._scheduler.must_shed_video()
            self._run_stage(self._stage, self._stage.advance_to, position, shed)

    def _run_stage(
        self,
        stage: "VideoStage",
        method: Callable[[float, bool], DetectionResults],
        position: float,
        shed: bool,
    ) -> None:
        try:
            _submit_results(self._scheduler, self._sink, method(position, shed))
        except Exception:  # retry without decoding, or the bookmarks would stay provisional
            _submit_results(self._scheduler, self._sink, method(position, True))
            raise
        finally:
            self.counters = stage.get_counters()


class _AudioJobs:
    """The state and jobs of the audio thread."""

    def __init__(
        self,
        detection: DetectionSettings,
        is_sport_expected: bool,
        state: AudioState | None,
        video: _VideoJobs,
        sink: RecordingSink,
        scheduler: Scheduler,
    ) -> None:
        self._detection, self._initial_state = detection, state
        self._video, self._sink, self._scheduler = video, sink, scheduler
        self._is_sport_expected = is_sport_expected
        self._last_announced_number = -1
        self._suppressed_numbers: set[int] = set()
        self.time_since_sport_s: float | None = None
        self._next_checkpoint_s = CHECKPOINT_INTERVAL_S

    @cached_property
    def _stage(self) -> AudioStage:
        return AudioStage(self._detection, self._initial_state)

    def update_settings(self, detection: DetectionSettings, is_sport_expected: bool) -> None:
        self._is_sport_expected = is_sport_expected
        self._stage.update_settings(detection)

    def process_block(self, block: AudioBlock, has_video: bool) -> None:
        previous_position = self._stage.position
        self._emit_results(self._stage.process_audio(block), has_video)
        position = self._stage.position
        has_had_sport = self._stage.is_clearly_sport or self.time_since_sport_s is not None
        if self._stage.is_sport and has_had_sport:
            self.time_since_sport_s = 0.0
        elif self.time_since_sport_s is not None:
            self.time_since_sport_s += position - previous_position
        if has_video and position > previous_position:
            job = partial(self._video.set_analysed, position)
            self._scheduler.submit_job("video", job, position - previous_position)
        if position > self._next_checkpoint_s:
            self._next_checkpoint_s = position + CHECKPOINT_INTERVAL_S
            self._save_state(self._stage.get_state())

    def finish_analysis(self, duration: float, is_shutdown: bool, has_video: bool) -> None:
        self._save_state(self._stage.get_state() if is_shutdown else None)
        self._emit_results(self._stage.flush_results(duration), has_video)

    def _save_state(self, state: AudioState | None) -> None:
        self._scheduler.submit_job("database", partial(self._sink.save_audio_state, state))

    def _emit_results(self, results: DetectionResults, has_video: bool) -> None:
        """With video, announce each new highlight at once. The video stage emits its revisions."""
        latest = {h.number: h for h in results.highlights if h.number > self._last_announced_number}
        self._last_announced_number = max([self._last_announced_number, *latest])
        is_suppressed = not (self._is_sport_expected or self._stage.is_clearly_sport)
        if is_suppressed:
            self._suppressed_numbers.update(latest)
        highlights = tuple(
            h for h in results.highlights if h.number not in self._suppressed_numbers
        )
        announced = highlights
        if has_video:
            announced = tuple(
                replace(h, state="provisional")
                for h in highlights
                if latest.get(h.number) is h and h.state != "withdrawn"
            )
        _submit_results(self._scheduler, self._sink, replace(results, highlights=announced))
        if has_video and highlights:
            self._scheduler.submit_job("video", partial(self._video.add_highlights, highlights))
        if has_video and results.candidates and not is_suppressed:
            self._scheduler.submit_job(
                "video", partial(self._video.add_candidates, results.candidates)
            )
