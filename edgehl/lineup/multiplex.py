"""Lists the services of a multiplex from its own tables."""

import time
from collections.abc import Iterable
from contextlib import closing

from edgehl.config.settings import LineupSettings, SourceSettings
from edgehl.errors import InputError
from edgehl.ingest.demuxer import InputDemuxer
from edgehl.ingest.events import DemuxOptions, GuideUpdated, Service, ServiceListChanged, TableEvent
from edgehl.ingest.sources.events import Outage
from edgehl.ingest.sources.source import Source
from edgehl.lineup.channel_list import ChannelList, ListEntry, ServiceId
from edgehl.lineup.documents import DocumentReader

# DVB repeats the SDT and the present event within 2 s, and the first day's schedule within 10 s.
SCAN_DURATION_S = 12.0
NAMED_SCAN_DURATION_S = 3.0  # suffices if no schedule is being received
MAX_SCAN_BYTES = 80_000_000


def scan_multiplex(settings: LineupSettings, reader: DocumentReader) -> list[TableEvent]:
    """Return the table events at the start of the stream, which is closed on return."""
    source = Source(settings.url, headers=settings.headers)
    source.stop_event = reader.stop_event
    demuxer = InputDemuxer(DemuxOptions(audio_block_s=None, emit_segments=False, emit_tables=True))
    tables: list[TableEvent] = []
    start_time = guide_time = time.monotonic()
    is_named = False
    with closing(source.read(live=True)) as source_events:
        for source_event in source_events:
            reader.throttle_loading()
            if isinstance(source_event, Outage):
                if not tables:
                    raise OSError(source_event.reason)
                break
            for event in demuxer.demux_input(source_event):
                if isinstance(event, ServiceListChanged):
                    tables.append(event)
                    is_named = any(service.name for service in event.services)
                elif isinstance(event, GuideUpdated):
                    tables.append(event)
                    guide_time = time.monotonic()
            now = time.monotonic()
            is_complete = is_named and now - guide_time > NAMED_SCAN_DURATION_S
            is_over_limit = now - start_time > SCAN_DURATION_S or source.bytes_read > MAX_SCAN_BYTES
            if is_complete or is_over_limit:
                break
    tables += [event for event in demuxer.end_input() if isinstance(event, TableEvent)]
    if not any(isinstance(event, ServiceListChanged) for event in tables):
        raise InputError("no service list: expected an MPEG transport stream")
    return tables


def build_channel_list(services: Iterable[Service], settings: LineupSettings) -> ChannelList:
    result = ChannelList()
    for service in services:
        if not service.is_broadcast:
            result.skipped_count += 1
            continue
        key = str(service.service_id)
        source = SourceSettings(settings.url, service.service_id, headers=settings.headers)
        ids = ServiceId(service.network_id, service.stream_id, service.service_id)
        name = service.name or f"Service {key}"
        result.add_entry(ListEntry(key, name, service.number or key, source, service=ids))
    return result
