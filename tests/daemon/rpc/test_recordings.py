"""Metadata edits, and which recording is meant when several are live."""

from tests.support.store import expect_error, make_highlight


def open_background_recording(store):
    store.controls.viewed_ids = [store.recording]
    fields = {"channel_id": "tv:2", "channel": "Sport 2", "title": "Derby"}
    store.writer = store.storage.open_recording("tv:2", "generic", **fields)
    return store.writer.id


def test_title_label_and_keep_survive_restart(store):
    store.write_segments(30)
    store.write_results(make_highlight(1, 10, 20))
    store.call("recordings.update", title=" Cup\nfinal\x1b", keep="whole")
    store.call("bookmarks.label", id=store.format_id(1), label="1\u20130")
    store.writer.update_info(title="Title from the guide")
    store.write_results(make_highlight(1, 10, 22))
    store.restart_service()
    recording = store.call("recordings.get")
    assert [recording[key] for key in ("title", "keep", "highlights")] == ["Cup final", "whole", 1]
    assert store.list_bookmarks()[0]["label"] == "1\u20130"
    assert (
        store.call("bookmarks.label", id=store.format_id(1), label="")["bookmark"]["label"] is None
    )
    assert "blank" in expect_error(store.call, "recordings.update", title=" ")["message"]


def test_default_recording_is_the_viewers_not_the_newest(store):
    store.write_results(make_highlight(1, 10, 20))
    background_id = open_background_recording(store)
    store.write_results(make_highlight(1, 30, 40))
    store.controls.viewed_ids = [99, 1]  # a stub that was dropped, then the match
    for method in ("bookmarks.list", "timeline.events", "timeline.excitement", "playback.window"):
        assert store.call(method)["recording"] == 1
    assert store.call("reels.get", length=60)["recording"] == 1
    assert store.list_starts() == [10]
    store.controls.viewed_ids = []
    assert store.call("recordings.get")["id"] == background_id


def test_background_bookmark_names_its_channel_and_ignores_until(store):
    viewer_writer, subscriber = store.writer, store.subscribe_events(until=25)
    open_background_recording(store)
    writers = store.writer, viewer_writer
    for store.writer in writers:
        store.write_results(make_highlight(1, 10, 20), make_highlight(2, 60, 70))
    assert [
        (event["bookmark"]["start"], event["background"], event["channel"], event["title"])
        for method, event in store.drain_events(subscriber)
        if method == "bookmark.added"
    ] == [(10, True, "Sport 2", "Derby"), (60, True, "Sport 2", "Derby"), (10, False, None, None)]


def test_until_and_playback_span_a_gap(store):
    store.write_segments(30)
    store.write_results(make_highlight(1, 10, 20))
    subscriber = store.subscribe_events(until=25)
    store.close_recording()
    store.writer, store.position = store.storage.resume_recording(1, 70), 0.0
    store.write_segments(30)
    store.write_results(make_highlight(1, 10, 20))
    assert not [method for method, _ in store.drain_events(subscriber) if "bookmark" in method]
    assert (store.list_starts(until=119), store.list_starts(until=120)) == ([10], [10, 110])
    assert [clip["start"] for clip in store.call("reels.get", length=60)["clips"]] == [10, 110]
    assert store.call("playback.span", start=20)["clips"][-1]["end"] == 130
    subscriber.call("events.subscribe", until=120)
    assert [event["bookmark"]["start"] for _, event in store.drain_events(subscriber)] == [110]
