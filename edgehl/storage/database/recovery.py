"""Copies every readable row of a damaged database, of any schema version, into a new one."""

import json
import math
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from edgehl.bookmark import Bookmark, BookmarkKey, parse_bookmark_id
from edgehl.recording_info import RecordingInfo
from edgehl.records import Span
from edgehl.storage.database.bookmarks import find_bookmark, upsert_bookmark
from edgehl.storage.database.connection import FIRST_NUL_OF_LABEL, PAGE_BYTES
from edgehl.storage.database.key_value import RECOVERED_KEY, STORE_NAME_KEY
from edgehl.storage.database.page_scan import Record, scan_records
from edgehl.storage.database.recordings import Progress, upsert_recording

# A damaged log restarts this far ahead, so that every earlier cursor is reported as expired.
EVENT_ID_GAP = 1_000_000
MAX_ID = 2**32
UNKNOWN_AGE = -1

_TYPES: dict[str, tuple[type, ...]] = {
    "INTEGER": (int,),
    "REAL": (int, float),
    "TEXT": (str,),
    "BLOB": (bytes,),
}
_RECORDING_FIELDS = (
    "source",
    "profile",
    "service",
    "title",
    "tracks",
    "started",
    "duration",
    "channel",
    "channel_id",
    "genre",
    "updated",
    "keep",
)
_PARSE_ERRORS = ValueError, TypeError, LookupError, zlib.error, sqlite3.IntegrityError


class _Table(NamedTuple):
    min_column_count: int  # in the oldest schema version
    is_valid: Callable[[Sequence[Any]], object] = bool
    has_id: bool = False  # its first column is the rowid, which a record stores as NULL


def _is_valid_bookmark(row: Sequence[Any]) -> bool:
    has_valid_replays = all(start <= end for start, end in json.loads(row[8] or "[]"))
    is_known = row[7] in ("provisional", "final") and row[10] in (None, "right", "wrong")
    return is_known and 0 < row[0] < MAX_ID and row[1] is not None and has_valid_replays


def _is_valid_recording(row: Sequence[Any]) -> bool:
    is_known = len(row) == 11 or row[20] in ("window", "highlights", "whole")
    return is_known and 0 < row[0] < MAX_ID and isinstance(json.loads(row[5]), list)


_TABLES = {
    "memo": _Table(2, lambda row: [json.loads(row[1])]),
    "recordings": _Table(11, _is_valid_recording, has_id=True),
    "bookmarks": _Table(11, _is_valid_bookmark),
    "thumbnails": _Table(4, has_id=True),
    "traces": _Table(6, lambda row: zlib.decompress(row[5])),
    "notices": _Table(3, lambda row: [json.loads(row[2])], has_id=True),
    "file_segments": _Table(3),
}


def recover_rows(path: Path, db: sqlite3.Connection, is_log_intact: bool) -> tuple[int, int]:
    """Fill the empty `db` from `path`. Return the numbers of recordings and bookmarks."""
    columns = {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name in _TABLES}
    index_entries: set[tuple[Any, ...]] = set()
    last_id = 0
    with db:
        db.execute("BEGIN")
        for record in scan_records(path, PAGE_BYTES):
            match record:
                case Record(None, [_, _, _, _, _] as values):  # in `by_time` or `by_score`
                    index_entries.add(tuple(values))
                case Record(int(), ["recordings", int() as sequence]) if sequence < MAX_ID:
                    last_id = sequence
                case _:
                    _insert_record(db, record, columns)
        _replay_events(db, index_entries)
        db.execute(  # labels that the log no longer holds
            f"""UPDATE bookmarks SET label = CAST(
                substr(CAST(label AS BLOB), 1, {FIRST_NUL_OF_LABEL} - 1) AS TEXT
            ) WHERE {FIRST_NUL_OF_LABEL}"""
        )
        if not is_log_intact:
            _restart_log(db)
        _repair_references(db, last_id)
    sql = "SELECT (SELECT count(*) FROM recordings), (SELECT count(*) FROM bookmarks)"
    recording_count, bookmark_count = db.execute(sql).fetchone()
    return recording_count, bookmark_count


def _insert_record(db: sqlite3.Connection, record: Record, columns: dict[str, list[Any]]) -> None:
    """Insert `record` into the table whose column types it has, if any."""
    for name, table in _TABLES.items():
        row = record.values
        if (record.rowid is None) != (name == "bookmarks"):
            continue
        if len(row) not in (table.min_column_count, len(columns[name])):
            continue
        if table.has_id:
            if row[0] is not None:
                continue
            row = [record.rowid, *row[1:]]
        matched = columns[name][: len(row)]
        with suppress(*_PARSE_ERRORS):
            if all(map(_has_column_type, row, matched)) and table.is_valid(row):
                names, marks = ", ".join(column[1] for column in matched), ", ".join("?" * len(row))
                db.execute(f"INSERT INTO {name} ({names}) VALUES ({marks})", row)
                return


