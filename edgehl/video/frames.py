"""The downscaled frame that every detector reads, and the distances between two frames."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgehl.video.imaging import Floats, Pixels, resize_area

WIDTH, HEIGHT = 160, 90  # regardless of the source's aspect ratio
BAND_HEIGHT = 24  # of the top rows, which cost a quarter of a frame to decode
COARSE_SIZE = (32, 18)
BLOCK_SIZE = (4, 3)  # of the motion search, in coarse pixels
MOTION_RANGE = (4, 2)  # in coarse pixels
COLOUR_LEVELS = 6  # per channel, in the joint histogram
MAX_BLACK_LEVEL = 14  # of a letterbox bar, allowing for noise
# The most that one shot changes over a few seconds.
MAX_SHOT_COLOUR_CHANGE = 0.13
MAX_SHOT_RESIDUAL = 9.0

LUMA_WEIGHTS = np.array([0.114, 0.587, 0.299], np.float32)
HISTOGRAM_OFFSETS = np.tile(np.array([0, 16, 32], np.uint8), WIDTH * HEIGHT)
# Multiplying a row of coarse pixels by this sums the pixels and channels of each block.
BLOCK_COLUMNS = np.eye(COARSE_SIZE[0] // BLOCK_SIZE[0], dtype=np.float32).repeat(
    3 * BLOCK_SIZE[0], axis=0
)


class Signature(NamedTuple):
    """What a later frame is compared with: 7 kB, of a `Frame`'s 90 kB."""

    histogram: Floats
    coarse: Floats


class Frame:
    """(HEIGHT, WIDTH, 3) BGR pixels, or their top band, with lazily computed derived images."""

    def __init__(self, position: float, pixels: Pixels) -> None:
        self.position = position
        self.pixels = pixels

    def copy_band(self) -> "Frame":
        """A view would keep the whole frame in memory."""
        return Frame(self.position, self.pixels[:BAND_HEIGHT].copy())

    @cached_property
    def grey(self) -> NDArray[np.int16]:
        """Signed, so that differences do not wrap."""
        luma = self.pixels.reshape(-1, 3).astype(np.float32) @ LUMA_WEIGHTS
        return (luma + 0.5).astype(np.int16).reshape(self.pixels.shape[:2])

    @cached_property
    def active_area(self) -> Pixels:
        """The pixels inside any black bars. Bars must be symmetric, which excludes a night sky."""
        is_lit = self.grey > MAX_BLACK_LEVEL
        top, left = (_measure_bar(np.mean(is_lit, axis=axis) > 0.2) for axis in (1, 0))
        return self.pixels[top : HEIGHT - top, left : WIDTH - left]

    @cached_property
    def coarse(self) -> Floats:
        return resize_area(self.pixels, COARSE_SIZE)

    @cached_property
    def shifted(self) -> Floats:
        """A view of `coarse` at every shift in `MOTION_RANGE`: (dy, dx, rows, columns * 3)."""
        (width, height), (dx, dy) = COARSE_SIZE, MOTION_RANGE
        padded = self.coarse.take(np.arange(-dy, height + dy), axis=0, mode="clip")
        padded = padded.take(np.arange(-dx, width + dx), axis=1, mode="clip")
        row_bytes, pixel_bytes, item_bytes = padded.strides
        strides = (row_bytes, pixel_bytes, row_bytes, item_bytes)
        return np.ndarray(
            (2 * dy + 1, 2 * dx + 1, height, 3 * width), np.float32, padded, 0, strides
        )

    @cached_property
    def histogram(self) -> Floats:
        """The baseball paper's 48 bins, 16 for each of blue, green and red. They sum to 1."""
        bins = (self.pixels.ravel() >> 4) + HISTOGRAM_OFFSETS[: self.pixels.size]
        return np.bincount(bins, minlength=48).astype(np.float32) / np.float32(len(bins))

    @cached_property
    def joint_histogram(self) -> Floats:
        """The fraction of the pixels in each cell of the colour cube."""
        levels = self.pixels[::2, ::2].astype(np.intp) * COLOUR_LEVELS >> 8
        cells = (levels @ COLOUR_LEVELS ** np.arange(3)).ravel()
        return (np.bincount(cells, minlength=COLOUR_LEVELS**3) / len(cells)).astype(np.float32)

    @cached_property
    def contrast(self) -> float:
        return float(self.coarse.reshape(-1, 3).std(axis=0).mean())


def _measure_bar(is_lit: NDArray[np.bool_]) -> int:
    size = min(int(is_lit.argmax()), int(is_lit[::-1].argmax()))
    return size + 1 if 0 < size < len(is_lit) // 4 else 0  # + 1 for the partly covered line


def get_colour_change(a: Frame, b: Frame | Signature) -> float:
    """Return the total variation distance between the histograms, from 0 to 1."""
    return float(np.abs(a.histogram - b.histogram).sum()) / 2


def get_pixel_change(a: Frame, b: Frame) -> float:
    """Return the mean absolute difference between the coarse images, from 0 to 255."""
    return float(np.abs(a.coarse - b.coarse).sum()) / a.coarse.size


def get_residual(a: Frame, b: Frame | Signature) -> float:
    """Return the pixel change after block motion compensation: small in a shot, even in a pan."""
    errors = a.shifted - b.coarse.reshape(COARSE_SIZE[1], -1)
    row_sums = np.abs(errors, out=errors).reshape(-1, len(BLOCK_COLUMNS)) @ BLOCK_COLUMNS
    rows = row_sums.reshape(-1, COARSE_SIZE[1] // BLOCK_SIZE[1], BLOCK_SIZE[1], row_sums.shape[1])
    block_sums = np.einsum("sbrc->sbc", rows)  # by shift, block row and block column
    return float(block_sums.min(axis=0).sum()) / b.coarse.size


def is_similar(a: Frame, b: Frame | Signature) -> bool:
    """Return whether two frames, seconds apart, could belong to one shot."""
    return (
        get_colour_change(a, b) < MAX_SHOT_COLOUR_CHANGE or get_residual(a, b) < MAX_SHOT_RESIDUAL
    )


def get_distance(a: Frame, b: Frame) -> float:
    return get_colour_change(a, b) / MAX_SHOT_COLOUR_CHANGE + get_residual(a, b) / MAX_SHOT_RESIDUAL
