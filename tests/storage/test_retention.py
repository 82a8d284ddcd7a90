import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgehl.records import Span
from edgehl.storage.segments.file_index import FileIndex
from edgehl.storage.segments.filenames import build_segment, parse_filename
from edgehl.storage.segments.index import SegmentIndex
from edgehl.storage.segments.retention import Limits, ProtectedRange
from tests.support.store import SEGMENT_BYTES, Store, expect_error, make_highlight, open_store


def write_highlights(store, *scores):
    """Write 20 s per score, with a highlight that spans three segments."""
    for score in scores:
        start = store.position
        store.write_segments(8)
        store.write_results(make_highlight(int(start), start, start + 6, score))
        store.write_segments(12)


@pytest.mark.parametrize("limit", [{"window": 10}, {"max_size": 5 * SEGMENT_BYTES + 100}])
def test_window_holds_the_newest_segments_within_its_limits(tmp_path, limit):
    with open_store(tmp_path, **limit) as store:
        store.write_segments(40)
        assert store.call("recordings.get")["window"] == {"start": 30, "end": 40}
        assert len(store.list_files()) == 5


def test_consecutive_recordings_share_the_window_and_leave_no_empty_directories(tmp_path):
    with open_store(tmp_path, window=10) as store:
        for _ in range(4):
            store.write_segments(6)
            store.close_recording()
            store.open_recording()
        assert [path.parent.name[-1] for path in store.list_files()] == list("33444")
        assert len(list(store.state_directory.glob("dvr/*/*"))) == 2


def test_highlight_and_replay_are_retained_beyond_the_window_and_a_restart(tmp_path):
    with open_store(tmp_path, window=20) as store:
        store.write_segments(20)
        store.write_results(make_highlight(1, 3, 7, replays=(Span(12.5, 15.5),)))
        store.write_segments(80)
        for _ in range(2):
            clips = store.call("playback.bookmark", id=store.format_id(1), replays=True)["clips"]
            assert [[s["start"] for s in clip["segments"]] for clip in clips] == [
                [2, 4, 6],
                [12, 14],
            ]
            assert len(store.list_files()) == 15
            store.restart_service()


def test_lowest_score_is_evicted_first_and_an_event_is_published(tmp_path):
    with open_store(tmp_path, window=10, highlights_size=6 * SEGMENT_BYTES) as store:
        write_highlights(store, 0.9, 0.4)
        subscriber = store.subscribe_events()
        write_highlights(store, 0.7)
        assert store.list_playable_starts() == [0, 40]
        assert store.list_starts() == [0, 20, 40]
        method, params = store.drain_events(subscriber)[-1]
        assert (method, params["bookmark"]["start"]) == ("bookmark.updated", 20)
        assert not params["bookmark"]["playable"]
        assert (
            expect_error(store.call, "playback.bookmark", id=store.format_id(20))["reason"]
            == "expired"
        )


@pytest.mark.parametrize("restarts", [False, True])
def test_older_match_is_evicted_before_a_newer_one_with_lower_scores(tmp_path, restarts):
    with open_store(tmp_path, window=10, highlights_size=9 * SEGMENT_BYTES) as store:
        write_highlights(store, 0.9, 0.8, 0.95)
        store.close_recording()
        if restarts:
            store.restart_service()
        store.open_recording()
        write_highlights(store, 0.2, 0.1)
        assert store.list_playable_starts(recording=2) == [0, 20]
        assert store.list_playable_starts(recording=1) == [40]


def test_earlier_match_of_one_long_recording_is_evicted_first(tmp_path):
    with open_store(tmp_path, window=10, highlights_size=6 * SEGMENT_BYTES) as store:
        write_highlights(store, 0.9, 0.8)
        store.position += 86_400
        write_highlights(store, 0.2, 0.1)
        assert store.list_playable_starts() == [86_440, 86_460]


