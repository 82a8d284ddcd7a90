"""Buffers the start of a stream until a programme can be selected."""

from dataclasses import dataclass

from edgehl.ingest.events import Track
from edgehl.ingest.timeline import MAX_SKEW_S
from edgehl.ingest.ts.packets import NULL_PID, PacketBlock
from edgehl.ingest.ts.stream_scanner import StreamScanner
from edgehl.ingest.ts.table_cache import TableCache
from edgehl.ingest.ts.tables import Pmt, build_pmt
from edgehl.media.mpegts import CLOCK_HZ, compute_tick_delta

TIMEOUT_S = 2.5  # of stream time; DVB repeats the slowest required table, the SDT, every 2 s
MAX_PACKETS = 50_000  # 9 MB, or 2 s of a full multiplex
SLICE_PACKETS = 64  # selecting at fixed packet counts makes the result independent of read sizes
RADIO_TIMEOUT_S = 1.0  # for video that the PMT omits
SCRAMBLED_PROBLEM = "the programme is scrambled"


@dataclass(frozen=True, slots=True)
class ProgrammeSelection:
    pmt: Pmt
    is_synthesized: bool
    first_pts: dict[int, int]  # by PID, for those that have carried a PES packet

    def compute_origin(self, tracks: list[Track]) -> int:
        """Return the timestamp of position 0: the earliest first PTS of `tracks`."""
        first, *others = (self.first_pts[t.pid] for t in tracks if t.pid in self.first_pts)
        deltas = (compute_tick_delta(first, other) for other in others)
        return first + min([0, *(delta for delta in deltas if delta > -MAX_SKEW_S * CLOCK_HZ)])


class Probe:
    def __init__(self, requested: int | str | None) -> None:
        """`requested` is a programme number or service name; None selects the first playable."""
        self._requested = requested
        self.problem: str | None = None
        self.scrambled = False
        self.remainder: PacketBlock | None = None
        self.tables = TableCache()
        self._reset_buffer()

    def _reset_buffer(self) -> None:
        self.blocks: list[PacketBlock] = []
        self._packet_count = 0
        self._scanner = StreamScanner()

    def scan_block(self, block: PacketBlock) -> ProgrammeSelection | None:
        """Return the selection once it is known. The end of `block` may then be in `remainder`."""
        start = 0
        while start < len(block):
            part = block[start : start + SLICE_PACKETS - self._packet_count % SLICE_PACKETS]
            for _ in self.tables.iter_updates(part):
                pass
            self._scanner.scan_block(part)
            self.blocks.append(part)
            start += len(part)
            self._packet_count += len(part)
            if self._packet_count % SLICE_PACKETS:
                break
            is_final = self._scanner.duration_s > TIMEOUT_S or self._packet_count >= MAX_PACKETS
            if selection := self.select_programme(is_final):
                self.remainder = block[start:]
                return selection
            if is_final:
                self._reset_buffer()
        return None

    def select_programme(self, is_final: bool) -> ProgrammeSelection | None:
        """Unless `is_final`, return a selection only if more data could not change it."""
        tables, scanner = self.tables, self._scanner
        for number in self._list_candidates():
            if pmt := tables.pmts.get(number):
                pmt = scanner.correct_pmt(pmt, adds_tracks=is_final and len(tables.pmt_pids) == 1)
                tracks = [track for track in pmt.tracks if track.kind in ("video", "audio")]
                is_active = any(track.pid in scanner.streams for track in tracks)
                if is_active and (is_final or self._is_complete(tracks)):
                    return ProgrammeSelection(pmt, False, self._get_first_pts())
            if not is_final:
                break
        if is_final and (pmt := self._synthesize_pmt()):
            return ProgrammeSelection(pmt, True, self._get_first_pts())
        self._update_problem(is_final)
        return None

    def _is_complete(self, tracks: list[Track]) -> bool:
        """Return whether `tracks` are verified, and no missing audio or video may yet appear."""
        scanner, kinds = self._scanner, {track.kind for track in tracks}
        if "audio" not in kinds or not all(map(scanner.is_verified, tracks)):
            return False
        if "video" in kinds:
            return True
        has_unlisted_video = len(self.tables.pmt_pids) == 1 and any(
            stats.is_video for stats in scanner.streams.values()
        )
        return scanner.duration_s > RADIO_TIMEOUT_S and not has_unlisted_video

    def _list_candidates(self) -> list[int]:
        requested, numbers = self._requested, self.tables.pmt_pids
        if isinstance(requested, str):
            words, get_name = requested.casefold().split(), self.tables.get_service_name
            return [n for n in numbers if (get_name(n) or "").casefold().split() == words]
        return [number for number in numbers if requested in (None, number)]

    def _get_first_pts(self) -> dict[int, int]:
        return {pid: stats.first_pts for pid, stats in self._scanner.streams.items()}

    def _is_requested_missing(self) -> bool:
        has_pat = bool(self.tables.pmt_pids)
        return self._requested is not None and has_pat and not self._list_candidates()

    def _synthesize_pmt(self) -> Pmt | None:
        """A tuner that filters PIDs may pass no PMT, but then it passes only one programme."""
        listed_pids = {track.pid for pmt in self.tables.pmts.values() for track in pmt.tracks}
        if not listed_pids.isdisjoint(self._scanner.streams) or self._is_requested_missing():
            return None
        tracks, used_pids = self._scanner.list_tracks(), self._scanner.streams
        free_pid = next((pid for pid in range(0x20, NULL_PID) if pid not in used_pids), None)
        return build_pmt(free_pid, tracks) if tracks and free_pid else None

    def _update_problem(self, is_final: bool) -> None:
        tables, candidates = self.tables, self._list_candidates()
        pids = {t.pid for n in candidates if n in tables.pmts for t in tables.pmts[n].tracks}
        scrambled_pids = self._scanner.scrambled_pids
        if is_final and self._is_requested_missing():
            services = tables.list_services()
            available = ", ".join(f"{s.service_id} {s.name or ''}".strip() for s in services)
            self.problem = f"there is no programme {self._requested!r}; the stream has {available}"
            self.scrambled = False
        elif scrambled_pids & (pids or scrambled_pids) - {NULL_PID}:
            self.problem, self.scrambled = SCRAMBLED_PROBLEM, True
        elif is_final and self._packet_count:
            contents = "tables but no" if tables.pmt_pids or tables.present_sections else "no"
            self.problem, self.scrambled = f"the stream has {contents} audio or video", False
