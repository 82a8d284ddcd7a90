"""The options, status and output events of a demuxer."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.guide_event import GuideEvent
from edgehl.ingest.picture_index import PictureIndex
from edgehl.records import GopReader, Segment

SILENCE_DBFS = -96.0

TrackKind = Literal["video", "audio", "subtitle", "data"]


@dataclass(frozen=True, slots=True)
class Track:
    kind: TrackKind
    codec: str  # libav's name
    pid: int
    language: str | None = None
    secondary: bool = False  # audio description, or audio for the hard of hearing
    is_default: bool = False  # a container's flag; MPEG-TS has none
    extradata: bytes | None = None  # the decoder's configuration, if the PMT holds it


@dataclass(frozen=True, slots=True)
class Programme:
    """The first event of a recording, emitted again whenever a field changes."""

    number: int | None  # the service id
    tracks: tuple[Track, ...]
    audio: Track | None
    video: Track | None
    service: str | None = None
    title: str | None = None
    # Set for a seekable file that libav demuxes. Otherwise video is read back from segments.
    gop_reader: GopReader | None = field(default=None, compare=False)
    network_id: int | None = None  # the original network id, once an SDT has been received
    stream_id: int | None = None
    guide_event: GuideEvent | None = None  # the EIT's present event


@dataclass(frozen=True, slots=True)
class AudioBlock:
    """16 kHz mono samples from sample index `start`. A gap between blocks is lost audio."""

    start: int
    samples: NDArray[np.int16]

    @property
    def level_dbfs(self) -> float | None:
        """The RMS level without the DC offset, which an unconnected sound card may produce."""
        if not len(self.samples):
            return None
        power = float(np.var(self.samples, dtype=np.float32)) / 32_768**2
        return round(10 * math.log10(max(power, 10 ** (SILENCE_DBFS / 10))), 1)


@dataclass(frozen=True, slots=True)
class SegmentReady:
    """A complete segment. `input_range` is its byte range in the MPEG-TS input."""

    segment: Segment
    parts: list[memoryview]
    video: Track | None
    input_range: range
    # Its offsets refer to `parts`, or to `input_range` without `DemuxOptions.emit_segments`.
    pictures: PictureIndex


@dataclass(frozen=True, slots=True)
class RecordingEnded:
    """Any later event belongs to a new recording, which starts at position 0."""

    duration: float


class Service(NamedTuple):
    network_id: int | None
    stream_id: int
    service_id: int
    name: str | None = None
    number: str | None = None  # ATSC's virtual channel number, such as `7.1`
    is_broadcast: bool = True  # television or radio, as opposed to data


@dataclass(frozen=True, slots=True)
class ServiceListChanged:
    """All services of the multiplex, in PAT order."""

    services: tuple[Service, ...]


@dataclass(frozen=True, slots=True)
class GuideUpdated:
    """The events of one new or changed EIT section, present/following or schedule."""

    service_id: int
    events: tuple[GuideEvent, ...]


TableEvent = ServiceListChanged | GuideUpdated
DemuxEvent = Programme | AudioBlock | SegmentReady | RecordingEnded | TableEvent


@dataclass(slots=True)
class InputStatus:
    # A recording has several parts if its demuxer was replaced, as after a reconnect or a splice.
    part_start: float = 0.0
    part_position: float = 0.0  # from `part_start`
    problem: str | None = None  # why the input, or its audio, cannot be analysed
    scrambled: bool = False
    faults: Counter[str] = field(default_factory=Counter)  # the keys are part of `status.get`
    expected_duration_s: float | None = None  # as declared by a container
    # Why audio is not analysed (key `audio`) or video is not recorded (`video`). Never cleared.
    losses: dict[str, str] = field(default_factory=dict)

    @property
    def position(self) -> float:
        return self.part_start + self.part_position

    def add_loss(self, kind: Literal["audio", "video"], reason: str | None) -> None:
        if reason:
            self.losses.setdefault(kind, reason)


@dataclass(frozen=True, slots=True)
class DemuxOptions:
    programme: int | str | None = None
    language: str | None = None
    audio_block_s: float | None = 1.0  # None disables audio decoding
    emit_segments: bool = True  # if False, MPEG-TS segments have boundaries but no packets
    emit_tables: bool = False  # enables `TableEvent`
    index_pictures: bool = True  # if False, `SegmentReady.pictures` is empty
