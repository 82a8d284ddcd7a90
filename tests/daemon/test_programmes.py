"""One recording per programme: guide boundaries, overruns, resuming and shared sources."""

import contextlib
import os
import signal
import time
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.io import wavfile

from edgehl.config.settings import DvrSettings, Settings, SourceSettings
from edgehl.daemon import programme_recorder
from edgehl.daemon.recording_manager import RecordingManager
from edgehl.daemon.recording_request import RecordingRequest
from edgehl.daemon.scheduler import WorkerPool
from edgehl.demo.audio import RATE_HZ, load_commentary, render_soundtrack
from edgehl.demo.ground_truth import DURATION_S, HIGHLIGHTS
from edgehl.guide_event import GuideEvent
from edgehl.storage.service import Storage
from tests.support import streams
from tests.support.daemon import Daemon, wait_until
from tests.support.si_tables import build_eit, build_sdt, inject_tables

NEWS, FOOTBALL, TEAM_SPORT = (0x20,), (0x43,), (0x45,)
STUDIO_S = 100


@pytest.fixture(scope="module")
def encode_audio(cached_file):
    """Return a function that encodes a sequence of "match" and "studio" parts as MPEG-TS."""

    def write_stream(parts, path):
        calm_speech = load_commentary(58 * RATE_HZ)[30 * RATE_HZ :]
        studio = np.resize(calm_speech, STUDIO_S * RATE_HZ)
        samples = {"match": render_soundtrack(DURATION_S), "studio": studio}
        mix = np.concatenate([samples[part] for part in parts]).astype(np.float32)
        wavfile.write(path.with_suffix(".wav"), RATE_HZ, mix)
        streams.run_ffmpeg(f"-i {path.with_suffix('.wav')} -c:a mp2 -b:a 96k {path}")

    return lambda *parts: cached_file(
        f"{'-'.join(parts)}-audio.ts", partial(write_stream, parts)
    ).read_bytes()


def add_guide(data, *entries, name="Sport", network_id=1):
    """Each entry is (position in seconds, title, genre codes)."""
    tables = [
        (position, build_eit(title, index + 1, genres=genres, network_id=network_id))
        for index, (position, title, genres) in enumerate(entries)
    ]
    return inject_tables(data, [(0, build_sdt({1: name}, network_id=network_id)), *tables])


def list_recordings(daemon):
    return sorted(daemon.call("recordings.list")["recordings"], key=lambda r: r["id"])


def record_stream(directory, data):
    (directory / "in.ts").write_bytes(data)
    os.utime(directory / "in.ts", (0, 0))
    with Daemon(directory, "--input", directory / "in.ts") as daemon:
        daemon.wait_for_state("ended")
        assert daemon.call("status.get")["analysis"]["failures"] == 0
        return list_recordings(daemon)


def test_each_guide_event_is_a_recording_with_its_own_profile(tmp_path, encode_audio):
    data = add_guide(
        encode_audio("studio", "match", "match", "studio"),
        (0, "Evening News", NEWS),
        (STUDIO_S, "United v City", FOOTBALL),
        (STUDIO_S + DURATION_S, "Rugby: Six Nations", TEAM_SPORT),
        (STUDIO_S + 2 * DURATION_S, "Late News", NEWS),
    )
    recordings = record_stream(tmp_path, data)
    assert [(r["title"], r["profile"], r["highlights"], r["channel"]) for r in recordings] == [
        ("Evening News", "generic", 0, "Sport"),
        ("United v City", "soccer", len(HIGHLIGHTS), "Sport"),
        ("Rugby: Six Nations", "rugby", len(HIGHLIGHTS), "Sport"),
        ("Late News", "generic", 0, "Sport"),
    ]
    assert [r["duration"] for r in recordings[:2]] == approx([STUDIO_S, DURATION_S], abs=8)
    stored_s = sum(r["window"]["end"] - r["window"]["start"] for r in recordings)
    assert stored_s == approx(2 * (STUDIO_S + DURATION_S), abs=0.5)


def test_a_match_that_overruns_its_slot_is_one_recording(tmp_path, encode_audio):
    guide = (0, "United v City", FOOTBALL), (DURATION_S / 2, "Late News", NEWS)
    match, news = record_stream(tmp_path, add_guide(encode_audio("match", "studio"), *guide))
    assert (match["highlights"], news["title"]) == (len(HIGHLIGHTS), "Late News")


