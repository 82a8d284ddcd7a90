"""Decoding only the top of H.264 and MPEG-2 pictures, through rewritten headers."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgehl.ingest.libav_gop_reader import LibavGopReader
from edgehl.media.decoder_process import DecoderProcess
from edgehl.media.h264 import crop_extradata, crop_packet
from edgehl.media.mpeg2 import SliceCropper
from edgehl.media.nal import START_CODE
from tests.support.streams import run_ffmpeg

WIDTH, HEIGHT, BAND_HEIGHT = 160, 360, 96
ENCODINGS = {
    "progressive.ts": "-bf 3",
    "length-prefixed.mp4": "-bf 3",
    "mbaff-slices.ts": "-flags +ildct+ilme -slices 4",
    "cavlc.mkv": "-profile:v baseline",
    "scaling-lists-422.ts": "-pix_fmt yuv422p -x264-params cqm4=" + ",".join(["20"] * 16),
    "cropped-top.ts": "-vf pad=iw:ih+4:0:4 -x264-params crop-rect=0,4,0,0",
    "mpeg2-progressive.ts": "-c:v mpeg2video -bf 2",
    "mpeg2-interlaced.mkv": "-c:v mpeg2video -flags +ildct+ilme",
}


@pytest.fixture
def decoder():
    decoder = DecoderProcess(None, 100_000, lambda _: None)
    yield decoder
    decoder.stop_child()


@pytest.fixture
def read_gop(tmp_path):
    def read_first_gop(name):
        source = f"-f lavfi -i testsrc2=s={WIDTH}x{HEIGHT}:d=0.4"
        run_ffmpeg(f"{source} -c:v libx264 {ENCODINGS[name]} {tmp_path / name}")
        return next(LibavGopReader(tmp_path / name, 0.0).iter_gops(0, 10))

    return read_first_gop


def decode_band(decoder, gop):
    return dict(decoder.decode_gop(gop, (WIDTH, BAND_HEIGHT), top_fraction=BAND_HEIGHT / HEIGHT))


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_band_equals_the_top_of_the_full_frames(decoder, read_gop, name):
    gop = read_gop(name)
    bands, frames = decode_band(decoder, gop), dict(decoder.decode_gop(gop, (WIDTH, HEIGHT)))
    assert list(bands) == list(frames) and len(bands) == 10
    errors = [np.abs(bands[key] - frames[key][:BAND_HEIGHT].astype(int)).mean() for key in bands]
    assert errors[0] < 0.1 and max(errors) < 3
    assert decoder.error_count == 0


@pytest.mark.parametrize("codec", ["mpeg2video", "mpeg1video"])
def test_an_mpeg_band_has_the_requested_rows_although_more_are_decoded(decoder, tmp_path, codec):
    """MPEG-1 cannot be cropped, and a PMT may declare it as MPEG-2."""
    row_count = 72
    run_ffmpeg(f"-f lavfi -i testsrc2=s={WIDTH}x{HEIGHT}:d=0.2 -c:v {codec} {tmp_path}/a.ts")
    gop = replace(next(LibavGopReader(tmp_path / "a.ts", 0.0).iter_gops(0, 10)), codec="mpeg2video")
    _, band = next(decoder.decode_gop(gop, (WIDTH, row_count), top_fraction=row_count / HEIGHT))
    _, frame = next(decoder.decode_gop(gop, (WIDTH, HEIGHT)))
    assert np.abs(band - frame[:row_count].astype(int)).mean() < 0.1
    assert decoder.error_count == 0


@pytest.mark.parametrize(("picture_structure", "slice_count"), [(3, 10), (1, 5), (2, 5)])
def test_an_mpeg2_field_keeps_half_as_many_slices(picture_structure, slice_count):
    def join_units(sizes, count):
        headers = b"\xb3" + sizes, b"\xb5\x14\x82\1", b"\0\1\x08"
        extension = bytes([0xB5, 0x8F, 0xFF, 0xF0 | picture_structure])
        slices = [bytes([row + 1, 255]) for row in range(count)]
        return START_CODE.join([b"", *headers, extension, *slices])

    cropped = SliceCropper(0.27).crop_packet(join_units(b"\x2d\x02\x40", 18))  # 720x576
    assert cropped == join_units(b"\x2d\x00\xa0", slice_count)


def test_a_truncated_sps_is_counted_as_an_error(decoder, read_gop):
    gop = read_gop("progressive.ts")
    corrupt = replace(gop.pictures[0], read=lambda: START_CODE + b"\x67\x64")
    assert decode_band(decoder, replace(gop, pictures=[corrupt])) == {}
    assert decoder.error_count == 1
    assert len(decode_band(decoder, gop)) == 10


@settings(derandomize=True, max_examples=200)
@given(st.binary(max_size=40))
def test_corrupt_parameter_sets_raise_only_value_errors(data):
    for crop in (
        lambda: crop_packet(START_CODE + b"\x67" + data, b"", 0.25),
        lambda: crop_extradata(b"\1" + data, 0.25),
        lambda: SliceCropper(0.25).crop_packet(
            START_CODE + b"\xb3" + data.replace(b"a", START_CODE)
        ),
    ):
        with suppress(ValueError):
            assert crop()[:3] in (b"", START_CODE)
