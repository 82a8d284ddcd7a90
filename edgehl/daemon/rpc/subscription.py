"""One subscriber's offset in the event log, and its `until` position."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from edgehl.api.protocol import Notification
from edgehl.api.serializers import serialize_bookmark, serialize_span
from edgehl.bookmark import MAX_BOOKMARK_SPAN_S, filter_replays
from edgehl.recording_info import RecordingInfo
from edgehl.records import Span
from edgehl.storage.reader import PAGE_SIZE, Query, StorageReader

MAX_DEFERRED_REMOVALS = 100


class ViewerPosition(NamedTuple):
    recording_id: int
    until: float


class Subscription:
    """`until` filters only its own recording."""

    def __init__(
        self,
        reader: StorageReader,
        list_viewed_ids: Callable[[], Sequence[int]],
        wake: Callable[[], None],
    ) -> None:
        self._reader = reader
        self._event_log = reader.events
        self._list_viewed_ids = list_viewed_ids
        self._wake = wake
        self._offset: tuple[int, int] | None = None  # last event id, transient event count
        self._position: ViewerPosition | None = None
        self._backfills: deque[Iterator[Notification]] = deque()
        # Removals of bookmarks that may have been sent before their end moved past `until`.
        self._deferred_removals: deque[Notification] = deque(maxlen=MAX_DEFERRED_REMOVALS)

    def find_viewer_recording(self) -> RecordingInfo | None:
        return next(filter(None, map(self._reader.find_recording, self._list_viewed_ids())), None)

    def start(self, cursor: str | None, position: ViewerPosition | None) -> str:
        """Start or update the subscription. Return the cursor that it continues from."""
        after_id = None if cursor is None else self._event_log.parse_cursor(cursor)
        current_offset = self._event_log.add_listener(self._wake)
        previous, self._position = self._position, position
        if previous and (until := self._get_until(previous.recording_id)) > previous.until:
            self._backfills.append(self._iter_backfill(*previous, until))
        self._offset = (self._offset or current_offset) if after_id is None else (after_id, 0)
        return self._event_log.format_cursor(self._offset[0])

    def stop(self) -> None:
        self._event_log.remove_listener(self._wake)
        self._offset = None
        self._position = None
        self._backfills.clear()
        self._deferred_removals.clear()

    def get_event_count(self) -> int | None:
        return self._event_log.published_count if self._offset else None

    def pop_notifications(self) -> list[Notification]:
        if not self._offset:
            return []
        event_log = self._event_log
        pending = [(self._offset[0], removal) for removal in self._deferred_removals]
        self._deferred_removals.clear()
        events, last_id, transient_count = event_log.read_events(*self._offset)
        self._offset = last_id, transient_count
        pending += [(event.id, (event.method, event.params)) for event in events]
        # A backfill has each bookmark's current state, so no older event may follow it.
        if self._backfills and last_id == event_log.last_id:
            page = list(islice(self._backfills[0], PAGE_SIZE))
            pending += [(last_id, notification) for notification in page]
            if len(page) < PAGE_SIZE:
                self._backfills.popleft()
        if self._backfills or last_id < event_log.last_id:
            self._wake()
        notifications = [
            (visible[0], {"cursor": event_log.format_cursor(event_id), **visible[1]})
            for event_id, notification in pending
            if (visible := self._hide_spoilers(notification))
        ]
        return self._add_recording_fields(notifications) if notifications else []

    def _hide_spoilers(self, notification: Notification) -> Notification | None:
        method, params = notification
        if method.startswith("recording."):
            recording = params["recording"]
            if (until := self._get_until(recording["id"])) < math.inf:
                visible_count = self._reader.count_bookmarks(recording["id"], until)
                return method, params | {"recording": recording | {"highlights": visible_count}}
        if not (bookmark := params.get("bookmark")):
            return notification
        until = self._get_until(bookmark["recording"])
        if bookmark["end"] > until:
            if method == "bookmark.removed" and bookmark["start"] < until:
                self._deferred_removals.append(notification)
            return None
        all_replays = [Span(**span) for span in bookmark["replays"]]
        replays, cues = filter_replays(all_replays, bookmark["cues"], until)
        visible_fields = {"replays": [serialize_span(span) for span in replays], "cues": cues}
        return method, params | {"bookmark": bookmark | visible_fields}

    def _get_until(self, recording_id: int) -> float:
        if self._position and self._position.recording_id == recording_id:
            return self._position.until
        return math.inf

    def _add_recording_fields(self, notifications: list[Notification]) -> list[Notification]:
        """Add `background`, and for a bookmark the channel and title that a UI would announce."""
        find_recording = cache(self._reader.find_recording)
        find_viewer_recording = cache(self.find_viewer_recording)
        for method, params in notifications:
            if bookmark := params.get("bookmark"):
                info = find_recording(recording_id := bookmark["recording"])
                params["channel_id"] = info.channel_id if info else None
                params["channel"] = (info.channel or info.service) if info else None
                params["title"] = info.title if info else None
            elif method.startswith("recording."):
                recording_id = params["recording"]["id"]
            else:
                continue
            viewer_recording = find_viewer_recording()
            viewer_ids = [*self._list_viewed_ids()[:1], viewer_recording and viewer_recording.id]
            params["background"] = recording_id not in viewer_ids
        return notifications

    def _iter_backfill(
        self, recording_id: int, old_until: float, new_until: float
    ) -> Iterator[Notification]:
        """Yield the bookmarks and replays hidden at `old_until` and visible at `new_until`."""
        reader = self._reader
        query = Query(recording_id, start=old_until - MAX_BOOKMARK_SPAN_S, until=new_until)
        for bookmark in reader.iter_bookmarks(query, "time"):
            if any(span.end > old_until for span in bookmark.spans):
                method = "bookmark.added" if bookmark.end > old_until else "bookmark.updated"
                is_playable = reader.is_playable(bookmark)
                serialized = serialize_bookmark(bookmark, reader.store_name, is_playable)
                yield method, {"bookmark": serialized}
