"""With `until`, no response may depend on what happens after that position."""

import json
import re
from contextlib import closing

import pytest

from edgehl.daemon.rpc.dispatcher import METHODS
from edgehl.records import Event, Span
from tests.support.store import Store, make_highlight

UNTIL = 50
PARAMS = {
    "bookmarks.list": [{}, {"order": "score", "limit": 2}, {"top": 1}, {"min_score": 0.8}],
    "bookmarks.next": [{"position": 0}, {"position": 35}],
    "bookmarks.previous": [{"position": 99}],
    "playback.span": [{"start": 40}, {"start": 70}],
    "reels.get": [{"length": 15}, {"length": 300, "replays": True}],
    "timeline.excitement": [{}, {"points": 7}, {"step": 30}],
    "playback.bookmark": [{"id": n, "replays": True} for n in (2, 3, 4)],
    **{f"bookmarks.{name}": [{"id": n} for n in (2, 3, 4)] for name in ("get", "thumbnail")},
}
METHODS_WITH_UNTIL = [name for name, m in METHODS.items() if "until" in [p.name for p in m.params]]


def seed_recording(store, has_later_highlights):
    store.write_segments(100)
    store.write_results(
        make_highlight(1, 10, 20, 0.6), make_highlight(2, 30, 40, 0.7), excitement=[0.2] * 101
    )
    store.write_results(events=[Event(kind, 5, 6) for kind in ("cut", "pitching_shot")])
    store.write_results(excitement=[float(has_later_highlights)] * 99)
    if has_later_highlights:
        store.write_results(
            make_highlight(
                2, 30, 40, 0.7, cues=("excited_speech", "replay"), replays=(Span(48, 55),)
            )
        )
        store.write_results(
            make_highlight(3, 45, 60, 1.0, thumbnail=b"goal"), make_highlight(4, 80, 90, 0.9)
        )
        store.write_results(events=[Event("replay", 48, 55), Event("pitching_shot", 70, 72)])
        store.call("bookmarks.delete", id=store.format_id(4))


def collect_responses(directory, has_later_highlights, method):
    directory.mkdir()
    with closing(Store(directory)) as store:
        store.open_recording(started=1e9)
        subscriber = store.subscribe_events(until=UNTIL)
        seed_recording(store, has_later_highlights)
        if method == "events.subscribe":
            bookmarks_by_id = {
                params["bookmark"]["id"]: params["bookmark"]
                for _, params in store.drain_events(subscriber)
            }
            responses = [list(bookmarks_by_id.values())]
        else:
            responses = []
            for params in PARAMS.get(method, [{}]):
                params = (
                    params
                    | {"until": UNTIL}
                    | ({"id": store.format_id(params["id"])} if "id" in params else {})
                )
                request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                responses.append(store.connect_raw().send_request(json.dumps(request).encode()))
        text = re.sub(r'"utc": [\d.]+', "", json.dumps(responses))  # when this run wrote it
        return text.replace(store.storage.reader.store_name, "").replace(str(directory), "")


@pytest.mark.parametrize("method", METHODS_WITH_UNTIL)
def test_responses_do_not_depend_on_later_data(tmp_path, method):
    baseline = collect_responses(tmp_path / "baseline", False, method)
    assert collect_responses(tmp_path / "later", True, method) == baseline
    assert "invalid_params" not in baseline or method == "playback.span"


def test_notifications_omit_replays_after_until(store):
    store.write_results(make_highlight(1, 30, 40))
    subscriber = store.subscribe_events(until=UNTIL)
    store.write_results(
        make_highlight(1, 30, 40, cues=("excited_speech", "replay"), replays=(Span(48, 55),))
    )
    assert 'replay"' not in json.dumps(store.drain_events(subscriber))


def test_recording_notification_counts_only_visible_highlights(store):
    subscriber = store.subscribe_events(until=UNTIL)
    store.write_results(make_highlight(1, 30, 40), make_highlight(2, 60, 70))
    store.close_recording()
    assert dict(store.drain_events(subscriber))["recording.ended"]["recording"]["highlights"] == 1


def test_advancing_until_backfills_bookmarks(store):
    subscriber = store.subscribe_events(until=UNTIL)
    seed_recording(store, has_later_highlights=True)
    store.drain_events(subscriber)
    subscriber.call("events.subscribe", until=95)
    assert [
        (m, p["bookmark"]["start"], p["bookmark"]["replays"])
        for m, p in store.drain_events(subscriber)
    ] == [
        ("bookmark.updated", 30, [{"start": 48, "end": 55}]),
        ("bookmark.added", 45, []),
    ]


def test_removal_of_bookmark_extended_past_until_is_deferred(store):
    subscriber = store.subscribe_events(until=UNTIL)
    for end, state in [(48, "provisional"), (60, "provisional"), (60, "withdrawn")]:
        store.write_results(make_highlight(1, 40, end, state=state))
    assert [method for method, _ in store.drain_events(subscriber)] == ["bookmark.added"]
    subscriber.call("events.subscribe", until=61)
    assert [method for method, _ in store.drain_events(subscriber)] == ["bookmark.removed"]


def advance_until(store, subscriber, **params):
    """Update the subscription and return the (recording, start) of each bookmark received."""
    subscriber.call("events.subscribe", **params)
    events = store.drain_events(subscriber)
    bookmarks = [event["bookmark"] for _, event in events if "bookmark" in event]
    return [(bookmark["recording"], bookmark["start"]) for bookmark in bookmarks]


def test_until_binds_only_its_own_recording(store):
    subscriber = store.subscribe_events(until=1)
    for _ in range(2):
        store.write_results(make_highlight(1, 10, 20), make_highlight(2, 60, 70))
        store.close_recording()
        store.open_recording()
    events = [params for _, params in store.drain_events(subscriber) if "bookmark" in params]
    assert [params["bookmark"]["recording"] for params in events] == [2, 2]
    assert advance_until(store, subscriber, recording=1, until=UNTIL) == [(1, 10)]
    assert advance_until(store, subscriber, recording=2, until=UNTIL) == [(1, 60)]
    store.call("bookmarks.rate", id=f"{store.storage.reader.store_name}-2-2", rating="right")
    assert store.drain_events(subscriber) == []


def test_until_moves_with_the_viewer_between_simultaneous_recordings(store):
    writers = store.writer, store.storage.open_recording("second tuner", "generic")
    store.controls.viewed_ids = [1, 2]  # the viewer has zapped back, and 2 is in the background
    subscriber = store.subscribe_events(until=UNTIL)
    for store.writer in writers:
        store.write_results(make_highlight(1, 10, 20), make_highlight(2, 60, 70))
    assert advance_until(store, subscriber, until=UNTIL) == [(1, 10), (2, 10), (2, 60)]
    store.controls.viewed_ids = [2, 1]
    assert advance_until(store, subscriber, until=80) == [(1, 60)]
    store.write_results(make_highlight(3, 90, 95))
    assert advance_until(store, subscriber, until=85) == []
