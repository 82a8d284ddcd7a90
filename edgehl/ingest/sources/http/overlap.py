"""Drops the data that a server repeats after a reconnection.

IPTV proxies and Icecast start each connection with a backlog. Timestamps alone cannot identify
it, since a transcoder restarts them with new content. So this remembers a fingerprint at each
anchor: the first packet of a PES packet, which contains its PTS, or the header of an audio frame.
"""

import re
import time
from array import array
from collections.abc import Iterator
from typing import NamedTuple

from edgehl.ingest.sources.events import Outage, SourceEvent
from edgehl.ingest.ts.packets import HAS_PAYLOAD, NULL_PID, ContinuityCounter, Framer
from edgehl.media.mpegts import PACKET_BYTES

HISTORY_ANCHORS = 30_000  # 5 minutes at 50 frames per second, with two audio tracks
MIN_MATCHING_ANCHORS = 50  # consecutive; enough to include both audio and video
# A backlog may start before the first connection did, so unknown data is held within these limits.
MAX_HELD_BYTES, MAX_HELD_S = 16_000_000, 2.0
JUNCTION_BYTES = PACKET_BYTES * 128
FRAME_HEAD_BYTES = 48

_PACKET_SYNC = re.compile(rb"G.{187}G.{187}G", re.DOTALL)
_UNIT_START = re.compile(rb"[\x40-\x5f]")  # matches byte 1 of a packet
_FRAME_SYNC = re.compile(rb"\xff(?=[\xe0-\xfe])")  # MPEG audio and ADTS


class Anchor(NamedTuple):
    offset: int  # in the connection
    fingerprint: int


class AnchorScanner:
    def __init__(self, is_ts: bool) -> None:
        self._find_anchors = _find_pes_starts if is_ts else _find_frame_starts
        self._remainder = b""
        self.offset = 0  # the number of bytes scanned

    def scan_block(self, block: bytes) -> list[Anchor]:
        data, base_offset = self._remainder + block, self.offset - len(self._remainder)
        anchors, scanned_size = self._find_anchors(data)
        self._remainder, self.offset = data[scanned_size:], self.offset + len(block)
        return [Anchor(base_offset + offset, fingerprint) for offset, fingerprint in anchors]


def _find_pes_starts(data: bytes) -> tuple[list[tuple[int, int]], int]:
    """Return (the anchors, the number of bytes scanned)."""
    if not (sync := _PACKET_SYNC.search(data)):
        return [], max(len(data) - 2 * PACKET_BYTES, 0)
    start = sync.start()
    end = len(data) - (len(data) - start) % PACKET_BYTES
    anchors = []
    for match in _UNIT_START.finditer(data[start + 1 : end : PACKET_BYTES]):
        offset = start + match.start() * PACKET_BYTES
        # The headers are excluded, because a server may rewrite counters and clock references.
        payload_offset = offset + (5 + data[offset + 4] if data[offset + 3] & 0x20 else 4)
        payload = data[payload_offset : offset + PACKET_BYTES]
        if payload.startswith(b"\0\0\1") and payload[7:8] >= b"\x80":  # it has a PTS
            anchors.append((offset, hash(payload)))
    return anchors, end


def _find_frame_starts(data: bytes) -> tuple[list[tuple[int, int]], int]:
    end = max(len(data) - FRAME_HEAD_BYTES, 0)
    offsets = (match.start() for match in _FRAME_SYNC.finditer(data, 0, end + 1))
    return [(offset, hash(data[offset : offset + FRAME_HEAD_BYTES])) for offset in offsets], end


class BacklogMatcher:
    """Finds the offset in a new connection at which its backlog ends."""

    def __init__(self, history: "array[int]", tail_bytes: int) -> None:
        self._known, self._last, self._tail_bytes = set(history), history[-1], tail_bytes
        self._min_match_count = min(MIN_MATCHING_ANCHORS, len(history))
        self._match_count = 0  # consecutive
        self._has_only_matches = True
        self.known_offset = 0  # everything before this offset is a repeat
        self.end_offset: int | None = None
        self.is_contiguous = False  # `end_offset` is exactly where the previous connection ended

    def add_anchor(self, anchor: Anchor) -> None:
        if self.end_offset is not None:
            return
        if anchor.fingerprint not in self._known:
            if self._match_count >= self._min_match_count:
                self.end_offset = self.known_offset
            self._match_count, self._has_only_matches = 0, False
            return
        self._match_count += 1
        is_confirmed = self._match_count >= self._min_match_count
        if anchor.fingerprint == self._last and (is_confirmed or self._has_only_matches):
            self.end_offset, self.is_contiguous = anchor.offset + self._tail_bytes, True
        if is_confirmed or self.is_contiguous:
            self.known_offset = anchor.offset

    @property
    def is_matching(self) -> bool:
        return self._match_count > 0 and (self._has_only_matches or self.known_offset > 0)


