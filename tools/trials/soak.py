"""Feeds the daemon days of programme at full speed: python -m tools.trials.soak [--hours N]

The synthetic match loops every few minutes. Half of the first hour stays on one channel and half
changes channel, as does the last sixth of the run. Between them is one recording, whose timestamps
wrap early and then every 26.5 hours.
"""

import argparse
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from edgehl.api.client import Client
from edgehl.api.errors import CallError
from edgehl.demo import ground_truth
from edgehl.demo.match import write_match
from edgehl.media.libav import open_media
from edgehl.media.mpegts import CLOCK_HZ, PTS_MODULUS, compute_tick_delta
from tools.benchmark.processes import running_daemon

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]
QUIET_S, QUIET_LOOP_COUNT = 16, 18
CYCLE_S = ground_truth.DURATION_S + QUIET_S * QUIET_LOOP_COUNT
DWELL_S = 80
POLL_INTERVAL_S = 0.01
FIRST_HOUR_S = [1840] + [DWELL_S] * 22
LONG_ORIGIN_S = 95_000  # minutes before the wrap
BUFFER_BYTES, RETAINED_BYTES = 10_000_000, 20_000_000
CONFIG = (
    f"dvr: {{window: 10m, max_size: {BUFFER_BYTES}, highlights_size: {RETAINED_BYTES}, keep: 5h}}"
)


def write_cycle(directory: Path) -> Path:
    """Encode the match and a quiet period, with a whole number of video and audio frames."""
    write_match(match := directory / "match.ts")
    graph = (
        f"[0:v]scale=320:180,split[v][w];"
        f"[w]trim=duration={QUIET_S},loop={QUIET_LOOP_COUNT}:{QUIET_S * 25}[lv];"
        f"[0:a]aresample=48000,atrim=duration={ground_truth.DURATION_S},asplit[a][b];"
        f"[b]atrim=2:{2 + QUIET_S},aloop={QUIET_LOOP_COUNT}:{QUIET_S * 48_000}[la];"
        "[v][lv]concat,setpts=N/25/TB[video];[a][la]concat=v=0:a=1,asetpts=N/SR/TB[audio]"
    )
    encoder_options = "-c:v libx264 -preset veryfast -g 25 -bf 0 -b:v 150k -c:a mp2 -b:a 64k"
    options = f"-map [video] -map [audio] {encoder_options} -t {CYCLE_S}".split()
    cycle = directory / "cycle.mov"
    subprocess.run([*FFMPEG, "-i", match, "-filter_complex", graph, *options, cycle], check=True)
    return cycle


def send_broadcast(cycle: Path, hours: float, pipe: IO[bytes]) -> None:
    change_count = round(hours / 6 * 3600 / DWELL_S)
    long_s = (hours - 1) * 3600 - change_count * DWELL_S
    for number, length_s in enumerate([*FIRST_HOUR_S, long_s] + [DWELL_S] * change_count, 1):
        origin_s = LONG_ORIGIN_S if length_s == long_s else number * 997 % LONG_ORIGIN_S
        options = f"-t {length_s} -c copy -output_ts_offset {origin_s} -mpegts_service_id {number}"
        command = [*FFMPEG, "-stream_loop", "-1", "-i", cycle, *options.split(), "-f", "mpegts"]
        subprocess.run([*command, "-"], stdout=pipe, check=True)
    pipe.close()


