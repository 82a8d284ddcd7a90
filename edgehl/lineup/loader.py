"""Loads and refreshes one line-up on its own thread."""

import ipaddress
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from edgehl.config.settings import LineupSettings
from edgehl.errors import InputError
from edgehl.ingest.events import ServiceListChanged, TableEvent
from edgehl.ingest.sources.polling import StopEvent
from edgehl.ingest.sources.source import get_source_kind
from edgehl.lineup import hdhomerun, m3u, multiplex, tvheadend
from edgehl.lineup.channel_list import ChannelList
from edgehl.lineup.detection import detect_type
from edgehl.lineup.documents import DocumentReader
from edgehl.lineup.guide import Guide
from edgehl.lineup.state import LineupState
from edgehl.lineup.xmltv import MAX_GUIDE_BYTES, XmltvReader
from edgehl.redaction import redact_urls

log = logging.getLogger(__name__)

FIRST_RETRY_DELAY_S = 1.0  # it doubles after each failure
MAX_CONNECT_DELAY_S = 10.0  # while there is no list and its server is unreachable
MAX_RETRY_DELAY_S = 3600.0  # after any other failure
GUIDE_RETRY_FACTOR = 300  # an invalid guide is retried after this multiple of its CPU time
TABLE_INTERVAL_S = 1.0  # a multiplex's tables are applied in batches
MAX_PENDING_TABLES = 10_000


