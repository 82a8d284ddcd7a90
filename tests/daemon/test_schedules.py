import random
import sqlite3
import threading
import time
from contextlib import ExitStack, closing
from datetime import datetime

import pytest

from edgehl.config.settings import SourceSettings
from edgehl.daemon import schedule_service
from edgehl.daemon.schedule_planner import Booking, iter_tuner_conflicts, select_requests
from edgehl.daemon.schedule_records import (
    MAX_RULE_OCCURRENCES,
    MAX_SCHEDULES,
    Occurrence,
    Schedule,
)
from edgehl.lineup.channel import Channel
from tests.support.daemon import wait_until
from tests.support.scheduling import SchedulingServer, SteppedClock
from tests.support.store import expect_error

HOUR_S, DAY_S = 3600, 86_400
KICKOFF = 1_900_000_800  # 2030-03-17 18:00 UTC
FINAL = (1, "Cup Final", KICKOFF, KICKOFF + 2 * HOUR_S)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(schedule_service, "CLOCK_POLL_INTERVAL_S", 0.02)
    monkeypatch.setattr(schedule_service, "MIN_REFRESH_INTERVAL_S", 0)
    monkeypatch.setattr(schedule_service, "MAX_REFRESH_DUTY_CYCLE", 1)
    return SteppedClock(monkeypatch, KICKOFF - 5 * HOUR_S)


@pytest.fixture
def start_server(tmp_path, clock):
    with ExitStack() as stack:
        yield lambda *events, **options: stack.enter_context(
            closing(SchedulingServer(tmp_path, events, **options))
        )


def add_event(server, event, **params):
    number, _, start, _ = event
    (listed,) = server.call("guide.list", channel=number, start=start, end=start + 1)["events"]
    return server.call("schedules.add", channel=number, event=listed["id"], **params)


def list_times(server):
    return [(item["start"], item["end"]) for item in server.list_occurrences()]


def test_event_is_requested_with_its_padding(start_server, clock):
    server = start_server(FINAL)
    schedule = add_event(server, FINAL, padding_before=60, padding_after=600)
    assert (schedule["keep"], schedule["occurrences"][0]["state"]) == ("highlights", "pending")
    assert server.requests == []
    clock.step_to(KICKOFF - 60.3)
    server.wait_for_requests((1, "Cup Final"))
    assert time.time() >= KICKOFF - 60
    (request,) = server.requests
    assert (request.event.start, request.event.end, request.keep) == (*FINAL[2:], "highlights")
    clock.step_to(FINAL[3] + 599.7)
    server.wait_for_requests()
    assert time.time() >= FINAL[3] + 600
    assert server.list_occurrences()[0]["state"] == "ended"


@pytest.mark.parametrize("params", [{"title_contains": "cup"}, {"event": str(KICKOFF)}])
def test_schedule_resumes_after_restart_without_guide(start_server, clock, params):
    server = start_server(FINAL)
    server.call("schedules.add", channel=1, **params)
    clock.step_to(KICKOFF - HOUR_S)
    server.restart_service(events=[])
    server.update_guide([])
    clock.step_to(KICKOFF + 60)
    server.wait_for_requests((1, "Cup Final"))
    event_id = server.requests[0].event.id
    server.restart_service()
    server.wait_for_requests((1, "Cup Final"))
    assert server.requests[0].event.id == event_id


@pytest.mark.parametrize("wrong_time", [1000, KICKOFF + 3650 * DAY_S])
def test_schedules_survive_clock_steps(start_server, clock, wrong_time):
    server = start_server(FINAL, (2, "Six Nations", *FINAL[2:]))
    add_event(server, FINAL)
    server.call("schedules.add", title_contains="six nations")
    server.call(
        "schedules.add", channel=3, title="Golf", start=KICKOFF, end=FINAL[3], repeat="daily"
    )
    expected = (1, "Cup Final"), (2, "Six Nations"), (3, "Golf")
    for restarts in (False, True):
        clock.step_to(KICKOFF + 60)
        server.wait_for_requests(*expected)
        clock.step_to(wrong_time - 5 * HOUR_S)
        server.wait_for_requests()
        if restarts:
            server.restart_service()
    clock.step_to(KICKOFF + 120)
    server.wait_for_requests(*expected)


def test_thread_does_not_wake_without_a_pending_schedule(start_server, clock, monkeypatch):
    server = start_server(FINAL)
    assert "schedules" not in [thread.name for thread in threading.enumerate()]
    timeouts, wait = [], server.schedules._wakeup.wait
    monkeypatch.setattr(server.schedules._wakeup, "wait", lambda t: (timeouts.append(t), wait(t)))
    schedule_id = add_event(server, FINAL)["id"]
    wait_until(lambda: timeouts and timeouts[-1] is not None)
    server.call("schedules.delete", id=schedule_id)
    wait_until(lambda: timeouts[-1] is None)
    monkeypatch.setattr(schedule_service, "CLOCK_POLL_INTERVAL_S", 30)
    now = time.time()
    server.call("schedules.add", channel=1, start=now, end=now + 0.5, padding_after=0)
    wait_until(lambda: server.list_occurrences()[0]["state"] == "ended" and timeouts[-1] is None)
    assert server.requests == []


