"""Demuxes one channel from a source's events, and publishes its status."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from edgehl.config.settings import VideoSettings
from edgehl.daemon.pacing import Pacer
from edgehl.daemon.programme_recorder import ProgrammeRecorder, RecorderContext, RecorderSettings
from edgehl.daemon.scheduler import SessionScheduler, WorkerPool
from edgehl.ingest.demuxer import InputDemuxer
from edgehl.ingest.events import (
    AudioBlock,
    DemuxEvent,
    DemuxOptions,
    GuideUpdated,
    Programme,
    SegmentReady,
    ServiceListChanged,
    Track,
)
from edgehl.ingest.sources.events import Outage, SourceEvent
from edgehl.ingest.sources.source import Source
from edgehl.ingest.timeline import MAX_GAP_S
from edgehl.lineup.service import LineupService
from edgehl.pipeline.audio_stage import FILE_AUDIO_BLOCK_S
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.records import InputState
from edgehl.storage.service import Storage

LIVE_AUDIO_BLOCK_S = 2.0  # adds to a bookmark's latency; 1 s would cost 20% more CPU
STALL_TIMEOUT_S = 3.0

StopReason = Literal["zap", "withdrawn", "shutdown"]


@dataclass(frozen=True)
class DaemonContext:
    """What all channel recorders of a daemon share. The callbacks run on a capture thread."""

    storage: Storage
    lineup: LineupService
    pool: WorkerPool
    cpu_budget: CpuBudget
    realtime: bool
    on_recording_open: Callable[[str, int], None]  # channel id, recording id
    on_state_change: Callable[["ChannelRecorder"], None]
    on_match_end: Callable[["ChannelRecorder"], None]  # only with `ends_with_match`


class RecorderStatus(NamedTuple):
    """An immutable snapshot that any thread may read."""

    source: str
    channel: str
    state: InputState = "waiting"
    reason: str | None = None
    recording_id: int | None = None  # the latest, even after it has ended
    position: float = 0.0
    title: str | None = None
    programme: Programme | None = None
    audio_block: AudioBlock | None = None
    faults: tuple[tuple[str, int], ...] = ()
    losses: tuple[tuple[str, str], ...] = ()

    def serialize_input(self, is_background: bool = False) -> dict[str, Any]:
        programme = self.programme
        audio_block = self.audio_block if self.state == "receiving" else None
        return {
            "state": self.state,
            "reason": self.reason,
            "source": self.source,
            "channel": self.channel,
            "channel_id": self.source,
            "recording": self.recording_id,
            "position": round(self.position, 3),
            "programme": programme and programme.number,
            "service": programme and programme.service,
            "title": self.title,
            "audio": programme and _format_track(programme.audio),
            "video": programme and _format_track(programme.video),
            "level_dbfs": audio_block and audio_block.level_dbfs,
            "faults": {name: count for name, count in self.faults if count},
            "losses": dict(self.losses),
            "background": is_background,
        }


def _format_track(track: Track | None) -> str | None:
    return " ".join(filter(None, (track.codec, track.language))) if track else None


def _apply_backpressure(scheduler: SessionScheduler, pacer: Pacer) -> None:
    scheduler.apply_backpressure(pacer.backpressure_timeout_s)


class ChannelRecorder:
    """The capture thread owns the demuxer during `process_event` and `end_input`. At other times it
    may be in a read that cannot be interrupted, so `stop` ends the recording itself."""

    def __init__(
        self,
        settings: RecorderSettings,
        video: VideoSettings,
        source: Source,
        context: DaemonContext,
    ) -> None:
        self._context, self._source_label = context, source.label
        channel, capabilities = settings.request.channel, source.capabilities
        realtime = context.realtime and not settings.request.path
        is_live = channel.source.follow or realtime or not capabilities.is_seekable
        options = DemuxOptions(
            channel.source.programme,
            channel.source.language,
            LIVE_AUDIO_BLOCK_S if is_live else FILE_AUDIO_BLOCK_S,
            emit_segments=settings.request.path is None,  # index-only mode copies no packets
            emit_tables=context.lineup.needs_tables(channel),
            index_pictures=video.mode != "off",
        )
        self._demuxer = InputDemuxer(options)
        self._pacer = Pacer(source, realtime)
        self._scheduler = SessionScheduler(context.pool, capabilities.supports_backpressure)
        # Not a method: a reference cycle would keep the source's descriptors open after `stop`.
        self._apply_backpressure = partial(_apply_backpressure, self._scheduler, self._pacer)
        self.programmes = ProgrammeRecorder(
            settings,
            RecorderContext(
                context.storage,
                context.lineup,
                self._scheduler,
                video,
                context.cpu_budget if is_live else None,
                capabilities.is_seekable,
                self._apply_backpressure,
                context.on_recording_open,
            ),
        )
        self._lock = threading.Lock()  # guards the next two
        self._is_busy = False
        self._stop_reason: StopReason | None = None
        self._closed_event = threading.Event()
        self._programme: Programme | None = None
        self._audio_block: AudioBlock | None = None
        self.status = RecorderStatus(channel.id, channel.name)
        self.error: str | None = None  # why the input ended, if it failed
        self.busy_since: float | None = None

    def process_event(self, event: SourceEvent) -> None:
        if not self._take_ownership():
            return
        try:
            self.busy_since, self.error = time.monotonic(), None
            events = self._demuxer.demux_input(event)
            self._pacer.update_position(self._demuxer.status.position)
            if self.programmes.is_active and self._pacer.stalled_s > MAX_GAP_S:
                events += self._demuxer.end_input()  # or its bookmarks would stay provisional
            self._dispatch_events(events)
            if isinstance(event, Outage):
                self.programmes.flush_events(force=True)
            self._update_state(event, has_output=bool(events))
            self.busy_since = None
            if events:
                self._apply_backpressure()
            is_match_over = self.programmes.settings.ends_with_match and (
                not self.programmes.is_match_running()
            )
        finally:
            self._release_ownership()
        if is_match_over:
            self._context.on_match_end(self)
        self._pacer.throttle_input()

    def end_input(self, error: str | None, is_last: bool) -> None:
        """The source failed with `error`, or ended. Unless `is_last`, it will be reopened."""
        if not self._take_ownership():
            return
        try:
            self._dispatch_events(self._demuxer.end_input(), is_last)
            self._scheduler.apply_backpressure(None)  # `ended` implies that all bookmarks are final
        finally:
            self._release_ownership()
        if self._stop_reason is None:
            problem, self.error = self._demuxer.status.problem, error
            if self.programmes.recording_id is None and not error:
                self.error = f"{self._source_label}: {problem or 'it ended with nothing to record'}"
            self._publish_status("ended", self.error or problem)

    def stop(self, reason: StopReason) -> None:
        """End the recording, without blocking."""
        with self._lock:
            must_close = self._stop_reason is None and not self._is_busy
            self._stop_reason = self._stop_reason or reason
        self._scheduler.cancel_waits()
        if must_close:
            self._close()

    def wait_until_closed(self, deadline: float) -> None:
        """After `stop`, wait until the last job is submitted, or the monotonic `deadline`."""
        self._closed_event.wait(deadline - time.monotonic())

    def _take_ownership(self) -> bool:
        with self._lock:
            self._is_busy = self._stop_reason is None
            return self._is_busy

    def _release_ownership(self) -> None:
        with self._lock:
            self._is_busy, self.busy_since = False, None
            must_close = self._stop_reason is not None
        if must_close:
            self._close()

    def _close(self) -> None:
        was_recording = self.programmes.is_active
        events = self._demuxer.end_input()
        if self.status.state == "receiving" and self.programmes.is_followed_file:
            # The last segment is incomplete, and the next run reads all of it from the file.
            events = [event for event in events if not isinstance(event, SegmentReady)]
        self._dispatch_events(events)
        if was_recording and self._stop_reason == "zap":
            self.programmes.drop_stub()
        self._closed_event.set()

    def _dispatch_events(self, events: list[DemuxEvent], is_last: bool = False) -> None:
        for event in events:
            if isinstance(event, ServiceListChanged | GuideUpdated):
                channel = self.programmes.settings.request.channel
                self._context.lineup.add_stream_tables(channel, event)
                continue
            if isinstance(event, Programme):
                self._programme = event
            elif isinstance(event, AudioBlock):
                self._audio_block = event
            is_shutdown = self._stop_reason == "shutdown"
            self.programmes.process_event(event, is_shutdown, is_last)

    def _update_state(self, event: SourceEvent, has_output: bool) -> None:
        input_status, state, reason = self._demuxer.status, self.status.state, self.status.reason
        is_active = self.programmes.is_active
        if isinstance(event, Outage):
            input_status.faults["outages"] += state in ("receiving", "scrambled")
            if state != "ended":
                state, reason = "waiting", event.reason
        elif input_status.scrambled:
            state, reason = "scrambled", input_status.problem
        elif is_active and self._pacer.stalled_s < STALL_TIMEOUT_S:
            state, reason = "receiving", input_status.problem
        elif input_status.problem or is_active:
            state, reason = "waiting", input_status.problem or "the programme has stopped"
        if has_output or isinstance(event, Outage | bytes) or state != self.status.state:
            self._publish_status(state, reason)  # not for each of a container's packets

    def _publish_status(self, state: InputState, reason: str | None) -> None:
        previous, input_status, programmes = self.status, self._demuxer.status, self.programmes
        guide_event, programme = programmes.guide_event, self._programme
        self.status = status = RecorderStatus(
            previous.source,
            programmes.get_channel_name(programme),
            state,
            reason,
            programmes.recording_id,
            programmes.convert_position(input_status.position),
            guide_event.title if guide_event else None,
            programme,
            self._audio_block,
            tuple(input_status.faults.items()),
            tuple(input_status.losses.items()),
        )
        fields = "state", "reason", "recording_id", "losses"
        if any(getattr(status, name) != getattr(previous, name) for name in fields):
            self._context.on_state_change(self)