def test_zapping_back_resumes_the_match_and_drops_the_stub(tmp_path, encode_audio):
    match = add_guide(encode_audio("match"), (0, "United v City", FOOTBALL))
    other = add_guide(encode_audio("studio"), (0, "Quiz", NEWS), name="Other", network_id=2)
    stub = other[: len(other) // 188 // 5 * 188]
    (recording,) = record_stream(tmp_path, match + stub + match)
    assert (recording["id"], recording["highlights"]) == (1, 2 * len(HIGHLIGHTS))


def test_a_restart_resumes_the_match_with_the_viewers_profile(tmp_path, encode_audio):
    audio = encode_audio("match")
    data = add_guide(audio, (0, "United v City", FOOTBALL))
    with Daemon(tmp_path, "--input", "-") as daemon:
        daemon.send(data[: len(data) // 188 // 10 * 188])
        wait_until(lambda: daemon.get_input_status()["recording"])
        daemon.call("detection.set", profile="rugby")
        daemon.send(data[len(data) // 188 // 10 * 188 :])
        wait_until(lambda: len(daemon.list_bookmarks()) == len(HIGHLIGHTS))
        daemon.process.kill()
    with Daemon(tmp_path, "--input", "-") as daemon:
        guide = (0, "United v City", FOOTBALL), (DURATION_S - 10, "City v Rovers", FOOTBALL)
        daemon.send(add_guide(audio, *guide, name="Sport HD"), close=True)
        daemon.wait_for_state("ended")
        resumed, following = list_recordings(daemon)
        bookmarks = daemon.list_bookmarks(recording=resumed["id"])
    assert (resumed["profile"], following["profile"]) == ("rugby", "soccer")
    assert [b["playable"] for b in bookmarks] == [True] * 2 * len(HIGHLIGHTS)


@pytest.mark.parametrize("next_parts", [("match", "studio"), ("studio",)])
def test_a_restart_resumes_a_match_that_overruns_its_slot(tmp_path, encode_audio, next_parts):
    guide = (0, "United v City", FOOTBALL), (DURATION_S / 2, "Late News", NEWS)
    with Daemon(tmp_path, "--input", "-") as daemon:
        daemon.send(add_guide(encode_audio("match"), *guide))
        wait_until(lambda: len(daemon.list_bookmarks()) == len(HIGHLIGHTS))
    with Daemon(tmp_path, "--input", "-") as daemon:
        tables = (
            build_sdt({1: "Sport"}, network_id=1),
            build_eit("Late News", 2, genres=NEWS, network_id=1),
        )
        daemon.send(
            inject_tables(encode_audio(*next_parts), [(0, table) for table in tables]), close=True
        )
        daemon.wait_for_state("ended")
        match, news = list_recordings(daemon)
    expected_count = len(HIGHLIGHTS) * (1 + next_parts.count("match"))
    assert (match["highlights"], match["profile"]) == (expected_count, "soccer")
    assert (news["title"], news["highlights"]) == ("Late News", 0)


@pytest.mark.parametrize(
    ("stop_signal", "state"),
    [(signal.SIGTERM, "receiving"), (signal.SIGTERM, "waiting"), (signal.SIGKILL, "receiving")],
)
def test_a_followed_file_loses_no_segment_at_a_restart(tmp_path, encode_audio, stop_signal, state):
    data, path = encode_audio("studio"), tmp_path / "growing.ts"
    config = f"source: pvr\nsources: {{pvr: {{url: {path}, follow: true}}}}"
    for fraction in (0.33, 1):
        path.write_bytes(data[: int(len(data) * fraction)])
        with Daemon(tmp_path, config=config) as daemon:
            wait_until(lambda: daemon.get_input_status()["position"] > STUDIO_S * fraction - 2)  # noqa: B023
            wait_until(lambda: list_recordings(daemon)[0]["duration"] > STUDIO_S * fraction - 7)  # noqa: B023
            segments = daemon.call("playback.window")["clips"][0]["segments"]
            if state == "waiting" and fraction < 1:  # the file has stopped growing
                daemon.wait_for_state(state)
            daemon.process.send_signal(stop_signal)
            daemon.process.wait()
    assert [s["start"] for s in segments] == approx(
        [0, *(s["end"] for s in segments[:-1])], abs=0.002
    )
    assert segments[-1]["end"] > STUDIO_S - 15


def test_a_followed_file_is_not_recorded_again_after_a_restart(tmp_path, encode_audio):
    data, path = encode_audio("match", "studio"), tmp_path / "growing.ts"
    config = f"source: pvr\nsources: {{pvr: {{url: {path}, follow: true}}}}"
    for size, position in ((len(data) * 3 // 4, DURATION_S), (len(data), DURATION_S + 99)):
        path.write_bytes(data[:size])
        with Daemon(tmp_path, config=config) as daemon:
            wait_until(lambda: daemon.get_input_status()["position"] > position)  # noqa: B023
    with Daemon(tmp_path) as daemon:
        (recording,) = list_recordings(daemon)
    assert recording["highlights"] == len(HIGHLIGHTS)
    assert recording["duration"] == approx(DURATION_S + STUDIO_S, abs=2)


def test_a_rejected_reload_keeps_the_previous_profile_file(tmp_path, encode_audio):
    profile = tmp_path / "own.yaml"
    profile.write_text("crowd: 1")
    with Daemon(tmp_path, "--input", "-", config=f"detection: {{profile: {profile}}}") as daemon:
        profile.write_text("crwod: 1")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "keeping the old configuration" in daemon.log)
        daemon.send(encode_audio("match"), close=True)
        daemon.wait_for_state("ended")
        assert len(daemon.list_bookmarks()) == len(HIGHLIGHTS)


def test_sigterm_stops_a_suspended_daemon(tmp_path):
    for _ in range(3):
        with Daemon(tmp_path, "--input", "-") as daemon:
            for number in (signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT):
                daemon.process.send_signal(number)
            assert daemon.process.wait(60) == 0


@pytest.fixture
def start_manager(tmp_path):
    """Return a function that starts a manager on a named pipe, and returns it with the pipe."""
    pool, path, started = WorkerPool(), tmp_path / "tuner", []
    storage = Storage(tmp_path / "state", DvrSettings(), partial(pool.submit_job, "writer"))
    os.mkfifo(path)

    def start(source=None, **programmes):
        sources = {name: SourceSettings(str(path), number) for name, number in programmes.items()}
        manager = RecordingManager(Settings(source=source, sources=sources), storage, pool, False)
        manager.start()
        started.append(manager)
        return manager, storage.reader, path

    yield start
    started[-1].stop()
    storage.close()


def test_two_services_of_a_multiplex_share_one_reader(start_manager, stream):
    manager, reader, path = start_manager("sport", sport="Sport", news="News")
    manager.set_requests("test", [RecordingRequest(manager.lineup.find_channel("news"))])
    path.write_bytes(stream("multi").read_bytes())
    wait_until(lambda: {i["state"] for i in manager.get_status()["inputs"]} == {"ended"})
    recordings = {info.channel: info for info in map(reader.get_recording, (1, 2))}
    assert [recordings[name].keep for name in ("Sport", "News")] == ["window", "highlights"]
    assert [info.duration for info in recordings.values()] == approx([5, 5], abs=0.2)
    assert manager.list_viewed_recording_ids() == [recordings["Sport"].id]


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_withdrawn_request_lasts_until_the_match_ends(start_manager, encode_audio, is_cancelled):
    manager, reader, path = start_manager(sport=None)
    event = GuideEvent("7", "United v City", 0, time.time() + 3600 * is_cancelled, ("Sports",))
    manager.set_requests("test", [RecordingRequest(manager.lineup.find_channel("sport"), event)])
    data = encode_audio("match", "studio")
    split = len(data) // 188 // 4 * 188
    with path.open("wb", buffering=0) as pipe, contextlib.suppress(BrokenPipeError):
        pipe.write(data[:split])
        wait_until(lambda: manager.get_status()["inputs"][0]["position"] > 30)
        manager.set_requests("test", [])
        assert bool(manager.get_status()["inputs"]) != is_cancelled
        for start in range(split, len(data), 188 * 256):
            pipe.write(data[start : start + 188 * 256])
        wait_until(lambda: not manager.get_status()["inputs"])
    wait_until(lambda: not reader.list_live_recording_ids())
    info = reader.get_recording(1)
    assert (info.title, info.duration > DURATION_S) == ("United v City", not is_cancelled)


def test_an_overrun_continues_after_a_restart(start_manager, encode_audio):
    manager, reader, path = start_manager(sport=None)
    event = GuideEvent("7", "United v City", 0, time.time(), ("Sports",))
    manager.set_requests("test", [RecordingRequest(manager.lineup.find_channel("sport"), event)])
    manager.set_requests("test", [])
    manager.stop()
    manager, reader, path = start_manager(sport=None)
    path.write_bytes(encode_audio("match"))
    wait_until(lambda: not manager.get_status()["inputs"])
    info = reader.get_recording(1)
    assert (info.title, info.highlight_count) == ("United v City", len(HIGHLIGHTS))


def test_without_a_guide_a_long_time_without_sport_ends_the_recording(
    start_manager, encode_audio, monkeypatch
):
    monkeypatch.setattr(programme_recorder, "UNGUIDED_TIMEOUT_S", 20)
    manager, reader, path = start_manager("sport", sport=None)
    path.write_bytes(encode_audio("studio", "match", "match", "studio", "studio"))
    wait_until(lambda: manager.get_status()["input"]["state"] == "ended")
    first, second = reader.get_recording(1), reader.get_recording(2)
    assert (first.is_complete, second.channel_id) == (True, first.channel_id)
    assert first.duration > STUDIO_S + 2 * DURATION_S
