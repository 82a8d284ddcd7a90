"""Trains the `whistle` network, on mixes with many whistles and on programmes with none.

Real sport is not used: its whistles are unlabelled, and would be learnt as negatives.
"""

from typing import NamedTuple

import numpy as np

from edgehl.audio import whistle
from edgehl.audio.context_window import ContextWindow
from edgehl.audio.spectral_features import SpectralAnalyser
from edgehl.dsp.frontend import FrontEnd
from edgehl.dsp.spectrum import BINS_HZ
from edgehl.models.numpy_backend import quantise_inputs
from tools.train import network, programmes
from tools.train.corpus import Corpus
from tools.train.export import FloatLayers
from tools.train.mix import Programme, render_mix
from tools.train.parallel import map_in_processes

BREAK_PERIOD = 4  # one programme in this many has no sport
NEGATIVE_FRACTION = 0.6  # of the candidates that are not whistles
MAX_FREQUENCY_ERROR_HZ = 450
# The first layer is shared by the half steps, and the second by groups of four of them.
SHAPES = [(79, 48), (4 * 48, 64), (len(whistle.HALF_STEP_OFFSETS) // 4 * 64, 48), (48, 1)]
HYPERPARAMETERS = network.Hyperparameters(
    learning_rate=0.003, weight_decay=0.15, input_noise=0.1, batch_size=256
)
EPOCH_COUNT = 10


class WhistleExamples(NamedTuple):
    """One row for each candidate band."""

    inputs: np.ndarray  # Q5
    targets: np.ndarray
    source_indices: np.ndarray  # in `Corpus.whistles`; -1 except in a recorded blast


def select_examples(rng, programme: Programme) -> WhistleExamples:
    spectra = SpectralAnalyser().process(FrontEnd().process(programme.samples)).spectra
    padded = ContextWindow(whistle.PAST_STEPS, whistle.FUTURE_STEPS).push(spectra, is_last=True)
    steps, bins = whistle.find_candidates(padded)
    targets = programme.labels["whistle"][steps]
    errors_hz = np.abs(BINS_HZ[bins] - programme.labels["whistle_hz"][steps])
    is_selected = (targets == 1) & (errors_hz < MAX_FREQUENCY_ERROR_HZ)
    is_selected |= (targets == 0) & (rng.random(len(steps)) < NEGATIVE_FRACTION)
    inputs = whistle.build_inputs(padded, steps[is_selected], bins[is_selected])
    sources = programme.labels["whistle_source"][steps[is_selected]]
    return WhistleExamples(quantise_inputs(inputs).astype(np.int16), targets[is_selected], sources)


def build_whistle_examples(
    corpus: Corpus, programme_count: int, step_count: int, seed: int
) -> WhistleExamples:
    def build_examples(index: int) -> WhistleExamples:
        rng = np.random.default_rng([seed, 8, index])
        if (index + 1) % BREAK_PERIOD:
            return select_examples(rng, programmes.make_whistle_programme(rng, corpus, step_count))
        mix = programmes.make_break(rng, corpus, step_count, real_probability=0.7)
        return select_examples(rng, render_mix(rng, mix))

    parts = zip(*map_in_processes(build_examples, range(programme_count)), strict=True)
    return WhistleExamples(*map(np.concatenate, parts))


def fit_whistle_network(rng, examples: WhistleExamples, excluded_indices: list[int]) -> FloatLayers:
    is_usable = ~np.isin(examples.source_indices, excluded_indices)
    inputs, targets = examples.inputs[is_usable], examples.targets[is_usable]
    return network.fit_classifier(
        rng, SHAPES, inputs, targets, np.ones_like(targets), HYPERPARAMETERS, EPOCH_COUNT
    )
