"""The real storage and RPC server seeded with test data, the gateway, and external players."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

from edgehl.api.server import create_listener
from edgehl.config.settings import DvrSettings, SourceSettings
from edgehl.daemon.rpc.dispatcher import start_server
from edgehl.pipeline.file_analysis import iter_segments
from edgehl.records import DetectionResults, Highlight
from edgehl.storage.service import Storage
from tests.support.controls import StorageControls

TOKEN = "a-token-for-the-tests"


def read_segments(path):
    """Return the (segment, parts) pairs that the daemon would write for the file at `path`."""
    segments = iter_segments(SourceSettings(str(path)))
    return [(segment, [b"".join(parts)]) for segment, parts in segments]


def make_highlight(number, start, end, score=0.8, state="final", **fields):
    cues = ("excited_speech", "crowd")
    return Highlight(number, start, (start + end) / 2, end, score, cues, state, **fields)


class SeededServer:
    """Replaces only the recording manager: the test decides what is written and when."""

    def __init__(self, directory, **dvr_settings):
        self.directory, self.socket_path = directory, directory / "s"
        self.settings = DvrSettings(min_free=0, **dvr_settings)
        self.start()

    def start(self):
        self.storage = Storage(self.directory / "state", self.settings)
        self.controls = StorageControls(self.storage)
        self.server = start_server(create_listener(self.socket_path), self.storage, self.controls)

    def close(self):
        self.server.close()
        self.storage.close()

    def start_recording(self, title="Cup final", service="Sport One", video="h264", audio="aac"):
        self.writer = self.storage.open_recording("/media/disk/final.ts", "generic")
        self.recording_id = self.writer.id
        tracks = [
            {"kind": kind, "codec": codec, "language": None, "main": True}
            for kind, codec in (("video", video), ("audio", audio))
        ]
        self.writer.update_info(service=service, title=title, tracks=tracks)
        return self.recording_id

    def write_segments(self, segments):
        for segment, parts in segments:
            self.writer.write_segment(segment, parts)

    def write_highlights(self, *highlights, excitement=()):
        self.writer.write_results(DetectionResults(tuple(excitement), (), highlights))

    def end_recording(self):
        self.writer.close()


@contextmanager
def run_gateway(directory, *options, launcher=("-m", "edgehl"), **popen_kwargs):
    """Run `edgehl web` for the socket in `directory`, logging to `web.log`. Yield its base URL."""
    (directory / "token").write_text(TOKEN)
    command = [sys.executable, *launcher, "web", "--socket", directory / "s", "--listen", "0"]
    with (directory / "web.log").open("w") as log_file:
        process = subprocess.Popen(
            [*command, "--token-file", directory / "token", *options],
            stdout=subprocess.PIPE,
            stderr=log_file,
            text=True,
            **popen_kwargs,
        )
        try:
            yield process.stdout.readline().strip().replace("<token>", TOKEN)
        finally:
            process.terminate()
            log_file.write(process.communicate()[0])
    assert process.returncode == 0


def http_get(url, **headers):
    """Return the response for any HTTP status, with its content in `body`."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(urllib.request.Request(url, headers=headers), timeout=30)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        response.body = response.read()
    return response


def run_ffprobe(*arguments):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_format", "-show_chapters"]
    return json.loads(subprocess.check_output([*command, "-show_streams", *arguments]))


def run_mpv(*arguments):
    """Play to the end without pacing, and return mpv's stdout and stderr."""
    command = ["mpv", "--no-config", "--load-scripts=no", "--osc=no", "--ytdl=no", "--untimed"]
    command += ["--vd-lavc-threads=1", "--quiet"]
    is_encoding = any(str(argument).startswith("--o=") for argument in arguments)
    if not is_encoding:  # mpv 0.40 refuses these together with --o
        command += ["--vo=null", "--ao=null", "--ao-null-untimed"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr
