"""Decides when the sidecar files of a PVR's recordings are outdated, and rewrites their marks."""

from collections.abc import Callable
from pathlib import Path

from edgehl.daemon.pvr_files import PvrFile, PvrFileIndex
from edgehl.daemon.pvr_monitor import Changes
from edgehl.errors import RequestError
from edgehl.export.sidecars import SIDECAR_FORMATS, select_formats, to_marks, update_sidecar
from edgehl.storage.reader import Query
from edgehl.storage.service import Storage
from edgehl.system import inotify

SIDECAR_SUFFIXES = (".edl", ".cuts", ".meta")


class SidecarUpdater:
    """`setting` is the value of `pvr.sidecars`."""

    def __init__(self, setting: str, storage: Storage, index: PvrFileIndex) -> None:
        self._setting, self._reader, self._index = setting, storage.reader, index
        self._outdated: set[PvrFile] = set()
        self._open_paths: set[Path] = set()  # sidecars that another program is writing
        self._event_cursor = 0, 0

    def add_listener(self, callback: Callable[[], None]) -> None:
        self._event_cursor = self._reader.events.add_listener(callback)

    def mark_outdated(self, file: PvrFile) -> None:
        self._outdated.add(file)

    def apply_changes(self, changes: Changes) -> None:
        """A player rewrites a sidecar from its own copy, which may lack the newest marks."""
        if changes.all_files is not None:
            self._open_paths.clear()
        changed = {path for path in changes.masks if path.suffix in SIDECAR_SUFFIXES}
        self._open_paths -= changed
        self._open_paths |= {path for path in changed if changes.masks[path] & inotify.MODIFY}
        stems = {path.with_suffix("") for path in changed}
        for path, file in self._index.files.items() if stems else ():
            if path in stems or path.with_suffix("") in stems:
                self._outdated.add(file)

    def pop_outdated_files(self) -> list[PvrFile]:
        self._read_events()
        outdated, self._outdated = self._outdated, set()
        return [file for file in outdated if self._index.files.get(file.path) is file]

    def write_marks(self, file: PvrFile) -> None:
        if not file.path.exists():
            return
        recording = self._index.find_recording(file)
        bookmarks = self._reader.iter_bookmarks(Query(recording.id), "time") if recording else ()
        marks = to_marks(bookmark.start for bookmark in bookmarks if bookmark.rating != "wrong")
        if not marks <= file.own_marks:  # stored first, so that no crash leaves an unknown mark
            file.own_marks |= marks
            self._index.save_file(file)
        for name in select_formats(self._setting, file.path) if file.own_marks else ():
            if SIDECAR_FORMATS[name].get_path(file.path) not in self._open_paths:
                update_sidecar(name, file.path, file.own_marks, marks)

    def remove_marks(self, file: PvrFile, recording_path: Path) -> None:
        """Remove the marks of `file` from the sidecars of `recording_path`, its former path."""
        for name in select_formats(self._setting, recording_path) if file.own_marks else ():
            update_sidecar(name, recording_path, file.own_marks, ())

    def _read_events(self) -> None:
        log, recording_ids = self._reader.events, set()
        try:
            while True:
                events, after_id, transient_count = log.read_events(*self._event_cursor)
                self._event_cursor = after_id, transient_count
                if not events:
                    break
                for event in events:
                    if event.method.startswith("bookmark."):
                        recording_ids.add(event.params["bookmark"]["recording"])
                    elif event.method == "recording.removed":
                        channel_id = event.params["recording"].get("channel_id")
                        files = self._index.files.values()
                        self._outdated.update(f for f in files if f.channel_id == channel_id)
        except RequestError:  # the cursor expired
            self._event_cursor = log.last_id, self._event_cursor[1]
            self._outdated.update(self._index.files.values())
        for info in map(self._reader.find_recording, recording_ids):
            if info and info.path and (file := self._index.files.get(info.path)):
                self._outdated.add(file)
