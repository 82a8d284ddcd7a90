"""Decodes video in a child process, so that a decoder's crash or hang cannot stop a recording."""

import logging
import marshal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgehl.media.libav import MAX_FRAME_PIXELS
from edgehl.media.video_decoder import CROPPED_CODECS, MAX_HARDWARE_FAILURES, SOFTWARE, Image
from edgehl.records import CodedPicture, Gop

log = logging.getLogger(__name__)

# Their product must stay below the watchdog's limit for one job.
TIMEOUT_S = 12.0
MAX_FAILURES = 2  # between two calls of `release_context`
STARTUP_TIMEOUT_S = 30.0  # a slow board may read PyAV from flash, under load
# With -S the child skips `site`, a third of its start-up time, and takes this process's sys.path.
BOOTSTRAP = (
    "import gc, sys; sys.path[:] = sys.argv[1:]; gc.disable();"
    "from edgehl.media.decoder_server import DecoderServer;"
    "gc.freeze(); gc.enable(); DecoderServer().serve_requests()"
)

Pixels = NDArray[np.uint8]


class _Connection:
    def __init__(self) -> None:
        paths = [*map(str, sys.path), str(Path(__file__).parents[2])]
        self._socket, child_socket = socket.socketpair()
        with child_socket:
            self.process = subprocess.Popen(
                [sys.executable, "-PSc", BOOTSTRAP, *paths],
                stdin=child_socket.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the parent, whose exit closes the socket
            )
        self._socket.settimeout(STARTUP_TIMEOUT_S)
        self._reader = self._socket.makefile("rb")
        self.cpu_time_s = 0.0

    def set_timeout(self, timeout_s: float) -> None:
        self._socket.settimeout(timeout_s)

    def exchange_messages(self, message: Any) -> Any:
        self._socket.sendall(marshal.dumps(message), socket.MSG_NOSIGNAL)
        return marshal.load(self._reader)

    def close(self) -> None:
        self.process.kill()
        self._reader.close()
        self._socket.close()
        with suppress(subprocess.TimeoutExpired):  # it is blocked in a hardware decoder's driver
            self.process.wait(1)


class DecoderProcess:
    """A `VideoDecoder` in a child process, which starts on demand and restarts after a failure.

    Frames are (position, BGR pixels at `size`). Only the latest iterator is valid. The child's CPU
    time is passed to `charge_cpu`.
    """

    def __init__(
        self, hardware: str | None, max_pixels: int, charge_cpu: Callable[[float], None]
    ) -> None:
        self.in_use = hardware or SOFTWARE
        self.frame_count = self.error_count = 0
        self._hardware, self._max_pixels, self._charge_cpu = hardware, max_pixels, charge_cpu
        self._hardware_failures: dict[str, int] = {}
        self._connection: _Connection | None = None
        self._pictures: Sequence[CodedPicture] = ()
        self.has_context = False
        self._failure_count = 0
        self._has_logged_failure = False

    def can_crop(self, gop: Gop) -> bool:
        """A hardware decoder would have to be reopened for each frame size."""
        return gop.codec in CROPPED_CODECS and self._hardware is None

    def decode_gop(
        self,
        gop: Gop,
        size: tuple[int, int],
        references_only: bool = False,
        is_continuation: bool = False,
        top_fraction: float = 1.0,
    ) -> Iterator[tuple[float, Pixels]]:
        """Decode lazily. With `is_continuation`, the last frames come with the next GOP.

        A `top_fraction` below 1 decodes only the top rows, and requires `can_crop`.
        """
        if self._connection is None and self._failure_count < MAX_FAILURES:
            self._start_child()
        self._pictures, self.has_context = gop.pictures, True
        positions = [picture.position for picture in gop.pictures]
        options = references_only, is_continuation, top_fraction
        self._call_method("start_gop", gop.codec, gop.extradata, positions, *options)
        return self._iter_frames(size)

    def drain_frames(self, size: tuple[int, int]) -> Iterator[tuple[float, Pixels]]:
        self._call_method("start_drain")
        return self._iter_frames(size)

    def scale_luma(self, size: tuple[int, int]) -> Pixels | None:
        """Return the luma of the last frame."""
        image = self._call_method("scale_luma", size)
        return _to_pixels(image, size, 1)[..., 0] if image else None

    def encode_jpeg(self, height: int) -> bytes | None:
        """Return the last frame as a JPEG."""
        return self._call_method("encode_jpeg", height)

    def release_context(self) -> None:
        """Free the codec context, about 20 MB for HD, and permit new attempts after failures."""
        if self.has_context:
            self._call_method("release_context")
        self._pictures, self.has_context, self._failure_count = (), False, 0

    def stop_child(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _iter_frames(self, size: tuple[int, int]) -> Iterator[tuple[float, Pixels]]:
        while frame := self._call_method("decode_frame", size):
            yield frame[0], _to_pixels(frame[1], size, 3)

    def _start_child(self) -> None:
        try:
            self._connection = _Connection()
        except OSError as error:
            self._record_failure(f"cannot start {sys.executable}: {error}")
        settings = self._hardware, (self._max_pixels, MAX_FRAME_PIXELS), self._hardware_failures
        self._call_method("configure_decoder", *settings)
        if self._connection:
            self._connection.set_timeout(TIMEOUT_S)
        else:  # a second attempt could exceed the watchdog's limit
            self._failure_count = MAX_FAILURES

    def _call_method(self, method: str, *arguments: Any) -> Any:
        """Return the result of the server's `method`, or None if there is no working child."""
        if (connection := self._connection) is None:
            return None
        start_time = time.monotonic()
        try:
            reply = connection.exchange_messages((method, arguments))
            while isinstance(reply, int):
                reply = connection.exchange_messages(self._pictures[reply].read())
        except (EOFError, OSError) as error:
            self.stop_child()
            self._charge_cpu(time.monotonic() - start_time)  # an upper bound
            self._record_failure(f"{error!r}, exit status {connection.process.returncode}")
            return None
        except BaseException:  # the exchange is incomplete, so the connection is unusable
            self.stop_child()
            raise
        result, (in_use, failures, open_error, frame_count, error_count), cpu_time_s = reply
        if open_error:
            log.debug("%s", open_error)
        self._update_hardware_failures(failures)
        self.in_use = in_use if frame_count else self.in_use
        self.frame_count += frame_count
        self.error_count += error_count
        self._charge_cpu(cpu_time_s - connection.cpu_time_s)
        connection.cpu_time_s = cpu_time_s
        return result

    def _update_hardware_failures(self, failures: dict[str, int]) -> None:
        for codec, count in failures.items():
            if self._hardware_failures.get(codec, 0) < MAX_HARDWARE_FAILURES <= count:
                log.warning(
                    "video.decoder %s cannot decode %s: using software", self._hardware, codec
                )
        self._hardware_failures = failures

    def _record_failure(self, cause: str) -> None:
        self.error_count += 1
        self._failure_count += 1
        level = logging.DEBUG if self._has_logged_failure else logging.WARNING
        self._has_logged_failure = True
        log.log(level, "the video decoder process failed: %s", cause)


def _to_pixels(image: Image, size: tuple[int, int], channel_count: int) -> Pixels:
    (data, row_bytes), (width, height) = image, size
    strides = row_bytes, channel_count, 1
    pixels = np.ndarray((height, width, channel_count), np.uint8, data, 0, strides)
    return np.ascontiguousarray(pixels)
