"""Rewrites headers so that a cut can start at a non-IDR keyframe, as most broadcast ones are.

H.264 and HEVC order frames by a picture order count (POC). After a plain concatenation the count
jumps, often backwards, and decoders drop or reorder frames. Slice data is never changed.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import av
from av.stream import Stream

from edgehl.media.h264 import IDR, SLICE, SPS, get_length_size, iter_parameter_sets, read_sps_fields
from edgehl.media.libav import get_codec_name
from edgehl.media.nal import BitCursor, find_header_end, iter_nal_units, rewrite_headers

BLA, CRA = 16, 21  # HEVC NAL unit types
MAX_HISTORY_PACKETS = 32  # the maximum reordering depth, 16 frames, coded as fields


class HeaderRewriter:
    """Passes packets through, for codecs that need no rewriting, such as MPEG-2."""

    def rewrite_packet(self, packet: Any, starts_cut: bool) -> Any:
        """Return the packet to write. `starts_cut` is true for the first keyframe of a cut."""
        return packet


def create_header_rewriter(stream: Stream) -> HeaderRewriter:
    rewriter_classes = {"h264": _H264Rewriter, "hevc": _HevcRewriter}
    return rewriter_classes.get(get_codec_name(stream), HeaderRewriter)()


class _HevcRewriter(HeaderRewriter):
    """Changes a clean random access picture to a broken link access picture, as H.265 specifies."""

    def rewrite_packet(self, packet: Any, starts_cut: bool) -> Any:
        if not starts_cut:
            return packet
        extradata = packet.stream.codec_context.extradata or b""
        length_size = (extradata[21] & 3) + 1 if len(extradata) > 21 and extradata[0] == 1 else 0

        def convert_to_bla(unit: bytes) -> bytes:
            return bytes([unit[0] & 1 | BLA << 1]) + unit[1:] if unit[0] >> 1 == CRA else unit

        return _copy_packet(packet, rewrite_headers(bytes(packet), length_size, convert_to_bla))


@dataclass(frozen=True)
class _SliceLayout:
    """The slice header field widths that a sequence parameter set defines."""

    length_size: int
    colour_plane_bits: int
    frame_num_bits: int
    poc_bits: int  # 0 if the POC is derived from frame_num
    has_fields: bool

    def read_counters(self, bits: BitCursor, offsets: tuple[int, int] = (0, 0)) -> tuple[int, int]:
        """Return frame_num and pic_order_cnt_lsb (H.264, 7.3.3), adding `offsets` in `bits`."""
        unit_type = bits.read_bits(8) & 31
        for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
            bits.read_exp_golomb()
        bits.read_bits(self.colour_plane_bits)
        frame_num = bits.read_bits(self.frame_num_bits, offsets[0])
        if self.has_fields and bits.read_bits(1):  # field_pic_flag
            bits.read_bits(1)  # bottom_field_flag
        if unit_type == IDR:
            bits.read_exp_golomb()  # idr_pic_id
        return frame_num, bits.read_bits(self.poc_bits, offsets[1])

    def iter_slice_headers(self, packet: Any) -> Iterator[bytes]:
        data = bytes(packet)
        for start, end in iter_nal_units(data, self.length_size):
            if data[start] & 31 in (SLICE, IDR):
                yield data[start : find_header_end(data, start, end)]


class _H264Rewriter(HeaderRewriter):
    """Offsets frame_num and the POC to continue from the previous cut, until the next IDR frame.

    Frames reference each other by differences of these counters, which an offset preserves.
    """

    def __init__(self) -> None:
        self._layout: _SliceLayout | None = None
        self._history: deque[Any] = deque(maxlen=MAX_HISTORY_PACKETS)
        self._offsets: tuple[int, int] | None = None

    def rewrite_packet(self, packet: Any, starts_cut: bool) -> Any:
        if starts_cut:
            previous_layout, self._layout, self._offsets = self._layout, None, None
            with suppress(ValueError, StopIteration):  # corrupt headers: concatenate unchanged
                self._layout = _parse_slice_layout(packet)
                if previous_layout:
                    self._offsets = self._compute_offsets(previous_layout, self._layout, packet)
        if self._offsets and self._layout:
            data = rewrite_headers(bytes(packet), self._layout.length_size, self._renumber_slice)
            packet = _copy_packet(packet, data)
        self._history.append(packet)
        return packet

    def _compute_offsets(
        self, previous: _SliceLayout, current: _SliceLayout, keyframe: Any
    ) -> tuple[int, int]:
        # The splicer has already set each `pts` in the history to its output time.
        headers = [
            (packet.pts, header)
            for packet in self._history
            if (header := next(previous.iter_slice_headers(packet), None))
        ]
        last_reference = next(header for _, header in reversed(headers) if header[0] & 0x60)
        last_frame_num = previous.read_counters(BitCursor(last_reference))[0]
        last_poc = previous.read_counters(BitCursor(max(headers)[1]))[1]
        keyframe_header = next(current.iter_slice_headers(keyframe))
        frame_num, poc = current.read_counters(BitCursor(keyframe_header))
        return last_frame_num + 1 - frame_num, last_poc + 2 - poc

    def _renumber_slice(self, header: bytes) -> bytes:
        if header[0] & 31 == IDR:
            self._offsets = None
        if header[0] & 31 == SLICE and self._offsets and self._layout:
            with suppress(ValueError):
                bits = BitCursor(header)
                self._layout.read_counters(bits, self._offsets)
                return bits.to_bytes()
        return header


def _parse_slice_layout(keyframe: Any) -> _SliceLayout:
    """Parse the SPS in `keyframe`, or else in its stream's extradata (H.264, 7.3.2.1.1)."""
    extradata = keyframe.stream.codec_context.extradata or b""
    data, length_size = bytes(keyframe), get_length_size(extradata)
    units = (data[start:end] for start, end in iter_nal_units(data, length_size))
    units_by_precedence = chain(units, iter_parameter_sets(extradata))
    bits = next(BitCursor(unit) for unit in units_by_precedence if unit[0] & 31 == SPS)
    _, colour_plane_bits, frame_num_bits, poc_bits = read_sps_fields(bits)
    bits.read_exp_golomb()  # pic_height_in_map_units_minus1
    has_fields = not bits.read_bits(1)
    return _SliceLayout(length_size, colour_plane_bits, frame_num_bits, poc_bits, has_fields)


def _copy_packet(packet: Any, data: bytes) -> Any:
    copy = av.Packet(data)
    copy.time_base = packet.time_base
    copy.duration = packet.duration
    copy.is_keyframe = packet.is_keyframe
    return copy
