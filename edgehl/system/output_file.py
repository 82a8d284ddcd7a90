"""The output files of commands, which replace only edgehl's own unmodified output.

An extended attribute records the size and modification time of each output. Any edit changes
those or drops the attribute. On a file system without attributes, every existing file is foreign.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from edgehl.errors import EdgehlError
from edgehl.system.atomic_write import is_special_file, replace_atomically, validate_output_path

SIGNATURE_ATTRIBUTE = "user.edgehl.signature"


@dataclass(frozen=True)
class OutputFile:
    path: Path
    force: bool = False  # replace any existing file

    def validate_path(self, input_path: Path | None = None) -> None:
        """Raise EdgehlError if writing would fail, or would destroy `input_path` or other data."""
        validate_output_path(self.path, input_path)
        if not self.force and (conflict := _find_conflict(self.path)):
            raise EdgehlError(f"cannot write {self.path}: {conflict}; use --force to replace it")

    @contextmanager
    def write_atomically(self) -> Iterator[Path]:
        """Yield a temporary path, whose contents become the file if the block succeeds."""
        self.validate_path()
        with replace_atomically(self.path) as temporary_path:
            yield temporary_path
            self.validate_path()  # the file may have appeared or changed meanwhile
            if not is_special_file(self.path):
                with suppress(OSError):
                    signature = _compute_signature(temporary_path.stat())
                    os.setxattr(temporary_path, SIGNATURE_ATTRIBUTE, signature)

    def write_text(self, text: str) -> None:
        with self.write_atomically() as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")


def _find_conflict(path: Path) -> str | None:
    if not path.is_file():
        return None
    info = path.stat()
    if not info.st_mode & 0o222:
        return "it is write-protected"
    if not info.st_size:  # as mktemp creates it
        return None
    try:
        signature = os.getxattr(path, SIGNATURE_ATTRIBUTE)
    except OSError:
        return "it exists and is not known to be edgehl's output"
    return (
        None if signature == _compute_signature(info) else "it was modified after edgehl wrote it"
    )


def _compute_signature(info: os.stat_result) -> bytes:
    return f"{info.st_size} {info.st_mtime_ns}".encode()