@pytest.mark.parametrize("shift_s", [-HOUR_S, 900, 3 * HOUR_S, DAY_S])
def test_schedule_follows_moved_event_and_not_its_repeat(start_server, shift_s):
    repeat = (1, "Cup Final", KICKOFF - 3 * HOUR_S, KICKOFF - HOUR_S)
    server = start_server(repeat, FINAL)
    add_event(server, FINAL)
    moved = (1, "Cup Final", KICKOFF + shift_s, FINAL[3] + shift_s)
    filler = [(1, "Cartoons", KICKOFF, KICKOFF + 900)] if shift_s > 0 else []
    server.update_guide([repeat, *filler, moved])
    assert list_times(server) == [moved[2:]]
    server.restart_service(events=[repeat])
    server.update_guide([repeat])
    assert list_times(server) == [moved[2:]]


def test_guide_change_during_match_keeps_the_event_id(start_server, clock):
    tomorrow = (1, "Cup Final", KICKOFF + DAY_S, FINAL[3] + DAY_S)
    server = start_server(FINAL, tomorrow)
    add_event(server, FINAL)
    clock.step_to(KICKOFF + 600)
    server.wait_for_requests((1, "Cup Final"))
    event_id = server.requests[0].event.id
    for title, start in (("Extra time", KICKOFF), ("Cup Final", KICKOFF + 300)):
        server.update_guide([(1, title, start, FINAL[3] + HOUR_S), tomorrow])
        assert [item.event[:4] for item in server.requests] == [
            (event_id, title, start, FINAL[3] + HOUR_S)
        ]


def test_rule_follows_guide_and_retains_cancellations(start_server, clock):
    first, second = (1, "SIX NATIONS: A v B", *FINAL[2:]), (2, "Six Nations: C v D", *FINAL[2:])
    server = start_server((3, "News", *FINAL[2:]))
    assert server.call("schedules.add", title_contains=" six  nations")["occurrences"] == []
    server.update_guide([first, second, (3, "Six Nations: E v F", *FINAL[2:])])
    server.call("schedules.delete", id=1, occurrence=1)
    delayed = (1, first[1], KICKOFF + 600, FINAL[3] + 600)
    server.update_guide([delayed, second, (3, "News", *FINAL[2:])])
    states = [(item["number"], item["state"]) for item in server.list_occurrences()]
    assert states == [(2, "pending"), (1, "cancelled")]
    clock.step_to(KICKOFF + HOUR_S)
    server.wait_for_requests((2, second[1]))
    server.call("schedules.delete", id=1)
    assert server.requests == []
    server.restart_service()
    assert server.call("schedules.list")["schedules"] == []
    assert server.call("schedules.add", title_contains="News")["id"] == 2


