"""The bundled model on the synthetic match, and on audio that must not be detected."""

import json
import random
from functools import cache

import numpy as np
import pytest
from scipy import signal

from edgehl.audio.model import ModelScores
from edgehl.config.settings import DetectionSettings
from edgehl.demo import audio
from edgehl.demo.ground_truth import DURATION_S, HIGHLIGHTS, WHISTLES
from edgehl.dsp.frontend import STEP_SAMPLES
from edgehl.ingest.events import AudioBlock
from edgehl.pipeline.audio_stage import AudioStage
from edgehl.records import SAMPLE_RATE_HZ as RATE
from edgehl.records import DetectionResults, Event
from tools.evaluate import LIVE_BLOCK_SAMPLES, measure_latencies
from tools.train import songs, synthesis
from tools.train.effects import normalise_level


def to_pcm(wave, gain_db=0):
    return np.rint(wave * 32767 * 10 ** (gain_db / 20)).clip(-32768, 32767).astype(np.int16)


@cache
def render_track(render=None):
    """The match's soundtrack at 16 kHz, or the one track that `render` produces."""
    sample_count = round(DURATION_S * audio.RATE_HZ)
    wave = render(sample_count) if render else audio.render_soundtrack(DURATION_S)
    return signal.resample_poly(wave, RATE, audio.RATE_HZ)


def process_blocks(samples, get_block_size=lambda: 4 * RATE, **settings):
    """The results of each block, and then those of `finish`."""
    stage, results, start = AudioStage(DetectionSettings(**settings)), [], 0
    while start < len(samples):
        end = start + get_block_size()
        results.append(stage.process_audio(AudioBlock(start, samples[start:end])))
        start = end
    return [*results, stage.flush_results()]


def run_stage(*arguments, **settings):
    return sum(process_blocks(*arguments, **settings), DetectionResults())


def get_peaks(results):
    latest = {highlight.number: highlight for highlight in results.highlights}
    return [highlight.peak for highlight in latest.values() if highlight.state == "final"]


def get_events(results, kind):
    return [event for event in results.events if event.kind == kind]


def matches_spans(times, spans=HIGHLIGHTS):
    return len(times) == len(spans) and all(
        span.start <= time <= span.end for time, span in zip(times, spans, strict=True)
    )


@pytest.mark.parametrize("gain_db", [0, -30])
def test_highlights_and_whistles_are_detected(gain_db):
    results = run_stage(to_pcm(render_track(), gain_db))
    assert matches_spans(get_peaks(results))
    assert matches_spans([(e.start + e.end) / 2 for e in get_events(results, "whistle")], WHISTLES)


def test_results_do_not_depend_on_the_block_size():
    samples, rng = to_pcm(render_track()), random.Random(0)
    block_sizes = [1, 333, 1600, 30_000, 400_000]
    assert run_stage(samples, lambda: rng.choice(block_sizes)) == run_stage(samples)


def test_results_do_not_depend_on_the_back_end():
    pytest.importorskip("ai_edge_litert", reason="LiteRT is not installed: no Python 3.15 build")
    samples = to_pcm(render_track())
    assert run_stage(samples, backend="tflite") == run_stage(samples)


def test_a_highlight_is_announced_within_five_seconds_of_its_peak():
    latencies = measure_latencies(to_pcm(render_track()), DetectionSettings())
    assert len(latencies) == len(HIGHLIGHTS)
    assert max(latencies) <= 5


@pytest.mark.parametrize("profile", ["generic", "rugby"])
def test_deferring_small_batches_delays_no_highlight(profile, monkeypatch):
    samples = to_pcm(render_track())
    stage = AudioStage(DetectionSettings(profile))
    assert stage.process_audio(AudioBlock(0, samples[:RATE])) == DetectionResults()
    assert stage.position == 0
    deferred = process_blocks(samples, lambda: LIVE_BLOCK_SAMPLES, profile=profile)
    monkeypatch.setattr("edgehl.pipeline.audio_stage.MIN_BATCH_STEPS", 0)
    immediate = process_blocks(samples, lambda: LIVE_BLOCK_SAMPLES, profile=profile)
    assert [r.highlights for r in deferred] == [r.highlights for r in immediate]
    assert sum(deferred, DetectionResults()) == sum(immediate, DetectionResults())


def test_a_goal_is_detected_at_the_start_of_a_recording():
    assert get_peaks(run_stage(to_pcm(render_track()[20 * RATE : 35 * RATE])))


def test_a_gain_change_is_not_a_highlight():
    wave = render_track().copy()
    wave[: 42 * RATE] /= 4
    assert matches_spans(get_peaks(run_stage(to_pcm(wave))))


