"""Converts source events to demux events, whatever the input format. It does no I/O."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import av

from edgehl.ingest.events import (
    AudioBlock,
    DemuxEvent,
    DemuxOptions,
    InputStatus,
    Programme,
    RecordingEnded,
    SegmentReady,
)
from edgehl.ingest.sources.events import (
    ContainerOpened,
    Loss,
    Outage,
    Overflow,
    PcmFrame,
    SourceEvent,
    Splice,
)
from edgehl.ingest.track_selection import normalize_language
from edgehl.ingest.ts.demuxer import TsDemuxer
from edgehl.records import SAMPLE_RATE_HZ, Segment

InputT = TypeVar("InputT")


class Demuxer(Protocol[InputT]):
    """Demuxes one input format. All state that depends on the format belongs to the instance."""

    input_type: type[InputT]

    def demux_input(self, data: InputT, /) -> list[DemuxEvent]: ...

    def mark_discontinuity(self) -> list[DemuxEvent]:
        """Record that the next input will not be contiguous with the previous input."""

    def end_input(self) -> list[DemuxEvent]:
        """Flush all buffers and end the recording."""


class InputDemuxer:
    """Selects the `Demuxer`, and replaces it when the source changes format.

    After a splice, or a reconnect of a container stream, the new demuxer continues the recording.
    Its positions start from 0 again, so they are offset by `status.part_start`.
    """

    def __init__(self, options: DemuxOptions) -> None:
        self._options = options
        self._demuxer: Demuxer[Any] | None = None
        self._opened: ContainerOpened | None = None  # the source of `av.Packet` events
        self._programme: Programme | None = None  # of the current recording
        self._is_spliced = False  # the next part continues the recording, in any format
        self._is_continued = self._needs_discontinuity = False
        self._segment_end = 0.0  # from the part's start; an encoder pads the last segment
        self.status = InputStatus()

    def demux_input(self, event: SourceEvent) -> list[DemuxEvent]:
        if self._demuxer and isinstance(event, self._demuxer.input_type):
            return self._offset_events(self._demuxer.demux_input(event))
        match event:
            case ContainerOpened(path=path):
                is_reconnect = self._opened is not None and path is None
                events = self._end_part(is_reconnect or self._is_spliced)
                self._opened, self._is_spliced = event, False
                self._demuxer = self._create_container_demuxer(event)
                return events
            case av.Packet(pts=pts, dts=dts, time_base=time_base) if self._opened:
                # `finish` was called in the middle of this container.
                origin_s = float((dts or pts or 0) * (time_base or 0))
                self._demuxer = self._create_container_demuxer(self._opened, origin_s)
                return self.demux_input(event)
            case bytes() | PcmFrame():
                events = self._end_part(self._is_spliced)
                self._opened, self._is_spliced, self.status.expected_duration_s = None, False, None
                self._demuxer = self._create_stream_demuxer(is_ts=isinstance(event, bytes))
                return events + self.demux_input(event)
            case Splice():
                self._is_spliced = True
                return self._end_part(continues=True)
            case Outage(is_discontinuous=True) if self._demuxer:
                return self._offset_events(self._demuxer.mark_discontinuity())
            case Overflow():
                self.status.faults["overflows"] += 1
            case Loss(kind, reason, language):  # another language's track is not analysed anyway
                if normalize_language(language) in (
                    None,
                    normalize_language(self._options.language),
                ):
                    self.status.add_loss(kind, reason)
        return []

    def end_input(self) -> list[DemuxEvent]:
        """End the current recording. Further input starts a new one."""
        return self._end_part(continues=False)

    def _create_container_demuxer(
        self, opened: ContainerOpened, origin_s: float | None = None
    ) -> Demuxer[Any]:
        from edgehl.ingest.libav_demuxer import LibavDemuxer

        return LibavDemuxer(opened, self._options, self.status, origin_s)

    def _create_stream_demuxer(self, is_ts: bool) -> Demuxer[Any]:
        # An advert need not have the service id or name that was requested.
        options = replace(self._options, programme=None) if self._programme else self._options
        if is_ts:
            return TsDemuxer(options, self.status)
        from edgehl.ingest.pcm_demuxer import PcmDemuxer

        return PcmDemuxer(options, self.status)

    def _end_part(self, continues: bool) -> list[DemuxEvent]:
        demuxer, self._demuxer, status = self._demuxer, None, self.status
        events = demuxer.end_input() if demuxer else []
        duration_s = 0.0
        if events and isinstance(last := events[-1], RecordingEnded):
            duration_s, events = last.duration, events[:-1]
        events = self._offset_events(events)
        if self._programme is None:
            return events
        if not continues:
            return events + self._offset_events([RecordingEnded(duration_s)])
        # Whole samples, so that the audio blocks of consecutive parts do not overlap.
        duration_s, self._segment_end = max(duration_s, self._segment_end), 0.0
        status.part_start += math.ceil(duration_s * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
        status.part_position = 0.0
        self._is_continued = self._needs_discontinuity = True
        return events

    def _offset_events(self, events: list[DemuxEvent]) -> list[DemuxEvent]:
        return [self._offset_event(event) for event in events] if events else events

    def _offset_event(self, event: DemuxEvent) -> DemuxEvent:
        status, offset_s = self.status, self.status.part_start
        match event:
            case Programme():
                if self._is_continued and self._programme:  # an advert has its own ids and names
                    tracks, audio, video = event.tracks, event.audio, event.video
                    previous = self._programme
                    if guide_event := event.guide_event:
                        previous = replace(previous, title=event.title, guide_event=guide_event)
                    event = replace(previous, tracks=tracks, audio=audio, video=video)
                self._programme = event
            case AudioBlock(start, samples) if offset_s:
                return AudioBlock(start + round(offset_s * SAMPLE_RATE_HZ), samples)
            case SegmentReady(Segment(start_s, end_s, start_pts, discontinuity)):
                self._segment_end = end_s
                discontinuity |= self._needs_discontinuity
                self._needs_discontinuity = False
                segment = Segment(start_s + offset_s, end_s + offset_s, start_pts, discontinuity)
                return replace(event, segment=segment)
            case RecordingEnded(duration_s):
                self._programme, self._is_continued = None, False
                status.part_start = self._segment_end = 0.0
                if self._demuxer is None:
                    status.part_position = offset_s + duration_s
                return RecordingEnded(offset_s + duration_s)
        return event


def iter_demux_events(
    source_events: Iterable[SourceEvent], demuxer: InputDemuxer
) -> Iterator[DemuxEvent]:
    """Yield the demux events for each of `source_events`, then those of `demuxer.end_input()`."""
    for event in source_events:
        yield from demuxer.demux_input(event)
    yield from demuxer.end_input()
