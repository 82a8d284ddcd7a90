"""The `Demuxer` for MPEG-TS. It tracks table updates and channel changes."""

from collections import deque
from dataclasses import replace

from edgehl.ingest.events import DemuxEvent, DemuxOptions, InputStatus, Programme
from edgehl.ingest.timeline import Timeline
from edgehl.ingest.ts.packets import Framer, PacketBlock
from edgehl.ingest.ts.probe import TIMEOUT_S, Probe, ProgrammeSelection
from edgehl.ingest.ts.programme_demuxer import ProgrammeDemuxer
from edgehl.ingest.ts.service_info import EIT_NOW, SDT
from edgehl.ingest.ts.stream_scanner import StreamScanner
from edgehl.ingest.ts.table_cache import TableCache
from edgehl.ingest.ts.table_monitor import TableMonitor
from edgehl.ingest.ts.tables import PMT, Pmt, amend_pmt

NO_PROGRAMME = Programme(None, (), None, None)


class TsDemuxer:
    input_type = bytes

    def __init__(
        self, options: DemuxOptions, status: InputStatus, timeline: Timeline | None = None
    ) -> None:
        """Without a `timeline`, position 0 is the stream's first timestamp."""
        self._options, self._status, self._timeline = options, status, timeline
        self._framer = Framer()
        self._probe: Probe | None = None
        self._demuxer: ProgrammeDemuxer | None = None
        self._tables = TableCache()
        self._declared_pmt: Pmt | None = None  # before corrections
        self._scanner: StreamScanner | None = None
        self._monitor = TableMonitor() if options.emit_tables else None
        self._programme = NO_PROGRAMME  # as last emitted
        self._queue: deque[tuple[PacketBlock, bool]] = deque()  # block, whether it was probed
        self._events: list[DemuxEvent] = []

    def demux_input(self, data: bytes) -> list[DemuxEvent]:
        previous_count = self._framer.sync_loss_count
        for block in self._framer.iter_blocks(data):
            self._queue.append((block, False))
            if self._monitor:
                self._events += self._monitor.scan_block(block)
        self._status.faults["sync_losses"] += self._framer.sync_loss_count - previous_count
        return self._process_queue()

    def mark_discontinuity(self) -> list[DemuxEvent]:
        self._framer = Framer()
        if self._demuxer:
            self._demuxer.mark_discontinuity()
        return self._process_queue()

    def end_input(self) -> list[DemuxEvent]:
        self._queue.extend((block, False) for block in self._framer.flush_remainder())
        events = self._process_queue()
        while probe := self._probe:
            self._probe = None
            self._apply_selection(probe, probe.select_programme(is_final=True))
            events += self._process_queue()
        self._end_recording()
        if self._status.scrambled:
            self._status.add_loss("audio", self._status.problem)
        return events + self._process_queue()

    def _process_queue(self) -> list[DemuxEvent]:
        while self._queue:
            block, was_probed = self._queue.popleft()
            # A block without the programme's PIDs is probed: the tuner may have changed channel.
            if self._demuxer and (was_probed or self._demuxer.has_packets_in(block)):
                probe, self._probe = self._probe, None
                if probe:
                    self._queue.extendleft((b, True) for b in [block, *reversed(probe.blocks)])
                else:
                    self._demux_block(self._demuxer, block)
            else:
                self._probe = self._probe or Probe(self._options.programme)
                self._apply_selection(self._probe, self._probe.scan_block(block))
        if self._demuxer:
            self._events += self._demuxer.drain_events()
        events, self._events = self._events, []
        return events

    def _apply_selection(self, probe: Probe, selection: ProgrammeSelection | None) -> None:
        if selection is None:
            if probe.problem and not (self._demuxer and self._probe is None):
                self._status.problem, self._status.scrambled = probe.problem, probe.scrambled
            return
        # The probe's tables are kept. Parsing its blocks again would replay obsolete versions.
        self._probe, self._tables = None, probe.tables
        if self._demuxer and self._is_same_channel(selection):
            self._demuxer.update_pmt(selection.pmt, set(selection.first_pts))
        else:
            self._end_recording()
            self._demuxer = ProgrammeDemuxer(selection, self._options, self._status, self._timeline)
            stream_id = None if selection.is_synthesized else probe.tables.stream_id
            self._programme = replace(NO_PROGRAMME, stream_id=stream_id)
        self._declared_pmt, self._scanner = probe.tables.pmts.get(selection.pmt.number), None
        self._emit_programme(self._demuxer)
        for block in probe.blocks:
            self._demuxer.add_block(block)
        if probe.remainder:
            self._queue.appendleft((probe.remainder, True))

    def _is_same_channel(self, selection: ProgrammeSelection) -> bool:
        if selection.is_synthesized:
            return set(selection.pmt.tracks) <= set(self._programme.tracks)
        return selection.pmt.number == self._programme.number and not self._has_retuned()

    def _demux_block(self, demuxer: ProgrammeDemuxer, block: PacketBlock) -> None:
        tables, number = self._tables, demuxer.pmt.number
        start = 0
        has_tables = self._programme.stream_id is not None
        for index, section in tables.iter_updates(block) if has_tables else ():
            if section.table_id in (PMT, EIT_NOW) and section.extension != number:
                continue
            demuxer.add_block(block[start:index])
            start = index
            if self._has_retuned():
                self._end_recording()
                self._queue.appendleft((block[index:], False))
                return
            is_foreign = section.table_id == SDT and section.extension != tables.stream_id
            if is_foreign and self._programme.service:  # the next multiplex's, before its PAT
                continue
            if (pmt := tables.pmts.get(number)) and pmt != self._declared_pmt:
                self._update_pmt(demuxer, pmt)
            self._emit_programme(demuxer)
        self._check_tracks(demuxer, block[start:])
        demuxer.add_block(block[start:])

    def _update_pmt(self, demuxer: ProgrammeDemuxer, pmt: Pmt) -> None:
        """Apply a new version of the PMT, and keep the corrections of its unchanged entries."""
        previous = set(self._declared_pmt.tracks if self._declared_pmt else ())
        changed_pids = {track.pid for track in previous ^ set(pmt.tracks)}
        kept = [t for t in demuxer.pmt.tracks if t not in previous and t.pid not in changed_pids]
        self._declared_pmt, self._scanner = pmt, None
        demuxer.update_pmt(amend_pmt(pmt, kept) if kept else pmt)

    def _check_tracks(self, demuxer: ProgrammeDemuxer, block: PacketBlock) -> None:
        """While a track is missing or undecodable, look for a substitute or a wrong stream type."""
        lacks_video = self._programme.stream_id is None and demuxer.video is None
        if not (lacks_video or demuxer.needs_scan(block)):
            self._scanner = None
            return
        scanner = self._scanner = self._scanner or StreamScanner()
        scanner.scan_block(block)
        if scanner.duration_s > TIMEOUT_S:
            self._scanner = None
            pmt = scanner.correct_pmt(demuxer.pmt, adds_tracks=len(self._tables.pmt_pids) <= 1)
            demuxer.update_pmt(pmt, set(scanner.streams))
            self._emit_programme(demuxer)

    def _has_retuned(self) -> bool:
        tables, programme = self._tables, self._programme
        network_ids = {tables.network_id, programme.network_id} - {None}
        return (
            len(network_ids) > 1
            or tables.stream_id not in (None, programme.stream_id)
            or (tables.is_pat_complete and programme.number not in tables.pmt_pids)
        )

    def _emit_programme(self, demuxer: ProgrammeDemuxer) -> None:
        tables, previous, number = self._tables, self._programme, demuxer.pmt.number
        programme = replace(
            previous,
            number=number,
            tracks=demuxer.pmt.tracks,
            audio=demuxer.audio,
            video=demuxer.video,
            service=tables.get_service_name(number) or previous.service,
            network_id=previous.network_id if tables.network_id is None else tables.network_id,
        )
        if number in tables.present_sections:
            event = tables.get_present_event(number)
            programme = replace(programme, guide_event=event, title=event.title if event else None)
        if programme != previous:
            self._programme = programme
            self._events += [*demuxer.drain_events(), programme]

    def _end_recording(self) -> None:
        if self._demuxer:
            self._events += self._demuxer.end_recording()
        self._demuxer = None
