"""Grass and soil masks from HSV colour ranges (the baseball paper, 3.2)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgehl.video.frames import Frame
from edgehl.video.imaging import Pixels, convert_to_hsv, dilate_image, downscale_image, erode_image

MASK_SIZE = (96, 54)
# Hue runs from 0 to 180. The ranges are wide to cover floodlit, sunlit and shaded fields.
GRASS_HSV = ((27, 45, 35), (72, 255, 255))
SOIL_HSV = ((0, 50, 45), (26, 200, 255))
RED_SOIL_HSV = ((174, 50, 45), (180, 170, 255))
PLAYER_WINDOW = (1, MASK_SIZE[0] // 3 + 1)  # the maximum width of a player


@dataclass(frozen=True, slots=True)
class FieldMask:
    """A frame's active area at `MASK_SIZE`, and its masks of grass and soil."""

    pixels: Pixels
    grass: NDArray[np.bool_]
    soil: NDArray[np.bool_]

    @property
    def field_fraction(self) -> float:
        return int(np.count_nonzero(self.grass | self.soil)) / self.grass.size

    @property
    def max_player_height(self) -> float:
        """The deepest valley in the mask's column profile, as a fraction of the image height."""
        closed = erode_image(dilate_image(self.grass | self.soil, (5, 3)), (5, 3))
        opened = dilate_image(erode_image(closed, (3, 3)), (3, 3))
        profile = opened.mean(axis=0, dtype=np.float32, keepdims=True)
        return float(
            (erode_image(dilate_image(profile, PLAYER_WINDOW), PLAYER_WINDOW) - profile).max()
        )


def compute_field_mask(frame: Frame) -> FieldMask:
    pixels = downscale_image(frame.active_area, MASK_SIZE)
    hsv = convert_to_hsv(pixels)
    grass, soil, red_soil = (
        np.all(
            [(low <= x) & (x <= high) for x, low, high in zip(hsv, *limits, strict=True)], axis=0
        )
        for limits in (GRASS_HSV, SOIL_HSV, RED_SOIL_HSV)
    )
    return FieldMask(pixels, grass, soil | red_soil)
