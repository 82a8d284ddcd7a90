import os
import shutil
import stat
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from edgehl.config.settings import DvrSettings
from edgehl.errors import EdgehlError
from edgehl.records import Segment
from edgehl.storage.service import Storage
from tests.support.store import PACKET, SEGMENT_BYTES, Store, make_highlight, open_store


def test_files_are_group_readable_and_not_world_readable(tmp_path):
    umask = os.umask(0o022)
    try:
        with open_store(tmp_path) as store:
            store.write_segments(2)
            paths = [
                store.state_directory,
                *store.state_directory.glob("edgehl.db*"),
                *store.state_directory.glob("dvr/**/*"),
            ]
            modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    finally:
        os.umask(umask)
    assert modes == {(True, 0o750), (False, 0o640)}


def test_segment_with_more_parts_than_iov_max_is_written_completely(tmp_path):
    with open_store(tmp_path) as store:
        parts = [memoryview(PACKET[:-2] + number.to_bytes(2)) for number in range(3000)]
        store.writer.write_segment(Segment(0, 2, 0, False), parts)
        assert store.list_files()[0].read_bytes() == b"".join(parts)


@pytest.mark.parametrize(
    "content", [b"", PACKET * 4, bytes(SEGMENT_BYTES), PACKET.ljust(1880, b"\0")]
)
def test_torn_last_segment_is_dropped(tmp_path, content):
    with open_store(tmp_path) as store:
        store.write_segments(10)
        store.write_results(make_highlight(1, 2, 10))
        store.close()
        store.list_files()[-1].write_bytes(content)
        store.start()
        assert store.call("recordings.get")["window"] == {"start": 0, "end": 8}
        assert len(store.list_files()) == 4
        assert store.list_playable_starts() == [2]


def test_foreign_files_are_never_deleted(tmp_path):
    with open_store(tmp_path, window=10) as store:
        store.write_segments(2)
        segment_path = store.list_files()[0]
        dvr, other = store.state_directory / "dvr", tmp_path / "other"
        foreign = [
            dvr / "film.ts",
            dvr / segment_path.name,
            segment_path.parent.parent / "00000000.ts",
        ]
        foreign += [
            segment_path.with_suffix(".ts.copy"),
            segment_path.with_name("notes.txt"),
            other / segment_path.name,
        ]
        foreign += [dvr / "edgehl-2" / segment_path.parent.name / segment_path.name]
        for path in foreign:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("foreign")
        segment_path.parent.with_name(f"{store.storage.reader.store_name}-9").symlink_to(other)
        store.restart_service()
        store.open_recording()
        store.write_segments(20)
        store.call("recordings.delete", recording=1)
        assert not segment_path.exists()
        assert {path.read_text() for path in foreign} == {"foreign"}


def test_second_daemon_cannot_lock_the_state_or_dvr_directory(tmp_path):
    with open_store(tmp_path) as store:
        store.write_segments(2)
        with pytest.raises(EdgehlError, match="another edgehl is already using"):
            Storage(store.state_directory, DvrSettings())
        with pytest.raises(EdgehlError, match="another edgehl is already using"):
            Storage(tmp_path / "second", DvrSettings(directory=store.state_directory / "dvr"))
        store.write_segments(2)
        assert len(store.list_files()) == 2


def test_segments_of_another_state_directory_are_never_deleted(tmp_path, caplog):
    settings = {"directory": tmp_path / "usb", "max_size": 5 * SEGMENT_BYTES, "keep": 60}
    with open_store(tmp_path, **settings) as store:
        store.write_segments(10)
        expected = set(store.list_files())
    (tmp_path / "other").mkdir()
    with open_store(tmp_path / "other", **settings) as other:
        other.write_segments(100)
        assert len(set(other.list_files()) - expected) == 5 and expected < set(other.list_files())
    assert "belongs to another database" in caplog.text


@pytest.mark.parametrize("former_name", [None, "first"])
def test_former_directory_stays_playable_and_counted(tmp_path, former_name):
    former = former_name and tmp_path / former_name
    with open_store(tmp_path, directory=former, window=20) as store:
        store.write_segments(10)
        store.write_results(make_highlight(1, 0, 4), make_highlight(2, 8, 12))
        former_paths = store.list_files()
        store.settings = replace(store.settings, directory=tmp_path / "second")
        store.storage.update_settings(store.settings)
        store.write_segments(10)
        store.restart_service()
        segments = store.storage.reader.list_segments(1, 0, 20)
        assert [segment.path for segment in segments] == former_paths + store.list_files()
        assert store.get_status()["buffer_bytes"] == 10 * SEGMENT_BYTES
        store.open_recording()
        store.write_segments(20)
        assert store.list_playable_starts(recording=1) == [0, 8]
        assert [path.exists() for path in former_paths] == [True, True, False, False, True]


def test_former_directory_is_served_once_it_reappears(tmp_path):
    former, hidden = tmp_path / "first", tmp_path / "hidden"
    with open_store(tmp_path, directory=former) as store:
        store.write_segments(4)
        store.write_results(make_highlight(1, 0, 4))
    former.rename(hidden)
    with closing(Store(tmp_path, directory=tmp_path / "second")) as store:
        assert store.list_playable_starts() == []
        hidden.rename(former)
        store.get_status()
        assert store.list_playable_starts() == [0]


def test_copied_directory_is_counted_once(tmp_path):
    with open_store(tmp_path) as store:
        store.write_segments(4)
    shutil.copytree(tmp_path / "state/dvr", tmp_path / "copy")
    with closing(Store(tmp_path, directory=tmp_path / "copy")) as store:
        paths = [segment.path for segment in store.storage.reader.list_segments(1, 0, 4)]
        assert paths == store.list_files() and len(paths) == 2


def test_deleted_directory_is_recreated(tmp_path):
    with open_store(tmp_path) as store:
        store.write_segments(4)
        (store.state_directory / "dvr").rename(tmp_path / "moved")
        store.write_segments(4)
        assert store.call("recordings.get")["window"] == {"start": 4, "end": 8}


def test_rpc_and_bookmarks_continue_while_a_write_stalls(tmp_path, monkeypatch):
    stalled, released = threading.Event(), threading.Event()
    with open_store(tmp_path) as store:
        store.write_segments(4)
        monkeypatch.setattr(os, "fsync", lambda _: (stalled.set(), released.wait()))
        writer = threading.Thread(target=store.write_segments, args=[2])
        writer.start()
        try:
            assert stalled.wait(30)
            store.write_results(make_highlight(1, 1, 5))
            assert store.list_playable_starts() == [1]
            assert store.get_status()["state"] == "ok"
            assert store.call("playback.window")["duration"] == 4
        finally:
            released.set()
            writer.join()
        assert store.call("playback.window")["duration"] == 6


def test_channel_changes_leak_no_descriptors(tmp_path):
    with open_store(tmp_path, window=10) as store:
        counts = []
        for _ in range(20):
            store.write_segments(4)
            store.write_results(make_highlight(1, 0, 2))
            store.close_recording()
            store.open_recording()
            links = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
            counts.append(sum(link.startswith(str(tmp_path)) for link in links))
        assert len(set(counts)) == 1
