"""Thread and crash guarantees of the storage facade."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from edgehl.config.settings import DvrSettings
from edgehl.records import DetectionResults, Segment
from edgehl.storage import service
from edgehl.storage.database.event_log import EventLog
from edgehl.storage.service import Storage
from tests.support.store import PACKET, Store, expect_error, make_highlight, open_store


def test_recording_id_is_committed_before_its_first_segment(tmp_path):
    """The copy is a crash image that is restarted without its DVR disk."""
    with closing(Store(tmp_path, directory=tmp_path / "disk")) as store:
        writer = store.storage.open_recording("tuner", "generic")
        writer.write_segment(Segment(0, 2, 0, False), [PACKET])
        shutil.copytree(store.state_directory, tmp_path / "crashed")
    with closing(Storage(tmp_path / "crashed", DvrSettings())) as storage:
        assert storage.open_recording("tuner", "generic").id == writer.id + 1


@pytest.mark.parametrize("is_disk_late", [False, True])
def test_segments_of_an_uncommitted_id_become_a_separate_recording(tmp_path, is_disk_late):
    with open_store(tmp_path) as store:
        store.write_segments(10)
        store.close()
        with closing(sqlite3.connect(store.state_directory / "edgehl.db")) as db:
            db.executescript("DELETE FROM recordings; DELETE FROM sqlite_sequence;")
        settings = store.settings
        store.settings = replace(settings, mount=tmp_path / "usb" if is_disk_late else None)
        store.start()
        assert store.open_recording() == (1 if is_disk_late else 2)
        store.storage.update_settings(settings)
        store.write_segments(2, packets=3)
        store.settings = settings
        store.restart_service()
        reader, adopted_id = store.storage.reader, 3 - store.recording
        sizes = [[s.size for s in reader.list_segments(key, 0, 10)] for key in (1, 2)]
        assert sizes[store.recording - 1] == [3 * len(PACKET)]
        assert sizes[adopted_id - 1] == [10 * len(PACKET)] * 5
        assert reader.get_recording(adopted_id).duration == 10


def test_files_are_deleted_only_by_a_writer_job(tmp_path):
    jobs = []
    with closing(Storage(tmp_path, DvrSettings(min_free=0), jobs.append)) as storage:
        writer = storage.open_recording("tuner", "generic")
        writer.write_segment(Segment(0, 2, 0, False), [PACKET])
        path = writer.find_segment(1).path
        writer.close()
        storage.request_maintenance()
        assert not jobs
        storage.delete_recording(writer.id)
        storage.request_maintenance(force=True)
        assert path.exists() and len(jobs) == 1
        jobs[0]()
        assert not path.exists()


def test_reads_and_open_recording_do_not_wait_for_a_commit(tmp_path, monkeypatch):
    def read_during_transaction(*_):
        def call_methods():
            store.call("playback.window")
            store.storage.open_recording("stream", "generic")
            return store.list_starts(recording=1)

        results.append(executor.submit(call_methods).result(timeout=30))

    results = []
    with ThreadPoolExecutor(1) as executor, open_store(tmp_path) as store:
        with monkeypatch.context() as patch:
            patch.setattr(EventLog, "append_event", read_during_transaction)
            store.writer.write_results(DetectionResults(highlights=(make_highlight(1, 0, 4),)))
        assert (results, store.list_starts(recording=1)) == ([[]], [0])


@pytest.mark.parametrize("method", ["bookmarks.delete", "bookmarks.pin"])
def test_rolled_back_change_does_not_affect_retention(tmp_path, monkeypatch, method):
    def raise_disk_error(*_):
        raise sqlite3.OperationalError("disk I/O error")

    with open_store(tmp_path, window=10) as store:
        store.write_results(make_highlight(1, 0, 4))
        store.write_segments(30)
        with monkeypatch.context() as patch:
            patch.setattr(EventLog, "append_event", raise_disk_error)
            assert expect_error(store.call, method, id=store.format_id(1))["reason"] == "storage"
        store.write_segments(2)
        assert store.list_playable_starts() == [0]
        store.storage.update_settings(replace(store.settings, highlights_size=0))
        assert store.list_playable_starts() == []


def test_highlight_is_retained_while_its_commit_fails(tmp_path, monkeypatch):
    def raise_disk_error(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with open_store(tmp_path, window=10) as store:
        with monkeypatch.context() as patch:
            patch.setattr(EventLog, "append_event", raise_disk_error)
            store.write_results(make_highlight(1, 0, 4))
            store.write_segments(30)
            assert store.list_starts() == []
        store.write_segments(2)
        assert store.list_playable_starts() == [0]


def test_close_returns_while_a_commit_is_stalled(tmp_path, monkeypatch):
    released = threading.Event()
    storage = Storage(tmp_path, DvrSettings())
    storage.open_recording("tuner", "generic")
    monkeypatch.setattr(service, "CLOSE_TIMEOUT_S", 0.05)
    monkeypatch.setattr(EventLog, "append_event", lambda *_: released.wait(30))
    storage.close()
    (thread,) = [item for item in threading.enumerate() if item.name == "storage-close"]
    released.set()
    thread.join()


def test_commit_state_raises_and_keeps_the_previous_value(tmp_path):
    with open_store(tmp_path) as store:
        store.storage.commit_state("schedules", [1])
    with pytest.raises(sqlite3.Error):
        store.storage.commit_state("schedules", [1, 2])
    assert store.storage.load_state("schedules") == [1]
