"""Source selection and settings changes while the daemon runs."""

import json
import os
import signal
import threading
from functools import partial

import pytest

from edgehl.config.settings import DvrSettings, Settings, SourceSettings
from edgehl.daemon import scheduler
from edgehl.daemon.recording_manager import RecordingManager
from edgehl.daemon.rpc.controls import INPUT
from edgehl.storage.service import Storage
from tests.support import streams
from tests.support.daemon import Daemon, wait_until
from tests.support.senders import CREDENTIALS, PASSWORD, serve_http


@pytest.fixture
def two_sources(stream):
    return f"""
source: one
sources:
  one: {{url: {stream("multi")}}}
  two: {{url: {stream("multi")}, programme: News, profile: rugby}}
"""


def list_services(daemon):
    return sorted((r["id"], r["service"]) for r in daemon.call("recordings.list")["recordings"])


def reload_config(daemon, config, expected_message):
    daemon.config.write_text(config)
    before = daemon.log.count(expected_message)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.log.count(expected_message) > before)


def test_switching_starts_a_recording_and_survives_a_restart(tmp_path, two_sources):
    with Daemon(tmp_path, config=two_sources) as daemon:
        daemon.wait_for_state("ended")
        daemon.call("sources.select", name="two")
        daemon.wait_for_state("ended")
        assert list_services(daemon) == [(1, "Sport"), (2, "News")]
        assert daemon.call("detection.get")["profile"] == "rugby"
    with Daemon(tmp_path, config=two_sources) as daemon:
        assert daemon.get_input_status()["source"] == "two"
        fields = daemon.get_input_status().keys()
        daemon.call("sources.select", name=None)
        idle = daemon.get_input_status()
        assert (idle["state"], idle["source"], idle["recording"]) == ("idle", None, None)
        assert idle.keys() == fields == INPUT["properties"].keys()


def test_a_reload_keeps_the_recording_and_refuses_a_bad_file(tmp_path):
    with Daemon(tmp_path, "--input", "-") as daemon:
        daemon.send(streams.build_plain_stream())
        wait_until(lambda: daemon.get_input_status()["recording"])
        reload_config(daemon, "detection: {sensitivity: 0.8}\ndvr: {window: 10m}", "reloaded")
        reload_config(daemon, "detection: {sensitivity: 8}", "keeping the old configuration")
        daemon.send(streams.build_plain_stream(streams.OFFSET_10_S), close=True)
        daemon.wait_for_state("ended")
        status = daemon.call("status.get")
    assert "detection.sensitivity: expected a number from 0 to 1" in daemon.log
    assert (status["detection"]["sensitivity"], status["storage"]["window_limit_s"]) == (0.8, 600)
    assert (status["input"]["recording"], round(status["storage"]["window_s"])) == (1, 20)


def test_a_password_is_used_and_never_disclosed(tmp_path):
    is_available = threading.Event()

    def handle_request(handler):
        if handler.check_credentials("Digest"):
            if is_available.is_set():
                handler.send_body(streams.build_plain_stream())
            else:
                handler.send_body(b"", 503)

    with serve_http(handle_request) as host:
        url = f"http://{CREDENTIALS}@{host}/stream?ticket=t0ken"
        with Daemon(tmp_path, config=f"source: tv\nsources: {{tv: {{url: '{url}'}}}}") as daemon:
            wait_until(lambda: "503" in (daemon.get_input_status()["reason"] or ""))
            is_available.set()
            wait_until(lambda: daemon.get_input_status()["recording"])
            methods = "status.get", "sources.list", "recordings.list"
            replies = json.dumps([daemon.call(name) for name in methods])
    stored = b"".join(path.read_bytes() for path in daemon.state_dir.rglob("*") if path.is_file())
    for secret in (PASSWORD, "s3cr", "t0ken"):
        assert secret not in replies + daemon.log + stored.decode("latin-1")


def test_switching_leaks_no_threads_or_descriptors(tmp_path):
    for name in "ab":
        os.mkfifo(tmp_path / name)
    config = f"sources: {{a: {{url: {tmp_path}/a}}, b: {{url: {tmp_path}/b}}}}"
    with Daemon(tmp_path, config=config) as daemon:

        def count_resources():
            return [len(os.listdir(f"/proc/{daemon.process.pid}/{k}")) for k in ("fd", "task")]  # noqa: PTH208

        daemon.call("sources.select", name=None)
        before = count_resources()
        for name in [*"ab" * 30, None]:
            daemon.call("sources.select", name=name)
        assert wait_until(lambda: count_resources() == before)


def test_a_stalled_disk_blocks_neither_selection_nor_status(tmp_path, match, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_WRITER_BACKLOG_BYTES", 1000)
    # Like the real backlog limit, this one must not be reached within the first block.
    monkeypatch.setattr("edgehl.ingest.sources.source.MAX_BLOCK_BYTES", 188 * 4096)
    pool, disk_is_ready = scheduler.WorkerPool(), threading.Event()
    storage = Storage(tmp_path, DvrSettings(), partial(pool.submit_job, "writer"))
    pool.submit_job("writer", disk_is_ready.wait)
    settings = Settings(source="a", sources={name: SourceSettings(str(match)) for name in "ab"})
    manager = RecordingManager(settings, storage, pool, realtime=False)
    manager.start()
    wait_until(lambda: pool.backlog.costs["writer"] > 1000)
    manager.select_source("b")
    wait_until(lambda: manager.get_status()["input"]["recording"] == 2)
    manager.select_source(None)
    assert manager.get_status()["input"]["state"] == "idle"
    disk_is_ready.set()
    wait_until(lambda: not storage.reader.list_live_recording_ids())
    manager.stop()
    assert manager.get_status()["analysis"]["failures"] == 0
    storage.close()
