"""The `Demuxer` for packets from a container that libav has opened."""

from typing import cast

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from edgehl.errors import InputError
from edgehl.ingest.audio_losses import FailureMeter
from edgehl.ingest.audio_resampler import DECODER_OPTIONS, decode_packets
from edgehl.ingest.events import DemuxEvent, DemuxOptions, InputStatus, Programme, Track, TrackKind
from edgehl.ingest.libav_gop_reader import LibavGopReader
from edgehl.ingest.remuxer import COPIED_CODECS, Remuxer, RemuxingDemuxer
from edgehl.ingest.sources.events import ContainerOpened
from edgehl.ingest.timeline import MAX_GAP_S, MAX_INTERVAL_S, Timeline
from edgehl.ingest.track_selection import select_audio_track
from edgehl.media.libav import (
    MAX_FRAME_PIXELS,
    get_codec_name,
    get_origin_s,
    get_pixel_count,
    select_video_stream,
)
from edgehl.media.mpegts import CLOCK_HZ
from edgehl.text import sanitize_text

SECONDARY = Disposition.visual_impaired | Disposition.hearing_impaired | Disposition.descriptions
MAX_FILE_GAP_S = 6 * 3600.0  # a longer gap is taken for a corrupt timestamp
MAX_FILE_AUDIO_LAG_S = 120.0


