"""Transport streams with the faults of real broadcasts."""

import itertools
import random

import numpy as np
import pytest
from pytest import approx

from edgehl.ingest.demuxer import InputDemuxer
from edgehl.ingest.events import AudioBlock, DemuxOptions
from edgehl.ingest.sources.events import Overflow
from edgehl.ingest.ts import pes, tables
from edgehl.ingest.ts.keyframes import starts_keyframe
from edgehl.ingest.ts.packets import get_payload, join_payloads
from edgehl.ingest.ts.sections import Section
from tests.support import streams
from tests.support.ingest_runner import IngestResult, run_ingest
from tools.decode_check import get_decoding_errors

DURATIONS_S = {
    **dict.fromkeys(["base", "wrap", "late", "layout", "opengop", "radio", "nopsi"], 10),
    **dict.fromkeys(["m2ts", "parity"], 10),
    **dict.fromkeys(["pids", "spliced", "codec", "size"], 20),
    "jump": 30,
    "rate": 15,
    "described": 5,
    "multi": 5,
}


@pytest.mark.parametrize(("name", "duration_s"), DURATIONS_S.items())
def test_beep_positions_are_correct(stream, name, duration_s):
    result = run_ingest(stream(name))
    assert result.durations == approx([duration_s], abs=0.1)
    assert result.beep_positions == approx(list(range(duration_s)), abs=0.08)


@pytest.mark.parametrize("name", DURATIONS_S)
def test_segments_cover_the_timeline(stream, name):
    result = run_ingest(stream(name))
    segments = [event.segment for event in result.segment_events]
    assert (segments[0].start, segments[-1].end) == (0, result.durations[0])
    assert all(a.end == b.start for a, b in itertools.pairwise(segments))


@pytest.mark.parametrize("name", ["base", "nopsi", "pids", "radio", "described", "m2ts"])
def test_each_segment_decodes_independently(stream, name):
    assert {get_decoding_errors(data) for data in run_ingest(stream(name)).segment_data} == {""}


def test_segments_contain_original_packets_of_every_track(stream):
    input_packets = streams.split_packets(stream("described").read_bytes())
    output_packets = streams.split_packets(b"".join(run_ingest(stream("described")).segment_data))
    for pid in range(0x100, 0x104):
        assert [p for p in output_packets if streams.get_pid(p) == pid] == [
            p for p in input_packets if streams.get_pid(p) == pid
        ]


def test_start_pts_matches_first_keyframe(stream):
    for event in run_ingest(stream("jump")).segment_events:
        packets = streams.split_packets(b"".join(event.parts))
        first = next(p for p in packets if streams.get_pid(p) == streams.VIDEO_PID)
        assert starts_keyframe(first, "mpeg2video")
        assert pes.parse_timestamps(get_payload(first))[0] == approx(
            event.segment.start_pts, abs=4500
        )


def test_timestamp_jumps_are_marked_as_discontinuities(stream):
    result = run_ingest(stream("jump"))
    discontinuities = [
        event.segment.start for event in result.segment_events if event.segment.discontinuity
    ]
    assert discontinuities == approx([10, 20], abs=0.1)
    assert result.status.faults["timestamp_jumps"] == 2


@pytest.mark.parametrize(("name", "min_beep_count"), [("hole", 6), ("lossy", 7)])
def test_packet_loss_does_not_shift_later_positions(stream, name, min_beep_count):
    result = run_ingest(stream(name))
    assert result.durations == approx([10], abs=0.1)
    assert len(result.beep_positions) >= min_beep_count
    assert result.beep_positions == approx(np.round(result.beep_positions), abs=0.1)
    assert result.status.faults["packet_losses"] > 0


