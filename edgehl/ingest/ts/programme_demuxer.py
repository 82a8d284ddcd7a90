"""Demuxes one programme of a transport stream into positions, audio blocks and segments."""

from collections import deque

from edgehl.ingest.audio_resampler import AudioResampler
from edgehl.ingest.events import (
    AudioBlock,
    DemuxEvent,
    DemuxOptions,
    InputStatus,
    RecordingEnded,
    SegmentReady,
    Track,
)
from edgehl.ingest.timeline import MAX_INTERVAL_S, MAX_SKEW_S, Cursor, Timeline
from edgehl.ingest.track_selection import select_audio_track
from edgehl.ingest.ts import pes
from edgehl.ingest.ts.audio_decoder import AudioDecoder
from edgehl.ingest.ts.keyframes import iter_following_packets, starts_keyframe
from edgehl.ingest.ts.packets import PacketBlock, get_payload
from edgehl.ingest.ts.probe import ProgrammeSelection
from edgehl.ingest.ts.segmenter import Segmenter
from edgehl.ingest.ts.tables import Pmt
from edgehl.ingest.ts.track_monitor import TrackMonitor
from edgehl.media.libav import has_decoder
from edgehl.records import SAMPLE_RATE_HZ

MAX_DELAY_FRAMES = 8  # from DTS to PTS, at low frame rates; a longer delay is a corrupt PTS
MAX_HELD_PACKETS = 4000
MIN_GAP_S = 2 * MAX_INTERVAL_S


def _get_position(event: AudioBlock | SegmentReady) -> float:
    return event.start / SAMPLE_RATE_HZ if isinstance(event, AudioBlock) else event.segment.end


