"""The decoder's child process: its frames, its failures and its imports."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from edgehl.media import decoder_process
from edgehl.media.decoder_process import MAX_FAILURES, DecoderProcess
from edgehl.records import CodedPicture, Gop

SIZE, LEVELS = (16, 10), (40, 100, 160, 220)


@pytest.fixture(scope="module")
def gop():
    encoder = av.CodecContext.create("mpeg2video", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 64, 48, "yuv420p", 25
    packets = []
    for index, level in enumerate(LEVELS):
        frame = av.VideoFrame.from_ndarray(
            np.full((48, 64, 3), (level, 60, 200), np.uint8), "bgr24"
        )
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    pictures = [CodedPicture(i / 25, p.size, bytes(p).__bytes__) for i, p in enumerate(packets)]
    return Gop("mpeg2video", None, pictures)


@pytest.fixture
def cpu_charges():
    return []


@pytest.fixture
def decoder(cpu_charges):
    decoder = DecoderProcess(None, 10_000, cpu_charges.append)
    yield decoder
    decoder.stop_child()


def count_frames(decoder, gop):
    return len(list(decoder.decode_gop(gop, SIZE)))


def add_signal(gop, decoder, signal_number):
    """Return `gop` with a second picture whose read sends `signal_number` to the child."""

    def read_picture():
        os.kill(decoder._connection.process.pid, signal_number)
        return gop.pictures[1].read()

    return replace(gop, pictures=[gop.pictures[0], replace(gop.pictures[1], read=read_picture)])


def test_frames_have_their_positions_and_colours(decoder, gop, cpu_charges):
    positions, images = zip(*decoder.decode_gop(gop, SIZE), strict=True)
    assert positions == pytest.approx([0, 0.04, 0.08, 0.12])
    for image, level in zip(images, LEVELS, strict=True):
        assert image == pytest.approx(np.full((10, 16, 3), (level, 60, 200)), abs=6)
    assert (decoder.frame_count, decoder.error_count) == (4, 0)
    assert sum(cpu_charges) > 0


def test_the_jpeg_and_the_luma_show_the_last_frame(decoder, gop):
    next(decoder.decode_gop(gop, SIZE))
    (frame,) = av.CodecContext.create("mjpeg", "r").decode(av.Packet(decoder.encode_jpeg(24)))
    assert frame.to_ndarray(format="bgr24") == pytest.approx(
        np.full((24, 32, 3), (40, 60, 200)), abs=6
    )
    assert decoder.scale_luma(SIZE) == pytest.approx(np.full((10, 16), 100), abs=6)


@pytest.mark.parametrize("signal_number", [signal.SIGSEGV, signal.SIGSTOP])
def test_a_crash_or_a_hang_loses_one_gop(decoder, gop, signal_number, caplog):
    count_frames(decoder, gop)
    decoder._connection.set_timeout(decoder_process.TIMEOUT_S / 12)
    assert count_frames(decoder, add_signal(gop, decoder, signal_number)) < 2
    assert decoder.error_count == 1 and "decoder process failed" in caplog.text
    assert count_frames(decoder, gop) == len(LEVELS)


def test_repeated_crashes_suspend_decoding_until_the_context_is_released(decoder, gop):
    for _ in range(MAX_FAILURES):
        count_frames(decoder, add_signal(gop, decoder, signal.SIGKILL))
    assert count_frames(decoder, gop) == 0
    decoder.release_context()
    assert count_frames(decoder, gop) == len(LEVELS)


def test_a_child_that_cannot_start_is_an_error(decoder, gop, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert (count_frames(decoder, gop), decoder.error_count) == (0, 1)
    assert "cannot start" in caplog.text


def test_the_child_exits_when_its_socket_closes(decoder, gop):
    count_frames(decoder, gop)
    decoder._connection._reader.close()
    decoder._connection._socket.close()
    assert decoder._connection.process.wait(30) == 0


def test_the_server_imports_no_costly_module():
    code = "import sys, av; base = {*sys.modules}; import edgehl.media.decoder_server;"
    code += "print(*{*sys.modules} - base, *{*sys.modules} & {'numpy'})"
    paths = [*sys.path, str(Path(decoder_process.__file__).parents[2])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    modules = subprocess.check_output([sys.executable, "-Sc", code], env=environment, text=True)
    assert "edgehl.media.video_decoder" in modules.split()
    assert {"numpy", "logging", "typing", "re", "dataclasses"}.isdisjoint(modules.split())