class LibavDemuxer(RemuxingDemuxer):
    input_type = av.Packet

    def __init__(
        self,
        opened: ContainerOpened,
        options: DemuxOptions,
        status: InputStatus,
        origin_s: float | None = None,
    ) -> None:
        """`origin_s` is the stream time of position 0, by default the container's start time."""
        container = opened.container
        origin_s = get_origin_s(container) if origin_s is None else origin_s
        self._streams = {stream.index: stream for stream in _select_streams(container)}
        tracks = tuple(map(_create_track, self._streams.values()))
        self._audio = audio = select_audio_track(tracks, options.language)
        video = next((track for track in tracks if track.kind == "video"), None)
        if not audio and not video:
            raise InputError("the input has no audio or video")
        title = sanitize_text(container.metadata.get("title", "")) or None
        gop_reader = LibavGopReader(opened.path, origin_s) if opened.path else None
        programme = Programme(None, tracks, audio, video, None, title, gop_reader)
        super().__init__(programme, options, status)
        self._is_file = opened.path is not None
        duration_s = (container.duration or 0) / av.time_base
        status.expected_duration_s, status.problem = duration_s or None, None
        # A player seeks in a file by its timestamps, so positions must keep the gaps in them.
        max_gap_s = duration_s or (MAX_FILE_GAP_S if opened.path else 0.0)
        max_gap_s = min(max(max_gap_s, MAX_GAP_S), MAX_FILE_GAP_S)
        self._timeline = Timeline(round(origin_s * CLOCK_HZ), max_gap_s)
        self._cursors = {track.pid: self._timeline.create_cursor() for track in tracks}
        self._time_bases_s = {i: float(s.time_base or 0) for i, s in self._streams.items()}
        self._last_dts_s: dict[int, float] = {}
        self._next_dts_s: dict[int, float] = {}
        self._decoder: av.AudioCodecContext | None = None
        self._failures = FailureMeter()
        is_encoded = options.emit_segments and audio and not _is_copied(self._streams[audio.pid])
        if audio and (options.audio_block_s or is_encoded):
            self._open_decoder(audio)
        if options.emit_segments:
            self._open_remuxer(audio, video, max_gap_s, options.index_pictures and not gop_reader)
        main_video = select_video_stream(container)
        if main_video and (pixel_count := get_pixel_count(main_video)) > MAX_FRAME_PIXELS:
            status.problem = (
                f"the video is not analysed: its frames have {pixel_count} pixels, "
                f"and the limit is {MAX_FRAME_PIXELS}"
            )

    def demux_input(self, packet: av.Packet) -> list[DemuxEvent]:
        index = packet.stream_index
        if index not in self._cursors:
            return []
        video = self._programme.video
        is_video = video is not None and index == video.pid
        duration_s = (packet.duration or 0) * self._time_bases_s[index]
        dts_s, pts_s = self._get_positions(packet, is_video, duration_s)
        if self._decoder and self._audio and index == self._audio.pid:
            self._decode_audio(self._decoder, packet, pts_s)
        elif is_video or (self._audio and index == self._audio.pid):
            self._end = max(self._end, pts_s + min(duration_s, MAX_INTERVAL_S))
        if not (self._is_file and self._decoder):  # a file may interleave its tracks coarsely
            self._resampler.skip_missing_audio(self._timeline.head)
        elif self._timeline.head > (self._resampler.end or 0.0) + MAX_FILE_AUDIO_LAG_S:
            self._resampler.skip_missing_audio(self._timeline.head - MAX_FILE_AUDIO_LAG_S)
        if self._remuxer:
            self._remuxer.copy_packet(packet, dts_s, pts_s)
        return self._drain_events()

    def mark_discontinuity(self) -> list[DemuxEvent]:
        return []  # after an outage, the source opens a new container

    def end_input(self) -> list[DemuxEvent]:
        self._report_audio_loss(is_final=True)
        return super().end_input()

    def _open_decoder(self, audio: Track) -> None:
        if audio.codec == "unknown":
            self._status.problem = "there is no decoder for the audio track"
            self._status.add_loss("audio", self._status.problem)
        else:
            self._decoder = cast(av.AudioCodecContext, self._streams[audio.pid].codec_context)
            if not self._decoder.is_open:
                self._decoder.options = dict(DECODER_OPTIONS.get(audio.codec, {}))

    def _open_remuxer(
        self, audio: Track | None, video: Track | None, max_gap_s: float, index_pictures: bool
    ) -> None:
        """Put the analysed audio track first, because MPEG-TS has no default flag."""
        first = [self._streams[track.pid] for track in (video, audio) if track]
        analysed = self._streams[audio.pid] if audio and self._decoder else None
        outputs = [
            stream if _is_copied(stream) else None
            for stream in (*first, *(s for s in self._streams.values() if s not in first))
            if _is_copied(stream) or stream is analysed
        ]
        if outputs:
            self._remuxer = Remuxer(outputs, self._status, max_gap_s, index_pictures)
        if video and video.codec not in COPIED_CODECS:
            self._status.problem = f"{video.codec} video cannot be recorded, only analysed"
            self._status.add_loss("video", self._status.problem)

    def _get_positions(
        self, packet: av.Packet, is_video: bool, duration_s: float
    ) -> tuple[float, float]:
        """Return the positions of (DTS, PTS). Either may be missing from `packet`."""
        index, pts, dts = packet.stream_index, packet.pts, packet.dts
        time_base_s = self._time_bases_s[index]
        if dts is None and pts is None:  # a raw elementary stream
            dts_s = pts_s = self._next_dts_s.get(index, 0.0)
        else:
            # Matroska stores no DTS, and libav can derive one only after the first few frames.
            timestamp = dts if dts is not None else cast(int, pts)
            delay_s = ((timestamp if pts is None else pts) - timestamp) * time_base_s
            ticks = round(timestamp * time_base_s * CLOCK_HZ)
            cursor = self._cursors[index]
            if dts is None and is_video:
                pts_s = cursor.epoch.to_position(ticks, self._timeline.head)
                dts_s = min(pts_s, self._last_dts_s.get(index, pts_s - 1)) + 0.001
            else:
                dts_s = self._timeline.advance_cursor(
                    cursor, ticks, ticks + round(delay_s * CLOCK_HZ)
                )
                pts_s = dts_s + delay_s
        self._last_dts_s[index], self._next_dts_s[index] = dts_s, dts_s + duration_s
        return dts_s, pts_s

    def _decode_audio(self, decoder: av.AudioCodecContext, packet: av.Packet, pts_s: float) -> None:
        frames = decode_packets(decoder, [packet], self._status.faults)
        self._failures.update(pts_s, frames)
        if not frames:
            self._report_audio_loss(is_final=False)
        # The decoder trims the encoder delay, and adjusts the first frame's PTS to match.
        elif frames[0].pts is not None and packet.pts is not None:
            delay_s = (frames[0].pts - packet.pts) * self._time_bases_s[packet.stream_index]
            self._add_audio(pts_s + delay_s, frames)
        else:
            self._add_audio(pts_s if self._resampler.end is None else None, frames)

    def _report_audio_loss(self, is_final: bool) -> None:
        if self._audio is None or self._decoder is None:
            return
        self._status.add_loss("audio", self._failures.get_loss(self._audio.codec, is_final))
        used = [
            t for t in self._programme.tracks if t.kind == "audio" and t.pid in self._last_dts_s
        ]
        if is_final and used and self._audio not in used:
            self._status.add_loss("audio", f"audio stream {self._audio.pid} is selected but empty")


def _is_copied(stream: Stream) -> bool:
    return get_codec_name(stream) in COPIED_CODECS


def _select_streams(container: InputContainer) -> list[Stream]:
    """Select the main video, the audio, and the subtitles that MPEG-TS can carry."""
    video = select_video_stream(container)
    audio = container.streams.audio
    # A stream that is listed but never transmitted has no sample rate.
    transmitted = [s for s in audio if not s.codec_context or s.codec_context.sample_rate]
    transmitted = [stream for stream in transmitted if stream.discard != Discard.all]
    selected: list[Stream] = [*([video] if video else []), *(transmitted or audio)]
    selected += filter(_is_copied, container.streams.subtitles)
    for stream in container.streams:
        if stream not in selected:
            stream.discard = Discard.all
    return selected


def _create_track(stream: Stream) -> Track:
    kind, secondary = cast(TrackKind, stream.type), bool(stream.disposition & SECONDARY)
    language = sanitize_text(stream.language or "") or None
    is_default = Disposition.default in stream.disposition
    return Track(kind, get_codec_name(stream), stream.index, language, secondary, is_default)
