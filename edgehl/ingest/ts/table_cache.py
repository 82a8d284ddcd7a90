"""The latest contents of a stream's PSI and SI tables."""

from collections.abc import Iterator

import numpy as np

from edgehl.guide_event import GuideEvent
from edgehl.ingest.events import Service
from edgehl.ingest.ts import service_info as si
from edgehl.ingest.ts import tables
from edgehl.ingest.ts.packets import NULL_PID, PID_COUNT, PacketBlock
from edgehl.ingest.ts.sections import Section, SectionReader
from edgehl.media.genres import Standard

TABLE_IDS_BY_PID = {
    tables.PAT_PID: bytes([tables.PAT]),
    si.NIT_PID: bytes([si.NIT]),
    si.SDT_PID: bytes([si.SDT]),
    si.EIT_PID: bytes([si.EIT_NOW]),
    si.ATSC_PID: bytes([si.TERRESTRIAL_VCT, si.CABLE_VCT]),
}
RESERVED_PIDS = TABLE_IDS_BY_PID.keys() - {si.NIT_PID}  # outside DVB, any stream may use 0x10
MAX_SERVICES = 1024
MAX_SECTION_HASHES = 50_000  # an eight-day guide has a few hundred sections per service


class TableCache:
    """The public dictionaries are keyed by programme number."""

    def __init__(self, read_guide: bool = False) -> None:
        """With `read_guide`, also report the EIT's following events and schedule."""
        self.stream_id: int | None = None
        self.network_id: int | None = None
        self.pmt_pids: dict[int, int] = {}  # in PAT order
        self.is_pat_complete = False
        self.pmts: dict[int, tables.Pmt] = {}
        self.present_sections: dict[int, Section] = {}  # of the EIT
        self._read_guide = read_guide
        self._has_isdb_descriptor = False
        self._pat_sections: dict[int, dict[int, int]] = {}  # by section number
        self._service_sections: dict[tuple[int, int], Section] = {}  # by table and section number
        self._services: dict[int, Service] | None = None  # parsed on demand
        self._hashes: dict[tuple[int, int, int], int] = {}
        readers = {pid: SectionReader(ids) for pid, ids in TABLE_IDS_BY_PID.items()}
        if read_guide:
            readers[si.EIT_PID] = SectionReader(bytes([si.EIT_NOW, *si.EIT_SCHEDULE]))
        self._set_readers(readers)

    @property
    def standard(self) -> Standard:
        return si.get_standard(self.network_id, self._has_isdb_descriptor)

    def get_service_name(self, number: int) -> str | None:
        service = self._get_services().get(number)
        return service.name if service else None

    def get_present_event(self, number: int) -> GuideEvent | None:
        section = self.present_sections.get(number)
        return next(si.parse_eit(section, self.standard), None) if section else None

    def list_services(self) -> tuple[Service, ...]:
        """Return the services in the PAT: those that the stream carries."""
        services, stream_id = self._get_services(), self.stream_id or 0
        return tuple(
            services[number]._replace(stream_id=stream_id)
            if number in services
            else Service(self.network_id, stream_id, number)
            for number in self.pmt_pids
        )

    def iter_updates(self, block: PacketBlock) -> Iterator[tuple[int, Section]]:
        """Parse the tables in `block`, yielding (packet index, section) after each change."""
        start = 0
        while True:
            pid_mask = self._pid_mask
            indices = pid_mask.take(block.pids[start:]).nonzero()[0] + start
            for index, pid, packet in block.copy_packets(indices):
                for section in self._readers[pid].parse_packet(packet):
                    if self._apply_section(pid, section):
                        yield index, section
                if pid_mask is not self._pid_mask:  # a new PAT: filter the remaining packets again
                    start = index + 1
                    break
            else:
                return

    def _apply_section(self, pid: int, section: Section) -> bool:
        table_id, number = section.table_id, section.extension
        if table_id == tables.PMT and self.pmt_pids.get(number) != pid:
            return False
        if table_id == tables.PAT and not (section.last_number or tables.parse_pat(section.body)):
            return False  # a remultiplexer sends an empty PAT until it has found its service
        is_present_event = table_id == si.EIT_NOW and section.number == 0
        if pid == si.EIT_PID and not (is_present_event or self._read_guide):
            return False
        key, body_hash = (table_id, number, section.number), hash(section.body)
        if self._hashes.get(key) == body_hash:
            return False
        if table_id == tables.PAT:
            self._apply_pat(section)
        elif table_id == tables.PMT:
            self.pmts[number] = tables.parse_pmt(pid, section)
        elif pid in (si.SDT_PID, si.ATSC_PID):
            self._apply_service_section(section)
        elif is_present_event and (number in self.pmt_pids or len(self._hashes) < MAX_SERVICES):
            self.present_sections[number] = section
        if pid not in (tables.PAT_PID, si.ATSC_PID) and not self._has_isdb_descriptor:
            self._detect_isdb(section)
        if len(self._hashes) >= MAX_SECTION_HASHES:
            self._hashes.clear()
        self._hashes[key] = body_hash
        return True

    def _apply_service_section(self, section: Section) -> None:
        if section.table_id == si.SDT:
            self.network_id = int.from_bytes(section.body[:2])
        self._service_sections = {
            key: other
            for key, other in self._service_sections.items()
            if key[0] != section.table_id or key[1] <= section.last_number
        }
        self._service_sections[section.table_id, section.number] = section
        self._services = None

    def _detect_isdb(self, section: Section) -> None:
        is_pmt = section.table_id == tables.PMT
        entries = tables.iter_pmt_entries(section) if is_pmt else si.iter_section_entries(section)
        if any(si.has_isdb_descriptor(descriptors) for _, descriptors in entries):
            self._has_isdb_descriptor, self._services = True, None

    def _get_services(self) -> dict[int, Service]:
        if self._services is None:
            self._services = {
                service.service_id: service
                for (table_id, _), section in self._service_sections.items()
                for service in (
                    si.parse_sdt(section, self.standard)
                    if table_id == si.SDT
                    else si.parse_vct(section)
                )
            }
        return self._services

    def _apply_pat(self, section: Section) -> None:
        if section.extension != self.stream_id:
            if self.stream_id is not None:  # another multiplex
                self._hashes, self._service_sections, self.present_sections = {}, {}, {}
                self.network_id = self._services = None
                for reader in self._readers.values():
                    reader.reset()
            self.stream_id, self._pat_sections = section.extension, {}
        self._pat_sections[section.number] = tables.parse_pat(section.body)
        self.is_pat_complete = len(self._pat_sections) > section.last_number
        self.pmt_pids = {
            number: pid
            for _, entries in sorted(self._pat_sections.items())
            for number, pid in entries.items()
            if pid not in (*RESERVED_PIDS, NULL_PID)
        }
        self._hashes = {key: value for key, value in self._hashes.items() if key[0] != tables.PMT}
        pmt_readers = {pid: SectionReader(bytes([tables.PMT])) for pid in self.pmt_pids.values()}
        readers = {pid: self._readers[pid] for pid in RESERVED_PIDS}
        self._set_readers({si.NIT_PID: SectionReader(bytes([si.NIT]))} | readers | pmt_readers)

    def _set_readers(self, readers: dict[int, SectionReader]) -> None:
        self._readers = readers
        self._pid_mask = np.zeros(PID_COUNT, bool)
        self._pid_mask[list(readers)] = True
