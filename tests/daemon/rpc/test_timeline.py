import random

import pytest

from edgehl.records import Event
from tests.support.store import expect_error


def test_curve_keeps_peaks_at_any_resolution(store):
    rng = random.Random(1)
    values = [rng.randrange(251) / 250 for _ in range(1000)]
    for index in range(0, 1000, 50):  # the last chunk stays in memory
        store.write_results(excitement=values[index : index + 50])
    for _ in range(2):
        assert store.call("timeline.excitement")["values"] == values
        coarse = store.call("timeline.excitement", points=100)
        assert coarse["step"] == 5
        assert coarse["values"] == [max(values[index : index + 10]) for index in range(0, 1000, 10)]
        excerpt = store.call("timeline.excitement", start=120, end=130, step=0.5)
        assert (excerpt["start"], excerpt["values"]) == (120, values[240:260])
        assert store.call("timeline.excitement", start=9999)["values"] == []
        store.restart_service()


def test_step_with_too_many_values_is_rejected(store):
    store.write_results(excitement=[0] * 20_001)
    assert expect_error(store.call, "timeline.excitement", step=0.5)["reason"] == "invalid_params"


@pytest.mark.parametrize(
    ("method", "params", "kinds"),
    [
        ("events", {}, {"cut", "replay", "pitching_shot", "whistle"}),
        ("events", {"kinds": ["whistle"]}, {"whistle"}),
        ("shots", {}, {"cut", "replay"}),
        ("pitches", {}, {"pitching_shot"}),
    ],
)
def test_events_are_sorted_regardless_of_detection_order(store, method, params, kinds):
    rng, events = random.Random(2), set()
    for minute in range(1, 20):
        all_kinds = ["cut", "replay", "pitching_shot", "whistle"]
        starts = [60 * minute - rng.randrange(min(200, 60 * minute)) for _ in range(10)]
        detected = {Event(rng.choice(all_kinds), start, start + 1) for start in starts}
        store.write_results(excitement=[0] * 120, events=detected)
        events |= detected
    pages = store.client.pages(f"timeline.{method}", "events", limit=7, **params)
    assert [(e["start"], e["kind"]) for e in pages] == sorted(
        (e.start, e.kind) for e in events if e.kind in kinds
    )
