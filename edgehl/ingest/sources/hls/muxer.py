"""Muxes the fragments of a variant and of its audio renditions into one MPEG-TS stream."""

import heapq
import io
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream

from edgehl.ingest.sources.events import Loss, Splice
from edgehl.ingest.sources.hls.fragment import Fragment, TimedPacket
from edgehl.ingest.sources.hls.master_playlist import AudioLabel
from edgehl.ingest.sources.polling import MAX_BLOCK_BYTES, READ_BYTES
from edgehl.ingest.track_selection import to_iso_639_2
from edgehl.media.libav import TS_CODECS, get_codec_name
from edgehl.media.mpegts import CLOCK_HZ, PACKET_BYTES, PTS_MODULUS, compute_tick_delta

MUXER_OPTIONS = {"mpegts_copyts": "1", "max_interleave_delta": "1000000", "flush_packets": "1"}
TIME_BASE = Fraction(1, CLOCK_HZ)
MAX_OVERLAP = CLOCK_HZ // 2  # ticks; a larger backward step is a timestamp jump


class TrackInput(NamedTuple):
    label: AudioLabel
    template: Fragment
    packets: list[TimedPacket]


class FragmentMuxer:
    """Keeps the input's timestamps, and restarts when they jump back or a codec changes."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._container: OutputContainer | None = None
        self._formats: list[object] = []
        self._outputs: list[list[Stream | None]] = []  # by track, then by `stream_index`
        self._last_dts: dict[int, int] = {}  # by output index
        self._end = 0  # unwrapped

    def mux_tracks(self, tracks: list[TrackInput]) -> Iterator[bytes | Splice | Loss]:
        """The first of `tracks` is the variant."""
        main = tracks[0].template
        formats: list[object] = [(track.label, track.template.format) for track in tracks]
        start = self._end + compute_tick_delta(self._end, main.start)
        if not self._container or formats != self._formats or start < self._end - MAX_OVERLAP:
            yield from self.flush_output()
            yield from self._open_container(tracks)
            # The muxer writes timestamps modulo 2^33, and needs them positive.
            self._formats, start = formats, main.start % PTS_MODULUS + PTS_MODULUS
        self._end = start + main.end - main.start
        queues = [
            self._iter_packets(*pair, start) for pair in zip(tracks, self._outputs, strict=True)
        ]
        for _, packet in heapq.merge(*queues, key=lambda item: item[0]):
            assert self._container
            try:
                self._container.mux(packet)
            except av.FFmpegError as error:
                yield from _report_loss(packet.stream, f"cannot be muxed: {error.strerror}")
            if self._buffer.tell() >= MAX_BLOCK_BYTES:
                yield self._pop_block()
        if self._buffer.tell() >= PACKET_BYTES:
            yield self._pop_block()

    def flush_output(self) -> Iterator[bytes | Splice]:
        container, self._container = self._container, None
        if container:
            with suppress(av.FFmpegError):
                container.close()
            if block := self._pop_block():
                yield block
            yield Splice()

    def _open_container(self, tracks: list[TrackInput]) -> Iterator[Loss]:
        self._container = container = av.open(
            self._buffer, "w", "mpegts", container_options=MUXER_OPTIONS, buffer_size=READ_BYTES
        )
        self._outputs, self._last_dts = [], {}
        for label, template, _ in tracks:
            outputs: list[Stream | None] = []
            self._outputs.append(outputs)
            for stream in template.streams:
                is_copied = get_codec_name(stream) in TS_CODECS
                outputs.append(_add_output(container, stream, label) if is_copied else None)
                if not is_copied:
                    yield from _report_loss(stream, "in HLS cannot be recorded")

    def _iter_packets(
        self, track: TrackInput, outputs: list[Stream | None], start: int
    ) -> Iterator[tuple[int, av.Packet]]:
        track.packets.reverse()
        while track.packets:  # consumed, so that the output can reuse their memory
            input_dts, input_pts, stream_index, packet = track.packets.pop()
            if (output := outputs[stream_index]) is None:
                continue
            dts = start + compute_tick_delta(start, input_dts)
            pts = start + compute_tick_delta(start, input_pts)
            if dts <= (last_dts := self._last_dts.get(output.index, -1)):
                if output.type == "audio" and dts < last_dts:
                    continue  # repeated by a playlist with other segment boundaries
                dts = last_dts + 1  # the muxer rejects a repeated DTS
            self._last_dts[output.index] = dts
            duration = round((packet.duration or 0) * float(packet.time_base or 0) * CLOCK_HZ)
            packet.stream, packet.time_base = output, TIME_BASE
            packet.dts, packet.pts, packet.duration = dts, max(pts, dts), duration
            yield dts, packet

    def _pop_block(self) -> bytes:
        data = self._buffer.getvalue()
        size = len(data) - len(data) % PACKET_BYTES
        self._buffer.seek(0)
        self._buffer.truncate()
        self._buffer.write(data[size:])
        return data[:size]


def _report_loss(stream: Stream | None, problem: str) -> Iterator[Loss]:
    if stream and stream.type in ("audio", "video"):
        reason = f"{get_codec_name(stream)} {stream.type} {problem}"
        yield Loss("audio" if stream.type == "audio" else "video", reason)


def _add_output(container: OutputContainer, stream: Stream, label: AudioLabel) -> Stream:
    output = container.add_stream_from_template(stream, opaque=True)
    is_audio = stream.type == "audio"
    if language := (is_audio and to_iso_639_2(label.language)) or stream.language:
        output.metadata["language"] = language
    if (is_audio and label.is_description) or stream.disposition & Disposition.visual_impaired:
        output.metadata.setdefault("language", "und")  # the descriptor also holds the audio type
        output.disposition = Disposition.visual_impaired
    return output