def test_keep_highlights_retains_only_highlights_beyond_the_look_back(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.open_recording(keep="highlights")
        write_highlights(store, 0.5)
        store.write_segments(380)
        assert store.call("recordings.get")["window"] == {"start": 40, "end": 400}
        store.close_recording()
        for _ in range(2):
            assert (len(store.list_files()), store.list_playable_starts()) == (3, [0])
            store.restart_service()


def test_keep_whole_outlasts_the_window_the_size_limit_and_the_age_limit(tmp_path):
    with closing(Store(tmp_path, window=10, max_size=4 * SEGMENT_BYTES, keep=60)) as store:
        store.open_recording(keep="whole")
        write_highlights(store, 0.5)
        store.restart_service()
        store.open_recording()
        store.write_segments(100)
        assert store.call("recordings.get", recording=1)["window"] == {"start": 0, "end": 20}
        status = store.get_status()
        assert status["whole_bytes"] == 10 * SEGMENT_BYTES
        assert status["buffer_bytes"] == 4 * SEGMENT_BYTES


def test_set_keep_applies_to_an_ended_recording_and_survives_a_restart(tmp_path):
    with open_store(tmp_path, window=30) as store:
        write_highlights(store, 0.5)
        store.close_recording()
        assert store.storage.set_keep(1, "whole").keep == "whole"
        store.restart_service()
        store.open_recording()
        store.write_segments(60)
        assert len(store.storage.reader.list_segments(1, 0, 20)) == 10
        store.storage.set_keep(1, "highlights")
        assert len(store.storage.reader.list_segments(1, 0, 20)) == 3


def test_bookmark_rated_wrong_is_evicted_first(tmp_path):
    with open_store(tmp_path, window=10, highlights_size=6 * SEGMENT_BYTES) as store:
        write_highlights(store, 0.9, 0.4)
        store.call("bookmarks.rate", id=store.format_id(0), rating="wrong")
        write_highlights(store, 0.7)
        assert store.list_playable_starts() == [20, 40]


def test_pins_are_retained_and_a_pin_above_the_limit_is_rejected(tmp_path):
    with open_store(tmp_path, window=20, highlights_size=7 * SEGMENT_BYTES) as store:
        for number in (0, 20):
            write_highlights(store, 0.1)
            store.call("bookmarks.pin", id=store.format_id(number))
        write_highlights(store, 0.9)
        error = expect_error(store.call, "bookmarks.pin", id=store.format_id(40))
        assert (error["reason"], error["needed_bytes"]) == ("pins_full", 9 * SEGMENT_BYTES)
        write_highlights(store, 1, 1)
        assert store.list_playable_starts() == [0, 20, 80]
        assert (
            expect_error(store.call, "bookmarks.pin", id=store.format_id(40))["reason"] == "expired"
        )

        store.settings = replace(store.settings, highlights_size=0)
        store.restart_service()
        assert store.list_playable_starts() == [0, 20, 80]
        store.call("bookmarks.pin", id=store.format_id(0), pinned=False)
        store.get_status()
        assert store.list_playable_starts() == [20, 80]


def test_deleting_a_bookmark_deletes_its_retained_segments(tmp_path):
    with open_store(tmp_path, window=10) as store:
        write_highlights(store, 0.5)
        store.call("bookmarks.delete", id=store.format_id(0))
        assert len(store.list_files()) == 5


def test_reload_applies_smaller_limits_immediately(tmp_path):
    with open_store(tmp_path) as store:
        store.write_segments(40)
        store.storage.update_settings(replace(store.settings, window=10))
        assert len(store.list_files()) == 5


def test_old_recordings_expire_except_for_pins(tmp_path):
    with open_store(tmp_path, keep=100, window=1000) as store:
        write_highlights(store, 0.5)
        store.write_results(excitement=[0.5] * 40)
        store.close_recording()
        store.open_recording()
        write_highlights(store, 0.5, 0.5)
        store.call("bookmarks.pin", id=store.format_id(20))
        store.close_recording()
        store.open_recording()
        store.write_segments(120)
        assert [item["id"] for item in store.call("recordings.list")["recordings"]] == [3, 2]
        assert store.list_starts(recording=2) == store.list_playable_starts(recording=2) == [20]
        assert len(store.list_files()) == 60 + 3


def test_start_of_a_long_recording_expires(tmp_path):
    with open_store(tmp_path, keep=200, window=10) as store:
        for _ in range(30):
            write_highlights(store, 0.5)
            store.write_results(excitement=[0.5] * 40)
        assert 380 <= store.list_starts()[0] <= 400
        assert store.call("timeline.excitement")["start"] >= 340


@pytest.mark.parametrize("days", [-4000, 4000])
def test_wall_clock_step_expires_nothing(tmp_path, monkeypatch, days):
    with open_store(tmp_path, window=30, keep=60) as store:
        write_highlights(store, 0.5)
        stepped = time.time() + days * 86_400
        monkeypatch.setattr(time, "time", lambda: stepped)
        store.restart_service()
        store.open_recording()
        store.write_segments(20)
        newer, older = store.call("recordings.list")["recordings"]
        assert newer["started"] == pytest.approx(stepped, abs=1)
        assert (newer["id"], newer["window"]) == (2, {"start": 0, "end": 20})
        assert (older["id"], older["window"]) == (1, {"start": 10, "end": 20})
        assert store.list_playable_starts(recording=1) == [0]


def create_index():
    index = SegmentIndex(0, [], FileIndex(lambda _: b"", lambda _: False))
    return index, index.open_recording("window")


def pop_deleted_sequences(index):
    return [parse_filename(Path(path).name)[0] for path in index.pop_pending_deletions()]


def add_segment(index, recording_id, start, size):
    segment = build_segment(Path("recording"), start, 0, 0, start, start + 1, 0, size)
    index.add_segment(recording_id, segment.path.parent, segment)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(1, 50), st.sampled_from([0, 0, 0.3, 0.6, 0.9])), min_size=20),
    st.builds(Limits, st.integers(4, 20), *[st.integers(50, 300)] * 2, st.integers(300, 500)),
)
def test_limits_hold_and_every_byte_is_accounted_for(steps, limits):
    ranges, (index, recording_id) = [], create_index()
    for start, (size, score) in enumerate(steps):
        add_segment(index, recording_id, start, size)
        if score:
            spans = (Span(start - 2, start + 1),)
            ranges.append(ProtectedRange((1, start), spans, start, start + 1, score, False))
            index.protect_range(ranges[-1])
        while expired := index.expire_segments(limits, 0, 0, 0):
            index.release_expired(*expired, ranges)
        usage, stored = index.get_usage(), index.list_segments(recording_id, 0, len(steps))
        assert usage.window_s <= limits.window_s
        assert usage.buffer_bytes <= limits.window_bytes
        assert usage.highlights_bytes <= limits.retained_bytes
        assert (
            index.get_used_bytes() == sum(segment.size for segment in stored) <= limits.total_bytes
        )
    sequences = pop_deleted_sequences(index) + [segment.sequence for segment in stored]
    assert sorted(sequences) == list(range(len(steps)))


def test_bookmark_deleted_during_expiry_retains_nothing():
    index, recording_id = create_index()
    for start in range(3):
        add_segment(index, recording_id, start, 10)
    (expired,) = index.expire_segments(Limits(1, 100, 100, 100), 0, 0, 0)
    stale = ProtectedRange((recording_id, 1), (Span(0, 2),), 1, 2, 0.5, False)
    index.release_range(stale.key)
    index.release_expired(expired, [stale])
    assert pop_deleted_sequences(index) == [0, 1]
