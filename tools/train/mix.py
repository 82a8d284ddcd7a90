"""The tracks and labels of a training programme, and their mix-down."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from edgehl.dsp.frontend import STEP_SAMPLES
from tools.train import effects
from tools.train.effects import (
    ENVELOPE_HOP,
    apply_gains,
    apply_random_eq,
    mix_into,
    to_gain,
)

# The default of each label. NaN is unknown.
LABELS = {
    **dict.fromkeys(("speech", "excited", "sport", "whistle", "whistle_hz"), 0),
    "whistle_source": -1,  # indexes `Corpus.whistles`
    "real_step": -1,  # indexes the steps of all broadcasts
}


@dataclass
class Programme:
    samples: np.ndarray  # int16
    labels: dict[str, np.ndarray]  # one per step: `LABELS` and `crowd_delta_db`


class Mix:
    """A voice track, a background track and their labels, before the final mix."""

    def __init__(self, step_count: int, **labels: float) -> None:
        self.voice, self.background = np.zeros((2, step_count * STEP_SAMPLES), np.float32)
        self.labels = {
            name: np.full(step_count, value, np.float32)
            for name, value in (LABELS | labels).items()
        }

    def set_label(self, name: str, start: int, length: int, value: float = 1) -> None:
        steps = slice(round(start / STEP_SAMPLES), round((start + length) / STEP_SAMPLES))
        self.labels[name][steps] = value

    def insert_mix(self, start: int, part: "Mix", level_db: float) -> None:
        span = slice(start * STEP_SAMPLES, start * STEP_SAMPLES + len(part.voice))
        self.voice[span] = part.voice * to_gain(level_db)
        self.background[span] = part.background * to_gain(level_db)
        for name, values in part.labels.items():
            self.labels[name][start : start + len(values)] = values

    def add_sentence(self, start: int, sentence: np.ndarray, excited: float) -> None:
        mix_into(self.voice, start, sentence)
        self.set_label("speech", start, len(sentence))
        self.set_label("excited", start, len(sentence), excited)


def render_mix(rng, mix: Mix) -> Programme:
    """Mix down, with random equalisation, compression, gain and coding."""
    band = rng.choice([0, 0, 120, 300]), rng.choice([9000, 9000, 9000, 7000, 5500, 4500, 3600])
    mono = apply_random_eq(rng, mix.voice + mix.background, 2.5, band)
    gains = np.ones(len(mono) // ENVELOPE_HOP)
    if rng.random() < 0.4:
        gains = effects.compute_compressor_gains(rng, mono)
    labels = mix.labels | {"crowd_delta_db": _measure_crowd_delta(mix, gains)}
    if rng.random() < 0.25:
        gains[rng.integers(len(gains)) :] *= to_gain(rng.uniform(-12, 12))
    peak_rms = np.sqrt(np.percentile(effects.compute_envelope(mono) * gains**2, 90)) + 1e-6
    gains = gains * (32768 * to_gain(rng.triangular(-54, -20, -9)) / peak_rms)
    if band[1] < 4500:
        labels["whistle"][labels["whistle"] == 1] = np.nan
    return Programme(effects.simulate_transmission(rng, apply_gains(mono, gains)), labels)


def _measure_crowd_delta(mix: Mix, gains: np.ndarray) -> np.ndarray:
    """The background's level above its median in dB, in synthetic sport; otherwise NaN."""
    is_known = (mix.labels["sport"] == 1) & (mix.labels["real_step"] < 0)
    power = effects.compute_envelope(mix.background) * gains**2
    level_db = 10 * np.log10(power.reshape(len(is_known), -1).mean(1) + 1e-9)
    level_db = ndimage.median_filter(level_db, 15)
    baseline_db = np.median(level_db[is_known]) if is_known.any() else 0
    return np.where(is_known, level_db - baseline_db, np.nan).astype(np.float32)
