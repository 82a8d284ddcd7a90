"""Demuxes corrupted transport streams: python -m tools.trials.fuzz FILE... [--rounds N]

Fails if the demuxer raises, or emits audio blocks or segments out of order.
"""

import argparse
import random
from pathlib import Path

from edgehl.ingest.demuxer import InputDemuxer, iter_demux_events
from edgehl.ingest.events import AudioBlock, DemuxOptions, RecordingEnded, SegmentReady
from edgehl.ingest.sources.udp import RtpDepacketizer
from edgehl.ingest.ts.sections import compute_crc


def corrupt_stream(data: bytes, rng: random.Random) -> bytes:
    packets = [bytearray(data[offset : offset + 188]) for offset in range(0, len(data) - 187, 188)]
    unit_starts = [packet for packet in packets if packet[1] & 0x40]
    for _ in range(rng.choice([1, 10, 100, 1000])):
        packet = rng.choice(rng.choice([packets, unit_starts]))
        match rng.randrange(8):
            case 0:
                packets.insert(
                    rng.randrange(len(packets)),
                    bytearray(rng.randbytes(188)[: rng.randrange(188)]).ljust(40),
                )
            case 1:
                packets.insert(rng.randrange(len(packets)), packet)
            case 2 | 3 if len(packet) == 188:
                _corrupt_section(packet, rng)
            case _:
                packet[rng.randrange(rng.choice([6, 32, len(packet)]))] = rng.randrange(256)
    return b"".join(packets)


def _corrupt_section(packet: bytearray, rng: random.Random) -> None:
    """Recompute the CRC afterwards, so that the corrupt section reaches the table parser."""
    end = 8 + (int.from_bytes(packet[6:8]) & 0xFFF)
    if packet[4] == 0 and 17 < end <= 188:
        for _ in range(rng.randint(1, 4)):
            packet[rng.randrange(8, end - 4)] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        if rng.random() < 0.3:  # relabel it as a different table
            pid, packet[5] = rng.choice([(0, 0), (0x11, 0x42), (0x12, 0x4E), (0x1FFB, 0xC8)])
            packet[1:3] = (0x4000 | pid).to_bytes(2)
        packet[end - 4 : end] = compute_crc(bytes(packet[5 : end - 4]))


def run_round(data: bytes, seed: int) -> int:
    """Demux one corrupted copy of `data`, and return its segment count."""
    rng = random.Random(seed)
    data, read_size = corrupt_stream(data, rng), rng.choice([1316, 20_000, 1 << 20])
    RtpDepacketizer().extract_payload(
        bytes([0x80 | rng.randrange(64)]) + rng.randbytes(rng.randrange(40))
    )
    demuxer = InputDemuxer(
        DemuxOptions(rng.choice([None, None, None, 1, "Sport"]), emit_tables=seed % 2 == 0)
    )
    blocks = (data[offset : offset + read_size] for offset in range(0, len(data), read_size))
    sample_end, segment_end, segment_count = 0, 0.0, 0
    for event in iter_demux_events(blocks, demuxer):
        if isinstance(event, AudioBlock):
            assert event.start >= sample_end, seed
            sample_end = event.start + len(event.samples)
        elif isinstance(event, SegmentReady):
            assert segment_end <= event.segment.start < event.segment.end, seed
            segment_end, segment_count = event.segment.end, segment_count + 1
        elif isinstance(event, RecordingEnded):
            assert event.duration >= segment_end, seed
            sample_end, segment_end = 0, 0.0
    return segment_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=200)
    args = parser.parse_args()
    for path in args.files:
        data = path.read_bytes()[:600_000]
        segment_count = sum(run_round(data, seed) for seed in range(args.rounds))
        print(f"{path.name}: {args.rounds} corrupted copies, {segment_count} segments", flush=True)


if __name__ == "__main__":
    main()
