"""Opens a state directory in the released format: database version 1 and DVR layout 1.

Users have such directories. Never edit the SQL or the filenames to make these tests pass.
"""

import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.store import PACKET, Store

SEGMENT_NAMES = (
    "bv1v1-1/00000001_0c_2000000_4000000_180000_1880.ts",
    "bv1v1-1/00000002_1d_4000000_6000000_360000_1880.ts",
    "bv1v1-2/00000000_0c_0_2500000_8589934591_1880.ts",
    "bv1v1-2/00000001_0c_2500000_5000000_224999_1880.ts",
    "bzzzz-7/00000000_0c_0_2000000_0_1880.ts",  # from a database that was replaced
)
SAVED_STATE = {
    "choices": {"instead_of": {"source": None}, "choices": {"source": "tuner"}},
    "listening": {"channel": ["tuner", 1], "memory": {"levels": [1, 2.5]}},
    "dvr.mount": {"/mnt/disk/dvr": "/mnt/disk"},
}
# Recording 2 was live at a power loss. Recording 3 has been deleted.
INTERRUPTED_RECORDING_SQL = """
INSERT INTO recordings VALUES (2, 'radio', 'rugby', NULL, NULL, '[]', 1798941400.0, 1.0, 1, 7.0, 1);
INSERT INTO bookmarks VALUES (2, 0, 1.0, 2.0, 4.0, 0.6, 'crowd', 'provisional', NULL, 0, 'wrong');
INSERT INTO bookmarks VALUES (2, -1, 3.0, 4.0, 4.5, 1.0, 'manual', 'final', NULL, 0, NULL);
UPDATE sqlite_sequence SET seq = 3;
"""


def build_segment_content(name):
    return PACKET * 9 + (b"\x47" + name.encode()).ljust(len(PACKET))


@pytest.fixture(params=[0, 1], ids=["first_start", "restart"])
def store(tmp_path, request):
    for name in SEGMENT_NAMES:
        path = tmp_path / "state/dvr/edgehl-1" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(build_segment_content(name))
    with closing(sqlite3.connect(tmp_path / "state/edgehl.db")) as db, db:
        db.executescript(Path(__file__).with_name("version-1.sql").read_text())
        db.executescript(INTERRUPTED_RECORDING_SQL)
        for key, value in SAVED_STATE.items():
            db.execute("INSERT INTO memo VALUES (?, ?)", (key, json.dumps(value)))
        for row in (0.0, 1.0, 0, b"\x19\x32", b"[]"), (0.5, 2.0, 2, b"\x4b", b'[[0.5,2,"crowd"]]'):
            values = *row[:-1], zlib.compress(row[-1])
            db.execute("INSERT INTO traces VALUES (2, ?, ?, ?, ?, ?)", values)
    with closing(Store(tmp_path)) as store:
        if request.param:
            store.restart_service()
        assert store.get_status()["database"] is None
        yield store


def test_recordings_are_served(store):
    interrupted, ended = store.call("recordings.list")["recordings"]
    assert (
        ended.items()
        >= {
            "id": 1,
            "source": "tuner",
            "profile": "generic",
            "service": "Sport One",
            "title": "Cup final",
            "tracks": [{"kind": "audio", "codec": "mp2", "language": "eng", "main": True}],
            "started": 1798941324.803,
            "duration": 6,
            "live": False,
            "window": {"start": 2, "end": 6},
        }.items()
    )
    assert [interrupted[key] for key in ("id", "profile", "live", "duration")] == [
        2,
        "rugby",
        False,
        5,
    ]
    info = store.storage.reader.get_recording(1)
    assert (info.channel, info.keep, info.highlight_count) == ("Sport One", "window", 1)
    assert info.updated == pytest.approx(1798941330.803, abs=1e-3)
    assert store.open_recording() == 4


def test_bookmarks_are_served(store):
    assert store.list_bookmarks(recording=1) == [
        {
            "id": "bv1v1-1-1",
            "recording": 1,
            "start": 2.5,
            "peak": 3.5,
            "end": 4.5,
            "score": 0.9,
            "cues": ["excited_speech", "replay"],
            "state": "final",
            "pinned": True,
            "rating": "right",
            "replays": [{"start": 5.0, "end": 6.0}],
            "thumbnail": True,
            "playable": True,
            "label": None,
            "pts": None,
            "utc": 1798941327.303,
        }
    ]
    assert store.call("bookmarks.thumbnail", id="bv1v1-1-1")["data"] == "/9j/2Q=="
    fields = "id", "state", "rating", "playable"
    assert [[item[key] for key in fields] for item in store.list_bookmarks(recording=2)] == [
        ["bv1v1-2-0", "final", "wrong", True],
        ["bv1v1-2-m1", "final", None, True],
    ]
    assert store.call("bookmarks.add", recording=2, position=1)["bookmark"]["id"] == "bv1v1-2-m2"


@pytest.mark.parametrize(
    ("recording_id", "values", "event"),
    [
        (1, [0, 0.5, 1], {"kind": "whistle", "start": 1, "end": 1.5}),
        (2, [0.1, 0.2, 0.3], {"kind": "crowd", "start": 0.5, "end": 2}),
    ],
)
def test_timeline_is_served(store, recording_id, values, event):
    assert store.call("timeline.excitement", recording=recording_id)["values"] == values
    assert store.call("timeline.events", recording=recording_id)["events"] == [event]


def test_segments_are_served_and_none_is_deleted(store):
    clips = [store.call("playback.window", recording=key)["clips"][0] for key in (1, 2)]
    segments = [segment for clip in clips for segment in clip["segments"]]
    fields = "sequence", "discontinuities", "discontinuity", "start", "end", "start_pts", "size"
    assert [[segment[key] for key in fields] for segment in segments] == [
        [1, 0, False, 2, 4, 180_000, 1880],
        [2, 1, True, 4, 6, 360_000, 1880],
        [0, 0, False, 0, 2.5, 2**33 - 1, 1880],
        [1, 0, False, 2.5, 5, 224_999, 1880],
    ]
    assert [Path(segment["path"]) for segment in segments] == store.list_files()[:-1]
    contents = [path.read_bytes() for path in store.list_files()]
    assert contents == list(map(build_segment_content, SEGMENT_NAMES))


def test_event_log_and_saved_state_are_served(store):
    events = store.drain_events(store.subscribe_events(cursor="bv1v1.0"))
    assert [params.pop("cursor") for _, params in events] == [f"bv1v1.{n}" for n in range(1, 9)]
    assert [method for method, _ in events[6:]] == ["bookmark.updated", "recording.ended"]
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(Path(__file__).with_name("version-1.sql").read_text())
        rows = db.execute("SELECT method, params FROM notices ORDER BY id").fetchall()
    for (method, params), (expected_method, expected_json) in zip(events[:6], rows, strict=True):
        assert method == expected_method and params.items() >= json.loads(expected_json).items()
    assert {key: store.storage.load_state(key) for key in SAVED_STATE} == SAVED_STATE


def test_damaged_database_is_recovered_from_version_1(tmp_path):
    (tmp_path / "state").mkdir()
    path = tmp_path / "state/edgehl.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA page_size = 1024")
        db.executescript(Path(__file__).with_name("version-1.sql").read_text())
    path.write_bytes(bytes(1024) + path.read_bytes()[1024:])
    with closing(Store(tmp_path)) as store:
        assert store.call("recordings.get")["title"] == "Cup final"
        assert store.call("bookmarks.get", id="bv1v1-1-1")["bookmark"]["pinned"]
