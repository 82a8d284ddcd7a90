import random

import pytest

from edgehl.ingest.ts import dvb_text, tables
from edgehl.ingest.ts.sections import Section, SectionReader, compute_crc
from tests.support import streams
from tests.support.si_tables import build_descriptor, build_pmt
from tools.trials.fuzz import run_round


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"T\xc2el\xc2e \xc8Osterreich \xfb\xa3\xe9", "Télé Österreich ß£Ø"),
        (b"\x01\xc1\xdf\xde\xe0\xe2", "Спорт"),
        (b"\x10\x00\x02\xa3\xf3d\xbc", "Łódź"),
        (b"\x15caf\xc3\xa9", "café"),
        (b"\x11\x00A\x26\xbd", "A⚽"),
        (b"\x86Big\x87 match\x8aLive\x1b[2J\r\n", "Big match Live[2J"),
        (b"\x1f\x01compressed", None),
        (b"", None),
    ],
)
def test_dvb_text_is_decoded(data, expected):
    assert dvb_text.decode_text(data) == expected


def test_crc_matches_standard_check_value():
    assert compute_crc(b"123456789").hex() == "0376e6e7"


def test_sections_of_any_length_round_trip():
    rng, reader = random.Random(1), SectionReader(b"\x42")
    for size in (0, 170, 171, 172, 355, 1000):
        section = Section(0x42, size, 0, rng.randbytes(size))
        packets = streams.split_packets(section.to_packets(0x11, 0, 0))
        assert [parsed for packet in packets for parsed in reader.parse_packet(packet)] == [section]


def test_corrupt_section_is_ignored():
    packet = bytearray(Section(0x42, 1, 0, b"abc").to_packets(0x11, 0, 0))
    packet[14] ^= 1
    assert SectionReader(b"\x42").parse_packet(bytes(packet)) == []


@pytest.mark.parametrize(
    ("stream_type", "tag", "data", "expected"),
    [
        (0x81, 0x81, b"\x08\x38\x05\xff\x0f\x01\xbfspa", ("ac3", "spa", False)),
        (0x81, 0x81, b"\x08\x38\x45\xff\x0f\x05ab\xbfeng", ("ac3", "eng", True)),
        (0x81, 0x81, b"\x08\x38\x05", ("ac3", None, False)),
        (0x87, 0xCC, b"\xe0\xd2\xb0\xf8fra", ("eac3", "fra", True)),
        (0x06, 0x6A, b"\x80\x52", ("ac3", None, True)),
        (0x06, 0x7A, b"\x80\xd2", ("eac3", None, True)),
        (0x06, 0x7A, b"\x80\xc2", ("eac3", None, False)),
        (0x06, 0x6A, b"\x40\x52", ("ac3", None, False)),
        (0x03, 0x81, b"\x08\x38\x45", ("mp2", None, False)),
        (0x80, 0x06, b"\x02", ("mpeg2video", None, False)),
    ],
)
def test_pmt_entry_gives_codec_language_and_role(stream_type, tag, data, expected):
    table = build_pmt([(stream_type, 0x100, build_descriptor(tag, data))])
    (track,) = tables.parse_pmt(*table).tracks
    assert (track.codec, track.language, track.secondary) == expected


@pytest.mark.parametrize("name", ["described", "multi", "layout", "opengop", "nopsi"])
def test_corrupt_input_yields_ordered_events(stream, name):
    data = stream(name).read_bytes()[:250_000]
    assert sum(run_round(data, seed) for seed in range(25)) > 0
