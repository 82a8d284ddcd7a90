"""Frames a byte stream into 188-byte packets, and parses their headers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgehl.media.mpegts import PACKET_BYTES, SYNC_BYTE

Rows = NDArray[np.uint8]  # (packets, 188)
Headers = NDArray[np.integer[Any]]  # (packets,): the first four bytes, big-endian

STRIDES = (188, 192, 204)  # plain, with a Blu-ray timestamp prefix, with Reed-Solomon parity
LOCK_PACKETS = 5  # this many consecutive sync bytes occur once in 10^12 random bytes
PID_COUNT = 0x2000
NULL_PID = 0x1FFF
BODY_BYTES = PACKET_BYTES - 4

TRANSPORT_ERROR = 0x80_0000
UNIT_START = 0x40_0000
SCRAMBLED = 0x80
HAS_ADAPTATION = 0x20
HAS_PAYLOAD = 0x10
COUNTER_MASK = 0x0F

_PACKET_DTYPE = np.dtype((np.void, PACKET_BYTES))


@dataclass(slots=True, eq=False)
class PacketBlock:
    """Packets that are contiguous in the input, from byte `offset`, `stride` bytes apart."""

    rows: Rows
    headers: Headers
    pids: NDArray[np.intp]  # NULL_PID where the transport error indicator is set
    offset: int
    stride: int
    _indices_by_pid: dict[int, NDArray[np.intp]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: slice) -> "PacketBlock":
        if not key.start and key.stop is None:
            return self
        offset = self.offset + (key.start or 0) * self.stride
        return PacketBlock(self.rows[key], self.headers[key], self.pids[key], offset, self.stride)

    def get_packet(self, index: int) -> bytes:
        return self.rows[index].tobytes()

    def copy_packets(self, indices: NDArray[np.intp]) -> Iterator[tuple[int, int, bytes]]:
        """Return the index, the PID and the bytes of each packet at `indices`."""
        packets = self.rows[indices].view(_PACKET_DTYPE)[:, 0].tolist()
        return zip(indices.tolist(), self.pids[indices].tolist(), packets, strict=True)

    def find_packets(self, pid: int) -> NDArray[np.intp]:
        """Return the indices of the packets of `pid`. The result is cached: do not modify it."""
        if (indices := self._indices_by_pid.get(pid)) is None:
            indices = self._indices_by_pid[pid] = (self.pids == pid).nonzero()[0]
        return indices

    def find_unit_starts(self) -> NDArray[np.intp]:
        """Return the indices of unscrambled packets that start a PES packet or a section."""
        return (self.headers & (UNIT_START | SCRAMBLED) == UNIT_START).nonzero()[0]

    def find_payload_packets(self, pid: int) -> NDArray[np.intp]:
        """Return the indices of the unscrambled packets of `pid` that have a payload."""
        indices = self.find_packets(pid)
        return indices[self.headers[indices] & (HAS_PAYLOAD | SCRAMBLED) == HAS_PAYLOAD]

    def count_payload_bytes(self, pid: int) -> NDArray[np.int32]:
        """Return the unscrambled payload bytes of `pid` before each packet, then the total."""
        fields = self.headers & (TRANSPORT_ERROR | NULL_PID << 8 | SCRAMBLED | HAS_PAYLOAD)
        is_selected = fields == pid << 8 | HAS_PAYLOAD
        totals = np.zeros(len(self) + 1, np.int32)
        np.multiply(is_selected, np.int32(BODY_BYTES), out=totals[1:])
        shortened = (is_selected & (self.headers & HAS_ADAPTATION != 0)).nonzero()[0]
        totals[shortened + 1] -= np.minimum(self.rows[shortened, 4], BODY_BYTES - 1) + 1
        return np.add.accumulate(totals, out=totals)


class Framer:
    """Maintains packet sync across invalid data, lost bytes and reads of any size."""

    def __init__(self, stride: int = 0) -> None:
        self._stride = stride  # 0 while out of sync
        self._remainder = b""
        self._offset = 0  # of `_remainder` in the input
        self.sync_loss_count = 0

    def iter_blocks(self, data: bytes) -> Iterator[PacketBlock]:
        data = self._remainder + data
        array = np.frombuffer(data, np.uint8)
        start = 0
        lookahead_bytes = len(data)
        while True:
            if not self._stride:
                start, self._stride = _find_sync(data, start)
                if not self._stride:
                    break
            stride = self._stride
            count = min(len(data) - start, lookahead_bytes) // stride
            if not count:
                break
            rows = array[start : start + count * stride].reshape(count, stride)[:, :PACKET_BYTES]
            headers = rows[:, :4].view(">u4")[:, 0].astype(np.uint32)
            unsynced = (headers >> 24 != SYNC_BYTE).nonzero()[0]
            # A short lookahead after a sync loss keeps the cost linear in heavily corrupt data.
            lookahead_bytes = 64 * stride if len(unsynced) else lookahead_bytes * 2
            if len(unsynced):
                count, self._stride = int(unsynced[0]), 0
                self.sync_loss_count += 1
            if count:
                pids = (headers[:count] >> 8 & NULL_PID).astype(np.intp)  # for `take` on armv7
                pids[headers[:count] & TRANSPORT_ERROR != 0] = NULL_PID
                yield PacketBlock(rows[:count], headers[:count], pids, self._offset + start, stride)
            start += count * stride
        self._remainder = data[start:]
        self._offset += start

    def flush_remainder(self) -> Iterator[PacketBlock]:
        """Pad the last packet to a full stride: in a 192-byte stream, no prefix follows it."""
        return self.iter_blocks(bytes(max(self._stride - PACKET_BYTES, 0)))


def _find_sync(data: bytes, offset: int) -> tuple[int, int]:
    """Return (offset of the first packet, stride), or (offset to resume the search at, 0)."""
    while (offset := data.find(SYNC_BYTE, offset)) >= 0:
        for stride in STRIDES:
            first_bytes = data[offset : offset + LOCK_PACKETS * stride : stride]
            if first_bytes.count(SYNC_BYTE) == len(first_bytes):
                return offset, stride if len(first_bytes) == LOCK_PACKETS else 0
        offset += 1
    return len(data), 0


def is_transport_stream(head: bytes) -> bool:
    """Check continuity counters too, since a steady tone in a WAV file can match sync bytes."""
    counters: dict[int, int] = {}
    valid_count = 0
    for block in Framer().iter_blocks(head):
        for pid, header in zip(block.pids.tolist(), block.headers.tolist(), strict=True):
            is_null = pid == NULL_PID == header >> 8 & 0xFFFF
            valid_count += is_null or counters.get(pid) == header - 1 & COUNTER_MASK
            counters[pid] = header & COUNTER_MASK
    return valid_count >= max(LOCK_PACKETS, len(head) // PACKET_BYTES // 8)


def get_payload(packet: bytes) -> bytes:
    if not packet[3] & HAS_PAYLOAD:
        return b""
    return packet[5 + packet[4] :] if packet[3] & HAS_ADAPTATION else packet[4:]


def join_payloads(rows: Rows, splits: list[int]) -> list[bytes]:
    """Concatenate the payloads of `rows` into `len(splits) + 1` runs, of which any may be empty.

    Every row must have a payload. A new run starts at each row index in `splits`.
    """
    bodies = rows[:, 4:].tobytes()
    adaptation_rows = set((rows[:, 3] & HAS_ADAPTATION).nonzero()[0].tolist())
    runs, run, offset = [], [], 0
    for row in sorted(adaptation_rows | (split_rows := set(splits))):
        run.append(bodies[offset : row * BODY_BYTES])
        offset = row * BODY_BYTES
        if row in split_rows:
            runs.append(b"".join(run))
            run = []
        if row in adaptation_rows:
            offset += min(1 + bodies[offset], BODY_BYTES)
    return [*runs, b"".join([*run, bodies[offset:]])]


class ContinuityCounter:
    """Tracks the continuity counter of one PID."""

    def __init__(self) -> None:
        self._last: int | None = None

    def is_next(self, block: PacketBlock, index: int) -> bool:
        """Return whether packet `index` of the next `block` follows its PID's previous packet."""
        earlier = block[:index].find_payload_packets(int(block.pids[index]))
        last = int(block.headers[earlier[-1]]) if len(earlier) else self._last
        return last is not None and (int(block.headers[index]) - last) & COUNTER_MASK == 1

    def compute_deltas(self, headers: Headers) -> Headers:
        """For packets with a payload, return 1 if in order, 0 if duplicated, more after a loss."""
        deltas = np.empty_like(headers)
        np.subtract(headers[1:], headers[:-1], out=deltas[1:])
        deltas[0] = 1 if self._last is None else (int(headers[0]) - self._last) & COUNTER_MASK
        self._last = int(headers[-1])
        return deltas & COUNTER_MASK
