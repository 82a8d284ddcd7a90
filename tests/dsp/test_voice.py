import numpy as np
import pytest
from pytest import approx
from scipy import signal

from edgehl.dsp import pitch
from edgehl.dsp.formants import compute_spectral_shape
from edgehl.dsp.frontend import FrontEnd

RATE = 16_000
NO_PARSELMOUTH = "parselmouth is not installed: it has no build for Python 3.15"

VOICED_STRENGTH = 0.2  # separates a vowel from noise


def make_vowel(hz, formants=(700, 1200, 2600), noise_db=-60):
    time = np.arange(RATE) / RATE
    wave = sum(np.cos(2 * np.pi * n * hz * time) / n for n in range(1, int(7000 / hz)))
    for centre in (*formants, 3500, 4500):
        wave = signal.lfilter([1], [1, -1.96 * np.cos(2 * np.pi * centre / RATE), 0.98**2], wave)
    noise = np.random.default_rng(0).standard_normal(RATE) * 10 ** (noise_db / 20)
    return (3000 * (wave / wave.std() + noise)).astype(np.int16)


@pytest.mark.parametrize("hz", [85, 110, 160, 220, 330, 520])
@pytest.mark.parametrize("noise_db", [-60, -10])
def test_pitch_is_within_three_percent(hz, noise_db):
    semitones, strength = pitch.estimate_pitch(
        make_vowel(hz, noise_db=noise_db).reshape(-1, pitch.FRAME_SAMPLES)
    )
    assert pitch.MIN_HZ * 2 ** (np.median(semitones) / 12) == approx(hz, rel=0.03)
    assert np.median(strength) > VOICED_STRENGTH


@pytest.mark.parametrize("level", [0, 3000])
def test_noise_and_silence_are_unvoiced(level):
    noise = np.random.default_rng(0).normal(0, level, (50, pitch.FRAME_SAMPLES)).astype(np.int16)
    assert pitch.estimate_pitch(noise)[1].max() < VOICED_STRENGTH


@pytest.mark.parametrize("formants", [(700, 1200, 2600), (400, 2100, 2800), (500, 950, 2400)])
def test_formants_agree_with_praat(formants):
    parselmouth = pytest.importorskip("parselmouth", reason=NO_PARSELMOUTH)
    samples = make_vowel(110, formants)
    shape = np.median(compute_spectral_shape(FrontEnd().process(samples).fine_power[:, 0]), axis=0)
    praat = parselmouth.Sound(samples / 32768, RATE).to_formant_burg(maximum_formant=5000)
    assert shape[:3] == approx(
        [praat.get_value_at_time(n, 0.5) for n in (1, 2, 3)], rel=0.08, abs=45
    )


def test_centre_and_spread_of_two_equal_tones():
    power = np.zeros((1, 160), np.float32)
    power[0, [31, 95]] = 1e6  # 1 and 3 kHz
    assert compute_spectral_shape(power)[0, 3:] == approx([2000, 1000], rel=0.01)
