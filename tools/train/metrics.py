"""The real test recordings of cross-validation, and the figures that are measured on them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np

from edgehl.audio.event_detector import EventDetector
from edgehl.audio.model import AudioModel, ModelScores
from edgehl.dsp.frontend import STEP_SAMPLES
from edgehl.highlights.detector import HighlightDetector
from edgehl.pipeline.audio_stage import MAX_BATCH_SAMPLES
from edgehl.records import EXCITEMENT_STEP_S, STEPS_PER_S, DetectionResults, Profile, to_steps
from tools.train.corpus import CONTINUOUS_PATTERN, MIN_CLIP_STEPS, Broadcast, Corpus

MIN_CALL_STEPS = to_steps(6)
MIN_OVERLAP_S = 5  # of a bookmark with the highlight clip that it finds
CLIP_MARGINS_S = 2, 1  # skipped, because smoothing carries the adjacent clips into them


@dataclass
class Recording:
    """`reel`: labelled clips, joined. `call`: one highlight. `play`: unedited. `show`: no sport."""

    kind: Literal["reel", "call", "play", "show"]
    parts: list[Broadcast]

    @property
    def source(self) -> str:
        return self.parts[0].source

    def join_samples(self) -> np.ndarray:
        parts = [part.clip.samples[: part.step_count * STEP_SAMPLES] for part in self.parts]
        return np.concatenate(parts).astype(np.int16)

    def list_spans(self) -> list[tuple[float, float, bool]]:
        """(start, end, is a highlight) of each part, in seconds."""
        edges = np.cumsum([0, *(part.step_count for part in self.parts)]) / STEPS_PER_S
        return [(edges[i], edges[i + 1], part.is_highlight) for i, part in enumerate(self.parts)]


@dataclass
class Outcome:
    """Counts that are added over recordings, and the curve's peak in each clip of each reel."""

    counts: Counter = field(default_factory=Counter)
    reels: dict[str, np.ndarray] = field(default_factory=dict)  # (clips, 2): peak, label

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.counts + other.counts, self.reels | other.reels)

    def add_count(self, name: str, hits: float, total: float) -> None:
        self.counts.update({(name, "hits"): float(hits), (name, "total"): total})

    def get_rate(self, name: str) -> float:
        return self.counts[name, "hits"] / max(self.counts[name, "total"], 1e-9)


def list_recordings(broadcasts: list[Broadcast]) -> list[Recording]:
    reel_sources = {b.source for b in broadcasts if b.is_sport and b.clip.label == "ordinary"}
    recordings, joined = [], defaultdict(list)
    for broadcast in broadcasts:
        clip = broadcast.clip
        if clip.kind != "broadcast":
            continue  # unidentified web clips, which may include sport
        if not broadcast.is_sport or CONTINUOUS_PATTERN.search(clip.group):
            joined["play" if broadcast.is_sport else "show", clip.file].append(broadcast)
        elif broadcast.source in reel_sources and broadcast.step_count >= MIN_CLIP_STEPS:
            joined["reel", broadcast.source].append(broadcast)
        elif broadcast.is_highlight and broadcast.step_count >= MIN_CALL_STEPS:
            recordings.append(Recording("call", [broadcast]))
    for (kind, _), parts in joined.items():
        if len({part.clip.file for part in parts}) > 1:  # the classes are in separate files
            np.random.default_rng(0).shuffle(parts)
        recordings.append(Recording(kind, parts))
    return recordings


