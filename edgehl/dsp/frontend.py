"""Streaming feature extraction for each step, the 100 ms interval of all decisions."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.dsp import mel, spectrum
from edgehl.dsp.fixed_point import Floats, Int32s
from edgehl.dsp.spectrum import HOP_SAMPLES, LEAD_IN_SAMPLES

STEP_FRAMES = 10
STEP_SAMPLES = STEP_FRAMES * HOP_SAMPLES
FINE_BINS = 160  # up to 5 kHz, which includes three formants and any whistle
_MAX_BATCH_STEPS = spectrum.MAX_FRAMES // STEP_FRAMES


class StepFeatures(NamedTuple):
    """One row per step. The integers are Q8 log2, computed with integer arithmetic only."""

    bands: Int32s  # (n, 40) mean log mel energies
    deviations: Int32s  # (n, 40) of each band, over this step and the previous one
    non_stationarity: Int32s  # (n,)
    cepstra: Int32s  # (n, 2, 60), 50 ms apart
    fine_power: Floats  # (n, 2, 160) power in bins 1 to 160, summed over each 50 ms


class FrontEnd:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Discard the context, after a discontinuity."""
        self._lead_in: NDArray[np.int16] | None = None
        self._previous_bands: Int32s | None = None

    def process(self, samples: NDArray[np.int16]) -> StepFeatures:
        """`samples` is one or more whole steps at 16 kHz."""
        # The start of a stream is mirrored, because zero padding would look like an onset.
        lead_in = samples[LEAD_IN_SAMPLES:0:-1] if self._lead_in is None else self._lead_in
        padded = np.concatenate([lead_in, samples])
        self._lead_in = padded[-LEAD_IN_SAMPLES:].copy()
        band_batches, fine_batches = [], []
        step_count = len(samples) // STEP_SAMPLES
        batch_samples = ceil(step_count / ceil(step_count / _MAX_BATCH_STEPS)) * STEP_SAMPLES
        for start in range(0, len(samples), batch_samples):
            batch = padded[start : start + LEAD_IN_SAMPLES + batch_samples]
            spectra = spectrum.compute_spectra(batch)
            band_batches.append(mel.compute_log_mel(spectra))
            fine_batches.append(_sum_fine_power(spectra))
            del spectra  # the next batch reuses its memory
        if self._previous_bands is None:
            self._previous_bands = band_batches[0][:, STEP_FRAMES - 1 :: -1]
        bands = np.concatenate([self._previous_bands, *band_batches], axis=1)
        self._previous_bands = bands[:, -STEP_FRAMES:].copy()

        means, deviations = mel.compute_band_statistics(bands)
        cepstra = mel.append_deltas(mel.compute_mfcc(bands[:, 4:]), stride=STEP_FRAMES // 2)
        return StepFeatures(
            means,
            deviations,
            mel.compute_non_stationarity(deviations),
            cepstra.T.reshape(len(means), 2, -1),
            np.concatenate(fine_batches).reshape(len(means), 2, FINE_BINS),
        )


def _sum_fine_power(spectra: spectrum.Spectra) -> Floats:
    """Return (half steps, 160): the sums over 5 frames, added in time order."""
    power = spectra.power[:FINE_BINS].astype(np.float32)
    power *= np.ldexp(np.float32(1), 2 * (spectra.shift - spectrum.GAIN_BITS))
    frames = power.reshape(-1, STEP_FRAMES // 2).T
    sums: Floats = frames[0] + frames[1]
    for frame in frames[2:]:
        sums += frame
    return sums.reshape(FINE_BINS, -1).T.copy()