class OverlapFilter:
    """Filters the successive connections of one source."""

    def __init__(self) -> None:
        self._history = array("q")
        self._tail_bytes = 0  # delivered since the start of the last anchor
        self._junction = b""  # the last bytes delivered

    def filter_connection(
        self, events: Iterator[SourceEvent], is_ts: bool
    ) -> Iterator[SourceEvent]:
        """Yield `events` without the backlog. A discontinuous `Outage` precedes any gap."""
        scanner = AnchorScanner(is_ts)
        if self._history:
            # Audio restarts at the last frame, since libav discarded the incomplete one.
            matcher = BacklogMatcher(self._history, self._tail_bytes if is_ts else 0)
            yield from self._skip_backlog(events, scanner, matcher, is_ts)
            del matcher
        for event in events:
            if isinstance(event, bytes):
                self._record_block(event, scanner.scan_block(event), scanner.offset)
            yield event

    def _skip_backlog(
        self,
        events: Iterator[SourceEvent],
        scanner: AnchorScanner,
        matcher: BacklogMatcher,
        is_ts: bool,
    ) -> Iterator[SourceEvent]:
        held = bytearray()  # ends at `scanner.offset`
        anchors: list[Anchor] = []
        deadline = time.monotonic() + MAX_HELD_S
        error: OSError | None = None
        try:
            for event in events:
                if isinstance(event, bytes):
                    held += event
                    for anchor in scanner.scan_block(event):
                        matcher.add_anchor(anchor)
                        anchors.append(anchor)
                    del held[: max(len(held) - scanner.offset + matcher.known_offset, 0)]
                    anchors = [a for a in anchors if a.offset >= matcher.known_offset]
                else:
                    yield event
                if matcher.end_offset is not None:
                    if scanner.offset >= matcher.end_offset:
                        break
                elif len(held) > MAX_HELD_BYTES or (
                    time.monotonic() > deadline and not matcher.is_matching
                ):
                    break
        except OSError as read_error:
            error = read_error
        if matcher.end_offset is not None:
            del held[: len(held) - scanner.offset + matcher.end_offset]
        elif matcher.is_matching and len(held) <= MAX_HELD_BYTES:
            held.clear()  # the connection ended within the backlog
        if held or scanner.offset == matcher.end_offset:
            data = bytes(held)
            if is_ts and not matcher.is_contiguous and not _is_contiguous(self._junction, data):
                yield Outage("the stream has a gap")
            self._record_block(data, anchors, scanner.offset)
            yield data
        if error:
            raise error

    def _record_block(self, block: bytes, anchors: list[Anchor], end_offset: int) -> None:
        self._history.extend(anchor.fingerprint for anchor in anchors)
        if len(self._history) > HISTORY_ANCHORS * 5 // 4:
            del self._history[:-HISTORY_ANCHORS]
        if anchors:
            self._tail_bytes = end_offset - anchors[-1].offset
        else:
            self._tail_bytes += len(block)
        self._junction = (self._junction + block[-JUNCTION_BYTES:])[-JUNCTION_BYTES:]


def _is_contiguous(previous: bytes, following: bytes) -> bool:
    """Return whether packet sync and all continuity counters carry on from `previous`."""
    blocks = list(Framer().iter_blocks(previous + following[:JUNCTION_BYTES]))
    if len(blocks) != 1:
        return False
    headers, pids = blocks[0].headers, blocks[0].pids
    junction_index = (len(previous) - blocks[0].offset) // PACKET_BYTES
    has_payload = headers & HAS_PAYLOAD != 0
    shared_pids = set(pids[:junction_index].tolist()) & set(pids[junction_index:].tolist())
    runs = [headers[(pids == pid) & has_payload] for pid in shared_pids - {NULL_PID}]
    deltas = [ContinuityCounter().compute_deltas(run) for run in runs if len(run)]
    return bool(deltas) and all((run == 1).all() for run in deltas)
