"""The daemon and libsystemd, with a test socket as the service manager's NOTIFY_SOCKET."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import closing

import pytest

from edgehl.api.client import Client
from edgehl.system import systemd
from tests.support.daemon import COMMAND, DEFAULT_TIMEOUT_S, Daemon, wait_until

pytest.importorskip("systemd.daemon")


@pytest.fixture
def notify_socket(monkeypatch):
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as listener,
    ):
        listener.bind(f"{directory}/notify")
        listener.settimeout(DEFAULT_TIMEOUT_S)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{directory}/notify")
        yield listener


def receive_until(notify_socket, prefix):
    """Return the messages up to and including the first that starts with `prefix`."""
    messages = []
    while not (messages and messages[-1].startswith(prefix)):
        messages.append(notify_socket.recv(4096).decode())
    return messages


def test_the_daemon_notifies_each_lifecycle_state(notify_socket, tmp_path, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "600000")
    with Daemon(tmp_path, "--input", "-") as daemon:
        assert "STATUS=input: waiting" in receive_until(notify_socket, "READY=1")
        for _ in range(2):  # even with no input signal
            receive_until(notify_socket, "WATCHDOG=1")
        daemon.process.send_signal(signal.SIGHUP)
        assert "MONOTONIC_USEC=" in receive_until(notify_socket, "RELOADING=1")[-1]
        receive_until(notify_socket, "READY=1")
        daemon.process.terminate()
        receive_until(notify_socket, "STOPPING=1")
        assert daemon.process.wait(DEFAULT_TIMEOUT_S) == 0


def test_a_service_name_cannot_inject_an_assignment(notify_socket):
    systemd.send_notification("STATUS=Sport\nMAINPID=7")
    assert receive_until(notify_socket, "STATUS") == ["STATUS=Sport MAINPID=7"]


def test_the_watchdog_of_another_pid_is_ignored(monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "30000000")
    assert systemd.get_watchdog_interval_s() == 10
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid() + 1))
    assert systemd.get_watchdog_interval_s() is None


def test_the_call_that_activates_the_daemon_is_answered(tmp_path):
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/socket"
        options = [
            "--config",
            os.devnull,
            "--state-dir",
            tmp_path,
            "--socket",
            f"{directory}/unused",
        ]
        activate = ["systemd-socket-activate", "--listen", path]
        with subprocess.Popen(
            [*activate, *COMMAND, "run", *options], stderr=subprocess.PIPE
        ) as process:
            try:
                wait_until(lambda: process.stderr.readline().startswith(b"Listening"))
                with Client(path, DEFAULT_TIMEOUT_S) as client:
                    assert client.call("status.get")["process"]["pid"] == process.pid
            finally:
                process.terminate()
                process.communicate()  # drain stderr, or its last log line would raise EPIPE
        assert process.returncode == 0
