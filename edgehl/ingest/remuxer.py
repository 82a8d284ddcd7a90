"""Remuxes other inputs to MPEG-TS segments, so that the DVR stores a single format."""

import contextlib
import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import av
from av.stream import Stream

from edgehl.ingest.audio_resampler import MAX_DRIFT_S, AudioResampler
from edgehl.ingest.events import DemuxEvent, DemuxOptions, InputStatus, Programme, RecordingEnded
from edgehl.ingest.timeline import MAX_GAP_S, Timeline
from edgehl.ingest.ts.demuxer import TsDemuxer
from edgehl.media.aac import ENCODER_BITS_PER_S, ENCODER_OPTIONS, ENCODER_RATE_HZ
from edgehl.media.libav import TS_CODECS, get_codec_name
from edgehl.media.mpegts import CLOCK_HZ, PACKET_BYTES

COPIED_CODECS = TS_CODECS - {"vvc", "vc1", "truehd"}  # few players decode these from segments
# A container may hold the only sequence header. libav repeats it only for H.264 and HEVC.
HEADER_CODECS = ("mpeg1video", "mpeg2video", "mpeg4")
MAX_MUX_ERRORS = 100
ORIGIN_S = 10  # keeps a DTS before position 0 positive
BATCH_BYTES = PACKET_BYTES * 1024
BATCH_S = 0.5
TIME_BASE = Fraction(1, CLOCK_HZ)


@dataclass(slots=True)
class _Output:
    stream: Stream
    input_time_base_s: float
    video_codec: str | None
    header: bytes | None  # repeated before each keyframe
    dts: int = -1
    packet_count: int = 0
    error_count: int = 0


class Remuxer:
    """Muxes with libav and segments the result with `TsDemuxer`, like any other MPEG-TS."""

    def __init__(
        self,
        streams: Iterable[Stream | None],
        status: InputStatus,
        max_gap_s: float = MAX_GAP_S,
        index_pictures: bool = False,
    ) -> None:
        """`streams` are copied, in this order. None stands for the track of `encode_audio`."""
        self._status = status
        self._buffer = io.BytesIO()
        options = {"mpegts_copyts": "1", "max_interleave_delta": "1000000", "flush_packets": "0"}
        self._muxer = av.open(
            self._buffer, "w", "mpegts", container_options=options, buffer_size=4096
        )
        self._outputs: dict[int, _Output] = {}
        self._encoder: av.AudioStream | None = None
        for stream in streams:
            if stream is None:
                self._encoder = self._muxer.add_stream(
                    "aac", ENCODER_RATE_HZ, ENCODER_OPTIONS, layout="stereo"
                )
                self._encoder.codec_context.bit_rate = ENCODER_BITS_PER_S
            else:
                self._outputs[stream.index] = self._add_output(stream)
        self._reset_resampler()
        self._next_sample: int | None = None
        self._demuxer_status = InputStatus(losses=status.losses)
        timeline = Timeline(ORIGIN_S * CLOCK_HZ, max_gap_s)
        demux_options = DemuxOptions(audio_block_s=None, index_pictures=index_pictures)
        self._demuxer = TsDemuxer(demux_options, self._demuxer_status, timeline)
        self._drained_position = 0.0

    def copy_packet(self, packet: av.Packet, dts_s: float, pts_s: float) -> None:
        """Both times are positions."""
        output = self._outputs.get(packet.stream_index)
        if output is None:
            return
        duration_s = (packet.duration or 0) * output.input_time_base_s
        if output.header and packet.is_keyframe and bytes(packet)[:4] != output.header[:4]:
            packet = av.Packet(output.header + bytes(packet))
            packet.is_keyframe = True
        packet.stream, packet.time_base = output.stream, TIME_BASE
        # The muxer rejects a DTS that does not increase, although players accept it.
        packet.dts = output.dts = max(round((ORIGIN_S + dts_s) * CLOCK_HZ), output.dts + 1)
        packet.pts = max(round((ORIGIN_S + pts_s) * CLOCK_HZ), output.dts)
        packet.duration = round(duration_s * CLOCK_HZ)
        output.packet_count += 1
        try:
            self._muxer.mux(packet)
        except av.FFmpegError:
            self._status.faults["packet_losses"] += 1
            output.error_count += 1
            if output.error_count > MAX_MUX_ERRORS:
                self._report_rejections(output)

    def encode_audio(self, position: float | None, frames: list[av.AudioFrame]) -> None:
        if self._encoder is None:
            return
        if position is not None:
            sample = round((ORIGIN_S + position) * ENCODER_RATE_HZ)
            max_drift = MAX_DRIFT_S * ENCODER_RATE_HZ
            if self._next_sample is None or sample - self._next_sample > max_drift:
                self._next_sample = sample
        for frame in frames if self._next_sample is not None else ():
            frame.pts = None
            try:
                resampled = self._resampler.resample(frame)
            except ValueError:  # the sample rate or channel layout has changed
                self._reset_resampler()
                resampled = self._resampler.resample(frame)
            for output in resampled:
                output.pts, output.time_base = self._next_sample, Fraction(1, ENCODER_RATE_HZ)
                self._next_sample = (self._next_sample or 0) + output.samples
                self._muxer.mux(self._encoder.encode(output))

    def drain_events(self, position: float) -> list[DemuxEvent]:
        if self._buffer.tell() < BATCH_BYTES and position < self._drained_position + BATCH_S:
            return []
        self._drained_position = position
        return self._demux_buffer()

    def end_input(self) -> list[DemuxEvent]:
        with contextlib.suppress(av.FFmpegError):
            if self._encoder and self._next_sample is not None:
                self._muxer.mux(self._encoder.encode(None))
            self._muxer.close()
        for output in self._outputs.values():
            self._report_rejections(output)
        return self._demux_buffer() + self._demuxer.end_input()

    def _add_output(self, stream: Stream) -> _Output:
        output = self._muxer.add_stream_from_template(stream, opaque=True)
        output.disposition = stream.disposition
        if stream.language:
            output.metadata["language"] = stream.language
        codec = get_codec_name(stream)
        context = stream.codec_context
        header = context.extradata if context and codec in HEADER_CODECS else None
        video_codec = codec if stream.type == "video" else None
        return _Output(output, float(stream.time_base or 0), video_codec, header)

    def _report_rejections(self, output: _Output) -> None:
        if output.video_codec and output.error_count > output.packet_count / 10:
            self._status.add_loss("video", f"the {output.video_codec} video cannot be remuxed")

    def _demux_buffer(self) -> list[DemuxEvent]:
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return self._demuxer.demux_input(data)

    def _reset_resampler(self) -> None:
        self._resampler = av.AudioResampler("fltp", "stereo", ENCODER_RATE_HZ, frame_size=1024)


