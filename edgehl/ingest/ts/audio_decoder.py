"""Reassembles and decodes the PES packets of one audio PID."""

from collections import Counter
from typing import cast

import av

from edgehl.ingest.audio_losses import FailureMeter
from edgehl.ingest.audio_resampler import DECODER_OPTIONS, AudioResampler, decode_packets
from edgehl.ingest.events import Track
from edgehl.ingest.ts import pes
from edgehl.ingest.ts.packets import UNIT_START, ContinuityCounter, PacketBlock, join_payloads

MAX_PES_BYTES = 200_000  # above the 16-bit length field of an audio PES packet
MAX_PENDING_PACKETS = 4000  # 9 s of AC-3 at its maximum bitrate, in case timestamps stall
# After up to three lost packets, the frames that follow are misplaced by at most a frame or two.
MAX_RESUMED_DELTA = 4
BATCH_FRAMES = 24  # decoded at once: 0.6 MB of 5.1 AAC
EMPTY_PES_HEADER = b"\0\0\1\xbd\0\0\x80\0\0"
UNPARSED_CODECS = ("s302m", "pcm_bluray")  # one frame per PES packet


class AudioDecoder:
    """Queues PES packets until a block is due, because each decoder run starts with a cold cache.

    A PES packet is split at a short loss of TS packets, and truncated at a longer one.
    """

    def __init__(self, track: Track, resampler: AudioResampler, faults: Counter[str]) -> None:
        self._pid, self._codec, self._extradata = track.pid, track.codec, track.extradata
        self._resampler, self._faults = resampler, faults
        self._continuity = ContinuityCounter()
        self._partial_pes: bytes | None = None
        self._position: float | None = None  # of `_partial_pes`
        self._pending: list[tuple[float | None, bytes, bool]] = []  # position, payload, gap follows
        self._pending_packet_count = 0
        self.failures = FailureMeter()
        self._reset_codec()

    @property
    def is_full(self) -> bool:
        return self._pending_packet_count > MAX_PENDING_PACKETS

    def add_packets(self, block: PacketBlock, positions: dict[int, float]) -> None:
        """`positions` maps the index in `block` of each PES start to its position."""
        if not len(indices := block.find_payload_packets(self._pid)):
            return
        self._pending_packet_count += len(indices)
        headers = block.headers[indices]
        deltas, starts = self._continuity.compute_deltas(headers), headers & UNIT_START != 0
        if not deltas.all():  # the standard allows duplicate packets
            keep = (deltas > 0) | starts
            indices, deltas, starts = indices[keep], deltas[keep], starts[keep]
        splits = (starts | (deltas != 1)).nonzero()[0]
        continuation, *runs = join_payloads(block.rows[indices], splits.tolist())
        if self._partial_pes is not None and len(self._partial_pes) < MAX_PES_BYTES:
            self._partial_pes += continuation
        columns = (column[splits].tolist() for column in (indices, deltas, starts))
        for run, index, delta, is_start in zip(runs, *columns, strict=True):
            is_resumable = self._partial_pes is not None and delta <= MAX_RESUMED_DELTA
            self._queue_pes(gap_follows=delta != 1)
            if is_start:
                self._partial_pes, self._position = run, positions.get(index)
            elif is_resumable and self._codec not in UNPARSED_CODECS:
                self._partial_pes, self._position = EMPTY_PES_HEADER + run, None

    def decode_pending(self) -> None:
        pending, self._pending, self._pending_packet_count = self._pending, [], 0
        batch: list[tuple[float | None, list[av.Packet]]] = []
        packet_count = 0
        for position, payload, gap_follows in pending:
            if payload:
                batch.append((position, packets := self._parse_frames(payload)))
                packet_count += len(packets)
            if gap_follows or packet_count >= BATCH_FRAMES:
                self._decode_batch(batch)
                batch, packet_count = [], 0
            if gap_follows:
                self._reset_codec()  # otherwise the parser would join parts of different frames
        self._decode_batch(batch)

    def mark_discontinuity(self) -> None:
        self._queue_pes(gap_follows=True)
        self.decode_pending()

    def flush_frames(self) -> None:
        self._queue_pes(gap_follows=False)
        self.decode_pending()
        frames = decode_packets(self._decoder, self._parse_frames(b""), Counter())
        self._resampler.add_frames(None, frames)
        self.failures.update(None, frames)

    def _decode_batch(self, batch: list[tuple[float | None, list[av.Packet]]]) -> None:
        """Decode all of `batch` first: alternating with other work costs CPU cache misses."""
        decoded = [decode_packets(self._decoder, packets, self._faults) for _, packets in batch]
        for (position, _), frames in zip(batch, decoded, strict=True):
            self._resampler.add_frames(position, frames)
            self.failures.update(position, frames)

    def _queue_pes(self, gap_follows: bool) -> None:
        data, self._partial_pes, payload = self._partial_pes, None, b""
        if data and (header_size := pes.get_header_size(data)):
            length = int.from_bytes(data[4:6])
            payload = data[header_size : 6 + length if length else None]
        self._pending.append((self._position, payload, gap_follows))

    def _parse_frames(self, payload: bytes) -> list[av.Packet]:
        if self._codec in UNPARSED_CODECS:
            return [av.Packet(payload)] if payload else []
        try:
            return self._parser.parse(payload)
        except av.FFmpegError:
            self._faults["sound_errors"] += 1
            return []

    def _reset_codec(self) -> None:
        # mp3float decodes all three MPEG layers, which share a stream type. The parser has its
        # own context, because it sets the context's codec to the layer that it detects.
        name = "mp3float" if self._codec in ("mp2", "mp3") else self._codec
        self._parser = av.CodecContext.create(name, "r")
        self._decoder = cast(av.AudioCodecContext, av.CodecContext.create(name, "r"))
        if self._extradata:
            self._parser.extradata = self._decoder.extradata = self._extradata
        self._decoder.options = dict(DECODER_OPTIONS.get(self._codec, {}))
