import threading

import pytest

from edgehl.api.client import CallError, Client, ConnectionLost, NotificationTimeout
from tests.support.store import make_highlight, open_store


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        yield store


def read_next_start(events):
    return next(params["bookmark"]["start"] for method, params in events if "bookmark" in method)


def test_timeout_differs_from_lost_connection(store):
    with Client(store.socket) as client:
        client.call("events.subscribe")
        for timeout_s in (0, 0.01):
            with pytest.raises(ConnectionLost) as caught:
                next(client.notifications(timeout_s))
            assert caught.type is NotificationTimeout
        store.write_results(make_highlight(1, 10, 20))
        assert read_next_start(client.notifications(30)) == 10
        store.restart_service()
        with pytest.raises(ConnectionLost) as caught:
            list(client.notifications(30))
        assert caught.type is ConnectionLost


def test_follow_resumes_after_restart_without_loss_or_repetition(store):
    def restart_and_write():
        store.start()
        store.open_recording()
        store.write_results(make_highlight(1, 30, 40))

    with Client(store.socket) as client:
        events = client.follow(timeout_s=30)
        store.write_results(make_highlight(1, 10, 20))
        assert read_next_start(events) == 10
        store.close()
        (timer := threading.Timer(0.2, restart_and_write)).start()
        assert read_next_start(events) == 30
        timer.join()
        assert client.call("recordings.get")["id"] == 2
    assert list(events) == []


def test_follow_resumes_with_latest_until(store):
    with Client(store.socket) as client:
        events = client.follow(timeout_s=30, until=0)
        client.call("events.subscribe", until=25)
        store.restart_service()
        store.writer = store.storage.resume_recording(1, 0)
        store.write_results(make_highlight(1, 60, 70), make_highlight(2, 10, 20))
        assert read_next_start(events) == 10


def test_follow_reports_expired_cursor_and_absent_daemon(store):
    with Client(store.socket) as client:
        with pytest.raises(CallError, match="expired"):
            client.follow("bzzzz.1")
        events = client.follow(timeout_s=0.1)
        store.close()
        with pytest.raises(ConnectionLost, match="no daemon is listening"):
            list(events)
        store.start()
