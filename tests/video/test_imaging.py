"""The numpy image filters, with OpenCV as the reference."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgehl.video import imaging

PIXELS = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)


@pytest.mark.parametrize("size", [(32, 18), (96, 54), (7, 1)])
def test_resize_area_matches_opencv(size):
    expected = cv2.resize(PIXELS.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    assert_allclose(imaging.resize_area(PIXELS, size), expected, atol=0.01)


@pytest.mark.parametrize("shape", [(5, 3), (1, 33)])
def test_window_filters_match_opencv(shape):
    image, kernel = PIXELS[..., 0].astype(np.int16), np.ones(shape, np.uint8)
    assert_array_equal(imaging.dilate_image(image, shape), cv2.dilate(image, kernel))
    assert_array_equal(imaging.erode_image(image, shape), cv2.erode(image, kernel))
    expected = cv2.boxFilter(image, -1, shape[::-1], normalize=False)
    assert_array_equal(imaging.box_sum(image, shape), expected)


def test_gradients_match_opencv():
    image = PIXELS.astype(np.float32)
    expected = [cv2.Sobel(image, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))]
    assert_array_equal(imaging.compute_gradients(image), expected)


def test_hsv_is_within_one_level_of_opencv():
    errors = np.dstack(imaging.convert_to_hsv(PIXELS)) - cv2.cvtColor(PIXELS, cv2.COLOR_BGR2HSV)
    assert set(np.abs(errors).ravel()) <= {0, 1, 179}  # the hue wraps
    assert np.count_nonzero(errors) < 0.02 * errors.size
