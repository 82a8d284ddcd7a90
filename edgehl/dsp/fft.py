"""A 512-point real FFT in int32, over many frames at once.

Frames run along the last axis, so each numpy call is one long vector operation. The even and odd
samples go through a 256-point complex FFT (radix 4, Stockham's order), which is then split.

Nothing is scaled between stages. No partial sum of a DFT exceeds the sum of its inputs'
magnitudes, so while that stays within `MAX_MAGNITUDE_SUM`, products with Q11 twiddles fit 31 bits.
"""

import numpy as np

from edgehl.dsp.fixed_point import Int32s, round_constants

SIZE = 512
HALF = SIZE // 2
TWIDDLE_BITS = 11
MAX_MAGNITUDE_SUM = 2**20 - 2**14  # 2**14 is headroom for rounding errors


def _make_twiddles(turns: np.ndarray) -> tuple[Int32s, Int32s]:
    angle = 2 * np.pi * turns[..., None]
    scale = 2**TWIDDLE_BITS
    return round_constants(scale * np.cos(angle)), round_constants(scale * np.sin(angle))


_STAGES = [_make_twiddles(np.outer([1, 2, 3], np.arange(n // 4)) / n) for n in (256, 64, 16)]
_SPLIT_TWIDDLES = _make_twiddles(np.arange(1, HALF // 2 + 1) / SIZE)


def _apply_twiddles(z: Int32s, twiddles: tuple[Int32s, Int32s], scratch: Int32s) -> None:
    """z *= exp(-i angle) in Q11, where z[0] is the real part and z[1] the imaginary."""
    cos, sin = twiddles
    np.multiply(z, sin, out=scratch)
    z *= cos
    z[0] += scratch[1]
    z[1] -= scratch[0]


def _apply_butterflies(z: Int32s, scratch: Int32s) -> None:
    """4-point DFTs in place along axis 1 of (2, 4, ...)."""
    np.add(z[:, :2], z[:, 2:], out=scratch[:, :2])
    np.subtract(z[:, :2], z[:, 2:], out=scratch[:, 2:])
    np.add(scratch[:, 0], scratch[:, 1], out=z[:, 0])
    np.subtract(scratch[:, 0], scratch[:, 1], out=z[:, 2])
    np.add(scratch[0, 2], scratch[1, 3], out=z[0, 1])
    np.subtract(scratch[1, 2], scratch[0, 3], out=z[1, 1])
    np.subtract(scratch[0, 2], scratch[1, 3], out=z[0, 3])
    np.add(scratch[1, 2], scratch[0, 3], out=z[1, 3])


def compute_real_fft(z: Int32s, scratch: Int32s) -> Int32s:
    """(2, 256, frames) even and odd samples -> real and imaginary parts of bins 1 to 256.

    Both arguments are overwritten, and the result is in `scratch`.
    """
    for twiddles in _STAGES:
        shape = (2, 4, twiddles[0].shape[1], -1)
        z, scratch = z.reshape(shape), scratch.reshape(shape)
        _apply_butterflies(z, scratch)
        _apply_twiddles(z[:, 1:], twiddles, scratch[:, 1:])
        reordered = scratch.reshape(2, shape[2], 4, -1).swapaxes(1, 2)
        reordered[:, 0] = z[:, 0]
        np.right_shift(z[:, 1:], TWIDDLE_BITS, out=reordered[:, 1:])
        z, scratch = scratch, z
    _apply_butterflies(z.reshape(2, 4, -1), scratch.reshape(2, 4, -1))
    return _split_real_spectrum(z.reshape(2, HALF, -1), scratch.reshape(2, HALF, -1))


def _split_real_spectrum(z: Int32s, scratch: Int32s) -> Int32s:
    """X[k] = E[k] + W^k O[k] and X[256 - k] = conj(E[k] - W^k O[k]), for k up to 128."""
    quarter = HALF // 2
    nyquist = z[0, 0] - z[1, 0]
    low, high = z[:, 1 : quarter + 1], z[:, : quarter - 1 : -1]
    even, odd = scratch[:, :quarter], scratch[:, quarter:]
    np.add(low[0], high[0], out=even[0])
    np.subtract(low[1], high[1], out=even[1])
    np.add(low[1], high[1], out=odd[0])
    np.subtract(high[0], low[0], out=odd[1])
    scratch >>= 1
    _apply_twiddles(odd, _SPLIT_TWIDDLES, z[:, :quarter])
    odd >>= TWIDDLE_BITS
    np.subtract(even[0], odd[0], out=z[0, HALF - 2 : quarter - 2 : -1])
    np.subtract(odd[1], even[1], out=z[1, HALF - 2 : quarter - 2 : -1])
    np.add(even, odd, out=z[:, :quarter])
    z[0, -1], z[1, -1] = nyquist, 0
    return z
