"""Quantiles of short sequences. numpy's and those of `statistics` each import 1 MB of modules."""

import numpy as np
from numpy.typing import ArrayLike


def compute_quantile(values: ArrayLike, fraction: float) -> float:
    """Interpolate linearly, as `np.quantile` does. `values` must not be empty."""
    ordered = np.sort(values)
    return float(np.interp(fraction * (len(ordered) - 1), np.arange(len(ordered)), ordered))


def compute_median(values: ArrayLike) -> float:
    return compute_quantile(values, 0.5)
