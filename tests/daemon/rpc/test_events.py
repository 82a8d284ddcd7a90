import json
import socket

import pytest

from edgehl.api.errors import ConnectionLost
from edgehl.storage.database import event_log
from tests.support.store import expect_error, make_highlight

SUBSCRIBE = b'{"jsonrpc": "2.0", "id": 1, "method": "events.subscribe"}'


def test_recording_lifecycle_events_are_ordered(store):
    store.close_recording()
    subscriber = store.subscribe_events()
    store.open_recording()
    store.writer.update_info(service="Sport One")
    for state in ("provisional", "provisional", "final"):
        store.write_results(make_highlight(1, 0, 5, state=state))
    store.storage.publish_event("input.changed", {"state": "waiting"})
    store.call("bookmarks.delete", id=store.format_id(1))
    store.close_recording()
    store.call("recordings.delete", recording=2)
    assert [method for method, _ in store.drain_events(subscriber)] == [
        "recording.started",
        "recording.updated",
        "bookmark.added",
        "bookmark.updated",
        "input.changed",
        "bookmark.removed",
        "recording.ended",
        "recording.removed",
    ]


def test_cursor_resumes_after_restart(store):
    cursor = store.subscribe_events().cursor
    store.write_results(make_highlight(1, 0, 5))
    store.restart_service()
    events = store.drain_events(store.subscribe_events(cursor=cursor))
    assert [method for method, _ in events] == ["bookmark.added", "recording.ended"]


def test_expired_or_foreign_cursor_is_rejected(store, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_PERSISTED_EVENTS", 50)
    cursor = store.subscribe_events().cursor
    store.write_results(*(make_highlight(n, n, n + 1) for n in range(100)))
    for invalid_cursor in (cursor, "other.1", f"{store.storage.reader.store_name}.9999", ""):
        assert (
            expect_error(store.call, "events.subscribe", cursor=invalid_cursor)["reason"]
            == "cursor_expired"
        )


def test_stalled_subscriber_is_disconnected_and_resumes_without_loss(store, caplog):
    stalled_subscriber, starts, count = store.subscribe_events(), [], 0
    while "disconnected a subscriber" not in caplog.text and count < 15_000:
        store.write_results(*(make_highlight(n, n, n + 1) for n in range(count, count + 100)))
        store.call("bookmarks.list")
        count += 100
    with pytest.raises(ConnectionLost, match="closed"):
        for _, params in stalled_subscriber.notifications(30):
            starts.append(params["bookmark"]["start"])
    assert len(starts) < count
    remaining = store.drain_events(store.subscribe_events(cursor=params["cursor"]))
    assert starts + [params["bookmark"]["start"] for _, params in remaining] == list(range(count))


def test_half_closed_subscriber_receives_events(store):
    connection = store.connect_raw()
    connection.send_request(SUBSCRIBE)
    connection.socket.shutdown(socket.SHUT_WR)
    store.write_results(make_highlight(1, 0, 5))
    assert connection.read_message()["method"] == "bookmark.added"


def test_pending_events_are_flushed_on_server_close(store):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(store.socket))
        client.sendall(SUBSCRIBE + b"\n")
        lines = client.makefile()
        lines.readline()
        store.close_recording()
        store.restart_service()
        assert [json.loads(line)["method"] for line in lines] == ["recording.ended"]


def test_unsubscribe_stops_notifications(store):
    connection = store.connect_raw()
    connection.send_request(SUBSCRIBE)
    connection.send_request(SUBSCRIBE.replace(b"events.", b"events.un"))
    store.write_results(make_highlight(1, 0, 5))
    assert [connection.send_request(b"1")["error"]["code"] for _ in range(2)] == [-32600] * 2
