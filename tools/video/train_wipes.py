"""Train the model that predicts logo wipes from picture sizes.

    python -m tools.video.train_wipes CORPUS CACHE [--out edgehl/models/wipes.npz]

The encoded examples are cached in CACHE: empty it after changing `wipe_examples.py`.
"""

import argparse
import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgehl.models.loader import BUNDLED_DIRECTORY
from edgehl.video.model_spec import WIPE_MODEL
from edgehl.video.picture_sizes import PictureSizes
from edgehl.video.wipe_predictor import STEP_S, compute_wipe_features
from tools.train.export import export_model
from tools.video import soccer
from tools.video.ensemble import fit_ensemble
from tools.video.wipe_examples import encode_example

EXAMPLE_COUNT = 220
MAX_POSITIVE_S, MIN_NEGATIVE_S = 0.2, 0.8  # from the midpoint of a wipe
HIDDEN_UNITS = 32


def iter_examples(corpus: Path, cache: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the features and the labels of each encoded example."""
    footage = soccer.load_footage(corpus, cache)
    for seed in range(EXAMPLE_COUNT):
        path = cache / f"wipes{seed}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(encode_example(footage, seed)))
        gops, midpoints = pickle.loads(path.read_bytes())
        sizes = PictureSizes(gops)
        grid = np.arange(2, sizes.positions[-1] - 2, STEP_S)
        distances = np.abs(grid[:, np.newaxis] - midpoints).min(axis=1)
        is_used = (distances < MAX_POSITIVE_S) | (distances > MIN_NEGATIVE_S)
        yield compute_wipe_features(sizes, grid[is_used]), distances[is_used] < MAX_POSITIVE_S


def train_model(examples: list[tuple[np.ndarray, np.ndarray]], path: Path) -> None:
    x, y = map(np.concatenate, zip(*examples, strict=True))
    layers, arrays = fit_ensemble(x, y, HIDDEN_UNITS, alpha=0.03, epoch_count=12)
    export_model(path, WIPE_MODEL.front_end, {"wipes": layers}, arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the wipe predictor.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--out", type=Path, default=BUNDLED_DIRECTORY / "wipes.npz")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    train_model(list(iter_examples(args.corpus, args.cache)), args.out)


if __name__ == "__main__":
    main()
