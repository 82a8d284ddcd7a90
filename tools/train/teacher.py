"""The teacher: Whisper's embeddings of the unaugmented broadcasts, which the encoder learns.

Cross-validation also scores the teacher by itself, as a logistic regression on the embeddings.
"""

import numpy as np
from scipy import ndimage

from tools.train import whisper
from tools.train.corpus import CONTINUOUS_PATTERN, MIN_CLIP_STEPS, Broadcast
from tools.train.regression import fit_regression

COMPONENT_COUNT = 64
COMPONENT_STEPS, SMOOTHING_STEPS = 20, 35  # over which the embeddings are averaged
WINDOW_STEPS = 100  # of a training example
RIDGE_PER_FEATURE = 0.3 / 128
LOGIT_DEVIATION = 2.2  # over all sport


def _smooth_rows(values: np.ndarray, step_count: int = SMOOTHING_STEPS) -> np.ndarray:
    return ndimage.uniform_filter1d(values, step_count, axis=0)


def compute_embeddings(broadcasts: list[Broadcast], model_name: str) -> np.ndarray:
    """One standardised row per step of all `broadcasts`, joined."""
    clips = [broadcast.clip.samples for broadcast in broadcasts]
    parts = whisper.compute_embeddings(whisper.load_encoder(model_name), clips)
    rows = [
        part.repeat(whisper.ROW_STEPS, axis=0)[: broadcast.step_count]
        for part, broadcast in zip(parts, broadcasts, strict=True)
    ]
    return _standardise_rows(np.concatenate(rows), 30)


def _standardise_rows(values: np.ndarray, step_count: int) -> np.ndarray:
    """Scale `values` so that their means over `step_count` steps have unit variance."""
    means = _smooth_rows(values, step_count)[::10]
    return (values - means.mean(0)) / (means.std(0) + 1e-3)


def compute_components(embeddings: np.ndarray) -> np.ndarray:
    """The principal components of the smoothed `embeddings`."""
    values = _standardise_rows(_smooth_rows(embeddings, COMPONENT_STEPS), 1)
    _, vectors = np.linalg.eigh(values[::5].T @ values[::5])
    components = values @ vectors[:, -COMPONENT_COUNT:]
    components /= np.sqrt(components.std(0) + 1e-3)  # the major components keep more weight
    return components / (components.std() + 1e-3)


def _list_examples(broadcasts: list[Broadcast]) -> list[tuple[slice, bool, float]]:
    """(steps, is a highlight, weight). Each source has equal weight, tripled if it has both."""
    examples = []
    for source in dict.fromkeys(broadcast.source for broadcast in broadcasts):
        members, spans = [b for b in broadcasts if b.source == source], []
        for member in members:
            if member.is_highlight or member.clip.label == "ordinary":
                spans += [(member.steps, member.is_highlight)] * (
                    member.step_count >= MIN_CLIP_STEPS
                )
            elif CONTINUOUS_PATTERN.search(member.clip.group):
                end = member.steps.stop
                starts = range(member.first_step, end - MIN_CLIP_STEPS, WINDOW_STEPS)
                spans += [(slice(i, min(i + WINDOW_STEPS, end)), False) for i in starts]
        weight = 3 if any(member.clip.label == "ordinary" for member in members) else 1
        examples += [(*span, weight / max(len(spans), 10)) for span in spans]
    return examples


def predict_logits(embeddings: np.ndarray, broadcasts: list[Broadcast]) -> np.ndarray:
    """Fit on `broadcasts`, and return the smoothed logit of every step of `embeddings`.

    A logit of 0 is the peak that one ordinary clip in ten exceeds. All are 0 if a class is missing.
    """
    sport = [broadcast for broadcast in broadcasts if broadcast.is_sport]
    examples = _list_examples(sport)
    if len({label for _, label, _ in examples}) < 2:
        return np.zeros(len(embeddings), np.float32)
    spans, labels, weights = zip(*examples, strict=True)
    means, labels, weights = (
        np.array([embeddings[steps].mean(0) for steps in spans]),
        np.array(labels),
        np.array(weights),
    )
    weights /= np.where(labels, weights[labels].sum(), weights[~labels].sum())
    ridge = RIDGE_PER_FEATURE * means.shape[1]
    logits = _smooth_rows(embeddings @ fit_regression(means, labels, weights, ridge)[0])
    deviation = np.concatenate([logits[broadcast.steps] for broadcast in sport]).std() + 1e-3
    peaks = [logits[steps].max() for steps, label, _ in examples if not label]
    return (logits - np.quantile(peaks, 0.9)) * np.float32(LOGIT_DEVIATION / deviation)
