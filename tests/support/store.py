"""Real storage and a real RPC socket, fed with synthetic segments of 2 s and 1,880 bytes."""

import json
import socket
from contextlib import ExitStack, closing, contextmanager

from edgehl.api.client import Client
from edgehl.api.errors import CallError
from edgehl.api.server import create_listener
from edgehl.config.settings import DvrSettings
from edgehl.daemon.rpc.dispatcher import start_server
from edgehl.records import DetectionResults, Highlight, Segment
from edgehl.storage.service import Storage
from tests.support.controls import StorageControls

PACKET = b"\x47" + bytes(187)
SEGMENT_BYTES = 10 * len(PACKET)


def make_highlight(
    number, start, end, score=0.5, state="final", cues=("excited_speech",), **fields
):
    return Highlight(number, start, (start + end) / 2, end, score, cues, state, **fields)


class Store:
    def __init__(self, directory, /, **dvr):
        self.directory, self.socket = directory, directory / "s"
        self.state_directory = directory / "state"
        self.settings = DvrSettings(**{"min_free": 0} | dvr)
        self.start()

    def start(self):
        self.storage = Storage(self.state_directory, self.settings)
        self.controls = StorageControls(self.storage)
        self._server = start_server(create_listener(self.socket), self.storage, self.controls)
        self._clients = ExitStack()
        self.client = self._clients.enter_context(Client(self.socket))
        self.call = self.client.call

    def close(self):
        self._clients.close()
        self._server.close()
        self.storage.close()

    def restart_service(self):
        self.close()
        self.start()

    def open_recording(self, **fields):
        return self._start_writer(self.storage.open_recording("tuner", "generic", **fields))

    def resume_recording(self, recording_id, gap_s, **fields):
        return self._start_writer(self.storage.resume_recording(recording_id, gap_s, **fields))

    def _start_writer(self, writer):
        writer.update_info()
        self.writer, self.recording, self.position = writer, writer.id, 0.0
        return self.recording

    def write_segments(self, seconds, packets=10, discontinuity=False):
        for _ in range(seconds // 2):
            start, self.position = self.position, self.position + 2
            segment = Segment(start, self.position, round(start * 90_000), discontinuity)
            self.writer.write_segment(segment, [PACKET * packets])

    def write_results(self, *highlights, excitement=(), events=()):
        self.writer.write_results(DetectionResults(tuple(excitement), tuple(events), highlights))

    def close_recording(self):
        self.writer.close()

    def format_id(self, number):
        return f"{self.storage.reader.store_name}-{self.recording}-{number}"

    def list_bookmarks(self, **params):
        return list(self.client.pages("bookmarks.list", "bookmarks", **params))

    def list_starts(self, **params):
        return [bookmark["start"] for bookmark in self.list_bookmarks(**params)]

    def list_playable_starts(self, **params):
        return [item["start"] for item in self.list_bookmarks(**params) if item["playable"]]

    def get_status(self):
        self.storage.request_maintenance(force=True)
        return self.storage.reader.get_status()._asdict()

    def list_files(self):
        return sorted((self.settings.directory or self.state_directory / "dvr").glob("*/*/*.ts"))

    def subscribe_events(self, **params):
        client = self._clients.enter_context(Client(self.socket))
        client.cursor = client.call("events.subscribe", **params)["cursor"]
        return client

    def drain_events(self, client):
        """Return the events sent to `client` before a marker event that is published now."""
        client.call("recordings.list")  # events revealed by a new `until` precede its response
        self.storage.publish_event("input.changed", {"state": "marker"})
        events = []
        for method, params in client.notifications(30):
            if params.get("state") == "marker":
                break
            events.append((method, params))
        return events

    def connect_raw(self):
        return self._clients.enter_context(closing(RawConnection(self.socket)))


@contextmanager
def open_store(directory, /, **dvr):
    """Yield a Store with its first recording open."""
    with closing(Store(directory, **dvr)) as store:
        store.open_recording()
        yield store


def expect_error(call, *method, **params):
    """Return the data and message of the CallError that the call must raise."""
    try:
        result = call(*method, **params)
    except CallError as error:
        return error.data | {"message": str(error)}
    raise AssertionError(f"expected a CallError, got {result}")


class RawConnection:
    """A connection that bypasses the client library."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(path))
        self.lines = self.socket.makefile("rb")

    def read_message(self):
        return json.loads(self.lines.readline())

    def send_request(self, line):
        self.socket.sendall(line + b"\n")
        return self.read_message()

    def close(self):
        self.lines.close()
        self.socket.close()
