import os
import signal
import subprocess
import sys

import pytest

from edgehl.errors import EdgehlError
from edgehl.system.output_file import OutputFile

INTERRUPTED_WRITE = """
import os, signal, sys
from pathlib import Path
from edgehl.system import atomic_write
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
if sys.argv[2] == "named":
    atomic_write._open_unnamed_file = lambda directory: None  # as on FAT and NFS
with atomic_write.replace_atomically(Path("out")) as path:
    path.write_text("new")
    if number := int(sys.argv[1]):
        os.kill(os.getpid(), number)
"""


def run_interrupted_write(directory, signal_number, mode):
    command = [sys.executable, "-c", INTERRUPTED_WRITE, str(int(signal_number)), mode]
    assert subprocess.run(command, cwd=directory).returncode == -signal_number


def test_unmodified_output_and_empty_files_are_replaced(tmp_path):
    (path := tmp_path / "out.edl").touch()
    for text in ("first", "second"):
        OutputFile(path).write_text(text)
        assert path.read_text() == text


def replace_by_rename(path):
    path.with_name("edited").write_text("label")
    path.with_name("edited").replace(path)


def modify_contents(path):
    mtime_ns = path.stat().st_mtime_ns
    path.write_text("LABEL")
    os.utime(path, ns=(0, mtime_ns + 1_000_000_000))


@pytest.mark.parametrize(
    ("change_file", "cause"),
    [
        (replace_by_rename, "not known to be edgehl's output"),
        (modify_contents, "modified after edgehl wrote it"),
        (lambda path: path.chmod(0o444), "write-protected"),
    ],
)
def test_other_files_are_replaced_only_with_force(tmp_path, change_file, cause):
    OutputFile(path := tmp_path / "out.txt").write_text("label")
    change_file(path)
    expected = path.read_text()
    (link := tmp_path / "link.txt").symlink_to(path)
    for output_path in (path, link):
        with pytest.raises(EdgehlError, match=f"{cause}.*--force"):
            OutputFile(output_path).write_text("new")
    assert path.read_text() == expected
    OutputFile(path, force=True).write_text("new")
    assert path.read_text() == "new"


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    path = tmp_path / "out.mp4"
    with pytest.raises(EdgehlError, match="--force"), OutputFile(path).write_atomically():
        path.write_text("foreign")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["foreign"]


@pytest.mark.parametrize(
    ("signal_number", "mode"),
    [(signal.SIGKILL, "unnamed"), (signal.SIGTERM, "named"), (signal.SIGHUP, "named")],
)
def test_a_signal_leaves_no_temporary_file(tmp_path, signal_number, mode):
    (tmp_path / "out").write_text("old")
    run_interrupted_write(tmp_path, signal_number, mode)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_without_unnamed_files_the_next_write_cleans_up_after_sigkill(tmp_path):
    run_interrupted_write(tmp_path, signal.SIGKILL, "named")
    assert len(list(tmp_path.iterdir())) == 1
    run_interrupted_write(tmp_path, 0, "named")
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]
