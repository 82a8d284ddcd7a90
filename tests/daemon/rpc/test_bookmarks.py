import base64
import random
from contextlib import closing

import pytest

from tests.support.store import SEGMENT_BYTES, Store, expect_error, make_highlight, open_store


def test_empty_store_lists_no_bookmarks(tmp_path):
    with closing(Store(tmp_path)) as store:
        assert store.call("bookmarks.list") == {"recording": None, "bookmarks": [], "next": None}
        assert expect_error(store.call, "bookmarks.list", recording=1)["reason"] == "not_found"


@pytest.mark.parametrize("seed", range(4))
def test_pages_match_filtered_and_sorted_list(store, seed):
    rng = random.Random(seed)
    highlights = [
        make_highlight(n, start := rng.randrange(40) * 5, start + 8, rng.randrange(5) / 4)
        for n in range(50)
    ]
    store.write_results(*highlights)
    for _ in range(40):
        start, end, until = rng.randrange(80), rng.randrange(80, 250), rng.randrange(250)
        order, top = rng.choice(["time", "score"]), rng.choice([None, 1, 7, 100])
        min_score = rng.choice([0, 0.5])
        expected = [s for s in highlights if start < s.end <= until and s.start < end]
        expected = sorted(
            (s for s in expected if s.score >= min_score), key=lambda s: (-s.score, s.start)
        )
        ranks = {s.number: rank for rank, s in enumerate(expected, 1) if top or order == "score"}
        expected = expected[:top]
        if order == "time":
            expected.sort(key=lambda s: (s.start, s.number))
        filters = {"start": start, "end": end, "until": until, "min_score": min_score, "top": top}
        actual = store.list_bookmarks(order=order, limit=rng.choice([1, 3, 100]), **filters)
        assert [(b["id"], b.get("rank")) for b in actual] == [
            (store.format_id(s.number), ranks.get(s.number)) for s in expected
        ]


def test_cursor_survives_deletion_and_new_recording(store):
    store.write_results(*(make_highlight(n, 10 * n, 10 * n + 5) for n in range(4)))
    cursor = store.call("bookmarks.list", limit=2)["next"]
    store.call("bookmarks.delete", id=store.format_id(0))
    store.close_recording()
    store.open_recording()
    assert store.list_starts(cursor=cursor) == [20, 30]
    assert store.list_starts() == []


@pytest.mark.parametrize("cursor", ["x", "é", "W10=", base64.b64encode(b"[1,1e999]").decode()])
def test_invalid_cursor_is_rejected(store, cursor):
    for method in ("bookmarks.list", "recordings.list", "timeline.events"):
        assert expect_error(store.call, method, cursor=cursor)["reason"] == "invalid_params"


def test_next_and_previous_skip_unplayable_bookmarks(tmp_path):
    with open_store(tmp_path, window=30, highlights_size=6 * SEGMENT_BYTES) as store:
        for number, score in enumerate([0.9, 0.1, 0.8, 0.2, 0.3]):
            store.write_results(make_highlight(number, 20 * number + 2, 20 * number + 8, score))
            store.write_segments(20)
        store.write_results(make_highlight(5, 101, 104, state="provisional"))

        def get_start(direction, position):
            bookmark = store.call(f"bookmarks.{direction}", position=position)["bookmark"]
            return bookmark and bookmark["start"]

        assert store.list_playable_starts() == [2, 42, 82, 101]
        assert [get_start("next", position) for position in (0, 1.8, 2, 42, 82, 101)] == [
            2,
            42,
            42,
            82,
            101,
            None,
        ]
        assert [get_start("previous", position) for position in (200, 90, 83, 43, 3)] == [
            101,
            82,
            42,
            2,
            None,
        ]
        reel = store.call("reels.get", length=12)
        assert [bookmark["start"] for bookmark in reel["bookmarks"]] == [2, 42]


