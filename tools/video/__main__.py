"""Build test broadcasts from the corpus's video and audio, and score the video detectors on them.

    python -m tools.video CORPUS CACHE [SET...]

The transitions, the slow motion and the pairing of audio with video are synthetic, so the ground
truth is exact. Broadcasts are cached in CACHE: empty it after changing a sequence.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edgehl.config.settings import DetectionSettings, Settings, SourceSettings, VideoSettings
from edgehl.pipeline.file_analysis import Analysis, analyze_file
from edgehl.records import SAMPLE_RATE_HZ, Event, Highlight, Span, VideoMode
from tools.audio_io import decode_audio
from tools.video import sequences, soccer
from tools.video.clips import ClipGenerator
from tools.video.editing import TRANSITION_S, Shot, get_shot_starts, write_broadcast
from tools.video.wipes import HELD_OUT_WIPES, TUNING_WIPES, Designs

CUT_TOLERANCE_S = 0.13
START_TOLERANCE_S = 0.5
MODES: tuple[VideoMode, ...] = ("gated", "continuous")
FRAME_SIZES = ("1080i", "576i")
CODECS = {  # by frame rate, so that each set covers several codecs
    25: ("libx264", {}),
    30: ("mpeg2video", {"g": "15", "b": "900k", "sc_threshold": "1000000000"}),
    50: ("libx264", {"x264-params": "open-gop=1", "b": "600k"}),
    60: ("libx264", {"bf": "3", "b": "600k"}),
}
# (frame rate, unique frame rate)
LOW_RATES_HZ = ((25, 12.5), (30, 24), (30, 15), (50, 24), (50, 25), (60, 24), (60, 30))

Counts = Iterator[tuple[str, int, int]]  # (metric, count, total)


@dataclass
class Workspace:
    corpus: Path
    cache: Path
    clips: ClipGenerator

    def build_broadcast(
        self, name: str, shots: list[Shot], rate_hz: int, samples=None, encoding=None
    ) -> Path:
        path = self.cache / f"{name}-{rate_hz}.ts"
        if not path.exists():
            partial_path = path.with_stem("partial")
            write_broadcast(
                partial_path, shots, rate_hz, *(encoding or CODECS[rate_hz]), samples
            ).rename(path)
        return path

    def detect_events(self, kind: str, name: str, shots: list[Shot], rate_hz: int) -> list[Event]:
        analysis = analyze_broadcast(self.build_broadcast(name, shots, rate_hz), "continuous")
        return [event for event in analysis.events if event.kind == kind]


def analyze_broadcast(path: Path, mode: VideoMode) -> Analysis:
    settings = Settings(detection=DetectionSettings("baseball"), video=VideoSettings(mode))
    return analyze_file(SourceSettings(str(path)), settings, trace=True)


def get_labelled_spans(shots: list[Shot], label: str) -> list[Span]:
    pairs = zip(shots, get_shot_starts(shots), strict=False)
    return [Span(start, start + shot.duration_s) for shot, start in pairs if shot.label == label]


def get_overlap_s(span: Span | Event, others: Iterable[Span | Event]) -> float:
    return sum(max(min(span.end, o.end) - max(span.start, o.start), 0) for o in others)


def is_covered(span: Span | Event, others: Iterable[Span | Event], fraction: float = 0.5) -> bool:
    """Return whether `others` overlap more than `fraction` of `span`."""
    return get_overlap_s(span, others) > fraction * (span.end - span.start)


def score_transitions(workspace: Workspace) -> Counts:
    for seed in range(3):
        shots = sequences.build_transitions(workspace.clips.set_seed(seed))
        for rate_hz in (25, 50):
            cuts = workspace.detect_events("cut", f"edits{seed}", shots, rate_hz)
            unmatched = set(cuts)
            for shot, start in zip(shots[1:], get_shot_starts(shots)[1:], strict=False):
                radius_s = TRANSITION_S[shot.transition] / 2 + CUT_TOLERANCE_S
                matches = {c for c in cuts if c.start - radius_s <= start <= c.end + radius_s}
                unmatched -= matches
                if shot.transition == "cut":
                    matches = {c for c in matches if c.start == c.end}
                yield f"{shot.transition} found at {rate_hz} fps", bool(matches), 1
            yield f"shots with a false cut at {rate_hz} fps", len(unmatched), len(shots)


def score_slow_motion(workspace: Workspace) -> Counts:
    clips = workspace.clips
    for seed in range(2):
        for rate_hz in CODECS:
            shots = sequences.build_slow_motion(clips.set_seed(seed), rate_hz)
            replays = workspace.detect_events("replay", f"slow{seed}", shots, rate_hz)
            for expected in get_labelled_spans(shots, "replay"):
                yield "slow motion found", is_covered(expected, replays), 1
            for live in get_labelled_spans(shots, ""):
                yield "live shots classified as replays", is_covered(live, replays), 1
    metric = "replays in film, doubled and static shots"
    for rate_hz, unique_rate_hz in LOW_RATES_HZ:
        shots = sequences.build_low_frame_rate(clips.set_seed(rate_hz), unique_rate_hz)
        replays = workspace.detect_events("replay", f"held{unique_rate_hz}", shots, rate_hz)
        yield metric, len(replays), len(shots)
    for rate_hz in (30, 50, 60):
        shots = sequences.build_inserts(clips.set_seed(rate_hz))
        yield metric, len(workspace.detect_events("replay", "inserts", shots, rate_hz)), len(shots)


def score_baseball(workspace: Workspace) -> Counts:
    label_paths = sorted(workspace.corpus.glob("dev/mixed/*.json"))
    for seed, (label_path, rate_hz) in enumerate(zip(label_paths, CODECS, strict=False)):
        labels = json.loads(label_path.read_text())
        plays, samples = labels["highlights"], decode_audio(label_path.with_name(labels["media"]))
        duration_s = len(samples) / SAMPLE_RATE_HZ
        shots = sequences.build_baseball(workspace.clips.set_seed(seed), plays, duration_s, rate_hz)
        path = workspace.build_broadcast(f"baseball{seed}", shots, rate_hz, samples)
        analyses = {mode: analyze_broadcast(path, mode) for mode in MODES}
        replays = get_labelled_spans(shots, "replay")
        for (onset, offset), pitch in zip(plays, get_labelled_spans(shots, "play"), strict=True):
            expected = [replay for replay in replays if 0 < replay.start - offset < 20]
            highlights = {
                mode: next(
                    (h for h in result.highlights if h.start < offset and onset < h.end), None
                )
                for mode, result in analyses.items()
            }
            yield "plays bookmarked", all(highlights.values()), 1
            if not all(highlights.values()):
                continue
            for mode, highlight in highlights.items():
                yield f"{mode}: starts at the pitch", _is_close(highlight.start, pitch.start), 1
                for replay in expected:
                    yield f"{mode}: replays attached", is_covered(replay, highlight.replays), 1
                has_false = any(not is_covered(replay, expected) for replay in highlight.replays)
                yield f"{mode}: plays with a false replay", has_false, 1
            starts = highlights["gated"].start, highlights["continuous"].start
            yield "the two modes agree on the start", _is_close(*starts), 1


def score_soccer(workspace: Workspace, designs: Designs, first_seed: int) -> Counts:
    footage = soccer.load_footage(workspace.corpus, workspace.cache)
    for seed, encoding in enumerate(soccer.ENCODINGS.values(), first_seed):
        shots, plays = soccer.build_plays(footage, seed, designs, max(14, len(designs) + 1))
        path = workspace.build_broadcast(f"soccer{seed}", shots, soccer.RATE_HZ, None, encoding)
        yield from compare_modes(path, plays, get_labelled_spans(shots, "replay"))


def score_frame_sizes(workspace: Workspace) -> Counts:
    """One edit with held-out wipes, at the frame sizes of broadcasts."""
    footage = soccer.load_footage(workspace.corpus, workspace.cache)
    shots, plays = soccer.build_plays(footage, 208, HELD_OUT_WIPES, play_count=6)
    encoding = "libx264", {"crf": "16"}
    source = workspace.build_broadcast("soccer208", shots, soccer.RATE_HZ, None, encoding)
    duration_s = get_shot_starts(shots)[-1]
    for name in FRAME_SIZES:
        path = soccer.transcode_video(source, name, workspace.cache, duration_s, is_fast=True)
        for metric, *counts in compare_modes(path, plays, get_labelled_spans(shots, "replay")):
            yield f"{name}, {metric}", *counts


def score_footage(workspace: Workspace) -> Counts:
    """The real goal and its replay, unedited."""
    source, expected = workspace.corpus / soccer.FOOTAGE, soccer.FOOTAGE_REPLAY
    paths = {n: soccer.transcode_video(source, n, workspace.cache, 125) for n in FRAME_SIZES}
    for name, path in {"original": source, **paths}.items():
        for mode in MODES:
            (goal,), _ = soccer.refine_highlights(path, [soccer.FOOTAGE_GOAL], mode)
            attached_s = round(get_overlap_s(expected, goal.replays))
            yield f"{name}, {mode}: seconds attached", attached_s, expected.end - expected.start


def compare_modes(path: Path, plays: list[Highlight], expected: list[Span]) -> Counts:
    results = {}
    for mode in MODES:
        results[mode], frame_count = soccer.refine_highlights(path, plays, mode)
        yield f"{mode}: frames decoded, of plays", frame_count, len(plays)
        attached = [replay for highlight in results[mode] for replay in highlight.replays]
        for replay in expected:
            yield f"{mode}: replays attached", is_covered(replay, attached, 0.8), 1
        for highlight in results[mode]:
            has_false = any(not is_covered(replay, expected) for replay in highlight.replays)
            yield f"{mode}: plays with a false replay", has_false, 1
    for gated, continuous in zip(*results.values(), strict=True):
        yield "the two modes agree on the start", _is_close(gated.start, continuous.start), 1
        yield "the two modes agree on the end", _is_close(gated.end, continuous.end), 1
        for replay in continuous.replays:
            yield "the two modes agree on a replay", is_covered(replay, gated.replays, 0.8), 1


def _is_close(a: float, b: float) -> bool:
    return abs(a - b) <= START_TOLERANCE_S


SETS = {
    "edits": score_transitions,
    "slow_motion": score_slow_motion,
    "baseball": score_baseball,
    "soccer": partial(score_soccer, designs=TUNING_WIPES, first_seed=20),
    "held_out": partial(score_soccer, designs=HELD_OUT_WIPES, first_seed=200),
    "frame_sizes": score_frame_sizes,
    "footage": score_footage,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the video detectors on test broadcasts.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    args = parser.parse_args()
    if unknown := set(args.sets) - set(SETS):
        parser.error(f"unknown SET: {', '.join(sorted(unknown))}")
    if not (args.corpus / "train/clips").is_dir():
        parser.error(f"{args.corpus}: not the corpus: train/clips is missing")
    args.cache.mkdir(parents=True, exist_ok=True)
    workspace = Workspace(args.corpus, args.cache, ClipGenerator(args.corpus / "train"))
    for name in args.sets or SETS:
        counts, totals = Counter(), Counter()
        for metric, count, total in SETS[name](workspace):
            counts[metric] += count
            totals[metric] += total
        for metric in sorted(totals):
            print(f"{name:13}{metric:50}{counts[metric]:4} of {totals[metric]}", flush=True)


if __name__ == "__main__":
    main()
