from functools import partial

import av
import pytest

from edgehl.ingest.ts.gop_reader import SegmentGopReader
from tests.support.ingest_runner import run_ingest


@pytest.mark.parametrize("name", ["opengop", "m2ts", "wrap"])
def test_coded_pictures_match_libav_packets(stream, tmp_path, name):
    result = run_ingest(stream(name))
    for event, data in zip(result.segment_events, result.segment_data, strict=True):
        (tmp_path / str(event.segment.start)).write_bytes(data)

    index_only = run_ingest(stream(name), emit_segments=False)

    def locate_in_dvr(event):
        path = tmp_path / str(event.segment.start)
        return path, range(path.stat().st_size)

    def locate_in_input(event):
        return stream(name), event.input_range

    with av.open(str(stream(name))) as container:
        expected = [(p.is_keyframe, bytes(p)) for p in container.demux(video=0) if p.size]
    for run, locate in ((result, locate_in_dvr), (index_only, locate_in_input)):
        reader = SegmentGopReader(drop_cache=True)
        for event in run.segment_events:
            reader.add_segment(event, partial(locate, event))
        gops = list(reader.iter_gops(0, 10))
        assert [(i == 0, p.read()) for gop in gops for i, p in enumerate(gop.pictures)] == expected
        assert all(9 <= p.size - len(p.read()) <= 19 for gop in gops for p in gop.pictures)
        (gop,) = reader.iter_gops(7.3, 7.3)
        assert 6.3 < gop.pictures[0].position <= 7.3
