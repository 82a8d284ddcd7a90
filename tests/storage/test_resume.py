"""Resumed recordings, their metadata, and stubs."""

import math
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from edgehl.errors import RequestError
from edgehl.records import Event, Span
from edgehl.storage.database.event_log import EventLog
from edgehl.storage.reader import Query
from tests.support.store import Store, make_highlight, open_store


def interrupt_recording(store, cause):
    if cause == "crash":
        shutil.copytree(store.state_directory, image := store.directory / "image")
        store.close()
        shutil.rmtree(store.state_directory)
        image.rename(store.state_directory)
        store.start()
    elif cause == "restart":
        store.restart_service()
    else:
        store.close_recording()


@pytest.mark.parametrize("cause", ["zap", "restart", "crash"])
def test_resumed_recording_spans_the_gap(tmp_path, cause):
    with closing(Store(tmp_path)) as store:
        store.open_recording(channel_id="1:2:3", title="Cup final")
        store.write_results(make_highlight(0, 0, 4), make_highlight(1, 4, 6), excitement=[1] * 4)
        store.storage.delete_bookmark((1, 1))
        store.write_segments(10)
        interrupt_recording(store, cause)
        reader = store.storage.reader
        info = reader.find_latest_recording("1:2:3")
        assert (info.id, info.duration, info.live, info.highlight_count) == (1, 10, False, 1)
        assert info.updated == pytest.approx(time.time(), abs=30)

        store.resume_recording(1, 90)
        store.write_segments(10)
        highlight = make_highlight(0, 3, 5, replays=(Span(6, 8),))
        store.write_results(highlight, excitement=[0.5] * 2, events=[Event("whistle", 1, 2)])
        assert (store.writer.offset_s, store.writer.find_segment(1).start) == (100, 100)
        store.close_recording()

        _, resumed = reader.iter_bookmarks(Query(1), "time")
        assert (resumed.number, resumed.spans) == (2, (Span(103, 105), Span(106, 108)))
        assert (resumed.pts, resumed.utc) == (270_000, pytest.approx(time.time(), abs=30))
        assert store.list_playable_starts() == [0, 103]
        (clip,) = store.call("playback.window")["clips"]
        assert [item["sequence"] for item in clip["segments"]] == list(range(10))
        assert [item["start"] for item in clip["segments"] if item["discontinuity"]] == [100]
        assert list(reader.read_excitement(1, 0, 300)) == [250] * 4 + [0] * 196 + [125] * 2
        assert list(reader.read_excitement(1, 100, 109)) == [0] * 10
        assert [event["start"] for event in store.call("timeline.events")["events"]] == [101]


@pytest.mark.parametrize("cause", ["zap", "crash"])
def test_sequence_continues_after_its_segments_were_deleted(tmp_path, cause):
    with closing(Store(tmp_path)) as store:
        store.open_recording(keep="highlights")
        store.write_segments(10)
        interrupt_recording(store, cause)
        assert not store.list_files()
        store.resume_recording(1, 5)
        store.position = 1.5  # the first random-access point
        store.write_segments(4)
        store.write_results(make_highlight(0, 0, 5))
        store.close_recording()
        assert [item.sequence for item in store.storage.reader.list_segments(1, 0, 99)] == [5, 6]
        assert store.list_playable_starts() == [16.5]


def test_recording_resumes_while_its_end_is_uncommitted(tmp_path, monkeypatch):
    def raise_disk_error(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with open_store(tmp_path) as store:
        with monkeypatch.context() as patch:
            patch.setattr(EventLog, "append_event", raise_disk_error)
            for _ in range(2):
                store.write_segments(4)
                store.write_results(make_highlight(0, 0, 4), excitement=[1])
                store.close_recording()
                store.resume_recording(1, 6)
        store.restart_service()
        assert store.list_playable_starts() == [0, 10]
        assert store.storage.reader.get_recording(1).duration == 14


def test_live_or_deleted_recording_is_not_resumed(tmp_path):
    with open_store(tmp_path) as store:
        with pytest.raises(RequestError, match="still live"):
            store.resume_recording(1, 0)
        store.close_recording()
        store.storage.drop_stub(1)
        with pytest.raises(RequestError, match="no recording"):
            store.resume_recording(1, 0)


def test_resumed_recording_is_the_newest_for_retention(tmp_path):
    with open_store(tmp_path, window=10) as store:
        for start_recording in (store.open_recording, lambda: store.resume_recording(1, 4)):
            store.write_segments(4)
            store.close_recording()
            start_recording()
        store.write_segments(4)
        store.restart_service()
        store.open_recording()
        store.write_segments(6)
        assert store.storage.reader.get_window(2) is None
        assert store.storage.reader.get_window(1) == Span(8, 12)


def test_viewer_edits_override_later_metadata_and_revisions(tmp_path):
    with open_store(tmp_path) as store:
        store.write_results(make_highlight(0, 0, 4, state="provisional"))
        store.storage.label_bookmark((1, 0), "Try")
        store.storage.rename_recording(1, "Our match")
        store.storage.set_keep(1, "highlights")
        store.write_results(make_highlight(0, 0, 6))
        store.writer.update_info(title="News", genre="Rugby", keep="window")
        store.restart_service()
        store.resume_recording(1, 1, title="News", channel="Sport One")
        store.writer.close(is_complete=True)
        info = store.storage.reader.get_recording(1)
        assert (info.title, info.keep, info.genre) == ("Our match", "highlights", "Rugby")
        assert (info.channel, info.is_complete) == ("Sport One", True)
        assert store.storage.reader.find_bookmark((1, 0)).label == "Try"


def test_a_crash_leaves_neither_a_marked_stub_nor_an_empty_recording(tmp_path):
    with closing(Store(tmp_path)) as store:
        for seconds, is_marked in ((4, False), (4, True), (60, True), (0, False)):
            store.open_recording()
            store.writer.commit_start()
            store.write_segments(seconds)
            if is_marked:
                store.storage.mark_stub(store.recording)
        interrupt_recording(store, "crash")
        assert [info.id for info in store.storage.reader.list_recordings(math.inf, 10)] == [3, 1]
        assert store.storage.load_state("stubs") is None


def test_only_stubs_are_dropped(tmp_path):
    with closing(Store(tmp_path)) as store:
        for seconds, edit in (
            (58, lambda: None),
            (2, lambda: (store.close_recording(), store.resume_recording(2, 300))),
            (60, lambda: None),
            (2, lambda: store.write_results(make_highlight(0, 0, 2))),
            (2, lambda: store.storage.rename_recording(store.recording, "Mine")),
        ):
            store.open_recording()
            store.write_segments(seconds - 2)
            edit()
            store.write_segments(2)
            store.storage.drop_stub(store.recording)
            assert store.storage.reader.get_recording(store.recording).live
            store.close_recording()
            store.storage.drop_stub(store.recording)
        infos = store.storage.reader.list_recordings(math.inf, 10)
        assert [(info.id, info.highlight_count) for info in infos] == [(5, 0), (4, 1), (3, 0)]
        assert len(store.list_files()) == 32
