"""The worker threads that all capture sessions share, and each session's load shedding.

Video is shed first, then audio. Segments are dropped only when the disk has accepted nothing for
about 30 s of HD and the source does not support backpressure.
"""

import logging
import math
import queue
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

from edgehl.pipeline.scheduling import Job, Stage
from edgehl.system.allocator import clear_numpy_cache, clear_thread_cache, release_free_memory

log = logging.getLogger(__name__)

MAX_WRITER_BACKLOG_BYTES = 32_000_000
MAX_TOTAL_WRITER_BACKLOG_BYTES = 3 * MAX_WRITER_BACKLOG_BYTES  # stopped sessions included
MAX_AUDIO_BACKLOG_S = 30.0
MAX_VIDEO_BACKLOG_S = 45.0
SHED_VIDEO_AUDIO_BACKLOG_S = 5.0
AUDIO_WAIT_TIMEOUT_S = 0.5  # of a video job

# What each worker calls between jobs, and after how many seconds of its own CPU time. Otherwise
# the RSS creeps up for hours, as temporary arrays move between the free areas of the heap.
CLEANUPS: dict[str, dict[Job, float]] = {
    "audio": {clear_numpy_cache: 1.0, clear_thread_cache: 0.25, release_free_memory: 0.05},
    "video": {clear_thread_cache: 0.05, release_free_memory: 0.002},  # so after each search
    "writer": {clear_thread_cache: 0.1},
    "database": {clear_thread_cache: 0.05},
}
MIN_CACHE_CLEAR_INTERVAL_S = 0.25  # of the process's CPU time; `clear_caches` takes 15 ms

# After the first failures, a worker logs one per interval, so that it cannot fill the journal.
FAILURE_LOG_BURST = 10
FAILURE_LOG_INTERVAL_S = 60.0


class Worker:
    """A thread that runs jobs in order. A failed job is logged and counted, and the next runs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.SimpleQueue[tuple[Job, Job]] = queue.SimpleQueue()
        self._last_log_time = -math.inf
        self._cleanup_deadlines = dict(CLEANUPS[name])  # in this thread's CPU time
        self.failure_count = 0
        self.busy_since: float | None = None
        threading.Thread(target=self._run_jobs, name=name, daemon=True).start()

    def submit_job(self, job: Job, on_done: Job) -> None:
        self._jobs.put((job, on_done))

    def _run_jobs(self) -> None:
        while True:
            self._run_job(*self._jobs.get())  # no local keeps the job's buffers alive

    def _run_job(self, job: Job, on_done: Job) -> None:
        self.busy_since = now = time.monotonic()
        try:
            job()
        except Exception:
            self.failure_count += 1
            is_log_due = now - self._last_log_time >= FAILURE_LOG_INTERVAL_S
            if self.failure_count <= FAILURE_LOG_BURST or is_log_due:
                self._last_log_time = now
                log.exception(
                    "a job of the %s worker failed (failure %d)", self._name, self.failure_count
                )
        self._run_cleanups()
        self.busy_since = None
        on_done()

    def _run_cleanups(self) -> None:
        for cleanup, deadline in self._cleanup_deadlines.items():
            if time.thread_time() >= deadline:
                cleanup()
                interval_s = CLEANUPS[self._name][cleanup]
                self._cleanup_deadlines[cleanup] = time.thread_time() + interval_s


class Backlog:
    """The count and the cost per stage of unfinished jobs. Guarded by `WorkerPool`'s lock."""

    def __init__(self) -> None:
        self.job_count = self.audio_job_count = 0
        self.costs: defaultdict[Stage, float] = defaultdict(float)


class WorkerPool:
    """One worker per stage. It never refuses a job: `SessionScheduler` bounds the backlog."""

    def __init__(self) -> None:
        self.workers = {stage: Worker(stage) for stage in get_args(Stage)}
        self.backlog = Backlog()
        self.dropped: Counter[str] = Counter()  # `segments` and `audio_ms`, since start
        self.condition = threading.Condition()
        self.cache_clear_time = time.process_time()

    def submit_job(
        self, stage: Stage, job: Job, cost: float = 0.0, session_backlog: Backlog | None = None
    ) -> None:
        backlogs = [self.backlog, session_backlog] if session_backlog else [self.backlog]

        def update_backlogs(sign: int) -> None:
            with self.condition:
                for backlog in backlogs:
                    backlog.job_count += sign
                    backlog.audio_job_count += sign * (stage == "audio")
                    backlog.costs[stage] = max(backlog.costs[stage] + sign * cost, 0.0)
                own = backlogs[-1]
                is_audio_done = stage == "audio" and not own.audio_job_count
                if sign < 0 and (stage == "writer" or is_audio_done or not own.job_count):
                    self.condition.notify_all()

        update_backlogs(1)
        self.workers[stage].submit_job(job, lambda: update_backlogs(-1))

    def wait_until(self, predicate: Callable[[], bool], deadline: float | None) -> None:
        """Wait for a condition on backlogs, until the monotonic `deadline` if there is one."""
        with self.condition:
            timeout_s = None if deadline is None else deadline - time.monotonic()
            self.condition.wait_for(predicate, timeout_s)

    def drain_queues(self, deadline: float) -> None:
        """Wait for all jobs, and for the jobs that they submit, until the monotonic `deadline`."""
        self.wait_until(lambda: self.backlog.job_count == 0, deadline)


