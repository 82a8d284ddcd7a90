"""Load shedding and concurrency. A worker is stalled with an event, so no test sleeps."""

import threading
import time

import pytest
from pytest import approx

from edgehl.config.settings import DetectionSettings, DvrSettings, VideoSettings
from edgehl.daemon import scheduler as scheduler_module
from edgehl.daemon.scheduler import SessionScheduler, WorkerPool
from edgehl.daemon.storage_sink import AUDIO_STATE_KEY, StorageSink
from edgehl.demo.ground_truth import DURATION_S, HIGHLIGHTS
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.pipeline.recording import RecordingPipeline
from edgehl.storage.database.bookmarks import Query
from edgehl.storage.service import Storage
from tests.support.ingest_runner import run_ingest


@pytest.fixture(scope="module")
def broadcast(match):
    with pytest.MonkeyPatch.context() as patch:  # blocks as small as a tuner's
        patch.setattr("edgehl.ingest.sources.source.MAX_BLOCK_BYTES", 188 * 128)
        return run_ingest(match)


@pytest.fixture
def storage(tmp_path):
    storage = Storage(tmp_path, DvrSettings())
    yield storage
    storage.close()


def create_pipeline(storage, scheduler, source_name="tuner"):
    sink = StorageSink(storage, storage.open_recording(source_name, "generic"), source_name)
    settings = DetectionSettings(), VideoSettings()
    return sink.recording_id, RecordingPipeline(*settings, sink, scheduler, CpuBudget(4))


def wait_for_workers(pool, stages):
    for stage in stages:
        is_idle = threading.Event()
        pool.submit_job(stage, is_idle.set)
        assert is_idle.wait(60)


def record_while_stalled(stalled_stage, broadcast, storage):
    """Feed the whole match as a real-time source while one worker is stalled."""
    pool, resume_event = WorkerPool(), threading.Event()
    scheduler = SessionScheduler(pool, supports_backpressure=False)
    scheduler.apply_backpressure(timeout_s=0)
    pool.submit_job(stalled_stage, resume_event.wait)
    recording_id, pipeline = create_pipeline(storage, scheduler)
    for event in broadcast.events:
        pipeline.process_event(event)
        wait_for_workers(pool, [stage for stage in pool.workers if stage != stalled_stage])
    backlog = scheduler.backlog.costs[stalled_stage]
    resume_event.set()
    pool.drain_queues(time.monotonic() + 60)
    assert [worker.failure_count for worker in pool.workers.values()] == [0] * 4
    segments = storage.reader.list_segments(recording_id, 0, DURATION_S)
    return +pool.dropped, pipeline.get_video_counters(), segments, backlog


def test_a_stalled_video_worker_sheds_only_video(broadcast, storage):
    dropped, video_counters, segments, _ = record_while_stalled("video", broadcast, storage)
    assert video_counters["highlights_skipped"] >= 1
    assert (dropped, len(segments)) == ({}, len(broadcast.segment_events))


def test_a_stalled_audio_worker_sheds_audio_while_recording_continues(broadcast, storage):
    dropped, _, segments, backlog = record_while_stalled("audio", broadcast, storage)
    assert backlog == approx(scheduler_module.MAX_AUDIO_BACKLOG_S, abs=2)
    assert dropped["audio_ms"] / 1000 == approx(DURATION_S - backlog, abs=1)
    assert len(segments) == len(broadcast.segment_events)


@pytest.mark.parametrize("stage", ["writer", "database"])
def test_a_stalled_write_loses_nothing(broadcast, storage, stage):
    dropped, _, segments, _ = record_while_stalled(stage, broadcast, storage)
    assert (dropped, [s.path.read_bytes() for s in segments]) == ({}, broadcast.segment_data)
    bookmarks = storage.reader.iter_bookmarks(Query(1), "time")
    assert [bookmark.state for bookmark in bookmarks] == ["final"] * len(HIGHLIGHTS)


def test_the_writer_backlog_is_bounded(broadcast, storage, monkeypatch):
    monkeypatch.setattr(scheduler_module, "MAX_WRITER_BACKLOG_BYTES", 500_000)
    dropped, _, segments, backlog = record_while_stalled("writer", broadcast, storage)
    assert backlog <= 500_000 + max(map(len, broadcast.segment_data))
    assert dropped["segments"] == len(broadcast.segment_events) - len(segments) > 0


