"""Rectangles, and the division of a mask into runs and rectangles."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


class Box(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int

    def crop_array(self, array: NDArray[np.int8]) -> NDArray[np.int8]:
        return array[..., max(self.top, 0) : self.bottom, max(self.left, 0) : self.right]

    def overlaps_box(self, other: "Box") -> bool:
        return (
            self.top < other.bottom
            and other.top < self.bottom
            and self.left < other.right
            and other.left < self.right
        )


def find_runs(mask: Mask, max_gap: int) -> list[tuple[int, int]]:
    """Return the start and stop of each run of True, bridging gaps of up to `max_gap`."""
    pattern = rb"\x01+(?:\x00{0,%d}\x01+)*" % max_gap  # several times faster than a loop
    return [match.span() for match in re.finditer(pattern, mask.tobytes())]


def find_run(mask: Mask, index: int, max_gap: int) -> tuple[int, int]:
    return next((run for run in find_runs(mask, max_gap) if run[0] <= index < run[1]), (0, 0))


def split_mask(
    mask: Mask, max_row_gap: int, max_column_gap: int, top: int = 0, left: int = 0
) -> Iterator[Box]:
    """Yield the boxes into which empty rows and columns divide `mask`: a recursive XY cut."""
    for row_start, row_stop in find_runs(mask.any(axis=1), max_row_gap):
        rows = mask[row_start:row_stop]
        for start, stop in find_runs(rows.any(axis=0), max_column_gap):
            part, origin = rows[:, start:stop], (top + row_start, left + start)
            if part.shape == mask.shape:
                yield Box(top, top + len(mask), left, left + stop)
            else:
                yield from split_mask(part, max_row_gap, max_column_gap, *origin)