class SessionScheduler:
    """The `Scheduler` of one capture session. `cancel_waits` ends its waits, now and later."""

    def __init__(self, pool: WorkerPool, supports_backpressure: bool) -> None:
        self._pool, self._supports_backpressure = pool, supports_backpressure
        self._is_realtime = False
        self._input_deadline: float | None = None  # monotonic, for blocking the input
        self._is_cancelled = self._is_video_running = False
        self.backlog = Backlog()

    def submit_job(self, stage: Stage, job: Job, cost: float = 0.0) -> None:
        if stage == "video":
            job = partial(self._run_after_audio, job)
        self._pool.submit_job(stage, job, cost, self.backlog)

    def try_submit(self, stage: Literal["writer", "audio"], job: Job, cost: float) -> bool:
        if stage == "audio":
            if self._is_realtime and self.backlog.costs["audio"] > MAX_AUDIO_BACKLOG_S:
                return self._count_drop("audio_ms", round(cost * 1000))
            self._submit_after_video(job, cost)
            return True
        if self._supports_backpressure:
            self._pool.wait_until(lambda: self._is_cancelled or self._can_write(), None)
        if not self._can_write():
            return self._count_drop("segments", 1)
        self.submit_job(stage, job, cost)
        return True

    def clear_caches(self) -> None:
        """Have each thread free its allocator caches, so that the next recording's state is not
        scattered between the chunks that the previous one left there."""
        if time.process_time() < self._pool.cache_clear_time + MIN_CACHE_CLEAR_INTERVAL_S:
            return
        self._pool.cache_clear_time = time.process_time()
        clear_thread_cache()
        self.submit_job("audio", clear_numpy_cache)
        for stage in get_args(Stage):
            self.submit_job(stage, clear_thread_cache)

    def must_shed_video(self) -> bool:
        costs = self.backlog.costs
        return self._is_realtime and (
            costs["audio"] > SHED_VIDEO_AUDIO_BACKLOG_S or costs["video"] > MAX_VIDEO_BACKLOG_S
        )

    def apply_backpressure(self, timeout_s: float | None) -> None:
        """Block the input until this session's jobs are done, for at most `timeout_s`.

        A `timeout_s` of 0 or less marks the input as real-time, which enables load shedding.
        Run concurrently, the threads would spend 10% more CPU on contention for the GIL.
        """
        self._is_realtime = timeout_s is not None and timeout_s <= 0
        self._input_deadline = None if timeout_s is None else time.monotonic() + timeout_s
        self._block_input(lambda: self.backlog.job_count == 0)

    def wait_until(self, predicate: Callable[[], bool], timeout_s: float) -> bool:
        """Wait for a condition that the last job of any session establishes, and return it."""
        deadline = time.monotonic() + timeout_s
        self._pool.wait_until(lambda: self._is_cancelled or predicate(), deadline)
        return predicate()

    def cancel_waits(self) -> None:
        with self._pool.condition:
            self._is_cancelled = True
            self._pool.condition.notify_all()

    def _block_input(self, predicate: Callable[[], bool]) -> None:
        if not self._is_realtime:
            self._pool.wait_until(lambda: self._is_cancelled or predicate(), self._input_deadline)

    def _run_after_audio(self, job: Job) -> None:
        """Keep the two stages' temporary arrays from adding up, while the input can be blocked."""
        with self._pool.condition:
            if not self._is_realtime:
                self.wait_until(lambda: not self.backlog.audio_job_count, AUDIO_WAIT_TIMEOUT_S)
            self._is_video_running = True
        try:
            job()
        finally:
            with self._pool.condition:
                self._is_video_running = False
                self._pool.condition.notify_all()

    def _submit_after_video(self, job: Job, cost: float) -> None:
        """A video job can start between two audio blocks of one read."""
        with self._pool.condition:
            self._block_input(lambda: not self._is_video_running)
            self.submit_job("audio", job, cost)

    def _can_write(self) -> bool:
        return (
            self.backlog.costs["writer"] <= MAX_WRITER_BACKLOG_BYTES
            and self._pool.backlog.costs["writer"] <= MAX_TOTAL_WRITER_BACKLOG_BYTES
        )

    def _count_drop(self, counter: str, amount: int) -> Literal[False]:
        with self._pool.condition:
            self._pool.dropped[counter] += amount
        return False
