"""The bundled `AudioModel`: classifiers on a causal encoder of both papers' features.

    inputs -> `Encoder` -> means over 2.5 s -> `excitement`
                        -> means over 2 min -> `sport`
    fine spectra -> candidate bands -> `whistle`

Its look-ahead is 1.5 s.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.audio import whistle
from edgehl.audio.context_window import ContextWindow
from edgehl.audio.encoder import POOLED_FUTURE_STEPS, Encoder
from edgehl.audio.feature_extractor import INPUT_COUNT, FeatureExtractor
from edgehl.audio.model import ModelScores
from edgehl.audio.spectral_features import SPECTRUM_COLUMNS
from edgehl.dsp.fixed_point import Floats
from edgehl.models.loader import Model, ModelSpec

AUDIO_MODEL = ModelSpec(
    name="audio",
    # Increment the number whenever a network's inputs change, so that older models are rejected.
    front_end="audio/6: 16 kHz, 25 ms every 10 ms, 40 mel bands, 60 cepstral dimensions",
    networks=("rugby", "baseball", "step", "local", "excitement", "sport", "whistle"),
    arrays=("cepstra", "segmenter", "voice", "calibration"),
)

MAX_RAISED_VOICE_LOGIT = 0.7  # enough for a bookmark, which the embedding then ranks
STEADY_LOGIT = -30  # a test tone is not sport, and is outside the training data


class Calibration(NamedTuple):
    """The model file's `calibration` array, in logits."""

    excitement_offset: float
    sport_offset: float
    whistle_offset: float


class FusionModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._extractor = FeatureExtractor(model)
        self._encoder = Encoder(model)
        self._spectra = ContextWindow(whistle.PAST_STEPS, whistle.FUTURE_STEPS)
        self._local_logits = ContextWindow(1, POOLED_FUTURE_STEPS)
        self._calibration = Calibration(*model.arrays["calibration"])
        self._has_input = False

    def get_state(self) -> dict[str, Any]:
        return {"model": self._model.checksum} | self._extractor.get_state()

    def set_state(self, state: dict[str, Any]) -> None:
        if state.get("model") == self._model.checksum:
            with suppress(KeyError, TypeError, ValueError, OverflowError):
                self._extractor.set_state(state)

    def process(self, samples: NDArray[np.int16]) -> ModelScores | None:
        features, self._has_input = self._extractor.process(samples), True
        return self._score_steps(features.inputs, features.is_steady, features.spectra, False)

    def flush(self) -> ModelScores | None:
        if not self._has_input:
            return None
        self._extractor.reset()
        self._has_input = False
        inputs = np.empty((0, INPUT_COUNT), np.float32)
        spectra = np.empty((0, 2, SPECTRUM_COLUMNS), np.float32)
        return self._score_steps(inputs, inputs[:, :1], spectra, is_last=True)

    def _score_steps(
        self, inputs: Floats, is_steady: Floats, spectra: Floats, is_last: bool
    ) -> ModelScores | None:
        networks, calibration = self._model.networks, self._calibration
        spectra = self._spectra.push(spectra, is_last)
        if not (encoding := self._encoder.encode_steps(inputs, is_steady, is_last)):
            return None
        speech, means = encoding
        logits = np.stack([speech, whistle.compute_logits(networks["whistle"], spectra)], 1)
        logits = self._local_logits.push(logits, is_last)
        if not (count := len(means)):
            return None
        highlight, raised_voice, crowd_delta_db = networks["excitement"](means[:, -1]).T
        excitement = np.maximum(highlight, np.minimum(raised_voice, MAX_RAISED_VOICE_LOGIT))
        sport = networks["sport"](means.reshape(count, -1))[:, 0] + STEADY_LOGIT * means[:, -1, -1]
        # Most false whistles last one step, so each is averaged with the previous one.
        whistle_logit = (logits[:count, 1] + logits[1 : count + 1, 1]) / 2
        return ModelScores(
            speech_logit=logits[1 : count + 1, 0],
            excitement_logit=excitement + calibration.excitement_offset,
            sport_logit=sport + calibration.sport_offset,
            whistle_logit=whistle_logit + calibration.whistle_offset,
            crowd_delta_db=crowd_delta_db,
        )