def test_add_pin_rate_and_delete(store):
    store.write_segments(40)
    added = store.call("bookmarks.add", position=30)["bookmark"]
    assert (added["start"], added["peak"], added["end"], added["cues"]) == (15, 30, 35, ["manual"])
    store.call("bookmarks.pin", id=added["id"])
    store.call("bookmarks.rate", id=added["id"], rating="right")
    store.restart_service()
    assert store.list_bookmarks() == [added | {"pinned": True, "rating": "right"}]
    assert expect_error(store.call, "recordings.delete", recording=1)["reason"] == "refused"
    store.call("bookmarks.delete", id=added["id"])
    assert expect_error(store.call, "bookmarks.delete", id=added["id"])["reason"] == "not_found"
    assert store.call("bookmarks.add", position=30)["bookmark"]["id"] != added["id"]


def test_add_defaults_to_live_edge(store):
    store.write_segments(40)
    assert store.call("bookmarks.add")["bookmark"]["peak"] == 40
    store.close_recording()
    assert expect_error(store.call, "bookmarks.add")["reason"] == "invalid_params"


@pytest.mark.parametrize(
    "params", [{"position": 500}, {"position": 5, "start": 6}, {"position": 5, "end": 5000}]
)
def test_add_rejects_invalid_bounds(store, params):
    store.write_segments(10)
    assert expect_error(store.call, "bookmarks.add", **params)["reason"] == "invalid_params"


def test_viewer_edits_override_detector_revisions(store):
    store.write_segments(40)
    store.write_results(
        *(make_highlight(n, 10 * n, 10 * n + 5, state="provisional") for n in range(3))
    )
    store.call("bookmarks.delete", id=store.format_id(0))
    store.call("bookmarks.pin", id=store.format_id(1))
    store.write_results(
        make_highlight(0, 0, 6),
        *(make_highlight(n, 10 * n, 10 * n + 5, state="withdrawn") for n in (1, 2)),
    )
    assert [(b["start"], b["state"], b["pinned"]) for b in store.list_bookmarks()] == [
        (10, "final", True)
    ]


def test_closing_recording_finalises_bookmarks(store):
    store.write_results(make_highlight(1, 0, 5, state="provisional"))
    assert expect_error(store.call, "recordings.delete", recording=1)["reason"] == "refused"
    store.close_recording()
    assert store.list_bookmarks()[0]["state"] == "final"


def test_revision_without_thumbnail_keeps_stored_thumbnail(store):
    store.write_results(make_highlight(1, 0, 5, thumbnail=b"jpeg"), make_highlight(2, 10, 15))
    store.write_results(make_highlight(1, 0, 6))
    assert (
        base64.b64decode(store.call("bookmarks.thumbnail", id=store.format_id(1))["data"])
        == b"jpeg"
    )
    assert (
        expect_error(store.call, "bookmarks.thumbnail", id=store.format_id(2))["reason"]
        == "not_found"
    )


def test_recordings_are_paginated_newest_first(store):
    for _ in range(4):
        store.close_recording()
        store.open_recording()
    actual = store.client.pages("recordings.list", "recordings", limit=2)
    assert [(r["id"], r["live"]) for r in actual] == [(n, n == 5) for n in (5, 4, 3, 2, 1)]


def test_bookmark_rated_wrong_is_listed_but_never_chosen(store):
    store.write_segments(100)
    store.write_results(*(make_highlight(n, 20 * n, 20 * n + 10, 1 - n / 10) for n in (1, 2, 3)))
    for number in (1, 3):
        store.call("bookmarks.rate", id=store.format_id(number), rating="wrong")
    assert store.call("bookmarks.next", position=0)["bookmark"]["start"] == 40
    assert store.call("bookmarks.previous", position=99)["bookmark"]["start"] == 40
    assert store.list_starts(top=5) == store.list_starts(top=1) == [40]
    assert store.list_starts() == [20, 40, 60]
