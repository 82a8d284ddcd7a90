"""Socket activation, service notifications and journal logging.

systemd-python is imported only when the environment shows that systemd started this process, so
elsewhere it is not required and uses no memory.
"""

import logging
import os
import socket
import sys
from functools import cache
from importlib import import_module
from types import ModuleType

from edgehl.errors import EdgehlError
from edgehl.text import escape_controls

SYSLOG_PRIORITIES = {"CRITICAL": 2, "ERROR": 3, "WARNING": 4, "INFO": 6, "DEBUG": 7}
STANDARD_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


@cache
def _import_binding(name: str) -> ModuleType | None:
    try:
        return import_module(f"systemd.{name}")
    except ImportError:
        message = "started by systemd, but systemd-python is not installed"
        print(f"edgehl: {message}: install the `appliance` extra", file=sys.stderr)
        return None


def get_inherited_socket() -> socket.socket | None:
    """Return the listening socket from socket activation. A second call returns None."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return None
    daemon = _import_binding("daemon")
    if daemon is None:
        raise EdgehlError("socket activation requires systemd-python")
    descriptors = daemon.listen_fds()
    if len(descriptors) != 1:
        raise EdgehlError(f"systemd passed {len(descriptors)} sockets; expected exactly one")
    return socket.socket(fileno=descriptors[0])


def send_notification(*assignments: str) -> None:
    """Send `assignments`, such as `READY=1` or `STATUS=...`, to the service manager."""
    if "NOTIFY_SOCKET" in os.environ and (daemon := _import_binding("daemon")):
        # A status can contain a service name, which must not inject another assignment.
        lines = ("".join(c if c.isprintable() else " " for c in line) for line in assignments)
        try:
            daemon.notify("\n".join(lines))
        except OSError as error:
            logging.getLogger(__name__).warning("cannot notify systemd: %s", error)


def get_watchdog_interval_s() -> float | None:
    """Return the period for `WATCHDOG=1`: a third of the timeout, so that one may be late."""
    timeout_us = os.environ.get("WATCHDOG_USEC")
    pid = str(os.getpid())
    if not timeout_us or os.environ.get("WATCHDOG_PID", pid) != pid:
        return None
    return int(timeout_us) / 3e6


class EscapingFormatter(logging.Formatter):
    """Escapes control characters from file names and broadcasts. Tracebacks keep their lines."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return escape_controls(super().formatMessage(record))


class JournalHandler(logging.Handler):
    """Writes `extra={"recording": 3}` as the journal field `EDGEHL_RECORDING=3`.

    systemd-python's handler sends field names unchanged, and the journal drops lower-case ones.
    """

    def __init__(self, journal: ModuleType) -> None:
        super().__init__()
        self.journal = journal
        self.setFormatter(EscapingFormatter())  # the message only: time and level are fields

    def emit(self, record: logging.LogRecord) -> None:
        fields = {
            f"EDGEHL_{name.upper()}": str(value)
            for name, value in vars(record).items()
            if name not in STANDARD_RECORD_FIELDS
        }
        try:
            self.journal.send(
                self.format(record),
                PRIORITY=SYSLOG_PRIORITIES.get(record.levelname, 6),
                SYSLOG_IDENTIFIER="edgehl",
                CODE_FILE=record.pathname,
                CODE_LINE=record.lineno,
                CODE_FUNC=record.funcName,
                **fields,
            )
        except (OSError, ValueError):
            self.handleError(record)


def create_log_handler() -> logging.Handler:
    """Return a journal handler if stderr is connected to the journal, else a stream handler."""
    # Child processes inherit JOURNAL_STREAM even when their stderr is redirected.
    stderr_stat = os.fstat(2)
    is_journal = os.environ.get("JOURNAL_STREAM") == f"{stderr_stat.st_dev}:{stderr_stat.st_ino}"
    if is_journal and (journal := _import_binding("journal")):
        return JournalHandler(journal)
    handler = logging.StreamHandler()
    handler.setFormatter(EscapingFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    return handler