def score_samples(model: AudioModel, samples: np.ndarray) -> ModelScores:
    samples = samples[: len(samples) // STEP_SAMPLES * STEP_SAMPLES]
    starts = range(0, len(samples), MAX_BATCH_SAMPLES)
    parts = [model.process(samples[start : start + MAX_BATCH_SAMPLES]) for start in starts]
    parts = [part for part in (*parts, model.flush()) if part]
    names = [column.name for column in fields(ModelScores)]
    return ModelScores(**{n: np.concatenate([getattr(p, n) for p in parts]) for n in names})


def make_scores(excitement_logit: np.ndarray, speech_logit=0.0, whistle_logit=-30.0) -> ModelScores:
    """The scores of a method that assumes sport and ignores the crowd."""
    zeros = np.zeros_like(excitement_logit)
    return ModelScores(
        speech_logit=zeros + speech_logit,
        excitement_logit=excitement_logit,
        sport_logit=zeros + 30,
        whistle_logit=zeros + whistle_logit,
        crowd_delta_db=zeros,
    )


def detect_highlights(scores: ModelScores, profile: Profile) -> DetectionResults:
    """The results at the default sensitivity, with final highlights only."""
    event_detector, detector = EventDetector(), HighlightDetector(profile, sensitivity=0.5)
    steps, events = event_detector.process(scores)
    results = detector.process(steps) + detector.flush_results()
    finals = tuple(highlight for highlight in results.highlights if highlight.state == "final")
    return DetectionResults(results.excitement, (*events, *event_detector.skip_steps(0)), finals)


def measure_outcome(recording: Recording, results: DetectionResults) -> Outcome:
    """The definitions are those of the corpus's `score` tool."""
    outcome, spans, bookmarks = Outcome(), recording.list_spans(), results.highlights
    if recording.kind == "call":
        outcome.add_count("calls", bool(bookmarks), 1)
        outcome.add_count(f"calls: {recording.source}", bool(bookmarks), 1)
    elif recording.kind == "reel":
        peaks = []
        for start, end, is_highlight in spans:
            first = round((start + CLIP_MARGINS_S[0]) / EXCITEMENT_STEP_S)
            last = round((end - CLIP_MARGINS_S[1]) / EXCITEMENT_STEP_S)
            peaks.append((max(results.excitement[first:last]), is_highlight))
            if is_highlight:
                overlaps_s = [min(end, b.end) - max(start, b.start) for b in bookmarks]
                for name in ("highlight clips", f"highlight clips: {recording.source}"):
                    outcome.add_count(name, max(overlaps_s, default=0) >= MIN_OVERLAP_S, 1)
            else:
                outcome.add_count(
                    "ordinary clips", any(start <= b.peak < end for b in bookmarks), 1
                )
        outcome.reels[recording.source] = np.array(peaks)
    else:
        for name in (recording.kind, f"{recording.kind}: {recording.source}"):
            outcome.add_count(name, len(bookmarks), spans[-1][1] / 3600)
        if goals := [span for span in spans if span[2]]:
            best = max(bookmarks, key=lambda bookmark: bookmark.score, default=None)
            is_first = best and any(
                best.start <= end and start <= best.end for start, end, _ in goals
            )
            outcome.add_count("goal first", bool(is_first), 1)
    return outcome


def compute_equal_error(clips: np.ndarray) -> float:
    """(clips, 2) peaks and labels -> the lowest rate that bounds both kinds of error."""
    peaks, labels = clips[:, 0], clips[:, 1] == 1
    is_accepted = peaks >= peaks[:, None]
    return np.maximum(1 - is_accepted[:, labels].mean(1), is_accepted[:, ~labels].mean(1)).min()


def average_equal_error(reels: list[np.ndarray]) -> float:
    return np.average([*map(compute_equal_error, reels)], weights=[*map(len, reels)])


def bootstrap_equal_error(reels: list[np.ndarray]) -> np.ndarray:
    """The 95% interval of `average_equal_error`, resampling each class of each reel."""
    rng = np.random.default_rng(0)

    def resample_clips(clips: np.ndarray) -> np.ndarray:
        classes = [clips[clips[:, 1] == label] for label in (0, 1)]
        return np.concatenate([rng.choice(members, len(members)) for members in classes])

    errors = [average_equal_error([*map(resample_clips, reels)]) for _ in range(1000)]
    return np.quantile(errors, [0.025, 0.975])


def assign_folds(corpus: Corpus, fold_count: int) -> list[frozenset[str]]:
    """Spread the sources of reels, other sport, shows and whistles evenly over the folds."""
    step_counts, families = Counter(), defaultdict(int)
    for broadcast in corpus.broadcasts:
        step_counts[broadcast.source] += broadcast.step_count
        family = broadcast.is_sport * (1 + (broadcast.clip.label == "ordinary"))
        families[broadcast.source] = max(families[broadcast.source], family)
    sources = sorted(step_counts, key=lambda source: (-families[source], -step_counts[source]))
    whistle_sources = [source for source in corpus.whistles if source not in step_counts]
    sources += sorted(whistle_sources, key=lambda source: -len(corpus.whistles[source]))
    return [frozenset(sources[index::fold_count]) for index in range(fold_count)]
