"""The daemon's lifecycle: start, reload, watchdog and stop."""

import logging
import queue
import signal
import socket
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from edgehl.api.paths import get_default_socket_path
from edgehl.api.server import create_listener
from edgehl.config.settings import Settings
from edgehl.daemon.recording_manager import RecordingManager
from edgehl.daemon.rpc.dispatcher import start_server
from edgehl.daemon.scheduler import WorkerPool
from edgehl.daemon.signals import start_signal_thread
from edgehl.daemon.validation import validate_settings
from edgehl.errors import EdgehlError, InputError
from edgehl.pinned_files import pin_loaded_files
from edgehl.storage.service import Storage
from edgehl.system import systemd

log = logging.getLogger(__name__)

STUCK_TIMEOUT_S = 45.0  # longer than a slow disk's spin-up, or a video search on a slow board

_MainEvent = signal.Signals | InputError


def run_daemon(
    load_settings: Callable[[], Settings],
    realtime: bool,
    until_eof: bool,
    explicit: Collection[str] = (),
) -> None:
    """Return on SIGTERM or SIGINT, or with `until_eof` when the input is fully processed.

    `explicit` names the settings that the command line gave: `source`, `profile`, `sensitivity`.
    """
    events: queue.SimpleQueue[_MainEvent] = queue.SimpleQueue()
    start_signal_thread(events.put)
    settings = _load_valid_settings(load_settings)

    def handle_input_end(error: str | None) -> None:
        events.put(InputError(error) if error else signal.SIGTERM)

    with ExitStack() as stack:
        pool = WorkerPool()
        storage = Storage(
            settings.state_directory, settings.dvr, partial(pool.submit_job, "writer")
        )
        stack.callback(storage.close)
        listener = systemd.get_inherited_socket() or _create_socket(settings, stack)
        on_input_end = handle_input_end if until_eof else None
        manager = RecordingManager(settings, storage, pool, realtime, on_input_end, explicit)
        manager.start()  # first, so that no client sees a configured source as idle
        stack.callback(start_server(listener, storage, manager).close)
        stack.callback(manager.stop)  # before the server, so that subscribers get the last events
        stack.callback(systemd.send_notification, "STOPPING=1")
        systemd.send_notification("READY=1")
        while (event := _wait_for_event(events, manager)) is signal.SIGHUP:
            _reload_settings(load_settings, settings, storage, manager)
        if isinstance(event, InputError):
            raise event


def _load_valid_settings(load_settings: Callable[[], Settings]) -> Settings:
    with pin_loaded_files():
        settings = load_settings()
        validate_settings(settings)
    return settings


def _create_socket(settings: Settings, stack: ExitStack) -> socket.socket:
    path = Path(settings.socket or get_default_socket_path())
    listener = create_listener(path)
    stack.callback(path.unlink, missing_ok=True)
    log.info("listening on %s", path)
    return listener


def _wait_for_event(events: queue.SimpleQueue[_MainEvent], manager: RecordingManager) -> _MainEvent:
    interval_s = systemd.get_watchdog_interval_s()
    while True:
        if interval_s and not manager.is_stuck(STUCK_TIMEOUT_S):
            systemd.send_notification("WATCHDOG=1")
        with suppress(queue.Empty):
            return events.get(timeout=interval_s)


def _reload_settings(
    load_settings: Callable[[], Settings],
    initial: Settings,
    storage: Storage,
    manager: RecordingManager,
) -> None:
    systemd.send_notification("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        settings = _load_valid_settings(load_settings)
    except EdgehlError as error:
        log.error("keeping the old configuration: %s", error)
    else:
        storage.update_settings(settings.dvr)
        manager.reload_settings(settings)
        log.info("reloaded the configuration")
        if (settings.state_dir, settings.socket) != (initial.state_dir, initial.socket):
            log.warning("state_dir and socket change only at a restart")
    systemd.send_notification("READY=1")
