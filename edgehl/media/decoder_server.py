"""The main loop of the decoder's child process. `decoder_process.py` is its client.

Start-up time and memory count towards the footprint, so this imports PyAV but not numpy,
nor `logging`, `typing`, `re` or `dataclasses`, which would add two thirds to the start-up time.
Messages are `marshal` values on the socket at descriptor 0:

    client: (method, arguments)
    server: a picture index, any number of times; the client answers each with the coded bytes
    server: (result, the decoder's status, the CPU time of this process)
"""

import marshal
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader, BufferedWriter, FileIO
from types import SimpleNamespace

from edgehl.media.video_decoder import DecodedFrame, Image, VideoDecoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class DecoderServer:
    def __init__(self) -> None:
        self._reader = BufferedReader(FileIO(0, "r", closefd=False))
        self._writer = BufferedWriter(FileIO(0, "w", closefd=False))
        self._decoder = VideoDecoder()
        self._frames: Iterator[DecodedFrame] = iter(())
        self._frame: DecodedFrame | None = None

    def serve_requests(self) -> None:
        with suppress(EOFError, ConnectionError):  # the client has exited
            while True:
                method, arguments = marshal.load(self._reader)
                result = getattr(self, method)(*arguments)
                decoder = self._decoder
                counts = decoder.frame_count, decoder.error_count
                status = decoder.in_use, decoder.hardware_failures, decoder.open_error, *counts
                decoder.frame_count = decoder.error_count = 0
                decoder.open_error = None
                self._send_message((result, status, time.process_time()))

    def configure_decoder(
        self, hardware: str | None, max_pixels: tuple[int, int], hardware_failures: dict[str, int]
    ) -> None:
        self._decoder = VideoDecoder(hardware, max_pixels)
        self._decoder.hardware_failures = hardware_failures

    def start_gop(
        self,
        codec: str,
        extradata: bytes | None,
        positions: list[float],
        references_only: bool,
        is_continuation: bool,
        top_fraction: float,
    ) -> None:
        pictures = [
            SimpleNamespace(position=position, read=partial(self._read_picture, index))
            for index, position in enumerate(positions)
        ]
        gop: Any = SimpleNamespace(codec=codec, extradata=extradata, pictures=pictures)
        self._decoder.top_fraction = top_fraction
        decode = self._decoder.decode_next_gop if is_continuation else self._decoder.decode_gop
        self._frames = decode(gop, references_only)

    def start_drain(self) -> None:
        self._frames = self._decoder.drain_frames()

    def decode_frame(self, size: tuple[int, int]) -> tuple[float, Image] | None:
        self._frame = None  # so that the decoder can reuse its buffer
        self._frame = frame = next(self._frames, None)
        return (frame.position, frame.scale_image(*size, "bgr24")) if frame else None

    def scale_luma(self, size: tuple[int, int]) -> Image | None:
        return self._frame.scale_image(*size, "gray") if self._frame else None

    def encode_jpeg(self, height: int) -> bytes | None:
        return self._frame.encode_jpeg(height) if self._frame else None

    def release_context(self) -> None:
        self._frames, self._frame = iter(()), None
        self._decoder.release_context()

    def _read_picture(self, index: int) -> bytes:
        self._send_message(index)
        return marshal.load(self._reader)

    def _send_message(self, message: "Any") -> None:
        self._writer.write(marshal.dumps(message))
        self._writer.flush()
