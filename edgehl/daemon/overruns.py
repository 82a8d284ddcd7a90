"""Requests that continue after their event while the match runs, also across a restart."""

import time
from dataclasses import dataclass
from functools import partial

from edgehl.daemon.programme_recorder import MAX_OVERRUN_S
from edgehl.daemon.recording_request import RecordingRequest
from edgehl.daemon.scheduler import WorkerPool
from edgehl.guide_event import GuideEvent
from edgehl.lineup.channel import ChannelProvider
from edgehl.recording_info import Keep
from edgehl.storage.service import Storage

OVERRUNS_KEY = "overruns"


@dataclass(frozen=True)
class _Overrun:
    event: GuideEvent
    keep: Keep
    expiry_time: float  # Unix time
    is_restored: bool


class Overruns:
    """Keyed by channel id. The caller serializes all calls."""

    def __init__(self, storage: Storage, pool: WorkerPool) -> None:
        self._storage, self._pool = storage, pool
        self._overruns: dict[str, _Overrun] = {}
        for key, (fields, keep, expiry_time) in (storage.load_state(OVERRUNS_KEY) or {}).items():
            event = GuideEvent(*fields)
            event = event._replace(genres=tuple(event.genres))
            self._overruns[key] = _Overrun(event, keep, expiry_time, is_restored=True)

    def add_request(self, request: RecordingRequest) -> None:
        """Continue a withdrawn `request`, unless it was cancelled before the end of its event."""
        event, now = request.event, time.time()
        if event and event.end is not None and event.end <= now:
            overrun = _Overrun(event, request.keep, now + MAX_OVERRUN_S, is_restored=False)
            self._overruns[request.channel.id] = overrun
            self._save_state()

    def remove_channel(self, channel_id: str) -> bool:
        was_present = self._overruns.pop(channel_id, None) is not None
        if was_present:
            self._save_state()
        return was_present

    def list_requests(self, provider: ChannelProvider) -> list[tuple[RecordingRequest, bool]]:
        """Return each request whose channel is known, and whether it is from before a restart."""
        return [
            (RecordingRequest(channel, overrun.event, overrun.keep), overrun.is_restored)
            for channel_id, overrun in self._overruns.items()
            if overrun.expiry_time > time.time() and (channel := provider.find_channel(channel_id))
        ]

    def _save_state(self) -> None:
        state = {key: [o.event, o.keep, o.expiry_time] for key, o in self._overruns.items()}
        self._pool.submit_job("database", partial(self._storage.save_state, OVERRUNS_KEY, state))
