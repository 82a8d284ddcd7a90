"""Replaces the audio of a segment with one AAC track. Every other packet is kept unchanged.

Segments are converted independently and in any order, yet they join without a gap. AAC frames lie
on a grid that depends only on the PTS. Each segment holds the frames from the previous segment's
boundary to its own, and the encoder is primed with the end of the previous segment.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import av
import numpy as np

from edgehl.errors import EdgehlError
from edgehl.ingest.events import Track
from edgehl.ingest.track_selection import select_audio_track
from edgehl.ingest.ts.packets import NULL_PID, Framer, PacketBlock
from edgehl.ingest.ts.sections import SectionReader
from edgehl.ingest.ts.tables import PAT, PAT_PID, PMT, Pmt, parse_pat, parse_pmt
from edgehl.media.aac import ENCODER_BITS_PER_S, ENCODER_OPTIONS
from edgehl.media.libav import has_decoder
from edgehl.media.mpegts import CLOCK_HZ, PACKET_BYTES, PTS_MODULUS
from edgehl.web.aac.decoding import (
    RATE_HZ,
    FrameDecoder,
    Samples,
    TimedFrame,
    read_pes_packets,
    render_samples,
)
from edgehl.web.aac.muxing import FRAME_SAMPLES, replace_audio

# A frame's window and its choice of shape depend on the two frames that follow it.
LOOKAHEAD_FRAMES, PRIMING_FRAMES = 2, 4
PREROLL_TICKS = 0.3 * CLOCK_HZ  # covers those frames and the decoder's own priming
MAX_INTERLEAVE_SAMPLES = 2 * RATE_HZ  # audio that is further from its segment has a corrupt PTS
MAX_SEGMENT_S = 40  # bounds the memory for samples, at twice the segmenter's limit
MAX_TABLE_PACKETS = 64


@dataclass(frozen=True)
class SegmentData:
    data: bytes
    start: float
    end: float
    start_pts: int


@dataclass(frozen=True)
class _ParsedSegment:
    blocks: list[PacketBlock]
    start_pts: int  # unwrapped, so that the grid continues when the PTS wraps
    start: float  # `start_pts` in samples
    end: float

    def select_frames(self, frames: Sequence[TimedFrame]) -> list[TimedFrame]:
        start, end = self.start - MAX_INTERLEAVE_SAMPLES, self.end + MAX_INTERLEAVE_SAMPLES
        return [timed for timed in frames if start <= timed.start and timed.end <= end]

    def compute_boundary(self, frames: Sequence[TimedFrame]) -> int:
        """Return the index of the first AAC frame that is left to the next segment."""
        is_current = frames and frames[-1].end >= self.end - MAX_INTERLEAVE_SAMPLES
        end = round(frames[-1].end if is_current else self.end)
        return end // FRAME_SAMPLES - LOOKAHEAD_FRAMES


def convert_segment(
    segment: SegmentData, previous: SegmentData | None, language: str | None
) -> bytearray:
    """Convert the audio track that is preferred for `language`, unless it is absent or AAC.

    `previous` is the segment that `segment` continues, if it is stored.
    """
    current = _parse_segment(segment)
    pmt = _find_pmt(current.blocks)
    track = pmt and select_audio_track(pmt.tracks, language)
    if not pmt or not track or track.codec == "aac":
        return bytearray(segment.data)
    if not has_decoder(track.codec):
        raise EdgehlError(f"{track.codec} audio cannot be decoded")
    earlier = _parse_segment(previous) if previous else None
    first_index, frames = _convert_track(current, earlier, track)
    return replace_audio(current.blocks, pmt, replace(track, codec="aac"), first_index, frames)


def _parse_segment(segment: SegmentData) -> _ParsedSegment:
    wrap_count = round((segment.start * CLOCK_HZ - segment.start_pts) / PTS_MODULUS)
    start_pts = segment.start_pts + wrap_count * PTS_MODULUS
    start = start_pts * RATE_HZ / CLOCK_HZ
    end = start + min(segment.end - segment.start, MAX_SEGMENT_S) * RATE_HZ
    return _ParsedSegment(
        list(Framer(PACKET_BYTES).iter_blocks(segment.data)), start_pts, start, end
    )


def _find_pmt(blocks: Sequence[PacketBlock]) -> Pmt | None:
    """A segment starts with its PAT and PMT."""
    readers = {PAT_PID: SectionReader(bytes([PAT]))}
    for block in blocks[:1]:
        for index, pid in enumerate(block.pids[:MAX_TABLE_PACKETS].tolist()):
            for section in (
                readers[pid].parse_packet(block.get_packet(index)) if pid in readers else ()
            ):
                if pid != PAT_PID:
                    return parse_pmt(pid, section)
                pmt_pids = set(parse_pat(section.body).values()) - {PAT_PID, NULL_PID}
                readers |= {pmt_pid: SectionReader(bytes([PMT])) for pmt_pid in pmt_pids}
    return None


def _convert_track(
    current: _ParsedSegment, previous: _ParsedSegment | None, track: Track
) -> tuple[int, list[bytes]]:
    """Return the grid index of the first AAC frame of `current`, and its frames."""
    decoder, preroll = FrameDecoder(track.codec), []
    if previous and previous.blocks:
        packets = read_pes_packets(previous.blocks, track.pid, previous.start_pts, PREROLL_TICKS)
        preroll = previous.select_frames(list(decoder.decode_frames(packets)))
    packets = read_pes_packets(current.blocks, track.pid, current.start_pts)
    frames = current.select_frames(list(decoder.decode_frames(packets)))
    if previous:
        min_index = round(current.start - 2 * MAX_INTERLEAVE_SAMPLES) // FRAME_SAMPLES
        first_index = max(previous.compute_boundary(preroll), min_index)
    else:
        first_index = round(min([current.start, *(f.start for f in frames[:1])])) // FRAME_SAMPLES
    end_index = current.compute_boundary(frames)
    if end_index <= first_index:
        return first_index, []
    span = (
        (first_index - PRIMING_FRAMES) * FRAME_SAMPLES,
        (end_index + LOOKAHEAD_FRAMES) * FRAME_SAMPLES,
    )
    # The previous segment's conversion also placed its last sample at its timestamp.
    samples = render_samples(preroll + frames, preroll[-1:], *span)
    return first_index, _encode_frames(samples)[PRIMING_FRAMES:-LOOKAHEAD_FRAMES]


def _encode_frames(samples: Samples) -> list[bytes]:
    """Return one raw AAC frame for each `FRAME_SAMPLES` of `samples`."""
    encoder: Any = av.CodecContext.create("aac", "w")
    encoder.sample_rate, encoder.layout, encoder.format = RATE_HZ, "stereo", "fltp"
    encoder.bit_rate, encoder.options = ENCODER_BITS_PER_S, dict(ENCODER_OPTIONS)
    # The encoder rejects NaN, which a corrupt frame can decode to.
    frame = av.AudioFrame.from_ndarray(np.nan_to_num(samples).clip(-1, 1), "fltp", "stereo")
    frame.sample_rate, frame.time_base, frame.pts = RATE_HZ, Fraction(1, RATE_HZ), 0
    packets = encoder.encode(frame) + encoder.encode(None)
    return [bytes(packet) for packet in packets if packet.pts >= 0]
