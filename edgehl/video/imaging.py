"""Filters for small images. OpenCV would add 15 MB of resident memory for these few operations."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]


@lru_cache(maxsize=32)
def _get_area_weights(input_size: int, output_size: int) -> Floats:
    """Return the (output_size, input_size) share of each input pixel in each output pixel."""
    edges = np.linspace(0, input_size, output_size + 1)[:, np.newaxis]
    overlaps = np.diff(np.clip(edges - np.arange(input_size), 0, 1), axis=0)
    return (overlaps * output_size / input_size).astype(np.float32)


def resize_area(image: NDArray[Any], size: tuple[int, int]) -> Floats:
    """Return the area averages of a 2-D or 3-D `image` at `size`, which is (width, height)."""
    (width, height), (row_count, column_count) = size, image.shape[:2]
    rows = _get_area_weights(row_count, height) @ image.reshape(row_count, -1).astype(np.float32)
    transposed = rows.reshape(height, column_count, -1).swapaxes(0, 1).reshape(column_count, -1)
    columns = _get_area_weights(column_count, width) @ transposed
    return np.ascontiguousarray(columns.reshape(width, height, *image.shape[2:]).swapaxes(0, 1))


def downscale_image(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    return np.rint(resize_area(pixels, size)).astype(np.uint8)


def _reduce_window(image: NDArray[Any], shape: tuple[int, int], ufunc: np.ufunc) -> NDArray[Any]:
    """Apply `ufunc` over a centred window of odd `shape`. The border is mirrored."""
    rows, columns = shape
    padded = np.pad(image, ((rows // 2,) * 2, (columns // 2,) * 2), "reflect")
    for length in shape:
        output_length = len(padded) - length + 1
        result = padded[:output_length].copy()
        for offset in range(1, length):
            ufunc(result, padded[offset : offset + output_length], out=result)
        padded = result.T
    return padded


def box_sum(image: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """Return the sum of each (rows, columns) window, in the dtype of `image`."""
    return _reduce_window(image, shape, np.add)


def dilate_image(image: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    return _reduce_window(image, shape, np.maximum)


def erode_image(image: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    return _reduce_window(image, shape, np.minimum)


def compute_gradients(image: Floats) -> tuple[Floats, Floats]:
    """Return the horizontal and vertical Sobel responses of a (rows, columns, channels) image."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "reflect")
    dx, dy = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    return dx[:-2] + 2 * dx[1:-1] + dx[2:], dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]


def convert_to_hsv(pixels: Pixels) -> tuple[Floats, Floats, Floats]:
    """Return the rounded hue (0 to 179), saturation and value (0 to 255) of BGR `pixels`."""
    blue, green, red = np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
    value = np.maximum(np.maximum(blue, green), red)
    chroma = value - np.minimum(np.minimum(blue, green), red)
    sector = np.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sector = np.where(value == red, green - blue, sector)
    hue = np.floor(30 * sector / np.maximum(chroma, 1) + 0.5) % 180
    return hue, np.floor(255 * chroma / np.maximum(value, 1) + 0.5), value