def test_overflow_is_counted_and_does_not_shift_positions():
    data = streams.build_plain_stream()
    result = IngestResult([data[: len(data) // 3], Overflow(), data[len(data) // 2 :]])
    assert result.status.faults["overflows"] == 1
    assert result.beep_positions[-3:] == approx([7, 8, 9], abs=0.05)


@pytest.mark.parametrize(
    ("language", "pid"), [(None, 0x102), ("en", 0x102), ("DEU", 0x103), ("fra", 0x102)]
)
def test_main_audio_is_preferred_to_audio_description(stream, language, pid):
    assert run_ingest(stream("described"), language=language).programme.audio.pid == pid


@pytest.mark.parametrize(("requested", "service"), [(None, "Sport"), (2, "News"), ("news", "News")])
def test_one_programme_is_selected_from_a_multiplex(stream, requested, service):
    result = run_ingest(stream("multi"), programme=requested)
    assert result.programme.service == service
    pids = set(map(streams.get_pid, streams.split_packets(b"".join(result.segment_data))))
    assert {p for p in pids if 0x100 <= p < 0x200} == {t.pid for t in result.programme.tracks}


def test_missing_programme_error_lists_available_programmes(stream):
    problem = run_ingest(stream("multi"), programme=9).status.problem
    assert problem == "there is no programme 9; the stream has 1 Sport, 2 News"


def test_clear_programme_is_preferred_to_scrambled(stream):
    assert (
        IngestResult([streams.scramble_stream(stream("multi").read_bytes())]).programme.service
        == "News"
    )


def test_scrambling_is_reported_and_recovered_from():
    clear, scrambled = streams.build_plain_stream(), streams.build_stream("scrambled")
    states = []
    source_events = [
        scrambled,
        clear,
        streams.scramble_stream(streams.build_plain_stream(streams.OFFSET_10_S)),
    ]
    source_events.append(streams.build_plain_stream("-output_ts_offset 20"))
    result = IngestResult(
        source_events, until=lambda result: states.append(result.status.scrambled)
    )
    assert states == [True, False, True, False]
    assert result.beep_positions == approx([*range(10), *range(20, 30)], abs=0.08)


def test_undecodable_audio_is_reported_and_recorded():
    body = b"\xe1\x00\xf0\x00" + b"\x02\xe1\x00\xf0\x00" + b"\x06\xe1\x01\xf0\x03\x7f\x01\x15"
    ac4 = Section(tables.PMT, 1, 0, body).to_packets(0x1000, 0, 0)
    packets = [
        ac4 if streams.get_pid(p) == 0x1000 else p
        for p in streams.split_packets(streams.build_plain_stream())
    ]
    result = IngestResult([b"".join(packets)])
    assert result.status.problem == "there is no decoder for the ac4 audio track"
    assert result.segment_events[-1].segment.end == approx(10, abs=0.1)


def test_channel_change_starts_a_new_recording(stream):
    result = run_ingest(stream("channels"))
    assert result.durations == approx([10, 10], abs=0.1)
    assert (result.programme.number, result.programme.service) == (7, "Other")


def test_channel_change_without_tables_starts_a_new_recording():
    remapped = streams.split_packets(streams.build_plain_stream("-mpegts_start_pid 0x300"))
    second = b"".join(packet for packet in remapped if streams.get_pid(packet) >> 8 == 3)
    assert IngestResult([streams.build_stream("nopsi"), second]).durations == approx(
        [10, 10], abs=0.1
    )


def test_truncated_file_matches_up_to_the_truncation():
    data = streams.build_plain_stream()
    expected, truncated = (
        IngestResult([data]).samples,
        IngestResult([data[: len(data) // 2 + 77]]).samples,
    )
    assert len(truncated) > 4 * 16_000
    assert np.array_equal(truncated[: 4 * 16_000], expected[: 4 * 16_000])


@pytest.mark.parametrize("name", ["jump", "lossy", "pids", "nopsi", "multi", "m2ts", "layout"])
def test_output_is_independent_of_read_size(stream, name):
    data, rng = stream(name).read_bytes(), random.Random(name)
    offsets = sorted(rng.sample(range(len(data)), 300))
    expected = IngestResult([data], audio_block_s=4)
    actual = IngestResult(data[a:b] for a, b in itertools.pairwise([0, *offsets, len(data)]))
    assert np.array_equal(expected.samples, actual.samples)
    assert [r.segment for r in expected.segment_events] == [
        r.segment for r in actual.segment_events
    ]


def test_join_payloads_matches_per_packet_payloads():
    rng = np.random.default_rng(3)
    for _ in range(50):
        rows = rng.integers(0, 256, (rng.integers(1, 40), 188), np.uint8)
        rows[:, 3] |= 0x10
        splits = np.flatnonzero(rng.random(len(rows)) < 0.2).tolist()
        runs = [
            b"".join(get_payload(row.tobytes()) for row in run) for run in np.split(rows, splits)
        ]
        assert join_payloads(rows, splits) == runs


def test_audio_without_timestamps_is_not_buffered_indefinitely():
    data = bytearray(streams.encode_ts(f"{streams.format_hum_input(40)} -c:a mp2 -b:a 384k"))
    for offset in range(188 * 1000, len(data), 188):
        if (
            data[offset + 1] & 0x40
            and (header := data.find(b"\0\0\1\xc0", offset, offset + 188)) > 0
        ):
            data[header + 7] = 0
    demuxer = InputDemuxer(DemuxOptions())
    blocks = (bytes(data[offset : offset + 50_000]) for offset in range(0, len(data), 50_000))
    events = [event for block in blocks for event in demuxer.demux_input(block)]
    assert (
        sum(len(event.samples) for event in events if isinstance(event, AudioBlock)) > 25 * 16_000
    )
