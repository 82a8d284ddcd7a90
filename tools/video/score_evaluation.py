"""Measure the score change detector on random graphics drawn over the corpus's footage.

    python -m tools.video.score_evaluation CORPUS CACHE {tuning,held_out}

Each keyframe that the detector requests is drawn, encoded and decoded on demand, and cached in
CACHE: empty it after changing a design. Tune only on `tuning`.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from edgehl.pipeline.score_stage import LOOKAHEAD_S, iter_sample_positions
from edgehl.records import Span
from edgehl.video.score_change import ScoreChange, ScoreTracker
from edgehl.video.score_graphic import BAND_HEIGHT, LUMA_HEIGHT, LUMA_WIDTH
from tools.video.score_graphics import FONTS, Design
from tools.video.score_matches import Goal

MATCH_S = 1800.0
FORMATS = (  # size, whether it is interlaced, codec, range of the quantiser
    ((720, 576), True, "mpeg2video", (4, 12)),
    ((720, 576), True, "libx264", (26, 34)),
    ((1280, 720), False, "libx264", (26, 36)),
    ((1920, 1080), True, "libx264", (28, 38)),
)
# Fractions of each source (left, top, right, bottom) that exclude its own graphics.
SOCCER_CROPS = ((0.38, 0.0, 1.0, 0.62), (0.1, 0.27, 0.83, 1.0))
CLIP_CROP = (0.2, 0.2, 0.8, 0.8)
SHOT_S = 7
BAND_FRACTION = BAND_HEIGHT / LUMA_HEIGHT


class Footage:
    """The luma of the corpus's keyframes."""

    def __init__(self, corpus: Path) -> None:
        self._corpus = corpus

    @cached_property
    def soccer(self) -> list[Image.Image]:
        return self._read_keyframes("dev/footage/*.mp4")

    @cached_property
    def clips(self) -> list[Image.Image]:
        return self._read_keyframes("dev/video/*.mp4")

    def _read_keyframes(self, pattern: str) -> list[Image.Image]:
        images = []
        for path in sorted(self._corpus.glob(pattern)):
            with av.open(str(path)) as container:
                container.streams.video[0].codec_context.skip_frame = "NONKEY"
                frames = container.decode(video=0)
                images += (Image.fromarray(frame.to_ndarray(format="gray")) for frame in frames)
        return images


class RenderedSource:
    """A `LumaSource` with one keyframe per second. Only the two bands are drawn and encoded."""

    def __init__(self, design: Design, footage: Footage, cache: Path) -> None:
        self._design, self._footage, self._cache = design, footage, cache
        rng = random.Random(f"{design.name} format")
        self.size, self._is_interlaced, self._codec, self._quantisers = rng.choice(FORMATS)
        self.has_fixed_camera = rng.random() < 0.2
        self.read_count, self.cpu_s = 0, 0.0

    def read_luma(self, position: float) -> tuple[float, np.ndarray]:
        started_s, second = time.process_time(), int(position)
        path = self._cache / f"{self._design.name}-{second}.npy"
        if not path.exists():
            np.save(path, self._transcode_bands(self._draw_bands(second), second))
        top, bottom = np.split(np.load(path), 2)
        luma = np.zeros((LUMA_HEIGHT, LUMA_WIDTH), np.uint8)
        luma[:BAND_HEIGHT], luma[-BAND_HEIGHT:] = top, bottom
        self.read_count += 1
        self.cpu_s += time.process_time() - started_s
        return second, luma

    def _draw_bands(self, second: int) -> np.ndarray:
        rng = random.Random(f"{self._design.name} {second // SHOT_S}")
        if self.has_fixed_camera and rng.random() < 0.65:
            rng, offset, motion = random.Random(self._design.name), 0, 0
        else:
            offset, motion = second % SHOT_S, second % 5  # pixels between the two fields
        is_soccer = rng.random() < 0.8
        images = self._footage.soccer if is_soccer else self._footage.clips
        image = images[rng.randrange(len(images) - SHOT_S) + offset]
        crop = np.array(rng.choice(SOCCER_CROPS) if is_soccer else CLIP_CROP) * (image.size * 2)
        image = image.crop(tuple(crop))
        image = ImageOps.mirror(image) if rng.random() < 0.5 else image
        bands = []
        for scenery, layer in zip(
            *map(self._iter_bands, (image, self._design.draw_graphics(second))), strict=True
        ):
            pixels = np.array(scenery)
            pixels[1::2] = np.roll(pixels[1::2], motion * self._is_interlaced, axis=1)
            band = Image.fromarray(pixels)
            band.paste(layer, mask=layer)
            bands.append(np.asarray(band))
        return np.vstack(bands)

    def _iter_bands(self, image: Image.Image) -> Iterator[Image.Image]:
        size = self.size[0], round(self.size[1] * BAND_FRACTION)
        height = round(image.height * BAND_FRACTION)
        for top in (0, image.height - height):
            band = image.crop((0, top, image.width, top + height))
            yield band.resize(size, Image.Resampling.BILINEAR)

    def _transcode_bands(self, bands: np.ndarray, second: int) -> np.ndarray:
        quantiser = str(random.Random(second).randint(*self._quantisers))
        encoder = av.CodecContext.create(self._codec, "w")
        encoder.height, encoder.width = bands.shape
        encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
        options = {"flags": "+ildct"} if self._is_interlaced else {}
        if self._codec == "libx264":
            options |= {"preset": "superfast", "qp": quantiser, "coder": "cavlc"}
        else:
            encoder.qmin = encoder.qmax = int(quantiser)
        encoder.options = options
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(bands, "gray")) + encoder.encode(None)
        decoder = av.CodecContext.create(encoder.codec.canonical_name, "r")
        decoder.options, decoder.thread_count = {"skip_loop_filter": "all"}, 1
        (frame,) = decoder.decode(packet) + decoder.decode(None)
        frame = frame.reformat(LUMA_WIDTH, 2 * BAND_HEIGHT, "gray", interpolation="AREA")
        return frame.to_ndarray()


