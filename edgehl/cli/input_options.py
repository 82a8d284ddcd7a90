"""The input of `analyze`, `reel` and `export`: a file, or for the last two a daemon's recording."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgehl.api.client import Client
from edgehl.cli.options import (
    add_detection_options,
    add_force_option,
    build_settings,
    build_source_settings,
    omit_none,
)
from edgehl.cli.progress import show_progress
from edgehl.cli.socket_options import add_socket_option
from edgehl.errors import InputError
from edgehl.export.clips import get_recording_title
from edgehl.system.allocator import optimize_imports
from edgehl.system.output_file import OutputFile
from edgehl.text import escape_controls

if TYPE_CHECKING:
    from edgehl.pipeline.file_analysis import Analysis

FILE_OPTIONS = ("config", "profile", "sensitivity", "video", "backend", "programme", "language")
DAEMON_OPTIONS = ("socket", "recording")
LOSS_DESCRIPTIONS = {"audio": "audio was not analysed", "video": "video could not be read"}


def add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="omit it to query the daemon")
    parser.add_argument("--recording", type=int, metavar="ID", help="the daemon's (the latest)")
    add_force_option(parser)
    add_socket_option(parser)
    add_detection_options(parser)


def validate_input_options(args: argparse.Namespace) -> None:
    for name in DAEMON_OPTIONS if args.file else FILE_OPTIONS:
        if getattr(args, name) is not None:
            args.usage_error(f"--{name} {'cannot be used with' if args.file else 'needs'} a FILE")
    if args.output:
        OutputFile(args.output, args.force).validate_path(Path(args.file) if args.file else None)


def analyze_input_file(
    args: argparse.Namespace, trace: bool = False, needs_video: bool = False
) -> "Analysis":
    """The caller writes its output, and then passes the result's `losses` to `check_losses`."""
    with optimize_imports():
        from edgehl.pipeline.file_analysis import analyze_file

    source_settings, settings = build_source_settings(args, args.file), build_settings(args)
    with show_progress() as report_progress:
        analysis = analyze_file(source_settings, settings, trace, report_progress)
    if analysis.warning and analysis.warning not in analysis.losses.values():
        print_warning(analysis.warning)
    if settings.video.mode == "off" and not needs_video:
        analysis.losses.pop("video", None)
    if "audio" in analysis.losses and not analysis.highlights:
        check_losses(args.file, analysis.losses)  # an empty result would be misleading
    return analysis


def check_losses(input_name: str, losses: dict[str, str]) -> None:
    """Raise InputError if `losses` has the reason why some `audio` or `video` was not used."""
    if losses:
        problems = (f"{LOSS_DESCRIPTIONS[kind]}: {reason}" for kind, reason in losses.items())
        sys.stdout.flush()
        raise InputError(f"{input_name}: {'; '.join(problems)}")


def print_warning(message: str) -> None:
    print(f"edgehl: warning: {escape_controls(message)}", file=sys.stderr)


def fetch_recording(client: Client, recording_id: int | None) -> tuple[dict[str, Any], str]:
    """Return the recording (the latest if `recording_id` is None) and a title for it."""
    recording = client.call("recordings.get", **omit_none(recording=recording_id))
    return recording, get_recording_title(recording)


def fetch_losses(client: Client, recording_id: int) -> dict[str, str]:
    """Return the losses of the input that is, or was last, recorded as `recording_id`."""
    status = client.call("status.get")
    inputs = status["input"], *status["inputs"]
    return next((item["losses"] for item in inputs if item.get("recording") == recording_id), {})
