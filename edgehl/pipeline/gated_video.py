"""The `gated` event source, which decodes only near highlights."""

import math
from functools import partial

from edgehl.highlights import boundaries
from edgehl.media.decoder_process import DecoderProcess
from edgehl.models.loader import Model, load_model
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.pipeline.frame_reader import BandReader, FrameReader
from edgehl.records import Event, GopReader, Highlight, Profile, Span
from edgehl.video.boundary_search import Search
from edgehl.video.model_spec import WIPE_MODEL
from edgehl.video.replay_search import ReplaySearch
from edgehl.video.shot_search import PitchingShotSearch, find_nearest_cuts
from edgehl.video.view_classifier import ViewClassifier

# Starting the decoder's process costs as much CPU time as three HD keyframes, so it outlives the
# intervals between searches during play.
CHILD_IDLE_TIMEOUT_S = 120.0  # of programme time


class GatedEventSource:
    # The kinds of search result that are reported. The others are too incomplete for a timeline.
    reported_search_kinds: tuple[str, ...] = ("replay",)

    def __init__(
        self, gop_reader: GopReader, hardware: str | None, max_pixels: int, budget: CpuBudget
    ) -> None:
        self._search_decoder = DecoderProcess(hardware, max_pixels, budget.charge_cpu)
        self.decoders = [self._search_decoder]  # the last decodes the most
        self._create_reader = partial(FrameReader, gop_reader, self._search_decoder, budget)
        self.frame_reader = self._create_reader()
        self._band_reader = BandReader(self.frame_reader)
        self._classifier = ViewClassifier()
        self._replay_search = self._create_replay_search(self.frame_reader, self._band_reader)
        self._searched_until = 0.0
        self._last_decode_position = 0.0

    @property
    def complete_until(self) -> float:
        """`detect_events` has returned all of its events that start earlier."""
        return math.inf

    def set_pitching_model(self, model: Model | None) -> None:
        self._classifier.set_pitching_model(model)

    def detect_events(self, position: float, shed: bool, is_last: bool) -> list[Event]:
        """Return the new events up to `position` that were detected without a search."""
        return []

    def clear_cache(self) -> None:
        self.frame_reader.clear_cache()
        self._band_reader.clear_cache()

    def release_decoder(self, position: float) -> None:
        """Free the codec context after each use, and stop the child process once it is idle."""
        if self._search_decoder.has_context:
            self._last_decode_position = position
            self._search_decoder.release_context()
        elif position > self._last_decode_position + CHILD_IDLE_TIMEOUT_S:
            self._search_decoder.stop_child()

    def search_start(self, highlight: Highlight, profile: Profile, min_start: float) -> list[Event]:
        """Return the events that determine the start of `highlight`."""
        ranges = boundaries.get_search_ranges(highlight, profile)
        if detector := self._classifier.pitching:
            max_start = ranges.max_pitch_start
            if events := PitchingShotSearch(self.frame_reader, detector).find_previous(
                max_start,
                min_end=max(min_start, max_start - boundaries.MAX_PITCH_GAP_S),
                min_start=max(min_start - 2, max_start - boundaries.MAX_BUILD_UP_S - 2, 0.0),
            ):
                return events
        return find_nearest_cuts(self._band_reader, highlight.start, ranges.start)

    def search_end(
        self, highlight: Highlight, profile: Profile, may_be_replay: bool
    ) -> Search[list[Event]]:
        """Return the events that determine the end and the replays of `highlight`."""
        ranges = boundaries.get_search_ranges(highlight, profile)
        after_peak = highlight.peak + 1
        if not may_be_replay:
            self._replay_search.reset_baseline([highlight.start, ranges.onset, highlight.peak])
        for frame in self.frame_reader.get_cached_frames():
            if frame.position <= after_peak:
                self._classifier.overlay.add_view(frame)
        start = max(ranges.onset if may_be_replay else highlight.peak, self._searched_until)
        events: list[Event] = []
        if start < ranges.max_replay_start:
            start_range = Span(start, ranges.max_replay_start)
            events = yield from self._replay_search.find_replays(start_range)
            replay_ends = [event.end for event in events if event.kind == "replay"]
            self._searched_until = max([start_range.end, *replay_ends])
        if detector := self._classifier.pitching:
            search = PitchingShotSearch(self.frame_reader, detector)
            events += search.find_next(Span(after_peak, ranges.end.end))
        # The cut search is unnecessary if a known cut, replay or pitch ends the highlight.
        ends = [e.start for e in events if e.kind != "cut" or e.start >= ranges.end.start]
        if not any(after_peak < end <= ranges.end.end for end in ends):
            events += find_nearest_cuts(self._band_reader, highlight.end, ranges.end)
        return events

    def search_replays(self, highlight: Highlight, profile: Profile) -> Search[list[Event]]:
        """Return the replays of `highlight`, independently of any `search_end` in progress."""
        ranges, reader = boundaries.get_search_ranges(highlight, profile), self._create_reader()
        search = self._create_replay_search(reader, BandReader(reader))
        search.reset_baseline([highlight.start, ranges.onset, highlight.peak])
        return (yield from search.find_replays(Span(highlight.peak, ranges.max_replay_start)))

    def _create_replay_search(self, reader: FrameReader, band_reader: BandReader) -> ReplaySearch:
        return ReplaySearch(reader, band_reader, self._classifier, load_model(WIPE_MODEL))
