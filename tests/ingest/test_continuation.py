"""Splices, reconnects, stalls and growing files."""

import itertools
import threading
import time

import av
import pytest
from pytest import approx

from edgehl.errors import InputError
from edgehl.ingest.demuxer import InputDemuxer
from edgehl.ingest.events import AudioBlock, DemuxOptions, Programme, RecordingEnded
from edgehl.ingest.sources import file, libav
from edgehl.ingest.sources.events import Loss, Outage, Splice
from tests.support import streams
from tests.support.ingest_runner import IngestResult, run_ingest

H264 = f"{streams.format_av_inputs(12)} -c:v libx264 -preset ultrafast -g 25 -c:a aac"


def encode_radio(options="-f mp3"):
    return streams.run_ffmpeg(f"{streams.format_beep_input(6)} {options} -")


def assert_one_recording(result, duration_s, discontinuities):
    assert result.durations == approx([duration_s], abs=0.2)
    assert result.status.position == result.durations[0]
    assert result.beep_positions == approx(list(range(duration_s)), abs=0.2)
    segments = [event.segment for event in result.segment_events]
    assert all(a.end <= b.start < a.end + 0.1 for a, b in itertools.pairwise(segments))
    assert [s.start for s in segments if s.discontinuity] == approx(discontinuities, abs=0.2)


def test_splice_continues_the_recording_whatever_the_ids():
    main = streams.build_plain_stream()
    advert = streams.build_plain_stream(
        "-mpegts_service_id 7 -mpegts_start_pid 0x300 -metadata service_name=Advert"
    )
    result = IngestResult([main, Splice(), advert, Splice(), Splice(), main], programme=1)
    assert_one_recording(result, 30, [10, 20])
    assert {(p.number, p.service) for p in result.filter_events(Programme)} == {(1, "Service01")}


def test_radio_reconnect_continues_the_recording_whatever_the_codec():
    events = itertools.chain(
        libav.read_stream(iter([encode_radio()]), None),
        [Outage("the stream ended")],
        libav.read_stream(iter([encode_radio("-f adts")]), None),
    )
    assert_one_recording(IngestResult(events), 12, [6])


def test_packets_after_finish_start_a_new_recording():
    demuxer, events = InputDemuxer(DemuxOptions()), []
    for index, event in enumerate(libav.read_stream(iter([encode_radio()]), None)):
        events += demuxer.demux_input(event) + (demuxer.end_input() if index == 100 else [])
    events += demuxer.end_input()
    durations = [event.duration for event in events if isinstance(event, RecordingEnded)]
    assert durations == approx([2.4, 3.6], abs=0.1)
    sample_count = sum(len(event.samples) for event in events if isinstance(event, AudioBlock))
    assert sample_count / 16_000 == approx(6, abs=0.1)


def test_outage_is_reported_while_libav_waits_for_data():
    data = encode_radio()
    outage = Outage("no data is being received", is_discontinuous=False)
    events = list(libav.read_stream(iter([data[:30_000], outage, data[30_000:]]), None))
    assert isinstance(events[events.index(outage) - 1], av.Packet)
    assert isinstance(events[-1], av.Packet)


def test_closing_a_stream_ends_its_thread():
    events = libav.read_stream(itertools.repeat(encode_radio()), None)
    next(events)
    (thread,) = (thread for thread in threading.enumerate() if thread.name == "libav")
    events.close()
    thread.join(5)
    assert not thread.is_alive()


def test_source_can_report_a_loss():
    result = IngestResult(
        [Loss("audio", "unused", "fra"), Loss("audio", "first", "spa"), Loss("audio", "second")],
        language="es",
    )
    assert result.status.losses == {"audio": "first"}


def test_mp4_with_a_trailing_index_is_refused_as_a_stream(tmp_path):
    streams.run_ffmpeg(f"{H264} {tmp_path}/a.mp4")
    with pytest.raises(InputError, match="index follows its media"):
        list(libav.read_stream(iter([(tmp_path / "a.mp4").read_bytes()]), None))


def test_headerless_pcm_is_refused():
    data = streams.run_ffmpeg("-f lavfi -i anullsrc=r=48000:cl=stereo -t 8 -f s16le -")
    with pytest.raises(InputError, match="not a supported audio or video format"):
        list(libav.read_stream(iter([data]), None))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", "-live 1 -cluster_time_limit 1000"),
        ("a.flv", ""),
        ("fragmented.mp4", "-movflags frag_keyframe+empty_moov"),
        ("index-last.mp4", ""),
    ],
)
def test_growing_file_is_read_to_its_end(tmp_path, monkeypatch, name, options):
    monkeypatch.setattr(file, "GROWTH_TIMEOUT_S", 1.5)
    monkeypatch.setattr(file, "BATCH_INTERVAL_S", 0.1)
    path = tmp_path / name
    streams.run_ffmpeg(f"{H264} {options} {path}")
    data = path.read_bytes()
    step = len(data) // 4 + 1

    def append_remainder():
        for offset in range(step, len(data), step):
            time.sleep(0.3)
            with path.open("ab") as output:
                output.write(data[offset : offset + step])

    path.write_bytes(data[:step])
    threading.Thread(target=append_remainder).start()
    result = run_ingest(path, live=True)
    assert result.beep_positions == approx(list(range(12)), abs=0.1)
