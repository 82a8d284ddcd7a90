"""HLS playlists (RFC 8216) of DVR segments, rendered from `playback.*` and `reels.get` results."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgehl.media.mpegts import CLOCK_HZ

Json = Mapping[str, Any]

# The target duration must not change between reloads, so it covers the longest segment of a
# broadcast. Only a source with an unusually long keyframe interval raises it.
MIN_TARGET_DURATION_S = 6
PTS_OFFSET_S = 10  # the first audio frames may precede position 0, and their PTS must not wrap


def render_window_playlist(window: Json) -> str:
    """Render the rolling buffer. Sequence numbers are the recording's, so they never decrease."""
    (clip,) = window["clips"]
    segments = clip["segments"]
    tags = [
        f"#EXT-X-MEDIA-SEQUENCE:{segments[0]['sequence']}",
        f"#EXT-X-DISCONTINUITY-SEQUENCE:{segments[0]['discontinuities']}",
    ]
    return _render_playlist(window["recording"], tags, segments, clip["complete"], close_gaps=False)


def render_span_playlist(span: Json) -> str:
    """Render an event playlist, which grows until the end of `span` has been recorded."""
    segments = _list_unique_segments(span)
    tags = ["#EXT-X-PLAYLIST-TYPE:EVENT"]
    if segments:
        offset_s = max(span["clips"][0]["start"] - segments[0]["start"], 0)
        tags.append(f"#EXT-X-START:TIME-OFFSET={offset_s:.3f}")
    is_complete = all(clip["complete"] for clip in span["clips"])
    return _render_playlist(span["recording"], tags, segments, is_complete)


def render_clips_playlist(playback: Json, tag_gaps: bool = True) -> str:
    """Without `tag_gaps`, only the recording's own discontinuities are tagged."""
    tags, segments = ["#EXT-X-PLAYLIST-TYPE:VOD"], _list_unique_segments(playback)
    return _render_playlist(playback["recording"], tags, segments, tag_gaps=tag_gaps)


def render_master_playlist(playback: Json, uri: str) -> str:
    """Refer to `uri`, a media playlist that identifies the same recording on every reload."""
    segments = _list_unique_segments(playback)
    bit_rates = (8 * item["size"] / max(item["end"] - item["start"], 1) for item in segments)
    return f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH={round(max(bit_rates, default=1))}\n{uri}\n"


def _list_unique_segments(playback: Json) -> list[Json]:
    """Adjacent clips may share a segment, which is listed once."""
    segments = (segment for clip in playback["clips"] for segment in clip["segments"])
    return list({segment["sequence"]: segment for segment in segments}.values())


def _render_playlist(
    recording_id: int,
    tags: list[str],
    segments: Sequence[Json],
    is_complete: bool = True,
    close_gaps: bool = True,
    tag_gaps: bool = True,
) -> str:
    """Each URI's `pts` is its segment's position, less the preceding gaps if `close_gaps`."""
    max_duration_s = max((segment["end"] - segment["start"] for segment in segments), default=0)
    target_duration_s = max(MIN_TARGET_DURATION_S, int(max_duration_s + 0.5))
    lines = ["#EXTM3U", "#EXT-X-VERSION:3", f"#EXT-X-TARGETDURATION:{target_duration_s}", *tags]
    previous, offset_ticks = None, PTS_OFFSET_S * CLOCK_HZ
    for segment in segments:
        sequence, start = segment["sequence"], segment["start"]
        if previous and (segment["discontinuity"] or sequence != previous["sequence"] + 1):
            if tag_gaps or segment["discontinuities"] != previous["discontinuities"]:
                lines.append("#EXT-X-DISCONTINUITY")
            offset_ticks -= round((start - previous["end"]) * CLOCK_HZ) if close_gaps else 0
        uri = f"segments/{recording_id}/{sequence}.ts?pts={round(start * CLOCK_HZ) + offset_ticks}"
        lines.append(f"#EXTINF:{segment['end'] - start:.3f},\n{uri}")
        previous = segment
    if is_complete:
        lines.append("#EXT-X-ENDLIST")
    return "\n".join(lines) + "\n"
