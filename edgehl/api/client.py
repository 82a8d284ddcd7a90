"""A blocking JSON-RPC client. Its imports are minimal, to keep command start-up fast."""

from __future__ import annotations

import _socket  # importing `socket`, which wraps it, would add 10% to `edgehl status`
import json
import os
import time

from edgehl.api.errors import CallError, ConnectionLost, NotificationTimeout
from edgehl.api.paths import get_default_socket_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Self

    Notification = tuple[str, dict[str, Any]]  # method, params

MIN_RECONNECT_DELAY_S = 0.05
MAX_RECONNECT_DELAY_S = 1.0


class Client:
    """One connection to the daemon. Not thread-safe.

    >>> with Client() as client:
    ...     best = client.call("bookmarks.list", order="score", limit=3)["bookmarks"]
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, timeout_s: float = 30) -> None:
        self.path = os.fspath(path or get_default_socket_path())
        self._timeout_s = timeout_s
        self._last_request_id = 0
        self._queued_notifications: list[Notification] = []  # received in `call`
        self._buffer = bytearray()
        self._is_closed = False
        self._subscription_params: dict[str, Any] = {}
        self._socket = self._open_socket()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._socket.close()

    def call(self, method: str, /, **params: Any) -> dict[str, Any]:
        """Return the result of `method`. Raise CallError (error response) or ConnectionLost."""
        self._last_request_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_request_id, "method": method}
        try:
            self._socket.settimeout(self._timeout_s)
            self._socket.sendall(json.dumps(request | {"params": params}).encode() + b"\n")
        except BrokenPipeError:
            pass  # the daemon may have sent an error response before closing
        except OSError as error:
            raise ConnectionLost(_format_socket_error(error, self.path)) from None
        while True:
            message = self._read_message(ConnectionLost)
            if "method" in message:
                self._queued_notifications.append((message["method"], message["params"]))
            elif message["id"] in (self._last_request_id, None):  # else its call timed out
                break
        if "error" in message:
            raise CallError(message=message["error"]["message"], **message["error"]["data"])
        result: dict[str, Any] = message["result"]
        if method == "events.subscribe":
            # The default recording may differ at a reconnection, so store the resolved id.
            self._subscription_params = params | {"recording": result.get("recording")}
        return result

    def pages(self, method: str, key: str, /, **params: Any) -> Iterator[dict[str, Any]]:
        """Yield the items under `key` from every page of a paginated `method`."""
        while True:
            page = self.call(method, **params)
            yield from page[key]
            if page["next"] is None:
                return
            params["cursor"] = page["next"]

    def notifications(self, timeout_s: float | None = None) -> Iterator[Notification]:
        """Yield (method, params) after `events.subscribe`, until ConnectionLost is raised.

        Its subclass NotificationTimeout is raised if none arrives for `timeout_s`.
        """
        while True:
            if self._queued_notifications:
                yield self._queued_notifications.pop(0)
                continue
            if self._is_closed:
                raise ConnectionLost("the client is closed")
            self._socket.settimeout(timeout_s)
            if "method" in (message := self._read_message(NotificationTimeout)):
                yield message["method"], message["params"]

    def follow(
        self, cursor: str | None = None, timeout_s: float | None = None, **params: Any
    ) -> Iterator[Notification]:
        """Subscribe now, and return an iterator of (method, params) that reconnects.

        After a reconnection it resumes from the last cursor, with the latest `recording` and
        `until` given to `events.subscribe`, so no persisted event is lost or repeated. It ends
        after `close`. It raises CallError (`cursor_expired`) if events were lost, and, after
        `timeout_s` without a notification, NotificationTimeout if connected or else ConnectionLost.
        """
        cursor = self.call("events.subscribe", cursor=cursor, **params)["cursor"]
        return self._iter_resumed_notifications(cursor, timeout_s)

    def _iter_resumed_notifications(
        self, cursor: str | None, timeout_s: float | None
    ) -> Iterator[Notification]:
        while True:
            try:
                for method, params in self.notifications(timeout_s):
                    cursor = params["cursor"]
                    yield method, params
            except NotificationTimeout:
                raise
            except ConnectionLost:
                if not self._restore_subscription(cursor, timeout_s):
                    return

    def _restore_subscription(self, cursor: str | None, timeout_s: float | None) -> bool:
        """Reconnect with exponential backoff. Return False if the client is closed."""
        start_time, delay_s = time.monotonic(), MIN_RECONNECT_DELAY_S
        while not self._is_closed:
            self._socket.close()
            self._buffer.clear()
            self._queued_notifications.clear()
            try:
                self._socket = self._open_socket()
                self.call("events.subscribe", **self._subscription_params | {"cursor": cursor})
                return True
            except (ConnectionLost, CallError) as error:
                if isinstance(error, CallError) and error.reason != "busy":
                    raise
                if timeout_s is not None and time.monotonic() - start_time >= timeout_s:
                    raise ConnectionLost(str(error)) from None
            time.sleep(delay_s)
            delay_s = min(2 * delay_s, MAX_RECONNECT_DELAY_S)
        return False

    def _open_socket(self) -> _socket.socket:
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.connect(self.path)
        except OSError as error:
            connection.close()
            raise ConnectionLost(_format_socket_error(error, self.path)) from None
        return connection

    def _read_message(self, timeout_error: type[ConnectionLost]) -> dict[str, Any]:
        try:
            message: dict[str, Any] = json.loads(self._read_line())
        except (TimeoutError, BlockingIOError):  # the latter if the timeout is 0
            raise timeout_error(_format_socket_error(TimeoutError(), self.path)) from None
        except OSError as error:
            raise ConnectionLost(_format_socket_error(error, self.path)) from None
        except ValueError:
            raise ConnectionLost(f"{self.path} is not an edgehl socket: invalid JSON") from None
        return message

    def _read_line(self) -> bytearray:
        search_offset = 0
        while (end := self._buffer.find(b"\n", search_offset)) < 0:
            search_offset = len(self._buffer)
            if not (data := self._socket.recv(65_536)):
                raise ConnectionLost("the daemon closed the connection")
            self._buffer += data
        line = self._buffer[:end]
        del self._buffer[: end + 1]
        return line


def _format_socket_error(error: OSError, path: str) -> str:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return f"no daemon is listening on {path}: start `edgehl run`, or pass --socket"
    if isinstance(error, PermissionError):
        return f"no permission to use {path}: join the group that owns it"
    if isinstance(error, TimeoutError):
        return f"timed out waiting for the daemon on {path}"
    return f"{path}: {error.strerror or error}"
