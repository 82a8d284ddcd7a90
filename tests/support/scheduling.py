"""The real storage, line-up, schedule service and socket, with the recording requests captured."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from xml.sax.saxutils import escape

from edgehl.api.client import Client
from edgehl.api.server import create_listener
from edgehl.config.settings import DvrSettings, LineupSettings, Settings
from edgehl.daemon.rpc.dispatcher import start_server
from edgehl.daemon.schedule_service import ScheduleService
from edgehl.lineup.service import LineupService
from edgehl.storage.service import Storage
from tests.support.controls import StorageControls
from tests.support.daemon import wait_until

TIMEOUT_S = 30


class SchedulingServer(StorageControls):
    """Channel N is `Channel N`, with id `tv:chN`. An event is (N, title, start, end)."""

    def __init__(self, directory, events=(), channel_count=3, tuners=None, **dvr):
        self.directory, self.socket = directory, directory / "s"
        self._dvr = DvrSettings(**{"min_free": 0} | dvr)
        list_path, self._guide_path = directory / "list.m3u", directory / "guide.xml"
        entries = (
            f'#EXTINF:-1 tvg-id="ch{n}" tvg-chno="{n}",Channel {n}\n{directory}/secret-{n}.ts\n'
            for n in range(1, channel_count + 1)
        )
        list_path.write_text("#EXTM3U\n" + "".join(entries))
        self._write_guide(events)
        lineup = LineupSettings(str(list_path), guide=str(self._guide_path), tuners=tuners)
        self._settings = replace(Settings(), lineups={"tv": lineup})
        self.selected_channel = self.schedules = None
        self.start()

    def start(self):
        super().__init__(Storage(self.directory / "state", self._dvr))
        self.requests = []
        self.lineup = LineupService(Settings(), lambda: self.schedules.mark_guide_changed())
        self.schedules = ScheduleService(self.storage, self.lineup, self._set_requests)
        self.schedules.start()
        self._load_lineup()
        self._server = start_server(create_listener(self.socket), self.storage, self)
        self.client = Client(self.socket)
        self.call = self.client.call

    def close(self):
        for resource in (self.client, self._server, self.schedules, self.lineup, self.storage):
            resource.close()

    def restart_service(self, events=None):
        self.close()
        if events is not None:
            self._write_guide(events)
        self.start()

    def update_guide(self, events):
        """Return once the schedule service has processed the new guide."""
        self._write_guide(events)
        self._load_lineup()
        self.schedules.mark_guide_changed()
        wait_until(lambda: not self.schedules._is_guide_changed, TIMEOUT_S)
        with self.schedules._lock:
            pass

    def wait_for_requests(self, *expected):
        """Each of `expected` is (channel number, title)."""
        wait_until(lambda: self.list_requested() == sorted(expected), TIMEOUT_S)

    def list_requested(self):
        return sorted((int(item.channel.number), item.event.title) for item in self.requests)

    def list_occurrences(self):
        schedules = self.client.pages("schedules.list", "schedules")
        return [item for schedule in schedules for item in schedule["occurrences"]]

    def get_status(self):
        return super().get_status() | {"lineups": self.lineup.get_status()}

    def get_selected_channel(self):
        return self.selected_channel

    def select_channel(self, channel):
        self.selected_channel = channel

    def _set_requests(self, requests):
        self.requests = requests

    def _write_guide(self, events):
        def format_time(unix_time):
            return datetime.fromtimestamp(unix_time, UTC).strftime("%Y%m%d%H%M%S +0000")

        self._expected_events = sorted((f"tv:ch{n}", *fields) for n, *fields in events)
        programmes = (
            f'<programme channel="ch{n}" start="{format_time(start)}" stop="{format_time(end)}">'
            f"<title>{escape(title)}</title></programme>"
            for n, title, start, end in events
        )
        self._guide_path.write_text(f"<tv>{''.join(programmes)}</tv>")

    def _load_lineup(self):
        def is_loaded():
            rows = self.lineup.list_events(limit=100_000)
            events = sorted((channel.id, e.title, e.start, e.end) for channel, e in rows)
            return self.lineup.list_channels() and events == self._expected_events

        self.lineup.update_settings(self._settings)
        wait_until(is_loaded, TIMEOUT_S)


class SteppedClock:
    """Replaces `time.time`. Monotonic time is unaffected, as in a real clock step."""

    def __init__(self, monkeypatch, unix_time):
        self._get_real_time = time.time
        self.step_to(unix_time)
        monkeypatch.setattr(time, "time", lambda: self._get_real_time() + self._offset_s)

    def step_to(self, unix_time):
        self._offset_s = unix_time - self._get_real_time()
