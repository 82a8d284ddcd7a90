"""MPEG-TS constants and timestamps (ISO/IEC 13818-1). The gateway imports this: no numpy."""

import re
import struct

PACKET_BYTES = 188
SYNC_BYTE = 0x47
CLOCK_HZ = 90_000
PTS_MODULUS = 1 << 33  # timestamps wrap after 26.5 hours

_UNIT_START = re.compile(rb"[\x40-\x7f]")  # matches byte 1 of a packet
_HAS_ADAPTATION = re.compile(rb"[\x20-\x3f]")  # matches byte 3
_HAS_PCR = 0x10
# A PTS or DTS field is a 4-bit prefix, then 3, 15 and 15 bits, each followed by a marker bit.
_unpack_timestamp = struct.Struct(">BHH").unpack_from


def compute_tick_delta(earlier: int, later: int, modulus: int = PTS_MODULUS) -> int:
    """Return the signed `later - earlier` of smallest magnitude, modulo `modulus`."""
    return (later - earlier + modulus // 2) % modulus - modulus // 2


def decode_timestamp(data: bytes | bytearray, offset: int) -> int:
    """Return the 90 kHz ticks in the 5-byte PTS or DTS field at `offset`."""
    high, middle, low = _unpack_timestamp(data, offset)
    ticks: int = (high & 0x0E) << 29 | middle >> 1 << 15 | low >> 1
    return ticks


def shift_timestamps(data: bytearray, ticks: int) -> None:
    """Add `ticks` to every PCR, PTS and DTS in place (sections 2.4.3.4 and 2.4.3.6).

    This lets distant segments play as one stream. mpv, Kodi and other libav-based players ignore
    HLS discontinuity tags: at a timestamp jump they lose the duration, cannot seek, and may stop.
    """
    aligned_size = len(data) - len(data) % PACKET_BYTES
    for match in _HAS_ADAPTATION.finditer(data[3:aligned_size:PACKET_BYTES]):
        start = match.start() * PACKET_BYTES
        if data[start + 4] >= 7 and data[start + 5] & _HAS_PCR:
            pcr = int.from_bytes(data[start + 6 : start + 12]) + (ticks << 15)
            data[start + 6 : start + 12] = (pcr % (PTS_MODULUS << 15)).to_bytes(6)
    for match in _UNIT_START.finditer(data[1:aligned_size:PACKET_BYTES]):
        start = match.start() * PACKET_BYTES
        end = start + PACKET_BYTES
        pes = start + (5 + data[start + 4] if data[start + 3] & 0x20 else 4)
        if pes + 14 <= end and data[pes : pes + 3] == b"\0\0\1" and data[pes + 6] >> 6 == 2:
            field_count = (data[pes + 7] >> 6).bit_count()
            for offset in range(pes + 9, min(pes + 9 + 5 * field_count, end - 4), 5):
                _write_timestamp(data, offset, decode_timestamp(data, offset) + ticks)


def _write_timestamp(data: bytearray, offset: int, ticks: int) -> None:
    """Overwrite the field at `offset`, preserving its prefix and marker bits."""
    bits = int.from_bytes(data[offset : offset + 5]) & 0xF1_0001_0001
    bits |= (ticks >> 30 & 7) << 33 | (ticks >> 15 & 0x7FFF) << 17 | (ticks & 0x7FFF) << 1
    data[offset : offset + 5] = bits.to_bytes(5)
