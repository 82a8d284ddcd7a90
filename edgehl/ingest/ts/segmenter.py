"""Splits one programme's packets into independently playable segments.

A segment is a PAT, a PMT, and the programme's original packets from a random-access point. It is
buffered until it is complete, so that the DVR stores it with one write.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edgehl.ingest.events import SegmentReady, Track
from edgehl.ingest.picture_index import PictureIndex
from edgehl.ingest.timeline import MAX_INTERVAL_S, Epoch
from edgehl.ingest.ts.packets import NULL_PID, PID_COUNT, SCRAMBLED, UNIT_START, PacketBlock
from edgehl.ingest.ts.tables import PAT_PID, Pmt, build_pat
from edgehl.media.mpegts import PACKET_BYTES
from edgehl.records import Segment

MIN_SEGMENT_S = 2.0
# Each file costs several kilobytes of metadata, so low-bitrate streams get longer segments.
LOW_RATE_BYTES_PER_S, MIN_LOW_RATE_SEGMENT_S = 100_000, 5.0
# Limits for video without detectable random-access points.
MAX_SEGMENT_S, MAX_SEGMENT_BYTES = 20.0, 24_000_000
MIN_ZERO_COPY_RUN_PACKETS = 32


@dataclass(slots=True)
class PendingSegment:
    start: float
    epoch: Epoch
    discontinuity: bool
    video: Track | None
    start_offset: int  # in the input, in bytes
    parts: list[memoryview]
    size: int  # of `parts`
    pictures: PictureIndex = field(default_factory=PictureIndex)
    end: float = 0.0
    end_offset: int = 0
    incomplete_pids: set[int] = field(default_factory=set)  # a PES packet extends past `end`

    def add_packets(self, block: PacketBlock, mask: NDArray[np.bool_]) -> None:
        """Add the packets selected by `mask`: as views if their runs are long, else as one copy."""
        count = int(np.count_nonzero(mask))
        self.size += count * PACKET_BYTES
        dropped_count = len(block) - count
        if block.stride == PACKET_BYTES and dropped_count * MIN_ZERO_COPY_RUN_PACKETS < count:
            data = block.rows.reshape(-1).data
            edges = pairwise([-1, *(~mask).nonzero()[0].tolist(), len(block)])
            self.parts += (
                data[(a + 1) * PACKET_BYTES : b * PACKET_BYTES] for a, b in edges if b > a + 1
            )
        elif count:
            self.parts.append(block.rows.compress(mask, axis=0).reshape(-1).data)

    def add_pictures(
        self,
        block: PacketBlock,
        mask: NDArray[np.bool_] | None,
        pictures: list[tuple[int, int, bool]],
    ) -> None:
        """Call this before `add_packets`. Without `mask`, the offsets are those of the input."""
        if self.video is None:
            return
        indices = np.array([picture[0] for picture in pictures], np.intp)
        if mask is None:
            base_offset, self.pictures.stride = block.offset - self.start_offset, block.stride
            counts = indices
        else:
            base_offset, counts = self.size, indices - (~mask).nonzero()[0].searchsorted(indices)
        totals, index = block.count_payload_bytes(self.video.pid), self.pictures
        for (_, pts, is_keyframe), count, total in zip(
            pictures, counts.tolist(), totals[indices].tolist(), strict=True
        ):
            offset = base_offset + count * index.stride
            index.add_picture(pts, offset, index.payload_bytes + total, is_keyframe)
        index.payload_bytes += int(totals[-1])

    def to_event(self) -> SegmentReady:
        start_pts = self.epoch.to_timestamp(self.start)
        segment = Segment(self.start, self.end, start_pts, self.discontinuity)
        input_range = range(self.start_offset, self.end_offset)
        return SegmentReady(segment, self.parts, self.video, input_range, self.pictures)


class Segmenter:
    def __init__(self, keep_packets: bool, index_pictures: bool) -> None:
        self._keep_packets = keep_packets  # if False, only the boundaries are computed
        self._index_pictures = index_pictures
        # The packet index, PTS and keyframe flag of each picture in the next `add_packets`.
        self.next_pictures: list[tuple[int, int, bool]] = []
        self._open: PendingSegment | None = None
        self._closing: PendingSegment | None = None  # ended, but has incomplete PES packets
        self._ready: list[SegmentReady] = []
        self._end = 0.0  # of the previous segment
        self._next_offset = 0
        self._table_version = -1
        self.has_new_tracks = False  # the open segment's PMT is obsolete
        self._table_counters = [0, 0]  # continuity counters of the generated PAT and PMT
        self.needs_keyframe = False  # video packets are dropped while set: they are undecodable

    def set_programme(self, pmt: Pmt, video: Track | None) -> None:
        self._pmt, self._video = pmt, video
        self._table_version += 1
        self._pid_mask = np.zeros(PID_COUNT, bool)
        self._pid_mask[[pmt.pcr_pid, *(track.pid for track in pmt.tracks)]] = True
        self._pid_mask[[NULL_PID, PAT_PID]] = False
        if pmt.pcr_pid != pmt.pid:
            self._pid_mask[pmt.pid] = False

    def is_open(self, epoch: Epoch) -> bool:
        return self._open is not None and self._open.epoch is epoch and not self.has_new_tracks

    def is_due(self, position: float, offset: int) -> bool:
        """Return whether a keyframe at `position` and input byte `offset` starts a segment."""
        if self._open is None:
            return False
        duration_s = position - self._open.start + 0.001
        is_low_rate = offset - self._open.start_offset < LOW_RATE_BYTES_PER_S * duration_s
        if is_low_rate or not self._video:
            return duration_s >= MIN_LOW_RATE_SEGMENT_S
        return duration_s >= MIN_SEGMENT_S

    def is_overdue(self, position: float) -> bool:
        return self._open is not None and position - self._open.start >= MAX_SEGMENT_S

    @property
    def is_full(self) -> bool:
        return self._open is not None and self._open.size >= MAX_SEGMENT_BYTES

    @property
    def min_end(self) -> float:
        """A segment without a duration is discarded, even if it holds a picture."""
        return self._open.start + 0.001 if self._open else 0.0

    def start_segment(self, position: float, epoch: Epoch) -> None:
        """Start the first segment, or the first after a discontinuity."""
        start = self._end if position - self._end < MAX_INTERVAL_S else position
        self._open = self._create_segment(start, epoch, discontinuity=self._end > 0)
        self.has_new_tracks = False

    def split_segment(self, position: float) -> None:
        """End the open segment at `position` and start a contiguous one."""
        if (segment := self._open) is None or position <= segment.start:
            return
        self.end_segment(position, is_complete=False)
        self._open = self._create_segment(position, segment.epoch, discontinuity=False)

    def end_segment(self, position: float, is_complete: bool = True) -> None:
        """Unless `is_complete`, the segment waits for its last audio and subtitle packets."""
        self._emit_closing()
        segment, self._open = self._open, None
        if segment is None or position <= segment.start:
            return
        self._end = segment.end = position
        segment.end_offset = self._next_offset
        self._closing = segment
        if is_complete or not self._keep_packets:
            self._emit_closing()
        else:
            tracks = self._pmt.tracks
            segment.incomplete_pids = {t.pid for t in tracks if t.kind in ("audio", "subtitle")}

    def add_packets(self, block: PacketBlock, position: float) -> None:
        """Add the next packets of the input, which end at `position`."""
        self._next_offset = block.offset + len(block) * block.stride
        pictures, self.next_pictures = self.next_pictures, []
        if self._open is None or not len(block):
            return
        mask = self._select_packets(block, position) if self._keep_packets else None
        if self._index_pictures and not self.needs_keyframe:
            self._open.add_pictures(block, mask, pictures)
        if mask is not None:
            self._open.add_packets(block, mask)

    def drain_segments(self) -> list[SegmentReady]:
        ready, self._ready = self._ready, []
        return ready

    def _select_packets(self, block: PacketBlock, position: float) -> NDArray[np.bool_]:
        """Pass the closing segment its packets, and return the mask of the open segment's."""
        mask: NDArray[np.bool_] = self._pid_mask.take(block.pids) & (block.headers & SCRAMBLED == 0)
        if self.needs_keyframe and self._video:
            mask &= block.pids != self._video.pid
        if closing := self._closing:
            trailing = _mask_trailing_packets(block, closing.incomplete_pids)
            closing.add_packets(block, trailing)
            mask &= ~trailing
            if not closing.incomplete_pids or position > closing.end + MAX_INTERVAL_S:
                self._emit_closing()
        return mask

    def _emit_closing(self) -> None:
        if self._closing:
            self._ready.append(self._closing.to_event())
            self._closing = None

    def _create_segment(self, start: float, epoch: Epoch, discontinuity: bool) -> PendingSegment:
        head = b""
        sections = (PAT_PID, build_pat(self._pmt)), (self._pmt.pid, self._pmt.section)
        for index, (pid, section) in enumerate(sections):
            packets = section.to_packets(pid, self._table_version, self._table_counters[index])
            self._table_counters[index] += len(packets) // PACKET_BYTES
            head += packets
        parts, offset = [memoryview(head)], self._next_offset
        return PendingSegment(start, epoch, discontinuity, self._video, offset, parts, len(head))


def _mask_trailing_packets(block: PacketBlock, pids: set[int]) -> NDArray[np.bool_]:
    """Select the packets of `pids` before their next unit start, and remove those that have one."""
    mask = np.zeros(len(block), bool)
    for pid in list(pids):
        indices = block.find_packets(pid)
        starts = (block.headers[indices] & UNIT_START).nonzero()[0]
        if len(starts):
            indices = indices[: starts[0]]
            pids.remove(pid)
        mask[indices] = True
    return mask
