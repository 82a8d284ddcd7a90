"""Cross-validate by whole source: python -m tools.train.cross_validate MANIFEST_OR_RECORDING...

Each real recording is scored by a model that was trained without its source, at the offsets that
are best on the other folds. The teacher and each paper alone are scored in the same way.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from edgehl.audio.fusion_model import AUDIO_MODEL, FusionModel

# isort: split
import numpy as np
from scipy import stats
from scipy.io import wavfile

from edgehl.audio.model import ModelScores
from edgehl.errors import EdgehlError
from edgehl.models.loader import Model
from edgehl.records import SAMPLE_RATE_HZ, DetectionResults, Highlight, Profile
from tools.papers import PAPERS, score_papers
from tools.train import metrics, teacher, whistle_validation
from tools.train.corpus import Corpus, build_corpus
from tools.train.export import export_model
from tools.train.metrics import Outcome, Recording
from tools.train.options import add_training_options, load_selected_clips, run_command
from tools.train.parallel import map_in_processes
from tools.train.trainer import Trainer, build_model

EXCITEMENT_OFFSETS, SPORT_OFFSETS = np.arange(-2, 2.1, 0.5), (-2, -1, 0, 1)
WHISTLE_OFFSETS = np.arange(-2, 3.1, 0.25).tolist()
# The cost of each rate. Those of `play` and `show` are per bookmark an hour.
COSTS = {"highlight clips": -1, "ordinary clips": 1, "calls": -0.5, "play": 0.004, "show": 0.02}


def compute_cost(outcome: Outcome) -> float:
    return sum(cost * outcome.get_rate(name) for name, cost in COSTS.items())


def measure_scores(recording: Recording, scores: ModelScores) -> Outcome:
    return metrics.measure_outcome(recording, metrics.detect_highlights(scores, Profile("generic")))


def select_rows(table: list[list[Outcome]], cost: Callable) -> tuple[Outcome, int]:
    """`table` has a row for each setting and a column for each fold.

    Returns the outcome with each fold's row chosen on the other folds, and the best row on all.
    """

    def select_best(excluded_fold: int | None) -> int:
        others = ([o for i, o in enumerate(row) if i != excluded_fold] for row in table)
        return int(np.argmin([cost(sum(row, Outcome())) for row in others]))

    outcomes = (table[select_best(fold)][fold] for fold in range(len(table[0])))
    return sum(outcomes, Outcome()), select_best(None)


def select_offsets(
    recordings: list[Recording], scores: list[ModelScores], folds: list[frozenset[str]]
) -> tuple[Outcome, tuple[float, float]]:
    """The outcome with offsets chosen without each fold, and the offsets that are best on all."""

    def measure_folds(offsets: tuple[float, float]) -> list[Outcome]:
        outcomes = [Outcome() for _ in folds]
        for recording, original in zip(recordings, scores, strict=True):
            shifted = replace(
                original,
                excitement_logit=original.excitement_logit + offsets[0],
                sport_logit=original.sport_logit + offsets[1],
            )
            outcomes[find_fold(folds, recording)] += measure_scores(recording, shifted)
        return outcomes

    has_sport_state = any(np.ptp(s.sport_logit) for s in scores)
    grid = list(product(EXCITEMENT_OFFSETS.tolist(), SPORT_OFFSETS if has_sport_state else [0]))
    outcome, best = select_rows(map_in_processes(measure_folds, grid), compute_cost)
    return outcome, grid[best]


def validate_whistles(corpus: Corpus, models: list[Model], folds: list[frozenset[str]]) -> None:
    """Print the outcome at the default offset, and at offsets chosen without each fold."""

    def measure_source(job: tuple[int, str]) -> list[Outcome]:
        fold, source = job
        rng = np.random.default_rng(list(source.encode()))
        match = whistle_validation.make_match(rng, corpus, source)
        scores = metrics.score_samples(FusionModel(models[fold]), match.samples)
        labels = match.labels["whistle"]
        return [whistle_validation.measure_whistles(labels, scores, x) for x in WHISTLE_OFFSETS]

    jobs = [(i, source) for i, fold in enumerate(folds) for source in fold & {*corpus.whistles}]
    table = [[Outcome() for _ in folds] for _ in WHISTLE_OFFSETS]
    for (fold, _), outcomes in zip(jobs, map_in_processes(measure_source, jobs), strict=True):
        for row, outcome in zip(table, outcomes, strict=True):
            row[fold] += outcome
    default = sum(table[WHISTLE_OFFSETS.index(0)], Outcome())
    print_outcome("whistles with the default offset", default)
    outcome, best = select_rows(table, whistle_validation.compute_whistle_cost)
    print_outcome(f"whistles (best offset: {WHISTLE_OFFSETS[best]})", outcome)


def find_fold(folds: list[frozenset[str]], recording: Recording) -> int:
    return next(index for index, fold in enumerate(folds) if recording.source in fold)


def score_baselines(
    trainer: Trainer, corpus: Corpus, recordings: list[Recording], folds: list[frozenset[str]]
) -> dict[str, list[ModelScores]]:
    """The scores of the teacher, fitted without each recording's fold, and of each paper."""
    scores = {}
    if trainer.embeddings is not None:
        subsets = ([b for b in corpus.broadcasts if b.source not in fold] for fold in folds)
        logits = [teacher.predict_logits(trainer.embeddings, subset) for subset in subsets]
        parts = ([logits[find_fold(folds, r)][p.steps] for p in r.parts] for r in recordings)
        scores["teacher"] = [metrics.make_scores(np.concatenate(rows)) for rows in parts]
    model = build_model(trainer.layers, trainer.arrays)
    ratios = map_in_processes(lambda r: score_papers(model, r.join_samples()), recordings)
    return scores | {f"{paper} paper": [row[paper] for row in ratios] for paper in PAPERS}


