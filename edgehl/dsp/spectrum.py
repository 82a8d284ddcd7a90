"""Samples to power spectra, in integers: pre-emphasis, framing, window and FFT.

Frame `j` is the 25 ms that end at sample `160 * (j + 1)`. Each frame has its own scale, so
precision does not depend on the input level.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgehl.dsp import fft
from edgehl.dsp.fixed_point import Int32s, Int64s, limit_ufunc_buffer, round_constants
from edgehl.records import SAMPLE_RATE_HZ

HOP_SAMPLES = 160
FRAME_SAMPLES = 400
LEAD_IN_SAMPLES = FRAME_SAMPLES - HOP_SAMPLES + 1  # before the first hop; 1 is for pre-emphasis
BIN_HZ = SAMPLE_RATE_HZ / fft.SIZE
BINS_HZ = BIN_HZ * np.arange(1, fft.HALF + 1)
MAX_FRAMES = 260  # per call: more would exceed the CPU cache
GAIN_BITS = 15  # pre-emphasis multiplies by 2**4 and the window by 2**11

_PART_SAMPLES = 80  # the largest length that divides both the hop and the frame
_WINDOW = round_constants(2048 * np.hamming(FRAME_SAMPLES))
_PART_PEAKS = _WINDOW.reshape(-1, _PART_SAMPLES).max(1).astype(np.int64)
_SHIFT_THRESHOLDS = fft.MAX_MAGNITUDE_SUM << np.arange(24, dtype=np.int64)  # one per shift
_PAIRED_WINDOW = np.ascontiguousarray(_WINDOW.reshape(-1, 2).T)[..., None]


@dataclass(frozen=True, slots=True)
class Spectra:
    """The true power, in squared sample units, is `power * 4**(shift - GAIN_BITS)`."""

    power: Int64s  # (256, frames): bins 1 to 256, each under 2**40
    shift: Int32s  # (frames,)


def compute_spectra(samples: NDArray[np.int16]) -> Spectra:
    """`samples` is a lead-in and at least 4 hops."""
    frame_count = (len(samples) - LEAD_IN_SAMPLES) // HOP_SAMPLES
    z, scratch = (np.empty((2, fft.HALF, frame_count), np.int32) for _ in range(2))
    emphasised = _apply_pre_emphasis(samples, scratch[0].ravel(), z.ravel())
    shift = _compute_headroom_shift(emphasised, scratch[0].ravel())
    with limit_ufunc_buffer():
        _window_frames(z.ravel(), shift, z, scratch.ravel())
        spectrum = fft.compute_real_fft(z, scratch)
    return Spectra(_compute_power(spectrum, z), shift)


def _apply_pre_emphasis(samples: NDArray[np.int16], scratch: Int32s, out: Int32s) -> Int32s:
    """16 * (1 - (15/16) z^-1), which stays under 2**20."""
    widened, out = scratch[: len(samples)], out[: len(samples) - 1]
    widened[...] = samples
    np.multiply(widened[1:], 16, out=out)
    widened *= 15
    out -= widened[:-1]
    return out


def _compute_headroom_shift(emphasised: Int32s, scratch: Int32s) -> Int32s:
    """The window's largest value in each part bounds the magnitude sum of the FFT's input."""
    magnitudes = np.abs(emphasised, out=scratch[: len(emphasised)])
    parts = np.einsum("ps->p", magnitudes.reshape(-1, _PART_SAMPLES)).astype(np.int64)
    bound = np.correlate(parts, _PART_PEAKS)[::2]
    return _SHIFT_THRESHOLDS.searchsorted(bound, side="right").astype(np.int32)


def _window_frames(emphasised: Int32s, shift: Int32s, z: Int32s, scratch: Int32s) -> None:
    """Transposing is slow, so each hop is transposed once, and shared by its three frames."""
    frame_count, pair_count = len(shift), HOP_SAMPLES // 2
    size = (frame_count + 2) * HOP_SAMPLES  # the last half hop is not used
    hops = scratch[:size].reshape(2, pair_count, -1)
    hops[...] = emphasised[:size].reshape(-1, pair_count, 2).T
    framed = z[:, : FRAME_SAMPLES // 2]
    for index in range(3):
        rows = slice(index * pair_count, (index + 1) * pair_count)
        window = _PAIRED_WINDOW[:, rows]
        hop = hops[:, : window.shape[1], index : index + frame_count]
        np.multiply(hop, window, out=framed[:, rows])
    framed += (np.int32(1) << shift) >> 1
    framed >>= shift
    z[:, FRAME_SAMPLES // 2 :] = 0


def _compute_power(spectrum: Int32s, scratch: Int32s) -> Int64s:
    """(2, 256, frames) -> (256, frames) in `scratch`. `spectrum` is overwritten."""
    real, imaginary = spectrum
    power = scratch.ravel().view(np.int64).reshape(real.shape)
    np.square(real, dtype=np.int64, out=power)
    squares = real.ravel().view(np.int64).reshape(fft.HALF // 2, -1)
    for bins in (slice(None, fft.HALF // 2), slice(fft.HALF // 2, None)):
        power[bins] += np.square(imaginary[bins], dtype=np.int64, out=squares)
    return power
