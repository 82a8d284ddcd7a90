"""Fits the small classifiers of the video models."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

NETWORK_COUNT = 4  # averaged, because their errors differ


def fit_ensemble(
    x: np.ndarray, y: np.ndarray, hidden_units: int, alpha: float, epoch_count: int
) -> tuple[list, dict[str, np.ndarray]]:
    """Return the layers of one network that averages the ensemble, and its input standardisation.

    `y` is boolean, and `alpha` is the L2 penalty.
    """
    mean, scale = x.mean(axis=0), x.std(axis=0) + 0.02
    standardised = (x - mean) / scale
    networks = [
        MLPClassifier((hidden_units,), alpha=alpha, max_iter=epoch_count, random_state=seed)
        for seed in range(NETWORK_COUNT)
    ]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for network in networks:
            network.fit(standardised, y)
    hidden_weights, output_weights = zip(*(n.coefs_ for n in networks), strict=True)
    hidden_biases, output_biases = zip(*(n.intercepts_ for n in networks), strict=True)
    layers = [
        (np.hstack(hidden_weights), np.hstack(hidden_biases)),
        (np.vstack(output_weights) / NETWORK_COUNT, np.mean(output_biases, axis=0)),
    ]
    return layers, {"mean": mean, "scale": scale}
