import json
import re
import subprocess

import pytest

from edgehl.cli.status import format_status
from tests.support.daemon import COMMAND, Daemon, run_edgehl
from tests.support.store import make_highlight, open_store
from tools.api_reference import API_DOC_PATH


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, match):
    with Daemon(tmp_path_factory.mktemp("clients"), "--input", match, "--video", "off") as daemon:
        daemon.wait_for_state("ended")
        yield daemon


def run_client(daemon, *arguments):
    process = run_edgehl(*arguments, "--socket", daemon.socket)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def test_status_prints_a_table(daemon):
    lines = run_client(daemon, "status").splitlines()
    rows = dict(re.split("  +", line, maxsplit=1) for line in lines)
    assert rows["Input"].startswith("ended")
    assert rows["Signal faults"] == "none"
    assert re.match(r"(1:59|2:00) of [\d:]+, [\d.]+ MB of ", rows["Buffer"])
    assert "% of a core" in rows["CPU"] and "MB" in rows["Memory"]


def test_status_shows_errors_and_sanitizes_broadcast_text(daemon):
    status = json.loads(run_client(daemon, "status", "--json"))
    status["input"] |= {"service": "Sport\x1b[2J\nOne", "level_dbfs": -23.4, "faults": {"gaps": 2}}
    status["storage"] |= {"state": "read_only", "reason": "/mnt/usb: Read-only file system"}
    status["process"] |= {"temperature_c": 82.0, "throttling": ["under_voltage"]}
    status["input"]["losses"] = {"audio": "no decoder for ac4"}
    background = {"background": True, "channel": "Sport 2", "losses": {"video": "scrambled"}}
    status["inputs"].append(status["input"] | background)
    text = format_status(status)
    assert "AUDIO IS NOT ANALYSED: no decoder for ac4" in text
    assert re.search("Background +Sport 2, .*VIDEO IS NOT RECORDED: scrambled", text)
    for part in ("-23 dBFS", "gaps: 2", "READ-ONLY: /mnt/usb", "82 C, THROTTLED by under-voltage"):
        assert part in text
    assert "Sport[2J One" in text


def test_bookmarks_prints_a_table_or_json(daemon):
    expected = daemon.list_bookmarks()
    heading, *rows = run_client(daemon, "bookmarks").splitlines()
    assert heading.split() == ["ID", "SCENE", "PEAK", "SCORE", "CUES"]
    assert [row.split()[0] for row in rows] == [bookmark["id"] for bookmark in expected]
    result = json.loads(run_client(daemon, "bookmarks", "--json", "--until", "0:50"))
    assert result["bookmarks"] == expected[:1]
    assert run_client(daemon, "bookmarks", "--until", "1") == "No bookmarks.\n"


def test_call_accepts_pairs_or_json_and_lists_the_methods(daemon):
    expected = daemon.call("bookmarks.list", order="score", top=1)
    for params in (["order=score", "top=1"], ['{"order": "score", "top": 1}']):
        assert json.loads(run_client(daemon, "call", "bookmarks.list", *params)) == expected
    assert "reels.get [length] [recording]" in run_client(daemon, "call")
    process = run_edgehl("call", "bookmarks.get", "id=x", "--socket", daemon.socket)
    assert process.returncode == 1 and "not_found, -32001" in process.stderr


def test_the_documented_socat_example_works(daemon):
    blocks = re.findall(r"```sh\n(.*?)```", API_DOC_PATH.read_text(), re.DOTALL)
    command = next(block for block in blocks if "socat" in block).replace("socat", "socat -t 60")
    command = command.replace("/run/edgehl/edgehl.sock", str(daemon.socket))
    reply = json.loads(subprocess.check_output(command, shell=True))
    assert reply["result"] == daemon.call("bookmarks.list", top=1)


def test_watch_prints_events_until_the_daemon_stops(tmp_path):
    with open_store(tmp_path) as store:
        cursor = store.subscribe_events().cursor
        command = [*COMMAND, "watch", "--socket", store.socket, "--cursor", cursor]
        store.write_results(make_highlight(1, 60, 70, 0.9))
        watch = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        line = watch.stdout.readline()
    assert line.split()[:5] == ["bookmark.added", store.format_id(1), "1:00-1:10", "score", "0.90,"]
    assert "The daemon has stopped" in watch.communicate(timeout=60)[1]
    assert watch.returncode == 0


@pytest.mark.parametrize("command", ["status", "bookmarks", "watch", "call", "guide", "schedule"])
def test_a_missing_daemon_gives_a_one_line_error(tmp_path, command):
    process = run_edgehl(command, "--socket", tmp_path / "s")
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    assert "no daemon is listening" in process.stderr


def test_times_are_accepted_as_they_are_printed(tmp_path):
    with open_store(tmp_path) as store:
        store.write_segments(400)
        store.write_results(make_highlight(1, 100, 110), make_highlight(2, 340, 350))

        def call_method(*arguments):
            return json.loads(run_client(store, "call", *arguments))

        assert call_method("bookmarks.next", "position=5:35")["bookmark"]["start"] == 340
        assert call_method("reels.get", "length=5m", "until=5m")["duration"] == 10
        result = call_method("bookmarks.label", f"id={store.format_id(1)}", "label=5:35")
        assert result["bookmark"]["label"] == "5:35"
        output = run_client(store, "bookmarks", "--until", "5m", "--json")
        assert [bookmark["start"] for bookmark in json.loads(output)["bookmarks"]] == [100]
