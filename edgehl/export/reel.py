"""Writes clips to one MP4, Matroska or MPEG-TS file, with chapters and without encoding video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from edgehl.errors import EdgehlError
from edgehl.export.chapters import Chapter, render_ffmetadata
from edgehl.export.clip_sources import INTERLEAVE_MARGIN_S, ClipInput, ClipSource, SourcedClips
from edgehl.export.clips import ReelClip
from edgehl.export.duration_limit import compute_clip_ends
from edgehl.export.splicing import TOLERANCE_S, Cut, Splicer
from edgehl.export.track_writers import FormatChangeError
from edgehl.export.tracks import StreamInfo, Track, create_writers, match_tracks
from edgehl.system.output_file import OutputFile
from edgehl.text import sanitize_text
from edgehl.timecode import format_time

CONTAINERS = {".mp4": "mp4", ".m4a": "mp4", ".mkv": "matroska", ".mka": "matroska", ".ts": "mpegts"}
# Audio may end half a frame after the video, and containers round their durations up.
DURATION_MARGIN_S = 0.1
LATE_START_RATIO = 1 / 3  # starting 1 s late costs as much as starting 3 s early
MAX_LATE_START_S = 4.0  # if video starts later, the clip starts with audio alone
# If the keyframe is further back and few frames follow it, as before a still image, the clip
# starts on time and those frames are presented at 1 ms intervals.
MAX_EARLY_START_S, MAX_PREROLL_FRAMES = 12.0, 300

_Plan = list[tuple[ReelClip, list[tuple[Cut, list[StreamInfo]]]]]


@dataclass(frozen=True)
class WrittenReel:
    chapters: list[Chapter]
    warnings: list[str]  # one for each track that was converted or omitted


def get_container_format(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise EdgehlError(f"cannot write {path}: its name must end in {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


def get_chapter_file(reel_file: OutputFile) -> OutputFile | None:
    """Return the chapter file of `reel_file`, if its container cannot store chapters."""
    path = reel_file.path
    if get_container_format(path) != "mpegts":
        return None
    return replace(reel_file, path=path.with_name(f"{path.name}.ffmetadata"))


def write_reel(
    file: OutputFile, title: str, clips: SourcedClips, length_s: float, language: str | None = None
) -> WrittenReel:
    """Write at most `length_s` of `clips`. The default audio track is in `language`, if any is."""
    if not clips:
        raise EdgehlError(f"cannot write {file.path}: there is no highlight to include")
    try:
        plan, tracks = plan_reel(clips, length_s, language)
        while True:
            try:
                return _write_files(file, title, plan, tracks)
            except FormatChangeError as change:  # at most once for each track
                tracks[change.track_index].has_format_change = True
    except av.FFmpegError as error:
        raise EdgehlError(f"cannot write {file.path}: {error.strerror}") from None


def plan_reel(
    clips: SourcedClips, length_s: float, language: str | None
) -> tuple[_Plan, list[Track]]:
    """Return the cuts that fit `length_s`, and their tracks."""
    plan = _plan_cuts(clips, length_s - DURATION_MARGIN_S, language)
    if not plan:
        raise EdgehlError(f"no clip fits into {format_time(length_s)}; increase --length")
    return plan, match_tracks(cut for _, cuts in plan for cut in cuts)


def _write_files(file: OutputFile, title: str, plan: _Plan, tracks: Sequence[Track]) -> WrittenReel:
    with file.write_atomically() as temporary_path:
        format_name = get_container_format(file.path)
        with av.open(f"file:{temporary_path}", "w", format=format_name) as output:
            output.metadata["title"] = sanitize_text(title)
            reel = mux_cuts(output, file.path, plan, tracks)
        if chapter_file := get_chapter_file(file):
            chapter_file.write_text(render_ffmetadata(title, reel.chapters))
    return reel


def _plan_cuts(clips: SourcedClips, length_s: float, language: str | None) -> _Plan:
    candidates = [
        (clip, cuts)
        for clip, sources in clips
        if (cuts := [cut for source in sources if (cut := _find_cut(clip, source, language))])
    ]
    if not candidates:
        raise EdgehlError("the highlights have no audio or video that can be read")
    aligned = [
        replace(clip, start=cuts[0][0].start, end=cuts[-1][0].end) for clip, cuts in candidates
    ]
    ends = compute_clip_ends(aligned, length_s)
    plan = []
    next_start = float("inf")
    for index in reversed(ends):
        # Keyframe alignment can overlap two clips. The earlier one is truncated.
        end = min(ends[index], next_start)
        clip, cuts = candidates[index]
        cuts = [(replace(cut, end=min(cut.end, end)), s) for cut, s in cuts if cut.start < end]
        if cuts:
            plan.append((clip, cuts))
            next_start = cuts[0][0].start
    return plan[::-1]


def _find_cut(
    clip: ReelClip, source: ClipSource, language: str | None
) -> tuple[Cut, list[StreamInfo]] | None:
    start, end = max(clip.start, source.start), min(clip.end, source.end)
    if start >= end:
        return None
    with source.open(start) as clip_input:
        streams = [StreamInfo.from_stream(item) for item in clip_input.select_streams(language)]
        keyframe, preroll_count = _find_keyframe(clip_input, start, clip.peak, end)
    has_audio = any(stream.kind == "audio" for stream in streams)
    cut = Cut(source, start, end, keyframe, read_position=start)
    if keyframe is None:
        return (
            (cut, [stream for stream in streams if stream.kind != "video"]) if has_audio else None
        )
    is_sparse = keyframe > start + MAX_LATE_START_S or (
        keyframe < start - MAX_EARLY_START_S and preroll_count <= MAX_PREROLL_FRAMES
    )
    return cut if is_sparse and has_audio else replace(cut, start=keyframe), streams


def _find_keyframe(
    clip_input: ClipInput, start: float, peak: float, end: float
) -> tuple[float | None, int]:
    """Return the last keyframe up to `start`, or the next if it is much nearer.

    Also return the number of frames from it to `start`.
    """
    streams = clip_input.select_streams()
    previous, frame_count, limit = None, 0, end
    if not streams or streams[0].type != "video":
        return None, 0
    # Audio is read too, to end the search if no more frames follow.
    for timed in clip_input.iter_packets(streams[:2]):
        if timed.packet.stream_index != streams[0].index:
            if timed.pts_s > limit + INTERLEAVE_MARGIN_S:
                break
        elif timed.packet.is_keyframe and timed.pts_s <= start + TOLERANCE_S:
            previous, frame_count = timed.pts_s, 1
            late_s = min((start - previous) * LATE_START_RATIO, MAX_LATE_START_S)
            limit = max(min(start + late_s, peak), start)
        elif timed.pts_s > limit:
            break
        elif timed.packet.is_keyframe:
            return timed.pts_s, 0
        else:
            frame_count += timed.pts_s < start
    return previous, frame_count


def mux_cuts(
    output: OutputContainer, path: Path, plan: _Plan, tracks: Sequence[Track]
) -> WrittenReel:
    writers, warnings = create_writers(output, path, tracks)
    splicer = Splicer([writer for _, writer in writers])
    chapters = []
    for clip, cuts in plan:
        start_s = splicer.duration_s
        for cut, _ in cuts:
            with cut.source.open(cut.read_position, probes_video=False) as clip_input:
                streams = {
                    index: clip_input.container.streams[track.inputs[cut].index]
                    for index, (track, _) in enumerate(writers)
                    if cut in track.inputs
                }
                splicer.append_cut(cut, clip_input, streams)
        if splicer.duration_s > start_s:
            chapters.append(Chapter(start_s, splicer.duration_s, clip.title))
    if not chapters:
        raise EdgehlError("the highlights have no audio or video that can be read")
    for _, writer in writers:
        writer.close()
    # The MP4 and Matroska muxers accept chapters after the packets, when exact times are known.
    output.set_chapters(
        [
            {
                "id": number,
                "start": round(chapter.start * 1000),
                "end": round(chapter.end * 1000),
                "time_base": Fraction(1, 1000),
                "metadata": {"title": sanitize_text(chapter.title)},
            }
            for number, chapter in enumerate(chapters, 1)
        ]
    )
    return WrittenReel(chapters, warnings)
