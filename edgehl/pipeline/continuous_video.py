"""The `continuous` event source, which decodes every frame."""

import math
from collections.abc import Iterable

from edgehl.highlights.boundaries import MAX_BUILD_UP_S
from edgehl.media.decoder_process import DecoderProcess
from edgehl.models.loader import Model
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.pipeline.gated_video import GatedEventSource
from edgehl.records import Event, GopReader, Highlight, Profile
from edgehl.video.boundary_search import Search
from edgehl.video.frames import HEIGHT, WIDTH, Frame
from edgehl.video.imaging import Pixels
from edgehl.video.shot_indexer import MAX_FRAME_GAP_S, ShotIndexer

# Indexing pauses between these budget balances, which reserves the remainder for highlights.
PAUSE_BALANCE, RESUME_BALANCE = 0.5, 0.99
MAX_GOP_S = 12.0
SIZE = (WIDTH, HEIGHT)


class ContinuousEventSource(GatedEventSource):
    """Indexes every frame, and falls back to the gated search where frames were skipped."""

    reported_search_kinds = ()

    def __init__(
        self, gop_reader: GopReader, hardware: str | None, max_pixels: int, budget: CpuBudget
    ) -> None:
        super().__init__(gop_reader, hardware, max_pixels, budget)
        self._gop_reader = gop_reader
        self._decoder = DecoderProcess(hardware, max_pixels, budget.charge_cpu)
        self.decoders.append(self._decoder)
        self._budget = budget
        self._indexer = ShotIndexer()
        self._last_gop_start = -math.inf
        self._read_until = 0.0
        self._skipped_until = -math.inf
        self._is_paused = False

    @property
    def complete_until(self) -> float:
        return self._indexer.complete_until

    def set_pitching_model(self, model: Model | None) -> None:
        super().set_pitching_model(model)
        self._indexer.classifier.set_pitching_model(model)

    def detect_events(self, position: float, shed: bool, is_last: bool) -> list[Event]:
        self._is_paused &= self._budget.update_balance() < RESUME_BALANCE
        events = [] if shed or self._is_paused else self._index_gops(position)
        if is_skipping := shed or self._is_paused:
            self._skipped_until = self._read_until = max(position, self._read_until)
        if is_skipping or is_last or position - self._read_until > MAX_GOP_S:
            self._read_until = max(self._read_until, position - MAX_GOP_S)
            events += self._index_frames(self._decoder.drain_frames(SIZE)) + self._indexer.flush()
            self._decoder.release_context()
        return events

    def search_start(self, highlight: Highlight, profile: Profile, min_start: float) -> list[Event]:
        if self._is_indexed(highlight):
            return []
        return super().search_start(highlight, profile, min_start)

    def search_end(
        self, highlight: Highlight, profile: Profile, may_be_replay: bool
    ) -> Search[list[Event]]:
        if self._is_indexed(highlight):
            return []
        return (yield from super().search_end(highlight, profile, may_be_replay))

    def search_replays(self, highlight: Highlight, profile: Profile) -> Search[list[Event]]:
        if self._is_indexed(highlight):
            return []
        return (yield from super().search_replays(highlight, profile))

    def _is_indexed(self, highlight: Highlight) -> bool:
        return self._skipped_until < highlight.start - MAX_BUILD_UP_S

    def _index_gops(self, position: float) -> list[Event]:
        events: list[Event] = []
        for gop in self._gop_reader.iter_gops(self._read_until, position):
            gop_start = gop.pictures[0].position
            if gop_start <= self._last_gop_start:
                continue
            if gop_start - self._read_until > MAX_FRAME_GAP_S:
                events += self._index_frames(self._decoder.drain_frames(SIZE))
            self._last_gop_start = gop_start
            self._read_until = max(picture.position for picture in gop.pictures)
            events += self._index_frames(self._decoder.decode_gop(gop, SIZE, is_continuation=True))
            self._is_paused = self._budget.update_balance() < PAUSE_BALANCE
            if self._is_paused:
                break
        return events

    def _index_frames(self, frames: Iterable[tuple[float, Pixels]]) -> list[Event]:
        return [e for frame in frames for e in self._indexer.process_frame(Frame(*frame))]
