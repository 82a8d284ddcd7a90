"""Kills the daemon at random times: python -m tools.trials.kills [--rounds N] [--power-cuts]

After some kills the newest segment is truncated or zero-filled, and garbage is appended to the
write-ahead log. With --power-cuts (as root), others discard all unflushed blocks. Every restart
must succeed, keep every published bookmark, lose at most one segment, and leave segments that
ffmpeg decodes without errors. Each round resumes the recording of the previous one.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

from edgehl.api.client import Client
from edgehl.api.errors import ConnectionLost
from edgehl.demo.match import write_match
from edgehl.storage.segments.filenames import parse_filename
from tools.decode_check import get_decoding_errors
from tools.loop_device import LoopDevice

# The window is a little longer than one round, so eviction is active at most kills.
CONFIG = "dvr: {window: 200s, highlights_size: 10MB}\nvideo: {mode: 'off'}\n"
START_TIMEOUT_S = 60


class KillTrial:
    def __init__(self, directory: Path, state_directory: Path, programme: Path, seed: int) -> None:
        self.counts: Counter[str] = Counter()
        self._directory, self._state_directory = directory, state_directory
        self._programme = programme.read_bytes()
        self._socket = directory / "socket"
        self._random = random.Random(seed)
        self._published: dict[str, dict[str, Any]] = {}
        self._recording_id: int | None = None  # live at the last kill
        self._resume_position = 0.0  # its duration before that round
        self._written_count = 0  # that round's segment files, including torn ones
        self._startup_s = 0.0
        (directory / "config.yaml").write_text(CONFIG)

    def run_round(self, corrupt: Callable[[], None] | None) -> None:
        with self._run_daemon() as daemon, self._connect_client(daemon) as client:
            self._verify_storage(client)
            client.call("events.subscribe")
            listener = threading.Thread(target=self._collect_events, args=[client])
            listener.start()
            assert daemon.stdin
            self._feed_input(daemon.stdin)
            daemon.kill()
            listener.join()
        self._written_count = len(self._list_segments())
        self.counts["kills while recording"] += 1
        if corrupt:
            corrupt()
            self.counts[corrupt.__name__] += 1
        if self._random.random() < 0.2:
            with self._run_daemon():
                time.sleep(self._random.uniform(0.7, 1) * self._startup_s)
            self.counts["kills while starting"] += 1

    def verify_final_state(self) -> None:
        with self._run_daemon() as daemon, self._connect_client(daemon) as client:
            self._verify_storage(client)
        self.counts["bookmarks published"] = len(self._published)

    def truncate_segment(self) -> None:
        for newest in self._list_segments()[-1:]:
            os.truncate(newest, self._random.randint(0, newest.stat().st_size))
        self._append_to_wal(self._random.randbytes(self._random.randrange(5000)))

    def zero_segment(self) -> None:
        for newest in self._list_segments()[-1:]:
            size = newest.stat().st_size
            os.truncate(newest, self._random.randint(0, size) // 4096 * 4096)
            os.truncate(newest, size)
        self._append_to_wal(bytes(4096))

    def _append_to_wal(self, tail: bytes) -> None:
        with (self._state_directory / "edgehl.db-wal").open("ab") as log:
            log.write(tail)

    def _list_segments(self) -> list[Path]:
        """Return the files written in the last round."""
        paths = self._state_directory.glob(f"dvr/*/*-{self._recording_id}/*.ts")
        return sorted(
            path
            for path in paths
            if (fields := parse_filename(path.name)) and fields[3] >= self._resume_position
        )

    @contextmanager
    def _run_daemon(self) -> Iterator[subprocess.Popen[bytes]]:
        command = [sys.executable, "-m", "edgehl", "run", "--input", "-", "--socket", self._socket]
        command += [
            "--state-dir",
            self._state_directory,
            "--config",
            self._directory / "config.yaml",
        ]
        with (
            (self._directory / "log").open("w") as log,
            subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stderr=log) as daemon,
        ):
            try:
                yield daemon
            finally:
                daemon.kill()

    def _connect_client(self, daemon: subprocess.Popen[bytes]) -> Client:
        start_time = time.monotonic()
        while daemon.poll() is None and time.monotonic() < start_time + START_TIMEOUT_S:
            with suppress(ConnectionLost):
                self._startup_s = time.monotonic() - start_time
                return Client(self._socket)
            time.sleep(0.01)
        raise AssertionError(f"the daemon did not start: {(self._directory / 'log').read_text()}")

    def _feed_input(self, pipe: IO[bytes]) -> None:
        """`pipe` applies backpressure, so every thread is busy at the time of the kill."""
        size = len(self._programme)
        pipe.write(self._programme[: self._random.randint(size // 10, size)])
        time.sleep(self._random.uniform(0, 0.02))

    def _collect_events(self, client: Client) -> None:
        self._recording_id = None
        with suppress(ConnectionLost):
            for method, params in client.notifications():
                if method == "recording.started":
                    self._recording_id = params["recording"]["id"]
                    self._resume_position = params["recording"]["duration"]
                    self.counts["recordings resumed"] += self._resume_position > 0
                elif method in ("bookmark.added", "bookmark.updated"):
                    self._published[params["bookmark"]["id"]] = params["bookmark"]

    def _verify_storage(self, client: Client) -> None:
        storage = client.call("status.get")["storage"]
        assert (storage["state"], storage["database"]) == ("ok", None), storage
        for bookmark_id, published in self._published.items():
            stored = client.call("bookmarks.get", id=bookmark_id)["bookmark"]
            assert stored["state"] == "final", stored
            if published["state"] == "final":
                assert stored | {"playable": None} == published | {"playable": None}, (
                    stored,
                    published,
                )
        if self._recording_id:
            clips = client.call("playback.window", recording=self._recording_id)["clips"]
            segments = [segment for clip in clips for segment in clip["segments"]]
            sequences = [segment["sequence"] for segment in segments]
            assert all(later == earlier + 1 for earlier, later in pairwise(sequences)), sequences
            paths = [
                Path(item["path"]) for item in segments if item["start"] >= self._resume_position
            ]
            assert paths == self._list_segments()
            assert self._written_count - len(paths) in (0, 1), (self._written_count, len(paths))
            self.counts["segments lost"] += self._written_count - len(paths)
            self.counts["segments decoded"] += len(paths)
            if paths:
                errors = get_decoding_errors(b"".join(path.read_bytes() for path in paths))
                assert not errors, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--power-cuts", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        disk = stack.enter_context(LoopDevice(directory, "256M")) if args.power_cuts else None
        write_match(directory / "match.ts")
        state_directory = (disk.path if disk else directory) / "state"
        trial = KillTrial(directory, state_directory, directory / "match.ts", args.seed)
        corruptions = [
            None,
            trial.truncate_segment,
            trial.zero_segment,
            *([disk.cut_power] * 2 if disk else []),
        ]
        for number in range(args.rounds):
            trial.run_round(corruptions[number % len(corruptions)])
        trial.verify_final_state()
    for label, count in trial.counts.items():
        print(f"{count:6}  {label}")


if __name__ == "__main__":
    main()