def test_weekly_span_keeps_local_time_across_daylight_saving(start_server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0")
        time.tzset()
        server = start_server(FINAL)
        server.call("schedules.add", channel=1, start=KICKOFF, end=FINAL[3], repeat="weekly")
        starts = [start for start, _ in list_times(server)]
        hours = {datetime.fromtimestamp(start).hour for start in starts}
    time.tzset()
    assert hours == {18} and starts[2] - starts[0] == 14 * DAY_S - HOUR_S
    assert [item["title"] for item in server.list_occurrences()[:2]] == ["Cup Final", None]


def test_tuner_conflict_is_refused_unless_forced(start_server, clock):
    overlapping = (2, "Derby", KICKOFF + HOUR_S, FINAL[3] + HOUR_S)
    server = start_server(FINAL, overlapping, tuners=1)
    add_event(server, FINAL)
    error = expect_error(add_event, server, overlapping)
    conflict = error["occurrences"][0]["conflict"]
    assert (error["reason"], conflict["kind"], conflict["schedules"]) == ("conflict", "tuners", [1])
    assert len(server.list_occurrences()) == 1
    assert add_event(server, overlapping, force=True)["occurrences"][0]["conflict"] == conflict
    clock.step_to(KICKOFF + HOUR_S + 60)
    server.wait_for_requests((1, "Cup Final"))
    server.call("schedules.delete", id=1)
    assert server.list_requested() == [(2, "Derby")]
    assert server.list_occurrences()[0]["conflict"] is None


@pytest.mark.parametrize("channel", [1, 2])
def test_padding_yields_to_adjacent_programme(start_server, clock, channel):
    following = (channel, "Derby", FINAL[3], FINAL[3] + HOUR_S)
    server = start_server(FINAL, following, tuners=1)
    add_event(server, following)
    add_event(server, FINAL)
    clock.step_to(FINAL[3] - 60)
    server.wait_for_requests((1, "Cup Final"))
    clock.step_to(FINAL[3] + 1)
    server.wait_for_requests((channel, "Derby"))


def test_event_in_two_schedules_is_one_request(start_server, clock):
    server = start_server(FINAL, tuners=1)
    server.storage.reader.get_byte_rate = lambda _: 1000
    server.call("schedules.add", title_contains="Final")
    assert add_event(server, FINAL, keep="whole") == add_event(server, FINAL, keep="whole")
    clock.step_to(KICKOFF)
    server.wait_for_requests((1, "Cup Final"))
    assert server.requests[0].keep == "whole"


def test_whole_recordings_share_the_available_space(start_server):
    other = (2, "Derby", *FINAL[2:])
    server = start_server(FINAL, other)
    available_bytes = server.storage.reader.get_available_bytes("whole")
    server.storage.reader.get_byte_rate = lambda _: 0.6 * available_bytes / (2 * HOUR_S)
    add_event(server, FINAL, keep="whole")
    error = expect_error(add_event, server, other, keep="whole")
    conflict = error["occurrences"][0]["conflict"]
    assert (conflict["kind"], conflict["schedules"]) == ("space", [1])


def test_highlights_that_exceed_their_limit_conflict(start_server):
    server = start_server(FINAL, highlights_size=10**8)
    assert (
        "720 MB is needed for its highlights" in expect_error(add_event, server, FINAL)["message"]
    )


def test_failed_commit_adds_no_schedule(start_server, monkeypatch):
    def fail_commit(*_):
        raise sqlite3.OperationalError("database or disk is full")

    server = start_server(FINAL)
    monkeypatch.setattr(server.storage, "commit_state", fail_commit)
    assert expect_error(add_event, server, FINAL)["reason"] == "storage"
    assert server.list_occurrences() == []


def test_limits_are_enforced(start_server, clock):
    starts = range(KICKOFF, KICKOFF + 60 * (MAX_RULE_OCCURRENCES + 1), 60)
    server = start_server(*((1, "News", start, start + 60) for start in starts))
    assert (
        "more than 500" in expect_error(server.call, "schedules.add", title_contains="e")["message"]
    )
    for start in starts[:MAX_SCHEDULES]:
        server.call("schedules.add", channel=1, start=start, end=start + 60)
    params = {"channel": 2, "start": KICKOFF + DAY_S, "end": KICKOFF + DAY_S + 60}
    assert "limit of 200" in expect_error(server.call, "schedules.add", **params)["message"]
    clock.step_to(KICKOFF + HOUR_S)
    server.call("schedules.add", **params)  # replaces the oldest schedule, which has ended
    assert list_times(server)[0][0] == starts[1] and len(list_times(server)) == MAX_SCHEDULES


def test_invalid_schedules_are_rejected(start_server):
    server = start_server(FINAL)
    span = {"channel": 1, "start": KICKOFF, "end": KICKOFF + 60}
    for params, message in [
        ({}, "expected one of"),
        (span | {"event": "1"}, "expected one of"),
        (span | {"channel": None}, "channel is required"),
        (span | {"channel": "http://127.0.0.1/1.ts"}, "there is no channel"),
        (span | {"end": KICKOFF}, "end at most 86400 s after start"),
        (span | {"start": KICKOFF * 1000}, "start must be"),
        (span | {"start": 5, "end": 9}, "end is in the past"),
        ({"channel": 1, "event": 7}, "has no event '7'"),
        ({"title_contains": " \n"}, "must not be blank"),
    ]:
        assert message in expect_error(server.call, "schedules.add", **params)["message"]
    assert expect_error(server.call, "schedules.delete", id=1)["reason"] == "not_found"


@pytest.mark.parametrize("seed", range(20))
def test_occurrence_without_conflict_is_always_requested(seed):
    generator, bookings = random.Random(seed), []
    for schedule_id in range(1, 16):
        number, start = generator.randrange(6), generator.randrange(50)
        source = SourceSettings(f"multiplex-{number // 2}")
        channel = Channel(str(number), str(number), None, source, "tv")
        schedule = Schedule(
            "span", channel.id, padding_before_s=2, padding_after_s=3, id=schedule_id
        )
        occurrence = Occurrence(1, channel.id, "", None, start, start + generator.randint(1, 20))
        bookings.append(Booking(schedule, occurrence, channel, 2))
    conflicts = dict(iter_tuner_conflicts(bookings, 0))
    for now in range(75):
        channels = [request.channel for request in select_requests(bookings, conflicts, now)]
        assert len(set(channels)) == len(channels)
        assert len({channel.source.url for channel in channels}) <= 2
        expected = {b.channel for b in bookings if b.get_phase(now) == 0 and b.key not in conflicts}
        assert expected <= set(channels)
