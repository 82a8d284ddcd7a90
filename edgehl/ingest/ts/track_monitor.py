"""Reports the packet loss, scrambling and losses of a programme's audio and video tracks."""

from collections import Counter

import numpy as np

from edgehl.ingest.events import InputStatus, Track
from edgehl.ingest.ts.packets import HAS_PAYLOAD, SCRAMBLED, ContinuityCounter, PacketBlock
from edgehl.ingest.ts.probe import SCRAMBLED_PROBLEM
from edgehl.media.libav import has_decoder

MAX_SCRAMBLED_PACKETS = 300  # 3 s of audio at 128 kbit/s
# Video before the first keyframe is undecodable. More than these durations of it is a loss.
MAX_KEYFRAME_INTERVAL_S, MAX_VIDEO_WITHOUT_KEYFRAME_S = 10.0, 2.0


class TrackMonitor:
    def __init__(self, status: InputStatus, is_recording: bool) -> None:
        """Unless `is_recording`, no video is lost."""
        self._status, self._is_recording = status, is_recording
        self._audio: Track | None = None
        self._video: Track | None = None
        self._counters: dict[int, ContinuityCounter] = {}
        self._scrambled_counts: Counter[int] = Counter()  # in consecutive blocks, by PID
        self._dropped_video_s = 0.0  # since the last keyframe
        self._has_keyframe = False
        self._decoder_problem: str | None = None

    def set_tracks(self, audio: Track | None, video: Track | None) -> None:
        self._audio, self._video = audio, video
        pids = [track.pid for track in (audio, video) if track]
        self._counters = {pid: self._counters.get(pid) or ContinuityCounter() for pid in pids}
        self._decoder_problem = None
        if audio and not has_decoder(audio.codec):
            self._decoder_problem = f"there is no decoder for the {audio.codec} audio track"

    def follows_packet_loss(self, block: PacketBlock, index: int) -> bool:
        """Call this before `update(block)`."""
        return not self._counters[int(block.pids[index])].is_next(block, index)

    def update(self, block: PacketBlock) -> None:
        status = self._status
        for pid, counter in self._counters.items():
            headers = block.headers.take(block.find_packets(pid))
            headers = headers[headers & HAS_PAYLOAD != 0]
            if not len(headers):
                continue
            deltas = counter.compute_deltas(headers)
            status.faults["packet_losses"] += int(np.count_nonzero(deltas > 1))
            is_audio = self._audio is not None and pid == self._audio.pid
            self._count_scrambled(pid, is_audio, int(np.count_nonzero(headers & SCRAMBLED)))
            if is_audio or self._audio is None:
                status.scrambled = bool(headers[-1] & SCRAMBLED)
            if is_audio:
                status.add_loss("audio", self._decoder_problem)
        status.problem = SCRAMBLED_PROBLEM if status.scrambled else self._decoder_problem

    def add_dropped_picture(self, duration_s: float) -> None:
        self._dropped_video_s += duration_s

    def add_keyframe(self) -> None:
        self._report_dropped_video(MAX_KEYFRAME_INTERVAL_S)
        self._has_keyframe, self._dropped_video_s = True, 0.0

    def report_final_loss(self) -> None:
        limit_s = MAX_KEYFRAME_INTERVAL_S if self._has_keyframe else MAX_VIDEO_WITHOUT_KEYFRAME_S
        self._report_dropped_video(limit_s)

    def _count_scrambled(self, pid: int, is_audio: bool, count: int) -> None:
        self._scrambled_counts[pid] = self._scrambled_counts[pid] + count if count else 0
        if self._scrambled_counts[pid] > MAX_SCRAMBLED_PACKETS:
            if is_audio:
                self._status.add_loss("audio", "the audio is scrambled")
            elif self._is_recording:
                self._status.add_loss("video", "the video is scrambled")

    def _report_dropped_video(self, limit_s: float) -> None:
        if self._video and self._is_recording and self._dropped_video_s > limit_s:
            reason = f"{self._dropped_video_s:.0f} s of {self._video.codec} video has no keyframe"
            self._status.add_loss("video", reason)