class ProgrammeDemuxer:
    def __init__(
        self,
        selection: ProgrammeSelection,
        options: DemuxOptions,
        status: InputStatus,
        timeline: Timeline | None,
    ) -> None:
        self._options, self._status = options, status
        self._segmenter = Segmenter(options.emit_segments, options.index_pictures)
        self._resampler = AudioResampler(options.audio_block_s or 0.0, status)
        self._end = 0.0  # end position of the packets passed to the segmenter
        self._blocks: deque[PacketBlock] = deque()  # held until a picture's type is known
        self._cursors: dict[int, Cursor] = {}
        self._monitor = TrackMonitor(status, options.emit_segments)
        self._decoder: AudioDecoder | None = None
        self._follows_gap = False  # no segment has started since a gap in the timestamps
        self.audio: Track | None = None
        self.video: Track | None = None
        self.pmt = selection.pmt
        audio, video = self._select_tracks(set(selection.first_pts))
        tracks = [track for track in (video, audio) if track]
        self._timeline = timeline or Timeline(selection.compute_origin(tracks))
        self._set_tracks(audio, video)
        self._segmenter.set_programme(self.pmt, video)

    def _select_tracks(self, active_pids: set[int]) -> tuple[Track | None, Track | None]:
        """Return (audio, video), preferring `active_pids`: a PMT may list absent tracks."""
        tracks, language = self.pmt.tracks, self._options.language
        active = [track for track in tracks if track.pid in active_pids]
        preferred = select_audio_track(tracks, language)
        current = next((track for track in tracks if track == self.audio), None)
        audio = select_audio_track(active, language) or current or preferred
        self._is_audio_inferior = bool(audio and preferred) and _get_role(
            audio, language
        ) != _get_role(preferred, language)
        return audio, next((track for track in (*active, *tracks) if track.kind == "video"), None)

    def _set_tracks(self, audio: Track | None, video: Track | None) -> None:
        """Keep the state of each track whose PID and codec are unchanged."""
        if _get_stream_key(video) != _get_stream_key(self.video):
            self._segmenter.end_segment(self._end)
            self._segmenter.needs_keyframe = video is not None
        if _get_stream_key(audio) != _get_stream_key(self.audio):
            if self._decoder:
                self._decoder.mark_discontinuity()
                self._report_audio_loss(is_final=True)
            self._decoder = None
            if audio and self._options.audio_block_s and has_decoder(audio.codec):
                self._decoder = AudioDecoder(audio, self._resampler, self._status.faults)
        self.audio, self.video = audio, video
        pids = [track.pid for track in (audio, video) if track]
        self._cursors = {p: self._cursors.get(p) or self._timeline.create_cursor() for p in pids}
        self._monitor.set_tracks(audio, video)
        self._video_cursor = self._cursors[video.pid] if video else None

    def has_packets_in(self, block: PacketBlock) -> bool:
        return any(len(block.find_packets(pid)) for pid in self._cursors)

    def needs_scan(self, block: PacketBlock) -> bool:
        """Return whether the tracks may need correcting, or selecting again, before `block`."""
        is_failing = self._decoder is not None and self._decoder.failures.failure_s > MAX_INTERVAL_S
        if self.audio is None or self._is_audio_inferior or is_failing:
            return True
        return not all(len(block.find_packets(pid)) for pid in self._cursors)

    def update_pmt(self, pmt: Pmt, active_pids: set[int] | None = None) -> None:
        """Continue the same programme, whose PIDs or codecs may have changed."""
        self._demux_blocks(is_final=True)
        previous, previous_video, self.pmt = self.pmt, self.video, pmt
        if active_pids is None:
            still_listed = all(track in pmt.tracks for track in (self.audio, self.video) if track)
            active_pids = set(self._cursors) if still_listed else set()
        self._set_tracks(*self._select_tracks(active_pids))
        self._segmenter.has_new_tracks |= pmt.tracks != previous.tracks
        if (pmt, self.video) != (previous, previous_video):
            self._segmenter.set_programme(pmt, self.video)

    def add_block(self, block: PacketBlock) -> None:
        if len(block):
            self._blocks.append(block)
            self._demux_blocks(is_final=sum(map(len, self._blocks)) - len(block) > MAX_HELD_PACKETS)

    def _demux_blocks(self, is_final: bool) -> None:
        while self._blocks:
            block = self._blocks.popleft()
            if (count := self._demux_block(block, is_final)) < len(block):
                self._blocks.appendleft(block[count:])
                return

    def _demux_block(self, block: PacketBlock, is_final: bool) -> int:
        """Return the packet count processed. Unless `is_final`, stop at an undecided picture."""
        timeline, previous_jump_count = self._timeline, self._timeline.jump_count
        audio_positions: dict[int, float] = {}
        segmenter, consumed = self._segmenter, 0  # packets of `block` passed to the segmenter
        for index, pid, packet in block.copy_packets(block.find_unit_starts()):
            cursor = self._cursors.get(pid)
            timestamps = cursor and pes.parse_timestamps(get_payload(packet))
            if not (cursor and timestamps):
                continue
            pts, dts = timestamps
            previous_head = timeline.head
            dts_s = timeline.advance_cursor(cursor, dts, pts)
            is_video = cursor is self._video_cursor
            if not is_video:
                audio_positions[index] = dts_s
            if dts_s > previous_head + MIN_GAP_S and dts_s > self._end + MIN_GAP_S:
                self._follows_gap = True
            if is_video or self._is_audio_leading(dts_s):
                pts_s = _compute_display_position(cursor, pts) if is_video and pts != dts else dts_s
                is_due = self._is_boundary_due(cursor, pts_s, block.offset + index * block.stride)
                is_indexed = is_video and self._options.index_pictures
                is_keyframe = False
                # No keyframe is presented before a picture that precedes it in the stream.
                is_reordered = pts_s + 1.5 * cursor.interval_s < self._end
                if self.video and is_video and (is_due or (is_indexed and not is_reordered)):
                    following = iter_following_packets(block, index, self._blocks)
                    result = starts_keyframe(packet, self.video.codec, following)
                    if result is None and not is_final:
                        block = block[:index]
                        break
                    is_keyframe = bool(result)
                if is_due:
                    # Intra-refresh video has no keyframes, so its segments become overdue.
                    can_split = is_keyframe or not is_video or segmenter.is_overdue(pts_s)
                    if can_split or self._is_discontinuous(cursor):
                        segmenter.add_packets(block[consumed:index], pts_s)
                        self._add_boundary(block, index, cursor, pts_s, can_split)
                        consumed = index
                    elif segmenter.needs_keyframe:
                        self._monitor.add_dropped_picture(cursor.interval_s)
                if is_indexed and not segmenter.needs_keyframe:
                    segmenter.next_pictures.append((index - consumed, pts, is_keyframe))
                self._end = max(self._end, pts_s + cursor.interval_s)
        segmenter.add_packets(block[consumed:], timeline.head)
        if segmenter.is_full:  # bounds memory when there are no timestamps
            segmenter.end_segment(self._end)
        if self._decoder:
            self._decoder.add_packets(block, audio_positions)
            audio_end = max([timeline.head - MAX_SKEW_S, *audio_positions.values()])
            if self._decoder.is_full or self._resampler.is_block_due(audio_end):
                self._decoder.decode_pending()
        self._resampler.skip_missing_audio(timeline.head)
        self._status.faults["timestamp_jumps"] += timeline.jump_count - previous_jump_count
        self._status.part_position = timeline.head
        self._monitor.update(block)
        self._report_audio_loss(is_final=False)
        return len(block)

    def mark_discontinuity(self) -> None:
        self._demux_blocks(is_final=True)
        self._segmenter.needs_keyframe = self.video is not None
        if self._decoder:
            self._decoder.mark_discontinuity()
        self._segmenter.end_segment(self._end)

    def drain_events(self) -> list[DemuxEvent]:
        """Return the completed audio blocks and segments, interleaved in stream order."""
        blocks, segments = self._resampler.drain_blocks(), self._segmenter.drain_segments()
        events: list[AudioBlock | SegmentReady] = [
            *(blocks if self._options.audio_block_s else ()),
            *segments,
        ]
        return [*sorted(events, key=_get_position)]

    def end_recording(self) -> list[DemuxEvent]:
        self._demux_blocks(is_final=True)
        if self._decoder:
            self._decoder.flush_frames()
        self._report_audio_loss(is_final=True)
        self._monitor.report_final_loss()
        self._end = max(self._end, self._resampler.end or 0.0, self._timeline.head)
        self._segmenter.end_segment(self._end)
        self._resampler.flush(self._end)
        self._status.part_position = self._end
        return [*self.drain_events(), RecordingEnded(self._end)]

    def _is_audio_leading(self, position: float) -> bool:
        """Audio determines segment boundaries on radio, and while video is absent or scrambled."""
        video = self._video_cursor
        return video is None or video.timestamp_count < 2 or position > video.position + MAX_SKEW_S

    def _is_discontinuous(self, cursor: Cursor) -> bool:
        return self._follows_gap or not self._segmenter.is_open(cursor.epoch)

    def _is_boundary_due(self, cursor: Cursor, position: float, offset: int) -> bool:
        if self._is_discontinuous(cursor) or self._segmenter.is_due(position, offset):
            return True
        return self._segmenter.needs_keyframe and cursor is self._video_cursor

    def _add_boundary(
        self, block: PacketBlock, index: int, cursor: Cursor, position: float, is_keyframe: bool
    ) -> None:
        """Start a segment at packet `index`, if one is due."""
        segmenter, is_video = self._segmenter, cursor is self._video_cursor
        if self._is_discontinuous(cursor):
            segmenter.end_segment(self._end)
            segmenter.start_segment(position, cursor.epoch)
            self._follows_gap = False
            # A gap without packet loss, as in variable-frame-rate video, keeps the references.
            if is_video and self._monitor.follows_packet_loss(block, index):
                segmenter.needs_keyframe = True
        elif segmenter.is_due(position, block.offset + index * block.stride):
            segmenter.split_segment(position)
        self._end = max(self._end, segmenter.min_end)
        if is_keyframe and is_video:
            segmenter.needs_keyframe = False
            self._monitor.add_keyframe()

    def _report_audio_loss(self, is_final: bool) -> None:
        if self.audio and self._decoder:
            loss = self._decoder.failures.get_loss(self.audio.codec, is_final)
            self._status.add_loss("audio", loss)


def _compute_display_position(cursor: Cursor, pts: int) -> float:
    """Return the position of `pts`, limited to a plausible delay after the DTS at `cursor`."""
    dts_s = cursor.position
    max_delay_s = max(MAX_SKEW_S, MAX_DELAY_FRAMES * cursor.interval_s)
    return min(max(cursor.epoch.to_position(pts, dts_s), dts_s), dts_s + max_delay_s)


def _get_stream_key(track: Track | None) -> tuple[int, str, bytes | None] | None:
    return (track.pid, track.codec, track.extradata) if track else None


def _get_role(track: Track | None, language: str | None) -> tuple[bool, str | None] | None:
    return (track.secondary, language and track.language) if track else None