def test_concurrent_recordings_have_identical_results_and_separate_state(broadcast, storage):
    pool = WorkerPool()
    schedulers = {name: SessionScheduler(pool, supports_backpressure=True) for name in "ab"}
    pipelines = dict(create_pipeline(storage, value, name) for name, value in schedulers.items())
    for event in broadcast.events:
        for pipeline in pipelines.values():
            pipeline.process_event(event, is_shutdown=True)
    pool.drain_queues(time.monotonic() + 120)
    first, second = (
        [(b.start, b.end, b.score) for b in storage.reader.iter_bookmarks(Query(key), "time")]
        for key in pipelines
    )
    assert (first, len(first)) == (second, len(HIGHLIGHTS))
    channels = [entry["channel"] for entry in storage.load_state(AUDIO_STATE_KEY)]
    assert channels == ["a", "b"]


def test_a_file_session_does_not_disable_the_load_shedding_of_a_tuner():
    pool, resume_event = WorkerPool(), threading.Event()
    tuner, file = SessionScheduler(pool, False), SessionScheduler(pool, True)
    tuner.apply_backpressure(timeout_s=0)
    tuner.submit_job("audio", resume_event.wait, scheduler_module.MAX_AUDIO_BACKLOG_S + 1)
    file.apply_backpressure(timeout_s=None)
    assert (tuner.try_submit("audio", int, 1), file.try_submit("audio", int, 1)) == (False, True)
    resume_event.set()


@pytest.mark.parametrize(("timeout_s", "first_stage"), [(None, "audio"), (0, "video")])
def test_video_waits_for_audio_unless_the_input_is_real_time(monkeypatch, timeout_s, first_stage):
    monkeypatch.setattr(scheduler_module, "AUDIO_WAIT_TIMEOUT_S", 60)
    pool, video_event, stages = WorkerPool(), threading.Event(), []
    scheduler = SessionScheduler(pool, supports_backpressure=True)
    scheduler.apply_backpressure(timeout_s)
    audio_timeout_s = 0.2 if first_stage == "audio" else 60
    scheduler.submit_job(
        "audio", lambda: (video_event.wait(audio_timeout_s), stages.append("audio"))
    )
    scheduler.submit_job("video", lambda: (stages.append("video"), video_event.set()))
    pool.drain_queues(time.monotonic() + 30)
    assert (stages[0], len(stages)) == (first_stage, 2)


@pytest.mark.parametrize(
    ("timeout_s", "first_stage"), [(None, "video"), (0.1, "audio"), (0, "audio")]
)
def test_audio_waits_for_running_video_while_the_input_can_be_blocked(timeout_s, first_stage):
    pool, video_event, audio_event, stages = WorkerPool(), threading.Event(), threading.Event(), []
    scheduler = SessionScheduler(pool, supports_backpressure=True)
    scheduler.apply_backpressure(timeout_s)

    def run_video():
        video_event.set()
        audio_event.wait(0.2 if first_stage == "video" else 60)
        stages.append("video")

    scheduler.submit_job("video", run_video)
    assert video_event.wait(30)
    assert scheduler.try_submit("audio", lambda: (stages.append("audio"), audio_event.set()), 1)
    pool.drain_queues(time.monotonic() + 30)
    assert (stages[0], len(stages)) == (first_stage, 2)


def test_draining_stalled_workers_waits_once(monkeypatch):
    pool, resume_event, timeouts = WorkerPool(), threading.Event(), []
    for stage in pool.workers:
        pool.submit_job(stage, resume_event.wait)
    monkeypatch.setattr(pool.condition, "wait_for", lambda _, timeout_s: timeouts.append(timeout_s))
    pool.drain_queues(time.monotonic() + 5)
    resume_event.set()
    assert 0 < sum(timeouts) <= 5


def test_repeated_failures_are_logged_once_per_interval(caplog, monkeypatch):
    pool = WorkerPool()

    def submit_failing_jobs(count):
        for _ in range(count):
            pool.submit_job("audio", lambda: 1 / 0)
        wait_for_workers(pool, ["audio"])

    submit_failing_jobs(30)
    assert len(caplog.records) == scheduler_module.FAILURE_LOG_BURST
    monkeypatch.setattr(scheduler_module, "FAILURE_LOG_INTERVAL_S", 0)
    submit_failing_jobs(1)
    assert caplog.messages[-1] == "a job of the audio worker failed (failure 31)"
