"""Reports the service list and the programme guide of a whole multiplex."""

from edgehl.ingest.events import GuideUpdated, Service, ServiceListChanged, TableEvent
from edgehl.ingest.ts.packets import PacketBlock
from edgehl.ingest.ts.service_info import EIT_NOW, EIT_SCHEDULE, parse_eit
from edgehl.ingest.ts.table_cache import TableCache


class TableMonitor:
    """Has its own `TableCache`, so its output does not depend on which programme is selected."""

    def __init__(self) -> None:
        self._tables = TableCache(read_guide=True)
        self._services: tuple[Service, ...] = ()

    def scan_block(self, block: PacketBlock) -> list[TableEvent]:
        tables = self._tables
        events: list[TableEvent] = []
        for _, section in tables.iter_updates(block):
            if section.table_id == EIT_NOW or section.table_id in EIT_SCHEDULE:
                if guide_events := tuple(parse_eit(section, tables.standard)):
                    events.append(GuideUpdated(section.extension, guide_events))
            elif (services := tables.list_services()) != self._services:
                self._services = services
                events.append(ServiceListChanged(services))
        return events