def match_changes(
    goals: list[Goal], changes: list[ScoreChange]
) -> tuple[list[Goal], list[Span], list[Span]]:
    """Return the missed goals, the false changes, and those of them that are disallowed goals."""
    reversed_spans = [change.span for change in changes if change.is_reversed]
    missed, false_spans, disallowed = [g for g in goals if not g.reversal_position], [], []
    for span in (change.span for change in changes if change.span not in reversed_spans):
        matches = [g for g in goals if span.start - 1 <= g.update_position <= span.end + 1]
        if found := next((goal for goal in matches if goal in missed), None):
            missed.remove(found)
        else:
            false_spans.append(span)
            disallowed += [span] * any(goal.reversal_position for goal in matches)
    return missed, false_spans, disallowed


def evaluate_design(design: Design, source: RenderedSource, is_verbose: bool) -> Counter:
    """Every position is sampled, as if the whole match were a candidate."""
    started_s, tracker, goals = time.process_time(), ScoreTracker(), design.match.goals
    changes = tracker.add_samples(source, iter_sample_positions(0, MATCH_S - LOOKAHEAD_S))
    changes += tracker.add_samples(source, [MATCH_S - 1], is_last=True)
    cpu_s = time.process_time() - started_s - source.cpu_s
    missed, false_spans, disallowed = match_changes(goals, changes)
    if is_verbose and (missed or false_spans):
        print(design, source.size, "fixed camera" * source.has_fixed_camera)
        updates = [(round(goal.update_position), goal.points) for goal in missed]
        print(f"  missed of {len(goals)}: {updates}; false: {false_spans}", flush=True)
    valid_count = sum(not goal.reversal_position for goal in goals)
    return Counter(
        changes=valid_count,
        found=valid_count - len(missed),
        false=len(false_spans),
        disallowed=len(goals) - valid_count,
        unreversed=len(disallowed),
        keyframes=source.read_count,
        cpu_s=cpu_s,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("split", choices=FONTS)
    parser.add_argument("--designs", type=int, default=100, help="each lasts half an hour")
    parser.add_argument("--verbose", action="store_true", help="list the errors of each design")
    args = parser.parse_args()
    if not (args.corpus / "dev/footage").is_dir():
        parser.error(f"{args.corpus}: not the corpus: dev/footage is missing")
    args.cache.mkdir(parents=True, exist_ok=True)
    footage, totals = Footage(args.corpus), Counter()
    for seed in range(args.designs):
        design = Design(args.split, seed, MATCH_S)
        totals += evaluate_design(design, RenderedSource(design, footage, args.cache), args.verbose)
    hours = args.designs * MATCH_S / 3600
    print(
        f"found {totals['found']} of {totals['changes']} changes"
        f" ({totals['found'] / totals['changes']:.1%});"
        f" {totals['false']} false in {hours:g} h ({totals['false'] / hours:.2f} per hour);"
        f" {totals['unreversed']} of those among {totals['disallowed']} disallowed goals;"
        f" per hour, {totals['keyframes'] / hours:.0f} keyframes"
        f" and {totals['cpu_s'] / hours:.2f} s of CPU besides decoding"
    )


if __name__ == "__main__":
    main()
