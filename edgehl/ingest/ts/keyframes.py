"""Detects the video PES packets that start at a random-access point."""

import re
from collections.abc import Iterable, Iterator

from edgehl.ingest.ts.packets import (
    HAS_ADAPTATION,
    HAS_PAYLOAD,
    SCRAMBLED,
    UNIT_START,
    PacketBlock,
    get_payload,
)

RANDOM_ACCESS = 0x40
MAX_PREFIX_PACKETS = 64  # 11 kB of SEI messages, captions or filler before the first slice

# Group 1 is the start code of a sequence header or an intra-coded picture. The other alternative
# is that of any other picture.
_PICTURE_STARTS = {
    codec: re.compile(rb"\x00\x00\x01(?:" + pattern + b")")
    for codec, pattern in {
        "mpeg2video": rb"(\xb3)|\x00",
        "mpeg4": rb"([\xb0\xb3\x20]|\xb6[\x00-\x3f])|\xb6[\x40-\xff]",
        "h264": rb"([\x25\x45\x65\x27\x47\x67])|[\x01\x21\x41\x61\x22\x42\x62]",
        "hevc": rb"([\x20\x22\x24\x26\x28\x2a\x40\x42]\x01)|[\x00-\x13][\x01-\x07]",
        "vvc": rb"\x00(?:([\x39\x41\x49\x71\x79])|[\x01-\x1f])",
        "vc1": rb"([\x0e\x0f])|\x0d",
    }.items()
}


def starts_keyframe(packet: bytes, codec: str, following: Iterable[bytes] = ()) -> bool | None:
    """Check the random-access indicator, then start codes, since some muxers do not set it.

    `following` lazily yields the next packets of the PID. Return None if more are needed.
    """
    if packet[3] & HAS_ADAPTATION and packet[4] and packet[5] & RANDOM_ACCESS:
        return True
    if (pattern := _PICTURE_STARTS.get(codec)) is None:
        return True  # every picture is a candidate, so that none is dropped
    data = get_payload(packet)
    data, packets = data[9 + data[8] :], iter(following)
    for _ in range(MAX_PREFIX_PACKETS):
        if match := pattern.search(data):
            return match[1] is not None
        if (next_packet := next(packets, None)) is None:
            return None
        if next_packet[1] & UNIT_START >> 16:
            break
        data = data[-4:] + get_payload(next_packet)  # a start code may span two packets
    return False


def iter_following_packets(
    first_block: PacketBlock, index: int, later_blocks: Iterable[PacketBlock]
) -> Iterator[bytes]:
    """Yield the clear payload packets of the same PID after packet `index` of `first_block`."""
    pid = int(first_block.pids[index])
    for block in (first_block, *later_blocks):
        indices = block.find_packets(pid)
        for following in indices[indices.searchsorted(index, "right") :]:
            packet = block.get_packet(following)
            if packet[3] & (HAS_PAYLOAD | SCRAMBLED) == HAS_PAYLOAD:
                yield packet
        index = -1
