"""Score the detector on labelled recordings: python -m tools.evaluate RECORDING_OR_DIRECTORY...

Each recording has its Audacity labels in NAME.txt beside it. Counts are pooled.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edgehl.config.settings import DetectionSettings

# isort: split
import numpy as np

from edgehl.errors import EdgehlError
from edgehl.ingest.events import AudioBlock
from edgehl.pipeline.audio_stage import AudioStage
from edgehl.pipeline.file_analysis import Analysis, analyze_samples
from edgehl.records import SAMPLE_RATE_HZ
from tools.audio_io import decode_audio
from tools.labels import Label, list_labelled_recordings

LIVE_BLOCK_SAMPLES = 2 * SAMPLE_RATE_HZ  # the daemon's block size
MAX_ADVERT_OVERLAP_S = 4.0  # a margin may extend this far into a break
WHISTLE_TOLERANCE_S = 0.1


def measure_latencies(samples: np.ndarray, detection: DetectionSettings) -> list[float]:
    """Seconds of live input from each final highlight's peak to its first announcement."""
    stage, announced_s, revisions = AudioStage(detection), {}, []
    for start in range(0, len(samples), LIVE_BLOCK_SAMPLES):
        end = start + LIVE_BLOCK_SAMPLES
        for highlight in stage.process_audio(AudioBlock(start, samples[start:end])).highlights:
            announced_s.setdefault(highlight.number, end / SAMPLE_RATE_HZ)
            revisions.append(highlight)
    latest = {
        highlight.number: highlight for highlight in (*revisions, *stage.flush_results().highlights)
    }
    return [s - latest[n].peak for n, s in announced_s.items() if latest[n].state == "final"]


def compute_overlap_s(a, b) -> float:
    """Negative if the spans `a` and `b` are disjoint."""
    return min(a.end, b.end) - max(a.start, b.start)


def covers_label(bookmark, label: Label) -> bool:
    shorter_s = min(span.end - span.start for span in (bookmark, label))
    return compute_overlap_s(bookmark, label) >= shorter_s / 2


def iter_outcomes(analysis: Analysis, labels: list[Label]) -> Iterator[tuple[str, bool]]:
    """Yield (metric, outcome) for each label and each detection."""

    def select_labels(*names: str) -> list[Label]:
        return [label for label in labels if label.name in names]

    def overlaps_any(span, others, tolerance_s: float = 0) -> bool:
        return any(compute_overlap_s(span, other) >= -tolerance_s for other in others)

    bookmarks = analysis.highlights
    for label in select_labels("highlight"):
        yield "highlights found", any(covers_label(bookmark, label) for bookmark in bookmarks)
    for bookmark in bookmarks:
        is_labelled = overlaps_any(bookmark, select_labels("highlight", "not_highlight"))
        if is_labelled or not overlaps_any(bookmark, select_labels("ignore")):
            yield "bookmarks right", overlaps_any(bookmark, select_labels("highlight"))
        yield "bookmarks of 10 to 25 s", 10 <= round(bookmark.end - bookmark.start, 1) <= 25
    for label in select_labels("advert"):
        overlaps_s = (compute_overlap_s(bookmark, label) for bookmark in bookmarks)
        yield "adverts bookmarked", max(overlaps_s, default=0) > MAX_ADVERT_OVERLAP_S
    whistles = [event for event in analysis.events if event.kind == "whistle"]
    for label in select_labels("whistle"):
        yield "whistles found", overlaps_any(label, whistles, WHISTLE_TOLERANCE_S)
    expected = select_labels("whistle", "faint_whistle")
    for whistle in whistles if select_labels("whistle") else ():
        yield "whistles right", overlaps_any(whistle, expected, WHISTLE_TOLERANCE_S)


def evaluate_recordings(paths: list[Path], detection: DetectionSettings) -> None:
    outcomes, latencies, hours, bookmark_count = defaultdict(list), [], 0.0, 0
    for media, labels in list_labelled_recordings(paths):
        samples = decode_audio(media)
        analysis = analyze_samples(samples, detection)
        for metric, outcome in iter_outcomes(analysis, labels):
            outcomes[metric].append(outcome)
        if analysis.highlights:
            latencies += measure_latencies(samples, detection)
        hours += analysis.duration / 3600
        bookmark_count += len(analysis.highlights)
    for metric, values in sorted(outcomes.items()):
        print(f"{metric:26}{100 * np.mean(values):6.1f}%  ({sum(values)} of {len(values)})")
    print(f"{'bookmarks an hour':26}{bookmark_count / max(hours, 1e-9):6.1f}   ({hours:.2f} h)")
    if latencies:
        median_s, max_s = np.median(latencies), max(latencies)
        print(f"{'announced after the peak':26}{median_s:6.1f} s, at most {max_s:.1f}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.evaluate", description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--profile", default=DetectionSettings().profile)
    parser.add_argument("--sensitivity", type=float, default=DetectionSettings().sensitivity)
    parser.add_argument("--models", type=Path, help="the output directory of tools.train")
    args = parser.parse_args()
    if not 0 <= args.sensitivity <= 1:
        parser.error(f"--sensitivity: expected a number from 0 to 1, not {args.sensitivity}")
    detection = DetectionSettings(
        profile=args.profile, sensitivity=args.sensitivity, models=args.models
    )
    try:
        evaluate_recordings(args.recordings, detection)
    except (EdgehlError, OSError) as error:
        print(f"evaluate: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
