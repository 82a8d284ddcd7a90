"""Training examples for the wipe predictor: random wipes over real video, by random encoders.

None of the designs in `wipes.py` is used, so those test the model on designs that it has not seen.
"""

from fractions import Fraction

import av
import cv2
import numpy as np

from edgehl.records import CodedPicture, Gop
from tools.video import soccer
from tools.video.augmentation import SIZE
from tools.video.editing import Clip

WIDTH, HEIGHT = SIZE
SHOT_COUNT = 16
ROWS, COLUMNS = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j].astype(np.float32)


def _create_graphic(rng: np.random.Generator) -> Clip:
    """Return an animation, from a flat card to a detailed texture in fast motion."""
    cell_count = int(rng.choice([2, 4, 10, 30, 70]))
    texture = rng.normal(rng.uniform(0, 255, 3), rng.uniform(0, 70), (cell_count, cell_count, 3))
    image = cv2.resize(texture, SIZE, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)
    for _ in range(rng.integers(1, 5)):
        origin, colour = rng.integers((0, 40), (200, HEIGHT)).tolist(), rng.uniform(0, 255, 3)
        cv2.putText(image, "TV 1", origin, cv2.FONT_HERSHEY_DUPLEX, rng.uniform(1, 3), colour, 4)
    degrees, zoom, shift = rng.normal(0, (90, 1, 300)) * (rng.random(3) < 0.5)

    def get_frame(progress: float) -> np.ndarray:
        centre = WIDTH / 2, HEIGHT / 2
        matrix = cv2.getRotationMatrix2D(centre, degrees * progress, np.exp(zoom * progress))
        matrix[0, 2] += shift * progress
        return cv2.warpAffine(image, matrix, SIZE, borderMode=cv2.BORDER_REFLECT)

    return get_frame


def _create_mask(rng: np.random.Generator) -> Clip:
    """Return an opacity that rises from 0 to 1 everywhere: a sweep, an iris, dots or a fade."""
    angle, frequency = rng.uniform(0, 2 * np.pi), rng.uniform(4, 60)
    sweep = np.cos(angle) * COLUMNS + np.sin(angle) * ROWS
    field = [sweep, np.abs(sweep), np.hypot(ROWS, COLUMNS)][rng.integers(3)] * rng.choice([-1, 1])
    field += (rng.random() < 0.3) * 0.4 * np.sin(frequency * ROWS) * np.sin(frequency * COLUMNS)
    field = ((field - field.min()) / np.ptp(field)).astype(np.float32)
    softness = float(rng.choice([0.01, 0.01, 0.2, 20]))
    return lambda progress: np.clip((progress * (1 + softness) - field) / softness, 0, 1)


def _render_transition(rng: np.random.Generator, before: list, after: list) -> list[np.ndarray]:
    graphic, cover, uncover = _create_graphic(rng), _create_mask(rng), _create_mask(rng)
    cover_end, uncover_start = rng.uniform(0.1, 0.55), rng.uniform(0.35, 0.8)
    is_dissolve, images = rng.random() < 0.1, []
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        progress = (index + 0.5) / len(before)
        if is_dissolve:
            images.append(cv2.addWeighted(old, 1 - progress, new, progress, 0))
            continue
        opacity = cover(progress / cover_end).astype(np.float32)
        image = cv2.blendLinear(graphic(progress), old, opacity, 1 - opacity)
        opacity = uncover((progress - uncover_start) / (1 - uncover_start)).astype(np.float32)
        images.append(cv2.blendLinear(new, image, opacity, 1 - opacity))
    return images


def _open_encoder(rng: np.random.Generator, rate_hz: int) -> av.CodecContext:
    is_mpeg2 = rng.random() < 0.3
    encoder = av.CodecContext.create("mpeg2video" if is_mpeg2 else "libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = *SIZE, "yuv420p"
    encoder.time_base, encoder.framerate, encoder.thread_count = Fraction(1, rate_hz), rate_hz, 1
    bit_rate = str(round(np.exp(rng.uniform(11.5, 13.5)) * (2.5 if is_mpeg2 else 1)))
    has_scene_cuts = rng.random() < 0.4
    if is_mpeg2:
        options = {"g": "12", "bf": "2", "sc_threshold": "0" if has_scene_cuts else "1000000000"}
    else:
        options = {
            "g": str(rate_hz * rng.choice([1, 1, 1, 2])),
            "bf": rng.choice(["0", "2", "3", "3", "3", "7"]),
            "b_strategy": rng.choice(["0", "1", "1"]),
            "preset": rng.choice(["superfast", "veryfast"]),
            "sc_threshold": "40" if has_scene_cuts else "0",
            "x264-params": f"open-gop={rng.integers(2)}",
        }
    if rng.random() < 0.55:
        options |= {"b": bit_rate, "maxrate": bit_rate, "bufsize": bit_rate}
    elif is_mpeg2:
        options |= {"b": bit_rate}
    else:
        options |= {"crf": str(rng.integers(18, 31))}
    encoder.options = {name: str(value) for name, value in options.items()}
    return encoder


def encode_example(footage: np.ndarray, seed: int) -> tuple[list[Gop], list[float]]:
    """Return GOPs without their data, and the midpoints of the wipes and dissolves."""
    rng = np.random.default_rng(seed)
    rate_hz = int(rng.choice([25, 25, 25, 25, 30, 30, 50]))
    encoder, packets, midpoints, overlap = _open_encoder(rng, rate_hz), [], [], []
    ranges = [*soccer.LIVE_RANGES, *2 * soccer.CELEBRATION_RANGES, *2 * soccer.REPLAY_RANGES]
    frame_count = 0
    for _ in range(SHOT_COUNT):
        length, (start, end) = round(rng.uniform(4, 6) * rate_hz), rng.choice(ranges)
        first = rng.integers(start * soccer.RATE_HZ, end * soccer.RATE_HZ - length)
        step = 1 if rate_hz == 50 else soccer.RATE_HZ / rate_hz  # 30 fps has duplicates
        images = [footage[first + int(index * step)] for index in range(length)]
        if overlap:
            midpoints.append((frame_count + len(overlap) / 2) / rate_hz)
            images[: len(overlap)] = _render_transition(rng, overlap, images[: len(overlap)])
        cut = length - (rng.random() < 0.6) * round(rng.uniform(0.5, 1.5) * rate_hz)
        images, overlap = images[:cut], images[cut:]
        for image in images:
            frame = av.VideoFrame.from_ndarray(
                cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p"
            )
            frame.pts, frame_count = frame_count, frame_count + 1
            packets += encoder.encode(frame)
    gops: list[Gop] = []
    for packet in packets + encoder.encode(None):
        if packet.is_keyframe:
            gops.append(Gop(encoder.name, None, pictures := []))
        pictures.append(CodedPicture(packet.pts / rate_hz, packet.size, bytes))
    return gops, midpoints
