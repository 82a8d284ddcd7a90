"""A database that is damaged or deleted."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from edgehl.config.settings import DvrSettings
from edgehl.records import Span
from edgehl.storage.database.connection import PAGE_BYTES
from edgehl.storage.reader import Query
from edgehl.storage.service import Storage
from tests.support.store import Store, expect_error, make_highlight, open_store

JPEG = b"picture!" * 400


def write_match(store, count=30):
    store.write_segments(2 * max(4, count // 2 + 1))
    store.write_results(*(make_highlight(n, n, n + 2) for n in range(2, count)), excitement=[1] * 9)
    store.write_results(make_highlight(1, 0, 4, thumbnail=JPEG, replays=(Span(5, 6),)))
    store.storage.pin_bookmark((store.recording, 1), True)
    store.storage.label_bookmark((store.recording, 1), "Goal " * 60)
    store.storage.delete_bookmark((store.recording, 2))


def read_bookmarks(storage):
    """Omits `thumbnail`, since an image has no second copy."""
    items = storage.reader.iter_bookmarks(Query(1), "time")
    return [(item._replace(thumbnail=False), storage.reader.is_playable(item)) for item in items]


def overwrite_page(path, number, content=bytes(PAGE_BYTES)):
    with path.open("r+b") as file:
        file.seek((number - 1) * PAGE_BYTES)
        file.write(content)


def find_root_page(path, name):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()[
            0
        ]


@pytest.mark.parametrize("create_page", [bytes, random.Random(1).randbytes], ids=["zeros", "noise"])
def test_no_bookmark_is_lost_to_any_single_damaged_page(tmp_path, create_page):
    with open_store(tmp_path) as store:
        write_match(store)
        expected, name = read_bookmarks(store.storage), store.storage.reader.store_name
    copy = tmp_path / "copy"
    for number in range(1, (tmp_path / "state/edgehl.db").stat().st_size // PAGE_BYTES + 1):
        shutil.copytree(tmp_path / "state", copy)
        overwrite_page(copy / "edgehl.db", number, create_page(PAGE_BYTES))
        with closing(Storage(copy, DvrSettings(min_free=0))) as storage:
            assert (storage.reader.store_name, read_bookmarks(storage)) == (name, expected), number
            assert storage.open_recording("tuner", "generic").id == 2, number
        shutil.rmtree(copy)


def test_a_zeroed_label_that_the_log_lacks_keeps_its_start(tmp_path):
    with open_store(tmp_path) as store:
        write_match(store, count=4)
    with closing(sqlite3.connect(tmp_path / "state/edgehl.db")) as db, db:
        db.execute("UPDATE bookmarks SET label = ? WHERE number = 1", ("Göal\0\0",))
        db.execute("DELETE FROM notices WHERE method LIKE 'bookmark.%'")
    with closing(Storage(tmp_path / "state", DvrSettings(min_free=0))) as storage:
        assert [item.label for item, _ in read_bookmarks(storage)] == ["Göal", None]


@pytest.mark.parametrize("table", ["notices", "by_time", "memo", "recordings"])
def test_other_tables_are_recovered_whole_and_the_damaged_file_is_kept(tmp_path, table):
    with open_store(tmp_path) as store:
        store.writer.update_info(title="Cup final")
        write_match(store)
        cursor = store.subscribe_events().cursor
        store.close()
        path = store.state_directory / "edgehl.db"
        overwrite_page(path, find_root_page(path, table))
        damaged = path.read_bytes()
        store.start()
        assert "recovered 1 recordings and 28 bookmarks" in store.get_status()["database"]
        assert path.with_name("edgehl.db.damaged-1").read_bytes() == damaged
        assert store.call("recordings.get")["title"] == "Cup final"
        assert store.storage.reader.find_thumbnail((1, 1)) == JPEG
        assert store.call("timeline.excitement")["values"][:9] == [1] * 9
        if table == "notices":
            error = expect_error(store.call, "events.subscribe", cursor=cursor)
            assert error["reason"] == "cursor_expired"
        else:
            assert (
                store.drain_events(store.subscribe_events(cursor=cursor))[0][0] == "recording.ended"
            )


@pytest.mark.parametrize("content", [None, b"", b"text" * 500], ids=["deleted", "empty", "text"])
def test_rows_in_the_write_ahead_log_are_recovered(tmp_path, content):
    with open_store(tmp_path) as store:
        write_match(store)
        expected = read_bookmarks(store.storage)
        shutil.copytree(store.state_directory, tmp_path / "crashed")
    path = tmp_path / "crashed/edgehl.db"
    path.unlink() if content is None else path.write_bytes(content)
    with closing(Storage(path.parent, DvrSettings(min_free=0))) as storage:
        assert read_bookmarks(storage) == expected


@pytest.mark.parametrize("content", [b"not a database" * 100, bytes(20_000)], ids=["text", "zero"])
def test_unreadable_database_starts_a_new_store_and_keeps_the_segments(tmp_path, content):
    with open_store(tmp_path, max_size=10_000) as store:
        write_match(store, 3)
        old_id, old_paths = store.format_id(1), store.list_files()
        store.close()
        (store.state_directory / "edgehl.db").write_bytes(content)
        store.start()
        assert "set aside as edgehl.db.damaged-1" in store.get_status()["database"]
        store.open_recording()
        store.write_segments(20)
        store.write_results(make_highlight(1, 16, 20))
        assert expect_error(store.call, "bookmarks.get", id=old_id)["reason"] == "not_found"
        assert all(path.exists() for path in old_paths)


@pytest.mark.parametrize("table", ["thumbnails", "traces"])
def test_damage_found_while_recording_is_repaired_without_a_restart(tmp_path, table):
    with open_store(tmp_path) as store:
        store.write_results(make_highlight(1, 0, 4))
        store.close()
        path = store.state_directory / "edgehl.db"
        overwrite_page(path, find_root_page(path, table))
        store.start()
        store.open_recording()
        subscriber = store.subscribe_events()
        store.write_results(make_highlight(1, 0, 4, thumbnail=JPEG), excitement=[0.5])
        store.write_segments(4)
        assert [method for method, _ in store.drain_events(subscriber)] == ["bookmark.added"]
        assert "damaged-1" in store.get_status()["database"]
        store.restart_service()
        assert store.list_starts(recording=1) == store.list_playable_starts(recording=2) == [0]


@pytest.mark.parametrize("pattern", ["state", "state/edgehl.db*", "state/edgehl.db-wal"])
@pytest.mark.parametrize("is_idle", [False, True])
def test_database_deleted_while_running_is_restored(tmp_path, pattern, is_idle):
    with open_store(tmp_path, directory=tmp_path / "usb") as store:
        write_match(store, 3)
        for path in list(tmp_path.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if is_idle:
            store.get_status()
        else:
            store.write_results(make_highlight(5, 6, 8))
        assert "has been restored" in store.storage.reader.get_status().database
        shutil.copytree(store.state_directory, tmp_path / "crashed/state")
    with closing(Store(tmp_path / "crashed", directory=tmp_path / "usb")) as store:
        assert store.list_playable_starts() == ([0] if is_idle else [0, 6])
        assert store.get_status()["database"] is None


def test_row_with_invalid_text_is_rebuilt(tmp_path):
    with open_store(tmp_path) as store:
        store.write_results(make_highlight(1, 0, 4))
        store.storage.pin_bookmark((1, 1), True)
        store.close()
        with closing(sqlite3.connect(store.state_directory / "edgehl.db")) as db, db:
            db.execute("UPDATE bookmarks SET cues = CAST(x'ff' AS TEXT)")
        store.start()
        assert [item["cues"] for item in store.list_bookmarks()] == [["excited_speech"]]
