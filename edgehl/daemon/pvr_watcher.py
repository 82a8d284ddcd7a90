"""Index-only mode: requests a recording of each file of a PVR, and updates its sidecar marks.

One thread owns all state. It sleeps until a file or a bookmark changes, or an input ends.
"""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgehl.config.settings import PvrSettings, SourceSettings
from edgehl.daemon.pvr_files import (
    FINGERPRINT_BYTES,
    TRANSPORT_STREAM_SUFFIXES,
    PvrFile,
    PvrFileIndex,
    estimate_start_time,
    is_on_missing_disk,
    stat_recording,
)
from edgehl.daemon.pvr_monitor import Changes, DirectoryMonitor
from edgehl.daemon.pvr_sidecars import SidecarUpdater
from edgehl.daemon.recording_request import RecordingRequest
from edgehl.errors import EdgehlError
from edgehl.lineup.channel import Channel
from edgehl.storage.service import Storage
from edgehl.system import inotify
from edgehl.text import sanitize_text

log = logging.getLogger(__name__)

BATCH_INTERVAL_S = 0.5  # a PVR writes many times a second, and renames its files one at a time
MAX_GROWING_FILES, MAX_FINISHED_FILES = 4, 1  # that are read at once
GROWING_AGE_S = 30.0  # a file that was modified this recently is assumed to be growing
RETRY_INTERVAL_S = 60.0
CLOSE_TIMEOUT_S = 2.0  # the thread may be blocked on an unreachable network share
UNSUPPORTED_SUFFIXES = (".mkv", ".mka", ".mp4", ".webm", ".mpg")


@dataclass(frozen=True)
class _Job:
    request: RecordingRequest
    size: int  # of the file, when it was requested
    is_growing: bool


