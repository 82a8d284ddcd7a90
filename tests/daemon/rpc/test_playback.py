import random
from pathlib import Path

import pytest

from edgehl.records import Span
from tests.support.store import PACKET, expect_error, make_highlight, open_store


def get_clip_spans(playback):
    return [(clip["start"], clip["end"]) for clip in playback["clips"]]


def test_span_starts_at_segment_containing_position(store):
    store.write_segments(10)
    (clip,) = store.call("playback.span", start=3, end=6)["clips"]
    assert (clip["start"], clip["end"], clip["complete"]) == (3, 6, True)
    assert [segment["start"] for segment in clip["segments"]] == [2, 4]
    assert Path(clip["segments"][0]["path"]).read_bytes() == PACKET * 10
    assert not store.call("playback.span", start=3)["clips"][0]["complete"]
    assert store.call("playback.span", start=10)["clips"][0]["segments"] == []


def test_expired_error_reports_oldest_position(tmp_path):
    with open_store(tmp_path, window=10) as store:
        store.write_segments(30)
        for method, params in [("span", {"start": 5}), ("segment", {"sequence": 1})]:
            error = expect_error(store.call, f"playback.{method}", recording=1, **params)
            assert (error["reason"], error["oldest"]) == ("expired", 20)


def test_counters_persist_after_discontinuity_is_evicted(tmp_path):
    with open_store(tmp_path, window=10) as store:
        store.write_segments(4)
        store.write_segments(2, discontinuity=True)
        store.write_segments(14)
        store.restart_service()
        segments = store.call("playback.window", after=7)["clips"][0]["segments"]
        assert [(s["sequence"], s["discontinuities"]) for s in segments] == [(8, 1), (9, 1)]


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"length": 20}, [(10, 20), (70, 80)]),
        ({"length": 300}, [(10, 20), (40, 50), (70, 80)]),
        ({"length": 26, "replays": True}, [(10, 20), (70, 80), (84, 90)]),
        ({"length": 20, "start": 30}, [(40, 50), (70, 80)]),
        ({"length": 20, "until": 60}, [(10, 20), (40, 50)]),
        ({"length": 5}, [(72, 77)]),
    ],
)
def test_reel_has_best_highlights_in_time_order(store, params, expected):
    store.write_segments(100)
    store.write_results(
        make_highlight(1, 10, 20, 0.7),
        make_highlight(2, 40, 50, 0.5),
        make_highlight(4, 92, 96, 1.0),
    )
    store.write_results(make_highlight(3, 70, 80, 0.9, replays=(Span(84, 90),)))
    store.call("bookmarks.rate", id=store.format_id(4), rating="wrong")
    reel = store.call("reels.get", **params)
    assert get_clip_spans(reel) == expected
    assert reel["duration"] == sum(end - start for start, end in expected)


@pytest.mark.parametrize("seed", range(5))
def test_reel_of_whole_segments_fits_its_length_as_separate_spans(store, seed):
    generator = random.Random(seed)
    store.write_segments(100)
    starts = [index * 9 + generator.random() for index in range(10)]  # some share a segment
    store.write_results(
        *(make_highlight(n, s, s + 7.9, generator.random()) for n, s in enumerate(starts, 1))
    )
    for length_s in (2, 9, 25, 40, 79, 300):
        reel = store.call("reels.get", length=length_s, whole_segments=True)
        segments = []
        for start, end in get_clip_spans(reel):
            segments += store.call("playback.span", start=start, end=end)["clips"][0]["segments"]
        assert segments == [segment for clip in reel["clips"] for segment in clip["segments"]]
        assert len({segment["sequence"] for segment in segments}) == len(segments)
        assert min(length_s, 79) - 8 < 2 * len(segments) == reel["duration"] <= length_s
        assert [clip["bookmark"] for clip in reel["clips"]] == [b["id"] for b in reel["bookmarks"]]


def test_clip_that_stops_short_of_its_bookmark_is_not_complete(tmp_path):
    with open_store(tmp_path, window=30) as store:

        def add_clip():
            bookmark = store.call("bookmarks.add", position=70)["bookmark"]
            (clip,) = store.call("playback.bookmark", id=bookmark["id"])["clips"]
            store.call("bookmarks.delete", id=bookmark["id"])
            return bookmark["end"], clip["end"], clip["complete"], clip["truncated"]

        store.write_segments(70)
        store.write_results(make_highlight(1, 50, 70))
        assert add_clip() == (75, 75, False, False)
        store.write_segments(10)
        assert add_clip() == (75, 75, True, False)
        store.write_segments(100)
        assert add_clip() == (75, 70, False, True)


def test_manual_bookmark_displaces_only_lesser_highlights(store):
    store.write_segments(200)
    store.write_results(make_highlight(1, 10, 27, 0.7))
    store.call("bookmarks.add", position=195)
    assert get_clip_spans(store.call("reels.get", length=20)) == [(10, 27)]
    store.write_results(make_highlight(2, 50, 67, 0.6), make_highlight(3, 90, 107, 0.4))
    assert get_clip_spans(store.call("reels.get", length=55)) == [(10, 27), (50, 67), (180, 200)]
    assert len(store.call("reels.get")["clips"]) == 4
