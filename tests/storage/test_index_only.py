"""Recordings whose segments are byte ranges of another program's file."""

from contextlib import closing
from pathlib import Path

import pytest

from edgehl.records import Segment, Span
from edgehl.storage.segments.file_index import MAX_CACHED_TABLES
from tests.storage.test_resume import interrupt_recording
from tests.support.store import PACKET, Store, make_highlight

PVR_PATH = Path("/pvr/final\udce9.ts")  # not valid UTF-8


def index_segments(store, first_index, count):
    for index in range(count):
        offset = (first_index + index) * 3_000_000_000
        segment = Segment(index * 2, index * 2 + 2, (first_index + index) * 180_000, False)
        store.writer.write_segment(segment, [PACKET], range(offset, offset + 1000))


def test_byte_ranges_outlast_every_limit_and_a_restart_and_nothing_is_copied(tmp_path):
    with closing(Store(tmp_path, window=10, highlights_size=0, keep=60)) as store:
        recording_ids = range(1, MAX_CACHED_TABLES + 3)
        for _ in recording_ids:
            store.open_recording(path=PVR_PATH, started=1000.0)
            index_segments(store, 0, 50)
            store.write_results(make_highlight(0, 3, 5))
            store.storage.pin_bookmark((store.recording, 0), True)
            store.close_recording()
        assert not store.list_files()
        store.restart_service()
        store.open_recording()
        store.write_segments(100)
        reader = store.storage.reader
        assert [info.id for info in reader.list_file_recordings()] == list(recording_ids)
        for key in recording_ids:
            segments, _ = reader.list_contiguous_segments(key, 3, 5)
            assert [(item.path, item.offset, item.size) for item in segments] == [
                (PVR_PATH, 3_000_000_000, 1000),
                (PVR_PATH, 6_000_000_000, 1000),
            ]
            bookmark = reader.find_bookmark((key, 0))
            assert (bookmark.pts, bookmark.utc, reader.is_playable(bookmark)) == (
                270_000,
                1003,
                True,
            )
            assert reader.get_window(key) == Span(0, 100)


@pytest.mark.parametrize("cause", ["restart", "crash"])
@pytest.mark.parametrize("rewind_count", [0, 4])
def test_indexing_continues_with_nothing_missing_or_repeated(tmp_path, cause, rewind_count):
    with closing(Store(tmp_path)) as store:
        store.open_recording(path=PVR_PATH)
        index_segments(store, 0, 5)
        store.write_results(make_highlight(0, 4, 8))
        interrupt_recording(store, cause)
        assert store.storage.reader.find_last_segment(1).end == 10
        store.resume_recording(1, -2 * rewind_count)
        index_segments(store, 5 - rewind_count, 5 + rewind_count)
        offset_s = store.writer.offset_s
        starts = [start - offset_s for start in (4, 14) if start >= offset_s]
        store.write_results(*(make_highlight(n, s, s + 4) for n, s in enumerate(starts)))
        store.restart_service()
        segments = store.storage.reader.list_segments(1, 0, 99)
        assert [(s.sequence, s.start, s.offset, s.discontinuity) for s in segments] == [
            (index, index * 2, index * 3_000_000_000, False) for index in range(10)
        ]
        assert store.list_playable_starts() == [4, 14]


def test_recording_follows_a_renamed_file_and_keeps_its_bookmarks_without_one(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.open_recording(path=PVR_PATH)
        index_segments(store, 0, 3)
        store.write_results(make_highlight(0, 0, 4))
        store.storage.move_recording(1, Path("/pvr/renamed.ts"))
        for _ in range(2):
            assert store.storage.reader.get_segment(1, 0).path == Path("/pvr/renamed.ts")
            store.restart_service()
        store.storage.move_recording(1, None)
        for _ in range(2):
            assert (store.list_starts(), store.list_playable_starts()) == ([0], [])
            store.restart_service()
