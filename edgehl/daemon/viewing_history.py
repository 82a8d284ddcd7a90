"""The recordings of the viewer's channel, which calls without a `recording` refer to."""

import threading
from functools import partial

from edgehl.daemon.scheduler import WorkerPool
from edgehl.storage.service import Storage

HISTORY_KEY = "viewed"
MAX_HISTORY_LENGTH = 32


class ViewingHistory:
    def __init__(self, storage: Storage, pool: WorkerPool) -> None:
        self._storage, self._pool = storage, pool
        self._lock = threading.Lock()
        self.recording_ids: list[int] = storage.load_state(HISTORY_KEY) or []  # the latest first

    def add_recording(self, recording_id: int) -> None:
        with self._lock:
            if self.recording_ids[:1] != [recording_id]:
                ids = list(dict.fromkeys([recording_id, *self.recording_ids]))[:MAX_HISTORY_LENGTH]
                self.recording_ids = ids
                self._pool.submit_job(
                    "database", partial(self._storage.save_state, HISTORY_KEY, ids)
                )
