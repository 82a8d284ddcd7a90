"""Find the highlights in an audio or video file."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgehl.cli.formatting import format_bookmark_table
from edgehl.cli.input_options import analyze_input_file, check_losses
from edgehl.cli.options import add_detection_options, add_force_option
from edgehl.records import EXCITEMENT_STEP_S, Highlight
from edgehl.system.output_file import OutputFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="any format that libav reads, or - for standard input")
    add_detection_options(parser)
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add("--trace", action="store_true", help="add the excitement curve and the events")
    add("--report", type=Path, metavar="OUT.html", help="write a page that charts the cues")
    add_force_option(parser)


def run(args: argparse.Namespace) -> None:
    if args.report:
        OutputFile(args.report, args.force).validate_path(Path(args.file))
    analysis = analyze_input_file(args, trace=args.trace or bool(args.report))
    duration, highlights = analysis.duration, analysis.highlights
    if args.report:
        from edgehl.export.html_report import render_report

        title = Path(args.file).name
        html = render_report(title, duration, highlights, analysis.excitement, analysis.events)
        OutputFile(args.report, args.force).write_text(html)
    bookmarks = list(map(_serialize_highlight, highlights))
    result = {"duration": round(duration, 3), "bookmarks": bookmarks}
    if analysis.losses:
        result["losses"] = analysis.losses
    if args.trace:
        values = [round(value, 4) for value in analysis.excitement]
        result["excitement"] = {"step": EXCITEMENT_STEP_S, "values": values}
        result["events"] = [_round_floats(asdict(event)) for event in analysis.events]
    print(json.dumps(result) if args.json else format_bookmark_table(bookmarks))
    check_losses(args.file, analysis.losses)


def _serialize_highlight(highlight: Highlight) -> dict[str, Any]:
    names = "start", "peak", "end", "score", "cues", "state"
    return {
        "id": f"b{highlight.number}",
        **_round_floats({name: getattr(highlight, name) for name in names}),
        "replays": [_round_floats(asdict(replay)) for replay in highlight.replays],
    }


def _round_floats(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: round(v, 3) if isinstance(v, float) else v for key, v in fields.items()}