def measure_command(command: str, recording: Recording) -> Outcome:
    """`command` has the interface of `edgehl analyze`."""
    with TemporaryDirectory() as directory:
        wavfile.write(path := Path(directory, "a.wav"), SAMPLE_RATE_HZ, recording.join_samples())
        arguments = [*shlex.split(command), path, "--profile", "generic", "--trace", "--json"]
        process = subprocess.run(arguments, capture_output=True, text=True)
    if process.returncode:
        raise EdgehlError(f"--compare: {command!r} failed: {process.stderr.strip()[-300:]}")
    output = json.loads(process.stdout)
    highlights = tuple(
        Highlight(0, b["start"], b["peak"], b["end"], b["score"], (), "final")
        for b in output["bookmarks"]
    )
    results = DetectionResults(tuple(output["excitement"]["values"]), highlights=highlights)
    return metrics.measure_outcome(recording, results)


def print_outcome(title: str, outcome: Outcome) -> None:
    """Intervals are 95%: bootstrap, exact binomial or exact Poisson."""
    print(f"\n{title}")
    if reels := list(outcome.reels.values()):
        error, (low, high) = (
            metrics.average_equal_error(reels),
            metrics.bootstrap_equal_error(reels),
        )
        print(f"  {'equal error':40}{error:7.1%} ({low:.1%} to {high:.1%})")
    for source, clips in outcome.reels.items():
        print(f"  {'equal error: ' + source:40}{metrics.compute_equal_error(clips):7.1%}")
    for name in sorted(name for name, part in outcome.counts if part == "total"):
        hits, total = int(outcome.counts[name, "hits"]), outcome.counts[name, "total"]
        if name.startswith(("play", "show")):
            low, high = np.nan_to_num(stats.gamma.ppf([0.025, 0.975], [hits, hits + 1])) / total
            print(f"  {name:40}{hits / total:5.1f}/h ({low:.1f} to {high:.1f}) in {total:.2f} h")
        else:
            low, high = stats.binomtest(hits, total).proportion_ci()
            print(f"  {name:40}{hits / total:7.1%} ({low:.0%} to {high:.0%}): {hits} of {total}")


def cross_validate(args: argparse.Namespace) -> None:
    corpus = build_corpus(np.random.default_rng(args.seed), load_selected_clips(args))
    recordings = metrics.list_recordings(corpus.broadcasts)
    folds = metrics.assign_folds(corpus, args.folds)
    if args.folds < 2 or not all(folds) or not recordings:
        raise EdgehlError(f"--folds: expected 2 to the number of real sources, not {args.folds}")
    trainer, models = Trainer(corpus, args.hours, args.teacher, args.seed), []
    for index, fold in enumerate(folds):
        print(f"fold {index}: {' '.join(sorted(fold))}", file=sys.stderr)
        layers = trainer.fit_networks(fold)
        models.append(build_model(layers, trainer.arrays))
        if args.out:
            path = args.out / f"fold{index}" / f"{AUDIO_MODEL.name}.npz"
            export_model(path, AUDIO_MODEL.front_end, layers, trainer.arrays)

    def score_recording(recording: Recording) -> ModelScores:
        model = FusionModel(models[find_fold(folds, recording)])
        return metrics.score_samples(model, recording.join_samples())

    methods = {"edgehl": map_in_processes(score_recording, recordings)}
    outcomes = map(measure_scores, recordings, methods["edgehl"])
    print_outcome("edgehl with the default offsets", sum(outcomes, Outcome()))
    for name, scores in (methods | score_baselines(trainer, corpus, recordings, folds)).items():
        outcome, offsets = select_offsets(recordings, scores, folds)
        print_outcome(f"{name} (best excitement and sport offsets: {offsets})", outcome)
    validate_whistles(corpus, models, folds)
    for command in args.compare:
        print_outcome(command, sum((measure_command(command, r) for r in recordings), Outcome()))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.train.cross_validate", description=__doc__
    )
    add_training_options(parser)
    parser.add_argument("--folds", type=int, default=4)
    parser.add_argument("--out", type=Path, help="a directory for each fold's model")
    parser.add_argument(
        "--compare",
        action="append",
        default=[],
        metavar="COMMAND",
        help="also score a command like `edgehl analyze` on the same recordings",
    )
    return run_command(cross_validate, parser)


if __name__ == "__main__":
    sys.exit(main())
