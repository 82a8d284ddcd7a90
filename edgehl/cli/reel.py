"""Join the best highlights of a file or of the daemon's buffer, without re-encoding."""

import argparse
import math
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from edgehl.api.client import Client
from edgehl.cli.input_options import (
    add_input_options,
    analyze_input_file,
    check_losses,
    fetch_losses,
    fetch_recording,
    print_warning,
    validate_input_options,
)
from edgehl.cli.options import build_source_settings, omit_none
from edgehl.cli.socket_options import parse_time_option
from edgehl.errors import InputError
from edgehl.export.clip_sources import (
    FileClipSource,
    SourcedClips,
    resolve_buffer_clips,
    spool_clips,
)
from edgehl.export.clips import get_audio_language, select_clips
from edgehl.export.reel import get_chapter_file, write_reel
from edgehl.highlights.reel_selection import DEFAULT_REEL_S, MAX_REEL_S
from edgehl.system.output_file import OutputFile
from edgehl.text import escape_controls, sanitize_text
from edgehl.timecode import format_time


@dataclass(frozen=True)
class _ReelInput:
    title: str
    clips: SourcedClips
    language: str | None  # of the default audio track
    losses: dict[str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgehl reel match.ts --length 5m -o highlights.mp4"
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a .mp4, .mkv or .ts file")
    add(
        "--length",
        type=parse_time_option,
        default=DEFAULT_REEL_S,
        metavar="TIME",
        help="the maximum (5m)",
    )
    add("--replays", action="store_true", help="follow each highlight with its replays")
    add(
        "--from", type=parse_time_option, dest="start", metavar="TIME", help="the earliest position"
    )
    add("--until", type=parse_time_option, metavar="TIME", help="the latest position")
    add_input_options(parser)


def run(args: argparse.Namespace) -> None:
    if not 1 <= args.length <= MAX_REEL_S:
        args.usage_error(
            f"--length must be from 1 s to {MAX_REEL_S // 3600} h, not {args.length:g} s"
        )
    if args.until is not None and args.until <= (args.start or 0):
        args.usage_error("--from must come before --until")
    validate_input_options(args)
    file = OutputFile(args.output, args.force)
    if chapter_file := get_chapter_file(file):  # rejects an unknown suffix before the analysis
        chapter_file.validate_path()
    with ExitStack() as stack:
        source = _load_file_clips(args, stack) if args.file else _fetch_buffer_clips(args)
        if not source.clips:
            check_losses(args.file or source.title, source.losses)
        # libav would take a KeyboardInterrupt in a read callback for the end of the clip.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        title = f"{source.title}: highlights"
        reel = write_reel(file, title, source.clips, args.length, source.language)
    for warning in reel.warnings:
        print_warning(warning)
    for chapter in reel.chapters:
        print(f"{format_time(chapter.start):>7}  {sanitize_text(chapter.title)}")
    print(escape_controls(f"Wrote {file.path} ({format_time(reel.chapters[-1].end)})"))
    if chapter_file:
        print(escape_controls(f"Wrote {chapter_file.path}, since MPEG-TS cannot store chapters"))
    check_losses(args.file or source.title, source.losses)


def _fetch_buffer_clips(args: argparse.Namespace) -> _ReelInput:
    with Client(args.socket) as client:
        recording, title = fetch_recording(client, args.recording)
        query = omit_none(length=args.length, start=args.start, until=args.until)
        reel = client.call("reels.get", recording=recording["id"], replays=args.replays, **query)
        clips, language = resolve_buffer_clips(client, reel), get_audio_language(reel["tracks"])
        return _ReelInput(title, clips, language, fetch_losses(client, recording["id"]))


def _load_file_clips(args: argparse.Namespace, stack: ExitStack) -> _ReelInput:
    from edgehl.ingest.sources.source import Source

    path, source = Path(args.file), Source(args.file)
    if source.kind != "file":
        raise InputError(f"{source.label}: a reel needs a regular file, since it is read twice")
    analysis = analyze_input_file(args, needs_video=True)
    until = math.inf if args.until is None else args.until
    clips = select_clips(analysis.highlights, args.length, args.replays, args.start or 0, until)
    sourced: SourcedClips = [(clip, [FileClipSource(path, analysis.duration)]) for clip in clips]
    if clips and not analysis.is_container:
        from edgehl.pipeline.file_analysis import iter_segments

        # Only edgehl's demuxer maps a transport stream's timestamps to positions. Its segments go
        # to an unnamed file beside the output, since /tmp on a set-top box is in RAM.
        spool = stack.enter_context(TemporaryFile(dir=args.output.parent))  # noqa: SIM115
        sourced = spool_clips(clips, iter_segments(build_source_settings(args, args.file)), spool)
    return _ReelInput(path.stem, sourced, args.language, analysis.losses)
