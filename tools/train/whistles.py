"""Adds labelled whistles, and the sounds that resemble them, to a mix."""

import numpy as np

from edgehl.dsp.frontend import STEP_SAMPLES
from edgehl.records import SAMPLE_RATE_HZ as RATE
from tools.train import effects, synthesis
from tools.train.corpus import Corpus
from tools.train.effects import change_speed, choose_item, mix_into, normalise_level, to_gain
from tools.train.mix import Mix


def add_whistles(rng, corpus: Corpus, mix: Mix, level_db: float) -> None:
    """Add referees' whistles and hard negatives around `level_db`."""
    generators = [synthesis.make_spectator_whistle] * 2
    generators += [synthesis.make_beep, synthesis.make_squeak, synthesis.make_sibilant]
    generators += [lambda rng: choose_item(rng, corpus.others)[: 3 * RATE]] * bool(corpus.others)
    for _ in range(rng.poisson(len(mix.background) / RATE / 8)):
        offset, generator = rng.integers(len(mix.background)), choose_item(rng, generators)
        for _ in range(rng.choice([1, 1, 2, 5])):
            samples = normalise_level(generator(rng)) * to_gain(level_db + rng.uniform(-18, 4))
            mix_into(mix.background, offset + rng.integers(RATE), add_random_echo(rng, samples))
    sources = [*corpus.whistles.values()]
    for _ in range(rng.poisson(len(mix.background) / RATE / 7)):
        if sources and rng.random() < 0.5:
            index = choose_item(rng, range(len(sources)), [len(s) ** 0.5 for s in sources])
            blast = change_speed(choose_item(rng, sources[index]), rng.uniform(0.85, 1.25))
        else:
            index, blast = -1, normalise_level(synthesis.make_referee_whistle(rng))
        add_blast(rng, mix, blast * to_gain(level_db + rng.uniform(-18, 12)), index)


def add_blast(rng, mix: Mix, blast: np.ndarray, source_index: int) -> None:
    """Add `blast`, labelled 1 where it dominates its band, and NaN elsewhere and in its echo."""
    offset = rng.integers(len(mix.background))
    first, hz = offset // STEP_SAMPLES, np.abs(np.fft.rfft(blast)).argmax() * RATE / len(blast)
    labels = mix.labels["whistle"][first:][: len(blast) // STEP_SAMPLES + 4]
    span = slice(first * STEP_SAMPLES, (first + len(labels)) * STEP_SAMPLES)
    isolated = np.zeros(len(labels) * STEP_SAMPLES, np.float32)
    mix_into(isolated, offset % STEP_SAMPLES, blast)
    blast_power = compute_band_power(isolated, hz)
    masking_power = compute_band_power(mix.voice[span] + mix.background[span], hz)
    labels[labels != 1] = np.nan
    labels[(blast_power > blast_power.max() / 6) & (blast_power > 2 * masking_power)] = 1
    mix.labels["whistle_hz"][first:][: len(labels)] = hz
    mix.labels["whistle_source"][first:][: len(labels)] = source_index
    mix_into(mix.background, offset, add_random_echo(rng, blast))


def compute_band_power(x: np.ndarray, hz: float) -> np.ndarray:
    band = np.abs(np.fft.rfftfreq(STEP_SAMPLES, 1 / RATE) - hz) < 150
    return (np.abs(np.fft.rfft(x.reshape(-1, STEP_SAMPLES))[:, band]) ** 2).sum(1)


def add_random_echo(rng, samples: np.ndarray) -> np.ndarray:
    if rng.random() < 0.5:
        return samples
    padded = np.pad(samples, (0, RATE // 2))
    return effects.add_reverb(rng, padded, rng.uniform(0.3, 1.2), rng.uniform(-15, 0))
