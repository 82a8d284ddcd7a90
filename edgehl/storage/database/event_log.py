"""The ordered log of events for subscribers.

A persisted event is written in the same transaction as its change, so nothing is published before
it is durable, and a cursor survives a restart. A transient event is held only in memory.
"""

import json
import re
import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from edgehl.errors import RequestError
from edgehl.storage.database.connection import Database
from edgehl.storage.database.write_queue import WriteQueue

MAX_PERSISTED_EVENTS = 20_000  # about a week of sport; 6 MB
MAX_TRANSIENT_EVENTS = 64
PAGE_SIZE = 100
TRIM_INTERVAL_EVENTS = 100

_CURSOR_PATTERN = re.compile(r"([0-9a-z]{5})\.([0-9]{1,18})")
_CURSOR_EXPIRED = "the events after this cursor have expired: subscribe without one, then list"


class LoggedEvent(NamedTuple):
    id: int  # for a transient event, that of the preceding persisted event
    method: str
    params: dict[str, Any]


class EventLog:
    def __init__(self, database: Database, queue: WriteQueue, store_name: str) -> None:
        self.last_id: int = database.fetch_rows("SELECT coalesce(max(id), 0) FROM notices")[0][0]
        self._database = database
        self._queue = queue
        self._store_name = store_name
        self._lock = threading.Lock()
        self._callbacks: set[Callable[[], None]] = set()
        self._transient_events: deque[LoggedEvent] = deque(maxlen=MAX_TRANSIENT_EVENTS)
        self._transient_count = 0

    @property
    def published_count(self) -> int:
        return self.last_id + self._transient_count

    def append_event(self, db: sqlite3.Connection, method: str, params: dict[str, Any]) -> None:
        """Persist an event in the transaction `db`, and publish it after the commit."""
        row = method, json.dumps(params, separators=(",", ":"))
        event_id = db.execute("INSERT INTO notices VALUES (NULL, ?, ?)", row).lastrowid or 0
        if event_id % TRIM_INTERVAL_EVENTS == 0:
            db.execute("DELETE FROM notices WHERE id <= ?", (event_id - MAX_PERSISTED_EVENTS,))

        def publish_event() -> None:
            with self._lock:
                self.last_id = event_id
                self._notify_subscribers()

        self._queue.call_after_commit(publish_event)

    def publish_transient(self, method: str, params: dict[str, Any]) -> None:
        with self._lock:
            self._transient_events.append(LoggedEvent(self.last_id, method, params))
            self._transient_count += 1
            self._notify_subscribers()

    def add_listener(self, callback: Callable[[], None]) -> tuple[int, int]:
        """Return the `read_events` arguments for new events only. `callback` must not block."""
        with self._lock:
            self._callbacks.add(callback)
            return self.last_id, self._transient_count

    def remove_listener(self, callback: Callable[[], None]) -> None:
        with self._lock:
            self._callbacks.discard(callback)

    def read_events(
        self, after_id: int, transient_count: int
    ) -> tuple[list[LoggedEvent], int, int]:
        """Return the next page of events, and the arguments for the page after it."""
        with self._lock:
            page_end_id = min(self.last_id, after_id + PAGE_SIZE)
            unread_count = min(self._transient_count - transient_count, len(self._transient_events))
            unread = list(self._transient_events)[-unread_count:] if unread_count else []
            transient_count = self._transient_count - unread_count
        transient = [event for event in unread if event.id <= page_end_id]
        events = self._read_persisted(after_id, page_end_id) if page_end_id > after_id else []
        events += [event for event in transient if event.id >= after_id]
        events.sort(key=lambda event: event.id)
        return events, page_end_id, transient_count + len(transient)

    def format_cursor(self, after_id: int) -> str:
        return f"{self._store_name}.{after_id}"

    def parse_cursor(self, cursor: str) -> int:
        """Return the cursor's event id. Raises RequestError if the next event has been deleted."""
        match = _CURSOR_PATTERN.fullmatch(cursor)
        if not match or match[1] != self._store_name or int(match[2]) > self.last_id:
            raise RequestError("cursor_expired", _CURSOR_EXPIRED)
        after_id = int(match[2])
        self._read_persisted(after_id, min(self.last_id, after_id + 1))
        return after_id

    def _read_persisted(self, after_id: int, last_id: int) -> list[LoggedEvent]:
        sql = "SELECT id, method, params FROM notices WHERE id > ? AND id <= ? ORDER BY id"
        rows = self._database.fetch_rows(sql, (after_id, last_id))
        if len(rows) < last_id - after_id:
            raise RequestError("cursor_expired", _CURSOR_EXPIRED)
        return [LoggedEvent(row[0], row[1], json.loads(row[2])) for row in rows]

    def _notify_subscribers(self) -> None:
        for callback in self._callbacks:
            callback()