class LineupLoader:
    def __init__(
        self,
        name: str,
        settings: LineupSettings,
        on_change: Callable[[], None],
        state: LineupState,
    ) -> None:
        self.name, self.settings, self.state = name, settings, state
        self._on_change = on_change
        self._stop_event = StopEvent()
        self._wakeup = threading.Event()
        self._pending_tables: deque[TableEvent] = deque(maxlen=MAX_PENDING_TABLES)
        self._type = settings.type
        self._list = ChannelList()
        self._is_guide_partial = False
        self._guide_cpu_s = 0.0  # spent on the last guide, if it failed
        self._load_time = 0.0  # when the next load is due, on the monotonic clock
        self._thread = threading.Thread(target=self._run, name="lineup", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop_event.set()
        self._wakeup.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def request_reload(self) -> None:
        """Reload the list and the guide now."""
        self._load_time = 0.0
        self._wakeup.set()

    def add_table(self, event: TableEvent) -> None:
        self._pending_tables.append(event)
        self._wakeup.set()

    def _run(self) -> None:
        delay_s = FIRST_RETRY_DELAY_S
        while not self._stop_event.is_set():
            self._wakeup.clear()
            try:
                if time.monotonic() >= self._load_time:
                    self._load_time = time.monotonic() + self.settings.refresh
                    self._load_lineup()
                    delay_s = FIRST_RETRY_DELAY_S
                if self._pending_tables:
                    self._apply_tables()
                    self._stop_event.wait(TABLE_INTERVAL_S)
            except Exception as error:  # no document may end the thread
                is_unreachable = isinstance(error, OSError) and not _is_refusal(error)
                is_urgent = is_unreachable and self.state.updated is None
                delay_s = min(delay_s, MAX_CONNECT_DELAY_S if is_urgent else MAX_RETRY_DELAY_S)
                wait_s = max(delay_s, self._guide_cpu_s * GUIDE_RETRY_FACTOR)
                self._load_time = time.monotonic() + min(wait_s, self.settings.refresh)
                delay_s *= 2
                self._report_error(error)
            self._wakeup.wait(self._load_time - time.monotonic())

    def _load_lineup(self) -> None:
        settings, self._guide_cpu_s = self.settings, 0.0
        reader = DocumentReader(settings.url, settings.headers, self._stop_event)
        lineup_type = self._type = self._type or detect_type(reader)
        if lineup_type == "multiplex":
            is_known = any(channel.source.url == settings.url for channel in self.state.channels)
            if not is_known or _allows_second_reader(settings.url):
                self._pending_tables.extend(multiplex.scan_multiplex(settings, reader))
            else:
                self._pending_tables.appendleft(ServiceListChanged(self.state.stream_services))
            self._apply_tables()
        elif lineup_type == "tvheadend":
            self._publish_list(tvheadend.read_channels(reader), type=lineup_type)
        elif lineup_type == "hdhomerun":
            self._publish_list(hdhomerun.read_hdhomerun(reader), type=lineup_type)
        else:
            self._publish_list(m3u.read_m3u(reader), type=lineup_type)
        start_cpu_s = time.thread_time()
        try:
            warning = self._load_guide(reader) or self._list.warning
        except (OSError, InputError, sqlite3.Error) as error:
            if not isinstance(error, OSError):
                self._guide_cpu_s = time.thread_time() - start_cpu_s
            raise InputError(f"guide: {_describe_error(error)}") from None
        state = self.state
        event_count = state.guide.event_count if state.guide else 0
        message = "line-up %s: %d channels, %d skipped, %d programmes"
        log.info(message, self.name, len(state.channels), state.skipped_count, event_count)
        if warning:
            log.warning("line-up %s: %s", self.name, warning)
        self._publish_state(is_loaded=True, error=None, warning=warning)

    def _load_guide(self, reader: DocumentReader) -> str | None:
        """Return a warning or None. A failure keeps the previous guide, else what was read."""
        settings, entries, channels = self.settings, self._list.entries, self.state.channels
        locations = [settings.guide] if settings.guide else self._list.guide_locations
        if not locations and self.state.type != "tvheadend":
            if self.state.type != "multiplex":
                self._publish_state(guide=None)
            return None
        guide, errors, invalid_time_count = Guide(), [], 0
        if not locations:
            tvheadend.read_events(reader, guide, entries, channels, settings.language)
        for index, location in enumerate(locations):
            xmltv = XmltvReader(guide, entries, channels, settings.language, index)
            try:
                with closing(reader.iter_blocks(location, MAX_GUIDE_BYTES)) as blocks:
                    xmltv.read(blocks)
            except (OSError, InputError) as error:
                errors.append(error)
            invalid_time_count += xmltv.invalid_time_count
        if locations and not errors and not guide.event_count:
            reason = "invalid start times" if invalid_time_count else "no matching id or name"
            errors.append(InputError(f"no programme for any channel of the list: {reason}"))
        # One dead link among several must not freeze the others' programmes.
        has_complete_document = len(errors) < max(len(locations), 1)
        if has_complete_document or not self.state.guide or self._is_guide_partial:
            self._is_guide_partial = not has_complete_document
            self._publish_state(guide=guide)
        if errors:
            raise errors[0]
        if invalid_time_count:
            return f"guide: {invalid_time_count} programmes have an invalid start time"
        return None

    def _apply_tables(self) -> None:
        # With an XMLTV guide configured, the stream's events are ignored.
        guide = None if self.settings.guide else self.state.guide or Guide()
        services = None
        while self._pending_tables:
            event = self._pending_tables.popleft()
            if isinstance(event, ServiceListChanged):
                services = event.services
            elif guide:
                guide.replace_events(event.service_id, event.events)
                guide.link_channel(f"{self.name}:{event.service_id}", event.service_id)
        changes: dict[str, Any] = {"guide": guide} if guide else {}
        if services is None:
            self._publish_state(**changes)
        else:
            channel_list = multiplex.build_channel_list(services, self.settings)
            self._publish_list(channel_list, type="multiplex", stream_services=services, **changes)

    def _publish_list(self, channel_list: ChannelList, **changes: Any) -> None:
        if not channel_list.entries:
            raise InputError(
                f"none of the {channel_list.skipped_count} entries is an unprotected stream over"
                " HTTP, UDP or RTP"
                if channel_list.skipped_count
                else "the list has no channels"
            )
        channels = tuple(channel_list.build_channels(self.name, self.settings.language))
        pairs = zip(channel_list.entries, channels, strict=True)
        self._list = channel_list
        self._publish_state(
            channels=self.state.channels if channels == self.state.channels else channels,
            services={entry.service: channel for entry, channel in pairs if entry.service},
            skipped_count=channel_list.skipped_count,
            tuner_count=channel_list.tuner_count,
            updated=time.time(),
            **changes,
        )

    def _report_error(self, error: Exception) -> None:
        message = _describe_error(error)
        if message != self.state.error and not self._stop_event.is_set():
            log.warning("line-up %s: %s", self.name, message)
            self._publish_state(error=message)

    def _publish_state(self, **changes: Any) -> None:
        if not self._stop_event.is_set():
            self.state = replace(self.state, **changes)
            self._on_change()


def _describe_error(error: Exception) -> str:
    if getattr(error, "status", None) in (401, 403):  # Tvheadend answers 403 to both mistakes
        return f"{redact_urls(str(error))}: check the password and the user's rights"
    if isinstance(error, OSError | InputError | sqlite3.Error):
        return redact_urls(getattr(error, "strerror", None) or str(error))
    return f"unexpected {type(error).__name__}"  # its message may quote a URL


def _is_refusal(error: OSError) -> bool:
    """Servers lock out a client that keeps sending rejected credentials."""
    return getattr(error, "status", None) in (401, 403, 429)


def _allows_second_reader(url: str) -> bool:
    """A scan of a device, a pipe or a unicast port would take the data from a recording."""
    kind = get_source_kind(url)
    if kind != "udp":
        return kind in ("file", "http")
    try:
        return ipaddress.ip_address(urlsplit(url).hostname or "").is_multicast
    except ValueError:
        return False
