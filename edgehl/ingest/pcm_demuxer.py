"""The `Demuxer` for PCM frames from a sound card."""

import time

from edgehl.ingest.events import DemuxEvent, DemuxOptions, InputStatus, Programme, Track
from edgehl.ingest.remuxer import Remuxer, RemuxingDemuxer
from edgehl.ingest.sources.events import PcmFrame


class PcmDemuxer(RemuxingDemuxer):
    input_type = PcmFrame

    def __init__(self, options: DemuxOptions, status: InputStatus) -> None:
        track = Track("audio", "aac", 0)
        super().__init__(Programme(None, (track,), track, None), options, status)
        if options.emit_segments:
            self._remuxer = Remuxer([None], status)
        self._outage_start: float | None = None

    def demux_input(self, pcm: PcmFrame) -> list[DemuxEvent]:
        # PCM has no timestamps, so the monotonic clock measures the length of an outage.
        outage_s = time.monotonic() - self._outage_start if self._outage_start else 0.0
        self._outage_start = None
        self._status.faults["overflows"] += pcm.lost_s > 0
        self._add_audio(self._end + (pcm.lost_s + outage_s), [pcm.frame])
        return self._drain_events()

    def mark_discontinuity(self) -> list[DemuxEvent]:
        self._outage_start = self._outage_start or time.monotonic()
        return []
