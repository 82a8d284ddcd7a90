"""The `GopReader` for recent MPEG-TS segments, stored in the DVR or within the input file."""

import bisect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edgehl.ingest.events import SegmentReady, Track
from edgehl.ingest.picture_index import PictureIndex
from edgehl.ingest.ts import pes
from edgehl.ingest.ts.packets import UNIT_START, Framer, PacketBlock, join_payloads
from edgehl.media.mpegts import CLOCK_HZ, PACKET_BYTES
from edgehl.records import CodedPicture, Gop, Segment

HISTORY_S = 600.0  # far exceeds the search range of the video stage
MAX_CACHED_SEGMENTS = 3  # their GOPs take 0.5 kB per picture
READ_BYTES = PACKET_BYTES * 192 * 4

SegmentLocation = tuple[Path, range]  # a file and a byte range


@dataclass(frozen=True, slots=True, eq=False)
class _Entry:
    segment: Segment
    video: Track
    pictures: PictureIndex
    locate: Callable[[], SegmentLocation | None]


class SegmentGopReader:
    """`add_segment` may run on a different thread from the other methods."""

    def __init__(self, drop_cache: bool) -> None:
        self._drop_cache = drop_cache
        self._entries: list[_Entry] = []
        self._lock = threading.Lock()
        self._gop_cache: dict[_Entry, list[Gop]] = {}  # least recently used first
        self._read_paths: set[Path] = set()

    def add_segment(
        self, event: SegmentReady, locate: Callable[[], SegmentLocation | None]
    ) -> None:
        """`locate` returns the segment's current location, or None if it is not stored."""
        if event.video:
            with self._lock:
                self._entries.append(_Entry(event.segment, event.video, event.pictures, locate))
                if self._entries[0].segment.end < event.segment.end - HISTORY_S:
                    del self._entries[0]

    def iter_gops(self, start: float, end: float) -> Iterator[Gop]:
        with self._lock:
            first = bisect.bisect_right(self._entries, start, key=lambda entry: entry.segment.end)
            last = bisect.bisect_right(self._entries, end, key=lambda entry: entry.segment.start)
            entries = self._entries[first:last]
        for entry in entries:
            gops = self._load_gops(entry)
            for index, gop in enumerate(gops):
                ends_early = index + 1 < len(gops) and gops[index + 1].pictures[0].position <= start
                if not ends_early and (index == 0 or gop.pictures[0].position <= end):
                    yield gop

    def close(self) -> None:
        """Evict cached GOPs and, if `drop_cache`, the files' pages. The reader stays usable."""
        self._gop_cache = dict(list(self._gop_cache.items())[-1:])  # likely to be read again
        while self._drop_cache and self._read_paths:
            with suppress(OSError), self._read_paths.pop().open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _load_gops(self, entry: _Entry) -> list[Gop]:
        if (gops := self._gop_cache.pop(entry, None)) is None:
            location = entry.locate()
            gops = _build_gops(entry, *location, self._read_paths) if location else []
        self._gop_cache[entry] = gops
        if len(self._gop_cache) > MAX_CACHED_SEGMENTS:
            del self._gop_cache[next(iter(self._gop_cache))]
        return gops


def _build_gops(entry: _Entry, path: Path, extent: range, read_paths: set[Path]) -> list[Gop]:
    segment, video, stride = entry.segment, entry.video, entry.pictures.stride
    gops: list[list[CodedPicture]] = []
    for picture in entry.pictures.iter_pictures(segment.start_pts, len(extent)):
        if picture.is_keyframe:
            gops.append([])
        if gops:
            packets = extent[picture.extent.start : picture.extent.stop]
            read = partial(_read_picture, path, packets, stride, video.pid, read_paths)
            position = segment.start + picture.ticks / CLOCK_HZ
            gops[-1].append(CodedPicture(position, picture.size, read))
    return [Gop(video.codec, None, pictures) for pictures in gops]


def _read_picture(path: Path, extent: range, stride: int, pid: int, read_paths: set[Path]) -> bytes:
    parts = []
    for block in _read_blocks(path, extent, stride, read_paths):
        indices = block.find_payload_packets(pid)
        starts = (block.headers[indices] & UNIT_START).nonzero()[0]
        # A picture can continue in further PES packets, which have no timestamp.
        continuation, *units = join_payloads(block.rows[indices], starts.tolist())
        parts += [continuation, *(unit[pes.get_header_size(unit) :] for unit in units)]
    return b"".join(parts)


def _read_blocks(
    path: Path, extent: range, stride: int, read_paths: set[Path]
) -> Iterator[PacketBlock]:
    framer = Framer(stride)
    read_paths.add(path)
    try:
        with path.open("rb", buffering=0) as file:
            for offset in extent[::READ_BYTES]:
                data = os.pread(file.fileno(), min(READ_BYTES, extent.stop - offset), offset)
                yield from framer.iter_blocks(data)
    except OSError:  # retention deleted the segment, or the disk was removed
        return
    yield from framer.flush_remainder()
