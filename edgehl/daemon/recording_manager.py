"""Decides which channels are recorded: the viewer's, and those that others request."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from edgehl.config.genres import classify_programme
from edgehl.config.settings import PvrSettings, Settings
from edgehl.daemon.channel_recorder import (
    ChannelRecorder,
    DaemonContext,
    RecorderStatus,
    StopReason,
)
from edgehl.daemon.overrides import OverriddenSettings
from edgehl.daemon.overruns import Overruns
from edgehl.daemon.programme_recorder import RecorderSettings
from edgehl.daemon.recorder_set import RecorderSet
from edgehl.daemon.recording_request import RecordingRequest
from edgehl.daemon.schedule_service import ScheduleService
from edgehl.daemon.scheduler import WorkerPool
from edgehl.daemon.validation import list_profiles
from edgehl.daemon.viewing_history import ViewingHistory
from edgehl.ingest.sources.source import get_source_kind
from edgehl.lineup.channel import Channel
from edgehl.lineup.service import LineupService
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.storage.service import Storage
from edgehl.system import systemd
from edgehl.system.metrics import get_process_metrics

if TYPE_CHECKING:
    from edgehl.daemon.pvr_watcher import PvrWatcher

log = logging.getLogger(__name__)

COMMAND_LINE_SOURCE = "input"
OVERRIDES_KEY = "choices"  # fixed by database format 1
STOP_TIMEOUT_S = 5.0
STOPPED_REASON = "a client stopped it with sources.select; `edgehl channels select CHANNEL` resumes"


class RecordingManager:
    """Implements `Controls`. No method but `stop` waits for a worker or for the disk.

    With `on_input_end`, the viewer's input is not reopened: the callback receives its error, or
    None. Saved overrides of the settings in `explicit_options` are discarded.
    """

    def __init__(
        self,
        settings: Settings,
        storage: Storage,
        pool: WorkerPool,
        realtime: bool,
        on_input_end: Callable[[str | None], None] | None = None,
        explicit_options: Collection[str] = (),
    ) -> None:
        self._storage, self._pool = storage, pool
        self._on_input_end = on_input_end
        self._history = ViewingHistory(storage, pool)
        self._lock = threading.Lock()  # serializes changes; readers need none
        self._is_running = False
        self._selected_id: str | None = None
        self._requests: dict[str, list[RecordingRequest]] = {}  # by owner
        self._overruns = Overruns(storage, pool)
        self._effective = OverriddenSettings(settings)
        if settings.source != COMMAND_LINE_SOURCE and (saved := storage.load_state(OVERRIDES_KEY)):
            self._effective = self._effective.restore_overrides(saved)
        for name in explicit_options:
            self._effective = self._effective.remove_override(name)
        self._cpu_budget = CpuBudget(settings.video.cpu_budget)
        self.lineup = LineupService(settings, self._handle_lineup_change)
        self.schedules = ScheduleService(
            storage, self.lineup, partial(self.set_requests, "schedules")
        )
        callbacks = self._handle_recording_open, self._handle_state_change, self._handle_match_end
        self._recorders = RecorderSet(
            DaemonContext(storage, self.lineup, pool, self._cpu_budget, realtime, *callbacks)
        )
        self._pvr_watcher: PvrWatcher | None = None
        self.is_stuck = self._recorders.is_stuck

    def start(self) -> None:
        with self._lock:
            self._is_running = True
            self._update_recorders()
            if self._get_selected_recorder() is None:
                self._publish_status()
        self.schedules.start()
        self._restart_pvr_watcher(self._effective.settings.pvr)

    def reload_settings(self, settings: Settings) -> None:
        self.lineup.update_settings(settings)
        if settings.pvr != self._effective.settings.pvr:
            self._restart_pvr_watcher(settings.pvr)
        with self._lock:
            self._cpu_budget.fraction = settings.video.cpu_budget
            saved = self._effective.serialize_overrides()
            self._set_effective(OverriddenSettings(settings).restore_overrides(saved))
            self._update_recorders()

    def stop(self) -> None:
        """End all recordings, and wait at most `STOP_TIMEOUT_S` in total for their jobs."""
        deadline = time.monotonic() + STOP_TIMEOUT_S
        with self._lock:
            self._is_running = False
            recorders = self._recorders.list_recorders()
            self._recorders.update_recorders({}, self._effective.settings.video, "shutdown")
        self._restart_pvr_watcher(PvrSettings())
        self.schedules.close()
        self.lineup.close()
        for recorder in recorders:
            recorder.wait_until_closed(deadline)
        self._pool.drain_queues(deadline)

    def set_requests(self, owner: str, requests: list[RecordingRequest]) -> None:
        """Replace `owner`'s requests. One whose event is over lasts while its match overruns."""
        with self._lock:
            for request in self._requests.get(owner, []):
                if request not in requests:
                    self._overruns.add_request(request)
            for request in requests:
                self._overruns.remove_channel(request.channel.id)
            self._requests[owner] = requests
            self._update_recorders()

    def get_status(self) -> dict[str, Any]:
        pool, effective, recorder = self._pool, self._effective, self._get_selected_recorder()
        if recorder:
            detection = recorder.programmes.get_requested_detection()
        else:
            detection = effective.get_detection(None)
        detection = replace(detection, profile=self._get_next_profile() or detection.profile)
        guide_event = recorder.programmes.guide_event if recorder else None
        return {
            "input": self._get_input_status(),
            "inputs": [
                other.status.serialize_input(is_background=other is not recorder)
                for other in sorted(
                    self._recorders.list_recorders(), key=lambda r: r is not recorder
                )
            ],
            "analysis": {
                "behind_s": round(pool.backlog.costs["audio"], 1),
                "skipped_s": pool.dropped["audio_ms"] / 1000,
                "segments_dropped": pool.dropped["segments"],
                "failures": sum(worker.failure_count for worker in pool.workers.values()),
                "video": recorder.programmes.get_video_counters() if recorder else {},
            },
            "detection": {
                "profile": classify_programme(guide_event, detection).profile,
                "automatic": detection.profile == "auto",
                "sensitivity": detection.sensitivity,
                "backend": detection.backend,
                "video": effective.settings.video.mode,
            },
            "lineups": self.lineup.get_status(),
            "pvr": self._pvr_watcher.get_status() if self._pvr_watcher else None,
            "process": get_process_metrics(),
        }

    def list_sources(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "kind": get_source_kind(s.url), "selected": name == self._selected_id}
            for name, s in self._effective.settings.sources.items()
        ]

    def select_source(self, name: str | None) -> None:
        """Make channel id `name` the viewer's. If its input has ended, it is read again."""
        with self._lock:
            effective, channel = self._effective, self.lineup.find_channel(name) if name else None
            if channel and channel.source.profile and name != self._selected_id:
                effective = effective.remove_override("profile")
            self._set_effective(effective.add_overrides(source=name))
            self._update_recorders("zap" if name else "withdrawn", restart_id=name)

    def select_channel(self, channel: Channel | None) -> None:
        self.select_source(channel.id if channel else None)

    def get_selected_channel(self) -> Channel | None:
        return self.lineup.find_channel(self._selected_id) if self._selected_id else None

    def list_viewed_recording_ids(self) -> list[int]:
        return self._history.recording_ids

    def list_profiles(self) -> list[str]:
        return list_profiles(self._effective.settings)

    def set_detection(self, profile: str | None, sensitivity: float | None) -> None:
        """`profile` applies to the viewer's programme, or to the next if none is being recorded."""
        with self._lock:
            effective, recorder = self._effective, self._get_selected_recorder()
            if sensitivity is not None:
                effective = effective.add_overrides(sensitivity=sensitivity)
            if profile and recorder and recorder.programmes.is_active:
                recorder.programmes.chosen_profile = profile
                effective = effective.remove_override("profile")
            elif profile:
                effective = effective.add_overrides(profile=profile)
            self._set_effective(effective)
            self._update_recorders()

    def _get_selected_recorder(self) -> ChannelRecorder | None:
        return self._recorders.find_recorder(self._selected_id)

    def _get_input_status(self) -> dict[str, Any]:
        if recorder := self._get_selected_recorder():
            return recorder.status.serialize_input()
        if self._is_running and (channel := self.get_selected_channel()):
            reason = "scheduled recordings are using all tuners"
            return RecorderStatus(channel.id, channel.name, "waiting", reason).serialize_input()
        if (
            self._is_running
            and (name := self._effective.selected_name)
            and self.lineup.is_loading()
        ):
            return RecorderStatus(
                name, name, "waiting", "the line-up has not loaded"
            ).serialize_input()
        is_stopped = self._effective.overrides.get("source", "") is None
        idle = RecorderStatus("", "", "idle", STOPPED_REASON if is_stopped else None)
        return idle.serialize_input() | dict.fromkeys(
            ("source", "channel", "channel_id", "position")
        )

    def _restart_pvr_watcher(self, settings: PvrSettings) -> None:
        if self._pvr_watcher:
            self._pvr_watcher.close()
            self._pvr_watcher = None
            self.set_requests("pvr", [])
        if settings.directory:
            from edgehl.daemon.pvr_watcher import PvrWatcher

            self._pvr_watcher = PvrWatcher(
                settings, self._storage, partial(self.set_requests, "pvr")
            )
            self._pvr_watcher.start()

    def _get_next_profile(self) -> str | None:
        profile = self._effective.overrides.get("profile")
        return profile if profile and profile in self.list_profiles() else None

    def _set_effective(self, effective: OverriddenSettings) -> None:
        self._effective = effective
        job = partial(self._storage.save_state, OVERRIDES_KEY, effective.serialize_overrides())
        self._pool.submit_job("database", job)

    def _merge_requests(self, selected: Channel | None) -> dict[str, RecorderSettings]:
        """Return the settings of each channel to record, by channel id."""
        get_detection = self._effective.get_detection
        merged = {
            request.channel.id: RecorderSettings(request, get_detection(request.channel))
            for requests in self._requests.values()
            for request in requests
        }
        for request, is_restored in self._overruns.list_requests(self.lineup):
            channel = request.channel
            if self._lacks_tuner(channel, merged):
                self._overruns.remove_channel(channel.id)
            else:
                detection = get_detection(channel)
                merged[channel.id] = RecorderSettings(request, detection, True, is_restored)
        if selected and not self._lacks_tuner(selected, merged):
            viewer = RecorderSettings(
                RecordingRequest(selected, keep="window"), get_detection(selected)
            )
            shared = merged.setdefault(selected.id, viewer)
            if shared.request.keep == "highlights":
                merged[selected.id] = shared._replace(
                    request=replace(shared.request, keep="window")
                )
        return merged

    def _lacks_tuner(self, channel: Channel, recorded: dict[str, RecorderSettings]) -> bool:
        """Return whether the `recorded` channels, which have priority, use all of its tuners."""
        channels = (settings.request.channel for settings in recorded.values())
        urls = {other.source.url for other in channels if other.lineup == channel.lineup}
        tuner_count = self.lineup.get_tuner_count(channel.lineup) or math.inf
        return channel.source.url not in urls and len(urls) >= tuner_count

    def _update_recorders(
        self, stop_reason: StopReason = "withdrawn", restart_id: str | None = None
    ) -> None:
        if not self._is_running:
            return
        previous = self._get_selected_recorder()
        selected = self._effective.find_selected_channel(self.lineup, self.lineup.is_loading())
        selected_id = selected.id if selected else None
        self._recorders.update_recorders(
            self._merge_requests(selected),
            self._effective.settings.video,
            stop_reason,
            restart_id,
            until_eof_id=selected_id if self._on_input_end else None,
        )
        self._selected_id = selected_id
        recorder = self._get_selected_recorder()
        if recorder and (profile := self._get_next_profile()):
            recorder.programmes.chosen_profile = profile
        if recorder is not previous:
            if recorder and (recording_id := recorder.programmes.recording_id):
                self._history.add_recording(recording_id)  # it was recording in the background
            self._publish_status()
        self._recorders.start_recorders()

    def _handle_lineup_change(self) -> None:
        with self._lock:
            self._update_recorders()
        if self._is_running:
            self.schedules.mark_guide_changed()

    def _handle_recording_open(self, channel_id: str, recording_id: int) -> None:
        if channel_id == self._selected_id:
            self._history.add_recording(recording_id)

    def _handle_match_end(self, recorder: ChannelRecorder) -> None:
        with self._lock:
            if self._overruns.remove_channel(recorder.status.source):
                self._update_recorders()

    def _handle_state_change(self, recorder: ChannelRecorder) -> None:
        status, request = recorder.status, recorder.programmes.settings.request
        if status.state == "ended":
            self._handle_match_end(recorder)
            if request.on_end:
                request.on_end(recorder.error)
        if recorder is not self._get_selected_recorder():
            log.info("%s (background)", _format_input(status.serialize_input()))
            return
        if recorder.programmes.is_active and "profile" in self._effective.overrides:
            with self._lock:  # the programme for which it was chosen has started
                self._set_effective(self._effective.remove_override("profile"))
        self._publish_status()
        if status.state == "ended" and self._on_input_end:
            losses = "; ".join(reason for _, reason in status.losses)
            self._on_input_end(recorder.error or losses or None)

    def _publish_status(self) -> None:
        status = self._get_input_status()
        log.info("%s", _format_input(status), extra={"state": status["state"]})
        systemd.send_notification(f"STATUS={_format_input(status)}")
        self._storage.publish_event("input.changed", status)


def _format_input(status: dict[str, Any]) -> str:
    losses = status["losses"].values()
    parts = status["channel"], status["state"], status["reason"], *losses
    return ": ".join(dict.fromkeys(filter(None, parts)))