def test_a_match_is_detected_after_long_speech_in_a_silent_studio():
    studio = np.tile(render_track(audio.load_commentary)[30 * RATE : 58 * RATE], 4)
    peaks = get_peaks(run_stage(to_pcm(np.concatenate([studio, render_track()]))))
    assert matches_spans([peak - len(studio) / RATE for peak in peaks])


def test_shouting_over_music_is_an_advert():
    wave, span = render_track().copy(), slice(52 * RATE, 76 * RATE)
    voice = render_track(audio.load_commentary)[span]
    music = songs.make_rock_music(np.random.default_rng(0), len(voice))
    wave[span] = voice + music * voice.std() / 2
    results = run_stage(to_pcm(wave))
    assert matches_spans(get_peaks(results), HIGHLIGHTS[::2])
    assert any(event.start < 60 and event.end > 67 for event in get_events(results, "no_play"))


@pytest.mark.parametrize(
    "generate", [synthesis.make_beep, synthesis.make_squeak, synthesis.make_spectator_whistle]
)
def test_hard_negatives_are_not_whistles(generate):
    rng, wave = np.random.default_rng(5), render_track(audio.render_crowd)[: 80 * RATE].copy()
    for start in range(2 * RATE, 76 * RATE, 4 * RATE):
        noise = normalise_level(generate(rng))[: 2 * RATE]
        wave[start : start + len(noise)] += 0.02 * noise
    assert len(get_events(run_stage(to_pcm(wave)), "whistle")) <= 1  # of 19


def test_a_gap_does_not_shift_later_positions():
    samples, stage = to_pcm(render_track()), AudioStage(DetectionSettings())
    results = stage.process_audio(AudioBlock(0, samples[: 40 * RATE]))
    start = 50 * RATE + 123
    results += stage.process_audio(AudioBlock(start, samples[start:])) + stage.flush_results()
    assert matches_spans(get_peaks(results))
    assert set(results.excitement[84:96]) == {0}


def test_state_survives_a_restart_and_invalid_state_is_ignored():
    stage = AudioStage(DetectionSettings())
    stage.process_audio(AudioBlock(0, to_pcm(render_track()[: 50 * RATE])))
    state = json.loads(json.dumps(stage.get_state()))
    assert set(state) == {"model", "voice", "segmenter"}
    assert state["voice"] and AudioStage(DetectionSettings(), state).get_state() == state
    assert AudioStage(DetectionSettings(), state | {"voice": [[1]]}).get_state()["voice"] == []
    assert AudioStage(DetectionSettings(), state | {"model": 1}).get_state()["voice"] == []


@pytest.mark.parametrize("ending", ["silence", "tone", "dry speech", "gap"])
def test_the_sport_state_ends_within_thirty_seconds(ending):
    stage, length = AudioStage(DetectionSettings()), 30 * RATE
    stage.process_audio(AudioBlock(0, to_pcm(render_track())))
    assert stage.is_sport and stage.is_clearly_sport
    waves = {
        "silence": np.zeros(length),
        "tone": np.sin(2 * np.pi * 1000 / RATE * np.arange(length)) / 8,
        "dry speech": render_track(audio.load_commentary)[30 * RATE :][:length],
        "gap": np.zeros(0),
    }
    start = round(DURATION_S * RATE) + length - len(waves[ending])
    stage.process_audio(AudioBlock(start, to_pcm(waves[ending])))
    assert not stage.is_sport and not stage.is_clearly_sport


class LoudnessModel:
    """An `AudioModel` for which every non-silent step is excited speech."""

    def process(self, samples):
        logits = np.where(samples.reshape(-1, STEP_SAMPLES).any(1), 9.0, -9.0)
        constant = np.full_like(logits, 9)
        return ModelScores(
            speech_logit=logits,
            excitement_logit=logits,
            sport_logit=constant,
            whistle_logit=-constant,
            crowd_delta_db=constant * 0,
        )

    def flush(self):
        return None

    def get_state(self):
        return {}

    def set_state(self, state):
        pass


def test_the_stage_runs_any_audio_model(monkeypatch):
    monkeypatch.setattr("edgehl.pipeline.audio_stage.create_audio_model", lambda _: LoudnessModel())
    samples = np.zeros(60 * RATE, np.int16)
    samples[20 * RATE : 26 * RATE] = 1
    results = run_stage(samples)
    assert results.events == (Event("excited_speech", 20, 26),)
    assert matches_spans(get_peaks(results), results.events)
