"""The network's input rows to an embedding of each step, and its means over spans around it.

    inputs -> `step` -> 1 s of steps -> `local` -> means over `SPANS`

The two networks are distilled from a large model, and have seen no label of a real highlight.
"""

from typing import NamedTuple

import numpy as np

from edgehl.audio.context_window import ContextWindow, SpanPooler
from edgehl.dsp.fixed_point import Floats
from edgehl.models.loader import Model
from edgehl.models.numpy_backend import quantise_inputs

STEP_WIDTH, EMBEDDING_WIDTH = 48, 80
LOCAL_OFFSETS = np.array([-6, -4, -2, -1, 0, 1, 2, 3])
LOCAL_PAST_STEPS, LOCAL_FUTURE_STEPS, POOLED_FUTURE_STEPS = 6, 3, 12
# The first and last offset of each span, in steps. The last span is centred on the step.
SPANS = np.array([(-1200, -301), (-300, -101), (-100, -36), (-35, -13), (-12, POOLED_FUTURE_STEPS)])
# The inputs that are pooled as they are: the pitch relative to the baseline, and the voicing.
PITCH_INPUTS = np.arange(90, 98)
# The columns of the pooled rows. Column 0 is 1, except at the ends of a stream.
EMBEDDING_COLUMNS = slice(1, 1 + EMBEDDING_WIDTH)
VOICE_COLUMNS = slice(EMBEDDING_COLUMNS.stop, -1)  # the speech probability, and `PITCH_INPUTS`
COLUMN_COUNT = VOICE_COLUMNS.start + 1 + len(PITCH_INPUTS) + 1  # the last is `is_steady`


class Encoding(NamedTuple):
    speech_logits: Floats  # (n,)
    means: Floats  # (m, spans, columns), of steps that are `POOLED_FUTURE_STEPS` earlier


class Encoder:
    def __init__(self, model: Model) -> None:
        self._networks = model.networks
        self._rows = ContextWindow(LOCAL_PAST_STEPS, LOCAL_FUTURE_STEPS)
        self._pooler = SpanPooler(SPANS, COLUMN_COUNT)

    def encode_steps(self, inputs: Floats, is_steady: Floats, is_last: bool) -> Encoding | None:
        """(n, 147) `inputs` and (n, 1) `is_steady` -> the steps that are ready, if any."""
        steps = self._networks["step"](inputs) if len(inputs) else inputs[:, :STEP_WIDTH]
        rows = np.concatenate([steps, inputs[:, PITCH_INPUTS], is_steady], axis=1)
        rows = self._rows.push(rows, is_last)
        if not (count := self._rows.count_ready(rows)):
            return None
        indices = np.arange(count)[:, None] + (LOCAL_OFFSETS + LOCAL_PAST_STEPS)
        local = self._networks["local"](rows[indices, :STEP_WIDTH].reshape(count, -1))
        speech = np.tanh(local[:, :1] / 2) / 2 + 0.5
        direct = rows[LOCAL_PAST_STEPS:][:count, STEP_WIDTH:]
        columns = np.concatenate([np.maximum(local, 0), speech, direct], axis=1)
        columns[:, 0] = 1
        means = self._pooler.push(quantise_inputs(columns).astype(np.int32), is_last)
        return Encoding(local[:, 0], means.reshape(-1, len(SPANS), COLUMN_COUNT))
