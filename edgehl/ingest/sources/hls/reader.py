"""Reads an HLS presentation as one MPEG-TS stream."""

import logging
import re
from collections.abc import Generator, Iterator
from functools import partial

from edgehl.errors import InputError
from edgehl.ingest.sources import backoff, libav
from edgehl.ingest.sources.backoff import describe_error
from edgehl.ingest.sources.events import Loss, SourceEvent, Splice
from edgehl.ingest.sources.hls.audio_track import AudioTrack
from edgehl.ingest.sources.hls.failover import FAILURES_BEFORE_SKIP, FailoverReader
from edgehl.ingest.sources.hls.fragment import Fragment
from edgehl.ingest.sources.hls.loader import is_ts_segment
from edgehl.ingest.sources.hls.master_playlist import AudioLabel, Location, Variant
from edgehl.ingest.sources.hls.muxer import FragmentMuxer, TrackInput
from edgehl.ingest.sources.hls.presentation import Presentation
from edgehl.ingest.sources.hls.rendition import HlsSegment, Rendition
from edgehl.ingest.sources.http.client import HttpClient
from edgehl.ingest.sources.http.links import HlsDocument
from edgehl.ingest.sources.polling import MAX_BLOCK_BYTES

log = logging.getLogger(__name__)

MAX_OUTAGE_UNTIL_EOF_S = 30.0
MAX_AUDIO_DELAY_S = 10.0
AUDIO_RETRY_INTERVAL_S = 30.0  # of the variant, after an audio rendition has failed
MISSING_SEGMENTS = "some HLS segments are unavailable"
# MPEG-TS cannot carry these sample entries, so they go to the demuxer, which encodes them as AAC.
_LOSSLESS_AUDIO = re.compile(rb"(?:fLaC|alac|ipcm)\0{6}")


