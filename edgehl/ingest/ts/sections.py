"""Parses and serializes sections, the checksummed units of PSI and SI tables."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from edgehl.ingest.ts.packets import BODY_BYTES, COUNTER_MASK, HAS_PAYLOAD, get_payload
from edgehl.media.mpegts import PACKET_BYTES, SYNC_BYTE

Descriptors = list[tuple[int, bytes]]  # tag, data

STUFFING = 0xFF
_BIT_REVERSAL = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def compute_crc(data: bytes) -> bytes:
    """CRC-32/MPEG-2 is zlib's CRC-32 with reversed bits and no final inversion."""
    crc = zlib.crc32(data.translate(_BIT_REVERSAL)) ^ 0xFFFF_FFFF
    return crc.to_bytes(4, "little").translate(_BIT_REVERSAL)


@dataclass(frozen=True, slots=True)
class Section:
    table_id: int
    extension: int  # the transport stream id, programme number or service id
    number: int
    body: bytes
    last_number: int = 0

    def to_packets(self, pid: int, version: int, counter: int) -> bytes:
        """Serialize to TS packets whose continuity counters start at `counter`."""
        length = len(self.body) + 9
        head = [self.table_id, 0xB0 | length >> 8, length & 0xFF, *self.extension.to_bytes(2)]
        data = bytes([*head, 0xC1 | version % 32 << 1, self.number, self.last_number])
        data += self.body
        data = b"\0" + data + compute_crc(data)
        packets = b""
        for index, offset in enumerate(range(0, len(data), BODY_BYTES)):
            flags = (0 if offset else 0x40) | pid >> 8
            header = [SYNC_BYTE, flags, pid & 0xFF, HAS_PAYLOAD | counter + index & COUNTER_MASK]
            packet = bytes(header) + data[offset : offset + BODY_BYTES]
            packets += packet.ljust(PACKET_BYTES, bytes([STUFFING]))
        return packets


class SectionReader:
    """Reassembles the sections of one PID. The 4 KiB section limit bounds its buffer."""

    def __init__(self, table_ids: bytes) -> None:
        self._table_ids = table_ids
        self.reset()

    def reset(self) -> None:
        self._partial = b""
        self._last_payload = b""

    def parse_packet(self, packet: bytes) -> list[Section]:
        data = get_payload(packet)
        if data == self._last_payload or not data:  # unchanged tables repeat ten times per second
            return []
        self._last_payload = b""
        if not packet[1] & 0x40:
            return self._parse_sections(self._partial + data) if self._partial else []
        start = 1 + data[0]
        sections = self._parse_sections(self._partial + data[1:start]) if self._partial else []
        sections += self._parse_sections(data[start:])
        if not self._partial:
            self._last_payload = data
        return sections

    def _parse_sections(self, data: bytes) -> list[Section]:
        sections = []
        while len(data) >= 3 and data[0] != STUFFING:
            size = 3 + (int.from_bytes(data[1:3]) & 0xFFF)
            if len(data) < size:
                break
            raw, data = data[:size], data[size:]
            is_current = size >= 12 and raw[0] in self._table_ids and raw[5] & 1
            if is_current and compute_crc(raw[:-4]) == raw[-4:]:
                extension = int.from_bytes(raw[3:5])
                sections.append(Section(raw[0], extension, raw[6], raw[8:-4], raw[7]))
        self._partial = data if data and data[0] != STUFFING else b""
        return sections


def read_length_prefixed(data: bytes, offset: int) -> bytes:
    return data[offset + 1 : offset + 1 + int.from_bytes(data[offset : offset + 1])]


def iter_entries(
    data: bytes, header_size: int, length_mask: int = 0xFFF
) -> Iterator[tuple[bytes, Descriptors]]:
    """Yield (header, descriptors) for a table loop. A header ends in its descriptors' length."""
    while len(data) >= header_size:
        end = header_size + (int.from_bytes(data[header_size - 2 : header_size]) & length_mask)
        header, loop, data = data[:header_size], data[header_size:end], data[end:]
        descriptors = []
        while len(loop) >= 2:
            descriptors.append((loop[0], read_length_prefixed(loop, 1)))
            loop = loop[2 + loop[1] :]
        yield header, descriptors