class Inspector:
    def __init__(self, pid: int, client: Client) -> None:
        self._process, self._client = Path(f"/proc/{pid}"), client
        self._origins: dict[int, int] = {}  # the timestamp of each recording's position 0
        self._private_peak_mb = 0.0
        self.errors_s: dict[str, list[float]] = {"video": [], "audio": []}
        self.samples: list[tuple[float, ...]] = []  # peak MB, private MB, descriptors, stored bytes

    def check_bookmark(self, bookmark: dict[str, Any]) -> None:
        """Record the drift of the video timestamps and of the whistles near `bookmark`."""
        clip = self._client.call("playback.bookmark", id=bookmark["id"])["clips"][0]
        segment = clip["segments"][-1]
        with open_media(segment["path"]) as container:
            origin = (
                next(container.demux(video=0)).pts - round(segment["start"] * CLOCK_HZ)
            ) % PTS_MODULUS
        first = self._origins.setdefault(bookmark["recording"], origin)
        self.errors_s["video"].append(abs(compute_tick_delta(first, origin)) / CLOCK_HZ)
        expected_s = bookmark["peak"] // CYCLE_S * CYCLE_S + ground_truth.WHISTLES[1].start
        query = {
            "start": expected_s - 20,
            "end": expected_s + 20,
            "recording": bookmark["recording"],
        }
        for event in self._client.call("timeline.events", kinds=["whistle"], **query)["events"]:
            # Positions are in whole milliseconds, but 46.1 - 46.0 exceeds 0.1 in floating point.
            self.errors_s["audio"].append(round(abs(event["start"] - expected_s), 3))

    def sample_resources(self) -> None:
        """Samples the private peak too, since reclaimed library pages can hide growth in VmHWM."""
        storage = self._client.call("status.get")["storage"]
        memory_mb = self._read_memory_mb("VmHWM"), self._private_peak_mb
        descriptors = len(list((self._process / "fd").iterdir()))
        stored = storage["buffer_bytes"] + storage["highlights_bytes"]
        self.samples.append((*memory_mb, descriptors, stored))

    def track_private_peak(self) -> None:
        """The kernel keeps no peak of RssAnon. It varies by 4 MB with each audio block, so a few
        samples would miss the first hour's peak, and the many later ones would not."""
        with suppress(OSError, TypeError):  # the daemon has exited
            while True:
                self._private_peak_mb = max(self._private_peak_mb, self._read_memory_mb("RssAnon"))
                time.sleep(POLL_INTERVAL_S)

    def _read_memory_mb(self, field: str) -> float:
        status = (self._process / "status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def follow_events(events: Client, inspector: Inspector) -> tuple[int, int]:
    """Return the recording count, and the sample count of the first hour."""
    recording_count = early_count = 0
    for name, params in events.notifications():
        if name == "input.changed" and params["state"] == "ended":
            break
        recording_count += name == "recording.started"
        if name == "bookmark.updated" and params["bookmark"]["state"] == "final":
            inspector.sample_resources()
            if recording_count <= len(FIRST_HOUR_S):
                early_count = len(inspector.samples)
            try:
                inspector.check_bookmark(params["bookmark"])
            except (CallError, FileNotFoundError):  # this event reported an eviction
                continue
    return recording_count, early_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=60)
    hours = parser.parse_args().hours
    with TemporaryDirectory() as name:
        directory, edgehl = Path(name), Path(sys.executable).with_name("edgehl")
        cycle = write_cycle(directory)
        (config := directory / "config.yaml").write_text(CONFIG)
        options = "--input", "-", "--config", config
        daemon = running_daemon(edgehl, directory, *options, stdin=subprocess.PIPE, stderr=None)
        with daemon as (process, client), Client(client.path) as events:
            events.call("events.subscribe")
            threading.Thread(
                target=send_broadcast, args=(cycle, hours, process.stdin), daemon=True
            ).start()
            inspector = Inspector(process.pid, client)
            threading.Thread(target=inspector.track_private_peak, daemon=True).start()
            recording_count, early_count = follow_events(events, inspector)
            analysis = client.call("status.get")["analysis"]
            on_disk = sum(path.stat().st_size for path in Path(client.path).parent.rglob("*.ts"))
    *memories, descriptors, stored = zip(*inspector.samples, strict=True)
    growths_mb = [max(memory[early_count:]) - max(memory[:early_count]) for memory in memories]
    baselines = [
        min(part)
        for part in (descriptors[early_count // 2 : early_count], descriptors[-early_count:])
    ]
    print(f"{hours:g} hours, {recording_count} recordings")
    for kind, errors_s in inspector.errors_s.items():
        print(f"{kind}: at most {max(errors_s):.3f} s of drift in {len(errors_s)} checks")
    for kind, memory, growth in zip(("peak", "private"), memories, growths_mb, strict=True):
        early_mb = max(memory[:early_count])
        print(f"{kind} memory: {early_mb:.1f} MB in the first hour, then {growth:+.1f}")
    print(f"descriptors: {baselines[0]} at first, {baselines[1]} at the end")
    print(f"segments: at most {max(*stored, on_disk)} bytes of {BUFFER_BYTES + RETAINED_BYTES}")
    print(f"audio skipped: {analysis['skipped_s']} s; failures: {analysis['failures']}")
    is_within_limits = max(*stored, on_disk) <= BUFFER_BYTES + RETAINED_BYTES
    is_stable = max(growths_mb) <= 2 and baselines[1] <= baselines[0] and not analysis["failures"]
    max_drift_s = max(map(max, inspector.errors_s.values()))
    sys.exit(not (is_within_limits and is_stable and max_drift_s <= 0.1))


if __name__ == "__main__":
    main()
