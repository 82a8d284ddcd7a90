"""Divides the demux events of one channel into recordings, one for each programme."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edgehl.config.genres import ProgrammeClass, classify_programme
from edgehl.config.settings import DetectionSettings, VideoSettings
from edgehl.daemon.programme_identity import (
    build_channel_id,
    build_file_id,
    compute_resume_gap_s,
    restore_guide_event,
)
from edgehl.daemon.recording_request import RecordingRequest
from edgehl.daemon.scheduler import SessionScheduler
from edgehl.daemon.storage_sink import StorageSink
from edgehl.guide_event import GuideEvent
from edgehl.ingest.events import AudioBlock, DemuxEvent, Programme, RecordingEnded, SegmentReady
from edgehl.lineup.service import LineupService
from edgehl.media.mpegts import CLOCK_HZ, PTS_MODULUS
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.pipeline.recording import RecordingPipeline
from edgehl.recording_info import RecordingInfo
from edgehl.records import SAMPLE_RATE_HZ, Segment
from edgehl.storage.service import Storage

MAX_TABLE_WAIT_S = 4.0  # of programme; the SDT and the EIT repeat at least every 2 s
CLOSE_TIMEOUT_S = 5.0
MAX_MATCH_STUB_S = 15.0  # a viewer who watched a match for longer may zap back to it
MATCH_TIMEOUT_S = 45.0  # without sport, after which an overrunning match is over
MAX_OVERRUN_S = 90 * 60.0
MAX_UNSTORED_S = 30.0  # the analysed audio can be this far ahead of the last stored segment
UNGUIDED_TIMEOUT_S = 30 * 60.0  # without sport; longer than any half-time


class RecorderSettings(NamedTuple):
    """What can change while a channel is recorded."""

    request: RecordingRequest
    detection: DetectionSettings  # its profile may be `auto`
    ends_with_match: bool = False  # the request is withdrawn, but its match may be overrunning
    is_restored: bool = False  # it was overrunning before a restart, so wait for the detector


@dataclass(frozen=True)
class RecorderContext:
    storage: Storage
    lineup: LineupService
    scheduler: SessionScheduler
    video: VideoSettings
    cpu_budget: CpuBudget | None  # None unless the input is live
    is_file: bool  # it is read from its start at every run
    apply_backpressure: Callable[[], None]
    on_recording_open: Callable[[str, int], None]  # channel id, recording id


@dataclass
class _Recording:
    sink: StorageSink
    pipeline: RecordingPipeline
    channel_id: str
    event: GuideEvent | None
    origin_s: float  # the demuxer's position of the pipeline's position 0
    is_restored: bool  # it was resumed after its event had ended, so wait for the detector
    applied_inputs: object = None  # what the metadata and detection settings were derived from
    duration_s: float = 0.0  # set when it is closed
    overrun_start_s: float | None = None


class ProgrammeRecorder:
    """`settings` and `chosen_profile` may be assigned on any thread, and apply from the next event.

    A new recording is delayed by up to `MAX_TABLE_WAIT_S` for the tables that identify it.
    """

    def __init__(self, settings: RecorderSettings, context: RecorderContext) -> None:
        self.settings, self._context = settings, context
        self.chosen_profile: str | None = None  # by the viewer, for the current programme
        self._programme: Programme | None = None
        self._held_events: list[DemuxEvent] = []
        self._recent_audio: deque[AudioBlock] = deque(maxlen=2)  # it runs ahead of the segments
        self._recording: _Recording | None = None
        self._latest: _Recording | None = None  # even after it has ended
        self._own_ids: set[int] = set()  # of a file's recordings, which alone it may resume
        self._position = self._origin_s = 0.0
        self._section_count = 0  # how many recordings the demuxer has ended

    @property
    def is_active(self) -> bool:
        return self._programme is not None

    @property
    def recording_id(self) -> int | None:
        return self._latest.sink.recording_id if self._latest else None

    @property
    def guide_event(self) -> GuideEvent | None:
        return self._latest.event if self._latest else None

    @property
    def is_followed_file(self) -> bool:
        """Whether the input is a growing file whose segments are copied to the DVR."""
        return self._is_growing_file and self.settings.request.path is None

    def convert_position(self, position: float) -> float:
        """Convert a position of the demuxer to one in the latest recording."""
        latest = self._latest
        return max(position - latest.origin_s, 0.0) + latest.sink.offset_s if latest else position

    def get_channel_name(self, programme: Programme | None) -> str:
        channel = self.settings.request.channel
        return (programme and not channel.lineup and programme.service) or channel.name

    def get_video_counters(self) -> dict[str, int | str]:
        return self._latest.pipeline.get_video_counters() if self._latest else {}

    def get_requested_detection(self) -> DetectionSettings:
        detection = self.settings.detection
        return replace(detection, profile=self.chosen_profile or detection.profile)

    def process_event(
        self, event: DemuxEvent, is_shutdown: bool = False, is_last: bool = False
    ) -> None:
        """`is_shutdown` and `is_last` say why a `RecordingEnded` came: the daemon is stopping, or
        the input is over and will not be reopened."""
        if isinstance(event, Programme):
            self._programme = event
        elif self._programme is None:
            return
        elif isinstance(event, SegmentReady):
            self._position = event.segment.end
        elif isinstance(event, AudioBlock):
            self._recent_audio.append(event)
        self._held_events.append(event)
        self.flush_events(force=isinstance(event, RecordingEnded))
        if isinstance(event, RecordingEnded):
            is_complete = is_last and self.guide_event is None
            self._close_recording(event.duration, is_complete, is_shutdown)
            self._programme, self._position, self._origin_s = None, 0.0, 0.0
            self._section_count += 1
            self._held_events.clear()
            self._recent_audio.clear()

    def flush_events(self, force: bool) -> None:
        """Pass the held events to the pipeline. Without `force`, they may wait for tables."""
        if not (self._programme and self._held_events):
            return
        guide_event = self._find_guide_event()
        if self._recording is None:
            is_waiting = self._position - self._origin_s < MAX_TABLE_WAIT_S
            if is_waiting and not force and not self._is_identified(self._programme, guide_event):
                return
            if self._origin_s == self._position > 0:
                return  # the input may end exactly at this programme boundary
            self._recording = self._latest = self._open_recording(self._programme, guide_event)
            self._context.scheduler.clear_caches()
        recording, events, self._held_events = self._recording, self._held_events, []
        self._update_recording(recording, self._programme, guide_event)
        for event in events:
            if shifted := _shift_event(event, recording.origin_s):
                recording.pipeline.process_event(shifted)
        if isinstance(events[-1], SegmentReady) and self._has_programme_ended(
            recording, guide_event
        ):
            self._close_recording(self._position, is_complete=True)
            self._origin_s, self._held_events = self._position, [*self._recent_audio]

    def is_match_running(self) -> bool:
        """Return whether the recording should overrun. The first call starts `MAX_OVERRUN_S`."""
        recording = self._recording
        is_restored = self.settings.is_restored or (recording and recording.is_restored)
        if is_restored and self._position < MATCH_TIMEOUT_S:
            return True
        if recording is None or self._classify_event(recording.event).is_sport is False:
            return False
        if recording.overrun_start_s is None:
            recording.overrun_start_s = self._position
        self._context.apply_backpressure()  # so that a file's audio is analysed up to here
        time_since_sport_s = recording.pipeline.get_time_since_sport_s()
        is_within_limit = self._position - recording.overrun_start_s < MAX_OVERRUN_S
        is_recent = time_since_sport_s is not None and time_since_sport_s < MATCH_TIMEOUT_S
        return is_recent and is_within_limit

    def drop_stub(self) -> None:
        """Delete the latest recording, once it is closed, if the viewer only zapped through it."""
        if latest := self._latest:
            has_sport = latest.pipeline.get_time_since_sport_s() is not None
            is_match = has_sport or self._classify_event(latest.event).is_match
            if not (is_match and latest.duration_s >= MAX_MATCH_STUB_S):
                self._context.scheduler.submit_job("database", latest.sink.drop_stub)

    @property
    def _is_growing_file(self) -> bool:
        request = self.settings.request
        return self._context.is_file and (request.channel.source.follow or request.path is not None)

    def _classify_event(self, event: GuideEvent | None) -> ProgrammeClass:
        return classify_programme(event, self.get_requested_detection())

    def _find_guide_event(self) -> GuideEvent | None:
        request, programme = self.settings.request, self._programme
        listed = request.event or self._context.lineup.find_event(request.channel.id, time.time())
        return listed or (programme.guide_event if programme else None)

    def _find_previous(self, channel_id: str) -> RecordingInfo | None:
        previous = self._context.storage.reader.find_latest_recording(channel_id)
        is_new_input = self._context.is_file and not self._is_growing_file
        return None if previous and is_new_input and previous.id not in self._own_ids else previous

    def _is_identified(self, programme: Programme, event: GuideEvent | None) -> bool:
        channel = self.settings.request.channel
        if programme.stream_id is None or self._origin_s:
            return True
        if programme.network_id is None and not channel.lineup:
            return False
        previous = self._find_previous(build_channel_id(channel, programme))
        return not (previous and previous.event_id and event is None)

    def _find_resume_gap_s(self, previous: RecordingInfo, event: GuideEvent | None) -> float | None:
        """Return the gap after which `previous` continues, or None if it does not."""
        if not self._is_growing_file:
            was_match = self._classify_event(restore_guide_event(previous)).is_match
            may_overrun = was_match or previous.highlight_count > 0
            return compute_resume_gap_s(previous, event, may_overrun and self._can_overrun(event))
        if (last := self._context.storage.reader.find_last_segment(previous.id)) is None:
            return 0.0
        if self.settings.request.path:
            return last.start - previous.duration  # it may have been indexed only in part
        return (
            last.end - previous.duration if previous.duration - last.end < MAX_UNSTORED_S else 0.0
        )

    def _can_overrun(self, next_event: GuideEvent | None) -> bool:
        """Return whether a match may continue into `next_event`: not a match, nor scheduled."""
        return self.settings.request.event is None and not self._classify_event(next_event).is_match

    def _open_recording(self, programme: Programme, event: GuideEvent | None) -> _Recording:
        context, request, is_restored = self._context, self.settings.request, False
        storage, channel, origin_s = context.storage, request.channel, self._origin_s
        context.apply_backpressure()  # an input of many short recordings must use bounded memory
        channel_id = build_channel_id(channel, programme)
        if self._is_growing_file:
            file_id = channel.id if request.path else build_file_id(Path(channel.source.url))
            channel_id = f"{file_id}:{self._section_count}" if self._section_count else file_id
        elif self._latest and self._latest.channel_id != channel_id and not origin_s:
            self.drop_stub()
        previous = None if origin_s else self._find_previous(channel_id)
        gap_s = self._find_resume_gap_s(previous, event) if previous else None
        if previous and gap_s is not None and self._wait_until_closed(previous.id):
            writer = storage.resume_recording(previous.id, gap_s)
            origin_s = writer.offset_s if self._is_growing_file else 0.0
            if event and previous.event_id not in (None, event.id) and not self._is_growing_file:
                event, is_restored = restore_guide_event(previous), True
            if previous.is_profile_chosen:
                self.chosen_profile = self.chosen_profile or previous.profile
        else:
            writer = storage.open_recording(
                channel.id,
                self._classify_event(event).profile,
                channel_id=channel_id,
                keep=request.keep,
                path=request.path,
                started=request.start_time or round(time.time(), 3),
            )
        context.on_recording_open(channel.id, writer.id)
        if context.is_file:
            self._own_ids.add(writer.id)
        sink = StorageSink(storage, writer, channel_id if context.cpu_budget else None)
        pipeline = RecordingPipeline(
            self.get_requested_detection(),
            context.video,
            sink,
            context.scheduler,
            context.cpu_budget,
            sink.load_audio_state(),
            event,
        )
        if not isinstance(self._held_events[0], Programme):
            self._held_events.insert(0, programme)
        return _Recording(sink, pipeline, channel_id, event, origin_s, is_restored)

    def _wait_until_closed(self, recording_id: int) -> bool:
        """After a quick zap away and back, the last jobs of the recording may still be queued."""
        reader = self._context.storage.reader
        return self._context.scheduler.wait_until(
            lambda: recording_id not in reader.list_live_recording_ids(), CLOSE_TIMEOUT_S
        )

    def _update_recording(
        self, recording: _Recording, programme: Programme, event: GuideEvent | None
    ) -> None:
        request = self.settings.request
        if event and (recording.event is None or event.id == recording.event.id):
            recording.event = event
        event, detection = recording.event, self.get_requested_detection()
        inputs = event, detection, request, programme.service, self.chosen_profile
        if inputs == recording.applied_inputs:
            return
        recording.applied_inputs = inputs
        recording.pipeline.update_settings(detection, event)
        fields: dict[str, object] = {
            "channel": self.get_channel_name(programme),
            "profile": self._classify_event(event).profile,
            "is_profile_chosen": self.chosen_profile not in (None, "auto"),
            "keep": request.keep,
        }
        if title := (event and event.title) or (request.path and request.channel.name):
            fields["title"] = title
        if event:
            fields |= {"event_id": event.id, "genre": event.genres[-1] if event.genres else None}
        self._context.scheduler.submit_job("database", partial(recording.sink.update_info, fields))

    def _has_programme_ended(self, recording: _Recording, event: GuideEvent | None) -> bool:
        if self._is_growing_file:  # another recorder has made it one programme
            return False
        if event is None:
            return (recording.pipeline.get_time_since_sport_s() or 0) > UNGUIDED_TIMEOUT_S
        if recording.event is None or event.id == recording.event.id:
            return False
        return not (self._can_overrun(event) and self.is_match_running())

    def _close_recording(
        self, position: float, is_complete: bool, is_shutdown: bool = False
    ) -> None:
        if recording := self._recording:
            self._recording = self.chosen_profile = None
            recording.duration_s = max(position - recording.origin_s, 0.0)
            if is_complete:
                self._context.scheduler.submit_job("database", recording.sink.mark_complete)
            recording.pipeline.process_event(RecordingEnded(recording.duration_s), is_shutdown)


def _shift_event(event: DemuxEvent, origin_s: float) -> DemuxEvent | None:
    """Move `event` to a timeline that starts at `origin_s`. Return None if it is not to be sent."""
    match event:
        case RecordingEnded():
            return None
        case _ if not origin_s:
            return event
        case Programme():
            return replace(event, gop_reader=None)  # that reader uses the demuxer's positions
        case AudioBlock(start, samples):
            start -= round(origin_s * SAMPLE_RATE_HZ)
            is_before_origin = start + len(samples) < 0
            return (
                None if is_before_origin else AudioBlock(max(start, 0), samples[max(-start, 0) :])
            )
        case SegmentReady(segment) if segment.start > origin_s - 0.001:
            start_s, end_s = max(segment.start - origin_s, 0.0), segment.end - origin_s
            return replace(event, segment=replace(segment, start=start_s, end=end_s))
        case SegmentReady(segment) if segment.end > origin_s + 0.001:
            # The previous run stored only the start of this segment. Its video cannot be decoded
            # from the middle, so the start is repeated, before position 0.
            pts = (segment.start_pts + round((origin_s - segment.start) * CLOCK_HZ)) % PTS_MODULUS
            return replace(event, segment=Segment(0.0, segment.end - origin_s, pts, True))
    return None
