from contextlib import closing

import pytest

from edgehl.records import DetectionResults, Segment
from tests.support.store import PACKET, SEGMENT_BYTES, Store, make_highlight


def open_writers(store):
    return [store.storage.open_recording(source, "generic") for source in ("tuner", "stream")]


def write_interleaved(writers, seconds, segment_s=2):
    for _ in range(seconds // segment_s):
        for writer in writers:
            start = writer.info.duration
            writer.write_segment(Segment(start, start + segment_s, 0, False), [PACKET * 10])


def list_windows(store):
    recordings = store.call("recordings.list")["recordings"][::-1]
    return [item["window"] and tuple(item["window"].values()) for item in recordings]


def test_each_live_source_has_its_own_time_window_which_survives_a_restart(tmp_path):
    with closing(Store(tmp_path, window=20)) as store:
        write_interleaved(open_writers(store), 100)
        for _ in range(2):
            assert list_windows(store) == [(80, 100), (80, 100)]
            assert store.get_status()["window_s"] == 20
            store.restart_service()
        store.open_recording()
        store.write_segments(6)
        assert list_windows(store) == [(86, 100), (86, 100), (0, 6)]


@pytest.mark.parametrize("ending_index", [0, 1])
def test_faster_source_does_not_shorten_the_window_of_a_slower_one(tmp_path, ending_index):
    with closing(Store(tmp_path, window=20)) as store:
        slow, fast = writers = open_writers(store)
        write_interleaved([slow], 20)
        write_interleaved([fast], 200)
        assert list_windows(store) == [(0, 20), (180, 200)]
        writers.pop(ending_index).close()
        write_interleaved(writers, 6)
        expected = [(6, 26), (186, 200)] if ending_index else [(6, 20), (186, 206)]
        assert list_windows(store) == expected


def test_byte_limit_is_shared_by_the_recordings_on_a_disk(tmp_path):
    with closing(Store(tmp_path, max_size=10 * SEGMENT_BYTES)) as store:
        write_interleaved(open_writers(store), 100)
        assert list_windows(store) == [(90, 100), (90, 100)]
        assert len(store.list_files()) == 10


def test_age_advances_by_the_longest_recording_and_not_the_sum(tmp_path):
    with closing(Store(tmp_path, keep=1500)) as store:
        store.open_recording()
        store.close_recording()
        writers = open_writers(store)
        write_interleaved(writers, 1000, segment_s=100)
        assert len(list_windows(store)) == 3
        write_interleaved(writers, 700, segment_s=100)
        assert len(list_windows(store)) == 2


def test_torn_segment_of_the_older_concurrent_recording_is_dropped(tmp_path):
    with closing(Store(tmp_path)) as store:
        write_interleaved(open_writers(store), 10)
        store.close()
        store.list_files()[4].write_bytes(PACKET)
        store.start()
        assert list_windows(store) == [(0, 8), (0, 10)]


@pytest.mark.parametrize("ends_early", [False, True])
def test_highlights_size_is_shared_equally_whatever_the_scores(tmp_path, ends_early):
    with closing(Store(tmp_path, window=10, highlights_size=8 * SEGMENT_BYTES)) as store:
        writers = open_writers(store)
        for number in range(4):
            for writer, score in zip(writers, (0.1, 0.6), strict=True):
                highlight = make_highlight(
                    number, number * 10, number * 10 + 4, score + number / 10
                )
                writer.write_results(DetectionResults(highlights=(highlight,)))
            write_interleaved(writers, 10)
        if ends_early:
            writers.pop(0).close()
        write_interleaved(writers, 10)
        assert [store.list_playable_starts(recording=key) for key in (1, 2)] == [[20, 30]] * 2
