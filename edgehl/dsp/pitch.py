"""Pitch, by matching a frame's compressed spectrum against one harmonic comb for each candidate.

The combs have teeth at the first and the prime harmonics only, as in Camacho's SWIPE', so half the
true pitch matches badly. The shared 25 ms spectrum cannot resolve a low voice's harmonics, so
pitch uses separate 40 ms frames.
"""

import numpy as np
from numpy.typing import NDArray

from edgehl.dsp.fixed_point import Floats

FRAME_SAMPLES = 640
MIN_HZ = 60.0
BINS_PER_SEMITONE = 4

_CANDIDATES_HZ = MIN_HZ * 2 ** (np.arange(43 * BINS_PER_SEMITONE) / (12 * BINS_PER_SEMITONE))
_BINS_HZ = np.arange(200) * 8000 / 512
_WINDOW = np.hanning(FRAME_SAMPLES // 2 + 2)[1:-1]
_SMOOTHING_HZ = 350
_SCALE = 256  # spectra and combs are integers on this scale, so their product is exact


def _make_combs() -> Floats:
    harmonic = (_BINS_HZ[:, None] / _CANDIDATES_HZ).astype(np.float32)
    teeth = np.zeros(64, np.float32)
    teeth[[1, 2, 3, 5, 7, 11, 13, 17, 19, 23]] = 1
    below = harmonic.astype(np.int32)
    wave = np.cos(2 * np.pi * harmonic)
    nearest, adjacent = teeth[np.rint(harmonic).astype(np.int32)], teeth[below] + teeth[below + 1]
    combs = wave * np.where(wave > 0, nearest, adjacent / 2)
    combs /= np.sqrt(_BINS_HZ.clip(min=MIN_HZ))[:, None]
    combs *= _SCALE / np.linalg.norm(combs.clip(min=0), axis=0)
    # Without their local mean, the combs respond to harmonics and not to broadband crowd noise.
    kernel = np.maximum(1 - np.abs(_BINS_HZ[:, None] - _BINS_HZ) / _SMOOTHING_HZ, 0)
    return np.rint(combs - kernel / kernel.sum(0) @ combs).astype(np.float32)


_COMBS = _make_combs()


def compute_salience(frames: NDArray[np.int16]) -> Floats:
    """(n, 640) samples -> (n, 172): the strength, up to 1, of each candidate pitch."""
    spectrum = np.fft.rfft(np.add(frames[:, ::2], frames[:, 1::2], dtype=np.float64) * _WINDOW, 512)
    magnitude = np.abs(spectrum[:, : len(_BINS_HZ)].astype(np.complex64))
    magnitude *= (4 * _SCALE) ** 2 / (magnitude.sum(1, keepdims=True) + np.float32(1))
    return np.rint(np.sqrt(magnitude)) @ _COMBS / np.float32(4 * _SCALE**2)


def select_pitch(salience: Floats) -> tuple[Floats, Floats]:
    """(n, 172) `salience` -> pitch in semitones above `MIN_HZ`, and its strength from 0 to 1."""
    best = salience.argmax(1)
    # A maximum at the highest candidates is the slope of a peak above the vocal range.
    strength = salience.max(1) * (best < len(_CANDIDATES_HZ) - 3)
    return best.astype(np.float32) / np.float32(BINS_PER_SEMITONE), strength


def estimate_pitch(frames: NDArray[np.int16]) -> tuple[Floats, Floats]:
    """(n, 640) samples -> `select_pitch` of their salience."""
    return select_pitch(compute_salience(frames))