class PvrWatcher:
    def __init__(
        self,
        settings: PvrSettings,
        storage: Storage,
        set_requests: Callable[[list[RecordingRequest]], None],
    ) -> None:
        assert settings.directory
        self._root, self._backlog_s = settings.directory.absolute(), settings.backlog
        self._storage, self._set_requests = storage, set_requests
        try:
            self._monitor = DirectoryMonitor(self._root)
        except OSError as error:
            raise EdgehlError(f"cannot watch {self._root}: {error.strerror}") from None
        self._index = PvrFileIndex(storage, self._root)
        self._sidecars = SidecarUpdater(settings.sidecars, storage, self._index)
        self._jobs: dict[PvrFile, _Job] = {}
        self._queued: set[PvrFile] = set()
        self._retry_times: dict[PvrFile, float] = {}
        self._ended: queue.SimpleQueue[tuple[PvrFile, _Job, str | None]] = queue.SimpleQueue()
        self._problems: dict[Path, str] = {}
        self._wake_lock, self._stop_event = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name="pvr", daemon=True)

    def start(self) -> None:
        self._sidecars.add_listener(self._wake_thread)
        self._thread.start()

    def close(self) -> None:
        self._storage.reader.events.remove_listener(self._wake_thread)
        with self._wake_lock:
            if not self._stop_event.is_set():
                self._stop_event.set()
                self._monitor.interrupt_wait()
        if self._thread.ident:
            self._thread.join(CLOSE_TIMEOUT_S)
        if not self._thread.is_alive():
            self._monitor.close()

    def get_status(self) -> dict[str, Any]:
        return {
            "directory": str(self._root),
            "problem": self._monitor.problem
            or next(reversed(self._problems.copy().values()), None),
            "indexing": len(self._jobs),
            "queued": len(self._queued),
        }

    def _wake_thread(self) -> None:
        with self._wake_lock:
            if not self._stop_event.is_set():
                self._monitor.interrupt_wait()

    def _run_loop(self) -> None:
        while True:
            previous_problem = self._monitor.problem
            with self._report_errors(self._root):
                self._apply_changes(self._monitor.read_changes())
                self._finish_jobs()
                self._start_jobs()
                for file in self._sidecars.pop_outdated_files():
                    with self._report_errors(file.path.with_suffix("")):
                        self._sidecars.write_marks(file)
            if self._monitor.problem not in (None, previous_problem):
                log.warning("%s", self._monitor.problem)
            deadlines = (self._retry_times[file] for file in self._queued & set(self._retry_times))
            self._monitor.wait_for_change(min(deadlines, default=None))
            if self._stop_event.wait(BATCH_INTERVAL_S):
                return

    @contextmanager
    def _report_errors(self, key: Path) -> Iterator[None]:
        """One unreadable file must not stop the others. Success clears the problem of `key`."""
        try:
            yield
        except (OSError, sqlite3.Error, EdgehlError) as error:
            message = f"{key}: {error.strerror}" if isinstance(error, OSError) else str(error)
            self._set_problem(key, message)
        else:
            self._problems.pop(key, None)

    def _set_problem(self, key: Path, problem: str) -> None:
        if self._problems.get(key) != problem:
            log.warning("%s", problem)
        self._problems[key] = problem

    def _apply_changes(self, changes: Changes) -> None:
        paths = dict.fromkeys(changes.masks)
        if changes.all_files is not None:
            paths |= dict.fromkeys([*changes.all_files, *self._index.files])
        self._sidecars.apply_changes(changes)
        min_mtime = time.time() - self._backlog_s
        absent = []
        for path in paths:
            if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
                if changes.masks.get(path, 0) & (inotify.CLOSE_WRITE | inotify.MOVED_TO):
                    log.warning("%s is not indexed: it is not MPEG-TS", path)
            elif path.suffix.lower() in TRANSPORT_STREAM_SUFFIXES:
                with self._report_errors(path):
                    if not self._update_file(path, min_mtime, path in changes.masks):
                        absent.append(path)
        # Last, since a file that seems absent may have been renamed.
        for path in absent:
            if file := self._index.files.get(path):
                with self._report_errors(path):
                    if path in changes.masks or not is_on_missing_disk(path):
                        self._remove_file(file)
                    else:
                        self._queued.discard(file)

    def _update_file(self, path: Path, min_mtime: float, has_event: bool) -> bool:
        """Queue the file at `path` if it has unread data. Return False if there is none."""
        if (info := stat_recording(path)) is None:
            return False
        file = self._index.files.get(path)
        if file and not self._index.is_unchanged(file, info):
            self._remove_file(file)
            file = None
        if file is None:
            is_recent = has_event or info.st_mtime >= min_mtime
            if not (is_recent or self._index.may_be_renamed(info)):
                return True
            file, previous_path = self._index.add_file(path, info)
            if previous_path:
                self._cancel_job(file)
                self._sidecars.remove_marks(file, previous_path)
            self._sidecars.mark_outdated(file)
        elif file.info is None:
            self._sidecars.mark_outdated(file)  # the daemon may have stopped before a write
        file.info = info
        if info.st_size > file.indexed_size and file not in self._jobs:
            self._queued.add(file)
        return True

    def _remove_file(self, file: PvrFile) -> None:
        self._cancel_job(file)
        self._queued.discard(file)
        self._retry_times.pop(file, None)
        self._problems.pop(file.path.with_suffix(""), None)
        self._index.remove_file(file)
        self._sidecars.remove_marks(file, file.path)

    def _cancel_job(self, file: PvrFile) -> None:
        if self._jobs.pop(file, None):
            self._publish_requests()

    def _finish_jobs(self) -> None:
        while not self._ended.empty():
            file, job, error = self._ended.get()
            if self._jobs.get(file) is not job:
                continue
            self._cancel_job(file)
            self._sidecars.mark_outdated(file)
            if error:  # retried when the file changes, or at the next start
                self._set_problem(file.path, error)
                self._retry_times[file] = time.monotonic() + RETRY_INTERVAL_S
                continue
            # The file may have grown after the input ended.
            recording = self._index.find_recording(file)
            last = self._storage.reader.find_last_segment(recording.id) if recording else None
            unread_bytes = file.size - ((last.offset or 0) + last.size if last else 0)
            file.indexed_size = file.size if unread_bytes < FINGERPRINT_BYTES else job.size
            self._index.save_file(file)
            if file.size > file.indexed_size:
                self._queued.add(file)

    def _start_jobs(self) -> None:
        now, job_count = time.monotonic(), len(self._jobs)
        self._retry_times = {file: due for file, due in self._retry_times.items() if due > now}
        mtimes = {file: file.info.st_mtime for file in self._queued if file.info}
        for file in sorted(mtimes.keys() - self._retry_times, key=lambda file: -mtimes[file]):
            is_growing = time.time() - mtimes[file] < GROWING_AGE_S
            similar_count = sum(job.is_growing == is_growing for job in self._jobs.values())
            if similar_count < (MAX_GROWING_FILES if is_growing else MAX_FINISHED_FILES):
                self._jobs[file] = self._create_job(file, is_growing)
                self._queued.remove(file)
        if len(self._jobs) > job_count:
            self._publish_requests()

    def _create_job(self, file: PvrFile, is_growing: bool) -> _Job:
        def handle_end(error: str | None) -> None:
            self._ended.put((file, job, error))
            self._wake_thread()

        name = sanitize_text(file.path.stem)
        channel = Channel(file.channel_id, name, None, SourceSettings(str(file.path)))
        start_time = None if self._index.find_recording(file) else estimate_start_time(file)
        request = RecordingRequest(
            channel, path=file.path, start_time=start_time, on_end=handle_end
        )
        job = _Job(request, file.size, is_growing)
        return job

    def _publish_requests(self) -> None:
        self._set_requests([job.request for job in self._jobs.values()])
