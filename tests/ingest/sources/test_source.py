"""UDP, pipes, growing files and tuners."""

import errno
import os
import random
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from pytest import approx

from edgehl.errors import InputError
from edgehl.ingest.sources import file
from edgehl.ingest.sources.recvmmsg import BATCH_SIZE, BatchReceiver
from edgehl.ingest.sources.udp import RtpDepacketizer
from tests.support import streams
from tests.support.ingest_runner import run_ingest
from tests.support.senders import find_free_port

TEN_BEEPS = approx(list(range(10)), abs=0.08)


def receive_from_ffmpeg(path, muxer, output_url, input_url, port):
    def send_stream():
        while f":{port:04X} " not in Path("/proc/net/udp").read_text():
            time.sleep(0.01)
        streams.run_ffmpeg(f"-readrate 10 -i {path} -c copy -f {muxer} {output_url}")

    threading.Thread(target=send_stream, daemon=True).start()
    result = run_ingest(
        input_url,
        live=True,
        until=lambda result: result.status.position > 9.3 or result.outages[1:],
    )
    assert result.beep_positions[:9] == approx(list(range(9)), abs=0.1)


@pytest.mark.parametrize(("scheme", "muxer"), [("udp", "mpegts"), ("rtp", "rtp_mpegts")])
def test_unicast(stream, scheme, muxer):
    port = find_free_port()
    url = f"{scheme}://127.0.0.1:{port}"
    receive_from_ffmpeg(stream("base"), muxer, url, url, port)


@pytest.mark.parametrize("source", ["", "127.0.0.1"])
def test_multicast(stream, source):
    """Runs in a separate network namespace, so that no datagram leaves the test."""
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces are not allowed here")
    address = "239.255.0.1:5004?localaddr=127.0.0.1"
    arguments = str(stream("base")), "mpegts", f"udp://{address}", f"udp://{source}@{address}", 5004
    script = f"from tests.ingest.sources.test_source import *; receive_from_ffmpeg(*{arguments!r})"
    shell = ["sh", "-c", 'ip link set lo up multicast on && exec "$@"', "sh"]
    run = subprocess.run(
        [*isolated, *shell, sys.executable, "-c", script], cwd=Path(__file__).parents[3]
    )
    assert run.returncode == 0


def test_batch_receiver_preserves_datagram_size_and_order():
    rng = random.Random(2)
    sent = [rng.randbytes(size) for size in (65_507, 0, 1, *rng.choices(range(200), k=BATCH_SIZE))]
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", 0))
        receiver = BatchReceiver(udp_socket)
        for datagram in sent:
            udp_socket.sendto(datagram, udp_socket.getsockname())
        assert [receiver.receive_datagrams() for _ in range(3)] == [
            sent[:BATCH_SIZE],
            sent[BATCH_SIZE:],
            [],
        ]


def test_rtp_is_reordered_and_deduplicated():
    rng, depacketizer = random.Random(1), RtpDepacketizer()
    sent = [n for n in range(65_400, 65_800) if n != 65_500]
    shuffled = sent[:1] + sorted(sent[1:] + sent[50:60], key=lambda n: n + rng.uniform(0, 6))
    header = b"\x91\x21%s" + bytes(8) + bytes(4) + b"\0\0\0\1" + bytes(4)  # with CSRC, extension
    packet = {n: b"\x47" + n.to_bytes(187) for n in sent}
    result = b"".join(
        depacketizer.extract_payload(header % (n & 0xFFFF).to_bytes(2) + packet[n])
        for n in shuffled
    )
    assert result == b"".join(packet.values())


@pytest.mark.parametrize("url", ["udp://127.0.0.1", "udp://127.0.0.1:port", "rtsp://127.0.0.1/a"])
def test_invalid_url_error_names_expected_format(url):
    with pytest.raises(InputError, match="expected"):
        run_ingest(url, live=True)


@pytest.mark.parametrize("muxer", ["mpegts", "matroska"])
def test_named_pipe(tmp_path, stream, muxer):
    os.mkfifo(pipe := tmp_path / "pipe")
    data = streams.run_ffmpeg(f"-i {stream('base')} -c copy -f {muxer} -")
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    assert run_ingest(pipe, live=True).beep_positions == TEN_BEEPS


def test_growing_file_is_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "GROWTH_TIMEOUT_S", 0.5)
    data, path = streams.build_plain_stream(), tmp_path / "growing.ts"
    path.write_bytes(data[:200_001])

    def append_remainder(result):
        if path.stat().st_size < len(data):
            threading.Timer(0.1, lambda: path.open("ab", buffering=0).write(data[200_001:])).start()

    assert run_ingest(path, live=True, until=append_remainder).beep_positions == TEN_BEEPS


def test_followed_file_may_be_created_late_and_replaced(tmp_path):
    path = tmp_path / "timeshift.ts"
    versions = [streams.build_plain_stream(), streams.build_plain_stream(streams.OFFSET_10_S, 5)]

    def replace_file(result):
        if versions and (len(versions) == 2 or result.status.position > 9):
            (tmp_path / "new").write_bytes(versions.pop(0))
            (tmp_path / "new").replace(path)
        return result.status.position > 14.5

    result = run_ingest(path, live=True, until_eof=False, follow=True, until=replace_file)
    assert result.outages[0] == "No such file or directory"
    assert result.beep_positions == approx(list(range(15)), abs=0.08)


def test_eoverflow_is_counted_and_reading_continues(tmp_path, monkeypatch):
    """Emulates the DVB driver with a pipe: one read fails with EOVERFLOW and loses its data."""
    os.mkfifo(pipe := tmp_path / "dvr0")
    data, real_read, reads = streams.build_plain_stream(), os.read, []

    def read(descriptor, size):
        if size != file.READ_BYTES:
            return real_read(descriptor, size)
        reads.append(real_read(descriptor, 50_000))
        if len(reads) == 4:
            raise OSError(errno.EOVERFLOW, "overflow")
        return reads[-1]

    monkeypatch.setattr(os, "read", read)
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    result = run_ingest(pipe, live=True)
    assert result.status.faults["overflows"] == 1
    assert result.beep_positions[-4:] == approx([6, 7, 8, 9], abs=0.05)


@pytest.mark.usefixtures("short_timeouts")
def test_named_pipe_may_be_created_late_and_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("edgehl.ingest.sources.source.PATH_POLL_INTERVAL_S", 0.01)
    pipe, data = tmp_path / "tuner", streams.build_plain_stream()

    def create_pipes(result):
        if len(result.outages) == 1 and not pipe.exists():
            os.mkfifo(pipe)
        elif len(result.outages) == 2 and not result.status.position:
            os.mkfifo(tmp_path / "new")
            (tmp_path / "new").replace(pipe)
            result.outages.append("replaced")
            threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()

    result = run_ingest(pipe, live=True, until_eof=False, until=create_pipes)
    assert result.outages[:2] == ["No such file or directory", "no data is being received"]
    assert result.beep_positions == TEN_BEEPS
