"""The voice features of each step: absolute, and relative to the programme's baseline."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.audio.running_quantiles import CONFIDENCE, HIGH, LOW, MEDIAN, TOP
from edgehl.audio.spectral_features import SpectralFeatures
from edgehl.dsp import pitch
from edgehl.dsp.fixed_point import Floats
from edgehl.dsp.formants import compute_spectral_shape
from edgehl.dsp.frontend import STEP_SAMPLES, StepFeatures

# The columns of `Voice.measures`. In these units, a change of 1 is about equally large in each.
PITCH, F1, F2, F3, CENTROID, SPREAD, TILT, LEVEL = range(8)
FLOORS = slice(8, 11)
MEASURE_COUNT = 11
PAPER_MEASURES = slice(PITCH, SPREAD)  # the five of the baseball paper
PITCH_UNIT_SEMITONES, REFERENCE_SEMITONES = 4, 19  # 0 is 180 Hz
VOICING_STRENGTHS = 0.15, 0.35  # a half step's weight rises linearly between these
MIN_VOICED_STRENGTH = 0.23

_REFERENCE_SHAPE_HZ = np.array([600, 1400, 2600, 1500, 1000], np.float32)
_MARGIN_SAMPLES = (STEP_SAMPLES // 2 - pitch.FRAME_SAMPLES) // 2
_RISES = np.array([0, 2.5, 5, 8], np.float32) / PITCH_UNIT_SEMITONES
_SALIENCE_BINS = 2 * pitch.BINS_PER_SEMITONE


class Voice(NamedTuple):
    measures: Floats  # (n, 11), in Q5
    is_voiced: NDArray[np.bool_]  # (n,)
    pitches: Floats  # (n, 2) of each half step
    weights: Floats  # (n, 2) of each half step: from 0 if it is unvoiced to 0.5
    salience: Floats  # (n, 21) pitch strength in bands of two semitones
    strengths: Floats  # (n, 2) of each half step
    glide: Floats  # (n, 1) pitch difference between the half steps


def measure_voice(
    samples: NDArray[np.int16], features: StepFeatures, spectral: SpectralFeatures
) -> Voice:
    """The pitch in `measures` is that of the more strongly voiced half of each step."""
    frames = samples.reshape(-1, STEP_SAMPLES // 2)[:, _MARGIN_SAMPLES:-_MARGIN_SAMPLES]
    salience = pitch.compute_salience(frames)
    semitones, strength = pitch.select_pitch(salience)
    best = np.arange(0, len(frames), 2) + (strength[1::2] > strength[::2])
    pitches = (semitones - REFERENCE_SEMITONES) / PITCH_UNIT_SEMITONES
    low, high = VOICING_STRENGTHS
    weights = (np.minimum(np.maximum(strength, low), high) - low).reshape(-1, 2) / (high - low) / 2

    measures = np.zeros((len(best), MEASURE_COUNT), np.float32)
    measures[:, PITCH] = pitches[best]
    if len(voiced := (strength[best] > low).nonzero()[0]):
        power = features.fine_power[voiced] * weights[voiced, :, None]
        shape = compute_spectral_shape(power[:, 0] + power[:, 1])
        measures[voiced, F1:TILT] = 2 * np.log2(shape / _REFERENCE_SHAPE_HZ)
    levels = spectral.levels
    measures[:, TILT] = (levels[:, 3] + levels[:, 4] - levels[:, 1] * 2) / 6
    measures[:, LEVEL] = (levels[:, 2] + levels[:, 3]) / 4
    measures[:, FLOORS] = spectral.floors[:, 2:5] / 2
    groups = salience[:, 4:].reshape(-1, _SALIENCE_BINS).T.copy()
    glide: Floats = np.minimum(np.abs(np.diff(semitones.reshape(-1, 2))), 3)
    bands = np.maximum.reduce(groups).reshape(len(best), 2, -1)
    return Voice(
        np.rint(measures * 32) / 32,
        strength[best] >= MIN_VOICED_STRENGTH,
        pitches.reshape(-1, 2),
        weights,
        np.maximum(bands[:, 0] + bands[:, 1], 0) * 3,
        strength.reshape(-1, 2) * 4,
        glide / 2,
    )


def normalise_paper_measures(voice: Voice, baseline: Floats) -> Floats:
    """(n, 5): the baseball paper's features, standardised by the (n, 6, 11) `baseline`."""
    statistics = baseline[:, :, PAPER_MEASURES]
    deviation = (statistics[:, HIGH] - statistics[:, LOW]) / np.float32(1.68) + np.float32(0.05)
    return (voice.measures[:, PAPER_MEASURES] - statistics[:, MEDIAN]) / deviation


def _build_pitch_inputs(voice: Voice, quantiles: Floats) -> Floats:
    """(n, 9): sums over both half steps, which vary less with a delay than either half does."""
    absolute = voice.pitches[:, :, None]
    relative = absolute - quantiles[:, None, MEDIAN, None]
    columns = [
        absolute,
        relative,
        # Unlike the mean pitch, the fraction above a threshold is robust to octave errors.
        np.tanh(2 * (relative - _RISES)),
        np.tanh(2 * (absolute - quantiles[:, None, HIGH : TOP + 1])),
        np.full_like(absolute, 2),
    ]
    halves = np.concatenate(columns, axis=2) * voice.weights[:, :, None]
    sums: Floats = halves[:, 0] + halves[:, 1]
    return sums


def build_inputs(voice: Voice, baseline: Floats, baseball_ratio: Floats) -> Floats:
    """(n, 54) columns of the network's input."""
    confidence, pitches = baseline[:, CONFIDENCE, :1], baseline[:, :CONFIDENCE, PITCH]
    relative = voice.measures - baseline[:, MEDIAN]
    relative[:, LEVEL:] *= confidence
    voiced_columns = [
        voice.measures[:, F1:LEVEL],
        relative[:, F1:LEVEL],
        np.arcsinh(baseball_ratio[:, None]),
        voice.glide,
    ]
    columns = [
        _build_pitch_inputs(voice, pitches),
        np.concatenate(voiced_columns, axis=1) * (voice.weights[:, :1] + voice.weights[:, 1:]),
        voice.strengths,
        voice.salience,
        np.arcsinh(relative[:, LEVEL:]),
        pitches[:, [LOW, MEDIAN, HIGH]],
        confidence * 2,
    ]
    return np.concatenate(columns, axis=1)