class HlsReader:
    """MPEG-TS segments with muxed audio pass through unchanged. All others are remuxed."""

    def __init__(self, client: HttpClient, document: HlsDocument, until_eof: bool) -> None:
        self._stop_event, self._until_eof = client.stop_event, until_eof
        self._presentation = presentation = Presentation(client, document)
        self._main = FailoverReader(
            presentation,
            presentation.list_variant_locations,
            Rendition(client, until_eof),
            client.stop_event,
        )
        self._audio_tracks: dict[AudioLabel, AudioTrack] = {}
        self._audio_retry_positions_s: dict[AudioLabel, float] = {}
        self._muxer = FragmentMuxer()
        self._unread_segment: HlsSegment | None = None
        self._is_passing_through = False
        self._end = 0  # the timestamp at which the last fragment ended

    def read(self) -> Iterator[SourceEvent]:
        """Return at the end of the playlist. Failures are retried here, to keep the position."""
        try:
            while segment := (yield from self._read_segment()):
                variant = self._presentation.find_variant(self._main.location)
                if not variant.audio and is_ts_segment(segment.data):
                    yield from self._pass_through(segment)
                elif not variant.audio and _LOSSLESS_AUDIO.search(segment.initialization):
                    yield from self._muxer.flush_output()
                    yield from libav.read_stream(self._iter_mp4_stream(segment), None)
                    yield Splice()
                else:
                    yield from self._remux_segment(segment, variant)
                del segment  # before the next one is downloaded
        except OSError as error:
            yield from self._muxer.flush_output()
            raise InputError(describe_error(error)) from None
        yield from self._muxer.flush_output()
        if self._main.is_truncated:
            yield from self._report_loss(MISSING_SEGMENTS)

    def _read_segment(self) -> Generator[SourceEvent, None, HlsSegment | None]:
        segment, self._unread_segment = self._unread_segment, None
        segment = segment or (yield from self._main.read_segment(self._should_retry))
        if segment and segment.is_incomplete:
            yield from self._report_loss(MISSING_SEGMENTS)
        return segment

    def _iter_mp4_stream(self, first: HlsSegment) -> Iterator[SourceEvent]:
        """Yield `first` and its successors as one fragmented MP4 stream, up to a discontinuity."""
        yield first.initialization + first.data
        while segment := (yield from self._read_segment()):
            if segment.is_splice or segment.initialization != first.initialization:
                self._unread_segment = segment
                return
            yield segment.data

    def _should_retry(self, failure_count: int, outage_s: float) -> bool:
        if not self._until_eof or failure_count < backoff.MAX_RETRIES_UNTIL_EOF:
            return True
        return self._main.has_read and outage_s < MAX_OUTAGE_UNTIL_EOF_S

    def _should_retry_audio(self, label: AudioLabel, failure_count: int, outage_s: float) -> bool:
        """An audio rendition must not delay the others, unless the variant is unreachable too."""
        if label in self._audio_retry_positions_s:
            return False
        if failure_count < FAILURES_BEFORE_SKIP and outage_s < MAX_AUDIO_DELAY_S:
            return True
        try:
            location = self._presentation.find_variant(self._main.location).location
            self._main.rendition.reload_playlist(location.url)
        except OSError:
            return self._should_retry(failure_count, outage_s)
        return False

    def _report_loss(self, reason: str) -> Iterator[Loss]:
        """A gap in a live stream is an outage, as for any other live source."""
        if self._until_eof or not self._main.rendition.is_live:
            yield Loss("audio", reason)

    def _pass_through(self, segment: HlsSegment) -> Iterator[SourceEvent]:
        if not self._is_passing_through:
            self._audio_tracks.clear()
            yield from self._muxer.flush_output()
        elif segment.is_splice:
            yield Splice()
        if segment.initialization:
            yield segment.initialization
        self._is_passing_through = True
        for offset in range(0, len(segment.data), MAX_BLOCK_BYTES):
            yield segment.data[offset : offset + MAX_BLOCK_BYTES]

    def _remux_segment(self, segment: HlsSegment, variant: Variant) -> Iterator[SourceEvent]:
        try:
            main = Fragment(segment, self._end, is_audio_only=False)
        except OSError as error:
            log.warning("skipped an HLS segment: %s", describe_error(error))
            yield Loss("audio", describe_error(error))
            return
        self._end = main.end
        if self._is_passing_through:
            self._is_passing_through = False
            yield Splice()
        tracks = [TrackInput(variant.muxed_audio, main, main.pop_packets(main.end + 1))]
        labels = [label for label, _ in variant.audio]
        self._audio_tracks = {k: v for k, v in self._audio_tracks.items() if k in labels}
        for label in labels:
            is_default = len(tracks) == 1 and not any(s.type == "audio" for s in main.streams)
            if track := (yield from self._read_audio(label, is_default, segment, main)):
                tracks.append(track)
        yield from self._muxer.mux_tracks(tracks)

    def _read_audio(
        self, label: AudioLabel, is_default: bool, segment: HlsSegment, main: Fragment
    ) -> Generator[SourceEvent, None, TrackInput | None]:
        if segment.position_s < self._audio_retry_positions_s.get(label, 0.0):
            return None
        list_locations = partial(self._list_audio_locations, label)
        if label not in self._audio_tracks:
            if not list_locations():
                return None
            rendition = self._main.rendition.create_sibling(segment)
            reader = FailoverReader(self._presentation, list_locations, rendition, self._stop_event)
            self._audio_tracks[label] = AudioTrack(
                reader, None if is_default else label.language or "und"
            )
        track = self._audio_tracks[label]
        try:
            packets = yield from track.read_packets(main, partial(self._should_retry_audio, label))
        except OSError as error:
            del self._audio_tracks[label]
            self._audio_retry_positions_s[label] = segment.position_s + AUDIO_RETRY_INTERVAL_S
            name = f"the HLS audio rendition {label.language or label.name!r:.40}"
            yield track.create_loss(f"{name} is unavailable: {describe_error(error)}")
            return None
        self._audio_retry_positions_s.pop(label, None)
        template = track.template or track.fragment
        return TrackInput(label, template, packets) if template else None

    def _list_audio_locations(self, label: AudioLabel) -> list[Location]:
        return self._presentation.list_audio_locations(label, self._main.location)
