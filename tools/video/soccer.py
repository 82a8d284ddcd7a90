"""Goals with replays, edited from the real match footage.

The footage keeps its score graphic and its own cuts. Only the wipes and the order are synthetic.
"""

import subprocess
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from edgehl.config.settings import DetectionSettings, VideoSettings
from edgehl.ingest.libav_gop_reader import LibavGopReader
from edgehl.media.libav import get_origin_s, open_media
from edgehl.pipeline.video_stage import VideoStage
from edgehl.records import Highlight, Span, VideoMode
from tools.benchmark.inputs import ENCODINGS as BROADCAST_ENCODINGS
from tools.video.augmentation import SIZE
from tools.video.editing import Shot, get_shot_starts
from tools.video.wipes import Designs

FOOTAGE = "dev/footage/soccer-goal.mp4"
FOOTAGE_GOAL = Highlight(0, 11.5, 24.5, 52.0, 0.9, (), "final")  # as the audio stage reports it
FOOTAGE_REPLAY = Span(58, 99)
RATE_HZ = 25
# Ranges of the footage, in seconds, that contain no logo wipe.
LIVE_RANGES = ((2, 29), (137, 161), (177, 232), (236, 265))
CELEBRATION_RANGES = ((30, 57), (119, 137), (161, 178))
REPLAY_RANGES = ((59, 98),)
_CBR = {"b": "300k", "maxrate": "300k", "bufsize": "300k"}
ENCODINGS = {
    "h264-cbr": ("libx264", {**_CBR, "bf": "3"}),
    "h264-scenecut": ("libx264", {"crf": "25", "sc_threshold": "40"}),
    "h264-long-gop": ("libx264", {**_CBR, "g": "50", "x264-params": "open-gop=1"}),
    "mpeg2": ("mpeg2video", {"g": "12", "b": "700k", "sc_threshold": "1000000000"}),
}


def load_footage(corpus: Path, cache: Path) -> np.ndarray:
    """Return the frames at `SIZE`, without the duplicates that raised 25 fps to 30."""
    path = cache / "footage.bgr"
    if not path.exists():
        partial, filters = path.with_stem("partial"), "scale={}:{},decimate=6".format(*SIZE)
        options = ["-vf", filters, "-f", "rawvideo", "-pix_fmt", "bgr24", "-y", partial]
        subprocess.run(["ffmpeg", "-v", "error", "-i", corpus / FOOTAGE, *options], check=True)
        partial.rename(path)
    return np.memmap(path, np.uint8, "r").reshape(-1, SIZE[1], SIZE[0], 3)


def transcode_video(
    source: Path, name: str, cache: Path, duration_s: float, is_fast: bool = False
) -> Path:
    """Return the path of a cached copy of `source` in the benchmarks' encoding `name`.

    `is_fast` takes a fifth of the time: no noise fills the bit rate, and x264 searches less.
    """
    path, encoding = cache / f"{source.stem}-{name}.ts", BROADCAST_ENCODINGS[name]
    if not path.exists():
        filters = encoding.filters + ("" if is_fast else ",noise=c0s=4:c0f=t")
        options = f"-vf {filters} {encoding.video_options} -an -threads 1 -t {duration_s} -y"
        options += "".join(f" -{o} {encoding.bit_rate}" for o in ("b:v", "maxrate", "bufsize"))
        if is_fast:
            options = options.replace("superfast", "ultrafast -coder 1") + " -sws_flags bilinear"
        partial = path.with_stem(f"{path.stem}.partial")
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", source, *options.split(), partial], check=True
        )
        partial.rename(path)
    return path


def build_plays(
    frames: np.ndarray, seed: int, designs: Designs, play_count: int
) -> tuple[list[Shot], list[Highlight]]:
    """Return the shots and the audio's highlights. One play in seven has no replay."""
    rng, shots, highlights = np.random.default_rng(seed), [], []

    def create_shot(ranges, duration_s: float, transition: str = "cut") -> Shot:
        start, end = rng.choice([r for r in ranges if r[1] - r[0] >= duration_s + 2])
        offset_s = rng.uniform(start + 1, end - duration_s - 1)
        return Shot(
            lambda time_s: frames[int((offset_s + time_s) * RATE_HZ)],
            duration_s,
            transition,
            has_overlay=False,
        )

    for number, wipe in zip(range(play_count), cycle([*designs, None])):
        shots.append(create_shot(LIVE_RANGES, 15))
        peak = get_shot_starts(shots)[-1] - 4
        highlights.append(Highlight(number, peak - 9, peak, peak + 9, 0.8, (), "final"))
        celebration_s = rng.uniform(5, 32)
        shots += [create_shot(CELEBRATION_RANGES, celebration_s / 2) for _ in range(2)]
        if wipe:
            shots.append(
                replace(create_shot(REPLAY_RANGES, rng.uniform(6, 35), wipe), label="replay")
            )
        shots.append(create_shot(LIVE_RANGES, 25 if wipe else 45, wipe or "cut"))
    return shots, highlights


def refine_highlights(
    path: Path, highlights: list[Highlight], mode: VideoMode
) -> tuple[list[Highlight], int]:
    """Return the video stage's final `highlights`, and the number of frames that it decoded."""
    with open_media(str(path)) as container:
        origin_s, duration_s = get_origin_s(container), container.duration / 1e6
    reader = LibavGopReader(path, origin_s)
    stage = VideoStage(VideoSettings(mode), DetectionSettings("soccer"), reader, None)
    for highlight in highlights:
        stage.add_highlight(highlight)
    finals = {
        h.number: h for h in stage.finish_recording(duration_s).highlights if h.state == "final"
    }
    frame_count = int(stage.get_counters()["pictures_decoded"])
    return [finals.get(highlight.number, highlight) for highlight in highlights], frame_count
