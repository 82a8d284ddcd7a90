"""Stores the schedules, and requests their recordings at the right times."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from edgehl.daemon.recording_request import RecordingRequest
from edgehl.daemon.schedule_expansion import expand_schedule
from edgehl.daemon.schedule_planner import (
    Booking,
    Conflict,
    OccurrenceKey,
    iter_space_conflicts,
    iter_tuner_conflicts,
    select_requests,
)
from edgehl.daemon.schedule_records import (
    MAX_RULES,
    MAX_SCHEDULES,
    Schedule,
    decode_schedule,
    encode_schedule,
)
from edgehl.errors import EdgehlError, RequestError
from edgehl.storage.service import Storage

if TYPE_CHECKING:
    from edgehl.lineup.service import LineupService

log = logging.getLogger(__name__)

STATE_KEY = "schedules"
DEFAULT_BYTES_PER_S = 1e6  # an HD broadcast; used until the channel has been recorded
CLOCK_POLL_INTERVAL_S = 5.0  # timeouts are monotonic, so this bounds the delay after a clock step
CLOCK_SYNC_TIMEOUT_S = 3600.0  # how long a wrong clock may make every schedule appear ended
EXPANSION_INTERVAL_S = 3600
MIN_REFRESH_INTERVAL_S = 0.5
MAX_REFRESH_DUTY_CYCLE = 0.02  # a rule scans the whole guide, and in-band guides change often
CLOSE_TIMEOUT_S = 1.0

Conflicts = dict[OccurrenceKey, Conflict]


class ScheduleConflictError(EdgehlError):
    def __init__(self, schedule: Schedule, conflicts: Conflicts) -> None:
        super().__init__(next(iter(conflicts.values())).message)
        self.schedule = schedule
        self.conflicts = conflicts


class ScheduleService:
    """Its thread starts with the first schedule, and sleeps indefinitely when none is pending."""

    def __init__(
        self,
        storage: Storage,
        lineup: LineupService,
        set_requests: Callable[[list[RecordingRequest]], None],
    ) -> None:
        self._storage, self._lineup, self._set_requests = storage, lineup, set_requests
        stored = storage.load_state(STATE_KEY) or {"last_id": 0, "schedules": []}
        self._lock = threading.Lock()  # serializes changes; `schedules` is replaced, never mutated
        self.schedules = tuple(map(decode_schedule, stored["schedules"]))  # in priority order
        self._last_id: int = stored["last_id"]
        self._bookings: list[Booking] = []
        self._tuner_conflicts: Conflicts = {}
        self._requests: list[RecordingRequest] = []
        self._thread: threading.Thread | None = None
        self._wakeup = threading.Event()
        self._is_closed = False
        self._is_guide_changed = True
        self._next_refresh_time = 0.0  # monotonic
        self._expansion_period = -1
        self._poll_deadline = time.monotonic() + CLOCK_SYNC_TIMEOUT_S

    def start(self) -> None:
        with self._lock:
            if self.schedules:
                self._start_thread()

    def mark_guide_changed(self) -> None:
        """Note that a line-up or a guide has changed. Does not block."""
        self._is_guide_changed = True
        if self.schedules:
            self._wakeup.set()

    def close(self) -> None:
        """Withdraws no request, so that a shutdown is not taken for a cancellation."""
        self._is_closed = True
        self._wakeup.set()
        if self._thread:
            self._thread.join(CLOSE_TIMEOUT_S)

    def add_schedule(self, schedule: Schedule, force: bool) -> Schedule:
        """Commit `schedule` with a new id, or return an identical one that exists.

        Raises ScheduleConflictError unless `force` is set.
        """
        with self._lock:
            now = time.time()
            schedule = expand_schedule(replace(schedule, id=self._last_id + 1), self._lineup, now)
            if existing := next(filter(schedule.has_same_request, self.schedules), None):
                return existing
            schedules = (*self._drop_ended_at_limit(schedule, now), schedule)
            conflicts = self.find_conflicts(schedules, now)
            own = {key: item for key, item in conflicts.items() if key[0] == schedule.id}
            if own and not force:
                raise ScheduleConflictError(schedule, own)
            self._commit_schedules(schedules, schedule.id)
            return schedule

    def delete_schedule(self, schedule_id: int, number: int | None = None) -> None:
        """With `number`, cancel only that occurrence of a rule or a repeated span."""
        with self._lock:
            by_id = {item.id: item for item in self.schedules}
            if (schedule := by_id.get(schedule_id)) is None:
                raise RequestError("not_found", f"there is no schedule {schedule_id}")
            if number is not None and all(item.number != number for item in schedule.occurrences):
                message = f"schedule {schedule_id} has no occurrence {number}"
                raise RequestError("not_found", message)
            if number is None or not schedule.is_recurring:
                del by_id[schedule_id]
            else:
                occurrences = tuple(
                    item._replace(is_cancelled=True) if item.number == number else item
                    for item in schedule.occurrences
                )
                by_id[schedule_id] = replace(schedule, occurrences=occurrences)
            self._commit_schedules(tuple(by_id.values()), self._last_id)

    def find_conflicts(self, schedules: tuple[Schedule, ...], now: float) -> Conflicts:
        reader, bookings = self._storage.reader, self._list_bookings(schedules)
        conflicts = dict(iter_tuner_conflicts(bookings, now))
        byte_rates = {
            channel_id: reader.get_byte_rate(channel_id) or DEFAULT_BYTES_PER_S
            for channel_id in {item.channel.id for item in bookings}
        }
        limits = reader.get_available_bytes("whole"), reader.get_available_bytes("highlights")
        with_tuner = [item for item in bookings if item.key not in conflicts]
        conflicts.update(iter_space_conflicts(with_tuner, now, byte_rates, *limits))
        booked_keys = {item.key for item in bookings}
        for schedule in schedules:
            for item in schedule.occurrences:
                key = schedule.id, item.number
                if key not in booked_keys and not item.is_cancelled and item.end > now:
                    conflicts[key] = Conflict("channel", "the channel is not in the line-up")
        return conflicts

    def _drop_ended_at_limit(self, new_schedule: Schedule, now: float) -> list[Schedule]:
        schedules = list(self.schedules)
        rule_count = sum(item.kind == "rule" for item in schedules)
        if new_schedule.kind == "rule" and rule_count >= MAX_RULES:
            raise RequestError("refused", f"the limit of {MAX_RULES} rules is reached")
        if len(schedules) >= MAX_SCHEDULES:
            if not (ended := [item for item in schedules if item.has_ended(now)]):
                raise RequestError("refused", f"the limit of {MAX_SCHEDULES} schedules is reached")
            schedules.remove(ended[0])
        return schedules

    def _commit_schedules(self, schedules: tuple[Schedule, ...], last_id: int) -> None:
        self._storage.commit_state(STATE_KEY, _encode_state(schedules, last_id))
        self.schedules, self._last_id = schedules, last_id
        now = time.time()
        self._update_bookings(now)
        self._update_requests(now)
        self._start_thread()
        self._wakeup.set()

    def _list_bookings(self, schedules: Iterable[Schedule]) -> list[Booking]:
        lineup = self._lineup
        return [
            Booking(schedule, item, channel, lineup.get_tuner_count(channel.lineup))
            for schedule in schedules
            for item in schedule.occurrences
            if not item.is_cancelled and (channel := lineup.find_channel(item.channel_id))
        ]

    def _update_bookings(self, now: float) -> None:
        self._bookings = self._list_bookings(self.schedules)
        self._tuner_conflicts = dict(iter_tuner_conflicts(self._bookings, now))

    def _update_requests(self, now: float) -> None:
        requests = select_requests(self._bookings, self._tuner_conflicts, now)
        if requests != self._requests and not self._is_closed:
            self._requests = requests
            self._set_requests(requests)

    def _start_thread(self) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._run_thread, name="schedules", daemon=True)
            thread.start()
            self._thread = thread

    def _run_thread(self) -> None:
        while not self._is_closed:
            timeout_s: float | None = CLOCK_POLL_INTERVAL_S
            try:
                with self._lock:
                    self._expand_if_due(time.time())
                    now = time.time()
                    self._update_requests(now)
                    timeout_s = self._get_timeout_s(now)
            except Exception:
                log.exception("cannot update the schedules")
            self._wakeup.wait(timeout_s)
            self._wakeup.clear()

    def _expand_if_due(self, now: float) -> None:
        start_time, period = time.monotonic(), int(now // EXPANSION_INTERVAL_S)
        is_refresh_due = self._is_guide_changed and start_time >= self._next_refresh_time
        if not is_refresh_due and period == self._expansion_period:
            return
        self._is_guide_changed, self._expansion_period = False, period
        schedules = tuple(expand_schedule(item, self._lineup, now) for item in self.schedules)
        end_time = time.monotonic()
        interval_s = max(MIN_REFRESH_INTERVAL_S, (end_time - start_time) / MAX_REFRESH_DUTY_CYCLE)
        self._next_refresh_time = end_time + interval_s
        previous, self.schedules = self.schedules, schedules
        self._update_bookings(now)
        if schedules != previous:
            self._storage.save_state(STATE_KEY, _encode_state(schedules, self._last_id))

    def _get_timeout_s(self, now: float) -> float | None:
        monotonic_time = time.monotonic()
        times = [
            time_s
            for item in self._bookings
            for time_s in (
                item.padded_start,
                item.occurrence.start,
                item.occurrence.end,
                item.padded_end,
            )
        ]
        timeout_s = min((time_s - now for time_s in times if time_s > now), default=math.inf)
        if not all(item.has_ended(now) for item in self.schedules):
            self._poll_deadline = monotonic_time + CLOCK_SYNC_TIMEOUT_S
        elif not self.schedules or now - max(times, default=0) < CLOCK_POLL_INTERVAL_S:
            self._poll_deadline = 0  # the last schedule ended on time, not by a clock step
        if monotonic_time < self._poll_deadline:
            timeout_s = min(timeout_s, CLOCK_POLL_INTERVAL_S)
        if self._is_guide_changed:
            timeout_s = min(timeout_s, max(0, self._next_refresh_time - monotonic_time))
        return timeout_s if math.isfinite(timeout_s) else None


def _encode_state(schedules: Iterable[Schedule], last_id: int) -> dict[str, object]:
    return {"last_id": last_id, "schedules": list(map(encode_schedule, schedules))}