class RemuxingDemuxer:
    """Base of the libav and PCM demuxers: emits resampled audio and remuxed segments."""

    def __init__(self, programme: Programme, options: DemuxOptions, status: InputStatus) -> None:
        self._programme, self._status = programme, status
        self._resampler = AudioResampler(options.audio_block_s or 0.0, status)
        self._emits_audio = options.audio_block_s is not None
        self._remuxer: Remuxer | None = None
        self._pending_events: list[DemuxEvent] = [programme]
        self._end = 0.0

    def end_input(self) -> list[DemuxEvent]:
        self._status.part_position = self._end = max(self._end, self._resampler.end or 0.0)
        self._resampler.flush(self._end)
        remuxed = self._remuxer.end_input() if self._remuxer else []
        return [*self._merge_events(remuxed), RecordingEnded(self._end)]

    def _add_audio(self, position: float | None, frames: list[av.AudioFrame]) -> None:
        self._resampler.add_frames(position, frames)
        if self._remuxer:
            self._remuxer.encode_audio(position, frames)
        self._end = max(self._end, self._resampler.end or 0.0)

    def _drain_events(self) -> list[DemuxEvent]:
        self._status.part_position = self._end
        return self._merge_events(self._remuxer.drain_events(self._end) if self._remuxer else [])

    def _merge_events(self, remuxed: list[DemuxEvent]) -> list[DemuxEvent]:
        events, self._pending_events = self._pending_events, []
        blocks = self._resampler.drain_blocks()
        events += blocks if self._emits_audio else ()
        for event in remuxed:
            if isinstance(event, Programme):
                # Report the tracks as recorded, without the service that libav's muxer generates.
                tracks, video = event.tracks, event.video
                audio = next((track for track in tracks if track.kind == "audio"), None)
                events.append(replace(self._programme, tracks=tracks, audio=audio, video=video))
            elif not isinstance(event, RecordingEnded):
                events.append(event)
        return events
