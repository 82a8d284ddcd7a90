import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edgehl.api.client import Client
from tests.support.seeded_server import (
    http_get,
    make_highlight,
    read_segments,
    run_ffprobe,
    run_mpv,
)
from tests.support.timecode_media import FPS, H264, decode_timecode_media

short_window = pytest.mark.parametrize("server", [{"window": 30}], indirect=True, ids=["30s"])


def fetch_playlist(playlist_url):
    response = http_get(playlist_url)
    assert response.status == 200, response.body
    assert response.headers["Content-Type"] == "application/vnd.apple.mpegurl"
    return response.body.decode()


def resolve_media_url(base_url, endpoint):
    """Return the media playlist URL in the master playlist at `endpoint`."""
    return base_url + fetch_playlist(base_url + endpoint).splitlines()[-1]


def parse_tag(text, tag):
    return int(re.search(f"#EXT-X-{tag}:(\\d+)", text)[1])


def parse_sequences(text):
    return [int(n) for n in re.findall(r"/(\d+)\.ts", text)]


def list_bookmark_ids(server):
    with Client(server.socket_path) as client:
        return [bookmark["id"] for bookmark in client.call("bookmarks.list")["bookmarks"]]


@short_window
def test_sequence_counters_increase_as_discontinuities_are_evicted(server, url, segments):
    server.start_recording()
    counters = []
    for n, (segment, parts) in enumerate(segments[:14]):
        server.write_segments([(replace(segment, discontinuity=n in (2, 4)), parts)])
        text = fetch_playlist(f"{url}live.m3u8?recording=1")
        media_sequence = parse_tag(text, "MEDIA-SEQUENCE")
        discontinuity_sequence = parse_tag(text, "DISCONTINUITY-SEQUENCE")
        assert parse_sequences(text) == list(range(media_sequence, n + 1))
        assert discontinuity_sequence + text.count("#EXT-X-DISCONTINUITY\n") == (n >= 2) + (n >= 4)
        assert "ENDLIST" not in text and parse_tag(text, "TARGETDURATION") == 6
        counters.append((media_sequence, discontinuity_sequence))
    assert counters == sorted(counters) and counters[0] == (0, 0) and counters[-1][1] == 2


@short_window
def test_media_sequence_does_not_decrease_after_restart(server, url, segments):
    server.start_recording()
    server.write_segments(segments[:10])
    media_url = resolve_media_url(url, "live.m3u8")
    before = parse_tag(fetch_playlist(media_url), "MEDIA-SEQUENCE")
    server.close()
    assert http_get(media_url).status == 503
    server.start()
    server.start_recording()
    server.write_segments(segments[:1])

    assert parse_tag(fetch_playlist(media_url), "MEDIA-SEQUENCE") >= before > 0
    assert fetch_playlist(media_url).endswith("#EXT-X-ENDLIST\n")
    assert "segments/2/0.ts" in fetch_playlist(resolve_media_url(url, "live.m3u8"))


@short_window
def test_retained_highlight_plays_and_other_segments_expire(server, url, segments):
    server.start_recording()
    server.write_segments(segments[:4])
    server.write_highlights(make_highlight(1, 7, 17))
    server.write_segments(segments[4:])

    assert min(parse_sequences(fetch_playlist(f"{url}live.m3u8?recording=1"))) > 10
    probe_result = run_ffprobe(f"{url}bookmark.m3u8?id={list_bookmark_ids(server)[0]}")
    assert float(probe_result["format"]["duration"]) == pytest.approx(12, abs=0.1)
    for endpoint in ("span.m3u8?start=40", "segments/1/7.ts"):
        response = http_get(url + endpoint)
        assert response.status == 410
        assert json.loads(response.body)["oldest"] == pytest.approx(90, abs=6.1)


def test_mpv_plays_whole_reel(server, url, segments, tmp_path):
    server.start_recording()
    server.write_segments(segments)
    server.write_highlights(
        make_highlight(1, 7, 17, 0.9),
        make_highlight(2, 43, 53, 0.3),
        make_highlight(3, 91, 101, 0.8),
    )
    playlist_url = f"{url}reel.m3u8?length=25"
    assert fetch_playlist(playlist_url).count("#EXT-X-DISCONTINUITY\n") == 1
    assert float(run_ffprobe(playlist_url)["format"]["duration"]) <= 25

    output_path = tmp_path / "output.nut"
    run_mpv(playlist_url, f"--o={output_path}", "--ovc=rawvideo", "--oac=pcm_s16le")
    decoded = decode_timecode_media(output_path)
    assert np.ravel(decoded.get_contiguous_spans()) == pytest.approx([6, 18, 90, 102], abs=0.15)
    assert decoded.frame_times[-1] - decoded.frame_times[0] == pytest.approx(24, abs=0.15)
    assert np.median(np.abs(decoded.get_audio_offsets(decoded.beeps_by_timestamp)[-8:])) < 0.03


def test_vlc_gets_a_discontinuity_tag_only_where_the_recording_has_one(server, url, segments):
    server.start_recording()
    for index, (segment, parts) in enumerate(segments):
        server.write_segments([(replace(segment, discontinuity=index == 12), parts)])
    server.write_highlights(*(make_highlight(n, 42 * n - 35, 42 * n - 31) for n in (1, 2, 3)))
    standard = fetch_playlist(f"{url}reel.m3u8")
    response = http_get(f"{url}reel.m3u8", **{"User-Agent": "VLC/3.0.24 LibVLC/3.0.24"})
    assert standard.count("#EXT-X-DISCONTINUITY\n") == 2
    assert response.body.decode() == standard.replace("#EXT-X-DISCONTINUITY\n", "", 1)


