"""Train the audio model: python -m tools.train MANIFEST_OR_RECORDING... --out DIRECTORY"""

import argparse
import sys
from pathlib import Path

import edgehl  # noqa: F401  (limits BLAS to one thread, which reproducibility requires)

# isort: split
import numpy as np

from edgehl.audio.fusion_model import AUDIO_MODEL
from tools.train.corpus import build_corpus, split_by_group
from tools.train.export import export_model
from tools.train.held_out import write_mixes
from tools.train.options import add_training_options, load_selected_clips, run_command
from tools.train.trainer import Trainer


def train_model(args: argparse.Namespace) -> None:
    clips = load_selected_clips(args)
    if args.hold_out:
        clips, held_out_clips = split_by_group(clips)
        rng = np.random.default_rng([args.seed, 6])
        write_mixes(rng, build_corpus(rng, held_out_clips), args.hold_out)
    corpus = build_corpus(np.random.default_rng(args.seed), clips)
    trainer = Trainer(corpus, args.hours, args.teacher, args.seed)
    print("fitting the networks", file=sys.stderr)
    path = args.out / f"{AUDIO_MODEL.name}.npz"
    export_model(path, AUDIO_MODEL.front_end, trainer.fit_networks(), trainer.arrays)
    print(f"wrote audio.npz and audio.tflite in {args.out}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.train", description=__doc__)
    add_training_options(parser)
    parser.add_argument("--out", type=Path, required=True, help="the output directory of the model")
    parser.add_argument(
        "--hold-out",
        type=Path,
        metavar="DIRECTORY",
        help="train on half of the speakers and sources, and write labelled mixes of the rest here",
    )
    return run_command(train_model, parser)


if __name__ == "__main__":
    sys.exit(main())
