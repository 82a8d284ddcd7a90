"""Train the pitching-shot model.

    python -m tools.train.pitching DIRECTORY [--out edgehl/models/pitching.npz] [--check]

DIRECTORY contains `frames.tsv` (file, label, group), whose labels are `pitching` or `other`. It
may contain `clips/pitch*.mp4`, which begin with a pitching shot, and `clips/soccer*.mp4`, which
supply fields with no pitcher.
"""

import argparse
import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgehl.errors import EdgehlError
from edgehl.models.loader import BUNDLED_DIRECTORY
from edgehl.video.field_mask import FieldMask, compute_field_mask
from edgehl.video.frames import HEIGHT, WIDTH, Frame
from edgehl.video.imaging import downscale_image
from edgehl.video.model_spec import PITCHING_MODEL
from edgehl.video.pitching_features import compute_pitching_features
from tools.train.export import export_model
from tools.video import augmentation
from tools.video.ensemble import fit_ensemble

SAMPLE_COUNT = 4000  # pitching images, and as many synthetic negatives; half as many real ones
CLIP_KINDS = (("pitch", True, 2.5), ("soccer", False, 60.0))  # (prefix, is_pitching, duration_s)
HIDDEN_UNITS = 24


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    is_pitching: bool
    group: str


def read_examples(directory: Path) -> list[Example]:
    examples = []
    with (directory / "frames.tsv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            label = (row.get("label") or "").strip().lower()
            if label not in ("pitching", "other") or not row.get("file"):
                raise EdgehlError(
                    f"{file.name}: expected a file and the label pitching or other in {row}"
                )
            image = cv2.imread(str(directory / row["file"]))
            if image is None:
                raise EdgehlError(f"{directory / row['file']}: not a readable image")
            examples.append(
                Example(
                    downscale_image(image, augmentation.SIZE),
                    label == "pitching",
                    row.get("group") or "",
                )
            )
    if len({example.is_pitching for example in examples}) < 2:
        raise EdgehlError(f"{directory}: expected frames of both labels")
    for prefix, is_pitching, duration_s in CLIP_KINDS:
        for clip in sorted(directory.glob(f"clips/{prefix}*.mp4")):
            frames, rate_hz = augmentation.read_clip(clip, duration_s)
            examples += [
                Example(downscale_image(image, augmentation.SIZE), is_pitching, clip.stem)
                for image in frames[:: round(rate_hz / 2)]
            ]
    return examples


def compute_image_mask(image: np.ndarray) -> FieldMask:
    return compute_field_mask(Frame(0.0, downscale_image(image, (WIDTH, HEIGHT))))


def sample_images(
    examples: list[Example], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Sample `count` images, with weights that keep a large group from dominating."""
    sizes = Counter(example.group for example in examples)
    weights = np.array([sizes[example.group] ** -0.4 for example in examples])
    return [examples[i].image for i in rng.choice(len(examples), count, p=weights / weights.sum())]


def synthesize_negative(
    pitch: np.ndarray, texture: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    choice, field = rng.random(), compute_image_mask(pitch)
    lower = slice(len(field.pixels) // 2, None)
    masks = [mask[lower] > 0 for mask in (field.grass, field.soil)]
    if choice < 0.45 and all(mask.any() for mask in masks):
        grass, soil = (np.median(field.pixels[lower][mask], axis=0) for mask in masks)
        return augmentation.render_wide_view(pitch, grass, soil, rng)
    if choice < 0.8:
        return augmentation.render_close_up(pitch, texture, rng)
    return augmentation.render_detail(pitch, rng)


def train_model(
    examples: list[Example], count: int = SAMPLE_COUNT
) -> tuple[list, dict[str, np.ndarray]]:
    """Return the layers of the averaged network, and the arrays that standardise its inputs."""
    rng = np.random.default_rng(0)
    positives = [example for example in examples if example.is_pitching]
    negatives = [example for example in examples if not example.is_pitching]
    real = sample_images(negatives, count, rng)
    synthetic = (
        synthesize_negative(*pair, rng)
        for pair in zip(sample_images(positives, count, rng), real, strict=True)
    )
    images = (
        image
        for part in (sample_images(positives, count, rng), real[: count // 2], synthetic)
        for image in part
    )
    x = np.array(
        [
            compute_pitching_features(compute_image_mask(augmentation.augment_image(image, rng)))
            for image in images
        ]
    )
    y = np.arange(len(x)) < count
    return fit_ensemble(x, y, HIDDEN_UNITS, alpha=0.1, epoch_count=40)


def cross_validate(examples: list[Example]) -> None:
    """Hold out each large source in turn, then all the small ones together."""
    sizes = Counter(example.group for example in examples)
    folds = [e.group if sizes[e.group] > 100 else "the smaller sources" for e in examples]
    for fold in dict.fromkeys(folds):
        pairs = list(zip(examples, folds, strict=True))
        (hidden, last), arrays = train_model([example for example, f in pairs if f != fold])
        held_out = [example for example, f in pairs if f == fold]
        x = np.array(
            [compute_pitching_features(compute_image_mask(example.image)) for example in held_out]
        )
        x = np.maximum((x - arrays["mean"]) / arrays["scale"] @ hidden[0] + hidden[1], 0)
        predicted = (x @ last[0] + last[1]).ravel() > 0
        expected = np.array([example.is_pitching for example in held_out])
        positives, negatives = predicted[expected], predicted[~expected]
        print(
            f"without {fold}: found {positives.sum()} of {len(positives)} pitching frames,"
            f" with {negatives.sum()} false positives in {len(negatives)} others"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the pitching-shot model.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--out", type=Path, default=BUNDLED_DIRECTORY / "pitching.npz")
    parser.add_argument(
        "--check", action="store_true", help="score held-out sources; write nothing"
    )
    args = parser.parse_args()
    try:
        examples = read_examples(args.directory)
        if args.check:
            cross_validate(examples)
        else:
            layers, arrays = train_model(examples)
            export_model(args.out, PITCHING_MODEL.front_end, {"pitching": layers}, arrays)
    except (EdgehlError, OSError) as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