def test_window_has_continuous_timestamps_across_discontinuity(
    server, url, timecode_file, tmp_path
):
    data = timecode_file("short.ts", 2, f"{H264} -c:a aac -aac_coder fast").read_bytes()
    (tmp_path / "twice.ts").write_bytes(2 * data)
    server.start_recording()
    server.write_segments(read_segments(tmp_path / "twice.ts"))
    server.end_recording()
    packets = run_ffprobe("-show_packets", "-select_streams", "v", f"{url}live.m3u8")["packets"]
    pts_deltas = np.diff(sorted(float(packet["pts_time"]) for packet in packets))
    assert len(pts_deltas) == 4 * FPS - 1 and pts_deltas.min() > 0 and pts_deltas.max() < 0.2
    assert "Exiting... (End of file)" in run_mpv(f"{url}live.m3u8")


def test_playlists_stop_at_until(server, url, segments):
    server.start_recording()
    server.write_segments(segments)
    server.write_highlights(make_highlight(1, 7, 17), make_highlight(2, 91, 101))
    fetch_playlist(f"{url}live.m3u8?recording=1")
    for endpoint in (
        "live.m3u8?recording=1",
        "span.m3u8?recording=1&start=9",
        "reel.m3u8?length=99",
    ):
        text = fetch_playlist(f"{url}{endpoint}&until=40")
        assert max(parse_sequences(text)) <= 6 and text.endswith("#EXT-X-ENDLIST\n")
    assert http_get(f"{url}bookmark.m3u8?id={list_bookmark_ids(server)[1]}&until=40").status == 404


def test_incomplete_bookmark_playlist_grows_to_its_end(server, url, segments):
    server.start_recording()
    server.write_segments(segments[:2])
    server.write_highlights(make_highlight(1, 7, 20, state="provisional"))
    media_url = resolve_media_url(url, f"bookmark.m3u8?id={list_bookmark_ids(server)[0]}")
    text = fetch_playlist(media_url)
    assert parse_sequences(text) == [1] and "ENDLIST" not in text
    server.write_segments(segments[2:6])
    text = fetch_playlist(media_url)
    assert parse_sequences(text) == [1, 2, 3] and "ENDLIST" in text


def test_segments_and_thumbnails_are_served_unchanged(server, url, segments):
    jpeg, (_, (data,)) = b"\xff\xd8\xff/", segments[1]
    server.start_recording()
    server.write_segments(segments[:3])
    server.write_highlights(make_highlight(1, 7, 17, thumbnail=jpeg))
    assert http_get(f"{url}segments/1/1.ts").body == data
    assert http_get(f"{url}segments/1/1.ts", Range="bytes=188-375").body == data[188:376]
    assert http_get(f"{url}thumbnail.jpg?id={list_bookmark_ids(server)[0]}").body == jpeg


@pytest.mark.parametrize(
    ("endpoint", "status", "cause"),
    [
        ("live.m3u8", 404, "has no segments"),
        ("live.m3u8?recording=7", 404, "recording"),
        ("reel.m3u8?length=300", 404, "no highlight"),
        ("reel.m3u8?length=soon", 400, "length"),
        ("reel.m3u8?length=nan", 400, "length=nan"),
        ("reel.m3u8?length=9&method=x", 400, "method=x"),
        ("span.m3u8?start=-1", 400, "start"),
        ("thumbnail.jpg?id=nothing", 404, "no such bookmark"),
    ],
)
def test_error_response_names_cause(server, url, endpoint, status, cause):
    server.start_recording()
    response = http_get(url + endpoint)
    assert response.status == status
    assert cause in json.loads(response.body)["message"]


@pytest.mark.parametrize("player", ["ffmpeg", "mpv"])
@pytest.mark.parametrize("endpoint", ["span.m3u8?start=20", "span.m3u8?recording=1&start=20", None])
def test_a_growing_playlist_starts_where_it_was_asked_to(
    server, url, segments, tmp_path, player, endpoint
):
    server.start_recording()
    server.write_segments(segments[:10])
    server.write_highlights(make_highlight(1, 20, 70, state="provisional"))
    url += endpoint or f"bookmark.m3u8?id={list_bookmark_ids(server)[0]}"
    path = tmp_path / "output.nut"
    if player == "mpv":
        run_mpv(url, "--frames=25", f"--o={path}", "--ovc=rawvideo", "--oac=pcm_s16le")
    else:
        options = "-t", "1", "-c:v", "rawvideo", "-c:a", "pcm_s16le"
        subprocess.run(["ffmpeg", "-v", "error", "-i", url, *options, path], check=True)
    assert decode_timecode_media(path).frame_numbers[0] == 18 * FPS  # the start of its segment


def test_libav_gets_the_whole_span_on_its_first_reload(server, url, segments):
    server.start_recording()
    server.write_segments(segments[:10])
    master = http_get(f"{url}span.m3u8?start=20", **{"Icy-MetaData": "1"}).body.decode()
    media_url = url + master.splitlines()[-1]
    assert parse_sequences(fetch_playlist(media_url)) == [3, 4, 5]
    assert parse_sequences(fetch_playlist(media_url)) == list(range(3, 10))


def test_reel_takes_times_as_the_command_line_does_and_has_a_default(server, url, segments):
    server.start_recording()
    server.write_segments(segments)
    server.write_highlights(make_highlight(1, 7, 17), make_highlight(2, 91, 101))
    for query in ("", "?length=5m"):
        assert parse_sequences(fetch_playlist(f"{url}reel.m3u8{query}")) == [1, 2, 15, 16]
    assert parse_sequences(fetch_playlist(f"{url}reel.m3u8?start=1:00")) == [15, 16]
