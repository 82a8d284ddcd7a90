"""Scores whistle detection on synthetic matches with the recorded blasts of one source.

No real match in the corpus has a label for every whistle, which precision requires.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from edgehl.audio.event_detector import EventDetector
from edgehl.audio.model import ModelScores
from edgehl.records import SAMPLE_RATE_HZ as RATE
from edgehl.records import to_steps
from tools.train import programmes
from tools.train.corpus import Corpus
from tools.train.crowds import make_reactive_crowd
from tools.train.effects import choose_item, mix_into, to_gain
from tools.train.metrics import Outcome
from tools.train.mix import Mix, Programme, render_mix

MATCH_S, BLAST_PERIOD_S = 240, 30
CROWD_DB, BLAST_RANGE_DB = -12, (-12, 0)  # relative to the commentary


def make_match(rng, corpus: Corpus, source: str) -> Programme:
    mix = Mix(to_steps(MATCH_S), sport=1)
    programmes.add_commentary(rng, corpus, mix, burst_probability=0)
    mix.background = make_reactive_crowd(rng, corpus, mix.labels["excited"]) * to_gain(CROWD_DB)
    for start_s in range(BLAST_PERIOD_S // 2, MATCH_S, BLAST_PERIOD_S):
        blast, offset = choose_item(rng, corpus.whistles[source]), start_s * RATE
        offset += rng.integers(RATE)
        mix_into(mix.background, offset, blast * to_gain(rng.uniform(*BLAST_RANGE_DB)))
        mix.set_label("whistle", offset, max(len(blast), RATE // 10))
    return render_mix(rng, mix)


def measure_whistles(labels: np.ndarray, scores: ModelScores, offset: float) -> Outcome:
    """An event is correct within one step of a blast. NaN `labels` are not scored."""
    detector = EventDetector()
    _, events = detector.process(replace(scores, whistle_logit=scores.whistle_logit + offset))
    numbers, blast_count = ndimage.label(labels == 1)
    outcome, detected = Outcome(), set()
    for event in (*events, *detector.skip_steps(0)):
        steps = slice(max(to_steps(event.start) - 2, 0), to_steps(event.end) + 2)
        if event.kind == "whistle" and np.isfinite(labels[steps]).all():
            outcome.add_count("whistle precision", numbers[steps].any(), 1)
            detected.update(numbers[steps])
    outcome.add_count("whistle recall", len(detected - {0}), blast_count)
    return outcome


def compute_whistle_cost(outcome: Outcome) -> float:
    return -min(outcome.get_rate("whistle recall"), outcome.get_rate("whistle precision"))
