"""Runs `RecordingPipeline` on the calling thread, with results in memory and no DVR."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgehl.config.settings import DetectionSettings, Settings, SourceSettings
from edgehl.errors import InputError
from edgehl.ingest.demuxer import InputDemuxer, iter_demux_events
from edgehl.ingest.events import (
    AudioBlock,
    DemuxEvent,
    DemuxOptions,
    Programme,
    RecordingEnded,
    SegmentReady,
)
from edgehl.ingest.sources.source import Source
from edgehl.ingest.ts.gop_reader import SegmentGopReader
from edgehl.pipeline.audio_stage import FILE_AUDIO_BLOCK_S
from edgehl.pipeline.recording import AudioState, RecordingPipeline
from edgehl.pipeline.scheduling import InlineScheduler
from edgehl.records import (
    EXCITEMENT_STEP_S,
    SAMPLE_RATE_HZ,
    DetectionResults,
    Event,
    Highlight,
    Segment,
    Span,
)

ProgressCallback = Callable[[float, float | None], None]  # position in s, completed fraction


@dataclass
class Analysis:
    """The results of an input. Consecutive recordings in it are analysed apart, and joined."""

    duration: float = 0.0
    highlights: list[Highlight] = field(default_factory=list)
    excitement: list[float] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    warning: str | None = None
    losses: dict[str, str] = field(default_factory=dict)  # as in `InputStatus`
    is_container: bool = False  # the input is a file that libav demuxes


class _AnalysisSink:
    """Appends one recording to `analysis`. Segments are read back from `input_path`."""

    def __init__(self, analysis: Analysis, input_path: Path | None, trace: bool) -> None:
        self._analysis, self._input_path, self._trace = analysis, input_path, trace
        self._offset_s = analysis.duration
        self._highlights: dict[int, Highlight] = {}
        self.gop_reader = SegmentGopReader(drop_cache=False)

    def write_segment(self, event: SegmentReady) -> None:
        if self._input_path:
            location = self._input_path, event.input_range
            self.gop_reader.add_segment(event, lambda: location)

    def set_programme(self, programme: Programme) -> None:
        self._analysis.is_container |= programme.gop_reader is not None

    def save_audio_state(self, state: AudioState | None) -> None:
        """An analysis is never resumed."""

    def write_results(self, results: DetectionResults) -> None:
        self._highlights |= {highlight.number: highlight for highlight in results.highlights}
        if self._trace:
            self._analysis.excitement += results.excitement
            self._analysis.events += (
                Event(event.kind, event.start + self._offset_s, event.end + self._offset_s)
                for event in results.events
            )

    def close(self, duration: float) -> None:
        analysis = self._analysis
        for highlight in sorted(self._highlights.values(), key=lambda highlight: highlight.start):
            if highlight.state == "final":
                shifted = _shift_highlight(highlight, self._offset_s)
                analysis.highlights.append(replace(shifted, number=len(analysis.highlights) + 1))
        analysis.duration += duration
        if self._trace:
            step_count = int(analysis.duration / EXCITEMENT_STEP_S) + 1
            analysis.excitement[step_count:] = [0.0] * (step_count - len(analysis.excitement))


def _shift_highlight(highlight: Highlight, offset_s: float) -> Highlight:
    return replace(
        highlight,
        start=highlight.start + offset_s,
        peak=highlight.peak + offset_s,
        end=highlight.end + offset_s,
        replays=tuple(Span(r.start + offset_s, r.end + offset_s) for r in highlight.replays),
    )


def analyze_events(
    events: Iterable[DemuxEvent],
    settings: Settings,
    trace: bool = False,
    input_path: Path | None = None,
) -> Analysis:
    """With `trace`, keep the curve and the events. Without `input_path`, video is not analysed."""
    analysis, pipeline = Analysis(), None
    for event in events:
        if pipeline is None and isinstance(event, Programme):
            mode = settings.video.mode if input_path else "off"
            if mode == "gated" and trace and event.audio is None:
                mode = "continuous"  # no audio can trigger a search, so index all of the video
            sink = _AnalysisSink(analysis, input_path, trace)
            video = replace(settings.video, mode=mode)
            pipeline = RecordingPipeline(settings.detection, video, sink, InlineScheduler())
        if pipeline:
            if isinstance(event, Programme):
                pipeline.update_settings(settings.detection, event.guide_event)
            pipeline.process_event(event)
        if isinstance(event, RecordingEnded):
            pipeline = None
    analysis.events.sort(key=lambda event: event.start)
    return analysis


def analyze_samples(samples: NDArray[np.int16], detection: DetectionSettings) -> Analysis:
    """Analyse 16 kHz mono `samples`, with the trace."""
    events: list[DemuxEvent] = [
        Programme(number=None, tracks=(), audio=None, video=None),
        AudioBlock(0, samples),
        RecordingEnded(len(samples) / SAMPLE_RATE_HZ),
    ]
    return analyze_events(events, Settings(detection=detection), trace=True)


def analyze_file(
    source_settings: SourceSettings,
    settings: Settings,
    trace: bool = False,
    report_progress: ProgressCallback | None = None,
) -> Analysis:
    """Analyse a file or a pipe. Raise InputError if it has nothing that can be analysed."""
    source, path = Source(source_settings.url), Path(source_settings.url)
    if not source.capabilities.is_local_stream:
        raise InputError(f"{source.label}: not a file; `edgehl run` takes live sources")
    size = path.stat().st_size if path.is_file() else 0
    programme, language = source_settings.programme, source_settings.language
    demuxer = InputDemuxer(
        DemuxOptions(
            programme,
            language,
            FILE_AUDIO_BLOCK_S,
            emit_segments=False,
            index_pictures=settings.video.mode != "off",
        )
    )
    status, has_media = demuxer.status, False

    def iter_events() -> Iterator[DemuxEvent]:
        nonlocal has_media
        offset_s = 0.0
        for event in iter_demux_events(source.read(live=False), demuxer):
            yield event
            if isinstance(event, Programme):
                has_media |= event.video is not None
            elif isinstance(event, RecordingEnded):
                offset_s += event.duration
            elif isinstance(event, AudioBlock):
                has_media |= len(event.samples) > 0
                if report_progress:
                    position, expected_s = offset_s + status.position, status.expected_duration_s
                    read_fraction = source.bytes_read / size if size and source.bytes_read else None
                    report_progress(
                        position, position / expected_s if expected_s else read_fraction
                    )

    analysis = analyze_events(iter_events(), settings, trace, path if size else None)
    if not (analysis.duration and has_media):
        cause = status.problem or "the input has no audio or video that can be decoded"
        raise InputError(f"{source.label}: {cause}")
    analysis.warning, analysis.losses = status.problem, status.losses
    return analysis


def iter_segments(source_settings: SourceSettings) -> Iterator[tuple[Segment, list[memoryview]]]:
    """Yield the segments that the DVR would hold, at the positions that `analyze_file` reports."""
    options = DemuxOptions(source_settings.programme, source_settings.language, audio_block_s=None)
    source_events = Source(source_settings.url).read(live=False)
    offset_s = 0.0
    for event in iter_demux_events(source_events, InputDemuxer(options)):
        if isinstance(event, RecordingEnded):
            offset_s += event.duration
        elif isinstance(event, SegmentReady):
            segment = event.segment
            start, end = segment.start + offset_s, segment.end + offset_s
            discontinuity = segment.discontinuity or (offset_s > 0 and segment.start == 0)
            yield Segment(start, end, segment.start_pts, discontinuity), event.parts
