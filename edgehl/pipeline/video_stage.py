"""Refines the highlights of the audio stage with video events.

Highlights are processed strictly in order, and each passes through these states:

    AWAITING_START  until its audio is final. It then gets its start and its thumbnail.
    AWAITING_END    until any replay has had time to start, and then until it has ended. It then
                    gets its end and its replays.
    DONE            It has been emitted as final or withdrawn. Without usable video, or inside a
                    replay of the previous highlight, it skips AWAITING_END.

A weak candidate that a change of score promotes is final at once, and is revised with its replays.

The video that each transition reads depends only on the highlight, never on the timing of calls.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from edgehl.config.profiles import load_profile
from edgehl.config.settings import DetectionSettings, VideoSettings
from edgehl.highlights import boundaries
from edgehl.ingest.ts.gop_reader import SegmentGopReader
from edgehl.media.libav import MAX_FRAME_PIXELS
from edgehl.models.loader import load_model
from edgehl.pipeline.continuous_video import ContinuousEventSource
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.pipeline.gated_video import GatedEventSource
from edgehl.pipeline.score_stage import ScoreStage
from edgehl.records import DetectionResults, Event, GopReader, Highlight
from edgehl.video.boundary_search import Search
from edgehl.video.model_spec import PITCHING_MODEL

log = logging.getLogger(__name__)

# The software frame size limit per unit of video.cpu_budget: HD by default, 4K from 1.
PIXELS_PER_CORE = 4 * 2048 * 1152
LOOKAHEAD_S = 5.0  # a search reads this far beyond the end of its range
ANNOUNCEMENT_DELAY_S = 15.0  # with LOOKAHEAD_S, from the start of a highlight to its detection
EVENT_HISTORY_S = 300.0
START_HISTORY_S = 1800.0  # exceeds the age of any highlight that the score stage revises


class _State(Enum):
    AWAITING_START = auto()
    AWAITING_END = auto()
    DONE = auto()


@dataclass(slots=True)
class _PendingHighlight:
    detected: Highlight  # the audio stage's latest revision
    aligned: Highlight  # with its start and thumbnail, once past AWAITING_START
    state: _State = _State.AWAITING_START
    search: Search[list[Event]] | None = None  # for the end and the replays
    resume_position: float = 0.0  # of `search`


class VideoStage:
    """One recording's video state. Only `get_counters` may be called from another thread."""

    def __init__(
        self,
        video: VideoSettings,
        detection: DetectionSettings,
        gop_reader: GopReader,
        cpu_budget: CpuBudget | None,
    ) -> None:
        self._gop_reader = gop_reader
        self._budget = cpu_budget or CpuBudget(None)
        self._budget_time_s = self._budget.programme_time_s
        self._position = 0.0
        is_continuous = video.mode == "continuous"
        max_pixels = round(PIXELS_PER_CORE * max(video.cpu_budget, 0.25))
        if is_continuous and cpu_budget is None:
            max_pixels = MAX_FRAME_PIXELS
        source_class = ContinuousEventSource if is_continuous else GatedEventSource
        self._source = source_class(gop_reader, video.decoder, max_pixels, self._budget)
        self._score_stage = ScoreStage()
        self._pending: dict[int, _PendingHighlight] = {}  # by number, in order
        self._promoted: list[_PendingHighlight] = []  # awaiting their replays
        self._starts: dict[int, float] = {}  # of the recent highlights, by number
        self._last_final: Highlight | None = None
        self._event_history: list[Event] = []
        self._output_events: list[Event] = []
        self._output_highlights: list[Highlight] = []
        self._skipped_count = 0
        self.update_settings(detection)

    def get_counters(self) -> dict[str, int | str]:
        decoders = self._source.decoders
        return {
            "pictures_decoded": sum(decoder.frame_count for decoder in decoders),
            "decode_errors": sum(decoder.error_count for decoder in decoders),
            "highlights_skipped": self._skipped_count,
            "decoder": decoders[-1].in_use,
        }

    def update_settings(self, detection: DetectionSettings) -> None:
        profile = load_profile(detection.profile)
        self._source.set_pitching_model(
            load_model(PITCHING_MODEL, detection.backend, detection.models)
            if profile.starts_at_pitch
            else None
        )
        self._profile = profile
        self._score_stage.is_enabled = profile.score_change

    def add_highlight(self, highlight: Highlight) -> None:
        """Queue a revision from the audio stage. It is emitted as provisional or withdrawn."""
        self._starts[highlight.number] = highlight.start
        if highlight.state == "withdrawn":
            self._pending.pop(highlight.number, None)
            self._output_highlights.append(highlight)
        else:
            new = _PendingHighlight(highlight, highlight)
            self._pending.setdefault(highlight.number, new).detected = highlight
            self._output_highlights.append(replace(highlight, state="provisional"))

    def add_candidates(self, candidates: tuple[Highlight, ...]) -> None:
        """Queue weak candidates. One is emitted as final only if the score changes."""
        self._score_stage.add_candidates(candidates)

    def advance_to(self, position: float, shed: bool = False) -> DetectionResults:
        """Process up to `position`, where video and audio are complete. `shed` skips decoding."""
        results = self._process_video(position, shed, is_last=False)
        if isinstance(self._gop_reader, SegmentGopReader):  # a container would be probed again
            self._gop_reader.close()
        return results

    def finish_recording(self, position: float, shed: bool = False) -> DetectionResults:
        """Finalise every pending highlight. The recording ends at `position`."""
        for pending in self._pending.values():
            pending.detected = replace(pending.detected, state="final")
        results = self._process_video(position, shed, is_last=True)
        self._gop_reader.close()
        for decoder in self._source.decoders:
            decoder.stop_child()
        return results

    def _has_video(self, start: float, end: float) -> bool:
        return next(self._gop_reader.iter_gops(max(start, 0.0), end), None) is not None

    def _process_video(self, position: float, shed: bool, is_last: bool) -> DetectionResults:
        elapsed_s, self._position = position - self._position, position
        self._budget_time_s = self._budget.begin_work(self._budget_time_s, elapsed_s)
        source = self._source
        events = source.detect_events(position, shed, is_last)
        self._output_events += events
        self._event_history += events
        ready_until = min(math.inf if is_last else position - LOOKAHEAD_S, source.complete_until)
        for number, pending in list(self._pending.items()):
            self._advance_highlight(pending, ready_until, shed)
            if pending.state is not _State.DONE:
                break
            del self._pending[number]
            source.clear_cache()
        reader = None if shed else source.frame_reader
        highlights = self._score_stage.process(self._output_highlights, position, reader, is_last)
        self._queue_promoted(highlights, position)
        if revisions := list(self._attach_promoted_replays(ready_until, shed)):
            highlights += self._score_stage.process(revisions, position, None)
        source.release_decoder(position)
        self._budget.update_balance()
        unfinished = *self._pending.values(), *self._promoted
        oldest = min((pending.detected.start for pending in unfinished), default=position)
        self._event_history = [e for e in self._event_history if e.end > oldest - EVENT_HISTORY_S]
        results = DetectionResults((), tuple(self._output_events), tuple(highlights))
        self._output_events, self._output_highlights = [], []
        return results

    def _queue_promoted(self, highlights: list[Highlight], position: float) -> None:
        for highlight in highlights:
            if highlight.state == "withdrawn":
                self._starts.pop(highlight.number, None)
            elif highlight.number not in self._starts:
                self._starts[highlight.number] = highlight.start
                unranked = self._score_stage.get_unranked(highlight.number)
                self._promoted.append(_PendingHighlight(unranked, unranked))
        self._starts = {n: s for n, s in self._starts.items() if s > position - START_HISTORY_S}

    def _attach_promoted_replays(self, ready_until: float, shed: bool) -> Iterator[Highlight]:
        """Yield the revision of each promoted candidate whose search has found a replay."""
        while self._promoted:
            pending = self._promoted[0]
            promoted, profile = pending.detected, self._profile
            max_start = boundaries.get_search_ranges(promoted, profile).max_replay_start
            pending.search = pending.search or self._source.search_replays(promoted, profile)
            pending.resume_position = max(pending.resume_position, max_start + ANNOUNCEMENT_DELAY_S)
            if pending.resume_position > ready_until:
                return
            if not (shed or self._resume_search(pending, ready_until)):
                return
            del self._promoted[0]
            max_end = min((s for s in self._starts.values() if s > promoted.peak), default=math.inf)
            replays = [event for event in self._event_history if event.kind == "replay"]
            revision = boundaries.align_end(promoted, profile, replays, max_end)
            if revision.replays:
                yield revision

    def _advance_highlight(
        self, pending: _PendingHighlight, ready_until: float, shed: bool
    ) -> None:
        """Make each transition of the first pending highlight whose inputs are complete."""
        detected = pending.detected
        if detected.state != "final" or ready_until < detected.peak:
            return
        if pending.state is _State.AWAITING_START:
            pending.state = self._resolve_start(pending, shed)
        if pending.state is _State.AWAITING_END:
            max_start = boundaries.get_search_ranges(detected, self._profile).max_replay_start
            _, *later = (other.detected for other in self._pending.values())
            later = [other for other in later if other.start < max_start]
            is_audio_final = all(other.state == "final" for other in later)
            is_ready = is_audio_final and ready_until >= max_start + ANNOUNCEMENT_DELAY_S
            if is_ready and (shed or self._resume_search(pending, ready_until)):
                self._resolve_end(pending, later, max_start)
                pending.state = _State.DONE

    def _resume_search(self, pending: _PendingHighlight, ready_until: float) -> bool:
        """Search for the end and the replays up to `ready_until`. Return whether it is done."""
        if pending.search is None:
            may_be_replay = self._may_be_replay(pending.detected)
            pending.search = self._source.search_end(pending.detected, self._profile, may_be_replay)
        try:
            while pending.resume_position <= ready_until:
                pending.resume_position = next(pending.search)
        except StopIteration as stop:
            self._record_search(stop.value or [])  # None if an earlier call raised
            return True
        return False

    def _resolve_start(self, pending: _PendingHighlight, shed: bool) -> _State:
        detected, profile = pending.detected, self._profile
        if self._withdraw_if_replay(detected):
            return _State.DONE
        min_start = boundaries.get_end_with_replays(self._last_final) if self._last_final else 0.0
        if self._has_video(detected.start, detected.end):
            reader = self._source.frame_reader
            if not shed and (thumbnail := reader.create_thumbnail(detected.peak, is_shared=True)):
                self._record_search(self._source.search_start(detected, profile, min_start))
                events = self._get_events_before(detected.peak)
                aligned = boundaries.align_start(detected, profile, events, min_start)
                pending.aligned = replace(aligned, thumbnail=thumbnail)
                self._output_highlights.append(replace(pending.aligned, state="provisional"))
                return _State.AWAITING_END
            self._record_skip(detected)
        self._emit_final(boundaries.align_start(detected, profile, [], min_start))
        return _State.DONE

    def _resolve_end(
        self, pending: _PendingHighlight, later: list[Highlight], max_replay_start: float
    ) -> None:
        detected, profile = pending.detected, self._profile
        if not self._withdraw_if_replay(detected):
            events = self._get_events_before(max_replay_start + ANNOUNCEMENT_DELAY_S)
            live = [h for h in later if not boundaries.find_enclosing_replay(h, profile, events)]
            max_end = live[0].start if live else math.inf
            self._emit_final(boundaries.align_end(pending.aligned, profile, events, max_end))

    def _may_be_replay(self, detected: Highlight) -> bool:
        last = self._last_final
        if last is None:
            return False
        is_in_replay = detected.start < boundaries.get_end_with_replays(last)
        return is_in_replay or detected.start - last.end < boundaries.MAX_SAME_PLAY_GAP_S

    def _withdraw_if_replay(self, detected: Highlight) -> bool:
        """If `detected` lies in a replay of the last final highlight, attach the replay to that."""
        events = self._get_events_before(detected.peak)
        replay = boundaries.find_enclosing_replay(detected, self._profile, events)
        if not (replay and self._last_final and self._may_be_replay(detected)):
            return False
        self._output_highlights.append(replace(detected, state="withdrawn"))
        self._emit_final(boundaries.attach_replay(self._last_final, replay))
        return True

    def _emit_final(self, highlight: Highlight) -> None:
        if highlight != self._last_final:
            self._last_final = highlight
            self._output_highlights.append(highlight)

    def _get_events_before(self, position: float) -> list[Event]:
        """Exclude later events, whose presence depends on the timing of calls."""
        return [event for event in self._event_history if event.start < position]

    def _record_search(self, events: list[Event]) -> None:
        events = [event for event in events if event not in self._event_history]
        self._event_history += events
        kinds = self._source.reported_search_kinds
        self._output_events += [event for event in events if event.kind in kinds]

    def _record_skip(self, highlight: Highlight) -> None:
        self._skipped_count += 1
        log.log(
            logging.DEBUG if self._skipped_count > 1 else logging.WARNING,
            "the bookmark at %.0f s uses audio only: its video is corrupt"
            " or exceeds video.cpu_budget",
            highlight.peak,
        )
