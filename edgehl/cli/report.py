"""Write a zip file of versions, checks, redacted settings, counters, bookmarks and ratings."""

import argparse
import time
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from edgehl.cli.formatting import format_size, format_table
from edgehl.cli.input_options import print_warning
from edgehl.cli.options import add_config_option, add_force_option
from edgehl.cli.socket_options import add_socket_option
from edgehl.diagnostics.report import write_report
from edgehl.diagnostics.service_user import switch_to_service_user
from edgehl.system.output_file import OutputFile
from edgehl.text import escape_controls


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="OUT.zip", help="edgehl-report-TIME.zip by default")
    add("--sound", action="store_true", help="add the broadcast's audio around each rated bookmark")
    add_force_option(parser)
    add_config_option(parser)
    add_socket_option(parser)


def run(args: argparse.Namespace) -> None:
    output_path = args.output or Path(time.strftime("edgehl-report-%Y%m%d-%H%M%S.zip"))
    with OutputFile(output_path, args.force).write_atomically() as temporary_path:
        with (
            ZipFile(temporary_path, "w", ZIP_DEFLATED) as archive,
            switch_to_service_user(args.config, args.socket),
        ):
            report, counts = write_report(archive, args.config, args.socket, args.sound)
        size = format_size(temporary_path.stat().st_size)
    for description in report["missing"]:
        print_warning(f"the report lacks {description}")
    if recordings := [item for item in report.get("recordings", ()) if "ratings" in item]:
        print(_format_rating_table(recordings))
    print(
        f"Wrote {escape_controls(str(output_path))} ({size}). Bookmarks: {counts['bookmarks']}; "
        f"rated or added: {counts['ratings']}; audio excerpts: {counts['excerpts']}."
    )


def _format_rating_table(recordings: list[dict[str, Any]]) -> str:
    rows = [["RECORDING", *map(str.upper, recordings[0]["ratings"]), "TITLE"]]
    for item in recordings:
        title = item["title"] or item["service"] or item["source"]
        rows.append([str(item["id"]), *map(str, item["ratings"].values()), title])
    return format_table(rows)
