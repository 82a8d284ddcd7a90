"""Samples to the network's input rows, through both papers' front ends and GMM stages."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.audio import gmm, voice_features
from edgehl.audio.running_quantiles import RunningQuantiles
from edgehl.audio.spectral_features import SpectralAnalyser, find_steady_steps
from edgehl.audio.voice_activity import VoiceActivityDetector
from edgehl.dsp.fixed_point import LOG_ONE, Floats
from edgehl.dsp.frontend import FrontEnd
from edgehl.models.loader import Model

INPUT_COUNT = 147


class Features(NamedTuple):
    """One row per step. None depends on later audio."""

    inputs: Floats  # (n, 147)
    spectra: Floats  # (n, 2, 163), for the whistle
    is_steady: Floats  # (n, 1)
    rugby_ratios: Floats  # (n, 3)
    baseball_ratio: Floats  # 0 if unvoiced
    voice_activity: Floats  # of the step `voice_activity.LAG_STEPS` earlier


class FeatureExtractor:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._front_end = FrontEnd()
        self._spectral_analyser = SpectralAnalyser()
        self._vad = VoiceActivityDetector(model.arrays["segmenter"].tolist())
        self._baseline = RunningQuantiles(model.arrays["voice"], voice_features.LEVEL)

    def reset(self) -> None:
        """Discard the context, after a discontinuity. The running statistics are kept."""
        self._front_end.reset()
        self._spectral_analyser = SpectralAnalyser()

    def get_state(self) -> dict[str, Any]:
        return {"voice": self._baseline.get_state(), "segmenter": self._vad.gaussians}

    def set_state(self, state: dict[str, Any]) -> None:
        self._baseline.set_state(state["voice"])
        self._vad.set_state(state["segmenter"])

    def process(self, samples: NDArray[np.int16]) -> Features:
        """`samples` is one or more whole steps at 16 kHz."""
        networks, (mean, scale) = self._model.networks, self._model.arrays["cepstra"]
        features = self._front_end.process(samples)
        spectral = self._spectral_analyser.process(features)
        cepstra = (features.cepstra.astype(np.float32) - mean) * scale
        rugby_ratios = gmm.compute_rugby_ratios(networks["rugby"], cepstra)
        decisions = self._vad.process((features.non_stationarity / LOG_ONE).tolist())
        voice_activity = np.array(decisions, np.float32)

        voice = voice_features.measure_voice(samples, features, spectral)
        # The speech GMM keeps chants, horns and music out of the baseline.
        is_commentary = voice.is_voiced & (rugby_ratios[:, 0] > 0)
        baseline = self._baseline.process(voice.measures, is_commentary)
        normalised = voice_features.normalise_paper_measures(voice, baseline)
        baseball_ratio = gmm.compute_baseball_ratio(networks["baseball"], normalised)
        columns = [
            spectral.inputs,
            voice_features.build_inputs(voice, baseline, baseball_ratio),
            np.arcsinh(rugby_ratios / np.float32(4)),
            voice_activity[:, None],
        ]
        return Features(
            np.concatenate(columns, axis=1),
            spectral.spectra,
            find_steady_steps(features),
            rugby_ratios,
            baseball_ratio * voice.is_voiced,
            voice_activity,
        )
