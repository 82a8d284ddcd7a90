"""Reads packets with libav from files, pipes and streams that are not plain MPEG-TS."""

import io
import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import av
from av.container import InputContainer
from av.stream import Discard

from edgehl.errors import InputError
from edgehl.ingest.sources import file
from edgehl.ingest.sources.events import ContainerOpened, SourceEvent
from edgehl.ingest.sources.polling import StopEvent
from edgehl.media.libav import BlockReader, open_media

UNSUPPORTED_FORMAT = "not a supported audio or video format"
# libav renders text files as video, and takes headerless PCM for `adp`.
MISDETECTED_FORMATS = {"tty", "bin", "xbin", "adf", "idf", "adp"}
MAX_UNRELIABLE_SCORE = 25  # libav's AVPROBE_SCORE_RETRY
# These have sync words instead of a header, so a short or damaged input has a low probe score.
SYNC_WORD_FORMATS = {"mp3", "aac", "loas", "ac3", "eac3", "dts", "flac", "spdif", "mpeg", "mpegts"}

HEAD_BYTES = 4096
MAX_DEMUX_ERRORS = 100  # consecutive; a truncated file is valid up to the truncation
FILE_OPTIONS = {"protocol_whitelist": "file,crypto,data"}
# A stream must not be able to make libav open other files or URLs.
STREAM_OPTIONS = {"protocol_whitelist": "none", "probesize": "2000000"}

# A Matroska muxer writes the segment's size last, and may buffer a cluster for 5 s.
UNFINISHED_MATROSKA = b"\x18\x53\x80\x67\x01" + b"\xff" * 7
MATROSKA_WRITE_INTERVAL_S = 6.0


def read_file(path: Path) -> Iterator[SourceEvent]:
    # The prefix stops libav from parsing a file name that contains a colon as a protocol.
    with _open_container(f"file:{path}", FILE_OPTIONS) as container:
        if len(container.streams.audio) > 1:
            for index in _find_empty_audio_streams(path):
                container.streams[index].discard = Discard.all
        yield ContainerOpened(container, path)
        yield from _demux_packets(container)


def read_live_file(
    path: Path, head: bytes, blocks: Iterator[SourceEvent], stop_event: StopEvent, follow: bool
) -> Iterator[SourceEvent]:
    """Read a file that may be growing. `head` is its start, and `blocks` yields the remainder."""
    is_unfinished = UNFINISHED_MATROSKA in head[:256]
    timeout_s = MATROSKA_WRITE_INTERVAL_S if is_unfinished else file.RECENT_WRITE_S
    is_growing = follow or file.wait_for_growth(path, timeout_s, stop_event)
    if is_growing and _is_streamable(head):
        yield from read_stream(itertools.chain([head], blocks), path)
        return
    if is_growing:
        yield from file.wait_until_complete(path, stop_event)
    if not stop_event.is_set():
        yield from read_file(path)
    if follow:  # `blocks` ends when the file is replaced
        yield from (event for event in blocks if not isinstance(event, bytes))


def read_stream(blocks: Iterator[SourceEvent], path: Path | None) -> Iterator[SourceEvent]:
    """Demux the `bytes` of `blocks`, and pass other events on. `path` is their file, if any."""
    reader = _StreamReader(path)
    try:
        for event in itertools.chain(blocks, [None]):
            if event is None or (isinstance(event, bytes) and event):
                yield from reader.demux_bytes(event or b"")
                if reader.has_ended:
                    return
            elif not isinstance(event, bytes):
                yield event
    finally:
        reader.close()


def read_container(source: io.RawIOBase, options: dict[str, str]) -> Iterator[SourceEvent]:
    """Demux a seekable file object."""
    with _open_container(source, options) as container:
        yield ContainerOpened(container)
        yield from _demux_packets(container)


class _StreamReader:
    """Pushes data into libav, which can only pull it, so that an outage does not block the caller.

    libav runs on its own thread as a coroutine: only while the caller waits in `feed`.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._blocks: SimpleQueue[bytes] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._events: list[SourceEvent] = []
        self._container: InputContainer | None = None
        self._error: Exception | None = None
        self._head = b""
        self._packet_count = 0
        self.has_ended = False
        threading.Thread(target=self._run_thread, name="libav", daemon=True).start()
        self._idle.acquire()

    def demux_bytes(self, data: bytes) -> Iterator[SourceEvent]:
        """Yield the events that `data` completes. Empty `data` is the end of the stream."""
        self._head = self._head or data[:HEAD_BYTES]
        self._run_until_idle(data)
        if self.has_ended and not self._packet_count and not _is_streamable(self._head):
            raise InputError("an MP4 whose index follows its media cannot be read from a stream")
        events, self._events = self._events, []
        yield from events
        if self._error:
            raise self._error

    def close(self) -> None:
        self._run_until_idle(b"")
        self._events.clear()
        if self._container:
            self._container.close()

    def _run_until_idle(self, data: bytes) -> None:
        if not self.has_ended:
            self._blocks.put(data)
            self._idle.acquire()

    def _iter_blocks(self) -> Iterator[bytes]:
        self._idle.release()
        while data := self._blocks.get():
            yield data
            self._idle.release()

    def _run_thread(self) -> None:
        try:
            self._container = _open_container(BlockReader(self._iter_blocks()), STREAM_OPTIONS)
            self._events.append(ContainerOpened(self._container, self._path))
            for packet in _demux_packets(self._container):
                self._events.append(packet)
                self._packet_count += 1
        except Exception as error:
            self._error = error
        self.has_ended = True
        self._idle.release()


def _open_container(source: str | io.RawIOBase, options: dict[str, str]) -> InputContainer:
    try:
        container = open_media(source, options=options)
    except (av.InvalidDataError, av.EOFError, av.ArgumentError):
        raise InputError(UNSUPPORTED_FORMAT) from None
    except av.FFmpegError as error:
        raise InputError(error.strerror) from None
    name = container.format.name
    score = getattr(container, "probe_score", 100)  # new in PyAV 19
    is_unreliable = 0 < score <= MAX_UNRELIABLE_SCORE and name not in SYNC_WORD_FORMATS
    if name in MISDETECTED_FORMATS or is_unreliable:
        container.close()
        raise InputError(f"{UNSUPPORTED_FORMAT} (raw PCM needs a header, such as WAV's)")
    return container


def _demux_packets(container: InputContainer) -> Iterator[av.Packet]:
    error_count = 0
    while error_count < MAX_DEMUX_ERRORS:
        try:
            for packet in container.demux():
                if packet.size:
                    error_count = 0
                    yield packet
            return
        except av.EOFError:
            return
        except av.InvalidDataError:  # a demuxer may resynchronise after damaged data
            error_count += 1
        except av.FFmpegError as error:
            raise InputError(error.strerror) from None


def _find_empty_audio_streams(path: Path) -> set[int]:
    """Return the indices of the audio streams that have no packets. It usually reads little."""
    with _open_container(f"file:{path}", FILE_OPTIONS) as container, suppress(InputError):
        indices = {stream.index for stream in container.streams.audio}
        for packet in _demux_packets(container):
            indices.discard(packet.stream_index)
            if not indices:
                break
    return indices


def _is_streamable(head: bytes) -> bool:
    """An MP4 file cannot be read until it is complete, unless its index precedes its media."""
    offset = 0
    while head[4:8] == b"ftyp" and len(box := head[offset : offset + 8]) == 8:
        if box[4:] in (b"moov", b"mdat"):
            return box[4:] == b"moov"
        offset += max(int.from_bytes(box[:4]), 8)
    return head[4:8] != b"ftyp"
