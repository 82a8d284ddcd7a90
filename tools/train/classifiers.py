"""Trains the `excitement` and `sport` networks on the means of a frozen encoder.

There are few real sources, so both are strongly regularised. `excitement` is one layer, of which
each output is a regression:

    0  a highlight, from the embedding; fitted on real and synthetic sport
    1  a raised voice, from the pitch above the baseline; fitted on synthetic sport
    2  the crowd's rise in dB

By itself, the first misses a commentator whose loudest call is calmer than others' ordinary play.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from edgehl.audio.encoder import COLUMN_COUNT, SPANS, VOICE_COLUMNS, Encoder
from edgehl.models.loader import Model
from edgehl.models.numpy_backend import ACTIVATION_SCALE, quantise_inputs
from edgehl.records import to_steps
from tools.train import network
from tools.train.corpus import CONTINUOUS_PATTERN, MIN_CLIP_STEPS, Broadcast
from tools.train.export import FloatLayers
from tools.train.regression import fit_regression

SAMPLED_STEPS = slice(5, None, 10)  # of each programme
# A label covers a whole clip, and unedited play contains some highlights.
HIGHLIGHT_TARGET, ORDINARY_TARGET, CONTINUOUS_TARGET = 0.85, 0.02, 0.04
BALANCE_EXPONENT, MIN_GROUP_ROWS = 0.7, 150  # a source's weight grows slowly with its length
HIGHLIGHT_RIDGE, EXACT_LABEL_RIDGE = 1.0, 0.003
HIGHLIGHT_GAIN = 2.4  # restores the range of the logit, which the ridge shrinks
RAISED_VOICE_OFFSET = 0.5
SPORT_SHAPES = [(len(SPANS) * COLUMN_COUNT, 48), (48, 1)]
SPORT_HYPERPARAMETERS = network.Hyperparameters(
    learning_rate=0.002, weight_decay=0.3, input_noise=0.7, batch_size=256
)
SPORT_EPOCH_COUNT = 8
TUNING_IN_STEPS = to_steps(15)
TUNING_IN_WEIGHTS = 2, 12  # of other programmes and of sport: a false bookmark here happens once


@dataclass
class Examples:
    """One row for each of the `SAMPLED_STEPS` of all programmes."""

    means: np.ndarray  # (n, spans, columns), in Q5
    labels: dict[str, np.ndarray]  # the programmes' labels, and each row's `step` and `weight`


def encode_programme(model: Model, inputs: np.ndarray) -> np.ndarray:
    """(steps, 147) Q5 `inputs` -> the Q5 means at `SAMPLED_STEPS`."""
    inputs = inputs.astype(np.float32) / ACTIVATION_SCALE
    means = Encoder(model).encode_steps(inputs, np.zeros_like(inputs[:, :1]), is_last=True).means
    return quantise_inputs(means[SAMPLED_STEPS]).astype(np.int16)


def _fit_columns(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, columns: slice, ridge: float
) -> np.ndarray:
    """A coefficient for each column of `inputs`, 0 outside `columns`, and then the intercept.

    Rows whose target is NaN are ignored.
    """
    is_known = np.isfinite(targets)
    selected = inputs[is_known, columns]
    mean, deviation = selected.mean(0), selected.std(0) + 0.01
    coefficients, intercept = fit_regression(
        (selected - mean) / deviation, targets[is_known], weights[is_known], ridge
    )
    solution = np.zeros(inputs.shape[1] + 1, np.float32)
    solution[:-1][columns] = coefficients / deviation
    solution[-1] = intercept - coefficients / deviation @ mean
    return solution


def _get_target(broadcast: Broadcast) -> float:
    if broadcast.is_highlight:
        return HIGHLIGHT_TARGET if broadcast.step_count >= MIN_CLIP_STEPS else np.nan
    if broadcast.is_sport and broadcast.clip.label == "ordinary":
        return ORDINARY_TARGET
    is_play = broadcast.is_sport and CONTINUOUS_PATTERN.search(broadcast.clip.group)
    return CONTINUOUS_TARGET if is_play else np.nan


def label_real_steps(
    real_steps: np.ndarray, broadcasts: list[Broadcast]
) -> tuple[np.ndarray, np.ndarray]:
    """The target of each step or NaN, and weights that balance the sources and their labels."""
    first_steps = [broadcast.first_step for broadcast in broadcasts]
    indices = np.searchsorted(first_steps, real_steps, side="right") - 1
    targets = np.array([*map(_get_target, broadcasts)], np.float32)[indices]
    is_known, weights = np.isfinite(targets), np.zeros(len(targets), np.float32)
    groups = [
        (broadcasts[i].source, y) for i, y in zip(indices[is_known], targets[is_known], strict=True)
    ]
    if row_counts := Counter(groups):
        weights[is_known] = [
            max(row_counts[g], MIN_GROUP_ROWS) ** -BALANCE_EXPONENT for g in groups
        ]
        weights /= weights[is_known].mean()
    return targets, weights


def fit_excitement(examples: Examples, broadcasts: list[Broadcast]) -> FloatLayers:
    inputs, labels = examples.means[:, -1] / np.float32(ACTIVATION_SCALE), examples.labels
    is_real = labels["real_step"] >= 0
    exact = np.where((labels["sport"] == 1) & ~is_real, labels["excited"], np.nan)
    targets, weights = exact.copy(), labels["weight"].copy()
    targets[is_real], balance = label_real_steps(labels["real_step"][is_real], broadcasts)
    weights[is_real] *= balance
    highlight = _fit_columns(inputs, targets, weights, slice(1, -1), HIGHLIGHT_RIDGE)
    raised_voice = _fit_columns(inputs, exact, weights, VOICE_COLUMNS, EXACT_LABEL_RIDGE)
    raised_voice[-1] += RAISED_VOICE_OFFSET

    has_crowd = np.isfinite(labels["crowd_delta_db"])
    rows = np.pad(inputs[has_crowd], ((0, 0), (0, 1)), constant_values=1).astype(np.float64)
    gram = rows.T @ rows + EXACT_LABEL_RIDGE * len(rows) * np.eye(rows.shape[1])
    crowd = np.linalg.solve(gram, rows.T @ labels["crowd_delta_db"][has_crowd])
    solutions = np.column_stack([highlight * HIGHLIGHT_GAIN, raised_voice, crowd])
    return [(solutions[:-1], solutions[-1])]


def fit_sport(rng, examples: Examples, excitement: FloatLayers) -> FloatLayers:
    """Whether sport is on matters most during a shout, and is hardest just after tuning in."""
    ((coefficients, intercepts),), labels = excitement, examples.labels
    logits = (examples.means[:, -1] @ coefficients / ACTIVATION_SCALE + intercepts)[:, :2].max(1)
    weights = 0.5 + 4 * expit(logits + 1)
    is_tuning_in = labels["step"] < TUNING_IN_STEPS
    weights[is_tuning_in] *= np.take(TUNING_IN_WEIGHTS, labels["sport"][is_tuning_in].astype(int))
    return network.fit_classifier(
        rng,
        SPORT_SHAPES,
        examples.means.reshape(len(logits), -1),
        labels["sport"],
        (weights * labels["weight"]).astype(np.float32),
        SPORT_HYPERPARAMETERS,
        SPORT_EPOCH_COUNT,
    )