def _has_column_type(value: Any, column: Sequence[Any]) -> bool:
    _, _, declared_type, is_required, *_ = column
    if value is None:
        return not is_required
    is_finite = not isinstance(value, float) or math.isfinite(value)
    return is_finite and isinstance(value, _TYPES[declared_type])


def _replay_events(db: sqlite3.Connection, index_entries: set[tuple[Any, ...]]) -> None:
    """Rebuild unreadable rows from their last events, which hold whole copies.

    A bookmark that is missing from readable indexes was deleted, in an event that is unreadable.
    """
    bookmarks: dict[BookmarkKey, Any] = {}
    recordings: dict[int, Any] = {}
    store_name = None
    for method, params in db.execute("SELECT method, params FROM notices ORDER BY id"):
        with suppress(*_PARSE_ERRORS):
            subject, _, action = method.partition(".")
            payload = json.loads(params)[subject]
            if subject == "recording":
                recordings[int(payload["id"])] = None if action == "removed" else payload
            elif key := parse_bookmark_id(name := payload["id"][:5], payload["id"]):
                bookmarks[key] = None if action == "removed" else payload
                store_name = name
    if store_name:
        db.execute(
            "INSERT OR IGNORE INTO memo VALUES (?, ?)", (STORE_NAME_KEY, json.dumps(store_name))
        )
    for recording_id, payload in recordings.items():
        if payload:
            with suppress(*_PARSE_ERRORS):
                _restore_recording(db, recording_id, payload)
    for key, payload in bookmarks.items():
        if payload and recordings.get(key[0], True) and not _has_intact_bookmark(db, key):
            with suppress(*_PARSE_ERRORS):
                item = _parse_bookmark(key, payload)
                entries = {
                    (item.recording, item.start, item.number, item.end, item.score),
                    (item.recording, item.score, item.start, item.number, item.end),
                }
                if entries & index_entries or not index_entries:
                    upsert_bookmark(db, item)


def _has_intact_bookmark(db: sqlite3.Connection, key: BookmarkKey) -> bool:
    stored = find_bookmark(db, key)
    return stored is not None and "\0" not in (stored.label or "")


def _restart_log(db: sqlite3.Connection) -> None:
    last_event_id = db.execute("SELECT coalesce(max(id), 0) FROM notices").fetchone()[0]
    db.execute("DELETE FROM notices")
    db.execute("INSERT INTO notices VALUES (?, 'recovered', '{}')", (last_event_id + EVENT_ID_GAP,))


def _parse_bookmark(key: BookmarkKey, payload: Any) -> Bookmark:
    names = "start", "peak", "end", "score", "cues", "state", "pinned", "rating"
    fields = {name: payload[name] for name in names}
    fields |= {name: payload.get(name) for name in ("label", "pts", "utc")}
    return Bookmark(*key, **fields, replays=tuple(Span(**span) for span in payload["replays"]))


def _restore_recording(db: sqlite3.Connection, recording_id: int, payload: Any) -> None:
    """Unless its row exists, insert it as live, so that start-up recomputes its duration."""
    if not db.execute("SELECT 1 FROM recordings WHERE id = ?", (recording_id,)).fetchone():
        fields = {name: payload[name] for name in _RECORDING_FIELDS if name in payload}
        info = RecordingInfo(recording_id, **fields, live=True)
        upsert_recording(db, info, Progress(age=UNKNOWN_AGE))


def _repair_references(db: sqlite3.Connection, last_id: int) -> None:
    """Give each bookmark a recording, and keep every counter above the ids in use."""
    for (recording_id,) in db.execute("SELECT DISTINCT recording FROM bookmarks").fetchall():
        _restore_recording(db, recording_id, {"source": "recovered", "profile": "generic"})
    db.execute(
        """UPDATE recordings SET
        manual = max(
            manual, (SELECT coalesce(-min(number), 0) FROM bookmarks WHERE recording = id)
        ),
        next_number = max(
            next_number, (SELECT coalesce(max(number) + 1, 0) FROM bookmarks WHERE recording = id)
        ),
        age = CASE WHEN age != ? THEN age ELSE max(
            (SELECT max(age) FROM recordings),
            coalesce((SELECT CAST(value AS REAL) FROM memo WHERE key = 'store.age'), 0)
        ) END""",
        (UNKNOWN_AGE,),
    )
    for table in ("thumbnails", "traces", "file_segments"):
        db.execute(f"DELETE FROM {table} WHERE recording NOT IN (SELECT id FROM recordings)")
    db.execute("DELETE FROM sqlite_sequence")
    sql = """INSERT INTO sqlite_sequence
        SELECT 'recordings', max(?, coalesce(max(id), 0)) FROM recordings"""
    db.execute(sql, (last_id,))
    db.execute("REPLACE INTO memo VALUES (?, 'true')", (RECOVERED_KEY,))
