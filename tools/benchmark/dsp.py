"""The front end against its peers, in speed and accuracy: python -m tools.benchmark.dsp CORPUS"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from edgehl.config.settings import Settings

# isort: split
import cmsisdsp
import numpy as np
import parselmouth
from cmsisdsp import datatype, fixedpoint, mfcc

from edgehl.dsp import mel, pitch, spectrum
from edgehl.dsp.formants import compute_spectral_shape
from edgehl.dsp.frontend import STEP_SAMPLES, FrontEnd
from edgehl.ingest.events import AudioBlock, Programme, RecordingEnded
from edgehl.pipeline.file_analysis import analyze_events
from edgehl.records import SAMPLE_RATE_HZ as RATE
from tools.audio_io import decode_audio
from tools.train.effects import normalise_level, to_gain

BLOCK_SAMPLES = 2 * RATE  # the daemon's block size
REFERENCE_STEP_S = 0.015
GROSS_ERROR = 0.2


def run_mfcc(samples: np.ndarray) -> None:
    for start in range(0, len(samples) - BLOCK_SAMPLES - spectrum.LEAD_IN_SAMPLES, BLOCK_SAMPLES):
        spectra = spectrum.compute_spectra(
            samples[start:][: spectrum.LEAD_IN_SAMPLES + BLOCK_SAMPLES]
        )
        mel.compute_mfcc(mel.compute_log_mel(spectra))


def make_cmsis_mfcc() -> Callable[[np.ndarray], None]:
    """The same 40 bands and 20 cepstra from a 512-point FFT, every 10 ms."""
    size, instance = 512, cmsisdsp.arm_mfcc_instance_q15()
    lengths, offsets, filters = mfcc.melFilterMatrix(
        datatype.Q15, *mel.RANGE_HZ, mel.BAND_COUNT, RATE, size
    )
    dct = mfcc.dctMatrix(datatype.Q15, mel.CEPSTRUM_COUNT, mel.BAND_COUNT)
    window = fixedpoint.toQ15(np.hamming(size))
    cmsisdsp.arm_mfcc_init_q15(
        instance, size, mel.BAND_COUNT, mel.CEPSTRUM_COUNT, dct, offsets, lengths, filters, window
    )
    scratch = np.zeros(2 * size, np.int32)

    def run(samples: np.ndarray) -> None:
        for start in range(0, len(samples) - size, spectrum.HOP_SAMPLES):
            cmsisdsp.arm_mfcc_q15(instance, samples[start : start + size], scratch)

    return run


def run_audio_analysis(samples: np.ndarray) -> None:
    blocks = [
        AudioBlock(i, samples[i : i + BLOCK_SAMPLES]) for i in range(0, len(samples), BLOCK_SAMPLES)
    ]
    programme = Programme(number=None, tracks=(), audio=None, video=None)
    analyze_events([programme, *blocks, RecordingEnded(len(samples) / RATE)], Settings())


def to_praat_sound(samples: np.ndarray) -> parselmouth.Sound:
    return parselmouth.Sound(samples / 32768, RATE)


def run_praat(samples: np.ndarray) -> None:
    sound = to_praat_sound(samples)
    sound.to_pitch(time_step=0.01)
    sound.to_formant_burg(time_step=0.01)


def report_speed(samples: np.ndarray) -> None:
    def measure_cpu_ms_per_s(function: Callable[[np.ndarray], None]) -> float:
        start_s = time.process_time()
        function(samples)
        return (time.process_time() - start_s) * 1000 * RATE / len(samples)

    for name, edgehl, peer_name, peer in (
        ("MFCC", run_mfcc, "CMSIS-DSP q15", make_cmsis_mfcc()),
        ("all audio analysis", run_audio_analysis, "Praat's pitch and formants", run_praat),
    ):
        edgehl_ms, peer_ms = np.min(
            [(measure_cpu_ms_per_s(edgehl), measure_cpu_ms_per_s(peer)) for _ in range(5)], axis=0
        )
        ratio = peer_ms / edgehl_ms
        print(f"{name}: {edgehl_ms:.2f} ms/s; {peer_name}: {peer_ms:.2f} ms/s; {ratio:.1f}x")


def compute_pitch_errors(samples: np.ndarray, truth_hz: np.ndarray) -> np.ndarray:
    """(3, voiced frames) masks: edgehl's gross errors, Praat's, and Praat's unvoiced frames."""
    times = np.flatnonzero(truth_hz) * REFERENCE_STEP_S
    padded = np.pad(samples, (pitch.FRAME_SAMPLES // 2, pitch.FRAME_SAMPLES))
    semitones, _ = pitch.estimate_pitch(
        np.array([padded[round(t * RATE) :][: pitch.FRAME_SAMPLES] for t in times])
    )
    track = to_praat_sound(samples).to_pitch(0.005, pitch.MIN_HZ, 700)
    estimates_hz = np.array(
        [pitch.MIN_HZ * 2 ** (semitones / 12), [*map(track.get_value_at_time, times)]]
    )
    return np.array(
        [
            *(np.abs(estimates_hz / truth_hz[truth_hz > 0] - 1) > GROSS_ERROR),
            np.isnan(estimates_hz[1]),
        ]
    )


def compute_formant_errors(samples: np.ndarray) -> np.ndarray:
    """(n, 3) relative differences from Praat's F1 to F3, in Praat's voiced frames."""
    features = FrontEnd().process(samples[: len(samples) // STEP_SAMPLES * STEP_SAMPLES])
    shapes = compute_spectral_shape(features.fine_power[:, 0])
    sound = to_praat_sound(samples)
    formants, track = sound.to_formant_burg(0.005, 5, 5000), sound.to_pitch()
    times = np.arange(len(shapes)) * STEP_SAMPLES / RATE + 0.0175  # the middle of five frames
    praat = np.array([[formants.get_value_at_time(n, t) for n in (1, 2, 3)] for t in times])
    voiced = np.isfinite([track.get_value_at_time(t) for t in times])
    return np.abs(shapes[:, :3] / praat - 1)[voiced]


def report_accuracy(corpus: Path) -> None:
    rng = np.random.default_rng(0)
    crowd = np.concatenate([decode_audio(f) for f in sorted((corpus / "train/crowd").iterdir())])
    sentences = [
        (decode_audio(file.with_suffix(".flac")), np.loadtxt(file))
        for file in sorted((corpus / "reference/pitch").glob("*.f0ref"))
    ]

    def add_crowd(samples: np.ndarray) -> np.ndarray:
        noise = crowd[rng.integers(len(crowd) - len(samples)) :][: len(samples)]
        voice, noise = (normalise_level(x.astype(np.float32)) for x in (samples, noise))
        return (2000 * (voice + noise * to_gain(-5))).clip(-32768, 32767).astype(np.int16)

    for name, prepare in (("clean", np.asarray), ("in a crowd at 5 dB", add_crowd)):
        edgehl, praat, unvoiced = 100 * np.hstack(
            [compute_pitch_errors(prepare(samples), truth) for samples, truth in sentences]
        ).mean(1)
        print(
            f"gross pitch error, {name}: {edgehl:.1f}% of all voiced frames;"
            f" Praat: {praat:.1f}%, and no pitch for {unvoiced:.1f}%"
        )
    errors = np.concatenate([compute_formant_errors(samples) for samples, _ in sentences])
    print(
        "median difference from Praat's F1, F2, F3, %:", *(100 * np.nanmedian(errors, 0)).round(1)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    report_accuracy(corpus)
    report_speed(decode_audio(corpus / "dev/live/soccer-goal.mp3"))


if __name__ == "__main__":
    main()
