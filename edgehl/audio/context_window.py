"""Adds past and future context to each step, independently of the block size."""

import numpy as np

from edgehl.dsp.fixed_point import Floats, Indices, Int32s
from edgehl.models.numpy_backend import ACTIVATION_SCALE

MIN_POOLED_STEPS = 8  # the mean of fewer steps is scaled towards 0
SPARE_ROWS = 128  # of the running totals: more than the look-ahead and a batch


class ContextWindow:
    """Delays each row until `future_steps` more have arrived.

    Both ends of a stream are padded with the nearest row, or with zeros if `pad_with_zeros`.
    """

    def __init__(self, past_steps: int, future_steps: int, pad_with_zeros: bool = False) -> None:
        self._past_steps, self._future_steps = past_steps, future_steps
        self._pad_with_zeros = pad_with_zeros
        self._buffer: Floats | None = None

    def push(self, rows: Floats, is_last: bool = False) -> Floats:
        """Return the ready rows, between `past_steps` earlier and `future_steps` later ones."""
        if self._buffer is None:
            self._buffer = self._make_padding(rows[:1], self._past_steps)
        padded = np.concatenate([self._buffer, rows])
        if is_last:
            self._buffer = None
            return np.concatenate([padded, self._make_padding(padded[-1:], self._future_steps)])
        self._buffer = padded[-(self._past_steps + self._future_steps) :]
        return padded

    def count_ready(self, padded: Floats) -> int:
        return max(len(padded) - self._past_steps - self._future_steps, 0)

    def _make_padding(self, row: Floats, count: int) -> Floats:
        return np.repeat(np.zeros_like(row) if self._pad_with_zeros else row, count, axis=0)


def view_windows(rows: Floats, length: int) -> Floats:
    """(n, ...) contiguous `rows` -> a sliding-window view, (n - length + 1, length, ...)."""
    shape = (len(rows) - length + 1, length, *rows.shape[1:])
    return np.ndarray(shape, rows.dtype, rows, strides=(rows.strides[0], *rows.strides))


class SpanPooler:
    """The means of Q5 rows over spans around each step, delayed by the last span's end.

    The running totals are int32 and may wrap around: their differences are still exact.
    """

    def __init__(self, spans: Indices, column_count: int) -> None:
        """`spans` is (count, 2): the first and last offset of each span, in steps."""
        self._past_steps, self._future_steps = -int(spans.min()), int(spans.max())
        self._edges = (spans + np.array([0, 1]) + self._past_steps).T[:, None]
        self._totals = np.zeros((self._past_steps + SPARE_ROWS, column_count), np.int32)
        self._start, self._end = 0, self._past_steps + 1  # the rows of `_totals` that are in use

    def push(self, rows: Int32s, is_last: bool = False) -> Floats:
        """(m, columns) -> (n, spans * columns). Column 0 is 32, so that it counts the steps.

        With `is_last`, all steps are returned, and the look-ahead becomes a gap in the history.
        """
        padding = np.zeros((self._future_steps * is_last, rows.shape[1]), np.int32)
        new_totals = np.concatenate([self._totals[self._end - 1, None], rows, padding])
        np.add.accumulate(new_totals, out=new_totals)
        totals = self._append_totals(new_totals[1:])
        count = max(len(totals) - self._past_steps - self._future_steps - 1, 0)
        self._start += count + len(padding)
        first, last = totals.take(self._edges + np.arange(count)[:, None], axis=0)
        sums = (last - first).astype(np.float32)
        sums /= np.maximum(sums[:, :, :1], MIN_POOLED_STEPS * ACTIVATION_SCALE)
        return sums.reshape(count, sums.shape[1] * sums.shape[2])

    def _append_totals(self, rows: Int32s) -> Int32s:
        """Return the rows in use. A new array for each call would fragment the heap."""
        if self._end + len(rows) > len(self._totals):
            used = self._totals[self._start : self._end]
            if len(used) + len(rows) > len(self._totals):
                self._totals = np.empty((len(used) + len(rows), rows.shape[1]), np.int32)
            # Flat views overlap without a temporary copy.
            self._totals.reshape(-1)[: used.size] = used.reshape(-1)
            self._start, self._end = 0, len(used)
        self._totals[self._end : self._end + len(rows)] = rows
        self._end += len(rows)
        return self._totals[self._start : self._end]
