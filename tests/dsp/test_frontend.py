"""The fixed-point front end against a floating-point reference."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, signal

from edgehl.dsp import fixed_point, mel
from edgehl.dsp.frontend import STEP_SAMPLES, FrontEnd
from edgehl.dsp.spectrum import LEAD_IN_SAMPLES, compute_spectra

DB_PER_UNIT = 10 * math.log10(2) / fixed_point.LOG_ONE  # per Q8 unit
SAMPLE_COUNT = LEAD_IN_SAMPLES + 160 * 200


def compute_reference_bands_db(samples):
    emphasised = signal.lfilter([1, -15 / 16], 1, samples.astype(float))[1:]
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, 400)[::160]
    power = np.abs(fft.rfft(frames * np.hamming(400), 512)) ** 2
    mels = 2595 * np.log10(1 + fft.rfftfreq(512, 1 / 16_000) / 700)
    edges = np.linspace(*(2595 * np.log10(1 + np.array([60, 7600]) / 700)), 42)
    triangles = [np.interp(mels, edges[n : n + 3], [0, 1, 0]) for n in range(40)]
    return 10 * np.log10(np.maximum(triangles @ power.T, 1))


def make_signal(kind, dbfs):
    rng = np.random.default_rng(1)
    time = np.arange(SAMPLE_COUNT) / 16_000
    noise = rng.standard_normal(SAMPLE_COUNT)
    voice = signal.lfilter([1], [1, -1.3, 0.8], signal.sawtooth(2 * np.pi * 130 * time))
    wave = {"noise": noise, "voice": voice * (1.1 + np.sin(25 * time)) + noise / 20}[kind]
    wave = wave / np.abs(wave).max() * 32767 * 10 ** (dbfs / 20)
    return np.rint(wave).clip(-32768, 32767).astype(np.int16)


@pytest.mark.parametrize("kind", ["noise", "voice"])
@pytest.mark.parametrize("dbfs", [20, 0, -20, -40, -60])  # the first clips
def test_the_error_stays_within_the_documented_bounds(kind, dbfs):
    samples = make_signal(kind, dbfs)
    bands, expected = (
        mel.compute_log_mel(compute_spectra(samples)),
        compute_reference_bands_db(samples),
    )
    audible = expected > expected.max(0) - 40
    assert np.abs(bands * DB_PER_UNIT - expected)[audible].max() < 0.5
    cepstra = fft.dct(expected, axis=0, norm="ortho")[1:21]
    assert np.abs(mel.compute_mfcc(bands) * DB_PER_UNIT - cepstra).max() < 0.5
    segments = np.lib.stride_tricks.sliding_window_view(expected, 20, axis=1)[:, ::10]
    measure = mel.compute_non_stationarity(mel.compute_band_statistics(bands)[1])
    assert np.abs(measure * DB_PER_UNIT - segments.std(2).std(0)).max() < 0.05


@pytest.mark.parametrize("pattern", [[32767, -32768], [32767], [32767] * 2 + [-32768] * 2])
def test_the_loudest_inputs_do_not_overflow(pattern):
    samples = np.resize(np.array(pattern, np.int16), SAMPLE_COUNT)
    bands, expected = (
        mel.compute_log_mel(compute_spectra(samples)),
        compute_reference_bands_db(samples),
    )
    assert np.abs(bands.max(0) * DB_PER_UNIT - expected.max(0)).max() < 0.5


def test_silence_is_all_zeros():
    assert not any(part.any() for part in FrontEnd().process(np.zeros(5 * STEP_SAMPLES, np.int16)))


def test_the_features_are_integers_in_sixty_dimensions():
    features = FrontEnd().process(make_signal("voice", -20)[: 3 * STEP_SAMPLES])
    assert {part.dtype for part in features[:4]} == {np.dtype(np.int32)}
    assert features.cepstra.shape == (3, 2, 60)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.sets(st.integers(1, 39), max_size=6))
def test_features_do_not_depend_on_the_block_size(boundaries):
    samples = np.resize(make_signal("voice", -10), 40 * STEP_SAMPLES)
    front_end = FrontEnd()
    parts = [
        front_end.process(part)
        for part in np.split(samples, [STEP_SAMPLES * n for n in sorted(boundaries)])
    ]
    for whole, *blocks in zip(FrontEnd().process(samples), *parts, strict=True):
        assert np.array_equal(np.concatenate(blocks), whole)


@settings(derandomize=True)
@given(st.integers(1, 2**55 - 1), st.integers(0, 2**26))
def test_integer_logarithm_and_root(value, square):
    assert (
        abs(fixed_point.compute_log2(np.array([value]))[0] - fixed_point.LOG_ONE * math.log2(value))
        < 1
    )
    assert fixed_point.compute_isqrt(np.array([square]))[0] == math.isqrt(square)
