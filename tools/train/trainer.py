"""Trains the papers' GMMs, the whistle network, the encoder and its classifiers."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from edgehl.audio import voice_features
from edgehl.audio.feature_extractor import FeatureExtractor
from edgehl.audio.fusion_model import Calibration
from edgehl.audio.running_quantiles import QUANTILES, RunningQuantiles
from edgehl.audio.spectral_features import SpectralAnalyser
from edgehl.dsp.fixed_point import LOG_ONE
from edgehl.dsp.frontend import FrontEnd
from edgehl.models.loader import Model
from edgehl.models.numpy_backend import build_network, quantise_inputs
from edgehl.records import to_steps
from tools.train import classifiers, programmes, teacher
from tools.train.corpus import Corpus
from tools.train.encoder_training import fit_encoder
from tools.train.export import FloatLayers, quantise_layers
from tools.train.mixtures import convert_mixtures, fit_mixture
from tools.train.parallel import map_in_processes
from tools.train.whistle_training import build_whistle_examples, fit_whistle_network

PROGRAMME_STEPS = to_steps(150)
MIN_PROGRAMME_COUNT = 6
TARGET_SMOOTHING_STEPS = 21  # nearly the span whose mean the excitement is computed from
# These are mixed in addition.
GMM_PROGRAMME_FRACTION, WHISTLE_PROGRAMME_FRACTION, TRANSITION_PROGRAMME_FRACTION = 0.08, 0.3, 0.1
DEFAULT_CALIBRATION = Calibration(  # see "Cross-validation" in docs/training.md
    excitement_offset=0.6, sport_offset=-3.0, whistle_offset=-3.7
)


class Example(NamedTuple):
    """One programme. `sources` are the real broadcasts in it."""

    kind: int
    sources: set[str]
    inputs: np.ndarray  # Q5
    labels: dict[str, np.ndarray]


def build_model(layers: dict[str, FloatLayers], arrays: dict[str, np.ndarray]) -> Model:
    """The model that exporting and loading `layers` and `arrays` would give."""
    return Model({name: build_network(quantise_layers(layers[name])) for name in layers}, arrays)


def _to_excitement_targets(labels: dict[str, np.ndarray]) -> np.ndarray:
    """A burst of raised sentences is exciting in its pauses too, and a louder crowd slightly so."""
    is_excited = ndimage.binary_closing(np.pad(labels["excited"] == 1, 7), np.ones(7))[7:-7]
    crowd_db = np.nan_to_num(labels["crowd_delta_db"]).clip(0, 12)
    return np.where(is_excited, 0.93 + 0.004 * crowd_db, 0.01 + 0.015 * crowd_db).astype("f4")


class Trainer:
    """The constructor does the work that uses no label of a real broadcast, which folds share."""

    def __init__(self, corpus: Corpus, hours: float, teacher_name: str | None, seed: int) -> None:
        self._corpus, self._seed = corpus, seed
        self.layers: dict[str, FloatLayers] = {}
        self.arrays = {"calibration": np.array(DEFAULT_CALIBRATION, np.float32)}
        count = max(round(hours * to_steps(3600) / PROGRAMME_STEPS), MIN_PROGRAMME_COUNT)
        print("fitting the GMMs", file=sys.stderr)
        self._fit_mixtures(max(round(count * GMM_PROGRAMME_FRACTION), MIN_PROGRAMME_COUNT))
        self.embeddings = None
        self._components = np.zeros((1, teacher.COMPONENT_COUNT), np.float32)
        if corpus.broadcasts and teacher_name:
            print("running the teacher", file=sys.stderr)
            self.embeddings = teacher.compute_embeddings(corpus.broadcasts, teacher_name)
            self._components = teacher.compute_components(self.embeddings)
        print("mixing programmes with whistles", file=sys.stderr)
        whistle_count = max(round(count * WHISTLE_PROGRAMME_FRACTION), MIN_PROGRAMME_COUNT)
        self._whistles = build_whistle_examples(corpus, whistle_count, PROGRAMME_STEPS, seed)
        print(f"mixing {count} programmes", file=sys.stderr)
        self._examples = self._build_examples(programmes.make_programme, count, stream=3)
        count = round(count * TRANSITION_PROGRAMME_FRACTION)
        self._examples += self._build_examples(programmes.make_transition, count, stream=9)

    def _make_rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *stream])

    def _fit_mixtures(self, programme_count: int) -> None:
        """Fit both papers' GMMs, on synthetic programmes only."""
        corpus = replace(self._corpus, broadcasts=[])

        def analyse_programme(index: int):
            rng = self._make_rng(1, index)
            programme = programmes.make_whistle_programme(rng, corpus, PROGRAMME_STEPS)
            features = FrontEnd().process(programme.samples)
            spectral = SpectralAnalyser().process(features)
            columns = programme.labels | {
                "cepstra": features.cepstra[:, 1],
                "non_stationarity": features.non_stationarity / LOG_ONE,
            }
            voice = voice_features.measure_voice(programme.samples, features, spectral)
            return columns, voice

        parts, voices = zip(
            *map_in_processes(analyse_programme, range(programme_count)), strict=True
        )
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        rng, is_speech, is_excited = (
            self._make_rng(2),
            columns["speech"] == 1,
            columns["excited"] == 1,
        )
        self._fit_rugby(rng, columns, is_speech, is_excited)
        self._fit_baseball(rng, voices, is_speech, is_excited)
        measures = [columns["non_stationarity"][mask] for mask in (~is_speech, is_speech)]
        self.arrays["segmenter"] = np.array([(0.5, x.mean(), x.var()) for x in measures]).ravel()

    def _fit_rugby(self, rng, columns: dict, is_speech: np.ndarray, is_excited: np.ndarray) -> None:
        cepstra, whistles = columns["cepstra"], columns["whistle"]
        mean, scale = self.arrays["cepstra"] = np.array([cepstra.mean(0), 1 / cepstra.std(0)], "f4")
        masks = [is_speech, is_excited, is_speech & ~is_excited, whistles == 1]
        masks.append(~is_speech & (whistles == 0))
        mixtures = [fit_mixture(rng, (cepstra[mask] - mean) * scale, 16) for mask in masks]
        self.layers["rugby"] = convert_mixtures(mixtures)

    def _fit_baseball(self, rng, voices, is_speech: np.ndarray, is_excited: np.ndarray) -> None:
        is_voiced = is_speech & np.concatenate([voice.is_voiced for voice in voices])
        calm = np.concatenate([voice.measures for voice in voices])[is_voiced & ~is_excited]
        prior = self.arrays["voice"] = np.quantile(calm, QUANTILES, axis=0).astype(np.float32)
        parts = []
        for voice, mask in zip(voices, is_voiced.reshape(len(voices), -1), strict=True):
            baseline = RunningQuantiles(prior, voice_features.LEVEL).process(voice.measures, mask)
            parts.append(voice_features.normalise_paper_measures(voice, baseline))
        classes = [np.concatenate(parts)[is_voiced & mask] for mask in (~is_excited, is_excited)]
        self.layers["baseball"] = convert_mixtures([fit_mixture(rng, x, 4, 0.1) for x in classes])

    def _build_examples(self, make_programme: Callable, count: int, stream: int) -> list[Example]:
        model, broadcasts = build_model(self.layers, self.arrays), self._corpus.broadcasts
        first_steps = [broadcast.first_step for broadcast in broadcasts]

        def build_example(index: int) -> Example:
            rng = self._make_rng(stream, index)
            kind, programme = make_programme(rng, self._corpus, PROGRAMME_STEPS)
            features, labels = FeatureExtractor(model).process(programme.samples), programme.labels
            used = np.unique(np.searchsorted(first_steps, labels["real_step"], side="right")) - 1
            sources = {broadcasts[i].source for i in used if i >= 0}
            labels["excited"] = _to_excitement_targets(labels)
            inputs = quantise_inputs(features.inputs).astype(np.int16)
            return Example(kind, sources, inputs, labels)

        return map_in_processes(build_example, range(count))

    def fit_networks(
        self, excluded_sources: frozenset[str] = frozenset()
    ) -> dict[str, FloatLayers]:
        """The layers of a model whose networks are not fitted on `excluded_sources`."""
        data = self._build_dataset(excluded_sources)
        layers = self.layers | fit_encoder(self._make_rng(5), data)
        examples = _encode_programmes(build_model(layers, self.arrays), data)
        layers["excitement"] = classifiers.fit_excitement(examples, self._corpus.broadcasts)
        layers["sport"] = classifiers.fit_sport(self._make_rng(7), examples, layers["excitement"])
        indices = [i for i, name in enumerate(self._corpus.whistles) if name in excluded_sources]
        layers["whistle"] = fit_whistle_network(self._make_rng(4), self._whistles, indices)
        return layers

    def _build_dataset(self, excluded_sources: frozenset[str]) -> dict:
        usable = [example for example in self._examples if not example.sources & excluded_sources]
        kinds, _, inputs, labels = zip(*usable, strict=True)
        # Each kind of programme keeps its frequency, whichever programmes are excluded.
        totals, counts = Counter(example.kind for example in self._examples), Counter(kinds)
        weights = np.array([totals[kind] / counts[kind] for kind in kinds], "f4")
        return {
            "inputs": np.stack(inputs),
            "labels": {name: np.stack([row[name] for row in labels]) for name in labels[0]},
            "weights": weights / weights.sum(),
            "embeddings": self._components,
        }


def _encode_programmes(model: Model, data: dict) -> classifiers.Examples:
    means = [classifiers.encode_programme(model, inputs) for inputs in data["inputs"]]
    steps, weights = np.meshgrid(np.arange(PROGRAMME_STEPS), data["weights"])
    labels = data["labels"] | {"step": steps, "weight": weights}
    labels["excited"] = ndimage.uniform_filter1d(labels["excited"], TARGET_SMOOTHING_STEPS)
    sampled = {name: rows[:, classifiers.SAMPLED_STEPS].ravel() for name, rows in labels.items()}
    return classifiers.Examples(np.concatenate(means), sampled)
