"""The timestamp, location and size of each coded picture of a segment, noted while demuxing."""

import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from edgehl.media.mpegts import PACKET_BYTES, compute_tick_delta

# Packed, because ten minutes of 60 fps video have 36,000 pictures. Each number wraps at 32 bits.
_ROW, _MASK = struct.Struct("<III?"), 0xFFFF_FFFF


class IndexedPicture(NamedTuple):
    ticks: int  # from the segment's `start_pts`
    extent: range  # of its packets, in bytes from the segment's start
    size: int  # of its payload, with the PES header
    is_keyframe: bool


class PictureIndex:
    def __init__(self) -> None:
        self._rows = bytearray()
        self.stride = PACKET_BYTES
        self.payload_bytes = 0  # of all video packets so far

    def add_picture(self, pts: int, offset: int, payload_offset: int, is_keyframe: bool) -> None:
        """`offset` counts all earlier bytes of the segment, and `payload_offset` only video's."""
        self._rows += _ROW.pack(pts & _MASK, offset & _MASK, payload_offset & _MASK, is_keyframe)

    def iter_pictures(self, start_pts: int, segment_bytes: int) -> Iterator[IndexedPicture]:
        """Yield the pictures in decoding order."""
        rows = [*_ROW.iter_unpack(self._rows), (0, segment_bytes, self.payload_bytes, False)]
        for (pts, offset, start, is_keyframe), (_, next_offset, end, _) in pairwise(rows):
            ticks = compute_tick_delta(start_pts, pts, _MASK + 1)
            yield IndexedPicture(
                ticks, range(offset, next_offset), end - start & _MASK, is_keyframe
            )
