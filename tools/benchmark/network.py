"""Measures the daemon's memory over source switches, and its CPU time on HTTP and HLS.

    python -m tools.benchmark.network switches EDGEHL...
    python -m tools.benchmark.network formats STREAM.ts EDGEHL...
    python -m tools.benchmark.network playlists STREAM.ts EDGEHL...

Each EDGEHL is an executable, so that two versions can be compared in one run. STREAM.ts has H.264
video and AC-3 audio.
"""

import argparse
import http.server
import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.benchmark.processes import (
    build_daemon_command,
    measure_command,
    read_scheduler_stats,
    running_daemon,
)

SWITCH_COUNT = 800
SWITCH_INTERVAL_S = 0.01
WINDOW_SIZES = (5, 3600, 36_000)  # in segments: 10 s, 2 hours and 20 hours
SEGMENT_S, WARM_UP_S, LIVE_S = 2, 10, 40
HLS_OPTIONS = {
    "ts": "",
    "aes": "-hls_enc 1 -hls_enc_key 0123456789abcdef",
    "fmp4": "-hls_segment_type fmp4",
    "renditions": "-hls_segment_type fmp4 -master_pl_name master.m3u8",
}


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # the daemon is killed after its measurement
            super().handle()


class LiveHandler(QuietHandler):
    """Serves /N.m3u8: a sliding window of N segments, which ends at the current time."""

    start_time = 0.0

    def do_GET(self) -> None:
        if not self.path.endswith(".m3u8"):
            super().do_GET()
            return
        end = 5 + int((time.monotonic() - self.start_time) / SEGMENT_S)
        indices = range(end - int(Path(self.path).stem), end)
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{SEGMENT_S}"]
        lines.append(f"#EXT-X-MEDIA-SEQUENCE:{WINDOW_SIZES[-1] + indices.start}")
        for index in indices:
            date = time.strftime("%FT%TZ", time.gmtime(1.8e9 + index * SEGMENT_S))
            lines += (f"#EXT-X-PROGRAM-DATE-TIME:{date}", f"#EXTINF:{SEGMENT_S}.000,")
            lines.append(f"live{index}.ts?token={index & 0xFFFFFF:040x}")
        body = "\n".join(lines).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def describe_process(pid: int) -> str:
    rss_mb = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6
    thread_count, fd_count = (len([*Path(f"/proc/{pid}/{d}").iterdir()]) for d in ("task", "fd"))
    return f"{rss_mb:.1f} MB, {thread_count} threads, {fd_count} descriptors"


def measure_switches(edgehl: Path, scratch: Path) -> None:
    """Switch between two channels of a server that is tuning: it never sends a response."""
    with socket.create_server(("127.0.0.1", 0), backlog=2 * SWITCH_COUNT) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        sources = {name: {"url": f"{url}/{name}"} for name in "ab"}
        (config := scratch / "edgehl.yaml").write_text(json.dumps({"sources": sources}))
        with running_daemon(edgehl, scratch, "--config", config) as (process, client):
            client.call("sources.select", name="b")
            time.sleep(2)
            before = describe_process(process.pid)
            for index in range(SWITCH_COUNT):
                client.call("sources.select", name="ab"[index % 2])
                time.sleep(SWITCH_INTERVAL_S)
            print(f"{edgehl}: {before} -> {describe_process(process.pid)}", flush=True)


def measure_formats(stream: Path, executables: list[Path], scratch: Path) -> None:
    """Record and analyse each format with video off. The peer is ffmpeg, copying to MPEG-TS."""
    (scratch / "stream.ts").symlink_to(stream)
    paths = {"http": "stream.ts"}
    for name, options in HLS_OPTIONS.items():
        (scratch / name).mkdir()
        arguments = f"-c copy -hls_time 6 -hls_playlist_type vod {options}".split()
        if name == "renditions":
            arguments += ["-b:v", "8M", "-var_stream_map", "v:0,agroup:a a:0,agroup:a"]
        output = "%v.m3u8" if name == "renditions" else "master.m3u8"
        command = ["ffmpeg", "-v", "error", "-i", stream, *arguments, output]
        subprocess.run(command, cwd=scratch / name, check=True)
        paths[name] = f"{name}/master.m3u8"
    (config := scratch / "edgehl.yaml").write_text('video: {mode: "off"}')
    handler = partial(QuietHandler, directory=scratch)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, path in paths.items():
            url = f"http://127.0.0.1:{server.server_port}/{path}"
            peer = ["ffmpeg", "-i", url, "-c", "copy", "a.ts", "-vn", "-f", "null", "-"]
            peer_cpu_s = measure_command(peer, scratch).cpu_s
            for edgehl in executables:
                options = ("--config", config, "--until-eof", "--input", url)
                usage = measure_command(build_daemon_command(edgehl, *options), scratch)
                ratio = f"{usage.cpu_s / peer_cpu_s:.2f} x ffmpeg"
                print(f"{name:10} {edgehl}: {usage.cpu_s:.2f} s, {ratio}, {usage.peak_mb:.0f} MB")
        server.shutdown()


def measure_playlists(stream: Path, executables: list[Path], scratch: Path) -> None:
    """Record live playlists of each of `WINDOW_SIZES` concurrently, with video off."""
    options = f"-t {WARM_UP_S + LIVE_S + 60} -c copy -hls_time {SEGMENT_S} live.m3u8".split()
    subprocess.run(["ffmpeg", "-v", "error", "-i", stream, *options], cwd=scratch, check=True)
    LiveHandler.start_time, handler = time.monotonic(), partial(LiveHandler, directory=scratch)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, ExitStack() as stack:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        daemons = {}
        for edgehl in executables:
            for size in WINDOW_SIZES:
                url = f"http://127.0.0.1:{server.server_port}/{size}.m3u8"
                daemon = running_daemon(edgehl, scratch, "--input", url, "--video", "off")
                daemons[edgehl, size] = stack.enter_context(daemon)
        time.sleep(WARM_UP_S)
        initial_s = {key: read_scheduler_stats(process)[0] for key, (process, _) in daemons.items()}
        time.sleep(LIVE_S)
        for (edgehl, size), (process, client) in daemons.items():
            cpu_ms = (read_scheduler_stats(process)[0] - initial_s[edgehl, size]) / LIVE_S * 1000
            peak_kib = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            position = client.call("status.get")["input"]["position"]
            usage = f"{cpu_ms:.1f} ms/s, {int(peak_kib) * 1024 / 1e6:.0f} MB"
            print(f"{size:6} segments, {edgehl}: {usage}, {position:.0f} s recorded")
        server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure HTTP and HLS sources.")
    commands = parser.add_subparsers(dest="command", required=True)
    switches, formats, playlists = map(commands.add_parser, ("switches", "formats", "playlists"))
    for command in (formats, playlists):
        command.add_argument("stream", type=Path)
    for command in (switches, formats, playlists):
        command.add_argument("executables", nargs="+", type=Path, metavar="EDGEHL")
    args = parser.parse_args()
    executables = [path.absolute() for path in args.executables]
    with TemporaryDirectory() as directory:
        if args.command == "formats":
            measure_formats(args.stream.absolute(), executables, Path(directory))
        elif args.command == "playlists":
            measure_playlists(args.stream.absolute(), executables, Path(directory))
        else:
            for edgehl in executables:
                measure_switches(edgehl, Path(directory))


if __name__ == "__main__":
    main()
